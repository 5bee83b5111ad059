"""The Kubernetes client against a real API server."""

import asyncio
import json
import math
import os
import socket
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enbr_adapters.kube import deep_json
from enbr_adapters.kube.client import (
    APPLY_PATCH,
    LONG_PATIENCE,
    METADATA_LIST,
    KubeClient,
    resource_path,
)
from enbr_adapters.kube.errors import (
    KubeConflictError,
    KubeError,
    KubeForbiddenError,
    KubeNotFoundError,
)
from enbr_core.errors import InputError
from tests.support.install import tool
from tests.support.processes import closed_endpoint
from tests.support.proxy import run_proxy

DEFAULT = "/api/v1/namespaces/default"


@pytest.fixture
async def admin(kube):
    async with KubeClient(kube.kubeconfig) as client:
        yield client


async def reaches(*source):
    async with KubeClient(*source) as client:
        return (await client.request("GET", DEFAULT))["metadata"]["name"] == "default"


def pointed_at(kube, server, tmp_path):
    path = tmp_path / "elsewhere"
    text = kube.kubeconfig.read_text()
    path.write_text(text.replace(kube.url, server).replace('"test"', '"elsewhere"'))
    return path


async def test_a_listing_follows_every_page(kube, admin):
    """Items come once each and say what they are, which built-in lists leave out."""
    path = resource_path("v1", "configmaps", namespace=kube.create_namespace())
    for name in "abcde":
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {}}
        await admin.request("PATCH", f"{path}/{name}", {"fieldManager": "t"}, body, APPLY_PATCH)

    found = [(i["kind"], i["metadata"]["name"]) async for i in admin.items(path, page_size=2)]
    brief = [item["kind"] async for item in admin.items(path, accept=METADATA_LIST)]

    assert found == [("ConfigMap", name) for name in "abcde"]
    assert brief == ["PartialObjectMetadata"] * 5


async def test_large_objects_come_in_shorter_pages_and_none_is_lost(kube, tmp_path):
    namespace = kube.create_namespace()
    path = resource_path("v1", "configmaps", namespace=namespace)
    for name in "abcdefg":
        kube.request("POST", path, {"metadata": {"name": name}, "data": {"x": "x" * 1_000_000}})

    with run_proxy(kube.url, ca_file=kube.ca_file) as proxy:
        async with KubeClient(pointed_at(kube, proxy.endpoint, tmp_path)) as client:
            names = [item["metadata"]["name"] async for item in client.items(path, page_size=20)]

    limits = [parse_qs(urlsplit(each).query)["limit"][0] for each in proxy.paths]
    assert (names, limits) == (list("abcdefg"), ["20", "2", "2", "2", "2"])


async def test_retry_after_is_waited_for_or_else_fails_at_once(kube, tmp_path, monkeypatch):
    """A server's request must not outlast its deadline, and must not be sent again too early."""
    waits, sleep = [], asyncio.sleep

    async def note_wait(seconds):
        waits.extend([math.ceil(seconds)] * (seconds > 20))
        await sleep(0 if seconds > 20 else seconds)

    monkeypatch.setattr(asyncio, "sleep", note_wait)
    with run_proxy(kube.url, ca_file=kube.ca_file) as proxy:
        config = pointed_at(kube, proxy.endpoint, tmp_path)
        async with KubeClient(config, patience=LONG_PATIENCE) as command:
            proxy.fail("Retry-After", times=2)
            assert (await command.request("GET", DEFAULT))["kind"] == "Namespace"
        assert (waits, proxy.calls["GET"]) == ([32, 32], 3)

        async with KubeClient(config) as server:
            proxy.fail("Retry-After", times=2)
            for _ in range(2):
                with pytest.raises(KubeError, match=r"throttling GET .* pause of \d+ s"):
                    await server.request("GET", DEFAULT)
            assert (waits, proxy.calls["GET"]) == ([32, 32], 4)
            assert [item async for item in server.items("/api/v1/namespaces")]
        assert waits == [32, 32, 32]


@given(st.recursive(st.text('"\\[]{}a'), st.lists), st.sampled_from([-1, 0, 1]))
def test_only_true_depth_is_cut_off_whatever_the_strings_hold(value, beyond):
    def depth(item):
        return 1 + max(map(depth, item), default=0) if isinstance(item, list) else 0

    for _ in range(deep_json.MAX_DEPTH + beyond - depth(value)):
        value = [']"\\', value, "[["]

    assert (deep_json.loads(json.dumps(value).encode()) == value) == (beyond < 1)


async def test_refusals_have_their_own_types(admin):
    """Callers tell absent from changed from invalid without reading messages."""
    with pytest.raises(KubeNotFoundError):
        await admin.request("GET", resource_path("nowhere.example.org/v1", "things"))
    with pytest.raises(KubeConflictError):
        await admin.request("POST", "/api/v1/namespaces", body={"metadata": {"name": "default"}})
    with pytest.raises(KubeError, match=r"422.*Invalid value"):
        await admin.request("POST", "/api/v1/namespaces", body={"metadata": {"name": "A_"}})


