"""The gate: a provider saves `external-create-pending` before every Create, and stops if it cannot.

`planner.gate` has the rules. The review only says which object to read, and when the attempt began.
"""

from functools import partial

from attrs import evolve

from enbr_core.admission.backup import back_up, edit_entry
from enbr_core.admission.calls import (
    AdmissionResult,
    Confirm,
    ReadObject,
    Routine,
    WebhookConfig,
    describe,
)
from enbr_core.admission.change import annotation, changed, uid_of, version_of
from enbr_core.admission.local import local_mark
from enbr_core.admission.owners import locate
from enbr_core.admission.review import Review
from enbr_core.admission.waiting import is_waiting
from enbr_core.errors import EnbrError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Reason, Severity, fatal
from enbr_core.model.manifest import Manifest, condition_of, list_at, map_at, text_at
from enbr_core.model.record import Creation, Record
from enbr_core.model.timestamps import seconds

#: Room for a UID or a time, and for nothing that could fill a record.
_MAX_TEXT = 64
_UNNOTED = (Reason.STORE_UNAVAILABLE, Reason.BACKUP_FAILED, Reason.RECORD_TOO_LARGE)
_ASTRAY = (Reason.SECOND_OWNER, Reason.RECORD_BEHIND)
_CHANGED = fatal(Reason.OBJECT_CHANGED, "The review is not of the object as it is now.")


def creation_in(review: Review) -> Creation:
    began = annotation(review.item, ann.CREATE_PENDING)[:_MAX_TEXT]
    return Creation(began=began, object=uid_of(review.old), review=review.uid[:_MAX_TEXT])


def gate(review: Review, config: WebhookConfig) -> Routine[AdmissionResult]:
    """Allow a creation, or refuse it with fatal findings. `confirmation` must follow either way."""
    kind = yield from describe(review.ref)
    if review.dry_run or not kind.managed:
        return AdmissionResult()
    # Only someone who may read the object knows its UID.
    item: Manifest | None = yield ReadObject(review.ref)
    creation = creation_in(review)
    is_current = (uid_of(item), version_of(item)) == (creation.object, version_of(review.old))
    if not (item and is_current and seconds(creation.began)):
        return AdmissionResult((_CHANGED,))
    if is_waiting(item):
        return AdmissionResult((fatal(Reason.WAITING, "It is waiting for the webhook."),))

    owned = yield from locate(changed(item, (yield from local_mark(item)).change), kind, config)
    if owned.stray and owned.settings.enabled:
        return AdmissionResult((fatal(Reason.OWNER_UNVERIFIED, owned.stray),), about=item)
    plans, findings = yield from back_up(owned, config, creation=creation)
    # A rebuild finds the note only if each XR above leads to its record.
    above = (each for plan in plans[1:] for each in plan.findings)
    unnoted = [each for each in findings if each.reason in _UNNOTED]
    unnoted += (each for each in above if each.reason in _ASTRAY)
    findings = [
        evolve(each, severity=Severity.FATAL) if each in unnoted else each for each in findings
    ]
    outcome = AdmissionResult(
        tuple(each for each in findings if each.reason is not Reason.RESTORED)
    )
    return evolve(outcome, later=(review.hint(config),) if outcome.blockers else (), about=item)


def confirmation(review: Review, config: WebhookConfig) -> Confirm:
    return Confirm(review.ref, creation_in(review), version_of(review.old), config.request_deadline)


def confirm(task: Confirm, config: WebhookConfig) -> Routine[AdmissionResult]:
    """A note with no creation behind it would stop the provider's next attempt.

    Only the replica that wrote the note may take it back, and only at once. Later, an object that
    does not show the attempt could just as well come from an etcd snapshot.
    """
    try:
        kind = yield from describe(task.ref)
        item: Manifest | None = yield ReadObject(task.ref)
    except EnbrError:
        return AdmissionResult()
    if not item or uid_of(item) != task.creation.object:
        return AdmissionResult()
    if annotation(item, ann.CREATE_PENDING) == task.creation.began:
        return AdmissionResult()
    if version_of(item) == task.version and not config.is_past(task.deadline):
        return AdmissionResult(later=(task,))  # Another webhook may be holding the update up.

    owned = yield from locate(item, kind, config)
    without_note = partial(_without_note, owned.key, task.creation)
    failures = yield from edit_entry(owned.xr, owned.settings, without_note)
    return AdmissionResult(failures, later=(task,) if failures else ())


def _without_note(key: str, creation: Creation, record: Record) -> Record:
    entry = record.entries.get(key)
    if not (entry and entry.creation and evolve(entry.creation, follows="") == creation):
        return record
    # The review may have been made up, while the attempt before it is still running.
    follows = entry.creation.follows
    earlier = Creation(began=follows, object=creation.object) if follows else None
    return evolve(record, entries={**record.entries, key: evolve(entry, creation=earlier)})


def failure_patch(review: Review) -> list[Manifest]:
    """Turn upjet's report of a failed creation into an update that meets no conflict.

    It is sent once, and a quick failure races with the provider's own writes. Without it the object
    looks as if its provider had been restarted, and the gate would allow no other attempt.
    """
    new, old = (condition_of(each, "LastAsyncOperation") for each in (review.item, review.old))
    at, before = (seconds(text_at(each, "lastTransitionTime")) for each in (new, old))
    # Any other stale update may carry the failure of an earlier attempt along.
    if at <= before or at < seconds(annotation(review.old, ann.CREATE_PENDING)):
        return []
    others = [each for each in list_at(review.old, "status", "conditions") if each != old]
    status = {**map_at(review.old, "status"), "conditions": [*others, new]}
    return [
        {"op": "add", "path": "/metadata/resourceVersion", "value": version_of(review.old)},
        {"op": "add", "path": "/status", "value": status},
    ]
