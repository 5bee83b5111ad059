"""Opens stores by URL, and owns the clients that they share."""

import os

from cachetools import LRUCache

from enbr_adapters.aws.clients import AwsClients
from enbr_adapters.aws.credentials import parse_credentials
from enbr_adapters.kube.client import SHORT_PATIENCE, KubeClient
from enbr_adapters.stores.configmap import Batches, ConfigMapStore
from enbr_adapters.stores.dynamodb import DynamoDbStore
from enbr_adapters.stores.memory import MemoryStore
from enbr_adapters.stores.object_bucket import Bucket
from enbr_adapters.stores.objects import ObjectStore
from enbr_adapters.stores.sqlite import SqliteStore
from enbr_core.errors import InputError
from enbr_core.ports import Store
from enbr_core.settings.store_url import StoreUrl

#: An annotation can name a table, so there may be any number of stores.
_MAX_STORES = 64
_KUBE_SECONDS = 10


class Stores:
    """A bounded cache of stores. A store stays usable after it has left the cache.

    `kubeconfig` and `context` choose the cluster of the Lease and of `configmap://` stores.
    `patience` is as for `KubeClient`.
    """

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        patience: float = SHORT_PATIENCE,
    ) -> None:
        self.aws = AwsClients()
        self.kube = KubeClient(kubeconfig, context, timeout=_KUBE_SECONDS, patience=patience)
        self._batches = Batches(self.kube)
        self._memory = MemoryStore()
        self._open: LRUCache[tuple[StoreUrl, bytes | None, bool], Store] = LRUCache(_MAX_STORES)

    async def open(
        self, url: StoreUrl, credentials: bytes | None = None, *, create: bool = True
    ) -> Store:
        """Return the store at `url`, without contacting it.

        `credentials` is the content of the step's AWS credential. `create` lets SQLite make its
        file; no table, bucket or namespace is ever created.
        """
        key = (url, credentials if url.scheme in ("dynamodb", "s3") else None, create)
        if key not in self._open:
            self._open[key] = self._build(*key)
        return self._open[key]

    async def close(self) -> None:
        """Close every connection."""
        self._open.clear()
        await self._batches.close()
        await self.aws.close()

    def _build(self, url: StoreUrl, credentials: bytes | None, create: bool) -> Store:
        keys = parse_credentials(credentials or b"")
        match url.scheme:
            case "dynamodb":
                return DynamoDbStore(self.aws, url.name, url.region, keys)
            case "s3" | "gs" | "az":
                return ObjectStore(Bucket(url, self.aws, keys))
            case "configmap":
                return ConfigMapStore(self._batches, url.name)
            case "sqlite":
                return SqliteStore(url.path, create=create)
            case "memory":
                return self._memory
        raise InputError("The store is `none`, which holds no records. Name a store's URL.")
