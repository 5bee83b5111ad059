"""The injected step and its removal, on a real API server with the RBAC that Helm installed.

The test plays Crossplane, the provider and the kubelet. The function is the real one.
"""

import json
import secrets

import pytest

from enbr_core.model import annotations as ann
from enbr_core.model.manifest import condition_of
from enbr_core.model.plan import PROTECTED
from tests.packaging.chart import NAMESPACE, render
from tests.packaging.release import DEPLOYMENT, INJECT, MERGE, REVISIONS, steps_of
from tests.records.support import enbr
from tests.support.function import GrpcStep, run_function
from tests.support.kube import KubeError
from tests.support.manifests import annotations_of, ours, xr
from tests.support.processes import wait_until
from tests.webhook.deployment import put
from tests.webhook.support import Plane, name_of, path_of, policies, vpc

EXTENSIONS = "apiextensions.crossplane.io"
COMPOSITIONS = f"/apis/{EXTENSIONS}/v1/compositions"
COMPOSE = {"step": "compose", "functionRef": {"name": "compose"}}
STEP = {"step": "protect-names", "functionRef": {"name": "enbr"}}
LOCK = "example.org/lock"
WITH, WITHOUT = ["compose", "protect-names"], ["compose"]


@pytest.fixture(scope="module")
def step(release, dynalite):
    """The injected step: no input, and the chart's settings."""
    kubeconfig = release.kube.kubeconfig_for(NAMESPACE, "enbr-function")
    env = dynalite.env | {"ENBR_STORE": release.store, "KUBECONFIG": kubeconfig}
    flags = (f"--config-dir={release.webhook.config_dir}", "--recheck-seconds=0")
    with run_function(*flags, env=env) as server:
        yield GrpcStep(server)


@pytest.fixture
def plane(release, dynalite, use_env):
    """An active control plane with no Composition, whose Function is not healthy yet."""
    use_env(dynalite.env | {"KUBECONFIG": release.kube.kubeconfig})
    plane, since = Plane(release.kube, release.webhook, None), release.webhook.mark()
    release.set_function_health("False")
    plane.clear()
    for path in (COMPOSITIONS, REVISIONS):
        release.kube.request("DELETE", path)
    become(release, "active")
    yield plane
    assert not release.webhook.said("Unexpected error.", since), release.webhook.log(since)


def become(release, role):
    def latest():
        lines = [line for line in release.webhook.log() if line["msg"] == "Read the role."]
        return lines and lines[-1]["role"] == role

    other = () if role == "active" else ("--control-plane-id", "another")
    where = ("--store", release.store, "--cluster-id", "prod", *other)
    done = enbr("activate", "--take-over", "--force", "--yes", *where)
    assert done.exit_code == 0, done.output
    wait_until(latest, f"the role {role}")


