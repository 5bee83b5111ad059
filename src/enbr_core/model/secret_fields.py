"""Reading which Secrets a spec names, and what a Secret holds."""

from collections.abc import Iterator, Mapping
from itertools import islice

from enbr_core.model.annotations import RESTORED_FOR
from enbr_core.model.manifest import Manifest, list_at, map_at, read_values, text_at
from enbr_core.model.ref import Ref
from enbr_core.model.secrets import CONNECTION, Secret, SecretUse, Value
from enbr_core.model.snapshot import MANAGER
from enbr_core.model.timestamps import seconds

_SWITCH, _REFERENCE = "autogenerate", "secretref"
#: Each reference costs a request to the API server. Real kinds have a few, near the top.
_MAX_REFERENCES, _MAX_DEPTH = 32, 8


def secret_uses(item: Manifest) -> tuple[SecretUse, ...]:
    """Return the Secrets that a managed resource may own, its connection Secret first."""
    spec, home = map_at(item, "spec"), text_at(item, "metadata", "namespace")
    provided = {**map_at(spec, "initProvider"), **map_at(spec, "forProvider")}
    switches = [
        switch.removeprefix(_SWITCH)
        for name, value in provided.items()
        if value is True and (switch := str(name).lower()).startswith(_SWITCH)
    ]
    named = [(CONNECTION, map_at(spec, "writeConnectionSecretToRef"))]
    named += islice(_references(provided, ()), _MAX_REFERENCES)
    uses = []
    for role, reference in named:
        # A namespaced resource reaches no other namespace, whatever its spec says.
        ref = Ref("", "Secret", home or text_at(reference, "namespace"), text_at(reference, "name"))
        key = "" if role == CONNECTION else text_at(reference, "key")
        if ref.name:
            uses.append(SecretUse(role, ref, key, any(s in role.lower() for s in switches)))
    return tuple(uses)


def _references(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, Manifest]]:
    """Yield each field such as `passwordSecretRef` that names one key of a Secret."""
    if len(path) > _MAX_DEPTH:
        return
    if isinstance(value, list):
        # A later API version often turns a list of one into an object, so the role omits a 0.
        for index, each in enumerate(value):
            yield from _references(each, (*path, str(index or "")))
    elif isinstance(value, Mapping):
        name = next((step.lower() for step in reversed(path) if step and not step.isdecimal()), "")
        if name.endswith(_REFERENCE) and name != _REFERENCE and text_at(value, "key"):
            yield ".".join(filter(None, path)), value
            return
        for step, each in value.items():
            if not isinstance(each, str):
                yield from _references(each, (*path, str(step)))


def read_secret(body: Manifest) -> Secret:
    metadata = map_at(body, "metadata")
    owners = [map_at(each) for each in list_at(metadata, "ownerReferences")]
    return Secret(
        uid=text_at(metadata, "uid"),
        version=text_at(metadata, "resourceVersion"),
        type=text_at(body, "type"),
        owners=frozenset(text_at(each, "uid") for each in owners),
        controller=next((text_at(each, "uid") for each in owners if each.get("controller")), ""),
        restored_for=text_at(metadata, "annotations", RESTORED_FOR),
        values={
            key: _value(key, data, metadata) for key, data in read_values(body).items() if data
        },
    )


def _value(key: str, data: bytes, metadata: Manifest) -> Value:
    # A server-side apply of `stringData` changes a value, and leaves its old manager in place.
    writers = [
        entry
        for entry in list_at(metadata, "managedFields")
        for part in ("f:data", "f:stringData")
        if f"f:{key}" in map_at(entry, "fieldsV1", part)
    ]
    managers = {text_at(entry, "manager") for entry in writers}
    written = max((text_at(entry, "time") for entry in writers), key=seconds, default="")
    return Value(data=data, written=written, restored=managers == {MANAGER})
