"""Whether a sealing key opens what the store holds: a cluster's key, or one in a file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from enbr_adapters.cli.context import Context
from enbr_adapters.executor import Credentials, Executor
from enbr_adapters.kube.client import KubeClient, resource_path
from enbr_adapters.kube.errors import KubeNotFoundError
from enbr_adapters.sealer import new_key
from enbr_adapters.stores.pool import Stores
from enbr_core.cluster.report import hint, problem
from enbr_core.cluster.setup import Setups
from enbr_core.errors import InputError, StoreError
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.manifest import read_values
from enbr_core.model.wording import GIVE_UP_SEALED
from enbr_core.planner.key_check import Samples
from enbr_core.planner.records import StoreItem
from enbr_core.settings.resolve import Settings

_MAX_KEY_BYTES = 4096
_OFF = problem(
    Reason.SEAL_BROKEN,
    "The store has sealed Secrets, but this cluster does not seal, so they would not come back.",
    f"Give the chart the sealing key that sealed them. {GIVE_UP_SEALED}",
)


async def check_cluster_key(
    client: KubeClient, setups: Setups, items: Iterable[StoreItem]
) -> list[Finding]:
    """This needs no XR, so a rebuilt cluster shows a wrong key before anything is applied."""
    samples, webhook = Samples().add(items), setups.webhook
    settings = setups.of_deployments()[-1].own
    if not (webhook and settings.seals):
        return [_OFF] if samples.found and (webhook is None or webhook.seen) else []
    if not (webhook.sealing_secret or settings.kms_key_id):
        return []
    try:
        keys = await _read_keys(client, *webhook.sealing_secret) if webhook.sealing_secret else {}
        failure = await _try(samples, keys, settings)
    except StoreError as error:
        message = f"The sealing key was not checked. {error}"
        return [hint(Reason.LIMIT, message, "The webhook's log says whether it works.")]
    return [problem(failure.reason, failure.message, failure.remedy)] if failure else []


async def _read_keys(client: KubeClient, namespace: str, name: str) -> dict[str, bytes]:
    try:
        body = await client.request("GET", resource_path("v1", "secrets", name, namespace))
    except KubeNotFoundError:
        return {}
    return {key: value for key, value in read_values(body).items() if value}


async def _try(samples: Samples, keys: Mapping[str, bytes], settings: Settings) -> Finding | None:
    stores = Stores()
    try:
        return await Executor(stores).run(samples.check(), settings, Credentials(sealing=keys))
    finally:
        await stores.close()


async def prepare_key_file(ctx: Context, path: Path) -> str:
    """Make a key, or check the one that is there. Return what to tell the user."""
    samples = Samples().add(await ctx.records())
    try:
        if (key := _read_key(path)) is not None:
            if failure := await _try(samples, {"key": key}, Settings()):
                raise InputError(f"{path} does not hold this store's key. {failure.message}")
            if samples.found:
                return f"The key in {path} opens the sealed Secrets of {ctx.cluster_id!r}."
            return f"{path} holds a key, but {ctx.cluster_id!r} has no sealed Secret to try it on."
        if samples.found:
            raise InputError(
                "The store has sealed Secrets, which a new key would not open. Give the file with "
                "your copy of the key. To rotate it, make one with `openssl rand -base64 32`."
            )
        if ctx.dry_run:
            return f"This would write a new sealing key to {path}."
        _write_key(path)
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}. Check that path.") from error
    return f"Wrote a new sealing key to {path}."


def _read_key(path: Path) -> bytes | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        return file.read(_MAX_KEY_BYTES)


def _write_key(path: Path) -> None:
    """Only its owner may read the file, and it never replaces another."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(new_key())