def compose(release, name, *steps, mode="Pipeline", **annotations):
    """Apply a Composition."""
    spec = {"compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "XNetwork"}, "mode": mode}
    body = {"apiVersion": f"{EXTENSIONS}/v1", "kind": "Composition"}
    body["spec"] = spec | {"pipeline": [COMPOSE, *steps]}
    body["metadata"] = {"annotations": ours(**annotations)}
    return release.kube.apply(f"{COMPOSITIONS}/{name}", body)


def revise(release, composition, number=1, *, copies_annotations=True):
    """Make a Composition's revision. Crossplane 1 does not copy the annotations."""
    name = composition["metadata"]["name"]
    metadata = {"name": f"{name}-{number}", "labels": {"crossplane.io/composition-name": name}}
    metadata["annotations"] = annotations_of(composition) if copies_annotations else {}
    body = {"apiVersion": f"{EXTENSIONS}/v1", "kind": "CompositionRevision", "metadata": metadata}
    body["spec"] = composition["spec"] | {"revision": number}
    return release.kube.request("POST", REVISIONS, body)


def older_revision(release, name, **options):
    """Leave a revision without the step, as if it had been made before the chart was installed."""
    made = revise(release, compose(release, name, **options), copies_annotations=False)
    path, patch = f"{REVISIONS}/{name}-1", {"spec": {"pipeline": [COMPOSE]}}
    release.kube.request("PATCH", path, patch, content_type=MERGE)
    return made["metadata"]["name"]


def network(plane, revision, name="", policy="Automatic", **annotations):
    spec = {
        "compositionRef": {"name": revision.rpartition("-")[0]},
        "compositionRevisionRef": {"name": revision},
        "compositionUpdatePolicy": policy,
    }
    name = name or f"net-{secrets.token_hex(3)}"
    return plane.git.apply(xr("XNetwork", name, spec=spec, **annotations))


def status(release, code):
    done = enbr("status", "--json", "--store", release.store)
    assert done.exit_code == code, done.output
    roots = json.loads(done.stdout)["roots"]
    return {remark["reason"] for root in roots for remark in root["remarks"]}


def locked():
    """A resource whose provider needs a second annotation to adopt it."""
    return vpc("", annotations=ours(preserve_annotations=LOCK))


def restored(release, plane, step, name, role="active"):
    """Return an XR and its resource, whose names only the step has put back."""
    revise(release, compose(release, "app"))
    [old] = plane.crossplane.compose(network(plane, "app-1", name), step, a=locked()).values()
    plane.provider.annotate(old, {LOCK: "taken"})
    plane.provider.creates(old, f"vpc-{name}")
    plane.clear()
    become(release, role)
    top = network(plane, "app-1", name, on_recreate="adopt")
    [item] = plane.crossplane.compose(top, step, a=locked()).values()
    return top, plane.provider.finds(item)


def test_a_new_revision_gets_the_step_and_its_composition_does_not(release, plane):
    composition = compose(release, "app")

    assert revise(release, composition)["spec"]["pipeline"] == [COMPOSE, STEP]
    assert release.kube.get(f"{COMPOSITIONS}/app") == composition


def test_a_step_name_that_is_taken_is_not_used_twice(release, plane):
    namesake = {"step": "protect-names", "functionRef": {"name": "something-else"}}

    made = revise(release, compose(release, "app", namesake))

    assert steps_of(made) == [*WITH, "protect-names-2"]


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("enbr", {}),
        ("function-external-name-backup-restore", {}),
        ("known-by-its-package", {}),
        ("other", {"mode": "Resources"}),
        ("other", {"inject": "false"}),
    ],
)
@pytest.mark.parametrize("copies_annotations", [True, False], ids=["crossplane 2", "crossplane 1"])
def test_these_are_left_alone(release, plane, function, options, copies_annotations):
    body = {"apiVersion": "pkg.crossplane.io/v1", "kind": "Function"}
    body["metadata"] = {"name": "known-by-its-package"}
    put(release.kube, body | {"spec": {"package": "example.org/enbr:v1"}})
    own = {"step": "own", "functionRef": {"name": function}}
    composition = compose(release, "app", own, **options)

    made = revise(release, composition, copies_annotations=copies_annotations)

    assert made["spec"]["pipeline"] == [COMPOSE, own]


def test_running_xrs_get_the_step_only_once_the_function_is_healthy(release, plane):
    older_revision(release, "apart", inject="false")
    pinned = network(plane, older_revision(release, "app"), policy="Manual")
    [made] = plane.crossplane.compose(pinned, main=vpc("")).values()
    plane.provider.creates(made, "vpc-running")
    revise(release, compose(release, "app"), 2)  # An edit must not stall its XRs either.
    plane.sweep()

    assert release.revisions() == {"apart-1": WITHOUT, "app-1": WITHOUT, "app-2": WITHOUT}
    assert "StepPending" in status(release, 3)

    release.set_function_health("True")

    wait_until(lambda: ann.POKED in annotations_of(plane.git.get(pinned)), "the XR to be woken")
    assert release.revisions() == {"apart-1": WITHOUT, "app-1": WITH, "app-2": WITH}
    release.kube.request("DELETE", f"{REVISIONS}/app-2")  # Or the pinned one is not the latest.
    assert status(release, 0) == set()


def test_xrs_that_have_the_step_keep_it_while_the_function_is_unhealthy(release, plane):
    composition = compose(release, "app")
    revise(release, composition)

    assert steps_of(revise(release, composition, 2)) == WITH


