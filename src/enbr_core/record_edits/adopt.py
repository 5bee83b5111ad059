"""Storing IDs that a person gives, where the XR that is to adopt them will look."""

from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import define, evolve, field, frozen

from enbr_core.errors import InputError
from enbr_core.model.history import cause_for, remember
from enbr_core.model.key import NONE, SELF, Key, parse_key
from enbr_core.model.kinds import plain_group
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName, Record
from enbr_core.planner.records import Records
from enbr_core.record_edits.adoptions import GivenId, GivenTarget, GivenXr
from enbr_core.record_edits.change import ChangeSet, RecordChange, plan_note, plan_warning
from enbr_core.record_edits.merge import NEEDS_OVERWRITE
from enbr_core.record_edits.places import RecordPlace, all_or_nothing, generated_name, locate

_STANDALONE = (
    "No function restores a standalone resource. Apply it with the webhook installed, or through "
    "`enbr krm`."
)
_REPLACED = (
    "A live object keeps the external name that it has, and will be held. `enbr set-id` gives it "
    "the new ID."
)


@frozen
class AdoptedId:
    """Where a given ID is stored, and what the plan does with it."""

    key: str
    resource: str
    given: GivenId
    is_new: bool
    is_approved_now: bool


@frozen
class Adoption:
    plan: ChangeSet
    ids: Sequence[AdoptedId]


def plan_adoption(
    records: Records,
    adoptions: Sequence[GivenTarget],
    now: str,
    *,
    overwrite: bool,
    approve: bool = False,
) -> Adoption:
    """Write each nested record before its parent, and each record before its alias."""
    plan = _Plan(records, now, overwrite, approve)
    for adoption in adoptions:
        plan.add_target(adoption)
    for key, count in Counter(change.key for change in plan.changes).items():
        if count > 1:
            raise InputError(f"The record {key} is given twice. List each XR in one place.")
    tainted = (
        f"{given.source.address} is tainted: Terraform holds it to be damaged, and would replace "
        "it. Check it before you rely on it."
        for adoption in adoptions
        for given in adoption.xr.ids()
        if given.source and given.source.tainted
    )
    notes = map(plan_note, [*plan.notes, *plan.stored_elsewhere()])
    findings = dict.fromkeys([*notes, *map(plan_warning, tainted)])
    changes = all_or_nothing(plan.changes, "another record was skipped")
    return Adoption(ChangeSet(changes, tuple(findings)), plan.ids)


