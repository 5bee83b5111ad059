"""The parts of a snapshot, from a request. This reads what `model.manifest` reads from data."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from attrs import evolve

from enbr_adapters.executor import Credentials
from enbr_core.hooks import Target
from enbr_core.model import annotations as ann
from enbr_core.model import manifest
from enbr_core.model.manifest import path_steps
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
from enbr_core.settings.resolve import Settings
from enbr_function.proto import recent, wire
from enbr_function.proto.depth import SAFE_BYTES, check_depth
from enbr_function.proto.fingerprint import Observed
from enbr_function.proto.wire import Fields, Raw, fields, items, member, section, text

_METADATA, _ANNOTATIONS, _NAME = manifest.OWNED_NAME
#: As a whole key of a Struct: its tag, its length, and then the tag of its value.
_OWNED_NAME = b"\n%c%b\x12" % (len(_NAME), _NAME.encode())
_PROTECTED = PROTECTED.encode()
_READY, _TRUE = wire.encode_text("Ready"), wire.encode_text("True")
_XR_FIELDS = frozenset(manifest.XR_FIELDS)


def open_resource(raw: bytes, key: str) -> Any:
    """Parse one item of a State as a `wire.Resource`, and see that it is fit to pass on."""
    item = wire.Resource.FromString(raw)
    if len(raw) >= SAFE_BYTES:
        check_depth(item.resource.SerializeToString(), f"Resource {key!r}")
    return item


def read_credentials(request: Any) -> Credentials:
    given = request.credentials
    aws, sealing = given.get("aws-creds"), given.get("sealing-key")
    return Credentials(
        aws.credential_data.data.get("credentials") if aws else None,
        dict(sealing.credential_data.data) if sealing else NOTHING,
    )


def read_composite(observed: Any, desired: Any) -> Composite:
    return manifest.read_composite(_outline(observed.resource), _outline(desired.resource))


def _outline(struct: Any) -> dict[str, Any]:
    """What identifies an XR and configures it, as plain data."""
    root = struct.fields
    metadata, claim = section(root, "metadata"), section(root, "spec").get("claimRef")
    labels, annotations = fields(metadata.get("labels")), fields(metadata.get("annotations"))
    conditions = section(root, "status").get("conditions") or b""
    owners = metadata.get("ownerReferences")
    return {
        "apiVersion": _top_text(root, "apiVersion"),
        "kind": _top_text(root, "kind"),
        "metadata": {
            **{name: text(metadata.get(name)) for name in ("name", "namespace", "uid")},
            "ownerReferences": wire.plain(owners, 0) if owners else [],
            "labels": {
                name: text(labels.get(name))
                for name in (manifest.COMPOSITE, manifest.CLAIM_NAME, manifest.CLAIM_NAMESPACE)
            },
            "annotations": {
                name: text(annotations[name]) or wire.plain(annotations[name], 0)
                for name in annotations
                if name.startswith(ann.PREFIX)
            },
        },
        "spec": {"claimRef": _texts(claim)},
        "status": {"conditions": [_texts(raw) for raw in items(conditions) if _PROTECTED in raw]},
    }


def _top_text(root: Mapping[str, Any], name: str) -> str:
    value = root.get(name)
    return "" if value is None else value.string_value


def _texts(raw: Raw) -> dict[str, str]:
    found = fields(raw)
    return {name: text(found[name]) for name in found}


def reads_tags(settings: Settings) -> bool:
    return settings.aws_tags is not None or bool(settings.problems)


def read_desired(desired: Mapping[str, Any], tags: bool) -> dict[str, Resource]:
    """`desired` holds a `wire.Resource` by key."""
    return {key: _read_resource(item, tags, None) for key, item in desired.items()}


def read_observed(request: Any, tags: bool, *, from_crossplane: bool) -> dict[str, Observed]:
    raws = request.observed.resources
    return {key: _read_observed(raws[key], tags, from_crossplane) for key in raws}


def read_fields(composite: Any, settings: Settings) -> dict[str, str]:
    """Read the fields that tag filters refer to from the observed XR's `wire.Resource`."""
    return {tag.path: _field(composite, tag.path) for tag in settings.aws_tags or () if tag.path}


def _read_observed(raw: bytes, tags: bool, from_crossplane: bool) -> Observed:
    place = recent.place_of(recent.resource_key(raw, from_crossplane=from_crossplane), tags)
    if place:
        return place[0]
    observed = Observed.of(_read_resource(wire.Resource.FromString(raw), tags, ()))
    if recent.is_small(observed.resource):
        place.append(observed)
    return observed


