"""A change to one object, as a patch for the API server."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from attrs import frozen

from enbr_core.model import annotations as ann
from enbr_core.model.manifest import Manifest, dig, list_at, map_at, text_at
from enbr_core.model.snapshot import MANAGER as MANAGER
from enbr_core.model.snapshot import NOTHING

#: The one with which `enbr release` makes a restored name stay.
RELEASE_MANAGER = "enbr-release"
#: Where an entry of `managedFields` lists the annotations that it owns.
_ANNOTATIONS = ("fieldsV1", "f:metadata", "f:annotations")
#: The API server compares a tested value as JSON text, and spells these otherwise than Python.
_UNTESTABLE = re.compile(r"[<>&]|[^ -~\n\t]")
_DECISIVE = ann.READ | {ann.PAUSED, ann.RESOURCE_KEY}


@frozen
class Change:
    """All else about the object stays as it is."""

    #: None removes an annotation.
    annotations: Mapping[str, str | None] = NOTHING
    #: Fields of the spec.
    spec: Manifest = NOTHING

    def __or__(self, other: "Change") -> "Change":
        return Change({**self.annotations, **other.annotations}, {**self.spec, **other.spec})

    def __bool__(self) -> bool:
        return bool(self.annotations or self.spec)

    def beyond(self, item: Manifest) -> "Change":
        """Leave out what is true of `item` already."""
        have, spec = annotations_of(item), map_at(item, "spec")
        return Change(
            {name: value for name, value in self.annotations.items() if have.get(name) != value},
            {name: value for name, value in self.spec.items() if spec.get(name) != value},
        )


def annotations_of(item: Manifest) -> Manifest:
    return map_at(item, "metadata", "annotations")


def annotation(item: Manifest, name: str) -> str:
    return text_at(item, "metadata", "annotations", name)


def uid_of(item: Manifest | None) -> str:
    return text_at(item, "metadata", "uid")


def version_of(item: Manifest | None) -> str:
    return text_at(item, "metadata", "resourceVersion")


def conditional_patch(item: Manifest, change: Change) -> list[Manifest]:
    """A JSON patch that fails if anything has changed that the decision went by.

    It names the resourceVersion only if it must. Crossplane and a provider can fight over a list in
    the spec, and such a patch would then lose every time.
    """
    have, operations = annotations_of(item), _operations(item, change)
    read: list[tuple[str, ...]] = [("metadata", "uid"), ("metadata", "deletionTimestamp")]
    read += [("spec", name) for name in sorted({"managementPolicies", *change.spec})]
    untestable = {name for name, value in have.items() if _UNTESTABLE.search(text_at(value))}
    if not untestable:
        read.append(("metadata", "annotations"))
    elif not untestable.isdisjoint({*_DECISIVE, *change.annotations}):
        read.append(("metadata", "resourceVersion"))
    else:  # Such as a description. It is neither tested nor sent, so a change to it is not lost.
        names = {*_DECISIVE, *change.annotations, *have} - untestable
        read += [("metadata", "annotations", name) for name in sorted(names)]
        operations = _single_operations(change.beyond(item))
    tests = [{"op": "test", "path": _pointer(*at), "value": dig(item, *at)} for at in read]
    return [*tests, *operations]


def _single_operations(change: Change) -> Iterator[Manifest]:
    yield from _operations({}, Change(spec=change.spec))
    for name, value in change.annotations.items():
        path = _pointer("metadata", "annotations", name)
        yield {"op": "remove", "path": path} if value is None else _add(path, value)


def _pointer(*steps: str) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def json_patch(item: Manifest, change: Change, now: str) -> Iterator[Manifest]:
    """The patch with which a mutating webhook answers."""
    yield from _operations(item, change)
    managers = list_at(item, "metadata", "managedFields")
    # A requester whose `paused: "false"` is overruled must not pass for one that wants a pause.
    others = (
        [_disowning(e, ann.PAUSED) for e in managers]
        if ann.PAUSED in change.annotations
        else managers
    )
    if (owning := _owning(others, item, change, now)) != managers:
        yield _add("/metadata/managedFields", owning)


def _operations(item: Manifest, change: Change) -> Iterator[Manifest]:
    for name, value in change.spec.items():
        yield _add(f"/spec/{name}", value)
    if change.annotations:
        yield _add("/metadata/annotations", annotations_of(changed(item, change)))


def changed(item: Manifest, change: Change) -> Manifest:
    """Return the object as it is after the change."""
    merged = {**annotations_of(item), **change.annotations}
    annotations = {name: value for name, value in merged.items() if value is not None}
    metadata = {**map_at(item, "metadata"), "annotations": annotations}
    return {**item, "metadata": metadata, "spec": {**map_at(item, "spec"), **change.spec}}


def managers_of(item: Manifest, name: str) -> list[Manifest]:
    """The entries of `managedFields` that own an annotation."""
    entries = list_at(item, "metadata", "managedFields")
    return [entry for entry in entries if dig(entry, *_ANNOTATIONS, f"f:{name}") is not None]


def ownership_patch(item: Manifest, old: Manifest, now: str) -> Iterator[Manifest]:
    """Undo what a patch of the webhook's own does to the field managers.

    Git or Crossplane must go on owning the management policies. Otherwise its next apply would
    conflict, or could not remove them.
    """
    names = annotations_of(old).keys() | annotations_of(item).keys()
    change = Change({name: annotations_of(item).get(name) for name in names}).beyond(old)
    if managers := list_at(old, "metadata", "managedFields"):
        yield _add("/metadata/managedFields", _owning(managers, item, change, now))


def _owning(managers: list[Any], item: Manifest, change: Change, now: str) -> list[Any]:
    """Return the field managers with ours owning the annotations that `change` sets."""
    ours = [entry for entry in managers if text_at(entry, "manager") == MANAGER]
    owned = {name for entry in ours for name in map_at(entry, *_ANNOTATIONS)} - {"."}
    wanted = owned | {f"f:{name}" for name in change.annotations}
    wanted -= {f"f:{name}" for name, value in change.annotations.items() if value is None}
    if not annotation(changed(item, change), ann.WAITING):  # Any later pause is the user's alone.
        wanted.discard(f"f:{ann.PAUSED}")
    # An object with no managers at all is taken over whole by its first apply.
    if wanted == owned or not managers:
        return managers
    fields: Manifest = {name: {} for name in (".", *sorted(wanted))}
    entry = {
        "manager": MANAGER,
        "operation": "Update",
        "apiVersion": dig(item, "apiVersion"),
        "time": now,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:metadata": {"f:annotations": fields}},
    }
    return [*(each for each in managers if each not in ours), *([entry] if wanted else [])]


def _disowning(entry: Manifest, name: str) -> Manifest:
    entry = deepcopy(entry)
    if dig(entry, *_ANNOTATIONS, f"f:{name}") is not None:
        del dig(entry, *_ANNOTATIONS)[f"f:{name}"]
    return entry


def _add(path: str, value: object) -> Manifest:
    return {"op": "add", "path": path, "value": value}
