"""The recovery report: stored names beside the live cluster.

A clean audit lets `activate` end a standby's holds, so `fn.crossplane.io/accept` has no say here.
"""

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property

from attrs import evolve, field, frozen

from enbr_core.cluster import credentials, remarks, stops
from enbr_core.cluster.in_use import is_elsewhere
from enbr_core.cluster.look import look
from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.recovery import Allowances, AuditedXr, Recovery, at_rest, judge_resource
from enbr_core.cluster.report import Node, hint, is_safe, problem, worst
from enbr_core.cluster.setup import Setups
from enbr_core.cluster.tree import Forest, Tree
from enbr_core.model.finding import Finding, Reason, Severity
from enbr_core.model.key import identify, try_key
from enbr_core.model.kinds import FoundBy
from enbr_core.model.record import NO_ENTRY, Entry
from enbr_core.model.role import Role
from enbr_core.model.snapshot import same_name
from enbr_core.model.timestamps import seconds
from enbr_core.planner.creations import began_earlier, was_given_its_id
from enbr_core.planner.find_record import owned_elsewhere
from enbr_core.planner.records import Records, State, StoreItem
from enbr_core.ports import Stored, Unreadable

_NOTHING_STORED = problem(
    Reason.NOT_STORED,
    "There are no records to compare the cluster with.",
    "Check the store and the cluster id. `enbr clusters` lists the ids that are registered.",
)
_DISPLACED = problem(
    Reason.SECOND_OWNER,
    "A later XR has taken over its record, so it would back nothing up, even if it were active.",
    "If this is a standby, check that its resources are held, delete it and apply it again.",
)
#: What an XR's condition says of these, the audit says better, or expects of a standby.
_EXPECTED = (Reason.STANDBY, Reason.SECOND_OWNER, Reason.ADOPTION_PENDING, Reason.VOLATILE_NAME)


@frozen(order=True)
class Unmanaged:
    """A cloud ID that is stored, and that no live object has."""

    key: str
    resource: str
    kind: str
    external_name: str


@frozen
class AuditReport:
    roots: tuple[Node, ...]
    remarks: tuple[Finding, ...]
    unmanaged: tuple[Unmanaged, ...]

    @property
    def clean(self) -> bool:
        return is_safe(self.roots, self.remarks)


