"""The webhook's backlog, with a store that is slow."""

import asyncio
from types import SimpleNamespace

from enbr_adapters.webhook.backlog import Backlog
from enbr_adapters.webhook.events import Events
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_core.admission.calls import AdmissionResult, Confirm
from enbr_core.model.record import Creation
from enbr_core.model.ref import Ref
from enbr_core.planner.role_cache import RoleCache
from tests.webhook.support import vpc


def test_a_note_is_still_taken_back_after_a_review_was_cut_off_while_it_tried_that():
    task = Confirm(Ref.of(vpc()), Creation(began="2030-01-01T00:00:00Z", object="uid"), "1", 0)
    tried = []

    async def decide(routine):
        tried.append(routine.args[0])
        if len(tried) == 1:
            await asyncio.Event().wait()
        return AdmissionResult()

    async def ask_twice():
        backlog = Backlog(SimpleNamespace(decide=decide), Events(None), WebhookMetrics(RoleCache()))
        backlog.add([task])
        first = asyncio.create_task(backlog.confirm_now(task.ref))
        await asyncio.sleep(0)
        first.cancel()
        await backlog.confirm_now(task.ref)

    asyncio.run(ask_twice())

    assert tried == [task, task]


def test_a_review_does_not_overtake_a_note_that_is_just_being_taken_back():
    task = Confirm(Ref.of(vpc()), Creation(began="2030-01-01T00:00:00Z", object="uid"), "1", 0)
    began, finished = asyncio.Event(), []

    async def decide(routine):
        if not began.is_set():
            began.set()
            await asyncio.Event().wait()
        finished.append(routine.args[0])
        return AdmissionResult()

    async def ask_meanwhile():
        backlog = Backlog(SimpleNamespace(decide=decide), Events(None), WebhookMetrics(RoleCache()))
        backlog.add([task])
        workers = asyncio.create_task(backlog.run())
        await began.wait()
        await backlog.confirm_now(task.ref)
        workers.cancel()

    asyncio.run(ask_meanwhile())

    assert finished == [task]
