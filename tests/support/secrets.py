"""Secrets as a provider writes them."""

import base64

from enbr_core.model.secrets import CONNECTION_TYPE


def path_of(namespace: str, name: str = "") -> str:
    return f"/api/v1/namespaces/{namespace}/secrets/{name}".rstrip("/")


def publish(kube, owner: dict | None, namespace: str, name: str, *, generated=False, **values):
    """Create or patch a connection Secret or, as upjet does it, a `generated` password."""
    body = {"data": {key: base64.b64encode(text.encode()).decode() for key, text in values.items()}}
    query = {"fieldManager": "provider"}
    if kube.get(path_of(namespace, name)):
        kind = "application/merge-patch+json"
        return kube.request("PATCH", path_of(namespace, name), body, query=query, content_type=kind)
    body["metadata"] = {"name": name}
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        body["metadata"]["ownerReferences"] = [
            reference | ({} if generated else {"controller": True})
        ]
        body["type"] = "Opaque" if generated else CONNECTION_TYPE
    return kube.request("POST", path_of(namespace), body, query=query)


def values_of(kube, namespace: str, name: str) -> dict[str, str] | None:
    if (secret := kube.get(path_of(namespace, name))) is None:
        return None
    return {key: base64.b64decode(text).decode() for key, text in secret.get("data", {}).items()}


def drop(kube, namespace: str) -> None:
    kube.request("DELETE", path_of(namespace))
