"""The drill: what would become of each resource if the cluster were lost and rebuilt from Git.

`rebuilt_xr` finds the record that each XR would have, and the planner's `decide_rebuild` gives each
resource its outcome from that. The drill adds what only a command can see (`cautions`,
`volatile_text`), and never changes an outcome. So it agrees with the XR's condition and the metric.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from attrs import evolve, frozen

from enbr_core.cluster import cautions, credentials, remarks, stops, targets
from enbr_core.cluster.look import troubles
from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.rebuilt_xr import Rebuild, RebuiltTree, RebuiltXr
from enbr_core.cluster.report import Node, hint, problem, worst
from enbr_core.cluster.tree import Forest, Tree
from enbr_core.cluster.volatile_text import dangling_references, names_lost
from enbr_core.errors import RecordTooLargeError
from enbr_core.model import annotations as ann
from enbr_core.model.decision import Decision, Outcome
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.record import NO_ENTRY, Record
from enbr_core.model.snapshot import same_name
from enbr_core.planner.result import check_accepted
from enbr_core.settings.resolve import Settings

_STANDALONE = problem(
    Reason.STANDALONE,
    "No XR composes it, so no function can reach it.",
    "Install the chart, whose webhook restores it. Without the chart, put its external name in "
    "Git.",
)
_BY_KRM = hint(Reason.STANDALONE, "Its name comes back if its manifest passes through `enbr krm`.")
_PARENT_UNPROTECTED = problem(
    Reason.RECORD_NOT_FOUND,
    "Its XR comes back under another key, and is not told where its record is.",
    "Protect the parent, and keep the XR's name in the parent's composition.",
)
_STOPS_A_STANDBY = problem(
    Reason.RESTORE_INCOMPLETE,
    "The store has too little for it, so a rebuild under restore-only would stop here.",
    "Run `enbr backup`. If it is safe to create again, add its kind to recreatable.",
)
_ON_THIS_CLUSTER = hint(
    Reason.NOTHING_TO_RESTORE,
    "It acts on this cluster, so creating it again does no harm.",
    f"Annotate it with {ann.ACCEPT} and the code of this risk.",
)
_LEFT_OVER = hint(Reason.BEING_DELETED, "Its XR is gone, and it is being deleted too.")


@frozen(slots=False)
class Drill:
    forest: Forest
    rebuild: Rebuild
    #: Takes a store's scheme, a cluster id, a key and a record. Raises `RecordTooLargeError`.
    check_fits: Callable[[str, str, str, Record], None]

    def nodes(self) -> Iterator[Node]:
        """Yield a node for each tree, and for each resource whose XR was not read."""
        for root in self.forest.roots:
            if root.item.is_left_over:
                yield remarks.node_of(root.item, Outcome.HARMLESS, _LEFT_OVER)
            elif root.doubt:
                accepted = self.rebuild.setups.of(root).own.accepted
                yield _whole_tree(root, Outcome.UNKNOWN, root.doubt.accepting(accepted))
            else:
                rebuilt = RebuiltTree(self.rebuild, root)
                yield self._xr(rebuilt.root(), rebuilt, _no_parent(root))
        for claim in self.forest.waiting_claims:
            yield remarks.node_of(claim, Outcome.UNKNOWN, stops.waiting(claim))
        settings = Settings(recreatable=self.rebuild.setups.overrides.recreatable)
        for item in self.forest.strays:
            if item.is_left_over:
                yield remarks.node_of(item, Outcome.HARMLESS, _LEFT_OVER)
            elif not settings.is_recreatable(item.resource):
                stray = remarks.STRAY.accepting(item.resource.accepted)
                yield remarks.node_of(item, Outcome.UNKNOWN, stray)

    # An XR

    def _xr(self, xr: RebuiltXr, rebuilt: RebuiltTree, doubts: Iterable[Finding] = ()) -> Node:
        tree = xr.tree
        if xr.stop:
            node = _whole_tree(tree, Outcome.STOPPED, xr.stop)
            return evolve(node, remarks=(xr.stop, *self._about_setup(xr)))

        children = list(self._children(xr, rebuilt))
        state = worst([child.state for child in children], Outcome)
        # The XR's condition and its plans may only repeat what its resources' decisions say.
        told = {finding.reason for child in children for finding in child.remarks}
        said = [*doubts, *self._doubts(tree, told)]
        if said:
            state = worst([state, Outcome.UNKNOWN], Outcome)
        if xr.obstacle and state is not Outcome.HARMLESS:
            said.append(xr.obstacle)
        said += (each for each in troubles(xr.arrival) if each.reason not in told)
        said += self._about_record(xr)
        if not (xr.needs_krm or (tree.standalone and state is Outcome.HARMLESS)):
            said += self._about_setup(xr)
        items = tree.resources.values()
        said += check_accepted(xr.settings.accepted.union(*(i.resource.accepted for i in items)))
        accepted = xr.settings.accepted | tree.item.resource.accepted
        return remarks.xr_node(tree, state, (each.accepting(accepted) for each in said), children)

    def _doubts(self, tree: Tree, told: set[Reason]) -> Iterator[Finding]:
        """Say why the XR that a rebuild brings back may not be the one that was read."""
        yield from (each for each in remarks.doubts(tree, self.forest) if each.reason not in told)
        yield from cautions.missing_revision(tree, self.forest.platform)
        if tree.generated and not tree.standalone:
            yield cautions.comes_back_renamed(tree.generated)

    def _about_record(self, xr: RebuiltXr) -> Iterator[Finding]:
        found, settings = troubles(xr.today), xr.today.settings
        yield from found
        if any(each.reason is Reason.RECORD_NEARLY_FULL for each in found):
            key, record = str(xr.tree.key), xr.today.record
            try:
                self.check_fits(settings.store.scheme, settings.cluster_id, key, record)
            except RecordTooLargeError as error:
                remedy = "Run `enbr prune`. If that frees too little, use a bucket as the store."
                yield problem(Reason.RECORD_TOO_LARGE, str(error), remedy)

    def _about_setup(self, xr: RebuiltXr) -> Iterator[Finding]:
        setup, store = xr.setup, xr.setup.store
        if not self.rebuild.is_scratch:
            yield from setup.mismatches()
            # Beside a dump, a file may be a copy of the function's store. A ConfigMap is not.
            given = setup.overrides.store
            if given.scheme == "configmap" or not (self.rebuild.dump or setup.obstacle):
                store = store or given
        yield from cautions.of_setup(setup, store)
        if setup.webhook_only:
            yield from cautions.unsealed_secrets(xr.rendering or xr.tree)

    # Its resources

    def _children(self, xr: RebuiltXr, rebuilt: RebuiltTree) -> Iterator[Node]:
        tree, accepted = xr.tree, xr.settings.accepted
        earlier, dropped = {key: key for key in tree.resources}, []
        if xr.rendering:
            earlier = targets.earlier_keys(tree, xr.rendering)
            dropped = list(targets.dropped(tree, xr.rendering, xr.settings))
        decisions, on_standby = xr.decisions(), xr.decisions(on_standby=True)

        for key, wanted in (xr.rendering or tree).resources.items():
            if key not in earlier:
                live, (outcome, why) = wanted, targets.judge_new(xr.snapshot.desired[key], dropped)
                said = [why]
            elif below := tree.nested.get(earlier[key]):
                yield evolve(self._xr(rebuilt.nested(key, below, xr), rebuilt), resource=key)
                continue
            else:
                live, outcome = tree.resources[earlier[key]], decisions[key].outcome
                said = list(self._findings(xr, key, live, decisions[key], on_standby[key]))
            codes = accepted | wanted.resource.accepted | live.resource.accepted
            stored = xr.stored.entries.get(earlier.get(key, ""), NO_ENTRY).external_name
            is_stored = same_name(stored, live.resource.known_name)
            said = [finding.accepting(codes) for finding in said]
            node = remarks.node_of(live, outcome, *said, stored=is_stored)
            yield evolve(node, resource=key) if xr.rendering else node

        for key, entry, why in stops.noted_creations(xr.stored, xr.record_key):
            if key not in tree.resources:
                yield remarks.entry_node(key, entry, Outcome.STOPPED, why)
        for item in dropped:
            why = targets.DROPPED.accepting(accepted | item.resource.accepted)
            yield remarks.node_of(item, Outcome.UNKNOWN, why)
        for what, why in remarks.unjudged(tree, xr.settings):
            outcome = Outcome.WOULD_CREATE if why is remarks.UNNAMED else Outcome.UNKNOWN
            yield remarks.node_of(what, outcome, why.accepting(accepted))

    def _findings(
        self, xr: RebuiltXr, key: str, live: ClusterObject, decision: Decision, on_standby: Decision
    ) -> Iterator[Finding]:
        """Yield the reason for a resource's outcome, and then what the drill adds."""
        assert decision.finding, "The planner gives a reason for every decision."
        entry = xr.stored.entries.get(live.key or key, NO_ENTRY)
        stop = stops.stop_of(live.key or key, live, entry, xr.record_key)
        # A stop says the same with the commands filled in.
        if not (stop and decision.finding.reason in (Reason.CREATION_BEGUN, Reason.WAITING)):
            yield _cause(xr, decision.finding)
        if stop:
            yield stop

        configs, found = self.forest.platform.provider_configs, xr.today.found
        wanted = xr.rendering.resources[key] if xr.rendering else live
        is_here = configs.targets_this_cluster(wanted.config)
        if decision.finding.unsafe and is_here:
            yield _ON_THIS_CLUSTER
        if live.reads_another_id(live.key or key, found.record.history):
            yield remarks.not_followed(key, live, found.source or str(xr.tree.key))
        if decision.outcome is Outcome.ADOPTED and not is_here:
            yield from self._beyond_name(xr, key, wanted)
        if decision.outcome is not Outcome.HARMLESS:
            is_stored = decision.outcome is Outcome.ADOPTED and not self.rebuild.is_scratch
            secrets = self.forest.platform.secrets
            yield from credentials.in_rebuild(
                live, entry, xr.settings, secrets, is_stored=is_stored
            )
        if not xr.settings.is_recreatable(wanted.resource):
            yield from cautions.wrapped_resource(wanted, xr.settings, configs, xr.volatile)

        is_explained = stop or decision.finding.unsafe or decision.finding.accepted
        if on_standby.outcome is Outcome.STOPPED and not (
            is_explained or xr.obstacle or xr.needs_krm
        ):
            yield _STOPS_A_STANDBY

    def _beyond_name(self, xr: RebuiltXr, key: str, item: ClusterObject) -> Iterator[Finding]:
        """Say what may yet go wrong for a resource that is adopted."""
        tree = xr.tree
        if tree.standalone and tree.generated and not item.stated_name:
            yield cautions.comes_back_renamed(tree.generated)
        if not xr.rendering:
            yield from cautions.stale_annotations(item, xr.stored.entries.get(key, NO_ENTRY))
        # A function that reports no problem has seen which names the composition sets.
        is_protected = tree.item.machinery and tree.item.machinery.health.reason == "Protected"
        has_step = not xr.setup.webhook_only
        stored_wins = has_step and xr.settings.rebuild_keeps_stored_name
        if not (stored_wins or (is_protected and not item.stated_name)):
            yield from xr.volatile.in_external_name(item, has_step=has_step)
        yield from xr.volatile.in_key(key, tree.composite)
        yield from xr.volatile.in_fields(item)
        yield from dangling_references(item, self._names_lost, xr.volatile)

    @cached_property
    def _names_lost(self) -> set[str]:
        setups = self.rebuild.setups
        return {item.ref.name for root in self.forest.roots for item in names_lost(root, setups)}


