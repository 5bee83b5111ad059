"""The sweep of all managed resources: at start, now and then, and when a role or a setting changes.

Every replica sweeps. They need no coordination, since each write and patch is conditional.
A resource that needs a change is visited at once. Those that only need storing come last, XR by XR,
so that they share their reads and one write.
"""

import asyncio
import random
import time
from collections import Counter, defaultdict
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

from attrs import define, field

from enbr_adapters.concurrency import each
from enbr_adapters.kube.discovery import ApiResource
from enbr_adapters.kube.errors import KubeNotFoundError
from enbr_adapters.log import log_crash, log_findings, logger
from enbr_adapters.webhook.backlog import AT_ONCE, Backlog
from enbr_adapters.webhook.driver import Driver
from enbr_adapters.webhook.injector import Injector
from enbr_adapters.webhook.memo import Memo
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_core.admission.backup import PASSING
from enbr_core.admission.calls import AdmissionResult, Revisit
from enbr_core.admission.change import uid_of
from enbr_core.admission.settled import Settled
from enbr_core.calls import ListPage
from enbr_core.errors import EnbrError
from enbr_core.model.finding import Reason
from enbr_core.model.manifest import Manifest, controller_of, text_at
from enbr_core.model.ref import Ref
from enbr_core.model.role import Role
from enbr_core.planner.role_cache import RoleCache
from enbr_core.ports import Page
from enbr_core.settings.resolve import Settings
from enbr_core.settings.sources import NO_XR, DeploymentSettings

_PAGE = 100
_PER_WRITE = 25
#: For each resource, while the backlog is busy.
_PAUSE_SECONDS = 0.05
#: A provider family has hundreds of kinds, most of them with no object.
_KINDS_AT_ONCE = 4
#: With one of these, a sweep has not got through.
_FAILURES = (*PASSING, Reason.INTERNAL_ERROR)
_FAILURES_LOGGED = 20


@define
class _Pass:
    """One sweep."""

    settled: Settled
    memo: Memo = field(factory=Memo)
    #: The visits that only store, by XR.
    unstored: defaultdict[str, list[Revisit]] = field(factory=lambda: defaultdict(list))
    #: An XR's resources take turns, or each would ask for what the first is just reading.
    turns: WeakValueDictionary[str, asyncio.Lock] = field(factory=WeakValueDictionary)
    resources: int = 0
    at_risk: Counter[Reason] = field(factory=Counter)
    #: Each is said once. An outage would otherwise be logged for every resource.
    failures: set[str] = field(factory=set)

    def note(self, outcome: AdmissionResult) -> None:
        """Take in the last word on a resource."""
        self.note_failures(outcome)
        self.at_risk.update({each.reason for each in outcome.findings if each.unsafe})

    def note_failures(self, outcome: AdmissionResult) -> None:
        self.failures |= {each.message for each in outcome.findings if each.reason in _FAILURES}


