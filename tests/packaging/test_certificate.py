"""The webhook's own certificate, on a real API server with the RBAC that Helm installed."""

import asyncio
import ssl
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from enbr_adapters.kube.client import KubeClient
from enbr_adapters.webhook.own_certificate import REGISTRATIONS, OwnCertificate
from tests.packaging.chart import NAMESPACE, install, render, run_cluster
from tests.records.support import enbr
from tests.support import kinds
from tests.support.kube import KubeError
from tests.support.processes import wait_until
from tests.webhook.deployment import PROBE, Webhook, ca_bundles, probe

SECRET = f"/api/v1/namespaces/{NAMESPACE}/secrets/enbr-webhook-tls"
MUTATING, INJECT, _ = REGISTRATIONS
MERGE = "application/merge-patch+json"


@pytest.fixture(scope="module")
def installed():
    with run_cluster() as kube:
        kube.create_crd(kinds.crd_of(PROBE))
        install(kube, {"sealing": {"enabled": False}})
        yield kube


@pytest.fixture
def kube(installed):
    """The chart as it is before any pod has started."""
    reapply(installed, "replace", "--force")
    return installed


def reapply(kube, *how):
    """Send what `helm template` gives for the objects that the webhook writes to."""
    written = [
        item for item in render({}).values() if item["kind"] == "Secret" or "webhooks" in item
    ]
    kube.kubectl(*how, "-f-", stdin=yaml.safe_dump_all(written))


def stored(kube, name="tls.crt") -> bytes:
    return b64decode(kube.get(SECRET)["data"][name])


def empty_the_secret(kube):
    kube.request("PATCH", SECRET, {"data": None}, content_type=MERGE)


def served(server: Webhook) -> bytes:
    return ssl.get_server_certificate(("127.0.0.1", server.port)).encode()


def test_two_servers_that_start_at_once_are_trusted_and_stay_so_through_a_renewal(kube, tmp_path):
    servers = [
        Webhook(kube, tmp_path / name, "--store=memory://", own_certificate=True) for name in "ab"
    ]
    assert ca_bundles(kube) == {b""}
    with pytest.raises(KubeError, match="failed calling webhook"):
        wait_until(lambda: probe(kube), "the registration to take effect")

    with ExitStack() as running, ThreadPoolExecutor() as pool:
        for server in servers:
            running.callback(server.stop)
        list(pool.map(Webhook.start, servers))
        first = stored(kube)
        for server in servers:
            server.stand_behind_service()

        assert {served(server) for server in servers} == ca_bundles(kube) == {first}
        assert sum(server.said("Made a new certificate.") for server in servers) == 1

        def renewed():
            probe(kube)  # It raises if the API server is ever turned away.
            return first not in map(served, servers)

        empty_the_secret(kube)
        wait_until(renewed, "both to serve a new certificate")
        for server in servers:
            server.stand_behind_service()

        assert {served(server) for server in servers} == {stored(kube)}
        assert ca_bundles(kube) == {stored(kube) + first}


class Replica:
    """The certificate's part of a webhook, in this process and with a clock that can be set."""

    def __init__(self, client, folder):
        folder.mkdir()
        self.client, self.folder, self.days_ago = client, folder, 0
        self.refresh = OwnCertificate(client, NAMESPACE, folder, self._now).refresh

    def _now(self):
        return datetime.now(UTC) - timedelta(days=self.days_ago)

    @property
    def serving(self) -> bytes:
        return (self.folder / "tls.crt").read_bytes()


@pytest.fixture
async def replicas(kube, tmp_path):
    kubeconfig = kube.kubeconfig_for(NAMESPACE, "enbr-webhook")
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(KubeClient(kubeconfig)) for _ in range(2)]
        yield [Replica(client, tmp_path / str(n)) for n, client in enumerate(clients)]


