"""Which of two facts about a name wins, and when a stored name may return to a live resource."""

import pytest
from attrs import evolve

from enbr_core.model import annotations as ann
from enbr_core.testing.simulator.pipeline import Request
from enbr_core.testing.simulator.store import Fault
from tests.support.manifests import EXTERNAL_NAME, ORPHAN, annotations_of, fixed, managed, xr
from tests.support.worlds import CLUSTER_ID, Plane, reasons, stops

NET, CLAIM = xr("XNetwork", "net"), xr("Network", "net", "prod")
DESIRED = {"vpc": managed("VPC", ORPHAN)}
LATER, LATEST = "2031-01-01T00:00:00Z", "2031-01-01T00:00:05Z"


@pytest.fixture
def plane():
    plane = Plane({"XNetwork": fixed(**DESIRED)})
    plane.start(NET)
    return plane


def view(plane):
    objects = plane.objects()
    return Request(objects["net"], {"vpc": objects["net/vpc"]}, {})


def replace_vpc(plane):
    plane.cloud.delete("VPC", "vpc-0001")
    plane.settle()
    assert plane.stored("net") == {"vpc": "vpc-0002"}


@pytest.mark.parametrize("restored", [False, True], ids=["created here", "restored, with no stamp"])
def test_a_late_request_does_not_put_a_dead_id_back(plane, restored):
    if restored:
        plane.recover()
    late = view(plane)
    replace_vpc(plane)

    response = plane.replicas[1](late, DESIRED)

    assert plane.stored("net") == {"vpc": "vpc-0002"}
    assert (response.condition.protected, response.condition.reason) == (False, "NameOutdated")


def test_stamps_are_compared_as_times_and_not_as_text(plane):
    late = view(plane)
    replace_vpc(plane)
    annotations_of(late.observed["vpc"])[ann.CREATE_SUCCEEDED] = "2030-01-01T05:00:00+09:00"

    plane.replicas[1](late, DESIRED)

    assert plane.stored("net") == {"vpc": "vpc-0002"}


def test_a_person_may_still_go_back_to_an_earlier_name(plane):
    replace_vpc(plane)
    plane.recover()
    plane.cloud.create({"kind": "VPC"}, "vpc-0001")

    plane.change("net/vpc", {EXTERNAL_NAME: "vpc-0001"}, manager="kubectl")
    plane.settle()

    assert plane.stored("net") == {"vpc": "vpc-0001"}


def test_an_object_from_an_old_backup_is_held_until_its_name_is_corrected(plane):
    old = annotations_of(plane.objects()["net/vpc"])
    replace_vpc(plane)
    plane.change("net/vpc", old, ready=False)

    assert reasons(plane.reconcile_xrs()) == {"NameOutdated", "AdoptionPending"}
    plane.settle()
    assert (plane.held(), len(plane.cloud.created)) == ({"net/vpc": "other-name"}, 2)

    plane.change("net/vpc", {EXTERNAL_NAME: "vpc-0002"}, manager="kubectl")
    plane.settle()
    assert (plane.held(), plane.condition("net")) == ({}, ("True", "Protected"))


def test_under_restore_only_another_name_creates_nothing_even_while_the_store_is_down(plane):
    plane.recover(xr("XNetwork", "net", restore_only="true"))
    plane.change("net/vpc", {EXTERNAL_NAME: "vpc-gone"}, ready=False)
    plane.reconcile_xrs()

    plane.store.faults.extend([Fault.FAIL] * 100)
    plane.settle()

    assert (plane.held(), len(plane.cloud.created)) == ({"net/vpc": "other-name"}, 1)


@pytest.mark.parametrize(
    ("stamps", "restored"),
    [
        ({}, True),
        ({ann.CREATE_PENDING: LATER, ann.CREATE_FAILED: LATEST}, True),
        ({ann.CREATE_PENDING: LATER, ann.CREATE_FAILED: LATER, ann.CREATE_SUCCEEDED: None}, True),
        ({ann.CREATE_PENDING: LATEST, ann.CREATE_FAILED: LATER}, False),
        ({ann.CREATE_PENDING: LATER, ann.CREATE_SUCCEEDED: LATEST}, False),
        ({ann.CREATE_SUCCEEDED: "yesterday"}, False),
    ],
    ids=["lost", "failed since", "only ever failed", "trying again", "created again", "no time"],
)
def test_a_name_returns_only_if_nothing_else_was_created(plane, stamps, restored):
    plane.change("net/vpc", {EXTERNAL_NAME: None, **stamps}, manager="kubectl")

    results = plane.reconcile_xrs()

    assert plane.external_names() == {"net/vpc": "vpc-0001" if restored else ""}
    assert reasons(results) == (set() if restored else {"CreationBegun"})
    assert plane.condition("net")[0] == str(restored)
    assert any("--resource vpc --new" in str(item) for item in results) == restored


