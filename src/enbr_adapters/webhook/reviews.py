"""The HTTP side of a review: read it, have the core decide, and answer."""

import asyncio
import base64
import json
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial

from aiohttp import web
from attrs import field, frozen

from enbr_adapters.executor import now
from enbr_adapters.kube import deep_json
from enbr_adapters.log import log_findings
from enbr_adapters.webhook.backlog import Backlog
from enbr_adapters.webhook.driver import Driver, crashed
from enbr_adapters.webhook.events import Events
from enbr_adapters.webhook.injector import Injector
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_adapters.webhook.room import PER_BYTE, PER_CONTAINER, Room
from enbr_core.admission.calls import AdmissionResult, WebhookConfig, cluster_failure
from enbr_core.admission.change import json_patch, ownership_patch
from enbr_core.admission.gate import confirmation, failure_patch, gate
from enbr_core.admission.guard import guard_references, guard_update
from enbr_core.admission.hints import take_hint
from enbr_core.admission.review import Review, allowed, read_review, refused
from enbr_core.admission.waiting import admit, keep_waiting
from enbr_core.errors import EnbrError, InputError
from enbr_core.model.finding import Reason, Severity, fatal
from enbr_core.model.manifest import Manifest
from enbr_core.settings.sources import DeploymentSettings

#: The API server takes objects of up to 3 MiB, and a review holds two.
MAX_REVIEW_MIB = 7
#: Longer than the store is given, and shorter than the 10 s that the API server waits.
DEADLINE_SECONDS = 8.0

_MAX_REVIEW_BYTES = MAX_REVIEW_MIB * 1024 * 1024
_TOO_SLOW = fatal(
    Reason.STORE_UNAVAILABLE,
    f"The store and the API server gave no answer within {DEADLINE_SECONDS:g} s. Check the network "
    "and their health.",
)
#: What to answer, and its outcome for the metrics.
_Answer = tuple[Manifest, str]


