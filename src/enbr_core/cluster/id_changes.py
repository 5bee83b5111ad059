"""Which live resources must get another ID, whether they may, and whether their provider followed.

`admission.renewal` describes how an ID is changed.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

from attrs import evolve, frozen

from enbr_core.cluster.audit import Audit
from enbr_core.cluster.backup import unread
from enbr_core.cluster.objects import ClusterObject, as_desired
from enbr_core.cluster.tree import Forest, Tree
from enbr_core.errors import InputError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding
from enbr_core.model.kinds import plain_group
from enbr_core.model.record import NO_ENTRY, Entry, Record
from enbr_core.model.ref import Ref
from enbr_core.model.snapshot import same_name
from enbr_core.model.wording import quoted
from enbr_core.planner.borrowed import borrowed_ids
from enbr_core.planner.evidence import is_outdated
from enbr_core.planner.records import Records
from enbr_core.ports import Stored
from enbr_core.record_edits.change import ChangeSet, ObjectChange, known_of, plan_note, plan_warning
from enbr_core.record_edits.rollback_export import ExportRollback
from enbr_core.record_edits.set_id import set_id

#: What crossplane-runtime reports when a provider has restarted in the middle of a creation.
_RESULT_UNKNOWN = "cannot determine creation result"
_HOW = (
    "Each object is paused, deleted without its cloud resource and its Secrets, and made again, "
    "because some providers ignore a changed external name."
)
_ONLY_STORED = (
    "No provider has seen this resource here, so only the store changes. `enbr audit --wait` shows "
    "when it has gone ahead."
)
_LEFT_BEHIND = (
    "Crossplane no longer manages the cloud resources that are left. A reference that another "
    "object has resolved to one of them stays in that object's spec until you remove it."
)


@frozen
class IdChange:
    """A live resource, and the ID that it should get. With none, its provider creates a new one."""

    tree: Tree
    #: Its name in the composition.
    resource: str
    name: str
    #: Why it is left as it is.
    skipped: str = ""

    @property
    def item(self) -> ClusterObject:
        return self.tree.resources[self.resource]

    def awaited(self, successor: ClusterObject | None) -> str:
        """Say what is still missing, or "" once the provider has followed."""
        if successor is None or successor.uid == self.item.uid:
            return "has not come back yet"
        if successor.waiting:
            return f"came back, and is waiting for the webhook ({successor.waiting})"
        live = successor.resource
        if self.name and (live.creation_begun or live.known_name not in ("", self.name)):
            return f"came back, but its provider did not adopt {self.name!r}. Run `enbr audit`"
        if not self.name and same_name(live.known_name, self.item.resource.known_name):
            return f"came back with its old ID {live.known_name!r}"
        if not (live.ready and live.known_name) or successor.sync_error:
            return f"is not Ready yet. {successor.sync_error}".rstrip(". ")
        return ""


@frozen
class IdPlan:
    """What one look at the cluster and the store shows to be needed."""

    changes: Sequence[IdChange]
    #: The XRs that the command is about. Those that it has left paused are unpaused.
    trees: Sequence[Tree]
    problems: Sequence[Finding]
    #: Plans the store's part, which is planned again if someone else writes first.
    edit: Callable[[Records], ChangeSet] = lambda _: ChangeSet()

    @property
    def due(self) -> list[IdChange]:
        return [change for change in self.changes if not change.skipped]

    @property
    def xrs(self) -> list[Tree]:
        """The XRs that are paused while the IDs change."""
        owners = (change.tree for change in self.due if not change.tree.standalone)
        return list(dict.fromkeys((*owners, *filter(_is_left_paused, self.trees))))

    def object_changes(self) -> Iterator[ObjectChange]:
        for change in self.changes:
            item, old = change.item, change.item.resource.known_name
            new = repr(change.name) if change.name else "a new one, which its provider creates"
            detail = f"live external name {old!r} -> {new}"
            yield ObjectChange(str(item.ref), detail, (item.uid, old, change.name), change.skipped)
        for tree in filter(_is_left_paused, self.trees):
            yield ObjectChange(str(tree.item.ref), "an earlier run has left it paused")

    def change_set(self, records: Records) -> ChangeSet:
        in_store = self.edit(records)
        notes = map(plan_note, (_HOW, _LEFT_BEHIND) if self.due else ())
        return ChangeSet(
            (*in_store.changes, *self.object_changes()),
            (*notes, *self.problems, *in_store.findings),
        )


def plan_set_id(audit: Audit, key: str | None, resource: str | None, name: str | None) -> IdPlan:
    """`name` is None for the stored ID, and empty for a new one."""
    if key and resource and name is not None and _awaits_store(audit, key, resource):
        return _plan_in_store(audit, key, resource, name)
    trees = [_find_tree(audit, key, resource)] if key else list(audit.xrs)
    problems = list(unread(audit.forest))
    if name is None or resource is None or resource not in trees[0].resources:
        return IdPlan(list(_to_stored_ids(audit, trees, resource)), trees, problems)

    tree, item = trees[0], trees[0].resources[resource]
    if not as_desired(item).only_observes:
        _check_is_free(audit, item.ref, name)
    chosen = Entry(external_name=name, only_observed=bool(name) and as_desired(item).only_observes)
    plan = IdPlan(list(_to_entry(audit, tree, resource, chosen)), trees, problems)
    if any(change.skipped for change in plan.changes):
        return plan
    record, live = audit.xrs[tree].source or str(tree.key), item.resource.known_name
    can_hold = not audit.forest.platform.providers.warnings()
    return evolve(
        plan,
        edit=lambda now: set_id(now, record, resource, chosen, live, audit.now, can_hold=can_hold),
    )


def _awaits_store(audit: Audit, key: str, resource: str) -> bool:
    """Whether a noted creation has stopped a resource before any provider saw it."""
    record_key, item = audit.find(key, resource)
    entry = known_of(audit.records.get(record_key)).entries.get(resource, NO_ENTRY)
    return bool(item.waiting if item else entry.creation)


def _plan_in_store(audit: Audit, key: str, resource: str, name: str) -> IdPlan:
    """No object is deleted. One that waits or is yet to come takes its ID from the store."""
    record_key, item = audit.find(key, resource)
    entry = known_of(audit.records.get(record_key)).entries.get(resource, NO_ENTRY)
    if item and item.resource.external_name not in ("", name):
        raise InputError(
            f"{item.ref} states the ID {item.resource.external_name!r}. Change that in Git first."
        )
    _check_is_free(audit, item.ref if item else Ref(entry.group, entry.kind, "", ""), name)
    chosen = Entry(external_name=name)
    # An earlier run may have deleted the object, and stopped before it unpaused the XR.
    trees = [tree for tree, xr in audit.xrs.items() if xr.key == record_key]
    return IdPlan(
        [],
        trees,
        [*unread(audit.forest), plan_note(_ONLY_STORED)],
        lambda now: set_id(now, record_key, resource, chosen, "", audit.now),
    )


def plan_rollback(audit: Audit, job: ExportRollback, store: Records) -> IdPlan:
    """Give the live resources the IDs that `job` chooses. `audit` is against its export."""
    pairs, changes = job.pairs(store), list[IdChange]()
    for root in audit.forest.roots:
        for tree, key in _with_records(audit, root, ""):
            if key in pairs and isinstance(exported := job.export.get(key), Stored):
                for resource, entry in job.names(exported.record, known_of(pairs[key])):
                    if resource in tree.resources:
                        changes += _to_entry(audit, tree, resource, entry)
    problems = list(unread(audit.forest))
    if not audit.xrs:
        missing = f"The cluster has no XR of the cluster id {audit.cluster_id!r}."
        problems.append(plan_warning(f"{missing} Check the kubeconfig's context."))
    return IdPlan(changes, list(audit.xrs), problems, job.plan)


def _to_stored_ids(audit: Audit, trees: Collection[Tree], only: str | None) -> Iterator[IdChange]:
    """The resources of `trees` that do not have their stored ID, or `only` one of them."""
    for tree in trees:
        xr = audit.xrs[tree]
        for resource, item in tree.resources.items():
            live = item.resource
            is_chosen = only in (None, resource) and resource not in tree.nested and live.managed
            is_begun = ann.CHANGING_ID in live.annotations
            if not (is_chosen and (is_begun or xr.stored_name(resource))):
                continue
            entry = xr.entry(resource)
            # The store may merely be behind an object that is in use.
            is_in_use = live.ready and live.known_name and not (item.held or is_begun)
            is_doubtful = is_in_use and not (only and is_outdated(live, entry))
            for change in _to_entry(audit, tree, resource, entry):
                if is_doubtful and live.known_name != entry.external_name:
                    yield evolve(change, skipped="it is Ready with its own ID, so choose with --to")
                else:
                    yield change


def _to_entry(audit: Audit, tree: Tree, resource: str, entry: Entry) -> Iterator[IdChange]:
    """The change, if any, that gives a resource the entry's ID."""
    item = tree.resources[resource]
    record = audit.xrs[tree].record if tree in audit.xrs else Record()
    has_it = same_name(item.resource.known_name, entry.external_name)
    is_settled = has_it and not item.reads_another_id(resource, record.history)
    is_stuck = _RESULT_UNKNOWN in item.sync_error
    is_marked = ann.CHANGING_ID in item.resource.annotations
    borrowed = borrowed_ids(record, [resource]).get(resource)
    is_imported = item.held and borrowed == entry.external_name and not entry.only_observed
    if is_marked or is_stuck or is_imported or not is_settled:
        yield IdChange(tree, resource, entry.external_name, _objection(audit, tree, item, entry))


