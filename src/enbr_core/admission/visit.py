"""The one routine that brings a live object into line. A hint calls it at once, the sweep for all.

the object                         gets
---------------------------------  -----------------------------------------------------------
is waiting                         what `arrival` says, and goes ahead unless that stops it
is any other XR                    a visit to each of its resources
is being given another ID          the next step of `renewal`
is any other managed resource      its names and Secrets stored or restored, and a hold or none
"""

from attrs import evolve

from enbr_core.admission import renewal
from enbr_core.admission.arrival import arrive
from enbr_core.admission.backup import PASSING, back_up
from enbr_core.admission.calls import (
    AdmissionResult,
    ApplyObject,
    Describe,
    KindInfo,
    PatchObject,
    ReadObject,
    Revisit,
    Routine,
    WebhookConfig,
    cluster_failure,
    describe,
)
from enbr_core.admission.change import (
    Change,
    annotation,
    changed,
    conditional_patch,
    version_of,
)
from enbr_core.admission.departure import expect_successor, is_dying, store_orphan
from enbr_core.admission.held import hold_or_release, is_held, is_held_by_function, reason_to_hold
from enbr_core.admission.local import local_mark
from enbr_core.admission.owned_resource import OwnedResource, as_stray, is_deleting
from enbr_core.admission.owners import locate
from enbr_core.admission.review import public_reasons
from enbr_core.admission.secrets import put_back, read_secrets
from enbr_core.admission.waiting import going_ahead, is_waiting
from enbr_core.errors import ConflictError, EnbrError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import CHANGES, Finding, Reason, Severity, normal, note, warning
from enbr_core.model.manifest import Manifest, condition_of, controller_of, read_resource, text_at
from enbr_core.model.owners import resources_of
from enbr_core.model.plan import Edit, Hold
from enbr_core.model.ref import Ref
from enbr_core.settings.sources import NO_XR
from enbr_core.settings.validate import Scope

#: These are true only once the object has been patched.
_PATCHED = frozenset({Reason.RESTORED, Reason.HELD, Reason.RELEASED})
_DOUBTS = (
    Reason.SOURCE_OUT_OF_REACH,
    Reason.SOURCE_MISSING,
    Reason.RECORD_MISSING,
    Reason.AMBIGUOUS_RECORDS,
    Reason.CLUSTER_ID_REQUIRED,
    Reason.KIND_MISMATCH,
    Reason.ENTRY_MOVED,
)
#: With one of these, a new object might be stopped, or never be composed.
_UNPLACED = (*PASSING, *_DOUBTS, Reason.OWNER_UNVERIFIED, Reason.IDENTITY_UNKNOWN)
#: After values are put back, it takes another visit to seal the rest of their Secret.
_WORTH_A_RETRY = (
    *PASSING,
    Reason.SECRET_NOT_SEALED,
    Reason.SECRET_NOT_RESTORED,
    Reason.SECRET_RESTORED,
)
_OUTLIVED = note(Reason.HOLD_OUTLIVED, "It is still held, although the reason for that is gone.")


def inspect(item: Manifest, config: WebhookConfig) -> Routine[AdmissionResult]:
    """Say whether a listed object needs a visit. This writes nothing, so it may read caches."""
    kind = yield from describe(Ref.of(item))
    if is_waiting(item) or renewal.is_renewing(item):
        return AdmissionResult(later=(Revisit(Ref.of(item)),))
    if not kind.managed:
        return AdmissionResult()
    outcome, due = yield from _plan(item, kind, config, write=False)
    findings = tuple(each for each in outcome.findings if each.reason not in CHANGES | _PATCHED)
    return AdmissionResult(findings, later=(due,) if due else ())


def visit(task: Revisit, config: WebhookConfig) -> Routine[AdmissionResult]:
    """Read an object afresh, and do what it needs."""
    kind: KindInfo | None = yield Describe(task.ref.group, task.ref.kind)
    if kind is None or not (kind.managed or kind.composite or kind.claim):
        return AdmissionResult()
    item: Manifest | None = yield ReadObject(task.ref)
    # A hint comes before etcd has the change, and the request may yet be rejected.
    is_early = version_of(item) == task.version and not config.is_past(task.deadline)
    outcome = (yield from _bring_into_line(item, kind, task, config)) if item else AdmissionResult()
    later = (*outcome.later, task) if is_early and task not in outcome.later else outcome.later
    return evolve(outcome, later=later, about=item or {})


