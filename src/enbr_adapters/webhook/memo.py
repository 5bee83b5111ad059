"""What a sweep has read, since an XR and its record are needed for each of its resources.

It keeps no managed resource and no Secret. Its answers may be old, so no object is changed on
their strength. A write to the store is conditional, and so may rest on them.
"""

import json
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from attrs import evolve
from cachetools import RRCache

from enbr_adapters.kube.deep_json import containers
from enbr_adapters.webhook.room import PER_CONTAINER
from enbr_core.admission.calls import ReadObject
from enbr_core.calls import Call, Get, ListPage, ReadLease, Steps, relay
from enbr_core.errors import EnbrError
from enbr_core.model.manifest import Manifest
from enbr_core.model.plan import Put
from enbr_core.model.record_size import estimate_size
from enbr_core.ports import Page, Stored
from enbr_core.settings.resolve import Settings

#: In bytes of memory. What does not fit is read again.
_CAPACITY = 64 * 1024 * 1024
_UNWRITTEN = "unwritten"


class Memo:
    def __init__(self) -> None:
        #: Each record's writes as one, in the order of the first. They are for the caller to make.
        self.writes: dict[Hashable, tuple[Put, Settings]] = {}
        # A sweep goes through the XRs once for each kind, so the oldest must not leave first.
        self._answers = RRCache[Hashable, Any](
            _CAPACITY, getsizeof=lambda answer: min(_size(answer), _CAPACITY)
        )

    async def read(
        self, call: ReadObject, read: Callable[[ReadObject], Awaitable[Manifest | None]]
    ) -> Manifest | None:
        item: Manifest | None = self._answers.get(call)
        if item is None and (item := await read(call)):
            slim = {**item["metadata"], "managedFields": None}
            item = self._answers[call] = {**item, "metadata": slim}
        return item

    def around(self, steps: Steps[Any], settings: Settings) -> Steps[Any]:
        """Keep the writes of `steps` back, and answer the reads that were made before."""
        return relay(steps, lambda call: self._answer(call, settings))

    def _answer(self, call: Call, settings: Settings) -> Steps[object]:
        place = settings.place
        if isinstance(call, Put):
            first, _ = self.writes.get((place, call.key), (call, settings))
            self.writes[place, call.key] = (evolve(first, record=call.record), settings)
            return _UNWRITTEN
        if isinstance(call, Get) and (write := self.writes.get((place, call.key))):
            return Stored(call.key, write[0].record, _UNWRITTEN)
        if not isinstance(call, Get | ListPage | ReadLease):
            return (yield call)
        try:
            answer = self._answers[place, call]
        except KeyError:
            try:
                answer = yield call
            except EnbrError as error:  # An outage must not be waited for again and again.
                answer = error
            self._answers[place, call] = answer
        if isinstance(answer, EnbrError):
            raise answer.with_traceback(None)
        return answer


def _size(answer: object) -> int:
    """About how many bytes of memory it takes."""
    match answer:
        case Page():
            return 500 + sum(map(_size, answer.items))
        case Stored():
            return 500 + 3 * estimate_size(answer.record)
        case dict():
            text = json.dumps(answer).encode()
            return 4 * len(text) + PER_CONTAINER * containers(text)
    return 500
