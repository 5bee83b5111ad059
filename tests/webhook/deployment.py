"""`enbr webhook` as a child process, behind the chart's own registrations and RBAC."""

import base64
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import requests
import yaml

from enbr_adapters.webhook.own_certificate import REGISTRATIONS
from tests.support import kinds
from tests.support.certs import make_certs
from tests.support.install import tool
from tests.support.kube import Kube, KubeError
from tests.support.processes import free_port, serving, wait_until

NAMESPACE = "crossplane-system"
COMMAND = [str(Path(sys.executable).with_name("enbr")), "webhook"]
PROBE = kinds.Kind("probe.example.org", "Probe")

_CHART = Path(__file__).parents[2] / "deploy" / "chart"
_ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
_LABEL = "rbac.crossplane.io/aggregate-to-"
_MERGE = "application/merge-patch+json"


@cache
def rendered(template: str, chart: Path = _CHART) -> list[dict]:
    values = "clusterId=prod,store=s3://names,image.repository=example.org/enbr"
    values += ",sealing.enabled=false" if chart == _CHART else ""
    command = [tool("helm"), "template", "enbr", chart, "--namespace", NAMESPACE, "--set", values]
    done = subprocess.run(
        [*command, "--show-only", f"templates/{template}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.safe_load_all(done.stdout)))


def put(kube: Kube, item: dict) -> None:
    plural, name = item["kind"].lower() + "s", item["metadata"]["name"]
    if namespace := item["metadata"].get("namespace"):
        plural = f"namespaces/{kube.create_namespace(namespace)}/{plural}"
    kube.apply(f"/apis/{item['apiVersion']}/{plural}/{name}", item)


def _role(name: str, labels: tuple[str, ...], groups, verbs) -> dict:
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": name, "labels": {_LABEL + each: "true" for each in labels}},
        "rules": [{"apiGroups": list(groups), "resources": ["*"], "verbs": verbs}],
    }


def crossplanes_roles(provider_groups) -> list[dict]:
    """Roles that are labelled as those of Crossplane's RBAC manager."""
    read = ["get", "list", "watch"]
    return [
        _role("provider-edit", ("crossplane", "admin", "edit"), provider_groups, ["*"]),
        _role("xrd-system", ("crossplane",), ["example.org"], ["*"]),
        _role("xrd-view", ("view", "ns-view"), ["example.org"], read),
        _role("xrd-edit", ("admin", "ns-admin", "edit", "ns-edit"), ["example.org"], ["*"]),
        _role("crossplane-edit", ("edit",), [""], ["*"]),
    ]


def grant(kube: Kube, provider_groups) -> None:
    """Apply the chart's RBAC and FlowSchema, beside Crossplane's roles."""
    for item in (
        *crossplanes_roles(provider_groups),
        *rendered("webhook-rbac.yaml"),
        *rendered("lease-rbac.yaml"),
        *rendered("webhook-priority.yaml"),
    ):
        put(kube, item)
    manager = tool("kube-apiserver").with_name("kube-controller-manager")
    flags = ["--controllers=clusterrole-aggregation", "--leader-elect=false", "--secure-port=0"]
    command = [manager, f"--kubeconfig={kube.kubeconfig}", *flags]
    with serving(command, lambda: kube.get(f"{_ROLES}/enbr-webhook-resources").get("rules")):
        pass


def make_admin(kube: Kube, account: str) -> Path:
    """Return the kubeconfig of a ServiceAccount in Crossplane's namespace that may do anything."""
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": account},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE}],
    }
    put(kube, binding)
    return kube.kubeconfig_for(NAMESPACE, account)


def ca_bundles(kube: Kube) -> set[bytes]:
    """The distinct caBundles of the chart's webhooks. One that is absent counts as empty."""
    registrations = filter(None, map(kube.get, REGISTRATIONS))
    configs = (hook["clientConfig"] for each in registrations for hook in each["webhooks"])
    return {base64.b64decode(config.get("caBundle", "")) for config in configs}


def probe(kube: Kube) -> None:
    """Try a creation that needs the webhook, and raise `KubeError` if it is refused."""
    item = {"apiVersion": f"{PROBE.group}/v1", "kind": PROBE.kind}
    item |= {"metadata": {"name": "probe"}, "spec": {"forProvider": {}}}
    kube.request("POST", PROBE.path("v1"), item, query={"dryRun": "All"})