def _bring_into_line(
    item: Manifest, kind: KindInfo, task: Revisit, config: WebhookConfig
) -> Routine[AdmissionResult]:
    if is_waiting(item):
        return (yield from _patch(item, (yield from _end_wait(item, kind, config)), task))
    if not kind.managed:
        below = resources_of(item) if task.levels else {}
        return AdmissionResult(later=tuple(Revisit(each, task.levels - 1) for each in below))
    if renewal.is_renewing(item):
        return (yield from _renew(item))
    outcome, _ = yield from _plan(item, kind, config, write=True)
    if not _has_replaced_id(item, outcome):
        return (yield from _patch(item, outcome, task))
    failures = yield from expect_successor(item, config)
    return AdmissionResult(failures, later=(task,)) if failures else (yield from _renew(item))


def _end_wait(item: Manifest, kind: KindInfo, config: WebhookConfig) -> Routine[AdmissionResult]:
    mark = yield from local_mark(item)
    outcome = yield from arrive(changed(item, mark.change), kind, config)
    if reasons := public_reasons(outcome):
        return evolve(outcome, change=Change({ann.WAITING: reasons[0].value}).beyond(item))
    return evolve(
        outcome, change=mark.change | outcome.change | going_ahead(item), later=mark.later
    )


def _patch(item: Manifest, outcome: AdmissionResult, task: Revisit) -> Routine[AdmissionResult]:
    """Make the outcome's change, and come back to whatever is left undone."""
    if outcome.change:
        patch = conditional_patch(item, outcome.change)
        try:
            yield PatchObject(task.ref, text_at(item, "apiVersion"), patch)
        except EnbrError as error:
            said = [each for each in outcome.findings if each.reason not in _PATCHED]
            if any(each.reason is Reason.RELEASED for each in outcome.findings):
                said.append(_OUTLIVED)
            if not isinstance(error, ConflictError):
                said.append(cluster_failure(error))
            return AdmissionResult(tuple(said), later=(task,))
    is_unfinished = (
        outcome.later
        or is_waiting(changed(item, outcome.change))
        or any(each.reason in _WORTH_A_RETRY for each in outcome.findings)
        # Until now, the function may have taken the name out again for being out of its scope.
        or ann.BACKUP_SCOPE in outcome.change.annotations
    )
    return AdmissionResult(outcome.findings, later=(task,) if is_unfinished else ())


def _plan(
    item: Manifest, kind: KindInfo, config: WebhookConfig, *, write: bool
) -> Routine[tuple[AdmissionResult, Revisit | None]]:
    """Return what a managed resource needs, and the visit that is due if this writes nothing."""
    try:
        mark = yield from local_mark(item)
        owned = yield from locate(changed(item, mark.change), kind, config)
        remarks = [] if is_deleting(item) else owned.remarks()
        is_orphan = bool(owned.stray) and not is_dying(item) and read_resource(item).creation_begun
        if is_orphan and write:
            remarks += yield from store_orphan(item, config)
    except EnbrError as error:  # A standby holds it all the same.
        mark, remarks, is_orphan = AdmissionResult(), [cluster_failure(error)], False
        owned = as_stray(item, kind, config, str(error))

    # The ID of a resource that is dying may have moved to history a moment ago.
    stores = not (owned.stray or is_dying(item))
    try:
        secrets = yield from read_secrets(owned)
    except EnbrError as error:  # Its names are stored all the same.
        secrets = None
        remarks.append(warning(Reason.SECRET_NOT_SEALED, f"Could not read its Secrets. {error}"))
    plans, findings = yield from back_up(owned, config, write=write and stores, secrets=secrets)
    edit = plans[0].edits.get(owned.key, Edit())
    if write:
        remarks += yield from put_back(item, secrets, edit)

    is_live = stores and not is_deleting(item)
    name = _name_to_restore(item, edit) if is_live else Change()
    why = reason_to_hold(edit)
    if name and owned.shared:  # A tenant may have edited its key, to get another's name.
        name, why = Change(), why or Hold.OTHER_NAME.value
    if not why and is_held(item) and not _may_release(owned, findings):
        why = annotation(item, ann.HELD)
    if not why and owned.settings.problems:
        why = yield from _why_held_by_default(item, kind, config)
    hold, said = hold_or_release(item, why)
    is_known = not any(each.reason in PASSING for each in findings)
    if not why and is_known and _is_still_held_by_function(item):
        said.append(_OUTLIVED)

    change = mark.change | name | hold | (_marks(owned, edit) if is_live else Change())
    true = [
        each
        for each in findings
        if each.reason in PASSING or (stores and (name or each.reason is not Reason.RESTORED))
    ]
    outcome = AdmissionResult((*true, *said, *remarks), change.beyond(item), mark.later)
    if outcome.change or edit.secrets or _has_replaced_id(item, outcome):
        return outcome, Revisit(Ref.of(item))
    is_behind = is_orphan or (stores and any(plan.writes for plan in plans))
    return outcome, Revisit(Ref.of(item), only_stores=True) if is_behind else None


