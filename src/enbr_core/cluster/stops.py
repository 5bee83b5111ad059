"""Stops that need a person, as `audit`, `status` and `drill` all report them."""

from collections.abc import Iterator

from attrs import evolve

from enbr_core.cluster.health import WEBHOOK_REFUSAL
from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.providers import TURN_POLICIES_ON
from enbr_core.cluster.report import problem
from enbr_core.model import public
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.key import SELF
from enbr_core.model.record import Entry, Record
from enbr_core.model.wording import purge
from enbr_core.planner.creations import began_earlier

#: What crossplane-runtime reports of any managementPolicies but the default, without the flag.
_POLICIES_OFF = "is set to a non-default value but the feature is not enabled"
_NEW_ON_STANDBY = (
    "It has no stored ID, and this control plane is a standby or has restore-only on. If another "
    "one is active, apply it there first. If that is lost and this never existed, take over with "
    "--force once nothing else is wrong, or turn restore-only off."
)


def stop_of(key: str, item: ClusterObject, entry: Entry, record_key: str) -> Finding | None:
    """Say why a live resource gets no further by itself."""
    # Without LateInitialize, upjet becomes Ready under the name of the resource that it replaced.
    saves_ids = item.resource.late_initializes
    if entry.creation and not (item.is_found and (saves_ids or not item.resource.creation_begun)):
        return began_earlier(key, entry.creation, record_key)
    if item.waiting:
        return waiting(item)
    if _POLICIES_OFF in item.sync_error:
        return problem(
            Reason.POLICIES_OFF,
            "Its provider has management policies off, so it does not look for the resource.",
            f"{TURN_POLICIES_ON} If it has that flag, this kind cannot be observed: look for the "
            "ID in the cloud and, on a standby, take over with --force.",
        )
    if WEBHOOK_REFUSAL in item.sync_error and f" {Reason.DEAD_ID}: " in item.sync_error:
        return problem(
            Reason.DEAD_ID,
            f"Its provider has never found the restored ID {item.resource.known_name!r}, and may "
            "not create another.",
            "Check the provider's account and region. If the cloud resource is gone for good, run "
            f"{purge(key, record_key)}. Then remove the dead ID from each spec that refers to it.",
        )
    return None


def noted_creations(record: Record, record_key: str) -> Iterator[tuple[str, Entry, Finding]]:
    for key, entry in sorted(record.entries.items()):
        if entry.creation:
            yield key, entry, began_earlier(key, entry.creation, record_key)


def waiting(item: ClusterObject) -> Finding:
    """For a managed resource, a nested XR or a claim that the webhook has paused."""
    said = public.waiting(SELF, item.waiting)
    if item.waiting == Reason.RESTORE_INCOMPLETE:  # The public words only point to the audit.
        said = evolve(said, remedy=_NEW_ON_STANDBY)
    return problem(said.reason, said.message, said.remedy)
