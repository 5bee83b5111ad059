"""`enbr activate`."""

import secrets
from collections.abc import Sequence
from functools import partial

import click

from enbr_adapters.cli import auditing
from enbr_adapters.cli.changing import Changes, make_changes, report, write_records
from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.options import audit_options
from enbr_adapters.cli.printing import note, warn
from enbr_adapters.executor import now
from enbr_adapters.kube.errors import KubeError
from enbr_core.cluster.audit import AuditReport
from enbr_core.errors import ConflictError, EnbrError, InputError
from enbr_core.model.finding import Finding
from enbr_core.model.role import AUTO, Role
from enbr_core.model.wording import quoted
from enbr_core.planner.records import StoreItem
from enbr_core.record_edits import activation
from enbr_core.record_edits.change import ChangeSet, ObjectChange, plan_note, plan_refusal

_GUESSED = (
    "Not all of enbr's deployment could be read, so the control plane id is taken to be the UID of "
    "kube-system. If the deployment sets another, give that with --control-plane-id."
)
_COOPERATIVE = (
    "A control plane that cannot reach the store stays active. Unless the other one is down for "
    "good, revoke its cloud credentials first, or use `enbr handover`."
)
_NO_RECORDS = (
    "It has no records, which is right for a first install. If you are recovering a cluster, "
    "stop here: the cluster id or the store is wrong, and everything would be created anew."
)
_IF_ANOTHER = (
    "To move between two running clusters, use `enbr handover`. If the other one is lost, run "
    "`enbr activate --take-over`."
)
_IF_REWOUND = "If this cluster should be the active one, run `enbr activate --take-over`."
_LEASE_UNREAD = (
    "Its cluster was not read. If that was restored from an etcd snapshot, it is still a standby: "
    "run this with its kubeconfig."
)
_NOT_CLEAN = "The audit is not clean. --force would go ahead anyway."


@command("activate", changes=True)
@click.option("--take-over", is_flag=True, help="Replace the control plane that is active now.")
@click.option("--force", is_flag=True, help="Take over even if the audit is not clean.")
@audit_options
async def activate(ctx: Context, take_over: bool, force: bool, **flags: Sequence[str]) -> int:
    """Make this control plane the active one for its cluster id.

    The first time, this registers the cluster id. With an explicit --control-plane-id, that and
    --take-over --force need no cluster.

    \b
    Examples:
      enbr activate --store dynamodb://external-name-backup --cluster-id prod
      enbr activate --take-over
    """
    if force and not take_over:
        raise click.UsageError("--force applies only to a take-over. Give --take-over with it.")
    audit_flags, is_named = auditing.AuditFlags(**flags), ctx.control_plane_id not in ("", AUTO)
    me = ctx.speaks_for = ctx.control_plane_id if is_named else await _ask_cluster(ctx)
    # The write is conditional on this reading of the role, however long the user takes.
    seen = await ctx.run(activation.read_for_take_over(force=force))
    before = await ctx.role_of(me, activation.role_record(seen))
    if seen and before.role is not Role.ACTIVE and not take_over:
        way_out = _IF_REWOUND if before.rewound else _IF_ANOTHER
        raise InputError(f"Nothing was changed. {before} {way_out}")
    audits: list[AuditReport] = []

    async def plan() -> ChangeSet:
        if before.role is Role.ACTIVE:
            unread = (plan_note(_LEASE_UNREAD),) if before.record.lease and not before.lease else ()
            return ChangeSet((), unread, f"change nothing, since {me} is already active")
        findings = [plan_note(_COOPERATIVE)] if seen else await _first_use(ctx)
        # A forced take-over shows the audit once, and only if it needs the cluster anyway.
        if seen and not (force and (is_named or audits)):
            audits.append(audit := await _audit(ctx, audit_flags))
            if len(audits) == 1 or not audit.clean:
                auditing.show(audit, ctx.tell, whole=False)
            if not (audit.clean or force):
                findings.append(plan_refusal(_NOT_CLEAN))
        summary = f"make {me} the active control plane of {ctx.cluster_id!r}"
        return ChangeSet((ObjectChange(ctx.cluster_id, summary),), tuple(findings), summary)

    is_at_hand = not is_named or before.lease is not None
    token = secrets.token_hex(12) if is_at_hand else ""
    write = partial(_write, ctx, seen, token, may_lack_xrs=force and bool(before.rewound))
    outcome = await make_changes(ctx, plan, write, question="Make this change?", again="")
    audit = auditing.summary(audits[-1]) if audits else None
    code = await _close(ctx, outcome, controlPlaneId=me, previous=before.record.active, audit=audit)
    if outcome.result.refusals:
        ctx.suggest("audit", "--wait", *audit_flags.words(ctx))
    elif not ctx.dry_run:
        ctx.suggest("status")
    return code


