"""`set-id` and `rollback --apply` on a real API server, with its garbage collector and upjet."""

import json
import time

import pytest
from attrs import evolve

from enbr_core.model import annotations as ann
from enbr_core.model.record import Cause, Entry
from enbr_core.model.ref import Ref
from enbr_core.testing.simulator.upjet import UpjetProvider
from tests.cluster.planes import CLAIM
from tests.cluster.support import all_reasons
from tests.records.support import enbr, meanwhile, past
from tests.support.manifests import EXTERNAL_NAME, annotations_of, managed

VPC = "prod/db/vpc"
ALONE = "none/none/ec2.aws.upbound.io/v1beta1/VPC/alone"


@pytest.fixture(scope="module", autouse=True)
def collectors(control_plane, second_control_plane):
    with control_plane.collecting_garbage(), second_control_plane.collecting_garbage():
        yield


def running(plane, while_asleep):
    """Give a plane an upjet provider, and have its controllers run whenever a command waits."""
    plane.provider = UpjetProvider(plane.api, plane.cloud, plane.step.clock.stamp)
    plane.crossplane.provider = plane.provider

    def run(seconds):
        time.sleep(0.1)  # The garbage collector is real.
        plane.settle()

    while_asleep(run)
    return plane


@pytest.fixture
def blue(pair, while_asleep):
    pair.blue.deploy(control_plane_id="")
    running(pair.blue, while_asleep).start(CLAIM)
    return pair.blue


def set_id(plane, *words, code=0):
    key = plane.site.key_of("XNetwork")
    return plane.enbr("set-id", key, "--resource=vpc", *words, "--yes", code=code)


def reads(plane, path=VPC):
    """The external name, and the ID that the provider really uses."""
    item = plane.objects()[path]
    return annotations_of(item)[EXTERNAL_NAME], plane.provider.id_of(item)


def is_tidy(plane):
    marks = (ann.PAUSED, ann.CHANGING_ID)
    return all(annotations_of(x).keys().isdisjoint(marks) for x in plane.objects().values())


def test_an_export_is_the_way_back_after_everything_was_duplicated(pair, blue, tmp_path):
    export = tmp_path / "before.jsonl"
    originals = blue.external_names()
    export.write_text(pair.site.enbr("export").stdout)
    blue.deploy("prdo", control_plane_id="")
    blue.rebuild()
    blue.settle()
    blue.deploy(control_plane_id="")
    blue.settle()
    duplicates = blue.external_names()
    assert set(duplicates.values()).isdisjoint(originals.values())
    for against in ((), ("--against", export)):
        found = blue.json("audit", *against, code=3)
        assert "NameReplaced" in all_reasons(found)
        assert {each["externalName"] for each in found["unmanaged"]} == set(originals.values())

    before = pair.snapshot()
    blue.enbr("rollback", "--from", export, "--apply", "--dry-run")
    assert (pair.snapshot(), blue.external_names()) == (before, duplicates)
    key = blue.json("audit", code=3)["roots"][0]["key"]
    blue.enbr("rollback", key, "--resource=vpc", "--from", export, "--apply", "--yes")
    assert blue.external_names() == duplicates | {"prod/db/vpc": originals["prod/db/vpc"]}
    blue.enbr("rollback", "--from", export, "--apply", "--yes")
    blue.settle()

    assert blue.external_names() == originals
    left = blue.json("audit")["unmanaged"]
    assert {each["externalName"] for each in left} == set(duplicates.values())
    blue.enbr("audit", "--against", export)
    assert blue.json("rollback", "--from", export, "--apply", "--yes")["items"] == []
    assert all(reads(blue, path) == (name, name) for path, name in originals.items())


def test_the_provider_follows_and_the_secrets_and_both_cloud_resources_stay(blue):
    old, [first, _] = blue.objects()[VPC], reads(blue)
    owner = {name: old[name] for name in ("apiVersion", "kind")}
    owner |= {name: old["metadata"][name] for name in ("name", "uid")}
    path = "/api/v1/namespaces/prod/secrets/password"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"ownerReferences": [owner]}}
    blue.kube.apply(path, secret | {"stringData": {"password": "once"}})

    assert f"~ vpc: external name {first!r} -> none" in set_id(blue, "--new").stdout
    second, _ = reads(blue)
    assert [each["externalName"] for each in blue.json("audit")["unmanaged"]] == [first]
    set_id(blue, "--to", first)

    assert (reads(blue), Ref.of(blue.objects()[VPC])) == ((first, first), Ref.of(old))
    assert [each["externalName"] for each in blue.json("audit")["unmanaged"]] == [second]
    assert [blue.cloud.exists("VPC", name) for name in (first, second)] == [True, True]
    assert blue.kube.get(path)["data"] == {"password": "b25jZQ=="}
    assert is_tidy(blue)


