"""Making the names in an export current, after many resources were duplicated."""

from collections.abc import Iterator, Mapping

from attrs import evolve, frozen

from enbr_core.errors import CorruptRecordError, InputError, NewerFormatError
from enbr_core.model.history import remember
from enbr_core.model.key import Identity, try_key
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName, Record
from enbr_core.planner.borrowed import borrowed_ids, is_owned
from enbr_core.planner.records import Records
from enbr_core.ports import Stored, Unreadable
from enbr_core.record_edits.change import ChangeSet, RecordChange, known_of, plan_warning
from enbr_core.record_edits.rollback import made_current, no_such_resource


@frozen
class ExportRollback:
    """`key` chooses one record with those of its nested XRs, and `resource` one entry of it."""

    export: Records
    key: str | None
    resource: str | None
    now: str
    #: Why the names that make way go to history.
    cause: Cause = Cause.REPLACED

    def plan(self, store: Records) -> ChangeSet:
        changes, problems = [], []
        for key, held in self.pairs(store).items():
            exported = self.export.get(key)
            if isinstance(exported, Unreadable):
                problems.append(f"{exported.error} Its names were not rolled back.")
            elif held is None:
                problems.append(
                    f"The store has no readable record for {key}. Bring it back with `enbr import`."
                )
            elif (after := self._rolled_back(known_of(exported), held, problems)) != held.record:
                changes.append(RecordChange(held.key, held, after))
        return ChangeSet(tuple(changes), tuple(map(plan_warning, problems)))

    def names(self, exported: Record, now: Record) -> Iterator[tuple[str, Entry]]:
        """The entries of an exported record whose external names are wanted."""
        # An older export does not say which were only observed.
        borrowed = borrowed_ids(now, exported.entries)
        for resource, entry in sorted(exported.entries.items()):
            if entry.external_name and not entry.child_key and self.resource in (None, resource):
                is_borrowed = entry.only_observed or borrowed.get(resource) == entry.external_name
                yield resource, evolve(entry, only_observed=is_borrowed)

    def _rolled_back(self, old: Record, held: Stored, problems: list[str]) -> Record:
        record = held.record
        for resource, entry in self.names(old, held.record):
            now = record.entries.get(resource, evolve(entry, external_name=""))
            if now.moved_to or (now.kind and entry.kind and now.kind != entry.kind):
                problems.append(
                    f"Resource {resource!r} of {held.key} has since been moved or changed its "
                    f"kind, so {entry.external_name!r} was not made current."
                )
            elif entry.only_observed and is_owned(now) and now.external_name != entry.external_name:
                problems.append(
                    f"Crossplane only observed {entry.external_name!r}, and now manages resource "
                    f"{resource!r} of {held.key}, so that ID was not made current."
                )
            elif now.external_name != entry.external_name:
                # A nested XR that was created anew has a record that never knew the original.
                # History must show that it came first, or an audit would take it for the duplicate.
                first = PastName(
                    resource=resource,
                    external_name=entry.external_name,
                    cause=Cause.REPLACED,
                    at=self.now,
                )
                known = any(past.external_name == entry.external_name for past in record.history)
                unknown = bool(now.external_name) and not known
                history = remember(record.history, first) if unknown else record.history
                record = evolve(record, entries={**record.entries, resource: now}, history=history)
                record = made_current(record, resource, entry, self.now, self.cause)
        return record

    def pairs(self, store: Records) -> dict[str, Stored | None]:
        """Give each chosen key of the export the record that its XR uses now, if it can be read."""
        export = self.export
        keys = [item.key for item in export if try_key(item.key) and not export.successor(item.key)]
        nested = {child for key in keys for child in self._children(key).values()}
        pairs: dict[str, Stored | None] = {}

        def pair(key: str, held: Stored | None) -> None:
            if key in pairs or key not in export:
                return
            pairs[key] = held
            # A nested XR that was created anew has another name, so only its parent leads to it.
            for resource, child in self._children(key).items():
                pair(child, _child_now(store, held, resource) or _now(store, export, child))

        for key in sorted(keys, key=nested.__contains__):  # Parents come first.
            pair(key, _now(store, export, key))
        return pairs if self.key is None else self._only(self.key, pairs)

    def _only(self, key: str, pairs: Mapping[str, Stored | None]) -> dict[str, Stored | None]:
        leads = [old for old, held in pairs.items() if key in (old, held and held.key)]
        if not leads:
            raise InputError(
                f"The export has no current record {key!r}, under that key or an earlier one. "
                "`enbr audit --against EXPORT` shows what it holds."
            )
        top = self.export.get(leads[0])
        if self.resource is not None and isinstance(top, Stored):
            if self.resource not in top.record.entries:
                raise no_such_resource(top.record, self.resource)
            return {top.key: pairs[top.key]}
        chosen = {}
        while leads:
            if (lead := leads.pop()) in pairs and lead not in chosen:
                chosen[lead] = pairs[lead]
                leads += self._children(lead).values()
        return chosen

    def _children(self, key: str) -> dict[str, str]:
        """The keys of an exported record's nested XRs, by their names in its composition."""
        parent = self.export.get(key)
        children = self.export.children(parent) if isinstance(parent, Stored) else []
        return {child.resource: child.key for child in children if not child.guessed}


def _child_now(store: Records, parent: Stored | None, resource: str) -> Stored | None:
    """Find a nested XR's record. Its parent notes a new name before it notes the new key."""
    entry = known_of(parent).entries.get(resource, NO_ENTRY)
    if (key := try_key(entry.child_key)) is None:
        return None
    renamed = str(evolve(key, name=entry.resource_name))
    return _now(store, store, renamed if renamed in store else entry.child_key)


def _now(store: Records, source: Records, key: str) -> Stored | None:
    """Find the record of the XR that `source` has under `key`, as its function would."""
    if (parsed := try_key(key)) is None or key not in source:
        return None
    alias = source.identity(key) or parsed.alias(claim_top=False)
    try:
        return store.of(Identity(parsed, alias, tenant="")).record
    except (CorruptRecordError, NewerFormatError):
        return None
