"""A new object waits, paused, until `visit` has checked it against the store.

So a creation needs no store, no answer reveals an ID, and a standby refuses nothing that Git
applies. One refusal would keep a whole Flux Kustomization out.

    the new object is                                          it is admitted
    ---------------------------------------------------------  --------------
    held by the function, and names no Secret                  as it is
    a nested XR that the function has named, or a bound claim  as it is
    any other managed resource, nested XR or claim             paused
"""

import json

from enbr_core.admission.calls import AdmissionResult, KindInfo, Routine, WebhookConfig, describe
from enbr_core.admission.change import MANAGER, Change, annotation, managers_of
from enbr_core.admission.claims import is_bound
from enbr_core.admission.held import is_held_by_function
from enbr_core.admission.owners import locate
from enbr_core.admission.review import Review
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Reason, fatal
from enbr_core.model.manifest import Manifest, controller_of, read_resource, text_at
from enbr_core.model.secret_fields import secret_uses
from enbr_core.settings.validate import Scope

#: The value of `waiting` until there is a code to give.
_NEW = "New"
_NOT_FROM_CROSSPLANE = fatal(
    Reason.OWNER_UNVERIFIED,
    "Its XR has resources outside this namespace too, so only Crossplane may create it. If this "
    "request is Crossplane's, name its namespace in the webhook's --crossplane-namespace.",
)


def admit(review: Review, config: WebhookConfig) -> Routine[AdmissionResult]:
    item, kind = review.item, (yield from describe(review.ref))
    is_composed = bool(controller_of(item) and annotation(item, ann.RESOURCE_KEY))
    is_from_crossplane = config.is_crossplane(review.user)
    # Git applies no such object. A tenant who did could choose its key, and get another's ID.
    is_from_tenant = is_composed and review.ref.namespace and not is_from_crossplane
    if is_from_tenant and (yield from locate(item, kind, config)).shared:
        return AdmissionResult((_NOT_FROM_CROSSPLANE,))

    change = _marks(item) if is_composed and kind.managed and is_from_crossplane else Change()
    if _must_wait(item, kind, is_from_crossplane=is_from_crossplane):
        change |= Change({ann.PAUSED: "true", ann.WAITING: _NEW})
    return AdmissionResult(change=change.beyond(item))


def _must_wait(item: Manifest, kind: KindInfo, *, is_from_crossplane: bool) -> bool:
    if kind.managed:
        # Even a held resource's provider generates a password, and publishes what it can read.
        return not (is_from_crossplane and is_held_by_function(item)) or bool(secret_uses(item))
    if kind.claim:
        return not is_bound(item)
    is_nested = kind.composite and bool(controller_of(item))
    return is_nested and not (read_resource(item).tracked or annotation(item, ann.PREVIOUS_KEY))


def _marks(item: Manifest) -> Change:
    """A step with a narrower scope must keep its name, and its entry must outlast its XR."""
    owner = {n: text_at(controller_of(item), n) for n in ("apiVersion", "kind", "name", "uid")}
    last_owner = json.dumps(owner, separators=(",", ":"))
    return Change({ann.BACKUP_SCOPE: Scope.ALL.value, ann.LAST_OWNER: last_owner})


def is_waiting(item: Manifest) -> bool:
    return bool(annotation(item, ann.WAITING))


def keep_waiting(review: Review, config: WebhookConfig) -> AdmissionResult:
    """Answer an update. Only the webhook begins or ends a wait."""
    old = review.old
    kept = [ann.WAITING]
    if is_waiting(old):
        kept += [ann.PAUSED]
    # Its key chooses the ID that it gets. Removing the key makes it stand alone.
    if is_waiting(old) and annotation(review.item, ann.RESOURCE_KEY):
        kept += [] if config.is_crossplane(review.user) else [ann.RESOURCE_KEY]
    change = Change({name: annotation(old, name) or None for name in kept})
    return AdmissionResult(change=change.beyond(review.item))


def going_ahead(item: Manifest) -> Change:
    """End the wait. A pause that the manifest asks for stays."""
    is_users = any(each.get("manager") != MANAGER for each in managers_of(item, ann.PAUSED))
    return Change({ann.WAITING: None} if is_users else {ann.WAITING: None, ann.PAUSED: None})
