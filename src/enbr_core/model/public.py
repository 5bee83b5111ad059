"""What the webhook says in public: in a refusal, and in an Event.

Any pod can ask the webhook, and many can read Events. A finding may quote a stored ID, so only its
code is passed on, with these words. The webhook's log and the commands have the rest.
"""

from enbr_core.model.finding import Finding, Reason, note
from enbr_core.model.wording import GIVE_UP_SEALED, purge, set_id, subject

_PURGE = purge("NAME")
_LOOK_IN_CLOUD = (
    f"Look for it in the cloud. If it is there, run {set_id('NAME', to='ID')}. "
    f"If it is not, run {_PURGE}."
)
_STORE_DOWN = "Check the store, and enbr's access to it. This then goes ahead by itself."
_ELSEWHERE = "`enbr status` and the webhook's log give the cause and the way out."

#: What enbr has done, and is worth an Event.
DONE = {
    Reason.RESTORED: "It has got its name back from the store.",
    Reason.SECRET_RESTORED: "Its Secret has got its values back from the store.",
    Reason.HELD: "It is held at managementPolicies [Observe]. The annotation "
    "fn.crossplane.io/held says why.",
    Reason.RELEASED: "It is no longer held, and has its own management policies again.",
    Reason.NAME_REPLACED: "Its new external name has replaced the stored one. If that is a "
    "duplicate, `enbr show KEY` has the earlier one.",
}

_STOPS = {
    Reason.STORE_UNAVAILABLE: f"The store or the Lease cannot be read. {_STORE_DOWN}",
    Reason.BACKUP_FAILED: f"enbr cannot write to the store. {_STORE_DOWN}",
    Reason.CLUSTER_UNAVAILABLE: "A request of the webhook to the API server has failed. Its log "
    "says which.",
    Reason.UNREGISTERED: "No control plane is active. Check the cluster id and the store, and "
    "run `enbr activate`.",
    Reason.RESTORE_INCOMPLETE: "It would be created, and this control plane is a standby or has "
    "restore-only on. Run `enbr audit`.",
    Reason.CREATION_BEGUN: f"Its creation began earlier, and no ID was stored. {_LOOK_IN_CLOUD}",
    Reason.CREATION_INCOMPLETE: "enbr allowed an earlier attempt, and the object does not show "
    f"how that ended. If this lasts for over a minute, it may exist. {_LOOK_IN_CLOUD}",
    Reason.DEAD_ID: "Its provider has never found the restored ID. Check the account and the "
    f"region. If the cloud resource is gone for good, run {_PURGE}.",
    Reason.NAME_OUTDATED: "The store has an ID that the object lacks. If it does not get that "
    f"within a minute, run {set_id('NAME')}.",
    Reason.NAME_OVERRIDDEN: "It states another external name than the stored one. Leave the name "
    "out of its manifest or, if the stored one is of no more use, run " + _PURGE + ".",
    Reason.DELETED_BEFORE: "An earlier object had a policy to delete, so the stored ID may be "
    "dead. Annotate it or its XR with fn.crossplane.io/on-recreate: create, or adopt.",
    Reason.STILL_DELETING: "An earlier object is being deleted, and takes the stored ID with it. "
    "This goes ahead by itself once that is gone.",
    Reason.OWNER_UNVERIFIED: "It is marked as composed, but no XR lists it, or Crossplane has not "
    "made it. If it is meant to stand alone, remove its owner reference and "
    "crossplane.io/composition-resource-name.",
    Reason.CANNOT_HOLD: "It must be held, but its kind has no managementPolicies. Upgrade its "
    "provider, or add the kind to recreatable.",
    Reason.SEAL_BROKEN: "Its sealed Secrets do not open. Give the chart the sealing key that the "
    f"earlier cluster had. {GIVE_UP_SEALED}",
    Reason.SECRET_NOT_SEALED: "Its Secrets cannot be read or opened. Check that the sealing key's "
    "Secret exists, or that KMS answers. The webhook's log has the cause.",
    Reason.SECRET_TAKEN: "Something else owns its connection Secret, so the sealed values cannot "
    "come back. Wait until that Secret is gone, or name another one.",
    Reason.SECRET_NOT_RESTORED: "The webhook could not write its Secret. Check that the Secret's "
    "namespace exists. This then goes ahead by itself.",
    Reason.GENERATED_PASSWORD: "Its password Secret is missing, and its provider would generate a "
    "password that the cloud resource does not have. Create that Secret. To have a new password, "
    "annotate the resource with fn.crossplane.io/accept: GeneratedPassword.",
    Reason.OBJECT_CHANGED: "The object has changed since this request was made. Try again.",
    Reason.STEP_PENDING: "It was composed without the step protect-names, which restores its "
    "generated name. Crossplane tries again once the Function enbr is healthy.",
    Reason.WAITING: "The webhook has yet to check it against the store.",
}


def in_public(reason: Reason) -> str:
    return DONE.get(reason) or _STOPS.get(reason, _ELSEWHERE)


def waiting(key: str, code: str) -> Finding:
    """Explain the annotation `waiting` of an object that the webhook has paused."""
    reason = next((each for each in Reason if each == code), Reason.WAITING)
    message = f"{subject(key)} is paused by the webhook."
    if reason is Reason.WAITING:
        return note(reason, message, key, remedy="If it stays so, read the webhook's log.")
    why = _STOPS.get(reason, "The webhook's log gives the cause and the way out.")
    return note(Reason.WAITING, f"{message} The reason is {reason}.", key, remedy=why)
