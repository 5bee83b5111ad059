"""Sealing, on a real API server with the chart's defaults, its RBAC and a key.

The test plays Git, Crossplane and a provider that generates a password as upjet does.
"""

import asyncio
import base64
import json
import secrets
import time

import pytest
from attrs import evolve

from enbr_adapters.sealer import new_key
from enbr_adapters.stores.pool import Stores
from enbr_core.model import annotations as ann
from enbr_core.model.snapshot import COMPOSED_MANAGER
from tests.cluster.planes import shared_config
from tests.cluster.support import all_reasons
from tests.packaging.chart import NAMESPACE
from tests.packaging.release import MERGE, run_release
from tests.records.support import Site
from tests.support.manifests import ours, xr
from tests.support.processes import wait_until
from tests.support.secrets import drop, path_of, publish, values_of
from tests.webhook.support import TEAMS, Plane, StoppedError, name_of, vpc, waits_for

PASSWORD, KEY = "first-Pa55word", "shown-only-once-\u00e9"
KEY_VALUES = {"user": "app", "key": KEY}
SETTINGS = f"/api/v1/namespaces/{NAMESPACE}/configmaps/enbr-settings"
DB = "team-a/none/ec2.aws.m.upbound.io/v1beta1/VPC/db"


def database(name="db", namespace="team-a", *, out="out", password="pw", **annotations):
    """With no namespace, it is cluster-scoped, and its Secrets are in team-a."""
    home = {} if namespace else {"namespace": "team-a"}
    wanted = {"autoGeneratePassword": True}
    wanted["passwordSecretRef"] = {"name": password, "key": "k", **home}
    spec = {"forProvider": wanted, "writeConnectionSecretToRef": {"name": out, **home}}
    return vpc(name, namespace, spec, annotations=ours(**annotations))


class Cluster(Plane):
    def __init__(self, release, site):
        super().__init__(release.kube, release.webhook, site)
        self.release = release

    def rebuild(self, *, active=True):
        self.clear()
        for team in TEAMS:
            drop(self.kube, team)
        super().rebuild(active=active)
        data = {"cluster-id": self.site.cluster_id, "control-plane-id": self.name}
        self.kube.request("PATCH", SETTINGS, {"data": data}, content_type=MERGE)

    def provision(self, item, name="db-1", password=PASSWORD, **values):
        spec = item["spec"]
        secret = spec["forProvider"]["passwordSecretRef"]["name"]
        publish(self.kube, item, "team-a", secret, generated=True, k=password)
        self.provider.begins(item)
        self.provider.annotate(item, {ann.EXTERNAL_NAME: name})
        out = spec["writeConnectionSecretToRef"]["name"]
        publish(self.kube, item, "team-a", out, **values or KEY_VALUES)
        return self.provider.creates(item, name)

    def replace(self, item):
        """Have the provider create db-2 in place of a resource that has vanished."""
        self.provider.patch(item, {"status": {"conditions": []}}, "/status")
        time.sleep(1.1)  # A provider's stamps are whole seconds.
        self.provision(item, "db-2", "second", **SECOND[0])

    def orphan(self):
        """As `enbr set-id` does it: the object goes, and its Secrets stay without an owner."""
        self.clear()
        for name in ("out", "pw"):
            orphaned = {"metadata": {"ownerReferences": None}}
            self.kube.request("PATCH", path_of("team-a", name), orphaned, content_type=MERGE)

    def values(self, out="out", password="pw", namespace="team-a"):
        return tuple(values_of(self.kube, namespace, name) for name in (out, password))

    def report(self, *words, code=0):
        return self.site.json(*words, code=code)

    def sealed(self, key=DB):
        [entry] = self.site.records()[key].entries.values()
        return {(each.role, each.external_name): each.tokens for each in entry.secrets}

    def poke(self, item):
        self.git.annotate(item, {ann.POKED: secrets.token_hex(4)})


WHOLE = (KEY_VALUES, {"k": PASSWORD})
SECOND = ({"user": "app", "key": "second"}, {"k": "second"})


