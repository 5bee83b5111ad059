"""`enbr adopt`."""

from collections.abc import Sequence

import click
from attrs import evolve

from enbr_adapters.cli.adoption_text import draft_lines, removed_lines
from enbr_adapters.cli.changing import make_changes, report, write_records
from enbr_adapters.cli.changing_ids import audit_of
from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.options import dump_option
from enbr_adapters.cli.printing import interruptible, note, say, say_json, warn
from enbr_adapters.executor import now
from enbr_adapters.files import read_documents
from enbr_adapters.files.adoptions import read_adoptions
from enbr_adapters.files.terraform import read_state_file
from enbr_core.cluster.adoption import check_adoption
from enbr_core.cluster.id_changes import successors
from enbr_core.record_edits.adopt import plan_adoption
from enbr_core.record_edits.adoptions import GivenTarget
from enbr_core.record_edits.change import ChangeSet, ObjectChange
from enbr_core.record_edits.suggest import suggest
from enbr_core.record_edits.terraform_state import State

_FORGET = (
    "Once Crossplane shows these resources as Ready, put this in the root module in place of "
    "their resource blocks. Terraform then forgets them, and destroys nothing:"
)
_NO_CLUSTER_ID = (
    "No cluster id is set, so the function will stop with ClusterIdRequired when it finds a "
    "claim's record. Set its cluster id; 'default' will do."
)


@command("adopt", changes=True)
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--terraform-state",
    "state_path",
    metavar="FILE",
    help="A state file, or the output of `terraform show -json`.",
)
@click.option(
    "--suggest",
    "drafting",
    is_flag=True,
    help="Print a draft of the Adoptions file. FILE is then `crossplane render` output.",
)
@click.option("--overwrite", is_flag=True, help="Replace a stored ID, which goes to history.")
@click.option(
    "--approve", is_flag=True, help="Show what each provider would change, and end the holds."
)
@dump_option
async def adopt(
    ctx: Context, paths: Sequence[str], state_path: str | None, drafting: bool, **flags: bool
) -> int:
    """Store the IDs of existing resources, for an XR to adopt.

    FILE holds Adoptions, and may hold their targets' XRDs. Each resource is held at
    managementPolicies [Observe] until its provider has found it and you have run this again with
    --approve. So nothing in the cloud is created or changed before you have seen the differences.

    \b
    Examples:
      enbr adopt --suggest rendered.yaml --terraform-state state.json > adoptions.yaml
      enbr adopt adoptions.yaml --terraform-state state.json --dry-run
      terraform state pull | enbr adopt adoptions.yaml xrd.yaml --terraform-state - --yes
      enbr adopt adoptions.yaml --terraform-state state.json --approve
    """
    if state_path == "-" and "-" in paths:
        raise click.UsageError("Only one of FILE and --terraform-state can be standard input.")
    if flags["approve"] and (drafting or flags["overwrite"]):
        raise click.UsageError("--approve stores no ID, so leave out --suggest and --overwrite.")
    with interruptible():
        state = None if state_path is None else read_state_file(state_path)
        if drafting:
            return _draft(paths, state, as_json=ctx.as_json)
        adoptions = read_adoptions(paths, state)
    return await _store(ctx, adoptions, state, **flags)


def _draft(paths: Sequence[str], state: State | None, *, as_json: bool) -> int:
    if state is None:
        raise click.UsageError("--suggest needs --terraform-state FILE.")
    suggestions = suggest((each.body for each in read_documents(paths)), state)
    text = "\n".join(draft_lines(suggestions))
    guessed = [bool(guess.match) for each in suggestions for guess in each.guesses]
    if as_json:
        say_json({"draft": f"{text}\n", "guessed": sum(guessed), "open": guessed.count(False)})
    else:
        say(text)
    note(f"Guessed {sum(guessed):,} of {len(guessed):,} resources. Nothing was stored.")
    note("Next: correct the draft, and give it to `enbr adopt` without --suggest.")
    return 0


async def _store(
    ctx: Context,
    adoptions: Sequence[GivenTarget],
    state: State | None,
    *,
    overwrite: bool,
    approve: bool,
) -> int:
    started = now()

    async def plan() -> ChangeSet:
        # A missing kubeconfig must not pass for the wish to approve unseen.
        forest = await (ctx.forest() if approve and not ctx.no_cluster else ctx.forest_if_any())
        records = await ctx.records()
        adoption = plan_adoption(records, adoptions, started, overwrite=overwrite, approve=approve)
        return check_adoption(adoption, audit_of(ctx, forest, records) if forest else None)

    async def write(agreed: ChangeSet) -> ChangeSet:
        stored = await write_records(ctx, agreed, plan)
        previews = [each for each in agreed.changes if isinstance(each, ObjectChange)]
        if previews and not ctx.dumps:  # The webhook would end a hold only with its next sweep.
            shown, live = {each.key for each in previews}, successors(await ctx.forest()).values()
            await ctx.cluster.poke(item.ref for item in live if str(item.ref) in shown)
        return evolve(stored, changes=(*stored.changes, *previews))

    outcome = await make_changes(ctx, plan, write if approve else None)
    skipped = any(change.skipped for change in outcome.result.changes)
    sources = [given.source.address for a in adoptions for given in a.xr.ids() if given.source]
    removed = "\n".join(removed_lines(state, sources)) if state and not skipped else ""
    code = report(ctx, outcome, removedBlocks=removed)
    if skipped:
        warn(["The store has another ID for a resource. To replace it, add --overwrite."])
        return code
    if removed and not (ctx.as_json or approve):
        say(f"\n{_FORGET}\n\n{removed}\n")
    unset = not ctx.choice.cluster_id_is_given and ctx.cluster_id == "default"
    if unset and any(each.is_claim for each in adoptions):
        note(_NO_CLUSTER_ID)
    if ctx.dry_run:
        note("Next: the same command without --dry-run")
    elif approve:
        note("The holds now end. Remove fn.crossplane.io/restore-only from the target.")
        ctx.suggest("status")
    else:
        note("Apply the target with fn.crossplane.io/restore-only: a typo then creates nothing.")
        note("Next, once its resources are Ready: the same command with --approve")
    return code
