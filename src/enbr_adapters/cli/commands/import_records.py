"""`enbr import`."""

import click

from enbr_adapters.cli.changing import make_changes, report
from enbr_adapters.cli.choosing import is_missing_file
from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.printing import interruptible, note, warn
from enbr_adapters.executor import now
from enbr_adapters.files.export_format import Header, read_export
from enbr_adapters.files.streams import open_input, source_name
from enbr_adapters.stores.limits import check_fits
from enbr_core.errors import InputError
from enbr_core.record_edits.change import ChangeSet, plan_note, plan_warning
from enbr_core.record_edits.importing import Export, plan_import


@command("import", changes=True, creates_store=True)
@click.argument("file")
@click.option("--overwrite", is_flag=True, help="Let the file win where the store differs.")
async def import_records(ctx: Context, file: str, overwrite: bool) -> int:
    """Write an export into a store. FILE may be - for standard input.

    The whole file is checked first. Each item is new, changed or untouched. A changed record is
    skipped, with exit code 3, unless --overwrite is given; the names that it replaces then go to
    history.

    \b
    Examples:
      enbr import prod-monday.jsonl --store s3://backups/enbr --cluster-id prod --dry-run
      gunzip -c prod-monday.jsonl.gz | enbr import - --cluster-id prod --overwrite --yes
    """
    header, export = _read(file)
    await ctx.store()
    if not ctx.choice.cluster_id_is_given and header.cluster_id != ctx.cluster_id:
        raise InputError(
            f"The export is of cluster id {header.cluster_id!r}, and no cluster id was given. Say "
            "with --cluster-id where it goes: under the wrong one, every XR looks new."
        )
    note(f"Export of cluster id {header.cluster_id!r}, made at {header.exported_at!r}.")
    started = now()

    async def plan() -> ChangeSet:
        records = await ctx.records()
        with interruptible():
            return _for_store(ctx, plan_import(records, export, started, overwrite=overwrite))

    outcome = await make_changes(ctx, plan)
    code = report(ctx, outcome)
    if any(change.skipped for change in outcome.result.changes):
        way_out = "" if overwrite else " With --overwrite, the file wins."
        warn([f"The records that were skipped differ from the file.{way_out}"])
    if ctx.dry_run:
        ctx.suggest("import", file, *(["--overwrite"] if overwrite else []))
    else:
        ctx.suggest("list")
    return code


def _read(path: str) -> tuple[Header, Export]:
    export = {}
    with interruptible(), open_input(path) as stream:
        for part in read_export(stream, source_name(path)):
            if isinstance(part, Header):
                header = part
            else:
                export[part.key] = part.record
    return header, export


def _for_store(ctx: Context, plan: ChangeSet) -> ChangeSet:
    """Refuse a record that this store would not take, and add what is to be said of the store."""
    url = ctx.choice.store
    for change in plan.record_changes:
        if change.is_due and change.after:
            check_fits(url.scheme, ctx.cluster_id, change.key, change.after)
    if is_missing_file(url):
        return plan.adding(plan_note(f"{url.path} does not exist, and will be created."))
    if url.scheme == "memory":
        return plan.adding(
            plan_warning("A memory store ends with this command, so nothing is kept.")
        )
    return plan
