"""Spilled records under crashes, lost replies, rivals and the Go function."""

import asyncio
from contextlib import suppress

import pytest

from enbr_adapters.kube.client import KubeClient
from enbr_adapters.stores.configmap_api import ConfigMaps, OutdatedError
from enbr_adapters.stores.configmap_view import ConfigMapView
from enbr_core.errors import ConflictError, CorruptRecordError, StoreError
from enbr_core.model.record import Entry, Record
from tests.support.processes import wait_until
from tests.support.stores import FIRST, KEY, everything, go_key, named

pytestmark = pytest.mark.usefixtures("no_room")


@pytest.fixture
async def store(open_store, namespace):
    return await open_store(namespace.url)


@pytest.fixture
async def read_snapshot(namespace):
    """A function that reads the store as another process would, to act on it later."""
    async with KubeClient() as client:
        yield lambda: ConfigMapView.read(ConfigMaps(client, namespace.name), "prod")


async def records(store):
    return {key: item.record for key, item in (await everything(store)).items()}


def parts(namespace):
    return [name for name in namespace.configmaps() if name != FIRST]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_a_lost_reply_loses_no_record(store, kube_proxy, method):
    """The HTTP client repeats a PUT, so a commit can land and still be answered as a conflict."""
    await store.put("prod", "a", named("a"), None)
    kube_proxy.drop_reply(method, times=1)
    with suppress(StoreError):
        await store.put("prod", "b", named("b"), None)

    landed = {} if method == "POST" else {"b": named("b")}
    assert await records(store) == {"a": named("a"), **landed}


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_the_next_writer_clears_up_after_one_cut_short(store, namespace, kube_proxy, method):
    """A write that stops at any step counts whole or not at all, and leaves no part for good."""
    await store.put("prod", "a", named("a"), None)
    kube_proxy.fail("Stopped", method)
    with suppress(StoreError):
        await store.put("prod", "b", named("b"), None)
    kube_proxy.heal()
    await store.put("prod", "c", named("c"), None)

    assert await records(store) == {k: named(k) for k in ("abc" if method == "DELETE" else "ac")}
    assert len(parts(namespace)) == 1


async def test_a_writer_who_loses_a_race_leaves_nothing(store, namespace, read_snapshot):
    """Its part is deleted, and the winner's is not."""
    await store.put("prod", "a", named("a"), None)
    loser = await read_snapshot()
    await loser.put("lost", named("lost"), None)
    await store.put("prod", "b", named("b"), None)

    with pytest.raises(OutdatedError):
        await loser.commit()
    assert await records(store) == {"a": named("a"), "b": named("b")}
    assert len(parts(namespace)) == 1


@pytest.mark.parametrize("name_reused", [False, True])
async def test_a_slow_reader_never_takes_a_replaced_part_for_empty(
    store, namespace, read_snapshot, name_reused
):
    """It reads again, even if a writer who can no longer commit has reused the part's name."""
    await store.put("prod", "a", named("a"), None)
    reader, [part] = await read_snapshot(), parts(namespace)
    await store.put("prod", "b", named("b"), None)
    if name_reused:
        namespace.edit({"records.json": "{}"}, part)

    with pytest.raises(OutdatedError):
        await reader.find("a")


async def test_a_missing_part_is_a_failure_until_it_is_given_up(store, namespace, kube):
    """The command in the error does what it says."""
    await store.put("prod", KEY, named("a"), None)
    [part] = parts(namespace)
    kube.request("DELETE", f"{namespace.path}/{part}")

    for call in (store.list("prod", ""), store.get("prod", KEY)):
        with pytest.raises(StoreError, match=f"{part}, .* is missing") as caught:
            await call
    kube.kubectl(*str(caught.value).partition("kubectl ")[2].split())
    assert await store.get("prod", KEY) is None


@pytest.mark.parametrize("damage", ["index", "part"])
async def test_a_damaged_index_or_part_is_not_an_empty_store(store, namespace, kube, damage):
    """A tool that drops annotations, or cuts a value short, is found out."""
    await store.put("prod", KEY, named("a"), None)
    if damage == "index":
        first = namespace.configmaps()[FIRST]
        del first["metadata"]["annotations"]
        kube.request("PUT", f"{namespace.path}/{FIRST}", first)
    else:
        namespace.edit({"records.json": '{"team/'}, parts(namespace)[0])

    for call in (store.get("prod", KEY), store.put("prod", KEY, named("b"), None)):
        with pytest.raises(CorruptRecordError, match="ConfigMap"):
            await call


