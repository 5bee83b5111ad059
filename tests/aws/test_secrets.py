"""Secrets that the cloud shows only once, with the composition of examples/secrets."""

import base64
import json

import pytest
import requests
import yaml
from crossplane.function.proto.v1 import run_function_pb2 as fnv1

from enbr_adapters.sealer import AesSealer
from enbr_core.model.ref import Ref
from tests.aws.support import rebuilt, start
from tests.records.support import enbr
from tests.scenarios.scene import reasons
from tests.support.function import make_request, read_response
from tests.support.manifests import PREFIX, annotations_of, fixed, ours, xr
from tests.support.objects import PROTECTED, condition_of
from tests.support.stores import ROOT

EXAMPLE = ROOT / "examples/secrets"
COMPOSE, PROTECT = yaml.safe_load((EXAMPLE / "composition.yaml").read_text())["spec"]["pipeline"]
USER = yaml.safe_load((EXAMPLE / "xr.yaml").read_text())
KEY = "shop/none/example.org/v1/UserAccessKey/deployer"
OLD, NEW = (base64.b64encode(bytes([number]) * 32) for number in (1, 2))


def user_access_key(request):
    """Run the example's script as function-python would."""
    req, rsp, script = (
        make_request(request.xr, {}, request.observed),
        fnv1.RunFunctionResponse(),
        {},
    )
    for key, details in request.connection_details.items():
        req.observed.resources[key].connection_details.update(details)
    exec(COMPOSE["input"]["script"], script)
    script["compose"](req, rsp)
    return read_response(rsp).desired


