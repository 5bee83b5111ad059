"""The stored forms of a record.

A *document* is the whole record as one JSON object. The stores that the Go function shares split
it in two: the *names*, which are all that it reads, and our *additions*, which it never sees.
Field names are those of the attrs classes in camelCase, and defaults are left out.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from enbr_adapters.stores.common import new_revision
from enbr_core.errors import CorruptRecordError, NewerFormatError
from enbr_core.model.manifest import camel_case
from enbr_core.model.record import Record
from enbr_core.ports import Stored, Unreadable

#: Every record is written in this format. Each earlier one is the same with fewer fields.
FORMAT_VERSION = 3
#: The fields of an entry that the Go function knows.
NAME_FIELDS = ("externalName", "resourceName")

Names = dict[str, dict[str, str]]
_T = TypeVar("_T")
_Hook = Callable[[Any, Any], Any]


def to_document(record: Record) -> dict[str, Any]:
    """Return the record as one JSON object."""
    return {"formatVersion": FORMAT_VERSION, **_converter.unstructure(record)}


def from_document(document: object, key: str = "") -> Record:
    """Read what `to_document` returned. `key` only names the record in errors."""
    return structure(document, Record, key)


def structure(document: object, cls: type[_T], key: str) -> _T:
    """Read a JSON object with a `formatVersion` as an attrs class. Nothing is coerced."""
    with reading(key):
        return _converter.structure(_versioned(document, key), cls)


def to_json(record: Record) -> str:
    """Return the record's document as compact text."""
    return dumps(to_document(record))


def from_json(text: str | bytes, key: str) -> Record:
    """Read what `to_json` returned."""
    with reading(key):
        return from_document(json.loads(text), key)


def to_envelope(record: Record | None) -> dict[str, Any]:
    """Return a document beside a random token, so that no two writes have the same content."""
    return {"revision": new_revision(), "record": None if record is None else to_document(record)}


def from_envelope(envelope: object, key: str) -> Record:
    """Read what `to_envelope` returned for a record."""
    with reading(key):
        return from_document(expect(dict, envelope)["record"], key)


def split(record: Record) -> tuple[Names, str]:
    """Return the Go function's map of entries, and our additions as JSON text."""
    document = to_document(record)
    entries = document.pop("entries", {})
    names = {
        resource: {name: entry.pop(name) for name in NAME_FIELDS if name in entry}
        for resource, entry in entries.items()
    }
    if details := {resource: entry for resource, entry in entries.items() if entry}:
        document["entries"] = details
    # Not escaped to ASCII, because DynamoDB counts the bytes of UTF-8.
    return names, json.dumps(document, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def join(names: object, additions: str | None, key: str) -> Record:
    """Read what `split` returned. The names say which entries exist: the Go function edits them."""
    with reading(key):
        fields = {} if additions is None else _versioned(json.loads(additions), key)
        details = expect(dict, fields.get("entries", {}))
        fields["entries"] = {
            resource: expect(dict, details.get(resource, {})) | expect(dict, entry)
            for resource, entry in expect(dict, names).items()
        }
        return _converter.structure(fields, Record)


def listed(
    key: str, revision: str, read: Callable[[], Record], names: Callable[[], object] | None = None
) -> Stored | Unreadable:
    """Return an item of a listing, which one bad record must not end.

    `names` returns the Go function's map of entries, in a store that keeps it apart.
    """
    try:
        return Stored(key, read(), revision)
    except NewerFormatError as error:
        return Unreadable(key, error, revision)
    except CorruptRecordError as error:
        return Unreadable(key, error, revision, intact=_intact(names, key) if names else None)


def _intact(names: Callable[[], object], key: str) -> Record | None:
    try:
        with reading(key):
            record = join(names(), None, key)
    except CorruptRecordError:
        return None
    # An alias has no names. It must not pass for one that points to nothing.
    return record if record.entries else None


def dumps(value: object) -> str:
    """Return compact JSON in ASCII, so that its length is its size."""
    return json.dumps(value, separators=(",", ":"), sort_keys=True)


def expect(kind: type, value: Any) -> Any:
    """Return `value` if it is exactly of type `kind`. For use inside `reading`."""
    if type(value) is not kind:
        raise TypeError(f"found {_JSON_TYPES.get(type(value), 'a value')} for {_JSON_TYPES[kind]}")
    return value


def _versioned(document: object, key: str) -> dict[str, Any]:
    """Check an object's format version and return its other fields. For use inside `reading`."""
    fields = dict(expect(dict, document))
    version = expect(int, fields.pop("formatVersion"))
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{_subject(key)} has format {version}, and this release reads up to format "
            f"{FORMAT_VERSION}. Upgrade enbr."
        )
    if version < 1:
        raise ValueError(f"there is no format {version}")
    return fields


