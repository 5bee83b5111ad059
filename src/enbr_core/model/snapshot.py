"""The few fields of one reconcile that the planner looks at."""

from collections.abc import Iterable, Mapping
from enum import Enum
from types import MappingProxyType
from typing import Any

from attrs import field, frozen

from enbr_core.model import annotations as ann
from enbr_core.model.record import Creation
from enbr_core.model.secrets import LiveSecrets
from enbr_core.model.timestamps import seconds
from enbr_core.model.wording import words_in

#: The default of mappings that nearly every resource leaves empty.
NOTHING: Mapping[str, Any] = MappingProxyType({})

COMPOSED_MANAGER = "apiextensions.crossplane.io/composed"
#: The field manager of what the webhook writes. An annotation that nobody owns is lost when an
#: applier drops its own last one.
MANAGER = "enbr-webhook"
_OBSERVING = frozenset({"Observe", "LateInitialize"})


class Source(Enum):
    """Where a snapshot comes from, and so what it can show.

    source    is                                       composed  whole  current
    --------  ---------------------------------------  --------  -----  -------
    PIPELINE  a request to the function                yes       yes    yes
    LIVE      one object, at the webhook or in krm     no        no     yes
    DUMP      an XR and its resources, at a command    no        yes    no
    """

    PIPELINE = "pipeline"
    LIVE = "live"
    DUMP = "dump"

    @property
    def composed(self) -> bool:
        """It has what the composition wants, Secrets included, and is asked at every apply."""
        return self is Source.PIPELINE

    @property
    def whole(self) -> bool:
        """It has every resource of the XR."""
        return self is not Source.LIVE

    @property
    def current(self) -> bool:
        """It shows the present. One that may be old only adds to the store."""
        return self is not Source.DUMP


class NameOwner(Enum):
    """Who owns a resource's external-name annotation, by its `managedFields`."""

    CROSSPLANE = "crossplane"
    OTHER = "other"
    UNKNOWN = "unknown"

    @classmethod
    def among(cls, managers: Iterable[str]) -> "NameOwner":
        """Judge by the field managers that list the annotation."""
        owner = cls.UNKNOWN
        for manager in managers:
            if manager.startswith(COMPOSED_MANAGER):
                owner = cls.CROSSPLANE
            elif manager != "before-first-apply":  # Crossplane removes this one by itself.
                return cls.OTHER
        return owner


@frozen(cache_hash=True)
class Policies:
    """What a spec says about deletion. A field that it leaves out is empty or None."""

    deletion: str = ""
    management: tuple[str, ...] | None = None

    @property
    def only_observes(self) -> bool:
        """Whether the provider reads the cloud resource, and cannot create, change or delete it."""
        return bool(self.management) and _OBSERVING.issuperset(self.management or ())

    @property
    def late_initializes(self) -> bool:
        return self.management is None or not {"*", "LateInitialize"}.isdisjoint(self.management)

    @property
    def may_change(self) -> bool:
        """Whether the provider may do more than read. Policies that are left out allow all."""
        return self.management is None or not _OBSERVING.issuperset(self.management)


@frozen
class Extras:
    """What only a few resources have: see `manifest.has_extras`."""

    #: The value of the status field that `external-name-from` names.
    status_name: str = ""
    #: The annotations that `preserve-annotations` lists, as pairs of name and value.
    preserved: tuple[tuple[str, str], ...] = ()
    #: Those of them that only Crossplane owns, and so would delete if they were left out.
    applied: frozenset[str] = frozenset()
    #: Its spec alone tells its provider what it stands for.
    found_by_spec: bool = False


NO_EXTRAS = Extras()


@frozen(kw_only=True)
class Progress:
    """How far an object's provider has come with it. Only the webhook reads this."""

    uid: str
    #: When it last became Ready. Empty if it is not Ready, or its status shows another ID.
    ready_since: str = ""
    #: `status.atProvider.id`, which is what its provider has last read.
    status_id: str = ""
    #: Whether the last attempt that ended in the background has failed. None if there was none.
    failed_in_background: bool | None = None
    #: Its provider has looked for the cloud resource, and wants to create one.
    found_nothing: bool = False
    #: The manifest states the external name, so that is no placeholder.
    name_is_stated: bool = False


