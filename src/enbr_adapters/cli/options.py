"""The flags that several commands take."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

_F = TypeVar("_F", bound=Callable[..., Any])

store_option = click.option(
    "--store", metavar="URL", help="The store, such as dynamodb://TABLE?region=REGION."
)
cluster_id_option = click.option(
    "--cluster-id", metavar="ID", help="The cluster id that the records are stored under."
)
control_plane_option = click.option(
    "--control-plane-id",
    metavar="ID",
    help="The control plane to speak for. `auto` asks the cluster.",
)
timeout_option = click.option(
    "--timeout",
    "patience",
    metavar="SECONDS",
    type=click.IntRange(0),
    default=1800,
    show_default=True,
    help="How long to wait before giving up.",
)
no_cluster_option = click.option(
    "--no-cluster", is_flag=True, help="Ask no cluster anything, as when it is lost."
)
dump_option = click.option(
    "--dump",
    "dumps",
    metavar="PATH",
    multiple=True,
    help="Read this `kubectl get -o yaml` output in place of the cluster.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
scope_option = click.option(
    "--backup-scope",
    type=click.Choice(["orphaned", "all"], case_sensitive=False),
    help="In place of each XR's own scope.",
)
function_option = click.option(
    "--function",
    "functions",
    metavar="NAME",
    multiple=True,
    help="A Function that runs enbr under another name.",
)
recreatable_option = click.option(
    "--recreatable",
    metavar="KIND[.GROUP]",
    multiple=True,
    callback=lambda ctx, param, values: _kinds(values),
    help="A kind that is safe to create again. Repeat it, or separate kinds with commas.",
)


def _kinds(values: tuple[str, ...]) -> tuple[str, ...]:
    kinds = tuple(kind.strip() for value in values for kind in value.split(","))
    for kind in kinds:
        if not re.fullmatch(r"[A-Z][A-Za-z0-9]*(\.[a-z0-9-]+)*", kind):
            raise click.BadParameter(
                f"{kind!r} is not a kind. Write it as in the manifest, with or without its group, "
                "as in Release or Release.helm.crossplane.io."
            )
    return kinds


def audit_options(command: _F) -> _F:
    """Add the flags that `auditing.AuditFlags` takes."""
    gone = click.option(
        "--gone",
        metavar="KEY|ID",
        multiple=True,
        help="A record, a cloud ID or a `secret:NAMESPACE/NAME` that is gone for good. A key and a "
        "Secret may hold * as a wildcard.",
    )
    unready = click.option(
        "--unready",
        metavar="KIND[.GROUP]",
        multiple=True,
        callback=lambda ctx, param, values: _kinds(values),
        help="A kind that never becomes Ready while it is held. Its IDs are listed as unchecked.",
    )
    return gone(unready(function_option(recreatable_option(command))))


def change_options(command: _F) -> _F:
    """Add `--dry-run` and `--yes`, which every command that changes something takes."""
    dry_run = click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
    yes = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
    return dry_run(yes(command))


def cluster_options(command: _F) -> _F:
    """Add `--kubeconfig` and `--context`."""
    kubeconfig = click.option(
        "--kubeconfig", metavar="FILE", help="The kubeconfig, in place of KUBECONFIG."
    )
    context = click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    return kubeconfig(context(command))