@contextmanager
def reading(key: str) -> Iterator[None]:
    """Report whatever is wrong with stored data as a corrupt record."""
    try:
        yield
    except (ValueError, TypeError, KeyError, RecursionError, cattrs.ForbiddenExtraKeysError) as e:
        raise CorruptRecordError(
            f"{_subject(key)} is corrupt: {_fault(e)}. Repair it, or replace it from an export."
        ) from e


def _fault(error: Exception) -> str:
    match error:
        case cattrs.ForbiddenExtraKeysError():
            return f"it has the unknown field {min(map(str, error.extra_fields))[:80]!r}"
        case KeyError():
            return f"it lacks the field {error}"
        case RecursionError():
            return "it is nested too deeply"
        case json.JSONDecodeError() | UnicodeError():
            return "it is not valid JSON text"
    return str(error)[:200]


def _subject(key: str) -> str:
    return f"The record {key!r}" if key else "The record"


def _renames(cls: type) -> dict[str, Any]:
    return {field.name: override(rename=camel_case(field.name)) for field in attrs.fields(cls)}


def _text(value: Any, _: object = None) -> Any:
    if not expect(str, value).isascii():
        value.encode()  # JSON can spell half a surrogate pair, which no store can hold.
    return value


def _generic(origin: object) -> Callable[[Any], bool]:
    return lambda hint: get_origin(hint) is origin


def _class_hook(cls: type) -> _Hook:
    build: _Hook = make_dict_structure_fn(cls, _converter, **_renames(cls))
    return lambda value, _: build(expect(dict, value), cls)


def _tuple_hook(hint: Any) -> _Hook:
    item = get_args(hint)[0]
    build = _converter.get_structure_hook(item)
    return lambda value, _: tuple([build(each, item) for each in expect(list, value)])


def _mapping_hook(hint: Any) -> _Hook:
    item = get_args(hint)[1]
    build = _converter.get_structure_hook(item)
    return lambda value, _: {_text(k): build(v, item) for k, v in expect(dict, value).items()}


def _writer(cls: type) -> Callable[[Any], Any]:
    return make_dict_unstructure_fn(cls, _converter, _cattrs_omit_if_default=True, **_renames(cls))


_JSON_TYPES: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "text",
    int: "a whole number",
    float: "a fraction",
    bool: "true or false",
    type(None): "nothing",
}

# By default cattrs coerces: 5 would pass for "5", and "abc" for a tuple of three names.
_converter = cattrs.Converter(
    forbid_extra_keys=True, detailed_validation=False, unstruct_collection_overrides={tuple: list}
)
_converter.register_structure_hook(str, _text)
_converter.register_structure_hook(StrEnum, lambda value, enum: enum(_text(value)))
_converter.register_structure_hook(int, lambda value, _: expect(int, value))
_converter.register_structure_hook(bool, lambda value, _: expect(bool, value))
_converter.register_structure_hook_factory(attrs.has, _class_hook)
_converter.register_structure_hook_factory(_generic(tuple), _tuple_hook)
_converter.register_structure_hook_factory(_generic(Mapping), _mapping_hook)
_converter.register_unstructure_hook_factory(attrs.has, _writer)
