import pytest

from tests.support.function import run_function


@pytest.fixture(scope="session")
def plain():
    """A server with no settings of its own, and no store within reach."""
    with run_function() as server:
        yield server


@pytest.fixture
def given(table):
    return {"enabled": True, "clusterId": "prod", "store": table.url}


@pytest.fixture
def server(proxy):
    """A server of its own, which reaches `table` through `proxy`."""
    with run_function() as running:
        yield running