def test_a_person_can_have_a_resource_made_anew(plane):
    plane.backed_up.clear()
    plane.change("net/vpc", {EXTERNAL_NAME: None, ann.DISCARD_EXTERNAL_NAME: "vpc-0001"})

    plane.settle()

    assert plane.stored("net") == {"vpc": "vpc-0002"}


def test_a_dead_name_that_the_provider_clears_stays_away(plane):
    plane.rebuild()
    plane.reconcile_xrs()
    plane.change("net/vpc", {EXTERNAL_NAME: None}, ready=False)

    plane.reconcile_xrs()

    assert plane.external_names() == {"net/vpc": ""}


def test_an_apply_from_a_stale_view_cannot_undo_a_new_id(plane):
    plane.cloud.delete("VPC", "vpc-0001")
    plane.rebuild()
    top = plane.api.refs()[0]
    plane.reconcile(top)
    plane.reconcile(top)  # Crossplane's cache now has the object with the dead ID and no stamp.
    for _ in range(2):
        plane.reconcile(plane.api.refs()[1])

    plane.reconcile(top, stale=True)

    assert plane.external_names() == {"net/vpc": "vpc-0002"}


def test_an_alias_whose_record_is_gone_stops_the_rebuild_and_says_the_way_out():
    plane = Plane({"XNetwork": fixed(**DESIRED)})
    plane.start(CLAIM)
    first = plane.record("prod/net").key
    plane.recover()
    del plane.store.records[CLUSTER_ID, plane.record("prod/net").key]

    results = plane.recover()

    assert stops(results) == {"RecordMissing"}
    assert "enbr purge alias:prod/net/example.org/XNetwork" in results[0].message
    assert stops(plane.recover(xr("Network", "net", "prod", restore_from=first))) == set()
    assert plane.external_names() == {"prod/net/vpc": "vpc-0001"}


@pytest.mark.parametrize("reads", range(12))
def test_a_first_backup_that_is_cut_short_never_stops_its_xr(reads):
    plane = Plane({"XNetwork": fixed(**DESIRED)})
    plane.apply(NET)
    plane.reconcile_xrs()
    plane.store.faults.extend([*[Fault.NONE] * reads, Fault.FAIL])
    plane.reconcile_xrs()
    plane.store.faults.clear()

    assert stops(plane.recover()) == set()


def test_restore_from_that_is_ignored_is_said(plane):
    plane.start(xr("XNetwork", "new"))

    results = plane.start(xr("XNetwork", "new", restore_from=plane.record("net").key))

    assert reasons(results) == {"SourceIgnored"}
    assert plane.condition("new") == ("False", "SourceIgnored")


def test_restore_from_that_was_used_may_stay(plane):
    key = plane.record("net").key
    plane._owners.clear()
    plane.recover(xr("XNetwork", "new", restore_from=key))
    plane.cloud.delete("VPC", "vpc-0001")

    assert reasons(plane.settle()) == {"NameReplaced"}
    assert plane.condition("new") == ("True", "Protected")


def test_a_tenant_cannot_purge_during_a_recovery_of_the_fleet(plane):
    before = dict(plane.store.records)
    plane.configure(restore_only="true")

    results = plane.recover(
        xr("XNetwork", "net", restore_only="false", purge_external_store="true")
    )

    assert reasons(results) == {"PurgeIgnored"}
    assert plane.store.records.keys() == before.keys()
    assert plane.external_names() == {"net/vpc": "vpc-0001"}


def test_a_record_warns_well_before_it_is_full(plane):
    stored = plane.record("net")
    entry = stored.record.entries["vpc"]
    entries = {f"rule-{number}": entry for number in range(1200)} | {"vpc": entry}
    plane.store.records[CLUSTER_ID, stored.key] = evolve(
        stored, record=evolve(stored.record, entries=entries)
    )
    plane.compositions["XNetwork"] = fixed(**DESIRED, other=managed("VPC", ORPHAN))

    results = plane.settle()

    assert reasons(results) == {"RecordNearlyFull", "UnusedEntry"}
    assert max(len(result.message) for result in results) < 400


def test_a_snapshot_from_the_start_of_a_replacement_does_not_put_the_dead_id_back(plane):
    """upjet stamps the success at once, so this has the new ID's stamps, and is still Ready."""
    snapshot = view(plane)
    plane.clock.seconds += 60
    replace_vpc(plane)
    later = annotations_of(plane.objects()["net/vpc"])
    for stamp in (ann.CREATE_PENDING, ann.CREATE_SUCCEEDED):
        annotations_of(snapshot.observed["vpc"])[stamp] = later[stamp]

    response = plane.replicas[1](snapshot, DESIRED)

    assert (plane.stored("net"), response.condition.reason) == ({"vpc": "vpc-0002"}, "NameOutdated")
