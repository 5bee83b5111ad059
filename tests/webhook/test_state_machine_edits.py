"""The webhook's state machine, with a person who runs `adopt`, `move`, `migrate` and `rollback`.

The person follows each runbook, while the cluster goes on working and the trouble goes on. A
command may die between any two writes, and is then run again. Beside the machine's own invariants,
no provider may change an adopted resource before it is approved.
"""

from contextlib import suppress
from typing import ClassVar

import pytest

from enbr_core.errors import ConflictError, InputError, StoreError
from enbr_core.model import annotations as ann
from enbr_core.model.key import SELF, parse_key
from enbr_core.model.manifest import CLAIM_NAMESPACE, condition_of, text_at
from enbr_core.model.ref import Ref
from enbr_core.record_edits.adopt import plan_adoption
from enbr_core.record_edits.adoptions import GivenId, GivenTarget, GivenXr
from enbr_core.record_edits.carry_out import make_change
from enbr_core.record_edits.maps import Maps
from enbr_core.record_edits.migrate import plan_fleet, select_fleet
from enbr_core.record_edits.move import find_move, plan_move
from enbr_core.record_edits.rollback import roll_back
from enbr_core.record_edits.rollback_export import ExportRollback
from enbr_core.testing.simulator.provider import external_name
from tests.support.manifests import annotations_of
from tests.webhook.planes import CLUSTER_ID, KilledError, is_deleting
from tests.webhook.providers import Attempt, path_of
from tests.webhook.test_state_machine import EVENTS, WORK, World, _is_harmless, check, troubled

EDITS = {"adopt": 3, "approve": 2, "move": 3, "migrate": 2, "rollback": 2}
XR_KINDS = {"top": "XNetwork", "inner": "XSubnets"}


