"""The little that is kept of each object, and what it shows of the manifest behind it."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypeVar, cast

from attrs import evolve, frozen

from enbr_core.admission.change import MANAGER
from enbr_core.admission.held import noted_policies
from enbr_core.cluster.health import Health, read_health, read_sync_error
from enbr_core.cluster.preview import Preview, read_preview
from enbr_core.cluster.provider_configs import Wrapped, read_wrapped
from enbr_core.cluster.spec_fields import SpecField, suspect_fields
from enbr_core.model import annotations as ann
from enbr_core.model import manifest
from enbr_core.model.decision import Hold
from enbr_core.model.generated import ADDED, LONGEST_PREFIX
from enbr_core.model.kinds import is_builtin
from enbr_core.model.manifest import (
    Manifest,
    controller_of,
    dig,
    last_applied,
    list_at,
    map_at,
    text_at,
)
from enbr_core.model.owners import resources_of
from enbr_core.model.provider_configs import read_config_ref
from enbr_core.model.record import PastName
from enbr_core.model.ref import Ref
from enbr_core.model.secret_fields import secret_uses
from enbr_core.model.secrets import SecretUse
from enbr_core.model.snapshot import (
    COMPOSED_MANAGER,
    NO_EXTRAS,
    Composite,
    Extras,
    Policies,
    Resource,
)
from enbr_core.model.timestamps import seconds
from enbr_core.planner.scope import says_deletes

_T = TypeVar("_T")
_GENERATED = re.compile(f"(.+?)-?(?:{ADDED.pattern})")
_LONGEST_NAME = 63
#: Only a composition or a manifest puts these on a resource.
_STATED = (ann.PRESERVE_ANNOTATIONS, ann.PRESERVE_KEYS, ann.EXTERNAL_NAME_FROM, ann.ACCEPT)
_FOUND_BY_SPEC = Extras(found_by_spec=True)
_CLOCK_SKEW_SECONDS = 30


@frozen(kw_only=True)
class Machinery:
    """What an object holds that is, or may be, an XR."""

    composite: Composite
    #: Crossplane has handled it as an XR.
    certain: bool
    #: The apiVersion of each resource that it lists as its own.
    children: Mapping[Ref, str]
    composition: str
    revision: str
    #: It stays on `revision` when its Composition changes.
    pinned: bool
    health: Health


@frozen(kw_only=True)
class ClusterObject:
    """An XR, a composed resource, or a managed resource that no XR composes."""

    ref: Ref
    uid: str = ""
    resource: Resource
    #: Its name in the composition.
    key: str = ""
    owner: Ref | None = None
    owner_uid: str = ""
    #: The name of the XR at the top of its tree, by its label.
    root: str = ""
    machinery: Machinery | None = None
    #: The policies that its composition states. The others are its CRD's defaults.
    stated_policies: Policies | None = None
    #: The external name that its composition or its manifest in Git states, as far as is known.
    stated_name: str = ""
    #: Crossplane chose its `metadata.name`, and not its composition.
    name_generated: bool = True
    #: Its name starts with its `metadata.generateName`.
    has_generate_name: bool = False
    #: It comes from an API server, not from a rendering.
    live: bool = True
    #: The spec fields that may hold an XR's UID or a generated name.
    suspects: tuple[SpecField, ...] = ()
    #: The Secrets that it may own.
    secrets: tuple[SecretUse, ...] = ()
    #: The ProviderConfig of a Release or an Object.
    config: Ref | None = None
    wrapped: Wrapped | None = None
    #: The manager that saved its creation's stamps does not own its external name.
    renamed_by_hand: bool = False
    #: The ID in its status, unless that is its external name.
    status_id: str = ""
    #: No controller reconciles it.
    paused: bool = False
    deleting: bool = False
    sync_error: str = ""
    #: What its provider would change. Only a held resource has one.
    preview: Preview | None = None

    @property
    def held(self) -> bool:
        """Whether enbr keeps it at `managementPolicies: [Observe]`."""
        return bool(self.resource.hold)

    @property
    def waiting(self) -> str:
        """Why the webhook keeps it paused, or ""."""
        return self.resource.annotations.get(ann.WAITING, "")

    @property
    def is_found(self) -> bool:
        """A held resource stays Ready when its provider can no longer observe it."""
        return bool(self.resource.ready) and not (self.held and self.sync_error)

    @property
    def held_for_now(self) -> bool:
        """Whether its hold may end although its XR and this cluster's role stay as they are."""
        return self.resource.hold in (Hold.UNPROVEN, Hold.UNAPPROVED, Hold.OTHER_NAME)

    @property
    def noted_policies(self) -> list[str] | None:
        """The policies that it gets back after a hold. Only the webhook notes them."""
        return noted_policies({"metadata": {"annotations": dict(self.resource.annotations)}})

    @property
    def only_observes(self) -> bool:
        """Whether its policies keep its provider from changing the cloud."""
        policies = self.resource.policies
        return policies is not None and not policies.may_change

    @property
    def is_left_over(self) -> bool:
        """Of an object whose XR was not read: whether it is being deleted after that XR."""
        return self.deleting and bool(self.key)

    @property
    def status_differs(self) -> bool:
        """Whether its status has another ID. That may be only another spelling."""
        name, read = self.resource.external_name, self.status_id
        return bool(name and read) and name not in read and read not in name

    def reads_another_id(self, key: str, history: Iterable[PastName]) -> bool:
        """Whether its provider goes on reading an earlier ID, as upjet does after a rename."""
        if not self.status_differs:
            return False
        restored = self.resource.stamp(ann.EXTERNAL_NAME_RESTORED)
        was_renamed = 0 < seconds(self.resource.created) < restored - _CLOCK_SKEW_SECONDS
        earlier_ids = (past.external_name for past in history if past.resource == key)
        return was_renamed or self.status_id in earlier_ids