@frozen
class Reviews:
    driver: Driver
    backlog: Backlog
    injector: Injector
    events: Events
    metrics: WebhookMetrics
    #: Only a caller with a client certificate is answered. TLS has verified any that was shown.
    needs_certificate: bool
    _room: Room = field(factory=Room)

    def application(self) -> web.Application:
        app = web.Application(client_max_size=_MAX_REVIEW_BYTES)
        webhooks: dict[str, Callable[[Review], Awaitable[_Answer]]] = {
            "create": self._create,
            "inject": self._inject,
            "guard": partial(self._guard, guard_update),
            "references": partial(self._guard, guard_references),
            "waiting": partial(self._guard, keep_waiting),
            "ownership": self._ownership,
            "failure": self._failure,
            "backup": self._hint,
            "gate": self._gate,
        }
        for name, answer in webhooks.items():
            app.router.add_post(f"/{name}", partial(self._serve, name, answer))
        # Neither depends on the store: the guard must work while that is down.
        app.add_routes([web.get("/healthz", _healthy), web.get("/readyz", _healthy)])
        return app

    async def _serve(
        self, name: str, answer: Callable[[Review], Awaitable[_Answer]], request: web.Request
    ) -> web.Response:
        started, result = time.monotonic(), "invalid"
        try:
            with self._room.share() as take:
                reply, result = await answer(await self._read(request, name, take))
                return web.json_response(reply)
        finally:
            self.metrics.reviews.labels(name, result).inc()
            self.metrics.review_seconds.labels(name).observe(time.monotonic() - started)

    async def _read(self, request: web.Request, name: str, take: Callable[[int], None]) -> Review:
        if self.needs_certificate and not request.get_extra_info("peercert"):
            raise web.HTTPUnauthorized(text="Show a client certificate from --client-ca-file's CA.")
        if (size := request.content_length or 0) > _MAX_REVIEW_BYTES:
            text = f"The review is larger than {MAX_REVIEW_MIB} MiB."
            raise web.HTTPRequestEntityTooLarge(_MAX_REVIEW_BYTES, size, text=text)
        take(PER_BYTE * (size or _MAX_REVIEW_BYTES))
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                body = await request.read()
            take(PER_CONTAINER * deep_json.containers(body))
            review = read_review(deep_json.loads(body))
        except TimeoutError:
            raise web.HTTPRequestTimeout(text="The review did not arrive in time.") from None
        except ValueError:
            raise web.HTTPBadRequest(text="The body is not valid JSON.") from None
        except InputError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        if name != "backup" and bool(review.old) == (name in ("create", "inject")):
            raise web.HTTPBadRequest(text=f"/{name} does not review this operation.")
        return review

    async def _create(self, review: Review) -> _Answer:
        async def decide() -> AdmissionResult:
            if missed := await self.injector.missed_step(review):
                return AdmissionResult((missed,))
            return await self.driver.decide(partial(admit, review))

        return self._mutation(review, await _in_time(decide()))

    async def _gate(self, review: Review) -> _Answer:
        async def decide() -> AdmissionResult:
            await self.backlog.confirm_now(review.ref)
            return await self.driver.decide(partial(gate, review))

        latest = asyncio.get_running_loop().time() + DEADLINE_SECONDS + 1
        try:
            outcome = await _in_time(decide())
        finally:  # Even a gate that is cut off may have written its note.
            self.backlog.add([confirmation(review, self._bare_config())])
        self._report(review, outcome)
        with suppress(TimeoutError):  # The API server may throttle an Event, and the answer is due.
            async with asyncio.timeout_at(latest):
                await self.events.announce(outcome)
        if outcome.blockers:
            return refused(review, outcome), "refused"
        return allowed(review, AdmissionResult()), "unchanged"

    async def _inject(self, review: Review) -> _Answer:
        return self._mutation(review, await _in_time(self.injector.admit_revision(review)))

    async def _guard(
        self, guard: Callable[[Review, WebhookConfig], AdmissionResult], review: Review
    ) -> _Answer:
        try:
            return self._mutation(review, guard(review, self._bare_config()))
        except Exception as error:  # noqa: BLE001
            return self._mutation(review, crashed(error))

    async def _ownership(self, review: Review) -> _Answer:
        patch = _encoded(ownership_patch(review.item, review.old, now()))
        return allowed(review, AdmissionResult(), patch), "changed"

    async def _failure(self, review: Review) -> _Answer:
        patch = _encoded(failure_patch(review))
        return allowed(review, AdmissionResult(), patch), "changed" if patch else "unchanged"

    async def _hint(self, review: Review) -> _Answer:
        outcome = await _in_time(self.driver.decide(partial(take_hint, review)))
        self._report(review, outcome)
        warned = any(finding.severity >= Severity.WARNING for finding in outcome.findings)
        return allowed(review, AdmissionResult()), "warning" if warned else "unchanged"

    def _bare_config(self) -> WebhookConfig:
        """For what needs no settings, since reading those may mean waiting for the API server."""
        return WebhookConfig(DeploymentSettings(), self.driver.crossplane_namespaces, now())

    def _mutation(self, review: Review, outcome: AdmissionResult) -> _Answer:
        self._report(review, outcome)
        if outcome.blockers:
            return refused(review, outcome), "refused"
        patch = _encoded(json_patch(review.item, outcome.change, now()))
        return allowed(review, outcome, patch), "changed" if patch else "unchanged"

    def _report(self, review: Review, outcome: AdmissionResult) -> None:
        if not review.dry_run:
            log_findings(outcome.findings, object=str(review.ref), user=review.user)
            self.metrics.count_restores(outcome.findings)
            self.backlog.add(outcome.later)


async def _in_time(work: Awaitable[AdmissionResult]) -> AdmissionResult:
    """This never raises: a failure is a fatal finding."""
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            return await work
    except TimeoutError:
        return AdmissionResult((_TOO_SLOW,))
    except EnbrError as error:
        return AdmissionResult((cluster_failure(error),))
    except Exception as error:  # noqa: BLE001
        return crashed(error)


def _encoded(operations: Iterable[Manifest]) -> str:
    patch = list(operations)
    return base64.b64encode(json.dumps(patch).encode()).decode() if patch else ""


async def _healthy(_: web.Request) -> web.Response:
    return web.Response(text="ok")
