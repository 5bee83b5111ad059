"""The settings that a deployment gives all XRs: its environment, and a mounted ConfigMap."""

import asyncio
import math
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from attrs import evolve

from enbr_adapters.kube.client import KubeClient
from enbr_adapters.kube.identity import cluster_uid
from enbr_core.errors import EnbrError, InputError
from enbr_core.model.role import AUTO
from enbr_core.model.snapshot import NOTHING
from enbr_core.settings.resolve import resolve_settings
from enbr_core.settings.sources import ENVIRONMENT, NO_XR, DeploymentSettings
from enbr_core.settings.step_input import Input
from enbr_core.settings.store_url import StoreUrl, parse_store_url

_REREAD_SECONDS = 1.0
#: How long the API server has to give its UID, and how long it is then left in peace.
_ASK_SECONDS = 3.0


class DeploymentSource:
    """Follows changes to the folder, so that restore-only needs no restart.

    `flags` take the place of environment variables. `connect` reaches this control plane's cluster.
    """

    def __init__(
        self,
        folder: Path | None = None,
        flags: Mapping[str, str] = NOTHING,
        connect: Callable[..., KubeClient] = KubeClient,
    ) -> None:
        self._folder, self._flags, self._connect = folder, flags, connect
        self._deployment, self._read_at = DeploymentSettings(), -math.inf
        self._uid, self._uid_problem, self._asked_at = "", "", -math.inf
        self._asking = asyncio.Lock()

    async def current(self) -> DeploymentSettings:
        if time.monotonic() - self._read_at >= _REREAD_SECONDS:
            found = self.read()
            if not self._uid and found.get("control-plane-id").lower() == AUTO:
                await self._find_uid()
            found = evolve(found, cluster_uid=self._uid, cluster_uid_problem=self._uid_problem)
            self._deployment, self._read_at = found, time.monotonic()
        return self._deployment

    async def with_roles(self) -> DeploymentSettings:
        """As `current`, with the control plane id `auto` unless one is set."""
        found = (await self.current()).with_roles()
        if not self._uid and found.get("control-plane-id").lower() == AUTO:
            await self._find_uid()
        return evolve(found, cluster_uid=self._uid, cluster_uid_problem=self._uid_problem)

    def read(self) -> DeploymentSettings:
        """Read the folder and the environment now, and leave the cluster alone."""
        environment = {name: os.environ[name] for name in ENVIRONMENT if name in os.environ}
        environment |= self._flags
        try:
            return DeploymentSettings(_files(self._folder) if self._folder else {}, environment)
        except (OSError, UnicodeError) as error:
            # The folder may hold restore-only, so going on without it would be creating blind.
            problem = f"The config folder cannot be read: {error}. Check its mount and its files."
            return DeploymentSettings({}, environment, (problem,))

    async def _find_uid(self) -> None:
        async with self._asking:
            if self._uid or time.monotonic() - self._asked_at < _ASK_SECONDS:
                return
            try:
                async with self._connect(timeout=_ASK_SECONDS, patience=0) as client:
                    self._uid, self._uid_problem = await cluster_uid(client), ""
            except EnbrError as error:
                self._uid_problem = str(error)
            self._asked_at = time.monotonic()


def locate_store(text: str) -> StoreUrl:
    """Parse a store URL, and give a table without a region the one that the function would."""
    url = parse_store_url(text)
    if url.scheme != "dynamodb":
        return url
    deployment = DeploymentSettings({}, {"DYNAMODB_REGION": os.environ.get("DYNAMODB_REGION", "")})
    settings = resolve_settings(NO_XR, Input(enabled=True, store=url), deployment)
    if settings.problems:
        raise InputError(" ".join(settings.problems))
    return settings.store


def _files(folder: Path) -> dict[str, str]:
    # A mounted ConfigMap keeps its own machinery in names that start with a dot.
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return {path.name: path.read_text("utf-8-sig") for path in paths if path.is_file()}