@frozen(kw_only=True, slots=False)
class Audit:
    """One look at one cluster id."""

    forest: Forest
    setups: Setups
    cluster_id: str
    #: All that the store or an export holds.
    records: Records
    allowed: Allowances
    now: str
    #: This control plane's. None if `records` are from an export.
    role: Role | None = None
    control_plane_id: str = ""
    #: It is of a handover's target, whose Secrets are compared with those of the source.
    has_source: bool = False
    _unmanaged: set[Unmanaged] = field(factory=set, init=False)

    @cached_property
    def xrs(self) -> dict[Tree, AuditedXr]:
        """The XRs of this cluster id."""
        found = {}
        for tree in self.forest.trees():
            setup = self.setups.of(tree)
            if not is_elsewhere(tree, setup, self.cluster_id):
                settings = evolve(setup.settings(tree.composite), restore_only=True)
                draft = look(tree.snapshot(), settings, self.records, self.now)
                found[tree] = AuditedXr(tree, draft)
        return found

    def find(self, key: str, resource: str) -> tuple[str, ClusterObject | None]:
        """The key under which a record is stored, and the object of one of its resources."""
        xr = self._by_key.get(key)
        return (xr.key, xr.tree.resources.get(resource)) if xr else (key, None)

    @cached_property
    def _by_key(self) -> dict[str, AuditedXr]:
        xrs = reversed(self.xrs.values())
        return {key: xr for xr in xrs for key in (xr.source, str(xr.tree.key)) if key}

    def report(self) -> AuditReport:
        forest = self.forest.without_leftovers()
        roots = [node for root in forest.roots for node in self._nodes(root)]
        strays = (item for item in forest.strays if item.resource.provided or item.machinery)
        roots += [remarks.node_of(item, Recovery.UNKNOWN, remarks.STRAY) for item in strays]
        for claim in forest.waiting_claims:
            roots.append(remarks.node_of(claim, Recovery.BLOCKED, stops.waiting(claim)))
        roots += [self._missing(item) for item in self._unclaimed if item.key not in self._gone]
        said = (*forest.gaps, *dict.fromkeys(self._remarks()))
        return AuditReport(tuple(roots), said, tuple(sorted(self._unmanaged)))

    # What the cluster has

    def _nodes(self, tree: Tree) -> Iterator[Node]:
        """Yield the XR's node or, if it has another cluster id, those of the XRs below it."""
        if (xr := self.xrs.get(tree)) is None:
            yield from (node for below in tree.nested.values() for node in self._nodes(below))
            return
        said = tuple(self._obstacles(xr))
        children = [*self._resources(xr), *self._absent(xr, stopped=bool(said))]
        state = worst([child.state for child in children], Recovery)
        if said:
            state = worst([state, Recovery.BLOCKED], Recovery)
        yield remarks.xr_node(tree, state, said, children)

    def _obstacles(self, xr: AuditedXr) -> Iterator[Finding]:
        """Say why an XR as a whole cannot be taken as recovered."""
        tree, found = xr.tree, xr.draft.found
        yield from (each for each in found.findings if each.severity is Severity.FATAL)
        if tree.standalone:
            return
        harmless = [xr.settings.is_recreatable(each.resource) for each in tree.resources.values()]
        obstacle = None if harmless and all(harmless) else self.setups.of(tree).obstacle
        yield from filter(None, [obstacle, tree.doubt, at_rest(tree.item)])
        if found.displaced and not owned_elsewhere(found.record, self.control_plane_id):
            yield _DISPLACED
        doubts = [
            each for each in remarks.doubts(tree, self.forest) if each.reason not in _EXPECTED
        ]
        yield from doubts
        if tree.item.sync_error and not (doubts or tree.item.paused):
            message = f"Crossplane cannot reconcile it. {tree.item.sync_error}"
            yield problem(Reason.XR_STOPPED, message, "Run `kubectl describe` on the XR.")

    def _resources(self, xr: AuditedXr) -> Iterator[Node]:
        for key, item in xr.tree.resources.items():
            if key in xr.tree.nested:
                yield from self._nodes(xr.tree.nested[key])
            elif item.waiting or not self._is_harmless(item, xr):
                node, lost = judge_resource(key, xr, self.allowed)
                self._note_unmanaged(xr.source, key, item.ref.kind, *lost)
                said = (*node.remarks, *self._before_webhook(key, xr), *self._credentials(key, xr))
                yield evolve(node, remarks=said)
        for what, why in remarks.unjudged(xr.tree, xr.settings):
            yield remarks.node_of(what, Recovery.UNKNOWN, why)

    def _is_harmless(self, item: ClusterObject, xr: AuditedXr) -> bool:
        """Whether nothing of a resource is outside this cluster."""
        is_here = self.forest.platform.provider_configs.targets_this_cluster(item.config)
        wraps = xr.settings.found_by(item.wrapped.resource) if item.wrapped else FoundBy.NOTHING
        return xr.settings.is_recreatable(item.resource) or (is_here and wraps is FoundBy.NOTHING)

    def _credentials(self, key: str, xr: AuditedXr) -> Iterator[Finding]:
        item, entry, setup = xr.tree.resources[key], xr.entry(key), self.setups.of(xr.tree)
        if item.waiting or item.resource.ready is None:
            return  # Its provider has not looked yet, and that is said.
        # Without sealing only the step notes a Secret's keys, and the Go function's notes none.
        is_rebuilt = self.role is Role.STANDBY or bool(
            entry.created_at and was_given_its_id(item.resource)
        )
        is_unrecorded = is_rebuilt and (setup.webhook_only or not entry.kind)
        for use in item.secrets:
            lost = credentials.after_recovery(
                item,
                entry,
                use,
                self.forest.platform.secrets,
                is_unrecorded=is_unrecorded and not self.has_source,
            )
            if lost and not self.allowed.is_given_up(use):
                yield lost

    def _before_webhook(self, key: str, xr: AuditedXr) -> Iterator[Finding]:
        """What has no step and is older than the webhook has got neither its name nor a hold."""
        setup, item = self.setups.of(xr.tree), xr.tree.resources[key]
        registered = seconds(setup.webhook.registered) if setup.webhook else 0
        is_older = 0 < seconds(item.resource.created) < registered
        if not (is_older and setup.webhook_only and item.resource.managed and self.role):
            return
        older = "It was created before the webhook was registered"
        if self.role is Role.STANDBY and not item.only_observes:
            yield problem(
                Reason.CREATED_BEFORE_WEBHOOK,
                f"{older}, and is not held, so this standby can change it in the cloud.",
                "The webhook's next sweep holds it. To have that now, restart the webhook's pods.",
            )
        stored = {entry.external_name for entry in xr.record.entries.values()} | {""}
        if xr.needs_name(key) and (xr.stored_name(key) or item.resource.known_name) not in stored:
            yield problem(
                Reason.CREATED_BEFORE_WEBHOOK,
                f"{older}, and its external name is not stored.",
                "Run `enbr backup`. On a standby, which stores nothing, check in the cloud that it "
                "is not a duplicate, and activate with --force.",
            )

    # What the store has, and the cluster lacks

    def _absent(self, xr: AuditedXr, *, stopped: bool) -> Iterator[Node]:
        entries, resources = xr.record.entries, xr.tree.resources
        absent = {key: entry for key, entry in entries.items() if key not in resources}
        # A resource whose key was renamed has no entry under its new key until the next backup.
        renamed = (
            item
            for key, item in resources.items()
            if item.resource.known_name != entries.get(key, NO_ENTRY).external_name
        )
        for key, entry in self._lacking(absent, renamed):
            self._note_unmanaged(xr.source, key, entry.kind, entry.external_name)
            if entry.creation:
                why = began_earlier(key, entry.creation, xr.key)
                yield remarks.entry_node(key, entry, Recovery.BLOCKED, why)
                continue
            if stopped:
                yield remarks.entry_node(key, entry, Recovery.BLOCKED)
                continue
            remedy = (
                "Wait for what it depends on. If the Composition no longer has it, pass "
                f"--gone {entry.external_name}."
            )
            why = problem(Reason.NOT_APPLIED, "Its XR has not composed it yet.", remedy)
            yield remarks.entry_node(key, entry, Recovery.MISSING, why)

    def _lacking(
        self, entries: Mapping[str, Entry], objects: Iterable[ClusterObject]
    ) -> list[tuple[str, Entry]]:
        """The entries whose ID none of `objects` has, and that is not known to be gone.

        One object stands for one entry, since two resources may have the same kind and name.
        An entry that notes a creation counts until its resource is found, whatever its ID.
        """
        spare, lacking = list(objects), []
        for key, entry in sorted(entries.items()):
            name = entry.external_name
            if not entry.creation and (not name or entry.child_key or self.allowed.is_gone(name)):
                continue
            same = (
                item
                for item in spare
                if same_name(item.resource.known_name, name) and entry.kind in ("", item.ref.kind)
                if item.is_found or not entry.creation
            )
            if found := next(same, None):
                spare.remove(found)
            else:
                lacking.append((key, entry))
        return lacking

    @cached_property
    def _unclaimed(self) -> list[StoreItem]:
        """The records that no XR has found, and that hold or may hold an ID which nothing has."""
        found = {xr.source for xr in self.xrs.values()}
        return [
            item
            for item in self.records
            if try_key(item.key) and item.key not in found
            if self.records.state(item.key) is not State.SUPERSEDED
            if isinstance(item, Unreadable) or self._not_inherited(item)
        ]

    def _not_inherited(self, item: Stored) -> list[tuple[str, Entry]]:
        """As `_lacking`, for a record that no XR has found. Only its heir's objects count."""
        heir = self._heirs.get(item.key) or self._heirs.get(item.record.identity or item.key)
        return self._lacking(item.record.entries, heir.resources.values() if heir else ())

    @cached_property
    def _heirs(self) -> dict[str, Tree]:
        """By the key or alias of an earlier record, the XR that has taken its place."""
        leads: list[tuple[str, Tree]] = []
        for tree, xr in self.xrs.items():
            named = (xr.settings.previous_key, xr.settings.restore_from)
            own = (xr.source, identify(tree.composite).alias)
            leads += ((str(key), tree) for key in (*own, *named) if key)
        heirs: dict[str, Tree] = {}
        while leads:
            key, tree = leads.pop()
            if key not in heirs and isinstance(item := self.records.get(key), Stored):
                # A nested XR may have come back under another generated name.
                below = (c for c in self.records.children(item) if c.resource in tree.nested)
                leads += ((child.key, tree.nested[child.resource]) for child in below)
            heirs.setdefault(key, tree)
        return heirs

    @cached_property
    def _gone(self) -> set[str]:
        """The records that the user says are gone for good, and those of their nested XRs."""
        gone: set[str] = set()
        patterns = self.allowed.gone
        leads = [i.key for i in self.records if any(fnmatchcase(i.key, p) for p in patterns)]
        while leads:
            if (key := leads.pop()) not in gone:
                gone.add(key)
                if isinstance(item := self.records.get(key), Stored):
                    leads += (entry.child_key for entry in item.record.entries.values())
        return gone

    def _missing(self, item: StoreItem) -> Node:
        key, children = try_key(item.key), []
        message = "Nothing in the cluster has this record."
        if isinstance(item, Unreadable):
            message += f" {item.error}"
        else:
            for resource, entry in self._not_inherited(item):
                self._note_unmanaged(item.key, resource, entry.kind, entry.external_name)
                noted = entry.creation
                said = [began_earlier(resource, noted, item.key)] if noted else []
                children.append(remarks.entry_node(resource, entry, Recovery.MISSING, *said))
        remedy = f"Apply its manifest. If it was deleted for good, pass --gone {item.key}."
        return Node(
            kind=key.kind if key else "",
            name=key.name if key else "",
            record=item.key,
            state=Recovery.MISSING,
            remarks=(problem(Reason.NOT_APPLIED, message, remedy),),
            children=tuple(children),
        )

    def _note_unmanaged(self, key: str, resource: str, kind: str, *names: str) -> None:
        unused = (name for name in names if name and (kind, name) not in self._live_names)
        self._unmanaged.update(Unmanaged(key, resource, kind, name) for name in unused)

    @cached_property
    def _live_names(self) -> set[tuple[str, str]]:
        """Each external name with its kind, and with none, as the Go function stores it.

        Names repeat across accounts and regions, so this shows only that an ID may be in use.
        """
        items = (item for tree in self.xrs for item in tree.resources.values())
        return {(kind, i.resource.known_name) for i in items for kind in (i.ref.kind, "")}

    def _remarks(self) -> Iterator[Finding]:
        if not any(try_key(item.key) for item in self.records):
            yield _NOTHING_STORED
        elif not self.xrs:
            yield remarks.EMPTY_CLUSTER
        if self.setups.webhook:
            yield from self.setups.webhook.faults
        for tree in self.forest.trees():
            # A cluster may serve several cluster ids, and then each has an audit of its own.
            is_mine = tree in self.xrs or not self.xrs
            yield from (evolve(r, unsafe=is_mine) for r in self.setups.of(tree).mismatches())
        for item in self._unclaimed:
            if item.key in self._gone:
                yield hint(
                    Reason.LIMIT,
                    f"The record {item.key} was left out, because --gone names it.",
                    "Once this control plane is active, `enbr prune` removes it.",
                )
