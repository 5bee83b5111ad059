"""The one way in which a command changes anything: show, ask, look again, write, and report.

    async def plan() -> ChangeSet:
        return purge_record(await ctx.records(), key)

    return report(ctx, await make_changes(ctx, plan))

`plan` takes what it needs from the context, so calling it again plans from a fresh look.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from attrs import evolve, frozen

from enbr_adapters.cli.context import Context
from enbr_adapters.cli.printing import EXIT_UNSAFE, confirm, note, say_json, warn
from enbr_adapters.cli.rows import Row, row_of
from enbr_adapters.concurrency import each
from enbr_core.errors import ConflictError, EnbrError
from enbr_core.model.finding import Finding
from enbr_core.record_edits.carry_out import make_change
from enbr_core.record_edits.change import Change, ChangeSet, RecordChange, Status, plan_warning
from enbr_core.record_edits.write_gate import NotActiveError

AGAIN = "Run the same command again to see what is left, and to finish."
#: How often a plan is made anew because someone else wrote first.
_ATTEMPTS = 6
#: The ConfigMap store saves as many as are waiting with one update.
_WRITERS = 32

Plan = Callable[[], Awaitable[ChangeSet]]
#: Carries out a plan, and returns it as it really turned out.
Write = Callable[[ChangeSet], Awaitable[ChangeSet]]


@frozen
class Changes:
    """What was done or, if nothing was `applied`, what was planned."""

    result: ChangeSet
    applied: bool

    @property
    def exit_code(self) -> int:
        result = self.result
        has_skipped = any(change.skipped for change in result.changes)
        return EXIT_UNSAFE if result.problems or result.refusals or has_skipped else 0


async def make_changes(
    ctx: Context,
    plan: Plan,
    write: Write | None = None,
    *,
    prepare: Callable[[], Awaitable[None]] | None = None,
    question: str = "Make these changes?",
    again: str = AGAIN,
) -> Changes:
    """Show the plan, ask, look again, and write.

    A command that changes more than records brings its own `write`. `prepare` is harmless work
    between the yes and the second look. `again` tells the user how to finish if the command stops
    halfway, and is empty for a single write.
    """
    shown = await plan()
    ids = {change.cluster_id or ctx.cluster_id for change in shown.record_changes if change.is_due}
    if write is None:  # A standby is told that it is one, even if there is nothing to write.
        ids |= set(ctx.choice.cluster_ids)
    for cluster_id in sorted(ids):
        shown = shown.adding(*await refusals(ctx, cluster_id))
    _show(ctx, shown)
    if ctx.dry_run or shown.refusals or not shown.due:
        return Changes(shown, applied=False)

    confirm(question, yes=ctx.yes)
    if prepare:
        await prepare()
    result = shown
    if prepare or not ctx.yes:  # The user may have taken minutes to agree.
        result = await _look_again(ctx, plan, shown, "Nothing was changed. ")
    applied = bool(result.due) and not result.refusals
    if applied:
        with _saying_if_unfinished(again):
            result = await (write(result) if write else write_records(ctx, result, plan))
    if not result.refusals:
        _show_differences(ctx, shown, result)
    said = set(shown.problems)
    warn(problem for problem in result.problems if problem not in said)
    return Changes(result, applied=applied and bool(result.due))


async def refusals(ctx: Context, cluster_id: str) -> list[Finding]:
    """Stop now if the writes would be refused later. A dry run goes on, with a warning."""
    try:
        await ctx.check_writer(cluster_id)
    except NotActiveError as error:
        if not ctx.dry_run:
            raise NotActiveError(f"Nothing was changed. {error}") from error
        return [plan_warning(str(error))]
    return []


async def write_records(ctx: Context, agreed: ChangeSet, plan: Plan) -> ChangeSet:
    """Write a plan's records in order, and return what became of each key.

    If someone else writes first, plan anew, but go only as far as was agreed.
    """
    made: dict[tuple[str, str], Change] = {}

    async def make(change: RecordChange) -> None:
        await ctx.run(make_change(change), change.cluster_id)
        made[change.cluster_id, change.key] = change

    fresh = agreed
    for _ in range(_ATTEMPTS):
        due = [change for change in fresh.record_changes if change.is_due]
        try:
            for phase, changes in groupby(due, key=lambda change: change.phase):
                await each(make, changes, 1 if phase is None else _WRITERS)
        except ConflictError:
            fresh = await _look_again(ctx, plan, agreed)
            if fresh.refusals:
                raise ConflictError(" ".join(map(str, fresh.refusals))) from None
        else:
            # What was written before a conflict is untouched in the last plan, or missing from it.
            last = {(change.cluster_id, change.key): change for change in fresh.record_changes}
            return evolve(fresh, changes=tuple((last | made).values()))
    raise ConflictError("Something else keeps writing these records.")


def report(ctx: Context, outcome: Changes, *, done: str = "", **extra: object) -> int:
    """Close with what was done, in words and in JSON, and return the exit code."""
    rows = _rows(outcome.result)
    if outcome.applied:
        ctx.tell(f"Done: {done or _tally(rows)}.")
    else:
        said = "Dry run: nothing was changed." if ctx.dry_run else "Nothing was changed."
        ctx.tell(" ".join([said, *map(str, outcome.result.refusals)]))
    if ctx.as_json:
        items = [
            {"key": r.key, "status": r.status, "skipped": bool(r.skipped), "details": r.details}
            for r in rows
        ]
        result = {
            "applied": outcome.applied,
            "items": items,
            "warnings": [str(each) for each in outcome.result.problems],
            "refusals": [str(each) for each in outcome.result.refusals],
        }
        say_json(ctx.where() | result | extra)
    return outcome.exit_code


async def _look_again(ctx: Context, plan: Plan, agreed: ChangeSet, state: str = "") -> ChangeSet:
    ctx.look_again()
    fresh = await plan()
    if fresh.refusals:
        return fresh
    if allowed := fresh.after(agreed):
        return allowed
    news = "".join(f" {each}" for each in fresh.problems if each not in agreed.problems)
    raise ConflictError(
        f"{state}The store or the cluster changed after the plan was shown.{news} Run the command "
        "again to see the new plan."
    )


@contextmanager
def _saying_if_unfinished(again: str) -> Iterator[None]:
    try:
        yield
    except EnbrError as error:
        if not again:
            raise
        raise EnbrError(f"{error} Some of the plan may have been carried out. {again}") from error
    except (asyncio.CancelledError, KeyboardInterrupt):
        note(f"The command is unfinished: only some of the plan may have been carried out. {again}")
        raise


def _show(ctx: Context, plan: ChangeSet) -> None:
    rows = [] if plan.summary else _rows(plan)
    _show_rows(ctx, rows)
    for finding in plan.notes:
        ctx.tell(f"Note: {finding}")
    ctx.tell(f"Plan: {plan.summary or _tally(rows)}.")
    warn(plan.problems)


def _show_differences(ctx: Context, shown: ChangeSet, result: ChangeSet) -> None:
    """Say where the outcome is not what the plan showed."""
    if shown.summary or result.changes == shown.changes:
        return
    planned, keys = set(_rows(shown)), {change.key for change in result.changes}
    changed = [row for row in _rows(result) if row not in planned]
    needless = (change for change in shown.shown if change.is_due and change.key not in keys)
    changed += [Row(change.key, Status.UNTOUCHED) for change in needless]
    if changed:
        ctx.tell("Since the plan was shown, this has changed:")
        _show_rows(ctx, changed)


def _show_rows(ctx: Context, rows: Sequence[Row]) -> None:
    for row in rows:
        skipped = f"  (skipped: {row.skipped})" if row.skipped else ""
        details = (f"{'':<12} {detail}" for detail in row.details)
        ctx.tell(f"{row.status:<10} {row.key}{skipped}", *details)


def _rows(plan: ChangeSet) -> list[Row]:
    rows = [row_of(change, list_new=not plan.brief) for change in plan.shown]
    if plan.brief:  # What needs attention comes last, where a terminal still shows it.
        order = (Status.UNTOUCHED, Status.NEW, Status.CHANGED, Status.REMOVED)
        rows.sort(key=lambda row: (order.index(row.status), row.key))
    return rows


def _tally(rows: Sequence[Row]) -> str:
    counts = Counter("skipped" if row.skipped else row.status for row in rows)
    order = (*Status, "skipped")
    return ", ".join(f"{counts[word]:,} {word}" for word in order if counts[word]) or "no items"
