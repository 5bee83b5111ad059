"""Giving one resource's entry to another record, and leaving a tombstone in its place."""

from functools import reduce

from attrs import evolve, frozen

from enbr_core.errors import InputError
from enbr_core.model.history import remember
from enbr_core.model.key import NONE, SELF, Key
from enbr_core.model.kinds import plain_group
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName, Record
from enbr_core.model.sealed import merge_secrets
from enbr_core.model.wording import purge
from enbr_core.planner.records import Records
from enbr_core.planner.renames import seal_context
from enbr_core.ports import Stored
from enbr_core.record_edits.change import ChangeSet, RecordChange, known_of, plan_note
from enbr_core.record_edits.places import RecordPlace, locate
from enbr_core.record_edits.reading import editable
from enbr_core.record_edits.rollback import no_such_resource


@frozen
class Move:
    """A move as the store finds it."""

    source: Stored
    resource: str
    target: RecordPlace
    #: The resource's name in the target's composition.
    name: str

    @property
    def entry(self) -> Entry:
        return self.source.record.entries[self.resource]


def find_move(records: Records, key: str, resource: str, to: Key, name: str | None) -> Move:
    """Find both records, and refuse a move that makes no sense."""
    source = editable(records, key)
    if (entry := source.record.entries.get(resource)) is None:
        raise no_such_resource(source.record, resource)
    target = _target(records, to)
    same_kind = (plain_group(to.group), to.kind) == (plain_group(entry.group), entry.kind)
    standalone = same_kind or set(target.record.entries) == {SELF}
    move = Move(source, resource, target, name or (SELF if standalone else resource))
    if entry.moved_to not in ("", str(to), target.key):
        raise InputError(f"Resource {resource!r} has been moved to {entry.moved_to} already.")
    if not entry.moved_to:
        _check_entry(move)
        _check_name(move, to, same_kind=same_kind, name_given=name is not None)
    return move


def plan_move(move: Move, now: str) -> ChangeSet:
    """The target is written first, so that a crash leaves the name in both records."""
    source, target = move.source, move.target
    if move.entry.moved_to:
        done = plan_note(f"Resource {move.resource!r} has been moved there already.")
        return ChangeSet((RecordChange(source.key, source, source.record),), (done,))
    left = evolve(
        source.record,
        entries={**source.record.entries, move.resource: Entry(moved_to=target.key, stored_at=now)},
        history=tuple(past for past in source.record.history if past.resource != move.resource),
    )
    if target.key == source.key:
        return ChangeSet((RecordChange(source.key, source, _received(left, move, now)),))
    notes = []
    if not target.stored:
        notes.append(
            f"There is no record {target.key} yet, so check its spelling. An XR with another key "
            "would not find the resource, and would create a second one."
        )
    if move.entry.only_observed:
        notes.append(
            f"Crossplane only observes {move.entry.external_name!r}, so its new owner gets that ID "
            "only under managementPolicies [Observe], or if its manifest states the ID."
        )
    arrival = target.changes(_received(target.record, move, now))
    departure = RecordChange(source.key, source, left)
    return ChangeSet((*arrival, departure), tuple(map(plan_note, notes)))


def _target(records: Records, to: Key) -> RecordPlace:
    if str(to) in records:
        stored = editable(records, str(to))
        alias = stored.record.identity
        return RecordPlace(stored.key, alias, stored, alias in records)
    if to.claim == NONE:
        return locate(records, to, claim_top=False)
    # The XRs of a claim have generated names, so only a parent can vouch for a new key.
    family = records.under(f"{to.namespace}/{to.claim}/")
    entries = (entry for item in family for entry in known_of(item).entries.values())
    if any(entry.child_key == str(to) for entry in entries):
        return locate(records, to, claim_top=False)
    if any(isinstance(item, Stored) for item in records.under(to.group_prefix)):
        raise InputError(
            f"There is no record {to}, though its claim has others. Find the key with "
            f"`enbr list {to.namespace}/{to.claim}/`."
        )
    return locate(records, to, claim_top=True)


def _check_entry(move: Move) -> None:
    if move.entry.child_key:
        raise InputError(
            f"Resource {move.resource!r} is a nested XR. Move each of its resources from its own "
            f"record, {move.entry.child_key}"
        )
    if move.entry.creation and not move.entry.external_name:
        raise InputError(
            f"The creation of resource {move.resource!r} began at {move.entry.creation.began}, and "
            "its ID is not stored. Wait for that, or do what `enbr audit` says."
        )
    if not (move.entry.external_name or move.entry.sealed):
        raise InputError(
            f"No external name is stored for resource {move.resource!r}, so its new owner would "
            "create it again. Store one with `enbr backup --backup-scope all` first."
        )


def _check_name(move: Move, to: Key, *, same_kind: bool, name_given: bool) -> None:
    if (move.target.key, move.name) == (move.source.key, move.resource):
        raise InputError("That is where the resource is now. Give another key, or a name in --as.")
    if same_kind and move.name != SELF:
        raise InputError(f"{to} is a standalone resource, whose entry is {SELF!r}. Leave out --as.")
    may_be_own = move.entry.kind in ("", to.kind)
    if may_be_own and not (same_kind or name_given or move.target.stored):
        raise InputError(
            f"{to} may be an XR or a standalone resource. Give --as {SELF} for a standalone "
            "resource, or else --as with the resource's name in the XR's composition."
        )
    if move.name == SELF and not (same_kind or (may_be_own and name_given)):
        raise InputError(
            f"The entry {SELF!r} is a standalone resource's own, and {to.kind} is not this "
            "resource's kind. For an XR, give the resource's name in its composition with --as."
        )
    there = move.target.record.entries.get(move.name, NO_ENTRY)
    other = there.external_name not in ("", move.entry.external_name) or there.child_key
    # The target's XR seals values anew once it has them, so only a rerun finds the same ones.
    if other or (there.sealed and there.sealed != move.entry.sealed):
        raise InputError(
            f"{move.target.key} already has another resource named {move.name!r}. Choose a name "
            f"with --as. If that entry is stale, run {purge(move.name, str(move.target.key))}."
        )


def _received(record: Record, move: Move, now: str) -> Record:
    entry, there = move.entry, record.entries.get(move.name, NO_ENTRY)
    pasts = [p for p in move.source.record.history if p.resource == move.resource]
    creation = entry.creation or there.creation
    if not (there.external_name or there.sealed):
        if entry.resource_name:
            left = PastName(resource="", cause=Cause.REPLACED, at=now)
            pasts.append(evolve(left, resource_name=entry.resource_name))
        identity = move.source.record.identity
        there = evolve(
            entry,
            # The old object may still have its name, and an apply would land on it.
            resource_name=there.resource_name,
            stored_at=now,
            sealed_for=seal_context(identity, move.resource, entry) if entry.sealed else "",
            # These were the old object's policies, and must not stop the new XR.
            orphaned=False,
            control_plane="",
            deletes=False,
        )
    secrets = merge_secrets(there.secrets, entry.secrets, there.external_name)
    there = evolve(there, creation=creation, secrets=secrets)
    history, arriving = record.history, [evolve(past, resource=move.name) for past in pasts]
    if not set(arriving) <= set(history):
        history = reduce(remember, sorted((*history, *arriving), key=lambda past: past.at), ())
    return evolve(record, entries={**record.entries, move.name: there}, history=history)
