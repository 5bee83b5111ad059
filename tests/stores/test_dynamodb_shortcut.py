"""DynamoDB calls after the first skip most of botocore, and behave as if they did not."""

import json

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from enbr_core.errors import StoreError
from tests.support.environment import REGION
from tests.support.stores import KEY, named

KEYS = {"accessKeyId": "AKIASTEP", "secretAccessKey": "secret", "sessionToken": "token"}


@pytest.fixture
async def store(open_store, table, proxy):
    """A store that has made its first call, and holds one record."""
    opened = await open_store(table.url, json.dumps(KEYS).encode())
    await opened.put("prod", KEY, named("a"), None)
    proxy.calls.clear()
    return opened


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)


async def test_a_later_call_is_signed_as_it_arrives(store, proxy, table):
    await store.get("prod", KEY)

    headers, body = proxy.latest
    assert "amz-sdk-request" not in headers  # botocore would have added it.
    assert json.loads(body) == {
        "TableName": table.name,
        "Key": {"cluster_id": {"S": "prod"}, "composition_key": {"S": KEY}},
        "ConsistentRead": True,
    }
    signed = ("Content-Type", "Host", "X-Amz-Date", "X-Amz-Security-Token", "X-Amz-Target")
    arrived = AWSRequest("POST", f"{proxy.endpoint}/", {n: headers[n] for n in signed}, body)
    arrived.context["timestamp"] = date = headers["X-Amz-Date"]
    auth = SigV4Auth(Credentials(*KEYS.values()), "dynamodb", REGION)
    text = auth.string_to_sign(arrived, auth.canonical_request(arrived))
    assert headers["Authorization"] == (
        f"AWS4-HMAC-SHA256 Credential=AKIASTEP/{date[:8]}/{REGION}/dynamodb/aws4_request, "
        f"SignedHeaders={';'.join(signed).lower()}, Signature={auth.signature(text, arrived)}"
    )
    assert headers["X-Amz-Security-Token"] == "token"


@pytest.mark.usefixtures("no_backoff")
@pytest.mark.parametrize("fault", ["throttle", "drop_reply", "garble"])
async def test_a_later_call_is_tried_three_times_in_all(store, proxy, fault):
    getattr(proxy, fault)(times=2)
    assert (await store.get("prod", KEY)).record == named("a")
    getattr(proxy, fault)()

    with pytest.raises(StoreError, match="dynamodb:GetItem on table"):
        await store.get("prod", KEY)
    assert proxy.calls == {"GetItem": 6}


async def test_a_web_page_never_passes_for_an_absent_record(store, open_store, table, proxy):
    unused = await open_store(table.url)
    proxy.impersonate()

    for each in (store, unused):
        with pytest.raises(StoreError, match="does not come from DynamoDB"):
            await each.get("prod", KEY)


@pytest.mark.usefixtures("no_backoff")
async def test_calls_that_succeed_earn_back_the_retries_that_an_outage_used_up(store, proxy):
    async def attempts():
        proxy.calls.clear()
        proxy.throttle()
        with pytest.raises(StoreError):
            await store.get("prod", KEY)
        proxy.heal()
        return proxy.calls.total()

    assert [await attempts() for _ in range(51)] == [3] * 50 + [1]
    for _ in range(10):
        await store.get("prod", KEY)

    assert await attempts() == 3


async def test_an_endpoint_with_a_path_is_left_to_botocore(open_store, table, proxy, use_env):
    use_env({"AWS_ENDPOINT_URL_DYNAMODB": f"{proxy.endpoint}/gateway"})
    store = await open_store(table.url)

    assert [await store.get("prod", KEY) for _ in range(3)] == [None] * 3
    assert "amz-sdk-request" in proxy.latest[0]


async def test_later_calls_go_through_the_http_proxy_too(open_store, table, proxy, use_env):
    use_env(table.env | {"http_proxy": proxy.endpoint, "no_proxy": "", "NO_PROXY": ""})
    store = await open_store(table.url)

    assert [await store.get("prod", KEY) for _ in range(3)] == [None] * 3
    assert proxy.calls == {"GetItem": 3}
