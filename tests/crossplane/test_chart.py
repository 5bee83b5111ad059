"""One install, with real Crossplane and real providers, and no enbr step in any Composition."""

import time
from contextlib import ExitStack

import pytest

from tests.crossplane import manifests, server
from tests.crossplane import vault as upjet
from tests.crossplane.aws import Resource
from tests.crossplane.estate import PLATFORM, STACK, STACK_KINDS, STANDALONE
from tests.crossplane.with_chart import ChartPlane
from tests.packaging.release import MERGE, steps_of
from tests.support.kube import run_kube
from tests.support.manifests import annotations_of, xr
from tests.support.objects import (
    HELD,
    POKED,
    PROTECTED,
    STORED_RESOURCE_NAME,
    condition_of,
    dig,
    machinery,
)

PINNED = xr("XNetwork", "pinned", spec={"compositionUpdatePolicy": "Manual"})
LOGIN = xr("Login", "shop", "team-a")
#: provider-aws's RouteTable does not become Ready while it is held.
TAKE_OVER = ("--take-over", "--unready", "RouteTable")


@pytest.fixture
def plane(aws, table, tmp_path, request):
    """It has provider-vault too if that is named, and Crossplane knows namespaced kinds."""
    with ExitStack() as stack:
        kube = stack.enter_context(run_kube())
        plane = ChartPlane(kube, tmp_path / "plane", aws, table.url, PLATFORM, None)
        if upjet.IS_NAMED and server.is_v2():
            plane.vault = request.getfixturevalue("vault")
            plane.platform = [*PLATFORM, *upjet.PLATFORM]
        stack.callback(plane.stop)
        plane.start()
        yield plane


def in_clouds(plane) -> set[Resource]:
    entities = plane.vault.entities() if plane.vault else ()
    return plane.aws.resources() | {Resource("Entity", name) for name in entities}


def conditions(plane, kind) -> set[str | None]:
    return {condition_of(item, kind).get("status") for item in plane.objects("composite")}


def reconcile_all(plane):
    """Have Crossplane run every pipeline, and fail if one stalls."""
    for item in plane.objects("composite"):
        patch = {"metadata": {"annotations": {POKED: str(time.time())}}}
        plane.kube.request("PATCH", plane.path(item), patch, content_type=MERGE)
    for _ in range(10):
        time.sleep(1)
        assert conditions(plane, "Synced") == {"True"}


def has_step(plane) -> set[bool]:
    return {"protect-names" in steps for steps in plane.release.revisions().values()}


def test_an_estate_is_installed_on_rebuilt_and_uninstalled_with_the_same_ids_and_names(plane):
    plane.apply(STACK, STANDALONE, PINNED, *[LOGIN] * bool(plane.vault))
    plane.wait(lambda: len(plane.managed()) == len(STACK_KINDS) + 2 + bool(plane.vault), "all IDs")
    plane.wait_ready()
    cloud, names, changes = in_clouds(plane), plane.names(), plane.changes()

    # Install while it runs. The Function takes its time.
    plane.activate()
    plane.install()
    reconcile_all(plane)
    assert has_step(plane) == {False}
    plane.start_function()
    plane.wait(lambda: conditions(plane, PROTECTED) == {"True"}, "every XR to be protected", 90)
    reconcile_all(plane)
    plane.wait_safe()

    assert has_step(plane) == {True}
    assert plane.stored() == cloud
    for composition in (item for item in plane.platform if item["kind"] == "Composition"):
        assert steps_of(plane.kube.get(manifests.path_of(composition))) == ["compose"]
    assert dig(machinery(plane.get(PINNED)), "compositionUpdatePolicy") == "Manual"

    # Rebuild in the worst order: Compositions before the chart, and XRs before the Function.
    plane.lose()
    plane.wait(lambda: has_step(plane) == {False}, "the revisions")
    plane.install()
    plane.apply(*plane.git.values())
    time.sleep(10)
    assert [item["metadata"]["name"] for item in plane.objects("managed")] == ["shared"]
    plane.start_function()
    plane.wait(lambda: plane.managed() == cloud, "every resource to be restored")

    assert plane.names() == names
    assert all(HELD in annotations_of(item) for item in plane.objects("managed"))
    succeeded, log = plane.release.uninstall()
    assert (succeeded, "is held (standby)" in log) == (False, True), log

    audit = plane.enbr("audit", "--wait", "--timeout=180", *TAKE_OVER[1:])
    assert audit.returncode == 0, audit.stdout + audit.stderr
    plane.activate(*TAKE_OVER)
    plane.wait(
        lambda: not any(HELD in annotations_of(item) for item in plane.objects("managed")),
        "the holds to end",
    )
    plane.wait_ready()
    plane.wait_safe()

    # Uninstall, with every name restored.
    succeeded, log = plane.release.uninstall()
    assert succeeded, log
    plane.release.webhook.stop()
    plane.server.process.kill()
    reconcile_all(plane)
    time.sleep(25)  # The provider polls every resource twice in this time.
    plane.wait_ready()

    assert has_step(plane) == {False}
    assert not any(STORED_RESOURCE_NAME in annotations_of(i) for i in plane.objects("composite"))
    assert conditions(plane, PROTECTED) == {"False"}
    assert plane.names() == names
    assert in_clouds(plane) == plane.managed() == cloud
    assert plane.changes() == changes
    assert not plane.release.webhook.said("Unexpected error.")
