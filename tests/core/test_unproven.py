"""An ID that a person gave creates nothing, whatever the policy and whatever the object showed."""

from functools import partial

import pytest

from enbr_core import Entry, Record, Stored
from enbr_core.model.ref import Ref
from enbr_core.planner.settled_cache import SettledCache
from enbr_core.record_edits.adopt import plan_adoption
from enbr_core.record_edits.adoptions import GivenId, GivenTarget, GivenXr
from tests.records.support import edit_store
from tests.support.manifests import DELETE, EXTERNAL_NAME, ORPHAN, fixed, managed, xr
from tests.support.worlds import CLUSTER_ID, Plane

NET, KEY = xr("XNetwork", "net"), "none/none/example.org/v1/XNetwork/net"


@pytest.mark.parametrize("spec", [{"managementPolicies": ["*"]}, DELETE, {}])
def test_a_wrong_id_creates_nothing_under_any_policy(spec):
    plane = Plane({"XNetwork": fixed(vpc=managed("VPC", spec))}, backupScope="orphaned")
    record = Record(entries={"vpc": Entry(external_name="typo", unproven=True)})
    plane.store.records[CLUSTER_ID, KEY] = Stored(KEY, record, "0")

    plane.start(NET)

    assert (plane.cloud.created, plane.held()) == ([], {"net/vpc": "unproven"})


def test_being_ready_under_an_earlier_name_proves_nothing():
    plane = Plane({"XNetwork": fixed(vpc=managed("VPC", ORPHAN))})
    plane.start(NET)
    typo = {"vpc": GivenId(external_name="typo")}
    given = GivenXr(api_version=NET["apiVersion"], kind="XNetwork", name="net", resources=typo)
    targets, now = [GivenTarget(Ref.of(NET), given)], plane.clock.stamp()

    for approve in (False, True):
        adopt = partial(plan_adoption, adoptions=targets, now=now, overwrite=True, approve=approve)
        plane.run(edit_store(lambda records, adopt=adopt: adopt(records).plan))
    plane.replicas[0].cache = SettledCache()
    plane.settle()
    plane.provider.watcher = lambda *_: None

    plane.change("net/vpc", {EXTERNAL_NAME: "typo"}, manager="kubectl")
    plane.reconcile_xrs()
    plane.settle()

    assert (len(plane.cloud.created), plane.held()) == (1, {"net/vpc": "unproven"})
