"""The commands on a whole cluster, where that has the webhook and no function."""

import copy
import time

import pytest

from enbr_core.model import annotations as ann
from tests.cluster.support import report, verdicts
from tests.records.support import enbr
from tests.support import kinds
from tests.support.processes import wait_until
from tests.webhook.deployment import NAMESPACE, put, rendered
from tests.webhook.support import READY, name_of, vpc, waits_for
from tests.webhook.test_recovery import build_claim

REGISTRATION = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/enbr-webhook"


@pytest.fixture
def run(plane, use_env):
    """A function that runs a command as the control plane that `plane` is now."""

    def run(*words, code=0):
        use_env({"KUBECONFIG": plane.kube.kubeconfig, "CONTROL_PLANE_ID": plane.name})
        return plane.site.json(*words, code=code)

    return run


def build(plane):
    top, made = build_claim(plane)
    for each in (top, made.pop("subnets")):
        plane.crossplane.patch(each, {"status": {"conditions": [READY]}})
    return made | {"alone": plane.git.apply(vpc())}


def test_an_estate_with_no_step_is_safe_and_is_taken_over_after_a_rebuild(plane, run):
    for key, item in build(plane).items():
        plane.provider.creates(item, f"id-{key}")
    paths = ("XNetwork/vpc", "XNetwork/subnets/a", "XNetwork/subnets/b", "VPC")

    assert verdicts(run("status")) == dict.fromkeys(paths, ("protected",))
    assert verdicts(run("drill")) == dict.fromkeys(paths, ("adopted", "Restored"))
    before = plane.revisions()
    for command in ("backup", "prune", "release"):
        run(command, "--yes")
    assert plane.revisions() == before

    plane.rebuild(active=False)
    remade = build(plane)
    assert {said[0] for said in verdicts(run("audit", code=3)).values()} == {"held"}
    for item in remade.values():
        plane.provider.finds(item)

    assert verdicts(run("audit")) == dict.fromkeys(paths, ("adopted",))
    held = run("release", "--dry-run", code=3)
    assert (held["items"], len(held["warnings"])) == ([], len(paths))
    assert run("activate", "--take-over", "--yes")["applied"]
    for item in remade.values():
        plane.until(item, ["*"])
    assert verdicts(run("status")) == dict.fromkeys(paths, ("protected",))

    def nested():
        return [key for key in plane.site.records() if "/v1/XSubnets/" in key]

    plane.sweep()
    earlier = nested()
    run("prune", "--yes")
    assert (len(earlier), len(nested())) == (2, 1)
    assert verdicts(run("drill")) == dict.fromkeys(paths, ("adopted", "Restored"))


def test_without_sealing_audit_doubts_a_restored_resources_secret_even_after_a_take_over(
    plane, run
):
    manifest = vpc(spec={"writeConnectionSecretToRef": {"namespace": "team-a", "name": "out"}})
    plane.provider.creates(plane.git.apply(manifest), "vpc-1")
    assert verdicts(run("audit")) == {"VPC": ("adopted",)}

    plane.rebuild()
    plane.provider.finds(plane.git.apply(manifest))

    assert verdicts(run("audit", code=3)) == {"VPC": ("adopted", "ConnectionDetailsLost")}


def test_audit_reports_a_resource_that_was_created_before_the_registration(plane, run):
    plane.provider.creates(plane.git.apply(vpc()), "vpc-1")
    plane.rebuild(active=False)
    plane.kube.request("DELETE", REGISTRATION)
    try:
        wait_until(lambda: not waits_for(plane.git.create(vpc(), dryRun="All")), "no webhook", 20)
        blind = plane.provider.creates(plane.git.apply(vpc()), "vpc-2")
        time.sleep(1.01 - time.time() % 1)  # Timestamps count whole seconds.
    finally:
        plane.webhook.register()
    plane.sweep()
    plane.until(blind, ["Observe"])

    [root] = run("audit", code=3)["roots"]
    [remark] = root["remarks"]
    assert (root["state"], remark["reason"]) == ("replaced", "NameReplaced")
    assert "--resource self --to vpc-1`, and then delete 'vpc-2'" in remark["remedy"]
    assert not run("activate", "--take-over", "--yes", code=3)["applied"]

    plane.git.annotate(blind, {ann.EXTERNAL_NAME: "vpc-1"})

    assert verdicts(run("audit")) == {"VPC": ("adopted",)}
    run("activate", "--take-over", "--yes")
    assert name_of(plane.until(blind, ["*"])) == "vpc-1"
    assert plane.stored() == {"VPC/self": "vpc-1"}


