"""An object that goes, or whose XR has gone. Its entry must still end up telling the truth.

    the object                                               its entry
    -------------------------------------------------------  ---------------------------------
    leaves its cloud resource behind                         gets its ID, if that is missing
    began a creation that its provider has lost track of     keeps the note of that
    was let go by its provider, with a policy to delete      moves to history: the ID is dead
    has a successor that has gone ahead                      is left alone

A person who removes the provider's finalizer leaves the cloud resource behind too. A deletion that
the webhook misses leaves the ID in the store, and the next object then asks (`on-recreate`).
"""

import json
from functools import partial

from attrs import evolve

from enbr_core.admission.backup import edit_entry
from enbr_core.admission.calls import (
    AdmissionResult,
    Departure,
    Describe,
    KindInfo,
    ReadObject,
    Routine,
    WebhookConfig,
    describe,
)
from enbr_core.admission.change import annotation, uid_of
from enbr_core.admission.owned_resource import OwnedResource, as_standalone, is_deleting
from enbr_core.admission.owners import is_controlled_by, read_owner
from enbr_core.admission.renewal import PROVIDERS_FINALIZER
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, fatal, normal
from enbr_core.model.history import retire
from enbr_core.model.manifest import (
    Manifest,
    condition_of,
    controller_of,
    list_at,
    map_at,
    read_composite,
    read_resource,
    text_at,
)
from enbr_core.model.record import NO_ENTRY, Creation, Entry, Record
from enbr_core.model.ref import Ref
from enbr_core.model.snapshot import Composite
from enbr_core.model.timestamps import seconds
from enbr_core.planner.backup import back_up
from enbr_core.planner.creations import has_failed
from enbr_core.planner.draft import Draft
from enbr_core.planner.scope import dies_with_object

_DELETED = normal(Reason.DELETED, "Its provider has deleted it, so its names moved to history.")


def is_finalized(item: Manifest) -> bool:
    """Whether a resource is being deleted, and its provider has no more say in that."""
    return is_deleting(item) and PROVIDERS_FINALIZER not in list_at(item, "metadata", "finalizers")


def is_dying(item: Manifest) -> bool:
    """Whether its cloud resource is being deleted, and its provider reports no trouble."""
    dies = is_deleting(item) and dies_with_object(evolve(read_resource(item), managed=True))
    return dies and (is_finalized(item) or condition_of(item, "Synced").get("status") != "False")


def settle(task: Departure, config: WebhookConfig) -> Routine[AdmissionResult]:
    item = task.item
    current: Manifest | None = yield ReadObject(Ref.of(item))
    if current and uid_of(current) != task.uid and not annotation(current, ann.WAITING):
        return AdmissionResult()
    is_dead = task.by_provider and dies_with_object(evolve(read_resource(item), managed=True))
    if is_dead and current and uid_of(current) == task.uid and not _cloud_has_deleted(current):
        # The review may be forged, so only the object's going shows that it was true.
        return AdmissionResult(later=() if config.is_past(task.deadline) else (task,))

    if (owned := (yield from locate_by_last_owner(item, config))) is None:
        return AdmissionResult()
    edit = partial(_with_last_word, owned, config.now, is_dead=is_dead)
    if failures := (yield from edit_entry(owned.xr, owned.settings, edit)):
        return AdmissionResult(failures, later=(task,))
    return AdmissionResult((_DELETED,) if is_dead else ())


def _cloud_has_deleted(item: Manifest) -> bool:
    return is_finalized(item) or (_was_asked_to_delete(item) and is_dying(item))


def _was_asked_to_delete(item: Manifest) -> bool:
    """Whether its provider has found the cloud resource, and called Delete."""
    return condition_of(item, "Ready").get("reason") == "Deleting"


def store_orphan(item: Manifest, config: WebhookConfig) -> Routine[tuple[Finding, ...]]:
    """Store the ID of a composed resource whose XR has gone. Return any failure."""
    if (owned := (yield from locate_by_last_owner(item, config))) is None:
        return ()
    return (yield from edit_entry(owned.xr, owned.settings, partial(_with_id, owned, config.now)))


def expect_successor(item: Manifest, config: WebhookConfig) -> Routine[tuple[Finding, ...]]:
    """The webhook is about to delete this object, and that must not pass for a missed deletion."""
    if (owned := (yield from locate_by_last_owner(item, config))) is None:
        return ()
    return (yield from edit_entry(owned.xr, owned.settings, partial(_as_orphaned, owned.key)))


def _as_orphaned(key: str, record: Record) -> Record:
    spared = {key: evolve(record.entries[key], deletes=False)} if key in record.entries else {}
    return evolve(record, entries={**record.entries, **spared})


def _is_its_entry(owned: OwnedResource, record: Record) -> bool:
    """Anyone can write an owner reference, so the record must bear the object out."""
    entry, ref = record.entries.get(owned.key, NO_ENTRY), Ref.of(owned.item)
    if entry.creation:
        return entry.creation.object == uid_of(owned.item)
    is_namesake = (entry.kind, entry.resource_name) == (ref.kind, ref.name)
    # If the names differ, its provider never looked for the stored one, so that may be alive.
    live = read_resource(owned.item)
    deleted = seconds(text_at(owned.item, "metadata", "deletionTimestamp"))
    is_made_again = deleted and seconds(entry.created_at) > max(
        deleted, live.stamp(ann.CREATE_SUCCEEDED)
    )
    return is_namesake and entry.external_name in ("", live.known_name) and not is_made_again


