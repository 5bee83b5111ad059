"""Prometheus metrics. Every label takes values from a fixed set, never from a request."""

import time
from collections import Counter as Tally
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    start_http_server,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from enbr_core.calls import (
    Call,
    Get,
    ListClusterIds,
    ListPage,
    PutLease,
    ReadLease,
    RegisterClusterId,
    Search,
)
from enbr_core.errors import AccessDeniedError, ConflictError, EnbrError, InputError
from enbr_core.model.finding import UNPROTECTED, Finding, Reason, Severity
from enbr_core.model.plan import Delete, Plan, Put
from enbr_core.model.role import Role
from enbr_core.model.snapshot import Snapshot
from enbr_core.planner.role_cache import RoleCache
from enbr_core.settings.resolve import Settings

#: No function hears of a deleted XR, so one that has not been seen for this long is forgotten.
_FORGET_SECONDS = 300
_CAPACITY = 100_000
_OUTCOMES = ("unchanged", "changed", "warning", "fatal")
_OPERATIONS = {
    Get: "get",
    Put: "put",
    Delete: "delete",
    ListPage: "list",
    ListClusterIds: "list",
    RegisterClusterId: "put",
}
_ERRORS = {AccessDeniedError: "denied", ConflictError: "conflict"}


class Metrics:
    def __init__(self, roles: RoleCache | None = None) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._unprotected = _Unprotected()
        registry.register(self._unprotected)
        registry.register(_Roles(roles or RoleCache()))
        reconciles = Counter(
            "enbr_reconciles",
            "Requests from Crossplane, by outcome: unchanged, changed, warning or fatal.",
            ["outcome"],
            registry=registry,
        )
        self._outcomes = [reconciles.labels(outcome) for outcome in _OUTCOMES]
        self._restores = Counter("enbr_restores", "Resources restored.", registry=registry)
        labels = ["store", "operation"]
        self._calls = Histogram(
            "enbr_store_call_seconds",
            "Calls to the store, the Lease, AWS tags and the sealer, by store and operation.",
            labels,
            buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5),
            registry=registry,
        )
        self._errors = Counter(
            "enbr_store_errors",
            "Those calls that failed, by error too: denied, conflict (which is retried) or other.",
            [*labels, "error"],
            registry=registry,
        )

    def reconciled(self, snapshot: Snapshot | None, plan: Plan) -> None:
        gravest = plan.findings[-1].severity if plan.findings else Severity.NOTE
        self._outcomes[max(gravest, bool(plan.writes))].inc()
        self.count_restores(plan.findings)
        if snapshot is not None:
            self._unprotected.note(snapshot, plan)

    def count_restores(self, findings: Iterable[Finding]) -> None:
        if restored := {f.resource for f in findings if f.reason is Reason.RESTORED}:
            self._restores.inc(len(restored))

    def swept(self, at_risk: Mapping[Reason, int]) -> None:
        """Take the counts of a look at the whole cluster. They stand until the next."""
        self._unprotected.swept = at_risk

    def called(
        self, call: Call, settings: Settings, seconds: float, error: EnbrError | None
    ) -> None:
        if type(call) in _OPERATIONS:
            labels = (settings.store.scheme, _OPERATIONS[type(call)])
        elif isinstance(call, ReadLease | PutLease):
            labels = ("lease", "get" if isinstance(call, ReadLease) else "put")
        else:
            service = "tags" if isinstance(call, Search) else "sealer"
            labels = (service, type(call).__name__.lower())
        self._calls.labels(*labels).observe(seconds)
        if error is not None:
            kind = next((name for cls, name in _ERRORS.items() if isinstance(error, cls)), "other")
            self._errors.labels(*labels, kind).inc()


class _Roles(Collector):
    def __init__(self, roles: RoleCache) -> None:
        self._roles = roles

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = self._roles.count(time.monotonic())
        gauge = GaugeMetricFamily(
            "enbr_role",
            "Cluster ids, by this control plane's role: active, standby, unregistered or unknown.",
            labels=["role"],
        )
        for role in Role:
            if role is not Role.NONE:
                gauge.add_metric([role.value], counts[role])
        yield gauge


class _Unprotected(Collector):
    """Counts the resources at risk in the XRs that this replica has seen lately."""

    def __init__(self) -> None:
        self._xrs: OrderedDict[int, tuple[float, tuple[tuple[Reason, int], ...]]] = OrderedDict()
        self.swept: Mapping[Reason, int] = {}

    def note(self, snapshot: Snapshot, plan: Plan) -> None:
        self._xrs.pop(slot := snapshot.composite.slot, None)
        if plan.condition.protected:
            return
        at_risk: dict[Reason, set[str]] = defaultdict(set)
        for finding in plan.findings:
            if finding.unsafe:
                at_risk[finding.reason] |= {finding.resource} - {""} or snapshot.desired.keys()
        counts = tuple((reason, len(keys)) for reason, keys in at_risk.items())
        self._xrs[slot] = (time.monotonic(), counts)
        if len(self._xrs) > _CAPACITY:
            self._xrs.popitem(last=False)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        totals = Tally(self.swept)
        since = time.monotonic() - _FORGET_SECONDS
        for seen, counts in list(self._xrs.values()):  # A copy: this runs in another thread.
            totals.update(dict(counts) if seen > since else {})
        gauge = GaugeMetricFamily(
            "enbr_unprotected_resources",
            "Resources at risk, by reason, in the last sweep or the XRs of the last 5 minutes.",
            labels=["reason"],
        )
        for reason in UNPROTECTED:
            gauge.add_metric([reason.value], totals[reason])
        yield gauge


def serve_metrics(metrics: Metrics, host: str, port: int) -> None:
    """Serve `/metrics` from a thread that ends with the process. No host means all of them."""
    for candidate in [host] if host else ["::", "0.0.0.0"]:
        try:
            start_http_server(port, candidate, metrics.registry)
        except OSError as error:
            failure = error
        else:
            return
    raise InputError(
        f"Cannot serve metrics on {host}:{port}: {failure.strerror}. Choose another "
        "--metrics-address, or 'off'."
    ) from failure
