import pytest

from enbr_adapters._stores.pool import Stores
from enbr_core._store_url import parse_store_url


@pytest.fixture
async def stores():
    pool = Stores()
    yield pool
    await pool.close()


@pytest.fixture
def open_store(stores):
    """A function that opens a store by the text of its URL."""
    return lambda url, *args, **options: stores.open(parse_store_url(url), *args, **options)
