"""The behaviour that every `Store` must have, as a test suite."""

from collections.abc import Awaitable, Callable
from typing import Any, ClassVar

from enbr_core.errors import ConflictError
from enbr_core.model.record import Cause, Creation, Entry, Lease, PastName, Record, SealedSecret
from enbr_core.ports import Store, Stored

_CLUSTER = "prod"
_KEY = "team/db/example.org/v1/XDb/db-x7k2p"
_TIME = "2025-01-02T03:04:05Z"
_AWKWARD = ("a", "A", "a/", "/a", "a//b", "a/b", "a%2Fb", "a_b", "a b", "..", "a/../b", "é日本😀")

FORMAT_2_RECORD = Record(
    entries={
        "vpc": Entry(
            external_name="vpc-0a1b2c",
            annotations={"example.org/lock": "claimed"},
            control_plane="blue",
            deletes=True,
            unproven=True,
            moved_to="none/none/example.org/v1/XNet/other",
        )
    },
    control_plane="blue",
    active="blue",
    active_since="2025-01-02T03:04:05Z",
    handover_to="green",
)
FORMAT_3_RECORD = Record(
    entries={
        "vpc": Entry(
            external_name="vpc-0a1b2c",
            only_observed=True,
            imported=True,
            creation=Creation(began=_TIME, object="uid-1", review="uid-2"),
            found_by=_TIME,
            unapproved=True,
            secrets=(
                SealedSecret(
                    role="connection",
                    external_name="vpc-0a1b2c",
                    keys=("large", "password"),
                    tokens={"password": "sealed-token"},
                    written=_TIME,
                    holder="uid-1",
                    secret="uid-3",
                    unconfirmed=("password",),
                ),
            ),
        )
    },
    lease=Lease(namespace="crossplane-system", count=1735787045001, token="5e5e", since=_TIME),
    history=tuple(
        PastName(resource="vpc", external_name="vpc-0", cause=cause, at=_TIME)
        for cause in (Cause.ONLY_OBSERVED, Cause.ABANDONED)
    ),
)
FULL_RECORD = Record(
    entries={
        "vpc": Entry(
            external_name="vpc-0a1b2c",
            resource_name="db-x7k2p-9fd3a",
            group="ec2.aws.upbound.io",
            kind="VPC",
            stored_at=_TIME,
            created_at="2025-01-01T00:00:00Z",
            orphaned=True,
            child_key="none/none/example.org/v1/XNet/net",
            connection_keys=("password", "username"),
            sealed={"password": "sealed-token"},
            sealed_for="alias:team/old/example.org/XDb\nvpc",
        ),
        'odd. #key :"é"': Entry(external_name='arn:aws:iam::012345678901:role/<a&b> "日本"\n'),
        "named": Entry(resource_name="db-x7k2p-named"),
        "nameless": Entry(kind="Secret"),
    },
    history=(
        PastName(
            resource="vpc",
            external_name="vpc-old",
            resource_name="db-old",
            cause=Cause.REPLACED,
            at=_TIME,
        ),
    ),
    identity="alias:team/db/example.org/XDb",
    claim_kind="Db",
    owners=("uid-1", "uid-2"),
    moved_from=("team/db/example.org/v1/XDb/db-aaaaa",),
    moves=1,
    superseded_by="team/db/example.org/v1/XDb/db-zzzzz",
    targets=(_KEY,),
)


