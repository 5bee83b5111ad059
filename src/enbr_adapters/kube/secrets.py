"""Reading the Secrets that a cluster's managed resources name, for a report."""

from collections import defaultdict
from contextlib import suppress

from enbr_adapters.concurrency import each
from enbr_adapters.kube.client import KubeClient, resource_path
from enbr_adapters.kube.errors import KubeError, KubeNotFoundError
from enbr_core.cluster.tree import Forest
from enbr_core.errors import InputError
from enbr_core.model.ref import Ref
from enbr_core.model.secrets import CONNECTION, CONNECTION_TYPE

_AT_ONCE = 8
#: With more connection Secrets than this in a namespace, one listing takes the place of a GET each.
_FEW = 10
_PAGE = 100


async def read_secrets(client: KubeClient, forest: Forest) -> None:
    """Fill `forest.platform.secrets`. One that cannot be read is left out, and a report says so."""
    secrets, connections = forest.platform.secrets, defaultdict(set)
    uses = [
        use for tree in forest.trees() for item in tree.resources.values() for use in item.secrets
    ]
    for use in uses:
        if use.role == CONNECTION:
            connections[use.ref.namespace].add(use.ref)

    async def list_in(namespace: str) -> None:
        with suppress(KubeError, InputError):
            path = resource_path("v1", "secrets", namespace=namespace)
            query = {"fieldSelector": f"type={CONNECTION_TYPE}"}
            async for body in client.items(path, query, page_size=_PAGE):
                if (ref := Ref.of(body)) in connections[namespace]:
                    secrets.add_live(ref, body)

    async def get(ref: Ref) -> None:
        with suppress(KubeError):
            try:
                path = resource_path("v1", "secrets", ref.name, ref.namespace)
                secrets.add_live(ref, await client.request("GET", path))
            except (InputError, KubeNotFoundError):
                secrets.add_live(ref, None)

    await each(list_in, [name for name, refs in connections.items() if len(refs) > _FEW], _AT_ONCE)
    await each(get, {use.ref for use in uses} - secrets.read.keys(), _AT_ONCE)
