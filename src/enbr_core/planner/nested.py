"""What a parent keeps about the XRs that it composes, and what it hands down to them."""

from attrs import evolve

from enbr_core.calls import Steps
from enbr_core.errors import CorruptRecordError, NewerFormatError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, warning
from enbr_core.model.history import remember
from enbr_core.model.key import Identity, Key, try_key
from enbr_core.model.kinds import FoundBy, found_by
from enbr_core.model.plan import Edit
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName, Record
from enbr_core.model.snapshot import Resource, Snapshot
from enbr_core.model.wording import purge, set_id
from enbr_core.planner.records import follow, follow_child, knows_all_ids
from enbr_core.settings.resolve import Settings


def may_be_xr(desired: Resource) -> bool:
    """Whether a resource could be an XR. Nothing in desired state says for certain."""
    return found_by(desired.group, desired.kind, managed=desired.managed) is FoundBy.UNKNOWN


def recognise_children(record: Record, snapshot: Snapshot) -> Snapshot:
    """An XR with a policy or `forProvider` in its spec passes for a managed resource at first."""
    known = {
        key: evolve(desired, managed=False, provided=False)
        for key, desired in snapshot.desired.items()
        if desired.managed and _is_known_xr(key, desired, record, snapshot)
    }
    return evolve(snapshot, desired={**snapshot.desired, **known}) if known else snapshot


def _is_known_xr(key: str, desired: Resource, record: Record, snapshot: Snapshot) -> bool:
    if observed := snapshot.live(key):
        return bool(observed.child_key)
    # Its kind may change in a migration, but a managed resource may also have taken its key.
    entry = record.entries.get(key, NO_ENTRY)
    is_same_kind = entry.kind.removeprefix("X") == desired.kind.removeprefix("X")
    return bool(entry.child_key) and (is_same_kind or not desired.provided)


def record_children(
    record: Record, snapshot: Snapshot, settings: Settings
) -> Steps[tuple[Record, bool, list[Finding]]]:
    """Note each child's key. Also return whether some child's own record lacks its names yet.

    Until it has them, the old key is the only way to them, and so the one to keep. A child with a
    new name copies its record once, so it misses what another cluster or a command stores there
    later. The gate then lets it create nothing.
    """
    entries, waiting, findings = dict(record.entries), False, []
    for key, observed in sorted(snapshot.observed.items()):
        entry = entries.get(key)
        if entry is None or observed.child_key in ("", entry.child_key):
            continue
        old = entry.child_key or _key_handed_down(observed)
        if old and not (yield from _exists(observed.child_key)) and (yield from _exists(old)):
            entries[key], waiting = evolve(entry, child_key=old), True
        elif (yield from _lacks_ids(observed.child_key, old, settings)):
            findings.append(_behind(key, observed.child_key, old))
            waiting = True
        else:
            entries[key] = evolve(entry, child_key=observed.child_key)
    return evolve(record, entries=entries), waiting, findings


def _lacks_ids(own_key: str, other_key: str, settings: Settings) -> Steps[bool]:
    """Without the gate, a child's own record may be of duplicates, and it counts all the same."""
    if not (other_key and settings.has_webhook):
        return False
    own, other = (yield from follow(own_key)), (yield from follow(other_key))
    return bool(own and other and not knows_all_ids(own.record, other.record))


def _behind(key: str, own: str, other: str) -> Finding:
    return warning(
        Reason.RECORD_BEHIND,
        f"The nested XR {key!r} has had another name, and the record {other} may have cloud "
        "resources that its own lacks.",
        key,
        remedy=f"`enbr show` lists them. Give it each one that exists with "
        f"{set_id('NAME', own, to='ID')}, and then run {purge(key=other)}.",
    )


