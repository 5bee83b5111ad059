"""`enbr drill`."""

from collections.abc import Sequence

import click
from attrs import evolve

from enbr_adapters.cli import ci_reports, reports
from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.drilling import list_records, read_unsealed
from enbr_adapters.cli.dumps import nothing_read, read_dump
from enbr_adapters.cli.options import function_option, recreatable_option, scope_option
from enbr_adapters.cli.printing import EXIT_UNSAFE, interruptible, say
from enbr_adapters.executor import now
from enbr_adapters.stores.limits import check_fits
from enbr_core.cluster.drill import Drill
from enbr_core.cluster.in_use import cluster_ids, creations_with_no_xr, runs_enbr
from enbr_core.cluster.inventory import Inventory
from enbr_core.cluster.limits import limits
from enbr_core.cluster.rebuilt_xr import Rebuild
from enbr_core.cluster.report import Node, is_safe
from enbr_core.cluster.targets import pair_targets
from enbr_core.model.decision import Outcome
from enbr_core.model.finding import Finding


@command("drill", many_ids=True, default_store="memory://")
@click.argument("dumps", metavar="[PATH]...", nargs=-1)
@click.option(
    "--target",
    "targets",
    metavar="PATH",
    multiple=True,
    help="`crossplane render` output of the composition to rebuild with.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "markdown", "junit"], case_sensitive=False),
    help="How to print the report. The default is text.",
)
@scope_option
@function_option
@recreatable_option
async def drill(
    ctx: Context,
    targets: Sequence[str],
    form: str | None,
    backup_scope: str | None,
    recreatable: Sequence[str],
) -> int:
    """Show what would happen if the cluster were lost.

    Reads `kubectl get -o yaml` or `crossplane render` output from files, folders or -, or with no
    PATH the live cluster. Without --store, it first backs that up into a scratch store. With
    --store, it reads the real one. It never writes to a store or a cluster. A cluster that has no
    enbr is judged as if the chart were installed with a sealing key.

    \b
    Examples:
      kubectl get composite,managed -A -o yaml --show-managed-fields | enbr drill -
      enbr drill --store dynamodb://external-name-backup --cluster-id prod
      enbr drill dump.yaml --target rendered.yaml --backup-scope all
      enbr drill dump.yaml --target rendered.yaml --format markdown >> "$GITHUB_STEP_SUMMARY"
    """
    if ctx.as_json and form not in (None, "json"):
        raise click.UsageError(f"Give --json or --format {form}, and not both.")
    forest = await ctx.forest()
    if not (forest.roots or forest.waiting_claims):
        raise nothing_read(forest, dump=bool(ctx.dumps))
    rendered = read_dump(targets, Inventory()) if targets else None
    renderings = pair_targets(forest, rendered) if rendered else {}

    setups, records = ctx.setups(forest, backup_scope, recreatable), None
    if ctx.choice.store.scheme == "memory":
        setups = evolve(setups, assumes_chart=not runs_enbr(forest, setups))
    else:
        ids = cluster_ids(forest, setups) | (cluster_ids(rendered, setups) if rendered else set())
        records = await list_records(ctx, ids)

    await read_unsealed(ctx, forest, setups)
    rebuild = Rebuild(setups, records, now(), bool(ctx.dumps), renderings)
    with interruptible():
        roots = list(Drill(forest, rebuild, check_fits).nodes())
    remarks = [*forest.gaps, *(rendered.gaps if rendered else ()), *limits(rebuild, forest)]
    if records and not ctx.dumps:  # A dump may be of only a part of the cluster.
        remarks += creations_with_no_xr(forest, setups, records)
    _print(roots, remarks, "json" if ctx.as_json else form, assumes_chart=setups.assumes_chart)
    return 0 if is_safe(roots, remarks) else EXIT_UNSAFE


def _print(
    roots: Sequence[Node], remarks: Sequence[Finding], form: str | None, *, assumes_chart: bool
) -> None:
    counts = reports.tally(roots, Outcome)
    verdict = reports.verdict(roots, remarks, counts)
    if assumes_chart:
        verdict += " This assumes that you install the chart with a sealing key."
    if form == "json":
        head = {
            "safe": is_safe(roots, remarks),
            "assumesChart": assumes_chart,
            "counts": counts,
            "remarks": reports.remarks_json(remarks),
        }
        reports.say_report(head, roots)
    elif form == "markdown":
        say(ci_reports.markdown(roots, remarks, verdict))
    elif form == "junit":
        say(ci_reports.junit(roots, remarks))
    else:
        for root in roots:
            reports.say_tree(root)
        say()
        reports.say_remarks(remarks)
        say(verdict)