def test_a_standby_does_not_wait_for_the_function(release, plane):
    older_revision(release, "app")

    become(release, "standby")

    wait_until(lambda: release.revisions() == {"app-1": WITH}, "the step")


def test_nothing_is_restored_under_a_new_name_for_want_of_the_step(release, plane, step):
    first = network(plane, older_revision(release, "app"), "rebuilt")
    [old] = plane.crossplane.compose(
        first, main=vpc("", spec={"deletionPolicy": "Orphan"})
    ).values()
    plane.provider.creates(old, "vpc-kept")
    plane.clear()
    again = network(plane, "app-1", "rebuilt")

    with pytest.raises(KubeError, match="StepPending"):
        plane.crossplane.compose(again, main=vpc(""))
    release.set_function_health("True")
    wait_until(lambda: release.revisions() == {"app-1": WITH}, "the step")
    with pytest.raises(KubeError, match="StepPending"):  # This reconcile began before the patch.
        plane.crossplane.compose(again, main=vpc(""))

    [new] = plane.crossplane.compose(again, step, main=vpc("")).values()
    assert (new["metadata"]["name"], name_of(new)) == (old["metadata"]["name"], "vpc-kept")


def test_in_a_rebuild_the_stored_name_wins_and_the_webhook_agrees(release, plane, step):
    def compose_named_after_uid():
        top = network(plane, "app-1", "volatile")
        named = vpc("", annotations={ann.EXTERNAL_NAME: f"logs-{top['metadata']['uid']}"})
        return top, named, plane.crossplane.compose(top, step, a=named)["a"]

    revise(release, compose(release, "app"))
    old = plane.provider.finds(compose_named_after_uid()[2])
    plane.clear()
    become(release, "standby")

    top, named, new = compose_named_after_uid()
    plane.provider.finds(new)
    become(release, "active")
    plane.crossplane.compose(top, step, a=named)

    assert name_of(plane.until(new, ["*"])) == name_of(old)
    release.set_function_health("True")
    assert status(release, 0) == set()
    assert "Have the composition set" in enbr("uninstall", "--yes").stderr
    assert release.revisions() == {"app-1": WITH}
    # If the Composition opts out, the guard keeps the name that only the step was sending.
    assert name_of(plane.crossplane.compose(top, a=named)["a"]) == name_of(old)


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_release_does_not_make_a_borrowed_id_owned(release, plane, step, is_restored):
    revise(release, compose(release, "app"))
    observing, name = {"managementPolicies": ["Observe"]}, f"borrower-{int(is_restored)}"
    wanted = vpc("", spec=observing, annotations={ann.EXTERNAL_NAME: "vpc-theirs"})
    top = network(plane, "app-1", name)
    plane.provider.finds(plane.crossplane.compose(top, step, a=wanted)["a"])
    if is_restored:
        plane.clear()
        top, wanted = network(plane, "app-1", name), vpc("", spec=observing)
    item = plane.provider.finds(plane.crossplane.compose(top, step, a=wanted)["a"])
    assert name_of(item) == "vpc-theirs"

    assert enbr("release", "--yes").exit_code == 0

    assert name_of(plane.crossplane.compose(top, step, a=vpc(""))["a"]) is None


def test_uninstalling_refuses_while_an_xr_waits_for_enbr(release, plane, step):
    stopped, changing = restored(release, plane, step, "stopped")
    error = 'pipeline step "protect-names" returned a fatal result: It would be deleted.'
    synced = {"type": "Synced", "status": "False", "message": error}
    plane.crossplane.patch(stopped, {"status": {"conditions": [synced]}}, "/status")
    plane.git.annotate(changing, {ann.CHANGING_ID: "command"})
    network(plane, "app-1", "rebuilt")
    revise(release, compose(release, "old", STEP | {"step": "mine"}))
    compose(release, "old")
    network(plane, "old-1", "selecting")

    done = enbr("uninstall", "--yes")

    assert (done.exit_code, release.revisions()["app-1"]) == (3, WITH)
    for said in (
        "enbr has stopped XNetwork stopped",
        "XNetwork rebuilt has composed nothing yet",
        "paused while an ID is changed",
        "An XR is on the CompositionRevision old-1",
    ):
        assert said in done.stderr


