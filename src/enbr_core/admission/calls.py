"""What a routine of the webhook is given, what it may ask for, and what it returns.

A routine is a generator, as in `enbr_core.calls`. It reads the cluster as well as the store, and
the store that it uses depends on what it has read.
"""

from collections.abc import Generator
from typing import Any, TypeVar

from attrs import evolve, field, frozen

from enbr_core.admission.change import Change
from enbr_core.admission.siblings import SiblingsCache
from enbr_core.calls import Steps
from enbr_core.errors import StoreError
from enbr_core.model.finding import Finding, Reason, Severity, fatal
from enbr_core.model.manifest import Manifest
from enbr_core.model.record import Creation
from enbr_core.model.ref import Ref
from enbr_core.model.snapshot import NOTHING, Composite
from enbr_core.model.timestamps import seconds
from enbr_core.settings.resolve import Settings, resolve_settings
from enbr_core.settings.sources import DeploymentSettings
from enbr_core.settings.step_input import Input
from enbr_core.settings.validate import Scope

#: A generated `metadata.name` cannot be restored, so no name is safe to leave out.
_GIVEN = Input(backup_scope=Scope.ALL)
_ENABLE = "enable-external-store"
#: Far more levels of XRs than anyone nests.
MAX_LEVELS = 32
#: The API server gives a request up after 34 seconds, however slow its webhooks are.
_REQUEST_SECONDS = 35


@frozen
class WebhookConfig:
    """How the webhook is deployed."""

    deployment: DeploymentSettings
    #: The namespaces whose ServiceAccounts are Crossplane and its providers.
    crossplane_namespaces: tuple[str, ...]
    #: RFC 3339.
    now: str
    siblings: SiblingsCache = field(factory=SiblingsCache, eq=False)

    def settings(self, xr: Composite) -> Settings:
        """Resolve settings as the function does, but on unless something turns them off."""
        deployment = self.deployment
        config = {**deployment.config, _ENABLE: deployment.get(_ENABLE) or "true"}
        return resolve_settings(xr, _GIVEN, evolve(deployment, config=config))

    @property
    def request_deadline(self) -> float:
        """When a request that is being reviewed now will have been carried out or rejected."""
        return seconds(self.now) + _REQUEST_SECONDS

    def is_past(self, deadline: float) -> bool:
        return seconds(self.now) > deadline

    def is_crossplane(self, user: str) -> bool:
        spaces = self.crossplane_namespaces
        return user.startswith(tuple(f"system:serviceaccount:{name}:" for name in spaces))


@frozen
class KindInfo:
    """What the API server says about a kind."""

    #: The version that it prefers, which is the one that `enbr backup` reads.
    api_version: str
    namespaced: bool
    #: Crossplane's are `managed`, `composite` and `claim`.
    categories: tuple[str, ...]

    @property
    def managed(self) -> bool:
        return "managed" in self.categories

    @property
    def composite(self) -> bool:
        return "composite" in self.categories

    @property
    def claim(self) -> bool:
        return "claim" in self.categories


@frozen
class Describe:
    """Answered with a `KindInfo`, or None if the kind is not served."""

    group: str
    kind: str


@frozen
class ReadObject:
    """Answered with the object, or None. A cluster-scoped kind ignores the namespace."""

    ref: Ref
    #: If this is empty or no longer served, the preferred version is read.
    api_version: str = ""


@frozen
class FindClaimed:
    """Answered with the apiVersion and kind of the XRs that a kind of claim gets, or None."""

    group: str
    claim_kind: str


@frozen
class PatchObject:
    """Send a merge patch, or a list as a JSON patch. If a test fails: `ConflictError`."""

    ref: Ref
    api_version: str
    patch: Manifest | list[Manifest]


@frozen
class DeleteObject:
    """It raises `ConflictError` if the object is gone or another has its name."""

    ref: Ref
    options: Manifest


@frozen
class ApplyObject:
    """Create an object by server-side apply."""

    manifest: Manifest
    manager: str


@frozen
class ReadSecret:
    """Answered with the Secret, or None. The answer is never kept."""

    ref: Ref


@frozen
class WriteSecret:
    """Create a Secret or, if it `exists`, send a merge patch."""

    ref: Ref
    manifest: Manifest = field(repr=False)
    exists: bool


@frozen
class WithStore:
    """Run steps of the planner on the store that `settings` name. Answered with their result."""

    steps: Steps[Any]
    settings: Settings
    #: The key of the record that they may write. Writers of one record had better take turns.
    writes: str = ""


Call = (
    Describe
    | ReadObject
    | FindClaimed
    | PatchObject
    | DeleteObject
    | ApplyObject
    | ReadSecret
    | WriteSecret
    | WithStore
)
_T = TypeVar("_T")
Routine = Generator[Call, Any, _T]


def with_store(steps: Steps[_T], settings: Settings, writes: str = "") -> Routine[_T]:
    result: _T = yield WithStore(steps, settings, writes)
    return result


def describe(ref: Ref) -> Routine[KindInfo]:
    """Describe the kind of an object that the API server has shown."""
    kind: KindInfo | None = yield Describe(ref.group, ref.kind)
    if kind is None:
        raise StoreError(f"It does not list the kind {ref.kind}.{ref.group} yet. Try again.")
    return kind


def cluster_failure(error: Exception) -> Finding:
    return fatal(Reason.CLUSTER_UNAVAILABLE, f"A request to the API server failed. {error}")


@frozen
class Revisit:
    """Look at an object again, or at all that is below it if it is an XR."""

    ref: Ref
    #: How many more levels of XRs may pass this on. XRs could list one another.
    levels: int = field(default=MAX_LEVELS, eq=False)
    #: For a hint: the resourceVersion that the request replaces, and by when it may do that.
    version: str = field(default="", eq=False)
    deadline: float = field(default=0.0, eq=False)
    #: For the sweep: the object needs no change, and only the store is behind.
    only_stores: bool = field(default=False, eq=False)


@frozen
class Departure:
    """Settle the entry of an object that is about to go, or has gone."""

    uid: str
    #: The object as the API server last showed it.
    item: Manifest = field(eq=False, repr=False)
    #: The review said that its provider lets it go. If a person does, the cloud resource stays.
    by_provider: bool = False
    deadline: float = field(default=0.0, eq=False)


@frozen
class Confirm:
    """Take the note of a creation back, if the update that the gate allowed never lands."""

    ref: Ref
    creation: Creation
    #: The resourceVersion that the update replaces.
    version: str
    deadline: float


Task = Revisit | Departure | Confirm


@frozen
class AdmissionResult:
    """What a routine comes to."""

    findings: tuple[Finding, ...] = ()
    #: For a mutating webhook's answer.
    change: Change = field(factory=Change)
    #: Work for after the API server has carried out the request, or for when trouble has passed.
    later: tuple[Task, ...] = ()
    #: The object that the findings are about, as read from the API server. It gets the Events.
    about: Manifest = field(default=NOTHING, eq=False, repr=False)

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Severity.FATAL]
