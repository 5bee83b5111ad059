"""`protect`, in the example function."""

import asyncio
import runpy

from crossplane.function import response

from enbr_function import protect
from tests.function.support import fresh, live, restored, said
from tests.support.function import make_request
from tests.support.manifests import xr
from tests.support.stores import ROOT


def run_example(observed):
    runner = runpy.run_path(str(ROOT / "examples/library/function.py"))["FunctionRunner"]()
    request = make_request(xr("XNetwork", "net"), {}, observed, {"its": "own input"})
    return asyncio.run(runner.RunFunction(request, None))


def test_the_example_backs_up_and_restores(table, use_env):
    use_env({"ENBR_STORE": table.url, "CLUSTER_ID": "prod"})

    backed_up, back = run_example({"vpc": live()}), run_example({})

    assert said(backed_up) == [("normal", "BackedUp")]
    assert (said(back), restored(back)) == ([("normal", "Restored")], "vpc-1")


def test_a_failure_is_a_result_and_not_an_exception():
    reply = run_example({})

    assert (said(reply), reply.meta.ttl.seconds) == ([("fatal", "StoreUnavailable")], 0)


def test_a_response_that_is_already_fatal_is_left_alone():
    request = fresh(None)
    reply = response.to(request)
    response.fatal(reply, "The caller gave up.")
    before = reply.SerializeToString(deterministic=True)

    asyncio.run(protect(request, reply, {"enabled": True}))

    assert reply.SerializeToString(deterministic=True) == before
