"""Doing several things at a time, and not too many."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

_A = TypeVar("_A")
_T = TypeVar("_T")

_AT_ONCE = 16


async def each(
    work: Callable[[_A], Awaitable[_T]], items: Iterable[_A], at_once: int = _AT_ONCE
) -> list[_T]:
    """Return the results in order. The first error ends all the work, and is raised."""
    waiting = enumerate(items)
    results: dict[int, _T] = {}

    async def worker() -> None:
        for index, item in waiting:
            results[index] = await work(item)

    workers = [asyncio.create_task(worker()) for _ in range(at_once)]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
        await asyncio.wait(workers)
    return [results[index] for index in range(len(results))]


async def patiently(work: Callable[[], Awaitable[_T]], patience: Callable[[], float]) -> _T:
    """Do `work`, and raise `TimeoutError` when `patience` has run out.

    It says how many more seconds to wait, and is asked again once those have passed.
    """
    if (seconds := patience()) <= 0:
        raise TimeoutError
    async with asyncio.timeout(None) as limit:
        timers: list[asyncio.TimerHandle] = []
        _wait(seconds, patience, limit, timers)
        try:
            return await work()
        finally:
            timers[-1].cancel()


def _wait(
    seconds: float,
    patience: Callable[[], float],
    limit: asyncio.Timeout,
    timers: list[asyncio.TimerHandle],
) -> None:
    # A closure that calls itself would keep each request alive until the next garbage collection.
    loop = asyncio.get_running_loop()
    if seconds > 0:
        timers.append(loop.call_later(seconds, lambda: _wait(patience(), patience, limit, timers)))
    else:
        limit.reschedule(loop.time())


class Lane:
    """Lets `width` users work at a time. The others get their turns in the order of arrival."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._working = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._turnstile = asyncio.Lock()
        #: When a user last got somewhere, on the event loop's clock. Users set this.
        self.progressed = -math.inf

    @property
    def users(self) -> int:
        """How many are working or waiting."""
        return self._working + len(self._waiting)

    async def enter(self, patience: Callable[[], float]) -> None:
        """Wait for a turn, which `leave` must end. `patience` is as for `patiently`."""
        if self._working < self._width:
            self._working += 1
            return
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await patiently(lambda: asyncio.shield(turn), patience)
        except BaseException:
            if turn.done():
                self.leave()
            else:
                self._waiting.remove(turn)
            raise

    async def single_file(self) -> None:
        """Go on one at a time, so that users who wake together do not hold up the event loop."""
        async with self._turnstile:
            await asyncio.sleep(0)

    def leave(self) -> None:
        if self._waiting:
            self._waiting.popleft().set_result(None)
        else:
            self._working -= 1
