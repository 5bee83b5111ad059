"""A thin Kubernetes client that speaks plain JSON."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from cachetools import TTLCache

from enbr_adapters.kube import deep_json
from enbr_adapters.kube.connection import Connection, Reply, connect
from enbr_adapters.kube.errors import (
    KubeConflictError,
    KubeError,
    KubeForbiddenError,
    KubeNotFoundError,
    KubeTooLargeError,
)
from enbr_core.errors import InputError
from enbr_core.model.manifest import text_at

JSON = "application/json"
APPLY_PATCH = "application/apply-patch+yaml"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
#: As `accept`: only an object's metadata, or that of each object in a listing.
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

_VERBS = {"POST": "create", "PUT": "update"}
#: How long a request may wait in all, when the API server throttles it. A server's decision must
#: not grow old meanwhile. A command and a listing can sit out the longest Retry-After three times.
SHORT_PATIENCE, LONG_PATIENCE = 3.0, 100.0
_MAX_RETRY_AFTER = 32
#: A page can take forty times its size once it is parsed.
_PAGE_BYTES = 4 * 1024 * 1024


def resource_path(api_version: str, plural: str = "", name: str = "", namespace: str = "") -> str:
    """Return the path of an object, of a collection (no name) or of an API's index (no plural)."""
    segments = ["apis" if "/" in api_version else "api", *api_version.split("/", 1)]
    segments += ["namespaces", namespace] if namespace else []
    segments += [segment for segment in (plural, name) if segment]
    for segment in segments:
        # The server decodes a path before it splits it, so quoting alone would not do.
        if segment in ("", ".", "..") or "/" in segment or "%" in segment:
            raise InputError(f"{segment!r} is not a Kubernetes name. Check its spelling.")
    return "".join(f"/{quote(segment, safe=':', errors='replace')}" for segment in segments)


