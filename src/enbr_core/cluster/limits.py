"""What a drill could not show, or has had to assume."""

from collections.abc import Iterator

from enbr_core.cluster.rebuilt_xr import Rebuild
from enbr_core.cluster.report import hint
from enbr_core.cluster.tree import Forest
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.snapshot import NameOwner


def limits(rebuild: Rebuild, forest: Forest) -> Iterator[Finding]:
    return (hint(Reason.LIMIT, text) for text in _limits(rebuild, forest))


def _limits(rebuild: Rebuild, forest: Forest) -> Iterator[str]:
    setups, is_scratch = rebuild.setups, rebuild.is_scratch
    xrs = {tree: rebuild.setup_of(tree) for tree in forest.trees() if not tree.standalone}
    items = [(item, tree) for tree in xrs for item in tree.resources.values()]

    if setups.assumes_chart:
        yield (
            "Nothing that was read shows enbr, so the cluster is judged as if the chart were "
            "installed with a sealing key. If it has enbr, include that and the Compositions."
        )
    elif is_scratch:
        yield "This drill used a scratch store. To test the real one, add --store URL."
    elif rebuild.dump and not (forest.platform.pipelines or setups.webhook):
        yield "No Composition was read, so each is taken to run enbr last, and enabled."
    elif setups.webhook and not setups.webhook.seen:
        yield (
            "Not all of the webhook's settings were read, so its store and cluster id are taken "
            "to be this command's."
        )
    if not setups.overrides.scope and any(
        not (setup.obstacle or setup.deployment_seen or setup.given.backup_scope)
        for setup in xrs.values()
    ):
        yield (
            "Not all of enbr's settings were read. If its step or deployment sets a scope or a "
            "cluster id, give them with --backup-scope and --cluster-id."
        )
    if any(
        item.stated_name and not xrs[tree].settings(tree.composite).rebuild_keeps_stored_name
        for item, tree in items
    ):
        yield (
            "An external name that a composition sets wins over the stored one here. enbr cannot "
            "see whether it is made from a hash or a piece of an XR's UID or generated name. With "
            "the chart, or with nameConflict: stored, it comes back however it was made."
        )
    if any(tree.item.live and not tree.item.uid for tree in xrs):
        yield "Some XRs were read without their UID, so a piece of it in a field cannot be seen."
    if not rebuild.dump:
        return
    yield (
        "A dump cannot show whether Git holds the same manifests, whether the cloud resources "
        "still exist, or whether enbr can reach its store."
    )
    if any(
        i.resource.external_name and i.resource.name_owner is NameOwner.UNKNOWN for i, _ in items
    ):
        yield (
            "This dump was made without --show-managed-fields, so enbr assumes that Git states "
            "each policy, and that each external name is the provider's."
        )
