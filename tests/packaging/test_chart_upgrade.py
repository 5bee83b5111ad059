"""From the last release's chart to today's and back, with Helm and a real API server."""

import io
import subprocess
import tarfile

import pytest

from tests.packaging.chart import NAMESPACE, helm, install, render, run_cluster
from tests.support.install import tool
from tests.support.stores import ROOT
from tests.webhook.deployment import ca_bundles, run_webhook

RELEASE = "4be6a39"
OLD_VALUES = {
    "image": {"repository": "ghcr.io/example/enbr-runtime"},
    "function": {"enabled": True, "package": "ghcr.io/example/enbr:v0.0.1"},
    "backup": {"enabled": True},
    "sealing": None,
}


@pytest.fixture
def old_chart(tmp_path):
    command = ["git", "archive", f"{RELEASE}:deploy/chart"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "chart", filter="data")
    return tmp_path / "chart"


def test_the_old_values_change_nothing_and_the_new_ones_upgrade_and_roll_back(old_chart, tmp_path):
    with run_cluster() as kube:
        where = [f"--kubeconfig={kube.kubeconfig}", f"--namespace={NAMESPACE}"]
        function = "/apis/pkg.crossplane.io/v1/functions/enbr"
        install(kube, OLD_VALUES, old_chart)
        old_bundles, old_uid = ca_bundles(kube), kube.get(function)["metadata"]["uid"]

        refused = helm("upgrade", "enbr", *where, values=OLD_VALUES)
        assert (refused.returncode, ca_bundles(kube)) == (1, old_bundles)

        install(kube, {})
        listed = "cronjobs,networkpolicies,serviceaccounts,secrets"
        flags = [f"--namespace={NAMESPACE}", "--selector=app.kubernetes.io/name=enbr", "-oname"]
        left = {name.partition("/")[2] for name in kube.kubectl("get", listed, *flags).split()}
        assert left <= {name for _, name in render({})}
        assert kube.get(function)["metadata"]["uid"] == old_uid
        assert kube.get(function)["spec"]["package"] == "ghcr.io/example/enbr:v0.2.0"

        with run_webhook(kube, tmp_path, "--store=memory://", own_certificate=True) as webhook:
            webhook.stand_behind_service()
            assert ca_bundles(kube).isdisjoint(old_bundles)

            subprocess.run([tool("helm"), "rollback", "enbr", *where], check=True)

        assert ca_bundles(kube) == old_bundles
