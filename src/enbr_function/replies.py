"""Answering a settled XR without planning again, while nothing that enbr reads has changed."""

import hashlib
import zlib
from collections import OrderedDict
from collections.abc import Hashable

from attrs import define, frozen

from enbr_core.planner.settled_cache import Receipt
from enbr_core.settings.sources import DeploymentSettings
from enbr_function.proto.wire import in_any_order

#: For all replies together, compressed. Past it, further XRs are simply read every time.
BUDGET_BYTES = 24 * 1024 * 1024
#: About what an XR takes here beside its reply.
_OVERHEAD = 700
_SHA_256_DIGITS = 64


def request_key(data: bytes, tag: str, *, from_crossplane: bool) -> Hashable:
    """Return what two requests share only if they are the same.

    Crossplane encodes the same request with its maps in a new order each time, and its tag is a
    hash of the whole request. Any other caller may send any tag, so only equal bytes count.
    """
    if from_crossplane and len(tag) == _SHA_256_DIGITS:
        return tag, in_any_order(data)
    return hashlib.sha256(data).digest()


@frozen
class Basis:
    """All that a reply depends on, apart from its request."""

    receipt: Receipt
    deployment: DeploymentSettings


@define
class Kept:
    """An XR's latest request, with the reply to it."""

    key: Hashable
    #: Requests with this gist get the same reply. Empty if only the same request does.
    gist: bytes
    basis: Basis
    #: Compressed. Empty until its like has come twice: most that change do so every time.
    packed: bytes

    @property
    def reply(self) -> bytes:
        return zlib.decompress(self.packed)


class ReplyCache:
    """The latest request of each settled XR, with its reply."""

    def __init__(self, budget: int = BUDGET_BYTES) -> None:
        self._room = budget
        self._by_key: dict[Hashable, Kept] = {}
        self._by_slot: OrderedDict[int, Kept] = OrderedDict()

    def to_request(self, key: Hashable) -> Kept | None:
        """Return the reply to this very request, if there is one."""
        kept = self._by_key.get(key)
        return kept if kept and kept.packed else None

    def to_xr(self, slot: int) -> Kept | None:
        """Return the reply to an XR's latest request, if that may serve for another."""
        kept = self._by_slot.get(slot)
        return kept if kept and kept.packed and kept.gist else None

    def rekey(self, kept: Kept, key: Hashable) -> None:
        """Note that a request with the same gist is now its XR's latest."""
        if key not in self._by_key:
            self._by_key[key] = self._by_key.pop(kept.key)
            kept.key = key

    def keep(self, key: Hashable, gist: bytes, basis: Basis, reply: bytes) -> None:
        slot = basis.receipt.slot
        before = self._drop(slot)
        if self._room > 0 and key not in self._by_key:
            repeated = before and (before.key == key or (gist and before.gist == gist))
            kept = Kept(key, gist, basis, zlib.compress(reply, 1) if repeated else b"")
            self._by_key[key] = self._by_slot[slot] = kept
            self._room -= _OVERHEAD + len(kept.packed)

    def make_room(self, now: float) -> None:
        """Drop the XR that was kept longest ago if its check has expired. It may be gone."""
        oldest = next(iter(self._by_slot.values()), None)
        if oldest and oldest.basis.receipt.memo.expires <= now:
            self._drop(oldest.basis.receipt.slot)

    def has_room_for(self, slot: int) -> bool:
        return self._room > 0 or slot in self._by_slot

    def _drop(self, slot: int) -> Kept | None:
        if kept := self._by_slot.pop(slot, None):
            del self._by_key[kept.key]
            self._room += _OVERHEAD + len(kept.packed)
        return kept
