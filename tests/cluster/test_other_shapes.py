"""The same faults in other shapes, each beside the harmless estate that looks most like it."""

import pytest

from tests.cluster.estate import (
    COMPOSER,
    ROOT,
    UID,
    about_xr,
    claim_of,
    composite,
    drilled,
    function_alone,
    judged,
    plain,
    resource,
)
from tests.cluster.support import as_list, nodes, report, verdicts
from tests.support.manifests import EXTERNAL_NAME

TWICE = "would be duplicated"
RESTORED, NAMED = ("adopted", "Restored"), ("adopted", "NothingToRestore")
CHANGING_FIELD = (*RESTORED, "VolatileField")


def check(items, expected, *flags):
    assert judged(items, *flags, safe=expected in (RESTORED, NAMED)) == expected


def alone(*resources):
    return [*composite(*resources), function_alone()]


@pytest.mark.parametrize("end", ["redis", "web02", "node2", "s3k8s"])
def test_a_chosen_name_does_not_pass_for_a_generated_one(end):
    name = f"{ROOT}-{end}"

    check(alone(resource(name=name, identifier=name)), CHANGING_FIELD)


def test_a_generated_name_comes_back_with_all_that_holds_it():
    name = f"{ROOT}-pg256"

    check(alone(resource(name=name, policy=f"arn:{name}", filledInByProvider=name)), RESTORED)


def test_a_field_that_is_made_from_a_restored_id_comes_back():
    def estate(**role):
        name = f"{ROOT}-runner"
        others = resource("role", "iam.aws.upbound.io/Role", name, name=name, **role)
        return alone(resource(roleArn=f"arn:aws:iam::1:role/{name}"), others)

    check(estate(), RESTORED)
    # The composition makes that name from the XR's, and so may make the field in the same way.
    check(estate(named_by=COMPOSER), CHANGING_FIELD)


def test_a_field_does_not_come_back_because_its_own_id_was_made_from_it():
    check(alone(resource(external=f"db-{ROOT}", identifier=f"db-{ROOT}")), CHANGING_FIELD)


def wrapping(kind, in_use="", external="", **spec):
    inner = plain(kind, "inner", **spec)
    inner["metadata"]["annotations"] = {EXTERNAL_NAME: external}
    seen = {"atProvider": {"manifest": {"metadata": {"annotations": {EXTERNAL_NAME: in_use}}}}}
    return composite(resource(kind="kubernetes.crossplane.io/Object", manifest=inner, status=seen))


def config(source):
    return plain(
        "kubernetes.crossplane.io/ProviderConfig", "default", credentials={"source": source}
    )


SUBNET = "ec2.aws.upbound.io/Subnet"
WRAPS, WRAPS_UNKNOWN = (*NAMED, "NotRestorable"), (*NAMED, "IdentityUnknown")


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (wrapping(SUBNET, "subnet-1", forProvider={}), WRAPS),
        (wrapping(SUBNET, UID, UID, forProvider={}), WRAPS),
        (wrapping(SUBNET, forProvider={}), WRAPS),
        (wrapping("rds.services.k8s.aws/DBInstance"), WRAPS),
        (wrapping("db.example.net/Cluster"), WRAPS_UNKNOWN),
        (wrapping(SUBNET, "subnet-1", "subnet-1", forProvider={}), NAMED),
        (wrapping(SUBNET, "inner", forProvider={}), NAMED),
        (wrapping("cert-manager.io/Certificate"), NAMED),
        (wrapping("apps/Deployment"), NAMED),
    ],
)
def test_an_object_on_this_cluster_is_as_safe_as_what_it_wraps(items, expected):
    check([*items, config("InjectedIdentity")], expected)


def test_what_an_object_wraps_survives_on_another_cluster_or_can_be_vouched_for():
    items, other = wrapping(SUBNET, forProvider={}), wrapping("db.example.net/Cluster")

    assert judged([*items, config("Secret")], safe=True) == NAMED
    check(items, WRAPS_UNKNOWN)
    check([*other, config("InjectedIdentity")], NAMED, "--recreatable", "Cluster")


