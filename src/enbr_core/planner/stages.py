"""A snapshot's way through the planner. The stages only read: `reconcile` makes the writes."""

from attrs import evolve

from enbr_core.calls import Steps
from enbr_core.errors import CorruptRecordError, NewerFormatError
from enbr_core.model.finding import Reason, warning
from enbr_core.model.key import identify
from enbr_core.model.record import Entry, Record
from enbr_core.model.role import Role
from enbr_core.model.snapshot import Snapshot
from enbr_core.planner import nested, preserve_keys, renames
from enbr_core.planner.aws_tag_search import search_tags
from enbr_core.planner.backup import back_up
from enbr_core.planner.borrowed import borrowed_ids, give_up_borrowed
from enbr_core.planner.draft import Draft
from enbr_core.planner.find_record import Found, find_record, read_failure
from enbr_core.planner.gate import judge_creation
from enbr_core.planner.holds import hold_resources
from enbr_core.planner.mode import Mode
from enbr_core.planner.purge import purge
from enbr_core.planner.rebuild import decide_rebuild
from enbr_core.planner.recreation import handle_recreation
from enbr_core.planner.restore import restore
from enbr_core.planner.role import explain_role, read_role
from enbr_core.planner.sealing import seal_secrets
from enbr_core.planner.secret_risks import secret_risks
from enbr_core.planner.sources import check_unused_source
from enbr_core.planner.writes import check_size, plan_writes
from enbr_core.settings.resolve import Settings


def make_draft(snapshot: Snapshot, settings: Settings, now: str) -> Steps[Draft]:
    """Decide what to restore and what to write. A store that fails raises."""
    me, role = identify(snapshot.composite), (yield from read_role(settings))
    draft = Draft(me=me, snapshot=snapshot, settings=settings, role=role, now=now)
    if role in (Role.STANDBY, Role.UNREGISTERED):
        draft = draft.adding((yield from explain_role(role, settings)))
    if draft.mode is Mode.PURGE:
        return (yield from _purge(draft))
    if not draft.mode.restores:
        return draft
    if settings.store.scheme == "none":
        return (yield from _without_store(draft))

    draft = yield from _find_record(draft)
    is_complete = snapshot.settled and snapshot.observed and snapshot.source.whole
    if draft.found.blocked and not is_complete:
        # A record of its own would lift the block, and the next reconcile would create blind.
        return hold_resources(evolve(draft, writable=False))
    draft = handle_recreation(draft)
    draft = _follow_renames_and_back_up(draft)
    draft = yield from _note_nested_xrs(draft)
    draft = yield from _preserve_secrets(draft)
    draft = yield from _restore_names(draft)
    draft = judge_creation(draft)
    draft = yield from seal_secrets(draft)
    draft = _decide_for_live(draft, draft.record)
    draft = yield from _check_record(draft)
    draft = hold_resources(draft)
    return _plan_writes(draft)


def _purge(draft: Draft) -> Steps[Draft]:
    # Only the function removes a record, since it sees the whole XR as it is now.
    if not draft.snapshot.source.composed or draft.settings.store.scheme == "none":
        return evolve(draft, holds={})
    writes, findings = yield from purge(draft.me, draft.snapshot, draft.settings)
    # Resources created beside a record that should be gone would be stored on top of it.
    return evolve(draft.adding(findings), writes=writes, must_write=True, holds={})


def _find_record(draft: Draft) -> Steps[Draft]:
    try:
        found = yield from find_record(draft.me, draft.snapshot, draft.settings)
    except (CorruptRecordError, NewerFormatError) as error:
        if draft.mode is not Mode.STANDBY:
            raise
        # A standby holds its resources all the same.
        found = Found(findings=(read_failure(error, draft.settings),))
    writable = draft.mode.writes and not found.displaced
    return evolve(draft.adding(found.findings), found=found, record=found.record, writable=writable)


