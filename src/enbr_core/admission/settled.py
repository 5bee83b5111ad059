"""Sparing a sweep the resources for which nothing has changed.

What `inspect` says follows from the object and from what it reads. So if it has found a Ready
resource to need nothing, that stands while the object and all those answers stay the same. A
resource that needs any other kind of answer, such as a Secret, is inspected every time.
"""

from collections.abc import Hashable
from functools import partial

from attrs import define, field
from cachetools import LRUCache

from enbr_core.admission.calls import (
    AdmissionResult,
    Call,
    Describe,
    KindInfo,
    ReadObject,
    Routine,
    WebhookConfig,
    WithStore,
    with_store,
)
from enbr_core.admission.change import uid_of, version_of
from enbr_core.admission.visit import inspect
from enbr_core.calls import Call as Asked
from enbr_core.calls import Get, ReadLease, Steps, relay
from enbr_core.errors import EnbrError
from enbr_core.model.manifest import Manifest, condition_of, text_at
from enbr_core.model.ref import Ref
from enbr_core.model.role import ROLE_KEY
from enbr_core.planner.role import read_role
from enbr_core.ports import Page, Stored
from enbr_core.settings.resolve import Settings

#: How many objects are remembered. One that no XR composes takes the most room, about 1.5 KB.
CAPACITY = 40_000

#: A kind, an object, a key in a store, or None for the webhook's own settings.
_Question = Describe | ReadObject | tuple[Hashable, str] | None
#: What an inspection has asked, each with the version of its answer.
_Basis = frozenset[tuple[_Question, Hashable]]
_FAILED = object()


@define
class _Trace:
    """The calls of one inspection."""

    seen: list[tuple[_Question, Hashable]]
    #: How many are not in `seen`, because they failed or their answers have no version.
    unseen: int = 0

    def see(self, question: _Question, version: Hashable) -> None:
        self.seen.append((question, version))
        self.unseen -= 1


@define
class Settled:
    """What one sweep knows. `next_sweep` passes it on."""

    #: Settings for each store and cluster id that has been read.
    stores: dict[Hashable, Settings] = field(factory=dict)
    #: By an object's UID and resourceVersion, as of the last sweep and of this one.
    _earlier: dict[tuple[str, str], _Basis] = field(factory=dict)
    _bases: dict[tuple[str, str], _Basis] = field(factory=dict)
    #: An XR's resources have the same basis. It is kept and checked once.
    _standing: dict[_Basis, _Basis] = field(factory=dict)
    _versions: dict[_Question, Hashable] = field(factory=dict)
    _digests: LRUCache[Hashable, int] = field(factory=lambda: LRUCache(1000))

    def next_sweep(self) -> "Settled":
        return Settled(dict(self.stores), self._bases) if self._bases else Settled()

    def see_xr(self, xr: Manifest) -> None:
        """Take an XR's version from a listing, which saves reading it."""
        if self._earlier and len(self._versions) < CAPACITY:
            self._versions[ReadObject(Ref.of(xr), text_at(xr, "apiVersion"))] = version_of(xr)

    def see_records(self, settings: Settings, page: Page) -> bool:
        """As `see_xr`. Return whether to list more: the store may hold far more than is needed."""
        for item in page.items:
            if isinstance(item, Stored) and item.key != ROLE_KEY:
                self._versions[settings.place, item.key] = self._digest(settings, item)
        return len(self._versions) < min(3 * len(self._earlier), CAPACITY)

    def inspect(self, item: Manifest, config: WebhookConfig) -> Routine[AdmissionResult]:
        """As `visit.inspect`, but notes are not repeated."""
        key, outcome = (uid_of(item), version_of(item)), AdmissionResult()
        basis = self._earlier.pop(key, None)
        if basis is None or not (yield from self._stands(basis, config)):
            trace = _Trace([(None, config.deployment)])
            outcome = yield from relay(inspect(item, config), partial(self._traced, trace))
            if trace.unseen or not _is_at_rest(item, outcome):
                return outcome
            basis = frozenset(trace.seen)
        if len(self._bases) < CAPACITY:
            self._bases[key] = self._standing.setdefault(basis, basis)
        return outcome

    def _stands(self, basis: _Basis, config: WebhookConfig) -> Routine[bool]:
        for question, version in () if basis in self._standing else basis:
            if question not in self._versions:
                self._versions[question] = yield from self._ask(question, config)
            if self._versions[question] != version:
                return False
        return True

    def _ask(self, question: _Question, config: WebhookConfig) -> Routine[Hashable]:
        if question is None:
            return config.deployment
        try:
            if isinstance(question, tuple):
                settings = self.stores[question[0]]
                return (yield from with_store(self._ask_store(settings, question[1]), settings))
            return _version((yield question))
        except EnbrError:
            return _FAILED

    def _ask_store(self, settings: Settings, key: str) -> Steps[Hashable]:
        if key == ROLE_KEY:
            return (yield from read_role(settings))
        return self._digest(settings, (yield Get(key)))

    def _traced(self, trace: _Trace, call: Call) -> Routine[object]:
        if isinstance(call, WithStore):
            steps = relay(call.steps, partial(self._traced_in_store, trace, call.settings))
            return (yield WithStore(steps, call.settings, call.writes))
        trace.unseen += 1
        answer = yield call
        if isinstance(call, Describe | ReadObject):
            trace.see(call, _version(answer))
        return answer

    def _traced_in_store(self, trace: _Trace, settings: Settings, call: Asked) -> Steps[object]:
        """The Lease and the role's record change every minute, so the role stands for both."""
        trace.unseen += 1
        role = (yield from read_role(settings)) if call == Get(ROLE_KEY) else None
        answer = yield call
        if isinstance(call, ReadLease):
            trace.unseen -= 1
        elif isinstance(call, Get):
            self.stores.setdefault(settings.place, settings)
            trace.see((settings.place, call.key), role or self._digest(settings, answer))
        return answer

    def _digest(self, settings: Settings, stored: Stored | None) -> int | None:
        """A record that is edited by hand may keep its revision, so its content counts."""
        if stored is None:
            return None
        key = (settings.place, stored.key, stored.revision)
        if key not in self._digests:
            self._digests[key] = hash(repr(stored.record))
        return self._digests[key]


def _is_at_rest(item: Manifest, outcome: AdmissionResult) -> bool:
    """The passing of time matters only to a resource that is not Ready."""
    is_silent = not any(each.severity or each.unsafe for each in outcome.findings)
    return is_silent and not outcome.later and condition_of(item, "Ready").get("status") == "True"


def _version(answer: Manifest | KindInfo | None) -> Hashable:
    return answer if isinstance(answer, KindInfo | None) else version_of(answer)