class StoreContract:
    """Subclass this under pytest with an async plugin, and give it an empty `store` fixture.

    class TestMyStore(StoreContract):
        gather = staticmethod(asyncio.gather)
    """

    #: Runs awaitables at the same time and returns their results in order.
    gather: ClassVar[Callable[..., Awaitable[Any]]]

    async def test_an_empty_store_has_no_record(self, store: Store) -> None:
        """Absence is None and an empty listing, not an error."""
        assert await store.get(_CLUSTER, _KEY) is None
        assert await _everything(store) == []

    async def test_a_record_comes_back_whole(self, store: Store) -> None:
        """Every field survives, and `put`, `get` and `list` agree on the revision."""
        revision = await store.put(_CLUSTER, _KEY, FULL_RECORD, None)

        assert await store.get(_CLUSTER, _KEY) == Stored(_KEY, FULL_RECORD, revision)
        assert await _everything(store) == [Stored(_KEY, FULL_RECORD, revision)]

    async def test_the_fields_of_format_2_survive(self, store: Store) -> None:
        """`encode_record` and `decode_record` give a store every field, in every release."""
        revision = await store.put(_CLUSTER, _KEY, FORMAT_2_RECORD, None)

        assert await store.get(_CLUSTER, _KEY) == Stored(_KEY, FORMAT_2_RECORD, revision)

    async def test_the_fields_of_format_3_survive(self, store: Store) -> None:
        """Without them, a resource that Crossplane only observed could be deleted."""
        revision = await store.put(_CLUSTER, _KEY, FORMAT_3_RECORD, None)

        assert await store.get(_CLUSTER, _KEY) == Stored(_KEY, FORMAT_3_RECORD, revision)

    async def test_a_record_without_entries_is_still_a_record(self, store: Store) -> None:
        """An alias has only targets, and an empty record is not an absent one."""
        records = {"alias:prod/db/example.org/XDb": Record(targets=(_KEY,)), _KEY: Record()}
        for key, record in records.items():
            revision = await store.put(_CLUSTER, key, record, None)

            assert await store.get(_CLUSTER, key) == Stored(key, record, revision)

    async def test_a_write_replaces_the_whole_record(self, store: Store) -> None:
        """Nothing of the earlier record is merged in."""
        first = await store.put(_CLUSTER, _KEY, FULL_RECORD, None)
        second = await store.put(_CLUSTER, _KEY, _named("new"), first)

        assert await store.get(_CLUSTER, _KEY) == Stored(_KEY, _named("new"), second)

    async def test_creating_never_overwrites(self, store: Store) -> None:
        """A revision of None means "only if absent"."""
        revision = await store.put(_CLUSTER, _KEY, _named("first"), None)

        assert not await _lands(store.put(_CLUSTER, _KEY, _named("second"), None))
        assert await store.get(_CLUSTER, _KEY) == Stored(_KEY, _named("first"), revision)

    async def test_a_stale_revision_changes_nothing(self, store: Store) -> None:
        """Even a write of the same content outdates the revision before it."""
        stale = await store.put(_CLUSTER, _KEY, _named("same"), None)
        current = await store.put(_CLUSTER, _KEY, _named("same"), stale)

        assert not await _lands(store.put(_CLUSTER, _KEY, _named("late"), stale))
        assert not await _lands(store.delete(_CLUSTER, _KEY, stale))
        assert await store.get(_CLUSTER, _KEY) == Stored(_KEY, _named("same"), current)

    async def test_a_deleted_record_is_gone(self, store: Store) -> None:
        """It is not read, listed or updated, and deleting it again succeeds."""
        revision = await store.put(_CLUSTER, _KEY, FULL_RECORD, None)
        await store.delete(_CLUSTER, _KEY, revision)
        await store.delete(_CLUSTER, _KEY, revision)
        await store.delete(_CLUSTER, "never/written", revision)

        assert not await _lands(store.put(_CLUSTER, _KEY, FULL_RECORD, revision))
        assert await store.get(_CLUSTER, _KEY) is None
        assert await _everything(store) == []

    async def test_a_revision_does_not_return_after_a_delete(self, store: Store) -> None:
        """A writer who read the deleted record cannot touch its successor."""
        old = await store.put(_CLUSTER, _KEY, _named("same"), None)
        await store.delete(_CLUSTER, _KEY, old)
        new = await store.put(_CLUSTER, _KEY, _named("same"), None)

        assert not await _lands(store.put(_CLUSTER, _KEY, _named("late"), old))
        assert not await _lands(store.delete(_CLUSTER, _KEY, old))
        assert await store.get(_CLUSTER, _KEY) == Stored(_KEY, _named("same"), new)

    async def test_cluster_ids_never_share_records(self, store: Store) -> None:
        """Any text is a cluster id, and ids that look alike stay apart."""
        clusters = ("prod", "Prod", "prod-1", "prod.1", "prod/a", "prod_a", "..", "é 1", "c" * 300)
        for cluster in clusters:
            await store.put(cluster, _KEY, _named(cluster), None)

        for cluster in clusters:
            found = await _everything(store, cluster_id=cluster)
            assert [(each.key, each.record) for each in found] == [(_KEY, _named(cluster))]

    async def test_keys_never_share_records(self, store: Store) -> None:
        """Any text of up to 1,024 bytes is a key, and keys that look alike stay apart."""
        keys = (*_AWKWARD, "k" * 1023 + "a", "k" * 1023 + "b", "é/" * 341)
        written = [
            Stored(key, _named(key), await store.put(_CLUSTER, key, _named(key), None))
            for key in sorted(keys)
        ]

        assert [await store.get(_CLUSTER, key) for key in sorted(keys)] == written
        assert await _everything(store) == written

    async def test_a_prefix_is_plain_text(self, store: Store) -> None:
        """It may end anywhere in a key, minds case, and has no wildcards."""
        keys = sorted((*_AWKWARD, _KEY, "team/db2/x", "k" * 900 + "/a", "k" * 900 + "/b"))
        for key in keys:
            await store.put(_CLUSTER, key, Record(), None)

        prefixes = ("a", "a/", "a%", "a_", "/", ".", "é日", "team/d", "team/db/", _KEY, "z", "*")
        for prefix in (*prefixes, "k" * 900 + "/a"):
            found = [each.key for each in await _everything(store, prefix)]
            assert found == [key for key in keys if key.startswith(prefix)], prefix

    async def test_a_long_listing_has_each_record_once(self, store: Store) -> None:
        """Following the pages gives more than a megabyte of records, with no gap or repeat."""
        keys = [f"team/{number:03}" for number in range(210)]
        for start in range(0, len(keys), 30):
            some = keys[start : start + 30]
            await self.gather(*(store.put(_CLUSTER, key, _named("n" * 5200), None) for key in some))

        assert [each.key for each in await _everything(store, "team/")] == keys

    async def test_one_of_several_rival_writers_wins(self, store: Store) -> None:
        """Of writes with the same condition exactly one lands, in creating and in updating."""
        revision = None
        for _ in ("create", "update"):
            rivals = [_named(f"rival-{number}") for number in range(8)]
            landed = await self.gather(
                *(_lands(store.put(_CLUSTER, _KEY, rival, revision)) for rival in rivals)
            )
            stored = await store.get(_CLUSTER, _KEY)

            assert stored is not None
            assert [r for r, won in zip(rivals, landed, strict=True) if won] == [stored.record]
            revision = stored.revision

    async def test_writers_that_retry_lose_nothing(self, store: Store) -> None:
        """Reading, adding an entry and retrying on a conflict keeps every writer's entry."""
        resources = [f"resource-{number}" for number in range(8)]
        await self.gather(*(add_entry(store, _CLUSTER, _KEY, each) for each in resources))
        stored = await store.get(_CLUSTER, _KEY)

        assert stored is not None
        assert sorted(stored.record.entries) == resources


async def add_entry(store: Store, cluster_id: str, key: str, resource: str) -> None:
    """Add an entry named after `resource` as a writer must: read, write, and retry on conflict."""
    while True:
        stored = await store.get(cluster_id, key)
        entries, revision = (stored.record.entries, stored.revision) if stored else ({}, None)
        record = Record(entries={**entries, resource: Entry(external_name=resource)})
        if await _lands(store.put(cluster_id, key, record, revision)):
            return


def _named(external_name: str) -> Record:
    return Record(entries={"vpc": Entry(external_name=external_name)})


async def _lands(write: Awaitable[object]) -> bool:
    try:
        await write
    except ConflictError:
        return False
    return True


async def _everything(store: Store, prefix: str = "", cluster_id: str = _CLUSTER) -> list[Stored]:
    page = await store.list(cluster_id, prefix)
    items = list(page.items)
    while page.next is not None:
        page = await store.list(cluster_id, prefix, page.next)
        items += page.items
    records = [item for item in items if isinstance(item, Stored)]
    assert records == items
    return sorted(records, key=lambda stored: stored.key)
