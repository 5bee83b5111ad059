"""Fixtures for every suite. A server starts when a test first asks for it."""

import gc
import os
from functools import cache
from unittest import mock

import pytest
from botocore.loaders import JSONFileLoader
from hypothesis import HealthCheck, settings

from tests.support import emulators
from tests.support.environment import safe_environment
from tests.support.install import QUICK
from tests.support.kube import run_kube
from tests.support.proxy import run_proxy

pytest.register_assert_rewrite("enbr_core.testing")

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

#: These folders have the longest files. They go first, so that the workers finish together.
_FIRST = ("packaging", "cluster", "webhook")


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="Skip the slow tests, and those that need an outside server or tool.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes many seconds, so --quick skips it")
    # Without Crossplane, an API server gets one request at a time, and more threads only cost CPU.
    if "ENBR_CROSSPLANE_BIN" not in os.environ:
        os.environ.setdefault("GOMAXPROCS", "1")
    if config.getoption("quick"):
        os.environ[QUICK] = "1"


def pytest_collection_modifyitems(items):
    ranks = {folder: rank for rank, folder in enumerate(_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(ranks)))
    gc.freeze()  # Or every full collection would go through all the modules and tests.


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and item.config.getoption("quick"):
        pytest.skip("--quick leaves out slow tests")


@pytest.fixture(scope="session", autouse=True)
def _safe_environment():
    with safe_environment():
        yield


@pytest.fixture(scope="session", autouse=True)
def _aws_models_are_read_once():
    """Each command that runs in this process has a session of its own, which would read them."""
    load = staticmethod(cache(JSONFileLoader().load_file))
    with mock.patch.object(JSONFileLoader, "load_file", load):
        yield


@pytest.fixture
def use_env(monkeypatch):
    """A function that sets environment variables until the test ends."""

    def use(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return use


@pytest.fixture(scope="session")
def dynalite():
    with emulators.run_dynalite() as server:
        yield server


@pytest.fixture(scope="session")
def moto():
    with emulators.run_moto() as server:
        yield server


@pytest.fixture(scope="session")
def azurite():
    with emulators.run_azurite() as server:
        yield server


@pytest.fixture(scope="session")
def kube():
    with run_kube() as server:
        yield server


@pytest.fixture
def table(dynalite, use_env):
    """An empty DynamoDB table. This process's environment points at it."""
    use_env(dynalite.env)
    return emulators.create_table(dynalite)


@pytest.fixture
def proxy(table, use_env):
    """A fault proxy in front of `table`. This process's environment points at the proxy."""
    with run_proxy(table.endpoint) as server:
        use_env(server.env)
        yield server
