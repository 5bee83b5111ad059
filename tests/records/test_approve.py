"""What `enbr adopt` stored stays held until it is approved, and the approval shows what changes."""

import json

import pytest
from attrs import evolve

from enbr_core.settings.validate import Scope
from tests.records.support import meanwhile
from tests.records.terraform import SECRET, adoptions, as_shown, instance, resource, state
from tests.records.test_adopt import (
    CLUSTER_XR,
    ONE_VPC,
    VPC,
    adopt,
    approve,
    cluster_with,
    dump_of,
    held,
)
from tests.support.manifests import fixed, managed, xr

GIVEN = adoptions(CLUSTER_XR, VPC)
KEY = "none/none/example.org/v1/XNetwork/main"


def test_the_hold_outlasts_an_export_and_an_older_export_does_not_bring_it_back(site, open_site):
    adopt(site, GIVEN)
    first = cluster_with(site, ONE_VPC, CLUSTER_XR)
    export, copy = site.enbr("export").stdout, open_site()
    copy.items()

    copy.enbr("import", "-", "--yes", stdin=export)
    cluster = copy.cluster(ONE_VPC, CLUSTER_XR, after=first)
    assert held(cluster) == ["main/vpc"]
    assert "enbr adopt FILE --approve" in copy.enbr("show", KEY).stdout
    approve(copy, cluster, GIVEN)
    copy.enbr("import", "-", "--yes", "--overwrite", stdin=export)

    assert held(copy.cluster(ONE_VPC, CLUSTER_XR, after=cluster)) == []


def test_a_policy_to_delete_does_not_cost_an_unapproved_id_its_entry(site):
    adopt(site, GIVEN)
    deleting = {"XNetwork": fixed(vpc=managed("VPC", {"deletionPolicy": "Delete"}))}
    cluster = cluster_with(site, deleting)
    cluster.step.given = evolve(cluster.step.given, backup_scope=Scope.ORPHANED)

    cluster.apply(CLUSTER_XR)
    cluster.settle()

    assert site.records()[KEY].entries["vpc"].external_name == "vpc-given"
    assert held(cluster) == ["main/vpc"]


@pytest.mark.parametrize("shown", [False, True])
def test_the_approval_names_the_tags_that_only_terraform_has(site, tmp_path, shown):
    tags = {"Name": "main", "team": SECRET, "owner": SECRET}
    vpc = instance("vpc-given", tags=tags, tags_all=tags | {"cost-centre": SECRET})
    saved = state(resource("aws_vpc", "main", vpc))
    (tmp_path / "state").write_text(json.dumps(as_shown(saved) if shown else saved))
    spec = {"forProvider": {"tags": [{"key": n, "value": "main"} for n in ("Name", "team")]}}
    adopt(site, GIVEN)
    cluster = cluster_with(site, {"XNetwork": fixed(vpc=managed("VPC", spec))}, CLUSTER_XR)
    document = adoptions(CLUSTER_XR, {"vpc": {"terraform": "aws_vpc.main"}})
    flags = ["--terraform-state", tmp_path / "state", "--dry-run"]

    said = approve(site, cluster, document, flags=flags).output

    assert "aws_vpc.main has tags that the spec lacks: 'cost-centre', 'owner'." in said
    assert "aws_vpc.main has tags that differ in the spec: 'team'." in said
    assert "too little to compare: tags." in said
    assert (SECRET in said, held(cluster)) == (False, ["main/vpc"])


def test_nothing_is_approved_that_was_not_stored_applied_and_seen(site):
    assert "The store has no ID" in approve(site, cluster_with(site, {}), GIVEN, code=1).stderr
    adopt(site, GIVEN)
    before = site.items()

    assert "not been applied" in approve(site, cluster_with(site, {}), GIVEN, code=1).stderr
    adopt(site, GIVEN, flags=["--approve"], code=1)  # There is no kubeconfig.
    assert site.items() == before

    unseen = adopt(site, GIVEN, flags=["--approve", "--no-cluster"], code=3)
    assert "could not show" in unseen.stderr
    assert held(cluster_with(site, ONE_VPC, CLUSTER_XR)) == []


def test_an_id_that_is_replaced_after_the_preview_is_not_approved(site, monkeypatch):
    adopt(site, GIVEN)
    cluster, stored = cluster_with(site, ONE_VPC, CLUSTER_XR), site.records()[KEY]
    other = evolve(stored, entries={"vpc": evolve(stored.entries["vpc"], external_name="vpc-2")})
    meanwhile(monkeypatch, lambda: site.put({KEY: other}))

    approve(site, cluster, GIVEN, code=1)

    assert site.records()[KEY].entries["vpc"].unapproved


@pytest.mark.parametrize(
    ("typed", "annotations", "code"),
    [
        ({}, {}, 1),
        ({"apiVersion": "ec2.aws.crossplane.io/v1beta1", "kind": "VPC"}, {}, 1),
        ({"apiVersion": "ec2.aws.upbound.io/v1beta1", "kind": "FlowLog"}, {}, 0),
        ({}, {"observe_only": "true"}, 0),
    ],
)
def test_an_id_that_another_object_manages_is_refused(site, typed, annotations, code):
    cluster = cluster_with(site, ONE_VPC, xr("XNetwork", "first"))
    cluster.apply(xr("XNetwork", "first", **annotations))
    cluster.settle()
    given = {"vpc": {"externalName": cluster.external_names()["first/vpc"]} | typed}

    result = adopt(site, adoptions(CLUSTER_XR, given), flags=dump_of(site, cluster), code=code)

    assert ("already manages" in result.stderr, KEY in site.records()) == (code == 1, code == 0)


@pytest.mark.parametrize("command", ["purge", "move"])
def test_taking_the_entry_away_is_no_approval(site, command):
    adopt(site, GIVEN)
    cluster = cluster_with(site, ONE_VPC, CLUSTER_XR)
    target = ["--to", f"{KEY}-2", "--no-cluster"] * (command == "move")

    site.enbr(command, KEY, "--resource=vpc", *target, "--yes", code=3 if target else 0)
    cluster.settle()

    assert held(cluster) == ["main/vpc"]