class Edited(World):
    events = EVENTS | EDITS
    #: How often each command has changed the store, in all runs.
    done: ClassVar = dict.fromkeys(EDITS, 0)

    def __init__(self, seed):
        super().__init__(seed)
        if self.chance.random() < 0.5:  # With both XRs, a resource has somewhere to move to.
            self.kinds = {"vpc": "VPC", "a": "Subnet"} | self.kinds
        #: The IDs that await an approval, and by ID what the cloud hides for now.
        self.unapproved, self.hidden = set(), {}

    def draw_events(self):
        return super().draw_events() | {*self.chance.sample(list(EDITS), 3)}

    def _check_store(self):
        super()._check_store()
        for item in (item for plane in self.planes for item in self.resources(plane)):
            made = self.cloud.alive.get(name := external_name(item))
            if name in self.unapproved and made and not made.is_given_up:
                assert _is_harmless(item), f"{name} may be changed before its approval."

    # The commands

    def adopt(self, plane):
        if self._find(plane, "top") and not self._key(plane, "top"):
            return  # Its first record could appear meanwhile, and the two would stop as rivals.
        for path in self._one_of(sorted({"alone", "vpc", "a", "b"} - self.kinds.keys())):
            name, kind = f"id-{self.serial()}-", self.chance.choice(["VPC", "Subnet", "Queue"])
            if self._command("adopt", plane, self._adoption(path, name, kind)):
                self.cloud.attempts.append(Attempt(path, "terraform", self.now, ""))
                self.cloud.create(name, self.cloud.attempts[-1])
                self.kinds[path] = kind
                self.unapproved.add(name)

    def approve(self, plane):
        for item in self.resources(plane):
            name, path = external_name(item), path_of(item)
            if annotations_of(item).get(ann.HELD) == "unapproved" and self._is_found(item):
                self.unapproved.discard(name)
                self._command("approve", plane, self._adoption(path, name, approve=True))

    def move(self, plane):
        """From the top XR to the nested one, or back. `move` checks that the old object orphans."""
        composed = [item for item in self._wanted(plane) if path_of(item) != "alone"]
        for item in self._one_of(composed if self.policy == "Orphan" else ()):
            path = path_of(item)
            heir = "top" if self.parents[path] == "inner" else "inner"
            old, new = (self._key(plane, each) for each in (self.parents[path], heir))
            if not (old and new) or self._stored(old, path) != external_name(item):
                return

            def plan(records, old=old, new=new, path=path):
                return plan_move(find_move(records, old, path, parse_key(new), None), self.now)

            if self._command("move", plane, plan):
                self._pass_time()
                self.parents[path] = heir

    def migrate(self, plane):
        """The claim goes to another namespace. v1 is held, copied, deleted and pruned."""
        old, new = self.team, f"team-{self.serial()}"
        if not self._is_alone(plane) or not self._find(plane, "top") or self._is_observing(plane):
            return
        self.observe_only(plane)

        def plan(records):
            maps = Maps(namespaces={old: new})
            return plan_fleet(select_fleet(records, f"{old}/", maps, self.now, overwrite=True))

        if not self._command("migrate", plane, plan):
            self.observe_only(plane)
            return
        self._pass_time()
        self.team, self.snapshots = new, []
        for each in self.planes:
            for ref in [ref for ref in each.objects if ref.name != "alone"]:
                each.delete(ref) if each is plane else each.objects.pop(ref)
        for key in [key for key in self.store.records if f"{old}/" in key[1]]:
            del self.store.records[key]

    def hide(self, plane):
        """The cloud denies a resource for a while, so that its provider makes a duplicate."""
        for name in self._one_of(name for name in self.cloud.alive if name.startswith("id-")):
            self.hidden[name] = (self.cloud.alive.pop(name), self.records())

    def rollback(self, plane):
        """Go back to the original as `--apply` does, from history or from an export."""
        if not self._is_alone(plane):
            return
        if not self.hidden:
            self.hide(plane)
            for step in (self.wait, self._round, self._round) * 2:
                self.run(step, plane)
        for name in self._one_of(self.hidden):
            made, export = self.hidden[name]
            items = [item for item in self._wanted(plane) if path_of(item) == made.path]
            key = self._key(plane, self.parents[made.path] or "alone")
            resource = SELF if made.path == "alone" else made.path
            duplicate = self._stored(key, resource)
            is_replaced = [external_name(item) for item in items] == [duplicate] != [name]
            if self.is_busy or made.is_given_up or not (is_replaced and self._is_found(items[0])):
                return
            from_export = self.chance.random() < 0.5

            def plan(records, job=(key, resource, name), export=export, from_export=from_export):
                if from_export and _has(export, *job):
                    return ExportRollback(export, *job[:2], self.now).plan(records)
                return roll_back(records, *job, self.now)

            with self.calm():  # The command keeps the object paused until the store has changed.
                if (
                    not self._command("rollback", plane, plan)
                    or self._stored(key, resource) != name
                ):
                    return
            del plane.objects[Ref.of(items[0])], self.hidden[name]
            for each in self.cloud.owned_by(made.path):
                del self.cloud.alive[each]
            self.cloud.alive[name], self.snapshots = made, []
            self.unapproved.discard(name)  # The person has chosen it by name.

    # What Git and the person do besides

    def apply(self, plane):
        """Git also removes an object that has been moved, as from a restored snapshot."""
        wanted = self._wanted(plane)
        old = [item for item in self.resources(plane) if item not in wanted]
        moved = [item for item in old if not is_deleting(item) and path_of(item) in self.kinds]
        for item in moved:
            plane.delete(Ref.of(item))
        if not moved:
            super().apply(plane)

    def _answer_questions(self, plane):
        self.approve(plane)
        for item in self.resources(plane):
            is_held = annotations_of(item).get(ann.HELD) == "unapproved"
            if is_held and condition_of(item, "Synced").get("status") == "False":
                self._look_in_cloud(plane, path_of(item), item)
        super()._answer_questions(plane)

    def _catch_up(self, plane):
        self.unapproved.clear()  # A person gives the IDs with `set-id`, which needs no approval.
        super()._catch_up(plane)

    def _command(self, name, plane, plan):
        """Run a command until it has finished. Return False if it refuses."""
        has_written = False
        while plane.is_active:
            try:
                due = plan(self.records()).due
            except InputError as error:
                self.log.append(f"    {error}")
                assert not has_written, f"{name} cannot finish what it has begun."
                return False
            with suppress(KilledError, StoreError, ConflictError):
                for change in due:
                    self.store.faults.append(self.before_call())
                    has_written = True
                    self.store.run(make_change(change), CLUSTER_ID)
                self.done[name] += has_written
                return True
        return False

    def _adoption(self, path, name, kind="", *, approve=False):
        given = GivenId(external_name=name)
        if path == "alone":
            target = Ref("ec2.aws.upbound.io", kind or self.kinds[path], "", path)
            version = f"{target.group}/v1beta1"
            xr = GivenXr(api_version=version, kind=target.kind, name=path, resources={SELF: given})
        else:
            target, resources = Ref("example.org", "Network", self.team, "shop"), {path: given}
            if self.parents[path] == "inner":
                resources = {"inner": _given_xr("XSubnets", resources)}
            xr = _given_xr("XNetwork", resources)
        targets = [GivenTarget(target, xr)]
        return lambda records: (
            plan_adoption(records, targets, self.now, overwrite=False, approve=approve).plan
        )

    def _is_alone(self, plane):
        """A clone that is active too would go on storing what it has."""
        return [each for each in self.planes if each.is_active] == [plane]

    def _pass_time(self):
        for _ in range(self.chance.randint(0, 8)):
            self.step(WORK)

    def _wanted(self, plane):
        """The objects that are where Git has them now."""
        return [
            item
            for item in self.resources(plane)
            if text_at(item, "metadata", "labels", CLAIM_NAMESPACE) in ("", self.team)
            if text_at(item, "metadata", "ownerReferences", "0", "kind")
            == XR_KINDS.get(self.parents[path_of(item)], "")
        ]

    def _is_found(self, item):
        states = (condition_of(item, each).get("status") for each in ("Ready", "Synced"))
        return set(states) == {"True"} and not is_deleting(item)

    def _key(self, plane, path):
        """The key of the record that a live XR or the standalone resource has written."""
        item = self._find(plane, path) if path in XR_KINDS else {"metadata": {"name": path}}
        ending = f"/{text_at(item, 'metadata', 'name')}"
        return next((each.key for each in self.records().current if each.key.endswith(ending)), "")

    def _stored(self, key, resource):
        return next(
            (e.external_name for s, r, e in self._entries() if (s.key, r) == (key, resource)), ""
        )


def _given_xr(kind, resources):
    return GivenXr(api_version="example.org/v1", kind=kind, name="", resources=resources)


def _has(export, key, resource, name):
    entries = export.get(key).record.entries if key in export else {}
    return resource in entries and entries[resource].external_name == name


def test_no_command_leads_to_a_duplicate_or_to_an_unapproved_change():
    check(troubled, runs=25, make=Edited)

    print(Edited.done)
    assert all(Edited.done.values())


@pytest.mark.parametrize("seed", [242, 576, 1050, 1371, 2180, 2814, 3617, 2000134])
def test_runs_that_once_failed(seed):
    troubled(Edited(seed))
