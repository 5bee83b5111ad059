"""The `enbr-function` command."""

import asyncio
from pathlib import Path

import click

from enbr_adapters.log import configure
from enbr_adapters.server_flags import parse_address, sealing_keys_option
from enbr_core.errors import EnbrError
from enbr_function.server import ServerOptions, serve

_METRICS_WITH_TLS = ":8080"


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="enbr")
@click.option("--address", default=":9443", metavar="[HOST]:PORT", help="Where to serve gRPC.")
@click.option(
    "--network", type=click.Choice(["tcp"]), default="tcp", expose_value=False, help="Only tcp."
)
@click.option(
    "--tls-certs-dir",
    "--tls-server-certs-dir",
    envvar="TLS_SERVER_CERTS_DIR",
    show_envvar=True,
    type=click.Path(path_type=Path),
    help="The folder with tls.crt, tls.key, and the ca.crt that clients must be signed by.",
)
@click.option("--insecure", is_flag=True, help="Serve without TLS, as `crossplane render` needs.")
@click.option(
    "--max-recv-message-size",
    type=click.IntRange(1, 2047),
    default=4,
    metavar="MIB",
    help="The largest request, in MiB.",
)
@click.option(
    "--config-dir",
    type=click.Path(path_type=Path),
    help="A mounted ConfigMap of settings for all XRs, with keys named as the annotations.",
)
@sealing_keys_option
@click.option(
    "--control-plane-id",
    metavar="ID|auto",
    help="Names this running cluster, so that a rebuilt one is a standby. auto: kube-system's UID.",
)
@click.option(
    "--recheck-seconds",
    type=click.FloatRange(0, 86400),
    show_default="600, and longer for a large fleet with a control plane id",
    metavar="SECONDS",
    help="About how often a settled XR is checked against the store.",
)
@click.option(
    "--metrics-address",
    metavar="[HOST]:PORT|off",
    show_default=f"{_METRICS_WITH_TLS} with TLS, else off",
    help="Where to serve Prometheus metrics.",
)
@click.option("--debug", "-d", is_flag=True, help="Also log why each resource was left alone.")
def main(
    *,
    address: str,
    tls_certs_dir: Path | None,
    insecure: bool,
    max_recv_message_size: int,
    config_dir: Path | None,
    sealing_keys_dir: Path | None,
    control_plane_id: str | None,
    recheck_seconds: float | None,
    metrics_address: str | None,
    debug: bool,
) -> None:
    """Serve the Crossplane composition function that backs up and restores external names."""
    if tls_certs_dir is None and not insecure:
        raise click.UsageError("Give --tls-certs-dir, or --insecure to serve without TLS.")
    # An unset shell variable must not turn the roles off.
    if control_plane_id is not None and not control_plane_id.strip():
        raise click.BadParameter(
            "It is empty. Give an id, or auto.", param_hint="--control-plane-id"
        )
    metrics = metrics_address or ("off" if insecure else _METRICS_WITH_TLS)
    options = ServerOptions(
        address=parse_address(address, "--address"),
        tls_certs_dir=None if insecure else tls_certs_dir,
        max_recv_mib=max_recv_message_size,
        metrics_address=None if metrics == "off" else parse_address(metrics, "--metrics-address"),
        config_dir=config_dir,
        sealing_keys_dir=sealing_keys_dir,
        control_plane_id=control_plane_id,
        recheck_seconds=recheck_seconds,
    )
    configure(debug=debug)
    try:
        asyncio.run(serve(options))
    except EnbrError as error:
        raise click.ClickException(str(error)) from error