def test_status_is_not_safe_while_the_function_is_not_healthy(release, plane, step):
    top, _ = restored(release, plane, step, "stalled")
    plane.crossplane.compose(top, step, a=locked())

    done = enbr("status")

    assert (done.exit_code, "FunctionDown" in done.stdout) == (3, True)


def test_the_hook_does_nothing_when_it_is_applied_as_a_plain_manifest(release, plane):
    revise(release, compose(release, "app"))
    hooks = [item for (_, name), item in render({}).items() if name.startswith("enbr-uninstall")]
    release.kube.kubectl("apply", "-f-", stdin="\n---\n".join(map(json.dumps, hooks)))
    helms = annotations_of(release.kube.get(DEPLOYMENT))

    def annotate(annotations):
        patch = {"metadata": {"annotations": annotations}}
        release.kube.request("PATCH", DEPLOYMENT, patch, content_type=MERGE)

    annotate(None)
    done = release.run_pod(render({})["Job", "enbr-uninstall"]["spec"]["template"]["spec"])
    annotate(helms)

    assert (done.returncode, "--no-hooks" in done.stderr) == (0, True), done.stderr
    assert release.revisions() == {"app-1": WITH}
    assert release.kube.get(INJECT)


def test_in_a_hurry_the_steps_come_out_with_no_pod_running_and_an_upgrade_undoes_that(
    release, plane, step
):
    release.set_function_health("True")
    top, item = restored(release, plane, step, "hurried")
    release.webhook.stop()
    with pytest.raises(KubeError, match="failed calling webhook"):
        revise(release, compose(release, "app"), 2)

    done = enbr("uninstall", "--keep-function", "--yes", "--json")
    registrations = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
    release.kube.kubectl("delete", registrations, "-l", "app.kubernetes.io/name=enbr")
    wait_until(lambda: accepts(plane, vpc("new")), "the registrations to go")

    assert (done.exit_code, json.loads(done.stdout)["revisions"]) == (0, ["app-1"]), done.output
    assert release.revisions() == {"app-1": WITHOUT}
    assert name_of(plane.crossplane.compose(top, a=locked())["a"]) == name_of(item) == "vpc-hurried"

    release.install()
    release.start_webhook()
    wait_until(lambda: release.revisions() == {"app-1": WITH}, "the step to come back")


def test_uninstalling_refuses_until_it_is_safe_and_then_keeps_every_name(release, plane, step):
    """This comes last, since it removes the release."""
    release.set_function_health("True")
    top, item = restored(release, plane, step, "leaving", role="standby")
    compose(release, "by-hand", STEP | {"step": "mine"})
    release.kube.request("DELETE", DEPLOYMENT)  # The hook must run all the same.

    succeeded, log = release.uninstall()

    assert not succeeded
    assert f"VPC {item['metadata']['name']} is held (standby)" in log
    assert "The Composition by-hand calls the Function enbr itself" in log
    assert (release.revisions(), bool(release.kube.get(INJECT))) == ({"app-1": WITH}, True)

    release.kube.request("DELETE", f"{COMPOSITIONS}/by-hand")
    become(release, "active")
    plane.crossplane.compose(top, step, a=locked())
    plane.until(item, ["*"])
    protected = {"type": PROTECTED, "status": "True", "reason": "Protected"}
    plane.crossplane.patch(top, {"status": {"conditions": [protected]}}, "/status")

    succeeded, log = release.uninstall()

    assert succeeded, log
    assert (release.revisions(), release.kube.get(DEPLOYMENT)) == ({"app-1": WITHOUT}, None)
    release.webhook.stop()
    wait_until(lambda: accepts(plane, vpc("new")), "the registrations to go")
    [after] = plane.crossplane.compose(top, a=locked()).values()
    assert (path_of(after), name_of(after), policies(after)) == (
        path_of(item),
        "vpc-leaving",
        ["*"],
    )
    assert annotations_of(after)[LOCK] == "taken"
    assert condition_of(plane.git.get(top), PROTECTED)["reason"] == "NotEnabled"


def accepts(plane, item):
    try:
        return plane.git.create(item, dryRun="All")
    except KubeError:
        return False
