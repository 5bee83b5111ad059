"""The shipped machine, with users who change their compositions and settings as it runs.

ENBR_TEST_EXAMPLES and ENBR_TEST_SEED make a longer or another run.
"""

from typing import ClassVar

import pytest
from attrs import evolve
from hypothesis import strategies as st
from hypothesis.stateful import rule

from enbr_core.model import annotations as ann
from enbr_core.model.ref import Ref
from enbr_core.model.snapshot import Source
from enbr_core.planner.manifests import read_snapshot
from enbr_core.planner.reconcile import reconcile
from enbr_core.planner.settled_cache import SettledCache
from enbr_core.testing import RecoveryMachine
from enbr_core.testing.simulator.api import copied
from tests.core.machines import Counted, run_machine
from tests.support.manifests import DELETE, EXTERNAL_NAME, ORPHAN, annotations_of, managed, ours, xr

MODES = [
    {},
    {},
    ours(restore_only="true"),
    ours(purge_external_store="true"),
    ours(enable_external_store="false"),
    ours(adoption="verify"),
    ours(backup_scope="all"),
    ours(observe_only="true"),
    ours(name_conflict="stored"),
]
OBSERVE = {"managementPolicies": ["Observe"]}
POLICIES = [ORPHAN, DELETE, {}, {"managementPolicies": ["*"]}]


def network(request):
    spec, name = request.xr["spec"], request.xr["metadata"]["name"]
    child = xr("XSubnets", spec={"late": spec.get("late", False)})
    if spec.get("named"):
        child["metadata"]["name"] = f"{name}-subnets"
    desired = {"vpc": managed("VPC", POLICIES[spec.get("policy", 0)]), "subnets": child}
    if spec.get("renamed"):
        desired["gateway"] = managed(
            "Gateway", ORPHAN, annotations=ours(previous_resource_name="igw")
        )
    else:
        desired["igw"] = managed("Gateway", ORPHAN)
    if borrows := spec.get("borrows"):
        named = {EXTERNAL_NAME: f"zone-of-{request.xr['spec']['claimRef']['namespace']}"}
        desired["zone"] = managed("Zone", OBSERVE, annotations=named if borrows == "named" else {})
    elif "borrows" in spec:
        desired["zone"] = managed("Zone", POLICIES[spec.get("policy", 0)])
    if spec.get("late") and "vpc" in request.observed:
        desired["queue"] = managed("Queue", ORPHAN)
    return desired


def subnets(request):
    late = {"bucket": managed("Bucket", ORPHAN)} if request.xr["spec"]["late"] else {}
    return {"subnet": managed("Subnet", ORPHAN)} | late


class Users(Counted, RecoveryMachine):
    compositions: ClassVar = {"XNetwork": network, "XSubnets": subnets}
    manifests: ClassVar = [
        xr("Network", "net", "prod", version="v1alpha1", spec={"named": True}),
        xr("Network", "net", "dev", spec={"late": True, "borrows": "named"}),
    ]

    def __init__(self):
        super().__init__()
        self.dumps = []
        for root in ("prod", "dev"):
            self._world.lend("Zone", f"zone-of-{root}")

    def edit(self, root, change):
        manifest = copied(list(self._world.git.values())[root])
        change(manifest)
        self._world.apply(manifest)

    @rule(root=st.integers(0, 1), mode=st.sampled_from(MODES))
    def change_mode(self, root, mode):
        self.edit(root, lambda manifest: manifest["metadata"].update(annotations=mode))

    @rule(
        root=st.integers(0, 1),
        change=st.sampled_from(
            [{"late": True}, {"late": False}, {"renamed": True}, *({"policy": n} for n in range(4))]
        ),
    )
    def change_composition(self, root, change):
        self.edit(root, lambda manifest: manifest["spec"].update(change))

    @rule(borrows=st.sampled_from(["unnamed", ""]))
    def stop_borrowing(self, borrows):
        """The composition no longer names the other team's zone, or wants one of its own."""
        if list(self._world.git.values())[1]["spec"]["borrows"]:
            self.change_composition(1, {"borrows": borrows})

    @rule()
    def upgrade_xrd(self):
        self.edit(0, lambda manifest: manifest.update(apiVersion="example.org/v1"))

    @rule(really=st.integers(0, 3))
    def lose_table(self, really):
        if really == 3:
            self._world.store.records.clear()
            self._world.backed_up.clear()
            for replica in self._world.replicas:
                replica.cache = SettledCache()

    @rule(kind=st.sampled_from(["VPC", "Subnet", "Queue"]))
    def use_up_quota(self, kind):
        self._world.cloud.refused.add(kind)

    @rule()
    def take_dump(self):
        world = self._world
        xrs = (world.api.get(ref) for ref in world.api.refs() if ref.kind in self.compositions)
        self.dumps = [(item, world.crossplane._observe(item, stale=False)) for item in xrs]

    @rule()
    def back_up_old_dump(self):
        """As `enbr backup` does, perhaps from a cluster that is long gone."""
        world = self._world
        for item, observed in reversed(self.dumps):
            settings = evolve(world.settings_for(item), enabled=True, purge="")
            snapshot = read_snapshot(item, {}, observed, settings)
            desired = {key: evolve(seen, annotations={}) for key, seen in snapshot.observed.items()}
            snapshot = evolve(snapshot, desired=desired, source=Source.DUMP)
            world.store.run(reconcile(snapshot, settings, world.clock.stamp()), "simulated")

    @rule()
    def _heal(self):
        self._world.cloud.refused.clear()
        super()._heal()

    @rule()
    def _recover(self):
        """Everything comes back once it is in scope, and enbr is plainly on."""
        for root in (0, 1):
            self.change_mode(root, {})
            self.change_composition(root, {"policy": 0})
        self._heal()
        self._world.settle()
        zone = self._world.objects()["dev/net/zone"]
        if self.upjet and ann.HELD in annotations_of(zone):  # A person has a new one created.
            self._world.api.delete(Ref.of(zone))
        super()._recover()


def test_a_dump_from_before_a_new_xrd_version_costs_no_name():
    users = Users()
    users._start(rounds=4)
    users.upgrade_xrd()
    users.take_dump()
    users._settle()
    names = users._world.external_names()
    users._restart()

    users.back_up_old_dump()
    users._settle()
    users._recover()

    assert users._world.external_names() == names


class UpjetUsers(Users):
    upjet = True


def test_a_borrowed_id_that_upjet_writes_back_stays_borrowed_if_the_store_is_lost():
    users = UpjetUsers()
    users._settle()
    users.stop_borrowing("")
    users._round(backwards=False, stale=False, faults=[])
    users.lose_table(really=3)

    users._recover()

    assert users._world.external_names()["dev/net/zone"] != "zone-of-dev"


@pytest.mark.parametrize("machine", [Users, UpjetUsers])
def test_the_invariants_hold_whatever_happens(machine):
    run_machine(machine, examples=24)
