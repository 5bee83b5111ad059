"""What the reports say about the Secrets that a resource owns."""

from collections.abc import Iterator

from attrs import evolve

from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.report import hint, problem
from enbr_core.cluster.secrets import Secrets
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.key import SELF
from enbr_core.model.record import Entry, SealedSecret
from enbr_core.model.sealed import sealed_for
from enbr_core.model.secrets import CONNECTION, PASSWORD, SecretUse
from enbr_core.model.wording import listed
from enbr_core.planner.creations import is_adopted
from enbr_core.planner.secret_risks import secret_risk
from enbr_core.settings.resolve import Settings

_SWEEP = f"The webhook's next sweep does that. To have it now, change the resource's {ann.POKED}."


def gone_name(use: SecretUse) -> str:
    """How `--gone` names a Secret."""
    return f"secret:{use.ref.namespace}/{use.ref.name}"


def in_rebuild(
    item: ClusterObject, entry: Entry, settings: Settings, secrets: Secrets, *, is_stored: bool
) -> Iterator[Finding]:
    """Say what a rebuild would lose. Unless `is_stored`, the entry is only a drill's own."""
    for use in item.secrets:
        is_own = secrets.is_owned_by(use, item.uid)
        if not (use.is_written_by_provider or is_own):
            continue
        is_empty = secrets.read.get(use.ref) and not use.values_in(secrets.read[use.ref])
        sealed = sealed_for(entry.secrets, entry.external_name, use.role)
        is_supplied = sealed and not sealed.keys if settings.seals else is_own is False
        if use.generated and is_supplied:
            yield hint(
                Reason.LIMIT,
                f"Its provider does not own {use.ref}, but generates it if it is missing.",
                "In a rebuild, have that Secret exist before the provider first runs.",
            )
        elif not is_empty and (risk := secret_risk(SELF, use.role, entry, settings)):
            yield evolve(risk, resource="")
        elif settings.seals and is_stored and not sealed:
            yield problem(Reason.NOT_STORED, f"{use.ref} has not been sealed yet.", _SWEEP)


def after_recovery(
    item: ClusterObject, entry: Entry, use: SecretUse, secrets: Secrets, *, is_unrecorded: bool
) -> Finding | None:
    """Say what a resource has lost. `is_unrecorded`: nothing could note its Secret's keys."""
    name = item.resource.known_name
    sealed = sealed_for(entry.secrets, name, use.role)
    if sealed and sealed.unconfirmed:
        keys = listed(map(use.key_of, sealed.unconfirmed))
        return problem(
            use.loss,
            f"The {keys} of {use.ref} may be new or an earlier ID's, and not this resource's.",
            f"Put the right value there. If it is right, annotate the resource with {ann.ACCEPT}: "
            f"{use.loss} or, on a standby, {_give_up(use)}",
        )
    if use.role != CONNECTION:
        return _new_password(item, use, sealed, secrets)
    wanted = set(sealed.keys if sealed else ())
    wanted |= set(entry.connection_keys if entry.external_name == name else ())
    if is_unrecorded and not (wanted or sealed or entry.only_observed):
        return problem(
            use.loss,
            f"Nothing has recorded which keys {use.ref} had, and the cloud shows some only once.",
            f"Check that it has all that your applications need, and {_give_up(use)}",
        )
    if wanted and use.ref not in secrets.read:
        return _not_read(use)
    if not (lost := wanted - use.values_in(secrets.read.get(use.ref)).keys()):
        return None
    remedy = f"Put them back. If they are lost, plan to replace the credential, and {_give_up(use)}"
    if sealed and sealed.tokens.keys() >= lost:
        remedy = f"They are sealed, and can be put back. {_SWEEP}"
    return problem(use.loss, f"{use.ref} lacks {listed(sorted(lost))}.", remedy)


def _new_password(
    item: ClusterObject, use: SecretUse, sealed: SealedSecret | None, secrets: Secrets
) -> Finding | None:
    is_sealed = sealed is not None and PASSWORD in sealed.tokens
    is_needed = is_sealed or (use.generated and is_adopted(item.resource))
    if is_needed and use.ref not in secrets.read:
        return _not_read(use)
    secret = secrets.read.get(use.ref)
    if secret and PASSWORD in use.values_in(secret):
        has_had_old = item.uid in (secret.restored_for, sealed.holder if sealed else "")
        is_new = secret.is_owned_by(item.uid) and is_adopted(item.resource) and not has_had_old
    else:
        is_new = is_needed
    remedy = (
        "Replace that Secret with one that has the old password. If that is lost for good, plan to "
        f"set the new one in the cloud, and {_give_up(use)}"
    )
    if is_sealed:
        remedy = f"It is sealed, and can be put back. {_SWEEP}"
    message = f"{use.ref} does not hold the password that the cloud resource has."
    return problem(use.loss, message, remedy) if is_new else None


def _give_up(use: SecretUse) -> str:
    return f"pass --gone {gone_name(use)}."


def _not_read(use: SecretUse) -> Finding:
    return problem(
        Reason.NOT_READ,
        f"{use.ref} was not read, so nothing shows that it has its values.",
        f"Allow get and list on the Secrets in {use.ref.namespace}.",
    )


def differences(
    old: tuple[SecretUse, Secrets], new: tuple[SecretUse, Secrets], *, seals: bool
) -> Finding | None:
    """Compare a Secret on the source of a handover with its counterpart on the target."""
    for use, secrets in (old, new):
        if use.ref not in secrets.read:
            return _not_read(use)
    before, after = (use.values_in(secrets.read[use.ref]) for use, secrets in (old, new))
    use = new[0]
    # With sealing, any other value is one that the target's provider has read, such as a token.
    is_published = seals and use.role == CONNECTION
    keys = sorted(
        use.key_of(key)
        for key, value in before.items()
        if key not in after
        or (after[key].data != value.data and (after[key].restored or not is_published))
    )
    if not keys:
        return None
    remedy = f"Copy them from the source. To do without, {_give_up(use)}"
    if seals:
        remedy = (
            "The webhooks' sweeps bring them over. To have that now, change the resource's "
            f"{ann.POKED} on the source, and then on the target."
        )
    return problem(use.loss, f"The target's {use.ref} lacks the source's {listed(keys)}.", remedy)
