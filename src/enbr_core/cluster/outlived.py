"""Holds whose reason is gone. Until such a hold ends, no change in Git reaches the cloud."""

from collections.abc import Collection, Iterator, Mapping

from enbr_core.cluster.look import look
from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.report import problem
from enbr_core.cluster.setup import Setups
from enbr_core.cluster.tree import Forest, Tree
from enbr_core.model.decision import Hold
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.record import NO_ENTRY, Entry
from enbr_core.model.wording import listed
from enbr_core.planner.records import Records


def outlived_holds(
    forest: Forest,
    setups: Setups,
    listings: Mapping[str, Records],
    active: Collection[str],
    now: str,
) -> Iterator[Finding]:
    """`active` has the cluster ids for which this control plane is the active one."""

    def below(tree: Tree, *, observe_only: bool) -> Iterator[ClusterObject]:
        setup = setups.of(tree)
        settings = setup.settings(tree.composite)
        observe_only = observe_only or setup.own.observe_only
        # An object that was deleted while it was held keeps its hold.
        held = {
            key: item for key, item in tree.resources.items() if item.held and not item.deleting
        }
        if held and not observe_only:
            record = look(
                tree.snapshot(), settings, listings[settings.cluster_id], now
            ).found.record
            for key, item in held.items():
                entry = record.entries.get(key, NO_ENTRY)
                if _is_over(item, entry, is_active=settings.cluster_id in active):
                    yield item
        for child in (*tree.nested.values(), *tree.unnamed):
            yield from below(child, observe_only=observe_only)

    held = [item for root in forest.roots for item in below(root, observe_only=False)]
    if held:
        names = listed(f"{item.ref} ({item.resource.hold})" for item in held)
        yield problem(
            Reason.HOLD_OUTLIVED,
            f"These are still held, although the reason is gone, so no change to them reaches the "
            f"cloud: {names}.",
            "A hold ends within a minute or two. If it stays, unpause the XR or mend what keeps "
            "it from being Synced, and read the webhook's log.",
        )


def _is_over(item: ClusterObject, entry: Entry, *, is_active: bool) -> bool:
    has_stored_id = item.resource.known_name == entry.external_name and not entry.only_observed
    by_hold: dict[str, bool] = {
        Hold.STANDBY: is_active,
        Hold.OBSERVE_ONLY: True,
        Hold.UNPROVEN: item.is_found and not entry.is_pending,
        Hold.UNAPPROVED: has_stored_id and not entry.is_pending,
        Hold.OTHER_NAME: item.is_found and has_stored_id and not entry.is_pending,
    }
    return by_hold.get(item.resource.hold, False)