def _cause(xr: RebuiltXr, finding: Finding) -> Finding:
    """The planner sees only that a name is not in the record. The drill may know why."""
    if finding.reason is Reason.RESTORED and xr.needs_krm:
        return _BY_KRM
    if finding.reason not in (Reason.NOT_STORED, Reason.OUT_OF_SCOPE) or xr.arrival.found.source:
        return finding
    if xr.obstacle or xr.needs_krm:
        return xr.obstacle or _STANDALONE
    if not xr.stored.entries:
        return finding
    if xr.tree.item.key:
        return _PARENT_UNPROTECTED
    return problem(
        Reason.RECORD_NOT_FOUND,
        f"The new XR's key, {xr.arrival.me.key}, has no record.",
        f"Annotate it in Git with {ann.PREFIX}restore-from: {xr.tree.key}",
    )


def _no_parent(root: Tree) -> Iterator[Finding]:
    """A root may be a nested XR that could not be joined to its parent."""
    item = root.item
    if item.key:
        yield remarks.STRAY
    elif item.owner and item.root not in ("", item.ref.name) and not root.standalone:
        yield remarks.UNNAMED


def _whole_tree(tree: Tree, outcome: Outcome, why: Finding) -> Node:
    """An XR about whose resources nothing is decided, with all below it."""
    children = [
        _whole_tree(tree.nested[key], outcome, why)
        if key in tree.nested
        else remarks.node_of(item, outcome, why)
        for key, item in tree.resources.items()
    ]
    return remarks.xr_node(tree, outcome, () if children else (why,), children)
