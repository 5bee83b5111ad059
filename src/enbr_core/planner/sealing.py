"""Sealing the Secrets that a managed resource owns, and putting their values back.

Those are its connection Secret, and a password Secret that its provider has generated. Values
belong to the cloud resource, so they are stored under its ID, and only that ID gets them back.

A Secret is the resource's own if the object owns it, or if it is the very Secret that an earlier
object left behind. No other is ever sealed or written. For each key, the first row counts:

    the Secret's value                                        which value stays
    --------------------------------------------------------  -----------------
    is missing or empty                                       the sealed one
    is another ID's, and was left there by a change of ID     the sealed one
    was put there by enbr                                     the sealed one
    is older than the sealed one, as in an etcd snapshot      the sealed one
    is a password that was generated for an adopted resource  the sealed one
    is any other: it was published or rotated since           the Secret's

A token that does not open is never overwritten, unless `SealBroken` is accepted.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from attrs import define, evolve, field

from enbr_core.calls import Seal, Steps, Unseal
from enbr_core.errors import EnbrError, SealError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, fatal, normal, warning
from enbr_core.model.plan import NO_EDIT, Edit
from enbr_core.model.record import NO_ENTRY, Record, SealedSecret
from enbr_core.model.record_size import RECORD_LIMITS, estimate_size
from enbr_core.model.secrets import (
    CONNECTION,
    CONNECTION_TYPE,
    LiveSecrets,
    Secret,
    SecretUse,
    Value,
)
from enbr_core.model.timestamps import seconds
from enbr_core.model.wording import GIVE_UP_SEALED, listed, set_id
from enbr_core.planner.draft import Draft
from enbr_core.planner.writes import NEARLY_FULL
from enbr_core.ports import Unsealed

#: A rollback needs the values of an earlier ID. They are kept for this many.
_EARLIER_IDS = 2
#: The ID of a password that was generated for a resource which is still being created.
_NO_ID = ""
#: Of a Secret that is too large, this many keys are named. Its keys alone could fill a record.
_NAMED_KEYS = 20


def binding(sealed: SealedSecret, key: str) -> str:
    """What a token is bound to. It names no record, so values follow their ID anywhere."""
    return "\n".join(("owned", sealed.external_name, sealed.role, key))


def sealed_for(secrets: Iterable[SealedSecret], name: str, role: str) -> SealedSecret | None:
    """The values that go back to the cloud resource `name`."""
    by_id = {each.external_name: each for each in secrets if each.role == role}
    return by_id.get(name) or by_id.get(_NO_ID)


def seal_secrets(draft: Draft) -> Steps[Draft]:
    """Bring the snapshot's one resource and its entry into line with each other."""
    secrets = draft.snapshot.secrets
    if secrets is None:
        return draft
    [(key, desired)] = draft.snapshot.desired.items()
    entry, observed = draft.record.entries.get(key, NO_ENTRY), draft.snapshot.live(key)
    if entry.is_empty or entry.moved_to or draft.settings.is_recreatable(desired):
        return draft
    shown = observed.known_name if observed else desired.external_name
    name = draft.restores.get(key, NO_EDIT).annotations.get(ann.EXTERNAL_NAME, shown)
    # While a creation is noted, the Secret may already hold the values of the next ID.
    is_known = name == entry.external_name and not (observed and entry.creation)
    if observed is None and not (name and is_known):
        return draft  # It adopts nothing that the store knows.

    job = _Sealing(draft, key, name if is_known else _NO_ID, secrets, list(entry.secrets))
    try:
        yield from job.run()
    except EnbrError as error:  # The names are stored all the same.
        job.stop(Reason.SECRET_NOT_SEALED, f"Its Secrets are neither sealed nor restored. {error}")
    edits = {key: Edit(secrets=job.restores)} if job.restores else {}
    return evolve(draft.adding(job.findings, edits), record=job.record_with(job.sealed))


