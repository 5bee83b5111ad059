"""Copies of etcd, with the chart, real Crossplane and a real provider."""

import shutil
import time
from contextlib import ExitStack

import pytest

from tests.crossplane import server
from tests.crossplane.estate import DOOMED, DOOMED_PLATFORM, STANDALONE
from tests.crossplane.with_chart import ChartPlane
from tests.support.kube import Kube, run_kube
from tests.support.manifests import annotations_of, xr
from tests.support.objects import HELD

LATER = xr("XNetwork", "later")
#: The provider polls every resource twice in this time.
TWO_POLLS = 25


class CopiedKube(Kube):
    def save(self, snapshot):
        self.stop()
        shutil.copytree(self._folder / "etcd", snapshot)
        self.start()

    def load(self, snapshot):
        self.stop()
        shutil.rmtree(self._folder / "etcd")
        shutil.copytree(snapshot, self._folder / "etcd")
        self.start()


class CopiedPlane(ChartPlane):
    def start_webhook(self):
        """The chart is in the snapshot, so only its pod has to start."""
        self.release.webhook.configure(**self.release.settings())
        self._running.callback(self.release.webhook.stop)
        self.release.start_webhook()

    def holds(self):
        return {annotations_of(item).get(HELD) for item in self.objects("managed")}

    def wait_for_a_count(self):
        def counts():
            lease = self.kube.get(
                "/apis/coordination.k8s.io/v1/namespaces/crossplane-system/leases/enbr-role"
            )
            seen.add(lease["metadata"]["resourceVersion"])
            return len(seen) > 2

        seen = set()
        self.wait(counts, "the Lease to advance", 60)


@pytest.fixture
def new_plane(aws, table, tmp_path):
    with ExitStack() as stack:

        def new(name):
            kube = stack.enter_context(run_kube(CopiedKube))
            plane = CopiedPlane(kube, tmp_path / name, aws, table.url, DOOMED_PLATFORM, None)
            plane.release.webhook.flags += ("--lease-seconds=3",)
            stack.callback(plane.stop)
            return plane

        yield new


@pytest.fixture
def original(new_plane):
    plane = new_plane("original")
    plane.start()
    plane.activate()
    plane.install()
    plane.start_function()
    plane.apply(DOOMED)
    plane.wait(lambda: len(plane.managed()) == 3, "three IDs")
    plane.wait_ready()
    plane.wait_safe()
    return plane


def test_a_restored_snapshot_is_a_standby_duplicates_nothing_and_takes_over(original, tmp_path):
    # The snapshot has one resource that is not created yet, and lacks a whole XR.
    plane, paused = original, {"annotations": {"crossplane.io/paused": "true"}}
    plane.apply(STANDALONE | {"metadata": STANDALONE["metadata"] | paused})
    plane.kube.save(tmp_path / "snapshot")
    plane.apply(STANDALONE, LATER)
    plane.wait(lambda: len(plane.managed()) == 7, "seven IDs")
    plane.wait_ready()
    plane.wait_safe()
    plane.wait_for_a_count()
    cloud, changes = plane.aws.resources(), plane.changes()

    plane.stop()
    plane.kube.load(tmp_path / "snapshot")
    plane.start()
    plane.start_webhook()
    plane.start_function()
    status = plane.enbr("status")
    assert (status.returncode, "restored from an etcd snapshot" in status.stdout) == (3, True)
    plane.apply(*plane.git.values())
    audit = plane.enbr("audit", "--wait", "--timeout=180")
    assert audit.returncode == 0, audit.stdout + audit.stderr
    assert plane.holds() == {"standby"}

    plane.activate("--take-over")
    plane.wait(lambda: plane.holds() == {None}, "the holds to end")
    plane.wait_ready()
    plane.wait_safe()

    assert plane.aws.resources() == plane.managed() == plane.stored() == cloud
    assert plane.changes() == changes


def test_a_clone_is_a_standby_and_a_deletion_on_it_leaves_the_cloud_alone(
    original, new_plane, tmp_path
):
    if not server.is_v2():
        pytest.skip("Crossplane 1 has a fixed port, so two of them cannot run side by side")
    original.apply(STANDALONE)
    original.wait(lambda: len(original.managed()) == 4, "four IDs")
    original.wait_ready()
    original.kube.save(tmp_path / "snapshot")
    original.wait_for_a_count()
    cloud = original.aws.resources()

    clone = new_plane("clone")
    clone.kube.load(tmp_path / "snapshot")
    clone.start_webhook()  # Until then, its registrations lead to the original's.
    clone.start()
    clone.start_function()
    clone.wait(lambda: clone.holds() == {"standby"}, "the holds")
    assert "restored from an etcd snapshot or cloned" in clone.enbr("status").stdout
    clone.delete(DOOMED, STANDALONE)
    clone.wait(lambda: not clone.objects("managed"), "its resources to go")
    time.sleep(TWO_POLLS)

    original.wait_safe()
    assert original.aws.resources() == original.managed() == original.stored() == cloud
    assert original.holds() == {None}
    assert not original.release.webhook.said("Read the role.", role="standby")
