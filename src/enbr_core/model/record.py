"""What a store holds for one composite resource (XR)."""

from collections.abc import Mapping
from enum import StrEnum

from attrs import field, frozen


@frozen(kw_only=True)
class Creation:
    """A creation that the gate has allowed, and whose ID is not known yet. Format 3."""

    #: The provider's `crossplane.io/external-create-pending`.
    began: str
    #: The UID of the object.
    object: str
    #: The UID of the review, so that nobody else can take the note back.
    review: str = ""
    #: When the object's attempt before this one began, if that was still noted.
    follows: str = ""


@frozen(kw_only=True)
class SealedSecret:
    """The values of one Secret that a managed resource owns. Format 3."""

    #: Where the spec names the Secret: `connection`, or a field such as `passwordSecretRef`.
    role: str
    #: The cloud resource that the values belong to. Empty while that is being created.
    external_name: str = ""
    #: The keys that had a value. With none, the resource was seen to own no value in this role.
    keys: tuple[str, ...] = ()
    #: The sealed values. A key lacks one if the store had no room for it.
    tokens: Mapping[str, str] = field(factory=dict)
    #: When a value last changed, by the API server's clock.
    written: str = ""
    #: The UIDs of the object and of the Secret that were last seen with these values.
    holder: str = ""
    secret: str = ""
    #: The keys whose value may not be the cloud resource's: a password that was generated after it
    #: was adopted, or what an earlier ID has left in the Secret.
    unconfirmed: tuple[str, ...] = ()


@frozen(kw_only=True)
class Entry:
    """What is known of one composed resource. The Go function knows only the first two fields."""

    external_name: str = ""
    resource_name: str = ""
    #: API group and kind of the resource. Empty in an entry that only the Go function wrote.
    group: str = ""
    kind: str = ""
    #: When a name last changed, RFC 3339.
    stored_at: str = ""
    #: `crossplane.io/external-create-succeeded` as of the stored external name.
    created_at: str = ""
    #: The resource said that it orphans, so a later `deletionPolicy: Delete` is a policy change.
    orphaned: bool = False
    #: The record key of the resource, when it is itself an XR.
    child_key: str = ""
    #: Names of its connection details, never their values.
    connection_keys: tuple[str, ...] = ()
    #: Sealed values of a Secret, by key.
    sealed: Mapping[str, str] = field(factory=dict)
    #: The identity and resource that `sealed` is bound to, if the entry has moved since.
    sealed_for: str = ""
    #: The annotations that `preserve-annotations` lists. Format 2.
    annotations: Mapping[str, str] = field(factory=dict)
    #: The control plane that last saw the resource under this external name. Format 2.
    control_plane: str = ""
    #: There, deleting the object deletes the cloud resource. Format 2.
    deletes: bool = False
    #: A person gave the external name, and no provider has found it yet. Format 2.
    unproven: bool = False
    #: The key of the record that the resource was moved to. The entry has no names then. Format 2.
    moved_to: str = ""
    #: Crossplane has only ever observed the cloud resource, so it may be anyone's. Format 3.
    only_observed: bool = False
    #: Crossplane has managed the cloud resource, and is not known to have created it. Format 3.
    imported: bool = False
    #: A cloud resource may exist that the external name does not stand for. Format 3.
    creation: Creation | None = None
    #: The `creationTimestamp` of the restored object whose provider has found the ID. Format 3.
    found_by: str = ""
    #: The Secrets that it owns, under this ID and under the last few, the latest last. Format 3.
    secrets: tuple[SealedSecret, ...] = ()
    #: `enbr adopt` stored the external name, and nobody has approved the take-over yet. Format 3.
    unapproved: bool = False

    @property
    def is_pending(self) -> bool:
        """Whether a person gave the ID, and Crossplane may not manage the resource yet."""
        return self.unproven or self.unapproved

    @property
    def is_empty(self) -> bool:
        return not (self.external_name or self.resource_name or self.sealed or self.moved_to)


NO_ENTRY = Entry()


class Cause(StrEnum):
    """Why a name is in history and not in an entry."""

    REPLACED = "replaced"
    UNCONFIRMED = "unconfirmed"
    POLICY_CHANGE = "policy-change"
    PURGED = "purged"
    #: It left for any reason, and Crossplane had only observed it. Format 3.
    ONLY_OBSERVED = "only-observed"
    #: A person gave the live resource another ID, so nothing manages this one. Format 3.
    ABANDONED = "abandoned"


@frozen(kw_only=True)
class PastName:
    """Names that a resource once had, or was seen with."""

    resource: str
    external_name: str = ""
    resource_name: str = ""
    cause: Cause
    at: str


@frozen(kw_only=True)
class Lease:
    """What a cluster's Lease says for one cluster id. The role record holds a copy. Format 3."""

    namespace: str
    #: It only grows. 0 stands for a Lease that is missing.
    count: int = 0
    #: Random, and new with each count.
    token: str = ""
    #: The `active_since` of the activation that it counts for.
    since: str = ""
    #: The cluster has found itself rewound. The store's copy never says so.
    demoted: bool = False


@frozen(kw_only=True)
class Record:
    """The entries of one XR or, under a key of their own, an alias or a cluster id's role."""

    #: By the resource's key in the composition.
    entries: Mapping[str, Entry] = field(factory=dict)
    #: Oldest first.
    history: tuple[PastName, ...] = ()
    #: The XR's alias key. Empty in a record that only the Go function wrote.
    identity: str = ""
    #: The kind of the claim, for a claim's top XR.
    claim_kind: str = ""
    #: UIDs of the XRs that have written the record, the current owner last.
    owners: tuple[str, ...] = ()
    #: The control plane that the current owner is on. Format 2.
    control_plane: str = ""
    #: Earlier keys of the same identity, the latest last.
    moved_from: tuple[str, ...] = ()
    #: How often the record has moved. Of two copies, the one that moved more is the later.
    moves: int = 0
    #: The key that this record moved to. Lookups pass over such a record.
    superseded_by: str = ""
    #: In an alias: the keys of the identity's records. More than one means rival owners.
    targets: tuple[str, ...] = ()
    #: In a cluster id's role record: the active control plane, and since when. Format 2.
    active: str = ""
    active_since: str = ""
    #: The control plane that it is being handed over to. Meanwhile, neither is active. Format 2.
    handover_to: str = ""
    #: The active cluster's Lease, once its webhook has begun to count. Format 3.
    lease: Lease | None = None
