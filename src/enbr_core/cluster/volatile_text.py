"""Spec fields and external names that hold something which a rebuild changes.

    text                                 comes back
    -----------------------------------  ----------------------------------------------
    an XR's UID                          never
    the name of a claim's XR             with the webhook
    the generated name of a resource     with the step, or if it is its external name too
    an external name from a provider     always, even if it holds one of the above

Under the chart that leaves only the UID. enbr does not run the Composition, so it cannot see that a
value which looks like one of these is pinned there. `fn.crossplane.io/accept` says so.
"""

import re
from collections.abc import Collection, Iterator

from attrs import frozen

from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.report import hint, problem
from enbr_core.cluster.setup import Setups
from enbr_core.cluster.tree import Tree
from enbr_core.model.annotations import ACCEPT
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.generated import changing_texts, is_volatile
from enbr_core.model.snapshot import Composite, NameOwner
from enbr_core.model.wording import listed

_UUID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PIN = (
    "Pin today's value in the Composition or in the XR's spec, since any other value may replace "
    f"the resource. Once it is pinned, annotate the resource with {ACCEPT}: VolatileField."
)
_NAME_MAY_CHANGE = problem(
    Reason.VOLATILE_NAME,
    "Its external name holds an XR's UID or a generated name. If the composition sets it, a "
    "rebuild changes it.",
    "Pin today's name in the Composition, or have a step with nameConflict: stored restore it. If "
    "the provider sets the name, a dump with --show-managed-fields shows that.",
)
_KEY_CHANGES = problem(
    Reason.RECORD_NOT_FOUND,
    "Its name in the composition holds another XR's UID or a generated name, so its entry would "
    "not be found after a rebuild.",
    "Give it a name in the composition that stays the same.",
)


@frozen
class VolatileText:
    """What a rebuild changes in one tree of XRs, any of which may pass it on to any other."""

    changing: frozenset[str]
    #: Generated names and external names that hold one of those, and come back whole.
    generated: frozenset[str]
    restored: frozenset[str]
    #: The names of all its resources.
    names: frozenset[str]
    #: An export has dropped an XR's UID, so any UUID may be that.
    lacks_uid: bool

    @classmethod
    def of(cls, root: Tree, setups: Setups, *, keeps_name: bool) -> "VolatileText":
        xrs = [tree for tree in root.walk() if not tree.standalone]
        items = [item for tree in xrs for item in tree.resources.values()]
        changing = {t for xr in xrs for t in changing_texts(xr.composite, keeps_name=keeps_name)}
        changing |= {i.ref.name for i in names_lost(root, setups) if not _is_its_id(i)}

        def whole(names: Iterator[str]) -> frozenset[str]:
            return frozenset(n for n in names if n not in changing and is_volatile(n, changing))

        return cls(
            frozenset(changing),
            whole(item.ref.name for item in items if item.name_generated),
            whole(item.resource.known_name for item in items if _is_named_by_provider(item)),
            frozenset(item.ref.name for item in items),
            lacks_uid=any(xr.item.live and not xr.item.uid for xr in xrs),
        )

    def changes(self, text: str, item: ClusterObject) -> bool:
        """Whether a rebuild changes `text`, which is part of `item`."""
        if self.lacks_uid and _UUID.search(text):
            return True
        # A provider may have taken an external name from the very field that is in question.
        others = self.restored - {item.resource.known_name}
        return is_volatile(text, self.changing, self.generated | others)

    def in_fields(self, item: ClusterObject) -> Iterator[Finding]:
        fields = [f for f in item.suspects if not f.is_reference and self.changes(f.value, item)]
        what = "an XR's UID or a generated name"
        if self.lacks_uid:
            what = "a generated name, or a UUID that may be the UID which the export has dropped"
        if paths := [field.path for field in fields if field.may_replace]:
            message = f"A rebuild changes {listed(paths)}, because of {what}."
            yield problem(Reason.VOLATILE_FIELD, message, _PIN)
        if paths := [field.path for field in fields if not field.may_replace]:
            message = f"A rebuild changes {listed(paths)}, because of {what}. That is harmless."
            yield hint(Reason.VOLATILE_FIELD, message)

    def in_external_name(self, item: ClusterObject, *, has_step: bool) -> Iterator[Finding]:
        """For a name that the planner could not see to be the composition's, or to change."""
        # With `mode: Resources`, managedFields do not tell Crossplane from a provider.
        is_providers = _is_named_by_provider(item) if has_step else _is_its_id(item)
        if not is_providers and self.changes(item.resource.external_name, item):
            yield _NAME_MAY_CHANGE

    def in_key(self, key: str, xr: Composite) -> Iterator[Finding]:
        """The planner follows a key that holds what its own XR and that XR's parent show."""
        followed = {xr.name, *changing_texts(xr, keeps_name=False), *self.generated}
        if is_volatile(key, self.changing, followed):
            yield _KEY_CHANGES


def names_lost(root: Tree, setups: Setups) -> Iterator[ClusterObject]:
    """Yield the resources that come back under another name, since only the step restores one."""
    for tree in root.walk():
        if setups.of(tree).webhook_only and not tree.standalone:
            yield from (i for i in tree.resources.values() if i.name_generated and i.ref.name)


def dangling_references(
    item: ClusterObject, lost: Collection[str], own: VolatileText
) -> Iterator[Finding]:
    """Within its own tree, a composition makes a reference anew. From outside, nothing does."""
    for field in item.suspects:
        if field.is_reference and field.value in lost and field.value not in own.names:
            yield problem(
                Reason.VOLATILE_FIELD,
                f"It refers to {field.value!r} in {field.path}. That name is generated, and the "
                "webhook cannot bring it back.",
                "Use a selector, or give that resource a name in its Composition.",
            )


def _is_its_id(item: ClusterObject) -> bool:
    return item.ref.name == item.resource.known_name


def _is_named_by_provider(item: ClusterObject) -> bool:
    """Without managedFields, only a provider's default shows that the composition sets no name."""
    is_known = item.resource.name_owner is not NameOwner.UNKNOWN or _is_its_id(item)
    return is_known and not item.stated_name
