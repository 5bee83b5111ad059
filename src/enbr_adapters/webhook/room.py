"""A bound on the memory of the reviews that are being answered, since any pod can send one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web

#: Parsed JSON takes at most about this many bytes for each of its own, and for each object or list.
PER_BYTE, PER_CONTAINER = 12, 200
_ROOM = 160 * 1024 * 1024
#: Nearly every review takes less, and must never be turned away because of the large ones.
_SMALL = 2 * 1024 * 1024


class Room:
    def __init__(self) -> None:
        self._taken = 0

    @contextmanager
    def share(self) -> Iterator[Callable[[int], None]]:
        """Yield a function that takes more bytes until the block ends, or refuses the request."""
        mine = 0

        def take(size: int) -> None:
            nonlocal mine
            if mine + size > _ROOM:
                text = "The review has too many fields to be read. Make the object smaller."
                raise web.HTTPRequestEntityTooLarge(_ROOM, mine + size, text=text)
            if mine + size > _SMALL and self._taken + size > _ROOM:
                text = "Other large reviews are being answered. Try again."
                raise web.HTTPTooManyRequests(text=text, headers={"Retry-After": "1"})
            mine, self._taken = mine + size, self._taken + size

        try:
            yield take
        finally:
            self._taken -= mine
