"""Bringing a record from elsewhere into a store, without losing what the store knows."""

from collections.abc import Iterator
from functools import reduce

from attrs import evolve

from enbr_core.errors import NewerFormatError
from enbr_core.model.history import cause_for, remember
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName, Record
from enbr_core.model.sealed import merge_secrets
from enbr_core.planner.records import StoreItem, is_alias
from enbr_core.ports import Unreadable
from enbr_core.record_edits.change import RecordChange, names

NEEDS_OVERWRITE = "needs --overwrite"


def merge_record(
    key: str, incoming: Record, existing: StoreItem | None, now: str, *, overwrite: bool
) -> RecordChange:
    """Decide what becomes of one key.

    | The store has                  | The result                                              |
    |--------------------------------|---------------------------------------------------------|
    | nothing                        | The incoming record is written.                         |
    | all that the incoming one says | It is untouched.                                        |
    | an alias                       | It points at the records of both.                       |
    | a later release's record       | It is skipped.                                          |
    | any other, even a corrupt one  | With `overwrite` they are merged, or else it is skipped |
    """
    skipped = "" if overwrite else NEEDS_OVERWRITE
    if existing is None:
        return RecordChange(key, None, incoming)
    if isinstance(existing, Unreadable):
        if isinstance(existing.error, NewerFormatError):
            skipped = "a later release wrote it"
        after = _repaired(existing.intact, incoming, now) if existing.intact else incoming
        return RecordChange(key, existing, after, skipped)
    if existing.record == incoming:
        return RecordChange(key, existing, incoming)
    if is_alias(key):
        # Dropping a target would hide its record, and a rebuild would take the other unasked.
        targets = tuple(sorted({*existing.record.targets, *incoming.targets}))
        return RecordChange(key, existing, evolve(existing.record, targets=targets))
    merged = _merged(existing.record, incoming, now)
    return RecordChange(key, existing, merged, "" if merged == existing.record else skipped)


def _repaired(intact: Record, incoming: Record, now: str) -> Record:
    """The names that survive in a corrupt record may well be later than the incoming ones."""
    differing = {
        resource: entry
        for resource, entry in intact.entries.items()
        if names(entry) != names(incoming.entries.get(resource, NO_ENTRY))
    }
    return _merged(Record(entries=differing), incoming, now)


def _merged(old: Record, new: Record, now: str) -> Record:
    """`new` wins wherever it has something to say. The names that it replaces go to history."""
    entries = dict(old.entries)
    retired: list[PastName] = []
    for resource, entry in new.entries.items():
        before = entries.get(resource, NO_ENTRY)
        entries[resource] = _entry(before, entry)
        retired += _retired(resource, before, entries[resource], now)
    history = old.history
    if not set(new.history) <= set(history):
        history = reduce(remember, sorted((*new.history, *history), key=lambda p: p.at), ())
    lineage = new if new.moves >= old.moves else old
    # An XR that finds a later owner after itself stops backing up, so the later list must win.
    owned = old if set(new.owners[-1:]) <= set(old.owners) else new
    return evolve(
        new,
        entries=entries,
        history=reduce(remember, retired, history),
        identity=new.identity or old.identity,
        claim_kind=new.claim_kind or old.claim_kind,
        owners=owned.owners,
        control_plane=owned.control_plane,
        moved_from=lineage.moved_from,
        moves=lineage.moves,
    )


def _other_kind(old: Entry, new: Entry) -> bool:
    return bool(old.kind and new.kind and old.kind != new.kind)


def _entry(old: Entry, new: Entry) -> Entry:
    if _other_kind(old, new):
        return new
    # The creation stamp and the policy describe an external name, so they go where it goes.
    keeps_name = old.external_name and new.external_name in ("", old.external_name)
    sealed = new if new.sealed else old
    # A note from before the store had an ID is of the creation that gave that ID.
    is_outdated = old.external_name and not new.external_name
    return evolve(
        old if keeps_name else new,
        creation=old.creation or (None if is_outdated else new.creation),
        resource_name=new.resource_name or old.resource_name,
        group=new.group or old.group,
        kind=new.kind or old.kind,
        child_key=new.child_key or old.child_key,
        annotations={**old.annotations, **new.annotations} if keeps_name else new.annotations,
        sealed=sealed.sealed,
        sealed_for=sealed.sealed_for,
        secrets=merge_secrets(old.secrets, new.secrets, new.external_name or old.external_name),
    )


def _retired(resource: str, old: Entry, new: Entry, now: str) -> Iterator[PastName]:
    past = PastName(resource=resource, cause=cause_for(old, Cause.REPLACED), at=now)
    if _other_kind(old, new) and old.external_name:
        yield evolve(past, external_name=old.external_name, resource_name=old.resource_name)
        return
    if old.external_name not in ("", new.external_name):
        yield evolve(past, external_name=old.external_name)
    if old.resource_name not in ("", new.resource_name):
        yield evolve(past, resource_name=old.resource_name)
