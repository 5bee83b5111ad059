"""Copying the records of XRs, and of the XRs below them, to new keys. No source is written.

`enbr migrate KEY` copies one tree, whose objects keep their names, so its old XR must go first.
`--prefix` and `--all` copy a fleet of trees, whose old XRs keep running beside the new ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve, frozen

from enbr_core.errors import InputError
from enbr_core.model.key import NONE, Key, parse_key, try_key
from enbr_core.model.record import NO_ENTRY, Record
from enbr_core.model.wording import listed
from enbr_core.planner.records import Child, Records
from enbr_core.ports import Stored
from enbr_core.record_edits.change import ChangeSet, RecordChange, names, plan_note, plan_warning
from enbr_core.record_edits.maps import Maps
from enbr_core.record_edits.merge import merge_record
from enbr_core.record_edits.migration_tree import (
    CopyTree,
    RecordCopy,
    copy_of,
    is_selected,
    top_of,
    tree_of,
)
from enbr_core.record_edits.places import all_or_nothing
from enbr_core.record_edits.reading import editable, refuse_all

_SAME_NAMES = (
    "The copies keep their objects' names, so the old XR must go before you apply the new one. "
    "Deleting it can delete its cloud resources: first annotate it in Git with "
    "fn.crossplane.io/observe-only: 'true', and wait until each resource shows the hold. To run "
    "both at once, migrate with --prefix instead."
)


@frozen(kw_only=True)
class Migration:
    """The trees that are to be copied, and how."""

    records: Records
    maps: Maps
    #: What the keys of the top records start with.
    prefix: str
    trees: Sequence[CopyTree]
    now: str
    overwrite: bool

    def copies(self, nodes: CopyTree) -> Iterator[RecordChange]:
        """Each copy comes before its alias, and the top one last."""
        for node in reversed(list(nodes.values())):
            if node.new != node.old:
                yield from _placed(self, node, copy_of(node, nodes, self.maps))

    def rivalries(self) -> Iterator[str]:
        for key in (top_of(nodes).source.key for nodes in self.trees):
            if rivals := self.records.rivals(key):
                yield f"The XR of {key} also has {listed(rivals)}. Purge the stale record."


def plan_tree(records: Records, key: str, maps: Maps, now: str, *, overwrite: bool) -> ChangeSet:
    nodes = tree_of(records, editable(records, key), maps)
    staying = [node for node in nodes.values() if node.new == node.old]
    applied = [given for node in nodes.values() for given in node.renames]
    if unused := listed(maps.unused((node.old for node in nodes.values()), applied)):
        raise InputError(
            f"Nothing matches {unused}. Check the spelling against the tree's records: "
            f"{listed(nodes)}"
        )
    if edited := listed(str(node.old) for node in staying if node.renames):
        raise InputError(
            f"No map moves {edited}, and migrate never edits a record in place. To rename a "
            "resource, annotate it with fn.crossplane.io/previous-resource-name."
        )
    if len(staying) == len(nodes):
        raise InputError(
            "Nothing needs a copy. Map the namespace, claim, kind or name: the function follows "
            "a new API version, and a claim's new XR name, by itself."
        )
    notes = [f"{node.old} needs no copy." for node in staying]
    if top_of(nodes).shares_scope:
        notes.append(_SAME_NAMES)
    migration = Migration(
        records=records, maps=maps, prefix=key, trees=[nodes], now=now, overwrite=overwrite
    )
    return _plan(migration).adding(*map(plan_note, notes))


def select_fleet(
    records: Records, prefix: str, maps: Maps, now: str, *, overwrite: bool = False
) -> Migration:
    for damaged in records.unreadable:
        if damaged.key.startswith(prefix):
            raise damaged.error
    current = [item for item in records.current if try_key(item.key)]
    nested = {
        child.key for item in current for child in records.children(item) if _is_below(child, item)
    }
    trees = [
        tree_of(records, item, maps, side_by_side=True)
        for item in current
        if item.key not in nested and _may_be_top(item) and is_selected(item, prefix, maps)
    ]
    return Migration(
        records=records, maps=maps, prefix=prefix, trees=trees, now=now, overwrite=overwrite
    )


def _is_below(child: Child, parent: Stored) -> bool:
    """Where only names are known: an XR that is named after another is never above it."""
    own, other = (parse_key(key).name for key in (parent.key, child.key))
    return not (child.guessed and own.startswith(f"{other}-"))


def _may_be_top(item: Stored) -> bool:
    key = parse_key(item.key)
    return key.claim == NONE or item.record.identity in ("", key.alias(claim_top=True))


def plan_fleet(fleet: Migration, in_cluster: Iterable[str] = ()) -> ChangeSet:
    """`in_cluster` is the reasons against it that a look at the cluster has shown."""
    faults = [*fleet.rivalries(), *_unused_in_store(fleet), *in_cluster]
    if not fleet.trees:
        faults.append("No record needs a copy. Check the prefix and the maps against `enbr list`.")
    count = plan_note(f"Top XRs and standalone resources to migrate: {len(fleet.trees):,}.")
    return _plan(fleet, faults).adding(count)


def _unused_in_store(fleet: Migration) -> Iterator[str]:
    """One file of maps serves many prefixes, so a map need only match something in the store."""
    keys, applied = list[Key](), set[str]()
    for item in fleet.records.stored:
        if key := try_key(item.key):
            keys.append(key)
            applied |= fleet.maps.renames(key, item.record, top=True).keys()
    for unused in fleet.maps.unused(keys, applied):
        yield f"Nothing in the store matches {unused}. Check its spelling, or remove it."


def _plan(migration: Migration, faults: Iterable[str] = ()) -> ChangeSet:
    """Make every copy, or none. Half of one tree and half of another would restore neither."""
    nodes = [node for tree in migration.trees for node in tree.values()]
    collisions = _collisions(migration.records, nodes)
    refuse_all("Nothing was copied, for these reasons:", [*faults, *collisions])
    changes = [change for tree in migration.trees for change in migration.copies(tree)]
    problems = (
        plan_warning(
            f"The nested XR {child.resource!r} of {node.old} has no record at {child.key}, so "
            "nothing of it would be restored. Back it up, and migrate again."
        )
        for node in nodes
        for child in node.children
        if child.item is None
    )
    return ChangeSet(all_or_nothing(changes, "another record was skipped"), tuple(problems))


def _collisions(records: Records, nodes: Sequence[RecordCopy]) -> Iterator[str]:
    sources, arrivals = {records.identity(node.source.key) for node in nodes}, defaultdict(list)
    for node in nodes:
        if node.new != node.old:
            arrivals[node.alias].append(node)
    for alias, (first, *others) in arrivals.items():
        if others:
            yield (
                f"{listed(str(node.old) for node in (first, *others))} would all be copied to "
                f"{first.new}. Map them apart, or give each top XR a name under `names`."
            )
        elif alias in sources:
            yield f"{first.old} would be copied to {first.new}, which is being migrated itself."


def _placed(migration: Migration, node: RecordCopy, copy: Record) -> list[RecordChange]:
    """Return the changes to a copy's key and to its alias."""
    records, now, overwrite = migration.records, migration.now, migration.overwrite
    key = str(node.new)
    remark = f"from {node.old}{', matched by its name' if node.guessed else ''}"
    # An earlier run may have made the copy, and the new XR may have moved it since.
    made = records.get(records.latest(key))
    if isinstance(made, Stored) and _has_all_names(made.record, copy):
        change = RecordChange(made.key, made, made.record)
    else:
        change = merge_record(key, copy, records.get(key), now, overwrite=overwrite)
    if change.key != key:
        return [evolve(change, remark=remark)]
    if others := [k for k in records.candidates(node.alias) if k not in (key, node.source.key)]:
        raise InputError(
            f"The XR that {key} is meant for already has the record {listed(others)}. "
            "Look at it with `enbr show`. If it is stale, purge it and migrate again."
        )
    pointer = Record(targets=(key,))
    alias = merge_record(node.alias, pointer, records.get(node.alias), now, overwrite=overwrite)
    return [evolve(change, remark=remark), alias]


def _has_all_names(record: Record, copy: Record) -> bool:
    """Once an XR owns the record, it may have named its objects and sealed its values anew."""
    for resource, wanted in copy.entries.items():
        entry = record.entries.get(resource, NO_ENTRY)
        if record.owners:
            has_name = wanted.external_name in ("", entry.external_name)
            has_all = has_name and (bool(entry.sealed) or not wanted.sealed)
        else:
            has_all = (names(entry), entry.sealed) == (names(wanted), wanted.sealed)
        if not has_all:
            return False
    return True
