"""A release of the chart, for which the test plays the kubelet."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from enbr_adapters.sealer import new_key
from tests.packaging.chart import NAMESPACE, helm
from tests.support import kinds
from tests.support.install import tool
from tests.support.kube import Kube, run_kube
from tests.support.processes import serving, wait_until
from tests.webhook.deployment import Webhook
from tests.webhook.support import XRS, prepare

MERGE = "application/merge-patch+json"
INJECT = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/enbr-inject"
FUNCTION = "/apis/pkg.crossplane.io/v1/functions/enbr"
REVISIONS = "/apis/apiextensions.crossplane.io/v1/compositionrevisions"
JOB = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs/enbr-uninstall"
DEPLOYMENT = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/enbr-webhook"
_ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
_THEN = "2030-01-01T00:00:00Z"


def steps_of(revision: dict) -> list[str]:
    return [step["step"] for step in revision["spec"].get("pipeline", ())]


class Release:
    """Each program runs with the account, the RBAC and the settings that the chart gives it."""

    def __init__(self, kube: Kube, folder: Path, store: str, *flags: str, env=None) -> None:
        self.kube, self.store = kube, store
        #: The sealing key's Secret, as the kubelet mounts it.
        self.keys_dir, self.key = folder / "sealing-keys", new_key()
        self.keys_dir.mkdir(parents=True)
        flags = (f"--store={store}", f"--sealing-keys-dir={self.keys_dir}", *flags)
        self.webhook = Webhook(kube, folder, *flags, env=env, own_certificate=True)

    def install(self, **values) -> None:
        """Install the chart. No pod runs yet."""
        self.give_key(self.key)
        flags = ("--install", "--take-ownership", f"--kubeconfig={self.kube.kubeconfig}")
        done = helm("upgrade", "enbr", *flags, values={"store": self.store} | values)
        assert done.returncode == 0, done.stderr
        manager = tool("kube-apiserver").with_name("kube-controller-manager")
        flags = ["--controllers=clusterrole-aggregation", "--leader-elect=false", "--secure-port=0"]
        with serving([manager, f"--kubeconfig={self.kube.kubeconfig}", *flags], self._aggregated):
            self.webhook.configure(**self.settings())

    def give_key(self, key: bytes) -> None:
        secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"key": key.decode()}}
        self.kube.create_namespace(NAMESPACE)
        self.kube.apply(f"/api/v1/namespaces/{NAMESPACE}/secrets/enbr-sealing-key", secret)
        (self.keys_dir / ".next").write_bytes(key)
        (self.keys_dir / ".next").rename(self.keys_dir / "key")

    def settings(self) -> dict[str, str]:
        return self.kube.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/enbr-settings")["data"]

    def start_webhook(self) -> None:
        self.webhook.start()
        self.webhook.stand_behind_service()
        self._set_status(DEPLOYMENT, replicas=1, readyReplicas=1, availableReplicas=1)

    def set_function_health(self, status: str) -> None:
        healthy = {"type": "Healthy", "status": status, "reason": "X", "lastTransitionTime": _THEN}
        self._set_status(FUNCTION, conditions=[healthy])

    def revisions(self) -> dict[str, list[str]]:
        """The names of each revision's steps."""
        items = self.kube.get(REVISIONS)["items"]
        return {item["metadata"]["name"]: steps_of(item) for item in items}

    def uninstall(self) -> tuple[bool, str]:
        """Run `helm uninstall` and its hook. Return whether it succeeded, and the hook's log."""
        earlier = (self.kube.get(JOB) or {}).get("metadata")
        flags = [f"--namespace={NAMESPACE}", f"--kubeconfig={self.kube.kubeconfig}"]
        with subprocess.Popen([tool("helm"), "uninstall", "enbr", *flags]) as uninstalling:
            try:
                job = wait_until(lambda: self._job_after(earlier), "the hook's Job")
                done = self.run_pod(job["spec"]["template"]["spec"])
                self._finish_job(succeeded=done.returncode == 0)
                return uninstalling.wait(120) == 0, done.stdout + done.stderr
            finally:
                uninstalling.kill()

    def run_pod(self, pod: dict) -> subprocess.CompletedProcess[str]:
        [container] = pod["containers"]
        program, *words = (*container["command"], *container["args"])
        kubeconfig = self.kube.kubeconfig_for(NAMESPACE, pod["serviceAccountName"])
        command = [Path(sys.executable).with_name(program), *words, f"--kubeconfig={kubeconfig}"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def _job_after(self, earlier: dict | None) -> dict | None:
        job = self.kube.get(JOB)
        return job if job and job["metadata"]["uid"] != (earlier or {}).get("uid") else None

    def _finish_job(self, *, succeeded: bool) -> None:
        types = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
        conditions = [{"type": each, "status": "True"} for each in types]
        ended = {"completionTime": _THEN, "succeeded": 1} if succeeded else {"failed": 1}
        self._set_status(JOB, startTime=_THEN, conditions=conditions, **ended)

    def _set_status(self, path: str, **status) -> None:
        self.kube.request("PATCH", f"{path}/status", {"status": status}, content_type=MERGE)

    def _aggregated(self) -> bool:
        roles = (f"{_ROLES}/enbr-{name}-resources" for name in ("webhook", "uninstall"))
        return all(self.kube.get(role).get("rules") for role in roles)


def _crossplanes_kinds():
    for group, kind, version in (
        ("apiextensions.crossplane.io", "Composition", "v1"),
        ("apiextensions.crossplane.io", "CompositionRevision", "v1"),
        ("pkg.crossplane.io", "Function", "v1"),
        ("pkg.crossplane.io", "DeploymentRuntimeConfig", "v1beta1"),
    ):
        yield kinds.crd_of(kinds.Kind(group, kind), versions=(version,))
    for kind in XRS:
        yield kinds.crd_of(kind, versions=kinds.XR_VERSIONS, categories=["composite"])


@contextmanager
def run_release(folder: Path, store: str, env, **values) -> Iterator[Release]:
    """A cluster of its own with the chart and its webhook, and stand-ins for Crossplane's kinds."""
    with run_kube() as kube:
        prepare(kube)
        crds = list(_crossplanes_kinds())
        for version in (version for crd in crds for version in crd["spec"]["versions"]):
            version["subresources"] = {"status": {}}
        kube.create_crd(*crds)
        release = Release(kube, folder, store, "--role-seconds=0.2", env=env)
        try:
            release.install(**values)
            release.start_webhook()
            yield release
        finally:
            release.webhook.stop()
