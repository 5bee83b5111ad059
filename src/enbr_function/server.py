"""The server's life: listen, serve until a signal, finish what is in flight, and close."""

import asyncio
import random
import signal
from pathlib import Path

import grpc
from attrs import evolve, frozen
from crossplane.function import runtime
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from enbr_adapters.deployment import DeploymentSource
from enbr_adapters.executor import DEADLINE_SECONDS, Executor
from enbr_adapters.log import logger
from enbr_adapters.metrics import Metrics, serve_metrics
from enbr_adapters.stores.pool import Stores
from enbr_core.errors import InputError
from enbr_core.planner.settled_cache import SettledCache
from enbr_function.handler import Handler
from enbr_function.service import SERVICES, add_service

#: Longer than a request's store work, except in a crowd. Crossplane tries those XRs again.
_GRACE_SECONDS = DEADLINE_SECONDS + 3
_MIB = 1024 * 1024


@frozen(kw_only=True)
class ServerOptions:
    """The command's flags, checked."""

    address: tuple[str, int]
    #: None serves without TLS.
    tls_certs_dir: Path | None
    max_recv_mib: int
    metrics_address: tuple[str, int] | None
    config_dir: Path | None
    sealing_keys_dir: Path | None
    control_plane_id: str | None
    recheck_seconds: float | None


async def serve(options: ServerOptions) -> None:
    """Serve until SIGTERM or SIGINT. A failure to start is an `InputError`."""
    stores = Stores()
    handler = _handler(options, stores)
    server = grpc.aio.server(
        options=[
            ("grpc.max_receive_message_length", options.max_recv_mib * _MIB),
            ("grpc.so_reuseport", 0),  # Or a second server would silently share a busy port.
        ]
    )
    add_service(server, handler)
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    reflection.enable_server_reflection([*runtime.SERVICE_NAMES, health.SERVICE_NAME], server)
    for service in SERVICES:
        await status.set(service, health_pb2.HealthCheckResponse.SERVING)
    address = _listen(server, options)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await server.start()
    logger().info("Serving.", address=address, tls=options.tls_certs_dir is not None)
    await stop.wait()
    await status.enter_graceful_shutdown()
    await server.stop(_GRACE_SECONDS)
    await stores.close()
    logger().info("Stopped.")


def _handler(options: ServerOptions, stores: Stores) -> Handler:
    flags = {"CONTROL_PLANE_ID": options.control_plane_id} if options.control_plane_id else {}
    deployment = DeploymentSource(options.config_dir, flags)
    cache = SettledCache(options.recheck_seconds, jitter=random.random)
    if problems := deployment.read().problems:
        raise InputError(problems[0])
    executor = Executor(stores, sealing_keys_dir=options.sealing_keys_dir)
    if options.metrics_address is None:
        return Handler(executor, deployment, cache)
    metrics = Metrics(cache.roles)
    serve_metrics(metrics, *options.metrics_address)
    return Handler(evolve(executor, observer=metrics.called), deployment, cache, metrics.reconciled)


def _listen(server: grpc.aio.Server, options: ServerOptions) -> str:
    host, port = options.address
    host = f"[{host or '::'}]" if ":" in host or not host else host
    try:
        if options.tls_certs_dir is None:
            return f"{host}:{server.add_insecure_port(f'{host}:{port}')}"
        credentials = runtime.load_credentials(str(options.tls_certs_dir))
        return f"{host}:{server.add_secure_port(f'{host}:{port}', credentials)}"
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. The TLS folder must hold tls.crt, "
            "tls.key and ca.crt."
        ) from error
    except RuntimeError as error:
        also = ", and that tls.crt, tls.key and ca.crt are PEM and belong together"
        raise InputError(
            f"Cannot listen on {host}:{port}. Check that the address is this host's and is free"
            f"{also if options.tls_certs_dir else ''}."
        ) from error
