"""Removing the entries and records that a live cluster no longer has."""

from collections.abc import Iterator, Mapping

from attrs import evolve, frozen

from enbr_core.errors import InputError
from enbr_core.model.finding import Finding
from enbr_core.model.history import retire
from enbr_core.model.key import SELF, try_key
from enbr_core.model.record import Entry
from enbr_core.model.timestamps import seconds
from enbr_core.model.wording import purge
from enbr_core.planner.records import (
    Records,
    StoreItem,
    is_alias,
    possible_identities,
)
from enbr_core.ports import Stored
from enbr_core.record_edits.change import ChangeSet, RecordChange, plan_note, plan_warning
from enbr_core.record_edits.purge import repointed, stays_unreadable

_FOR_GOOD = (
    "A record goes for good, with its history. An XR that is applied later would create its "
    "resources anew, so take an `enbr export` first."
)


@frozen
class LiveXr:
    """An XR, or a standalone resource, that the cluster has."""

    uid: str
    #: The keys of its resources, and their external names.
    resources: frozenset[str]
    names: frozenset[str]
    #: Where its record was under an earlier name. That is needed until it has one of its own.
    previous_key: str = ""


@frozen
class InUse:
    """What a cluster uses of one cluster id's records."""

    #: By key, those whose records are under this cluster id.
    own: Mapping[str, LiveXr]
    #: The key and the alias of everything in the cluster.
    keys: frozenset[str]
    aliases: frozenset[str]
    #: The records that its XRs name as the ones to restore from.
    sources: frozenset[str]
    has_xrs: bool

    def uses(self, item: StoreItem) -> bool:
        """Whether a record is, or may be, that of something in the cluster."""
        if item.key in self.keys:
            return True
        if isinstance(item, Stored) and item.record.identity:
            return item.record.identity in self.aliases
        return not self.aliases.isdisjoint(possible_identities(item.key))

    def is_left_over(self, item: StoreItem) -> bool:
        """Whether an item is a record that nothing in the cluster has."""
        return try_key(item.key) is not None and not self.uses(item)

    def awaits_xr(self, item: StoreItem) -> bool:
        """Whether a record is an XR's, while the cluster has no XR at all."""
        return not self.has_xrs and isinstance(item, Stored) and set(item.record.entries) != {SELF}


def plan_prune(records: Records, in_use: InUse, now: str) -> ChangeSet:
    """`now` is when the reading of the cluster began. What was stored after that stays."""
    stored = [item for item in records.stored if try_key(item.key)]
    owned = [item for item in records.current if _is_owned(item, in_use)]
    if stored and (not owned or any(map(in_use.awaits_xr, stored))):
        raise InputError(
            "Nothing was pruned, because these records do not belong to the XRs in this cluster. "
            "They may be another cluster's, or be waiting for a recovery. Check the store, the "
            "cluster id and the kubeconfig's context."
        )
    adopting = _adopting(records)
    trims = (_trimmed(item, in_use.own[item.key], adopting, now) for item in owned)
    trimmed = list(filter(None, trims))
    needed = {*in_use.sources, *adopting, *(item.key for item in records.unreadable)}
    needed |= {xr.previous_key for key, xr in in_use.own.items() if not _is_stored(records, key)}
    for item in stored:
        is_new = any(_is_later(entry, now) for entry in item.record.entries.values())
        if is_new or in_use.uses(item):
            needed.add(item.key)
    needed |= {item.key for item in records.current if any(_noted(item, in_use))}
    kept = _with_linked(records, needed, {change.key: change for change in trimmed})

    # A pointer goes before what it points to: aliases, then copies from the oldest on.
    doomed = [item for item in stored if item.key not in kept]
    doomed.sort(key=lambda item: (not records.successor(item.key), item.record.moves, item.key))
    aliases = _alias_changes(records, {item.key for item in doomed}, in_use)
    removals = (RecordChange(item.key, item, None) for item in doomed)
    noted = (said for item in records.current for said in _noted(item, in_use))
    problems = (*map(stays_unreadable, records.unreadable), *noted)
    plan = ChangeSet((*trimmed, *aliases, *removals), problems)
    return plan.adding(plan_note(_FOR_GOOD)) if doomed else plan


def _noted(item: Stored, in_use: InUse) -> Iterator[Finding]:
    """A noted creation with no object may be the only trace of a cloud resource."""
    xr = in_use.own.get(item.key)
    for resource, entry in sorted(item.record.entries.items()):
        if entry.creation and not (xr and resource in xr.resources):
            yield plan_warning(
                f"Resource {resource!r} of {item.key} stays. Creation began at "
                f"{entry.creation.began}: look for it in the cloud. Once it is not there, run "
                f"{purge(resource, item.key)}."
            )


def _adopting(records: Records) -> set[str]:
    """The records that hold or lead to an unapproved ID. Its XR may not be applied yet."""
    keys: set[str] = set()
    while more := {
        item.key
        for item in records.current
        if item.key not in keys and any(_is_adopted(e, keys) for e in item.record.entries.values())
    }:
        keys |= more
    return keys


def _is_adopted(entry: Entry, adopting: set[str]) -> bool:
    return entry.unapproved or entry.child_key in adopting


def _is_stored(records: Records, key: str) -> bool:
    return isinstance(records.get(key), Stored)


def _is_owned(item: Stored, in_use: InUse) -> bool:
    """Whether the XR that the cluster has at this key wrote the record last, as far as it says."""
    xr, owners = in_use.own.get(item.key), item.record.owners
    return xr is not None and (not owners or owners[-1] == xr.uid)


def _is_later(entry: Entry, now: str) -> bool:
    return seconds(entry.stored_at) > seconds(now)


def _trimmed(item: Stored, xr: LiveXr, adopting: set[str], now: str) -> RecordChange | None:
    """Move to history the entries of resources that a live XR no longer has."""
    entries = item.record.entries
    # A resource that has a new key may have its only backup under the old one.
    unsaved = xr.names - {entries[key].external_name for key in xr.resources & entries.keys()}
    gone = [
        resource
        for resource, entry in sorted(entries.items())
        if resource not in xr.resources
        and not (entry.external_name in unsaved or entry.creation or _is_later(entry, now))
        and not _is_adopted(entry, adopting)
    ]
    return RecordChange(item.key, item, retire(item.record, gone, now)) if gone else None


def _with_linked(
    records: Records, needed: set[str], trimmed: Mapping[str, RecordChange]
) -> set[str]:
    """Add what the needed records lead to, and their earlier copies."""
    kept, leads = set(), list(needed)
    while leads:
        key = leads.pop()
        if key in kept or (item := records.get(key)) is None:
            continue
        kept.add(key)
        copies = (copy.key for copy in records.earlier_copies(key))
        leads += [copy for copy in copies if not records.is_left_behind(copy)]
        if later := records.successor(key):
            leads.append(later)
        elif isinstance(item, Stored):
            if key in trimmed:
                item = evolve(item, record=trimmed[key].after or item.record)
            leads += [child.key for child in records.children(item) if not child.guessed]
    return kept


def _alias_changes(records: Records, gone: set[str], in_use: InUse) -> Iterator[RecordChange]:
    for alias in records:
        if not (isinstance(alias, Stored) and is_alias(alias.key)):
            continue
        before = alias.record.targets
        targets = tuple(key for key in before if key in records and key not in gone)
        # A live XR whose record is missing must go on saying so.
        if targets != before and (alias.key not in in_use.aliases or gone.intersection(before)):
            yield repointed(alias, targets)
