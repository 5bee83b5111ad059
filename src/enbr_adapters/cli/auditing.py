"""What `audit`, `activate`, `handover` and `rollback` share."""

import asyncio
from collections.abc import Callable, Sequence

from attrs import evolve, frozen

from enbr_adapters.cli import reports
from enbr_adapters.cli.context import Context
from enbr_adapters.cli.printing import interruptible, one_line
from enbr_adapters.cli.sealing_keys import check_cluster_key
from enbr_adapters.executor import now
from enbr_adapters.files import export_format
from enbr_adapters.files.streams import open_input, source_name
from enbr_adapters.kube.secrets import read_secrets
from enbr_core.cluster.audit import Audit, AuditReport
from enbr_core.cluster.recovery import Allowances, Recovery
from enbr_core.errors import CorruptRecordError, InputError
from enbr_core.planner.records import Records, StoreItem
from enbr_core.ports import Stored, Unreadable


@frozen
class AuditFlags:
    """The values of `options.audit_options`, but for `--function`, which the context takes."""

    recreatable: Sequence[str]
    gone: Sequence[str]
    unready: Sequence[str]

    @property
    def allowed(self) -> Allowances:
        return Allowances(tuple(name.strip() for name in self.gone), tuple(self.unready))

    def words(self, ctx: Context) -> list[str]:
        """The same flags again, for the next command."""
        flags = {
            "--function": ctx.functions,
            "--recreatable": self.recreatable,
            "--gone": self.gone,
            "--unready": self.unready,
        }
        return [
            word for flag, values in flags.items() for value in values for word in (flag, value)
        ]


async def pause(seconds: float) -> None:
    """Give the controllers time."""
    await asyncio.sleep(seconds)


async def audit_against(ctx: Context, flags: AuditFlags, records: Records) -> Audit:
    """Set the live cluster beside records that say nothing of its role, such as an export's."""
    forest = await ctx.forest()
    await read_secrets(ctx.cluster.client, forest)
    return Audit(
        forest=forest,
        setups=ctx.setups(forest, recreatable=flags.recreatable, one_id=True),
        cluster_id=ctx.cluster_id,
        records=records,
        allowed=flags.allowed,
        now=now(),
    )


async def audit_live(ctx: Context, flags: AuditFlags) -> AuditReport:
    """Compare the live cluster with the store, as the control plane that it is."""
    await ctx.forest()
    status = await ctx.role()
    audit = await audit_against(ctx, flags, await ctx.records())
    report = evolve(audit, role=status.role, control_plane_id=status.control_plane_id).report()
    key = await check_cluster_key(ctx.cluster.client, audit.setups, audit.records)
    return evolve(report, remarks=(*key, *report.remarks, *status.hazards()))


def read_export(ctx: Context, path: str) -> Records:
    """Read an export, which must be of the chosen cluster id. With none chosen, it chooses."""
    items: list[StoreItem] = []
    origin = ""
    with interruptible(), open_input(path) as stream:
        for part in export_format.read_export(stream, source_name(path)):
            if isinstance(part, export_format.Header):
                origin = part.cluster_id
            elif part.record is not None:
                items.append(Stored(part.key, part.record, ""))
            else:
                why = f"The record {part.key} could not be read when it was exported."
                items.append(Unreadable(part.key, CorruptRecordError(why), ""))
    if ctx.choice.cluster_id_is_given and origin != ctx.cluster_id:
        raise InputError(
            f"The export is of cluster id {origin!r}, not of {ctx.cluster_id!r}. Give an export "
            "of this cluster id, or correct --cluster-id."
        )
    ctx.use_cluster_id(origin)
    return Records(items)


def verdict(report: AuditReport) -> str:
    counts = reports.tally(report.roots, Recovery)
    return reports.verdict(report.roots, report.remarks, counts, ("Clean", "Not clean"))


def show(report: AuditReport, tell: Callable[[str], None], *, whole: bool) -> None:
    """Print a report. Unless it is `whole`, XRs with no remark and no difference are left out."""
    for root in report.roots:
        differs = any(node.preview and node.preview.differences for node in root.walk())
        if whole or differs or any(root.findings()):
            for line in reports.tree_lines(root):
                tell(line)
    if report.unmanaged:
        tell("Nothing in this cluster manages these cloud IDs now:")
    for lost in report.unmanaged:
        tell(one_line(f"  {lost.kind} {lost.external_name} ({lost.resource} of {lost.key})"))
    for remark in report.remarks:
        tell(one_line(f"{remark.reason}: {remark}"))
    tell(verdict(report))


def summary(report: AuditReport) -> dict[str, object]:
    """All of a report's JSON but its roots."""
    unmanaged = [
        {"key": u.key, "resource": u.resource, "kind": u.kind, "externalName": u.external_name}
        for u in report.unmanaged
    ]
    return {
        "clean": report.clean,
        "counts": reports.tally(report.roots, Recovery),
        "unmanaged": unmanaged,
        "remarks": reports.remarks_json(report.remarks),
    }
