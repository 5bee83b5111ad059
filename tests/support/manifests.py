"""Small manifests and compositions for the simulator."""

PREFIX = "fn.crossplane.io/"
EXTERNAL_NAME = "crossplane.io/external-name"
ORPHAN = {"deletionPolicy": "Orphan"}
DELETE = {"deletionPolicy": "Delete"}


def ours(**values) -> dict[str, str]:
    """Return annotations of enbr: `restore_only="true"` is fn.crossplane.io/restore-only."""
    return {PREFIX + name.replace("_", "-"): value for name, value in values.items()}


def xr(kind, name="", namespace="", *, version="v1", spec=None, **annotations) -> dict:
    """Return an XR or a claim. With no name, it is one for a composition to return."""
    metadata = {"name": name, "namespace": namespace, "annotations": ours(**annotations)}
    return {
        "apiVersion": f"example.org/{version}",
        "kind": kind,
        "metadata": {field: value for field, value in metadata.items() if value},
        "spec": spec or {"size": "small"},
    }


def managed(kind, spec=None, *, group="ec2.aws.upbound.io", annotations=None, **metadata) -> dict:
    """Return a desired managed resource."""
    return {
        "apiVersion": f"{group}/v1beta1",
        "kind": kind,
        "metadata": metadata | ({"annotations": annotations} if annotations else {}),
        "spec": {"forProvider": {"region": "us-west-2"}} | (spec or {}),
    }


def fixed(**resources):
    """Return a composition that always wants `resources`."""
    return lambda request: resources


def annotations_of(manifest) -> dict[str, str]:
    return manifest.get("metadata", {}).get("annotations", {})
