"""The fields of a spec that may hold something which a rebuild changes, such as an XR's UID.

A fleet's specs would not fit in memory, and an object may be read before its XR. So reading keeps
the few fields that could hold a UID or a generated name, and the drill looks at them later.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from enbr_core.model.generated import RANDOM_SUFFIX
from enbr_core.model.manifest import XR_FIELDS, Manifest, text_at

#: The start of a UID, or the five characters that Kubernetes adds to a `generateName`.
_RANDOM = re.compile("[0-9a-f]{8}|-" + RANDOM_SUFFIX)
#: Crossplane or the provider writes these.
_NOT_THE_USERS = frozenset({*XR_FIELDS, "crossplane-name", "tagsAll", "managementPolicies"})
_CONNECTION = "writeConnectionSecretToRef"
#: A new value in one of these relabels a resource or points it at another Secret, and no more.
_COSMETIC = re.compile(
    r"\.(\w*([lL]abels|[tT]ags|[aA]nnotations|[dD]escription|[dD]isplayName|[sS]ecretName)"
    r"|tag|tagSpecifications?|comment|friendlyName|existing\w*Secret|imagePullSecrets"
    rf"|publishConnectionDetailsTo|{_CONNECTION})($|[.\[])"
    r"|^spec\.(references|connectionDetails)\[|^spec\.forProvider\.values\..*[sS]ecret$"
)


class SpecField(NamedTuple):
    """A field that holds text."""

    path: str
    value: str
    #: It refers to another object by name, as `vpcIdRef` does, and has no selector beside it.
    is_reference: bool = False

    @property
    def may_replace(self) -> bool:
        """Whether a new value could make a provider replace the resource, or refuse it."""
        return _COSMETIC.search(self.path) is None


def suspect_fields(spec: Manifest, hints: Sequence[str]) -> tuple[SpecField, ...]:
    """Keep the fields that look random, or hold one of `hints`."""
    return tuple(
        field
        for field in _fields(spec, "spec")
        if _RANDOM.search(field.value) or any(hint in field.value for hint in hints)
    )


def _fields(value: object, path: str) -> Iterator[SpecField]:
    if isinstance(value, str):
        yield SpecField(path, value)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _fields(each, f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, each in value.items():
            name = str(key)
            if name in _NOT_THE_USERS or name.endswith("Selector"):
                continue
            if name.endswith(("Ref", "Refs")) and name != _CONNECTION:
                if name.rpartition("Ref")[0] + "Selector" not in value:
                    yield from _references(each, f"{path}.{name}")
            elif value.keys().isdisjoint(_resolved_from(name)):
                yield from _fields(each, f"{path}.{name}")


def _references(value: object, path: str) -> Iterator[SpecField]:
    for each in value if isinstance(value, list) else [value]:
        yield SpecField(path, text_at(each, "name"), is_reference=True)


@lru_cache(maxsize=4096)
def _resolved_from(name: str) -> tuple[str, ...]:
    """Beside one of these, a field is filled in by its provider, and not by the composition."""
    one = name.removesuffix("s")
    return f"{name}Ref", f"{name}Refs", f"{name}Selector", f"{one}Refs", f"{one}Selector"
