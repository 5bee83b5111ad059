"""Kubernetes objects as plain data: reading the fields that matter from them."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

from enbr_core.errors import InputError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Reason
from enbr_core.model.key import identify
from enbr_core.model.kinds import ack_name_field
from enbr_core.model.plan import PROTECTED
from enbr_core.model.snapshot import (
    NO_EXTRAS,
    NOTHING,
    Composite,
    Extras,
    NameOwner,
    Policies,
    Resource,
)

Manifest = Mapping[str, Any]

COMPOSITE = "crossplane.io/composite"
CLAIM_NAME = "crossplane.io/claim-name"
CLAIM_NAMESPACE = "crossplane.io/claim-namespace"
MANAGED_FIELDS = ("forProvider", "deletionPolicy", "managementPolicies")
#: Crossplane adds one of these to an XR's spec. A claim has some too, and one of the next.
XR_FIELDS = ("resourceRefs", "compositionRef", "crossplane", "claimRef")
CLAIM_FIELDS = ("resourceRef", "compositeDeletePolicy")
#: Where in a field manager's `fieldsV1` it lists the external name.
OWNED_NAME = ("f:metadata", "f:annotations", f"f:{ann.EXTERNAL_NAME}")
_STEP = re.compile(r"\[(?:'([^']+)'|\"([^\"]+)\"|([^\]]+))\]|\.?([^.\[\]]+)")
#: A path may come from an annotation, and a long one that is not valid takes minutes to refuse.
_MAX_PATH = 1024
_KINDS_WITH_EXTRAS = frozenset({"Object", "Request"})
#: Crossplane's and enbr's own describe one object, and kubectl's may hold a Secret in clear.
_NEVER_PRESERVED = ("crossplane.io/", ann.PREFIX, "kubectl.kubernetes.io/")


def camel_case(name: str) -> str:
    """Return what a Python field is called in YAML and JSON."""
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def path_steps(path: str) -> tuple[str, ...]:
    """Split a field path into map keys and list indexes."""
    if len(path) > _MAX_PATH:
        raise InputError(f"A field path may have at most {_MAX_PATH:,} characters. Check it.")
    matches = list(_STEP.finditer(path))
    if "".join(match[0] for match in matches) != path:
        raise InputError(
            f"{path!r} is not a valid field path. Write one like spec.parameters.team."
        )
    return tuple(next(filter(None, match.groups())) for match in matches)


_RESPONSE = re.compile(r'\.(\[?")?response\b')
#: The test for `dict` is many times quicker, so it goes first.
_MAPPINGS = (dict, Mapping)


def dig(value: object, *path: str) -> Any:
    """Return what is at `path`, or None. A step into a list is an index."""
    return _follow(value, path)


def _follow(value: object, path: tuple[str, ...]) -> Any:
    for step in path:
        if isinstance(value, dict):  # This test is many times quicker than that for a `Mapping`.
            value = value.get(step)
        elif value is None or value is NOTHING:
            return None
        elif isinstance(value, Mapping):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def text_at(value: object, *path: str) -> str:
    found = _follow(value, path)
    return found if isinstance(found, str) else ""


def map_at(value: object, *path: str) -> Manifest:
    found = _follow(value, path)
    return found if found is not None and isinstance(found, _MAPPINGS) else NOTHING


def list_at(value: object, *path: str) -> list[Any]:
    found = _follow(value, path)
    return found if isinstance(found, list) else []


def scalar_text(value: object) -> str:
    """Spell a scalar as JSON would. Anything else is empty."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, str | int | float) else ""


def condition_of(manifest: Manifest, kind: str) -> Manifest:
    item: Manifest
    for item in list_at(manifest, "status", "conditions"):
        if isinstance(item, _MAPPINGS) and item.get("type") == kind:
            return item
    return NOTHING


def is_composite(manifest: Manifest) -> bool:
    """Whether Crossplane has handled this object as an XR."""
    spec = map_at(manifest, "spec")
    # An XR's own schema may have policies and `forProvider`. Early providers had a `claimRef`.
    signs = spec.keys() & XR_FIELDS
    if "forProvider" in spec:
        signs -= {"claimRef"}
    return bool(signs) and spec.keys().isdisjoint(CLAIM_FIELDS)


