"""`status`, `drill`, `backup` and `release` on a real API server and DynamoDB."""

import json

import pytest

from enbr_core.testing.simulator.pipeline import Response
from tests.cluster.estate import KEY
from tests.cluster.support import all_reasons, as_list, nodes, objects_of, report, verdicts
from tests.records.support import enbr
from tests.scenarios.scene import nested
from tests.support import kinds
from tests.support.manifests import DELETE, EXTERNAL_NAME, ORPHAN, fixed, managed, xr
from tests.support.processes import wait_until
from tests.support.proxy import run_proxy
from tests.support.stores import ROOT

CLAIM = xr("Network", "db", "prod")


def states(found):
    return {path: said[0] for path, said in verdicts(found).items()}


def kubeconfig_allowed(kube, name, rules):
    """Return the flags for a ServiceAccount that may do only what `rules` say."""
    binding = {
        "kind": "ClusterRoleBinding",
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    rbac = "rbac.authorization.k8s.io/v1"
    for item in ({"kind": "ClusterRole", "rules": rules}, binding):
        kube.apply(f"/apis/{rbac}/{item['kind'].lower()}s/{name}", item | {"apiVersion": rbac})
    return "--kubeconfig", kube.kubeconfig_for("default", name)


def test_a_protected_cluster_is_safe_by_its_own_settings(scene, publish):
    publish()
    scene.compose(nested)
    scene.apply(CLAIM, xr("Net", "web", "dev"))
    before = scene.store.items()

    status = report("status", code=0)
    drill = report("drill", "--store", scene.store.url, code=0)

    assert (status["store"], status["counts"]["protected"]) == (scene.store.url, 6)
    assert drill["counts"]["adopted"] == 6
    assert scene.store.items() == before
    assert "Safe: 6 protected." in enbr("status").stdout


def test_status_tells_each_state_apart(scene, publish):
    publish()
    policies = {"good": ORPHAN, "old": ORPHAN, "blank": ORPHAN, "deletes": DELETE}
    scene.compose(fixed(**{key: managed("VPC", said) for key, said in policies.items()}))
    scene.apply(CLAIM)
    scene.provider_writes("prod/db/old", "vpc-newer", ready=True)
    scene.provider_writes("prod/db/blank", "", ready=True)

    assert states(report("status", code=3)) == {
        "XNetwork/good": "protected",
        "XNetwork/old": "stale",
        "XNetwork/blank": "no external name",
        "XNetwork/deletes": "out of scope",
    }
    drilled = verdicts(scene.store.json("drill", code=3))
    assert drilled["XNetwork/old"] == ("would be duplicated", "NotStored")
    assert "vpc-newer" in enbr("status").stdout


@pytest.mark.parametrize("change", [lambda p: p[:1], lambda p: p[::-1]], ids=["none", "too early"])
def test_a_backup_is_no_use_to_a_pipeline_that_cannot_restore(scene, publish, change):
    scene.apply(CLAIM)
    publish(change)

    status, drill = scene.store.json("status", code=3), scene.store.json("drill", code=3)

    assert set(states(status).values()) == {"backed up, cannot restore"}
    assert set(verdicts(drill).values()) == {("would be duplicated", "StepMissing")}
    assert "StepMissing" in all_reasons(status)
    said = scene.store.enbr("status", code=3).stdout.count("StepMissing: ")
    assert said == len(scene.store.json("list")["records"]) < len(states(status)), "once an XR"


def test_a_record_with_no_xr_is_listed_and_a_mortal_store_is_unsafe(scene, publish, control_plane):
    scene.given["store"] = f"configmap://{control_plane.create_namespace()}"
    publish()
    gone = xr("XNetwork", "gone")
    scene.apply(CLAIM, gone)
    scene.cluster.delete(gone)

    found = report("status", code=3)

    key = "none/none/example.org/v1/XNetwork/gone"
    assert found["recordsWithNoXR"] == [{"clusterId": "prod", "key": key}]
    assert all_reasons(found) == {"StoreDiesWithCluster"}
    assert "StoreDiesWithCluster" in all_reasons(report("drill", code=3))


def test_missing_permissions_are_named_and_are_not_safe(scene, publish, control_plane):
    publish()
    scene.apply(CLAIM)
    rules = [
        {"apiGroups": ["apiextensions.crossplane.io", "example.org"], "resources": ["*"]},
        {"apiGroups": ["ec2.aws.upbound.io"], "resources": ["vpcs"]},
    ]
    flags = kubeconfig_allowed(control_plane, "narrow", [r | {"verbs": ["list"]} for r in rules])
    wait_until(lambda: enbr("status", *flags).exit_code != 1, "RBAC")

    found = report("status", *flags, code=3)

    assert any("list subnets.ec2.aws.upbound.io" in r["message"] for r in found["remarks"])
    assert sorted(states(found).values()) == ["protected", "unknown"]


def test_activate_says_when_it_cannot_see_which_id_the_deployment_sets(scene, control_plane):
    rule = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}
    narrow = kubeconfig_allowed(control_plane, "uid-only", [rule])
    words = ("activate", "--dry-run", "--store", scene.store.url, "--cluster-id=prod")
    wait_until(lambda: "Allow `get`" not in enbr(*words, *narrow).stderr, "RBAC")

    said = [enbr(*words, *flags).stderr for flags in (narrow, ())]

    assert ["taken to be the UID of kube-system" in text for text in said] == [True, False], said


