"""The store's part of `enbr set-id`: one entry gets the ID that a person has chosen, or none."""

from attrs import evolve

from enbr_core.model.history import remember
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName
from enbr_core.planner.records import Records
from enbr_core.record_edits.change import ChangeSet, RecordChange
from enbr_core.record_edits.reading import editable
from enbr_core.record_edits.rollback import as_chosen, made_current


def set_id(
    records: Records,
    key: str,
    resource: str,
    chosen: Entry,
    live: str,
    now: str,
    *,
    can_hold: bool = True,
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
        is_known = any((p.resource, p.external_name) == (resource, name) for p in record.history)
        record = made_current(record, resource, chosen, now, Cause.ABANDONED)
        # A mistyped or dead ID must create nothing. But a provider that has management policies
        # off never looks for a held resource, so there an ID from history is taken on trust.
        is_trusted = name in ("", live) or (is_known and not (can_hold or record.control_plane))
        entry = evolve(record.entries[resource], unproven=not is_trusted)
    entries = {**record.entries, resource: entry}
    after = evolve(record, entries={n: each for n, each in entries.items() if not each.is_empty})
    return ChangeSet((RecordChange(stored.key, stored, after),))
