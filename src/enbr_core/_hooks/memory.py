"""Hooks applied to objects held in memory: desired resources, or manifests."""

from collections.abc import Iterable, Mapping, Sequence

from attrs import frozen

from enbr_core._hooks.edit import edited, plan_change
from enbr_core._hooks.model import Hook, Step, Target
from enbr_core._hooks.order import choose_steps, rollback


@frozen
class Problem:
    """An op that could not be applied to an object."""

    message: str
    #: The key of the target.
    target: str
    #: False under `onError: continue`, which only warns.
    fails: bool


@frozen
class Outcome:
    """The targets that differ after the run, by key, and the problems in the order met."""

    changed: Mapping[str, Target]
    problems: tuple[Problem, ...] = ()

    @property
    def failed(self) -> bool:
        return any(problem.fails for problem in self.problems)


def apply_hooks(hooks: Sequence[Hook], targets: Mapping[str, Target]) -> Outcome:
    """Run the hooks in order, each on the result of the last. A failure runs the inverses."""
    state = dict(targets)
    problems: list[Problem] = []
    begun: list[tuple[Step, list[str]]] = []
    for step in choose_steps(hooks):
        touched, refused = _apply(step, _select(step.hook, state), state)
        begun.append((step, touched))
        problems += refused
        if refused and step.op.must_succeed:
            for undo in rollback(hooks, begun):
                keys = _select(undo.step.hook, state) if undo.only is None else undo.only
                problems += _apply(undo.step, keys, state)[1]
            break
    changed = {key: target for key, target in state.items() if target != targets[key]}
    return Outcome(changed, tuple(problems))


def _select(hook: Hook, state: Mapping[str, Target]) -> list[str]:
    return sorted(
        key
        for key, target in state.items()
        if hook.resource.matches(target.api_version, target.kind) and hook.selects(target)
    )


def _apply(
    step: Step, keys: Iterable[str], state: dict[str, Target]
) -> tuple[list[str], list[Problem]]:
    """Edit `state`. An op that must succeed changes nothing if any object refuses it."""
    changes = {key: plan_change(step, state[key]) for key in keys}
    refused = [
        Problem(f"Hook {step}: {change.refusal}", key, step.op.must_succeed)
        for key, change in changes.items()
        if change.refusal
    ]
    if refused and step.op.must_succeed:
        return [], refused
    touched = [key for key, change in changes.items() if change.edits]
    for key in touched:
        state[key] = edited(step, state[key], changes[key].edits)
    return touched, refused
