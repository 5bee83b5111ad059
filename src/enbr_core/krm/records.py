"""Finding a manifest's record in a listing of the store.

A doubt raises, and is never settled by a guess: the wrong record adopts the wrong resources.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from enbr_core.errors import InputError
from enbr_core.hooks import Target
from enbr_core.model.key import NONE, SELF, Key, identify, try_key
from enbr_core.model.kinds import plain_group
from enbr_core.model.record import NO_ENTRY
from enbr_core.model.snapshot import Composite
from enbr_core.planner.choose_record import choose, identity_of
from enbr_core.ports import Stored, Unreadable, readable


class Listed(NamedTuple):
    key: Key
    item: Stored | Unreadable


def group_of(target: Target) -> str:
    return target.api_version.rpartition("/")[0]


class Records:
    """All that is stored under one cluster id."""

    def __init__(self, listing: Iterable[Stored | Unreadable]) -> None:
        self._all = {item.key: item for item in listing}
        self._by_claim: dict[str, list[Listed]] = defaultdict(list)
        self._by_plain_name: dict[tuple[str, str, str], list[Listed]] = defaultdict(list)
        #: The groups and kinds that are known to be claims.
        self.claim_kinds: set[tuple[str, str]] = set()
        for item in self._all.values():
            if key := try_key(item.key):
                self._add(Listed(key, item))

    def __len__(self) -> int:
        return len(self._all)

    def _add(self, listed: Listed) -> None:
        key, item = listed
        if key.claim == NONE:
            self._by_plain_name[plain_group(key.group), key.kind, key.name].append(listed)
        self._by_claim[key.claim].append(listed)
        if isinstance(item, Stored) and item.record.claim_kind:
            self.claim_kinds.add((key.group, item.record.claim_kind))

    def of_resource(self, target: Target) -> Stored | None:
        """Return the record at the object's own key, or at that of another version."""
        twins = self._by_plain_name.get(
            (plain_group(group_of(target)), target.kind, target.name), []
        )
        same = [each for each in twins if each.key.group == group_of(target)]
        here = [each for each in same if each.key.namespace == (target.namespace or NONE)]
        if not here and ".m." not in group_of(target):
            # kustomize's `namespace:` also lands on cluster-scoped kinds that it does not know.
            here = [each for each in same if each.key.namespace == NONE]
        if not here and not target.namespace:
            _refuse_elsewhere(same)
        if not here:
            self._refuse_lost(target)
        return self._one(here, claim_top=False)

    def _refuse_lost(self, target: Target) -> None:
        """An alias shows that there was a record. To go on as if there were none is to create."""
        version, kind, name = target.api_version, target.kind, target.name
        for namespace in (target.namespace,) if ".m." in version else (target.namespace, ""):
            xr = Composite(api_version=version, kind=kind, name=name, namespace=namespace)
            if (alias := identify(xr).alias) in self._all:
                raise InputError(
                    f"The store has the alias {alias}, but not its record. Import an export, or "
                    "write the name into the manifest. If the record was removed on purpose, run "
                    f"`enbr purge {alias}`."
                )

    def twin_of(self, target: Target) -> Stored | None:
        """Return the record of the same kind and name in the other scope, with or without `.m.`."""
        group, namespaced = group_of(target), ".m." in group_of(target)
        twins = (
            each.item
            for each in self._by_plain_name.get((plain_group(group), target.kind, target.name), ())
            if each.key.group != group and (each.key.namespace == NONE) == namespaced
        )
        named = [
            t
            for t in twins
            if isinstance(t, Stored) and t.record.entries.get(SELF, NO_ENTRY).external_name
        ]
        return next(iter(choose(named)), None)

    def of_claim(self, target: Target, xr_kind: str) -> Stored | None:
        """Return the record of the claim's top XR, whose kind is given if an XRD tells it."""
        named = self._by_claim.get(target.name, [])
        if not target.namespace:
            kind = (group_of(target), target.kind)
            _refuse_elsewhere([each for each in named if _claim_kind(each) == kind])
            return None
        family = [each for each in named if each.key.namespace == target.namespace]
        return self._one(_tops(family, target, xr_kind), claim_top=True)

    def _one(self, found: list[Listed], *, claim_top: bool) -> Stored | None:
        """Choose among records of one identity: the only live one, or the one its alias names."""
        aliases = {each.key.alias(claim_top=claim_top) for each in found}
        alias = self._all.get(aliases.pop()) if len(aliases) == 1 else None
        live = choose([readable(each.item) for each in found], readable(alias) if alias else None)
        if len(live) > 1:
            raise InputError(
                f"Several records could be its own: {_keys(live)}. Remove the stale ones with "
                "`enbr purge KEY`, or write the right name into the manifest."
            )
        return live[0] if live else None


def _tops(family: list[Listed], claim: Target, xr_kind: str) -> list[Listed]:
    """Pick the top XR's records from those of all claims, and nested XRs, of this name."""
    group = group_of(claim)
    mine = [each for each in family if each.key.group == group and not _retired(each)]
    sure = [each for each in mine if _claim_kind(each) == (group, claim.kind)]
    unsure = [each for each in mine if _may_be_top(each, family, xr_kind)]
    kinds = {each.key.kind for each in sure} or {xr_kind} - {""}
    usual = {f"X{claim.kind}", f"Composite{claim.kind}"}
    found = sure + [each for each in unsure if each.key.kind in (kinds or usual)]
    if unsure and not (found or kinds):
        raise InputError(
            f"It may be the claim of {_keys(readable(each.item) for each in unsure)}, which "
            "does not say its claim's kind. Add the XRD to the manifests, or set spec.resourceRef."
        )
    return found


def _claim_kind(listed: Listed) -> tuple[str, str]:
    key, item = listed
    return key.group, item.record.claim_kind if isinstance(item, Stored) else ""


def _retired(listed: Listed) -> bool:
    return isinstance(listed.item, Stored) and bool(listed.item.record.superseded_by)


def _may_be_top(listed: Listed, family: list[Listed], xr_kind: str) -> bool:
    """Whether a record is some claim's top XR's, and does not say the kind of that claim."""
    identity = identity_of(listed.item, [each.item for each in family], xr_kind)
    return not _claim_kind(listed)[1] and identity == listed.key.alias(claim_top=True)


def _refuse_elsewhere(found: list[Listed]) -> None:
    if live := [each.item for each in found if not _retired(each)]:
        raise InputError(
            f"It has no namespace, so it may or may not be {_keys(live)}. "
            "Set metadata.namespace before this step."
        )


def _keys(items: Iterable[Stored | Unreadable]) -> str:
    return ", ".join(sorted(item.key for item in items))
