import asyncio
import secrets

import pytest

from enbr_adapters.stores.pool import Stores
from tests.records.support import Site
from tests.support.emulators import create_table
from tests.support.kube import run_kube
from tests.support.proxy import run_proxy
from tests.webhook.deployment import run_webhook
from tests.webhook.support import Plane, prepare


@pytest.fixture(scope="package")
def names(dynalite):
    """The webhook's table, and a fault proxy through which only the webhook reaches it."""
    table = create_table(dynalite)
    with run_proxy(table.endpoint) as proxy:
        yield table, proxy


@pytest.fixture(scope="package")
def webhook(dynalite, names, tmp_path_factory):
    """The registered webhook, on an API server of its own."""
    table, proxy = names
    # Tests count its calls to the store, so it advances the Lease only when it starts.
    flags = (f"--store={table.url}", "--role-seconds=0.2", "--lease-seconds=3600")
    with run_kube() as kube:
        prepare(kube)
        folder, env = tmp_path_factory.mktemp("webhook"), dynalite.env | proxy.env
        with run_webhook(kube, folder, *flags, env=env) as running:
            running.configure(lock_settings="true")
            running.register()
            yield running


@pytest.fixture
def faults(names):
    yield names[1]
    names[1].heal()


@pytest.fixture
def plane(webhook, names, dynalite, use_env):
    """An empty cluster that is the active control plane of a new cluster id."""
    use_env(dynalite.env)
    stores, since = Stores(), webhook.mark()
    with asyncio.Runner() as runner:
        plane = Plane(
            webhook.kube, webhook, Site(names[0].url, secrets.token_hex(4), stores, runner)
        )
        plane.rebuild()
        yield plane
        runner.run(stores.close())
    assert not webhook.said("Unexpected error.", since), webhook.log(since)
