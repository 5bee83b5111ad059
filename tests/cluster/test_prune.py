"""`enbr prune` on a real API server and DynamoDB."""

import json
import time

import pytest

from enbr_core.model.record import Cause
from enbr_core.model.role import ROLE_KEY
from tests.cluster.support import report
from tests.records.support import enbr, record
from tests.records.terraform import adoptions
from tests.scenarios.scene import named_after_parent, nested
from tests.support.manifests import ORPHAN, fixed, managed, xr

CLAIM, GONE = xr("Network", "db", "prod"), xr("Network", "old", "prod")
VPC = managed("VPC", ORPHAN)


@pytest.fixture
def cluttered(scene, publish):
    """A rebuilt cluster that has since lost one claim, and the nested XR of another."""
    publish()
    scene.compose(nested)
    scene.apply(CLAIM, GONE)
    scene.recover()
    scene.cluster.delete(GONE)
    scene.compose(fixed(vpc=VPC))
    scene.apply()
    return scene


def test_it_removes_what_is_gone_and_leaves_a_store_that_recovers(cluttered):
    scene, key = cluttered, cluttered.key("prod/db")
    before, child = scene.store.items(), scene.store.records()[key].entries["subnets"]
    assert "enbr prune" in enbr("status").stdout

    planned = report("prune", "--dry-run", code=0)
    assert (enbr("prune").exit_code, scene.store.items()) == (1, before)
    done = report("prune", "--yes", code=0)

    records = scene.store.records()
    assert (planned["applied"], done["applied"], done["items"]) == (False, True, planned["items"])
    assert {k: set(r.entries) for k, r in scene.live_records().items()} == {key: {"vpc"}}
    past = records[key].history[-1]
    assert (past.resource_name, past.cause) == (child.resource_name, Cause.PURGED)
    pointers = {to for r in records.values() for to in (*r.targets, r.superseded_by)}
    assert pointers == {"", key}
    assert report("prune", "--yes", code=0)["items"] == []
    scene.recover()


def test_it_leaves_the_record_that_names_the_active_control_plane(scene, publish):
    publish()
    scene.apply(CLAIM)
    scene.store.put({ROLE_KEY: record(identity="")})

    assert report("prune", "--dry-run", code=0)["items"] == []
    assert report("status", code=0)["recordsWithNoXR"] == []


def test_the_record_that_a_renamed_nested_xr_left_is_not_waited_for_and_is_pruned(scene, publish):
    publish()
    scene.compose(named_after_parent)
    scene.apply(CLAIM)
    earlier = scene.key("prod/db/subnets")
    alias = scene.store.records()[earlier].identity
    scene.recover()

    assert report("audit", code=0)["counts"]["missing"] == 0
    assert report("status", code=0)["recordsWithNoXR"] == []
    assert [item["key"] for item in report("prune", "--yes", code=0)["items"]] == [alias, earlier]
    scene.recover()


def test_an_xr_whose_own_schema_has_for_provider_keeps_its_record(scene, publish):
    publish()
    spec = {"forProvider": {"region": "eu-west-3"}}
    scene.compose(fixed(vpc=VPC, subnets=xr("XSubnets", spec=spec)))
    scene.apply(xr("Network", "db", "prod", spec=spec), GONE)
    scene.cluster.delete(GONE)
    kept = {key: record for key, record in scene.store.records().items() if "prod/db/" in key}

    report("prune", "--yes", code=0)

    assert (scene.store.records(), len(kept)) == (kept, 4)
    created = list(scene.created)
    scene.rebuild()
    assert (scene.created, len(created)) == (created, 6)


def test_a_resource_that_is_still_being_deleted_after_its_xr_does_not_stop_it(
    scene, publish, control_plane
):
    publish()
    scene.compose(fixed(vpc=VPC))
    scene.apply(CLAIM, GONE)
    gone, path = scene.key("prod/old"), scene.cluster.api.path(scene.ref("prod/old/vpc"))

    def set_finalizers(*names):
        patch = {"metadata": {"finalizers": names}}
        control_plane.request("PATCH", path, patch, content_type="application/merge-patch+json")

    set_finalizers("finalizer.managedresource.crossplane.io")
    try:
        scene.cluster.delete(GONE)
        assert control_plane.get(path)["metadata"]["deletionTimestamp"]
        report("prune", "--yes", code=0)
    finally:
        set_finalizers()

    assert gone not in scene.store.records()
    assert scene.stored("prod/db")["vpc"]


def empty(scene):
    scene.cluster.lose()


def restore_only(scene):
    scene.annotate(CLAIM, restore_only="true")


def not_ready(scene):
    scene.provider_writes("prod/db/vpc", scene.stored("prod/db")["vpc"], ready=False)
    scene.apply()


def partly_there(scene):
    scene.cluster.api.delete(scene.ref("prod/db/vpc"))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (empty, "holds no XR"),
        (restore_only, "restore-only"),
        (not_ready, "not Ready"),
        (partly_there, "was not read"),
    ],
)
def test_it_refuses_while_a_recovery_may_be_half_done(scene, publish, change, said):
    publish()
    scene.compose(fixed(vpc=VPC))
    scene.apply(CLAIM)
    scene.store.put({"none/none/example.org/v1/XNetwork/later": record(identity="", vpc="vpc-9")})
    change(scene)
    before = scene.store.items()

    refused = scene.store.enbr("prune", "--yes", code=1)
    status = scene.store.enbr("status", code=0 if change is not_ready else 3).stdout

    assert said in refused.stderr
    assert scene.store.items() == before
    assert "Keep them" in status
    assert "enbr prune" not in status
    assert "purge" not in status


def test_it_refuses_the_records_of_another_cluster(scene, publish):
    scene.given["clusterId"] = "other"
    scene.apply(CLAIM, GONE)
    scene.cluster.delete(GONE)
    scene.given["clusterId"] = "prod"
    publish()

    done = enbr("prune", "--yes", "--cluster-id", "other")

    assert (done.exit_code, "do not belong" in done.stderr) == (1, True)


def test_what_adopt_has_stored_stays_although_its_xr_is_yet_to_come(scene, publish):
    publish()
    scene.apply(CLAIM)
    below = {"apiVersion": "example.org/v1", "kind": "XSubnets"}
    below["resources"] = {"a": {"externalName": "subnet-given"}}
    documents = [
        adoptions(xr("XNetwork", "later"), {"subnets": below}),
        adoptions(CLAIM, {"more": {"externalName": "vpc-given"}}, compositeKind="XNetwork"),
    ]
    scene.store.enbr("adopt", "-", "--yes", stdin="\n".join(map(json.dumps, documents)))
    time.sleep(1)  # What was stored in this very second stays anyway.

    assert report("prune", "--dry-run", code=0)["items"] == []