async def _ask_cluster(ctx: Context) -> str:
    """Return the cluster's control plane id."""
    if ctx.no_cluster:
        raise click.UsageError("With --no-cluster, give the id itself with --control-plane-id.")
    try:
        if not ctx.choice.is_complete:
            await ctx.forest()
        me = await ctx.cluster.control_plane_id()
    except KubeError as error:
        raise EnbrError(f"{error} Without a cluster, give --control-plane-id.") from error
    if ctx.cluster.reader.gaps and not await ctx.cluster.deployed_id():
        warn([_GUESSED])
    return me


async def _first_use(ctx: Context) -> list[Finding]:
    """A mistyped cluster id looks just like a new one, so show what else is registered."""
    ids, denied = await ctx.run(activation.list_registered())
    others = [name for name in ids if name != ctx.cluster_id]
    known = f"Registered ids: {quoted(others, 100)}." if others else "No other id is registered."
    notes = [plan_note(f"This registers the cluster id {ctx.cluster_id!r}. {denied or known}")]
    if await anext(ctx.listing(), None) is None:
        notes.append(plan_note(_NO_RECORDS))
    return notes


async def _audit(ctx: Context, flags: auditing.AuditFlags) -> AuditReport:
    if ctx.no_cluster:
        raise click.UsageError("With --no-cluster, there is no audit. Add --force.")
    await ctx.forest()
    found = await ctx.cluster.deployed_id() and await ctx.cluster.control_plane_id()
    if found not in ("", ctx.speaks_for):
        raise InputError(
            f"Nothing was changed. The kubeconfig reaches the control plane {found}, so "
            f"{ctx.speaks_for} cannot be audited. Choose its cluster with --context."
        )
    return await auditing.audit_live(ctx, flags)


async def _write(
    ctx: Context, seen: StoreItem | None, token: str, agreed: ChangeSet, *, may_lack_xrs: bool
) -> ChangeSet:
    try:
        await ctx.run(activation.activate(seen, ctx.speaks_for, now(), token))
    except ConflictError as error:
        raise EnbrError(
            "Nothing was changed, because someone else changed the active control plane after "
            "the plan was shown. Look at `enbr clusters`, and decide again."
        ) from error
    if may_lack_xrs:
        await _forget_deletions(ctx)
    return agreed


async def _forget_deletions(ctx: Context) -> None:
    async def plan() -> ChangeSet:
        return activation.forget_deletions(await ctx.records())

    ctx.look_again()
    await write_records(ctx, await plan(), plan)


async def _close(ctx: Context, outcome: Changes, **fields: object) -> int:
    """The list of cluster ids decides nothing, so a failure to add to it is only a warning."""
    if outcome.applied:
        note(
            "The new role reaches the resources within about a minute, or later in a large cluster."
        )
    unlisted = []
    if not (ctx.dry_run or outcome.result.refusals):
        unlisted = await ctx.run(activation.enlist(ctx.cluster_id))
    warn(unlisted)
    done = f"{ctx.speaks_for} is the active control plane"
    return report(ctx, outcome, done=done, warnings=unlisted, **fields)
