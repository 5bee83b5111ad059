"""A sweep passes over a resource only while nothing that it depends on has changed."""

import pytest
from attrs import evolve

from enbr_core.admission import settled as module
from enbr_core.admission.calls import ReadSecret
from enbr_core.admission.settled import Settled
from enbr_core.admission.visit import inspect
from enbr_core.calls import ListPage
from enbr_core.model import annotations as ann
from enbr_core.model.ref import Ref
from enbr_core.model.role import ROLE_KEY
from enbr_core.testing.simulator.store import Fault
from tests.webhook.bench import NET, Bench, change


class Sweeping(Bench):
    """An active control plane, whose one XR has been swept once."""

    def __init__(self, *, lists):
        super().__init__()
        self.become("here", active="here")
        self.top, self.item = self.network("vpc")
        self.settled, self.lists, self.secrets_read = Settled(), lists, 0
        self.sweep()

    def sweep(self):
        settled = self.settled = self.settled.next_sweep()
        for settings in list(settled.stores.values()) if self.lists else ():
            if not self.store.faults:
                settled.see_records(settings, self.store.answer("prod", ListPage("")))
        if self.lists and Ref.of(self.top) in self.objects:
            settled.see_xr(self.top)
        return self.decide(settled.inspect, self.item)

    def _answer(self, call):
        if isinstance(call, ReadSecret):
            self.secrets_read += 1
            return None
        return super()._answer(call)

    def edit(self, item, annotations=(), spec=()):
        change(item, annotations, spec)["metadata"]["resourceVersion"] = str(next(self.serials))

    def edit_record_by_hand(self):
        stored = self.store.records["prod", NET]
        self.store.records["prod", NET] = evolve(stored, record=evolve(stored.record, entries={}))


@pytest.fixture(params=[True, False], ids=["from listings", "from reads"])
def bench(request):
    return Sweeping(lists=request.param)


@pytest.fixture
def inspected(monkeypatch):
    items = []
    monkeypatch.setattr(module, "inspect", lambda *given: items.append(given[0]) or inspect(*given))
    return items


def test_what_has_not_changed_is_not_planned_again(bench, inspected):
    for _ in range(3):
        role = bench.store.records["prod", ROLE_KEY]
        bench.put(ROLE_KEY, role.record)  # The active control plane writes this every minute.
        bench.now = bench.now.replace("203", "204")
        assert not bench.sweep().later

    assert inspected == []


CHANGES = {
    "its name": lambda bench: bench.edit(bench.item, {ann.EXTERNAL_NAME: "other"}),
    "its XR is annotated": lambda bench: bench.edit(bench.top, {ann.OBSERVE_ONLY: "true"}),
    "its XR is gone": lambda bench: bench.objects.pop(Ref.of(bench.top)),
    "its XR cannot be read": lambda bench: (
        setattr(bench, "unreadable", ("XNetwork",)) or setattr(bench, "lists", False)
    ),
    "its record is gone": lambda bench: bench.store.records.pop(("prod", NET)),
    "its record keeps its revision": Sweeping.edit_record_by_hand,
    "the role": lambda bench: bench.become("here", active="there"),
    "the settings": lambda bench: setattr(bench, "config", bench.config | {"cluster-id": "test"}),
    "the store is down": lambda bench: bench.store.faults.extend([Fault.FAIL] * 100),
}


@pytest.mark.parametrize("what", CHANGES)
def test_after_a_change_every_sweep_says_what_a_full_inspection_says(bench, what):
    bench.sweep()
    CHANGES[what](bench)

    expected = bench.decide(inspect, bench.item)

    assert expected.later or any(finding.severity for finding in expected.findings)
    assert [bench.sweep(), bench.sweep()] == [expected, expected]


def test_a_resource_that_is_not_ready_is_inspected_every_time(bench, inspected):
    bench.update(bench.item, status={"conditions": []})

    assert [bench.sweep().later, bench.sweep().later] == [(), ()]
    assert len(inspected) == 2


def test_a_secret_is_read_at_every_sweep(bench):
    bench.config = bench.config | {"sealing": "true"}
    bench.edit(bench.item, spec={"writeConnectionSecretToRef": {"namespace": "a", "name": "b"}})
    bench.visit(bench.item)
    bench.secrets_read = 0

    assert [bench.sweep().later, bench.sweep().later] == [(), ()]
    assert bench.secrets_read == 2


def test_a_store_that_holds_far_more_than_the_cluster_is_not_listed_to_its_end(bench):
    settled = bench.settled.next_sweep()
    (settings,) = settled.stores.values()
    assert settled.see_records(settings, bench.store.answer("prod", ListPage("")))

    for number in range(10):
        bench.put(f"{NET}-{number}", bench.store.records["prod", NET].record)

    assert not settled.see_records(settings, bench.store.answer("prod", ListPage("")))
