"""One reconcile: read, decide, write, and decide again if someone else wrote first."""

from collections.abc import Collection, Iterator, Sequence

from attrs import evolve

from enbr_core.calls import Steps
from enbr_core.errors import (
    ConflictError,
    EnbrError,
    RecordTooLargeError,
)
from enbr_core.model.decision import Decision, Outcome
from enbr_core.model.finding import CHANGES, Finding, Reason, Severity, fatal, note, warning
from enbr_core.model.plan import Plan, StoreCheck
from enbr_core.model.record import NO_ENTRY
from enbr_core.model.role import Role
from enbr_core.model.snapshot import Snapshot
from enbr_core.model.wording import quoted
from enbr_core.planner import scope
from enbr_core.planner.backup import changes_policy
from enbr_core.planner.draft import Draft
from enbr_core.planner.find_record import read_failure
from enbr_core.planner.holds import holds_without_record
from enbr_core.planner.mode import Mode, mode_of
from enbr_core.planner.result import make_plan, with_findings
from enbr_core.planner.stages import make_draft
from enbr_core.planner.tracking_annotations import changed_tracking
from enbr_core.settings.resolve import Settings

ATTEMPTS = 6

_OFF = note(
    Reason.NOT_ENABLED,
    "Nothing is backed up.",
    remedy="Set enabled: true in the step's input or, if that does not say, "
    "annotate the XR in Git with fn.crossplane.io/enable-external-store: 'true'.",
)
_PURGING = note(Reason.PURGING, "Nothing is stored or restored while purge-external-store is set.")
_NOT_DURABLE = "The mock store is in memory, so it is not durable. Use it only in tests."


def reconcile(
    snapshot: Snapshot, settings: Settings, now: str, hooks: Sequence[Finding] = ()
) -> Steps[Plan]:
    """Plan for one XR and carry out the writes. `now` is RFC 3339.

    `hooks` is what went wrong in the hooks that have shaped the desired resources.
    """
    plan = yield from _without_record(snapshot, settings)
    if plan is None and any(finding.severity is Severity.FATAL for finding in hooks):
        # Desired state is not as it was meant, and could cost an entry its sealed values.
        plan = make_plan(snapshot, settings, StoreCheck())
    plan = plan or (yield from _carried_out(snapshot, settings, now))
    return with_findings(plan, hooks, snapshot)


def _carried_out(snapshot: Snapshot, settings: Settings, now: str) -> Steps[Plan]:
    changes: tuple[Finding, ...] = ()
    for attempt in range(1, ATTEMPTS + 1):
        try:
            draft = yield from make_draft(snapshot, settings, now)
        except EnbrError as error:
            return failed(snapshot, settings, read_failure(error, settings))
        try:
            for write in draft.writes:  # noqa: UP028  # A tuple cannot take the answers.
                yield write
        except EnbrError as error:
            if isinstance(error, ConflictError) and attempt < ATTEMPTS:
                changes = tuple(item for item in draft.findings if item.reason in CHANGES)
                continue
            return _unsaved(draft, error)
        break
    if not draft.writes:  # The conflict was with this very write, whose reply had been lost.
        draft = evolve(draft, findings=(*draft.findings, *changes))
    return _finish(draft)


def preview(snapshot: Snapshot, settings: Settings, now: str) -> Steps[Plan]:
    """Return the plan that `reconcile` would carry out, and write nothing."""
    plan, _ = yield from preview_with_draft(snapshot, settings, now)
    return plan


def preview_with_draft(
    snapshot: Snapshot, settings: Settings, now: str
) -> Steps[tuple[Plan, Draft | None]]:
    """Also return the draft behind the plan, if the store was read."""
    if plan := (yield from _without_record(snapshot, settings)):
        return plan, None
    try:
        draft = yield from make_draft(snapshot, settings, now)
    except EnbrError as error:
        return failed(snapshot, settings, read_failure(error, settings)), None
    return _finish(draft), draft


def _without_record(snapshot: Snapshot, settings: Settings) -> Steps[Plan | None]:
    """Return the plan for an XR that is off or set up wrongly, and None for any other."""
    xr, problems = snapshot.composite, settings.problems
    if settings.enabled and not (xr.api_version and xr.kind and xr.name):
        problems += ("The request has no XR with a kind and name. Use this step in a Composition.",)
    if mode_of(settings, Role.NONE) is not Mode.OFF and not problems:
        return None
    finding = fatal(Reason.INVALID_SETTINGS, " ".join(problems)) if problems else _OFF
    holds = yield from holds_without_record(snapshot, settings)
    return make_plan(snapshot, settings, StoreCheck((finding,), holds=holds))


def failed(snapshot: Snapshot, settings: Settings, finding: Finding) -> Plan:
    """The plan when the store cannot be used: create nothing, and keep what is in use."""
    return make_plan(snapshot, settings, StoreCheck((finding,)))