def _find_tree(audit: Audit, key: str, resource: str | None) -> Tree:
    """The XR or standalone resource that uses the record `key`."""
    for tree, xr in audit.xrs.items():
        if key not in (xr.source, str(tree.key)):
            continue
        known = sorted(tree.resources.keys() - tree.nested.keys())
        if resource not in (None, *known) and not _is_left_paused(tree):
            raise InputError(
                f"{tree.item.ref} has no live resource {resource!r}. It has: {quoted(known)}. To "
                "change only the store, use `enbr rollback` or `enbr adopt`."
            )
        return tree
    raise InputError(
        f"Nothing in this cluster uses the record {key!r}. `enbr audit --json` shows each XR's key."
    )


def _check_is_free(audit: Audit, ref: Ref, name: str) -> None:
    """Refuse an ID that another object manages. Deleting either would delete it for both."""
    for other in managers_of_id(audit.forest, ref.group, ref.kind, name):
        # Two resources in different accounts may well have been given the same name.
        if other.ref != ref and name != other.ref.name:
            raise InputError(f"{other.ref} has the ID {name!r}. Check it, or use `enbr move`.")


def managers_of_id(forest: Forest, group: str, kind: str, name: str) -> Iterator[ClusterObject]:
    """The live objects that have an ID, and do not only observe it. With no `kind`, any counts."""
    # Two providers for one cloud call a service and a kind alike: ec2.aws.*/VPC.
    wanted = (plain_group(group).split(".")[:2], kind)
    for item in (*successors(forest).values(), *forest.strays) if name else ():
        if item.resource.known_name == name and not as_desired(item).only_observes:
            is_alike = (plain_group(item.ref.group).split(".")[:2], item.ref.kind) == wanted
            if item.resource.managed and (is_alike or not kind):
                yield item