def test_a_mistyped_id_creates_nothing_and_is_not_confirmed(blue):
    [name, _], created = reads(blue), list(blue.cloud.created)

    done = set_id(blue, "--to=vpc-typo", "--timeout=4", code=3)

    assert "is not Ready yet" in done.stderr
    assert (blue.held(), blue.cloud.created) == ({VPC}, created)
    set_id(blue, "--to", name)
    assert (reads(blue), blue.held(), blue.cloud.created) == ((name, name), set(), created)


def test_a_rollback_of_the_store_alone_that_the_provider_undoes_is_not_clean(blue):
    first, _ = reads(blue)
    tags = blue.cloud.tags.pop(("VPC", first))  # For a moment, the provider finds nothing.
    blue.settle()
    blue.cloud.retag("VPC", first, tags)
    blue.enbr("rollback", blue.site.key_of("XNetwork"), "--resource=vpc", "--yes")
    blue.annotate(VPC, {EXTERNAL_NAME: first})
    blue.step.clock.seconds += 3600
    blue.settle()
    assert reads(blue)[0] != first

    assert f"--resource vpc --to {first}" in blue.enbr("audit", code=3).stdout


def test_an_object_that_changes_while_the_user_decides_is_left_alone(blue, monkeypatch):
    uid, before = blue.objects()[VPC]["metadata"]["uid"], blue.site.items()
    meanwhile(monkeypatch, lambda: blue.annotate(VPC, {EXTERNAL_NAME: "vpc-other"}))

    assert "Nothing was changed" in set_id(blue, "--new", code=1).stderr

    assert (blue.objects()[VPC]["metadata"]["uid"], blue.site.items()) == (uid, before)
    assert is_tidy(blue)


def test_a_run_that_is_cut_short_loses_nothing_and_the_next_one_finishes(blue):
    first, _ = reads(blue)
    blue.patch(VPC, {"metadata": {"finalizers": ["example.org/slow"]}})

    assert "example.org/slow" in set_id(blue, "--new", "--timeout=2", code=1).stderr
    blue.settle()
    assert (blue.site.records()[blue.site.key_of("XNetwork")].entries["vpc"].external_name) == first

    blue.patch(VPC, {"metadata": {"finalizers": [ann.CHANGING_ID]}})
    blue.enbr("set-id", "--yes")
    assert (reads(blue), len(blue.cloud.created), is_tidy(blue)) == ((first, first), 2, True)


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (lambda plane: plane.publish(lambda pipeline: pipeline[:-1]), "does not protect"),
        (lambda plane: plane.annotate("prod/db", {ann.PAUSED: "true"}), "its XR is paused"),
        (lambda plane: plane.annotate(VPC, {ann.CREATE_PENDING: "2099-01-01T00:00:00Z"}), "still"),
    ],
)
def test_an_object_that_might_not_come_back_with_the_id_is_skipped(blue, trouble, said):
    trouble(blue)
    uid, before = blue.objects()[VPC]["metadata"]["uid"], blue.site.items()
    flags = ("--store", blue.site.url, "--cluster-id=prod")

    assert said in set_id(blue, "--to=vpc-other", *flags, code=3).stdout

    assert (blue.objects()[VPC]["metadata"]["uid"], blue.site.items()) == (uid, before)


def test_a_standalone_resource_is_put_back_without_what_the_old_one_filled_in(blue):
    manifest = managed("VPC", name="alone", labels={"team": "a"})
    blue.cloud.defaults["VPC"] = {"cidrBlock": "10.2.0.0/16"}
    blue.start(manifest)
    # The test's CRD has no status subresource, by which a provider's field manager is known.
    live = blue.objects()["alone"]
    entries = live["metadata"]["managedFields"]
    [provider] = (entry for entry in entries if entry["manager"] == "provider")
    status = provider | {"subresource": "status", "fieldsV1": {"f:status": {}}}
    blue.patch("alone", {"metadata": {"managedFields": [*entries, status]}})
    blue.enbr("backup", "--yes")
    blue.cloud.defaults["VPC"] = {"cidrBlock": "10.1.0.0/16"}
    original = blue.cloud.create(manifest)

    words, created = ("set-id", ALONE, "--resource=self", "--yes"), list(blue.cloud.created)
    blue.enbr(*words, "--to=vpc-typo", "--timeout=4", code=3)
    assert (blue.held(), blue.cloud.created) == ({"alone"}, created)
    blue.enbr(*words, "--to", original)
    blue.start(manifest)

    new = blue.objects()["alone"]
    assert (reads(blue, "alone"), new["metadata"]["labels"]) == ((original,) * 2, {"team": "a"})
    assert (new["spec"]["forProvider"]["cidrBlock"], blue.held()) == ("10.1.0.0/16", set())


