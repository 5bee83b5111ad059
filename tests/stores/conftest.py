import pytest

from enbr_adapters._stores.pool import Stores
from enbr_core._store_url import parse_store_url
from tests.support.proxy import run_proxy
from tests.support.stores import create_store_namespace


@pytest.fixture
async def stores():
    pool = Stores()
    yield pool
    await pool.close()


@pytest.fixture
def open_store(stores):
    """A function that opens a store by the text of its URL."""
    return lambda url, *args, **options: stores.open(parse_store_url(url), *args, **options)


@pytest.fixture
def namespace(kube, use_env):
    """An empty namespace. This process acts as a ServiceAccount with only the shipped RBAC."""
    created = create_store_namespace(kube)
    use_env({"KUBECONFIG": created.kubeconfig})
    return created


@pytest.fixture
def bucket(moto, use_env):
    """The name of an empty S3 bucket."""
    with run_proxy(moto.endpoint, atomic=True) as front:
        use_env(front.env)
        yield moto.create_bucket()


@pytest.fixture
def container(azurite, use_env):
    """The name of an empty Azure container."""
    use_env(azurite.env)
    return azurite.create_container()