def exported(*more, **fields):
    items = composite(resource(named_by=None, **fields))
    for item in items:
        item["metadata"] = {k: item["metadata"][k] for k in ("name", "labels", "annotations")}
    return [*items, *more]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (exported(clusterIdentifier=UID), CHANGING_FIELD),
        (exported(function_alone(), external=f"logs-{UID}"), (*RESTORED, "VolatileName")),
        (exported(external=f"logs-{UID}"), RESTORED),
        (exported(function_alone(), clusterIdentifier="db"), RESTORED),
    ],
)
def test_without_the_xrs_uid_any_uuid_may_be_that(items, expected):
    check(items, expected)


def test_a_pinned_xr_is_unknown_if_no_revision_was_read():
    pin = {"compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": "app-1"}}

    assert about_xr(drilled(composite(resource(), **pin), code=3)) == ("unknown", "RevisionMissing")


def test_what_was_made_with_generate_name_may_not_find_its_record_but_is_stored(tmp_path):
    claimless, claimed, claim = composite(resource()), composite(resource()), claim_of(ROOT)
    single = resource(key="", name="logs-b2c5d", external="logs-b2c5d")
    del claimless[0]["spec"]["claimRef"], claimless[0]["metadata"]["labels"]
    for item, prefix in ((claimless[0], "web-"), (claimed[0], "web-"), (single, "logs-")):
        item["metadata"]["generateName"] = prefix
    claim["metadata"]["generateName"] = "w"
    store = ("--store", f"sqlite://{tmp_path}/store.db", "--cluster-id", "prod")

    assert about_xr(drilled(claimless, code=3)) == ("unknown", "RecordNotFound")
    check(claimed, RESTORED)
    assert about_xr(drilled([*claimed, claim], code=3)) == ("unknown", "RecordNotFound")
    assert verdicts(drilled([single], code=3)) == {"VPC": (*RESTORED, "RecordNotFound")}
    assert report("backup", "-", "--yes", *store, code=0, stdin=as_list(claimless))["applied"]


def test_another_operators_cloud_resource_is_judged_although_no_xr_composes_it():
    others = [plain("sqs.services.k8s.aws/Queue", "jobs"), plain("argoproj.io/Application", "a")]

    assert verdicts(drilled([*composite(resource()), *others], code=3)) == {
        "XApp/main": RESTORED,
        "Queue": (TWICE, "NotRestorable"),
    }


def test_a_resource_does_not_stand_in_for_its_namesake_in_another_namespace():
    top, seen = composite(resource(kind="ec2.aws.m.upbound.io/VPC"))
    seen["metadata"]["namespace"] = "a"
    [listed] = top["spec"]["resourceRefs"]
    top["spec"]["resourceRefs"] = [listed | {"namespace": "a"}]
    drilled([top, seen], code=0)

    top["spec"]["resourceRefs"].append(listed | {"namespace": "b"})

    assert ("unknown", "NotRead") in verdicts(drilled([top, seen], code=3)).values()


def test_the_remedy_for_a_changing_field_warns_against_a_new_value():
    found = nodes(drilled(alone(resource(identifier=ROOT)), code=3))

    assert "may replace the resource" in found["XApp/main"]["remarks"][1]["remedy"]


@pytest.mark.parametrize(
    "fields",
    [
        {"settings": [{"userLabels": {"a": ROOT}}], "rootVolumeTags": {"Name": ROOT}},
        {"tag": [{"key": "Name", "value": ROOT}], "displayName": ROOT},
        {"values": {"auth": {"existingSecret": UID, "tlsSecret": UID}}},
        {"spec": {"references": [{"patchesFrom": {"name": UID}}]}},
        {"spec": {"connectionDetails": [{"name": UID}]}},
    ],
)
def test_labels_tags_display_names_and_secret_names_replace_nothing(fields):
    assert judged(alone(resource(**fields)), safe=True) == CHANGING_FIELD


@pytest.mark.parametrize("field", ["domainNameLabel", "secret", "stage"])
def test_a_field_that_only_sounds_like_a_label_may_replace_the_resource(field):
    check(alone(resource(**{field: ROOT})), CHANGING_FIELD)


def test_an_external_name_that_is_the_objects_own_is_the_providers_default():
    name = f"{ROOT}-logs"

    check(alone(resource(name=name, external=name, named_by=None)), RESTORED)
