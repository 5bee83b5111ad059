"""What a waiting object needs before it may go ahead: its name and Secrets, a hold, or time."""

from attrs import evolve

from enbr_core.admission.calls import (
    AdmissionResult,
    KindInfo,
    Routine,
    WebhookConfig,
    describe,
    with_store,
)
from enbr_core.admission.change import Change, annotation
from enbr_core.admission.claims import complete_claim
from enbr_core.admission.departure import still_deleting
from enbr_core.admission.held import hold_or_release, reason_to_hold
from enbr_core.admission.owned_resource import OwnedResource
from enbr_core.admission.owners import (
    UnverifiedError,
    locate,
    locate_composed,
    with_previous_key,
)
from enbr_core.admission.secrets import put_back, read_secrets
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Reason, fatal
from enbr_core.model.manifest import Manifest, controller_of
from enbr_core.model.plan import Edit, Hold, Plan
from enbr_core.model.ref import Ref
from enbr_core.planner.reconcile import preview_with_draft, reconcile

#: The webhook reads these from the XRs above each time. A copy on the object would never go.
_NOT_COPIED = (ann.HELD, *ann.HANDED_DOWN)


def arrive(
    item: Manifest, kind: KindInfo, config: WebhookConfig, *, write: bool = True
) -> Routine[AdmissionResult]:
    """Return the change that completes a new object, or the findings that stop it."""
    if kind.claim:
        return (yield from complete_claim(item, config))
    if kind.managed:
        return (yield from _complete((yield from locate(item, kind, config)), config, write=write))
    try:
        owned = yield from locate_composed(item, config, nested=True)
    except UnverifiedError as error:
        return AdmissionResult((fatal(Reason.OWNER_UNVERIFIED, str(error)),))
    return (
        (yield from _complete(owned, config, write=write))
        if owned and owned.key
        else AdmissionResult()
    )


def preview_arrival(item: Manifest, config: WebhookConfig) -> Routine[AdmissionResult]:
    """Say what `arrive` would do with an object that does not exist yet."""
    return (yield from arrive(item, (yield from describe(Ref.of(item))), config, write=False))


def _complete(
    owned: OwnedResource, config: WebhookConfig, *, write: bool
) -> Routine[AdmissionResult]:
    # A backup tool restores a composed resource with its name and without its owner.
    named = annotation(owned.item, ann.EXTERNAL_NAME) and not controller_of(owned.item)
    if owned.stray and not named:
        return AdmissionResult((fatal(Reason.OWNER_UNVERIFIED, owned.stray),))
    owned, blockers = yield from with_previous_key(owned, config.now)
    if blockers:
        return AdmissionResult(tuple(blockers))

    secrets = (yield from read_secrets(owned)) if write else None
    snapshot, settings = evolve(owned.arriving(), secrets=secrets), owned.settings
    plan, draft = yield from with_store(
        preview_with_draft(snapshot, settings, config.now), settings
    )
    if draft and (doomed := (yield from still_deleting(owned, draft))):
        return AdmissionResult((doomed,))
    if write and plan.writes and not (plan.fatal or owned.stray):
        steps = reconcile(snapshot, settings, config.now)
        plan = yield from with_store(steps, settings, owned.record_key)
    outcome = _outcome(owned, plan)
    if outcome.blockers:
        return outcome
    said = yield from put_back(owned.item, secrets, plan.edits.get(owned.key, Edit()))
    failure = AdmissionResult(tuple(said))
    return failure if failure.blockers else evolve(outcome, findings=(*outcome.findings, *said))


def _outcome(owned: OwnedResource, plan: Plan) -> AdmissionResult:
    # No XR owns a stray resource, so the lack of an entry says nothing about a restore.
    findings = [
        each
        for each in plan.findings
        if not (owned.stray and each.reason is Reason.RESTORE_INCOMPLETE)
    ]
    edit = plan.edits.get(owned.key, Edit())
    change = Change({n: v for n, v in edit.annotations.items() if n not in _NOT_COPIED})
    if not owned.nested:
        # `enbr set-id` puts a standalone object back with this hold, and the ID stated.
        unproven = Hold.UNPROVEN.value if annotation(owned.item, ann.HELD) == Hold.UNPROVEN else ""
        hold, said = hold_or_release(owned.item, reason_to_hold(edit) or unproven)
        change, findings = change | hold, findings + said
    outcome = AdmissionResult((*findings, *owned.remarks()), change.beyond(owned.item))
    return AdmissionResult(tuple(outcome.blockers)) if outcome.blockers else outcome
