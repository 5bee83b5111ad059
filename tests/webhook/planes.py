"""A control plane in memory: an API server that calls the webhook where the chart has it called.

Unlike `Bench`, it lets anything happen between a review and its request, and between two calls of
the webhook to the store.
"""

import json
from functools import partial

from enbr_core.admission import calls
from enbr_core.admission.change import changed, json_patch
from enbr_core.admission.departure import settle
from enbr_core.admission.gate import confirm, confirmation, gate
from enbr_core.admission.guard import guard_update
from enbr_core.admission.hints import take_hint
from enbr_core.admission.review import Review, allowed, public_reasons, refused
from enbr_core.admission.settled import Settled
from enbr_core.admission.visit import inspect, visit
from enbr_core.admission.waiting import admit
from enbr_core.calls import drive
from enbr_core.errors import ConflictError, EnbrError
from enbr_core.model import annotations as ann
from enbr_core.model.manifest import condition_of, dig
from enbr_core.model.plan import Delete, Put
from enbr_core.model.ref import Ref
from enbr_core.settings.sources import DeploymentSettings
from enbr_core.testing.simulator.api import copied
from tests.support.manifests import annotations_of

CLUSTER_ID = "prod"
CROSSPLANE = "system:serviceaccount:crossplane-system:crossplane"
#: The API server gives a request up after this long.
REQUEST_SECONDS = 34
_ROUTINES = {calls.Revisit: visit, calls.Confirm: confirm, calls.Departure: settle}


class KilledError(Exception):
    """The webhook has died in the middle of its work."""


class RejectedError(Exception):
    """A request has failed. Its arguments are the codes of the webhook's refusal, if any."""


def is_deleting(item):
    return "deletionTimestamp" in item["metadata"]


