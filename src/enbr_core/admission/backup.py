"""The webhook's writes to the store. They are made from objects that it has read itself."""

from collections.abc import Callable

from attrs import evolve

from enbr_core.admission.calls import Routine, WebhookConfig, with_store
from enbr_core.admission.owned_resource import OwnedResource
from enbr_core.admission.owners import with_previous_key
from enbr_core.calls import Steps
from enbr_core.errors import ConflictError, EnbrError
from enbr_core.model.finding import Finding, Reason, warning
from enbr_core.model.key import identify
from enbr_core.model.plan import Plan, Put
from enbr_core.model.record import Creation, Record
from enbr_core.model.secrets import LiveSecrets
from enbr_core.model.snapshot import Composite
from enbr_core.planner.mode import mode_of
from enbr_core.planner.reconcile import ATTEMPTS, preview, reconcile
from enbr_core.planner.records import follow_child
from enbr_core.planner.role import read_role
from enbr_core.settings.resolve import Settings

#: Trouble that may pass by itself, so that the same work is worth trying again.
PASSING = (Reason.STORE_UNAVAILABLE, Reason.BACKUP_FAILED, Reason.CLUSTER_UNAVAILABLE)


def back_up(
    owned: OwnedResource,
    config: WebhookConfig,
    *,
    write: bool = True,
    creation: Creation | None = None,
    secrets: LiveSecrets | None = None,
) -> Routine[tuple[list[Plan], list[Finding]]]:
    """Store a resource's names, and then in each XR above it the way to the record below.

    Return a plan for each level that was reached, and all that is worth saying.
    """
    plans: list[Plan] = []
    findings: list[Finding] = []
    for each in owned.lineage():
        if not each.key or any(finding.reason in PASSING for finding in findings):
            break
        level, blockers = yield from with_previous_key(each, config.now)
        # A record of its own would hide the one that its parent could not name.
        writes = write and not blockers
        snapshot = level.live() if level.nested else evolve(level.live(creation), secrets=secrets)
        steps = (reconcile if writes else preview)(snapshot, level.settings, config.now)
        plan = yield from with_store(steps, level.settings, level.record_key if writes else "")
        plans.append(plan)
        findings += [*blockers, *plan.findings]
        if blockers:
            break
    return plans, findings


def edit_entry(
    xr: Composite, settings: Settings, edit: Callable[[Record], Record]
) -> Routine[tuple[Finding, ...]]:
    """Change a record that an XR has written, even if that XR is gone. Return any failure."""
    if settings.problems or not settings.enabled:
        return ()
    try:
        yield from with_store(_edit(xr, settings, edit), settings, str(identify(xr).key))
    except EnbrError as error:
        message = f"Could not write to the store {settings.store}. {error}"
        return (warning(Reason.BACKUP_FAILED, message),)
    return ()


def _edit(xr: Composite, settings: Settings, edit: Callable[[Record], Record]) -> Steps[None]:
    if not mode_of(settings, (yield from read_role(settings))).writes:
        return
    for attempt in range(1, ATTEMPTS + 1):
        stored = yield from follow_child(identify(xr).key)
        if stored is None or xr.uid not in stored.record.owners:
            return
        if (edited := edit(stored.record)) == stored.record:
            return
        try:
            yield Put(stored.key, edited, stored.revision)
        except ConflictError:
            if attempt == ATTEMPTS:
                raise
        else:
            return
