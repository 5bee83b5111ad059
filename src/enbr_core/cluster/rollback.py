"""Which live resources show other external names than an export has."""

from collections.abc import Collection, Iterator

from attrs import frozen

from enbr_core.cluster.audit import Audit
from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.tree import Tree
from enbr_core.model.record import NO_ENTRY, Entry
from enbr_core.ports import Stored
from enbr_core.record_edits.rollback_export import ExportRollback


@frozen
class Renaming:
    """A live resource, and the external name that it should get back."""

    item: ClusterObject
    name: str
    #: Why it is left as it is.
    skipped: str = ""


def renamings(audit: Audit, job: ExportRollback, chosen: Collection[str]) -> Iterator[Renaming]:
    """`audit` is against the export, and `chosen` has the keys of its records that count."""
    for root in audit.forest.roots:
        for tree, key in _with_records(audit, root, ""):
            if key in chosen and isinstance(exported := audit.items[key], Stored):
                for resource, entry in job.names(exported.record):
                    item = tree.resources.get(resource)
                    if item and item.resource.known_name != entry.external_name:
                        yield Renaming(item, entry.external_name, _objection(item, entry))


def _with_records(audit: Audit, tree: Tree, by_parent: str) -> Iterator[tuple[Tree, str]]:
    """A nested XR that was created anew has another name, so its parent must lead the way."""
    draft = audit.drafts.get(tree)
    key = (by_parent if by_parent in audit.items else draft.found.source) if draft else ""
    yield tree, key
    exported = audit.items.get(key)
    entries = exported.record.entries if isinstance(exported, Stored) else {}
    for resource, below in tree.nested.items():
        yield from _with_records(audit, below, entries.get(resource, NO_ENTRY).child_key)


def _objection(item: ClusterObject, entry: Entry) -> str:
    if entry.kind not in ("", item.ref.kind):
        return f"the export's name belongs to a {entry.kind}"
    if item.deleting:
        return "it is being deleted, and would take the original with it"
    return "its provider is still creating it" if item.resource.creation_incomplete else ""
