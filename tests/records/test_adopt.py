"""`enbr adopt`, proved by an XR that then adopts."""

import json
import re
from pathlib import Path

import pytest

from enbr_core.model.record import Entry, Record
from enbr_core.model.ref import Ref
from enbr_core.planner.settled_cache import SettledCache
from enbr_core.testing.simulator.cloud import Cloud
from enbr_core.testing.simulator.provider import set_ready
from tests.crossplane.manifests import definition
from tests.krm.support import krm
from tests.records.support import ALIAS, KEY, enbr, meanwhile, pointer, record
from tests.records.terraform import adoptions
from tests.scenarios.scene import COMPOSITIONS, named_after_parent, nested
from tests.support import kinds
from tests.support.manifests import EXTERNAL_NAME, annotations_of, fixed, managed, xr

CLAIM, CLUSTER_XR = xr("Network", "main", "team"), xr("XNetwork", "main")
NAMESPACED_XR = xr("Net", "main", "team")
DB = xr("Db", "db", "team")
VPC = {"vpc": {"externalName": "vpc-given"}}
ONE_VPC = {"XNetwork": fixed(vpc=managed("VPC"))}
IN_CLOUD = [("VPC", "vpc-given"), ("Subnet", "subnet-a"), ("Subnet", "subnet-b")]


def tree(kind="XSubnets"):
    subnets = {name: {"externalName": f"subnet-{name}"} for name in "ab"}
    return VPC | {"subnets": {"apiVersion": "example.org/v1", "kind": kind, "resources": subnets}}


def adopt(site, *documents, flags=(), code=0):
    site.items()  # This makes SQLite's file.
    text = "\n".join(map(json.dumps, documents))
    return site.enbr("adopt", "-", "--yes", *flags, code=code, stdin=text)


def dump_of(site, cluster):
    dump = Path(site.url.removeprefix("sqlite://")).with_suffix(".json")
    dump.write_text("\n".join(json.dumps(cluster.api.get(ref)) for ref in cluster.api.refs()))
    return ["--dump", dump]


def approve(site, cluster, *documents, flags=(), code=0):
    """Approve by a dump of the cluster, and let the cluster follow."""
    result = adopt(
        site, *documents, flags=["--approve", *dump_of(site, cluster), *flags], code=code
    )
    cluster.settle()
    return result


def cluster_with(site, compositions, *manifests, **settings):
    """A cluster in a cloud that already has `IN_CLOUD`."""
    empty = site.cluster({})
    empty.cloud = Cloud()
    for kind, name in IN_CLOUD:
        empty.cloud.create({"kind": kind}, name)
    return site.cluster(compositions, *manifests, after=empty, **settings)


def held(cluster):
    objects = cluster.objects().items()
    return [path for path, item in objects if item["spec"].get("managementPolicies") == ["Observe"]]


@pytest.mark.parametrize("composition", [nested, named_after_parent])
@pytest.mark.parametrize("restore_only", [False, True])
@pytest.mark.parametrize(
    ("target", "documents"),
    [
        (CLUSTER_XR, [adoptions(CLUSTER_XR, tree())]),
        (CLAIM, [adoptions(CLAIM, tree(), compositeKind="XNetwork")]),
        (CLAIM, [adoptions(CLAIM, tree()), definition(kinds.LEGACY_XRS[0], "v1alpha1")]),
        (NAMESPACED_XR, [adoptions(NAMESPACED_XR, tree("Subnets"), compositeKind="Net")]),
        (
            NAMESPACED_XR,
            [definition(kinds.MODERN_XRS[0], "v1"), adoptions(NAMESPACED_XR, tree("Subnets"))],
        ),
    ],
)
def test_each_form_of_target_adopts_its_whole_tree(
    site, target, documents, composition, restore_only
):
    adopt(site, *documents)

    compositions = COMPOSITIONS | {"XNetwork": composition, "Net": composition}
    cluster = cluster_with(site, compositions, target, restore_only=restore_only)

    assert sorted(cluster.external_names().values()) == sorted(name for _, name in IN_CLOUD)
    assert (cluster.cloud.created, len(held(cluster))) == (IN_CLOUD, 3)
    approve(site, cluster, *documents)
    assert (cluster.cloud.created, held(cluster)) == (IN_CLOUD, [])
    before = site.items()
    adopt(site, *documents)
    assert site.items() == before


@pytest.mark.parametrize(
    ("target", "said", "cause"),
    [
        (xr("XNetwork", "main", "team"), "", "is cluster-scoped"),
        (xr("Net", "main"), "", "Give its namespace"),
        (CLAIM, "XOther", "but the XRD says XNetwork"),
    ],
)
def test_a_target_that_contradicts_its_xrd_is_refused(site, target, said, cause):
    xrds = [definition(each[0], "v1") for each in (kinds.LEGACY_XRS, kinds.MODERN_XRS)]

    result = adopt(site, adoptions(target, VPC, compositeKind=said), *xrds, code=1)

    assert (cause in result.stderr, site.records()) == (True, {})


