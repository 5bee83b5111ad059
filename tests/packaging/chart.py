"""Runs Helm on the chart."""

import json
import subprocess
from contextlib import contextmanager

import yaml

from tests.crossplane.server import CRDS
from tests.support import kinds
from tests.support.install import tool
from tests.support.kube import run_kube
from tests.support.stores import ROOT

CHART = ROOT / "deploy/chart"
NAMESPACE = "crossplane-system"
#: All that the chart needs.
REQUIRED = {
    "clusterId": "prod",
    "store": "dynamodb://external-name-backup?region=us-west-2",
    "sealing": {"secretName": "enbr-sealing-key"},
    "image": {"repository": "ghcr.io/example/enbr"},
}
PEERS = [{"ipBlock": {"cidr": "10.0.0.0/28"}}]
PROMETHEUS = [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]
EVERYTHING = {
    "monitoring": {"enabled": True},
    "webhook": {"networkPolicy": {"apiServerFrom": PEERS, "metricsFrom": PROMETHEUS}},
}
CLIENT = "00000000-0000-0000-0000-000000000001"
PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
FOREIGN = {
    kinds.Kind("cert-manager.io", "Issuer", True): "v1",
    kinds.Kind("cert-manager.io", "Certificate", True): "v1",
    kinds.Kind("monitoring.coreos.com", "PodMonitor", True): "v1",
    kinds.Kind("monitoring.coreos.com", "PrometheusRule", True): "v1",
    kinds.Kind("pkg.crossplane.io", "Function", False): "v1",
    kinds.Kind("pkg.crossplane.io", "DeploymentRuntimeConfig", False): "v1beta1",
}


@contextmanager
def run_cluster():
    """A cluster of its own, since a release's registrations would stop other tests' resources."""
    with run_kube() as kube:
        real = [kind for kind in FOREIGN if CRDS and kind.group.endswith("crossplane.io")]
        if real:
            kube.kubectl("apply", "--server-side", "-f", CRDS)
        stand_ins = (kinds.crd_of(k, versions=(v,)) for k, v in FOREIGN.items() if k not in real)
        kube.create_crd(*stand_ins)
        labels = {"pod-security.kubernetes.io/warn": "restricted"}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"labels": labels}}
        kube.apply(f"/api/v1/namespaces/{NAMESPACE}", namespace)
        yield kube


def certificate(source, **more):
    return {"webhook": {"certificate": {"source": source, **more}}}


def network_policy(**values):
    return {"webhook": {"networkPolicy": values}}


def helm(*words, values, chart=CHART) -> subprocess.CompletedProcess[str]:
    """Run Helm with `values` laid over the required ones. None leaves one out."""
    command = [tool("helm"), *words, chart, f"--namespace={NAMESPACE}", "--values=-"]
    stdin = json.dumps(
        {name: each for name, each in (REQUIRED | values).items() if each is not None}
    )
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def render(values) -> dict[tuple[str, str], dict]:
    """Return the chart's objects by kind and name."""
    done = helm("template", "enbr", "--kube-version=1.30.0", values=values)
    assert done.returncode == 0, done.stderr
    return by_name(done.stdout)


def install(kube, values, chart=CHART) -> str:
    """Install or upgrade the release, and return what Helm said."""
    flags = ["--install", f"--kubeconfig={kube.kubeconfig}"]
    done = helm("upgrade", "enbr", *flags, values=values, chart=chart)
    assert done.returncode == 0, done.stderr
    return done.stdout


def by_name(text: str) -> dict[tuple[str, str], dict]:
    objects = list(filter(None, yaml.safe_load_all(text)))
    named = {(item["kind"], item["metadata"]["name"]): item for item in objects}
    assert len(named) == len(objects)
    return named


def pods(objects) -> dict[str, dict]:
    """Return each pod template, by the ServiceAccount that it runs as."""
    function = objects["DeploymentRuntimeConfig", "enbr"]["spec"]["deploymentTemplate"]
    return {
        "enbr-webhook": objects["Deployment", "enbr-webhook"]["spec"]["template"],
        "enbr-function": function["spec"]["template"],
    }


def registered_webhooks(objects) -> list[dict]:
    return [
        webhook
        for (kind, _), item in objects.items()
        if kind.endswith("WebhookConfiguration")
        for webhook in item["webhooks"]
    ]
