import pytest
import requests

from tests.aws.support import MotoCloud
from tests.support.emulators import create_table, run_moto
from tests.support.function import run_function
from tests.support.processes import free_port
from tests.support.proxy import run_proxy


@pytest.fixture(scope="session")
def own_moto():
    """Not the shared one, since each test empties it."""
    with run_moto() as server:
        yield server


@pytest.fixture
def account(own_moto):
    requests.post(f"{own_moto.endpoint}/moto-api/reset", timeout=60).raise_for_status()
    return own_moto


@pytest.fixture
def cloud(account):
    return MotoCloud(account)


@pytest.fixture
def table(account, use_env):
    use_env(account.env)
    return create_table(account)


@pytest.fixture
def proxy(account):
    with run_proxy(account.endpoint) as front:
        yield front


@pytest.fixture
def metrics_port():
    return free_port()


@pytest.fixture
def server(account, proxy, metrics_port):
    flags = ("--debug", f"--metrics-address=127.0.0.1:{metrics_port}")
    with run_function(*flags, env=account.env | proxy.env) as running:
        yield running