def test_a_wrong_id_creates_nothing_and_can_be_corrected_below_a_live_claim(site):
    wrong = tree()
    wrong["subnets"]["resources"]["b"] = {"externalName": "subnet-typo"}
    adopt(site, adoptions(CLAIM, wrong, compositeKind="XNetwork"))
    cluster = cluster_with(site, COMPOSITIONS | {"XNetwork": named_after_parent}, CLAIM)
    refused = approve(site, cluster, adoptions(CLAIM, wrong, compositeKind="XNetwork"), code=1)
    assert re.search("Nothing was approved. Resource 'b' of .* is not Ready", refused.stderr)
    assert (cluster.cloud.created, len(held(cluster))) == (IN_CLOUD, 3)

    right, before = adoptions(CLAIM, tree(), compositeKind="XNetwork"), site.items()
    assert "add --overwrite" in adopt(site, right, code=3).stderr
    assert site.items() == before
    adopt(site, right, flags=["--overwrite"])
    item = cluster.objects()["team/main/subnets/b"]
    annotations_of(item)[EXTERNAL_NAME] = "subnet-b"
    cluster.api.update(item, "kubectl")
    cluster.settle()
    approve(site, cluster, right)

    assert (cluster.cloud.created, held(cluster)) == (IN_CLOUD, [])
    assert cluster.external_names()["team/main/subnets/b"] == "subnet-b"
    assert "subnet-typo" in {p.external_name for r in site.records().values() for p in r.history}


@pytest.mark.parametrize("name", ["vpc-given", "vpc-typo"])
def test_a_ready_object_is_held_and_comes_back_with_the_id_that_replaced_its_own(site, name):
    cluster = cluster_with(site, ONE_VPC, CLUSTER_XR)
    created = list(cluster.cloud.created)

    document = adoptions(CLUSTER_XR, {"vpc": {"externalName": name}})
    adopt(site, document, flags=["--overwrite"])
    cluster.step.cache = SettledCache()
    cluster.settle()
    assert held(cluster) == ["main/vpc"]
    assert "does not show the ID" in approve(site, cluster, document, code=1).stderr
    cluster.crossplane.delete(Ref.of(cluster.objects()["main/vpc"]))
    cluster.settle()
    approve(site, cluster, document, code=0 if name == "vpc-given" else 1)

    assert (cluster.external_names(), list(cluster.cloud.tags)) == ({"main/vpc": name}, created)
    assert held(cluster) == ([] if name == "vpc-given" else ["main/vpc"])


def test_an_id_is_respelled_for_another_kind(site):
    old = site.cluster({"XNetwork": fixed(vpc=managed("Vnet"))}, CLUSTER_XR)
    old.cloud.create({"kind": "VPC"}, "vpc-given")

    adopt(site, adoptions(CLUSTER_XR, VPC), flags=["--overwrite"])

    new = site.cluster(ONE_VPC, CLUSTER_XR, after=old)
    assert (new.external_names(), len(new.cloud.created)) == ({"main/vpc": "vpc-given"}, 2)


def test_verified_releases_a_kind_that_is_never_ready_while_held(site):
    verified = adoptions(CLUSTER_XR, {"vpc": VPC["vpc"] | {"verified": True}})
    assert "not stored yet" in adopt(site, verified, code=1).stderr
    adopt(site, adoptions(CLUSTER_XR, VPC))
    cluster = cluster_with(site, ONE_VPC)
    cluster.apply(CLUSTER_XR)
    cluster.reconcile(next(iter(cluster.git)))
    set_ready(item := cluster.objects()["main/vpc"], ready=False)
    cluster.api.update(item, "provider")
    cluster.provider.stalled.add(item["metadata"]["uid"])
    cluster.settle()
    assert held(cluster) == ["main/vpc"]

    assert "`verified: true`" in approve(site, cluster, adoptions(CLUSTER_XR, VPC), code=1).stderr
    adopt(site, verified)
    cluster.settle()
    assert held(cluster) == ["main/vpc"]
    approve(site, cluster, verified)

    assert (held(cluster), cluster.external_names()) == ([], {"main/vpc": "vpc-given"})


@pytest.mark.parametrize("name", ["vpc-given", "vpc-typo"])
@pytest.mark.parametrize("spec", [{}, {"managementPolicies": ["Observe", "Create"]}])
def test_krm_holds_a_standalone_resource_until_it_is_backed_up_and_approved(site, name, spec):
    manifest = managed("VPC", spec, name="shared")
    adopt(site, document := adoptions(manifest, {"self": {"externalName": name}}))

    cluster = cluster_with(site, {}, krm(site, manifest))
    assert (cluster.cloud.created, held(cluster)) == (IN_CLOUD, ["shared"])
    dump = json.dumps(cluster.objects()["shared"])
    enbr("backup", "-", "--yes", "--store", site.url, "--cluster-id=prod", stdin=dump)
    assert krm(site, manifest)["spec"]["managementPolicies"] == ["Observe"]
    approve(site, cluster, document, code=0 if name == "vpc-given" else 1)
    cluster.apply(krm(site, manifest))
    cluster.settle()

    assert cluster.cloud.created == IN_CLOUD
    assert held(cluster) == ([] if name == "vpc-given" else ["shared"])
    assert cluster.external_names() == {"shared": name}


