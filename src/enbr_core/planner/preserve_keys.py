"""Values of a composed Secret that the cloud shows only once.

A value comes from the composition, or else the observed Secret, or else the store. The store
sees only sealed tokens, and a token that does not open is never overwritten.
"""

from collections.abc import Callable, Iterable

from attrs import define, evolve, field

from enbr_core.calls import Seal, Steps, Unseal
from enbr_core.errors import EnbrError, SealError, StoreError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, fatal, normal, warning
from enbr_core.model.plan import Edit
from enbr_core.model.record import NO_ENTRY, Entry, Record
from enbr_core.model.snapshot import Resource, Snapshot
from enbr_core.model.wording import purge
from enbr_core.planner.renames import seal_context
from enbr_core.ports import Unsealed
from enbr_core.settings.resolve import Settings

#: What templates leave where they found nothing.
_MISSING = (b"", b"<no value>")


def preserves(desired: Resource) -> bool:
    """Whether a desired resource is a Secret that asks for its values to be kept."""
    return ann.PRESERVE_KEYS in desired.annotations and (
        (desired.api_version, desired.kind) == ("v1", "Secret")
    )


def _listed(desired: Resource, observed: Resource | None, sealed: Iterable[str] = ()) -> list[str]:
    names = {name.strip() for name in desired.annotations[ann.PRESERVE_KEYS].split(",")}
    if "*" in names:
        names = {*desired.values, *(observed.values if observed else ()), *sealed}
    return sorted(names - {""})


def _value(resource: Resource | None, name: str) -> bytes | None:
    value = resource.values.get(name) if resource else None
    return None if value in _MISSING else value


def _left_out(desired: Resource, name: str) -> bool:
    return desired.values.get(name, b"") in _MISSING


def keep_values(snapshot: Snapshot) -> dict[str, Edit]:
    """Fill from the observed Secret what the composition leaves out. This needs no store."""
    edits = {}
    for key, desired in snapshot.desired.items():
        if desired.kind == "Secret" and preserves(desired):
            observed = snapshot.live(key)
            values = {
                name: value
                for name in _listed(desired, observed)
                if _left_out(desired, name) and (value := _value(observed, name))
            }
            if values:
                edits[key] = Edit(values=values)
    return edits


@define
class Preserved:
    """The outcome of sealing and unsealing for one XR."""

    record: Record
    edits: dict[str, Edit] = field(factory=dict)
    findings: list[Finding] = field(factory=list)
    #: A key service failed, so the same request should be tried again.
    retry: bool = False


def preserve(
    record: Record, identity: str, snapshot: Snapshot, settings: Settings, *, seal: bool
) -> Steps[Preserved]:
    """Fill missing values from the store and, if `seal`, bring the sealed ones up to date."""
    outcome, entries = Preserved(record), dict(record.entries)
    for key, desired in sorted(snapshot.desired.items()):
        entry = entries.get(key, NO_ENTRY)
        if preserves(desired) and not entry.moved_to:
            # Under the chart, a Secret waits for its sealed values. It never comes back without.
            waits = settings.has_webhook and entry.sealed and not snapshot.live(key)
            is_given_up = Reason.SEAL_BROKEN in settings.accepted | desired.accepted
            level = fatal if waits and not is_given_up else warning
            secret = _Secret(key, desired, snapshot.live(key), outcome, level)
            try:
                entry = yield from secret.updated(entry, identity, seal=seal)
            except EnbrError as error:
                outcome.retry |= isinstance(error, StoreError)
                message = f"The values of Secret {key!r} are neither sealed nor restored. {error}"
                outcome.findings.append(level(Reason.SECRET_NOT_SEALED, message, key))
        elif entry.sealed and seal:
            entry = evolve(entry, sealed={}, sealed_for="")
        if not entry.is_empty:
            entries[key] = entry
        else:
            entries.pop(key, None)
    outcome.record = evolve(record, entries=entries)
    return outcome


@define
class _Secret:
    key: str
    desired: Resource
    observed: Resource | None
    outcome: Preserved
    level: Callable[..., Finding]

    def updated(self, entry: Entry, identity: str, *, seal: bool) -> Steps[Entry]:
        names = _listed(self.desired, self.observed, entry.sealed)
        tokens = {name: entry.sealed[name] for name in names if name in entry.sealed}
        context = seal_context(identity, self.key, entry)
        opened = yield from self._open(tokens, context)
        self._fill(opened)
        broken = tokens.keys() - opened.keys()
        if not seal:
            return entry
        # After a move, values are bound to their new place as soon as all of them open.
        target = context if broken else seal_context(identity, self.key, NO_ENTRY)
        fresh = []
        for name in (name for name in names if name not in broken):
            old = opened.get(name)
            value = self._live_value(name) or (old.value if old else None)
            if value and (old != Unsealed(value) or target != context):
                tokens[name] = yield Seal(value, f"{target}\n{name}")
                fresh.append(name)
        if fresh:
            self._say(normal(Reason.SEALED, f"Sealed {', '.join(fresh)} of Secret {self.key!r}."))
        return evolve(entry, sealed=tokens, sealed_for=entry.sealed_for if broken else "")

    def _live_value(self, name: str) -> bytes | None:
        if _left_out(self.desired, name):
            return _value(self.observed, name)
        if self.desired.values[name] is None:
            message = f"Key {name!r} of Secret {self.key!r} is not valid base64 or text. Fix it."
            self._say(warning(Reason.SECRET_NOT_SEALED, message))
        return self.desired.values[name]

    def _open(self, tokens: dict[str, str], context: str) -> Steps[dict[str, Unsealed]]:
        opened = {}
        for name, token in tokens.items():
            try:
                opened[name] = yield Unseal(token, f"{context}\n{name}")
            except SealError as error:
                message = (
                    f"The sealed {name!r} of Secret {self.key!r} does not open, and is left as it "
                    f"is. {error} To give it up and seal the Secret anew, run "
                    f"{purge(self.key)}."
                )
                self._say(self.level(Reason.SEAL_BROKEN, message))
        return opened

    def _fill(self, opened: dict[str, Unsealed]) -> None:
        values = {
            name: item.value
            for name, item in opened.items()
            if _left_out(self.desired, name) and not _value(self.observed, name)
        }
        if values:
            self.outcome.edits[self.key] = Edit(values=values)
            message = f"Restored {', '.join(values)} of Secret {self.key!r}."
            self._say(normal(Reason.RESTORED, message))

    def _say(self, finding: Finding) -> None:
        self.outcome.findings.append(evolve(finding, resource=self.key))