def test_backup_saves_a_cluster_that_never_ran_the_function(scene, publish):
    scene.given["enabled"] = False
    publish()
    scene.compose(nested)
    scene.apply(CLAIM)
    assert set(states(scene.store.json("status", code=3)).values()) == {"not enabled"}

    scene.store.enbr("backup", "--dry-run")
    refused = enbr("backup", "--store", scene.store.url, "--cluster-id", "prod")
    assert (refused.exit_code != 0, scene.store.records()) == (True, {})
    scene.store.enbr("backup", "--yes")

    written = scene.store.items()
    scene.store.enbr("backup", "--yes")
    assert scene.store.items() == written
    scene.given["enabled"] = True
    scene.recover()


def test_backup_takes_a_dump_and_standalone_resources_and_removes_nothing(scene):
    scene.compose(fixed(vpc=managed("VPC", ORPHAN), subnet=managed("Subnet", ORPHAN)))
    scene.apply(CLAIM, managed("VPC", ORPHAN, name="alone"))
    before = scene.stored("prod/db")
    items = [item for item in objects_of(scene.cluster) if item["kind"] != "Subnet"]
    for item in items:
        item["spec"] |= DELETE if "forProvider" in item["spec"] else {}

    scene.store.enbr("backup", "-", "--backup-scope=all", "--yes", stdin=as_list(items), code=3)
    scene.store.enbr("backup", "-", "--yes", stdin=as_list(items), code=3)

    assert scene.stored("prod/db") == before
    assert scene.stored("alone") == {"self": scene.cluster.external_names()["alone"]}
    assert nodes(scene.store.json("drill", code=0))["VPC"]["state"] == "adopted"


@pytest.mark.parametrize(("release", "created"), [(True, 2), (False, 4)])
def test_only_after_release_can_the_function_be_removed(scene, release, created):
    scene.apply(CLAIM)
    scene.recover()
    versions = scene.cluster.versions()
    assert "co-own" in enbr("release", "--dry-run").output
    assert scene.cluster.versions() == versions

    if release:
        assert enbr("release", "--yes").exit_code == 0
        assert "co-own" not in enbr("release", "--dry-run").output
    scene.cluster.step = lambda request, desired: Response(dict(desired))
    scene.cluster.settle()

    assert len(scene.created) == created


