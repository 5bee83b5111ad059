"""The findings that a drill adds to the planner's decisions, because it reads the whole cluster."""

from collections.abc import Iterator

from attrs import evolve

from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.pipelines import Platform
from enbr_core.cluster.provider_configs import ProviderConfigs
from enbr_core.cluster.report import problem
from enbr_core.cluster.setup import Setup
from enbr_core.cluster.tree import Tree
from enbr_core.cluster.volatile_text import VolatileText
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.kinds import FoundBy
from enbr_core.model.record import Entry
from enbr_core.model.ref import Ref
from enbr_core.model.wording import quoted
from enbr_core.planner.decide import unrestorable
from enbr_core.planner.preserve_keys import preserves
from enbr_core.settings.resolve import Settings
from enbr_core.settings.store_url import StoreUrl

#: The stores that go down with a cluster, or with a pod.
_MORTAL = ("configmap", "memory", "sqlite")


def unsealed_secrets(tree: Tree) -> Iterator[Finding]:
    """For an XR that has no step."""
    if keys := [key for key, item in tree.resources.items() if preserves(item.resource)]:
        yield problem(
            Reason.SECRET_NOT_SEALED,
            f"The webhook does not preserve Secrets, so {quoted(keys)} would get new values.",
            "Have its Composition run the enbr step.",
        )


def stale_annotations(item: ClusterObject, entry: Entry) -> Iterator[Finding]:
    if set(item.resource.extras.preserved) - entry.annotations.items():
        yield problem(
            Reason.NOT_STORED,
            f"The store lacks the current values of the annotations in {ann.PRESERVE_ANNOTATIONS}.",
            "If its XR reports no other problem, run `enbr backup`.",
        )


def wrapped_resource(
    item: ClusterObject, settings: Settings, configs: ProviderConfigs, volatile: VolatileText
) -> Iterator[Finding]:
    """On this cluster, what an Object wraps is made again from its manifest alone.

    On a cluster that survives, it keeps its own state.
    """
    is_here = configs.targets_this_cluster(item.config)
    if item.wrapped is None or (configs.was_read(item.config) and not is_here):
        return
    inner, found_by = item.wrapped.resource, settings.found_by(item.wrapped.resource)
    if found_by is FoundBy.NOTHING or settings.is_found_by_spec(inner):
        return
    if found_by in (FoundBy.EXTERNAL_NAME, FoundBy.REMOTE_NAME):
        name = inner.external_name or item.wrapped.ref.name
        in_use = item.wrapped.name_in_use or inner.external_name
        if name == in_use and not volatile.changes(name, item):
            return
        finding = problem(
            Reason.NOT_RESTORABLE,
            f"It wraps {item.wrapped.ref}, whose external name enbr does not restore.",
            f"Put today's {ann.EXTERNAL_NAME} in the wrapped manifest as a constant.",
        )
    else:
        finding = evolve(unrestorable(str(item.wrapped.ref), inner, found_by), resource="")
    if is_here:
        yield finding
    elif found_by is not FoundBy.UNKNOWN:
        yield problem(
            Reason.IDENTITY_UNKNOWN,
            "It wraps a cloud resource, which a rebuild may create again if it is on this cluster.",
            "Include its ProviderConfig, which shows the cluster that it acts on.",
        )


def comes_back_renamed(ref: Ref) -> Finding:
    return problem(
        Reason.RECORD_NOT_FOUND,
        f"{ref} was made with generateName. If a rebuild gives it another name, what is stored "
        "under this one is not found.",
        f"Put the name {ref.name!r} in its manifest, and remove generateName from the object.",
    )


def missing_revision(tree: Tree, platform: Platform) -> Iterator[Finding]:
    """A rebuilt cluster has one revision of each Composition, made from its text in Git."""
    parts = tree.item.machinery
    if not (parts and parts.pinned and parts.revision):
        return
    _, latest = platform.latest_revisions.get(parts.composition, (0, parts.revision))
    pinned = f"It is pinned to the CompositionRevision {parts.revision}"
    move = "Move the XR to the latest revision, or keep the old one in Git as a Composition."
    if ("CompositionRevision", parts.revision) not in platform.pipelines:
        yield problem(
            Reason.REVISION_MISSING,
            f"{pinned}, which was not among the objects read.",
            f"Include the CompositionRevisions in the dump. If it is gone: {move}",
        )
    elif latest != parts.revision:
        message = f"{pinned}, and a rebuilt cluster would have only {latest}."
        yield problem(Reason.REVISION_MISSING, message, move)


def of_setup(setup: Setup, store: StoreUrl | None) -> Iterator[Finding]:
    """Say why a backup in `store` that is whole today may not be enough."""
    if store and store.scheme in _MORTAL:
        yield problem(
            Reason.STORE_DIES_WITH_CLUSTER,
            f"Its store, {store}, is lost with the cluster.",
            "Use DynamoDB or a bucket. Or keep an `enbr export` elsewhere, and annotate it with "
            f"{ann.ACCEPT}: StoreDiesWithCluster.",
        )
    if setup.webhook:
        yield from setup.webhook.faults
    if setup.step_pending:
        yield setup.step_pending
    if setup.go_function:
        yield problem(
            Reason.GO_FUNCTION,
            "Its pipeline runs the Go function, which restores less than this report assumes.",
            "Switch the step to enbr. If it is enbr, name it with --function.",
        )
    if setup.obstacle is None and setup.own.problems:
        yield problem(Reason.INVALID_SETTINGS, " ".join(setup.own.problems))
    if setup.obstacle is None and setup.own.restore_only:
        yield problem(
            Reason.RESTORE_ONLY,
            "Restore-only is on, so nothing new is backed up.",
            "Lift it once the recovery is over.",
        )
