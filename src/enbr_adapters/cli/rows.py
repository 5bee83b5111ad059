"""A change in words, without the records that it is about."""

from collections.abc import Iterator

from attrs import frozen

from enbr_core.model.record import NO_ENTRY, Entry, Record
from enbr_core.model.wording import listed
from enbr_core.planner.records import marked_successor
from enbr_core.ports import Stored, Unreadable
from enbr_core.record_edits.change import Change, ObjectChange, RecordChange, Status, known_of


@frozen
class Row:
    """One key of a plan."""

    key: str
    status: Status
    #: As `RecordChange.skipped`.
    skipped: str = ""
    details: tuple[str, ...] = ()


def row_of(change: Change, *, list_new: bool = True) -> Row:
    """Describe a change. Without `list_new`, the names of a new record are left out."""
    if isinstance(change, ObjectChange):
        return Row(change.key, Status.CHANGED, change.skipped, tuple(change.detail.splitlines()))
    quiet = change.status is Status.UNTOUCHED or (change.status is Status.NEW and not list_new)
    details = filter(None, [change.remark, *(() if quiet else _details(change))])
    return Row(change.key, change.status, change.skipped, tuple(details))


def _details(change: RecordChange) -> Iterator[str]:
    before = known_of(change.before)
    after = change.after or Record()
    if isinstance(change.before, Unreadable):
        yield str(change.before.error)
    if change.after is None and marked_successor(before):
        yield f"an earlier copy of {marked_successor(before)}"
        return
    lines = [_entry(*difference) for difference in change.differences()]
    if change.status is Status.CHANGED and before.targets != after.targets:
        lines.append(f"points to {listed(after.targets)}")
    if change.after and marked_successor(before) != marked_successor(after):
        lines.append(f"superseded by {marked_successor(after) or 'nothing'}")
    if change.status is Status.CHANGED and not lines and isinstance(change.before, Stored):
        lines.append("the same names, with other history or owners")
    yield from lines


def _entry(resource: str, old: Entry, new: Entry) -> str:
    if new.moved_to and not old.moved_to:
        name = f"external name {old.external_name!r}, " if old.external_name else ""
        return f"- {resource}: {name}moved to {new.moved_to}"
    parts = []
    for label, was, now in (
        ("external name", old.external_name, new.external_name),
        ("name", old.resource_name, new.resource_name),
        ("nested XR", old.child_key, new.child_key),
        ("moved to", old.moved_to, new.moved_to),
    ):
        if was and not now and new != NO_ENTRY:
            parts.append(f"{label} {was!r} -> none")
        elif was != now:
            parts.append(f"{label} {' -> '.join(repr(name) for name in (was, now) if name)}")
    if sealed := _sealed(old, new):
        parts.append(f"sealed {listed(sealed)}")
    if old.kind and new.kind and new.unproven and (old.group, old.kind) != (new.group, new.kind):
        parts.append(f"kind {old.kind}.{old.group} -> {new.kind}.{new.group}")
    if new.creation and not old.creation:
        parts.append(f"creation began at {new.creation.began}")
    elif old.creation and not new.creation:
        parts.append(f"forgets the creation that began at {old.creation.began}")
    parts += filter(None, [_hold(old, new)])
    sign = "+" if old == NO_ENTRY else "-" if new == NO_ENTRY else "~"
    return f"{sign} {resource}: {', '.join(parts) or 'the same names'}"


def _hold(old: Entry, new: Entry) -> str:
    if new.unapproved:
        return "held until you approve it"
    if old.unapproved and new.external_name:
        return "approved"
    if new.unproven:
        return "held until its provider finds it"
    return "no longer held" if old.unproven and new.external_name else ""


def _sealed(old: Entry, new: Entry) -> list[str]:
    """The keys of a composed Secret, and the roles of owned ones, whose sealed values change."""
    keys = {*old.sealed, *new.sealed} if old.sealed != new.sealed else set()
    changed = (s for s in (*old.secrets, *new.secrets) if (s in old.secrets) != (s in new.secrets))
    return sorted(keys | {each.role for each in changed if each.tokens})
