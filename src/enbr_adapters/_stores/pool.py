"""Opens stores by URL, and owns the clients that they share."""

import asyncio
import importlib

from enbr_adapters._aws.clients import AwsClients
from enbr_adapters._aws.credentials import parse_credentials
from enbr_adapters._stores.memory import MemoryStore
from enbr_core._errors import InputError
from enbr_core._ports import Store
from enbr_core._store_url import StoreUrl

_MAX_STORES = 64
_MODULES = {"sqlite": "sqlite", "dynamodb": "dynamodb"}


class Stores:
    """A bounded cache of stores. A store stays usable after it has left the cache."""

    def __init__(self) -> None:
        self.aws = AwsClients()
        self._memory = MemoryStore()
        self._open: dict[tuple[StoreUrl, bytes | None, bool], Store] = {}

    async def open(
        self, url: StoreUrl, credentials: bytes | None = None, *, create: bool = True
    ) -> Store:
        """Return the store at `url`, without contacting it.

        `credentials` is the content of the step's AWS credential. `create` lets SQLite make its
        file; no other store is ever created.
        """
        if url.scheme == "none":
            raise InputError("The store is `none`, which holds no records. Name a store's URL.")
        if url.scheme == "memory":
            return self._memory
        key = (url, credentials if url.scheme in ("dynamodb", "s3") else None, create)
        if key not in self._open:
            # Importing a store's libraries would stall every other request.
            await asyncio.to_thread(
                importlib.import_module, f"{__package__}.{_MODULES[url.scheme]}"
            )
        store = self._open[key] = self._open.pop(key, None) or self._build(*key)
        if len(self._open) > _MAX_STORES:
            del self._open[next(iter(self._open))]
        return store

    async def close(self) -> None:
        """Close every connection."""
        self._open.clear()
        await self.aws.close()

    def _build(self, url: StoreUrl, credentials: bytes | None, create: bool) -> Store:
        keys = None if credentials is None else parse_credentials(credentials)
        if url.scheme == "sqlite":
            from enbr_adapters._stores.sqlite import SqliteStore

            return SqliteStore(url.path, create=create)
        from enbr_adapters._stores.dynamodb import DynamoDbStore

        return DynamoDbStore(self.aws, url.name, url.region, keys)
