"""The live cluster that a command works on."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from enbr_adapters.concurrency import each
from enbr_adapters.executor import now
from enbr_adapters.kube.client import LONG_PATIENCE, MERGE_PATCH, KubeClient
from enbr_adapters.kube.cluster import ClusterReader
from enbr_adapters.kube.errors import KubeError, KubeForbiddenError
from enbr_adapters.kube.identity import cluster_uid
from enbr_adapters.kube.kubeconfig import kubeconfig_paths
from enbr_core.cluster.inventory import Inventory
from enbr_core.cluster.pipelines import Platform
from enbr_core.cluster.tree import Forest
from enbr_core.errors import InputError
from enbr_core.model.annotations import POKED
from enbr_core.model.ref import Ref
from enbr_core.model.role import AUTO


class ChosenCluster:
    """The cluster that kubectl would reach. It is contacted only when something is asked of it.

    `functions` are as for `--function`.
    """

    def __init__(
        self, kubeconfig: str | None, context: str | None, functions: Sequence[str] = ()
    ) -> None:
        self.kubeconfig, self.context = kubeconfig, context
        self.client = KubeClient(kubeconfig, context, patience=LONG_PATIENCE)
        #: Of the latest reading. It knows the API path of each object that was read.
        self.reader = ClusterReader(self.client)
        self._functions = tuple(functions)
        self._platform: Platform | None = None

    @property
    def is_configured(self) -> bool:
        """Whether there is such a cluster, whether or not it answers."""
        if self.kubeconfig or self.context or os.environ.get("KUBERNETES_SERVICE_HOST"):
            return True
        listed = filter(None, kubeconfig_paths("").split(os.pathsep))
        files = [Path(path).expanduser() for path in listed if path != os.devnull]
        # A KUBECONFIG that names a missing file is a mistake, and not a wish to skip the checks.
        return bool(files and os.environ.get("KUBECONFIG")) or any(map(os.path.exists, files))

    async def read(self, inventory: Inventory | None = None, *, only_xrs: bool = False) -> Forest:
        """Read the cluster afresh."""
        self.reader = ClusterReader(self.client, inventory=inventory or Inventory())
        forest = await self.reader.read(only_xrs=only_xrs)
        self._platform = forest.platform
        return forest

    async def poke(self, refs: Iterable[Ref]) -> None:
        """Have enbr look at objects now. If that fails, it does so a little later anyway."""
        patch = {"metadata": {"annotations": {POKED: now()}}}

        async def annotate(ref: Ref) -> None:
            with suppress(KubeError):
                await self.client.request("PATCH", self.reader.path(ref), None, patch, MERGE_PATCH)

        await each(annotate, refs)

    async def deployed_id(self) -> str:
        """The control plane id that its enbr is deployed with, which may be `auto` or empty."""
        if self._platform is None:
            self.reader = ClusterReader(self.client)
            self._platform = await self.reader.read_deployment()
        return self._platform.control_plane_id(self._functions)

    async def control_plane_id(self) -> str:
        """The id that its enbr is deployed with or, failing that, the UID of kube-system."""
        if (deployed := await self.deployed_id()) not in ("", AUTO):
            return deployed
        try:
            return await cluster_uid(self.client)
        except KubeForbiddenError as error:
            raise InputError(
                f"enbr cannot tell which control plane this cluster is. {error} Allow `get` on the "
                "namespace kube-system, or give the id with --control-plane-id."
            ) from error