@pytest.fixture
def cluster(release, dynalite, use_env):
    use_env(dynalite.env | {"KUBECONFIG": release.kube.kubeconfig})
    release.set_function_health("True")
    release.give_key(release.key)
    stores, since = Stores(), release.webhook.mark()
    with asyncio.Runner() as runner:
        cluster = Cluster(release, Site(release.store, secrets.token_hex(4), stores, runner))
        cluster.rebuild()
        yield cluster
        runner.run(stores.close())
    assert not release.webhook.said("Unexpected error.", since), release.webhook.log(since)


def test_a_key_and_a_password_are_back_before_the_provider_sees_the_object(cluster):
    cluster.provision(cluster.git.apply(database()))
    said = [
        cluster.report("status"),
        cluster.report("show", DB),
        cluster.site.enbr("export").stdout,
    ]

    cluster.rebuild(active=False)
    item = cluster.git.apply(database())

    assert (name_of(item), cluster.values()) == ("db-1", WHOLE)
    out, password = (cluster.kube.get(path_of("team-a", name)) for name in ("out", "pw"))
    assert out["type"] == "connection.crossplane.io/v1alpha1"
    for secret, controls in ((out, True), (password, False)):
        [owner] = secret["metadata"]["ownerReferences"]
        assert (owner["uid"], owner["controller"]) == (item["metadata"]["uid"], controls)

    cluster.provider.finds(item)
    said.append(cluster.report("audit"))
    cluster.activate()
    cluster.until(item, ["*"])
    said += [cluster.report("status"), cluster.events(item), cluster.git.get(item)]

    assert "SecretRestored" in {event["reason"] for event in said[-2]}
    text = json.dumps(said, ensure_ascii=False) + cluster.webhook.log_file.read_text()
    for value in (PASSWORD, KEY):
        assert value[:12] not in text
        assert base64.b64encode(value.encode()).decode()[:16] not in text


def test_a_handover_brings_them_to_a_cluster_that_then_seals_with_kms(
    cluster, dynalite, moto, use_env, tmp_path, monkeypatch
):
    key_id = moto.client("kms").create_key()["KeyMetadata"]["Arn"]
    env = dynalite.env | {"AWS_ENDPOINT_URL_KMS": moto.endpoint}
    sealing = {"secretName": "enbr-sealing-key", "kmsKeyId": key_id}
    old = cluster.provision(cluster.git.apply(database()))
    cluster.report("status")
    monkeypatch.setattr("enbr_adapters.cli.handing_over.CALM_SECONDS", 0.5)
    monkeypatch.setattr("enbr_adapters.cli.handing_over.POLL_SECONDS", 0.5)
    with run_release(tmp_path, cluster.release.store, env, sealing=sealing) as release:
        release.give_key(cluster.release.key)
        release.set_function_health("True")
        green = Cluster(release, cluster.site)
        green.rebuild(active=False)
        new = green.provider.finds(green.git.apply(database()))
        both = tmp_path / "both"
        both.write_text(json.dumps(shared_config({"blue": cluster.kube, "green": green.kube})))
        use_env(env | {"KUBECONFIG": both})
        handover = ("handover", "--from=blue", "--to=green", "--yes", "--timeout=60")

        publish(cluster.kube, old, "team-a", "out", key="rotated")
        assert "lacks the source's key" in cluster.site.enbr(*handover, code=3).stdout
        cluster.poke(old)
        green.poke(new)
        cluster.site.enbr(*handover)

        assert green.values() == cluster.values() == ({"user": "app", "key": "rotated"}, WHOLE[1])
        green.until(new, ["*"])
        green.report("status", "--context=green")
        tokens = (token for each in green.sealed().values() for token in each.values())
        assert {token.partition(":")[0] for token in tokens} == {"kms1"}
        (release.keys_dir / "key").unlink()
        green.rebuild()
        green.git.apply(database())
        assert green.values() == cluster.values()

        green.webhook.configure(kms_key_id=key_id[:-4] + "0000")
        wait_until(lambda: not green.webhook.metric("enbr_sealing_key_works"), "the check to fail")


