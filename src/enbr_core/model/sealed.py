"""An entry's sealed Secrets: one item for each role and ID, the latest last."""

from collections.abc import Iterable, Sequence

from enbr_core.model.record import SealedSecret
from enbr_core.model.timestamps import seconds

#: The ID of a password that was generated for a resource which is still being created.
NO_ID = ""
#: A rollback needs the values of an earlier ID. They are kept for this many.
_EARLIER_IDS = 2


def binding(sealed: SealedSecret, key: str) -> str:
    """What a token is bound to. It names no record, so values follow their ID anywhere."""
    return "\n".join(("owned", sealed.external_name, sealed.role, key))


def sealed_for(secrets: Iterable[SealedSecret], name: str, role: str) -> SealedSecret | None:
    """The values that go back to the cloud resource `name`."""
    by_id = {each.external_name: each for each in secrets if each.role == role}
    return by_id.get(name) or by_id.get(NO_ID)


def with_secret(secrets: tuple[SealedSecret, ...], new: SealedSecret) -> tuple[SealedSecret, ...]:
    """`new` takes the place of the values of its role, for its ID and for none."""
    if new in secrets:
        return secrets
    replaced = {(new.role, new.external_name), (new.role, NO_ID)}
    return _bounded([*(s for s in secrets if (s.role, s.external_name) not in replaced), new])


def merge_secrets(
    one: tuple[SealedSecret, ...], other: tuple[SealedSecret, ...], name: str
) -> tuple[SealedSecret, ...]:
    """Join two copies of an entry whose ID is to be `name`. Of two values, the later one stays."""
    both = sorted([*other, *one], key=lambda each: (bool(each.tokens), seconds(each.written)))
    latest = {(each.role, each.external_name): each for each in both}.values()
    if all(each in one for each in latest):
        return one
    return _bounded(sorted(latest, key=lambda each: each.external_name == name))


def _bounded(secrets: Sequence[SealedSecret]) -> tuple[SealedSecret, ...]:
    latest = list(dict.fromkeys(s.external_name for s in reversed(secrets) if s.external_name))
    dropped = latest[1 + _EARLIER_IDS :]
    return tuple(each for each in secrets if each.external_name not in dropped)
