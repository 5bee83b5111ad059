"""The cluster, as the webhook's decisions read and change it."""

import asyncio
from typing import Any

from enbr_adapters.kube.client import APPLY_PATCH, KubeClient, resource_path
from enbr_adapters.kube.discovery import ApiResource, Discovery
from enbr_adapters.kube.errors import KubeError, KubeNotFoundError
from enbr_core.admission.calls import (
    ApplyObject,
    DeleteObject,
    KindInfo,
    PatchObject,
    ReadObject,
    WriteSecret,
)
from enbr_core.admission.change import MANAGER
from enbr_core.admission.claims import claimed_kind
from enbr_core.errors import ConflictError, InputError
from enbr_core.model.ref import Ref
from enbr_core.model.xrd import XRD_KIND

_CATEGORIES = frozenset({"managed", "composite", "claim"})
#: An XRD holds whole schemas.
_XRDS_PER_PAGE = 20
_WHY_NOT_WRITTEN = {
    403: "Check the webhook's role, the namespace's quota and your admission policies.",
    404: "Create its namespace.",
    409: "It has just changed, and is tried again.",
    422: "Check its name and its keys, and that it is not immutable.",
}


class LiveCluster:
    """Objects are always read afresh. Kinds are remembered until one is missed, or a sweep."""

    def __init__(self, client: KubeClient) -> None:
        self.client = client
        self._discovery = Discovery(client)
        self._kinds: dict[tuple[str, str], ApiResource] = {}
        self._claims: dict[tuple[str, str], tuple[str, str]] = {}
        self._listing_xrds = asyncio.Lock()

    async def crossplane_kinds(self) -> list[ApiResource]:
        """Discover all kinds again, and return those of managed resources, XRs and claims."""
        discovery = Discovery(self.client)
        served = await discovery.resources()
        known = {each.api_version for each in self._kinds.values() if "managed" in each.categories}
        for version in known & discovery.unavailable.keys():
            raise discovery.unavailable[version]
        self._discovery, self._claims = discovery, {}
        self._kinds = {(each.group, each.kind): each for each in served}
        return [each for each in served if not _CATEGORIES.isdisjoint(each.categories)]

    async def describe(self, group: str, kind: str) -> KindInfo | None:
        found = await self.kind(group, kind)
        return KindInfo(found.api_version, found.namespaced, found.categories) if found else None

    async def read(self, call: ReadObject) -> dict[str, Any] | None:
        ref = call.ref
        kind = await self.kind(ref.group, ref.kind)
        if kind is None or (kind.namespaced and not ref.namespace):
            return None
        try:
            if call.api_version not in ("", kind.api_version):
                kind = await self._discovery.by_kind(call.api_version, ref.kind) or kind
            return await self.client.request("GET", kind.path(ref.namespace, ref.name))
        except InputError:
            return None  # No object can have such a name.
        except KubeNotFoundError as error:
            if error.body.get("details", {}).get("name"):
                return None
            # It is the version that is gone, which says nothing about the object.
            self._discovery, self._kinds = Discovery(self.client), {}
            raise

    async def patch(self, call: PatchObject) -> None:
        kind = await self.kind(call.ref.group, call.ref.kind)
        if kind is None or kind.api_version != call.api_version:
            raise ConflictError("The versions of its kind have changed.")
        path = kind.path(call.ref.namespace, call.ref.name)
        try:
            await self.client.patch(path, call.patch, MANAGER)
        except KubeNotFoundError as error:
            raise ConflictError("It has been deleted.") from error

    async def renew(self, call: DeleteObject | ApplyObject) -> None:
        ref = call.ref if isinstance(call, DeleteObject) else Ref.of(call.manifest)
        if (kind := await self.kind(ref.group, ref.kind)) is None:
            raise ConflictError("Its kind is no longer served.")
        path = kind.path(ref.namespace, ref.name)
        try:
            if isinstance(call, DeleteObject):
                await self.client.request("DELETE", path, None, call.options)
            else:
                query = {"fieldManager": call.manager}
                await self.client.request("PATCH", path, query, call.manifest, APPLY_PATCH)
        except KubeNotFoundError as error:
            raise ConflictError("It has been deleted.") from error

    async def read_secret(self, ref: Ref) -> dict[str, Any] | None:
        try:
            path = resource_path("v1", "secrets", ref.name, ref.namespace)
            return await self.client.request("GET", path)
        except (InputError, KubeNotFoundError):
            return None

    async def write_secret(self, call: WriteSecret) -> None:
        path = resource_path(
            "v1", "secrets", call.ref.name if call.exists else "", call.ref.namespace
        )
        try:
            if call.exists:
                await self.client.patch(path, call.manifest, MANAGER)
            else:
                await self.client.request("POST", path, {"fieldManager": MANAGER}, call.manifest)
        except KubeError as error:
            # Its message may come from another webhook, and quote the values.
            why = _WHY_NOT_WRITTEN.get(error.status, "Check the API server's audit log.")
            raise KubeError(f"The API server answered with {error.status}. {why}") from None

    async def claimed(self, group: str, claim_kind: str) -> tuple[str, str] | None:
        async with self._listing_xrds:
            if (group, claim_kind) not in self._claims and (xrds := await self.kind(*XRD_KIND)):
                listing = self.client.items(xrds.path(), page_size=_XRDS_PER_PAGE)
                self._claims = {k: v async for xrd in listing for k, v in claimed_kind(xrd).items()}
            return self._claims.get((group, claim_kind))

    async def kind(self, group: str, kind: str) -> ApiResource | None:
        if found := self._kinds.get((group, kind)):
            return found
        served = await Discovery(self.client).resources(group)
        self._kinds |= {(group, each.kind): each for each in served}
        return self._kinds.get((group, kind))
