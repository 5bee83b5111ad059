"""The four calls that the ConfigMap store makes, in one namespace."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cachetools import LRUCache

from enbr_adapters.kube.client import METADATA, KubeClient, resource_path
from enbr_adapters.kube.errors import (
    KubeConflictError,
    KubeError,
    KubeForbiddenError,
    KubeNotFoundError,
)
from enbr_core.errors import AccessDeniedError, StoreError

#: On every ConfigMap that we write, so that one selector saves the whole store.
LABEL = "externalname.fn.crossplane.io/store"

#: How many ConfigMaps are kept, at up to 1 MiB each.
_KEPT = 24

ConfigMap = dict[str, Any]


class OutdatedError(Exception):
    """Another process wrote since the snapshot was read, or we did and the reply was lost."""


class ConfigMaps:
    """The ConfigMaps of a namespace.

    Those last read or written are kept. One is used again only when the API server has just
    confirmed that its version is still the current one, so every read is fresh.
    """

    def __init__(self, client: KubeClient, namespace: str) -> None:
        self._client = client
        self.namespace = namespace
        self._kept: LRUCache[str, ConfigMap] = LRUCache(_KEPT)
        self._parsed: LRUCache[str, tuple[str, object]] = LRUCache(_KEPT)

    async def get(self, name: str) -> ConfigMap | None:
        """Return a ConfigMap, or None if the namespace is there and lacks it."""
        with self._explaining():
            with suppress(KubeNotFoundError):
                return await self._current(name)
            path = resource_path("v1", "namespaces", self.namespace)
            if (await self._client.request("GET", path))["metadata"].get("deletionTimestamp"):
                raise StoreError(
                    f"The store's namespace {self.namespace} is being deleted. Use another store."
                )
        return None

    async def save(self, configmap: ConfigMap) -> ConfigMap:
        """Update a ConfigMap that was read, or create one, or raise `OutdatedError`."""
        metadata = configmap["metadata"]
        metadata.setdefault("labels", {})[LABEL] = "true"
        method, name = ("PUT", metadata["name"]) if "resourceVersion" in metadata else ("POST", "")
        with self._explaining():
            try:
                saved = await self._client.request(method, self._path(name), body=configmap)
                return self._keep(saved)
            except KubeError as error:
                if isinstance(error, KubeConflictError) or (name and error.status == 404):
                    raise OutdatedError from error
                raise

    async def discard(self, name: str, uid: str | None = None) -> None:
        """Try to delete a ConfigMap that nothing refers to. A leftover does no harm."""
        self._kept.pop(name, None)
        with suppress(KubeError):
            options = {"preconditions": {"uid": uid}} if uid else None
            await self._client.request("DELETE", self._path(name), body=options)

    def parse(self, name: str, value: str) -> object:
        """Return the JSON in a value of a ConfigMap. It is shared, so it must not be edited."""
        if name not in self._parsed or self._parsed[name][0] != value:
            self._parsed[name] = (value, json.loads(value))
        return self._parsed[name][1]

    async def _current(self, name: str) -> ConfigMap:
        if kept := self._kept.get(name):
            latest = await self._client.request("GET", self._path(name), accept=METADATA)
            kept = self._kept.get(name, kept)
            if _version(latest) == _version(kept):
                return self._keep(kept)
        return self._keep(await self._client.request("GET", self._path(name)))

    def _keep(self, configmap: ConfigMap) -> ConfigMap:
        """Return a copy, which the caller may edit."""
        metadata = configmap["metadata"]
        metadata.pop("managedFields", None)
        self._kept[metadata["name"]] = configmap
        return configmap | {
            "metadata": copy.deepcopy(metadata),
            "data": {**configmap.get("data", {})},
        }

    def _path(self, name: str) -> str:
        return resource_path("v1", "configmaps", name, self.namespace)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except KubeNotFoundError as error:
            raise StoreError(
                f"The store's namespace {self.namespace} does not exist. "
                "Check its spelling, or create it."
            ) from error
        except KubeForbiddenError as error:
            raise AccessDeniedError(
                f"{error} Check the spelling of the store's namespace, {self.namespace}, "
                "and that the Role of deploy/rbac-configmap.yaml is bound there."
            ) from error


def _version(configmap: ConfigMap) -> tuple[str, str]:
    return configmap["metadata"]["uid"], configmap["metadata"]["resourceVersion"]
