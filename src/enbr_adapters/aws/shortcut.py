"""DynamoDB calls without the cost of botocore's general machinery.

For each call, botocore resolves the endpoint, builds a user agent, and walks the service's model
over the request and the reply. None of that changes anything for items of strings and maps. So
once a call has succeeded through botocore, later ones take the same route.

Only a plain success is read here. Any other outcome is handed to botocore as its own first
attempt, so that it alone decides on retries and errors.
"""

import zlib
from collections.abc import Mapping
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import msgspec
from attrs import define, field
from botocore.exceptions import HTTPClientError

from enbr_adapters.aws.route import Route, as_botocore_has_it

_OK = SimpleNamespace(status_code=200)
_METHODS = {
    "GetItem": "get_item",
    "PutItem": "put_item",
    "DeleteItem": "delete_item",
    "Query": "query",
}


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
        self._route: Route | None = None

    async def call(self, client: Any, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        """Return the reply, or raise what the client's own method would."""
        route, outcome = self._route, None
        try:
            if route and route.client is client:
                outcome = await route.send(operation, msgspec.json.encode(request))
        except HTTPClientError as error:
            return await self._call_slowly(client, operation, request, error)
        if outcome is None:
            return await self._call_slowly(client, operation, request, None)
        response, body = outcome
        if (reply := _success(response.status, response.headers, body)) is None:
            return await self._call_slowly(client, operation, request, as_botocore_has_it(response))
        # This earns back the retries that botocore rations after an outage.
        event = f"after-call.dynamodb.{operation}"
        await client.meta.events.emit(event, http_response=_OK, context={})
        return reply

    async def _call_slowly(
        self, client: Any, operation: str, request: dict[str, Any], first_attempt: Any
    ) -> dict[str, Any]:
        seen = await _through_botocore(client, operation, request, first_attempt)
        last = seen["response"][0]
        if (reply := _success(last.status_code, last.headers, await last.content)) is None:
            # botocore would return an empty reply, which says that there is no such record.
            raise ValueError("the reply is damaged, or does not come from DynamoDB")
        self._route = await Route.of(client, seen)
        return reply


def _success(status: int, headers: Mapping[str, str], body: bytes) -> dict[str, Any] | None:
    checksum = headers.get("x-amz-crc32")
    try:
        whole = status == 200 and (checksum is None or int(checksum) == zlib.crc32(body))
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
