"""The calls with which the core asks its driver for I/O.

A decision that needs the store is a generator. It yields a call, and the driver sends the answer
back or throws the error in. So the same decisions, retries included, run under asyncio and in the
simulator.
"""

from collections.abc import Callable, Generator, Mapping
from typing import Any, TypeVar

from attrs import field, frozen

from enbr_core.errors import EnbrError
from enbr_core.model.plan import Delete, Put
from enbr_core.model.record import Lease
from enbr_core.ports import Page, SeenLease, Stored, Unreadable


@frozen
class Get:
    key: str


@frozen
class ListPage:
    prefix: str
    page: str | None = None


@frozen
class ListClusterIds:
    """Its answer is a sorted list of the cluster ids that are registered in the store."""


@frozen
class RegisterClusterId:
    """Adds a cluster id to that list. Repeating it is safe."""

    cluster_id: str


StoreCall = Get | Put | Delete | ListPage | ListClusterIds | RegisterClusterId


@frozen
class Search:
    region: str
    filters: Mapping[str, tuple[str, ...]]


@frozen
class Seal:
    value: bytes = field(repr=False)
    binding: str


@frozen
class Unseal:
    token: str
    binding: str


@frozen
class ReadLease:
    """Its answer is a `SeenLease`, from the cluster that the caller speaks for."""

    namespace: str
    #: What the store has just shown. An answer may be reused only for a call with the same one.
    known: Lease | None

    def without_cluster(self) -> SeenLease:
        """The answer where no cluster is at hand, so that the control plane id alone decides."""
        return SeenLease(self.known or Lease(namespace=self.namespace))


@frozen
class PutLease:
    """Raises `ConflictError` unless the Lease is still at `version`.

    Its answer is False if the namespace does not exist.
    """

    lease: Lease
    version: str


Call = StoreCall | Search | Seal | Unseal | ReadLease | PutLease
_C = TypeVar("_C")
_T = TypeVar("_T")
Steps = Generator[Call, Any, _T]


def drive(steps: Steps[_T], answer: Callable[[Call], object]) -> _T:
    """Run `steps` to their end, with `answer` for each call. This is for answers held in memory."""
    resume: Callable[[Any], Call] = steps.send
    reply: object = None
    while True:
        try:
            call = resume(reply)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        try:
            resume, reply = steps.send, answer(call)
        except EnbrError as error:
            resume, reply = steps.throw, error


def relay(
    steps: Generator[_C, Any, _T], answer: Callable[[_C], Generator[_C, Any, object]]
) -> Generator[_C, Any, _T]:
    """Stand between steps and their driver. `answer` may make calls of its own."""
    try:
        call = next(steps)
        while True:
            try:
                reply = yield from answer(call)
            except EnbrError as error:
                call = steps.throw(error)
            else:
                call = steps.send(reply)
    except StopIteration as done:
        result: _T = done.value
        return result


def list_all(prefix: str) -> Steps[list[Stored | Unreadable]]:
    """Read every page of a listing, and sort it by key."""
    items: list[Stored | Unreadable] = []
    token = None
    while True:
        page: Page = yield ListPage(prefix, token)
        items += page.items
        if (token := page.next) is None:
            return sorted(items, key=lambda item: item.key)
