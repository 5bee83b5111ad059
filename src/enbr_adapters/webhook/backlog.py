"""Work on single objects that waits for the API server, or for trouble to pass.

It is only in memory, and what is lost errs on the safe side. The next sweep of any replica finds
an object that still needs a visit. A deletion that is not noted, or a note of a creation that is
not taken back, has a person asked.
"""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count

from attrs import define, field

from enbr_adapters.log import log_findings
from enbr_adapters.webhook.driver import Driver
from enbr_adapters.webhook.events import Events
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_core.admission.calls import AdmissionResult, Confirm, Departure, Revisit, Task
from enbr_core.admission.departure import settle
from enbr_core.admission.gate import confirm
from enbr_core.admission.visit import visit
from enbr_core.model.finding import Reason
from enbr_core.model.ref import Ref

AT_ONCE = 8
#: The first wait gives etcd time to store the request. Each later one is twice as long.
_FIRST_WAIT_SECONDS, _MAX_WAIT_SECONDS = 0.05, 30.0
#: These take about as long as the time between two sweeps.
_ATTEMPTS = 30
_CAPACITY = 20_000


@define(order=True)
class _Turn:
    """What keeps failing must not hold up what is new, so the fewest attempts go first."""

    attempts: int
    serial: int
    task: Task = field(order=False)

    @property
    def state(self) -> str:
        """The first few attempts may only be waiting for etcd."""
        return "new" if self.attempts < 3 else "retrying"


class Backlog:
    def __init__(self, driver: Driver, events: Events, metrics: WebhookMetrics) -> None:
        self._driver, self._events, self._metrics = driver, events, metrics
        #: A turn that is no longer in here is skipped when it comes.
        self._turns: dict[Task, _Turn] = {}
        self._due: asyncio.PriorityQueue[_Turn] = asyncio.PriorityQueue()
        self._serials = count()
        #: By serial, the turns that a worker has taken and not finished.
        self._running: dict[int, _Turn] = {}

    @property
    def is_busy(self) -> bool:
        """Whether it is at work on anything but retries."""
        return any(turn.state == "new" for turn in self._running.values())

    def add(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._add(task, 0)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(AT_ONCE):
                group.create_task(self._work())

    async def confirm_now(self, ref: Ref) -> None:
        """A provider that has lost a conflict asks again at once, and would meet its own note."""
        turns = (*self._turns.values(), *self._running.values())
        for turn in [t for t in turns if isinstance(t.task, Confirm) and t.task.ref == ref]:
            # It stays queued, since the review may be cut off. Doing it twice does no harm.
            await self.carry_out(turn.task, turn.attempts)

    async def carry_out(self, task: Task, attempts: int = 0) -> AdmissionResult:
        """Do a task now, and queue whatever it leaves to do."""
        match task:
            case Revisit(ref):
                outcome = await self._driver.decide(partial(visit, task))
            case Confirm(ref):
                outcome = await self._driver.decide(partial(confirm, task))
            case Departure():
                ref, outcome = Ref.of(task.item), await self._driver.decide(partial(settle, task))
        return await self._conclude(task, ref, outcome, attempts)

    async def store_together(self, tasks: Sequence[Revisit]) -> list[AdmissionResult]:
        """Visit resources of one XR with one write. If that fails, visit each by itself."""
        outcomes = await self._driver.decide_together([partial(visit, task) for task in tasks])
        if outcomes is None:
            return [await self.carry_out(task) for task in tasks]
        pairs = zip(tasks, outcomes, strict=True)
        return [await self._conclude(task, task.ref, outcome, 0) for task, outcome in pairs]

    async def _conclude(
        self, task: Task, ref: Ref, outcome: AdmissionResult, attempts: int
    ) -> AdmissionResult:
        log_findings(outcome.findings, object=str(ref))
        self._metrics.count_restores(outcome.findings)
        failed = any(finding.reason is Reason.CLUSTER_UNAVAILABLE for finding in outcome.findings)
        for later in (task,) if failed else outcome.later:
            self._add(later, attempts + 1 if later == task else 0)
        await self._events.announce(outcome)
        return outcome

    async def _work(self) -> None:
        while True:
            turn = await self._due.get()
            if self._turns.get(turn.task) is turn:
                self._running[turn.serial] = self._turns.pop(turn.task)
                await self.carry_out(turn.task, turn.attempts)
                del self._running[turn.serial]
            self._metrics.backlog.labels(turn.state).dec()

    def _add(self, task: Task, attempts: int) -> None:
        earlier = self._turns.get(task)
        if earlier and earlier.attempts <= attempts:
            earlier.task = earlier.task if attempts else task  # The later hint knows the version.
        elif attempts < _ATTEMPTS and (earlier or len(self._turns) < _CAPACITY):
            turn = self._turns[task] = _Turn(attempts, next(self._serials), task)
            self._metrics.backlog.labels(turn.state).inc()
            wait = min(_FIRST_WAIT_SECONDS * 2**attempts, _MAX_WAIT_SECONDS)
            asyncio.get_running_loop().call_later(wait, self._due.put_nowait, turn)
