"""One request: decode it, plan, and edit its desired state."""

import time
from collections.abc import Callable, Hashable
from functools import lru_cache
from weakref import WeakValueDictionary

from attrs import field, frozen

from enbr_adapters.concurrency import CROWD, StoreQueue
from enbr_adapters.deployment import DeploymentSource
from enbr_adapters.executor import Executor, now
from enbr_adapters.log import log_crash, log_plan
from enbr_core.errors import InputError
from enbr_core.hooks import apply_hooks
from enbr_core.model.finding import Finding, Reason, fatal, warning
from enbr_core.model.plan import Condition, Plan
from enbr_core.model.snapshot import Composite, Snapshot
from enbr_core.planner.reconcile import failed
from enbr_core.planner.registration import reconcile_unless_registered
from enbr_core.planner.requeue import TTL_SECONDS, ttl_seconds
from enbr_core.planner.result import with_findings
from enbr_core.planner.settled_cache import Receipt, SettledCache
from enbr_core.settings.resolve import Settings, resolve_settings
from enbr_core.settings.step_input import Input, parse_input
from enbr_core.settings.store_url import StoreUrl
from enbr_function.proto.messages import EncodedRequest, read_input
from enbr_function.replies import Basis

#: How many XRs use a store at once, in each of its two queues.
WIDTH = 32
#: A ConfigMap serves all who are waiting with one write. SQLite serves one at a time.
_WIDTHS = {"configmap": 128, "sqlite": CROWD}
_CACHED_INPUT_BYTES = 16 * 1024
_UNCHANGED = Plan(edits={}, findings=(), condition=Condition(True, "Protected", ""))


@frozen
class Reply:
    """The outcome of a request."""

    plan: Plan
    #: The request could not be read.
    refused: bool = False
    #: In seconds.
    ttl: int = 0
    #: Set if the same request may get the same reply for as long as this holds.
    basis: Basis | None = None