def _is_left_paused(tree: Tree) -> bool:
    """Whether a command that was interrupted has paused this XR."""
    return not tree.standalone and ann.CHANGING_ID in tree.item.resource.annotations


def successors(forest: Forest) -> dict[tuple[str, str], ClusterObject]:
    """Each resource by its XR's key and its name in the composition, which a new object keeps."""
    trees = forest.trees()
    return {(str(tree.key), key): item for tree in trees for key, item in tree.resources.items()}


def _with_records(audit: Audit, tree: Tree, by_parent: str) -> Iterator[tuple[Tree, str]]:
    """A nested XR that was created anew has another name, so its parent must lead the way."""
    key = ""
    if tree in audit.xrs:
        key = by_parent if by_parent in audit.records else audit.xrs[tree].source
    yield tree, key
    entries = known_of(audit.records.get(key)).entries
    for resource, below in tree.nested.items():
        yield from _with_records(audit, below, entries.get(resource, NO_ENTRY).child_key)
    for unnamed in tree.unnamed:
        yield from _with_records(audit, unnamed, "")


def _objection(audit: Audit, tree: Tree, item: ClusterObject, entry: Entry) -> str:
    """Say why the object must not be deleted, or would not come back with the entry's ID."""
    setup, live, desired = audit.setups.of(tree), item.resource, as_desired(item)
    is_begun = ann.CHANGING_ID in live.annotations
    is_creating = live.creation_incomplete or (
        live.awaits_id and not (live.ready or item.sync_error)
    )
    own = setup.own
    stored_wins = (
        own.rebuild_keeps_stored_name if item.held else own.stored_name_wins(rebuild=False)
    )
    stored_wins = stored_wins and not setup.webhook_only
    is_overruled = entry.external_name and stored_wins and not tree.standalone
    reasons = {
        f"that ID belongs to a {entry.kind}": entry.kind not in ("", item.ref.kind),
        "it is not a managed resource": not live.managed,
        "Crossplane only observed that ID": entry.only_observed and desired.may_change,
        "it is being deleted": item.deleting and not is_begun,
        f"it is waiting for the webhook ({item.waiting})": bool(item.waiting),
        "it is paused": item.paused and not is_begun,
        "its XR is paused": tree.item.paused and not (is_begun or _is_left_paused(tree)),
        "its XR is being deleted": tree.item.deleting and not tree.standalone,
        "its provider is still creating it": is_creating and _RESULT_UNKNOWN not in item.sync_error,
        "its template has no name": tree.standalone and bool(item.owner and item.root),
        "enbr does not protect its XR, so it would be created anew": bool(
            setup.obstacle and not tree.standalone
        ),
        f"its manifest states the ID {desired.external_name!r}, so change that in Git first": (
            desired.external_name not in ("", entry.external_name) and not is_overruled
        ),
        "its ID is its object's name, so give the object another name": (
            not entry.external_name and live.known_name == live.name
        ),
        "it only observes, so nothing would be created": not entry.external_name
        and desired.only_observes,
        "restore-only lets nothing be created": not entry.external_name and setup.own.restore_only,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")
