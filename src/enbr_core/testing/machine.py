"""A state machine of all that can happen to a control plane."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from enbr_core.model import annotations as ann
from enbr_core.model.manifest import condition_of, text_at
from enbr_core.model.ref import Ref
from enbr_core.planner.settled_cache import RECHECK_SECONDS, SettledCache
from enbr_core.testing.simulation import check_recovery, make_world
from enbr_core.testing.simulator.pipeline import Composition
from enbr_core.testing.simulator.provider import external_name, is_managed, set_ready
from enbr_core.testing.simulator.store import Fault

_T = TypeVar("_T")
_PICK = st.integers(0, 40)
#: At a None, the other replica answers the same request before the call is made.
_FAULTS = st.lists(st.sampled_from([Fault.NONE, Fault.NONE, *Fault, None]), max_size=7)


def _picked(items: Sequence[_T], index: int) -> list[_T]:
    return [items[index % len(items)]] if items else []


class RecoveryMachine(RuleBasedStateMachine):
    """Subclass this, set its attributes, and collect the subclass's `TestCase`.

    It reconciles in any order and from stale caches, breaks the store, the provider and cloud
    resources, restarts replicas and loses the cluster, and checks enbr's invariants throughout.
    """

    #: As for `Simulation`.
    compositions: ClassVar[Mapping[str, Composition]]
    enbr_settings: ClassVar[Mapping[str, object]] = {}
    upjet: ClassVar[bool] = False
    #: The XRs and claims in Git.
    manifests: ClassVar[Sequence[Mapping[str, Any]]]

    def __init__(self) -> None:
        super().__init__()
        self._world = make_world(self.compositions, self.enbr_settings, upjet=self.upjet)
        self._world.apply(*self.manifests)
        #: The right external name of each resource that shows a stub, by UID.
        self._stubbed: dict[str, str] = {}

    @initialize(rounds=st.sampled_from([0, 2, 4, 9]))
    def _start(self, rounds: int) -> None:
        for _ in range(rounds):
            self._round(False, False, [])

    @rule(pick=_PICK, stale=st.booleans(), faults=_FAULTS, switch=st.booleans())
    def _reconcile_xr(
        self, pick: int, stale: bool, faults: list[Fault | None], switch: bool
    ) -> None:
        if switch:
            self._world.replicas.reverse()
        xrs = [ref for ref in self._world.api.refs() if ref.kind in self.compositions]
        for ref in _picked(xrs, pick):
            self._reconcile(ref, stale, faults)

    @rule(pick=_PICK, times=st.integers(1, 3))
    def _reconcile_other(self, pick: int, times: int) -> None:
        others = [ref for ref in self._world.api.refs() if ref.kind not in self.compositions]
        for ref in _picked(others, pick) * times:
            self._world.reconcile(ref)

    @rule(backwards=st.booleans(), stale=st.booleans(), faults=_FAULTS)
    def _round(self, backwards: bool, stale: bool, faults: list[Fault | None]) -> None:
        refs = self._world.api.refs()
        for ref in reversed(refs) if backwards else refs:
            self._reconcile(ref, stale, faults)

    @rule()
    def _settle(self) -> None:
        self._world.check_fixed_point()

    @rule(rounds=st.integers(0, 3))
    def _lose_cluster(self, rounds: int) -> None:
        self._world.rebuild()
        self._start(rounds)

    @rule()
    def _restart(self) -> None:
        self._world.replicas[0].cache = SettledCache()

    @rule(pick=_PICK)
    def _lose_cloud_resource(self, pick: int) -> None:
        """The provider then replaces it."""
        for item in _picked(self._managed(), pick):
            self._world.cloud.delete(item["kind"], external_name(item))

    @rule(pick=_PICK)
    def _write_stub(self, pick: int) -> None:
        """An unhealthy provider puts nonsense in place of a name that is backed up."""
        for item in _picked([item for item in self._managed() if self._confirmed(item)], pick):
            self._stubbed[item["metadata"]["uid"]] = external_name(item)
            self._world.provider.stalled.add(item["metadata"]["uid"])
            self._rename(item, "stub")

    @rule()
    def _heal(self) -> None:
        for item in self._managed():
            if name := self._stubbed.get(item["metadata"]["uid"]):
                self._rename(item, name)
        self._stubbed.clear()
        self._world.provider.stalled.clear()
        self._world.clock.seconds += int(2 * RECHECK_SECONDS)

    @rule()
    def _recover(self) -> None:
        """Once all is well, a rebuild adopts everything."""
        self._heal()
        check_recovery(self._world)

    def _reconcile(self, ref: Ref, stale: bool, faults: list[Fault | None]) -> None:
        world = self._world
        planned: list[Fault | Callable[[], object]] = [fault or world.race for fault in faults]
        world.store.faults.extend(planned)
        world.reconcile(ref, stale=stale)
        world.store.faults.clear()

    def _managed(self) -> list[dict[str, Any]]:
        objects = map(self._world.api.get, self._world.api.refs())
        return [item for item in objects if item and is_managed(item)]

    def _confirmed(self, item: dict[str, Any]) -> bool:
        """Whether the store holds the name, and knows of the creation that gave it."""
        entry = self._world.entry_of(item)
        created = text_at(item, "metadata", "annotations", ann.CREATE_SUCCEEDED)
        return (
            condition_of(item, "Ready").get("status") == "True"
            and entry.external_name == external_name(item)
            and created in ("", entry.created_at)
            and not entry.only_observed  # A provider that only observes saves no name.
        )

    def _rename(self, item: dict[str, Any], name: str) -> None:
        item["metadata"]["annotations"][ann.EXTERNAL_NAME] = name
        set_ready(item, ready=False)
        self._world.api.update(item, "provider")
