"""Answering the calls of the webhook's decisions. Those to the store go to the executor."""

import asyncio
import json
from collections.abc import Callable, Hashable
from typing import Any, assert_never
from weakref import WeakValueDictionary

from attrs import define, field

from enbr_adapters.deployment import DeploymentSource
from enbr_adapters.executor import Executor, drive_async, now
from enbr_adapters.log import log_crash
from enbr_adapters.webhook.cluster import LiveCluster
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
from enbr_core.calls import Call as CoreCall
from enbr_core.calls import Get, ReadLease, Steps, relay
from enbr_core.errors import EnbrError
from enbr_core.model.finding import Reason, fatal
from enbr_core.settings.resolve import Settings

#: Of records and of XRs each. What does not fit is read again.
_MEMO_SIZE = 4096
#: Only annotations choose a second cluster id, so this is never reached in earnest.
_MAX_CLUSTER_IDS = 256


@define
class Memo:
    """What one sweep has read, since an XR and its record are needed for each of its resources."""

    objects: dict[ReadObject, str] = field(factory=dict)
    records: dict[Hashable, object] = field(factory=dict)

    def reading(self, steps: Steps[Any], settings: Settings) -> Steps[Any]:
        """Answer the reads of `steps` that were made before. A failure is remembered too."""
        return relay(steps, lambda call: self._answer(call, settings))

    def _answer(self, call: CoreCall, settings: Settings) -> Steps[object]:
        if not isinstance(call, Get | ReadLease):
            return (yield call)
        key = (settings.store, settings.cluster_id, call)
        try:
            answer = self.records[key] if key in self.records else (yield call)
        except EnbrError as error:
            answer = error
        if len(self.records) < _MEMO_SIZE:
            self.records[key] = answer
        if isinstance(answer, EnbrError):
            raise answer.with_traceback(None)
        return answer


@define
class Driver:
    cluster: LiveCluster
    executor: Executor
    deployment: DeploymentSource
    crossplane_namespaces: tuple[str, ...]
    #: Settings for each store and cluster id that has been used with a control plane id.
    used: dict[Hashable, Settings] = field(factory=dict)
    _turns: WeakValueDictionary[Hashable, asyncio.Lock] = field(factory=WeakValueDictionary)

    async def config(self) -> WebhookConfig:
        deployment = await self.deployment.with_roles()
        has_key = bool(self.executor.sealing_keys_dir or deployment.get("kms-key-id"))
        return WebhookConfig(
            deployment.for_webhook(seals=has_key), self.crossplane_namespaces, now()
        )

    async def decide(
        self, decide: Callable[[WebhookConfig], Routine[AdmissionResult]], memo: Memo | None = None
    ) -> AdmissionResult:
        """Run a decision. This never raises: a failure is a fatal finding."""
        try:
            decision = decide(await self.config())
            return await drive_async(decision, lambda call: self._answer(call, memo))
        except EnbrError as error:
            return AdmissionResult((cluster_failure(error),))
        except Exception as error:  # noqa: BLE001
            return crashed(error)

    def note_use(self, settings: Settings) -> None:
        usable = settings.enabled and settings.control_plane_id and not settings.problems
        if usable and len(self.used) < _MAX_CLUSTER_IDS:
            self.used[settings.store, settings.cluster_id, settings.control_plane_id] = settings

    async def _answer(self, call: Call, memo: Memo | None) -> object:
        match call:
            case Describe(group, kind):
                return await self.cluster.describe(group, kind)
            case ReadObject():
                return await (self._recall(call, memo) if memo else self.cluster.read(call))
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
                return await self._with_store(call, memo)
        assert_never(call)

    async def _recall(self, call: ReadObject, memo: Memo) -> object:
        if call in memo.objects:
            return json.loads(memo.objects[call])
        if (item := await self.cluster.read(call)) and len(memo.objects) < _MEMO_SIZE:
            slim = item | {"metadata": item["metadata"] | {"managedFields": None}}
            memo.objects[call] = json.dumps(slim)  # As text, it takes a fraction of the memory.
        return item

    async def _with_store(self, call: WithStore, memo: Memo | None) -> object:
        settings = call.settings
        self.note_use(settings)
        if not call.writes:
            steps = memo.reading(call.steps, settings) if memo else call.steps
            return await self.executor.run(steps, settings)
        # A provider saves the IDs of an XR's resources at about the same time.
        key = (settings.store, settings.cluster_id, call.writes)
        async with self._turns.setdefault(key, asyncio.Lock()):
            return await self.executor.run(call.steps, settings)


def crashed(error: Exception) -> AdmissionResult:
    log_crash(error)
    message = f"enbr failed with {type(error).__name__}. Report it with the webhook's log."
    return AdmissionResult((fatal(Reason.INTERNAL_ERROR, message),))
