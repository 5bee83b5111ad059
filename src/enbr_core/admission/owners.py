"""Finding an object's XR, and those above it.

Whoever writes an object can give it any owner reference, label or annotation. So an owner is read
from the API server, and counts only if it has the UID given and lists the object as its own. Its
record key then comes from the owner as read, never from the object.
"""

from attrs import evolve

from enbr_core.admission.calls import (
    MAX_LEVELS,
    Describe,
    KindInfo,
    ReadObject,
    Routine,
    WebhookConfig,
    with_store,
)
from enbr_core.admission.change import annotation
from enbr_core.admission.owned_resource import (
    OwnedResource,
    as_standalone,
    as_stray,
    only_looking,
    with_handed_down,
)
from enbr_core.admission.siblings import Siblings
from enbr_core.calls import Get, Steps
from enbr_core.errors import EnbrError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Severity
from enbr_core.model.key import try_key
from enbr_core.model.manifest import Manifest, controller_of, read_composite, text_at
from enbr_core.model.ref import Ref
from enbr_core.model.timestamps import seconds
from enbr_core.planner.reconcile import preview_with_draft

_NO_OWNER = (
    f"It has the annotation {ann.RESOURCE_KEY}, but no XR controls it. If it is meant to stand "
    "alone, remove that annotation."
)


class UnverifiedError(Exception):
    """An object says that an XR composes it, and the cluster does not bear that out."""


def read_owner(item: Manifest) -> Routine[Manifest | None]:
    """Read the XR that has the name of an object's controller. It may be a later one."""
    reference = controller_of(item)
    ref = Ref.of(reference)._replace(namespace=Ref.of(item).namespace)
    kind: KindInfo | None = (yield Describe(ref.group, ref.kind)) if ref.name else None
    if kind is None or not kind.composite:
        return None
    ref = ref if kind.namespaced else ref._replace(namespace="")
    owner: Manifest | None = yield ReadObject(ref, text_at(reference, "apiVersion"))
    return owner


def is_controlled_by(item: Manifest, owner: Manifest | None) -> bool:
    uid = text_at(owner, "metadata", "uid")
    return bool(uid) and uid == text_at(controller_of(item), "uid")


def locate(item: Manifest, kind: KindInfo, config: WebhookConfig) -> Routine[OwnedResource]:
    """Find where a managed resource belongs: in its XR, by itself, or as a stray."""
    try:
        owned = yield from locate_composed(item, config)
    except UnverifiedError as error:
        return as_stray(item, kind, config, str(error))
    if owned is not None and owned.key:
        return owned
    if annotation(item, ann.RESOURCE_KEY):
        return as_stray(item, kind, config, _NO_OWNER)
    alone = as_standalone(item, kind, config, owned.settings if owned else None)
    return evolve(alone, anonymous=owned is not None)


def locate_composed(
    item: Manifest, config: WebhookConfig, *, nested: bool = False, levels: int = MAX_LEVELS
) -> Routine[OwnedResource | None]:
    """Find an object in its XR. Return None if it does not say that it has one."""
    key, ref = annotation(item, ann.RESOURCE_KEY), Ref.of(item)
    if not controller_of(item):
        return None
    owner = yield from read_owner(item)
    siblings = config.siblings.of(owner or {}, config.now)
    if not (owner and is_controlled_by(item, owner) and ref in siblings.listed and levels):
        if not key:
            return None
        raise UnverifiedError(
            f"{ref} says that {Ref.of(controller_of(item))} composes it, but there is no such XR "
            "with that UID that lists it among its resources. If the XR was just deleted, there is "
            f"nothing to do. Otherwise remove the owner reference and {ann.RESOURCE_KEY}."
        )
    parent = yield from locate_composed(owner, config, nested=True, levels=levels - 1)
    xr = read_composite(owner)
    xr = with_handed_down(xr, parent.settings) if parent else xr
    if is_shared := bool(siblings.outside(ref)):
        yield from _check_key_is_free(item, siblings, seconds(config.now))
    return OwnedResource(
        # The function knows a nested XR under the version in which its parent lists it.
        item={**item, "apiVersion": siblings.listed[ref]} if nested else item,
        key=key,
        xr=xr,
        settings=config.settings(xr),
        others=siblings.others(ref),
        parent=parent,
        nested=nested,
        shared=is_shared,
    )


def _check_key_is_free(item: Manifest, siblings: Siblings, now: float) -> Routine[None]:
    """A tenant can edit its resource's key, to that of one which the XR has somewhere else."""
    key, own = annotation(item, ann.RESOURCE_KEY), Ref.of(item)
    # Visits that run at once each take another order, or all would read the same ones.
    for ref in sorted(siblings.outside(own) if key else (), key=lambda each: hash((own, each))):
        # Crossplane never changes a key, so the one that was read first is that resource's own.
        if siblings.keys.get(ref, key) != key:
            continue
        # Crossplane is still applying one after another, and a waiting object's key is locked.
        if annotation(item, ann.WAITING) and now - siblings.missing.get(ref, 0) <= 1:
            continue
        # The webhook may read only Crossplane's kinds, and no other has a name to take.
        kind: KindInfo | None = yield Describe(ref.group, ref.kind)
        if not (kind and (kind.managed or kind.composite)):
            continue
        if (other := (yield ReadObject(ref))) is None:
            siblings.missing[ref] = now
        elif other_key := annotation(other, ann.RESOURCE_KEY):
            siblings.keys[ref] = other_key
        if annotation(other or {}, ann.RESOURCE_KEY) == key:
            raise UnverifiedError(
                f"{Ref.of(item)} has the same {ann.RESOURCE_KEY} as a resource of its XR outside "
                "its namespace. Set the one that was edited back."
            )


def with_previous_key(
    owned: OwnedResource, now: str
) -> Routine[tuple[OwnedResource, list[Finding]]]:
    """Ask a nested XR's parent where its record was, if it was not told when it was created.

    Also return what keeps the parent from saying.
    """
    parent, settings = owned.parent, owned.settings
    if not (parent and parent.key and settings.enabled) or settings.previous_key:
        return owned, []
    if settings.problems or (yield from with_store(_is_answered(owned.record_key), settings)):
        return owned, []
    parent, blockers = yield from with_previous_key(parent, now)
    steps = preview_with_draft(parent.arriving(), only_looking(parent.settings), now)
    plan, draft = yield from with_store(steps, parent.settings)
    if draft is None or draft.found.blocked:
        blockers += [each for each in plan.findings if each.severity is Severity.FATAL]
    told = plan.edits[parent.key].annotations if parent.key in plan.edits else {}
    key = try_key(told.get(ann.PREVIOUS_KEY, ""))
    xr = evolve(owned.xr, annotations={**owned.xr.annotations, "previous-key": str(key or "")})
    return evolve(owned, xr=xr, settings=evolve(settings, previous_key=key)), blockers


def _is_answered(key: str) -> Steps[bool]:
    """Whether an XR has a record of its own. If the store fails, its parent is asked as well."""
    try:
        return (yield Get(key)) is not None
    except EnbrError:
        return False
