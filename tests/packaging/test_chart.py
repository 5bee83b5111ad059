"""The Helm chart, as Helm renders it."""

import json
import re
import tomllib

import pytest
import yaml
from prometheus_client import generate_latest

from enbr_adapters.cli.commands.webhook import webhook
from enbr_adapters.deployment import DeploymentSource
from enbr_adapters.webhook.metrics import WebhookMetrics
from enbr_core.model.manifest import map_at
from enbr_core.settings.resolve import resolve_settings
from enbr_core.settings.sources import NO_XR, unknown_config
from enbr_core.settings.step_input import Input
from enbr_core.settings.validate import Adoption, NameConflict, OnRecreate, Scope
from tests.packaging.chart import (
    CHART,
    CLIENT,
    EVERYTHING,
    NAMESPACE,
    PEERS,
    PEM,
    PROMETHEUS,
    REQUIRED,
    by_name,
    certificate,
    helm,
    network_policy,
    pods,
    registered_webhooks,
    render,
)
from tests.support.stores import ROOT

ROLE = "arn:aws:iam::123456789012:role/enbr-function"
DIGEST = f"sha256:{'0' * 64}"
GOOGLE = "enbr@example.iam.gserviceaccount.com"


def test_helm_lint_finds_nothing():
    done = helm("lint", "--strict", values=EVERYTHING)

    assert done.returncode == 0, done.stdout


def test_the_chart_and_its_image_have_the_projects_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert (chart["version"], chart["appVersion"]) == (version, f"v{version}")


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"clusterId": ""}, "clusterId"),
        ({"clusterId": 7}, "clusterId"),
        ({"clusterId": "enbr.registered-cluster-ids"}, "clusterId"),
        ({"clusterID": "prod"}, "clusterID"),
        ({"store": ""}, "store"),
        ({"store": "sqlite:///tmp/each-replica-its-own.db"}, "store"),
        ({"store": "s3://key:secret@bucket"}, "store"),
        ({"image": {}}, "repository"),
        ({"image": {"repository": "example/enbr:v1"}}, "repository"),
        ({"settings": {"restoreOnly": "false"}}, "restoreOnly"),
        ({"settings": {"controlPlaneId": ""}}, "controlPlaneId"),
        ({"settings": {"lockSettings": False}}, "lockSettings"),
        ({"settings": {"onRecreate": "ask"}}, "onRecreate"),
        ({"workloadIdentity": {"aws": {"roleArn": "enbr"}}}, "roleArn"),
        ({"function": {"package": "ghcr.io/example/enbr:v1"}}, "package"),
        ({"backup": {"enabled": True}}, "backup"),
        (certificate("helm"), "source"),
        ({"webhook": {"replicas": 0}}, "replicas"),
        ({"webhook": {"apiGroups": []}}, "apiGroups"),
        ({"webhook": {"apiGroups": ["*.upbound.io"]}}, "apiGroups"),
        ({"webhook": {"clientCA": "/etc/ca.crt"}}, "clientCA"),
        (certificate("secret", ca=PEM), "secretName"),
        (certificate("secret", secretName="mine"), "certificate/ca"),
    ],
)
def test_the_schema_refuses_a_bad_value_by_name(values, named):
    done = helm("template", "enbr", "--kube-version=1.30.0", values=values)

    assert done.returncode == 1
    assert "schema" in done.stderr
    assert named in done.stderr


@pytest.mark.parametrize(
    ("image", "reference"),
    [({"tag": "v2"}, ":v2"), ({"tag": "v2", "digest": DIGEST}, f"@{DIGEST}")],
)
def test_the_required_values_run_the_webhook_and_the_function_from_one_image(image, reference):
    objects = render({"image": REQUIRED["image"] | image})
    function = objects["Function", "enbr"]["spec"]
    webhook_pod, function_pod = (pod["spec"] for pod in pods(objects).values())
    settings = {"name": "settings", "configMap": {"name": "enbr-settings"}}

    assert function["package"] == f"ghcr.io/example/enbr{reference}"
    assert function["package"] == webhook_pod["containers"][0]["image"]
    assert function_pod["containers"][0]["env"] == [
        {"name": "ENBR_STORE", "value": REQUIRED["store"]}
    ]
    assert settings in function_pod["volumes"]
    assert objects["ConfigMap", "enbr-settings"]["data"] == {
        "cluster-id": "prod",
        "store": REQUIRED["store"],
        "webhook": "true",
        "sealing": "true",
        "enable-external-store": "true",
        "control-plane-id": "auto",
        "lock-settings": "true",
        "backup-scope": "all",
    }