@define
class _Sealing:
    """The work on one object."""

    draft: Draft
    key: str
    #: The ID that the values belong to.
    name: str
    live: LiveSecrets
    sealed: list[SealedSecret]
    #: By role, the values to write into the Secret.
    restores: dict[str, Mapping[str, bytes]] = field(factory=dict)
    findings: list[Finding] = field(factory=list)
    #: Those that have been seen to open with the current key.
    _current: list[SealedSecret] = field(factory=list)

    def run(self) -> Steps[None]:
        if not self.draft.settings.seals:
            self._without_sealing()
            return
        for use, secret in self.live.found.items():
            if self.name or use.role != CONNECTION:
                yield from self._bring_into_line(use, secret)
        if self.draft.writable:
            yield from self._follow_key_rotation()

    def _without_sealing(self) -> None:
        if self.accepts(Reason.SEAL_BROKEN):
            self.sealed = []
        elif any(each.tokens and each.external_name == self.name for each in self.sealed):
            message = "The store has sealed Secrets for it, but sealing is off. Turn it on."
            self.stop(Reason.SEAL_BROKEN, message, GIVE_UP_SEALED)

    @property
    def is_arriving(self) -> bool:
        return not self.draft.snapshot.observed

    def accepts(self, reason: Reason) -> bool:
        return (
            reason in self.draft.settings.accepted | self.draft.snapshot.desired[self.key].accepted
        )

    def stop(self, reason: Reason, message: str, remedy: str = "") -> None:
        """Keep a new object waiting. For a live one, this is a warning."""
        say = fatal if self.is_arriving else warning
        self.findings.append(say(reason, message, self.key, remedy=remedy))

    def _bring_into_line(self, use: SecretUse, secret: Secret | None) -> Steps[None]:
        old = sealed_for(self.sealed, self.name, use.role)
        opened = (yield from self._open(old, use)) if old else {}
        if opened is None:
            return
        if secret and not self._is_own(secret):
            self._leave_alone(use, secret, old)
            return

        live = use.values_in(secret)
        restores = {
            key: each.value
            for key, each in opened.items()
            if key not in live
            or (old and secret and self._is_behind(live[key], each.value, old, secret))
        }
        if restores and old and not (self.live.is_vouched_for or old.holder == self.live.uid):
            message = f"{use.ref} lacks sealed values, which enbr gives only to a new object."
            self.stop(Reason.SECRET_NOT_SEALED, message, f"Run {set_id(self.key)}.")
        elif restores and self.name:
            self.restores[use.role] = restores
        elif use.generated and self.is_arriving and not live:
            self._wait_for_password(use)
        # The object is noted as the values' holder only once its Secret has them.
        if self.draft.writable and not (restores or self.is_arriving):
            yield from self._seal(use, secret, old, opened)

    def _open(self, old: SealedSecret, use: SecretUse) -> Steps[dict[str, Unsealed] | None]:
        """Return None if nothing may be done with this Secret."""
        opened = {}
        for key, token in old.tokens.items():
            try:
                opened[key] = yield Unseal(token, binding(old, key))
            except SealError as error:
                if not self.accepts(Reason.SEAL_BROKEN):
                    message = f"The sealed values of {use.ref} do not open. {error}"
                    self.stop(Reason.SEAL_BROKEN, message, GIVE_UP_SEALED)
                    return None
        if all(each.current for each in opened.values()):
            self._current.append(old)
        return opened

    def _is_own(self, secret: Secret) -> bool:
        """A change of ID deletes the object, and leaves its Secrets without an owner."""
        was_left = not secret.owners and any(each.secret == secret.uid for each in self.sealed)
        return secret.is_owned_by(self.live.uid) or was_left

    def _is_behind(self, live: Value, value: bytes, old: SealedSecret, secret: Secret) -> bool:
        """The table above, for a key that has the sealed `value`."""
        if live.data == value:
            return False
        *_, latest = (each for each in self.sealed if each.role == old.role)
        is_another_ids = self.is_arriving and latest is not old
        is_older = 0 < seconds(live.written) < seconds(old.written)
        is_elsewhere = old.holder != self.live.uid and old.secret != secret.uid
        is_new_password = old.role != CONNECTION and is_elsewhere
        return is_another_ids or live.restored or is_older or is_new_password

    def _leave_alone(self, use: SecretUse, secret: Secret, old: SealedSecret | None) -> None:
        """Decide for a Secret that is somebody else's."""
        if use.role == CONNECTION:
            # Its provider takes over such a one, and the next visit fills that in.
            is_free = secret.type == CONNECTION_TYPE and not secret.controller
            if old and old.tokens and not is_free:
                message = f"{use.ref} belongs to something else, so its values cannot come back."
                remedy = "Wait until that Secret is gone, or name another one."
                self.stop(Reason.SECRET_TAKEN, message, remedy)
            elif old is None:
                self._note_nothing(use)
        elif not use.values_in(secret):
            if use.generated and self.is_arriving:
                self._wait_for_password(use)
        elif (
            old is None or old.holder == self.live.uid
        ):  # The user supplies the password from now on.
            self._note_nothing(use, replacing=old)

    def _wait_for_password(self, use: SecretUse) -> None:
        if not self.accepts(Reason.GENERATED_PASSWORD):
            self.stop(
                Reason.GENERATED_PASSWORD,
                f"{use.ref} lacks the key {use.key!r}, so its provider would generate a password "
                "that the cloud resource does not have.",
                f"Create that Secret. To have a new password, annotate the resource with "
                f"{ann.ACCEPT}: GeneratedPassword, and set that password in the cloud yourself.",
            )

    def _note_nothing(self, use: SecretUse, replacing: SealedSecret | None = None) -> None:
        """Note that there is nothing to seal, so that a report need not doubt it."""
        observed = self.draft.snapshot.live(self.key)
        is_due = self.draft.writable and self.name and observed and observed.ready
        if is_due and (use.is_written_by_provider or replacing):
            self._store(SealedSecret(role=use.role, external_name=self.name))

    def _seal(
        self,
        use: SecretUse,
        secret: Secret | None,
        old: SealedSecret | None,
        opened: Mapping[str, Unsealed],
    ) -> Steps[None]:
        live = use.values_in(secret)
        if not (secret and live):
            if old is None or old.tokens:  # Those were given up.
                self._note_nothing(use)
            return
        new = SealedSecret(
            role=use.role,
            external_name=self.name,
            keys=tuple(sorted(live)),
            holder=self.live.uid,
            secret=secret.uid,
        )
        tokens, changed = (
            {},
            [k for k, v in live.items() if k not in opened or opened[k].value != v.data],
        )
        for key, value in live.items():
            is_same = old and old.external_name == self.name and key not in changed
            if old and is_same and opened[key].current:
                tokens[key] = old.tokens[key]
            else:
                tokens[key] = yield Seal(value.data, binding(new, key))
        times = [old.written if old else "", *(live[key].written for key in changed)]
        sealed = evolve(new, tokens=tokens, written=max(times, key=seconds))
        if self._fits(self._with(sealed)):
            self._store(sealed)
            if changed:
                said = f"Sealed {listed(sorted(changed))} of {use.ref}."
                self.findings.append(normal(Reason.SEALED, said, self.key))
        else:  # What is sealed and still right stays. `secret_risks` names the rest.
            same = {key: token for key, token in tokens.items() if key not in changed}
            keys = tuple(sorted([*same, *sorted(changed)[:_NAMED_KEYS]]))
            self._store(evolve(new, keys=keys, tokens=same, written=times[0]))

    def _with(self, new: SealedSecret) -> list[SealedSecret]:
        """`new` takes the place of the values of its role, for its ID and for none."""
        replaced = {(new.role, new.external_name), (new.role, _NO_ID)}
        return _bounded(
            [*(s for s in self.sealed if (s.role, s.external_name) not in replaced), new]
        )

    def _store(self, new: SealedSecret) -> None:
        if new not in self.sealed:
            self.sealed = self._with(new)

    def _fits(self, sealed: list[SealedSecret]) -> bool:
        """Values leave room in the record, so that they cost no name its backup."""
        limit = RECORD_LIMITS.get(self.draft.settings.store.scheme)
        if limit is None or sealed[-1] in self.sealed:
            return True
        size, before = (estimate_size(self.record_with(each)) for each in (sealed, self.sealed))
        return size <= max(NEARLY_FULL * limit, before)

    def _follow_key_rotation(self) -> Steps[None]:
        """Seal what no Secret holds any more with the current key too, as far as it opens."""
        for index, old in enumerate(self.sealed):
            if old in self._current:
                continue
            tokens = dict(old.tokens)
            for key, token in old.tokens.items():
                with suppress(SealError):
                    opened: Unsealed = yield Unseal(token, binding(old, key))
                    if not opened.current:
                        tokens[key] = yield Seal(opened.value, binding(old, key))
            self.sealed[index] = evolve(old, tokens=tokens)

    def record_with(self, sealed: Iterable[SealedSecret]) -> Record:
        record = self.draft.record
        entry = evolve(record.entries[self.key], secrets=tuple(sealed))
        return evolve(record, entries={**record.entries, self.key: entry})


def merge_secrets(
    one: Sequence[SealedSecret], other: Sequence[SealedSecret], name: str
) -> tuple[SealedSecret, ...]:
    """Join two copies of an entry whose ID is to be `name`. Of two values, the later one stays."""
    both = sorted([*other, *one], key=lambda each: (bool(each.tokens), seconds(each.written)))
    latest = {(each.role, each.external_name): each for each in both}
    if all(each in one for each in latest.values()):
        return tuple(one)
    return tuple(_bounded(sorted(latest.values(), key=lambda each: each.external_name == name)))


def _bounded(sealed: list[SealedSecret]) -> list[SealedSecret]:
    """Keep the values of the latest few IDs. The list has the latest last."""
    latest = list(dict.fromkeys(s.external_name for s in reversed(sealed) if s.external_name))
    dropped = latest[1 + _EARLIER_IDS :]
    return [each for each in sealed if each.external_name not in dropped]
