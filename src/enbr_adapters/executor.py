"""The only code that answers the core's calls. It uses real stores and AWS, under a deadline."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar, assert_never

from attrs import field, frozen

from enbr_adapters.aws.tagging import AwsTagIndex
from enbr_adapters.concurrency import Lane, patiently
from enbr_adapters.stores.pool import Stores
from enbr_core.calls import Call, Get, InRegistry, ListPage, Seal, Search, Steps, Unseal
from enbr_core.errors import EnbrError, StoreError
from enbr_core.model.plan import Delete, Put
from enbr_core.model.role import REGISTRY, ROLE_KEY
from enbr_core.model.snapshot import NOTHING
from enbr_core.planner.role_cache import ROLE_SECONDS
from enbr_core.ports import Page, Sealer, Store, Stored, Unreadable
from enbr_core.settings.resolve import Settings

DEADLINE_SECONDS = 5.0
#: With more runs than this in a lane, a slow run is waiting for the others and not for the store.
CROWD = 16
#: In a crowd, the longest wait for a turn. Crossplane allows a pipeline 120 s.
MAX_WAIT_SECONDS = 45.0
#: And the longest turn. A handover counts on no answer resting on an older reading of the role.
MAX_TURN_SECONDS = ROLE_SECONDS

_C = TypeVar("_C")
_T = TypeVar("_T")
_STORE_CALLS = (Get, Put, Delete, ListPage, InRegistry)
#: Told of each call once it is over: how long it took in seconds, and how it failed.
Observer = Callable[[Call, Settings, float, EnbrError | None], None]


@frozen
class Credentials:
    """The content of a step's credentials."""

    aws: bytes | None = field(default=None, repr=False)
    sealing: Mapping[str, bytes] = field(default=NOTHING, repr=False)

    def __hash__(self) -> int:
        return hash((self.aws, frozenset(self.sealing.items())))


_NONE = Credentials()


def now() -> str:
    """The time as the planner takes it: RFC 3339, UTC."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


async def drive_async(
    steps: Generator[_C, Any, _T], answer: Callable[[_C], Awaitable[object]]
) -> _T:
    """Send `steps` the answer to each of their calls, or throw its error in, until they end."""
    resume: Callable[[Any], _C] = steps.send
    reply: object = None
    while True:
        try:
            call = resume(reply)
        except StopIteration as done:
            result: _T = done.value
            return result
        try:
            resume, reply = steps.send, await answer(call)
        except EnbrError as error:
            resume, reply = steps.throw, error


@frozen
class Executor:
    """Drives the core's generators of calls. `create` is as for `Stores.open`."""

    stores: Stores
    #: In seconds, for a whole run.
    deadline: float = DEADLINE_SECONDS
    create: bool = True
    observer: Observer | None = None
    #: A user's own store, which takes the place of the one that the settings name.
    store: Store | None = None
    #: Give each call the whole deadline, for a run whose length depends on the store's size.
    per_call: bool = False
    #: Runs take turns here. In a crowd, the deadline counts from the last answer to any of them.
    lane: Lane | None = field(default=None, kw_only=True)

    async def run(
        self, steps: Steps[_T], settings: Settings, credentials: Credentials = _NONE
    ) -> _T:
        """Answer each call of `steps`, or throw its error in, and return their result."""
        run = _Run(self, _Ports(self, settings, credentials))
        try:
            return await drive_async(steps, run.answer)
        finally:
            run.end()


@frozen
class BoundExecutor:
    """An executor for the records of one store and cluster id, which `settings` name."""

    executor: Executor
    settings: Settings

    async def run(self, steps: Steps[_T]) -> _T:
        return await self.executor.run(steps, self.settings)

    async def listing(self, prefix: str = "") -> AsyncIterator[Stored | Unreadable]:
        """Yield every record and alias whose key starts with `prefix`, a page at a time."""
        token = None
        while True:
            page = await self.run(_page(prefix, token))
            for item in page.items:
                if item.key != ROLE_KEY:  # No export or import may carry it to another store.
                    yield item
            if (token := page.next) is None:
                return


def _page(prefix: str, token: str | None) -> Steps[Page]:
    page: Page = yield ListPage(prefix, token)
    return page


