"""Answers the core's calls with real stores, the Lease and AWS, under a deadline."""

import asyncio
from collections.abc import Awaitable, Callable, Generator, Mapping, MutableMapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, assert_never

from attrs import define, field, frozen

from enbr_adapters.aws.kms import DataKeys
from enbr_adapters.aws.tagging import AwsTagIndex
from enbr_adapters.concurrency import StoreQueue, Turn
from enbr_adapters.kube.lease import answer_lease
from enbr_adapters.sealer import AesSealer, joined, read_keys
from enbr_adapters.stores import registry
from enbr_adapters.stores.pool import Stores
from enbr_core.calls import (
    Call,
    Get,
    ListClusterIds,
    ListPage,
    PutLease,
    ReadLease,
    RegisterClusterId,
    Seal,
    Search,
    Steps,
    StoreCall,
    Unseal,
)
from enbr_core.errors import EnbrError, StoreError
from enbr_core.model.plan import Delete, Put
from enbr_core.model.snapshot import NOTHING
from enbr_core.ports import Store
from enbr_core.settings.resolve import Settings

DEADLINE_SECONDS = 5.0

_C = TypeVar("_C")
_T = TypeVar("_T")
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
    """Answers the core's calls. `create` is as for `Stores.open`."""

    stores: Stores
    #: In seconds, for all the calls of a run together.
    deadline: float = DEADLINE_SECONDS
    create: bool = True
    observer: Observer | None = None
    #: A user's own store, which takes the place of the one that the settings name.
    store: Store | None = None
    #: A mounted Secret with the sealing keys.
    sealing_keys_dir: Path | None = None
    #: By KMS key, data keys that outlast a run, so that a sweep need not ask KMS for each Secret.
    data_keys: MutableMapping[str, DataKeys] | None = None

    async def run(
        self, steps: Steps[_T], settings: Settings, credentials: Credentials = _NONE
    ) -> _T:
        """Answer each call of `steps`, or throw its error in, and return their result."""
        run, until = _Run(self, settings, credentials), _clock() + self.deadline
        return await drive_async(steps, lambda call: run.answer(call, until))

    async def run_in_turn(
        self, queue: StoreQueue, steps: Steps[_T], settings: Settings, credentials: Credentials
    ) -> _T:
        """As `run`, but wait for a turn in `queue` before the first call, if there is one."""
        run = _Run(self, settings, credentials)
        with Turn(queue, self.deadline) as turn:

            async def answer(call: Call) -> object:
                reply = await run.answer(call, await turn.next_deadline())
                turn.answered()
                return reply

            return await drive_async(steps, answer)

    async def answer(self, call: Call, settings: Settings) -> Any:
        """Answer one call, which has the whole deadline."""
        run = _Run(self, settings, _NONE, names_store=True)
        return await run.answer(call, _clock() + self.deadline)


def _clock() -> float:
    return asyncio.get_running_loop().time()


@define
class _Run:
    """The calls of one run. They share a sealer."""

    executor: Executor
    settings: Settings
    credentials: Credentials
    #: A command prints an error as it is. The planner says which store it comes from.
    names_store: bool = False

    async def answer(self, call: Call, until: float) -> object:
        """Answer by the time `until` on the event loop's clock, and tell the observer."""
        started = _clock()
        try:
            reply = await self._in_time(call, until)
        except EnbrError as error:
            self._observe(call, started, error)
            raise
        self._observe(call, started, None)
        return reply

    def _observe(self, call: Call, started: float, error: EnbrError | None) -> None:
        if observer := self.executor.observer:
            observer(call, self.settings, _clock() - started, error)

    async def _in_time(self, call: Call, until: float) -> object:
        if _clock() >= until:  # A timeout alone would let a write begin, and then cut it off.
            raise self._too_slow()
        try:
            async with asyncio.timeout_at(until):
                return await self._perform(call)
        except TimeoutError:
            raise self._too_slow() from None

    def _too_slow(self) -> StoreError:
        seconds = f"{self.executor.deadline:g} s"
        if self.names_store:
            return StoreError(
                f"The store {self.settings.store} did not answer in {seconds}. Check the network, "
                "and try again."
            )
        return StoreError(
            f"There was no answer within {seconds}. Check the network and the service's health."
        )

    async def _perform(self, call: Call) -> object:
        stores = self.executor.stores
        match call:
            case Search(region, filters):
                return await AwsTagIndex(stores.aws, self.credentials.aws).search(region, filters)
            case Seal(value, binding):
                return await self._sealer.seal(value, binding)
            case Unseal(token, binding):
                return await self._sealer.unseal(token, binding)
            case ReadLease() | PutLease():
                return await answer_lease(stores.kube, self.settings.cluster_id, call)
        if self.executor.store is not None:
            return await _ask_users_store(self.executor.store, self.settings.cluster_id, call)
        store = await stores.open(
            self.settings.store, self.credentials.aws, create=self.executor.create
        )
        return await _ask_store(store, self.settings.cluster_id, call)

    @cached_property
    def _sealer(self) -> AesSealer:
        key_id, aws = self.settings.kms_key_id, self.executor.stores.aws
        kms = DataKeys(aws, key_id, self.settings.store.region, self.credentials.aws)
        if (kept := self.executor.data_keys) is not None:
            kms = kept.setdefault(key_id, kms)
        folder = self.executor.sealing_keys_dir
        keys = joined(self.credentials.sealing, read_keys(folder) if folder else {})
        return AesSealer(keys, kms if key_id else None)


async def _ask_store(store: Store, cluster_id: str, call: StoreCall) -> object:
    match call:
        case Get(key):
            return await store.get(cluster_id, key)
        case Put(key, record, revision):
            return await store.put(cluster_id, key, record, revision)
        case Delete(key, revision):
            await store.delete(cluster_id, key, revision)
            return None
        case ListPage(prefix, page):
            return await store.list(cluster_id, prefix, page)
        case ListClusterIds():
            return await registry.list_cluster_ids(store)
        case RegisterClusterId(registered):
            await registry.register_cluster_id(store, registered)
            return None
    assert_never(call)


async def _ask_users_store(store: Store, cluster_id: str, call: StoreCall) -> object:
    try:
        return await _ask_store(store, cluster_id, call)
    except EnbrError:
        raise
    except Exception as error:
        # Its message may hold a password, and findings are shown on the XR.
        raise StoreError(
            f"It raised {type(error).__name__}. Have it raise a StoreError that says why."
        ) from error