def test_secrets_that_are_named_after_a_uid_come_back_for_a_resource_that_the_function_holds(
    cluster,
):
    def composed(**spec):
        top = cluster.git.apply(xr("XNetwork", "net", on_recreate="adopt"))
        names = {role: f"{top['metadata']['uid']}-{role}" for role in ("out", "password")}
        item = database("", "", **names)
        item["spec"] |= spec
        if spec:
            item["metadata"]["annotations"] = {ann.HELD: "standby", ann.EXTERNAL_NAME: "db-1"}
        return cluster.crossplane.compose(top, db=item)["db"], names

    cluster.provision(composed()[0])
    cluster.rebuild(active=False)
    item, names = composed(managementPolicies=["Observe"])

    assert cluster.values(**names) == WHOLE
    assert item["metadata"]["managedFields"][0]["manager"].startswith(COMPOSED_MANAGER)
    assert (item["spec"]["managementPolicies"], waits_for(item)) == (["Observe"], None)


def test_a_rotated_value_is_sealed_again_and_an_empty_one_is_not(cluster):
    item = cluster.provision(cluster.git.apply(database()))
    before = cluster.revisions()
    cluster.sweep()
    assert cluster.revisions() == before

    publish(cluster.kube, item, "team-a", "out", user="other", key="")
    publish(cluster.kube, item, "team-a", "pw", k="rotated")
    cluster.sweep()
    cluster.webhook.settle()
    rotated = ({"user": "other", "key": KEY}, {"k": "rotated"})
    assert cluster.values() == rotated

    cluster.rebuild()
    item = cluster.git.apply(database())
    assert cluster.values() == rotated

    # A server-side apply of stringData leaves the key's manager as it was.
    body = {"apiVersion": "v1", "kind": "Secret", "stringData": {"k": "by-hand"}}
    cluster.kube.apply(path_of("team-a", "pw"), body)
    cluster.poke(item)
    cluster.rebuild()
    cluster.git.apply(database())
    assert cluster.values()[1] == {"k": "by-hand"}


def test_a_standby_follows_the_store_and_an_older_value_never_replaces_a_newer_one(cluster):
    item = cluster.provision(cluster.git.apply(database()))
    earlier, snapshot = cluster.site.records()[DB], cluster.kube.get(path_of("team-a", "out"))
    time.sleep(1.1)  # The API server's times are whole seconds.
    publish(cluster.kube, item, "team-a", "out", key="newer")
    cluster.poke(item)
    later = cluster.site.records()[DB]

    del snapshot["metadata"]["resourceVersion"]
    cluster.kube.request("DELETE", path_of("team-a", "out"))
    owners = snapshot["metadata"].pop("managedFields")
    cluster.kube.request("POST", path_of("team-a"), snapshot)
    rewound = {"metadata": {"managedFields": owners}}
    cluster.kube.request("PATCH", path_of("team-a", "out"), rewound, content_type=MERGE)
    cluster.poke(item)
    assert cluster.values()[0]["key"] == "newer"

    cluster.rebuild(active=False)
    cluster.site.put({DB: earlier})
    item = cluster.git.apply(database())
    assert cluster.values() == WHOLE
    cluster.site.put({DB: later})
    cluster.poke(item)
    assert cluster.values()[0]["key"] == "newer"


def test_a_standby_follows_the_store_for_an_xr_that_spans_namespaces(cluster):
    def composed():
        top = cluster.git.apply(xr("XNetwork", "net"))
        return cluster.crossplane.compose(top, db=database(), other=vpc("other", "team-b"))

    made = composed()
    cluster.provider.creates(made["other"], "vpc-1")
    item = cluster.provision(made["db"])
    earlier = cluster.site.records()
    time.sleep(1.1)  # The API server's times are whole seconds.
    publish(cluster.kube, item, "team-a", "out", key="newer")
    cluster.poke(item)
    later = cluster.site.records()

    cluster.rebuild(active=False)
    cluster.site.put(earlier)
    item = composed()["db"]
    assert cluster.values() == WHOLE
    cluster.site.put(later)
    cluster.poke(item)
    assert cluster.values()[0]["key"] == "newer"


def test_a_value_that_the_provider_blanks_after_a_rebuild_comes_back_and_stays_sealed(cluster):
    cluster.provision(cluster.git.apply(database()))
    for _ in range(2):
        cluster.rebuild()
        item = cluster.provider.finds(cluster.git.apply(database()))
        assert cluster.values() == WHOLE

        publish(cluster.kube, item, "team-a", "out", user="app", key="")
        cluster.poke(item)
        assert cluster.values() == WHOLE