@frozen
class Handler:
    """Protects XRs. Its clients belong to one event loop."""

    executor: Executor
    deployment: DeploymentSource
    cache: SettledCache
    observer: Callable[[Snapshot | None, Plan], None] | None = None
    #: By store, and by whether the queue is for settled XRs. One exists only while it is in use.
    _queues: WeakValueDictionary[tuple[StoreUrl, bool], StoreQueue] = field(
        factory=WeakValueDictionary, init=False
    )
    #: Each store and cluster id that was found registered, although no control plane id is set.
    _registered: set[Hashable] = field(factory=set, init=False)

    async def handle(self, request: EncodedRequest, given: Input | None = None) -> Reply:
        """Plan for a request and edit it, with `given` in place of its input. This never raises."""
        snapshot = None
        try:
            snapshot, reply = await self._handle(request, given or _input(request.input))
        except InputError as error:
            reply = _refusal(fatal(Reason.INVALID_SETTINGS, str(error)))
        except Exception as error:  # noqa: BLE001
            reply = _refusal(_crashed(error, request))
        if self.observer:
            self.observer(snapshot, reply.plan)
        return reply

    async def _handle(self, request: EncodedRequest, given: Input) -> tuple[Snapshot, Reply]:
        xr = request.xr
        deployment = await self.deployment.current()
        settings = resolve_settings(xr, given, deployment)
        hooks = _run_hooks(given, request, xr) if given.hooks else []
        snapshot = request.snapshot(settings)
        plan, receipt = None, None
        while plan is None:  # The second time, the cluster id is known to be registered.
            if self._needs_roles(settings):
                settings = resolve_settings(xr, given, await self.deployment.with_roles())
            try:
                plan, receipt = await self._plan(snapshot, settings, hooks, request)
            except Exception as error:  # noqa: BLE001 (names in use must be kept even so)
                self.cache.forget(snapshot)
                plan = failed(snapshot, settings, _crashed(error, request))
                plan = with_findings(plan, hooks, snapshot)
                log_plan(plan, xr, settings, request.tag)
        request.apply_edits(plan.edits, plan.withheld)
        ttl = ttl_seconds(plan, snapshot, settings, time.time())
        quiet = ttl == TTL_SECONDS and plan.condition.protected and not plan.findings
        basis = Basis(receipt, deployment) if receipt and quiet else None
        return snapshot, Reply(plan, ttl=ttl, basis=basis)

    async def may_repeat(self, basis: Basis) -> bool:
        """Whether an earlier reply still holds. If so, this counts as a reconcile."""
        deployment = await self.deployment.current()
        if deployment is not basis.deployment and deployment != basis.deployment:
            return False
        if self._needs_roles(basis.receipt.settings):
            return False
        holds = self.cache.still_holds(basis.receipt, time.monotonic())
        if holds and self.observer:
            self.observer(None, _UNCHANGED)
        return holds

    def _needs_roles(self, settings: Settings) -> bool:
        place = settings.place
        return not settings.control_plane_id and place in self._registered

    async def _plan(
        self,
        snapshot: Snapshot,
        settings: Settings,
        hooks: list[Finding],
        request: EncodedRequest,
    ) -> tuple[Plan | None, Receipt | None]:
        """Return the plan, with a receipt if it comes from the cache. `hooks` are their failures.

        There is no plan if the cluster id turns out to be registered, and so needs roles.
        """
        credentials, started = request.credentials(), time.monotonic()
        if self.cache.roles.is_due(settings, started, credentials):
            refresh = self.cache.roles.refresh(settings, started, credentials)
            await self.executor.run(refresh, settings, credentials)
        known = self.cache.knows(snapshot.composite.slot)
        if plan := self.cache.recall(snapshot, settings, started, credentials):
            receipt = self.cache.receipt(snapshot, settings, credentials)
            return with_findings(plan, hooks, snapshot), receipt
        steps = reconcile_unless_registered(snapshot, settings, now(), hooks)
        queue = self._queue(settings.store, snapshot, known=known)
        plan = await self.executor.run_in_turn(queue, steps, settings, credentials)
        if plan is None:
            self._registered.add(settings.place)
            return None, None
        self.cache.remember(snapshot, settings, plan, started, credentials)
        if settings.enabled or settings.problems or hooks:
            log_plan(plan, snapshot.composite, settings, request.tag)
        return plan, None

    def _queue(self, store: StoreUrl, snapshot: Snapshot, *, known: bool) -> StoreQueue:
        """Return where an XR waits for its store. `known`: it was settled when last seen.

        A settled XR that has been backed up before does not wait behind new ones.
        """
        backed_up = known or any(item.tracked for item in snapshot.observed.values())
        width = _WIDTHS.get(store.scheme, WIDTH)
        return self._queues.setdefault((store, backed_up and snapshot.settled), StoreQueue(width))


def _input(raw: bytes) -> Input:
    """Every XR of a Composition brings the same input. A large one is not worth its memory."""
    if len(raw) > _CACHED_INPUT_BYTES:
        return parse_input(read_input(raw))
    return _cached_input(raw)


@lru_cache(maxsize=128)
def _cached_input(raw: bytes) -> Input:
    return parse_input(read_input(raw))


def _run_hooks(given: Input, request: EncodedRequest, xr: Composite) -> list[Finding]:
    targets = request.targets(xr.namespace)
    outcome = apply_hooks(given.hooks, targets)
    for key, target in outcome.changed.items():
        request.apply_target(key, targets[key], target)
    return [
        (fatal if problem.fails else warning)(
            Reason.HOOK_FAILED, f"Resource {problem.target!r}: {problem.message}", problem.target
        )
        for problem in outcome.problems
    ]


def _crashed(error: Exception, request: EncodedRequest) -> Finding:
    log_crash(error, request.tag)
    message = f"enbr failed with {type(error).__name__}. Report it with the function's log."
    return fatal(Reason.INTERNAL_ERROR, message)


def _refusal(finding: Finding) -> Reply:
    """With no snapshot, names in use cannot be kept. Only applying nothing is safe."""
    condition = Condition(False, finding.reason.value, str(finding))
    return Reply(Plan(edits={}, findings=(finding,), condition=condition), refused=True)
