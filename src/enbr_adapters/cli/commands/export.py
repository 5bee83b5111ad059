"""`enbr export`."""

import click

from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.printing import counted, note, warn
from enbr_adapters.executor import now
from enbr_adapters.files.export_format import Header, end_line, header_line, item_line
from enbr_core.errors import EnbrError
from enbr_core.planner.records import is_alias
from enbr_core.ports import Stored, Unreadable

_ONLY_KEY = "The export holds only its key."
_ONLY_NAMES = (
    "Its names are intact and were exported, but its history, sealed values and links to nested "
    "XRs were not. To repair it with those names, import this export with --overwrite."
)


@command("export")
async def export(ctx: Context) -> int:
    """Print all that a cluster id holds, as JSON Lines.

    That is records, aliases, history and sealed values, and the same with --json. Exits with 3 if
    the cluster id has no records, or one cannot be read.

    \b
    Examples:
      enbr export --store configmap://crossplane-system --cluster-id prod > prod-monday.jsonl
      enbr export --cluster-id prod | enbr import - --cluster-id rehearsal --yes
    """
    await ctx.store()
    # The header waits for the store's first answer, so that a wrong store prints nothing.
    waiting = [header_line(Header(ctx.cluster_id, now()))]
    records, aliases, lines, problems = 0, 0, 0, []
    async for found in ctx.listing():
        item = found
        if isinstance(found, Unreadable):
            problems.append(f"{found.error} {_ONLY_NAMES if found.intact else _ONLY_KEY}")
            item = Stored(found.key, found.intact, found.revision) if found.intact else found
        _emit(*waiting, item_line(item))
        waiting.clear()
        lines += 1
        aliases += isinstance(item, Stored) and is_alias(item.key)
        records += isinstance(item, Stored) and not is_alias(item.key)
    _emit(*waiting, end_line(lines))
    note(f"Exported {counted(records, 'record')} and {counted(aliases, 'alias', 'aliases')}.")
    if not (records or problems):
        problems.append("This export protects nothing. Check the store and the cluster id.")
    code = warn(problems)
    note("Next: enbr import FILE --store URL --cluster-id ID --dry-run")
    return code


def _emit(*lines: str) -> None:
    try:
        click.echo("\n".join(lines))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise EnbrError(f"Cannot write the export: {error.strerror}. It is incomplete.") from error
