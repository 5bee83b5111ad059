"""What a sweep has read, since an XR and its record are needed for each of its resources.

It keeps no managed resource and no Secret. Its answers may be old, so no object is changed on
their strength. A write to the store is conditional, and so may rest on them.
"""

import json
from collections.abc import Awaitable, Callable, Hashable, MutableMapping
from typing import Any, Self

from attrs import frozen
from cachetools import RRCache, TTLCache

from enbr_adapters.kube.deep_json import containers
from enbr_adapters.webhook.room import PER_CONTAINER
from enbr_core.admission.calls import ReadObject
from enbr_core.calls import Call, Get, ReadLease, Steps, relay
from enbr_core.errors import EnbrError
from enbr_core.model.manifest import Manifest
from enbr_core.model.plan import Put
from enbr_core.model.record_size import estimate_size
from enbr_core.ports import Stored
from enbr_core.settings.resolve import Settings

#: In bytes of memory. What does not fit is read again.
_CAPACITY = 64 * 1024 * 1024
#: A role must be fresh when it allows a write. A slow store call takes longer than this.
_BRIEF_SECONDS = 1.0


def _size(answer: object) -> int:
    size = 500
    if isinstance(answer, Stored):
        size += 3 * estimate_size(answer.record)
    elif isinstance(answer, dict):
        text = json.dumps(answer).encode()
        size += 4 * len(text) + PER_CONTAINER * containers(text)
    return min(size, _CAPACITY)


@frozen
class Memo:
    _answers: MutableMapping[Hashable, Any]

    @classmethod
    def lasting(cls) -> Self:
        """A sweep goes through the XRs once for each kind, so the oldest must not leave first."""
        return cls(RRCache(_CAPACITY, getsizeof=_size))

    @classmethod
    def brief(cls) -> Self:
        return cls(TTLCache(_CAPACITY, _BRIEF_SECONDS, getsizeof=_size))

    async def read(
        self, call: ReadObject, read: Callable[[ReadObject], Awaitable[Manifest | None]]
    ) -> Manifest | None:
        item: Manifest | None = self._answers.get(call)
        if item is None and (item := await read(call)):
            slim = {**item["metadata"], "managedFields": None}
            item = self._answers[call] = {**item, "metadata": slim}
        return item

    def around(self, steps: Steps[Any], settings: Settings) -> Steps[Any]:
        """Answer the reads of `steps` that were made before. A failure is remembered too."""
        place = (settings.store, settings.cluster_id)
        return relay(steps, lambda call: self._answer(place, call))

    def _answer(self, place: Hashable, call: Call) -> Steps[object]:
        if isinstance(call, Put):
            self._answers.pop(read := (place, Get(call.key)), None)
            revision = yield call
            self._answers[read] = Stored(call.key, call.record, revision)
            return revision
        if not isinstance(call, Get | ReadLease):
            return (yield call)
        try:
            answer = self._answers[place, call]
        except KeyError:
            try:
                answer = yield call
            except EnbrError as error:
                answer = error
            self._answers[place, call] = answer
        if isinstance(answer, EnbrError):
            raise answer.with_traceback(None)
        return answer
