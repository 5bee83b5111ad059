"""A typed request. Outside this package, no code touches a `wire` message."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from crossplane.function.proto.v1 import run_function_pb2 as fnv1
from google.protobuf.message import DecodeError
from google.protobuf.struct_pb2 import Struct

from enbr_adapters.executor import Credentials
from enbr_core.hooks import Target
from enbr_core.model.plan import Edit
from enbr_core.model.snapshot import Composite, Snapshot
from enbr_core.planner.preserve_keys import preserves
from enbr_core.settings.resolve import Settings
from enbr_function.proto import reader, wire, writer
from enbr_function.proto.depth import check_depth
from enbr_function.proto.fingerprint import Observed, fingerprint_of

#: Deeper than any valid input.
_INPUT_DEPTH = 12


def read_input(raw: bytes) -> Mapping[str, object]:
    """Return `EncodedRequest.input` as plain data."""
    return wire.plain_fields(wire.Struct.FromString(raw).fields, _INPUT_DEPTH)


class EncodedRequest:
    """An encoded RunFunctionRequest, and the edits made to its desired resources.

    Each part is parsed when it is first needed. One that is nested too deep raises `InputError`.
    """

    def __init__(self, data: bytes, *, from_crossplane: bool = False) -> None:
        self._data, self._from_crossplane = data, from_crossplane
        self._message = wire.Request.FromString(data)
        self._observed_by_tags: dict[bool, dict[str, Observed]] = {}
        self._has_fingerprint = True
        self._edited: dict[str, Any] = {}
        self._withheld: frozenset[str] = frozenset()

    @classmethod
    def of_host(cls, req: fnv1.RunFunctionRequest, rsp: fnv1.RunFunctionResponse) -> Self:
        """Return the request that a step after the host function would get."""
        request = cls(req.SerializeToString())
        request._message.desired.ParseFromString(rsp.desired.SerializeToString())
        return request

    @property
    def tag(self) -> str:
        tag: str = self._message.meta.tag
        return tag

    @property
    def input(self) -> bytes:
        """The step's input, still encoded, so that it can be the key of a cache."""
        raw: bytes = self._message.input
        return raw

    @cached_property
    def xr(self) -> Composite:
        check_depth(self._message.context, "The pipeline's context")
        wanted = reader.open_resource(self._message.desired.composite, "composite")
        return reader.read_composite(self._composite, wanted)

    @cached_property
    def _composite(self) -> Any:
        return reader.open_resource(self._message.observed.composite, "composite")

    @cached_property
    def _desired(self) -> dict[str, Any]:
        raws = self._message.desired.resources
        return {key: reader.open_resource(raws[key], key) for key in raws}

    def _observed(self, settings: Settings) -> dict[str, Observed]:
        if (tags := reader.reads_tags(settings)) not in self._observed_by_tags:
            self._observed_by_tags[tags] = reader.read_observed(
                self._message, tags, from_crossplane=self._from_crossplane
            )
        return self._observed_by_tags[tags]

    def credentials(self) -> Credentials:
        return reader.read_credentials(self._message)

    def snapshot(self, settings: Settings) -> Snapshot:
        wanted = reader.read_desired(self._desired, reader.reads_tags(settings))
        seen = {key: each.resource for key, each in self._observed(settings).items()}
        raws = self._message.observed.resources
        for key in [k for k, item in wanted.items() if item.kind == "Secret" and preserves(item)]:
            self._has_fingerprint = False
            wanted[key] = reader.with_values(wanted[key], self._desired[key])
            if key in seen:
                seen[key] = reader.with_values(seen[key], wire.Resource.FromString(raws[key]))
        return Snapshot(self.xr, wanted, seen, reader.read_fields(self._composite, settings))

    def fingerprint(self, settings: Settings) -> bytes:
        """Return what two requests share only if enbr reads the same in both.

        It is empty if the snapshot or an edit has used what a fingerprint leaves out.
        """
        if self._has_fingerprint:
            fields = reader.read_fields(self._composite, settings)
            with suppress(DecodeError):
                return fingerprint_of(self._data, self.xr, self._observed(settings), fields)
        return b""

    def targets(self, namespace: str) -> dict[str, Target]:
        """Return the desired resources as hooks see them."""
        observed = self._message.observed.resources
        return {
            key: reader.read_target(item, observed.get(key), namespace)
            for key, item in self._desired.items()
        }

    def apply_target(self, key: str, before: Target, after: Target) -> None:
        item = self._edited[key] = self._desired[key]
        writer.apply_target(item, before, after)

    def apply_edits(
        self, edits: Mapping[str, Edit], withheld: frozenset[str] = frozenset()
    ) -> None:
        self._withheld = withheld
        for key, edit in edits.items():
            item = self._edited[key] = self._desired[key]
            writer.apply_edit(item, edit)
            if edit.resource_version:
                self._has_fingerprint = False

    def passed_on(self) -> bytes:
        """Return an encoded response with the edited desired state and the context."""
        message = self._message
        resources = message.desired.resources
        for key, item in self._edited.items():
            resources[key] = item.SerializeToString()
        for key in self._withheld:
            del resources[key]
        response = wire.Response(desired=message.desired.SerializeToString())
        if message.HasField("context"):
            response.context = message.context
        data: bytes = response.SerializeToString()
        return data

    def copy_edits(self, rsp: fnv1.RunFunctionResponse) -> None:
        """Make the same edits in the response that was given to `of_host`."""
        for key, item in self._edited.items():
            original = wire.Resource.FromString(self._message.desired.resources[key])
            old, new = (
                wire.Struct.FromString(each.resource.SerializeToString()).fields
                for each in (original, item)
            )
            _copy_differences(rsp.desired.resources[key].resource, old, new)
        for key in self._withheld:
            del rsp.desired.resources[key]


def _copy_differences(target: Struct, old: wire.Fields, new: wire.Fields) -> None:
    """Touch only what differs: protobuf cannot parse a whole resource of over 33 levels."""
    for name in set(old) - set(new):
        del target.fields[name]
    for name, raw in new.items():
        if raw == (before := old.get(name)):
            continue
        if inner := wire.fields(before):
            _copy_differences(target.fields[name].struct_value, inner, wire.fields(raw))
        else:
            target.fields[name].ParseFromString(raw)
