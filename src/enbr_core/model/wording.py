"""Keeping messages short, however many names they are about and however long those are."""

import re
import shlex
from collections.abc import Iterable

_LISTED = 10
_GAP = " [...] "
#: The way out when sealed values do not open. A purge would give the ID up with them.
GIVE_UP_SEALED = (
    "If the key is lost for good, annotate the resource or its XR with fn.crossplane.io/accept: "
    "SealBroken, which gives the values up."
)


def set_id(resource: str, key: str = "KEY", *, to: str = "", new: bool = False) -> str:
    """The command that changes a live resource's ID. upjet would undo a changed annotation."""
    choice = ["--to", to] if to else ["--new"] if new else []
    return f"`{shlex.join(['enbr', 'set-id', key, '--resource', resource, *choice])}`"


def purge(resource: str = "", key: str = "KEY") -> str:
    """The command that gives up an entry's ID and its note of a creation, or a whole record."""
    entry = ["--resource", resource] if resource else []
    return f"`{shlex.join(['enbr', 'purge', key, *entry])}`"


def words_in(text: str) -> frozenset[str]:
    """Split a list as people type it: with commas or spaces, and perhaps brackets and quotes."""
    return frozenset(re.findall(r"""[^\s,\[\]"']+""", text))


def subject(key: str) -> str:
    """Begin a sentence about a resource. One that stands alone has no name in a composition."""
    return "It" if key == "self" else f"Resource {key!r}"


def listed(names: Iterable[str], limit: int = _LISTED) -> str:
    """Name the first few, and count the rest."""
    names = list(names)
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def quoted(names: Iterable[str], limit: int = _LISTED) -> str:
    return listed(map(repr, names), limit)


def shortened(text: str, limit: int) -> str:
    """Cut text to `limit` bytes. The middle goes, since a message ends with the way out."""
    if len(text) <= limit and text.isascii():
        return text
    data = text.encode(errors="backslashreplace")
    if len(data) <= limit:
        return data.decode()
    half = (limit - len(_GAP)) // 2
    return data[:half].decode(errors="ignore") + _GAP + data[-half:].decode(errors="ignore")
