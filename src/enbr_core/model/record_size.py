"""How large a record is, and how large a store lets it be."""

from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import cast

import attrs

from enbr_core.model.record import Creation, Entry, Lease, PastName, Record, SealedSecret

_KIB = 1024
#: In bytes, by the scheme of the store's URL. SQLite has no limit that matters.
RECORD_LIMITS = {
    "dynamodb": 400 * _KIB,
    "configmap": 1000 * _KIB,
    **dict.fromkeys(("s3", "gs", "az"), 16 * _KIB * _KIB),
}
#: The names of each class's fields, and what reads their values.
_FIELDS: dict[type, tuple[list[str], Callable[[object], tuple[object, ...]]]] = {
    kind: (list(attrs.fields_dict(kind)), attrgetter(*attrs.fields_dict(kind)))
    for kind in (Record, Entry, Lease, Creation, PastName, SealedSecret)
}


def estimate_size(record: Record) -> int:
    """Return about as many bytes as a store takes. Only the store itself knows exactly."""
    # The stores that the Go function shares hold each resource's key twice.
    return _size(record) + sum(map(len, record.entries))


def _size(value: object) -> int:
    """The length of a value as compact JSON, in which empty fields are left out."""
    fields: Iterable[tuple[str, object]]
    if known := _FIELDS.get(type(value)):
        fields = zip(known[0], known[1](value), strict=True)
    elif isinstance(value, str):
        return len(value) + 2
    elif isinstance(value, int):
        return len(str(value))
    elif isinstance(value, tuple):
        return sum(_size(item) + 1 for item in value) + 1
    else:
        fields = cast(Mapping[str, object], value).items()
    size = 1
    for name, item in fields:
        if item:
            size += len(name) + 3 + (len(item) + 2 if type(item) is str else _size(item))
    return size
