"""`enbr webhook`."""

import asyncio
from pathlib import Path
from typing import Any

import click

from enbr_adapters.cli.options import cluster_options
from enbr_adapters.log import configure
from enbr_adapters.server_flags import parse_address, sealing_keys_option
from enbr_adapters.webhook.server import WebhookOptions, serve

_PATH = click.Path(path_type=Path)
_VARIABLES = {
    "store": "ENBR_STORE",
    "cluster_id": "CLUSTER_ID",
    "control_plane_id": "CONTROL_PLANE_ID",
}


def _not_empty(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    """An unset shell variable must not pass for a wish to use the default."""
    if value is not None and not value.strip():
        raise click.BadParameter("It is empty. Give a value, or leave the flag out.")
    return value


@click.command("webhook", context_settings={"show_default": True})
@click.option("--address", default=":9443", metavar="[HOST]:PORT", help="Where to serve HTTPS.")
@click.option(
    "--tls-certs-dir",
    type=_PATH,
    help="A folder with tls.crt and tls.key, which are read again when they change. Without it, "
    "the webhook makes and renews its own certificate.",
)
@click.option(
    "--namespace",
    default="crossplane-system",
    metavar="NAME",
    callback=_not_empty,
    help="Where the chart is installed, with the webhook's Service, Lease and certificate.",
)
@click.option(
    "--client-ca-file", type=_PATH, help="Answer only callers with a certificate from this CA."
)
@click.option("--store", metavar="URL", callback=_not_empty, help="In place of ENBR_STORE.")
@click.option("--cluster-id", metavar="ID", callback=_not_empty, help="In place of CLUSTER_ID.")
@click.option(
    "--control-plane-id",
    metavar="ID|auto",
    callback=_not_empty,
    help="Names this running cluster, so that a rebuilt one is a standby. auto: kube-system's UID.",
)
@click.option(
    "--config-dir",
    type=_PATH,
    help="A mounted ConfigMap of settings for all XRs, with keys named as the annotations.",
)
@sealing_keys_option
@click.option(
    "--crossplane-namespace",
    "crossplane_namespaces",
    metavar="NAME",
    multiple=True,
    default=["crossplane-system"],
    help="Where Crossplane and its providers run. Requests from there are taken to be theirs.",
)
@click.option(
    "--sweep-seconds",
    type=click.FloatRange(1, 86400),
    default=600,
    metavar="SECONDS",
    help="About how often every managed resource is checked against the store.",
)
@click.option(
    "--role-seconds",
    type=click.FloatRange(0.1, 15),  # A handover counts on it.
    default=10,
    metavar="SECONDS",
    help="How often this control plane's role is read.",
)
@click.option(
    "--lease-seconds",
    type=click.FloatRange(0.1, 3600),
    default=60,
    metavar="SECONDS",
    help="How often the Lease is advanced. An etcd snapshot that is older comes up as a standby.",
)
@click.option(
    "--metrics-address",
    default=":8080",
    metavar="[HOST]:PORT|off",
    help="Where to serve Prometheus metrics.",
)
@click.option("--debug", "-d", is_flag=True, help="Also log why each resource was left alone.")
@cluster_options
def webhook(*, address: str, metrics_address: str, debug: bool, **flags: Any) -> None:
    """Serve the admission webhook.

    It protects every managed resource in the cluster, with no change to any Composition. The Helm
    chart runs it, and registers it with the API server.

    \b
    Example:
      enbr webhook --store s3://names --cluster-id prod
    """
    given = {variable: flags.pop(flag) for flag, variable in _VARIABLES.items()}
    off = metrics_address == "off"
    options = WebhookOptions(
        address=parse_address(address, "--address"),
        metrics_address=None if off else parse_address(metrics_address, "--metrics-address"),
        variables={name: value for name, value in given.items() if value is not None},
        **flags,
    )
    configure(debug=debug)
    asyncio.run(serve(options))
