"""Plans: the writes, edits, findings and condition of one reconcile."""

from collections.abc import Mapping

from attrs import field, frozen

from enbr_core.model.decision import Decision
from enbr_core.model.decision import Hold as Hold
from enbr_core.model.finding import Finding, Severity
from enbr_core.model.record import Record
from enbr_core.model.role import Role
from enbr_core.model.snapshot import NOTHING

PROTECTED = "ExternalNamesProtected"


@frozen
class Put:
    key: str
    record: Record
    revision: str | None


@frozen
class Delete:
    key: str
    revision: str


Write = Put | Delete


@frozen
class Edit:
    """The change to one desired resource. All else about it passes through."""

    annotations: Mapping[str, str] = NOTHING
    resource_version: str = ""
    drop_external_name: bool = False
    #: Replace its management policies with `[Observe]`.
    observe_only: bool = False
    name: str = ""
    tags: Mapping[str, str] = NOTHING
    #: Values for a Secret.
    values: Mapping[str, bytes] = field(default=NOTHING, repr=False)
    #: With `observe_only`, also allow `LateInitialize`. See `held_policies`.
    saves_id: bool = False
    #: By role, values for the Secrets that it owns. Only the webhook writes them.
    secrets: Mapping[str, Mapping[str, bytes]] = field(default=NOTHING, repr=False)

    def __or__(self, other: "Edit") -> "Edit":
        if other is NO_EDIT:
            return self
        if self is NO_EDIT:
            return other
        return Edit(
            {**self.annotations, **other.annotations},
            self.resource_version or other.resource_version,
            self.drop_external_name or other.drop_external_name,
            self.observe_only or other.observe_only,
            self.name or other.name,
            {**self.tags, **other.tags},
            {**self.values, **other.values},
            self.saves_id or other.saves_id,
            self.secrets or other.secrets,
        )


NO_EDIT = Edit()


def held_policies(*, saves_id: bool) -> list[str]:
    """The management policies of a held resource.

    upjet creates in the background, and saves the new ID only if it may late-initialize.
    """
    return ["Observe", "LateInitialize"] if saves_id else ["Observe"]


def combine(*layers: Mapping[str, Edit]) -> dict[str, Edit]:
    """Merge edits resource by resource."""
    edits: dict[str, Edit] = {}
    for layer in layers:
        for key, edit in layer.items():
            edits[key] = edits[key] | edit if key in edits else edit
    return edits


@frozen
class Condition:
    """The `ExternalNamesProtected` condition."""

    protected: bool
    reason: str
    message: str


@frozen
class StoreCheck:
    """What a look at the store showed, and goes on showing while the XR stays as it is."""

    findings: tuple[Finding, ...] = ()
    summary: str = ""
    #: By resource, the annotations that replace those of ours which it carries.
    tracking: Mapping[str, Mapping[str, str]] = NOTHING
    #: By resource, why it is held. None if that is not known, so that what is held stays held.
    holds: Mapping[str, Hold] | None = None
    #: By resource, the stored ID that Crossplane has only observed. None if no record was read.
    borrowed: Mapping[str, str] | None = None
    role: Role = Role.NONE


@frozen(kw_only=True)
class Plan:
    """All that one reconcile does."""

    writes: tuple[Write, ...] = ()
    edits: Mapping[str, Edit]
    #: Sorted, the gravest last.
    findings: tuple[Finding, ...]
    condition: Condition
    #: Set if the same request may be answered again without the store.
    store_check: StoreCheck | None = None
    #: The role that this plan was made in.
    role: Role = Role.NONE
    #: Desired resources that do not exist yet and must not be applied this time.
    withheld: frozenset[str] = frozenset()
    #: By resource. Empty if the store was not read.
    decisions: Mapping[str, Decision] = NOTHING

    @property
    def fatal(self) -> bool:
        return bool(self.findings) and self.findings[-1].severity is Severity.FATAL
