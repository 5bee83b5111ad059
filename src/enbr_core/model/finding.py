"""Findings: all that enbr has to say, each under a stable reason code."""

from collections.abc import Collection
from enum import IntEnum, StrEnum

from attrs import Factory, evolve, field, frozen

from enbr_core.model.wording import shortened

_MESSAGE_BYTES = 1500


class Severity(IntEnum):
    """How loudly a finding is reported. `Finding.unsafe` says whether it fails a check."""

    #: Never a Kubernetes event.
    NOTE = 0
    NORMAL = 1
    WARNING = 2
    #: Stops the pipeline. On a settled XR it is lowered to a warning.
    FATAL = 3


class Effect(StrEnum):
    """What a reason code means for safety."""

    #: enbr cannot do its job, or has stopped or held something. It cannot be accepted.
    TROUBLE = "trouble"
    #: A rebuild would go wrong, or might. The user can accept that with `fn.crossplane.io/accept`.
    RISK = "risk"
    #: A change to the store. It is said once, and only if the write has landed.
    CHANGE = "change"
    INFO = "info"


_TROUBLE, _RISK, _CHANGE, _INFO = Effect


class Reason(StrEnum):
    """The one list of codes. Of several that are unsafe, an XR's condition shows the first.

    `make reference` copies the comments below into docs/reference.md.
    """

    effect: Effect

    def __new__(cls, code: str, effect: Effect = _INFO) -> "Reason":
        member = str.__new__(cls, code)
        member._value_, member.effect = code, effect
        return member

    # The settings and the store
    #: enbr has a bug. Report it, with the log.
    INTERNAL_ERROR = "InternalError", _TROUBLE
    #: A setting, an input field or a credential is not valid. Correct what the message names.
    INVALID_SETTINGS = "InvalidSettings", _TROUBLE
    #: A hook found another value than it sets, so nothing is stored or restored. Set `overwrite`.
    HOOK_FAILED = "HookFailed", _TROUBLE
    #: The store does not answer, does not exist or denies access. Check its URL and enbr's role.
    STORE_UNAVAILABLE = "StoreUnavailable", _TROUBLE
    #: No control plane is active for this cluster id. If the id is right, run `enbr activate`.
    UNREGISTERED = "Unregistered", _TROUBLE
    #: The record cannot be read. Import an export with `--overwrite`.
    RECORD_CORRUPT = "RecordCorrupt", _TROUBLE
    #: A later release wrote the record. Upgrade enbr.
    NEWER_FORMAT = "NewerFormat", _TROUBLE
    #: enbr can read the store, but cannot write to it. Allow it to.
    BACKUP_FAILED = "BackupFailed", _TROUBLE
    #: The record is larger than the store allows. Run `enbr prune`, or use a bucket.
    RECORD_TOO_LARGE = "RecordTooLarge", _TROUBLE

    # Finding an XR's record
    #: `restore-from` or an override names another namespace. List that in `allowedNamespaces`.
    SOURCE_OUT_OF_REACH = "SourceOutOfReach", _TROUBLE
    #: `restore-from` or an override names a record that does not exist. Find it with `enbr list`.
    SOURCE_MISSING = "SourceMissing", _TROUBLE
    #: `restore-from` names other IDs than the XR's own record has. Remove the annotation.
    SOURCE_IGNORED = "SourceIgnored", _TROUBLE
    #: The XR's alias points to a record that is gone. Import an export, or purge the alias.
    RECORD_MISSING = "RecordMissing", _TROUBLE
    #: Several records could be this XR's. Choose one with `restore-from`.
    AMBIGUOUS_RECORDS = "AmbiguousRecords", _TROUBLE
    #: No cluster id is set, so what enbr found may be another cluster's. Set one, even `default`.
    CLUSTER_ID_REQUIRED = "ClusterIdRequired", _TROUBLE
    #: Another XR uses the same record. Give each cluster its own cluster id.
    SECOND_OWNER = "SecondOwner", _TROUBLE
    #: A nested XR has had another name, and the record under that name has IDs that its own lacks.
    #: Nothing of it is created until you give it those with `enbr set-id`.
    RECORD_BEHIND = "RecordBehind", _TROUBLE

    # Stops and holds
    #: An earlier XR here probably took its cloud resources with it. Set `on-recreate`.
    DELETED_BEFORE = "DeletedBefore", _TROUBLE
    #: An earlier object is being deleted, and takes the stored ID with it. Wait.
    STILL_DELETING = "StillDeleting", _TROUBLE
    #: Something else owns the connection Secret that the sealed values are for. Name another.
    SECRET_TAKEN = "SecretTaken", _TROUBLE
    #: The API server did not let the webhook write a Secret. Check that its namespace exists.
    SECRET_NOT_RESTORED = "SecretNotRestored", _TROUBLE
    #: The XR's CompositionRevision has not got the step yet. Wait until the Function is healthy.
    STEP_PENDING = "StepPending", _TROUBLE
    #: The resource is marked as composed, but no XR lists it, so it is not created or backed up.
    OWNER_UNVERIFIED = "OwnerUnverified", _TROUBLE
    #: The webhook could not read or patch an object. Check the API server and the webhook's RBAC.
    CLUSTER_UNAVAILABLE = "ClusterUnavailable", _TROUBLE
    #: The resource must be held, but its kind has no `managementPolicies`. Upgrade the provider.
    CANNOT_HOLD = "CannotHold", _TROUBLE
    #: `enbr move` gave the resource to another XR. Take it out of this XR's composition.
    ENTRY_MOVED = "EntryMoved", _TROUBLE
    #: The stored ID belongs to another kind. Give the resource a new name in the composition.
    KIND_MISMATCH = "KindMismatch", _TROUBLE
    #: Renaming it in the composition would delete the cloud resource. Make it orphan first.
    RENAME_UNSAFE = "RenameUnsafe", _TROUBLE
    #: The search for AWS tags failed. Allow `tag:GetResources`.
    TAG_SEARCH_FAILED = "TagSearchFailed", _TROUBLE
    #: The AWS tags match several resources, or give no ID. Correct the tags of the listed ARNs.
    TAGS_AMBIGUOUS = "TagsAmbiguous", _TROUBLE
    #: On a standby or under restore-only, a resource has no stored name and so is not created.
    RESTORE_INCOMPLETE = "RestoreIncomplete", _TROUBLE
    #: enbr is off for this XR. Set `enabled: true`.
    NOT_ENABLED = "NotEnabled", _RISK
    #: The XR has `purge-external-store`, so nothing is stored. Remove the annotation.
    PURGING = "Purging", _RISK
    #: The store is in memory. Use another.
    STORE_NOT_DURABLE = "StoreNotDurable", _RISK
    #: Restore-only keeps names out of the store. Lift it when the recovery is over.
    RESTORE_ONLY = "RestoreOnly", _TROUBLE
    #: The resource is held until its provider finds the stored ID.
    ADOPTION_PENDING = "AdoptionPending", _TROUBLE
    #: The resource shows an older ID than the store has. Run `enbr set-id`.
    NAME_OUTDATED = "NameOutdated", _TROUBLE
    #: A resource that is not Ready shows another ID, so the stored one stays. Repair the resource.
    NAME_UNCONFIRMED = "NameUnconfirmed", _TROUBLE
    #: A provider began to create the resource, and no ID was stored. Look for it in the cloud.
    CREATION_BEGUN = "CreationBegun", _TROUBLE
    #: The provider finds nothing under the restored ID. Check its account and region.
    DEAD_ID = "DeadId", _TROUBLE
    #: The object is new, and is paused until the webhook has checked it against the store.
    WAITING = "Waiting", _TROUBLE
    #: The object changed while the webhook checked its creation. Its provider tries again.
    OBJECT_CHANGED = "ObjectChanged", _TROUBLE
    #: The resource is still held, although the reason is gone. See why its XR does not reconcile.
    HOLD_OUTLIVED = "HoldOutlived", _TROUBLE

    # What a rebuild would do to one resource
    #: Git or the composition states another name than the stored one. State the one that is in use.
    NAME_OVERRIDDEN = "NameOverridden", _RISK
    #: A resource is new, and the record has an unused entry of its kind. It may have been renamed.
    UNUSED_ENTRY = "UnusedEntry", _RISK
    #: enbr may not search for the Go function's record of this claim. Allow `dynamodb:Query`.
    LISTING_DENIED = "ListingDenied", _RISK
    #: An AWS resource of this kind and name is tagged for another XR. Check the cluster id.
    TAGGED_BY_ANOTHER = "TaggedByAnother", _RISK
    #: The ID is restored to the same kind in another API group. Check that its provider takes it.
    GROUP_CHANGED = "GroupChanged", _RISK
    #: The controller keeps the ID only in the object's status, so a rebuild creates another.
    NOT_RESTORABLE = "NotRestorable", _RISK
    #: The external name is made from the XR's UID or generated name. Set `nameConflict: stored`.
    VOLATILE_NAME = "VolatileName", _RISK
    #: The provider needs another annotation to adopt it. List that in `preserve-annotations`.
    ANNOTATION_NOT_PRESERVED = "AnnotationNotPreserved", _RISK
    #: The backup scope leaves this external name out. Set `backupScope: all`.
    OUT_OF_SCOPE = "OutOfScope", _RISK
    #: The provider has not saved how a creation ended. If that lasts, look for it in the cloud.
    CREATION_INCOMPLETE = "CreationIncomplete", _RISK
    #: The resource has no external name yet. If none comes, add `LateInitialize` to its policies.
    NO_EXTERNAL_NAME = "NoExternalName", _RISK
    #: enbr cannot tell what a rebuild does to this kind. If it is harmless, list it in
    #: `recreatable`.
    IDENTITY_UNKNOWN = "IdentityUnknown", _RISK
    #: There is no store, and AWS tags cannot find this resource. Add a store.
    NOT_TAGGED = "NotTagged", _RISK
    #: A sealed value cannot be decrypted. Add the key that sealed it.
    SEAL_BROKEN = "SealBroken", _RISK
    #: A Secret's values are not stored. The message says why.
    SECRET_NOT_SEALED = "SecretNotSealed", _RISK
    #: This control plane is a standby. Once `enbr audit` is clean, run `enbr activate --take-over`.
    STANDBY = "Standby", _TROUBLE
    #: The store has no name for the resource, or another one. Run `enbr backup`.
    NOT_STORED = "NotStored", _RISK
    #: The resource is held until you approve its adoption. Run `enbr adopt FILE --approve`.
    APPROVAL_PENDING = "ApprovalPending", _TROUBLE
    #: A Secret does not fit into its record. Use a bucket as the store.
    SECRET_TOO_LARGE = "SecretTooLarge", _RISK
    #: A provider would generate a new password, or has. Turn sealing on, or restore its Secret.
    GENERATED_PASSWORD = "GeneratedPassword", _RISK
    #: A connection Secret would lose a value, or has. Turn sealing on, or replace the credential.
    CONNECTION_DETAILS_LOST = "ConnectionDetailsLost", _RISK

    # What only a command sees, because it reads the whole cluster
    #: The XR's claim is bound to another XR, so `enbr backup` does not store it.
    ABANDONED_XR = "AbandonedXR", _RISK
    #: The object is being deleted, so what it shows proves nothing.
    BEING_DELETED = "BeingDeleted", _RISK
    #: The resource is older than the webhook's registration, and is not held or not stored.
    CREATED_BEFORE_WEBHOOK = "CreatedBeforeWebhook", _RISK
    #: The cluster has no XR. Keep the store's records, because a recovery needs them.
    EMPTY_CLUSTER = "EmptyCluster", _TROUBLE
    #: The Function `enbr` is not healthy, so every XR that has its step waits.
    FUNCTION_DOWN = "FunctionDown", _TROUBLE
    #: The step still runs the Go function.
    GO_FUNCTION = "GoFunction", _RISK
    #: An XR is not Ready and shows no resources. A manifest from Git looks like this.
    NOTHING_COMPOSED = "NothingComposed", _RISK
    #: The store has the resource, but it has not been applied or composed yet.
    NOT_APPLIED = "NotApplied", _TROUBLE
    #: An object, a whole kind or a file was not read.
    NOT_READ = "NotRead", _RISK
    #: The object is not Ready, so what it shows proves nothing.
    NOT_READY = "NotReady", _RISK
    #: The cluster's enbr uses another cluster id than this command did.
    OTHER_CLUSTER_ID = "OtherClusterId", _TROUBLE
    #: The cluster's enbr uses another store than this command did.
    OTHER_STORE = "OtherStore", _TROUBLE
    #: The object is paused, so what it shows proves nothing.
    PAUSED = "Paused", _RISK
    #: The provider cannot observe a held resource. Give it `--enable-management-policies`.
    POLICIES_OFF = "PoliciesOff", _TROUBLE
    #: A rebuild would look for the resource under another key or another name.
    RECORD_NOT_FOUND = "RecordNotFound", _RISK
    #: The XR is pinned to a CompositionRevision that a rebuilt cluster would not have.
    REVISION_MISSING = "RevisionMissing", _RISK
    #: No XR composes the resource, and no webhook runs. Only `enbr krm` can restore it.
    STANDALONE = "Standalone", _RISK
    #: No webhook runs, and the pipeline lacks enbr's step or may add resources after it.
    STEP_MISSING = "StepMissing", _RISK
    #: The store is a ConfigMap, a file or memory.
    STORE_DIES_WITH_CLUSTER = "StoreDiesWithCluster", _RISK
    #: The resource has no name in its Composition.
    UNNAMED_RESOURCE = "UnnamedResource", _RISK
    #: A spec field holds a UID or a generated name that a rebuild changes. Pin its value.
    VOLATILE_FIELD = "VolatileField", _RISK
    #: The webhook's Deployment has no available replica.
    WEBHOOK_DOWN = "WebhookDown", _TROUBLE
    #: A registration of the webhook is missing, fails open, or leaves something out.
    WEBHOOK_INCOMPLETE = "WebhookIncomplete", _TROUBLE
    #: A step has stopped the XR's pipeline, or the webhook has refused one of its resources.
    XR_STOPPED = "XRStopped", _TROUBLE
    #: A command does not make a change, or leaves a part of it out. The message says why.
    REFUSED = "Refused", _TROUBLE
    #: A command could not show something, or has let it pass because it was told to.
    LIMIT = "Limit", _INFO

    # Changes to the store
    #: A resource's names were stored.
    BACKED_UP = "BackedUp", _CHANGE
    #: A new external name replaced the stored one. If it is a duplicate, run `enbr set-id`.
    NAME_REPLACED = "NameReplaced", _CHANGE
    #: Under the scope `orphaned`, a resource no longer orphans, so its ID moved to history.
    POLICY_CHANGED = "PolicyChanged", _CHANGE
    #: The record moved to the XR's new key.
    RECORD_MOVED = "RecordMoved", _CHANGE
    #: An entry moved to the resource's new name in the composition.
    ENTRY_RENAMED = "EntryRenamed", _CHANGE
    #: A Secret's values were encrypted and stored.
    SEALED = "Sealed", _CHANGE
    #: The XR's records were removed.
    PURGED = "Purged", _CHANGE
    #: Under `on-recreate: create`, the IDs of deleted resources moved to history.
    CREATED_ANEW = "CreatedAnew", _CHANGE
    #: A resource that only observed may now do more, so its ID moved to history.
    ONLY_OBSERVED = "OnlyObserved", _CHANGE

    # Everything else
    #: The record takes more than half of what the store allows. Run `enbr prune`.
    RECORD_NEARLY_FULL = "RecordNearlyFull", _INFO
    #: An annotation is ignored, because `lock-settings` is on. Remove it.
    SETTING_LOCKED = "SettingLocked", _INFO
    #: `purge-external-store` is misspelt, enbr is off, or restore-only is on, so nothing is purged.
    PURGE_IGNORED = "PurgeIgnored", _INFO
    #: `accept` lists something that is not the code of a risk. Take that out.
    ACCEPT_IGNORED = "AcceptIgnored", _INFO
    #: The provider has put back an external name that was discarded. Run `enbr set-id --new`.
    DISCARD_IGNORED = "DiscardIgnored", _INFO
    #: The external name does not fit in an AWS tag, so only a store can protect it.
    TAG_VALUE_INVALID = "TagValueInvalid", _INFO
    #: The resource needs no stored name, or the store is up to date for it.
    NOTHING_TO_RESTORE = "NothingToRestore", _INFO
    #: A stored name or a sealed value was put back.
    RESTORED = "Restored", _INFO
    #: A Secret got its sealed values back.
    SECRET_RESTORED = "SecretRestored", _INFO
    #: An update dropped an external name or an object's references, and they were put back.
    NAME_KEPT = "NameKept", _INFO
    #: A hold began, or was put back.
    HELD = "Held", _INFO
    #: A hold ended.
    RELEASED = "Released", _INFO
    #: A provider deleted the cloud resource, so its ID moved to history.
    DELETED = "Deleted", _INFO


