"""Stored formats are promised for good. A fixture is never edited: a new format gets new ones."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import attrs
import pytest

from enbr_adapters.sealer import AesSealer
from enbr_adapters.stores import codec
from enbr_adapters.stores.common import digest
from enbr_adapters.stores.dynamodb_item import encode, size_of
from enbr_core.model.record import Cause, Creation, Entry, Lease, PastName, Record, SealedSecret
from enbr_core.model.record_size import estimate_size
from enbr_core.model.sealed import binding
from enbr_core.settings.store_url import parse_store_url
from enbr_core.testing.store_contract import FORMAT_2_RECORD, FORMAT_3_RECORD, FULL_RECORD
from tests.records.support import SEALING
from tests.support.stores import KEY, ROOT, everything

FIXTURES = ROOT / "tests/fixtures/formats"
ALIAS = "alias:team/db/example.org/XDb"
OLD = "team/db/example.org/v1alpha1/XDb/pg1-aaaaa"
LONG = "none/none/example.org/v1/XNet/" + "n" * 253
TIME = "2025-01-02T03:04:05Z"

GO_RECORD = Record(
    entries={
        "vpc": Entry(external_name="vpc-0a1b2c", resource_name="pg1-x7k2p-9fd3a"),
        "role": Entry(external_name='arn:aws:iam::012345678901:role/<a&b> "日本"'),
        "secret": Entry(resource_name="pg1-x7k2p-password"),
    }
)
VERSION_1 = {
    KEY: Record(
        entries={
            "vpc": attrs.evolve(
                GO_RECORD.entries["vpc"],
                group="ec2.aws.upbound.io",
                kind="VPC",
                stored_at=TIME,
                created_at="2025-01-01T00:00:00Z",
                orphaned=True,
                connection_keys=("id", "owner"),
            ),
            "role": GO_RECORD.entries["role"],
            "secret": Entry(
                kind="Secret", sealed={"password": "token"}, sealed_for=f"{ALIAS}\nold"
            ),
            "net": Entry(resource_name="net", child_key="team/db/example.org/v1/XNet/net"),
        },
        history=tuple(
            PastName(resource="vpc", external_name="vpc-0", resource_name="a", cause=c, at=TIME)
            for c in map(Cause, ["replaced", "unconfirmed", "policy-change", "purged"])
        ),
        identity=ALIAS,
        claim_kind="Db",
        owners=("uid-1", "uid-2"),
        moved_from=(OLD,),
        moves=1,
    ),
    ALIAS: Record(targets=(KEY,)),
    LONG: Record(entries={"vpc": Entry(external_name="vpc-of-a-long-key")}),
    OLD: Record(entries=GO_RECORD.entries, identity=ALIAS, superseded_by=KEY),
}
VERSION_2 = {
    KEY: Record(
        entries={
            "vpc": Entry(external_name="vpc-0a1b2c", control_plane="blue", deletes=True),
            "bucket": Entry(external_name="logs", annotations={"example.org/lock": "claimed"}),
            "zone": Entry(external_name="Z0123", unproven=True),
            "subnet": Entry(kind="Subnet", moved_to="none/none/example.org/v1/XNet/other"),
        },
        identity=ALIAS,
        control_plane="blue",
    ),
    ALIAS: Record(targets=(KEY,)),
    "role:active": Record(active="blue", active_since=TIME, handover_to="green"),
}
#: The key `bytes(range(32))` has sealed "shown-once".
SEALED_SECRET = SealedSecret(
    role="connection",
    external_name="AKIA1",
    keys=("password",),
    tokens={"password": "aes1:C6zOywhl:DSP+yJlcQblwUW1Unjn7S4PuUT9QRWAyLWXIfAsUg/jNNYzr9Go="},
    written=TIME,
    holder="uid-1",
    secret="uid-3",
    unconfirmed=("password",),
)
VERSION_3 = {
    KEY: Record(
        entries={
            "vpc": Entry(external_name="vpc-0a1b2c", only_observed=True),
            "zone": Entry(external_name="Z0123", imported=True, found_by=TIME, unapproved=True),
            "key": Entry(external_name="AKIA1", secrets=(SEALED_SECRET,)),
            "db": Entry(creation=Creation(began=TIME, object="uid-1", review="uid-2")),
        },
        history=tuple(
            PastName(resource="vpc", external_name="vpc-0", cause=Cause(cause), at=TIME)
            for cause in ("only-observed", "abandoned")
        ),
        identity=ALIAS,
    ),
    ALIAS: Record(targets=(KEY,)),
    "role:active": Record(
        active="blue",
        active_since=TIME,
        lease=Lease(namespace="crossplane-system", count=1735787045001, token="5e5e", since=TIME),
    ),
}
CONTENTS = {"go": {KEY: GO_RECORD}, "v1": VERSION_1, "v2": VERSION_2, "v3": VERSION_3}


class DynamoDb:
    def __init__(self, request, url):
        self.table = request.getfixturevalue("table")

    def load(self, text):
        for item in json.loads(text):
            self.table.client.put_item(TableName=self.table.name, Item=item)

    def dump(self):
        return as_json(sorted(self.table.items(), key=lambda item: item["composition_key"]["S"]))


class ConfigMaps:
    def __init__(self, request, url):
        self.namespace = request.getfixturevalue("namespace")

    def load(self, text):
        for configmap in json.loads(text):
            self.namespace.kube.request("POST", self.namespace.path, configmap)

    def dump(self):
        kept = ("name", "labels", "annotations")
        return as_json(
            [
                {
                    "metadata": {k: v for k, v in c["metadata"].items() if k in kept},
                    "data": c["data"],
                }
                for c in self.namespace.configmaps().values()
            ]
        )


class Objects:
    def __init__(self, request, url):
        self.s3 = request.getfixturevalue("moto").client("s3")
        self.bucket = parse_store_url(url).name

    def load(self, text):
        for name, content in json.loads(text).items():
            self.s3.put_object(Bucket=self.bucket, Key=name, Body=content.encode())

    def dump(self):
        names = [each["Key"] for each in self.s3.list_objects_v2(Bucket=self.bucket)["Contents"]]
        bodies = {name: self.s3.get_object(Bucket=self.bucket, Key=name)["Body"] for name in names}
        return as_json({name: body.read().decode() for name, body in bodies.items()})


class Sqlite:
    def __init__(self, request, url):
        self.path = parse_store_url(url).path

    def load(self, text):
        with closing(sqlite3.connect(self.path)) as db:
            db.executescript(text)

    def dump(self):
        with closing(sqlite3.connect(self.path)) as db:
            header = [
                f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
                for name in ("application_id", "user_version")
            ]
            return "\n".join([*header, *db.iterdump(), ""])


def as_json(value):
    return json.dumps(value, indent=2, sort_keys=True) + "\n"


@pytest.fixture
def raw(request, url):
    """The store at `url`, reached without our code."""
    kinds = {"dynamodb": DynamoDb, "configmap": ConfigMaps, "s3": Objects, "sqlite": Sqlite}
    return kinds[url.partition(":")[0]](request, url)


OURS = [
    ("dynamodb", "v1-dynamodb.json"),
    ("configmap", "v1-configmaps.json"),
    ("s3", "v1-objects.json"),
    ("sqlite", "v1-sqlite.sql"),
]
OURS += [(url, fixture.replace("v1", v)) for v in ("v2", "v3") for url, fixture in OURS]
THEIRS = [("dynamodb", "go-dynamodb.json"), ("configmap", "go-configmaps.json")]


@pytest.mark.parametrize(("url", "fixture"), OURS + THEIRS, indirect=["url"])
async def test_each_stored_format_opens_whole(open_store, url, raw, fixture):
    """Every record is listed, read and can be written again."""
    expected = CONTENTS[fixture[:2]]
    raw.load((FIXTURES / fixture).read_text())
    store = await open_store(url)

    found = await everything(store)
    assert {key: item.record for key, item in found.items()} == expected
    for key, item in found.items():
        assert await store.get("prod", key) == item
        await store.put("prod", key, item.record, item.revision)
    assert {key: item.record for key, item in (await everything(store)).items()} == expected


def in_current_format(fixture):
    """Raise each record's version, and with it the checksum of the part that holds the record."""
    # The index of the parts has a version of its own, and its `generation` follows that.
    text = re.sub(r'(formatVersion\\?":)\d(?!,\\"generation)', r"\g<1>3", fixture)
    if "records.json" in fixture:
        old, new = (json.loads(each)[0]["data"]["records.json"] for each in (fixture, text))
        text = text.replace(digest(old), digest(new))
    return text