def test_krm_binds_a_claim_to_the_xr_that_adopt_has_named(site):
    adopt(site, adoptions(CLAIM, tree(), compositeKind="XNetwork"))

    cluster = cluster_with(site, COMPOSITIONS | {"XNetwork": nested}, krm(site, CLAIM))

    assert cluster.cloud.created == IN_CLOUD
    assert not any(each.superseded_by for each in site.records().values())


@pytest.mark.parametrize("writes", range(4))
def test_a_crash_leaves_no_pointer_to_nothing_and_a_second_run_finishes(proxy, open_site, writes):
    site, document = open_site("dynamodb"), adoptions(CLAIM, tree(), compositeKind="XNetwork")
    if writes:
        proxy.fail("", "PutItem", times=writes)
    proxy.deny("PutItem")

    adopt(site, document, code=1)

    left = site.records()
    pointers = [(*r.targets, *(e.child_key for e in r.entries.values())) for r in left.values()]
    assert len(left) == writes
    assert {key for keys in pointers for key in keys} - {""} <= left.keys()
    proxy.heal()
    adopt(site, document)
    assert cluster_with(site, COMPOSITIONS | {"XNetwork": nested}, CLAIM).cloud.created == IN_CLOUD


def test_other_entries_stay_and_an_id_that_another_record_has_is_named(site):
    other = "none/none/example.org/v1/XNetwork/other"
    site.put({KEY: record(peer="vpc-2"), ALIAS: pointer(KEY)})
    site.put({other: record(identity="", main="vpc-given")})

    said = adopt(site, adoptions(DB, VPC, compositeKind="XDb")).stdout

    assert f"already stored as 'main' of {other}" in said
    entries = site.records()[KEY].entries
    assert entries["peer"] == record(peer="vpc-2").entries["peer"]
    assert (entries["vpc"].external_name, entries["vpc"].unproven) == ("vpc-given", True)
    assert site.records().keys() == {KEY, ALIAS, other}


def test_a_name_that_is_stored_after_the_plan_is_not_replaced(site, monkeypatch):
    site.put({KEY: record(), ALIAS: pointer(KEY)})
    meanwhile(monkeypatch, lambda: site.put({KEY: record(vpc="vpc-2")}))

    adopt(site, adoptions(DB, VPC, compositeKind="XDb"), flags=["--overwrite"], code=1)

    assert site.records()[KEY] == record(vpc="vpc-2")


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (adoptions(CLAIM, VPC), "may be a claim or a namespaced XR"),
        (adoptions(xr("Network", "a"), VPC, compositeKind="XNetwork"), "Give its namespace"),
        (adoptions(xr("XNetwork", "A/b"), VPC), "target.name is 'A/b'"),
        (adoptions(CLUSTER_XR, {}), "resources is missing or empty"),
        (adoptions(CLUSTER_XR, {"vpc": "vpc-1"}), "resources.vpc must be a mapping"),
        (adoptions(CLUSTER_XR, {"vpc": {"externalname": "a"}}), "Did you mean externalName?"),
        (adoptions(CLUSTER_XR, {"vpc": {"externalName": " "}}), "missing or empty"),
        (adoptions(CLUSTER_XR, {"vpc": {"externalName": "a\u200b"}}), "invisible character"),
        (adoptions(CLUSTER_XR, {"vpc": {"externalName": "a" * 5000}}), "characters long"),
        (adoptions(CLUSTER_XR, {"vpc": {"terraform": "a.b"}}), "Give --terraform-state"),
        (adoptions(CLUSTER_XR, {"vpc": VPC["vpc"] | {"terraform": "a.b"}}), "not both"),
        (adoptions(CLUSTER_XR, {"net": {"resources": VPC}}), "net.apiVersion is missing"),
        (adoptions(xr("XNetwork", "good"), VPC), "is given twice"),
        (adoptions(DB, VPC, compositeKind="XDb"), "had a record, but it is gone"),
        (adoptions(xr("XNetwork", "parent"), VPC), "is a nested XR"),
        (CLUSTER_XR, "kind Adoptions"),
    ],
)
def test_one_bad_document_names_its_cause_and_nothing_is_written(site, document, cause):
    parent = Record(entries={"vpc": Entry(resource_name="child", child_key=KEY)})
    site.put(before := {ALIAS: pointer(KEY), "none/none/example.org/v1/XNetwork/parent": parent})

    result = adopt(site, adoptions(xr("XNetwork", "good"), VPC), document, code=1)

    assert cause in result.stderr
    assert site.records() == before
