"""What enbr decides about one resource. `planner/decide.py` has the rule."""

from enum import StrEnum

from attrs import frozen

from enbr_core.model.finding import Finding


class Outcome(StrEnum):
    """What happens when a resource is applied to a cluster that lacks it, from best to worst."""

    #: Nothing of it is in a cloud, so creating it is right.
    HARMLESS = "created"
    #: Its provider finds the cloud resource that it stood for.
    ADOPTED = "adopted"
    UNKNOWN = "unknown"
    #: It is neither adopted nor created.
    STOPPED = "blocked"
    WOULD_CREATE = "would be duplicated"


class Hold(StrEnum):
    """Why a resource is sent with `managementPolicies: [Observe]`."""

    STANDBY = "standby"
    OBSERVE_ONLY = "observe-only"
    #: Its provider has yet to find its ID, which a person gave or `adoption: verify` doubts.
    UNPROVEN = "unproven"
    #: `enbr adopt` stored its ID, and `enbr adopt --approve` has not been run.
    UNAPPROVED = "unapproved"
    #: It shows an external name that may not be the right one, or may not be its own.
    OTHER_NAME = "other-name"


@frozen
class Decision:
    """For a resource that exists, the outcome is that of a rebuild."""

    outcome: Outcome
    #: The stored external name that enbr gives it. Empty if it gets none.
    name: str = ""
    hold: Hold | None = None
    #: Why. There always is one, unless the outcome is `HARMLESS` or `ADOPTED`.
    finding: Finding | None = None