def test_a_password_that_was_generated_for_an_adopted_resource_gives_way(cluster):
    """As if its provider had seen the object before the webhook did."""
    cluster.provision(cluster.git.apply(database()))
    cluster.rebuild(active=False)
    item = cluster.git.apply(database())
    generated = {"metadata": {"annotations": None}, "stringData": {"k": "never-applied"}}
    cluster.kube.request("PATCH", path_of("team-a", "pw"), generated, content_type=MERGE)

    cluster.provider.finds(item)

    assert cluster.values() == WHOLE


def test_a_rotation_stays_although_restore_only_keeps_it_out_of_the_store(cluster):
    cluster.provision(cluster.git.apply(database()))
    cluster.rebuild()
    item = cluster.provider.finds(cluster.git.apply(database(restore_only="true")))

    publish(cluster.kube, item, "team-a", "pw", k="rotated")
    cluster.poke(item)

    assert cluster.values()[1] == {"k": "rotated"}


def test_a_password_that_is_generated_for_an_imported_resource_is_not_clean(cluster):
    manifest = database()
    manifest["metadata"]["annotations"] = {ann.EXTERNAL_NAME: "existing"}
    item = cluster.git.apply(manifest)
    publish(cluster.kube, item, "team-a", "pw", generated=True, k="never-applied")
    cluster.provider.finds(item)

    assert "GeneratedPassword" in all_reasons(cluster.report("audit", code=3))
    publish(cluster.kube, item, "team-a", "pw", k="the-real-one")
    cluster.poke(item)
    cluster.report("audit")


def test_a_password_in_the_secret_of_a_neighbour_comes_back_with_that(cluster):
    first, second = database("first", out="first"), database()
    second["spec"]["forProvider"]["passwordSecretRef"]["key"] = "password"
    owner = cluster.provision(cluster.git.apply(first), "db-0")
    publish(cluster.kube, owner, "team-a", "pw", password="second")
    cluster.provision(cluster.git.apply(second))
    cluster.poke(owner)

    cluster.rebuild()
    cluster.git.apply(first)
    cluster.git.apply(second)

    assert cluster.values() == (KEY_VALUES, {"k": PASSWORD, "password": "second"})


def test_a_password_that_the_user_has_taken_over_is_never_put_back_out_of_date(cluster):
    cluster.provision(cluster.git.apply(database()))
    cluster.rebuild()
    publish(cluster.kube, None, "team-a", "pw", k=PASSWORD)
    item = cluster.provider.finds(cluster.git.apply(database()))
    publish(cluster.kube, None, "team-a", "pw", k="rotated")
    cluster.poke(item)

    assert "does not own Secret team-a/pw" in cluster.site.enbr("drill").stdout
    cluster.rebuild()
    with pytest.raises(StoppedError, match="GeneratedPassword"):
        cluster.git.apply(database())


def test_a_password_from_elsewhere_is_not_sealed_and_is_waited_for(cluster):
    publish(cluster.kube, None, "team-a", "pw", k="from-git")
    cluster.provision(cluster.git.apply(database()), password="from-git")
    assert cluster.sealed()["passwordSecretRef", "db-1"] == {}
    cluster.report("status")

    cluster.rebuild(active=False)
    item = cluster.git.apply(database(), wait=False)
    wait_until(lambda: waits_for(cluster.git.get(item)) == "GeneratedPassword", "the stop", 20)
    publish(cluster.kube, None, "team-a", "pw", k="from-git")
    wait_until(lambda: not waits_for(cluster.git.get(item)), "it to go ahead", 40)

    assert cluster.values() == (KEY_VALUES, {"k": "from-git"})


