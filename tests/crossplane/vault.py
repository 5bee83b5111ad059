"""Vault as the cloud of a real upjet provider, provider-vault. Its entities get IDs from Vault.

    plane = control_plane(PLATFORM, vault=vault)

The provider needs only the controllers of its namespaced Entity and AuthBackendRoleSecretID.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
import requests
from attrs import frozen

from tests.crossplane import manifests, server
from tests.support import kinds
from tests.support.kube import Kube
from tests.support.processes import free_port, listening, serving
from tests.support.proxy import FaultProxy, run_proxy

#: Read on import, because the tests' own environment has no such variables.
_SETTINGS = {
    name: os.environ.get(name, "")
    for name in ("ENBR_PROVIDER_VAULT_BIN", "ENBR_PROVIDER_VAULT_CRDS", "ENBR_VAULT_BIN")
}
IS_NAMED = all(_SETTINGS.values())
_KINDS = (
    "vault.m.upbound.io_*",
    "identity.vault.m.upbound.io_entities",
    "approle.vault.m.upbound.io_authbackendrolesecretids",
)
_TOKEN = "testing"


def entity(name: str = "", namespace: str = "", **metadata) -> dict:
    """An Entity with no name in Vault, so that Vault would take any number of them."""
    place = {field: value for field, value in (("name", name), ("namespace", namespace)) if value}
    return {
        "apiVersion": "identity.vault.m.upbound.io/v1alpha1",
        "kind": "Entity",
        "metadata": place | metadata,
        "spec": {"forProvider": {"metadata": {"owner": "tests"}}},
    }


def _platform() -> list[dict]:
    kind = kinds.Kind("example.org", "Login", namespaced=True)
    composition = manifests.composition(kind, "v1", None)
    resources = [{"name": "entity", "base": entity()}]
    given = {"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources"}
    step = {"step": "compose", "functionRef": {"name": "function-patch-and-transform"}}
    composition["spec"]["pipeline"] = [step | {"input": given | {"resources": resources}}]
    return [manifests.definition(kind, "v1"), composition]


#: The namespaced XR Login, which composes one Entity. It needs Crossplane 2.
PLATFORM = _platform()


@frozen
class Vault:
    url: str
    #: The provider's way to Vault. To make a creation slow, pause its POST.
    proxy: FaultProxy

    def entities(self) -> set[str]:
        reply = self._send("LIST", "id")
        return set(reply.json()["data"]["keys"]) if reply.ok else set()

    def owner_of(self, name: str) -> str:
        return self._send("GET", f"id/{name}").json()["data"]["metadata"]["owner"]

    def create(self) -> str:
        return self._send("POST", "", {"metadata": {"owner": "other"}}).json()["data"]["id"]

    def delete(self, name: str) -> None:
        self._send("DELETE", f"id/{name}").raise_for_status()

    def secret_id(self, namespace: str, name: str) -> dict:
        """Set up an AppRole, and return the manifest of a secret ID, which is shown only once."""
        self._call("POST", "sys/auth/approle", {"type": "approle"}).raise_for_status()
        self._call("POST", "auth/approle/role/app", {"token_ttl": 60}).raise_for_status()
        spec = {"forProvider": {"roleName": "app"}, "writeConnectionSecretToRef": {"name": name}}
        kind = {
            "apiVersion": "approle.vault.m.upbound.io/v1alpha1",
            "kind": "AuthBackendRoleSecretID",
        }
        return kind | {"metadata": {"name": name, "namespace": namespace}, "spec": spec}

    def logs_in(self, secret_id: str) -> bool:
        role = self._call("GET", "auth/approle/role/app/role-id").json()["data"]
        return self._call("POST", "auth/approle/login", role | {"secret_id": secret_id}).ok

    def install_provider(self, kube: Kube) -> None:
        """Create the provider's CRDs and its default configuration."""
        kube.create_crd(*server.read_crds(_SETTINGS["ENBR_PROVIDER_VAULT_CRDS"], _KINDS))
        data = {"config": json.dumps({"token": _TOKEN})}
        secret = {"apiVersion": "v1", "kind": "Secret", "stringData": data}
        kube.apply("/api/v1/namespaces/crossplane-system/secrets/vault", secret)
        reference = {"namespace": "crossplane-system", "name": "vault", "key": "config"}
        spec = {"address": self.proxy.endpoint, "skip_child_token": True}
        spec["credentials"] = {"source": "Secret", "secretRef": reference}
        config = {"apiVersion": "vault.m.upbound.io/v1beta1", "kind": "ClusterProviderConfig"}
        server.put(kube, config | {"metadata": {"name": "default"}, "spec": spec})

    def provider_command(self) -> list[str]:
        flags = ["--metrics-bind-address=0", "--health-probe-bind-addr=0", "--certs-dir="]
        return [_SETTINGS["ENBR_PROVIDER_VAULT_BIN"], *flags, "--poll=5s", "--debug"]

    def _send(self, method: str, path: str, body: dict | None = None) -> requests.Response:
        return self._call(method, f"identity/entity/{path}".rstrip("/"), body)

    def _call(self, method: str, path: str, body: dict | None = None) -> requests.Response:
        with requests.Session() as http:
            http.trust_env, http.headers["X-Vault-Token"] = False, _TOKEN
            return http.request(method, f"{self.url}/v1/{path}", json=body, timeout=30)


@contextmanager
def run_vault() -> Iterator[Vault]:
    """Skips the test unless the provider and Vault are named."""
    if unset := [name for name, value in _SETTINGS.items() if not value]:
        pytest.skip(f"The real upjet provider needs these settings: {', '.join(unset)}")
    port = free_port()
    flags = [f"-dev-listen-address=127.0.0.1:{port}", f"-dev-root-token-id={_TOKEN}"]
    command = [_SETTINGS["ENBR_VAULT_BIN"], "server", "-dev", "-dev-no-store-token", *flags]
    url = f"http://127.0.0.1:{port}"
    with serving(command, lambda: listening(port)), run_proxy(url) as proxy:
        yield Vault(url, proxy)
