"""The observed resources that were read last.

Crossplane reconciles an XR whenever one of its resources changes, and sends all the others again.
"""

import hashlib
from collections.abc import Hashable
from functools import lru_cache

from enbr_core.model.snapshot import NO_EXTRAS, Resource
from enbr_function.proto import wire
from enbr_function.proto.fingerprint import Observed

#: Each takes about 1.3 KiB.
CAPACITY = 8192
#: For the annotations and tags of one resource, so that the whole stays bounded.
_MAX_CHARACTERS = 2048


def resource_key(raw: bytes, *, from_crossplane: bool) -> Hashable:
    """Return what two encoded resources share only if they are the same.

    Crossplane encodes a resource with its maps in a new order each time, but as the API server gave
    it. Any other caller may send any resourceVersion, so only equal bytes count.
    """
    if from_crossplane:
        item = wire.Resource.FromString(raw)
        root = item.resource.fields
        metadata, version = wire.section(root, "metadata"), root.get("apiVersion")
        uid, revision = wire.text(metadata.get("uid")), wire.text(metadata.get("resourceVersion"))
        if uid and revision and version is not None:
            details = frozenset(item.connection_details)
            return uid, revision, version.string_value, details, wire.in_any_order(raw)
    return hashlib.sha256(raw).digest()


@lru_cache(maxsize=CAPACITY)
def place_of(key: Hashable, tags: bool) -> list[Observed]:
    """Return the list that holds a resource as it was read, or is still empty.

    This runs for every resource of every request. A cachetools cache here slows those by a tenth.
    """
    return []


def is_small(resource: Resource) -> bool:
    texts = (*resource.annotations.values(), *resource.tags, *resource.tags.values())
    return resource.extras is NO_EXTRAS and sum(map(len, texts)) <= _MAX_CHARACTERS