def _read_resource(item: Any, tags: bool, no_details: tuple[()] | None) -> Resource:
    """This runs for every resource of every reconcile, so it is written for speed."""
    struct, details = item.resource, item.connection_details
    get = struct.fields.get
    version, kind, head, body = get("apiVersion"), get("kind"), get("metadata"), get("spec")
    state = get("status")
    metadata = NOTHING if head is None else head.struct_value.fields
    status = None if state is None else state.struct_value.fields
    spec, policies, child_key, managed, provided = NOTHING, None, "", False, False
    if body is not None and ((spec := body.struct_value.fields) or body.HasField("struct_value")):
        deletion, management = spec.get("deletionPolicy"), spec.get("managementPolicies")
        child_key = "" if _XR_FIELDS.isdisjoint(spec) else _child_key(struct, spec)
        provided = "forProvider" in spec and not child_key
        managed = provided or not (child_key or (deletion is None and management is None))
        policies = _policies(deletion, management)
    inner = fields(spec.get("forProvider")) if tags else NOTHING
    name, annotations = metadata.get("name"), metadata.get("annotations")
    owners, revision = metadata.get("managedFields"), metadata.get("resourceVersion")
    created, deleted = metadata.get("creationTimestamp"), metadata.get("deletionTimestamp")
    kind_name = "" if kind is None else kind.string_value
    annotated = wire.texts(annotations, ann.READ) if annotations else NOTHING
    return Resource(
        "" if version is None else version.string_value,
        kind_name,
        text(name) if name else "",
        annotated,
        managed,
        provided,
        policies,
        _ready(status) if status else None,
        _name_owner(owners) if owners else NameOwner.UNKNOWN,
        text(revision) if revision else "",
        child_key,
        tuple(sorted(details)) if details else no_details,
        text(inner.get("region")) if tags else "",
        manifest.read_tags(wire.plain_fields(fields(inner.get("tags")), 1)) if tags else NOTHING,
        text(created) if created else "",
        _extras(struct.fields) if manifest.has_extras(kind_name, annotated) else NO_EXTRAS,
        bool(deleted and text(deleted)),
    )


def _extras(root: Mapping[str, Any]) -> Extras:
    parts = (("metadata", 6), ("spec", 5), ("status", 12))
    return manifest.read_extras({n: wire.plain_fields(section(root, n), d) for n, d in parts})


@lru_cache(maxsize=64)
def _policies(deletion: Raw, management: Raw) -> Policies:
    spec = {"deletionPolicy": text(deletion), "managementPolicies": wire.plain(management, 1)}
    return manifest.read_policies(spec)


def _ready(status: Fields) -> bool:
    for raw in items(status.get("conditions")):
        if _READY in raw and (condition := fields(raw)).get("type") == _READY:
            return condition.get("status") == _TRUE
    return False


def _name_owner(managed_fields: bytes) -> NameOwner:
    managers = []
    for raw in items(managed_fields):
        if _OWNED_NAME in raw:
            entry = fields(raw)
            if _lists_name(member(entry.get("fieldsV1"), _METADATA) or b""):
                managers.append(text(entry.get("manager")))
    return NameOwner.among(managers)


def _lists_name(owned_metadata: bytes) -> bool:
    # In metadata, only labels and annotations have keys of the user's choosing.
    if b"f:labels" not in owned_metadata:
        return _OWNED_NAME in owned_metadata
    return member(member(owned_metadata, _ANNOTATIONS), _NAME) is not None


def _child_key(struct: Any, spec: Fields) -> str:
    outline = _outline(struct)
    outline["spec"] = {name: outline["spec"].get(name) for name in spec}
    return manifest.child_key(outline)


def with_values(resource: Resource, item: Any) -> Resource:
    root = item.resource.fields
    secret = {name: wire.plain_fields(section(root, name), 1) for name in ("data", "stringData")}
    return evolve(resource, values=manifest.read_values(secret))


def _field(composite: Any, path: str) -> str:
    first, *rest = path_steps(path)
    value = composite.resource.fields.get(first)
    raw = None if value is None else value.SerializeToString()
    for step in rest:
        listed = items(raw)
        in_list = step.isdecimal() and int(step) < len(listed)
        raw = listed[int(step)] if in_list else fields(raw).get(step)
    return manifest.scalar_text(wire.plain(raw, 0))


def read_target(item: Any, observed: Raw, namespace: str) -> Target:
    """A desired resource as hooks see it, under the name and namespace that it will have."""
    root = item.resource.fields
    metadata = section(root, "metadata")
    seen = section(wire.Resource.FromString(observed or b"").resource.fields, "metadata")
    return Target(
        _top_text(root, "apiVersion"),
        _top_text(root, "kind"),
        namespace or text(metadata.get("namespace")),
        text(metadata.get("name")) or text(seen.get("name")),
        _texts(metadata.get("labels")),
        _texts(metadata.get("annotations")),
    )
