"""Requests for one XR with one VPC."""

from crossplane.function.proto.v1 import run_function_pb2 as fnv1

from tests.support.function import make_request, read_response
from tests.support.manifests import EXTERNAL_NAME, ORPHAN, annotations_of, managed, xr

KEY = "none/none/example.org/v1/XNetwork/net"
DESIRED = {"vpc": managed("VPC", ORPHAN)}
MOCK = {"enabled": True, "store": "memory://"}


def live(external_name="vpc-1", **annotations):
    item = managed("VPC", ORPHAN, name="net-abc", annotations={EXTERNAL_NAME: external_name})
    item["metadata"]["annotations"] |= annotations
    return item | {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


def settled(given, external_name="vpc-1", name="net", credentials=None, **annotations):
    top = xr("XNetwork", name, **annotations)
    return make_request(top, DESIRED, {"vpc": live(external_name)}, given, credentials)


def fresh(given, name="net", credentials=None, **annotations):
    return make_request(xr("XNetwork", name, **annotations), DESIRED, {}, given, credentials)


def restored(response) -> str | None:
    return annotations_of(read_response(response).desired["vpc"]).get(EXTERNAL_NAME)


def said(response) -> list[tuple[str, str]]:
    """The severity and reason of each result."""
    return [
        (fnv1.Severity.Name(result.severity).removeprefix("SEVERITY_").lower(), result.reason)
        for result in response.results
    ]
