"""`enbr init`."""

import shlex
from pathlib import Path

import click
import yaml

from enbr_adapters.cli.context import Context, command
from enbr_adapters.cli.printing import note, say, say_json, warn
from enbr_adapters.cli.sealing_keys import prepare_key_file
from enbr_adapters.cli.setting_up import CREATE, set_up, try_stale_write
from enbr_adapters.stores import manifests
from enbr_core.errors import InputError

#: What `--print` must print to give enbr access to a kind of store.
_GRANTS = {"dynamodb": "policy", "s3": "policy", "configmap": "manifest"}
_NEEDS_KEY = "To bring credentials back, the chart needs a key. --sealing-key FILE makes one."
_KEEP_A_COPY = (
    "Keep a copy outside the cluster, such as in your password manager. If the key is lost with "
    "the cluster, no credential comes back."
)


@command("init", changes=True, many_ids=True, creates_store=True)
@click.option(
    "--print",
    "printed",
    type=click.Choice(["manifest", "policy"]),
    help="Only print the table's template or the namespace's RBAC, or the least IAM policy.",
)
@click.option(
    "--sealing-key",
    "key_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a new sealing key to this file. If the file exists, check it against the store.",
)
async def init(ctx: Context, printed: str | None, key_file: Path | None) -> int:
    """Create a store, or print its manifest or IAM policy.

    It creates a DynamoDB table or an SQLite file, and turns on a table's point-in-time recovery.
    Buckets and namespaces must exist. It then checks, with a trial record, that the store refuses
    a stale write. It is safe to run again.

    \b
    Examples:
      enbr init --store 'dynamodb://external-name-backup?region=us-west-2'
      enbr init --store s3://backups/enbr --cluster-id prod --sealing-key sealing.key
      enbr init --store s3://backups/enbr --print policy > policy.json
      enbr init --store configmap://crossplane-system --print manifest | kubectl apply -f -
    """
    if printed and key_file:
        raise click.UsageError("--print changes nothing, so leave out --sealing-key.")
    scheme = (await ctx.store()).url.scheme
    if printed:
        return _print_policy(ctx) if printed == "policy" else _print_manifest(ctx)
    if scheme == "memory":
        raise InputError("A memory store ends with its process. Name a lasting one with --store.")

    outcome = await set_up(ctx)
    existed = CREATE not in outcome.result.changes
    if outcome.applied:
        ctx.tell("Point-in-time recovery is on." if existed else "Created.")
    elif ctx.dry_run:
        ctx.tell("Dry run: nothing was changed.")
    else:
        ctx.tell("The store exists and can be read. Nothing was changed.")
    unreliable = [] if ctx.dry_run else await try_stale_write(ctx)
    code = warn(unreliable) or outcome.exit_code

    if existed or not ctx.dry_run:
        await _help_with_key(ctx, key_file)
    if ctx.as_json:
        warnings = [*map(str, outcome.result.problems), *unreliable]
        result = {"existed": existed, "applied": outcome.applied, "warnings": warnings}
        say_json(ctx.where() | result)
    if ctx.dry_run:
        ctx.suggest("init")
    elif not code:
        ctx.suggest(*(("init", "--print", _GRANTS[scheme]) if scheme in _GRANTS else ("backup",)))
    return code


async def _help_with_key(ctx: Context, path: Path | None) -> None:
    if path is None:
        note(_NEEDS_KEY)
        return
    source = shlex.quote(f"--from-file=key={path}")
    note(await prepare_key_file(ctx, path))
    note(_KEEP_A_COPY)
    note("Give it to the cluster, and set the chart's sealing.secretName to enbr-sealing-key:")
    note(f"  kubectl -n crossplane-system create secret generic enbr-sealing-key {source}")


def _print_policy(ctx: Context) -> int:
    only = ctx.cluster_id if ctx.choice.cluster_id_is_given else None
    say_json(manifests.policy(ctx.choice.store, only))
    if only and ctx.choice.store.scheme == "dynamodb":
        note(f"The policy reaches only the records of cluster id {only!r}.")
    note(f"Next: attach it to enbr's cloud role, then {ctx.command_line('activate')}")
    return 0


def _print_manifest(ctx: Context) -> int:
    store = ctx.choice.store
    manifest = manifests.manifest(store)
    if ctx.as_json:
        say_json(manifest)
    else:
        say(yaml.safe_dump(manifest, sort_keys=False).rstrip())
    if store.scheme == "dynamodb":
        stack = f"--stack-name enbr --region {store.region}"
        note(f"Next: aws cloudformation deploy {stack} --template-file FILE")
    else:
        note("Next: kubectl apply -f FILE")
    return 0