def test_a_wrong_key_shows_before_anything_is_applied_and_keeps_the_resource_waiting(cluster):
    cluster.provision(cluster.git.apply(database()))
    before, since = cluster.sealed(), cluster.webhook.mark()
    cluster.rebuild()
    cluster.release.give_key(new_key())

    wait_until(lambda: cluster.webhook.said("The sealing key is missing or wrong.", since), "it")
    assert cluster.webhook.metric("enbr_sealing_key_works") == 0
    for command in ("status", "audit"):
        assert "SealBroken" in all_reasons(cluster.report(command, code=3))
    with pytest.raises(StoppedError, match="SealBroken"):
        cluster.git.apply(database())
    (cluster.release.keys_dir / "key").unlink()
    with pytest.raises(StoppedError, match="SecretNotSealed"):
        cluster.git.apply(database())
    assert (cluster.values(), cluster.sealed()) == ((None, None), before)

    cluster.release.give_key(new_key())
    manifest = database(accept="SealBroken, GeneratedPassword")
    del manifest["spec"]["writeConnectionSecretToRef"]
    item = cluster.git.apply(manifest)
    cluster.provider.finds(item)
    assert name_of(item) == "db-1"
    cluster.report("status")


def test_after_a_rotation_the_earlier_key_can_go(cluster):
    item = cluster.provision(cluster.git.apply(database()))
    earlier = cluster.release.keys_dir / "earlier"
    earlier.write_bytes(cluster.release.key)
    cluster.release.give_key(new_key())

    cluster.poke(item)
    earlier.unlink()
    cluster.rebuild()
    cluster.git.apply(database())

    assert cluster.values() == WHOLE


@pytest.mark.parametrize("namespace", ["team-a", ""], ids=["namespaced", "cluster-scoped"])
def test_pointing_at_somebody_elses_secret_neither_reads_nor_overwrites_it(cluster, namespace):
    victim = cluster.provision(cluster.git.apply(database("victim")), "db-0")
    own = {"out": "mine", "password": "mine-pw"}
    item = cluster.provision(
        cluster.git.apply(database("db", namespace, **own)), "db-1", "own", a="b"
    )
    key = DB if namespace else "none/none/ec2.aws.upbound.io/v1beta1/VPC/db"

    cluster.git.apply(database("db", namespace))
    cluster.poke(item)
    assert cluster.values() == WHOLE
    assert cluster.sealed(key)["passwordSecretRef", "db-1"] == {}

    cluster.git.apply(database("db", namespace, out="loot", password="loot-pw"))
    cluster.poke(item)
    assert cluster.values("loot", "loot-pw") == ({"a": "b"}, None)

    cluster.rebuild()
    victim = cluster.git.apply(database("victim"))
    with pytest.raises(StoppedError, match="SecretTaken"):
        cluster.git.apply(database("db", namespace))
    assert (name_of(victim), cluster.values()) == ("db-0", WHOLE)


def test_a_namespaced_resource_reaches_no_other_namespace(cluster):
    manifest = database()
    cluster.provision(cluster.git.apply(manifest))
    manifest["spec"]["writeConnectionSecretToRef"]["namespace"] = "team-b"

    cluster.rebuild()
    cluster.git.apply(manifest)

    assert (cluster.values(), cluster.values(namespace="team-b")) == (WHOLE, (None, None))


def test_a_secret_that_is_too_large_is_named_and_costs_no_name_its_backup(cluster):
    top = cluster.git.apply(xr("XNetwork", "net"))
    made = cluster.crossplane.compose(
        top, large=database("", ""), small=database("", "", out="o2", password="p2")
    )
    cluster.provision(made["large"], "db-1", blob="x" * 600_000)
    cluster.provision(made["small"], "db-2")

    assert cluster.stored() == {"XNetwork/large": "db-1", "XNetwork/small": "db-2"}
    said = cluster.site.enbr("status", code=3).stdout
    assert said.count("SecretTooLarge:") == 1
    assert "blob would not come back" in said


def test_the_loss_of_a_value_that_was_too_large_is_seen_and_the_small_ones_come_back(cluster):
    cluster.provision(cluster.git.apply(database()), blob="x" * 600_000, **KEY_VALUES)
    cluster.rebuild()

    cluster.provider.finds(cluster.git.apply(database()))

    assert cluster.values() == WHOLE
    assert "Secret team-a/out lacks blob" in cluster.site.enbr("audit", code=3).stdout