async def test_the_go_function_cannot_hide_a_spilled_record(store, namespace):
    """It never saw the spilled names, so what it writes adds to them."""
    spilled = {"vpc": Entry(external_name="vpc-1"), "db": Entry(external_name="db-1", kind="Db")}
    stale = await store.put("prod", KEY, Record(entries=spilled, identity="alias:x"), None)
    namespace.edit({go_key(KEY): '{"db":{"resourceName":"db-x"},"sg":{"externalName":"sg-1"}}'})

    db = Entry(external_name="db-1", resource_name="db-x", kind="Db")
    entries = spilled | {"db": db, "sg": Entry(external_name="sg-1")}
    found = await store.get("prod", KEY)
    assert found.record == Record(entries=entries, identity="alias:x")
    assert await everything(store) == {KEY: found}
    with pytest.raises(ConflictError):
        await store.delete("prod", KEY, stale)
    await store.delete("prod", KEY, found.revision)
    assert await everything(store) == {}


async def test_a_copy_made_by_label_is_a_whole_store(store, namespace, kube):
    """docs/stores.md says that they can be copied by their label."""
    await store.put("prod", KEY, named("a"), None)
    selected = ("configmaps", "-n", namespace.name, "-l", "externalname.fn.crossplane.io/store")
    copy = kube.kubectl("get", *selected, "-o", "yaml")
    kube.kubectl("delete", *selected)
    assert await records(store) == {}
    kube.kubectl("create", "-f", "-", stdin=copy)
    await store.put("prod", "b", named("b"), None)

    assert await records(store) == {KEY: named("a"), "b": named("b")}


async def test_a_read_does_not_wait_for_a_write_or_learn_of_it_early(store, kube_proxy):
    """The write's new part exists, and the first ConfigMap does not name it yet."""
    revision = await store.put("prod", KEY, named("a"), None)
    kube_proxy.pause("PUT")
    write = asyncio.create_task(store.put("prod", KEY, named("b"), revision))
    await asyncio.to_thread(wait_until, lambda: kube_proxy.calls["PUT"], "the write")

    assert (await store.get("prod", KEY)).record == named("a")
    kube_proxy.heal()
    await write
    assert (await store.get("prod", KEY)).record == named("b")


async def test_a_configmap_that_was_kept_is_never_read_in_place_of_a_newer_one(
    store, namespace, kube
):
    """Neither another's write, nor damage, nor a loss goes unseen, and our edits are not kept."""

    async def read():
        return (await (await ConfigMapView.read(api, "prod")).find(KEY)).record

    async with KubeClient() as client:
        api = ConfigMaps(client, namespace.name)
        revision = await store.put("prod", KEY, named("a"), None)
        await (await ConfigMapView.read(api, "prod")).put(KEY, named("unsaved"), revision)
        assert await read() == named("a")
        await store.put("prod", KEY, named("b"), revision)
        assert await read() == named("b")

        [part] = parts(namespace)
        namespace.edit({"records.json": '{"team/'}, part)
        with pytest.raises(CorruptRecordError):
            await read()
        kube.request("DELETE", f"{namespace.path}/{part}")
        with pytest.raises(StoreError, match="is missing"):
            await read()


async def test_a_commit_rewrites_only_a_few_parts_however_many_writers_wait(
    store, namespace, kube_proxy, monkeypatch
):
    """Here each record fills a part, so ten changes take three commits."""
    monkeypatch.setattr("enbr_adapters.stores.configmap_spill._SPLIT_ABOVE", 1)
    keys = "abcdefghij"
    revisions = await asyncio.gather(*(store.put("prod", k, named("old"), None) for k in keys))
    kube_proxy.calls.clear()

    changes = zip(keys, revisions, strict=True)
    await asyncio.gather(*(store.put("prod", k, named(k), revision) for k, revision in changes))

    assert kube_proxy.calls["PUT"] == 3
    assert await records(store) == {key: named(key) for key in keys}
    assert len(parts(namespace)) == len(keys)
