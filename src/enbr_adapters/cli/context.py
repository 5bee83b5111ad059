"""What a command is given: its store, its cluster, and what it has read of both.

    @command("purge", changes=True)
    @click.argument("key")
    async def purge(ctx: Context, key: str) -> int:
        records = await ctx.records()

Nothing is contacted until the command asks for it, and what was read is kept until `look_again`.
A command that reads the whole cluster does so first, since that reading also shows its store.
"""

import asyncio
import functools
import shlex
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from typing import Any, TypeVar

import click
from attrs import define, evolve, field

from enbr_adapters.cli import options
from enbr_adapters.cli.choosing import NAME_THE_STORE, NO_STORE, Choice, from_cluster, from_flags
from enbr_adapters.cli.chosen_cluster import ChosenCluster
from enbr_adapters.cli.dumps import read_dump
from enbr_adapters.cli.open_store import OpenStore
from enbr_adapters.cli.printing import note, one_line, say
from enbr_adapters.executor import drive_async
from enbr_adapters.kube.client import LONG_PATIENCE
from enbr_adapters.kube.errors import KubeError
from enbr_adapters.kube.lease import answer_lease
from enbr_adapters.stores.pool import Stores
from enbr_core.calls import Call, PutLease, ReadLease, Steps
from enbr_core.cluster.inventory import Inventory
from enbr_core.cluster.roles import RoleStatus
from enbr_core.cluster.setup import Overrides, Setups
from enbr_core.cluster.tree import Forest
from enbr_core.errors import EnbrError, InputError
from enbr_core.model.record import Record
from enbr_core.model.role import AUTO, ROLE_KEY
from enbr_core.planner.lease import read_lease
from enbr_core.planner.records import Records
from enbr_core.ports import Stored, Unreadable
from enbr_core.record_edits.activation import read_activation, role_record
from enbr_core.record_edits.write_gate import Writer, check_may_write
from enbr_core.settings.validate import Scope

_T = TypeVar("_T")
_Body = Callable[..., Coroutine[Any, Any, int]]

_SHARED_FLAGS = ("dumps", "no_cluster", "functions", "as_json", "dry_run", "yes")
_WITHOUT_CLUSTER = "To go on without the cluster, add --no-cluster."


