"""A session with the chosen cluster. The one module that imports kubernetes-asyncio."""

import asyncio
import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.config import ConfigException, incluster_config, kube_config
from multidict import CIMultiDict

from enbr_adapters.kube.errors import KubeconfigError, KubeError, KubeTooLargeError
from enbr_adapters.kube.exec_plugin import plugin_credentials
from enbr_adapters.kube.kubeconfig import KubeContext, choose_context, kubeconfig_paths

# Its messages quote whole sections of a kubeconfig, tokens included.
logging.getLogger(kube_config.__name__).disabled = True


class Reply(NamedTuple):
    status: int
    content: bytes
    #: The header Retry-After, in seconds. 0 if there is none.
    retry_after: int


class Connection:
    """An HTTP session with one API server. `context` is None for a pod's ServiceAccount."""

    def __init__(self, config: Any, context: KubeContext | None) -> None:
        self._config = config
        self._context = context
        self._impersonation = context.impersonation() if context else []
        self._rest: Any = RESTClientObject(config)  # type: ignore[no-untyped-call, unused-ignore]
        self._renewing = asyncio.Lock()

    async def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        headers: Mapping[str, str],
        body: object,
        seconds: float,
        max_bytes: int = sys.maxsize,
    ) -> Reply:
        """A rejected token is renewed once. A longer reply raises `KubeTooLargeError`."""

        async def attempt(token: str) -> Reply:
            identity = [*self._impersonation, *([("Authorization", token)] if token else [])]
            # Not preloaded, or the library would log the reply, which may be a Secret.
            response = await self._rest.request(
                method,
                self._config.host + path,
                query_params=query,
                headers=CIMultiDict([*headers.items(), *identity]),
                body=body,
                _preload_content=False,
                _request_timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=5),
            )
            async with response:
                chunks, size = [], 0
                async for chunk in response.content.iter_any():
                    chunks.append(chunk)
                    if (size := size + len(chunk)) > max_bytes:
                        raise KubeTooLargeError(f"The reply for {path} is too large.")
            wait = response.headers.get("Retry-After", "")
            return Reply(response.status, b"".join(chunks), int(wait) if wait.isdecimal() else 0)

        try:
            reply = await attempt(token := await self._token())
            if reply.status == 401 and (renewed := await self._renew(token)) != token:
                reply = await attempt(renewed)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            fault = "it did not answer in time" if isinstance(error, TimeoutError) else error
            raise KubeError(
                f"Cannot reach Kubernetes at {self._config.host}: {fault}. "
                "Check the kubeconfig's context and the network."
            ) from error
        return reply

    async def close(self) -> None:
        await self._rest.close()

    async def _token(self) -> str:
        with _loading("the Kubernetes token"):
            return str(await self._config.get_api_key_with_prefix("BearerToken") or "").strip()

    async def _renew(self, rejected: str) -> str:
        async with self._renewing:
            if await self._token() == rejected:
                with _loading("new Kubernetes credentials"):
                    await _authenticate(self._config, self._context)
            return await self._token()


async def connect(kubeconfig: str, context: str) -> Connection:
    """Load the configuration. The server is not contacted."""
    config: Any = Configuration()
    # Python 3.13 rejects the certificates of some clusters that kubectl accepts.
    config.disable_strict_ssl_verification = True
    files = f"the kubeconfig {kubeconfig_paths(kubeconfig)}"
    with _loading(files):
        chosen = await asyncio.to_thread(choose_context, kubeconfig, context, in_pod=_in_pod())
    with _loading(files if chosen else "the pod's ServiceAccount"):
        await _authenticate(config, chosen)
        return Connection(config, chosen)


async def _authenticate(config: Any, context: KubeContext | None) -> None:
    if context is None:
        incluster_config.load_incluster_config(config)
    else:
        user = {key: value for key, value in context.user.items() if key != "exec"}
        if "exec" in context.user:
            user |= await plugin_credentials(context)
        await _loader(context.cluster, user).load_and_set(config)
    config.proxy, config.trust_env = _proxy(config.host, config.proxy), False


def _loader(cluster: dict[str, Any], user: dict[str, Any]) -> kube_config.KubeConfigLoader:
    if "server" not in cluster:
        raise KubeconfigError("its cluster has no `server`. Add the API server's URL.")
    sections = {"cluster": cluster, "user": user, "context": {"cluster": "-", "user": "-"}}
    config = {f"{key}s": [{"name": "-", key: body}] for key, body in sections.items()}
    return kube_config.KubeConfigLoader(config, "-")


def _proxy(server: str, configured: str | None) -> str | None:
    """Return the kubeconfig's proxy, else the environment's. aiohttp would speak HTTP to any."""
    url = urlsplit(server)
    proxy = configured or (None if proxy_bypass(url.netloc) else getproxies().get(url.scheme))
    if not proxy:
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if (scheme := urlsplit(proxy).scheme) not in ("http", "https"):
        setting = "proxy-url" if configured else f"{url.scheme.upper()}_PROXY"
        raise KubeconfigError(
            f"{setting} names a {scheme} proxy, and enbr supports only HTTP and HTTPS proxies. "
            "Use one of those, or forward a local port to the API server."
        )
    return proxy


def _in_pod() -> bool:
    token = Path(incluster_config.SERVICE_TOKEN_FILENAME)
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and token.exists()


@contextmanager
def _loading(what: str) -> Iterator[None]:
    """Report a bad configuration without quoting it."""
    try:
        yield
    except KubeconfigError as error:
        raise KubeError(f"Cannot load {what}: {error}") from None
    except Exception as error:  # noqa: BLE001 (the library trips over bad files in many ways)
        known = isinstance(error, ConfigException | OSError)
        fault = re.sub(r"(?s)/?\{.*\}", "", str(error))[:400] if known else "it is malformed"
        raise KubeError(
            f"Cannot load {what}: {fault.rstrip('.')}. "
            "Set KUBECONFIG to a file with which kubectl works."
        ) from None
