"""The plan and the outcome, as text and as JSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import yaml

from enbr_adapters.kube.hooks.plan import HookPlan
from enbr_adapters.kube.hooks.run import Progress, Run
from enbr_core.hooks import Problem, Target

_SHOWN = 20


def plan_lines(hook_plan: HookPlan, *, whole: bool) -> Iterator[str]:
    for plan in hook_plan.plans:
        step, changes = plan.step, plan.changes
        choice = f" in {step.hook.namespace}" if step.hook.namespace else ""
        yield (
            f"{step}: {step.hook.field} of {step.hook.resource}{choice}: "
            f"{len(changes):,} to change of {len(plan.edits):,} selected"
        )
        lines = [f"  {hook_plan.objects[key].target}: {_spelt(changes[key])}" for key in changes]
        yield from lines if whole else _first(lines, "  and {:,} more, which --dry-run lists")


def problem_lines(problems: Iterable[Problem]) -> Iterator[str]:
    for word, fails in (("Warning", False), ("Error", True)):
        lines = [f"{word}: {message}" for message in _messages(problems, fails=fails)]
        yield from _first(lines, f"{word}: And {{:,}} more, which --json lists.")


def role_lines(hook_plan: HookPlan) -> Iterator[str]:
    if manifests := hook_plan.roles.manifests():
        yield "To grant the missing permissions, have an administrator review and apply this:"
        yield yaml.safe_dump_all(manifests, explicit_start=True, sort_keys=False).rstrip()


def outcome_lines(run: Run) -> Iterator[str]:
    for progress in run.applied:
        kept = run.failed and progress.touched and not progress.step.op.inverse
        remark = ", not undone: it has no inverseOp" if kept else ""
        yield f"{progress.step}: {len(progress.touched):,} changed{remark}"
    for progress in run.undone:
        yield f"{progress.step} (rollback): {len(progress.touched):,} changed"


def as_data(
    status: str, hook_plan: HookPlan, run: Run, problems: Sequence[Problem]
) -> dict[str, Any]:
    def reference(key: str) -> dict[str, str]:
        return _reference(hook_plan.objects[key].target)

    def done(ops: Iterable[Progress]) -> list[dict[str, Any]]:
        return [
            {"op": str(op.step), "objects": [*map(reference, sorted(op.touched))]} for op in ops
        ]

    plan = [
        {
            "op": str(plan.step),
            "selected": len(plan.edits),
            "objects": [
                {**reference(key), plan.step.hook.field: edits}
                for key, edits in plan.changes.items()
            ],
        }
        for plan in hook_plan.plans
    ]
    return {
        "status": status,
        "plan": plan,
        "applied": done(run.applied),
        "rolledBack": done(run.undone),
        "warnings": _messages(problems, fails=False),
        "errors": _messages(problems, fails=True),
        "roles": hook_plan.roles.manifests(),
    }


def _reference(target: Target) -> dict[str, str]:
    return {
        "apiVersion": target.api_version,
        "kind": target.kind,
        "namespace": target.namespace,
        "name": target.name,
    }


def _spelt(edits: Mapping[str, str | None]) -> str:
    return ", ".join(
        f"{key}-" if value is None else f"{key}={value}" for key, value in edits.items()
    )


def _messages(problems: Iterable[Problem], *, fails: bool) -> list[str]:
    return list(dict.fromkeys(each.message for each in problems if each.fails == fails))


def _first(lines: list[str], more: str) -> list[str]:
    return lines if len(lines) <= _SHOWN else [*lines[:_SHOWN], more.format(len(lines) - _SHOWN)]
