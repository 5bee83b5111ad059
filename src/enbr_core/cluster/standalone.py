"""What becomes of a managed resource that no XR composes."""

from enbr_core.cluster import cautions, remarks
from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.remarks import node_of
from enbr_core.cluster.report import Node, Outcome, Remark, RemarkCode, Verdict
from enbr_core.cluster.risks import without_name
from enbr_core.model.finding import Reason
from enbr_core.model.key import SELF
from enbr_core.model.record import NO_ENTRY, Record
from enbr_core.planner.draft import Draft
from enbr_core.settings.resolve import Settings

_IN_GIT = Remark(RemarkCode.NAMED_IN_GIT, "Its manifest holds its external name.", unsafe=False)
_RESTORED = Remark(Reason.RESTORED, "The webhook gives its external name back.", unsafe=False)
_UNREGISTERED = Remark(
    Reason.UNREGISTERED,
    "Its cluster id is not registered, so the webhook would refuse to let it be created.",
    "Compare the id with `enbr clusters`. If it is right, run `enbr activate`.",
)


def judge_with_webhook(
    item: ClusterObject, record: Record, settings: Settings, risk: Verdict | None
) -> Node:
    """`settings` have a control plane id only if the cluster id is not registered."""
    stored = record.entries.get(SELF, NO_ENTRY).external_name
    current = stored == item.resource.known_name != ""
    outcome, remark = _with_webhook(item, stored, settings, risk)
    said = [remark, *(cautions.lost_credential(item, ()) if outcome is Outcome.ADOPTED else ())]
    if remark in (_IN_GIT, remarks.BY_NAME) and (item.has_generate_name or not current):
        said.append(remarks.STOPS_RESTORE_ONLY)
    return node_of(item, outcome, *said, stored=current)


def _with_webhook(
    item: ClusterObject, stored: str, settings: Settings, risk: Verdict | None
) -> Verdict:
    name = item.resource.known_name
    if settings.control_plane_id:
        return Outcome.BLOCKED, _UNREGISTERED
    if settings.is_recreatable(item.resource):
        return Outcome.CREATED, remarks.IN_CLUSTER
    if risk:
        return risk
    if settings.is_found_by_spec(item.resource):
        return Outcome.ADOPTED, remarks.BY_SPEC
    if not name:
        return without_name(item)
    if item.name_applied:
        return Outcome.ADOPTED, _IN_GIT
    if stored == name:
        return Outcome.ADOPTED, _RESTORED
    if name == item.ref.name and not stored:
        return Outcome.ADOPTED, remarks.BY_NAME
    return Outcome.DUPLICATED, remarks.stale(stored, settings)


def judge_standalone(
    item: ClusterObject, live: Draft, risk: Verdict | None, turned_off: Remark | None
) -> Node:
    """Judge one that the webhook does not reach. Only `enbr krm` could restore it."""
    stored = live.found.record.entries.get(SELF, NO_ENTRY).external_name
    outcome, remark = _of_standalone(item, live, stored, risk)
    if turned_off and remark.reason in (RemarkCode.STANDALONE, RemarkCode.STALE_NAME):
        outcome, remark = Outcome.DUPLICATED, turned_off
    lost = cautions.lost_credential(item, ()) if outcome is Outcome.ADOPTED else ()
    return node_of(item, outcome, remark, *lost, stored=stored == item.resource.known_name != "")


def _of_standalone(item: ClusterObject, live: Draft, stored: str, risk: Verdict | None) -> Verdict:
    name, settings = item.resource.known_name, live.settings
    if settings.is_recreatable(item.resource):
        return Outcome.CREATED, remarks.IN_CLUSTER
    if risk and risk[1].reason is not Reason.OUT_OF_SCOPE:
        return risk
    if settings.is_found_by_spec(item.resource):
        return Outcome.ADOPTED, remarks.BY_SPEC
    if not name:
        return without_name(item)
    if name == item.ref.name or item.name_applied:
        return Outcome.ADOPTED, _IN_GIT if item.name_applied else remarks.BY_NAME
    if stored:
        current = stored == name
        stale = Outcome.DUPLICATED, remarks.stale(stored, settings)
        return (Outcome.ADOPTED, remarks.BY_KRM) if current else stale
    # One that its provider never created was imported, perhaps with a name that Git holds.
    outcome = Outcome.DUPLICATED if item.resource.creation_begun else Outcome.UNKNOWN
    return outcome, remarks.STANDALONE_LEFT_OUT if risk else remarks.STANDALONE