@pytest.fixture
def deployed(plane, use_env):
    """The chart's Deployment and ConfigMap, behind a Service that the registration names."""
    plane.provider.creates(plane.git.apply(vpc()), "vpc-1")
    [deployment] = (i for i in copy.deepcopy(rendered("webhook.yaml")) if i["kind"] == "Deployment")
    path = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/enbr-webhook"
    plane.kube.apply(path, deployment)
    ready = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), 2)
    plane.git.send("PATCH", f"{path}/status", {"status": ready}, "application/merge-patch+json")
    [settings] = rendered("settings.yaml")
    data = {"cluster-id": plane.site.cluster_id, "control-plane-id": plane.name}
    data["store"] = plane.site.url
    config = f"/api/v1/namespaces/{NAMESPACE}/configmaps/enbr-settings"
    plane.kube.apply(config, settings | {"data": data})
    for item in rendered("webhook-registrations.yaml"):
        put(plane.kube, item)
    use_env({"KUBECONFIG": plane.kube.kubeconfig})
    yield
    plane.webhook.register()
    for each in (path, config):
        plane.kube.request("DELETE", each)


def test_the_commands_take_their_store_and_ids_from_the_webhooks_settings(plane, deployed):
    status, audit = report("status", code=0), report("audit", code=0)
    backup = report("backup", "--yes", code=0)
    progress = report("migrate", "--all", "--map-namespace=none=team-a", "--status", code=3)

    assert verdicts(status) == {"VPC": ("protected",)}
    assert (audit["role"], audit["controlPlaneId"]) == ("active", plane.name)
    assert [row["stage"] for row in progress["items"]] == ["backed up"]
    assert {each["store"] for each in (audit, backup, progress)} == {status["store"]}
    assert audit["clusterId"] == progress["clusterId"] == plane.site.cluster_id


def test_status_names_each_group_that_the_rules_leave_out_even_with_no_resource(plane, deployed):
    narrowed = plane.kube.get(REGISTRATION)
    narrowed["webhooks"][0]["rules"][0]["apiGroups"] = ["ec2.aws.upbound.io"]
    plane.kube.request("PUT", REGISTRATION, narrowed)
    others = {"example.org", *(kind.group for kind in kinds.MANAGED)} - {"ec2.aws.upbound.io"}

    done = enbr("status")

    assert done.exit_code == 3
    assert f"leave out {', '.join(sorted(others))}." in " ".join(done.output.split())


def test_who_may_not_list_registrations_gets_the_result_without_the_webhook(plane, use_env):
    plane.provider.creates(plane.git.apply(vpc()), "vpc-1")
    groups = ["apiextensions.crossplane.io", "example.org", *{k.group for k in kinds.MANAGED}]
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "reader"}}
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["list"]}]
    put(plane.kube, rbac | {"kind": "ClusterRole", "rules": rules})
    subject = {"kind": "ServiceAccount", "name": "reader", "namespace": "team-a"}
    bound = {"roleRef": {"kind": "ClusterRole", "name": "reader"}, "subjects": [subject]}
    put(plane.kube, rbac | {"kind": "ClusterRoleBinding", **bound})
    use_env({"KUBECONFIG": plane.kube.kubeconfig_for("team-a", "reader")})

    found = plane.site.json("drill")

    assert verdicts(found) == {"VPC": ("adopted", "Standalone")}
    [remark] = found["remarks"]
    assert ("could not look for its webhook" in remark["message"], remark["unsafe"]) == (
        True,
        False,
    )