def test_values_stay_with_their_id_through_a_replacement_and_a_rollback(cluster):
    cluster.replace(cluster.provision(cluster.git.apply(database())))
    cluster.rebuild()
    item = cluster.provider.finds(cluster.git.apply(database()))
    assert (name_of(item), cluster.values()) == ("db-2", SECOND)

    cluster.orphan()
    cluster.site.enbr("rollback", DB, "--resource", "self", "--to", "db-1", "--yes")
    item = cluster.git.apply(database())

    assert (name_of(item), cluster.values()) == ("db-1", WHOLE)


@pytest.mark.parametrize("command", [("import", "--overwrite"), ("rollback", "--from")])
def test_an_export_brings_back_the_values_of_an_id_that_a_duplicate_replaced(
    cluster, tmp_path, command
):
    cluster.provision(cluster.git.apply(database()))
    (export := tmp_path / "export.jsonl").write_text(cluster.site.enbr("export").stdout)
    cluster.rebuild()
    cluster.site.enbr("purge", DB, "--resource", "self", "--yes")
    cluster.provision(cluster.git.apply(database()), "db-2", "second", **SECOND[0])

    cluster.orphan()
    cluster.site.enbr(*command, export, "--yes")
    item = cluster.provider.finds(cluster.git.apply(database()))

    assert (name_of(item), cluster.values()) == ("db-1", WHOLE)


def test_what_an_earlier_id_has_left_in_the_secrets_is_not_clean(cluster):
    cluster.provision(cluster.git.apply(database()))
    cluster.orphan()
    record = cluster.site.records()[DB]
    entry = evolve(record.entries["self"], external_name="db-9", deletes=False)
    cluster.site.put({DB: evolve(record, entries={"self": entry})})

    cluster.provider.finds(cluster.git.apply(database()))

    reasons = all_reasons(cluster.report("audit", code=3))
    assert {"ConnectionDetailsLost", "GeneratedPassword"} <= set(reasons)


def test_a_standby_that_follows_a_new_id_gets_its_values_too(cluster):
    item = cluster.provision(cluster.git.apply(database()))
    earlier = cluster.site.records()[DB]
    cluster.replace(item)
    later = cluster.site.records()[DB]
    cluster.rebuild(active=False)
    cluster.site.put({DB: earlier})
    cluster.git.apply(database())

    cluster.orphan()
    cluster.site.put({DB: later})
    cluster.git.apply(database())

    assert cluster.values() == SECOND


def test_values_follow_a_move_a_migration_and_an_export(cluster, tmp_path):
    cluster.provision(cluster.git.apply(database()))
    export = tmp_path / "export.jsonl"
    export.write_text(cluster.site.enbr("export").stdout)
    cluster.site = evolve(cluster.site, cluster_id=secrets.token_hex(4))
    cluster.rebuild()

    cluster.site.enbr("import", export, "--yes")
    cluster.site.enbr("move", DB, "--resource", "self", "--to", f"{DB}-moved", "--yes", code=3)
    cluster.site.enbr("migrate", f"{DB}-moved", "--map-namespace", "team-a=team-b", "--yes")
    item = cluster.git.apply(database("db-moved", "team-b"))

    assert (name_of(item), cluster.values(namespace="team-b")) == ("db-1", WHOLE)


def test_init_makes_a_key_once_and_checks_it_against_the_store(cluster, tmp_path):
    new, right = tmp_path / "new.key", tmp_path / "right.key"
    right.write_bytes(cluster.release.key)

    said = cluster.site.enbr("init", "--sealing-key", new).stderr
    key = new.read_bytes()

    assert "no sealed Secret to try it on" in cluster.site.enbr("init", "--sealing-key", new).stderr
    assert "Keep a copy outside the cluster" in said
    assert (new.read_bytes(), len(base64.b64decode(key)), new.stat().st_mode & 0o777) == (
        key,
        32,
        0o600,
    )

    cluster.provision(cluster.git.apply(database()))
    cluster.site.enbr("init", "--sealing-key", right)
    assert "another key" in cluster.site.enbr("init", "--sealing-key", new, code=1).stderr
    refused = cluster.site.enbr("init", "--sealing-key", tmp_path / "third", code=1)
    assert ("a new key would not open" in refused.stderr, (tmp_path / "third").exists()) == (
        True,
        False,
    )
