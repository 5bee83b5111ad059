"""Joining objects into trees. Exports and renderings drop owners and UIDs, so names count too."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from attrs import evolve

from enbr_core.admission.calls import MAX_LEVELS
from enbr_core.cluster.objects import ClusterObject, Machinery
from enbr_core.cluster.pipelines import Platform
from enbr_core.cluster.tree import Tree
from enbr_core.errors import InputError
from enbr_core.model.key import SELF
from enbr_core.model.kinds import FoundBy, found_by
from enbr_core.model.ref import Ref
from enbr_core.model.snapshot import Composite


def join(items: list[ClusterObject], platform: Platform) -> tuple[list[Tree], list[ClusterObject]]:
    """Return the roots, and the composed resources whose XR was not read."""
    items = sorted(items, key=lambda item: (item.ref, item.key))
    parents = _Parents(items, platform)
    placed = set()
    # Of two objects under one key, the one that the XR lists is its own.
    for item in sorted(items, key=lambda item: item.ref not in parents.listed):
        parent = parents.of(item)
        if parent and item.key and item.key not in parent.resources:
            parent.resources[item.key] = item
            placed.add(id(item))
        elif parent and not item.key and item.ref in parents.listed and not parents.is_xr(item):
            parent.unnamed.append(_standalone(item))
    xrs = {id(t.item): t for t in parents.trees.values() if t.resources or parents.is_xr(t.item)}
    roots = [tree for key, tree in xrs.items() if key not in placed]
    reached = {id(each) for root in roots for each in _grow(root, xrs, MAX_LEVELS)}
    rest = [item for item in items if id(item) not in reached]
    roots += [_standalone(item) for item in rest if _stands_alone(item)]
    _unwrap_xrs(roots)
    return roots, [item for item in rest if item.key]


class _Parents:
    """Finds an object's XR: by its owner, by the XR's list, by its label, or as the only one."""

    def __init__(self, items: list[ClusterObject], platform: Platform) -> None:
        self._platform = platform
        self.trees = {i.ref: self._tree(i, i.machinery) for i in items if i.machinery}
        self.listed = {ref: tree for tree in self.trees.values() for ref in _listed(tree)}
        self._named: dict[str, list[Tree]] = defaultdict(list)
        for tree in self.trees.values():
            self._named[tree.item.ref.name].append(tree)
        self._tops = self._likeliest([t for t in self.trees.values() if not t.item.key])

    def _tree(self, item: ClusterObject, machinery: Machinery) -> Tree:
        # A function sees the referenceable version, whichever one kubectl prefers.
        version = self._platform.xr_versions.get(item.ref[:2], item.resource.api_version)
        return Tree(item, evolve(machinery.composite, api_version=version))

    def is_xr(self, item: ClusterObject) -> bool:
        defined = item.ref[:2] in self._platform.xr_versions
        return bool(item.ref.name and item.machinery and (defined or item.machinery.certain))

    def _likeliest(self, trees: list[Tree]) -> list[Tree]:
        return [tree for tree in trees if self.is_xr(tree.item)] or trees

    def of(self, item: ClusterObject) -> Tree | None:
        if item.owner:
            return self._owner(item, item.owner)
        if item.ref in self.listed or not item.key:
            return self.listed.get(item.ref)
        trees = self._tops
        if item.root:
            named = (t for t in self._named.get(item.root, ()) if not t.item.key)
            trees = self._likeliest([t for t in named if _may_share_home(t, item)])
        # An XR that lists its resources has said that this is not one of them.
        return trees[0] if len(trees) == 1 and not _listed(trees[0]) else None

    def _owner(self, item: ClusterObject, owner: Ref) -> Tree | None:
        tree = self.trees.get(owner._replace(namespace=item.ref.namespace)) or self.trees.get(owner)
        if tree is None and not (item.live or item.ref.namespace):
            # The CLI of Crossplane 1 renders a namespaced XR's resources without its namespace.
            namesakes = [t for t in self._named.get(owner.name, ()) if t.item.ref[:2] == owner[:2]]
            tree = namesakes[0] if len(namesakes) == 1 else None
        if tree and item.owner_uid and tree.item.uid not in ("", item.owner_uid):
            return None  # It belongs to an earlier XR of that name.
        return tree


def _may_share_home(tree: Tree, item: ClusterObject) -> bool:
    return not item.ref.namespace or tree.item.ref.namespace in ("", item.ref.namespace)


def _listed(tree: Tree) -> Mapping[Ref, str]:
    return tree.item.machinery.children if tree.item.machinery else {}


def _grow(tree: Tree, xrs: Mapping[int, Tree], levels: int) -> Iterator[ClusterObject]:
    """Attach the XRs below `tree`, and yield every item that it reaches."""
    if levels < 0:
        raise InputError(
            f"{tree.item.ref} is nested more than {MAX_LEVELS} XRs deep, which is more than enbr "
            "reads. Check whether a Composition composes its own kind without end."
        )
    yield tree.item
    yield from (unnamed := [each.item for each in tree.unnamed])
    tree.resources = dict(sorted(tree.resources.items()))
    tree.missing = _missing(tree, {item.ref for item in (*tree.resources.values(), *unnamed)})
    for key, item in tree.resources.items():
        if id(item) in xrs:
            tree.nested[key] = xrs[id(item)]
            yield from _grow(tree.nested[key], xrs, levels - 1)
        else:
            yield item


def _missing(tree: Tree, present: set[Ref]) -> tuple[Ref, ...]:
    """Namespaces count only where both sides give one. An export may have dropped it."""
    absent = [ref for ref in _listed(tree) if ref not in present]
    anywhere = {ref._replace(namespace="") for ref in present} if absent else set()
    return tuple(
        ref
        for ref in absent
        if ref._replace(namespace="") not in (present if ref.namespace else anywhere)
    )


def _stands_alone(item: ClusterObject) -> bool:
    """Whether an object that no XR composes is known to stand for something in a cloud."""
    return not item.key and (
        item.resource.provided or found_by(*item.ref[:2], managed=False) is FoundBy.STATUS
    )


def _unwrap_xrs(roots: list[Tree]) -> None:
    """An XR or claim inside an Object has a verdict of its own, if it was read."""
    xrs = [root for root in roots if not root.standalone]
    judged = {ref for root in xrs for ref in (root.item.ref, claim_of(root.composite))}
    for tree in (tree for root in roots for tree in root.walk()):
        for key, item in tree.resources.items():
            if item.wrapped and item.wrapped.ref in judged:
                tree.resources[key] = evolve(item, wrapped=None)


def claim_of(xr: Composite) -> Ref:
    return Ref(xr.api_version.rpartition("/")[0], xr.claim_kind, xr.claim_namespace, xr.claim_name)


def _standalone(item: ClusterObject) -> Tree:
    _, kind, namespace, name = item.ref
    composite = Composite(
        api_version=item.resource.api_version,
        kind=kind,
        name=name,
        namespace=namespace,
        uid=item.uid,
    )
    return Tree(item, composite, {SELF: item}, standalone=True)
