"""DynamoDB calls without the cost of botocore's general machinery.

For each call, botocore resolves the endpoint, builds a user agent, and walks the service's model
over the request and the reply. None of that changes anything for items of strings and maps. So
once a call has succeeded through botocore, later ones are sent the same way, with botocore's own
credentials, signer and HTTP session.

Only a plain success is read here. Any other outcome is handed to botocore as its own first
attempt, so that it alone decides on retries and errors.
"""

import re
import zlib
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

import msgspec
from attrs import define, field, frozen
from botocore.auth import SigV4Auth

_SIGNED_FOR = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")
_METHODS = {
    "GetItem": "get_item",
    "PutItem": "put_item",
    "DeleteItem": "delete_item",
    "Query": "query",
}


@define
class _Request:
    """What botocore's signer and HTTP session use of an `AWSRequest`, which is slow to build."""

    url: str
    headers: dict[str, str]
    body: bytes
    context: dict[str, object] = field(factory=dict)
    method: str = "POST"
    params: None = None
    stream_output: bool = False


class _Headers(dict[str, str]):
    def get_all(self, name: str) -> tuple[str]:
        return (self[name],)


class _Signer(SigV4Auth):  # type: ignore[misc]
    """botocore's signer, without the email message in which it collects the headers, twice."""

    def headers_to_sign(self, request: _Request) -> _Headers:
        return _Headers({n.lower(): v for n, v in request.headers.items() if n != "User-Agent"})


@frozen(repr=False)
class _Route:
    """How botocore sent a call that succeeded."""

    client: Any
    signer: Any
    session: Any
    url: str
    headers: dict[str, str]
    #: An operation's name follows this in the X-Amz-Target header.
    target: str
    #: Other keys may be of another account, which has an endpoint of its own.
    access_key: str
    region: str
    service: str

    async def send(self, operation: str, request: dict[str, Any]) -> Any:
        """Return the HTTP response, or the error in its place. None means that nothing was sent."""
        # This renews keys that are about to expire.
        keys = (await self.signer.get_auth_instance(self.service, self.region, "v4")).credentials
        if keys.access_key != self.access_key:
            return None
        headers = self.headers | {"X-Amz-Target": f"{self.target}.{operation}"}
        message = _Request(self.url, headers, msgspec.json.encode(request))
        _Signer(keys, self.service, self.region).add_auth(message)
        try:
            return await self.session.send(message)
        except Exception as error:  # noqa: BLE001 (raised again inside botocore)
            return error


@define
class _Exchange:
    """One call through botocore."""

    #: The outcome of an attempt that has already been made.
    first_attempt: Any
    #: The arguments of botocore's events.
    seen: dict[str, Any] = field(factory=dict)


_exchange: ContextVar[_Exchange | None] = ContextVar("exchange", default=None)


class Shortcut:
    """Makes the calls on one table. Neither requests nor replies may need binary values."""

    def __init__(self) -> None:
        self._route: _Route | None = None

    async def call(self, client: Any, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        """Return the reply, or raise what the client's own method would."""
        route = self._route
        outcome = await route.send(operation, request) if route and route.client is client else None
        if (reply := await _success(outcome)) is not None:
            # This earns back the retries that botocore rations after an outage.
            event = f"after-call.dynamodb.{operation}"
            await client.meta.events.emit(event, http_response=outcome, context={})
            return reply
        seen = await _through_botocore(client, operation, request, outcome)
        if (reply := await _success(seen["response"][0])) is None:
            # botocore would return an empty reply, which says that there is no such record.
            raise ValueError("the reply is damaged, or does not come from DynamoDB")
        self._route = _route_of(client, seen)
        return reply


async def _success(outcome: Any) -> dict[str, Any] | None:
    if outcome is None or isinstance(outcome, Exception) or outcome.status_code != 200:
        return None
    body, checksum = await outcome.content, outcome.headers.get("x-amz-crc32")
    try:
        whole = checksum is None or int(checksum) == zlib.crc32(body)
        reply = msgspec.json.decode(body) if whole else None
    except (msgspec.DecodeError, ValueError):
        return None
    return reply if isinstance(reply, dict) else None


async def _through_botocore(
    client: Any, operation: str, request: dict[str, Any], first_attempt: Any
) -> dict[str, Any]:
    for event in ("before-sign", "before-send", "needs-retry"):
        client.meta.events.register(f"{event}.dynamodb", _listen, unique_id=f"enbr-{event}")
    token = _exchange.set(exchange := _Exchange(first_attempt))
    try:
        await getattr(client, _METHODS[operation])(**request)
    finally:
        _exchange.reset(token)
    return exchange.seen


def _listen(event_name: str, **arguments: Any) -> Any:
    """An answer to `before-send` takes the place of sending the request."""
    if (exchange := _exchange.get()) is None:
        return None
    exchange.seen |= arguments
    if not event_name.startswith("before-send"):
        return None
    outcome, exchange.first_attempt = exchange.first_attempt, None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _route_of(client: Any, seen: dict[str, Any]) -> _Route | None:
    sent = seen["request"]
    headers = {k: v.decode() if isinstance(v, bytes) else v for k, v in sent.headers.items()}
    if not (signed_for := _SIGNED_FOR.match(headers.get("Authorization", ""))):
        return None
    kept = {name: headers[name] for name in ("Content-Type", "User-Agent")}
    return _Route(
        client,
        seen["request_signer"],
        seen["endpoint"].http_session,
        sent.url,
        kept | {"Host": urlsplit(sent.url).netloc.rpartition("@")[2]},
        headers["X-Amz-Target"].rpartition(".")[0],
        *signed_for.groups(),
    )