def _unsaved(draft: Draft, error: EnbrError) -> Plan:
    """The store was read, so nothing is created blind: restores go ahead, with a warning."""
    settings = draft.settings
    message = f"Could not write to the store {settings.store}. {error}"
    too_large = isinstance(error, RecordTooLargeError)
    reason = Reason.RECORD_TOO_LARGE if too_large else Reason.BACKUP_FAILED
    failure = fatal(reason, message) if draft.must_write else warning(reason, message)
    untrue = {*CHANGES, Reason.RECORD_NEARLY_FULL} if too_large else CHANGES
    findings = (*(item for item in draft.findings if item.reason not in untrue), failure)
    draft = evolve(draft, writable=False, writes=(), findings=findings, unfinished=True)
    return _finish(draft)


def _finish(draft: Draft) -> Plan:
    snapshot, settings, now = draft.snapshot, draft.settings, draft.now
    findings = list(_reported(draft, snapshot, settings))
    held = draft.record if draft.writable else draft.found.record
    tracking = changed_tracking(held, snapshot, settings, now, saved=draft.writable)
    summary = _summary(draft, snapshot, settings)
    lasting = tuple(item for item in findings if _lasts(item))
    findings += _explain_rest(snapshot, {item.resource for item in findings})
    borrowed = draft.borrowed if draft.mode.restores and not draft.found.blocked else None
    check = StoreCheck(tuple(findings), summary, tracking, draft.holds, borrowed, draft.role)
    plan = make_plan(snapshot, settings, check, draft.restores)
    repeatable = snapshot.settled and not _more_to_do(draft, snapshot, settings)
    store_check = evolve(check, findings=lasting) if repeatable else None
    return evolve(plan, writes=draft.writes, store_check=store_check, decisions=_decided(draft))


def _decided(draft: Draft) -> dict[str, Decision]:
    """Give each decision its hold. One stop keeps every new resource of the XR from being made."""
    stop = max(draft.findings) if draft.stopped else None
    decisions, holds = {}, draft.holds or {}
    for key, decision in draft.decisions.items():
        if stop and decision.outcome is not Outcome.STOPPED and not draft.snapshot.live(key):
            decision = Decision(Outcome.STOPPED, finding=stop)
        elif decision.hold is not holds.get(key):
            decision = evolve(decision, hold=holds.get(key))
        decisions[key] = decision
    return decisions


def _explain_rest(snapshot: Snapshot, explained: Collection[str]) -> Iterator[Finding]:
    """Give a reason for each resource that nothing else was said about."""
    for key in {*snapshot.desired, *snapshot.observed}.difference(explained):
        why = "has no name left to store" if key in snapshot.observed else "needs no stored name"
        yield note(Reason.NOTHING_TO_RESTORE, f"Resource {key!r} {why}.", key)


def _lasts(finding: Finding) -> bool:
    if finding.reason is Reason.STORE_NOT_DURABLE:
        return finding.severity is Severity.NOTE
    return finding.reason not in CHANGES


def _reported(draft: Draft, snapshot: Snapshot, settings: Settings) -> Iterator[Finding]:
    """Leave out the changes that were not made, and add what is true of the whole XR."""
    behind = sorted({f.resource for f in draft.findings if f.reason is Reason.BACKED_UP})
    for finding in draft.findings:
        if draft.writable or draft.mode is Mode.PURGE or finding.reason not in CHANGES:
            yield finding
    if draft.mode.stops_creation and behind:
        message = f"{draft.mode.why_it_stops}, so the names of {quoted(behind)} are not stored."
        yield note(Reason.RESTORE_ONLY, message)
    if draft.mode is Mode.PURGE:
        yield _PURGING
    if settings.store.scheme == "memory":
        yield note(Reason.STORE_NOT_DURABLE, _NOT_DURABLE)
        if draft.writes or not snapshot.settled:
            yield warning(Reason.STORE_NOT_DURABLE, _NOT_DURABLE)


def _more_to_do(draft: Draft, snapshot: Snapshot, settings: Settings) -> bool:
    """Whether the next reconcile could decide otherwise, although the XR has not changed."""
    if draft.unfinished or draft.restores or (draft.writes and draft.found.findings):
        return True
    # A policy change waits for the resource to be tracked, which this reconcile brings about.
    return (
        draft.writable
        and snapshot.source.current
        and any(
            (entry := draft.record.entries.get(key, NO_ENTRY)).external_name
            and not observed.tracked
            and changes_policy(entry, scope.policies_of(snapshot.desired[key], observed), settings)
            for key, observed in snapshot.observed.items()
            if key in snapshot.desired
        )
    )


def _summary(draft: Draft, snapshot: Snapshot, settings: Settings) -> str:
    if not draft.mode.restores:
        return ""
    if settings.store.scheme == "none":
        return "External names are kept in AWS tags only."
    held = (draft.record if draft.writable else draft.found.record).entries
    keys = {*snapshot.observed, *snapshot.desired}
    stored = sum(1 for key in keys if key in held and held[key].external_name)
    summary = f"External names in the store: {stored}."
    if left_out := sum(1 for item in draft.findings if item.reason is Reason.OUT_OF_SCOPE):
        summary += f" Left out by backup scope 'orphaned': {left_out}."
    return summary