def _follow_renames_and_back_up(draft: Draft) -> Draft:
    record, snapshot, settings, now = draft.record, draft.snapshot, draft.settings, draft.now
    moves, findings = renames.declared_renames(snapshot, settings)
    moves, taken = renames.without_taken(moves, record, snapshot)
    moves = renames.named_after_xr(record, draft.found.source, snapshot) | moves
    # An object that is being renamed gives its names to its entry one last time, then no more.
    leaving = [
        old for old, new in moves.items() if old in snapshot.observed and new not in record.entries
    ]
    record, _ = back_up(record, snapshot, leaving, settings, now)
    record, moved = renames.apply_renames(record, moves)
    record, given_up = give_up_borrowed(record, snapshot, now)
    staying = snapshot.observed.keys() - moves.keys()
    record, stored = back_up(record, snapshot, staying, settings, now)
    draft = draft.adding([*findings, *taken, *moved, *given_up, *stored])
    return evolve(
        draft, record=record, borrowed=borrowed_ids(record, {*snapshot.desired, *snapshot.observed})
    )


def _note_nested_xrs(draft: Draft) -> Steps[Draft]:
    snapshot, waiting = nested.recognise_children(draft.record, draft.snapshot), False
    record = yield from nested.expect_children(
        draft.me, draft.record, snapshot, draft.settings, draft.now
    )
    if draft.writable:
        record, waiting, findings = yield from nested.record_children(
            record, snapshot, draft.settings
        )
        draft = draft.adding(findings)
    return evolve(draft, snapshot=snapshot, record=record, unfinished=waiting)


def _preserve_secrets(draft: Draft) -> Steps[Draft]:
    if not draft.snapshot.source.composed:
        return draft
    kept = yield from preserve_keys.preserve(
        draft.record, draft.me.alias, draft.snapshot, draft.settings, seal=draft.writable
    )
    draft = draft.adding(kept.findings, kept.edits)
    return evolve(draft, record=kept.record, unfinished=draft.unfinished or kept.retry)


def _restore_names(draft: Draft) -> Steps[Draft]:
    if draft.snapshot.source.current:
        tagged = yield from search_tags(draft.record, draft.snapshot, draft.settings)
        draft = restore(draft.adding(tagged.findings, tagged.edits), tagged.names)
    else:
        draft = restore(draft, {})
    told = nested.introduce_children(draft.me, draft.record, draft.found.source, draft.snapshot)
    return draft.adding((), told)


def _decide_for_live(draft: Draft, record: Record) -> Draft:
    """Add what a rebuild would do to each resource that exists, unless it gets its name now."""
    if not draft.snapshot.observed:
        return draft
    decisions = decide_rebuild(draft.snapshot, record, draft.settings)
    decisions |= {key: each for key, each in draft.decisions.items() if each.name}
    findings = (each.finding for key, each in decisions.items() if draft.snapshot.live(key))
    risks = (each for each in findings if each and (each.unsafe or each.accepted))
    draft = draft.adding([*risks, *secret_risks(draft)])
    return evolve(draft, decisions={**draft.decisions, **decisions})


def _check_record(draft: Draft) -> Steps[Draft]:
    draft = draft.adding(check_size(draft))
    if draft.found.from_named_source or not draft.found.source:
        return draft
    unused = check_unused_source(draft.me, draft.record, draft.snapshot, draft.settings)
    return draft.adding((yield from unused))


def _plan_writes(draft: Draft) -> Draft:
    # What is observed is still worth saving, but a source that proved wrong must not be copied.
    if draft.stopped and draft.found.source not in ("", str(draft.me.key)):
        return evolve(draft, writable=False)
    return evolve(draft, writes=plan_writes(draft)) if draft.writable else draft


def _without_store(draft: Draft) -> Steps[Draft]:
    """With the store `none`, AWS tags hold the IDs. `keep_tags` says where they cannot."""
    snapshot = draft.snapshot
    _, findings = renames.declared_renames(snapshot, draft.settings)
    findings += [
        warning(Reason.SECRET_NOT_SEALED, f"Secret {key!r} needs a store to be preserved.", key)
        for key, desired in snapshot.desired.items()
        if preserve_keys.preserves(desired)
    ]
    draft = yield from _restore_names(draft.adding(findings))
    in_tags = {
        key: Entry(external_name=observed.known_name, resource_name=observed.name)
        for key, desired in snapshot.desired.items()
        if (observed := snapshot.live(key)) and not desired.external_name
    }
    return hold_resources(_decide_for_live(draft, Record(entries=in_tags)))
