"""A lazy view of Crossplane's messages, which parses one level of a Struct at a time.

A `Value` that is not opened stays as bytes. So the bulk of a request (`atProvider`,
`managedFields`) is never parsed, all that is not edited passes through byte for byte, and no
depth of nesting meets protobuf's recursion limit. v1 and v1beta1 have the same encoding.
"""

import zlib
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from enbr_core.model.snapshot import NOTHING

#: An encoded `google.protobuf.Value`, or None where a Struct has no such field.
Raw = bytes | None
Fields = Mapping[str, bytes]

_Field = descriptor_pb2.FieldDescriptorProto
_KINDS = {
    "null_value": (1, "int32"),
    "number_value": (2, "double"),
    "string_value": (3, "string"),
    "bool_value": (4, "bool"),
    "struct_value": (5, "Struct"),
    "list_value": (6, "List"),
}
#: Field numbers and types. `{T}` is a map from strings, and `[T]` is repeated.
_SCHEMA = {
    "Value": _KINDS,
    "Struct": {"fields": (1, "{bytes}")},
    "List": {"values": (1, "[bytes]")},
    # A Struct with its first level opened: `metadata`, `spec` and `status`.
    "Object": {"fields": (1, "{Value}")},
    "Resource": {"resource": (1, "Object"), "connection_details": (2, "{bytes}")},
    "State": {"composite": (1, "bytes"), "resources": (2, "{bytes}")},
    "Meta": {"tag": (1, "string")},
    "Data": {"data": (1, "{bytes}")},
    "Credentials": {"credential_data": (1, "Data")},
    "Request": {
        "meta": (1, "Meta"),
        "observed": (2, "State"),
        "desired": (3, "State"),
        "input": (4, "bytes"),
        "context": (5, "bytes"),
        "credentials": (7, "{Credentials}"),
    },
    # All other fields of a request stay in this one as they came.
    "Envelope": {"meta": (1, "bytes"), "observed": (2, "bytes")},
    "Response": {"desired": (2, "bytes"), "context": (4, "bytes")},
}


def _add_field(message: descriptor_pb2.DescriptorProto, name: str, number: int, kind: str) -> None:
    field = message.field.add(name=name, number=number)
    field.label = _Field.LABEL_REPEATED if kind[0] in "[{" else _Field.LABEL_OPTIONAL
    inner = kind.strip("[]{}")
    if kind[0] == "{":
        entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
        entry.options.map_entry = True
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, inner)
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".enbr.{message.name}.{entry.name}"
    elif inner in _SCHEMA:
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".enbr.{inner}"
    else:
        field.type = getattr(_Field, f"TYPE_{inner.upper()}")
    if message.oneof_decl:
        field.oneof_index = 0


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="enbr.proto", package="enbr", syntax="proto2")
    for name, members in _SCHEMA.items():
        message = file.message_type.add(name=name)
        if members is _KINDS:
            message.oneof_decl.add(name="kind")
        for member, (number, kind) in members.items():
            _add_field(message, member, number, kind)
    classes = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
    return {name: classes[f"enbr.{name}"] for name in _SCHEMA}


_CLASSES = _classes()
Value, Struct, Resource = _CLASSES["Value"], _CLASSES["Struct"], _CLASSES["Resource"]
Request, Envelope, Response = _CLASSES["Request"], _CLASSES["Envelope"], _CLASSES["Response"]
_parse = Value.FromString
_STRING_TAG = 0x1A


def text(raw: Raw) -> str:
    """The string in a Value. Any other kind is empty."""
    if not raw:
        return ""
    if raw[0] == _STRING_TAG and 2 <= len(raw) < 130 and raw[1] == len(raw) - 2:
        return raw[2:].decode()
    return _parse(raw).string_value  # type: ignore[no-any-return]


def texts(raw: Raw, wanted: frozenset[str]) -> dict[str, str]:
    """The strings that a Struct has under the `wanted` names, leaving out empty ones."""
    found = {}
    if raw:
        values = _parse(raw).struct_value.fields
        for name in wanted.intersection(values):
            item = values[name]
            short = 2 < len(item) < 130 and item[0] == _STRING_TAG and item[1] == len(item) - 2
            if value := item[2:].decode() if short else text(item):
                found[name] = value
    return found


def in_any_order(data: bytes) -> tuple[int, int]:
    """The length and the sum of a message's bytes, which the order of its maps does not change."""
    return len(data), zlib.adler32(data) & 0xFFFF


def member(raw: Raw, name: str) -> Raw:
    """One field of the Struct in a Value."""
    return _parse(raw).struct_value.fields.get(name) if raw else None


def encode_text(value: str) -> bytes:
    data = value.encode()
    if len(data) < 128:
        return b"\x1a%c%b" % (len(data), data)
    return Value(string_value=value).SerializeToString()  # type: ignore[no-any-return]


def fields(raw: Raw) -> Fields:
    """The fields of the Struct in a Value. Any other kind has none."""
    return _parse(raw).struct_value.fields if raw else NOTHING


def items(raw: Raw) -> Sequence[bytes]:
    """The items of the list in a Value. Any other kind has none."""
    return _parse(raw).list_value.values if raw else ()


def section(root: Mapping[str, Any], name: str) -> Fields:
    """The fields of a top-level Struct of an Object. Reading with `[]` would insert a null."""
    value = root.get(name)
    return NOTHING if value is None else value.struct_value.fields


def plain(raw: Raw, depth: int) -> Any:
    """Convert a Value to plain data. Containers below `depth` levels come out empty."""
    value = _parse(raw or b"")
    kind = value.WhichOneof("kind")
    if kind == "struct_value":
        return plain_fields(value.struct_value.fields, depth)
    if kind == "list_value":
        return [plain(item, depth - 1) for item in value.list_value.values] if depth else []
    return None if kind in (None, "null_value") else getattr(value, kind)


def plain_fields(found: Fields, depth: int) -> dict[str, Any]:
    return {name: plain(found[name], depth - 1) for name in found} if depth else {}


def update(parent: MutableMapping[str, bytes], name: str, texts: Mapping[str, str | None]) -> None:
    """Set strings in the Struct `parent[name]`, which is made if need be. None removes one."""
    value = _parse(parent.get(name) or b"")
    struct = value.struct_value
    struct.SetInParent()
    target = struct.fields
    for key, item in texts.items():
        if item is None:
            target.pop(key, None)
        else:
            target[key] = encode_text(item)
    parent[name] = value.SerializeToString()