@define
class _Plan:
    """Collects the changes and the notes, target by target."""

    records: Records
    now: str
    overwrite: bool
    approve: bool
    changes: list[RecordChange] = field(factory=list)
    notes: list[str] = field(factory=list)
    ids: list[AdoptedId] = field(factory=list)

    def add_target(self, adoption: GivenTarget) -> None:
        target, xr, is_claim = adoption.target, adoption.xr, adoption.is_claim
        # A claim's XR finds this by its alias, or is given this name by the webhook or by krm.
        name = xr.name or generated_name(target.name, f"{target.namespace}/{target.name}", 5)
        claim = target.name if is_claim else NONE
        key = Key(target.namespace or NONE, claim, xr.api_version, xr.kind, name)
        place = locate(self.records, key, claim_top=is_claim)
        record, what = place.record, "namespaced XR" if target.namespace else "cluster-scoped XR"
        if is_claim:
            what = "claim"
            record = record if place.stored else evolve(record, claim_kind=target.kind)
        elif isinstance(own := xr.resources.get(SELF), GivenId) and len(xr.resources) == 1:
            what = "standalone resource"
            xr = evolve(xr, resources={SELF: evolve(own, group=target.group, kind=target.kind)})
            self.notes += [] if self.approve else [_STANDALONE]
        self._add(xr, place, record, parse_key(place.key).name, f"for the {what} {target}")

    def _add(self, xr: GivenXr, place: RecordPlace, record: Record, root: str, remark: str) -> None:
        entries, history, replaces = dict(record.entries), record.history, False
        for resource, given in sorted(xr.resources.items()):
            old = entries.get(resource, NO_ENTRY)
            if isinstance(given, GivenXr):
                entries[resource] = self._nested(given, old, place, resource, root)
                continue
            entries[resource] = new = self._entry(given, old, f"{resource!r} of {place.key}")
            is_new = _identity(old) != _identity(new)
            is_approved_now = old.unapproved and not new.unapproved
            self.ids.append(AdoptedId(place.key, resource, given, is_new, is_approved_now))
            if old.moved_to or (old.external_name and is_new):
                replaces = True
                self.notes += [_REPLACED] if old.resource_name else []
            if old.external_name not in ("", new.external_name):
                past = PastName(
                    resource=resource,
                    external_name=old.external_name,
                    cause=cause_for(old, Cause.REPLACED),
                    at=self.now,
                )
                history = remember(history, past)
        change, *alias = place.changes(evolve(record, entries=entries, history=history), remark)
        skipped = NEEDS_OVERWRITE if replaces and not self.overwrite else ""
        self.changes += [evolve(change, skipped=skipped), *alias]

    def _entry(self, given: GivenId, old: Entry, what: str) -> Entry:
        if old.child_key:
            raise InputError(f"Resource {what} is a nested XR. List its IDs under `resources`.")
        same_kind = (plain_group(old.group), old.kind) == (plain_group(given.group), given.kind)
        if old.external_name == given.external_name and (
            same_kind or not (given.kind and old.kind)
        ):
            entry = evolve(old, unproven=old.unproven and not given.verified, creation=None)
            return evolve(entry, unapproved=False) if self.approve else entry
        if self.approve:
            has = f"the ID {old.external_name!r}" if old.external_name else "no ID"
            raise InputError(
                f"Nothing was approved. The store has {has} for resource {what}, and the file says "
                "otherwise. Correct the file, or adopt it without --approve first."
            )
        if given.verified:
            raise InputError(
                f"Resource {what} says `verified`, but its ID is not stored yet. Adopt it without "
                "that first, so that its provider can look for it while it is held."
            )
        # All else described the cloud resource that is left. For `created_at`, see `rollback`.
        return Entry(
            external_name=given.external_name,
            resource_name=old.resource_name,
            group=given.group,
            kind=given.kind,
            stored_at=self.now,
            created_at=old.created_at,
            sealed=old.sealed,
            sealed_for=old.sealed_for,
            secrets=old.secrets,
            unproven=True,
            unapproved=True,
        )

    def _nested(
        self, xr: GivenXr, old: Entry, parent: RecordPlace, resource: str, root: str
    ) -> Entry:
        """The parent gives its child this name, or else tells it where this record is."""
        if old.moved_to or (old.external_name and not old.child_key):
            raise InputError(
                f"The store has resource {resource!r} of {parent.key} as a managed resource, and "
                "not as a nested XR. Check its name, or remove that entry with `enbr purge`."
            )
        name = old.resource_name or xr.name or generated_name(root, f"{parent.alias}\n{resource}")
        key = evolve(parse_key(parent.key), api_version=xr.api_version, kind=xr.kind, name=name)
        if parent.stored and old.child_key:
            children = self.records.children(parent.stored)
            key = next(parse_key(child.key) for child in children if child.resource == resource)
        place = locate(self.records, key, claim_top=False)
        self._add(xr, place, place.record, root, f"for the nested XR {resource!r}")
        if old.child_key:
            return old
        typed = evolve(old, group=key.group, kind=key.kind, stored_at=self.now)
        return evolve(typed, resource_name=name, child_key=place.key)

    def stored_elsewhere(self) -> Iterator[str]:
        """Two kinds may well share an ID, as a bucket and its policy do, so this is only a note."""
        own = {change.key for change in self.changes}
        new_ids = {each.given.external_name for each in self.ids if each.is_new}
        for item in self.records.current:
            for resource, entry in item.record.entries.items():
                if entry.external_name in new_ids and item.key not in own:
                    yield (
                        f"{entry.external_name!r} is already stored as {resource!r} of {item.key}. "
                        "If that is the same cloud resource, two objects would manage it: use "
                        "`enbr move` instead."
                    )


def _identity(entry: Entry) -> tuple[str, str, str]:
    return entry.external_name, entry.group, entry.kind