def machinery(xr: Manifest) -> Manifest:
    """Crossplane's own part of an XR's spec."""
    return map_at(xr, "spec", "crossplane") or map_at(xr, "spec")


def controller_of(item: Manifest) -> Manifest:
    """The owner reference to the object that controls this one. Empty if there is none."""
    owners = (map_at(each) for each in list_at(item, "metadata", "ownerReferences"))
    return next((each for each in owners if each.get("controller") is True), NOTHING)


def last_applied(item: Manifest) -> Manifest:
    """The manifest that `kubectl apply` last sent. Empty if it left none, or that is garbled."""
    text = text_at(item, "metadata", "annotations", ann.LAST_APPLIED)
    try:
        return map_at(json.loads(text)) if text else NOTHING
    except (ValueError, RecursionError):
        return NOTHING


def read_composite(observed: Manifest, desired: Manifest = NOTHING) -> Composite:
    namespace = text_at(observed, "metadata", "namespace")
    # Only a cluster-scoped XR can have a claim. On any other, the field is the user's own.
    claim = NOTHING if namespace else map_at(observed, "spec", "claimRef")
    labels = map_at(observed, "metadata", "labels")
    return Composite(
        parent_uid=text_at(controller_of(observed), "uid"),
        api_version=text_at(observed, "apiVersion"),
        kind=text_at(observed, "kind"),
        name=text_at(observed, "metadata", "name"),
        namespace=namespace,
        uid=text_at(observed, "metadata", "uid"),
        root=text_at(labels, COMPOSITE),
        claim_name=text_at(claim, "name") or text_at(labels, CLAIM_NAME),
        claim_namespace=text_at(claim, "namespace") or text_at(labels, CLAIM_NAMESPACE),
        claim_kind=text_at(claim, "kind"),
        claim_top=bool(text_at(claim, "name")),
        annotations=_settings_of(observed),
        desired_annotations=_settings_of(desired),
        purged=condition_of(observed, PROTECTED).get("reason") == Reason.PURGING,
    )


def _settings_of(manifest: Manifest) -> dict[str, str]:
    return {
        name.removeprefix(ann.PREFIX): scalar_text(value)
        for name, value in map_at(manifest, "metadata", "annotations").items()
        if name.startswith(ann.PREFIX)
    }


def read_resource(
    manifest: Manifest,
    *,
    connection_keys: tuple[str, ...] | None = None,
    tags: bool = False,
    values: bool = False,
) -> Resource:
    """Read a composed resource. `tags` and `values` ask for the parts that few need."""
    metadata, spec = map_at(manifest, "metadata"), dig(manifest, "spec")
    annotations = {
        name: value
        for name, value in map_at(metadata, "annotations").items()
        if name in ann.READ and value and isinstance(value, str)
    }
    kind = text_at(manifest, "kind")
    ready = condition_of(manifest, "Ready").get("status") == "True"
    spec = spec if isinstance(spec, _MAPPINGS) else None
    managed = spec is not None and not spec.keys().isdisjoint(MANAGED_FIELDS)
    child = child_key(manifest)
    return Resource(
        api_version=text_at(manifest, "apiVersion"),
        kind=kind,
        name=text_at(metadata, "name"),
        annotations=annotations,
        managed=managed and not child,
        provided="forProvider" in map_at(spec) and not child,
        policies=None if spec is None else read_policies(spec),
        ready=ready if map_at(manifest, "status") else None,
        name_owner=_owner_of(ann.EXTERNAL_NAME, metadata),
        resource_version=text_at(metadata, "resourceVersion"),
        child_key=child,
        connection_keys=connection_keys,
        region=text_at(spec, "forProvider", "region") if tags else "",
        tags=read_tags(map_at(spec, "forProvider", "tags")) if tags else NOTHING,
        created=text_at(metadata, "creationTimestamp"),
        extras=read_extras(manifest) if has_extras(kind, annotations) else NO_EXTRAS,
        deleting=bool(text_at(metadata, "deletionTimestamp")),
        values=read_values(manifest) if values else NOTHING,
    )


def _owner_of(annotation: str, metadata: Manifest) -> NameOwner:
    return NameOwner.among(
        text_at(entry, "manager")
        for entry in list_at(metadata, "managedFields")
        if dig(entry, "fieldsV1", "f:metadata", "f:annotations", f"f:{annotation}") is not None
    )


