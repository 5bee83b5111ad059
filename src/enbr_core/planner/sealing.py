"""Sealing the Secrets that a managed resource owns, and putting their values back.

Those are its connection Secret, and a password Secret that its provider has generated. Values
belong to the cloud resource, so they are stored under its ID, and only that ID gets them back.

A Secret is the resource's own if the object owns it, or if an earlier object has left it behind.
No other is ever sealed or written. For each key, the first row that applies counts:

    the Secret's value                                        which value stays
    --------------------------------------------------------  -----------------
    is missing or empty                                       the sealed one
    was put there by enbr                                     the sealed one
    is older than the sealed one, as in an etcd snapshot      the sealed one
    is another ID's, and was left there by a change of ID     the sealed one
    is a password that was generated for an adopted resource  the sealed one
    is any other: it was published or rotated since           the Secret's

A token that does not open is never overwritten, unless `SealBroken` is accepted.
"""

from collections.abc import Mapping

from attrs import define, evolve, field

from enbr_core.calls import Seal, Steps, Unseal
from enbr_core.errors import EnbrError, SealError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, fatal, normal, warning
from enbr_core.model.plan import NO_EDIT, Edit
from enbr_core.model.record import NO_ENTRY, Record, SealedSecret
from enbr_core.model.record_size import RECORD_LIMITS, estimate_size
from enbr_core.model.sealed import NO_ID, binding, sealed_for, with_secret
from enbr_core.model.secrets import (
    CONNECTION,
    CONNECTION_TYPE,
    PASSWORD,
    LiveSecrets,
    Secret,
    SecretUse,
    Value,
)
from enbr_core.model.snapshot import Resource
from enbr_core.model.timestamps import seconds
from enbr_core.model.wording import GIVE_UP_SEALED, listed, set_id
from enbr_core.planner.creations import is_adopted
from enbr_core.planner.draft import Draft
from enbr_core.planner.unused import is_taken
from enbr_core.planner.writes import NEARLY_FULL
from enbr_core.ports import Unsealed

#: Of the values that do not fit, this many are named. Their keys alone could fill a record.
_NAMED_KEYS = 20
#: About what a record takes for one value, besides its token and its key.
_OVERHEAD_BYTES = 8


