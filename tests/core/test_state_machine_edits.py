"""The shipped machine, with a person who runs `adopt`, `move`, `migrate` and `rollback`.

Each command may fail at any write, and is then run again. The function goes on reconciling between
the steps of a runbook. ENBR_TEST_EXAMPLES and ENBR_TEST_SEED make a longer or another run.
"""

from collections import Counter
from contextlib import suppress
from typing import ClassVar

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from enbr_core.calls import list_all
from enbr_core.errors import ConflictError, StoreError
from enbr_core.model import annotations as ann
from enbr_core.model.key import parse_key
from enbr_core.model.manifest import condition_of
from enbr_core.model.ref import Ref
from enbr_core.planner.records import Records
from enbr_core.record_edits.adopt import plan_adoption
from enbr_core.record_edits.adoptions import GivenId, GivenTarget, GivenXr
from enbr_core.record_edits.carry_out import make_change
from enbr_core.record_edits.maps import Maps
from enbr_core.record_edits.migrate import plan_fleet, select_fleet
from enbr_core.record_edits.move import find_move, plan_move
from enbr_core.record_edits.rollback import roll_back
from enbr_core.testing import RecoveryMachine
from enbr_core.testing.invariants import only_observes
from enbr_core.testing.simulator.provider import external_name
from enbr_core.testing.simulator.store import Fault
from tests.core.machines import Counted, run_machine
from tests.support.manifests import ORPHAN, annotations_of, managed, xr
from tests.support.worlds import Plane

PICK, ROUNDS, FAULTS = (
    st.integers(0, 9),
    st.integers(0, 3),
    st.lists(st.sampled_from(Fault), max_size=4),
)


def composed(keys):
    return {key: managed("VPC", ORPHAN) for key in keys}


def network(request):
    spec = request.xr["spec"]
    return composed(spec["top"]) | {"subnets": xr("XSubnets", spec={"below": spec["below"]})}