UNPROTECTED = tuple(reason for reason in Reason if reason.effect in (_TROUBLE, _RISK))
CHANGES = frozenset(reason for reason in Reason if reason.effect is _CHANGE)
ACCEPTABLE = frozenset(r for r in Reason if r.effect is _RISK)


def _bounded(message: str) -> str:
    return shortened(message, _MESSAGE_BYTES)


def _is_unsafe(finding: "Finding") -> bool:
    return finding.severity is Severity.FATAL or finding.reason.effect in (_TROUBLE, _RISK)


@frozen(order=True)
class Finding:
    """One thing to say, about one resource or (with none named) about the whole."""

    severity: Severity
    reason: Reason
    message: str = field(converter=_bounded)
    #: Its name in the composition.
    resource: str = ""
    #: What to do about it. `str` gives the message and the remedy.
    remedy: str = field(default="", converter=_bounded)
    #: It turns the XR's condition false, counts towards the alert, and makes a command exit with 3.
    unsafe: bool = field(default=Factory(_is_unsafe, takes_self=True), kw_only=True)
    #: It would be unsafe, but the user has accepted it.
    accepted: bool = field(default=False, kw_only=True)

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()

    def accepting(self, codes: Collection[str]) -> "Finding":
        """Apply the codes of `fn.crossplane.io/accept`. They never lift a stop."""
        is_risk = self.unsafe and self.reason in ACCEPTABLE and self.severity < Severity.FATAL
        return (
            evolve(self, unsafe=False, accepted=True) if is_risk and self.reason in codes else self
        )


def note(reason: Reason, message: str, resource: str = "", *, remedy: str = "") -> Finding:
    return Finding(Severity.NOTE, reason, message, resource, remedy)


def normal(reason: Reason, message: str, resource: str = "", *, remedy: str = "") -> Finding:
    return Finding(Severity.NORMAL, reason, message, resource, remedy)


def warning(reason: Reason, message: str, resource: str = "", *, remedy: str = "") -> Finding:
    return Finding(Severity.WARNING, reason, message, resource, remedy)


def fatal(reason: Reason, message: str, resource: str = "", *, remedy: str = "") -> Finding:
    return Finding(Severity.FATAL, reason, message, resource, remedy)
