"""Running a runbook's commands, and the recovery of a cluster with no control plane id."""

import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from textwrap import dedent

import pytest
import yaml
from attrs import define

from enbr_core.model.finding import Severity
from enbr_core.testing.simulator.cluster import Cluster
from tests.crossplane.rig import run_crossplane
from tests.scenarios.scene import COMPOSITIONS, Scene, nested, reasons
from tests.support.function import GrpcStep, run_function
from tests.support.install import tool
from tests.support.kube import Kube
from tests.support.manifests import xr
from tests.support.stores import ROOT

CLAIM = xr("Network", "db", "prod")
SETTINGS = "/api/v1/namespaces/crossplane-system/configmaps/enbr-settings"


def block(page: str, start: str, language: str = "sh") -> str:
    """The first block of code after the one line that starts with `start`."""
    _, after = (ROOT / "docs" / page).read_text().split(f"\n{start}")
    return dedent(re.search(rf"```{language}\n(.*?)```", after, re.DOTALL)[1])


@define
class Operator:
    scene: Scene
    kube: Kube
    folder: Path

    def run(self, script: str, **variables) -> str:
        path = [Path(sys.executable).parent, tool("kubectl").parent, os.environ["PATH"]]
        env = os.environ | variables | {"PATH": os.pathsep.join(map(str, path))}
        env |= {"ENBR_STORE": self.scene.store.url, "CLUSTER_ID": "prod"}
        env |= {"KUBECONFIG": str(self.kube.kubeconfig), "KUBECACHEDIR": str(self.folder / "cache")}
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, cluster_id: str) -> None:
        self.scene.apply()
        self.kube.create_namespace("crossplane-system")
        settings = next(yaml.safe_load_all((ROOT / "deploy/runtime-config.yaml").read_text()))
        settings["data"] |= {"cluster-id": cluster_id, "control-plane-id": ""}
        self.kube.apply(SETTINGS, settings)
        self.mount()

    def mount(self) -> None:
        """Do as kubelet does, and give the function time to read the folder."""
        for name, value in self.kube.get(SETTINGS)["data"].items():
            (self.folder / "settings" / name).write_text(value)
        time.sleep(1.1)


@pytest.fixture(params=["apiserver", "crossplane"])
def operator(request, scene, control_plane, tmp_path):
    (tmp_path / "settings").mkdir()
    flag, env = f"--config-dir={tmp_path}/settings", {"ENBR_STORE": scene.store.url}
    with ExitStack() as stack:
        step = GrpcStep(stack.enter_context(run_function(flag, env=env)), {"enabled": True})
        compositions = COMPOSITIONS | {"XNetwork": nested, "Net": nested}
        if request.param == "crossplane":
            cluster = stack.enter_context(run_crossplane(compositions, step, tmp_path))
        else:
            cluster = Cluster(compositions, step, api=scene.cluster.api)
        operator = Operator(Scene(cluster, scene.store), cluster.api.kube, tmp_path)
        operator.install("prod")
        operator.scene.apply(CLAIM)
        yield operator


def test_disaster_recovery_without_a_control_plane_id(operator):
    """At first with a mistyped cluster id, which is what restore-only is for."""
    scene, page = operator.scene, "switching.md"
    names, records = scene.cluster.external_names(), scene.store.items()
    scene.cluster.lose()
    scene.cluster.git.clear()

    operator.install("prdo")
    operator.run(block(page, "- **Before you apply"))
    operator.mount()
    assert reasons(scene.apply(CLAIM), Severity.FATAL) == {"RestoreIncomplete"}
    operator.run("""kubectl -n crossplane-system patch cm enbr-settings -p \
        '{"data":{"cluster-id":"prod"}}'""")
    operator.mount()
    scene.cluster.settle()
    assert "Clean: 3 adopted." in operator.run(block(page, "- **Apply the XRs"))
    assert (scene.cluster.external_names(), scene.store.items()) == (names, records)
    operator.run(block(page, "- **Lift"))
    operator.mount()
    scene.cluster.settle()

    assert "Safe: 3 protected." in operator.run("enbr status")
    assert len(scene.created) == 3