@define
class Sweeper:
    driver: Driver
    backlog: Backlog
    injector: Injector
    roles: RoleCache
    metrics: WebhookMetrics
    sweep_seconds: float
    role_seconds: float
    _known: dict[Hashable, Role] = field(factory=dict)
    _at_risk: Counter[Reason] = field(factory=Counter)
    _deployment: DeploymentSettings | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow_changes())
            group.create_task(self.injector.run(self.role_seconds, self.sweep_seconds))

    async def _follow_changes(self) -> None:
        """Start sweeping anew after each change, since what is under way goes by the old state."""
        sweeping: asyncio.Task[None] | None = None
        try:
            while True:
                if await self._has_changed():
                    first = sweeping is None or not sweeping.cancel()
                    sweeping = asyncio.create_task(self._keep_sweeping(twice=not first))
                await asyncio.sleep(self.role_seconds)
        finally:
            if sweeping is not None:
                sweeping.cancel()
                await asyncio.wait([sweeping])

    async def _has_changed(self) -> bool:
        config = await self.driver.config()
        changed, self._deployment = config.deployment != self._deployment, config.deployment
        if changed:
            self.driver.used.clear()
        self.driver.note_use(own := config.settings(NO_XR))
        roles_changed = await each(self._role_changed, list(self.driver.used), AT_ONCE)
        reading = self.roles.latest(own, None)
        self.injector.standby = reading is not None and reading.role is Role.STANDBY
        return changed or any(roles_changed)

    async def _role_changed(self, key: Hashable) -> bool:
        settings = self.driver.used[key]
        try:
            steps = self.roles.refresh(settings, time.monotonic(), None)
            await self.driver.executor.run(steps, settings)
        except Exception as error:  # noqa: BLE001
            log_crash(error)
        reading = self.roles.latest(settings, None)
        if reading is None or reading.role in (Role.UNKNOWN, self._known.get(key)):
            return False
        self._known[key] = reading.role
        logger().info("Read the role.", role=reading.role.value, cluster_id=settings.cluster_id)
        return True

    async def _keep_sweeping(self, *, twice: bool) -> None:
        """The second sweep finds what was admitted before a change, and stored after the first."""
        retry, settled = self.role_seconds, Settled()
        while True:
            whole = await self._sweep(settled := settled.next_sweep())
            wait = self.sweep_seconds * random.uniform(0.9, 1.1)
            await asyncio.sleep(min(wait, retry) if twice or not whole else wait)
            twice, retry = False, self.role_seconds if whole else min(2 * retry, wait)

    async def _sweep(self, settled: Settled) -> bool:
        """Return whether it got through."""
        this, started = _Pass(settled), time.monotonic()
        try:
            kinds = await self.driver.cluster.crossplane_kinds()
            await each(partial(self._list_records, settled), list(settled.stores.values()))
            # The listing of the XRs shows which of them have changed, so it comes first.
            for is_managed in (False, True):
                some = (kind for kind in kinds if ("managed" in kind.categories) is is_managed)
                await each(partial(self._sweep_kind, this), some, _KINDS_AT_ONCE)
            await each(partial(self._store, this), this.unstored.values(), AT_ONCE)
        except EnbrError as error:
            this.failures.add(str(error))
        except Exception as error:  # noqa: BLE001
            log_crash(error)
            return False
        for failure in sorted(this.failures)[:_FAILURES_LOGGED]:
            logger().warning("The sweep is incomplete.", why=failure)
        # What this sweep did not get to may still be at risk.
        self._at_risk = this.at_risk | self._at_risk if this.failures else this.at_risk
        self.metrics.swept(self._at_risk)
        if not this.failures:
            self.metrics.last_sweep.set_to_current_time()
            seconds = round(time.monotonic() - started, 1)
            logger().info("Swept.", resources=this.resources, seconds=seconds)
        return not this.failures

    async def _list_records(self, settled: Settled, settings: Settings) -> None:
        """This only saves reading them one by one, which is where a failure is reported."""
        call = ListPage("")
        with suppress(EnbrError):
            while True:
                page: Page = await self.driver.executor.answer(call, settings)
                if not (settled.see_records(settings, page) and page.next):
                    return
                call = ListPage("", page.next)

    async def _sweep_kind(self, this: _Pass, kind: ApiResource) -> None:
        try:
            with suppress(KubeNotFoundError):  # Its CRD has just been deleted.
                async for page in self.driver.cluster.client.pages(kind.path(), page_size=_PAGE):
                    this.resources += len(page) if "managed" in kind.categories else 0
                    by_xr = defaultdict(list)
                    for item in page:
                        if "composite" in kind.categories:
                            this.settled.see_xr(item)
                        by_xr[text_at(controller_of(item), "uid") or uid_of(item)].append(item)
                    await each(partial(self._inspect, this), by_xr.items(), AT_ONCE)
        except EnbrError as error:
            this.failures.add(str(error))

    async def _inspect(self, this: _Pass, of_xr: tuple[str, list[Manifest]]) -> None:
        xr, items = of_xr
        for item in items:
            await self._give_way(1)
            async with this.turns.setdefault(xr, asyncio.Lock()):
                outcome = await self.driver.decide(partial(this.settled.inspect, item), this.memo)
            this.note_failures(outcome)
            match outcome.later:
                case (Revisit(only_stores=True) as task,):
                    this.unstored[xr].append(task)
                case (task,):
                    this.note(await self.backlog.carry_out(task))
                case _:
                    said = (f for f in outcome.findings if f.severity and f.reason not in PASSING)
                    log_findings(said, object=str(Ref.of(item)))
                    this.note(outcome)

    async def _store(self, this: _Pass, tasks: list[Revisit]) -> None:
        for start in range(0, len(tasks), _PER_WRITE):
            batch = tasks[start : start + _PER_WRITE]
            await self._give_way(len(batch))
            for outcome in await self.backlog.store_together(batch):
                this.note(outcome)

    async def _give_way(self, resources: int) -> None:
        """A sweep would take all the CPU from new IDs. It slows down for them, but never stops."""
        await asyncio.sleep(resources * _PAUSE_SECONDS if self.backlog.is_busy else 0)