def test_a_standby_with_the_function_alone_follows_when_it_is_told_to(pair, while_asleep):
    running(pair.green, while_asleep)
    blue, green = pair.with_standby()
    blue.cloud.delete("VPC", blue.external_names()[VPC])
    blue.settle()
    new, before = blue.external_names()[VPC], pair.snapshot()

    # Renaming the live object changes what it shows, and not what its provider reads.
    blue.cloud.retag("VPC", green.external_names()[VPC], {})
    green.annotate(VPC, {EXTERNAL_NAME: new})
    green.settle()
    assert "its provider still reads" in green.enbr("audit", code=3).stdout

    green.enbr("set-id", "--yes")

    assert (reads(green), pair.site.items()) == ((new, new), before[0])
    assert VPC in green.held()
    green.enbr("audit")


@pytest.mark.parametrize(
    ("annotations", "policies", "said"),
    [
        (
            {EXTERNAL_NAME: "id-2", ann.EXTERNAL_NAME_RESTORED: "2030-01-01T00:05:00Z"},
            ["Observe"],
            "still reads 'id-1'",
        ),
        ({ann.CREATE_SUCCEEDED: "2030-01-01T00:00:00Z"}, ["Observe", "Create"], "add LateInit"),
    ],
)
def test_a_drill_believes_the_status_over_the_annotation(tmp_path, annotations, policies, said):
    item = managed("VPC", {"managementPolicies": policies}, name="main", annotations=annotations)
    item["metadata"]["creationTimestamp"] = "2030-01-01T00:00:00Z"
    item["status"] = {
        "atProvider": {"id": "id-1"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    (dump := tmp_path / "dump.json").write_text(json.dumps(item))

    assert said in enbr("drill", dump).stdout


def test_with_no_key_a_healthy_object_is_not_taken_back_to_a_store_that_is_behind(blue):
    item = blue.objects()[VPC]
    blue.cloud.delete("VPC", reads(blue)[0])
    for _ in range(6):
        blue.provider.step(Ref.of(item))

    assert "choose with --to" in blue.enbr("set-id", "--yes", code=3).stdout

    assert blue.objects()[VPC]["metadata"]["uid"] == item["metadata"]["uid"]


def test_an_old_export_does_not_give_a_borrowed_id_to_an_object_that_may_delete(blue, tmp_path):
    key, (own, _) = blue.site.key_of("XNetwork"), reads(blue)
    now = blue.site.records()[key]
    blue.site.put({key: evolve(now, entries={"vpc": Entry(external_name="vpc-theirs")})})
    (export := tmp_path / "old.jsonl").write_text(blue.site.enbr("export").stdout)
    blue.site.put({key: evolve(now, history=(past("vpc-theirs", Cause.ONLY_OBSERVED),))})

    done = blue.enbr("rollback", "--from", export, "--apply", "--yes", code=3)

    assert "only observed" in done.stdout
    assert (reads(blue), blue.site.records()[key].entries) == ((own, own), now.entries)


@pytest.mark.parametrize(
    ("words", "code"),
    [(("", "--new"), 1), ((ALONE, "--to", "--dry-run"), 2), ((ALONE, "--to="), 1)],
)
def test_an_empty_or_swallowed_argument_is_refused(words, code):
    assert enbr("set-id", *words, "--resource=vpc", "--yes").exit_code == code


def test_a_dead_id_from_history_creates_nothing(blue):
    dead, _ = reads(blue)
    blue.cloud.delete("VPC", dead)
    blue.settle()
    created = list(blue.cloud.created)

    set_id(blue, "--to", dead, "--timeout=4", code=3)

    assert (reads(blue)[0], blue.cloud.created) == (dead, created)
