"""What the reports say about the Secrets that a resource owns, where nothing seals them."""

import pytest

from tests.cluster.estate import KEY, composite, function_alone, judged, plain, resource
from tests.cluster.planes import CLAIM
from tests.cluster.support import all_reasons
from tests.cluster.test_handover import handover, running
from tests.support.manifests import DELETE, fixed, managed, ours
from tests.support.secrets import drop, publish

RESTORED = ("adopted", "Restored")
PASSWORD = {"name": "pw", "namespace": "blue", "key": "password"}
GENERATES = {"autoGeneratePassword": True, "passwordSecretRef": PASSWORD}
WRITES = {"spec": {"writeConnectionSecretToRef": {"name": "out", "namespace": "blue"}}}


def secret(name, namespace="blue", owner="", **annotations):
    item = plain("/Secret", name, namespace)
    item["metadata"]["annotations"] = {KEY: "secret"} | ours(**annotations) if annotations else {}
    item["metadata"]["ownerReferences"] = [{"uid": owner}] if owner else []
    return item


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"kind": "tokens.example.net/Token"} | WRITES, "ConnectionDetailsLost"),
        (GENERATES, "GeneratedPassword"),
        ({"spec": {"initProvider": GENERATES}}, "GeneratedPassword"),
        ({"autogenerateAuthToken": True, "authTokenSecretRef": PASSWORD}, "GeneratedPassword"),
    ],
)
def test_a_resource_of_any_kind_that_owns_a_secret_is_safe_only_with_sealing(fields, reason):
    items = composite(resource(**fields))

    assert judged(items, safe=True) == RESTORED
    assert judged([*items, function_alone()]) == (*RESTORED, reason)


def test_a_preserved_copy_does_not_bring_the_original_back():
    items = composite(resource(**WRITES), secret("copy", preserve_keys="*"))

    assert judged([*items, function_alone()]) == (*RESTORED, "ConnectionDetailsLost")


OWNER = resource()["metadata"]["uid"]


@pytest.mark.parametrize(
    ("beside", "is_safe"),
    [
        (secret("pw"), True),
        (plain("external-secrets.io/ExternalSecret", "x", "blue", target={"name": "pw"}), True),
        (plain("bitnami.com/SealedSecret", "pw", "blue"), True),
        (secret("pw", owner=OWNER), False),
        (secret("pw", "green"), False),
        (plain("external-secrets.io/ExternalSecret", "pw", "blue", target={"name": "x"}), False),
    ],
)
def test_a_password_that_something_else_supplies_needs_no_sealing(beside, is_safe):
    items = [*composite(resource(**GENERATES)), function_alone(), beside]

    assert judged(items, safe=is_safe) == (*RESTORED, "Limit" if is_safe else "GeneratedPassword")


def test_a_password_that_the_provider_only_reads_counts_if_the_resource_owns_it():
    items = [*composite(resource(auth=[{"passwordSecretRef": PASSWORD}])), function_alone()]

    assert judged(items, safe=True) == RESTORED
    assert judged([*items, secret("pw", owner=OWNER)]) == (*RESTORED, "GeneratedPassword")


@pytest.fixture
def clusters(pair):
    """Blue has made a resource with a key and a password. Green has adopted it, with neither."""
    spec = DELETE | WRITES["spec"] | {"forProvider": GENERATES}
    for plane in (pair.blue, pair.green):
        plane.compositions["XNetwork"] = fixed(db=managed("VPC", spec))
        plane.kube.create_namespace("blue")
    blue, green = pair.with_standby(CLAIM)
    old, new = (
        next(item for item in plane.objects().values() if item["kind"] == "VPC")
        for plane in (blue, green)
    )
    publish(blue.kube, old, "blue", "out", user="app", key="shown-once")
    publish(blue.kube, old, "blue", "pw", generated=True, password="first")
    publish(green.kube, new, "blue", "out", user="app", key="")
    publish(green.kube, new, "blue", "pw", generated=True, password="second")
    yield green, new
    for plane in (blue, green):
        drop(plane.kube, "blue")


def test_a_handover_waits_for_a_missing_key_and_a_new_password(clusters, pair, while_asleep):
    green, item = clusters
    refused = handover("--timeout=0", code=3).output

    assert "The target's Secret blue/out lacks the source's key." in refused
    assert "The target's Secret blue/pw lacks the source's password." in refused
    assert not [value for value in ("shown-once", "first", "second") if f'"{value}' in refused]
    assert "GeneratedPassword" in all_reasons(green.json("audit", code=3))
    assert green.json("audit", "--gone", "secret:blue/*")["clean"]

    drop(green.kube, "blue")
    publish(green.kube, item, "blue", "out", user="app", key="shown-once")
    publish(green.kube, None, "blue", "pw", password="first")
    while_asleep(running(pair))
    handover()

    assert pair.role.active == green.uid
