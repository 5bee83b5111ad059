"""Turning a store check into a plan. Every path ends here, so names in use are kept."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter

from attrs import evolve

from enbr_core.model.annotations import ACCEPT, PREFIX
from enbr_core.model.finding import ACCEPTABLE, Finding, Reason, Severity, note, warning
from enbr_core.model.plan import Condition, Edit, Plan, StoreCheck, combine
from enbr_core.model.snapshot import NOTHING, Snapshot
from enbr_core.model.wording import listed, quoted, shortened
from enbr_core.planner.aws_tags import keep_tags
from enbr_core.planner.holds import hold_edits, withhold_for_holds
from enbr_core.planner.keep_in_use import keep_in_use
from enbr_core.planner.mode import Mode, mode_of
from enbr_core.planner.nested import hand_down
from enbr_core.planner.preserve_keys import keep_values
from enbr_core.settings import validate
from enbr_core.settings.resolve import Settings

#: A condition is written to the XR's status, so it must stay small however many resources fail.
_SHOWN, _CONDITION_BYTES = 3, 1500
#: The order of findings. Their own comparison builds these tuples anew for each pair.
_ORDER = attrgetter("severity", "reason", "message", "resource")
_RANK = {reason: rank for rank, reason in enumerate(Reason)}
_HOOK_FAILED = note(Reason.HOOK_FAILED, "Nothing is stored or restored while a hook fails.")


def make_plan(
    snapshot: Snapshot,
    settings: Settings,
    store_check: StoreCheck,
    restores: Mapping[str, Edit] = NOTHING,
) -> Plan:
    mode = mode_of(settings, store_check.role)
    edits, findings = keep_in_use(snapshot, settings, store_check)
    tag_edits, tag_findings = keep_tags(snapshot, settings, mode)
    holds = hold_edits(snapshot, settings, store_check.holds)
    layers = (
        holds,
        tag_edits,
        hand_down(snapshot, settings),
        keep_values(snapshot),
        restores,
    )
    if any(layers):
        edits = combine(edits, *layers)
    findings = [
        *store_check.findings,
        *findings,
        *tag_findings,
        *_on_purge(settings, mode),
        *_on_lock(settings),
        *_on_accept(snapshot, settings),
    ]
    findings = [_accepting(finding, snapshot, settings) for finding in findings]
    stops = holds and any(finding.severity is Severity.FATAL for finding in findings)
    withheld = withhold_for_holds(snapshot, edits) if stops else frozenset()
    said = _judged(findings, snapshot, withheld)
    return Plan(
        edits={k: edits[k] for k in edits if k not in withheld} if withheld else edits,
        findings=said,
        condition=_condition(said, store_check.summary),
        role=store_check.role,
        withheld=withheld,
    )


def with_findings(plan: Plan, hooks: Sequence[Finding], snapshot: Snapshot) -> Plan:
    """Add what went wrong in the hooks, to a plan that is fresh or from the cache."""
    if not hooks:
        return plan
    # A hook that only warns has left desired state as it was meant.
    failed = any(each.severity is Severity.FATAL for each in hooks)
    said = [evolve(each, unsafe=each.severity is Severity.FATAL) for each in hooks]
    if not failed:
        return evolve(plan, findings=_judged([*plan.findings, *said], snapshot))
    findings = _judged([*plan.findings, *said, _HOOK_FAILED], snapshot)
    condition = _condition(
        tuple(each for each in findings if each.reason is Reason.HOOK_FAILED), ""
    )
    return evolve(plan, findings=findings, condition=condition)


def _judged(
    findings: Iterable[Finding], snapshot: Snapshot, withheld: Collection[str] = ()
) -> tuple[Finding, ...]:
    """Sort findings. Nothing is fatal to an XR that is not about to create anything."""
    said = {f for f in findings if not (f.resource in withheld and f.reason is Reason.RESTORED)}
    blockers = {finding for finding in said if finding.severity is Severity.FATAL}
    if blockers and (withheld or snapshot.settled):
        said = said - blockers | {evolve(item, severity=Severity.WARNING) for item in blockers}
    elif blockers:  # Crossplane applies nothing after a fatal result.
        said = {finding for finding in said if finding.reason is not Reason.RESTORED}
    return tuple(sorted(said, key=_ORDER))


def _on_purge(settings: Settings, mode: Mode) -> list[Finding]:
    is_obeyed = settings.purging and mode is not Mode.STANDBY
    if not settings.purge or is_obeyed or settings.purge.lower() in validate.OFF:
        return []
    if settings.purge not in validate.ON:
        why = f"{settings.purge!r} is not exactly one of {', '.join(validate.ON)}"
    elif not settings.enabled:
        why = "enable-external-store is off"
    else:
        why = "restore-only is on, for this XR or for all"
    message = f"Nothing was purged, because {why}. Change that, or remove purge-external-store."
    return [warning(Reason.PURGE_IGNORED, message)]


def _accepting(finding: Finding, snapshot: Snapshot, settings: Settings) -> Finding:
    if not finding.unsafe:
        return finding
    sides = (snapshot.desired.get(finding.resource), snapshot.observed.get(finding.resource))
    return finding.accepting(settings.accepted.union(*(each.accepted for each in sides if each)))


def _on_accept(snapshot: Snapshot, settings: Settings) -> list[Finding]:
    resources = (*snapshot.desired.values(), *snapshot.observed.values())
    codes = settings.accepted.union(*(r.accepted for r in resources if ACCEPT in r.annotations))
    return check_accepted(codes)


def check_accepted(codes: frozenset[str]) -> list[Finding]:
    """Name the codes in `accept` annotations that accept nothing."""
    if not (ignored := codes - ACCEPTABLE):
        return []
    message = f"{ACCEPT} takes only the codes of risks, so it ignores {quoted(sorted(ignored))}."
    remedy = "Check the spelling. A stop, a hold or an outage cannot be accepted."
    return [warning(Reason.ACCEPT_IGNORED, message, remedy=remedy)]


def _on_lock(settings: Settings) -> list[Finding]:
    if not settings.overruled:
        return []
    message = (
        f"enbr ignores {listed(PREFIX + name for name in settings.overruled)}, because "
        "lock-settings is on. Remove that from the XR. If its record is in another store or "
        "under another cluster id, set those in the step's input."
    )
    return [warning(Reason.SETTING_LOCKED, message)]


def _condition(findings: tuple[Finding, ...], summary: str) -> Condition:
    risks = [finding for finding in findings if finding.unsafe]
    if not risks:
        return Condition(True, "Protected", summary)
    risks.sort(key=lambda risk: (risk.severity < Severity.FATAL, _RANK[risk.reason]))
    parts = list(dict.fromkeys(map(str, risks)))
    if len(parts) > _SHOWN:
        parts[_SHOWN:] = [f"Further problems: {len(parts) - _SHOWN}."]
    return Condition(
        False,
        risks[0].reason.value,
        shortened(" ".join([*parts, summary]).strip(), _CONDITION_BYTES),
    )