def seal_secrets(draft: Draft) -> Steps[Draft]:
    """Bring the snapshot's one resource and its entry into line with each other."""
    secrets = draft.snapshot.secrets
    if secrets is None:
        return draft
    [(key, desired)] = draft.snapshot.desired.items()
    entry, observed = draft.record.entries.get(key, NO_ENTRY), draft.snapshot.live(key)
    if not (secrets.found or entry.secrets):
        return draft
    if entry.is_empty or entry.moved_to or draft.settings.is_recreatable(desired):
        return draft
    shown = observed.known_name if observed else desired.external_name
    name = draft.restores.get(key, NO_EDIT).annotations.get(ann.EXTERNAL_NAME, shown)
    # While a creation is noted, the Secret may already hold the values of the next ID.
    is_known = name == entry.external_name and not (observed and entry.creation)
    if observed is None and not (name and is_known):
        return draft  # It adopts nothing that the store knows.

    job = _Sealing(draft, key, observed, name if is_known else NO_ID, secrets, entry.secrets)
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
    #: None while the object waits, so that its provider has not seen it.
    observed: Resource | None
    #: The ID that the values belong to.
    name: str
    live: LiveSecrets
    sealed: tuple[SealedSecret, ...]
    #: By role, the values to write into the Secret.
    restores: dict[str, Mapping[str, bytes]] = field(factory=dict, repr=False)
    findings: list[Finding] = field(factory=list)
    #: By role and ID, the sealed values in clear, or why they do not open.
    _values: dict[tuple[str, str], dict[str, bytes]] = field(factory=dict, repr=False)
    _broken: dict[tuple[str, str], SealError] = field(factory=dict)

    def run(self) -> Steps[None]:
        if not self.draft.settings.seals:
            self._without_sealing()
            return
        opened = []
        for each in self.sealed:
            opened.append((yield from self._open(each)))
        self.sealed = tuple(opened)
        for use, secret in self.live.found.items():
            if self.name or use.role != CONNECTION:
                yield from self._bring_into_line(use, secret)

    def stop(self, reason: Reason, message: str, remedy: str = "") -> None:
        """Keep a new object waiting. For a live one, this is a warning."""
        say = warning if self.observed else fatal
        self.findings.append(say(reason, message, self.key, remedy=remedy))

    def record_with(self, sealed: tuple[SealedSecret, ...]) -> Record:
        record = self.draft.record
        entry = evolve(record.entries[self.key], secrets=sealed)
        return evolve(record, entries={**record.entries, self.key: entry})

    def _accepts(self, reason: Reason) -> bool:
        desired = self.draft.snapshot.desired[self.key]
        return reason in self.draft.settings.accepted | desired.accepted

    def _without_sealing(self) -> None:
        wanted = (sealed_for(self.sealed, self.name, use.role) for use in self.live.found)
        if self._accepts(Reason.SEAL_BROKEN):
            self.sealed = ()
        elif any(each and each.tokens for each in wanted):
            message = "The store has sealed Secrets for it, but sealing is off. Turn it on."
            self.stop(Reason.SEAL_BROKEN, message, GIVE_UP_SEALED)

    def _open(self, old: SealedSecret) -> Steps[SealedSecret]:
        """Note the values. Return them under the current key, less any that are given up."""
        place, tokens = (old.role, old.external_name), dict(old.tokens)
        values = self._values[place] = {}
        for key, token in old.tokens.items():
            try:
                opened: Unsealed = yield Unseal(token, binding(old, key))
            except SealError as error:
                if self._accepts(Reason.SEAL_BROKEN):
                    del tokens[key]
                else:
                    self._broken[place] = error
                continue
            values[key] = opened.value
            if self.draft.writable and not opened.current:
                tokens[key] = yield Seal(opened.value, binding(old, key))
        keys = tuple(key for key in old.keys if key in tokens or key not in old.tokens)
        return evolve(old, keys=keys, tokens=tokens)

    def _bring_into_line(self, use: SecretUse, secret: Secret | None) -> Steps[None]:
        old = sealed_for(self.sealed, self.name, use.role)
        if old and (error := self._broken.get((old.role, old.external_name))):
            message = f"The sealed values of {use.ref} do not open. {error}"
            self.stop(Reason.SEAL_BROKEN, message, GIVE_UP_SEALED)
            return
        if secret and not self._is_own(use, secret):
            self._leave_alone(use, secret, old)
            return

        live = use.values_in(secret)
        restores = {
            key: value
            for key, value in self._values_of(old).items()
            if key not in live
            or (
                old
                and secret
                and live[key].data != value
                and self._is_behind(key, live[key], old, secret)
            )
        }
        if use.generated and PASSWORD not in live.keys() | restores.keys():
            self._wait_for_password(use)
        if old and restores and not self._is_whose_it_says(old):
            message = f"{use.ref} lacks sealed values, which enbr gives only to a new object."
            self.stop(Reason.SECRET_NOT_SEALED, message, f"Run {set_id(self.key)}.")
        elif restores and self.name:
            self.restores[use.role] = restores
        elif not (restores or live) and old is None:
            self._note_nothing(use)
        # The object becomes the holder only once its Secret has the values: at the next visit.
        elif secret and not restores and self.observed and self.draft.writable:
            yield from self._seal(use, secret, old, self.observed)

    def _values_of(self, sealed: SealedSecret | None) -> Mapping[str, bytes]:
        return self._values[sealed.role, sealed.external_name] if sealed else {}

    def _ids_with(self, role: str, key: str, value: Value) -> set[str]:
        """The IDs for which this very value is sealed."""
        same = (place for place, values in self._values.items() if values.get(key) == value.data)
        return {name for each, name in same if each == role}

    def _is_own(self, use: SecretUse, secret: Secret) -> bool:
        if secret.owners:
            return secret.is_owned_by(self.live.uid)
        # A change of ID deletes the object, and leaves its Secrets without an owner. A standby
        # cannot note their UIDs, but knows the values that it has put there.
        values = use.values_in(secret).items()
        has_ours = any(
            each.restored and self._ids_with(use.role, key, each) for key, each in values
        )
        return has_ours or any(each.secret == secret.uid for each in self.sealed)

    def _is_behind(self, key: str, live: Value, old: SealedSecret, secret: Secret) -> bool:
        """The table above, for a value that is not the sealed one."""
        if live.restored or 0 < seconds(live.written) < seconds(old.written):
            return True
        if self.live.uid in (old.holder, secret.restored_for):
            return False  # This object has had the sealed values, so any other came later.
        is_new_password = old.role != CONNECTION and old.secret != secret.uid
        return is_new_password or bool(self._ids_with(old.role, key, live))

    def _is_whose_it_says(self, old: SealedSecret) -> bool:
        """Whether no tenant can have given its object the key and the ID of a neighbour."""
        if self.live.is_vouched_for or old.holder == self.live.uid:
            return True
        # Where nothing is written, the entry still has the name of the object that it is for.
        entry = self.draft.found.record.entries.get(self.key, NO_ENTRY)
        is_named = self.observed is not None and entry.resource_name == self.observed.name
        return is_named and not (self.draft.writable or is_taken(entry, self.draft.snapshot))

    def _leave_alone(self, use: SecretUse, secret: Secret, old: SealedSecret | None) -> None:
        """Decide for a Secret that is somebody else's."""
        password = use.values_in(secret).get(PASSWORD)
        if use.role == CONNECTION:
            # Its provider takes over such a one, and the next visit fills that in.
            is_free = secret.type == CONNECTION_TYPE and not secret.controller
            if old and old.tokens and not is_free:
                message = f"{use.ref} belongs to something else, so its values cannot come back."
                remedy = "Wait until that Secret is gone, or name another one."
                self.stop(Reason.SECRET_TAKEN, message, remedy)
            elif old is None:
                self._note_nothing(use)
        elif password is None:
            if use.generated:
                self._wait_for_password(use)
        elif old and self._values_of(old).get(PASSWORD) == password.data:
            self._note(evolve(old, holder=self.live.uid))
        elif old is None:
            self._note_nothing(use)
        elif old.holder == self.live.uid:  # The user has changed it, and supplies it from now on.
            self._note(SealedSecret(role=use.role, external_name=self.name))

    def _wait_for_password(self, use: SecretUse) -> None:
        if not (self.observed or self._accepts(Reason.GENERATED_PASSWORD)):
            self.stop(
                Reason.GENERATED_PASSWORD,
                f"{use.ref} lacks the key {use.key!r}, so its provider would generate a password "
                "that the cloud resource does not have.",
                f"Create that Secret. To have a new password, annotate the resource with "
                f"{ann.ACCEPT}: GeneratedPassword, and set that password in the cloud yourself.",
            )

    def _note_nothing(self, use: SecretUse) -> None:
        """Note that there is nothing to seal, so that a report need not doubt it."""
        if use.is_written_by_provider:
            self._note(SealedSecret(role=use.role, external_name=self.name))

    def _note(self, sealed: SealedSecret) -> None:
        if self.name and self.observed and self.observed.ready:
            self.sealed = with_secret(self.sealed, sealed)

    def _seal(
        self, use: SecretUse, secret: Secret, old: SealedSecret | None, observed: Resource
    ) -> Steps[None]:
        live, had = use.values_in(secret), self._values_of(old)
        changed = sorted(key for key, each in live.items() if had.get(key) != each.data)
        times = [old.written if old else "", *(live[key].written for key in changed)]
        new = SealedSecret(
            role=use.role,
            external_name=self.name,
            written=max(times, key=seconds),
            holder=self.live.uid,
            secret=secret.uid,
            unconfirmed=self._unconfirmed(use, live, old) if is_adopted(observed) else (),
        )
        tokens, fresh = {}, {}
        for key, value in live.items():
            if old and old.external_name == self.name and key not in changed:
                tokens[key] = old.tokens[key]
            else:
                fresh[key] = yield Seal(value.data, binding(new, key))
        if fresh:
            tokens |= self._fitting(fresh, evolve(new, keys=tuple(tokens), tokens=tokens))
        # A value that never fitted stays named after a rebuild, so that its loss is seen.
        wanted = {*live, *(old.keys if old and is_adopted(observed) else ())}
        keys = sorted([*tokens, *sorted(wanted - tokens.keys())[:_NAMED_KEYS]])
        self.sealed = with_secret(self.sealed, evolve(new, keys=tuple(keys), tokens=tokens))
        if done := [key for key in changed if key in tokens]:
            message = f"Sealed {listed(map(use.key_of, done))} of {use.ref}."
            self.findings.append(normal(Reason.SEALED, message, self.key))

    def _unconfirmed(
        self, use: SecretUse, live: Mapping[str, Value], old: SealedSecret | None
    ) -> tuple[str, ...]:
        """The values of an adopted resource that its cloud resource may never have had."""
        if self._accepts(use.loss):
            return ()
        if old and old.keys:
            had = self._values_of(old)
            return tuple(k for k in old.unconfirmed if k in live and live[k].data == had.get(k))
        if use.role != CONNECTION:
            return (PASSWORD,) if PASSWORD in live else ()
        return tuple(sorted(key for key in live if self._ids_with(use.role, key, live[key])))

    def _fitting(self, fresh: Mapping[str, str], without: SealedSecret) -> dict[str, str]:
        """Take the smallest first, and leave room so that they cost no name its backup."""
        limit = RECORD_LIMITS.get(self.draft.settings.store.scheme)
        if limit is None:
            return dict(fresh)
        before = estimate_size(self.record_with(self.sealed))
        room = max(
            NEARLY_FULL * limit, before + _OVERHEAD_BYTES * len(fresh)
        )  # So a rotated value still fits.
        room -= estimate_size(self.record_with(with_secret(self.sealed, without)))
        fitting = {}
        for key in sorted(fresh, key=lambda each: (len(fresh[each]), each)):
            if (room := room - len(fresh[key]) - 2 * len(key) - _OVERHEAD_BYTES) >= 0:
                fitting[key] = fresh[key]
        return fitting