@pytest.mark.parametrize(
    ("method", "path", "rule"),
    [
        ("GET", "/apis/apps/v1/deployments", ("list", "deployments", "apps", "")),
        ("GET", f"{DEFAULT}/secrets/s", ("get", "secrets", "", "default")),
        ("PUT", f"{DEFAULT}/pods/p/status", ("update", "pods/status", "", "default")),
        ("DELETE", DEFAULT, ("delete", "namespaces", "", "")),
    ],
)
async def test_a_denial_names_the_missing_rule(kube, method, path, rule):
    """The error's fields are what a Role would have to list."""
    async with KubeClient(kube.kubeconfig_for("default", "nobody")) as client:
        with pytest.raises(KubeForbiddenError, match="Grant") as raised:
            await client.request(method, path)

    error = raised.value
    assert (error.verb, error.resource, error.group, error.namespace) == rule


def test_a_name_cannot_change_the_path():
    """What could reach another object is refused, and the rest is quoted."""
    for name in ("..", "a/b", "a%2Fb"):
        with pytest.raises(InputError):
            resource_path("v1", "secrets", name)

    assert resource_path("x.org/v1", "as", "a?b #", "n") == (
        "/apis/x.org/v1/namespaces/n/as/a%3Fb%20%23"
    )


async def test_the_first_kubeconfig_chooses_the_context(kube, tmp_path, monkeypatch):
    """As for kubectl, a later file does not redirect us, and a missing or empty one is skipped."""
    elsewhere = pointed_at(kube, os.environ["AWS_ENDPOINT_URL"], tmp_path)
    files = [tmp_path / "missing", os.devnull, kube.kubeconfig, elsewhere]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))

    assert await reaches()
    with pytest.raises(KubeError, match="Cannot reach"):
        await reaches(None, "elsewhere")
    with pytest.raises(KubeError, match=r"no context 'typo', only \['test', 'elsewhere'\]"):
        await reaches(None, "typo")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_kubeconfig_saved_on_windows_is_read(kube, tmp_path, encoding):
    """A byte order mark changes nothing."""
    (tmp_path / "config").write_text(kube.kubeconfig.read_text() + "\r\n", encoding=encoding)

    assert await reaches(tmp_path / "config")


async def test_an_exec_plugin_runs_again_when_its_token_expires(kube, tmp_path):
    """A long command outlives the first token."""
    script = tmp_path / "plugin.py"
    script.write_text(
        "import json, pathlib, sys\n"
        "used = pathlib.Path(sys.argv[0] + '.used')\n"
        "status = {'token': sys.argv[1] if used.exists() else 'expired'}\n"
        "used.touch()\n"
        "print(json.dumps({'apiVersion': 'v1', 'kind': 'ExecCredential', 'status': status}))\n"
    )
    plugin = {"apiVersion": "v1", "command": sys.executable, "args": [str(script), kube.token]}

    assert await reaches(kube.kubeconfig_with({"exec": plugin}))


