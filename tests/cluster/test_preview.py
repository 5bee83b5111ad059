"""`enbr audit` shows what a provider would change when a hold ends."""

import json

import pytest

from enbr_core.cluster.preview import read_preview
from tests.scenarios.scene import reasons
from tests.support.manifests import fixed, managed, xr

SECRET = "hunter2"


def test_the_audit_lists_differences_and_stays_clean(scene):
    wanted = {"region": "eu", "instanceType": "large", "monitoring": True, "userData": SECRET}
    scene.given["backupScope"] = "all"
    scene.compose(fixed(vpc=managed("VPC", {"forProvider": wanted})))
    scene.apply(network := xr("XNetwork", "main"))
    assert reasons(scene.annotate(network, observe_only="true")) == set()
    item = scene.get("main/vpc")
    item["status"]["atProvider"] |= {"instanceType": "small", "userData": f"old-{SECRET}"}
    scene.cluster.api.update(item, "provider")

    said, [root] = scene.store.enbr("audit").stdout, scene.store.json("audit")["roots"]

    assert 'Differs in instanceType: "small" in the cloud, "large" in the spec.' in said
    assert "Its provider shows too little to compare: monitoring, tags." in said
    assert root["resources"][0]["differences"] == [
        {"field": "instanceType", "spec": '"large"', "cloud": '"small"'},
        {"field": "userData", "spec": "(not printed)", "cloud": "(not printed)"},
    ]
    assert root["resources"][0]["notShown"] == ["monitoring", "tags"]
    assert SECRET not in said + json.dumps(root)


@pytest.mark.parametrize(
    ("spec", "cloud", "differing", "unseen"),
    [
        ({"size": 1, "on": False}, {"size": 1.0, "on": False, "arn": "a"}, [], []),
        ({"policy": '{"a": [1]}'}, {"policy": '{ "a":[1] }'}, [], []),
        ({"vpcIdRef": {"name": "a"}, "vpcIdSelector": {}, "notes": ""}, {}, [], []),
        ({"passwordSecretRef": {"name": "a"}}, {}, [], ["passwordSecretRef"]),
        ({}, {"tags": {"a/b": "1", "crossplane-name": "x", "aws:y": "z"}}, ['tags["a/b"]'], []),
        ({"tags": [{"key": "a", "value": "1"}]}, {"tags": {"a": "1", "b": "2"}}, ["tags.b"], []),
        ({"tags": ["a", "b"]}, {"tags": ["b"]}, ["tags[0]"], []),
        ({"zones": ["a", "b"]}, {"zones": ["b", "a", "c"]}, ["zones[]"], []),
        (
            {"rule": [{"port": 1}, {"port": 2}]},
            {"rule": [{"port": 2}, {"port": 1, "x": 0}]},
            [],
            [],
        ),
        ({"rule": [{"port": 1, "x": 1}]}, {"rule": [{"port": 2}]}, ["rule[0].port"], ["rule[0].x"]),
        ({"zones": []}, {"zones": ["a"]}, ["zones[]"], []),
    ],
)
def test_only_what_would_change_is_a_difference(spec, cloud, differing, unseen):
    preview = read_preview({"spec": {"forProvider": spec}, "status": {"atProvider": cloud}})

    assert [each.field for each in preview.differences] == differing
    assert list(preview.unseen) == unseen


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: {"name": text},
        lambda text: {"tags": {"type": text}},
        lambda text: {"manifest": {"stringData": {"type": text}}},
        lambda text: {"environment": [{"variables": {"engine": text}}]},
        lambda text: {"set": [{"name": "a", "value": text}]},
        lambda text: {"items": [text]},
        lambda text: {"password": len(text) * 1111},
    ],
)
def test_a_value_that_may_be_secret_is_not_kept(wrap):
    body = {"spec": {"forProvider": wrap(SECRET)}, "status": {"atProvider": wrap(f"{SECRET}x")}}

    [difference] = read_preview(body).differences

    assert (difference.spec, difference.cloud) == ("(not printed)", "(not printed)")


@pytest.mark.parametrize("hold", ["other-name", "unapproved"])
def test_status_reports_a_hold_whose_reason_is_gone(scene, hold):
    scene.apply(xr("XNetwork", "main"))
    item = scene.get("main/vpc")
    item["metadata"]["annotations"]["fn.crossplane.io/held"] = hold
    item["spec"]["managementPolicies"] = ["Observe"]
    scene.cluster.api.update(item, "kubectl")

    assert "HoldOutlived" in scene.store.enbr("status", code=3).stdout


def test_lists_in_lists_are_compared_once():
    spec, cloud = [1], [2]
    for _ in range(29):
        spec, cloud = [spec], [cloud]

    body = {"spec": {"forProvider": {"a": spec}}, "status": {"atProvider": {"a": cloud}}}

    assert [each.field for each in read_preview(body).differences] == ["a" + "[0]" * 30]
