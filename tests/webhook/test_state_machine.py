"""A state machine of control planes that have only the webhook, on one cloud and one store.

No provider creates a second cloud resource for an entry, unless its first is gone or a person gave
it up. `providers.Cloud` asserts that. Besides:

- no answer of the webhook holds a stored ID, and a made-up review stores none;
- a standby changes neither the store nor the cloud;
- without trouble, everything is created, deleted and recovered with no question to a person;
- after any trouble, a person who follows the remedies gets everything back.

A snapshot or a clone stays active here, as one does that is too fresh for the Lease to notice.
A duplicate takes a long chain of steps, so each run draws only a few kinds of trouble and has them
often. ENBR_TEST_EXAMPLES and ENBR_TEST_SEED make a longer or another run.
"""

import os
import re
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from random import Random

import pytest

from enbr_core.admission.review import Review
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Reason
from enbr_core.model.key import SELF
from enbr_core.model.manifest import CLAIM_NAME, CLAIM_NAMESPACE, condition_of, text_at
from enbr_core.model.record import Entry, Record
from enbr_core.model.ref import Ref
from enbr_core.model.role import ROLE_KEY
from enbr_core.model.timestamps import seconds
from enbr_core.planner.records import Records
from enbr_core.ports import Stored
from enbr_core.record_edits.carry_out import make_change
from enbr_core.record_edits.purge import purge_entry, purge_record
from enbr_core.record_edits.set_id import set_id
from enbr_core.testing.simulator.api import copied
from enbr_core.testing.simulator.provider import external_name, is_managed
from enbr_core.testing.simulator.store import Fault, SimStore
from tests.support.manifests import annotations_of, managed, xr
from tests.webhook.planes import (
    CLUSTER_ID,
    CROSSPLANE,
    KilledError,
    Plane,
    RejectedError,
    is_deleting,
)
from tests.webhook.providers import KINDS, Cloud, Provider, is_halted, path_of
from tests.webhook.support import owned_by, reference

#: Each object with the one that it waits for.
PARENTS = {"alone": None, "claim": None, "top": "claim", "inner": "top"}
PARENTS |= {"vpc": "top", "a": "inner", "b": "inner"}
ESTATES = (["alone"], ["alone"], ["vpc"], ["vpc"], ["a"], ["a", "b"], ["alone", "vpc", "a"])
#: Trouble that comes in the middle of a step, with its chance.
MISHAPS = {
    "the cloud refuses": 0.5,
    "the store fails": 0.2,
    "the webhook dies": 0.03,
    "a request is rejected": 0.15,
    "others come in between": 0.08,
    "the account is wrong": 0.5,
}
FAULTS = [Fault.FAIL] * 3 + [Fault.LOSE_REPLY, Fault.CONFLICT, Fault.FALSE_CONFLICT]
#: Trouble that is a step of its own, with its weight.
EVENTS = {
    "kill_webhook": 2,
    "kill_provider": 3,
    "lose_cluster": 2,
    "take_snapshot": 4,
    "restore_snapshot": 2,
    "clone": 1,
    "add_standby": 2,
    "take_over": 2,
    "make_up_review": 6,
    "lose_cloud_resource": 2,
    "delete": 2,
    "remove_finalizer": 2,
    "observe_only": 1,
    "answer_questions": 3,
}
WORK = {"apply": 8, "provide": 40, "provide_in_background": 8, "work": 25, "sweep": 3, "wait": 3}
#: The codes and holds that have a person look for the resource in the cloud.
LOOK_IN_CLOUD = {Reason.CREATION_BEGUN, Reason.CREATION_INCOMPLETE, Reason.DEAD_ID}
LOOK_IN_CLOUD |= {Reason.NAME_OUTDATED, Reason.DELETED_BEFORE, "other-name", "unproven"}
_ID = re.compile(r"id-\d+-")
_START = datetime(2030, 1, 1, tzinfo=UTC).timestamp()


