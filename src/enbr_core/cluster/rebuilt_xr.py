"""Each XR of a tree as a rebuilt cluster would find it. It goes through the planner twice:

1. As it is today. A scratch drill keeps what that would store, and a real store is left as it is.
2. As it arrives in the new cluster, with no UID and no resources. It then finds its record, or not.
"""

from collections import defaultdict
from collections.abc import Mapping

from attrs import evolve, field, frozen

from enbr_core.cluster import remarks, targets
from enbr_core.cluster.look import blank_draft, look
from enbr_core.cluster.report import problem
from enbr_core.cluster.setup import Setup, Setups
from enbr_core.cluster.tree import Tree
from enbr_core.cluster.volatile_text import VolatileText
from enbr_core.model import annotations as ann
from enbr_core.model.decision import Decision
from enbr_core.model.finding import Finding, Reason, Severity
from enbr_core.model.plan import NO_EDIT
from enbr_core.model.record import Record
from enbr_core.model.record_size import RECORD_LIMITS
from enbr_core.model.snapshot import Composite, Snapshot
from enbr_core.planner.draft import Draft
from enbr_core.planner.rebuild import decide_rebuild
from enbr_core.planner.records import Records
from enbr_core.settings.resolve import Settings

#: Stands where Crossplane would generate a new end for a name.
_RENAMED = "-rebuilt"
#: A parent puts these on its child, and Git does not hold them.
_FROM_PARENT = (ann.PREVIOUS_KEY, ann.RESTORE_ONLY)
_UNREGISTERED = problem(
    Reason.UNREGISTERED,
    "Its cluster id is not registered, so nothing would be restored or created.",
    "Compare the id with `enbr clusters`. If it is right, run `enbr activate`.",
)


@frozen
class Rebuild:
    """The rebuild that a drill imagines."""

    setups: Setups
    #: By cluster id. With None, each tree is first backed up into a scratch store.
    records: Mapping[str, Records] | None
    now: str
    #: The objects come from files, which may leave out Compositions that the cluster has.
    dump: bool = False
    #: The rendering of each XR that gets a new composition.
    renderings: Mapping[Tree, Tree] = field(factory=dict)

    @property
    def is_scratch(self) -> bool:
        return self.records is None

    def setup_of(self, tree: Tree) -> Setup:
        """A function with no control plane id takes one once its cluster id is registered."""
        setup = self.setups.of(tree)
        if not setup.has_roles and self.is_registered(setup.settings(tree.composite)):
            return self.setups.with_roles.of(tree)
        return setup

    def is_registered(self, settings: Settings) -> bool:
        records = (self.records or {}).get(settings.cluster_id)
        return bool(records and records.role and records.role.active)


@frozen(kw_only=True)
class RebuiltXr:
    tree: Tree
    rendering: Tree | None
    setup: Setup
    #: The plans for its reconcile today, and for its first one after the rebuild.
    today: Draft
    arrival: Draft
    #: What the store holds for it today.
    stored: Record
    #: Its live resources, beside what its composition wants after the rebuild.
    snapshot: Snapshot
    volatile: VolatileText
    #: Why nothing restores it, whatever the store holds.
    obstacle: Finding | None
    #: Why its first reconcile would stop before it decides anything.
    stop: Finding | None

    @property
    def settings(self) -> Settings:
        return self.arrival.settings

    @property
    def record_key(self) -> str:
        return self.today.found.source or str(self.tree.key)

    @property
    def needs_krm(self) -> bool:
        return self.tree.standalone and self.setup.webhook is None

    def decisions(self, *, on_standby: bool = False) -> dict[str, Decision]:
        return decide_rebuild(
            self.snapshot,
            self.arrival.record,
            self.settings,
            restore_only=on_standby or self.setup.own.restore_only,
            overrides=not self.setup.webhook_only,
        )