def _with_id(owned: OwnedResource, now: str, record: Record) -> Record:
    if not _is_its_entry(owned, record):
        return record
    return back_up(record, owned.live(), [owned.key], owned.settings, now)[0]


def _with_last_word(owned: OwnedResource, now: str, record: Record, *, is_dead: bool) -> Record:
    """The table above, for an object that has gone."""
    if not _is_its_entry(owned, record):
        return record
    record = _with_id(owned, now, record)
    entry = record.entries.get(owned.key, NO_ENTRY)
    if entry.creation and _has_left_nothing(owned, entry.creation, is_dead=is_dead):
        entry = evolve(entry, creation=None)
        record = evolve(record, entries={**record.entries, owned.key: entry})
    return retire(record, [owned.key], now) if is_dead and not entry.creation else record


def _has_left_nothing(owned: OwnedResource, creation: Creation, *, is_dead: bool) -> bool:
    """A provider that has lost track of a creation finds nothing, and so deletes nothing."""
    # A clone of the cluster may have begun this creation, under the same UID.
    is_its_own = annotation(owned.item, ann.CREATE_PENDING) in (creation.began, creation.follows)
    if is_dead and is_its_own and _was_asked_to_delete(owned.item):
        return True
    # upjet tries again while it reports a failure. It waits for that only if it is to delete.
    may_be_retrying = not is_dead and condition_of(owned.item, "LastAsyncOperation")
    return has_failed(owned.live().observed[owned.key], creation) and not may_be_retrying


def locate_by_last_owner(item: Manifest, config: WebhookConfig) -> Routine[OwnedResource | None]:
    """Find a resource's entry by what it says of its XR, which is usually gone by now."""
    if not (key := annotation(item, ann.RESOURCE_KEY)):
        return as_standalone(item, (yield from describe(Ref.of(item))), config)
    reference = controller_of(item) or _noted_owner(item)
    ref = Ref.of(reference)
    kind: KindInfo | None = (yield Describe(ref.group, ref.kind)) if ref.name else None
    if kind is None or not kind.composite:
        return None

    namespace = Ref.of(item).namespace if kind.namespaced else ""
    owner: Manifest | None = yield ReadObject(ref._replace(namespace=namespace))
    labelled = read_composite({"metadata": item["metadata"]})
    xr = Composite(
        api_version=text_at(reference, "apiVersion"),
        kind=ref.kind,
        name=ref.name,
        namespace=namespace,
        uid=text_at(reference, "uid"),
        claim_name=labelled.claim_name,
        claim_namespace=labelled.claim_namespace,
        # A successor from the same manifest says best which settings it had.
        annotations=read_composite(owner or {}).annotations,
    )
    if owner and uid_of(owner) == xr.uid:
        xr = evolve(read_composite(owner), api_version=xr.api_version)
    return OwnedResource(item=item, key=key, xr=xr, settings=config.settings(xr))


def _noted_owner(item: Manifest) -> Manifest:
    try:
        return map_at(json.loads(annotation(item, ann.LAST_OWNER)))
    except (ValueError, RecursionError):
        return {}


def still_deleting(owned: OwnedResource, draft: Draft) -> Routine[Finding | None]:
    """Find an earlier object that is about to take a stored ID with it.

    A record that is being copied is checked whole, since a deletion reaches only the original.
    """
    asks = any(finding.reason is Reason.DELETED_BEFORE for finding in draft.findings)
    whole = asks or draft.found.from_named_source
    keys = draft.record.entries if whole else draft.restores
    for entry in (draft.record.entries.get(key, NO_ENTRY) for key in sorted(keys)):
        ref = Ref(entry.group, entry.kind, Ref.of(owned.item).namespace, entry.resource_name)
        if not (entry.external_name and ref.group and ref.name) or ref == Ref.of(owned.item):
            continue
        old: Manifest | None = yield ReadObject(ref)
        if old and (yield from _is_doomed(old, entry)):
            message = (
                f"{Ref.of(old)} is being deleted, and its cloud resource {entry.external_name!r} "
                "with it. This goes ahead by itself once that object is gone."
            )
            return fatal(Reason.STILL_DELETING, message)
    return None


def _is_doomed(old: Manifest, entry: Entry) -> Routine[bool]:
    resource = read_resource(old)
    if not (resource.managed and dies_with_object(resource)) or is_finalized(old):
        return False
    if resource.known_name != entry.external_name:
        return False
    if is_deleting(old) or not (controller_of(old) and annotation(old, ann.RESOURCE_KEY)):
        return is_deleting(old)
    owner = yield from read_owner(old)  # The garbage collector may not have reached it yet.
    return owner is None or not is_controlled_by(old, owner) or is_deleting(owner)
