"""What a live XR's conditions say that its objects cannot: that it is stopped, or waiting."""

from attrs import frozen

from enbr_core.cluster.report import problem
from enbr_core.model.finding import UNPROTECTED, Finding, Reason
from enbr_core.model.manifest import Manifest, condition_of, text_at
from enbr_core.model.plan import PROTECTED
from enbr_core.model.wording import shortened

_SHOWN_BYTES = 600
#: A report works these out itself, by its own flags and from the objects as they are now.
_JUDGED_AFRESH = {
    Reason.ANNOTATION_NOT_PRESERVED,
    Reason.APPROVAL_PENDING,
    Reason.CONNECTION_DETAILS_LOST,
    Reason.CREATION_INCOMPLETE,
    Reason.GENERATED_PASSWORD,
    Reason.IDENTITY_UNKNOWN,
    Reason.NOT_ENABLED,
    Reason.NOT_RESTORABLE,
    Reason.NOT_STORED,
    Reason.NO_EXTERNAL_NAME,
    Reason.OUT_OF_SCOPE,
    Reason.PURGING,
    Reason.RESTORE_ONLY,
    Reason.SECRET_TOO_LARGE,
    Reason.STORE_NOT_DURABLE,
}
_HEEDED = {reason.value: reason for reason in UNPROTECTED if reason not in _JUDGED_AFRESH}
#: How the API server reports that enbr's webhook has refused an object.
WEBHOOK_REFUSAL = '.enbr.fn.crossplane.io" denied'
#: How Crossplane reports that a step, of any function, has stopped a pipeline.
_FATAL_RESULT = "returned a fatal result"
_LOOK = "Run `kubectl describe` on the XR, and fix what its conditions and events name."


@frozen
class Health:
    """An XR's conditions."""

    #: The reason of its `ExternalNamesProtected` condition.
    reason: str
    ready: bool
    #: Why it is stopped or waiting, or what the function has found that only it can see.
    trouble: Finding | None


def read_health(xr: Manifest) -> Health:
    own, ready = condition_of(xr, PROTECTED), condition_of(xr, "Ready").get("status") == "True"
    return Health(text_at(own, "reason"), ready, _trouble(own, condition_of(xr, "Synced")))


def read_sync_error(body: Manifest) -> str:
    """Why an object's last reconcile failed. Empty if it did not."""
    synced = condition_of(body, "Synced")
    if synced.get("status") != "False":
        return ""
    return shortened(text_at(synced, "message"), _SHOWN_BYTES) or "It is not Synced."


def _trouble(own: Manifest, synced: Manifest) -> Finding | None:
    if own.get("status") == "False" and (reason := _HEEDED.get(text_at(own, "reason"))):
        said = shortened(text_at(own, "message"), _SHOWN_BYTES)
        return problem(reason, f"Its {PROTECTED} condition is false. {said}".strip(), _LOOK)
    # After a fatal result, Crossplane may leave the function's own condition as it was.
    said = text_at(synced, "message")
    if synced.get("status") == "False" and (_FATAL_RESULT in said or WEBHOOK_REFUSAL in said):
        message = f"Its pipeline is stopped: {shortened(said, _SHOWN_BYTES)}"
        return problem(Reason.XR_STOPPED, message, _LOOK)
    return None