class KubeClient:
    """Connects on first use, to the cluster that kubectl would choose.

    That is `kubeconfig`, else `KUBECONFIG`, else `~/.kube/config`. In a pod, the ServiceAccount
    is used only if none of them chooses a context.
    """

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        *,
        timeout: float = 30,
        patience: float = SHORT_PATIENCE,
    ) -> None:
        self._source = (os.fspath(kubeconfig or ""), context or "")
        self._timeout, self._patience = timeout, patience
        #: By method and path, the time before which the API server wants no other attempt.
        self._throttled: TTLCache[tuple[str, str], float] = TTLCache(10_000, _MAX_RETRY_AFTER)
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> "KubeClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> dict[str, Any]:
        """Send `body` as JSON and return the reply. Every failure is a `KubeError`."""
        if not deep_json.is_whole(body):
            raise KubeError(
                f"{path} is nested more than {deep_json.MAX_DEPTH} levels deep, so enbr has not "
                "read all of it, and does not write it back. Apply it yourself."
            )
        headers = {"Content-Type": content_type, "Accept": accept}
        reply = await self._send(method, path, query, headers, body, self._patience)
        return _checked(method, path, reply)

    async def patch(self, path: str, patch: object, manager: str) -> dict[str, Any]:
        """Send a merge patch, or a list as a JSON patch. A test that fails is a conflict."""
        kind = JSON_PATCH if isinstance(patch, list) else MERGE_PATCH
        try:
            return await self.request("PATCH", path, {"fieldManager": manager}, patch, kind)
        except KubeError as error:
            # An object that is not valid gets the same status, but with its name.
            if error.status == 422 and not text_at(error.body, "details", "name"):
                raise KubeConflictError(f"{path} has changed.", error.status, error.body) from error
            raise

    async def items(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        accept: str = JSON,
        page_size: int = 500,
    ) -> AsyncIterator[dict[str, Any]]:
        """Yield a collection's objects, each with `apiVersion` and `kind`."""
        async for page in self.pages(path, query, accept, page_size):
            for item in page:
                yield item

    async def pages(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        accept: str = JSON,
        page_size: int = 500,
    ) -> AsyncIterator[list[dict[str, Any]]]:
        """As `items`. Pages of large objects are shorter, so that each fits in memory."""
        asked, limit = dict(query or {}), page_size
        while True:
            try:
                page, size = await self._page(path, asked, accept, limit)
            except KubeTooLargeError:
                limit = max(1, limit // 8)
                continue
            limit = min(2 * limit, page_size) if size < _PAGE_BYTES // 3 else limit
            for item in page.get("items") or ():
                item.setdefault("apiVersion", text_at(page, "apiVersion"))
                item.setdefault("kind", text_at(page, "kind").removesuffix("List"))
            yield page.get("items") or []
            asked["continue"] = text_at(page, "metadata", "continue")
            if not asked["continue"]:
                return

    async def close(self) -> None:
        """Close the connections."""
        connection, self._connection = self._connection, None
        if connection is not None:
            await connection.close()

    async def connect(self) -> Connection:
        """Load the configuration, if that has not been done. The server is not contacted."""
        async with self._connecting:
            if self._connection is None:
                self._connection = await connect(*self._source)
            return self._connection

    async def _page(
        self, path: str, query: Mapping[str, str], accept: str, limit: int
    ) -> tuple[dict[str, Any], int]:
        """Return a page of a listing, and its size in bytes."""
        asked, headers = {"limit": str(limit), **query}, {"Content-Type": JSON, "Accept": accept}
        room = _PAGE_BYTES if limit > 1 else sys.maxsize
        reply = await self._send("GET", path, asked, headers, None, LONG_PATIENCE, room)
        try:
            return _checked("GET", path, reply), len(reply.content)
        except KubeError as error:
            # After etcd compacts, the server offers to go on from a newer snapshot.
            if error.status != 410 or not text_at(error.body, "metadata", "continue"):
                raise
            return error.body, _PAGE_BYTES

    async def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        headers: Mapping[str, str],
        body: object,
        patience: float,
        max_bytes: int = sys.maxsize,
    ) -> Reply:
        """Obey Retry-After. If that is beyond `patience`, fail now, and until it has passed."""
        connection, headers = await self.connect(), {**headers, "User-Agent": "enbr"}
        give_up = time.monotonic() + patience
        while True:
            not_before = self._throttled.get((method, path), 0.0)
            if (wait := not_before - time.monotonic()) > 0:
                if not_before > give_up:
                    raise KubeError(
                        f"Kubernetes is throttling {method} {path}, and asks for a pause of "
                        f"{wait:.0f} s. Try again then, or check the load on its API server.",
                        429,
                    )
                await asyncio.sleep(wait)
            reply = await connection.send(
                method, path, query, headers, body, self._timeout, max_bytes
            )
            if reply.status != 429:
                return reply
            pause = min(reply.retry_after or 1, _MAX_RETRY_AFTER)
            self._throttled[method, path] = time.monotonic() + pause


def _checked(method: str, path: str, reply: Reply) -> dict[str, Any]:
    body = _json_object(reply.content)
    if body is None or reply.status >= 300:
        raise _refusal(method, path, reply.status, body or {})
    return body


def _json_object(data: bytes) -> dict[str, Any] | None:
    with suppress(ValueError):
        if isinstance(value := deep_json.loads(data), dict):
            return value
    return None


def _refusal(method: str, path: str, status: int, body: dict[str, Any]) -> KubeError:
    detail = " ".join(
        str(body.get("message") or "the reply does not come from a Kubernetes API server").split()
    )[:600]
    message = f"Kubernetes answered {method} {path} with {status}: {detail.rstrip('.')}."
    if status == 401:
        message += " Log in again, or renew the token."
    if status != 403:
        kind = {404: KubeNotFoundError, 409: KubeConflictError}.get(status, KubeError)
        return kind(message, status, body)
    group, namespace, resource, named = _target(path)
    verb = "list" if method == "GET" and resource and not named else _VERBS.get(method, method)
    if " cannot " in detail:
        message += f" Grant {verb.lower()} on {resource or path} with a Role or ClusterRole."
    error = KubeForbiddenError(message, status, body)
    error.verb, error.resource = verb.lower(), resource
    error.group, error.namespace = group, namespace
    return error


def _target(path: str) -> tuple[str, str, str, bool]:
    """Return a path's group, namespace and resource as RBAC sees them, and if it has a name."""
    root, *rest = path.strip("/").split("/")
    group = rest.pop(0) if root == "apis" and rest else ""
    rest, namespace = rest[1:], ""
    if len(rest) > 2 and rest[0] == "namespaces":
        namespace, rest = rest[1], rest[2:]
    return group, namespace, "/".join(rest[:1] + rest[2:3]), len(rest) > 1
