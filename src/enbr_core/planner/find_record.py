"""What an XR does with the record that `records.py` gives it: use it, move it, or stop.

Beyond the table there, the planner heeds a named source, which comes before the search for the Go
function's records, and it notices when another XR has taken the record over.
"""

from collections.abc import Sequence

from attrs import evolve, field, frozen

from enbr_core.calls import Get, Steps
from enbr_core.errors import (
    AccessDeniedError,
    CorruptRecordError,
    EnbrError,
    InputError,
    NewerFormatError,
)
from enbr_core.model.finding import Finding, Reason, Severity, fatal, normal, warning
from enbr_core.model.key import Identity
from enbr_core.model.record import Record
from enbr_core.model.snapshot import Snapshot
from enbr_core.model.wording import listed, purge
from enbr_core.planner.records import (
    Match,
    came_from,
    look_up,
    read_unmarked_copy,
    search_claim,
    unmarked,
)
from enbr_core.planner.renames import detach
from enbr_core.planner.sources import read_source
from enbr_core.ports import Stored
from enbr_core.settings.resolve import Settings

#: How many earlier owners and earlier keys a record remembers.
LINEAGE = 20
_READ_FAILURES: dict[type[EnbrError], Reason] = {
    InputError: Reason.INVALID_SETTINGS,
    CorruptRecordError: Reason.RECORD_CORRUPT,
    NewerFormatError: Reason.NEWER_FORMAT,
}


@frozen(kw_only=True)
class Found:
    """What the store holds for an XR."""

    #: What to restore from, and to build the XR's own record on.
    record: Record = field(factory=Record)
    #: The key that `record` was read from. Empty if there was none.
    source: str = ""
    #: `source` is a named source: the record of another identity.
    from_named_source: bool = False
    own: Stored | None = None
    alias: Stored | None = None
    #: Records of this identity that the XR's own replaces.
    ancestors: tuple[Stored, ...] = ()
    #: Keys of records of this identity that another XR owns.
    rivals: tuple[str, ...] = ()
    #: A later XR has taken the record over, so this one must not write.
    displaced: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def blocked(self) -> bool:
        return any(finding.severity is Severity.FATAL for finding in self.findings)

    def adding(self, *findings: Finding | None) -> "Found":
        return evolve(self, findings=(*self.findings, *filter(None, findings)))


def read_failure(error: EnbrError, settings: Settings) -> Finding:
    reason = next((r for kind, r in _READ_FAILURES.items() if isinstance(error, kind)), None)
    message = f"Could not read the store {settings.store}. {error}"
    return fatal(reason or Reason.STORE_UNAVAILABLE, message)


def find_record(me: Identity, snapshot: Snapshot, settings: Settings) -> Steps[Found]:
    found = yield from _search(me, snapshot, settings)
    # Between two reads, another replica may have moved the record to the key that was read first.
    if not (found.source or snapshot.settled) and (yield Get(str(me.key))) != found.own:
        return (yield from _search(me, snapshot, settings))
    return found


def _search(me: Identity, snapshot: Snapshot, settings: Settings) -> Steps[Found]:
    match = yield from look_up(me)
    found = yield from as_owner(match, snapshot, settings)
    if found.source:
        return found

    # Its alias leads to its record under an earlier key.
    doubt = _doubt(me, match, settings)
    if match.record and not doubt:
        return (yield from _move(me, found, match.record))
    found = evolve(found, rivals=tuple(item.key for item in match.current))

    # A person has named the record to start from, which also settles a doubt.
    source, findings = yield from read_source(me, settings)
    if source is not None:
        record = detach(source.record)
        return evolve(found, record=record, source=source.key, from_named_source=True)
    found = found.adding(*findings, doubt)

    # The Go function may have stored it under another XR name.
    if snapshot.composite.claim_top and not found.blocked:
        found = yield from _from_search(me, found, settings)
    if match.lost and not (found.source or found.blocked):
        return found.adding(_lost(me, match))
    return found


def as_owner(match: Match, snapshot: Snapshot, settings: Settings) -> Steps[Found]:
    """Deal with an XR that has, or has had, a record at its own key. Any other gets no `source`."""
    own, current = match.own, match.current
    found = Found(own=own, alias=match.alias)
    for item in current:
        taken_over = _was_taken_over(snapshot, item, own if own not in current else None)
        if taken_over and not owned_elsewhere(item.record, settings.control_plane_id):
            return _second_owner(found, item)
    if own is not None and own in current:
        return (yield from _from_own(found, own, match.others))
    if own is not None and not current and snapshot.observed:
        # Its successor has been purged, so nobody else owns these resources.
        return evolve(found, record=unmarked(own.record), source=own.key)
    return found


def _was_taken_over(snapshot: Snapshot, current: Stored, superseded_own: Stored | None) -> bool:
    """Whether this XR is an earlier owner of the current record, and is still running."""
    uid, owners = snapshot.composite.uid, current.record.owners
    if uid in owners:
        return owners[-1] != uid and bool(snapshot.observed or not snapshot.source.whole)
    if not snapshot.observed or superseded_own is None:
        return False
    # Without UIDs to go by, an XR that has resources and a superseded record is the earlier one.
    return not (uid and superseded_own.record.owners)


