"""The changes to a cluster that `release` and `uninstall` make. Each is safe to stop anywhere."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from enbr_adapters.cli.chosen_cluster import ChosenCluster
from enbr_adapters.concurrency import each
from enbr_adapters.executor import now
from enbr_adapters.kube.client import APPLY_PATCH, JSON_PATCH
from enbr_adapters.kube.errors import KubeConflictError, KubeError
from enbr_adapters.kube.revisions import Revisions
from enbr_core.admission.change import RELEASE_MANAGER
from enbr_core.admission.injection import removing_step
from enbr_core.cluster import release, uninstall
from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.tree import Forest

#: Time for what was under way to end, such as the adding of a step or a reconcile that has it.
_SETTLE_SECONDS = 1.5
_ROUNDS = 8
_STEP_RETURNS = "Something keeps putting the step back. Suspend GitOps for enbr, and try again."
#: What the API server answers if an object is gone, or is no longer as it was read.
_CHANGED = (404, 409, 422)


async def release_names(cluster: ChosenCluster, forest: Forest) -> list[str]:
    """Return why some could not be released. Nothing is forced, so a newer name is never undone."""

    async def co_own(item: ClusterObject) -> str:
        path, query = cluster.reader.path(item.ref), {"fieldManager": RELEASE_MANAGER}
        try:
            await cluster.client.request("PATCH", path, query, release.patch(item), APPLY_PATCH)
        except KubeError as error:
            if error.status not in _CHANGED:
                raise
            return f"{item.ref} changed since it was read, and was not released. Run this again."
        return ""

    return list(filter(None, await each(co_own, release.names_to_release(forest))))


async def take_steps_out(
    cluster: ChosenCluster, forest: Forest, objections: Callable[[Forest], list[str]]
) -> list[str]:
    """Release the names, and only then take the steps out. Return what is still wrong."""
    if failures := await release_names(cluster, forest):
        return failures
    await Revisions(cluster.client).unregister()
    # Until its step is gone, the function may restore, hold or report something else.
    for _ in range(_ROUNDS):
        await asyncio.sleep(_SETTLE_SECONDS)
        forest = await cluster.read()
        if problems := objections(forest) or await release_names(cluster, forest):
            return problems
        revisions = uninstall.injected_revisions(forest)
        xrs = list(uninstall.no_longer_protected(forest))
        if not (revisions or xrs):
            return []
        await each(partial(_remove_step, Revisions(cluster.client)), revisions)
        await each(partial(_mark_unprotected, cluster), xrs)
    # A condition that comes back is that of a function which has enbr built in.
    return [_STEP_RETURNS] if revisions else []


async def _remove_step(revisions: Revisions, name: str) -> None:
    if revision := await revisions.get(name):
        with suppress(KubeConflictError):  # The next look finds it again.
            await revisions.patch(revision, removing_step(revision))


async def _mark_unprotected(cluster: ChosenCluster, xr: ClusterObject) -> None:
    path = cluster.reader.path(xr.ref)
    try:
        patch = uninstall.unprotected_status(await cluster.client.request("GET", path), now())
        await cluster.client.request("PATCH", f"{path}/status", None, patch, JSON_PATCH)
    except KubeError as error:
        if error.status not in _CHANGED:  # The next look tells how it has changed.
            raise
