"""Situations that a report once got wrong, each beside the one that looks most like it."""

import json

import pytest

from tests.cluster.estate import CREATED, KEY, ROOT, composite, drilled, judged, plain, resource
from tests.cluster.support import as_list, report, verdicts
from tests.support.manifests import EXTERNAL_NAME

RESTORED = ("adopted", "Restored")
THEN = "2030-01-01T00:00:00Z"


def test_an_xr_whose_own_schema_has_for_provider_is_an_xr_at_any_level(site):
    own = {"forProvider": {"region": "eu-west-1"}}
    child, leaf = composite(resource(), name=f"{ROOT}-k8m2p", uid="low", key="part", **own)
    items = [*composite(child, **own), leaf]

    site.enbr("backup", "-", "--yes", stdin=as_list(items))

    assert verdicts(drilled(items, code=0)) == {"XApp/part/main": RESTORED}
    entries = (entry for record in site.records().values() for entry in record.entries.values())
    assert [entry.external_name for entry in entries if entry.external_name] == ["vpc-1"]


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("crossplane.io/external-create-failed", ("unknown", "CreationIncomplete")),
        (CREATED, RESTORED),
    ],
)
def test_the_id_of_an_unhealthy_resource_counts_only_if_it_was_created(stamp, expected):
    stamps = {"crossplane.io/external-create-pending": THEN, stamp: THEN}
    unhealthy = {"conditions": [{"type": "Ready", "status": "False"}]}
    items = composite(resource(annotations=stamps, status=unhealthy))

    assert judged(items, safe=expected == RESTORED) == expected


@pytest.mark.parametrize(
    ("in_git", "expected"),
    [
        ({EXTERNAL_NAME: "office"}, ("blocked", "NameOverridden")),
        ({EXTERNAL_NAME: "vpc-1"}, ("adopted", "NothingToRestore")),
        ({}, RESTORED),
    ],
    ids=["replaced", "the same", "none"],
)
def test_a_name_in_git_must_be_the_one_that_the_provider_uses(in_git, expected):
    applied = json.dumps({"metadata": {"name": "office", "annotations": in_git}})
    said = {CREATED: THEN, "kubectl.kubernetes.io/last-applied-configuration": applied}
    single = resource(key="", name="office", annotations=said)

    found = drilled([single], code=0 if expected[0] == "adopted" else 3)

    assert verdicts(found) == {"VPC": expected}


@pytest.mark.parametrize(
    ("kind", "policy", "outcome"),
    [
        ("s3.services.k8s.aws/Bucket", "adopt-or-create", "adopted"),
        ("s3.services.k8s.aws/Bucket", "adopt", "would be duplicated"),
        ("ec2.services.k8s.aws/VPC", "adopt-or-create", "would be duplicated"),
    ],
)
def test_ack_adopts_without_adoption_fields_only_what_its_spec_names(kind, policy, outcome):
    item = plain(kind, f"{ROOT}-b2c5d")
    item["spec"]["name"] = "invoices"
    item["metadata"]["annotations"] = {KEY: "main", "services.k8s.aws/adoption-policy": policy}

    assert judged(composite(item), safe=outcome == "adopted")[0] == outcome


@pytest.mark.parametrize("nested", [False, True], ids=["a resource", "a nested XR"])
def test_what_is_deleted_after_its_xr_has_gone_fails_no_drill_and_no_backup(site, nested):
    left = [resource(external="vpc-old", name="old-w2x4z-b2c5d")]
    if nested:
        left = composite(left[0], name="old-w2x4z-k8m2p", uid="low", key="part")
    composite(left[0], name="old-w2x4z", uid="gone")
    items = [*composite(resource()), *left]
    drilled(items, code=3)

    left[0]["metadata"]["deletionTimestamp"] = THEN

    assert ("created", "BeingDeleted") in verdicts(drilled(items, code=0)).values()
    flags = ("--store", site.url, "--cluster-id", "prod", "--yes")
    assert report("backup", "-", *flags, code=0, stdin=as_list(items))["applied"]


@pytest.mark.parametrize(("said", "code"), [("false", 3), ("true", 0)])
def test_an_xr_that_turns_enbr_off_is_not_safe_in_a_dump_with_no_composition(site, said, code):
    items = composite(resource())
    site.enbr("backup", "-", "--yes", stdin=as_list(items))
    items[0]["metadata"]["annotations"]["fn.crossplane.io/enable-external-store"] = said

    result = site.enbr("drill", "-", stdin=as_list(items), code=code)

    assert ("NotEnabled" in result.stdout) == (said == "false")
