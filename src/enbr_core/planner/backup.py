"""Bringing entries up to date with what is observed.

An entry never leaves because its resource is absent, and a name never leaves but to history.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from attrs import define, evolve, field

from enbr_core.model import annotations as ann
from enbr_core.model.decision import Hold
from enbr_core.model.finding import Finding, Reason, normal, warning
from enbr_core.model.history import cause_for, remember
from enbr_core.model.manifest import preserved_names
from enbr_core.model.record import NO_ENTRY, Cause, Entry, PastName, Record
from enbr_core.model.snapshot import Policies, Resource, Snapshot, Source
from enbr_core.model.timestamps import seconds
from enbr_core.model.wording import set_id
from enbr_core.planner import scope
from enbr_core.planner.borrowed import is_owned, still_observes, with_ownership
from enbr_core.planner.creations import has_ended, has_found, is_adopted
from enbr_core.planner.evidence import is_confirmed, is_older, is_placeholder
from enbr_core.settings.resolve import Settings
from enbr_core.settings.validate import Scope

_T = TypeVar("_T", Entry, Record)


def back_up(
    record: Record, snapshot: Snapshot, keys: Iterable[str], settings: Settings, now: str
) -> tuple[Record, list[Finding]]:
    """Return `record` with the observed resources `keys` in it."""
    entries, history = dict(record.entries), record.history
    findings = []
    for key in sorted(keys):
        observed = snapshot.observed[key]
        desired = snapshot.desired[key] if key in snapshot.desired and snapshot.live(key) else None
        policies = scope.policies_of(desired, observed)
        if key in entries and entries[key].moved_to:
            continue  # Another record has this resource now.
        if ann.CHANGING_ID in observed.annotations:
            continue  # The store may have its next ID already.
        if ann.WAITING in observed.annotations:
            continue  # No provider has seen it, so nothing that it shows is known to be true.
        if _is_noted_as_deleted(key, observed, record):
            continue  # Crossplane saw the object a moment before it went.
        if is_older(observed, key, record, snapshot.source):
            findings.append(_outdated(key, observed, entries[key]))
            history = remember(history, _unconfirmed(key, observed, now))
            continue
        update = _Update(
            key,
            observed,
            desired is not None,
            policies,
            _for(observed, settings),
            snapshot.source,
            now,
        )
        entry = update.applied_to(old := entries.get(key, NO_ENTRY))
        entry = with_ownership(entry, old, desired, observed, history)
        entry = _for_the_holds(entry, old, key, observed, record)
        entry = _for_the_gate(entry, old, observed, settings)
        if not entry.is_empty:
            entries[key] = entry
        else:
            entries.pop(key, None)
        for past in update.past:
            history = remember(history, past)
        findings += update.findings
    return _with(record, entries=entries, history=history), findings


def _with(item: _T, **fields: Any) -> _T:
    """As `evolve`, but quick in the usual case, in which nothing changes."""
    for name, value in fields.items():
        if getattr(item, name) != value:
            return evolve(item, **fields)
    return item


def _is_noted_as_deleted(key: str, observed: Resource, record: Record) -> bool:
    is_dying = observed.deleting and scope.dies_with_object(observed)
    return is_dying and any(
        (past.resource, past.external_name, past.cause) == (key, observed.known_name, Cause.PURGED)
        and key not in record.entries
        for past in record.history
    )


def _for_the_gate(entry: Entry, old: Entry, observed: Resource, settings: Settings) -> Entry:
    if entry.creation and has_ended(entry.creation, entry, old, observed):
        entry = evolve(entry, creation=None)
    if settings.has_webhook and has_found(observed, entry):
        entry = _with(entry, found_by=observed.created)
    return entry


def _for_the_holds(entry: Entry, old: Entry, key: str, observed: Resource, record: Record) -> Entry:
    if old.unproven and _is_proven(entry, old, key, observed, record):
        entry = _with(entry, unproven=False)
    if entry.external_name not in ("", old.external_name) and observed.hold == Hold.UNAPPROVED:
        entry = _with(entry, unapproved=True)  # Its entry was lost or purged.
    return entry


def _is_proven(entry: Entry, old: Entry, key: str, observed: Resource, record: Record) -> bool:
    """An object that had an earlier name stays Ready, whatever its provider finds for this one."""
    replaced = (
        seconds(past.at)
        for past in record.history
        if past.resource == key and past.external_name not in ("", old.external_name)
    )
    born = seconds(observed.created) or observed.stamp(ann.CREATE_SUCCEEDED)
    fresh = not 0 < born < max(replaced, default=0)
    return entry.external_name != old.external_name or bool(observed.ready and fresh)


def _for(observed: Resource, settings: Settings) -> Settings:
    """A name that the webhook stores must not be taken out again for being out of scope."""
    widened = observed.annotations.get(ann.BACKUP_SCOPE) == Scope.ALL != settings.scope
    return evolve(settings, scope=Scope.ALL) if widened else settings


def _unconfirmed(key: str, observed: Resource, now: str) -> PastName:
    name = observed.known_name
    return PastName(resource=key, external_name=name, cause=Cause.UNCONFIRMED, at=now)


def _outdated(key: str, observed: Resource, entry: Entry) -> Finding:
    message = (
        f"Resource {key!r} shows the external name {observed.known_name!r}, but the store has the "
        f"newer {entry.external_name!r} and keeps that. If the object comes from an old backup, "
        f"give it the newer name with {set_id(key)}. If the older one is right, make it current "
        "with `enbr rollback KEY --resource NAME --to ID`."
    )
    return warning(Reason.NAME_OUTDATED, message, key)


def changes_policy(entry: Entry, policies: Policies, settings: Settings) -> bool:
    """Whether a tracked resource with these policies has stopped orphaning."""
    return (
        not (entry.is_pending or entry.only_observed)
        and entry.external_name != entry.resource_name
        and not scope.in_scope(policies, settings)
        and (scope.lists_delete(policies) or entry.orphaned)
    )


@define
class _Update:
    """The decisions about one observed resource."""

    key: str
    observed: Resource
    #: The composition still wants this object. If not, its policies may be mere defaults.
    wanted: bool
    policies: Policies
    settings: Settings
    source: Source
    now: str
    past: list[PastName] = field(factory=list)
    findings: list[Finding] = field(factory=list)

    def applied_to(self, old: Entry) -> Entry:
        observed = self.observed
        if old.kind and observed.kind and old.kind != observed.kind and old.external_name:
            self._retire(cause_for(old, Cause.REPLACED), old.external_name, old.resource_name)
            self._say_replaced(old.external_name)
            old = NO_ENTRY
        entry = self._annotations(self._connection_keys(self._external_name(old), old), old)
        if observed.name and old.resource_name not in ("", observed.name):
            self._retire(Cause.REPLACED, resource_name=old.resource_name)
        names = (observed.name or old.resource_name, entry.external_name)
        changed = names != (old.resource_name, old.external_name)
        if changed and not any(past.cause is Cause.POLICY_CHANGE for past in self.past):
            stored = " as ".join(map(repr, filter(None, names)))
            self._say(normal, Reason.BACKED_UP, f"Stored resource {self.key!r}: {stored}.")
        entry = _with(
            entry,
            resource_name=names[0],
            group=observed.group,
            kind=observed.kind,
            orphaned=bool(entry.external_name) and self._orphaned(old),
            stored_at=self.now if changed or not old.stored_at else old.stored_at,
        )
        return self._control_plane(entry)

    def _control_plane(self, entry: Entry) -> Entry:
        """Note where the name is in use, and whether it would die with its object there."""
        here = self.settings.control_plane_id if entry.external_name else ""
        unseen = entry.external_name not in ("", self.observed.known_name)
        if unseen or (not self.source.current and entry.external_name and not here):
            return entry
        deletes = bool(here) and self.observed.managed and scope.dies_with_object(self.observed)
        return _with(entry, control_plane=here, deletes=deletes)

    def _orphaned(self, old: Entry) -> bool:
        said = self.policies
        return scope.says_orphans(said) or (old.orphaned and not scope.says_deletes(said))

    def _external_name(self, entry: Entry) -> Entry:
        observed, stored = self.observed, entry.external_name
        name, created = observed.known_name, observed.annotations.get(ann.CREATE_SUCCEEDED, "")
        # One that has no name yet is about to have it restored, whatever its policy.
        in_use = name or observed.creation_begun
        if stored and in_use and observed.tracked and self._changes_policy(entry):
            return _with(entry, external_name="", created_at="")
        # An external name that equals `metadata.name` is stored under every backup scope.
        in_scope = scope.in_scope(self.policies, self.settings)
        if not name or not (stored or in_scope or (name == observed.name and observed.ready)):
            return entry
        if name == stored:
            # A provider may stamp a creation before it saves the new ID. Until the resource
            # is well again, the old stamp is the evidence that the next ID is real.
            well = observed.ready is not False or not entry.kind
            later = created and seconds(created) >= seconds(entry.created_at)
            return _with(entry, created_at=created) if later and well else entry
        if stored and not is_confirmed(observed, entry):
            self._say_unconfirmed(stored)
            return entry if entry.kind else _with(entry, created_at=created)
        if stored:
            self._retire(cause_for(entry, Cause.REPLACED), stored)
            if not (entry.only_observed or is_placeholder(entry, observed)):
                self._say_replaced(stored)
        if not in_scope and stored == observed.name:
            return _with(entry, external_name="", created_at="")
        real = name != observed.name or observed.ready
        return _with(entry, external_name=name, created_at=created if real else "")

    def _changes_policy(self, entry: Entry) -> bool:
        is_meant = self.wanted and self.source.current
        if not (is_meant and changes_policy(entry, self.policies, self.settings)):
            return False
        if still_observes(self.observed) and not is_owned(entry):
            return False  # The entry must first show that this ID is borrowed.
        self._retire(Cause.POLICY_CHANGE, entry.external_name)
        message = (
            f"Resource {self.key!r} now says that it deletes, so its external name "
            f"{entry.external_name!r} moved to history. Backup scope 'all' would keep it."
        )
        self._say(normal, Reason.POLICY_CHANGED, message)
        return True

    def _annotations(self, entry: Entry, old: Entry) -> Entry:
        observed = self.observed
        if not (old.annotations or observed.extras.preserved):
            return entry
        if entry.external_name != observed.known_name:
            return entry  # They belong to the cloud resource that the stored name stands for.
        names = preserved_names(observed.annotations.get(ann.PRESERVE_ANNOTATIONS, ""))
        same = entry.external_name == old.external_name
        kept = {n: v for n, v in old.annotations.items() if same and (n in names or not self._sure)}
        return _with(entry, annotations=kept | dict(observed.extras.preserved))

    @property
    def _sure(self) -> bool:
        """Whether what the object leaves out is meant. An old dump may predate it."""
        return self.source.current and bool(self.observed.ready)

    def _connection_keys(self, entry: Entry, old: Entry) -> Entry:
        observed = self.observed
        if entry.external_name != old.external_name and entry.connection_keys:
            entry = evolve(entry, connection_keys=())
        if not observed.ready or observed.connection_keys is None:
            return entry  # Details come and go before Ready.
        keys = observed.connection_keys
        if keys != entry.connection_keys and is_adopted(observed):  # So that the loss is seen.
            keys = tuple(sorted({*keys, *entry.connection_keys}))
        return _with(entry, connection_keys=keys)

    def _retire(self, cause: Cause, external_name: str = "", resource_name: str = "") -> None:
        self.past.append(
            PastName(
                resource=self.key,
                external_name=external_name,
                resource_name=resource_name,
                cause=cause,
                at=self.now,
            )
        )

    def _say(self, level: Callable[[Reason, str, str], Finding], reason: Reason, text: str) -> None:
        self.findings.append(level(reason, text, self.key))

    def _say_replaced(self, stored: str) -> None:
        message = (
            f"The external name of resource {self.key!r} changed from {stored!r} to "
            f"{self.observed.known_name!r}. If that is a duplicate, go back with "
            f"{set_id(self.key, to=stored)}."
        )
        self._say(warning, Reason.NAME_REPLACED, message)

    def _say_unconfirmed(self, stored: str) -> None:
        name = self.observed.known_name
        self._retire(Cause.UNCONFIRMED, name)
        message = (
            f"Resource {self.key!r} shows external name {name!r} but is not Ready, so the store "
            f"keeps {stored!r}. If {name!r} is wrong, run {set_id(self.key)}."
        )
        self._say(warning, Reason.NAME_UNCONFIRMED, message)
