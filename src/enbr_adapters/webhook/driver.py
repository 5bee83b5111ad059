"""Answering the calls of the webhook's decisions. Those to the store go to the executor."""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import assert_never
from weakref import WeakValueDictionary

from attrs import define, field

from enbr_adapters.deployment import DeploymentSource
from enbr_adapters.executor import Executor, drive_async, now
from enbr_adapters.log import log_crash
from enbr_adapters.webhook.cluster import LiveCluster
from enbr_adapters.webhook.memo import Memo
from enbr_core.admission.calls import (
    AdmissionResult,
    ApplyObject,
    Call,
    DeleteObject,
    Describe,
    FindClaimed,
    PatchObject,
    ReadObject,
    ReadSecret,
    Routine,
    WebhookConfig,
    WithStore,
    WriteSecret,
    cluster_failure,
)
from enbr_core.admission.siblings import SiblingsCache
from enbr_core.errors import ConflictError, EnbrError
from enbr_core.model.finding import Reason, fatal
from enbr_core.settings.resolve import Settings

#: Only annotations choose a second cluster id, so this is never reached in earnest.
_MAX_CLUSTER_IDS = 256
_Decision = Callable[[WebhookConfig], Routine[AdmissionResult]]


@define
class Driver:
    cluster: LiveCluster
    executor: Executor
    deployment: DeploymentSource
    crossplane_namespaces: tuple[str, ...]
    #: Settings for each store and cluster id that has been used with a control plane id.
    used: dict[Hashable, Settings] = field(factory=dict)
    _turns: WeakValueDictionary[Hashable, asyncio.Lock] = field(factory=WeakValueDictionary)
    _siblings: SiblingsCache = field(factory=SiblingsCache)

    async def config(self) -> WebhookConfig:
        deployment = await self.deployment.with_roles()
        has_key = bool(self.executor.sealing_keys_dir or deployment.get("kms-key-id"))
        return WebhookConfig(
            deployment.for_webhook(seals=has_key), self.crossplane_namespaces, now(), self._siblings
        )

    async def decide(self, decide: _Decision, memo: Memo | None = None) -> AdmissionResult:
        """Run a decision. This never raises: a failure is a fatal finding."""
        try:
            decision = decide(await self.config())
            return await drive_async(
                decision, partial(self._recall, memo) if memo else self._answer
            )
        except EnbrError as error:
            return AdmissionResult((cluster_failure(error),))
        except Exception as error:  # noqa: BLE001
            return crashed(error)

    async def decide_together(self, decisions: Iterable[_Decision]) -> list[AdmissionResult] | None:
        """Share their reads, and write each record once. Return None unless every write lands.

        They have the time of one decision, so that the role they go by is no older than usual.
        """
        memo = Memo()
        try:
            async with asyncio.timeout(self.executor.deadline):
                outcomes = [await self.decide(decision, memo) for decision in decisions]
                for put, settings in memo.writes.values():
                    await self.executor.answer(put, settings)
        except (EnbrError, TimeoutError):
            return None
        return outcomes

    def note_use(self, settings: Settings) -> None:
        usable = settings.enabled and settings.control_plane_id and not settings.problems
        if usable and len(self.used) < _MAX_CLUSTER_IDS:
            self.used[settings.place, settings.control_plane_id] = settings

    async def _recall(self, memo: Memo, call: Call) -> object:
        match call:
            case PatchObject() | DeleteObject() | ApplyObject() | WriteSecret():
                raise ConflictError("It is looked at again, with fresh answers.")
            case ReadObject(ref):
                kind = await self.cluster.describe(ref.group, ref.kind)
                if kind and not kind.managed:
                    return await memo.read(call, self.cluster.read)
            case WithStore(steps, settings):
                call = WithStore(memo.around(steps, settings), settings)
        return await self._answer(call)

    async def _answer(self, call: Call) -> object:
        match call:
            case Describe(group, kind):
                return await self.cluster.describe(group, kind)
            case ReadObject():
                return await self.cluster.read(call)
            case FindClaimed(group, claim_kind):
                return await self.cluster.claimed(group, claim_kind)
            case PatchObject():
                await self.cluster.patch(call)
                return None
            case DeleteObject() | ApplyObject():
                await self.cluster.renew(call)
                return None
            case ReadSecret(ref):
                return await self.cluster.read_secret(ref)
            case WriteSecret():
                await self.cluster.write_secret(call)
                return None
            case WithStore():
                return await self._with_store(call)
        assert_never(call)

    async def _with_store(self, call: WithStore) -> object:
        settings = call.settings
        self.note_use(settings)
        if not call.writes:
            return await self.executor.run(call.steps, settings)
        # A provider saves the IDs of an XR's resources at about the same time.
        key = (settings.place, call.writes)
        async with self._turns.setdefault(key, asyncio.Lock()):
            return await self.executor.run(call.steps, settings)


def crashed(error: Exception) -> AdmissionResult:
    log_crash(error)
    message = f"enbr failed with {type(error).__name__}. Report it with the webhook's log."
    return AdmissionResult((fatal(Reason.INTERNAL_ERROR, message),))
