"""A planned move between two live control planes. `enbr_core.cluster.handover` judges each look.

At no moment may both write:

- The role record is the only state. It is changed twice, conditionally: to begin the fence, which
  makes both standbys, and to activate the target. So a kill at any step loses nothing.
- The target is activated only after the source's resources have shown their holds twice, far
  enough apart that no replica can still have its old role.
- Nothing is fenced, and the target is not activated, while a cluster has a creation whose ID it
  has not saved. The other one would create that resource again.
- Meanwhile only the handover itself writes records, for IDs that the source got after the fence.
"""

import math
import secrets
import time
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from attrs import define

from enbr_adapters.cli import auditing
from enbr_adapters.cli.chosen_cluster import ChosenCluster
from enbr_adapters.cli.context import Context
from enbr_adapters.cli.printing import note, one_line
from enbr_adapters.executor import now
from enbr_adapters.kube.secrets import read_secrets
from enbr_core.calls import Steps
from enbr_core.cluster import handover
from enbr_core.cluster.audit import Audit, AuditReport
from enbr_core.cluster.fence import openings
from enbr_core.cluster.handover import HandoverPlan, Side
from enbr_core.cluster.tree import Tree
from enbr_core.errors import ConflictError, EnbrError
from enbr_core.model.role import Role
from enbr_core.model.wording import listed
from enbr_core.planner.role_cache import ROLE_SECONDS
from enbr_core.ports import Stored
from enbr_core.record_edits import activation

POLL_SECONDS = 5.0
#: A replica keeps its old role for `ROLE_SECONDS`, and its last answer must then be applied.
CALM_SECONDS = ROLE_SECONDS + 5.0

_T = TypeVar("_T")


@define
class Planes:
    """The two clusters and their store. All of a handover's I/O is here."""

    ctx: Context
    clusters: Mapping[Side, ChosenCluster]
    #: The control plane id of each.
    ids: Mapping[Side, str]
    flags: auditing.AuditFlags
    #: In seconds, counted from the first wait.
    patience: int
    _give_up_at: float = math.inf
    _said: str = ""

    async def audit(self, side: Side) -> Audit:
        """Read a cluster and the store afresh."""
        ctx, forest = self.ctx, await self.clusters[side].read()
        await read_secrets(self.clusters[side].client, forest)
        ctx.look_again()
        return Audit(
            forest=forest,
            setups=ctx.setups(forest, recreatable=self.flags.recreatable, one_id=True),
            cluster_id=ctx.cluster_id,
            records=await ctx.records(),
            allowed=self.flags.allowed,
            now=now(),
            role=Role.STANDBY if side is Side.TARGET else Role.ACTIVE,
            control_plane_id=self.ids[side],
            has_source=side is Side.TARGET,
        )

    async def run(self, steps: Steps[_T], side: Side = Side.SOURCE) -> _T:
        """Make calls on the store, and on the Lease of one side."""
        return await self.ctx.run(steps, cluster=self.clusters[side])

    async def poke(self, side: Side, trees: Iterable[Tree]) -> None:
        await self.clusters[side].poke(tree.item.ref for tree in trees)

    async def wait(self, seconds: float, why: str, *, open_ended: bool = True) -> None:
        """If it is `open_ended`, it waits for something that may never come, and may give up."""
        self._give_up_at = min(self._give_up_at, time.monotonic() + self.patience)
        if open_ended and time.monotonic() >= self._give_up_at:
            raise EnbrError(f"Gave up after {self.patience:,} s. {one_line(why)}")
        if why != self._said:
            note(f"Waiting. {one_line(why)}")
        self._said = why
        await auditing.pause(seconds)


@define
class Handover:
    """The steps, in order: `plan`, and after the user's yes `back_up`, `plan` and `carry_out`."""

    planes: Planes
    #: The role record as it was first read. The fence is conditional on it.
    seen: Stored

    async def plan(self) -> HandoverPlan:
        # The source comes last, so that the fence follows as closely as it can.
        target = await self.planes.audit(Side.TARGET)
        source = await self.planes.audit(Side.SOURCE)
        return handover.plan_handover(source, target, resumed=self._is_resumed)

    async def back_up(self) -> None:
        """Store the source's names while its resources still show their own policies."""
        if not self._is_resumed:
            await self._store_names(await self.planes.audit(Side.SOURCE))

    async def carry_out(self, plan: HandoverPlan) -> AuditReport:
        """Fence the source, wait, and activate the target. Return the target's last audit."""
        planes, target = self.planes, self.planes.ids[Side.TARGET]
        if not self._is_resumed:
            await planes.run(activation.fence(self.seen, target))
        fenced = await self._fenced()
        accepted = {each.what for side, each in plan.unfenceable if side is Side.SOURCE}
        source = await self._see_fence(accepted)
        while not (report := await self._catch_up(source)).clean:
            source = await planes.audit(Side.SOURCE)
            if any(each.what not in accepted for each in openings(source)):
                source = await self._see_fence(accepted)
        token = secrets.token_hex(12)
        await planes.run(activation.activate(fenced, target, now(), token), Side.TARGET)
        return report

    @property
    def _is_resumed(self) -> bool:
        return bool(self.seen.record.handover_to)

    async def _fenced(self) -> Stored:
        """Read the role record, which must still show this handover."""
        seen, ids = await self.planes.run(activation.read_activation()), self.planes.ids
        ends = ids[Side.SOURCE], ids[Side.TARGET]
        if seen and (seen.record.active, seen.record.handover_to) == ends:
            return seen
        raise ConflictError("Someone else has ended this handover.")

    async def _see_fence(self, accepted: Collection[str]) -> Audit:
        """Wait until the source has shown its holds twice, and return the second look.

        What became unfenceable after the plan was shown has not been `accepted`, and is waited for.
        """
        was_calm = False
        while True:
            await self._fenced()
            source = await self.planes.audit(Side.SOURCE)
            waiting = [each for each in openings(source) if each.what not in accepted]
            if waiting:
                trees = dict.fromkeys(each.tree for each in waiting if each.tree)
                await self.planes.poke(Side.SOURCE, trees)
                what = listed((f"{each.what} {each.why}" for each in waiting), 3)
                await self.planes.wait(POLL_SECONDS, f"On the source: {what}.")
            elif was_calm:
                return source
            else:
                why = "The source shows its holds. They must still be there in a moment."
                await self.planes.wait(CALM_SECONDS, why, open_ended=False)
            was_calm = not waiting

    async def _catch_up(self, source: Audit) -> AuditReport:
        """Store the source's last IDs, and give the target a moment if it has yet to adopt them."""
        await self._fenced()
        await self._store_names(source)
        target = await self.planes.audit(Side.TARGET)
        report = handover.compare(source, target)
        if not report.clean:
            keys = {node.record for root in report.roots for node in root.walk() if not node.safe}
            await self.planes.poke(Side.TARGET, (t for t in target.xrs if str(t.key) in keys))
            why = f"The target cannot take over yet. {handover.first_problem(report)}"
            await self.planes.wait(POLL_SECONDS, why)
        return report

    async def _store_names(self, source: Audit) -> None:
        await self.planes.run(handover.store_new_names(source))
