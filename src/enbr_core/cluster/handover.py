"""Whether a cluster id may move to another live control plane, judged by one look at each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum

from attrs import evolve, frozen

from enbr_core.calls import Steps, list_all
from enbr_core.cluster.audit import Audit, AuditReport
from enbr_core.cluster.backup import plan_backup
from enbr_core.cluster.creations import unfinished_creations
from enbr_core.cluster.credentials import differences
from enbr_core.cluster.fence import Opening, openings
from enbr_core.cluster.objects import ClusterObject
from enbr_core.errors import ConflictError, InputError
from enbr_core.model.finding import Finding, Reason, warning
from enbr_core.model.kinds import FoundBy
from enbr_core.planner.reconcile import ATTEMPTS
from enbr_core.planner.records import Records
from enbr_core.ports import Stored
from enbr_core.record_edits.carry_out import make_change
from enbr_core.record_edits.change import plan_refusal, plan_warning

_NOT_READY = (
    "Nothing was fenced. The source must have finished its creations, and the target must have "
    "adopted and held everything."
)
_NOT_ACCEPTED = (
    "Both clusters could write through what cannot be fenced. Stop those on the source yourself, "
    "and then pass --allow-unfenced."
)


class Side(StrEnum):
    SOURCE = "source"
    TARGET = "target"


@frozen
class HandoverPlan:
    #: The fence stands already, so what is not clean is waited for.
    resumed: bool
    #: Of the target.
    audit: AuditReport
    #: By side, what no hold will reach.
    unfenceable: Sequence[tuple[Side, Opening]]
    #: What the target should be holding as a standby, and is not.
    unheld: Sequence[Opening]

    @property
    def ready(self) -> bool:
        return self.resumed or (self.audit.clean and not self.unheld)

    def findings(self, *, allow_unfenced: bool) -> Iterator[Finding]:
        for side, each in self.unfenceable:
            yield plan_warning(f"Cannot be fenced on the {side}: {each}")
        for each in self.unheld:
            yield plan_warning(f"On the target, which should be a standby: {each}")
        if not self.ready:
            yield plan_refusal(_NOT_READY)
        elif self.unfenceable and not allow_unfenced:
            yield plan_refusal(_NOT_ACCEPTED)


def check_roles(seen: Stored | None, source: str, target: str, cluster_id: str) -> Stored | None:
    """Return the role record if the handover is due, and None if the target is active already."""
    if source == target:
        raise InputError(
            f"Both clusters have the control plane id {source!r}. Check --from and --to. If they "
            "are two clusters, give each its own id, and never one from Git."
        )
    if seen is None:
        raise InputError(
            f"The cluster id {cluster_id!r} is not registered. Check it and the store, and run "
            "`enbr activate` on the cluster that is in use."
        )
    role = seen.record
    if role.active == target and not role.handover_to:
        return None
    if role.handover_to not in ("", target) or role.active != source:
        going = f", and is being handed over to {role.handover_to!r}" if role.handover_to else ""
        raise InputError(
            f"The active control plane of {cluster_id!r} is {role.active!r}{going}. But --from is "
            f"{source!r}, and --to is {target!r}. Check them against `enbr clusters`. `enbr "
            "handover --abort` ends a handover that is unfinished."
        )
    return seen


def plan_handover(source: Audit, target: Audit, *, resumed: bool) -> HandoverPlan:
    found = [(Side.SOURCE, each) for each in openings(source)]
    found += [(Side.TARGET, each) for each in openings(target)]
    return HandoverPlan(
        resumed,
        compare(source, target),
        unfenceable=[(side, each) for side, each in found if each.lasting],
        unheld=[each for side, each in found if side is Side.TARGET and not each.lasting],
    )


def compare(source: Audit, target: Audit) -> AuditReport:
    """Audit the target, and check it against the source too, whose IDs may not all be stored."""
    report = target.report()
    # Several resources may have one kind and name, and the target needs an object for each.
    matched = Counter((item.ref.kind, name) for item, name in _cloud_names(target))
    matched.update((lost.kind, lost.external_name) for lost in report.unmanaged)
    lacking = []
    for item, name in _cloud_names(source):
        matched[item.ref.kind, name] -= 1
        if matched[item.ref.kind, name] < 0 and not target.allowed.is_gone(name):
            message = f"The source's {item.ref} has the ID {name!r}, and nothing on the target has."
            remedy = (
                "Run `enbr status` on the source, and apply the manifest to the target. To leave "
                f"it behind, pass --gone {name}."
            )
            lacking.append(warning(Reason.NOT_APPLIED, message, remedy=remedy))
    creations = (
        *unfinished_creations(source, Side.SOURCE),
        *unfinished_creations(target, Side.TARGET),
    )
    return evolve(
        report, remarks=(*report.remarks, *lacking, *creations, *_secrets(source, target))
    )


def _secrets(source: Audit, target: Audit) -> Iterator[Finding]:
    """Every value that a resource owns on the source must be on the target."""
    old, new = source.forest.platform.secrets, target.forest.platform.secrets
    seals = all(each.setups.webhook and each.setups.webhook.seals for each in (source, target))
    counterparts = defaultdict(list)
    for item, name in _cloud_names(target):
        for use in item.secrets if not item.waiting else ():
            counterparts[item.ref.kind, name, use.role].append(use)
    for item, name in _cloud_names(source):
        for use in item.secrets:
            is_own = old.is_owned_by(use, item.uid)
            if not (use.is_written_by_provider if is_own is None else is_own):
                continue
            found = [
                None
                if target.allowed.is_given_up(other)
                else differences((use, old), (other, new), seals=seals)
                for other in counterparts[item.ref.kind, name, use.role]
            ]
            if all(found):  # Of several resources with one kind and name, one is its counterpart.
                yield from filter(None, found[:1])


def _cloud_names(audit: Audit) -> Iterator[tuple[ClusterObject, str]]:
    for tree, xr in audit.xrs.items():
        for item in tree.resources.values():
            by_name = xr.settings.found_by(item.resource) is FoundBy.EXTERNAL_NAME
            if by_name and item.resource.known_name:
                yield item, item.resource.known_name


def first_problem(report: AuditReport) -> str:
    """Say why an audit is not clean. A creation comes first, since it explains the others."""
    nodes = (node for root in report.roots for node in root.walk())
    said = [f"{node.kind} {node.name}: {r}" for node in nodes for r in node.remarks if r.unsafe]
    creations = [str(r) for r in report.remarks if r.reason is Reason.CREATION_BEGUN]
    return next(iter(creations or said or [str(r) for r in report.remarks if r.unsafe]))


def store_new_names(source: Audit) -> Steps[None]:
    """Back the source up. Held resources do not show their own policies, so only names count."""
    records = source.records
    for _ in range(ATTEMPTS):
        backup = plan_backup(
            source.forest,
            source.setups,
            records,
            source.cluster_id,
            source.now,
            only_new_names=True,
        )
        try:
            for change in backup.record_changes:
                yield from make_change(change)
        except ConflictError:  # The source's function has written first.
            records = Records((yield from list_all("")))
        else:
            return
    raise ConflictError("The source could not be backed up: something keeps writing its records.")
