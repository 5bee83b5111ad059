"""One replica of enbr's step, on plain data."""

from collections.abc import Mapping

from attrs import define, field

from enbr_core.model.finding import Severity
from enbr_core.model.manifest import Manifest, read_composite
from enbr_core.planner.manifests import apply_edit, read_snapshot
from enbr_core.planner.reconcile import reconcile
from enbr_core.planner.settled_cache import SettledCache
from enbr_core.settings.resolve import Settings, resolve_settings
from enbr_core.settings.sources import DeploymentSettings
from enbr_core.settings.step_input import Input
from enbr_core.testing.simulator.api import copied
from enbr_core.testing.simulator.pipeline import Request, Response
from enbr_core.testing.simulator.store import SimStore


@define
class Clock:
    """Time passes only when it is told to, and by a second for each timestamp."""

    seconds: int = 0

    def stamp(self) -> str:
        self.seconds += 1
        days, rest = divmod(self.seconds, 86400)
        date = f"{2030 + days // 336}-{days // 28 % 12 + 1:02d}-{days % 28 + 1:02d}"
        return f"{date}T{rest // 3600:02d}:{rest // 60 % 60:02d}:{rest % 60:02d}Z"


@define
class Replica:
    """A `FunctionStep`. It runs no hooks."""

    store: SimStore
    clock: Clock
    given: Input = field(factory=Input)
    deployment: DeploymentSettings = field(factory=DeploymentSettings)
    cache: SettledCache = field(factory=SettledCache)

    def settings_for(self, xr: Manifest) -> Settings:
        return resolve_settings(read_composite(xr), self.given, self.deployment)

    def refresh_role(self, settings: Settings) -> None:
        now = self.clock.seconds
        if self.cache.roles.is_due(settings, now, None):
            self.store.run(self.cache.roles.refresh(settings, now, None), settings.cluster_id)

    def __call__(self, request: Request, desired: Mapping[str, Manifest]) -> Response:
        settings, now = self.settings_for(request.xr), self.clock.seconds
        details = {key: tuple(sorted(found)) for key, found in request.connection_details.items()}
        snapshot = read_snapshot(request.xr, desired, request.observed, settings, details)
        self.refresh_role(settings)
        plan = self.cache.recall(snapshot, settings, now)
        if plan is None:
            steps = reconcile(snapshot, settings, self.clock.stamp())
            plan = self.store.run(steps, settings.cluster_id)
            self.cache.remember(snapshot, settings, plan, now)
        edited = {
            key: copied(dict(item)) for key, item in desired.items() if key not in plan.withheld
        }
        for key, edit in plan.edits.items():
            apply_edit(edited[key], edit)
        results = tuple(item for item in plan.findings if item.severity > Severity.NOTE)
        return Response(edited, results, plan.condition)
