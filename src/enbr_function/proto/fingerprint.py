"""A request's fingerprint: a hash of all but the observed fields that enbr does not read.

Crossplane reconciles an XR whenever a status changes, and most such changes mean nothing to enbr.
"""

import hashlib
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from attrs import fields_dict
from crossplane.function.proto.v1 import run_function_pb2 as fnv1

from enbr_core.model.snapshot import Composite, Resource
from enbr_function.proto import wire

# A field that is added to either class is part of the fingerprint from the start.
_OF_XR = attrgetter(*fields_dict(Composite).keys() - {"annotations", "desired_annotations"})
_OF_RESOURCE = attrgetter(
    *fields_dict(Resource).keys() - {"annotations", "tags", "values", "resource_version"}
)


class Observed(NamedTuple):
    """A resource as it was read, with its part of a fingerprint."""

    resource: Resource
    hashed: int

    @classmethod
    def of(cls, item: Resource) -> "Observed":
        tags = frozenset(item.tags.items()) if item.tags else None
        annotations = frozenset(item.annotations.items())
        return cls(item, hash((_OF_RESOURCE(item), annotations, tags, bool(item.resource_version))))


def fingerprint_of(
    data: bytes, xr: Composite, observed: Mapping[str, Observed], fields: Mapping[str, str]
) -> bytes:
    """`data` is the request, and the rest was read from its observed state.

    It leaves out resourceVersions and the values of Secrets. Raises `DecodeError` if the request
    is nested deeper than protobuf parses.
    """
    rest = wire.Envelope.FromString(data)
    rest.ClearField("meta")
    rest.ClearField("observed")
    # Crossplane encodes maps in a new order each time, and this puts them in one.
    whole = fnv1.RunFunctionRequest.FromString(rest.SerializeToString())
    digest = hashlib.sha256(whole.SerializeToString(deterministic=True)).digest()
    about = (_OF_XR(xr), frozenset(xr.annotations.items()), frozenset(fields.items()))
    seen = hash((about, frozenset([(key, each.hashed) for key, each in observed.items()])))
    return digest + seen.to_bytes(8, signed=True)
