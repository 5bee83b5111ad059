"""What an XR lists, worked out once for all of its resources.

Each of them needs it at each visit, which would otherwise cost the square of their number.
"""

from collections import Counter
from collections.abc import Hashable

from cachetools import LRUCache

from enbr_core.model.manifest import Manifest, dig, scalar_text, text_at
from enbr_core.model.owners import resources_of
from enbr_core.model.ref import Ref
from enbr_core.model.timestamps import seconds

#: How many resources the remembered XRs may have in all, and for how long an XR is remembered.
_CAPACITY, _SECONDS = 10_000, 60


class Siblings:
    """The resources of one XR."""

    def __init__(self, xr: Manifest) -> None:
        #: The apiVersion of each.
        self.listed = resources_of(xr)
        #: The keys that they were read with, and when each of the others was last found missing.
        self.keys: dict[Ref, str] = {}
        self.missing: dict[Ref, float] = {}
        self._counts = Counter((ref.group, ref.kind, ref.name) for ref in self.listed)
        self._names = frozenset(self._counts)
        self._namespaces = {ref.namespace for ref in self.listed}

    def others(self, ref: Ref) -> frozenset[tuple[str, str, str]]:
        """The group, kind and name of all but one. Another namespace may have its namesake."""
        own = (ref.group, ref.kind, ref.name)
        return self._names if self._counts[own] > 1 else self._names - {own}

    def outside(self, ref: Ref) -> list[Ref]:
        """Those that are not in the namespace of one, if it has a namespace."""
        if not ref.namespace or self._namespaces == {ref.namespace}:
            return []
        return [each for each in self.listed if each.namespace != ref.namespace]


class SiblingsCache:
    def __init__(self) -> None:
        self._known = LRUCache[Hashable, Siblings](
            _CAPACITY, lambda each: min(1 + len(each.listed), _CAPACITY)
        )

    def of(self, xr: Manifest, now: str) -> Siblings:
        """`xr` must come from the API server, which changes its generation with its spec."""
        generation = scalar_text(dig(xr, "metadata", "generation"))
        key = (text_at(xr, "metadata", "uid"), generation, seconds(now) // _SECONDS)
        if key not in self._known:
            self._known[key] = Siblings(xr)
        return self._known[key]