@define(kw_only=True)
class Context:
    """One run of a command."""

    choice: Choice
    cluster: ChosenCluster
    #: Files that are read in place of the cluster.
    dumps: Sequence[str] = ()
    no_cluster: bool = False
    #: As for `--function`.
    functions: Sequence[str] = ()
    as_json: bool = False
    dry_run: bool = False
    yes: bool = False
    #: These three are as for `command`.
    needs_cluster: bool = False
    many_ids: bool = False
    creates_store: bool = False
    #: What the latest reading of the cluster or the dump was collected in.
    inventory: Inventory = field(factory=Inventory)
    #: The control plane that `activate` or `handover` has found itself to act for.
    speaks_for: str = ""
    #: The target of the handover that the command is carrying out.
    handing_to: str = ""

    _forest: Forest | None = None
    _listings: dict[tuple[str, ...], Records] = field(factory=dict)
    #: The cluster has had its say in `choice`.
    _is_chosen: bool = False
    #: The id that the live cluster's enbr is deployed with, if the command reads that cluster.
    _deployed_id: str = ""
    #: The id that the cluster turned out to have. It is empty for a person with no cluster.
    _asked_id: str | None = None
    _stores: Stores | None = None
    _store: OpenStore | None = None

    # The cluster

    async def forest(self, inventory: Callable[[], Inventory] = Inventory) -> Forest:
        """Read the dump or, with none, the whole live cluster."""
        if self._forest is not None:
            return self._forest
        if self.no_cluster and not self.dumps:
            raise click.UsageError("This has to read the cluster, so leave out --no-cluster.")
        self.inventory = inventory()
        if self.dumps:
            self._forest = read_dump(self.dumps, self.inventory)
        else:
            self._forest = await self.cluster.read(self.inventory)
            self._deployed_id = await self.cluster.deployed_id()
        if not self._is_chosen:
            self.choice = from_cluster(self.choice, self._forest, self.functions, compares=True)
            self._is_chosen = True
        return self._forest

    async def forest_if_any(self, inventory: Callable[[], Inventory] = Inventory) -> Forest | None:
        """As `forest`, for a command that can do without. No answer is still an error."""
        if not (self.dumps or self._has_cluster):
            return None
        try:
            return await self.forest(inventory)
        except KubeError as error:
            raise EnbrError(f"{error} {_WITHOUT_CLUSTER}") from error

    def setups(
        self,
        forest: Forest,
        scope: str | None = None,
        recreatable: Sequence[str] = (),
        *,
        one_id: bool = False,
    ) -> Setups:
        """How enbr is set up for each XR, which keeps its own cluster id unless one is given.

        With `one_id`, every XR has the command's.
        """
        overrides = Overrides(
            store=self.choice.store,
            cluster_id=self.cluster_id if one_id or self.choice.cluster_id_is_given else None,
            control_plane_id=self.control_plane_id,
            scope=Scope(scope) if scope else None,
            functions=tuple(self.functions),
            recreatable=tuple(recreatable),
        )
        return Setups(forest.platform, overrides)

    @property
    def _has_cluster(self) -> bool:
        return not self.no_cluster and self.cluster.is_configured

    # The store

    async def store(self) -> OpenStore:
        """Settle on the store and the cluster id, say which they are, and open the store."""
        if self._store is None:
            await self._choose()
            if not self.many_ids:
                self.choice.check_one_cluster_id()
            # A wrong store or cluster id looks just like an empty one.
            note(self.choice.describe())
            self._stores = Stores(self.cluster.kubeconfig, self.cluster.context, LONG_PATIENCE)
            self._store = OpenStore(
                self._stores, self.choice, self.check_writer, may_create=self.creates_store
            )
        return self._store

    async def _choose(self) -> None:
        """Ask the cluster for what no flag or variable gives. `choosing` has the rule."""
        if not (self._is_chosen or self.choice.is_complete):
            if self.dumps or self.needs_cluster:
                await self.forest()
            elif self._has_cluster:
                await self._ask_cluster()
        self._is_chosen = True
        if self.choice.doubt:
            raise InputError(self.choice.doubt)

    async def _ask_cluster(self) -> None:
        try:
            xrs = await self.cluster.read(only_xrs=True)
        except InputError:  # It has no Crossplane, and so no enbr.
            return
        except KubeError as error:
            raise EnbrError(
                f"enbr could not ask the cluster which store and cluster id it uses. {error} "
                f"{NAME_THE_STORE} {_WITHOUT_CLUSTER}"
            ) from error
        self.choice = from_cluster(self.choice, xrs, self.functions, compares=False)

    @property
    def cluster_id(self) -> str:
        """The one cluster id that the command works on."""
        assert self._is_chosen or self.choice.cluster_id_is_given, "Call `store` first."
        self.choice.check_one_cluster_id()
        return self.choice.cluster_ids[0]

    def use_cluster_id(self, cluster_id: str) -> None:
        """Work on this cluster id, as if a flag had given it."""
        self.choice = evolve(self.choice, cluster_ids=(cluster_id,), cluster_id_is_given=True)

    async def records(self, *prefixes: str, cluster_id: str = "") -> Records:
        """List all that a cluster id holds, or only the keys that start with one of `prefixes`."""
        store = await self.store()
        cluster_id = cluster_id or self.cluster_id
        if (cluster_id, *prefixes) not in self._listings:
            items = {}
            for prefix in prefixes or ("",):
                async for item in store.listing(prefix, cluster_id):
                    items[item.key] = item
            self._listings[cluster_id, *prefixes] = Records(items.values())
        return self._listings[cluster_id, *prefixes]

    async def listing(self, prefix: str = "") -> AsyncIterator[Stored | Unreadable]:
        """Yield each record and alias, and keep none. The role record is left out."""
        async for item in (await self.store()).listing(prefix, self.cluster_id):
            if item.key != ROLE_KEY:
                yield item

    async def run(
        self, steps: Steps[_T], cluster_id: str = "", cluster: ChosenCluster | None = None
    ) -> _T:
        """Make the calls of `steps` on the store, and on the Lease of `cluster` or its own."""
        store = await self.store()
        cluster_id = cluster_id or self.cluster_id

        async def answer(call: Call) -> object:
            if isinstance(call, ReadLease | PutLease):
                return await answer_lease((cluster or self.cluster).client, cluster_id, call)
            return await store.call(call, cluster_id)

        return await drive_async(steps, answer)

    def look_again(self) -> None:
        """Forget what was read of the store and the live cluster. A dump cannot be read twice."""
        self._listings.clear()
        if not self.dumps:
            self._forest = None

    # The control plane

    @property
    def control_plane_id(self) -> str:
        """As given or, if the command has read a live cluster, as deployed. It may be `auto`."""
        return self.speaks_for or self.choice.control_plane_id or self._deployed_id

    async def role(self, cluster_id: str = "") -> RoleStatus:
        """Read a cluster id's role record, and find out what the command is to it."""
        role = role_record(await self.run(read_activation(), cluster_id))
        me = self.control_plane_id
        # Roles apply only to a registered cluster id, so only then must the cluster be asked.
        if role.active and me in ("", AUTO):
            if self._asked_id is None:
                self._asked_id = await self._ask_control_plane()
            me = self._asked_id
        return await self.role_of(me, role, cluster_id)

    async def role_of(self, me: str, role: Record, cluster_id: str = "") -> RoleStatus:
        """Add the cluster's Lease to a role record. Without that cluster, the id alone decides."""
        status = RoleStatus(cluster_id or self.cluster_id, me, role)
        if not (role.lease and role.active == me and self._has_cluster):
            return status
        try:
            found = evolve(status, lease=await self.run(read_lease(role, me), cluster_id))
            is_other = found.rewound and await self._reaches_other_than(found)
        except KubeError as error:
            hint = "" if self.needs_cluster else f" {_WITHOUT_CLUSTER}"
            raise KubeError(f"{error}{hint}") from error
        return status if is_other else found

    async def _reaches_other_than(self, status: RoleStatus) -> bool:
        """A flag may name one control plane while the kubeconfig reaches another."""
        if await self.cluster.control_plane_id() == status.control_plane_id:
            return False
        # If its deployment shows no id, a cluster that has ever counted may well be the named one.
        has_counted = status.lease is not None and status.lease.count > 0
        return bool(await self.cluster.deployed_id()) or not has_counted

    async def _ask_control_plane(self) -> str:
        if not self._has_cluster:
            if self.control_plane_id == AUTO:
                raise InputError(
                    "The control plane id `auto` needs a cluster to ask. Set KUBECONFIG, or give "
                    "the id itself with --control-plane-id."
                )
            note("No cluster is at hand, so enbr does not check that yours is the active one.")
            return ""
        try:
            return await self.cluster.control_plane_id()
        except KubeError as error:
            raise InputError(
                f"enbr cannot tell which control plane the cluster is. {error} If the cluster is "
                "lost, add --no-cluster."
            ) from error

    async def check_writer(self, cluster_id: str = "") -> str:
        """Raise `NotActiveError`, or return the id of the control plane that writes, if any."""
        status = await self.role(cluster_id)
        writer = Writer(status.control_plane_id, self.handing_to)
        check_may_write(writer, status.record, status.cluster_id, status.lease)
        return status.control_plane_id

    # Talking to the user

    def tell(self, *lines: str) -> None:
        """Print lines for people. Under --json, stdout is kept for the result."""
        (note if self.as_json else say)("\n".join(map(one_line, lines)))

    def where(self) -> dict[str, object]:
        """The fields with which a JSON result starts."""
        if self.choice == NO_STORE:
            return {}
        return {"store": str(self.choice.store), "clusterId": self.choice.cluster_ids[0]}

    def command_line(self, *words: str, context: str | None = None) -> str:
        """Return an `enbr` command for the same store and cluster, ready to paste."""
        choice = self.choice
        # The next command may not read the dump or the cluster that has shown the id to this one.
        names_id = choice.cluster_id_is_given or (choice.cluster_id_is_found and not self.many_ids)
        flags = {
            "--store": None if choice.store_is_default else str(choice.store),
            "--cluster-id": choice.cluster_ids[0] if names_id else None,
            "--control-plane-id": choice.control_plane_id,
            "--kubeconfig": self.cluster.kubeconfig,
            "--context": context or self.cluster.context,
        }
        given = [word for flag, value in flags.items() if value for word in (flag, value)]
        return one_line(shlex.join(["enbr", *words, *given]))

    def suggest(self, *words: str, context: str | None = None) -> None:
        """Name the next command. With `context`, it is for another cluster."""
        note(f"Next: {self.command_line(*words, context=context)}")

    async def close(self) -> None:
        await self.cluster.client.close()
        if self._stores:
            await self._stores.close()


