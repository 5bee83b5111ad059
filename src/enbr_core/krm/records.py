"""Which XR or standalone resource a manifest in Git stands for, so that its record can be found.

A manifest says less than a live object: its namespace may not be set yet, and a claim does not name
its XR's kind. A doubt raises, because the wrong record adopts the wrong resources.
"""

from collections import defaultdict
from collections.abc import Iterable

from attrs import evolve

from enbr_core.errors import InputError
from enbr_core.hooks import Target
from enbr_core.model.key import NONE, SELF, Identity, Key, try_key
from enbr_core.model.kinds import plain_group
from enbr_core.model.record import NO_ENTRY
from enbr_core.model.wording import purge
from enbr_core.planner.records import Records, StoreItem, identity_of
from enbr_core.ports import Stored, readable


def group_of(target: Target) -> str:
    return target.api_version.rpartition("/")[0]


class ManifestRecords:
    """The records of one cluster id, looked up by manifest."""

    def __init__(self, records: Records) -> None:
        self.records = records
        #: By the claim's name, in whichever namespace. Superseded records are left out.
        self._by_claim: dict[str, list[tuple[Key, StoreItem]]] = defaultdict(list)
        #: The groups and kinds that are known to be claims.
        self.claim_kinds: set[tuple[str, str]] = set()
        for item in self.records:
            if key := try_key(item.key):
                if not self.records.successor(item.key):
                    self._by_claim[key.claim].append((key, item))
                if kind := _claim_kind(item):
                    self.claim_kinds.add((key.group, kind))

    def __len__(self) -> int:
        return len(self.records)

    def of_resource(self, target: Target) -> Stored | None:
        """Return the record of a standalone resource, or of an XR that has no claim."""
        own = Key(target.namespace or NONE, NONE, target.api_version, target.kind, target.name)
        stored = [key for key, _ in self._alike(target) if key.group == own.group]
        places = [own]
        if target.namespace and ".m." not in own.group:
            # kustomize's `namespace:` also lands on cluster-scoped kinds that it does not know.
            places.append(evolve(own, namespace=NONE))
        for place in places:
            here = [key for key in stored if key.namespace == place.namespace]
            # The manifest may have another version than the record, and the alias may be missing.
            key = next((each for each in here if not self.records.rivals(str(each))), None)
            if here and key is None:
                raise _several(here)
            key = key or place
            if record := self._record(Identity(key, key.alias(claim_top=False), "")):
                return record
        if not target.namespace:
            _refuse_elsewhere(key for key in stored if key.namespace != NONE)
        return None

    def twin_of(self, target: Target) -> Stored | None:
        """Return the record of the same kind and name in the other scope, with or without `.m.`."""
        group = group_of(target)
        for key, item in self._alike(target):
            other_scope = key.group != group and (key.namespace == NONE) == (".m." in group)
            entry = (
                item.record.entries.get(SELF, NO_ENTRY) if isinstance(item, Stored) else NO_ENTRY
            )
            if other_scope and entry.external_name:
                return readable(item)
        return None

    def of_claim(self, target: Target, xr_kind: str) -> Stored | None:
        """Return the record of the claim's top XR, whose kind is given if an XRD tells it."""
        group = group_of(target)
        named = [(key, item) for key, item in self._by_claim[target.name] if key.group == group]
        if not target.namespace:
            _refuse_elsewhere(key for key, item in named if _claim_kind(item) == target.kind)
            return None
        here = [(key, item) for key, item in named if key.namespace == target.namespace]
        found = []
        for kind in self._xr_kinds(target, here, xr_kind):
            # No XR has an empty name, so only the alias and the search can lead to a record.
            key = Key(target.namespace, target.name, target.api_version, kind, "")
            if record := self._record(Identity(key, key.alias(claim_top=True), "")):
                found.append(record)
        return _only(found)

    def _xr_kinds(self, claim: Target, here: list[tuple[Key, StoreItem]], given: str) -> list[str]:
        """Work out the kind of a claim's XR: from its records, its XRD, or the usual names."""
        if said := {key.kind for key, item in here if _claim_kind(item) == claim.kind}:
            return sorted(said)
        silent = [(key, item) for key, item in here if not _claim_kind(item)]
        if given:
            # The records of that kind may all be those of another kind of claim.
            others = {key.kind for key, _ in here} - {key.kind for key, _ in silent}
            return [] if given in others else [given]
        family = self.records.under(f"{claim.namespace}/{claim.name}/")
        tops = [k for k, item in silent if identity_of(item, family) == k.alias(claim_top=True)]
        usual = {key.kind for key in tops} & {f"X{claim.kind}", f"Composite{claim.kind}"}
        if tops and not usual:
            raise InputError(
                f"It may be the claim of {_keys(tops)}, which does not say its claim's kind. Add "
                "the XRD to the manifests, or set spec.resourceRef."
            )
        return sorted(usual)

    def _alike(self, target: Target) -> list[tuple[Key, StoreItem]]:
        """The records of this kind and name that no claim has, in any namespace and scope."""
        kind = (plain_group(group_of(target)), target.kind)
        return [
            (key, item)
            for key, item in self.records.named(target.name)
            if key.claim == NONE
            and (plain_group(key.group), key.kind) == kind
            and not self.records.successor(item.key)
        ]

    def _record(self, me: Identity) -> Stored | None:
        match = self.records.of(me)
        if match.lost:  # To go on as if there had been no record is to create.
            leftover = me.alias if match.alias else me.key
            raise InputError(
                f"The store has the alias {me.alias}, but not its record. Import an export, or "
                "write the name into the manifest. If the record was removed on purpose, run "
                f"{purge(key=str(leftover))}."
            )
        return _only(match.current)


def _claim_kind(item: StoreItem) -> str:
    return item.record.claim_kind if isinstance(item, Stored) else ""


def _only(found: list[Stored]) -> Stored | None:
    if len(found) > 1:
        raise _several(item.key for item in found)
    return found[0] if found else None


def _several(keys: Iterable[Key | str]) -> InputError:
    return InputError(
        f"Several records could be its own: {_keys(keys)}. Remove the stale ones with "
        "`enbr purge KEY`, or write the right name into the manifest."
    )


def _refuse_elsewhere(keys: Iterable[Key]) -> None:
    if found := _keys(keys):
        raise InputError(
            f"It has no namespace, so it may or may not be {found}. Set metadata.namespace before "
            "this step."
        )


def _keys(keys: Iterable[Key | str]) -> str:
    return ", ".join(sorted(map(str, keys)))