def secret(keys, **fields):
    metadata = {"name": "s", "annotations": ours(preserve_keys=keys)}
    return fixed(credentials={"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **fields})


def values(cluster, path="shop/deployer"):
    data = cluster.objects()[f"{path}/credentials"].get("data", {})
    return {name: base64.b64decode(value).decode() for name, value in data.items()}


@pytest.fixture
def begin(server, cloud, table):
    """A function that starts a cluster with the example XR, and settles it."""

    def begin(composition=user_access_key, keys=(("key", OLD),), **given):
        given = PROTECT["input"] | {"store": table.url} | given
        cluster = start(server, cloud, composition, USER, given, {"sealing-key": dict(keys)})
        return cluster, cluster.settle()

    return begin


@pytest.fixture
def cli(table):
    def cli(*words, stdin=None):
        done = enbr(*words, "--store", table.url, "--cluster-id", "prod-eu", stdin=stdin)
        assert done.exit_code == 0, done.output
        return done.stdout

    return cli


@pytest.fixture
def sealed(table):
    """A function that returns the Secret's tokens, as DynamoDB holds them."""

    def sealed():
        (item,) = (item for item in table.items() if item["composition_key"]["S"] == KEY)
        words = json.dumps(item).replace("\\", "").split('"')
        return sorted(word for word in words if word.startswith(("aes1:", "kms1:")))

    return sealed


@pytest.fixture(params=["key", "kms"])
def sealing(request, account):
    if request.param == "key":
        return {}
    key = account.client("kms").create_key()["KeyMetadata"]["Arn"]
    return {"keys": (), "sealing": {"kmsKeyId": key}}


def test_the_same_four_values_survive_a_lost_cluster(begin, cloud, proxy, sealing, sealed):
    cluster, _ = begin(**sealing)
    before, tokens = values(cluster), sealed()
    assert len(set(before.values()) - {""}) == 4

    for _ in range(2):
        assert reasons(rebuilt(cluster)) <= {"ConnectionDetailsLost"}
        assert values(cluster) == before

    proxy.calls.clear()
    cluster.settle()
    assert (len(cloud.created), sealed(), proxy.calls) == (3, tokens, {})


def test_no_secret_shows_anywhere(begin, server, table, cli, metrics_port, sealing):
    cluster, results = begin(**sealing)
    planted = [values(cluster)[f"password-{n}"].encode() for n in (0, 1)]
    results += rebuilt(cluster)
    cluster.step.credentials, cluster.step.given["sealing"] = {"sealing-key": {"key": NEW}}, {}
    results += rebuilt(cluster)

    places = {
        "store": json.dumps(table.items()),
        "export": cli("export"),
        "show": cli("show", KEY) + cli("show", KEY, "--json"),
        "log": server.log_file.read_text(),
        "results": repr(results),
        "metrics": requests.get(f"http://127.0.0.1:{metrics_port}/metrics", timeout=20).text,
    }

    # In base64, a value looks different at each of three offsets.
    forms = {base64.b64encode(b"x" * n + value)[4:-4] for value in planted for n in range(3)}
    forms = [form.decode() for form in (*forms, *planted, OLD, NEW)]
    assert all("password-0" in places[name] for name in ("store", "export", "log", "results"))
    assert [name for name, text in places.items() if any(form in text for form in forms)] == []


def test_without_the_annotation_only_key_names_are_kept_and_their_loss_is_told(begin, sealed):
    def plain(request):
        desired = user_access_key(request)
        del annotations_of(desired["credentials"])[PREFIX + "preserve-keys"]
        return desired

    def said():
        [xr] = (item for item in cluster.objects().values() if condition_of(item, PROTECTED))
        condition = cluster.reconcile(Ref.of(xr)).condition
        assert condition.reason == "ConnectionDetailsLost"
        return condition.message

    cluster, _ = begin(plain)
    assert "nothing seals that" in said()
    rebuilt(cluster)
    cluster.settle()

    assert (sealed(), values(cluster)["password-0"]) == ([], "")
    assert "was adopted without its connection details" in said()


def test_with_no_key_nothing_is_stored_and_the_xr_is_warned(begin, sealed):
    _, results = begin(keys=())

    assert (reasons(results), sealed()) == ({"SecretNotSealed"}, [])


def test_a_wrong_key_overwrites_nothing_and_rotation_seals_anew(begin, sealed):
    cluster, _ = begin()
    before, tokens = values(cluster), sealed()

    cluster.step.credentials = {"sealing-key": {"key": NEW}}
    assert "SealBroken" in reasons(rebuilt(cluster))
    assert (sealed(), values(cluster)["password-0"]) == (tokens, "")

    cluster.step.credentials = {"sealing-key": {"key": NEW, "2029": OLD}}
    cluster.settle()
    cluster.step.credentials = {"sealing-key": {"key": NEW}}
    assert "SealBroken" not in reasons(rebuilt(cluster))
    assert values(cluster) == before


def test_swapped_values_do_not_open_and_stay_as_they_are(begin, cli, sealed):
    cluster, _ = begin()
    first, second = tokens = sealed()
    swapped = cli("export").replace(first, "@").replace(second, first).replace("@", second)
    cli("import", "-", "--overwrite", "--yes", stdin=swapped)

    assert "SealBroken" in reasons(rebuilt(cluster))
    assert (sealed(), values(cluster)["password-0"]) == (tokens, "")


@pytest.mark.parametrize("how", ["restore-from", "migrate"])
def test_values_open_after_a_move(begin, cli, how):
    cluster, _ = begin(allowedNamespaces=["shop"])
    before = values(cluster)
    annotations = {"restore_from": KEY} if how == "restore-from" else {}
    if how == "migrate":
        cli("migrate", KEY, "--map-namespace", "shop=store", "--yes")
    cluster.git.clear()
    cluster.apply(xr("UserAccessKey", "deployer", "store", **annotations))

    for _ in range(2):
        rebuilt(cluster)
        assert values(cluster, "store/deployer") == before


@pytest.mark.parametrize(
    "missing",
    [{}, {"data": {"a": ""}}, {"data": {"a": "<no value>"}}, {"stringData": {"a": "<no value>"}}],
    ids=str,
)
def test_a_missing_value_comes_from_the_secret_and_then_from_the_store(begin, missing):
    cluster, _ = begin(secret("*", stringData={"a": "one"}))

    cluster.compositions["UserAccessKey"] = secret("*", **missing)
    cluster.settle()
    assert values(cluster) == {"a": "one"}
    rebuilt(cluster)
    assert values(cluster) == {"a": "one"}


def test_the_compositions_value_wins_and_a_key_off_the_list_is_dropped(begin, sealed):
    cluster, _ = begin(secret("a, b", stringData={"a": "one", "b": "two"}))

    cluster.compositions["UserAccessKey"] = secret("a", data={"a": "bmV3"})
    cluster.settle()

    cluster.compositions["UserAccessKey"] = secret("a,b")
    rebuilt(cluster)
    assert (values(cluster), len(sealed())) == ({"a": "new"}, 1)


async def test_a_token_of_the_first_format_still_opens():
    fixture = json.loads((ROOT / "tests/fixtures/formats/v1-sealed.json").read_text())
    sealer = AesSealer({"key": fixture["key"].encode()})

    opened = await sealer.unseal(fixture["token"], fixture["binding"])

    assert opened.value == b"correct horse"
