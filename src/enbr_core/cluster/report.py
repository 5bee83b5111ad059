"""A report: a tree of nodes for each XR, and findings about the run as a whole."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import TypeVar

from attrs import frozen

from enbr_core.cluster.preview import Preview
from enbr_core.model.finding import Finding, Reason, Severity

_State = TypeVar("_State", bound=StrEnum)


def problem(reason: Reason, message: str, remedy: str = "") -> Finding:
    """A finding that makes a command exit with 3, unless the user has accepted it."""
    return Finding(Severity.WARNING, reason, message, remedy=remedy, unsafe=True)


def hint(reason: Reason, message: str, remedy: str = "") -> Finding:
    """A finding that is only listed."""
    return Finding(Severity.NOTE, reason, message, remedy=remedy, unsafe=False)


@frozen(kw_only=True)
class Node:
    """An XR or a resource, with its verdict."""

    kind: str
    name: str
    namespace: str = ""
    #: Its name in the composition.
    resource: str = ""
    external_name: str = ""
    #: An XR's record key. Empty for a resource.
    record: str = ""
    state: str
    #: The store holds the external name that it has now.
    stored: bool = False
    #: The first gives the reason for the state.
    remarks: tuple[Finding, ...] = ()
    children: tuple["Node", ...] = ()
    #: In an audit, what its provider would change when its hold ends. This only informs.
    preview: Preview | None = None

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> Iterator["Node"]:
        """Yield the resources that are not XRs."""
        return (node for node in self.walk() if not node.record)

    def findings(self) -> Iterator[Finding]:
        """Yield its own remarks, and those of all below it."""
        return (remark for node in self.walk() for remark in node.remarks)

    @property
    def safe(self) -> bool:
        return not any(finding.unsafe for finding in self.findings())


def is_safe(roots: Iterable[Node], remarks: Iterable[Finding]) -> bool:
    """Whether a command may say Safe or Clean, and exit with 0."""
    return all(root.safe for root in roots) and not any(remark.unsafe for remark in remarks)


def worst(states: Iterable[str], scale: type[_State]) -> _State:
    """Return the state that comes last in `scale`, or the first of `scale` if there is none."""
    return max(map(scale, states), key=list(scale).index, default=next(iter(scale)))
