"""Making an earlier external name current."""

from attrs import evolve

from enbr_core.errors import InputError
from enbr_core.model.history import cause_for, remember
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName, Record
from enbr_core.model.sealed import merge_secrets
from enbr_core.model.wording import listed
from enbr_core.planner.records import Records
from enbr_core.record_edits.change import ChangeSet, RecordChange, plan_note
from enbr_core.record_edits.reading import editable

_REPLACED = (Cause.REPLACED, Cause.ABANDONED)


def earlier_name(records: Records, key: str, resource: str, name: str | None) -> str:
    """Return `name` or, given None, the external name that was replaced last."""
    if name is not None:
        return name
    record = editable(records, key).record
    past = _chosen(record, resource, None)
    if doubt := _doubt(record, past):
        raise InputError(f"{doubt} To use it anyway, name it with --to.")
    return past.external_name


def roll_back(records: Records, key: str, resource: str, name: str, now: str) -> ChangeSet:
    """Plan to make a name from the resource's history current."""
    stored = editable(records, key)
    record = stored.record
    if name and name == record.entries.get(resource, NO_ENTRY).external_name:
        entries = {**record.entries, resource: evolve(record.entries[resource], creation=None)}
        return ChangeSet((RecordChange(key, stored, evolve(record, entries=entries)),))
    past = _chosen(record, resource, name)
    earlier = Entry(
        external_name=past.external_name,
        resource_name=past.resource_name,
        only_observed=past.cause is Cause.ONLY_OBSERVED,
    )
    change = RecordChange(key, stored, made_current(record, resource, earlier, now))
    doubt = _doubt(record, past)
    return ChangeSet((change,), (plan_note(doubt),) if doubt else ())


def made_current(
    record: Record, resource: str, earlier: Entry, now: str, cause: Cause = Cause.REPLACED
) -> Record:
    """Give a resource the external name of `earlier`. The one that it has goes to history."""
    entry, history = record.entries.get(resource, NO_ENTRY), record.history
    if entry.external_name:
        cause = cause_for(entry, cause)
        left = PastName(resource=resource, external_name=entry.external_name, cause=cause, at=now)
        history = remember(history, left)
    # The creation stamp stays. It is the live object's, and without it the planner would take
    # that object for one created since, and trust its name before it is Ready.
    entry = evolve(
        entry,
        external_name=earlier.external_name,
        resource_name=entry.resource_name or earlier.resource_name,
        stored_at=now,
        annotations=earlier.annotations,  # The others were those of the resource that is left.
        only_observed=earlier.only_observed,
        imported=earlier.imported,
        secrets=merge_secrets(entry.secrets, earlier.secrets, earlier.external_name),
        # Correcting an adopted ID does not approve it.
        unapproved=bool(earlier.external_name) and (entry.unapproved or earlier.unapproved),
    )
    return evolve(record, entries={**record.entries, resource: as_chosen(entry)}, history=history)


def as_chosen(entry: Entry) -> Entry:
    """A person has chosen this ID, so enbr no longer asks about a creation or a deletion."""
    return evolve(entry, creation=None, deletes=False)


def no_such_resource(record: Record, resource: str) -> InputError:
    known = listed(map(repr, sorted(record.entries))) or "none"
    return InputError(
        f"The record has no entry {resource!r}. Its entries: {known}. `enbr show` lists them."
    )


def _chosen(record: Record, resource: str, name: str | None) -> PastName:
    in_use = record.entries.get(resource, NO_ENTRY).external_name
    own = [past for past in reversed(record.history) if past.resource == resource]
    earlier = [past for past in own if past.external_name not in ("", in_use)]
    for past in earlier:
        if past.external_name == name or (name is None and past.cause in _REPLACED):
            return past
    if not own and resource not in record.entries:
        raise no_such_resource(record, resource)
    if not earlier:
        raise InputError(f"Resource {resource!r} has no earlier external name to go back to.")
    lacks = "no replaced name" if name is None else f"no {name!r}"
    choices = listed(f"{past.external_name!r} ({past.cause})" for past in earlier)
    raise InputError(f"The history of {resource!r} has {lacks}. Choose with --to from {choices}.")


def _doubt(record: Record, past: PastName) -> str:
    """Say why a name may stand for nothing that this resource could adopt."""
    own = [item for item in record.history if item.resource == past.resource]
    entry = record.entries.get(past.resource, NO_ENTRY)
    # Both names leave together only when the kind changes or the entry is purged.
    if entry.kind and any(p.external_name and p.resource_name for p in own[own.index(past) :]):
        return f"{past.external_name!r} may be of another kind than today's {entry.kind}."
    if past.external_name in {entry.resource_name, *(item.resource_name for item in own)}:
        return (
            f"{past.external_name!r} is also the object's metadata.name, which some providers use "
            "as a placeholder until the cloud assigns an ID."
        )
    return ""
