"""The server's life: serve and sweep until a signal, finish what is in flight, and close."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from attrs import frozen
from cachetools import TTLCache

from enbr_adapters.deployment import DeploymentSource
from enbr_adapters.executor import DEADLINE_SECONDS as STORE_SECONDS
from enbr_adapters.executor import Executor, now
from enbr_adapters.kube.client import KubeClient
from enbr_adapters.log import logger
from enbr_adapters.metrics import serve_metrics
from enbr_adapters.stores.pool import Stores
from enbr_adapters.webhook.backlog import Backlog
from enbr_adapters.webhook.cluster import LiveCluster
from enbr_adapters.webhook.driver import Driver
from enbr_adapters.webhook.events import Events
from enbr_adapters.webhook.injector import Injector
from enbr_adapters.webhook.key_check import keep_checking_keys
from enbr_adapters.webhook.lease import keep_advancing
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_adapters.webhook.own_certificate import OwnCertificate
from enbr_adapters.webhook.reviews import DEADLINE_SECONDS, Reviews
from enbr_adapters.webhook.sweeper import Sweeper
from enbr_adapters.webhook.tls import Certificates
from enbr_core.admission.calls import WebhookConfig
from enbr_core.errors import InputError
from enbr_core.planner.role_cache import RoleCache
from enbr_core.settings.sources import NO_XR

#: A page of a listing may take longer than a review can wait. Reviews have their own deadline.
_KUBE_SECONDS = 30
_DATA_KEY_SECONDS = 3600
#: Runs beside the server until it is cancelled.
_Job = Callable[[], Coroutine[None, None, None]]


@frozen(kw_only=True)
class WebhookOptions:
    """The command's flags, checked."""

    address: tuple[str, int]
    #: Without it, the webhook makes its own certificate.
    tls_certs_dir: Path | None
    client_ca_file: Path | None
    metrics_address: tuple[str, int] | None
    config_dir: Path | None
    sealing_keys_dir: Path | None
    #: The flags that take the place of environment variables.
    variables: Mapping[str, str]
    kubeconfig: str | None
    context: str | None
    #: The namespace of the webhook's own objects.
    namespace: str
    crossplane_namespaces: tuple[str, ...]
    sweep_seconds: float
    role_seconds: float
    lease_seconds: float


async def serve(options: WebhookOptions) -> None:
    """Serve until SIGTERM or SIGINT. A failure to start is an `EnbrError`."""
    connect = partial(KubeClient, options.kubeconfig, options.context)
    deployment = DeploymentSource(options.config_dir, options.variables, connect)
    _check_settings(WebhookConfig(deployment.read(), (), now()))
    roles, stores = RoleCache(), Stores(options.kubeconfig, options.context)
    metrics = WebhookMetrics(roles)
    if options.metrics_address is not None:
        serve_metrics(metrics, *options.metrics_address)
    async with (
        connect(timeout=_KUBE_SECONDS) as client,
        _certificates(client, options) as (certificates, jobs),
    ):
        await client.connect()
        executor = Executor(
            stores,
            STORE_SECONDS,
            observer=metrics.called,
            sealing_keys_dir=options.sealing_keys_dir,
            data_keys=TTLCache(4, _DATA_KEY_SECONDS),
        )
        driver = Driver(LiveCluster(client), executor, deployment, options.crossplane_namespaces)
        events, injector = Events(client), Injector(driver)
        backlog = Backlog(driver, events, metrics)
        sweeper = Sweeper(
            driver, backlog, injector, roles, metrics, options.sweep_seconds, options.role_seconds
        )
        needs_certificate = options.client_ca_file is not None
        reviews = Reviews(driver, backlog, injector, events, metrics, needs_certificate)
        jobs += [sweeper.run, backlog.run]
        jobs.append(partial(keep_checking_keys, driver, metrics, options.role_seconds))
        periods = options.lease_seconds, options.role_seconds
        jobs.append(partial(keep_advancing, driver, options.namespace, *periods))
        try:
            await _serve(reviews, jobs, certificates, options.address)
        finally:
            await stores.close()
    logger().info("Stopped.")


def _check_settings(config: WebhookConfig) -> None:
    settings = config.settings(NO_XR)
    if settings.store.scheme == "none":
        raise InputError("The store is `none`, which holds no records. Name one with --store.")
    if settings.problems:
        raise InputError(" ".join(settings.problems))


@asynccontextmanager
async def _certificates(
    client: KubeClient, options: WebhookOptions
) -> AsyncIterator[tuple[Certificates, list[_Job]]]:
    """Yield those of --tls-certs-dir, or else the webhook's own and the job that renews them."""
    if options.tls_certs_dir is not None:
        yield Certificates(options.tls_certs_dir, options.client_ca_file), []
        return
    with TemporaryDirectory(prefix="enbr-tls-") as folder:
        own = OwnCertificate(client, options.namespace, Path(folder))
        await own.refresh()
        yield Certificates(Path(folder), options.client_ca_file), [own.run]


async def _serve(
    reviews: Reviews, jobs: list[_Job], certificates: Certificates, address: tuple[str, int]
) -> None:
    stop, (host, port) = asyncio.Event(), address
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    runner = web.AppRunner(
        reviews.application(),
        access_log=None,
        shutdown_timeout=DEADLINE_SECONDS + 1,
        auto_decompress=False,  # The API server compresses no review.
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, host or None, port, ssl_context=certificates.context).start()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}. Check that the address is this host's and is free."
        ) from error
    logger().info("Serving.", address=f"{host}:{runner.addresses[0][1]}")
    # Should any of these fail, the process ends: a webhook that does not sweep is no fence.
    async with asyncio.TaskGroup() as group:
        background = [group.create_task(job()) for job in jobs]
        await stop.wait()
        await runner.cleanup()
        for task in background:
            task.cancel()
