"""Reading the Secrets that an object names, and writing what `planner.sealing` puts back."""

import base64
from collections.abc import Mapping

from enbr_core.admission.calls import ReadSecret, Routine, WriteSecret
from enbr_core.admission.change import annotation, uid_of
from enbr_core.admission.owned_resource import OwnedResource, is_deleting
from enbr_core.errors import ConflictError, EnbrError
from enbr_core.model.annotations import RESTORED_FOR, WAITING
from enbr_core.model.finding import Finding, Reason, fatal, normal
from enbr_core.model.manifest import Manifest
from enbr_core.model.plan import Edit
from enbr_core.model.ref import Ref
from enbr_core.model.secret_fields import read_secret, secret_uses
from enbr_core.model.secrets import (
    CONNECTION,
    CONNECTION_TYPE,
    PASSWORD,
    LiveSecrets,
    Secret,
    SecretUse,
)
from enbr_core.model.wording import listed


def read_secrets(owned: OwnedResource) -> Routine[LiveSecrets | None]:
    """Return None for an object whose Secrets are left alone. A failure raises."""
    item = owned.item
    if owned.nested or owned.stray or is_deleting(item) or not owned.settings.enabled:
        return None
    found: dict[SecretUse, Secret | None] = {}
    for use in (each for each in secret_uses(item) if each.ref.namespace):
        # Without sealing, the webhook may read no Secret.
        body: Manifest | None = (yield ReadSecret(use.ref)) if owned.settings.seals else None
        found[use] = read_secret(body) if body else None
    # While an object waits, only Crossplane can change its name in the composition.
    is_vouched_for = not owned.shared or bool(annotation(item, WAITING))
    return LiveSecrets(uid_of(item), found, is_vouched_for)


def put_back(item: Manifest, secrets: LiveSecrets | None, edit: Edit) -> Routine[list[Finding]]:
    """Write an edit's values. A failure is fatal, and worth another try."""
    findings, written = [], set[Ref]()
    for use, secret in secrets.found.items() if secrets else ():
        if not (values := edit.secrets.get(use.role)):
            continue
        # If the spec now names one of the other keys, the password takes its place.
        data = {use.key_of(name): values[name] for name in sorted(values, key=PASSWORD.__eq__)}
        try:
            if use.ref in written:  # Two roles share it, and the first has just changed it.
                body: Manifest | None = yield ReadSecret(use.ref)
                secret = read_secret(body) if body else None
                if not (secret and secret.is_owned_by(uid_of(item))):
                    raise ConflictError("It has changed.")
            yield WriteSecret(use.ref, _manifest(item, use, secret, data), exists=bool(secret))
        except EnbrError as error:
            return [fatal(Reason.SECRET_NOT_RESTORED, f"Could not write {use.ref}. {error}")]
        written.add(use.ref)
        findings.append(normal(Reason.SECRET_RESTORED, f"Restored {listed(data)} of {use.ref}."))
    return findings


def _manifest(
    item: Manifest, use: SecretUse, secret: Secret | None, values: Mapping[str, bytes]
) -> Manifest:
    """A patch that fails if the Secret has changed, or a new Secret like its provider's."""
    data = {key: base64.b64encode(value).decode() for key, value in values.items()}
    marked = {"annotations": {RESTORED_FOR: uid_of(item)}}
    if secret:
        return {"metadata": {"resourceVersion": secret.version, **marked}, "data": data}
    is_connection = use.role == CONNECTION
    owner = {name: item[name] for name in ("apiVersion", "kind")}
    owner |= {"name": Ref.of(item).name, "uid": uid_of(item), "controller": is_connection}
    return {
        "metadata": {"name": use.ref.name, "ownerReferences": [owner], **marked},
        "type": CONNECTION_TYPE if is_connection else "Opaque",
        "data": data,
    }