@pytest.mark.parametrize(("url", "fixture"), OURS, indirect=["url"])
async def test_a_record_is_laid_out_as_in_each_fixture(open_store, url, raw, fixture, monkeypatch):
    """Only its version differs. The first ConfigMap is too small for the last record."""
    fixed = SimpleNamespace(token_hex=lambda size: "5e" * size)
    monkeypatch.setattr("enbr_adapters.stores.common.secrets", fixed)
    monkeypatch.setattr("enbr_adapters.stores.configmap_data._MAX_VALUES", 2100)
    store = await open_store(url)
    await asyncio.gather(
        *(store.put("prod", k, record, None) for k, record in CONTENTS[fixture[:2]].items())
    )
    await store.delete("prod", "gone", await store.put("prod", "gone", Record(), None))

    assert raw.dump() == in_current_format((FIXTURES / fixture).read_text())


async def test_a_stored_token_of_an_owned_secret_opens():
    token, bound_to = SEALED_SECRET.tokens["password"], binding(SEALED_SECRET, "password")

    assert (await AesSealer(SEALING.sealing).unseal(token, bound_to)).value == b"shown-once"


def test_no_stored_field_is_untested_or_undocumented():
    """A new field needs a new format version, since this one refuses fields it does not know."""
    page = (ROOT / "docs/stores.md").read_text()
    fixtures = "".join(path.read_text() for path in FIXTURES.glob("v?-sqlite.sql"))
    first, second, third = map(codec.to_document, (FULL_RECORD, FORMAT_2_RECORD, FORMAT_3_RECORD))
    assert [each.pop("formatVersion") for each in (first, second, third)] == [3, 3, 3]

    entry = first["entries"]["vpc"] | second["entries"]["vpc"] | third["entries"]["vpc"]
    for kind, fields in {
        Record: first | second | third,
        Entry: entry,
        SealedSecret: entry["secrets"][0],
        PastName: first["history"][0],
    }.items():
        assert len(fields) == len(attrs.fields(kind))
        assert [name for name in fields if f"`{name}`" not in page] == []
        assert [name for name in fields if f'"{name}":' not in fixtures] == []
    assert [cause for cause in Cause if f"`{cause}`" not in page] == []


@pytest.mark.parametrize("entries", [1, 1000])
def test_the_estimate_of_a_records_size_is_close(entries):
    many = {f"rule-{number}": VERSION_1[KEY].entries["vpc"] for number in range(entries)}
    record = attrs.evolve(VERSION_1[KEY], entries=many)

    assert estimate_size(record) == pytest.approx(size_of(encode("", "", record)), rel=0.15)