@pytest.mark.parametrize(
    ("values", "way_out"),
    [
        ({"image": {"repository": "ghcr.io/example/enbr-runtime"}}, "Crossplane package"),
        ({"sealing": {}}, "sealing.secretName or sealing.kmsKeyId"),
        (network_policy(metricsFrom=PROMETHEUS), "Set both, or neither"),
        (EVERYTHING | network_policy(apiServerFrom=PEERS), "List its pods"),
    ],
)
def test_values_that_cannot_work_are_refused_with_the_way_out(values, way_out):
    done = helm("template", "enbr", "--kube-version=1.30.0", values=values)

    assert (done.returncode, way_out in done.stderr) == (1, True), done.stderr


def test_a_cluster_that_may_not_know_match_conditions_is_refused():
    done = helm("template", "enbr", "--kube-version=1.29.9", values={})

    assert (done.returncode, "kubeVersion" in done.stderr) == (1, True)


def test_the_schema_offers_the_choices_that_enbr_has():
    schema = json.loads((CHART / "values.schema.json").read_text())
    settings = schema["properties"]["settings"]["properties"]

    assert {name: each["enum"][1:] for name, each in settings.items() if "enum" in each} == {
        "backupScope": [Scope.ALL, Scope.ORPHANED],
        "adoption": list(Adoption),
        "nameConflict": list(NameConflict),
        "onRecreate": list(OnRecreate),
    }


def test_enbr_reads_every_setting_that_the_chart_writes(tmp_path):
    chosen = {"adoption": "verify", "nameConflict": "stop", "onRecreate": "adopt"}
    lists = {"recreatable": "Foo.example.org, Bar", "allowedNamespaces": "team-a"}
    objects = render({"clusterId": "007", "settings": chosen | lists | {"restoreOnly": True}})
    for name, value in objects["ConfigMap", "enbr-settings"]["data"].items():
        (tmp_path / name).write_text(value)

    deployment = DeploymentSource(tmp_path).read()
    got = resolve_settings(NO_XR, Input(enabled=True), deployment)

    assert (got.problems, list(unknown_config(deployment))) == ((), [])
    assert (got.cluster_id, got.control_plane_id, got.restore_only) == ("007", "auto", True)
    assert [got.adoption, got.name_conflict, got.on_recreate] == list(chosen.values())
    assert (got.recreatable, got.allowed_namespaces) == (("Bar", "Foo.example.org"), ("team-a",))


@pytest.mark.parametrize(
    ("identity", "annotations", "label", "variable"),
    [
        ({"aws": {"roleArn": ROLE}}, {"eks.amazonaws.com/role-arn": ROLE}, None, None),
        (
            {"gcp": {"serviceAccount": GOOGLE}},
            {"iam.gke.io/gcp-service-account": GOOGLE},
            None,
            None,
        ),
        (
            {"azure": {"clientId": CLIENT, "storageAccount": "names"}},
            {"azure.workload.identity/client-id": CLIENT},
            "true",
            "names",
        ),
    ],
)
def test_every_pod_gets_the_workload_identity(identity, annotations, label, variable):
    objects = render(EVERYTHING | {"workloadIdentity": identity})
    function = objects["DeploymentRuntimeConfig", "enbr"]["spec"]["serviceAccountTemplate"]

    for name, pod in pods(objects).items():
        env = {each["name"]: each["value"] for each in pod["spec"]["containers"][0].get("env", ())}
        account = function if name == "enbr-function" else objects["ServiceAccount", name]
        assert account["metadata"]["annotations"] == annotations
        assert pod["metadata"]["labels"].get("azure.workload.identity/use") == label
        assert env.get("AZURE_STORAGE_ACCOUNT_NAME") == variable