async def test_a_certificate_that_is_due_is_trusted_before_it_is_served(kube, replicas):
    async def one_round(days_ago):
        for replica in replicas:
            replica.days_ago = days_ago
        await asyncio.gather(*(replica.refresh() for replica in replicas))
        return {replica.serving for replica in replicas}, ca_bundles(kube)

    start = await one_round(days_ago=300)
    old = stored(kube)
    due = await one_round(days_ago=1)
    new = stored(kube)

    assert start == ({old}, {old})
    assert due == ({old}, {new + old})
    assert await one_round(days_ago=1) == ({new}, {new + old})
    assert await one_round(days_ago=0) == ({new}, {new})


async def test_a_slow_replica_does_not_put_an_older_bundle_back(kube, replicas):
    slow, quick = replicas
    await quick.refresh()
    reapply(kube, "replace")
    request, overtaken = slow.client.request, []

    async def overtake(method, *rest):
        if method == "PATCH" and not overtaken:
            overtaken.append(stored(kube))
            empty_the_secret(kube)
            await quick.refresh()
        return await request(method, *rest)

    slow.client.request = overtake
    await slow.refresh()

    assert slow.serving == stored(kube) != overtaken[0]
    assert ca_bundles(kube) == {stored(kube, "ca.crt")}


async def test_no_upgrade_or_sync_disturbs_it_and_a_settled_round_writes_nothing(kube, replicas):
    await replicas[0].refresh()
    before = kube.get(SECRET)["data"], ca_bundles(kube)

    install(kube, {"settings": {"restoreOnly": True}, "sealing": {"enabled": False}})
    reapply(kube, "apply")  # As Argo CD does by default.
    reapply(kube, "apply", "--server-side", "--force-conflicts", "--field-manager=flux")
    settled = [kube.get(path) for path in (SECRET, *REGISTRATIONS)]
    await replicas[0].refresh()

    assert (settled[0]["data"], ca_bundles(kube)) == before
    assert [kube.get(path) for path in (SECRET, *REGISTRATIONS)] == settled


async def test_it_sets_only_the_ca_bundle_of_webhooks_that_call_its_service(kube, replicas):
    def hook(name, service):
        config = {"service": {"namespace": NAMESPACE, "name": service}}
        fixed = {"admissionReviewVersions": ["v1"], "sideEffects": "None"}
        return fixed | {"name": f"{name}.example.org", "clientConfig": config}

    registration = {key: kube.get(MUTATING)[key] for key in ("apiVersion", "kind")}
    hooks = [hook("foreign", "other"), hook("ours", "enbr-webhook")]
    before = kube.apply(INJECT, registration | {"webhooks": hooks})["webhooks"]

    await replicas[0].refresh()

    after = kube.get(INJECT)["webhooks"]
    kube.request("DELETE", INJECT)
    given = {each["name"]: each["clientConfig"].pop("caBundle", None) for each in after}
    assert given["ours.example.org"] == kube.get(SECRET)["data"]["ca.crt"]
    assert (given["foreign.example.org"], after) == (None, before)


@pytest.mark.parametrize(
    "words",
    [
        "get secret crossplane-root-ca",
        "create secret generic enbr-webhook-tls --dry-run=server",
        "get mutatingwebhookconfiguration other",
        "delete mutatingwebhookconfiguration enbr-webhook --dry-run=server",
    ],
)
def test_without_sealing_its_account_reaches_no_other_secret_or_registration(installed, words):
    user = f"system:serviceaccount:{NAMESPACE}:enbr-webhook"

    with pytest.raises(AssertionError, match="forbidden"):
        installed.kubectl(*words.split(), f"--namespace={NAMESPACE}", f"--as={user}")


def test_without_its_secret_the_server_says_how_to_get_one(kube, monkeypatch):
    monkeypatch.setattr("enbr_adapters.log.configure", lambda debug: None)
    kubeconfig = kube.kubeconfig_for(NAMESPACE, "enbr-webhook")
    kube.request("DELETE", SECRET)

    done = enbr(
        "webhook", "--store=memory://", "--metrics-address=off", f"--kubeconfig={kubeconfig}"
    )

    assert (done.exit_code, "Upgrade or sync the chart" in done.output) == (1, True), done.output