class RebuiltTree:
    """Has a root arrive, and then each XR below it."""

    def __init__(self, rebuild: Rebuild, root: Tree) -> None:
        self._rebuild, self._root = rebuild, root
        self._stores = defaultdict(lambda: Records(()), rebuild.records or {})
        self._today = {tree: self._look_today(tree) for tree in root.walk()}
        # The webhook takes the name of a claim's XR from the key of its record.
        is_stored = rebuild.is_scratch or self._today[root].found.source == str(root.key)
        self._keeps_name = is_stored and rebuild.setup_of(root).webhook is not None
        self._volatile = VolatileText.of(root, rebuild.setups, keeps_name=self._keeps_name)

    def root(self) -> RebuiltXr:
        root, rendering = self._root, self._rebuild.renderings.get(self._root)
        xr = targets.rendered_xr(root, rendering) if rendering else root.composite
        if xr.claim_top and not self._keeps_name:
            xr = evolve(xr, name=xr.claim_name + _RENAMED)
        return self._arrive(root, evolve(xr, uid="", purged=False), None)

    def nested(self, key: str, tree: Tree, parent: RebuiltXr) -> RebuiltXr:
        """Have a nested XR arrive as its parent's first reconcile would apply it."""
        above, desired = parent.arrival.snapshot.composite, parent.snapshot.desired[key]
        edit = parent.arrival.restores.get(key, NO_EDIT)
        name = desired.name or edit.name
        if not name or self._volatile.changes(desired.name, tree.item):
            name = tree.composite.name + _RENAMED
        own = self._rebuild.renderings.get(tree, tree).composite.annotations
        annotations = {n: value for n, value in own.items() if ann.PREFIX + n not in _FROM_PARENT}
        annotations |= {n.removeprefix(ann.PREFIX): value for n, value in edit.annotations.items()}
        composite = Composite(
            api_version=desired.api_version if parent.rendering else tree.composite.api_version,
            kind=desired.kind,
            name=name,
            namespace=above.namespace or tree.composite.namespace,
            root=above.root,
            claim_name=above.claim_name,
            claim_namespace=above.claim_namespace,
            annotations=annotations,
        )
        return self._arrive(tree, composite, parent)

    def _look_today(self, tree: Tree) -> Draft:
        rebuild, setup = self._rebuild, self._rebuild.setup_of(tree)
        settings = self._settings(setup, tree.composite)
        if rebuild.is_scratch and setup.own.store.scheme in RECORD_LIMITS:
            settings = evolve(settings, store=setup.own.store)  # Only its size limit is used.
        records = self._stores[settings.cluster_id]
        draft = look(tree.snapshot(), settings, records, rebuild.now)
        # With neither an XR nor the webhook, nothing would store it unasked.
        if rebuild.is_scratch and (setup.webhook or not tree.standalone):
            records.apply(draft.writes)
        return draft

    def _arrive(self, tree: Tree, composite: Composite, parent: RebuiltXr | None) -> RebuiltXr:
        rebuild, today = self._rebuild, self._today[tree]
        setup, rendering = rebuild.setup_of(tree), rebuild.renderings.get(tree)
        snapshot = targets.under_target(tree, rendering) if rendering else today.snapshot
        settings = self._settings(setup, composite)
        accepted = settings.accepted | (parent.settings.accepted if parent else frozenset())
        if (accepted, self._keeps_name) != (settings.accepted, settings.has_webhook):
            settings = evolve(settings, accepted=accepted, has_webhook=self._keeps_name)

        first = evolve(snapshot, composite=composite, observed={}, rebuild=True)
        if obstacle := self._obstacle(tree, setup):
            arrival = blank_draft(first, settings, rebuild.now)
        else:
            arrival = look(first, settings, self._stores[settings.cluster_id], rebuild.now)

        stop = next((f for f in arrival.found.findings if f.severity is Severity.FATAL), None)
        needs_role = setup.has_roles and not obstacle and (setup.webhook or not tree.standalone)
        if needs_role and not (rebuild.is_scratch or rebuild.is_registered(settings)):
            stop = _UNREGISTERED

        return RebuiltXr(
            tree=tree,
            rendering=rendering,
            setup=setup,
            today=today,
            arrival=arrival,
            stored=today.record if rebuild.is_scratch else today.found.record,
            snapshot=snapshot,
            volatile=self._volatile,
            obstacle=obstacle,
            stop=stop,
        )

    def _settings(self, setup: Setup, xr: Composite) -> Settings:
        """The record is looked for without restore-only and a purge, which count later."""
        settings = setup.settings(xr)
        if settings.restore_only or settings.purge:
            settings = evolve(settings, restore_only=False, purge="")
        # A setting that was not read may well give a cluster id.
        was_read = setup.deployment_seen if setup.webhook_only else setup.pipeline_seen
        if self._rebuild.is_scratch and settings.cluster_id_defaulted and not was_read:
            settings = evolve(settings, cluster_id_defaulted=False)
        return settings

    def _obstacle(self, tree: Tree, setup: Setup) -> Finding | None:
        # In a dump with no Composition, only the XR itself can show that enbr is off.
        reason = tree.item.machinery.health.reason if tree.item.machinery else ""
        says_so = (
            reason == Reason.NOT_ENABLED or "enable-external-store" in tree.composite.annotations
        )
        if setup.obstacle and (setup.pipeline_seen or says_so or not self._rebuild.dump):
            return setup.obstacle
        return remarks.PURGING if setup.settings(tree.composite).purging else None