def test_a_new_identity_restarts_the_webhook_and_a_new_setting_does_not():
    changes = (
        {},
        {"settings": {"restoreOnly": True}},
        {"workloadIdentity": {"aws": {"roleArn": ROLE}}},
    )
    first, setting, identity = (render(each)["Deployment", "enbr-webhook"] for each in changes)

    assert first == setting != identity


def test_the_webhooks_selectors_choose_its_pods_and_no_others():
    objects = render(EVERYTHING)
    selectors = [
        objects["Service", "enbr-webhook"]["spec"]["selector"],
        objects["PodDisruptionBudget", "enbr-webhook"]["spec"]["selector"]["matchLabels"],
        objects["NetworkPolicy", "enbr-webhook"]["spec"]["podSelector"]["matchLabels"],
        objects["PodMonitor", "enbr-webhook"]["spec"]["selector"]["matchLabels"],
    ]

    labels = {name: pod["metadata"]["labels"] for name, pod in pods(objects).items()}
    for selector in selectors:
        assert [n for n in labels if selector.items() <= labels[n].items()] == ["enbr-webhook"]


@pytest.mark.parametrize(
    ("values", "admitted"),
    [
        ({}, None),
        ({"enabled": False, "apiServerFrom": PEERS}, None),
        ({"apiServerFrom": PEERS}, {9443: PEERS}),
        ({"apiServerFrom": PEERS, "metricsFrom": PROMETHEUS}, {9443: PEERS, 8080: PROMETHEUS}),
    ],
)
def test_the_network_policy_admits_nobody_who_is_not_listed(values, admitted):
    policy = render(network_policy(**values)).get(("NetworkPolicy", "enbr-webhook"))

    rules = policy and {
        rule["ports"][0]["port"]: rule["from"] for rule in policy["spec"]["ingress"]
    }

    assert rules == admitted


def test_narrowed_groups_leave_no_wildcard_group_in_any_rule():
    groups = ["ec2.aws.upbound.io", "example.org"]

    objects = render({"webhook": {"apiGroups": groups}})

    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        for hook in objects[kind, "enbr-webhook"]["webhooks"]:
            assert [rule["apiGroups"] for rule in hook["rules"]] == [groups]


