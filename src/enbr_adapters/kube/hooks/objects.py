"""Reading and patching the metadata of live objects. Their content is never fetched."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from attrs import frozen

from enbr_adapters.kube.client import JSON, MERGE_PATCH, METADATA, METADATA_LIST, KubeClient
from enbr_adapters.kube.discovery import ApiResource
from enbr_core.hooks import Target

_METADATA = f"{METADATA},{JSON}"


@frozen
class Live:
    """An object as last seen."""

    resource: ApiResource
    target: Target
    uid: str
    revision: str

    @property
    def key(self) -> str:
        """The same in every version of the type."""
        return f"{self.resource}/{self.target.namespace}/{self.target.name}"

    @property
    def path(self) -> str:
        return self.resource.path(self.target.namespace, self.target.name)


async def list_objects(
    client: KubeClient, resource: ApiResource, namespace: str, selector: str
) -> AsyncIterator[Live]:
    query = {"labelSelector": selector} if selector else {}
    async for item in client.items(resource.path(namespace), query, f"{METADATA_LIST},{JSON}"):
        yield _live(resource, item)


async def reread(client: KubeClient, live: Live) -> Live:
    return _live(live.resource, await client.request("GET", live.path, accept=_METADATA))


async def patch(client: KubeClient, live: Live, field: str, edits: Mapping[str, Any]) -> Live:
    """Change just these keys, provided that the object is still as last seen."""
    body = {"metadata": {"resourceVersion": live.revision, field: dict(edits)}}
    reply = await client.request("PATCH", live.path, None, body, MERGE_PATCH, _METADATA)
    return _live(live.resource, reply)


async def try_patch(client: KubeClient, live: Live) -> None:
    """Raise what an empty patch would, without making one."""
    await client.request(
        "PATCH", live.path, {"dryRun": "All"}, {"metadata": {}}, MERGE_PATCH, _METADATA
    )


def _live(resource: ApiResource, item: Mapping[str, Any]) -> Live:
    metadata = item["metadata"]
    target = Target(
        resource.api_version,
        resource.kind,
        metadata.get("namespace", ""),
        metadata["name"],
        metadata.get("labels") or {},
        metadata.get("annotations") or {},
    )
    return Live(resource, target, metadata.get("uid", ""), metadata.get("resourceVersion", ""))
