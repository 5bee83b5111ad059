"""Dumps as users have them: with copies, gaps, and no owners."""

import json
from copy import deepcopy

import pytest

from tests.cluster.estate import (
    CREATED,
    ROOT,
    claim_of,
    composite,
    drilled,
    function_alone,
    judged,
    plain,
    resource,
)
from tests.cluster.support import all_reasons, as_list, nodes, report, verdicts
from tests.records.support import enbr
from tests.support.manifests import EXTERNAL_NAME


@pytest.fixture
def store(tmp_path):
    return ("--store", f"sqlite://{tmp_path}/store.db", "--cluster-id", "prod")


def back_up(items, store, code):
    return report("backup", "-", "--yes", *store, code=code, stdin=as_list(items))


@pytest.mark.parametrize("step", [1, -1])
def test_of_two_copies_the_newer_counts(step):
    items = composite(resource())
    newer = deepcopy(items[1])
    newer["metadata"]["resourceVersion"] = "100"
    newer["metadata"]["annotations"][EXTERNAL_NAME] = "vpc-2"

    assert nodes(drilled([*items, newer][::step], code=0))["XApp/main"]["externalName"] == "vpc-2"


def test_one_name_with_two_uids_is_refused():
    done = enbr("drill", "-", stdin=as_list([*composite(resource()), *composite(uid="other")]))

    assert (done.exit_code, done.stdout) == (1, "")
    assert "two clusters" in done.stderr


def test_what_was_passed_over_is_said_and_is_not_safe(tmp_path, store):
    (tmp_path / "dump").mkdir()
    text = "Error from server (Forbidden): no\n" + as_list(composite(resource()))
    (tmp_path / "dump/all.json").write_text(text)
    (tmp_path / "dump/more.txt").write_text("apiVersion: v1\n")

    said = report("drill", tmp_path / "dump", code=3)["remarks"]
    stored = report("backup", tmp_path / "dump", "--yes", *store, code=3)

    assert [r["reason"] for r in said if r["unsafe"]] == ["NotRead"] * 2
    assert (stored["applied"], len(stored["warnings"])) == (True, 2)


def test_a_claim_whose_xr_is_absent_is_not_safe():
    other = claim_of("api-x2x2x")
    other["metadata"]["name"] = "api"

    assert drilled([*composite(resource()), claim_of(ROOT)], code=0)["safe"]
    assert "NotRead" in all_reasons(drilled([*composite(resource()), other], code=3))


def test_an_export_without_owners_gets_the_same_verdict():
    items = composite(resource(identifier=f"db-{ROOT}"))
    with_owners = judged([*items, function_alone()])
    for item in items:
        item["metadata"] = {k: item["metadata"][k] for k in ("name", "labels", "annotations")}

    assert (
        judged([*items, function_alone()])
        == with_owners
        == ("adopted", "Restored", "VolatileField")
    )


@pytest.mark.parametrize("labels", [{"crossplane.io/composite": "core"}, {}])
def test_a_fixture_is_joined_by_its_label_or_to_the_only_xr(labels):
    item = resource(name="core-vpc")
    item["metadata"]["labels"] = labels
    others = [plain("example.org/Net", "edge", "infra")] if labels else []

    found = drilled([plain("example.org/Net", "core", "infra"), *others, item], code=0)

    assert verdicts(found) == {"Net/main": ("adopted", "Restored")}


@pytest.mark.parametrize(("depth", "code"), [(32, 0), (33, 1)])
def test_a_tree_may_be_32_deep(depth, code):
    items = [resource()]
    for level in range(depth):
        items = composite(items[0], name=f"x{level}", uid=f"u{level}", key="part") + items[1:]

    done = enbr("drill", "-", stdin=as_list(composite(items[0]) + items[1:]))

    assert (done.exit_code, "more than 32" in done.stderr) == (code, bool(code))


def test_only_the_xr_that_its_claim_names_is_stored(store):
    left = composite(resource(external="vpc-left", name="a"), name="web-z9z9z", uid="left")
    items = [*composite(resource()), *left]

    assert back_up(items, store, 3)["items"] == []
    stored = back_up([*items, claim_of(ROOT)], store, 3)

    assert [item["key"] for item in stored["items"]] == [f"blue/web/example.org/v1/XApp/{ROOT}"]
    assert "AbandonedXR" in all_reasons(drilled([*items, claim_of(ROOT)], code=3))


def created(name, year):
    stamp = {CREATED: f"{year}-01-01T00:00:00Z"} if year else {}
    return composite(resource(external=name, annotations=stamp))


def test_a_backup_of_an_old_dump_says_what_it_kept(store):
    back_up(created("vpc-new", 2025), store, 0)

    [warning] = back_up(created("vpc-old", 2024), store, 3)["warnings"]

    assert "has the newer 'vpc-new' and keeps that" in warning
    assert judged(created("vpc-new", 2025), *store, safe=True) == ("adopted", "Restored")


@pytest.mark.parametrize(("first", "second"), [(None, 2025), (None, None), (2024, None)])
def test_an_old_dump_brings_no_name_back_from_history_even_if_stamps_are_missing(
    store, first, second
):
    back_up(created("vpc-old", first), store, 0)
    back_up(created("vpc-new", second), store, 3)

    [warning] = back_up(created("vpc-old", first), store, 3)["warnings"]

    assert "has the newer 'vpc-new' and keeps that" in warning


def test_a_name_that_a_person_has_changed_back_on_the_object_is_stored_again(store):
    back_up(created("vpc-old", 2024), store, 0)
    back_up(created("vpc-duplicate", 2025), store, 3)

    [warning] = back_up(created("vpc-old", 2025), store, 3)["warnings"]

    assert "changed from 'vpc-duplicate' to 'vpc-old'" in warning


def test_a_standalone_resource_is_judged_and_stored_by_the_deployments_settings(store):
    alone = resource(key="", name="alone", spec={"deletionPolicy": "Delete"})
    alone["metadata"]["annotations"][CREATED] = "2030-01-01T00:00:00Z"
    env = [{"name": "CLUSTER_ID", "value": "prod"}, {"name": "BACKUP_SCOPE", "value": "all"}]
    env += [{"name": "CONTROL_PLANE_ID", "value": "auto"}]
    pod = {"spec": {"containers": [{"name": "package-runtime", "env": env}]}}
    items = [
        alone,
        plain("pkg.crossplane.io/Function", "enbr", package="example.org/enbr:v1"),
        plain(
            "pkg.crossplane.io/DeploymentRuntimeConfig",
            "default",
            deploymentTemplate={"spec": {"template": pod}},
        ),
    ]
    assert verdicts(drilled(items, code=3)) == {"VPC": ("would be duplicated", "Standalone")}

    back_up(items, store[:2], 0)

    assert "vpc-1" in json.dumps(
        report("show", "none/none/ec2.aws.upbound.io/v1/VPC/alone", *store, code=0)
    )
    assert verdicts(drilled(items, *store[:2], code=0)) == {"VPC": ("adopted", "Standalone")}