class Webhook:
    """One replica. It keeps its ports, certificates and config folder when it is restarted."""

    def __init__(
        self,
        kube: Kube,
        folder: Path,
        *flags: str,
        env: Mapping[str, str] | None = None,
        own_certificate: bool = False,
        checkout: Path | None = None,
    ):
        """With `checkout`, the program and the registrations are those of another release."""
        self.command = [checkout / ".venv/bin/enbr", "webhook"] if checkout else COMMAND
        self._chart = checkout / "deploy/chart" if checkout else _CHART
        self.kube, self.flags, self.env = kube, flags, dict(env or {})
        self._own_certificate = own_certificate
        self.port, self._metrics_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certs, self.config_dir = (
            make_certs(folder / "webhook-certs"),
            folder / "webhook-config",
        )
        self.config_dir.mkdir()
        self.log_file = folder / "webhook.log"
        self.log_file.touch()
        self.process: subprocess.Popen | None = None
        self._running = ExitStack()

    def start(self) -> None:
        command = [
            *self.command,
            f"--address=127.0.0.1:{self.port}",
            f"--metrics-address=127.0.0.1:{self._metrics_port}",
            *([] if self._own_certificate else [f"--tls-certs-dir={self.certs.server}"]),
            f"--config-dir={self.config_dir}",
            f"--kubeconfig={self.kube.kubeconfig_for(NAMESPACE, 'enbr-webhook')}",
            *self.flags,
        ]
        logged, before = ["sh", "-c", 'exec "$@" >>"$0" 2>&1', self.log_file, *command], self.mark()
        try:
            self.process = self._running.enter_context(
                serving(logged, lambda: self.said("Serving.", before), os.environ | self.env)
            )
        except OSError as error:
            error.add_note(self.log_file.read_text()[-2000:])
            raise

    def stop(self) -> None:
        self._running.close()

    def register(self) -> None:
        """Apply the chart's registrations, with this process in place of the Service."""
        ca = base64.b64encode((self.certs.server / "ca.crt").read_bytes()).decode()
        self.kube.create_crd(kinds.crd_of(PROBE))
        for item in reversed(rendered("webhook-registrations.yaml", self._chart)):
            paths = ((hook, hook["clientConfig"]["service"]["path"]) for hook in item["webhooks"])
            hooks = [h | {"clientConfig": {"url": self.url + p, "caBundle": ca}} for h, p in paths]
            put(self.kube, item | {"webhooks": hooks})
        wait_until(self._is_called, "the API server to call the webhook")

    def stand_behind_service(self) -> None:
        """Have an installed chart's Service lead here. The API server still checks its name."""
        self.kube.create_crd(kinds.crd_of(PROBE))
        path = f"/api/v1/namespaces/{NAMESPACE}/services/enbr-webhook"
        spec = {"type": "ExternalName", "externalName": "localhost"}
        self.kube.request("PATCH", path, {"spec": spec}, content_type=_MERGE)
        for path in filter(self.kube.get, REGISTRATIONS):
            fields = (
                f"/webhooks/{index}/clientConfig/service/port"
                for index, _ in enumerate(self.kube.get(path)["webhooks"])
            )
            patch = [{"op": "replace", "path": field, "value": self.port} for field in fields]
            self.kube.request("PATCH", path, patch, content_type="application/json-patch+json")
        wait_until(self._is_called, "the API server to call the webhook")

    def _is_called(self) -> bool:
        before = self.metric("enbr_reviews_total")
        with suppress(KubeError):
            probe(self.kube)
        return self.metric("enbr_reviews_total") > before

    def configure(self, **settings: str) -> None:
        """Change files of the config folder, each in one step, as the kubelet does."""
        for name, value in settings.items():
            (self.config_dir / ".next").write_text(value)
            (self.config_dir / ".next").rename(self.config_dir / name.replace("_", "-"))

    def mark(self) -> int:
        """A place in the log, for `log` and `said`."""
        return self.log_file.stat().st_size

    def log(self, since: int = 0) -> list[dict]:
        with self.log_file.open("rb") as file:
            file.seek(since)
            *lines, _unfinished = file.read().split(b"\n")
        return [json.loads(line) for line in lines if line.startswith(b"{")]

    def said(self, message: str, since: int = 0, **fields: str) -> bool:
        wanted = ({"msg": message} | fields).items()
        return any(wanted <= line.items() for line in self.log(since))

    def settle(self) -> None:
        """Wait until it has acted on the hints that it has got, if it is running."""
        if self.process.poll() is None:
            wait_until(lambda: not self.metric("enbr_backlog", state="new"), "its backlog", 30)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of a metric's samples that have these labels."""
        text = requests.get(f"http://127.0.0.1:{self._metrics_port}/metrics", timeout=30).text
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for have, value in samples if all(w in have for w in wanted))


@contextmanager
def run_webhook(kube: Kube, folder: Path, *flags: str, **options) -> Iterator[Webhook]:
    webhook = Webhook(kube, folder, *flags, **options)
    try:
        webhook.start()
        yield webhook
    finally:
        webhook.stop()