class Edits(Counted, RecoveryMachine):
    compositions: ClassVar = {
        "XNetwork": network,
        "XSubnets": lambda request: composed(request.xr["spec"]["below"]),
    }
    manifests: ClassVar = []
    #: How often each command has run, in all examples.
    done: ClassVar = Counter()

    def __init__(self):
        super().__init__()
        self._world = Plane(self.compositions, upjet=self.upjet, backupScope="all")
        #: What Git says, and the adopted IDs that await an approval.
        self.team, self.places, self.unapproved = "team", {"vpc": "top", "a": "below"}, set()
        self._world.start(self.claim())

    def claim(self, **annotations):
        spec = {
            at: [key for key in self.places if self.places[key] == at] for at in ("top", "below")
        }
        return xr("Network", "net", self.team, spec=spec, **annotations)

    def path(self, key=""):
        below = "/subnets" * (self.places.get(key, key) == "below")
        return f"{self.team}/net{below}" + f"/{key}" * (key in self.places)

    def command(self, name, plan, faults):
        world, faults = self._world, [*faults]
        self.done[name] += 1
        while True:
            with suppress(StoreError, ConflictError):
                for change in plan(Records(world.run(list_all("")))).due:
                    world.store.faults.extend([faults.pop()] if faults else [])
                    world.run(make_change(change))
                return

    def is_safe(self):
        """As `enbr status` would say, but for an approval that is pending."""
        self._heal()
        self._world.settle()
        reasons = {self._world.condition(self.path(at))[1] for at in ("top", "below")}
        return reasons <= {"Protected", "ApprovalPending"}

    def pick(self, number):
        return sorted(self.places)[number % len(self.places)]

    def follow(self, old, new):
        """Tell the invariants that what was at or below the path `old` is now at `new`."""
        world = self._world
        for found, path in world._owners.items():
            world._owners[found] = (*new, *path[len(old) :]) if path[: len(old)] == old else path
        for path in [path for path in world.backed_up if path[: len(old)] == old]:
            world.backed_up[*new, *path[len(old) :]] = world.backed_up.pop(path)

    def owner_path(self, key):
        return (f"Network {self.team}/net", *self.path(key).split("/")[2:])

    @invariant()
    def nothing_unapproved_may_be_changed(self):
        for item in self._managed():
            assert only_observes(item) or external_name(item) not in self.unapproved

    def adoption(self, key, name, *, approve):
        resources = {key: GivenId(external_name=name)}
        for kind in ("XSubnets", "XNetwork")[self.places[key] == "top" :]:
            given = GivenXr(api_version="example.org/v1", kind=kind, name="", resources=resources)
            resources = {"subnets": given}
        targets, now = [GivenTarget(Ref.of(self.claim()), given)], self._world.clock.stamp()
        return lambda seen: plan_adoption(seen, targets, now, overwrite=False, approve=approve).plan

    @rule(at=st.sampled_from(["top", "below"]), faults=FAULTS)
    def adopt(self, at, faults):
        if len(self.places) < 4 and self.is_safe():
            key, name = f"given-{len(self.places)}", self._world.cloud.create({"kind": "VPC"})
            self.places[key] = at
            self.command("adopt", self.adoption(key, name, approve=False), faults)
            self.unapproved.add(name)
            self._world.backed_up[self.owner_path(key)] = ("VPC", name)
            self._world.apply(self.claim())

    @rule(faults=FAULTS)
    def approve(self, faults):
        for key in self.places:
            item = self._world.objects().get(self.path(key), {})
            is_found = condition_of(item, "Ready").get("status") == "True"
            if is_found and (name := external_name(item)) in self.unapproved:
                self.command("approve", self.adoption(key, name, approve=True), faults)
                self.unapproved.remove(name)

    @rule(pick=PICK, faults=FAULTS, rounds=ROUNDS)
    def move(self, pick, faults, rounds):
        world, key = self._world, self.pick(pick)
        if not self.is_safe() or not world.store.records:
            return
        heir = "top" if self.places[key] == "below" else "below"
        old, new = (self.key_of(at) for at in (self.places[key], heir))

        def plan(records):
            return plan_move(
                find_move(records, old, key, parse_key(new), None), world.clock.stamp()
            )

        self.command("move", plan, faults)
        self._start(rounds)
        was = self.owner_path(key)
        del self.places[key]
        world.start(self.claim())
        self.places[key] = heir
        self.follow(was, self.owner_path(key))
        world.apply(self.claim())

    def key_of(self, at):
        return self._world.record(self.path(at)).key

    @rule(faults=FAULTS, rounds=ROUNDS)
    def migrate(self, faults, rounds):
        """The claim goes to another namespace, and v1 stays until v2 has adopted everything."""
        world, old = self._world, self.team
        if not self.is_safe():
            return
        names, new, now = sorted(world.external_names().values()), f"{old}x", world.clock.stamp()
        world.start(v1 := self.claim(observe_only="true"))
        maps = Maps(namespaces={old: new})
        self.command(
            "migrate", lambda seen: plan_fleet(select_fleet(seen, f"{old}/", maps, now)), faults
        )

        self.team, watcher = new, world.provider.watcher
        self.follow((f"Network {old}/net",), (f"Network {new}/net",))
        world.provider.watcher = lambda item, *rest: only_observes(item) or watcher(item, *rest)
        world.apply(self.claim(restore_only="true"))
        self._start(rounds)
        world.settle()
        world.delete(v1)
        world.provider.watcher = watcher
        world.start(self.claim())

        assert sorted(world.external_names().values()) == names

    @rule(pick=PICK, faults=FAULTS)
    def rollback(self, pick, faults):
        """The cloud denies a resource for a while, and a person then undoes the duplicate."""
        world, key = self._world, self.pick(pick)
        if not self.is_safe() or ann.HELD in annotations_of(world.objects()[self.path(key)]):
            return
        original = world.external_names()[self.path(key)]
        world.cloud.delete("VPC", original)
        world.settle()
        duplicate = world.objects()[self.path(key)]
        world.cloud.tags["VPC", original] = {}

        record, now = self.key_of(self.places[key]), world.clock.stamp()
        self.command("rollback", lambda seen: roll_back(seen, record, key, original, now), faults)
        world.crossplane.delete(Ref.of(duplicate))
        world.cloud.delete("VPC", external_name(duplicate))
        world.backed_up[self.owner_path(key)] = ("VPC", original)
        world.settle()

        assert world.external_names()[self.path(key)] == original

    @rule()
    def _settle(self):
        """Until its approval, an XR reads the store at each reconcile."""
        if self.unapproved:
            self._world.settle()
        else:
            super()._settle()


class UpjetEdits(Edits):
    upjet = True


@pytest.mark.parametrize("machine", [Edits, UpjetEdits])
def test_no_command_leads_to_a_duplicate_or_to_an_unapproved_change(machine):
    Edits.done.clear()

    run_machine(machine, examples=6)

    print(dict(Edits.done))


def test_each_command_runs_in_the_machine():
    """A short random run may leave a step out."""
    Edits.done.clear()
    machine, faults = Edits(), [Fault.LOSE_REPLY, Fault.FAIL]

    machine.adopt("below", faults)
    machine.migrate(faults, rounds=1)
    machine.move(1, faults, rounds=1)
    machine._settle()
    machine.nothing_unapproved_may_be_changed()
    machine.approve(faults)
    machine.rollback(1, faults)
    machine._recover()

    assert Edits.done.keys() == {"adopt", "approve", "move", "migrate", "rollback"}
