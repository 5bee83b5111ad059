"""Changing the IDs of live resources, for `set-id` and `rollback --apply`.

`enbr_core.admission.renewal` describes the steps.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from attrs import evolve

from enbr_adapters.cli import auditing
from enbr_adapters.cli.changing import make_changes, report, write_records
from enbr_adapters.cli.chosen_cluster import ChosenCluster
from enbr_adapters.cli.context import Context
from enbr_adapters.concurrency import each
from enbr_adapters.executor import now
from enbr_adapters.kube.renewal import Renewer
from enbr_core.cluster.audit import Audit
from enbr_core.cluster.id_changes import IdChange, IdPlan, successors
from enbr_core.cluster.recovery import Allowances
from enbr_core.cluster.tree import Forest
from enbr_core.errors import EnbrError
from enbr_core.model import annotations as ann
from enbr_core.model.record import Entry
from enbr_core.planner.records import Records
from enbr_core.record_edits.change import ChangeSet, plan_warning

_POLL_SECONDS = 2.0
#: Crossplane may be down. Then no reconcile is running either.
_PAUSE_SECONDS = 10.0
_AGAIN = "Until you run the same command again, an object or its XR may stay paused."


def audit_of(ctx: Context, forest: Forest, records: Records) -> Audit:
    """Pair each live XR with its record, whatever this control plane's role."""
    setups = ctx.setups(forest, one_id=True)
    return Audit(
        forest=forest,
        setups=setups,
        cluster_id=ctx.cluster_id,
        records=records,
        allowed=Allowances(),
        now=now(),
    )


async def change_ids(ctx: Context, look: Callable[[], Awaitable[IdPlan]], patience: float) -> int:
    """Make the changes that `look` finds, and wait until each provider has followed."""
    looks: list[IdPlan] = []

    async def plan() -> ChangeSet:
        looks.append(await look())
        return looks[-1].change_set(await ctx.records())

    async def check_allowed() -> None:
        await each(Renewer(ctx.cluster.reader).check_allowed, [c.item for c in looks[-1].due])

    async def plan_records() -> ChangeSet:
        return looks[-1].edit(await ctx.records())

    async def write(agreed: ChangeSet) -> ChangeSet:
        job, renewer = looks[-1], Renewer(ctx.cluster.reader)
        has_webhook = bool((await ctx.forest()).platform.webhook())
        await _delete(renewer, job, patience)
        stored = await write_records(ctx, await plan_records(), plan_records)
        # Without the webhook, only this command can hold a standalone resource.
        entries = _entries(stored)
        held = any(entry.is_pending for entry in entries) and not has_webhook
        release = held and not any(entry.unapproved for entry in entries)
        lost = await _bring_back(renewer, job, held=held)
        late = lost or await _unconfirmed(ctx.cluster, job.due, patience, release=release)
        done = evolve(agreed, changes=(*stored.changes, *job.object_changes()))
        return done.adding(*map(plan_warning, late))

    return report(ctx, await make_changes(ctx, plan, write, prepare=check_allowed, again=_AGAIN))


def _entries(stored: ChangeSet) -> list[Entry]:
    records = (change.after for change in stored.record_changes if change.after)
    return [entry for record in records for entry in record.entries.values()]


async def _delete(renewer: Renewer, job: IdPlan, patience: float) -> None:
    """An XR that went on would store the old ID again, or compose the resource too early."""
    xrs, items = [tree.item for tree in job.xrs], [change.item for change in job.due]

    async def still_running() -> list[str]:
        at_rest = await each(renewer.is_at_rest, xrs)
        return [str(xr.ref) for xr, rests in zip(xrs, at_rest, strict=True) if not rests]

    async def still_there() -> list[str]:
        waiting = zip(items, await each(renewer.waits_for, items), strict=True)
        return [
            f"{item.ref} waits for the finalizer {left[0]!r}." for item, left in waiting if left
        ]

    await each(partial(renewer.pause, paused=True), xrs)
    await _wait(still_running, _PAUSE_SECONDS)
    await each(renewer.delete, items)
    if stuck := await _wait(still_there, patience):
        raise EnbrError(f"{stuck[0]} The store is unchanged.")


async def _bring_back(renewer: Renewer, job: IdPlan, *, held: bool) -> list[str]:
    """Return what could not be put back."""

    async def let_go(change: IdChange) -> str:
        names = {ann.EXTERNAL_NAME: change.name, ann.STORED_EXTERNAL_NAME: change.name}
        names = {**names, ann.EXTERNAL_NAME_RESTORED: now()} if change.name else {}
        old = await renewer.let_go(change.item)
        try:
            if old and change.tree.standalone:
                await renewer.put_back(change.item, old, names, held=held)
        except EnbrError as error:
            how = f", with {ann.EXTERNAL_NAME}: {change.name}" if change.name else ""
            return f"{change.item.ref} was not put back, so Git must apply it again{how}. {error}"
        return ""

    lost = list(filter(None, await each(let_go, job.due)))
    if job.xrs:
        await auditing.pause(_POLL_SECONDS)  # Crossplane's cache must have lost the old objects.
    await each(partial(renewer.pause, paused=False), [tree.item for tree in job.xrs])
    return lost


async def _unconfirmed(
    cluster: ChosenCluster, due: Sequence[IdChange], patience: float, *, release: bool
) -> list[str]:
    """With `release`, end the hold of each standalone resource once its provider has followed."""

    async def awaited() -> list[str]:
        live = successors(await cluster.read()) if due else {}
        missing = []
        for change in due:
            successor = live.get((str(change.tree.key), change.resource))
            if what := change.awaited(successor):
                missing.append(f"{change.item.ref} {what}.")
            elif release and successor and change.tree.standalone:
                await Renewer(cluster.reader).release(successor)
        return missing

    return await _wait(awaited, patience)


async def _wait(missing: Callable[[], Awaitable[list[str]]], seconds: float) -> list[str]:
    """Return what is still missing when the time is up."""
    for _ in range(int(seconds / _POLL_SECONDS)):
        if not await missing():
            return []
        await auditing.pause(_POLL_SECONDS)
    return await missing()
