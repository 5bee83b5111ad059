"""What the webhook asks of the API server and the store grows only with what there is to do."""

import re
from collections import Counter
from functools import partial
from unittest.mock import AsyncMock, Mock

from enbr_adapters.webhook.driver import Driver
from enbr_adapters.webhook.memo import Memo
from enbr_core.admission.calls import (
    DeleteObject,
    KindInfo,
    PatchObject,
    ReadObject,
    ReadSecret,
    WithStore,
    WriteSecret,
)
from enbr_core.calls import Unseal, drive
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Reason
from enbr_core.model.ref import Ref
from enbr_core.settings.sources import NO_XR, DeploymentSettings
from tests.support.manifests import xr
from tests.support.processes import wait_until
from tests.webhook.bench import NET, Bench
from tests.webhook.support import TEAMS, vpc


def reads_of(plane, plural) -> int:
    counts = rf'(?m)^apiserver_request_total\{{.*resource="{plural}".*verb="GET".* (\S+)$'
    return sum(map(int, re.findall(counts, plane.kube.get("/metrics"))))


def unstored(plane, count):
    """An XR whose resources have IDs, and of which the store knows nothing."""
    top = plane.git.apply(xr("XNetwork", "net"))
    named = {f"r{n}": vpc("", annotations={ann.EXTERNAL_NAME: f"id-{n}"}) for n in range(count)}
    for item in plane.crossplane.compose(top, **named).values():
        plane.provider.finds(item)
    plane.site.enbr("purge", NET, "--yes")
    assert plane.stored() == {}
    return {f"XNetwork/r{n}": f"id-{n}" for n in range(count)}


def test_a_sweep_stores_an_xrs_resources_with_one_write_and_reads_the_xr_once(plane, faults):
    ids = unstored(plane, 8)
    faults.calls.clear()

    plane.sweep()
    assert (plane.stored(), faults.calls["PutItem"]) == (ids, 2)  # The record and its alias.

    before, sweeps = reads_of(plane, "xnetworks"), plane.webhook.mark()
    plane.sweep()
    reads = reads_of(plane, "xnetworks") - before
    # A change to the settings cuts a sweep short, and starts two.
    assert 1 <= reads <= 3, plane.webhook.log(sweeps)
    assert faults.calls["PutItem"] == 2


def restart(webhook, flags):
    webhook.stop()
    webhook.flags = flags
    webhook.start()


def test_an_idle_sweep_reads_no_xr_by_itself_and_still_notices_a_lost_record(plane, request):
    def sweep(times):
        for _ in range(times):
            wait_until(partial(webhook.said, "Swept.", webhook.mark()), "a sweep", 20)

    ids, webhook = unstored(plane, 2), plane.webhook
    request.addfinalizer(partial(restart, webhook, webhook.flags))
    restart(webhook, (*webhook.flags, "--sweep-seconds=1"))
    sweep(3)
    before = reads_of(plane, "xnetworks")
    sweep(2)
    assert (plane.stored(), reads_of(plane, "xnetworks")) == (ids, before)

    plane.site.enbr("purge", NET, "--yes")
    wait_until(lambda: plane.stored() == ids, "the names to be stored again", 20)


def test_names_whose_shared_write_fails_are_stored_one_by_one(plane, faults):
    ids, since = unstored(plane, 3), plane.webhook.mark()
    faults.deny("PutItem", times=1)

    plane.sweep()

    assert plane.stored() == ids
    assert sum(line.get("reason") == "BackedUp" for line in plane.webhook.log(since)) == 3


class Remembering(Bench):
    """It keeps what a running webhook keeps of an XR, and counts the objects that are read."""

    def __init__(self):
        super().__init__()
        self.reads, self._site = 0, super().site

    @property
    def site(self):
        return self._site

    def _answer(self, call):
        self.reads += isinstance(call, ReadObject)
        return super()._answer(call)

    def spanning(self, count):
        top = self.add(xr("XNetwork", "net"))
        listed = [self.child(top, f"r{n}", vpc("", TEAMS[n % 2])) for n in range(count)]
        made = list(map(self.create, listed))
        for index, item in enumerate(made):
            self.begin(item)
            self.provide(item, f"id-{index}")
        return made


def test_the_reads_for_an_xr_over_two_namespaces_grow_only_with_its_resources():
    few, many = Remembering(), Remembering()
    few.spanning(6)
    many.spanning(60)

    assert len(many.names()) == 60
    assert many.reads <= 12 * few.reads


def test_a_key_that_is_taken_later_is_noticed_and_harms_only_the_taker():
    bench = Remembering()
    own, taker = bench.spanning(2)
    taker["metadata"]["annotations"] |= {ann.RESOURCE_KEY: "r0", ann.EXTERNAL_NAME: "mine"}

    assert Reason.OWNER_UNVERIFIED in bench.visit(taker)
    assert Reason.OWNER_UNVERIFIED not in bench.visit(own)
    assert bench.names() == {"r0": "id-0", "r1": "id-1"}


def test_a_resource_that_was_missing_a_moment_ago_keeps_its_key():
    bench = Remembering()
    top = bench.add(xr("XNetwork", "net"))
    taker, own = (bench.child(top, key, vpc("", key)) for key in TEAMS)
    taker = bench.create(taker)
    bench.add(own)
    taker["metadata"]["annotations"][ann.RESOURCE_KEY] = TEAMS[1]

    assert Reason.OWNER_UNVERIFIED in bench.visit(taker)


async def test_a_memo_keeps_no_secret_and_no_resource_and_lets_nothing_be_changed():
    cluster, executor, sealed = AsyncMock(), Mock(sealing_keys_dir=None), []
    cluster.describe.return_value = KindInfo("v1", False, ("managed",))
    executor.run = AsyncMock(side_effect=lambda steps, _: drive(steps, sealed.append))
    deployment = Mock(with_roles=AsyncMock(return_value=DeploymentSettings()))
    driver, memo, ref = Driver(cluster, executor, deployment, ()), Memo(), Ref.of(vpc())

    def unseal():
        yield Unseal("token", "binding")

    def routine(change, config):
        yield ReadObject(ref)
        yield ReadSecret(ref)
        yield WithStore(unseal(), config.settings(NO_XR))
        yield change

    for change in (PatchObject(ref, "v1", {}), WriteSecret(ref, {}, True), DeleteObject(ref, {})):
        assert (await driver.decide(partial(routine, change), memo)).blockers

    asked = Counter(name for name, *_ in cluster.method_calls)
    assert (asked, len(sealed)) == ({"describe": 3, "read": 3, "read_secret": 3}, 3)