def test_the_number_of_requests_does_not_grow_with_the_resources(scene, control_plane, tmp_path):
    def requests_for_status():
        front.calls.clear()
        scene.store.enbr("status", "--kubeconfig", config)
        return front.calls["GET"]

    with run_proxy(control_plane.url, ca_file=control_plane.ca_file) as front:
        config = tmp_path / "kubeconfig"
        text = control_plane.kubeconfig.read_text()
        config.write_text(text.replace(control_plane.url, front.endpoint))
        scene.apply(CLAIM)
        few = requests_for_status()
        scene.apply(*(xr("Network", f"db{number}", "prod") for number in range(5)))

        assert requests_for_status() == few > 0


@pytest.fixture
def deployed(control_plane):
    """The shipped manifests are applied."""
    control_plane.create_namespace("crossplane-system")
    files = [f"--filename={ROOT}/deploy/{name}.yaml" for name in ("function", "runtime-config")]
    control_plane.kubectl("apply", *files)
    no_roles = '--patch={"data":{"control-plane-id":""}}'
    control_plane.kubectl("patch", "configmap/enbr-settings", "-n", "crossplane-system", no_roles)
    yield
    control_plane.kubectl("delete", *files)


def test_a_copy_in_a_store_that_the_function_does_not_read_is_not_safe(scene, publish, deployed):
    scene.apply(CLAIM)
    del scene.given["store"]
    publish()

    for command in ("status", "drill"):
        assert all_reasons(scene.store.json(command, code=3)) - {"Restored"} == {"OtherStore"}
    assert "Store dynamodb://external-name-backup?" in enbr("status").stderr
    assert "Not safe (OtherStore): 2 protected." in scene.store.enbr("status", code=3).stdout


@pytest.mark.parametrize("command", ["status", "drill"])
def test_a_pipeline_that_still_runs_the_go_function_is_not_safe(scene, publish, command):
    name = "function-external-name-backup-restore"
    scene.annotate(CLAIM, enable_external_store="true")
    publish(lambda steps: [steps[0], {"step": "names", "functionRef": {"name": name}}])

    assert "GoFunction" in all_reasons(scene.store.json(command, code=3))
    assert scene.store.json(command, "--function", name)["safe"]


def test_status_notices_restore_only_that_was_left_on(scene, publish):
    publish()
    scene.apply(CLAIM)
    scene.annotate(CLAIM, restore_only="true")

    assert all_reasons(report("status", code=3)) == {"RestoreOnly"}


def test_a_backup_of_another_incarnation_takes_no_record_from_the_live_xr(scene, publish):
    publish()
    scene.apply(CLAIM)
    uid = scene.get("prod/db")["metadata"]["uid"]
    dump = as_list(objects_of(scene.cluster)).replace(uid, "an-earlier-uid")

    scene.store.enbr("backup", "-", "--yes", stdin=dump)

    assert report("status", code=0)["safe"]


def test_status_and_drill_agree_with_the_condition(scene, publish):
    def composition(request):
        name = {EXTERNAL_NAME: "logs-" + request.xr["metadata"]["name"]}
        return {"logs": managed("Bucket", ORPHAN, annotations=name)}

    publish()
    scene.compose(composition)
    scene.apply(CLAIM)

    status, drill = scene.store.json("status", code=3), scene.store.json("drill", code=3)

    assert scene.condition("prod/db") == ("False", "VolatileName")
    assert verdicts(status) == {"XNetwork/logs": ("backed up, cannot restore", "VolatileName")}
    assert verdicts(drill) == {"XNetwork/logs": ("would be duplicated", "VolatileName")}


@pytest.mark.parametrize(("conflict", "code"), [("stored", 0), ("composition", 3)])
def test_status_agrees_with_the_condition_after_a_recovery(scene, publish, conflict, code):
    def composition(request):
        name = {EXTERNAL_NAME: "logs-" + request.xr["metadata"]["uid"]}
        return {"logs": managed("Bucket", ORPHAN, annotations=name)}

    scene.given["nameConflict"] = conflict
    publish()
    scene.compose(composition)
    scene.apply(CLAIM)
    scene.cluster.rebuild()
    scene.cluster.settle()

    status = report("status", code=code)

    assert (
        scene.condition("prod/db") == [("True", "Protected"), ("False", "VolatileName")][code > 0]
    )
    assert all_reasons(status) == ({"VolatileName"} if code else set())