def command(
    name: str,
    *,
    changes: bool = False,
    needs_cluster: bool = False,
    many_ids: bool = False,
    creates_store: bool = False,
    default_store: str | None = None,
    has_store: bool = True,
) -> Callable[[_Body], click.Command]:
    """Make a command of a coroutine that takes a `Context` and its own flags, and returns a code.

    - `changes`: it takes `--dry-run` and `--yes`, for `changing.make_changes`.
    - `needs_cluster`: it always reads the live cluster, so it has no `--no-cluster`.
    - `many_ids`: it works on every cluster id that the cluster uses.
    - `creates_store`: it may make an SQLite file.
    - `default_store`: the store that it uses unless `--store` is given.
    - `has_store`: without this, it has no flags for a store.

    If the command declares `dumps` or `functions`, the context takes those too.
    """

    def declare(body: _Body) -> click.Command:
        async def run(**flags: Any) -> int:
            choice = NO_STORE
            if has_store:
                store, *ids = map(flags.pop, ("store", "cluster_id", "control_plane_id"))
                choice = from_flags(default_store if store is None else store, *ids)
            shared = {key: flags.pop(key) for key in _SHARED_FLAGS if key in flags}
            where = flags.pop("kubeconfig"), flags.pop("context")
            ctx = Context(
                choice=choice,
                cluster=ChosenCluster(*where, shared.get("functions", ())),
                needs_cluster=needs_cluster,
                many_ids=many_ids,
                creates_store=creates_store,
                **shared,
            )
            try:
                return await body(ctx, **flags)
            finally:
                await ctx.close()

        @functools.wraps(body)
        def start(**flags: Any) -> None:
            click.get_current_context().exit(asyncio.run(run(**flags)))

        declared: Callable[..., None] = options.change_options(start) if changes else start
        declared = options.json_option(declared)
        if not needs_cluster:
            declared = options.no_cluster_option(declared)
        declared = options.cluster_options(declared)
        if has_store:
            declared = options.control_plane_option(declared)
            declared = options.store_option(options.cluster_id_option(declared))
        return click.command(name)(declared)

    return declare