@frozen
class Resource:
    """A composed resource, desired or observed."""

    api_version: str
    kind: str
    name: str = ""
    #: Only those in `annotations.READ`, and none that is empty.
    annotations: Mapping[str, str] = NOTHING
    #: Its spec has `forProvider`, `deletionPolicy` or `managementPolicies`, and it is no live XR.
    managed: bool = False
    #: Its spec has `forProvider`, and it is no live XR.
    provided: bool = False
    #: None if it has no spec.
    policies: Policies | None = None
    #: None if it reports no status at all.
    ready: bool | None = None
    name_owner: NameOwner = NameOwner.UNKNOWN
    resource_version: str = ""
    #: Its own record key, if it is an XR.
    child_key: str = ""
    #: The names of its connection details. None if they were not read.
    connection_keys: tuple[str, ...] | None = None
    #: From `spec.forProvider`, and read only when tags are in use.
    region: str = ""
    tags: Mapping[str, str] = NOTHING
    #: Its `creationTimestamp`.
    created: str = ""
    extras: Extras = NO_EXTRAS
    #: It has a `deletionTimestamp`.
    deleting: bool = False
    #: A Secret's values, read only when the composition asks to preserve them. None: unreadable.
    values: Mapping[str, bytes | None] = field(default=NOTHING, repr=False)
    #: It was derived from a held or paused object, so `policies` may not be its own.
    policies_hidden: bool = False
    #: It is known to be an XR. Nothing in a function's desired state says so.
    is_xr: bool = False
    progress: Progress | None = None

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def external_name(self) -> str:
        return self.annotations.get(ann.EXTERNAL_NAME, "")

    @property
    def known_name(self) -> str:
        """The external name or, while there is none, what `external-name-from` points at."""
        return self.annotations.get(ann.EXTERNAL_NAME) or self.extras.status_name

    @property
    def only_observes(self) -> bool:
        return not self.policies_hidden and bool(self.policies and self.policies.only_observes)

    @property
    def may_change(self) -> bool:
        return not self.policies_hidden and (self.policies is None or self.policies.may_change)

    @property
    def late_initializes(self) -> bool:
        """Whether its policies let upjet save the ID of what it creates."""
        return self.policies is None or self.policies.late_initializes

    @property
    def hold(self) -> str:
        """Why enbr holds it, or "". The annotation counts only while the policies bear it out."""
        is_harmless = self.policies is not None and not self.policies.may_change
        return self.annotations.get(ann.HELD, "") if is_harmless else ""

    @property
    def accepted(self) -> frozenset[str]:
        """The codes that its own `accept` annotation lists."""
        return words_in(self.annotations.get(ann.ACCEPT, ""))

    @property
    def awaits_id(self) -> bool:
        """Whether a creation has begun whose ID is not saved. upjet stamps its success at once."""
        return self.creation_begun and not self.external_name

    @property
    def shows_placeholder(self) -> bool:
        """Whether its provider has copied `metadata.name` in, and has found nothing under that."""
        seen = self.progress
        is_copied = seen is not None and seen.found_nothing and not seen.name_is_stated
        return is_copied and self.external_name == self.name

    @property
    def tracked(self) -> bool:
        return not ann.TRACKING.isdisjoint(self.annotations)

    @property
    def creation_begun(self) -> bool:
        """Whether the provider has tried to create it."""
        found = self.annotations
        return (
            ann.CREATE_PENDING in found
            or ann.CREATE_SUCCEEDED in found
            or ann.CREATE_FAILED in found
        )

    @property
    def creation_incomplete(self) -> bool:
        """Whether the provider has begun a creation, and has not said how it ended."""
        ended = max(self.stamp(ann.CREATE_SUCCEEDED), self.stamp(ann.CREATE_FAILED))
        return ann.CREATE_PENDING in self.annotations and (
            not ended or self.stamp(ann.CREATE_PENDING) > ended
        )

    @property
    def creation_failed(self) -> bool:
        """Whether the provider's latest attempt to create it has failed."""
        is_latest = self.stamp(ann.CREATE_FAILED) >= self.stamp(ann.CREATE_SUCCEEDED)
        return ann.CREATE_FAILED in self.annotations and is_latest

    def stamp(self, annotation: str) -> float:
        """The time in an annotation, in seconds. 0 if there is none."""
        return seconds(self.annotations[annotation]) if annotation in self.annotations else 0.0


@frozen(kw_only=True)
class Composite:
    """The XR being reconciled."""

    api_version: str
    kind: str
    name: str
    namespace: str = ""
    uid: str = ""
    #: The UID of the XR that composes it.
    parent_uid: str = ""
    #: The name of the XR at the top of its tree.
    root: str = ""
    claim_name: str = ""
    claim_namespace: str = ""
    claim_kind: str = ""
    #: It has `spec.claimRef`. XRs nested below it share its claim labels, but not that.
    claim_top: bool = False
    #: Its `fn.crossplane.io/` annotations without the prefix, as observed and as desired.
    annotations: Mapping[str, str] = NOTHING
    desired_annotations: Mapping[str, str] = NOTHING
    #: Its status still shows a purge, perhaps one that another replica carried out.
    purged: bool = False

    @property
    def slot(self) -> int:
        """Stands for this XR in a cache."""
        return hash((self.api_version, self.kind, self.namespace, self.name))


@frozen
class Snapshot:
    """One reconcile. Resources are keyed by their name in the composition."""

    composite: Composite
    desired: Mapping[str, Resource]
    observed: Mapping[str, Resource]
    #: The XR's fields that tag filters refer to, by path.
    fields: Mapping[str, str] = NOTHING
    source: Source = Source.PIPELINE
    #: If the source is not whole: the group, kind and name of the XR's other resources.
    others: frozenset[tuple[str, str, str]] | None = None
    #: It is of a rebuilt cluster, as a drill imagines that.
    rebuild: bool = False
    #: The provider of its one resource asks whether it may begin this creation.
    creation: Creation | None = None
    #: The Secrets that its one resource names. Only the webhook reads them.
    secrets: LiveSecrets | None = None

    def live(self, key: str) -> Resource | None:
        """Return the object that desired resource `key` will be applied to, if it exists.

        Under a key whose group or kind has changed, Crossplane creates a new object.
        """
        seen, wanted = self.observed.get(key), self.desired[key]
        if seen is None or not (seen.kind and wanted.kind):
            return seen
        same_group = seen.api_version == wanted.api_version or seen.group == wanted.group
        return seen if same_group and seen.kind == wanted.kind else None

    @property
    def settled(self) -> bool:
        """Whether everything desired is observed, so that nothing is about to be created."""
        return self.creation is None and all(map(self.live, self.desired))


def same_name(one: str, other: str) -> bool:
    """Two names that are both missing are not the same."""
    return bool(one) and one == other
