"""`enbr hooks`: edit the labels and annotations of live objects."""

from collections.abc import Callable, Iterable, Sequence

import click

from enbr_adapters.cli.changing import Changes, make_changes
from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.hooks import report
from enbr_adapters.cli.hooks.file import read_hooks
from enbr_adapters.cli.printing import (
    EXIT_ERROR,
    EXIT_INTERRUPTED,
    EXIT_UNSAFE,
    counted,
    interruptible,
    note,
    say,
    say_json,
)
from enbr_adapters.kube.errors import KubeError
from enbr_adapters.kube.hooks.plan import HookPlan
from enbr_adapters.kube.hooks.run import Run
from enbr_core.hooks import Problem
from enbr_core.hooks.order import choose_steps
from enbr_core.record_edits.change import ChangeSet, ObjectChange, plan_refusal

#: By status: the exit code and the last line.
_ENDINGS = {
    "unchanged": (0, "There is nothing to change."),
    "planned": (0, "Nothing was changed. Run it without --dry-run to go ahead."),
    "refused": (EXIT_ERROR, "Nothing was changed."),
    "applied": (0, "Done."),
    "incomplete": (
        EXIT_UNSAFE,
        "The plan was carried out, but it may have missed some objects. Run the command again.",
    ),
    "failed": (EXIT_ERROR, "The run failed."),
    "interrupted": (EXIT_INTERRUPTED, "The run was interrupted."),
}


@command("run", changes=True, needs_cluster=True, has_store=False)
@click.argument("file")
@click.argument("names", metavar="[HOOK[/OP]]...", nargs=-1)
async def run_hooks(ctx: Context, file: str, names: Sequence[str]) -> int:
    """Run the hooks in FILE, or just the named hooks and ops, in order.

    The plan is shown first. If an op fails, the inverses of the ops begun run in reverse order.

    \b
    Examples:
      enbr hooks run examples/hooks/pause.yaml --dry-run
      enbr hooks run examples/hooks/pause.yaml managed/resume composites/resume
    """
    with interruptible():
        found, warnings = read_hooks(file)
    hook_plan = HookPlan(ctx.cluster.client, found, choose_steps(found, names))
    hook_plan.problems += [Problem(warning, "", False) for warning in warnings]
    await hook_plan.look()
    await hook_plan.check()
    if not ctx.as_json or not (ctx.yes or ctx.dry_run):
        _print(ctx.tell, report.plan_lines(hook_plan, whole=ctx.dry_run))
    _print(note, report.problem_lines(hook_plan.problems))
    run = Run(hook_plan)

    async def plan() -> ChangeSet:
        """This takes no second look, because `Run` takes one at each object that has changed."""
        keys = sorted({key for step in hook_plan.plans for key in step.changes})
        refusals = tuple(plan_refusal(each.message) for each in hook_plan.problems if each.fails)
        summary = f"change {counted(len(keys), 'object')}"
        return ChangeSet(tuple(map(ObjectChange, keys)), refusals, summary)

    async def write(agreed: ChangeSet) -> ChangeSet:
        await run.apply()
        return agreed

    status = await _status(run, await make_changes(ctx, plan, write))
    _finish(status, hook_plan, run, as_json=ctx.as_json)
    return _ENDINGS[status][0]


hooks = click.Group("hooks", [run_hooks], help="Edit labels and annotations across a cluster.")


async def _status(run: Run, outcome: Changes) -> str:
    if outcome.result.refusals:
        return "refused"
    if not outcome.applied:
        return "planned" if outcome.result.due else "unchanged"
    if run.failed:
        return "interrupted" if run.interrupted else "failed"
    try:
        missed = [
            f"{name} was not in the plan and was not changed, but a hook selects it now."
            for name in await run.latecomers()
        ]
    except KubeError as error:
        missed = [f"Could not check for objects that have appeared since the plan. {error}"]
    run.problems += [Problem(message, "", False) for message in missed]
    return "incomplete" if missed else "applied"


def _finish(status: str, hook_plan: HookPlan, run: Run, *, as_json: bool) -> None:
    shown = {problem.message for problem in hook_plan.problems}
    _print(note, report.problem_lines([each for each in run.problems if each.message not in shown]))
    _print(note, report.role_lines(hook_plan))
    if as_json:
        say_json(report.as_data(status, hook_plan, run, [*hook_plan.problems, *run.problems]))
    else:
        _print(say, [*report.outcome_lines(run), _ENDINGS[status][1]])


def _print(write: Callable[[str], None], lines: Iterable[str]) -> None:
    for line in lines:
        write(line)