def _name_to_restore(item: Manifest, edit: Edit) -> Change:
    """The planner's other annotations only keep or track what is there, and are left out."""
    if edit.annotations.get(ann.EXTERNAL_NAME, "") in ("", annotation(item, ann.EXTERNAL_NAME)):
        return Change()
    return Change({name: value for name, value in edit.annotations.items() if name != ann.HELD})


def _marks(owned: OwnedResource, edit: Edit) -> Change:
    marks = {}
    # The guard has no store, so it needs this to keep the name when the policies widen.
    if name := edit.annotations.get(ann.OWNED_EXTERNAL_NAME):
        marks[ann.OWNED_EXTERNAL_NAME] = name
    # This has a step with a narrower scope keep the name of a resource that is older than enbr.
    is_tracked = annotation(owned.item, ann.STORED_RESOURCE_NAME)
    if is_tracked and owned.composed and owned.settings.enabled:
        marks[ann.BACKUP_SCOPE] = Scope.ALL.value
    return Change(marks)


def _is_still_held_by_function(item: Manifest) -> bool:
    """Whether the function still holds it for a reason that the webhook would know of."""
    shared_reasons = (Hold.STANDBY, Hold.OBSERVE_ONLY, Hold.UNAPPROVED)
    return annotation(item, ann.HELD) in shared_reasons and is_held_by_function(item)


def _why_held_by_default(item: Manifest, kind: KindInfo, config: WebhookConfig) -> Routine[str]:
    """An annotation that is not valid must not keep a resource out of a standby's hold."""
    owned = evolve(as_stray(item, kind, config, ""), settings=config.settings(NO_XR))
    plans, _ = yield from back_up(owned, config, write=False)
    return reason_to_hold(plans[0].edits.get(owned.key, Edit()))


def _may_release(owned: OwnedResource, findings: list[Finding]) -> bool:
    """Whether it is certain that no hold applies."""
    item = owned.item
    # It was deleted on the understanding that nothing would be deleted in the cloud.
    if is_deleting(item) or any(level.settings.problems for level in owned.lineage()):
        return False
    # If its XR held it for observe-only and is gone, garbage collection may be about to delete
    # the object, and without the hold its cloud resource would go too.
    if owned.stray:
        return annotation(item, ann.HELD) == Hold.STANDBY and not controller_of(item)
    # With no name, it would be created, although its record may have one that could not be used.
    doubts = () if annotation(item, ann.EXTERNAL_NAME) else _DOUBTS
    return not any(each.severity is Severity.FATAL or each.reason in doubts for each in findings)


def _has_replaced_id(item: Manifest, outcome: AdmissionResult) -> bool:
    """Whether a held object has an ID that the store has since replaced, and none of its own."""
    reasons = {finding.reason for finding in outcome.findings}
    is_outdated = Reason.NAME_OUTDATED in reasons and reasons.isdisjoint(_UNPLACED)
    is_at_rest = not (is_deleting(item) or annotation(item, ann.PAUSED) == "true")
    if not (is_held(item) and is_outdated and is_at_rest):
        return False
    live = read_resource(item)
    is_restored = ann.EXTERNAL_NAME_RESTORED in live.annotations and not live.creation_begun
    is_ours = live.annotations.get(ann.STORED_EXTERNAL_NAME) == live.external_name
    is_dead = condition_of(item, "Ready").get("reason") == "Creating"
    return (is_restored and is_ours) or (is_dead and not live.creation_incomplete)


def _renew(item: Manifest) -> Routine[AdmissionResult]:
    """Take the next step of `renewal`. The new object gets the stored ID when it arrives."""
    again = AdmissionResult(later=(Revisit(Ref.of(item)),))
    try:
        for request in renewal.next_requests(item, renewal.BY_WEBHOOK):  # noqa: UP028
            yield request  # `yield from` would send the answers to a list.
    except ConflictError:
        return again
    if not is_deleting(item) or renewal.waits_for(item):
        return again
    message = "Its stored ID has changed, so it was deleted to come back anew. Its Secrets stay."
    if not annotation(item, ann.RESOURCE_KEY):
        try:
            yield ApplyObject(*renewal.successor(item, {}))
        except EnbrError as error:
            message += f" It could not be put back, so Git must apply it again. {error}"
            return AdmissionResult((warning(Reason.NAME_OUTDATED, message),))
    return AdmissionResult((normal(Reason.RESTORED, message),))