class Plane:
    """`world` has the store, the clock and the trouble. See `test_state_machine.py`."""

    def __init__(self, world, name, objects=None):
        self.world, self.name, self.objects = world, name, objects or {}
        #: The webhook's backlog, and whether it runs.
        self.tasks, self.is_up, self.settled = [], True, Settled()
        #: By UID, the codes with which the gate has last refused.
        self.refusals = {}
        #: Whether all that it has must be held while it is a standby.
        self.is_held = True

    @property
    def is_active(self):
        return self.name == self.world.active

    def get(self, ref):
        return copied(self.objects.get(ref))

    # The API server

    def create(self, item):
        item = copied(item)
        item["metadata"].setdefault("annotations", {})
        review = self._review(item, {})
        item = changed(item, self.review("create", review).change)
        if ann.WAITING in annotations_of(item):
            self.review("backup", review)
        self._carry_out(item, {})

    def update(self, item):
        """Return the object as it is afterwards."""
        old = self.get(Ref.of(item))
        if not old or old["metadata"]["resourceVersion"] != item["metadata"]["resourceVersion"]:
            raise RejectedError
        if item == old:
            return item
        review, deadline = self._review(item, old), self.world.seconds + REQUEST_SECONDS
        was, now = annotations_of(old), annotations_of(item)
        differing = {name for name in was | now if was.get(name) != now.get(name)}
        if differing & _STAMPS == {ann.CREATE_PENDING} and ann.CREATE_PENDING in now:
            self.review("gate", review)
            assert self.is_active, "The gate of a standby has allowed a creation."
        if differing & _HINTING or _watched(item) != _watched(old):
            self.review("backup", review)
        return self._carry_out(item, old, deadline)

    def delete(self, ref):
        item = self.get(ref)
        item["metadata"].setdefault("deletionTimestamp", self.world.now)
        self.save(item)

    def save(self, item):
        """Change etcd, without a review."""
        item, ref = copied(item), Ref.of(item)
        metadata = item["metadata"]
        metadata["resourceVersion"] = self.world.serial()
        metadata.setdefault("uid", f"uid-{self.world.serial()}")
        metadata.setdefault("creationTimestamp", self.world.now)
        self.objects[ref] = item
        if is_deleting(item) and not metadata.get("finalizers"):
            del self.objects[ref]
        return copied(item)

    def _review(self, item, old):
        return Review(uid=self.world.serial(), item=item, old=old, user=CROSSPLANE)

    def _carry_out(self, item, old, deadline=float("inf")):
        """Another webhook may be slow or refuse, and a rival request may come first."""
        is_rejected = self.world.after_review() or self.world.seconds > deadline
        if is_rejected or self.objects.get(Ref.of(item), {}) != old:
            raise RejectedError
        return self.save(item)

    # The webhook

    def review(self, path, review):
        """Have the webhook answer. Only a hint neither refuses nor fails closed."""
        outcome = self._answer_review(path, review) if self.is_up else None
        if path == "backup":
            return outcome
        if outcome is None:
            raise RejectedError
        said = calls.AdmissionResult() if path == "gate" else outcome
        answer = refused(review, outcome) if outcome.blockers else allowed(review, said)
        patch = list(json_patch(review.item, outcome.change, self.world.now))
        self.world.check_answer(json.dumps([answer, patch]), json.dumps([review.item, review.old]))
        if outcome.blockers:
            raise RejectedError(*public_reasons(outcome))
        return outcome

    def _answer_review(self, path, review):
        """As `enbr_adapters.webhook.reviews` does. None if the webhook dies."""
        if path == "guard":
            return guard_update(review, self._site())
        if path != "gate":
            return self._decide(partial(admit if path == "create" else take_hint, review))
        for task in [each for each in self.tasks if isinstance(each, calls.Confirm)]:
            if task.ref == review.ref:
                self.work(task)
        outcome = self._decide(partial(gate, review))
        if outcome:
            self.tasks.append(confirmation(review, self._site()))
        return outcome

    def work(self, task):
        if task in self.tasks:
            self.tasks.remove(task)
            self._decide(partial(_ROUTINES[type(task)], task))

    def sweep(self):
        """Queue a visit for each object that needs one. A webhook does this when it starts."""
        self.is_up, self.settled = True, self.settled.next_sweep()
        for item in list(self.objects.values()):
            self._decide(partial(self.settled.inspect, copied(item)))

    def reasons(self, item):
        """The codes that a person sees for an object."""
        outcome = self._decide(partial(inspect, item)) if self.is_up else None
        said = {each.reason for each in outcome.findings} if outcome else set()
        return said | set(self.refusals.pop(item["metadata"]["uid"], ()))

    def kill_webhook(self):
        self.tasks, self.is_up, self.settled = [], False, Settled()

    def _site(self):
        config = {"cluster-id": CLUSTER_ID, "control-plane-id": self.name}
        deployment = DeploymentSettings(config).for_webhook()
        return calls.WebhookConfig(deployment, ("crossplane-system",), self.world.now)

    def _decide(self, routine):
        try:
            outcome = drive(routine(self._site()), self._answer)
        except EnbrError as error:
            outcome = calls.AdmissionResult((calls.cluster_failure(error),))
        except KilledError:
            self.kill_webhook()
        if not self.is_up:
            return None
        self.tasks = [each for each in self.tasks if each not in outcome.later]
        self.tasks += outcome.later
        return outcome

    def _answer(self, call):
        if not self.is_up:
            raise KilledError
        match call:
            case calls.Describe("example.org", kind):
                role = "claim" if kind == "Network" else "composite"
                return calls.KindInfo("example.org/v1", role == "claim", (role,))
            case calls.Describe(group):
                return calls.KindInfo(f"{group}/v1beta1", False, ("managed",))
            case calls.FindClaimed():
                return "example.org/v1", "XNetwork"
            case calls.ReadObject(ref):
                return self.get(ref)
            case calls.WithStore(steps):
                return drive(steps, self._ask_store)
        self.world.before_call()
        return self._change(call)

    def _ask_store(self, call):
        fault = self.world.before_call()
        if not self.is_up:
            raise KilledError
        assert self.is_active or not isinstance(call, Put | Delete), "A standby has written."
        self.world.store.faults.append(fault)
        return self.world.store.answer(CLUSTER_ID, call)

    def _change(self, call):
        if isinstance(call, calls.ApplyObject):
            try:
                return self.create(call.manifest)
            except RejectedError:
                raise ConflictError("It was rejected.") from None
        if (old := self.get(call.ref)) is None:
            raise ConflictError("It is gone.")
        if isinstance(call, calls.DeleteObject):
            return None if "dryRun" in call.options else self.delete(call.ref)
        new = self.save(_patched(copied(old), call.patch))
        has_gone_ahead = ann.WAITING in annotations_of(old).keys() - annotations_of(new)
        if has_gone_ahead and ann.EXTERNAL_NAME in annotations_of(new):
            self.tasks.append(calls.Revisit(call.ref))
        return None


_STAMPS = {ann.CREATE_PENDING, ann.CREATE_SUCCEEDED, ann.CREATE_FAILED}
_HINTING = {ann.EXTERNAL_NAME, ann.CREATE_SUCCEEDED, ann.OBSERVE_ONLY, ann.ON_RECREATE}


def _watched(item):
    finalizers = item["metadata"].get("finalizers") if is_deleting(item) else None
    return condition_of(item, "Ready").get("status"), finalizers


def _patched(item, patch):
    if isinstance(patch, dict):
        metadata = dict(patch["metadata"])
        if metadata["resourceVersion"] != item["metadata"]["resourceVersion"]:
            raise ConflictError("It has changed.")
        annotations_of(item).update(metadata.pop("annotations", {}))
        return item | {"metadata": item["metadata"] | metadata}
    for operation in patch:
        section, name = operation["path"].split("/")[1:]
        if operation["op"] == "add":
            item[section][name] = operation["value"]
        elif dig(item, section, name) != operation["value"]:
            raise ConflictError("It has changed.")
    return item