def expect_children(
    me: Identity, record: Record, snapshot: Snapshot, settings: Settings, now: str
) -> Steps[Record]:
    """Keep track of children that the composition is about to give a new name.

    Such a child may write a record, and the cluster be lost, before its parent has seen it. So the
    name is noted beforehand, and the next rebuild looks whether a record came of it.
    """
    entries, history = dict(record.entries), record.history
    for key, desired in sorted(snapshot.desired.items()):
        entry = entries.get(key)
        if entry is None or snapshot.live(key) is not None or not may_be_xr(desired):
            continue
        if desired.name in ("", entry.resource_name):
            continue
        last = evolve(
            me.key, api_version=desired.api_version, kind=desired.kind, name=entry.resource_name
        )
        is_other = entry.resource_name and str(last) != entry.child_key
        has_record = is_other and (yield from _exists(str(last)))
        if has_record and not (yield from _lacks_ids(str(last), entry.child_key, settings)):
            entry = evolve(entry, child_key=str(last))
        if entry.child_key:
            entries[key] = evolve(entry, resource_name=desired.name)
            past = PastName(
                resource=key, resource_name=entry.resource_name, cause=Cause.REPLACED, at=now
            )
            history = remember(history, past)
    return evolve(record, entries=entries, history=history)


def _key_handed_down(observed: Resource) -> str:
    key = try_key(observed.annotations.get(ann.PREVIOUS_KEY, ""))
    return str(key) if key and str(key) != observed.child_key else ""


def _exists(key: str) -> Steps[bool]:
    try:
        parsed = try_key(key)
        return parsed is not None and (yield from follow_child(parsed)) is not None
    except (CorruptRecordError, NewerFormatError):
        return True


def introduce_children(
    me: Identity, record: Record, source: str, snapshot: Snapshot
) -> dict[str, Edit]:
    """Tell each child that is being restored where its record was."""
    edits = {}
    for key, desired in snapshot.desired.items():
        entry = record.entries.get(key)
        if entry is None or snapshot.live(key) is not None:
            continue
        # The Go function stores no kind, and a child may have been seen before it was an XR.
        if desired.managed or not (entry.child_key or may_be_xr(desired)):
            continue
        was = entry.child_key or _likely_key(me, source, entry, desired)
        if was and ann.PREVIOUS_KEY not in desired.annotations:
            edits[key] = Edit({ann.PREVIOUS_KEY: was})
    return edits


def _likely_key(me: Identity, source: str, entry: Entry, desired: Resource) -> str:
    """Where a child's record would be, going by its stored name, if that is not its own key."""
    parent = try_key(source)
    if parent is None or not entry.resource_name:
        return ""
    same_home = (parent.namespace, parent.claim) == (me.key.namespace, me.key.claim)
    if same_home and desired.name in ("", entry.resource_name):
        return ""
    kind = entry.kind or desired.kind
    return str(Key(parent.namespace, parent.claim, desired.api_version, kind, entry.resource_name))


def hand_down(snapshot: Snapshot, settings: Settings) -> dict[str, Edit]:
    """Pass settings such as restore-only to each child, for as long as they are on, or may be."""
    edits = {}
    for key, desired in (
        snapshot.desired.items() if settings.handed_down or settings.problems else ()
    ):
        observed = snapshot.live(key)
        is_xr = may_be_xr(desired) or bool(observed and observed.child_key)
        # An XR with a policy in its spec looks like a managed resource, but has no forProvider.
        is_xr |= observed is None and desired.managed and not desired.provided
        handed = dict(settings.handed_down) if is_xr else {}
        if observed and settings.problems:
            handed |= {
                n: observed.annotations[n] for n in ann.HANDED_DOWN if n in observed.annotations
            }
        # A composition may exempt a child from restore-only, but the whole tree is observe-only.
        own = desired.annotations.keys() - {ann.OBSERVE_ONLY, ann.ACCEPT}
        if ann.ACCEPT in handed and desired.accepted:
            handed[ann.ACCEPT] = ",".join(sorted(desired.accepted | settings.accepted))
        if handed := {name: value for name, value in handed.items() if name not in own}:
            edits[key] = Edit(handed)
    return edits