def test_cert_manager_fills_the_mounted_secret_and_the_registrations():
    objects = render(certificate("cert-manager"))
    wanted = objects["Certificate", "enbr-webhook"]["spec"]
    volumes = objects["Deployment", "enbr-webhook"]["spec"]["template"]["spec"]["volumes"]
    registrations = [item for item in objects.values() if "webhooks" in item]

    assert {"name": "tls", "secret": {"secretName": wanted["secretName"]}} in volumes
    assert ("Issuer", wanted["issuerRef"]["name"]) in objects
    assert {
        r["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] for r in registrations
    } == {f"{NAMESPACE}/enbr-webhook"}
    assert not any("caBundle" in each["clientConfig"] for each in registered_webhooks(objects))


@pytest.mark.parametrize(
    "values", [{}, certificate("cert-manager"), certificate("secret", secretName="mine", ca=PEM)]
)
def test_every_source_of_the_certificate_renders_the_same_each_time(values):
    assert render(values) == render(values)


def test_the_alerts_use_only_metrics_and_label_values_that_exist():
    groups = render(EVERYTHING)["PrometheusRule", "enbr"]["spec"]["groups"]
    asked = " ".join(rule["expr"] for group in groups for rule in group["rules"])
    served = generate_latest(WebhookMetrics().registry).decode()

    names = set(re.findall(r"enbr_\w+?(?=_bucket|\b)", asked))
    matchers = re.findall(r'(role|reason)[=!~]+"([^"]+)"', asked)
    pairs = {f'{label}="{value}"' for label, values in matchers for value in values.split("|")}

    assert {name for name in names if f"# TYPE {name} " not in served} == set()
    assert {pair for pair in pairs if pair not in served} == set()
    assert {'role="standby"', 'role="unregistered"', 'role="unknown"'} <= pairs


@pytest.mark.parametrize(
    ("sealing", "verbs", "settings"),
    [
        ({"enabled": False, "secretName": "unused"}, [], {}),
        (
            {"kmsKeyId": "alias/a"},
            ["get", "create", "patch"],
            {"sealing": "true", "kms-key-id": "alias/a"},
        ),
    ],
)
def test_access_to_secrets_is_granted_only_with_sealing_on(sealing, verbs, settings):
    objects = render({"sealing": sealing})
    roles = (item for (kind, _), item in objects.items() if kind == "ClusterRole")
    rules = [r for role in roles for r in role.get("rules", ()) if "secrets" in r["resources"]]
    data = objects["ConfigMap", "enbr-settings"]["data"]

    assert [verb for rule in rules for verb in rule["verbs"]] == verbs
    assert {name: data[name] for name in data.keys() & {"sealing", "kms-key-id"}} == settings
    assert "sealing-keys" not in str(pods(objects))


def test_the_webhook_command_takes_the_containers_arguments():
    values = certificate("cert-manager")
    values["webhook"] |= {"clientCA": PEM, "crossplaneNamespaces": ["a", "b"]}
    objects = render(values)
    [container] = objects["Deployment", "enbr-webhook"]["spec"]["template"]["spec"]["containers"]

    given = webhook.make_context("webhook", container["args"]).params

    folders = {given["tls_certs_dir"], given["config_dir"], given["client_ca_file"].parent}
    folders.add(given["sealing_keys_dir"])
    assert set(map(str, folders)) == {mount["mountPath"] for mount in container["volumeMounts"]}
    assert (given["store"], given["namespace"]) == (REQUIRED["store"], NAMESPACE)
    assert given["crossplane_namespaces"] == (NAMESPACE, "a", "b")


@pytest.mark.parametrize("page", ["install", "gitops"])
def test_the_values_in_the_docs_render(page):
    text = (ROOT / f"docs/{page}.md").read_text()
    blocks = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
    examples = [item for block in blocks for item in yaml.safe_load_all(block)]
    places = ((), ("spec", "values"), ("spec", "source", "helm", "valuesObject"))
    found = [map_at(item, *place) for item in examples for place in places]

    rendered = [render(dict(values)) for values in found if "clusterId" in values]

    assert {each["ConfigMap", "enbr-settings"]["data"]["cluster-id"] for each in rendered} == {
        "prod"
    }


def plain(*files):
    """Files of deploy/, filled in as docs/switching.md says."""
    text = "\n---\n".join((ROOT / f"deploy/{name}.yaml").read_text() for name in files)
    for placeholder, value in {
        "OWNER": "example",
        "VERSION": f"v{yaml.safe_load((CHART / 'Chart.yaml').read_text())['version']}",
        "ACCOUNT_ID": "123456789012",
        'cluster-id: ""': "cluster-id: prod",
        'value: ""': f"value: {REQUIRED['store']}",
    }.items():
        text = text.replace(placeholder, value)
    return by_name(text)


def test_the_plain_manifests_are_what_the_chart_renders():
    values = EVERYTHING | {"sealing": {"enabled": False}}
    chart = render(values | {"workloadIdentity": {"aws": {"roleArn": ROLE}}})
    in_cluster = render(values | {"store": f"configmap://{NAMESPACE}"})
    chart = in_cluster | chart
    files = plain("runtime-config", "function", "rbac-configmap", "monitoring")
    for item in chart.values():
        del item["metadata"]["labels"]
    # The plain files leave blanks to fill in, inject no step, and have no webhook to alert on.
    for name in ("enable-external-store", "store", "webhook"):
        del chart["ConfigMap", "enbr-settings"]["data"][name]
    assert files["ConfigMap", "enbr-settings"]["data"].pop("restore-only") == ""
    alerts = chart.pop(("PrometheusRule", "enbr"))["spec"]
    assert alerts["groups"].pop()["name"] == "enbr-webhook"

    assert files.pop(("PrometheusRule", "enbr-function"))["spec"] == alerts
    assert files == {name: chart[name] for name in files}
    assert [name for _, name in chart.keys() - files.keys() if "enbr-function" in name] == []
