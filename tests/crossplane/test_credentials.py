"""Credentials that the cloud shows once, with the chart, real Crossplane and real providers."""

from contextlib import ExitStack

import pytest

from tests.crossplane import manifests, server
from tests.crossplane import vault as upjet
from tests.crossplane.control_plane import shared_kubeconfig
from tests.crossplane.with_chart import ChartPlane
from tests.support import kinds
from tests.support.kube import run_kube
from tests.support.manifests import annotations_of, managed, xr
from tests.support.objects import HELD
from tests.support.secrets import values_of

HOME = "crossplane-system"
#: A user, its access key in a Secret that is named after the XR's UID, and a Secret for the app.
#: As usual, the XR is Ready only after its key. Crossplane may not fill a claim's Secret twice.
TEMPLATE = """
{{- $xr := .observed.composite.resource }}
{{- $details := dig "resources" "key" "connectionDetails" dict .observed | default dict }}
apiVersion: iam.aws.crossplane.io/v1beta1
kind: User
metadata:
  annotations:
    gotemplating.fn.crossplane.io/composition-resource-name: user
    gotemplating.fn.crossplane.io/ready: "True"
spec: {forProvider: {}}
---
apiVersion: iam.aws.crossplane.io/v1beta1
kind: AccessKey
metadata:
  annotations:
    gotemplating.fn.crossplane.io/composition-resource-name: key
    gotemplating.fn.crossplane.io/ready: "{{ if $details.password }}True{{ else }}False{{ end }}"
spec:
  forProvider: {userNameSelector: {matchControllerRef: true}}
  writeConnectionSecretToRef: {name: "{{ $xr.metadata.uid }}-key", namespace: crossplane-system}
---
apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: CompositeConnectionDetails
data: {{ toJson $details }}
"""
AGGREGATE = """---
apiVersion: v1
kind: Secret
metadata:
  name: aggregate
  namespace: team-a
  annotations:
    gotemplating.fn.crossplane.io/composition-resource-name: all
    gotemplating.fn.crossplane.io/ready: "True"
data: {{ toJson $details }}
"""
CLAIM = xr("Network", "app", "team-a", spec={"writeConnectionSecretToRef": {"name": "app"}})
STANDALONE = managed(
    "AccessKey",
    {
        "forProvider": {"userName": "robot"},
        "writeConnectionSecretToRef": {"name": "robot", "namespace": "team-a"},
    },
    group="iam.aws.crossplane.io",
    name="robot",
)


def platform():
    kind = kinds.LEGACY_XRS[0]
    composition = manifests.composition(kind, "v1", None)
    given = {"apiVersion": "gotemplating.fn.crossplane.io/v1beta1", "kind": "GoTemplate"}
    given |= {"source": "Inline", "inline": {"template": TEMPLATE + AGGREGATE * server.is_v2()}}
    step = {"step": "compose", "functionRef": {"name": "function-go-templating"}, "input": given}
    composition["spec"] |= {"pipeline": [step], "writeConnectionSecretsToNamespace": HOME}
    return [manifests.definition(kind, "v1"), composition]


@pytest.fixture
def start(aws, table, tmp_path, request):
    """Starts a control plane with the chart. All of them have the first one's sealing key."""
    vault = request.getfixturevalue("vault") if upjet.IS_NAMED and server.is_v2() else None
    planes = []

    def start(name):
        plane = ChartPlane(
            stack.enter_context(run_kube()), tmp_path / name, aws, table.url, platform(), None
        )
        planes.append(plane)
        plane.vault, plane.release.key = vault, planes[0].release.key
        stack.callback(plane.stop)
        plane.start()
        return install(plane)

    with ExitStack() as stack:
        yield start


def install(plane):
    plane.install()
    plane.start_function()
    return plane


def credentials(plane) -> dict[str, dict]:
    """What the providers have published, and what flows on from that."""
    names = ["app", "robot", *["aggregate"] * server.is_v2(), *["secret-id"] * bool(plane.vault)]
    found = {name: values_of(plane.kube, "team-a", name) or {} for name in names}
    for item in plane.objects("composite"):
        found["key"] = values_of(plane.kube, HOME, item["metadata"]["uid"] + "-key") or {}
        found["XR"] = values_of(plane.kube, HOME, item["metadata"]["uid"]) or {}
    return found


def wait_for(plane, wanted):
    try:
        plane.wait(lambda: credentials(plane) == wanted, "the credentials", 150)
    except TimeoutError:
        assert credentials(plane) == wanted


def wait_active(plane):
    def is_released():
        return not any(HELD in annotations_of(item) for item in plane.objects("managed"))

    plane.wait(is_released, "the holds to end")
    plane.wait_ready()
    plane.wait_safe()


def test_credentials_are_the_same_after_the_loss_of_etcd_and_after_a_handover(start, aws):
    aws.client("iam").create_user(UserName="robot")
    blue = start("blue")
    blue.activate()
    git = [
        CLAIM,
        STANDALONE,
        *([blue.vault.secret_id("team-a", "secret-id")] if blue.vault else []),
    ]
    blue.apply(*git)
    blue.wait_ready()
    blue.wait(lambda: all(map(len, credentials(blue).values())), "the credentials")
    blue.wait_safe()
    before = credentials(blue)
    assert before["app"] == before["XR"] == before["key"] != before["robot"]
    assert before["app"]["password"]
    assert not blue.vault or blue.vault.logs_in(before["secret-id"]["attribute.secret_id"])

    blue.lose()
    install(blue).apply(*git)
    audit = blue.enbr("audit", "--wait", "--timeout=180")
    assert audit.returncode == 0, audit.stdout + audit.stderr
    wait_for(blue, before)
    blue.activate("--take-over")
    wait_active(blue)
    assert credentials(blue) == before

    if not server.is_v2():
        return  # Crossplane 1 has a fixed port, so two of them cannot run side by side.

    green = start("green")
    green.apply(*git)
    audit = green.enbr("audit", "--wait", "--timeout=180")
    assert audit.returncode == 0, audit.stdout + audit.stderr
    both = f"--kubeconfig={shared_kubeconfig(blue, green)}"
    done = blue.enbr("handover", both, "--from=blue", "--to=green", "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    wait_active(green)
    wait_for(green, before)

    assert blue.changes()["CreateAccessKey"] + green.changes()["CreateAccessKey"] == 2
    logs = "".join(path.read_text() for p in (blue, green) for path in p.folder.glob("webhook.log"))
    logs += green.server.log_file.read_text()
    assert before["app"]["password"] not in logs
    assert "Unexpected error." not in logs