def read_object(body: Manifest, ref: Ref) -> ClusterObject:
    metadata, spec = map_at(body, "metadata"), map_at(body, "spec")
    resource = _with_shared_parts(manifest.read_resource(body))
    key, owner = text_at(metadata, "annotations", ann.RESOURCE_KEY), controller_of(body)
    root = text_at(metadata, "labels", manifest.COMPOSITE) or text_at(owner, "name")
    prefix = text_at(metadata, "generateName")
    status_id = manifest.scalar_text(dig(body, "status", "atProvider", "id"))
    config = read_config_ref(ref, spec) if resource.provided else None
    composed_fields = [
        map_at(entry, "fieldsV1")
        for entry in list_at(metadata, "managedFields")
        if text_at(entry, "manager").startswith(COMPOSED_MANAGER)
    ]
    if key or owner:
        stated_name = _name_in_composition(resource, composed_fields)
    else:
        stated_name = _name_in_git(resource, body)
    hints = [hint for hint in (root, text_at(owner, "uid")) if hint]
    return ClusterObject(
        ref=Ref(_shared(ref.group), resource.kind, ref.namespace, ref.name),
        uid=text_at(metadata, "uid"),
        resource=resource,
        key=_shared(key),
        owner=_shared(Ref.of(owner)) if owner else None,
        owner_uid=_shared(text_at(owner, "uid")),
        root=_shared(root),
        machinery=None if resource.provided or is_builtin(ref.group) else _machinery(body),
        stated_policies=_shared(_stated_policies(resource, composed_fields)),
        stated_name=stated_name,
        name_generated=_is_generated(resource, prefix or f"{root}-"),
        has_generate_name=bool(prefix) and ref.name.startswith(prefix[:LONGEST_PREFIX]),
        live=bool(resource.resource_version or resource.created or resource.ready is not None),
        suspects=suspect_fields(spec, hints) if key or resource.provided else (),
        secrets=secret_uses(body) if resource.provided else (),
        config=config,
        wrapped=read_wrapped(body) if config else None,
        renamed_by_hand=resource.creation_begun and _is_renamed_by_hand(metadata),
        status_id="" if status_id == resource.known_name else status_id,
        paused=text_at(metadata, "annotations", ann.PAUSED) == "true",
        deleting=bool(metadata.get("deletionTimestamp")),
        sync_error=_shared(read_sync_error(body)),
        preview=read_preview(body) if resource.hold else None,
    )


@lru_cache(maxsize=4096)
def _canonical(value: object) -> object:
    return value


def _shared(value: _T) -> _T:
    """Return an equal value that was seen before, so that a fleet holds one copy of it."""
    return cast(_T, _canonical(value))