@pytest.fixture
def token(kube, tmp_path, monkeypatch, use_env):
    """The token file of a pod that this process seems to run in. Its home folder is empty."""
    token, module = tmp_path / "token", "kubernetes_asyncio.config.incluster_config"
    token.write_text(kube.token_for("default", "pod"))
    monkeypatch.setattr(f"{module}.SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(f"{module}.SERVICE_CERT_FILENAME", str(kube.ca_file))
    port = kube.url.rpartition(":")[2]
    use_env({"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": port})
    use_env({"HOME": tmp_path})
    return token


async def whoami(*source):
    async with KubeClient(*source) as client:
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        return (await client.request("POST", path, body={}))["status"]["userInfo"]


def kubectl_whoami(tmp_path):
    command = [tool("kubectl"), f"--cache-dir={tmp_path}", "auth", "whoami", "-ojson"]
    return json.loads(subprocess.check_output(command))["status"]["userInfo"]


async def test_a_kubeconfig_beats_the_pods_service_account(kube, token, tmp_path, monkeypatch):
    """On a CI runner, the pod's cluster is not the one that the user means."""
    monkeypatch.delenv("KUBECONFIG")
    users = [(await whoami())["username"]]
    (tmp_path / ".kube").mkdir()
    kube.kubeconfig_for("default", "home").rename(tmp_path / ".kube/config")
    listed = f"{tmp_path}/missing:{kube.kubeconfig_for('default', 'first')}:{kube.kubeconfig}"
    for value in ("", listed):
        monkeypatch.setenv("KUBECONFIG", value)
        users.append((await whoami())["username"])
        assert users[-1] == kubectl_whoami(tmp_path)["username"]
    users.append((await whoami(kube.kubeconfig))["username"])

    assert [user.rpartition(":")[2] for user in users] == ["pod", "home", "first", "admin"]


async def test_a_mistyped_kubeconfig_does_not_lead_to_the_pods_cluster(token, tmp_path, use_env):
    """Nor does a context that no file has."""
    with pytest.raises(KubeError, match="no context 'prod'"):
        await whoami(None, "prod")
    use_env({"KUBECONFIG": tmp_path / "typo"})
    with pytest.raises(KubeError, match="typo: there is no such file"):
        await whoami()


async def test_impersonation_gives_the_identity_that_kubectl_gets(kube, tmp_path, use_env):
    """Dropping it would act with the administrator's rights."""
    extra = {"example.org/why": ["drill", "audit"]}
    fields = {"token": kube.token, "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra}
    use_env({"KUBECONFIG": kube.kubeconfig_with(fields | {"as": "reader"})})
    groups = ["a", "b", "system:authenticated"]

    assert await whoami() == {"username": "reader", "uid": "7", "groups": groups, "extra": extra}
    assert await whoami() == kubectl_whoami(tmp_path)
    with pytest.raises(KubeError, match="without `as`"):
        await whoami(kube.kubeconfig_with(fields))


def with_plugin(kube, tmp_path, script):
    """Return a list of kubeconfigs, whose first holds only a user with the plugin `bin/login`."""
    version = "client.authentication.k8s.io/v1"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/login").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bin/login").chmod(0o755)
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": kube.token}}
    plugin = {
        "apiVersion": version,
        "command": "./bin/login",
        "env": [{"name": "ANSWER", "value": json.dumps(answer)}],
        "interactiveMode": "Never",
        "provideClusterInfo": True,
    }
    users = [{"name": "test", "user": {"exec": plugin}}]
    (tmp_path / "user").write_text(json.dumps({"users": users}))
    return f"{tmp_path / 'user'}:{kube.kubeconfig_with({})}"


async def test_a_plugin_runs_as_under_kubectl(kube, tmp_path, use_env, capfd):
    """It is found beside its own kubeconfig, gets the same request, and its prompt is shown."""
    script = 'echo "$KUBERNETES_EXEC_INFO" >&2; echo "$ANSWER"'
    use_env({"KUBECONFIG": with_plugin(kube, tmp_path, script)})

    ours = await whoami(), json.loads(capfd.readouterr().err)

    assert ours == (kubectl_whoami(tmp_path), json.loads(capfd.readouterr().err))


@pytest.mark.parametrize(
    ("script", "fault"),
    [("exit 7", "failed with exit code 7"), ("echo '{}'", "printed no ExecCredential")],
)
async def test_a_plugin_that_fails_is_heard(kube, tmp_path, capfd, script, fault):
    """The request is not sent without credentials."""
    with pytest.raises(KubeError, match=f"bin/login' {fault}"):
        await whoami(with_plugin(kube, tmp_path, f"echo Log in first. >&2; {script}"))

    assert capfd.readouterr().err == "Log in first.\n"


@pytest.mark.parametrize("setting", ["proxy-url", "HTTPS_PROXY"])
@pytest.mark.parametrize(
    ("scheme", "fault"), [("socks5", "{} names a socks5 proxy"), ("http", "Cannot reach")]
)
async def test_a_proxy_is_used_or_refused(kube, tmp_path, use_env, setting, scheme, fault):
    """The server is within direct reach, so ignoring the proxy would succeed."""
    config = json.loads(kube.kubeconfig.read_text())
    with closed_endpoint() as closed:
        proxy = closed.replace("http://", f"{scheme}://me:hunter2@")
        if setting == "proxy-url":
            config["clusters"][0]["cluster"][setting] = proxy
        else:
            use_env({"https_proxy": proxy, "NO_PROXY": "", "no_proxy": ""})
        (tmp_path / "config").write_text(json.dumps(config))

        with pytest.raises(KubeError, match=fault.format(setting)) as raised:
            await reaches(tmp_path / "config")

    assert "hunter2" not in str(raised.value)


async def test_a_pod_follows_its_rotated_token(kube, token):
    """In a cluster the mounted token is used, and read again when it is rejected."""
    token.write_text("expired")
    async with KubeClient() as client:
        with pytest.raises(KubeError, match="401"):
            await client.request("GET", DEFAULT)
        token.write_text(kube.token + "\n")

        assert (await client.request("GET", DEFAULT))["kind"] == "Namespace"


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-1],
        lambda text: json.dumps([text]),
        lambda text: text.replace('"user": {', '"usr": {'),
        lambda text: text.replace('"cluster": {', '"clstr": {'),
        lambda text: text.replace('{"token"', '{"exec": {"command": "/no/such/plugin"}, "token"'),
    ],
)
async def test_a_bad_kubeconfig_is_named_and_never_quoted(kube, tmp_path, caplog, damage):
    """The library's own errors would show the token."""
    (tmp_path / "config").write_text(damage(kube.kubeconfig.read_text()))

    with pytest.raises(KubeError, match=r"Cannot load the kubeconfig .*config") as raised:
        await reaches(tmp_path / "config")

    assert kube.token not in str(raised.value) + caplog.text
    assert raised.value.__cause__ is None


async def test_a_silent_server_times_out(kube, tmp_path):
    """The library alone would wait for good."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = pointed_at(kube, f"http://127.0.0.1:{silent.getsockname()[1]}", tmp_path)
        async with KubeClient(config, timeout=0.1) as client:
            with pytest.raises(KubeError, match="did not answer in time"):
                await client.request("GET", DEFAULT)