def has_extras(kind: str, annotations: Mapping[str, str]) -> bool:
    """Whether more of a resource must be read than the few fields that all have."""
    return (
        kind in _KINDS_WITH_EXTRAS
        or ann.EXTERNAL_NAME_FROM in annotations
        or ann.PRESERVE_ANNOTATIONS in annotations
        or ann.ACK_ADOPTION_POLICY in annotations
    )


def read_extras(manifest: Manifest) -> Extras:
    metadata = map_at(manifest, "metadata")
    names = preserved_names(text_at(metadata, "annotations", ann.PRESERVE_ANNOTATIONS))
    preserved = {n: text_at(metadata, "annotations", n) for n in names}
    return Extras(
        status_name=_status_name(manifest),
        preserved=tuple((name, value) for name, value in preserved.items() if value),
        applied=frozenset(n for n in names if _owner_of(n, metadata) is not NameOwner.OTHER),
        found_by_spec=_ack_adopts(manifest)
        or _found_by_spec(map_at(manifest, "spec", "forProvider")),
    )


def preserved_names(listed: str) -> list[str]:
    """Parse the value of `preserve-annotations`, leaving out what is never stored."""
    if not listed:
        return []
    names = set(re.split(r"[,\s]+", listed)) - {""}
    return sorted(name for name in names if not name.startswith(_NEVER_PRESERVED))


def _status_name(manifest: Manifest) -> str:
    path = text_at(manifest, "metadata", "annotations", ann.EXTERNAL_NAME_FROM).strip()
    try:
        steps = path_steps(path)
    except InputError:
        return ""
    # Anywhere else, the value could be a Secret's.
    return scalar_text(dig(manifest, *steps)) if steps[:1] == ("status",) else ""


def _ack_adopts(manifest: Manifest) -> bool:
    """Whether an ACK resource says what it adopts: in its adoption fields, or in its spec."""
    annotations = map_at(manifest, "metadata", "annotations")
    policy = text_at(annotations, ann.ACK_ADOPTION_POLICY)
    if text_at(annotations, ann.ACK_ADOPTION_FIELDS):
        return bool(policy)
    field = ack_name_field(*_group_and_kind(manifest))
    return policy == "adopt-or-create" and bool(field and text_at(manifest, "spec", field))


def _group_and_kind(manifest: Manifest) -> tuple[str, str]:
    return text_at(manifest, "apiVersion").rpartition("/")[0], text_at(manifest, "kind")


def _found_by_spec(provided: Manifest) -> bool:
    """An Object names its manifest, or a Request observes a URL that no response has shaped."""
    urls = [
        text_at(mapping, "url")
        for mapping in list_at(provided, "mappings")
        if (text_at(mapping, "action") or text_at(mapping, "method")) in ("OBSERVE", "GET")
    ]
    static = bool(urls) and all(url and not _RESPONSE.search(url) for url in urls)
    return static or bool(text_at(provided, "manifest", "metadata", "name"))


def read_policies(spec: Manifest) -> Policies:
    listed = spec.get("managementPolicies")
    management = tuple(map(text_at, listed)) if isinstance(listed, list) else None
    return Policies(text_at(spec, "deletionPolicy"), management)


def child_key(manifest: Manifest) -> str:
    return str(identify(read_composite(manifest)).key) if is_composite(manifest) else ""


def read_tags(tags: Manifest) -> dict[str, str]:
    return {name: value for name, value in tags.items() if isinstance(value, str)}


def read_values(secret: Manifest) -> dict[str, bytes | None]:
    """Read a Secret as the API server would store it: `stringData` beats `data`."""
    found = {name: _decoded(value) for name, value in map_at(secret, "data").items()}
    for name, value in map_at(secret, "stringData").items():
        is_text = isinstance(value, str | None)
        found[name] = (value or "").encode(errors="surrogatepass") if is_text else None
    return found


def _decoded(value: object) -> bytes | None:
    if value is None or value == "<no value>":
        return b""
    if not isinstance(value, str):
        return None
    try:
        return base64.b64decode("".join(value.split()), validate=True)
    except ValueError:
        return None
