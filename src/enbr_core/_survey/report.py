"""What a survey says about each XR and resource, and the work that it asks its driver for."""

from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, TypeVar

from attrs import frozen

from enbr_core._errors import StoreError
from enbr_core._findings import Reason
from enbr_core._plan.data import Plan, Steps
from enbr_core._settings import Settings

_T = TypeVar("_T")


class Job(NamedTuple):
    """Steps to run against the store and cluster id of `settings`. The answer is their result."""

    steps: Steps[Any]
    settings: Settings


Jobs = Generator[Job, Any, _T]


@frozen
class Remark:
    """Something to know, under a stable code, and what to do about it."""

    reason: str
    message: str
    remedy: str = ""
    #: It is a reason for exit code 3.
    unsafe: bool = True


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
    #: The first gives the reason for the state.
    remarks: tuple[Remark, ...] = ()
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> Iterator["Node"]:
        """Yield the resources that are not XRs."""
        return (node for node in self.walk() if not node.record)

    @property
    def safe(self) -> bool:
        return not any(remark.unsafe for node in self.walk() for remark in node.remarks)


def planned(steps: Steps[Plan], settings: Settings) -> Jobs[Plan]:
    """Run the planner. A store that is down ends the survey: it would fail for every XR."""
    plan: Plan = yield Job(steps, settings)
    for finding in plan.findings:
        if finding.reason in (Reason.STORE_UNAVAILABLE, Reason.BACKUP_FAILED):
            raise StoreError(finding.message)
    return plan
