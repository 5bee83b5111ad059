"""The annotations that enbr reads and writes.

`make reference` copies the comments on enbr's own annotations into docs/reference.md.
"""

PREFIX = "fn.crossplane.io/"

EXTERNAL_NAME = "crossplane.io/external-name"
CREATE_PENDING = "crossplane.io/external-create-pending"
CREATE_SUCCEEDED = "crossplane.io/external-create-succeeded"
CREATE_FAILED = "crossplane.io/external-create-failed"
RESOURCE_KEY = "crossplane.io/composition-resource-name"
PAUSED = "crossplane.io/paused"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

# Annotations that you set

#: On a resource, an XR or a claim: the codes of the risks that you accept, separated by commas.
ACCEPT = PREFIX + "accept"
#: On an XR, a claim or a standalone resource: `true` holds it and everything below it.
OBSERVE_ONLY = PREFIX + "observe-only"
#: On a Composition: `false` keeps the webhook from adding the step to its revisions.
INJECT = PREFIX + "inject"
#: On a composed resource: its name in the composition before you renamed it.
PREVIOUS_RESOURCE_NAME = PREFIX + "previous-resource-name"
#: On a composed Secret: the keys whose values enbr seals, separated by commas, or `*` for all.
PRESERVE_KEYS = PREFIX + "preserve-keys"
#: On a resource that shows no external name: the status field that holds its ID, such as
#: `status.atProvider.id`. After a rebuild, that becomes the external name.
EXTERNAL_NAME_FROM = PREFIX + "external-name-from"
#: On a resource: other annotations that its provider needs to adopt it, separated by commas. They
#: are stored in clear text. Crossplane's, enbr's and kubectl's own are never stored.
PRESERVE_ANNOTATIONS = PREFIX + "preserve-annotations"
#: On a resource: the external name that you remove in the same update, so that it is not put back.
DISCARD_EXTERNAL_NAME = PREFIX + "discard-external-name"

# Annotations that enbr sets

#: Why the resource is held: `standby`, `observe-only`, `other-name`, `unproven` or `unapproved`.
HELD = PREFIX + "held"
#: The management policies that the webhook gives back when the hold ends, as JSON.
OWN_POLICIES = PREFIX + "own-management-policies"
#: On a new object that the webhook has paused: `New`, or the code of what it waits for.
WAITING = PREFIX + "waiting"
#: The external name that the store has.
STORED_EXTERNAL_NAME = PREFIX + "stored-external-name"
#: When the external name was stored.
EXTERNAL_NAME_STORED = PREFIX + "external-name-stored"
#: When the external name was restored.
EXTERNAL_NAME_RESTORED = PREFIX + "external-name-restored"
#: When a change of policy moved the external name to history.
EXTERNAL_NAME_DELETED = PREFIX + "external-name-deleted"
#: The `metadata.name` that the store has.
STORED_RESOURCE_NAME = PREFIX + "stored-resource-name"
#: When the `metadata.name` was stored.
RESOURCE_NAME_STORED = PREFIX + "resource-name-stored"
#: When the `metadata.name` was restored.
RESOURCE_NAME_RESTORED = PREFIX + "resource-name-restored"
#: The composition's external name, on a resource that has the stored one in its place.
OVERRIDDEN_NAME = PREFIX + "overridden-external-name"
#: On a resource that only observes: its external name, if Crossplane has managed that before.
OWNED_EXTERNAL_NAME = PREFIX + "owned-external-name"
#: The same, if Crossplane has never done more than observe it. `unsure` if that is not known.
OBSERVED_EXTERNAL_NAME = PREFIX + "observed-external-name"
#: On an object and its XR while the object's ID is being changed. It is a finalizer too.
CHANGING_ID = PREFIX + "changing-id"
#: The webhook sets this to `all` on a composed resource, so that the function keeps its name too.
BACKUP_SCOPE = PREFIX + "backup-scope"
#: The webhook's copy of a composed resource's owner reference, which outlasts the XR.
LAST_OWNER = PREFIX + "last-owner"
#: On an Object or a Release that acts on this cluster, which a standby does not hold.
LOCAL = PREFIX + "acts-on-this-cluster"
#: On a nested XR: the key that its record had before.
PREVIOUS_KEY = PREFIX + "previous-key"
#: On a nested XR: the scope of its AWS tags.
TAG_SCOPE = PREFIX + "tag-scope"
#: A command changes this to have an XR or a managed resource looked at again at once.
POKED = PREFIX + "poked"
#: On a Secret: the UID of the managed resource for which the webhook has put its values back.
RESTORED_FOR = PREFIX + "restored-for"
#: On a CompositionRevision that got the step after it was created: when that was.
STEP_ADDED = PREFIX + "step-added"

# Settings that are annotations too. `settings/sources.py` describes them.
RESTORE_ONLY = PREFIX + "restore-only"
ON_RECREATE = PREFIX + "on-recreate"

_OF_EXTERNAL_NAME = (STORED_EXTERNAL_NAME, EXTERNAL_NAME_STORED, EXTERNAL_NAME_RESTORED)
#: These go when the external name that they describe does.
ABOUT_EXTERNAL_NAME = (*_OF_EXTERNAL_NAME, OBSERVED_EXTERNAL_NAME)
#: A resource that carries one of these is *tracked*.
TRACKING = frozenset(
    {*_OF_EXTERNAL_NAME, STORED_RESOURCE_NAME, RESOURCE_NAME_STORED, RESOURCE_NAME_RESTORED}
)
#: Sent again whenever they are observed, because server-side apply deletes what is left out.
RESENT = TRACKING | {
    EXTERNAL_NAME_DELETED,
    PREVIOUS_KEY,
    OWNED_EXTERNAL_NAME,
    OBSERVED_EXTERNAL_NAME,
}
#: Settings that an XR passes on to the XRs that it composes.
HANDED_DOWN = (RESTORE_ONLY, OBSERVE_ONLY, ON_RECREATE, ACCEPT)
#: With these, an AWS Controllers for Kubernetes resource names what it adopts.
ACK_ADOPTION_POLICY = "services.k8s.aws/adoption-policy"
ACK_ADOPTION_FIELDS = "services.k8s.aws/adoption-fields"
#: All that a snapshot holds of a composed resource's annotations.
READ = RESENT | {
    EXTERNAL_NAME,
    CREATE_PENDING,
    CREATE_SUCCEEDED,
    CREATE_FAILED,
    PREVIOUS_RESOURCE_NAME,
    PRESERVE_KEYS,
    *HANDED_DOWN,
    TAG_SCOPE,
    HELD,
    OWN_POLICIES,
    BACKUP_SCOPE,
    OVERRIDDEN_NAME,
    EXTERNAL_NAME_FROM,
    PRESERVE_ANNOTATIONS,
    DISCARD_EXTERNAL_NAME,
    CHANGING_ID,
    WAITING,
    LOCAL,
    ACK_ADOPTION_POLICY,
}
