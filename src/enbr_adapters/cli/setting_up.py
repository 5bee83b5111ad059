"""Creating and checking a store, for `enbr init`."""

import secrets
from functools import partial

from attrs import evolve

from enbr_adapters.aws.clients import AwsClients
from enbr_adapters.cli.changing import Changes, make_changes
from enbr_adapters.cli.choosing import is_missing_file
from enbr_adapters.cli.context import Context
from enbr_adapters.cli.printing import note
from enbr_adapters.stores.dynamodb_table import Table
from enbr_core.errors import StoreError
from enbr_core.model.finding import Finding
from enbr_core.record_edits.change import ChangeSet, ObjectChange, plan_note, plan_warning
from enbr_core.record_edits.stale_writes import TRIAL_CLUSTER_ID, refuses_stale_writes

#: The two changes that `init` can make.
CREATE, TURN_ON_RECOVERY = ObjectChange("store"), ObjectChange("point-in-time recovery")

_QUESTION = "Make this change?"
_NOTHING_TO_DO = ChangeSet(summary="create nothing, since the store exists")
_NO_RECOVERY = plan_note("This server has no point-in-time recovery. Keep exports.")
_ACCEPTS_STALE = (
    "The store accepted a stale write, so two writers could undo each other's changes, and two "
    "control planes could both become active. Use another store. An S3-compatible service must "
    "honour If-Match and If-None-Match."
)


async def set_up(ctx: Context) -> Changes:
    store = await ctx.store()
    if store.url.scheme == "dynamodb":
        table = Table(AwsClients(), store.url)
        steps = partial(_plan_table, table), partial(_write_table, ctx, table)
        try:
            return await make_changes(ctx, *steps, question=_QUESTION)
        finally:
            await table.aws.close()

    async def plan() -> ChangeSet:
        if is_missing_file(store.url):
            return ChangeSet((CREATE,), summary=f"create the SQLite file {store.url.path}")
        await anext(store.listing("none/none/none/", ctx.choice.cluster_ids[0]), None)
        return _NOTHING_TO_DO

    async def write(agreed: ChangeSet) -> ChangeSet:
        await store.create_file()
        return agreed

    return await make_changes(ctx, plan, write, question=_QUESTION, again="")


async def _plan_table(table: Table) -> ChangeSet:
    what = f"the table {table.url.name} in {table.url.region}"
    if not await table.state():
        how = "on demand, with deletion protection and point-in-time recovery"
        return ChangeSet((CREATE,), summary=f"create {what}, {how}")
    await table.wait()
    try:
        has_recovery = await table.has_recovery()
    except StoreError as error:
        return _NOTHING_TO_DO.adding(_recovery_may_be_off(error))
    if has_recovery is None:
        return _NOTHING_TO_DO.adding(_NO_RECOVERY)
    if has_recovery:
        return _NOTHING_TO_DO
    return ChangeSet((TURN_ON_RECOVERY,), summary=f"turn on point-in-time recovery for {what}")


async def _write_table(ctx: Context, table: Table, agreed: ChangeSet) -> ChangeSet:
    created = (CREATE,) if CREATE in agreed.changes else ()
    if created:
        await table.create()
        note("Waiting for DynamoDB to create the table.")
        await table.wait()
    try:
        has_recovery = await table.has_recovery()
        if has_recovery is None:
            ctx.tell(f"Note: {_NO_RECOVERY}")
        elif not has_recovery:
            await table.turn_on_recovery()
    except StoreError as error:
        return evolve(agreed, changes=created).adding(_recovery_may_be_off(error))
    return agreed


def _recovery_may_be_off(error: StoreError) -> Finding:
    return plan_warning(f"Point-in-time recovery may be off. {error} Then run `enbr init` again.")


async def try_stale_write(ctx: Context) -> list[str]:
    """Return why the store cannot be relied on to refuse a stale write."""
    # The trial's cluster id has no active control plane, so the command speaks for none.
    ctx.choice = evolve(ctx.choice, control_plane_id="")
    key = f"none/none/enbr/v1/Trial/{secrets.token_hex(8)}"
    try:
        if not await ctx.run(refuses_stale_writes(key), TRIAL_CLUSTER_ID):
            return [_ACCEPTS_STALE]
    except StoreError as error:
        return [f"enbr could not check that the store refuses a stale write. {error}"]
    ctx.tell("The store refuses a stale write, as it must.")
    return []
