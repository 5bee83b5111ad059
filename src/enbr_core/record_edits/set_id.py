"""The store's part of `enbr set-id`: one entry gets the ID that a person has chosen, or none."""

from attrs import evolve

from enbr_core.model.history import remember
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName
from enbr_core.planner.records import Records
from enbr_core.record_edits.change import ChangeSet, RecordChange
from enbr_core.record_edits.reading import editable
from enbr_core.record_edits.rollback import as_chosen, made_current


def set_id(
    records: Records, key: str, resource: str, chosen: Entry, live: str, now: str
) -> ChangeSet:
    """Plan the external name of `chosen`. `live` is the one that the object shows."""
    stored = editable(records, key)
    record, name = stored.record, chosen.external_name
    entry = record.entries.get(resource, NO_ENTRY)
    if live not in ("", name, entry.external_name):  # Nothing else may know of it afterwards.
        left = PastName(resource=resource, external_name=live, cause=Cause.ABANDONED, at=now)
        record = evolve(record, history=remember(record.history, left))
    if name == entry.external_name:
        is_imported = entry.only_observed and not chosen.only_observed
        entry = evolve(entry, only_observed=False, imported=True) if is_imported else entry
        entry = as_chosen(entry)
    else:
        record = made_current(record, resource, chosen, now, Cause.ABANDONED)
        # A mistyped or dead ID must create nothing.
        entry = evolve(record.entries[resource], unproven=name not in ("", live))
    entries = {**record.entries, resource: entry}
    after = evolve(record, entries={n: each for n, each in entries.items() if not each.is_empty})
    return ChangeSet((RecordChange(stored.key, stored, after),))