def _with_shared_parts(resource: Resource) -> Resource:
    return evolve(
        resource,
        api_version=_shared(resource.api_version),
        kind=_shared(resource.kind),
        annotations={_shared(name): value for name, value in resource.annotations.items()},
        policies=_shared(resource.policies),
    )


def _machinery(body: Manifest) -> Machinery:
    place = manifest.machinery(body)
    return Machinery(
        composite=manifest.read_composite(body),
        certain=manifest.is_composite(body) or "resourceRefs" in place,
        children=resources_of(body),
        composition=text_at(place, "compositionRef", "name"),
        revision=text_at(place, "compositionRevisionRef", "name"),
        pinned=place.get("compositionUpdatePolicy") == "Manual",
        health=_shared(read_health(body)),
    )


def _name_in_composition(resource: Resource, composed_fields: list[Manifest]) -> str:
    if ann.EXTERNAL_NAME_RESTORED in resource.annotations:  # Then it is enbr that sends the name.
        return resource.annotations.get(ann.OVERRIDDEN_NAME, "")
    is_sent = any(dig(fields, *manifest.OWNED_NAME) is not None for fields in composed_fields)
    return resource.external_name if is_sent else ""


def _name_in_git(resource: Resource, body: Manifest) -> str:
    """A server-side apply owns the name. A client-side one keeps a copy of what it applied."""
    for entry in list_at(body, "metadata", "managedFields"):
        is_apply = text_at(entry, "operation") == "Apply" and text_at(entry, "manager") != MANAGER
        if is_apply and dig(entry, "fieldsV1", *manifest.OWNED_NAME) is not None:
            return resource.external_name
    return text_at(last_applied(body), "metadata", "annotations", ann.EXTERNAL_NAME)


def _stated_policies(resource: Resource, composed_fields: list[Manifest]) -> Policies | None:
    policies = resource.policies
    if policies is None:
        return None
    if not composed_fields:
        # Its name was taken into scope, so a policy to delete can only be a default.
        is_stored = resource.annotations.get(ann.STORED_EXTERNAL_NAME) == resource.external_name
        return Policies() if is_stored and says_deletes(policies) else policies
    stated = {name for fields in composed_fields for name in map_at(fields, "f:spec")}
    return Policies(
        policies.deletion if "f:deletionPolicy" in stated else "",
        policies.management if "f:managementPolicies" in stated else None,
    )


def _is_generated(resource: Resource, prefix: str) -> bool:
    """Crossplane 1 sets `generateName` even on a named resource, so the name's form decides."""
    name = resource.name
    if not name or ann.RESOURCE_NAME_RESTORED in resource.annotations:
        return True
    if (match := _GENERATED.fullmatch(name)) is None:
        return False
    was_cut_to_fit = len(name) == _LONGEST_NAME and prefix.startswith(match[1])
    return match[1] == prefix.rstrip("-") or was_cut_to_fit


def _is_renamed_by_hand(metadata: Manifest) -> bool:
    owned = (
        map_at(entry, "fieldsV1", "f:metadata", "f:annotations")
        for entry in list_at(metadata, "managedFields")
        if not text_at(entry, "subresource")
    )
    owners = [each for each in owned if f"f:{ann.EXTERNAL_NAME}" in each]
    return bool(owners) and not any(f"f:{ann.CREATE_SUCCEEDED}" in each for each in owners)


def as_desired(item: ClusterObject) -> Resource:
    """Return what the composition or Git must state, for the object to be as it is."""
    seen = item.resource
    annotations = {name: seen.annotations[name] for name in _STATED if name in seen.annotations}
    if item.stated_name:
        annotations[ann.EXTERNAL_NAME] = item.stated_name

    # A hold covers the object's own policies. Only the webhook notes what they were.
    policies = item.stated_policies
    if item.held and (noted := item.noted_policies) is not None:
        policies = evolve(policies or Policies(), management=tuple(noted))
    is_unnoted = item.held and ann.OWN_POLICIES not in seen.annotations
    is_unstated = policies is not None and policies.management is None

    return Resource(
        seen.api_version,
        seen.kind,
        "" if item.name_generated else seen.name,
        annotations,
        seen.managed,
        seen.provided,
        policies,
        extras=_FOUND_BY_SPEC if seen.extras.found_by_spec else NO_EXTRAS,
        policies_hidden=item.only_observes and (is_unnoted or is_unstated),
    )
