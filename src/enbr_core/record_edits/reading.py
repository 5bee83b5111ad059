"""Finding the record that a user has named, and saying why it cannot be used."""

from collections.abc import Iterable

from enbr_core.calls import Get, Steps, list_all
from enbr_core.errors import CorruptRecordError, InputError, NewerFormatError
from enbr_core.model.key import ALIAS_PREFIX
from enbr_core.model.role import ROLE_KEY
from enbr_core.planner.records import Records, StoreItem, is_alias, possible_identities
from enbr_core.ports import Stored, Unreadable, readable

_SHOWN = 10


def peek(key: str) -> Steps[StoreItem | None]:
    """Read one key. Only a listing tells the revision of what cannot be read."""
    try:
        stored: Stored | None = yield Get(key)
    except (CorruptRecordError, NewerFormatError):
        for item in (yield from list_all(key)):
            if item.key == key:
                return item
        raise
    return stored


def missing(key: str) -> InputError:
    return InputError(
        f"There is no record {key!r}. Check the store and the cluster id, and find the key with "
        "`enbr list`."
    )


def check_not_role(key: str) -> None:
    if key == ROLE_KEY:
        raise InputError(
            f"{key!r} is not a record: it names the active control plane. `enbr clusters` shows "
            "it, and `enbr activate` changes it."
        )


def item_at(records: Records, key: str) -> StoreItem:
    """Return the record or the alias that a user has named."""
    check_not_role(key)
    if (item := records.get(key)) is None:
        raise missing(key)
    return item


def editable(records: Records, key: str) -> Stored:
    """Return a record that the function would use. Editing any other would have no effect."""
    if is_alias(key):
        raise InputError(f"{key!r} is an alias. `enbr show` names the record that it points to.")
    stored: Stored = readable(item_at(records, key))
    if (later := records.successor(key)) in records:
        raise InputError(f"The record {key!r} has moved. Use its later key, {later}")
    return stored


def unreadable_beside(records: Records, key: str) -> list[Unreadable]:
    """Return what cannot be read and may be of the same XR as `key`: its alias, or a copy."""
    own = possible_identities(key)
    return [item for item in records.unreadable if own & possible_identities(item.key)]


def prefixes_around(start: str) -> tuple[str, str]:
    """Return what to list in order to know the state of every key that begins with `start`.

    An XR's copies, rivals and nested XRs share its namespace and claim, and so do their aliases.
    """
    parts = start.removeprefix(ALIAS_PREFIX).split("/")
    home = "/".join([*parts[:2], ""] if len(parts) > 2 else parts)
    return home, ALIAS_PREFIX + home


def refuse_all(headline: str, reasons: Iterable[str], remedy: str = "") -> None:
    """Raise one error for all the reasons, if there are any."""
    if not (found := list(reasons)):
        return
    more = [f"And {len(found) - _SHOWN:,} more."] if len(found) > _SHOWN else []
    lines = (f"  {reason}" for reason in (*found[:_SHOWN], *more))
    raise InputError("\n".join([headline, *lines, remedy]).rstrip())
