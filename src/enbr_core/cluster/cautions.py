"""What adoption alone does not bring back."""

import re
from collections.abc import Collection, Iterator, Mapping

from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.pipelines import Platform
from enbr_core.cluster.rebuilt_xr import Changes
from enbr_core.cluster.report import Remark, RemarkCode
from enbr_core.cluster.spec_fields import SpecField
from enbr_core.cluster.tree import Tree
from enbr_core.model import annotations as ann
from enbr_core.model.credentials import Credential
from enbr_core.model.finding import Reason
from enbr_core.model.record import NO_ENTRY, Entry
from enbr_core.model.wording import listed
from enbr_core.planner.secrets import preserves

#: Among preserved values, this says that some Secret is there to hold connection details.
_COPY = "//"
_NAMES_A_COPY = re.compile("cred|connection|access.?key|secret.?key|private.?key", re.IGNORECASE)


def changing_fields(item: ClusterObject, changes: Changes) -> list[SpecField]:
    return [field for field in item.suspects if changes.shifted(field.value) != field.value]


def volatile_fields(fields: list[SpecField], *, of_xr: bool = False) -> Iterator[Remark]:
    """A nested XR's field does no harm itself. Its resources are judged by what they make of it."""
    if not fields:
        return
    grave = [] if of_xr else [field for field in fields if field.may_replace]
    for group, unsafe in ((grave, True), ([f for f in fields if f not in grave], False)):
        if group:
            yield Remark(
                RemarkCode.VOLATILE_FIELD,
                f"A rebuild changes {listed(field.path for field in group)}: it holds the XR's "
                "UID or generated name.",
                "Pin today's value in the Composition or in the XR's spec. Any other value, such "
                "as one made from the claim's name, may replace the resource."
                if unsafe
                else "That replaces nothing. To avoid it, derive it from the claim's name.",
                unsafe,
            )


def preserved_secrets(tree: Tree, entries: Mapping[str, Entry] | None) -> set[str]:
    """Name the values that enbr keeps for an XR, each as NAMESPACE/SECRET/KEY.

    `entries` is from the real store.
    """
    found = set()
    for key, item in tree.resources.items():
        if preserves(item.resource):
            names = {n.strip() for n in item.resource.annotations[ann.PRESERVE_KEYS].split(",")}
            if entries is not None:
                sealed = set(entries.get(key, NO_ENTRY).sealed)
                names = sealed if "*" in names else sealed & names
            found |= {f"{item.ref.namespace}/{item.ref.name}/{name}" for name in names}
            found |= {_COPY} if names and _may_be_copy(item, names, tree) else set()
    return found


def _may_be_copy(secret: ClusterObject, keys: Collection[str], tree: Tree) -> bool:
    """Values are never read, so only names and the Composition show what a Secret is for."""
    credentials = (item.credential for item in tree.resources.values())
    if any(each and each.regenerated and each.secret == secret.ref.name for each in credentials):
        return False
    names = (secret.ref.name, secret.key, *keys)
    return tree.reads_details or any(map(_NAMES_A_COPY.search, names))


def _is_preserved(credential: Credential, home: str, preserved: Collection[str]) -> bool:
    home = credential.namespace or home
    if not credential.regenerated and (_COPY in preserved or (preserved and not credential.secret)):
        return True
    return any(
        name == credential.secret != ""
        and (namespace == home or not (namespace and home))
        and (key in ("*", credential.key) or not credential.key)
        for namespace, name, key in (value.split("/", 2) for value in preserved)
    )


def lost_credential(item: ClusterObject, preserved: Collection[str]) -> Iterator[Remark]:
    credential = item.credential
    if credential is None or _is_preserved(credential, item.ref.namespace, preserved):
        return
    secret = f"the Secret {credential.secret!r}" if credential.secret else "its Secret"
    if credential.regenerated:
        key = f" listing {credential.key!r}" if credential.key else ""
        yield Remark(
            RemarkCode.GENERATED_PASSWORD,
            f"Its provider generates a new password or token unless {secret} exists.",
            f"Compose that Secret with {ann.PRESERVE_KEYS}{key}, or back it up and restore it "
            "before this resource.",
        )
    else:
        yield Remark(
            Reason.CONNECTION_DETAILS_LOST,
            f"The cloud shows its credential only at creation, so {secret} would come back "
            "without it.",
            f"Copy it into a composed Secret with {ann.PRESERVE_KEYS}, or plan to rotate it. If "
            "you have done that, include the Composition, or put 'credentials' in the copy's "
            "name in the Composition.",
        )


def missing_revision(tree: Tree, platform: Platform) -> Iterator[Remark]:
    """A rebuilt cluster has one revision of each Composition, made from its text in Git."""
    parts = tree.item.machinery
    if not (parts and parts.pinned and parts.revision and platform.latest_revisions):
        return
    _, latest = platform.latest_revisions.get(parts.composition, (0, parts.revision))
    read = ("CompositionRevision", parts.revision) in platform.pipelines
    if not read or latest != parts.revision:
        why = "is not its Composition's latest" if read else "is missing"
        yield Remark(
            RemarkCode.REVISION_MISSING,
            f"It is pinned to the CompositionRevision {parts.revision}, which {why}. A rebuilt "
            "cluster would not have that revision.",
            "Move the XR to the latest revision, or keep the old one in Git as a Composition.",
        )