def owned_elsewhere(record: Record, here: str) -> bool:
    """Between control planes, the role says which XR may write, and not which is the later."""
    return bool(here) and record.control_plane not in ("", here)


def _second_owner(found: Found, live: Stored) -> Found:
    message = (
        f"A later XR has taken over this one's record, now at {live.key}, so this one backs "
        "nothing up. Two clusters may share a cluster id: give each its own. If the later XR is "
        f"gone, run {purge(key=live.key)} and this one takes over again."
    )
    if there := live.record.control_plane:
        message = (
            f"A later XR on the control plane {there} has taken over this one's record, now at "
            f"{live.key}, so this one backs nothing up. If this is another control plane, it takes "
            "the record back once it is active. Otherwise delete one of the two XRs while it is "
            "held, or give each cluster its own control plane id."
        )
    findings = (warning(Reason.SECOND_OWNER, message),)
    return evolve(found, record=live.record, source=live.key, displaced=True, findings=findings)


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def _from_own(found: Found, own: Stored, others: Sequence[Stored]) -> Steps[Found]:
    """Sort the identity's other records into those that the XR's own replaces, and rivals."""
    record, ancestors, rivals = own.record, [], []
    for other in others:
        if came_from(own, other):
            ancestors.append(other)
        elif _name(other.key) == _name(own.key):
            # The same XR under another version, which changed while the Go function ran.
            ancestors.append(other)
            entries = {**other.record.entries, **record.entries}
            record = evolve(_moved(record, other), entries=entries)
        else:
            rivals.append(other.key)
    if not ancestors and (copy := (yield from read_unmarked_copy(own))):
        ancestors.append(copy)
    found = evolve(
        found, record=record, source=own.key, ancestors=tuple(ancestors), rivals=tuple(rivals)
    )
    if not rivals:
        return found
    message = (
        f"This XR has another record too, at {listed(rivals)}, so a rebuild could not choose. "
        "Remove the stale one with `enbr purge KEY`. If two clusters share a cluster id, first "
        "give each its own."
    )
    return found.adding(warning(Reason.SECOND_OWNER, message))


def _moved(record: Record, old: Stored) -> Record:
    """Note in a record that it came from `old`."""
    keys = dict.fromkeys((*old.record.moved_from, *record.moved_from))
    keys.pop(old.key, None)
    moves = max(record.moves, old.record.moves) + 1
    return evolve(record, moved_from=(*keys, old.key)[-LINEAGE:], moves=moves)


def _move(me: Identity, found: Found, old: Stored) -> Steps[Found]:
    copy = yield from read_unmarked_copy(old)
    ancestors = (copy, old) if copy and copy.key != str(me.key) else (old,)
    moved = normal(Reason.RECORD_MOVED, f"Moved the record from {old.key} to {me.key}.")
    record = _moved(old.record, old)
    return evolve(found, record=record, source=old.key, ancestors=ancestors, findings=(moved,))


def _from_search(me: Identity, found: Found, settings: Settings) -> Steps[Found]:
    try:
        match = Match(others=(yield from search_claim(me)))
    except AccessDeniedError as error:
        message = (
            "Could not search for a record that the Go function wrote for this claim under "
            f"another XR name, so its resources may be duplicated. {error}"
        )
        return found.adding(warning(Reason.LISTING_DENIED, message))
    doubt = _doubt(me, match, settings)
    if match.record and not doubt:
        return (yield from _move(me, found, match.record))
    return found.adding(doubt)


def _doubt(me: Identity, match: Match, settings: Settings) -> Finding | None:
    """Say why the XR may not simply take over a record of its identity."""
    if match.ambiguous:
        keys = listed(sorted(item.key for item in match.current))
        message = (
            f"Several records could be this XR's: {keys}. Annotate it in Git with "
            "fn.crossplane.io/restore-from: KEY, or remove the stale ones with `enbr purge KEY`."
        )
        return fatal(Reason.AMBIGUOUS_RECORDS, message)
    if match.record and settings.cluster_id_defaulted and _name(match.record.key) != me.key.name:
        message = (
            f"The record {match.record.key} is of this claim, but no cluster id is set, so it may "
            "be another cluster's. If it is this one's, set fn.crossplane.io/cluster-id to "
            "'default'; if not, set a cluster id of its own."
        )
        return fatal(Reason.CLUSTER_ID_REQUIRED, message)
    return None


def _lost(me: Identity, match: Match) -> Finding:
    """A record was there once. To go on as a new XR would create all of its resources again."""
    leftover = me.alias if match.alias else me.key
    message = (
        f"The store says that this XR's record is at {listed(match.leads)}, but there is none. "
        "Import an export that has it. If it was removed on purpose, run "
        f"{purge(key=str(leftover))}, and the resources are created anew."
    )
    return fatal(Reason.RECORD_MISSING, message)