class _Run:
    """The deadline of one run, and its turn in the lane, which it takes at its first call."""

    def __init__(self, executor: Executor, ports: "_Ports") -> None:
        self._executor, self._ports, self._lane = executor, ports, executor.lane
        self._clock = asyncio.get_running_loop().time
        self._began = self._turn_began = self._clock()
        self._entered = self._crowded = False

    async def answer(self, call: Call) -> object:
        asked = self._clock()
        await self._ports.load(call)
        self._began += self._clock() - asked  # On a busy machine, that could take all the time.
        if self._executor.per_call:
            self._began = self._clock()
        await self._take_turn()
        started, failure = self._clock(), None
        try:
            answer = await self._in_time(call)
        except EnbrError as error:
            failure = error
        if observer := self._executor.observer:
            observer(call, self._ports.settings, self._clock() - started, failure)
        if failure:
            raise failure
        if self._lane:
            self._lane.progressed = self._clock()
            if self._crowded:
                await self._lane.single_file()
        return answer

    def end(self) -> None:
        if self._lane and self._entered:
            self._lane.leave()

    async def _take_turn(self) -> None:
        if self._lane and not self._entered:
            try:
                await self._lane.enter(lambda: self._seconds_left(self._began + MAX_WAIT_SECONDS))
            except TimeoutError:
                raise self._too_slow() from None
            self._entered, self._turn_began = True, self._clock()

    def _seconds_left(self, latest: float) -> float:
        until = self._began + self._executor.deadline
        if self._lane and (self._crowded or self._lane.users > CROWD):
            self._crowded = True
            extended = self._lane.progressed + self._executor.deadline
            until = max(until, min(extended, latest))
        return until - self._clock()

    async def _in_time(self, call: Call) -> object:
        try:
            return await patiently(
                lambda: self._ports.answer(call, self._ports.settings.cluster_id),
                lambda: self._seconds_left(self._turn_began + MAX_TURN_SECONDS),
            )
        except TimeoutError:
            raise self._too_slow() from None
        except Exception as error:
            foreign = self._executor.store is not None and isinstance(call, _STORE_CALLS)
            if isinstance(error, EnbrError) or not foreign:
                raise
            # Its message may hold a password, and findings are shown on the XR.
            raise StoreError(
                f"It raised {type(error).__name__}. Have it raise a StoreError that says why."
            ) from error

    def _too_slow(self) -> StoreError:
        deadline = self._executor.deadline
        if self._executor.per_call:
            return StoreError(
                f"The store {self._ports.settings.store} did not answer in {deadline:g} s. Check "
                "the network, and try again."
            )
        if self._crowded and self._lane and self._clock() < self._lane.progressed + deadline:
            return StoreError(
                "More XRs are waiting for it than it can serve in time. They are being served "
                "in turn, and Crossplane will try this one again."
            )
        return StoreError(
            f"There was no answer within {deadline:g} s. Check the network and the "
            "service's health."
        )


class _Ports:
    """The ports of one run. Each is opened when it is first needed."""

    def __init__(self, executor: Executor, settings: Settings, credentials: Credentials) -> None:
        self._executor, self.settings, self._credentials = executor, settings, credentials
        self._opened = executor.store

    async def load(self, call: Call) -> None:
        """Load the libraries that a call needs, if this is their first use."""
        stores = self._executor.stores
        if isinstance(call, Search):
            await stores.aws.load("resourcegroupstaggingapi")
        elif isinstance(call, Seal | Unseal):
            if self.settings.kms_key_id:
                await stores.aws.load("kms")
        elif self._opened is None:
            await stores.load(self.settings.store.scheme)

    async def answer(self, call: Call, cluster_id: str) -> object:
        match call:
            case InRegistry(inner):
                return await self.answer(inner, REGISTRY)
            case Get(key):
                return await (await self._store()).get(cluster_id, key)
            case Put(key, record, revision):
                return await (await self._store()).put(cluster_id, key, record, revision)
            case Delete(key, revision):
                await (await self._store()).delete(cluster_id, key, revision)
                return None
            case ListPage(prefix, page):
                return await (await self._store()).list(cluster_id, prefix, page)
            case Search(region, filters):
                index = AwsTagIndex(self._executor.stores.aws, self._credentials.aws)
                return await index.search(region, filters)
            case Seal(value, binding):
                return await self._sealer.seal(value, binding)
            case Unseal(token, binding):
                return await self._sealer.unseal(token, binding)
        assert_never(call)

    async def _store(self) -> Store:
        if self._opened is None:
            self._opened = await self._executor.stores.open(
                self.settings.store, self._credentials.aws, create=self._executor.create
            )
        return self._opened

    @cached_property
    def _sealer(self) -> Sealer:
        from enbr_adapters.aws.kms import DataKeys
        from enbr_adapters.sealer import AesSealer

        key_id, aws = self.settings.kms_key_id, self._executor.stores.aws
        kms = DataKeys(aws, key_id, self.settings.store.region, self._credentials.aws)
        return AesSealer(self._credentials.sealing, kms if key_id else None)