class World:
    events = EVENTS
    #: Of all runs.
    steps = 0

    def __init__(self, seed):
        self.chance = chance = Random(seed)
        self.kinds = {path: chance.choice([*KINDS, "VPC"]) for path in chance.choice(ESTATES)}
        self.parents, self.team = dict(PARENTS), "team-a"
        self.policy = chance.choice(["Delete", "Orphan"])
        self.store, self.cloud, self.seconds, self._serials = SimStore(), Cloud(), _START, count(1)
        self.mishaps, self.is_nested, self.questions = set(), False, []
        #: A nested XR keeps its name in a rebuild, as it does under the chart.
        self.keeps_names, self.is_described = False, False
        self.log = [f"Seed {seed}: {self.kinds}, {self.policy}."]
        #: The running control planes with their providers, and the names of those that look in
        #: the wrong account.
        self.planes, self.snapshots, self.misled = {}, [], set()
        self.activate(self.start(f"plane-{self.serial()}"))

    # What the planes and the providers ask

    @property
    def now(self):
        return datetime.fromtimestamp(self.seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    @property
    def is_busy(self):
        return any(each.reconciles or each.background for each in self.planes.values())

    def serial(self):
        return str(next(self._serials))

    def account_of(self, plane):
        return plane.name if plane.name in self.misled else ""

    def happens(self, mishap):
        happens = mishap in self.mishaps and self.chance.random() < MISHAPS[mishap]
        self.log += [f"    {mishap}"] * happens
        return happens

    def before_call(self):
        """Return the fault that the webhook's next call meets."""
        self._let_others_in()
        if self.happens("the webhook dies"):
            raise KilledError
        return self.chance.choice(FAULTS) if self.happens("the store fails") else Fault.NONE

    def after_review(self):
        """Return whether the API server rejects the request all the same."""
        self._let_others_in()
        return self.happens("a request is rejected")

    def _let_others_in(self):
        if not self.is_nested and self.happens("others come in between"):
            self.is_nested = True
            for _ in range(self.chance.randint(1, 6)):
                self.step(WORK)
            self.is_nested = False

    def check_answer(self, answer, request):
        assert set(_ID.findall(answer)) <= set(_ID.findall(request)), "An answer holds an ID."

    # The steps. Each is given a control plane.

    def step(self, weights):
        [name] = self.chance.choices(list(weights), list(weights.values()))
        self.run(getattr(self, name), self.chance.choice(list(self.planes)))

    def run(self, step, plane):
        self.seconds += 1
        World.steps += 1
        before = self._described()
        self.log.append(f"{'    ' * self.is_nested}{self.now[14:19]} {plane.name} {step.__name__}")
        with suppress(RejectedError):
            step(plane)
        self.log += [f"        {line}" for line in self._described() if line not in before]
        self._check_store()

    def _check_store(self):
        """What the store knows nothing of would be duplicated by the very next rebuild."""
        assert "made-up" not in self._names(), "A made-up ID is stored."
        for path in self.kinds:
            entries = [entry for _, key, entry in self._entries() if key == _key_of(path)]
            for name in self.cloud.owned_by(path):
                is_known = any(each.creation or each.external_name == name for each in entries)
                assert is_known, f"The store has neither {name} nor a note of its creation."

    def apply(self, plane):
        """Do as Git or Crossplane would, for each object that is missing."""
        for path in self.kinds:
            self._applied(plane, path)

    def provide(self, plane):
        for ref in self._one_of(self.resources(plane), Ref.of):
            self.planes[plane].step(ref)

    def provide_in_background(self, plane):
        for uid in self._one_of(self.planes[plane].background):
            self.planes[plane].step_background(uid)

    def work(self, plane):
        for task in self._one_of(plane.tasks):
            plane.work(task)

    def sweep(self, plane):
        plane.sweep()

    def wait(self, plane):
        self.seconds += 40

    def kill_webhook(self, plane):
        plane.kill_webhook()

    def kill_provider(self, plane):
        self.planes[plane] = Provider(plane)

    def lose_cluster(self, plane):
        """The new cluster is forced to take over, whatever its audit would say."""
        del self.planes[plane]
        new = self.start(f"plane-{self.serial()}")
        if self.happens("the account is wrong") and "Bucket" not in self.kinds.values():
            self.misled.add(new.name)
        if plane.is_active:
            self.take_over(new)

    def take_snapshot(self, plane):
        objects = {ref: copied(item) for ref, item in plane.objects.items()}
        self.snapshots = [*self.snapshots[-1:], (plane.name, objects)]

    def restore_snapshot(self, plane):
        if self.snapshots:
            del self.planes[plane]
            self.clone(plane)

    def clone(self, plane):
        for name, objects in self._one_of(self.snapshots if len(self.planes) < 2 else ()):
            new = self.start(name, {ref: copied(item) for ref, item in objects.items()})
            if not new.is_active:
                self.hold(new)

    def add_standby(self, plane):
        if len(self.planes) < 2:
            self.start(f"plane-{self.serial()}")

    def take_over(self, plane):
        self.activate(plane)
        for other in self.planes:  # Until a standby has swept, only the gate holds it back.
            other.is_held = False
        plane.sweep()
        for other in self.planes:
            if not other.is_active and self.chance.random() < 0.4:
                self.hold(other)

    def make_up_review(self, plane):
        """Any pod may send one. It may well know the object, and pose as its provider."""
        for old in self._one_of(self.resources(plane), copied):
            item = copied(old)
            stamps = self.chance.sample([ann.CREATE_PENDING, ann.CREATE_SUCCEEDED], 1)
            annotations_of(item).update(dict.fromkeys(stamps, self.now))
            annotations_of(item)[ann.EXTERNAL_NAME] = self.chance.choice(["made-up", ""])
            path = self.chance.choice(["gate", "gate", "backup", "create", "guard"])
            if path == "backup" and self.chance.random() < 0.5:
                item["metadata"] |= {"deletionTimestamp": self.now, "finalizers": []}
            if self.chance.random() < 0.3:  # Then any ID in the answer is a leak.
                annotations_of(old).pop(ann.EXTERNAL_NAME, None)
                annotations_of(old).pop(ann.STORED_EXTERNAL_NAME, None)
                item["status"] = old["status"] = {}
            self.log.append(f"    to /{path}")
            old = {} if path == "create" else old
            plane.review(path, Review(uid=self.serial(), item=item, old=old, user=CROSSPLANE))

    def lose_cloud_resource(self, plane):
        for name in self._one_of(self.cloud.alive):
            del self.cloud.alive[name]

    def delete(self, plane):
        """Delete one resource, or everything. Git or Crossplane brings it back."""
        one = self._one_of(self.resources(plane), Ref.of)
        for ref in self.chance.choice([one, list(plane.objects)]):
            plane.delete(ref)

    def remove_finalizer(self, plane):
        for item in self._one_of(filter(is_deleting, plane.objects.values()), copied):
            if item["spec"]["deletionPolicy"] == "Delete":
                self.cloud.give_up(item)
            item["metadata"]["finalizers"] = []
            plane.update(item)

    def observe_only(self, plane):
        """Switch it on or off for the top XR."""
        if top := self._find(plane, "top"):
            if not annotations_of(top).pop(ann.OBSERVE_ONLY, None):
                annotations_of(top)[ann.OBSERVE_ONLY] = "true"
            plane.save(top)
            self._sweep_calmly(plane)
            for item in self.resources(plane) if self._is_observing(plane) else ():
                is_its = text_at(item, "metadata", "ownerReferences", "0", "uid") in _uids(plane)
                assert not is_its or _is_harmless(item), "observe-only has not held a resource."

    def answer_questions(self, plane):
        """Follow each remedy, once no creation is under way that a look in the cloud would miss."""
        if plane.is_active and not self.is_busy:
            with self.calm():
                self._answer_questions(plane)

    def _answer_questions(self, plane):
        for item in self.resources(plane):
            path, hold = path_of(item), annotations_of(item).get(ann.HELD)
            codes = {annotations_of(item).get(ann.WAITING), *plane.reasons(item)}
            if condition_of(item, "Synced"):  # Its provider has looked, and it is still held.
                codes.add(hold)
            if Reason.SECOND_OWNER in codes:  # It is from before a rebuild, so it is made anew.
                self.questions.append((path, codes))
                plane.objects.clear()
                return
            if Reason.RECORD_BEHIND in codes:
                self.questions.append((path, codes))
                self._catch_up(plane)
                return
            if is_halted(item) or codes & LOOK_IN_CLOUD:
                self.questions.append((path, codes))
                self._look_in_cloud(plane, path, item)

    # What the steps share

    def start(self, name, objects=None):
        plane = Plane(self, name, objects)
        self.planes[plane] = Provider(plane)
        return plane

    def activate(self, plane):
        self.active, role = plane.name, Record(active=plane.name)
        self.store.records[CLUSTER_ID, ROLE_KEY] = Stored(ROLE_KEY, role, self.serial())

    def hold(self, plane):
        self._sweep_calmly(plane)
        plane.is_held = True
        assert all(map(_is_harmless, self.resources(plane)))

    def resources(self, plane):
        return list(filter(is_managed, plane.objects.values()))

    @contextmanager
    def calm(self):
        mishaps, self.mishaps = self.mishaps, set()
        try:
            yield
        finally:
            self.mishaps = mishaps

    def _sweep_calmly(self, plane):
        with self.calm():
            plane.sweep()
            for task in list(plane.tasks):
                plane.work(task)

    def _is_creating(self):
        return self.seconds < seconds(self.cloud.attempts[-1].began) + 15

    def _is_observing(self, plane):
        return ann.OBSERVE_ONLY in annotations_of(self._find(plane, "top") or {})

    def _one_of(self, items, then=lambda item: item):
        items = list(items)
        return [then(self.chance.choice(items))] if items else []

    def _find(self, plane, path):
        kind = {"claim": "Network", "top": "XNetwork", "inner": "XSubnets"}[path]
        return next((plane.get(ref) for ref in plane.objects if ref.kind == kind), None)

    def _applied(self, plane, path):
        """Return the object if it exists and is not paused. Otherwise take a step towards that."""
        parent = self._applied(plane, self.parents[path]) if self.parents[path] else {}
        if parent is None:
            return None
        item = self._manifest(path, parent)
        if (live := plane.get(Ref.of(item))) is None:
            if "ownerReferences" in item["metadata"]:
                others = parent["spec"].get("resourceRefs", [])
                if reference(item) not in others:
                    parent["spec"]["resourceRefs"] = [*others, reference(item)]
                    plane.save(parent)
            plane.create(item)
            live = plane.get(Ref.of(item))
        return None if ann.PAUSED in annotations_of(live) else live

    def _manifest(self, path, parent):
        if path == "claim":
            return xr("Network", "shop", self.team)
        spec = {"managementPolicies": ["*"], "deletionPolicy": self.policy}
        item = managed(self.kinds[path], spec, name=path) if path in self.kinds else xr("XSubnets")
        if not parent:
            return item
        name = f"{path}-{parent['metadata']['uid']}"
        if path == "inner" and self.keeps_names:
            name = "inner"
        if path == "top":
            name = text_at(parent, "spec", "resourceRef", "name") or f"shop-{name[8:]:0>5}"
            item = xr("XNetwork", spec={"claimRef": reference(parent)})
        else:
            item["metadata"]["ownerReferences"] = owned_by(parent)
            item["metadata"]["annotations"] = {ann.RESOURCE_KEY: path}
        labels = {CLAIM_NAME: "shop", CLAIM_NAMESPACE: self.team}
        return item | {"metadata": item["metadata"] | {"name": name, "labels": labels}}

    def _look_in_cloud(self, plane, path, item):
        """Check the account, and then run `enbr set-id` if the resource exists, or `enbr purge`."""
        self.misled.clear()
        found, resource = self.cloud.owned_by(path), _key_of(path)
        records = self.records()
        for stored in records.current:
            if resource not in stored.record.entries or stored.record.entries[resource].moved_to:
                continue
            if found:
                chosen = Entry(external_name=found[0])
                plan = set_id(records, stored.key, resource, chosen, external_name(item), self.now)
            else:
                plan = purge_entry(records, stored.key, resource, self.now)
            self.write(plan)
        if found or is_halted(item) or ann.HELD in annotations_of(item):
            del plane.objects[Ref.of(item)]  # It comes back with a new UID.
        plane.sweep()

    def _catch_up(self, plane):
        """Give the nested XR each ID that exists, and purge the record of its later namesake."""
        ending = "/XSubnets/" + self._find(plane, "inner")["metadata"]["name"]
        keys = [each.key for each in self.records().stored if "/XSubnets/" in each.key]
        [own] = (key for key in keys if key.endswith(ending))
        for path in (path for path in self.kinds if self.parents[path] == "inner"):
            for name in self.cloud.owned_by(path):
                self.write(
                    set_id(self.records(), own, path, Entry(external_name=name), "", self.now)
                )
                for item in (item for item in self.resources(plane) if path_of(item) == path):
                    del plane.objects[Ref.of(item)]
            entry = self.records().get(own).record.entries.get(path)
            if entry and entry.moved_to:  # It was moved back later, and is gone from the cloud.
                self.write(purge_entry(self.records(), own, path, self.now))
        for key in set(keys) - {own}:
            self.write(purge_record(self.records(), key))
        plane.refusals.clear()
        plane.sweep()

    def records(self):
        return Records(self.store.records.values())

    def write(self, plan):
        for change in plan.due:
            self.store.run(make_change(change), CLUSTER_ID)

    def _entries(self):
        for stored in self.store.records.values():
            if not stored.record.superseded_by:
                yield from ((stored, *pair) for pair in stored.record.entries.items())

    def _names(self):
        for stored in self.store.records.values():
            for each in (*stored.record.entries.values(), *stored.record.history):
                yield each.external_name

    def _described(self):
        """For the log of a failed run, which is made again to be described."""
        if not self.is_described:
            return []
        lines = [f"cloud: {list(self.cloud.alive)}"]
        for stored, key, entry in self._entries():
            name = entry.external_name or entry.resource_name
            lines.append(f"store: {stored.key.rpartition('/')[2]} {key} {name} {entry.creation}")
        for plane in self.planes:
            lines.append(f"{plane.name}: {[ref.name for ref in plane.objects]} {plane.refusals}")
            for item in filter(is_managed, plane.objects.values()):
                said = {n.rpartition("/")[2]: v[-12:] for n, v in annotations_of(item).items()}
                states = {
                    c["type"]: c["reason"] for c in item.get("status", {}).get("conditions", ())
                }
                going = "deleting" * is_deleting(item)
                lines.append(f"{plane.name} {item['metadata']['uid']} {going} {said} {states}")
        return lines

    # Whole runs

    def draw_events(self):
        return set(self.chance.sample(list(EVENTS), self.chance.randint(2, 6)))

    def have_trouble(self, steps):
        """Most of it comes during a creation, be that the first or one that replaces another."""
        chance, [plane] = self.chance, self.planes
        events = self.draw_events()
        is_settled = chance.random() < 0.5
        self.keeps_names = chance.random() < 0.6
        if is_settled:
            self.settle(plane, asking=False)
            self.run(self.take_snapshot, plane)
            if chance.random() < 0.5:
                self.settle(self.start(f"plane-{self.serial()}"), asking=False)
                events.add("take_over")
            events.add("lose_cloud_resource")
        if events & {"restore_snapshot", "clone"}:
            events.add("take_snapshot")
        self.mishaps = set(chance.sample(list(MISHAPS), chance.randint(0, 3)))
        self.mishaps |= {"the cloud refuses"} if chance.random() < 0.4 else set()
        for _ in range(steps):
            share = 4 if self.cloud.attempts and self._is_creating() else 0.7
            self.step(WORK | {name: share * self.events[name] for name in sorted(events)})
        self.mishaps = set()

    def settle(self, plane, *, asking):
        """Let everything work, until each resource is Ready under its stored ID. Return those."""
        self.questions.clear()
        for _ in range(12):
            for step in (self.wait, self.sweep, *[self._round] * 4, self.answer_questions):
                self.run(step, plane)
                if names := self._settled(plane):
                    assert asking or not self.questions, f"A person was asked {self.questions}."
                    return names
        raise AssertionError("It never settles.")

    def _round(self, plane):
        provider = self.planes[plane]
        self.apply(plane)
        for task in list(plane.tasks):
            plane.work(task)
        for ref in [*provider.reconciles, *filter(lambda ref: ref.kind in KINDS, plane.objects)]:
            self.seconds += 1
            while provider.step(ref):
                pass
        for uid in list(provider.background):
            while provider.step_background(uid):
                pass

    def _settled(self, plane):
        items = self.resources(plane)
        stored = {entry.external_name for _, _, entry in self._entries()}
        names = {
            path_of(item): name
            for item in items
            if (name := external_name(item)) in stored and name in self.cloud.alive
            if condition_of(item, "Ready").get("status") == "True" and not is_deleting(item)
            if item["spec"]["managementPolicies"] == (["*"] if plane.is_active else ["Observe"])
        }
        is_quiet = not (plane.tasks or self.planes[plane].background)
        return names if is_quiet and len(items) == len(names) == len(self.kinds) else None

    def recover(self, *, asking):
        """Keep one control plane, and then lose that too."""
        plane = self.chance.choice(list(self.planes))
        self.planes = {plane: self.planes[plane]}
        if self._is_observing(plane):
            self.run(self.observe_only, plane)
        self.run(self.take_over, plane)
        names = self.settle(plane, asking=asking)

        self.planes, self.misled = {}, set()
        plane = self.start(f"plane-{self.serial()}")
        assert self.settle(plane, asking=False) == names
        self.run(self.take_over, plane)
        assert self.settle(plane, asking=False) == names
        return plane, names


def _key_of(path):
    return SELF if path == "alone" else path


def _uids(plane):
    return {item["metadata"]["uid"] for item in plane.objects.values()}


def _is_harmless(item):
    return ann.PAUSED in annotations_of(item) or "*" not in item["spec"]["managementPolicies"]


def check(story, runs, make=World):
    World.steps = 0
    first = int(os.environ.get("ENBR_TEST_SEED", "0")) * 1_000_000
    for seed in range(first, first + int(os.environ.get("ENBR_TEST_EXAMPLES", runs))):
        try:
            story(make(seed))
        except AssertionError as error:
            world = make(seed)
            world.is_described = True
            with pytest.raises(AssertionError):
                story(world)
            error.add_note("\n".join(world.log))
            raise
    print(f"{World.steps} steps")


def troubled(world):
    world.have_trouble(200)
    world.recover(asking=True)


def untroubled(world):
    world.mishaps = {"the cloud refuses", "others come in between"}
    for _ in range(60):
        world.step(WORK)
    world.mishaps = set()
    plane, names = world.recover(asking=False)

    world.cloud.alive.clear()  # The resources vanish under their live objects.
    replaced = world.settle(plane, asking=False)
    for ref in list(plane.objects):
        plane.delete(ref)
    again = world.settle(plane, asking=False)

    for path, name in replaced.items():
        if world.kinds[path] != "Bucket":
            assert name != names[path]
            assert (again[path] == name) == (world.policy == "Orphan")


def test_nothing_is_duplicated_and_the_remedies_bring_everything_back():
    check(troubled, runs=200)


@pytest.mark.parametrize("seed", [135, 345, 1706])
def test_runs_that_once_failed(seed):
    troubled(World(seed))


def test_without_trouble_no_person_is_asked():
    check(untroubled, runs=40)
