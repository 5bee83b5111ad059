"""The kinds that the scenarios use, and their CRDs."""

from typing import NamedTuple

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


class Kind(NamedTuple):
    group: str
    kind: str
    namespaced: bool = False

    @property
    def plural(self) -> str:
        return self.kind.lower() + ("es" if self.kind.endswith("s") else "s")

    def path(self, version: str, namespace: str = "", name: str = "") -> str:
        root = f"/apis/{self.group}/{version}" if self.group else f"/api/{version}"
        parts = (root, namespace and f"namespaces/{namespace}", self.plural, name)
        return "/".join(filter(None, parts))


XR_VERSIONS = ("v1", "v1alpha1")
CLAIM = Kind("example.org", "Network", namespaced=True)
LEGACY_XRS = (Kind("example.org", "XNetwork"), Kind("example.org", "XSubnets"))
MODERN_XRS = (Kind("example.org", "Net", True), Kind("example.org", "Subnets", True))
MANAGED = (
    *(Kind("ec2.aws.upbound.io", kind) for kind in ("VPC", "Subnet", "Bucket", "Queue")),
    *(Kind("ec2.aws.m.upbound.io", kind, True) for kind in ("VPC", "Subnet")),
    *(Kind("route53.aws.upbound.io", kind) for kind in ("Zone", "Record")),
)


def crd(group, kind, plural, *, versions=("v1",), scope="Namespaced", categories=(), schema=None):
    schema = {"openAPIV3Schema": schema or ANYTHING}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "categories": list(categories)},
            "versions": [
                {"name": name, "served": True, "storage": name == versions[0], "schema": schema}
                for name in versions
            ],
        },
    }


def crd_of(kind: Kind, **fields) -> dict:
    scope = "Namespaced" if kind.namespaced else "Cluster"
    return crd(kind.group, kind.kind, kind.plural, scope=scope, **fields)


def managed_crd(kind: Kind) -> dict:
    """With the defaults that a provider's CRDs have."""
    policies = {"type": "array", "items": {"type": "string"}, "default": ["*"]}
    spec = {"forProvider": ANYTHING, "managementPolicies": policies}
    spec["writeConnectionSecretToRef"] = ANYTHING
    if not kind.namespaced:
        spec["deletionPolicy"] = {"type": "string", "default": "Delete"}
    properties = {"spec": {"type": "object", "properties": spec}, "status": ANYTHING}
    schema = {"type": "object", "properties": properties}
    return crd_of(kind, versions=("v1beta1",), categories=["managed"], schema=schema)
