"""Sending a call to AWS the way botocore sent an earlier one, with its keys and its connections.

This reads two private members of aiobotocore's HTTP session. aioboto3 pins that library's version.
"""

import hashlib
import hmac
import re
import time
from functools import lru_cache
from typing import Any, Self

from aiobotocore.awsrequest import AioAWSResponse
from aiohttp import ClientResponse, ClientSession
from attrs import frozen
from botocore.exceptions import HTTPClientError
from yarl import URL

_ALGORITHM = "AWS4-HMAC-SHA256"
_SIGNED_FOR = re.compile(rf"{_ALGORITHM} Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")


@frozen(repr=False)
class Route:
    """How botocore sent a call that succeeded."""

    client: Any
    signer: Any
    session: ClientSession
    url: URL
    content_type: str
    user_agent: str
    #: An operation's name follows this in the X-Amz-Target header.
    target: str
    #: Other keys may be of another account, which has an endpoint of its own.
    access_key: str
    region: str
    service: str

    @classmethod
    async def of(cls, client: Any, seen: dict[str, Any]) -> Self | None:
        """`seen` holds the arguments of botocore's events. Only a plain way is taken again."""
        sent, http = seen["request"], seen["endpoint"].http_session
        headers = {k: v.decode() if isinstance(v, bytes) else v for k, v in sent.headers.items()}
        signed_for, url = _SIGNED_FOR.match(headers.get("Authorization", "")), URL(sent.url)
        unusual = url.raw_path_qs != "/" or url.user or http._proxy_config.proxy_url_for(sent.url)
        if unusual or not signed_for:
            return None
        return cls(
            client,
            seen["request_signer"],
            await http._get_session(None),
            url,
            headers["Content-Type"],
            headers["User-Agent"],
            headers["X-Amz-Target"].rpartition(".")[0],
            *signed_for.groups(),
        )

    async def send(self, operation: str, body: bytes) -> tuple[ClientResponse, bytes] | None:
        """Return the response with its body, or None if nothing was sent.

        Raises botocore's `HTTPClientError` if no whole response came.
        """
        # This renews keys that are about to expire.
        keys = (await self.signer.get_auth_instance(self.service, self.region, "v4")).credentials
        if keys.access_key != self.access_key:
            return None
        headers = self._signed(operation, body, keys)
        headers |= {"User-Agent": self.user_agent, "Accept-Encoding": "identity"}
        try:
            response = await self.session.request("POST", self.url, headers=headers, data=body)
            return response, await response.read()
        except Exception as error:
            raise HTTPClientError(error=error) from error

    def _signed(self, operation: str, body: bytes, keys: Any) -> dict[str, str]:
        """Return the headers of Signature Version 4. botocore's signer takes a tenth of a call."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = f"{now[:8]}/{self.region}/{self.service}/aws4_request"
        # The signature needs these in alphabetical order.
        headers = {
            "Content-Type": self.content_type,
            "Host": self.url.host_port_subcomponent or "",
            "X-Amz-Date": now,
            **({"X-Amz-Security-Token": keys.token.strip()} if keys.token else {}),
            "X-Amz-Target": f"{self.target}.{operation}",
        }
        names = ";".join(headers).lower()
        lines = "".join([f"{name.lower()}:{value}\n" for name, value in headers.items()])
        request = f"POST\n/\n\n{lines}\n{names}\n{hashlib.sha256(body).hexdigest()}"
        text = f"{_ALGORITHM}\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signature = hmac.digest(_key_of_the_day(keys.secret_key, scope), text.encode(), "sha256")
        headers["Authorization"] = (
            f"{_ALGORITHM} Credential={keys.access_key}/{scope}, SignedHeaders={names}, "
            f"Signature={signature.hex()}"
        )
        return headers


def as_botocore_has_it(response: ClientResponse) -> Any:
    headers = {name.lower(): value for name, value in response.headers.items()}
    return AioAWSResponse(str(response.url), response.status, headers, response)


@lru_cache(maxsize=16)
def _key_of_the_day(secret: str, scope: str) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key
