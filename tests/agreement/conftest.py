import asyncio
from contextlib import AsyncExitStack, ExitStack
from unittest import mock

import pytest

from enbr_adapters import open_store
from tests.agreement.estate import Estate
from tests.agreement.platform import install_platform
from tests.agreement.servers import HERE, Table, serve_function, serve_webhook
from tests.support.kube import run_kube


@pytest.fixture(scope="package")
def cluster():
    """An API server that only these tests use, since `enbr status` judges all that it finds."""
    with run_kube() as kube:
        install_platform(kube)
        yield kube


@pytest.fixture(scope="package")
def names(azurite):
    url, stack = f"az://{azurite.create_container()}", AsyncExitStack()
    with asyncio.Runner() as runner:
        with mock.patch.dict("os.environ", azurite.env):
            store = runner.run(stack.enter_async_context(open_store(url)))
            runner.run(store.get("any", "key"))  # It reads the environment when it first connects.
        yield Table(url, store, runner)
        runner.run(stack.aclose())


@pytest.fixture(scope="module")
def functions(azurite):
    """They last for one file, because their metric forgets an XR after five minutes."""
    with (
        serve_function(azurite.env, f"--control-plane-id={HERE}") as with_id,
        serve_function(azurite.env) as without_id,
    ):
        yield with_id, without_id


@pytest.fixture(scope="package")
def admission(cluster, names, azurite, tmp_path_factory):
    names.activate("admission", HERE)
    folder = tmp_path_factory.mktemp("webhook")
    with serve_webhook(cluster, names.url, "admission", azurite.env, folder) as webhook:
        yield webhook


@pytest.fixture
def estate_of(cluster, names, functions, azurite, use_env, tmp_path):
    """A function from a case to its estate, which leaves the cluster when the test ends."""
    use_env(azurite.env)
    with ExitStack() as stack:

        def make(case, **fields) -> Estate:
            estate = Estate(case, cluster, names, functions, tmp_path, **fields)
            stack.callback(estate.delete)
            return estate

        yield make
