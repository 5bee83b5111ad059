"""`enbr status`."""

from collections.abc import Sequence

from enbr_adapters.cli import reports
from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.drilling import list_records, read_unsealed, status_of
from enbr_adapters.cli.options import function_option, recreatable_option, scope_option
from enbr_adapters.cli.printing import EXIT_UNSAFE, one_line, say, say_table
from enbr_adapters.cli.sealing_keys import check_cluster_key
from enbr_adapters.executor import now
from enbr_core.cluster import in_use
from enbr_core.cluster.outlived import outlived_holds
from enbr_core.cluster.remarks import EMPTY_CLUSTER
from enbr_core.cluster.report import Node, is_safe
from enbr_core.cluster.status import Protection
from enbr_core.model.role import Role


@command("status", needs_cluster=True, many_ids=True)
@scope_option
@function_option
@recreatable_option
async def status(ctx: Context, backup_scope: str | None, recreatable: Sequence[str]) -> int:
    """Show how much of a live cluster is protected.

    Gives the drill's verdict on every XR and managed resource, against the real store.
    Without --store, it reads the function's store, or else the webhook's. It changes nothing.

    \b
    Examples:
      enbr status
      enbr status --store dynamodb://external-name-backup --cluster-id prod --json
    """
    forest = await ctx.forest()
    setups = ctx.setups(forest, backup_scope, recreatable)
    await read_unsealed(ctx, forest, setups)
    roots = await status_of(ctx, forest, setups)
    listings = await list_records(ctx, in_use.cluster_ids(forest, setups))
    unused, awaits_xrs = in_use.records_with_no_xr(forest, setups, listings)
    roles = [await ctx.role(name) for name in sorted(in_use.functions_cluster_ids(forest, setups))]

    remarks = [*forest.gaps, *(finding for each in roles for finding in each.if_not_active())]
    active = [each.cluster_id for each in roles if each.role is Role.ACTIVE]
    remarks += outlived_holds(forest, setups, listings, active, now())
    remarks += in_use.creations_with_no_xr(forest, setups, listings)
    remarks += forest.platform.providers.warnings()
    stored = (item for records in listings.values() for item in records)
    remarks += await check_cluster_key(ctx.cluster.client, setups, stored)
    if awaits_xrs or not forest.roots:
        remarks.append(EMPTY_CLUSTER)
    safe, counts = is_safe(roots, remarks), reports.tally(roots, Protection)
    if ctx.as_json:
        head = {
            "store": str(ctx.choice.store),
            "safe": safe,
            "roles": [reports.role_json(each) for each in roles],
            "counts": counts,
            "recordsWithNoXR": [{"clusterId": name, "key": key} for name, key in unused],
            "remarks": reports.remarks_json(remarks),
        }
        reports.say_report(head, roots)
    else:
        _say_roots(roots)
        too_early = any(r.unsafe for r in remarks) or any(in_use.reasons_to_wait(forest, setups))
        _say_unused(unused, too_early=too_early)
        say()
        for each in roles:
            say(one_line(str(each)))
        reports.say_remarks(remarks)
        say(reports.verdict(roots, remarks, counts))
        ctx.suggest("drill")
    return 0 if safe else EXIT_UNSAFE


def _say_roots(roots: Sequence[Node]) -> None:
    rows = []
    for root in roots:
        name = root.record or "/".join(filter(None, (root.namespace, root.name)))
        misleads = root.state == Protection.PROTECTED and not root.safe
        state = f"{root.state}, but see below" if misleads else root.state
        rows.append((root.kind, name, state, reports.in_words(reports.tally([root], Protection))))
    say_table(("KIND", "KEY", "STATE", "RESOURCES"), rows)
    for root in filter(reports.has_risk, roots):
        say()
        reports.say_tree(root, only_risks=True)


def _say_unused(unused: Sequence[tuple[str, str]], *, too_early: bool) -> None:
    if not unused:
        return
    advice = "If they are gone for good, `enbr prune` removes them"
    if too_early:
        advice = "Keep them, since a recovery may still need them"
    say(f"\nThese records have no XR. {advice}:")
    for cluster_id, key in unused:
        say(one_line(f"  {key} (cluster id {cluster_id})"))
