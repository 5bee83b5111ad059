"""What `drill`, `status` and `release` share: a drill against the real store."""

from collections.abc import Iterable

from enbr_adapters.cli.context import Context
from enbr_adapters.executor import now
from enbr_adapters.kube.secrets import read_secrets
from enbr_adapters.stores.limits import check_fits
from enbr_core.cluster.drill import Drill
from enbr_core.cluster.in_use import cluster_ids
from enbr_core.cluster.rebuilt_xr import Rebuild
from enbr_core.cluster.report import Node
from enbr_core.cluster.setup import Setups
from enbr_core.cluster.status import as_status
from enbr_core.cluster.tree import Forest
from enbr_core.planner.records import Records


async def list_records(ctx: Context, ids: Iterable[str]) -> dict[str, Records]:
    """One listing for each cluster id."""
    return {name: await ctx.records(cluster_id=name) for name in sorted(ids)}


async def read_unsealed(ctx: Context, forest: Forest, setups: Setups) -> None:
    """Without sealing, only the Secrets themselves show what a resource owns."""
    if not (ctx.dumps or (setups.webhook and setups.webhook.seals)):
        await read_secrets(ctx.cluster.client, forest)


async def status_of(ctx: Context, forest: Forest, setups: Setups) -> list[Node]:
    """Drill a live cluster against the real store, and word the result as `status` does."""
    records = await list_records(ctx, cluster_ids(forest, setups))
    return as_status(Drill(forest, Rebuild(setups, records, now()), check_fits).nodes())
