import asyncio
from contextlib import contextmanager

import pytest

from enbr_adapters.stores.pool import Stores
from enbr_core.testing.simulator.cluster import Cluster
from tests.cluster.planes import Pair
from tests.crossplane import manifests
from tests.records.conftest import open_site, site  # noqa: F401
from tests.records.support import Site
from tests.scenarios.scene import COMPOSITIONS, Scene
from tests.support import kinds
from tests.support.function import GrpcStep, run_function
from tests.support.kube import run_kube
from tests.support.kube_api import KubeApi, install_kinds


@contextmanager
def _run_control_plane():
    """An API server with XRDs and room for Compositions. Nothing reconciles them."""
    with run_kube() as kube:
        install_kinds(kube)
        group = "apiextensions.crossplane.io"
        own = ("CompositeResourceDefinition", "Composition", "CompositionRevision")
        kube.create_crd(*(kinds.crd_of(kinds.Kind(group, k), versions=("v1", "v2")) for k in own))
        packages = (
            kinds.Kind("pkg.crossplane.io", k) for k in ("Function", "DeploymentRuntimeConfig")
        )
        kube.create_crd(*(kinds.crd_of(kind, versions=("v1", "v1beta1")) for kind in packages))
        for kind in (*kinds.LEGACY_XRS, *kinds.MODERN_XRS):
            definition = manifests.definition(kind, "v1")
            kube.apply(manifests.path_of(definition), definition)
        yield kube


@pytest.fixture(scope="package")
def control_plane():
    with _run_control_plane() as kube:
        yield kube


@pytest.fixture(scope="package")
def second_control_plane():
    with _run_control_plane() as kube:
        yield kube


@pytest.fixture
def pair(control_plane, second_control_plane, table, use_env, tmp_path):
    """Two empty clusters, blue and green, with one cloud and one store. Neither is registered."""
    stores = Stores()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        store = Site(table.url, "prod", stores, runner)
        pair = Pair(store, tmp_path, blue=control_plane, green=second_control_plane)
        use_env({"KUBECONFIG": pair.kubeconfig})
        yield pair
        runner.run(stores.close())
    pair.blue.uninstall()
    pair.green.uninstall()


@pytest.fixture(scope="package")
def function(dynalite, control_plane):
    with run_function(env=dynalite.env | {"KUBECONFIG": control_plane.kubeconfig}) as server:
        yield server


@pytest.fixture
def scene(control_plane, function, table, use_env):
    """A live cluster that the CLI reaches through KUBECONFIG."""
    use_env({"KUBECONFIG": control_plane.kubeconfig})
    step = GrpcStep(function, {"enabled": True, "store": table.url, "clusterId": "prod"})
    cluster, stores = Cluster(COMPOSITIONS, step, api=KubeApi(control_plane)), Stores()
    with asyncio.Runner() as runner:
        yield Scene(cluster, Site(table.url, "prod", stores, runner))
        runner.run(stores.close())
    cluster.lose()
    control_plane.request("DELETE", "/apis/apiextensions.crossplane.io/v1/compositions")


@pytest.fixture
def publish(scene, control_plane):
    """A function that applies Compositions with the scene's input, each edited by `change`."""

    def publish(change=lambda pipeline: pipeline):
        for kind in (*kinds.LEGACY_XRS, *kinds.MODERN_XRS):
            composition = manifests.composition(kind, "v1", scene.given)
            composition["spec"]["pipeline"] = change(composition["spec"]["pipeline"])
            control_plane.apply(manifests.path_of(composition), composition)

    return publish


@pytest.fixture
def while_asleep(monkeypatch):
    """A function that has `action(seconds)` run in place of each of a command's waits."""

    def replace(action):
        async def pause(seconds):
            await asyncio.to_thread(action, seconds)

        monkeypatch.setattr("enbr_adapters.cli.auditing.pause", pause)

    return replace