def test_what_is_deleted_after_its_xr_has_gone_fails_no_command(scene, publish, control_plane):
    publish()
    scene.apply(CLAIM)
    owner = {"apiVersion": "example.org/v1", "kind": "XNetwork", "name": "gone", "uid": "gone"}
    left = managed("VPC", DELETE, name="gone-b2c5d", annotations={KEY: "vpc", EXTERNAL_NAME: "v-1"})
    left["metadata"] |= {
        "ownerReferences": [owner | {"controller": True}],
        "finalizers": ["finalizer.managedresource.crossplane.io"],
    }
    path = f"/apis/{left['apiVersion']}/vpcs/gone-b2c5d"
    commands = (["status"], ["audit"], ["prune", "--dry-run"])
    control_plane.apply(path, left)
    try:
        before = [enbr(*words).exit_code for words in commands]
        control_plane.request("DELETE", path)

        assert 0 not in before
        assert [enbr(*words).exit_code for words in commands] == [0, 0, 0]
    finally:
        free = {"metadata": {"finalizers": None}}
        control_plane.request("PATCH", path, free, content_type="application/merge-patch+json")


def test_an_xr_that_restore_only_has_stopped_is_not_safe(scene, publish):
    publish()
    scene.annotate(CLAIM, restore_only="true")

    for words in (["status"], ["drill"]):
        assert "RestoreIncomplete" in all_reasons(report(*words, code=3))


def test_a_group_whose_kinds_cannot_be_found_is_not_safe(scene, publish, control_plane):
    publish()
    scene.apply(CLAIM)
    group, api = "down.example.org", "apiregistration.k8s.io/v1"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": "default", "name": "absent"}
    path = f"/apis/{api}/apiservices/v1.{group}"
    control_plane.apply(path, {"apiVersion": api, "kind": "APIService", "spec": spec})
    try:
        wait_until(lambda: group in str(control_plane.get("/apis")), group)

        said = scene.store.enbr("status", code=3).stdout

        assert f"Could not find the kinds of {group}/v1" in said
    finally:
        control_plane.request("DELETE", path)
        wait_until(lambda: group not in str(control_plane.get("/apis")), group)


def test_a_kind_that_fails_to_list_stops_no_command(scene, publish, control_plane):
    """The server cannot convert this kind's one object, and so answers a listing with 500."""
    crd = kinds.crd("broken.example.org", "Thing", "things", versions=("v1", "v2"), scope="Cluster")
    crd["spec"]["names"]["categories"] = ["managed"]
    control_plane.create_crd(crd)
    thing = {"apiVersion": "broken.example.org/v1", "kind": "Thing", "metadata": {"name": "a"}}
    control_plane.apply("/apis/broken.example.org/v1/things/a", thing)
    hook = {
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"url": f"{control_plane.url}/none"},
    }
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": hook}
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/things.broken.example.org"
    scene.given["enabled"] = False
    publish()
    scene.apply(CLAIM)
    try:
        patch = json.dumps({"spec": {"conversion": crd["spec"]["conversion"]}})
        control_plane.kubectl("patch", "crd", crd["metadata"]["name"], "--type=merge", "-p", patch)
        wait_until(lambda: "NotRead" in enbr("drill").stdout, "the conversion to fail")

        [warning] = scene.store.json("backup", "--yes", code=3)["warnings"]

        assert "Could not list things.broken.example.org" in warning
        assert len(scene.stored("prod/db")) == 2
        assert "NotRead" in all_reasons(scene.store.json("status", code=3))
    finally:
        patch = json.dumps({"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        control_plane.kubectl("patch", "crd", crd["metadata"]["name"], "--type=merge", "-p", patch)
        control_plane.request("DELETE", path)
        wait_until(lambda: "NotRead" not in enbr("drill").stdout, "the kind to go")
