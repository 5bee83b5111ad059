"""Every store under the shipped contract."""

import asyncio

import pytest

from enbr_core.testing._contract import StoreContract


class Contract(StoreContract):
    gather = staticmethod(asyncio.gather)


class TestMemory(Contract):
    @pytest.fixture
    async def store(self, open_store):
        return await open_store("memory://")


class TestSqlite(Contract):
    @pytest.fixture
    async def store(self, open_store, tmp_path):
        return await open_store(f"sqlite://{tmp_path}/enbr.db")


class TestDynamoDb(Contract):
    @pytest.fixture
    async def store(self, open_store, table):
        return await open_store(table.url)
