"""References to Kubernetes objects."""

from collections.abc import Mapping
from typing import NamedTuple

#: The test for `dict` is many times quicker, so it goes first.
_MAPPINGS = (dict, Mapping)


class Ref(NamedTuple):
    """An object, in whichever version."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, manifest: object) -> "Ref":
        """Take it from an object, or from a reference to one."""
        body = manifest if isinstance(manifest, _MAPPINGS) else {}
        metadata = body.get("metadata")
        place = metadata if metadata and isinstance(metadata, _MAPPINGS) else body
        parts = body.get("apiVersion"), body.get("kind"), place.get("namespace"), place.get("name")
        version, kind, namespace, name = (each if isinstance(each, str) else "" for each in parts)
        return cls(version.rpartition("/")[0], kind, namespace, name)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}".strip()
