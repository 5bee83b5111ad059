"""The kinds and objects that the cluster has before any case is applied."""

import subprocess
from functools import cache

import yaml

from tests.agreement.cases import MANAGED, OBJECT, OTHERS, RELEASE
from tests.support import kinds
from tests.support.emulators import ROOT
from tests.support.install import tool
from tests.support.kube import Kube

XR = kinds.Kind("example.org", "XNetwork")
CLAIM = kinds.Kind("example.org", "Network", namespaced=True)
XRD = kinds.Kind("apiextensions.crossplane.io", "CompositeResourceDefinition")
COMPOSITION = kinds.Kind("apiextensions.crossplane.io", "Composition")
_CONFIGS = [kinds.Kind(kind.group, "ProviderConfig") for kind in (OBJECT, RELEASE)]
KINDS = {(k.group, k.kind): k for k in (XR, CLAIM, XRD, COMPOSITION, *_CONFIGS, *MANAGED, *OTHERS)}


def path_of(item: dict) -> str:
    group, _, version = item["apiVersion"].rpartition("/")
    metadata = item["metadata"]
    return KINDS[group, item["kind"]].path(version, metadata.get("namespace", ""), metadata["name"])


def object_of(kind: kinds.Kind, name: str, spec: dict, version: str = "v1", **metadata) -> dict:
    head = {"apiVersion": f"{kind.group}/{version}", "kind": kind.kind}
    return head | {"metadata": {"name": name, **metadata}, "spec": spec}


def reference_to(item: dict) -> dict:
    return {"apiVersion": item["apiVersion"], "kind": item["kind"]} | {
        name: item["metadata"][name] for name in ("name", "namespace") if name in item["metadata"]
    }


_NAMES = {
    "names": {"kind": XR.kind, "plural": XR.plural},
    "claimNames": {"kind": CLAIM.kind, "plural": CLAIM.plural},
    "versions": [{"name": "v1", "served": True, "referenceable": True}],
}
#: What every case finds in the cluster. The ProviderConfigs lead to another cluster.
PLATFORM = [
    object_of(XRD, f"{XR.plural}.{XR.group}", {"group": XR.group, **_NAMES}),
    *(object_of(k, "remote", {"credentials": {"source": "Secret"}}, "v1beta1") for k in _CONFIGS),
]


@cache
def registrations() -> list[dict]:
    """The chart's webhook registrations. In a dump, they show that the cluster has the webhook."""
    values = "clusterId=prod,store=s3://names,image.repository=example.org/enbr"
    values += ",sealing.enabled=false"
    only = "--show-only=templates/webhook-registrations.yaml"
    command = [tool("helm"), "template", "enbr", ROOT / "deploy/chart", "--set", values, only]
    rendered = subprocess.run(command, capture_output=True, check=True).stdout
    return list(filter(None, yaml.safe_load_all(rendered)))


def install_platform(kube: Kube) -> None:
    beta = {"versions": ("v1beta1",)}
    kube.create_crd(
        kinds.crd_of(XR, categories=["composite"]),
        kinds.crd_of(CLAIM, categories=["claim"]),
        *(kinds.crd_of(kind) for kind in (XRD, COMPOSITION)),
        *(kinds.crd_of(kind, **beta) for kind in (*OTHERS, *_CONFIGS)),
        *(_with_provider_config(kinds.managed_crd(kind)) for kind in MANAGED),
    )
    for item in PLATFORM:
        kube.apply(path_of(item), item)


def _with_provider_config(crd: dict) -> dict:
    [version] = crd["spec"]["versions"]
    spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["properties"]["providerConfigRef"] = kinds.ANYTHING
    return crd
