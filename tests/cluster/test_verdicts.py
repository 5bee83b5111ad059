"""What the drill says of each way in which a rebuild goes wrong, and of harmless look-alikes."""

import pytest

from tests.cluster.estate import (
    COMPOSER,
    CREATED,
    KEY,
    READY,
    ROOT,
    UID,
    about_xr,
    composite,
    drilled,
    function_alone,
    judged,
    plain,
    resource,
)
from tests.cluster.support import all_reasons, as_list, verdicts
from tests.records.support import enbr
from tests.support.manifests import ours

TWICE = "would be duplicated"
RESTORED = ("adopted", "Restored")
NAMED = ("adopted", "NothingToRestore")
HARMLESS = ("created", "NothingToRestore")
CHANGING_FIELD = (*RESTORED, "VolatileField")
FROM_UID = [UID, f"db{UID[:8]}", UID.replace("-", "")]


def alone(*resources):
    return [*composite(*resources), function_alone()]


@pytest.mark.parametrize("name", [f"logs-{ROOT}", *FROM_UID])
def test_with_the_function_alone_what_holds_the_xrs_uid_or_name_is_not_safe(name):
    assert judged(alone(resource(external=name, named_by=COMPOSER))) == (TWICE, "VolatileName")
    assert judged(alone(resource(external=name, named_by=None))) == (*RESTORED, "VolatileName")
    assert judged(alone(resource(identifier=name))) == CHANGING_FIELD


@pytest.mark.parametrize("text", FROM_UID)
def test_under_the_chart_only_a_field_that_holds_the_uid_is_not_safe(text):
    assert judged(composite(resource(external=text, named_by=COMPOSER)), safe=True) == RESTORED
    assert judged(composite(resource(identifier=f"db-{ROOT}")), safe=True) == RESTORED
    assert judged(composite(resource(identifier=text))) == CHANGING_FIELD


def test_the_function_alone_is_told_that_a_hash_in_an_external_name_cannot_be_seen():
    def limits(items):
        return " ".join(remark["message"] for remark in drilled(items, code=0)["remarks"])

    assert "a hash" in limits(alone(resource(external="logs-9f86d081", named_by=COMPOSER)))
    assert "a hash" not in limits(composite(resource(external="logs-9f86d081", named_by=COMPOSER)))


def test_what_a_parent_hands_down_is_followed_through_nested_xrs():
    def estate(**fields):
        low, leaf = composite(resource(**fields), name=f"{ROOT}-k8m2p", uid="low", key="part")
        middle, _ = composite(low, name=f"{ROOT}-t6bnd", uid="middle", key="part")
        return [*alone(middle), low, leaf]

    assert judged(estate(), safe=True) == RESTORED
    assert judged(estate(external=UID[:13], named_by=COMPOSER)) == (*NAMED, "VolatileName")
    assert judged(estate(identifier=UID[:12])) == CHANGING_FIELD
    for key, said in ((f"rule-{ROOT}", ()), (f"rule-{UID}", ("RecordNotFound",))):
        found = drilled(estate(key=key), code=3 if said else 0)
        assert verdicts(found) == {f"XApp/part/part/{key}": (*RESTORED, *said)}


@pytest.mark.parametrize(
    "fields",
    [
        {"roleRef": {"name": f"{ROOT}-role"}, "role": f"{ROOT}-role"},
        {"subnetIdRefs": [{"name": f"{ROOT}-a"}], "subnetIdSelector": {"matchLabels": {"id": UID}}},
        {"passwordSecretRef": {"name": f"{UID}-password"}},
        {"policy": f"arn:aws:s3:::{ROOT}-b2c5d/*"},
        {"name": "web-blue", "ami": "ami-0a1b2c90cb4f5e678", "region": "eu-west-1"},
    ],
)
def test_references_secret_names_and_restored_names_are_no_alarm(fields):
    assert judged(alone(resource(**fields)), safe=True) == RESTORED


def test_a_workspace_is_unknown_until_the_user_accepts_that():
    """Only its backend decides, and enbr does not read Terraform's configuration."""
    kind = "opentofu.upbound.io/Workspace"
    accepted = resource(kind=kind, annotations=ours(accept="IdentityUnknown"))

    assert judged(composite(resource(kind=kind))) == ("unknown", "IdentityUnknown")
    assert judged(composite(accepted), safe=True) == ("unknown", "IdentityUnknown")


RELEASE, OBJECT = "helm.crossplane.io/Release", "kubernetes.crossplane.io/Object"


def on_this_cluster(kind):
    group = kind.partition("/")[0]
    return plain(f"{group}/ProviderConfig", "default", credentials={"source": "InjectedIdentity"})


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": RELEASE, "namespace": f"ns-{ROOT}"},
        {"kind": OBJECT, "manifest": {"metadata": {"name": ROOT}}},
    ],
)
def test_a_field_that_names_something_remote_may_change_only_on_this_cluster(fields):
    items = alone(resource(**fields))

    assert judged(items)[2:] == ("VolatileField",)
    assert judged([*items, on_this_cluster(fields["kind"])], safe=True)[2:] == ()


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": RELEASE, "external": ROOT, "named_by": COMPOSER},
        {"kind": OBJECT, "name": ROOT, "external": ROOT, "manifest": {"kind": "Namespace"}},
    ],
)
def test_a_remote_name_that_changes_is_said_to_be_harmless_on_this_cluster(fields):
    items = alone(resource(**fields))

    assert judged(items) == (TWICE, "VolatileName")
    assert judged([*items, on_this_cluster(fields["kind"])])[2:] == ("NothingToRestore",)


def request(url):
    return resource(kind="http.crossplane.io/Request", mappings=[{"method": "GET", "url": url}])


def custom(kind):
    item = plain(kind, f"{ROOT}-b2c5d")
    item["metadata"]["annotations"] = {KEY: "main"}
    return item


FROM_STATUS = ours(external_name_from="status.atProvider.id")
LOCK = {"minio.crossplane.io/lock": "claimed"}
KEPT_LOCK = LOCK | ours(preserve_annotations="minio.crossplane.io/lock")
PENDING = {"crossplane.io/external-create-pending": "2030-01-01T00:00:00Z"}
MADE = {CREATED: "2030-01-01T00:00:00Z"}
ID = {"atProvider": {"id": "Z1"}}
KINDS = {
    "an ID in a response": (request(".response.body.id"), (TWICE, "NotRestorable")),
    "a fixed URL": (request('"https://a.example/1"'), NAMED),
    "ACK": (custom("s3.services.k8s.aws/Bucket"), (TWICE, "NotRestorable")),
    "an unknown operator": (custom("db.example.net/Cluster"), ("unknown", "IdentityUnknown")),
    "a known operator": (custom("cert-manager.io/Certificate"), HARMLESS),
    "an ID in status": (
        resource(external="", status=ID, annotations=MADE),
        (TWICE, "NoExternalName"),
    ),
    "external-name-from": (resource(external="", status=ID, annotations=FROM_STATUS), RESTORED),
    "a lock": (
        resource(kind="minio.crossplane.io/Bucket", annotations=LOCK),
        ("blocked", "AnnotationNotPreserved"),
    ),
    "a preserved lock": (
        resource(kind="minio.crossplane.io/Bucket", annotations=KEPT_LOCK),
        RESTORED,
    ),
    "an interrupted creation": (
        resource(annotations=PENDING, status={"conditions": []}),
        ("unknown", "CreationIncomplete"),
    ),
}


@pytest.mark.parametrize("case", KINDS)
def test_each_kind_is_judged_by_how_it_is_found(case):
    item, expected = KINDS[case]

    assert judged(composite(item), safe=expected[0] in ("adopted", "created")) == expected


def test_a_user_can_vouch_for_a_kind():
    items = composite(custom("db.example.net/Cluster"))

    for kind in ("Cluster", "Job, Cluster.db.example.net"):
        assert judged(items, "--recreatable", kind, safe=True) == HARMLESS
    assert judged(items, "--recreatable", "Cluster.other.net")[0] == "unknown"
    assert enbr("drill", "-", "--recreatable", "clusters", stdin=as_list(items)).exit_code == 2


def false(kind, reason, message=""):
    return {"type": kind, "status": "False", "reason": reason, "message": message}


FATAL = 'pipeline step "enbr" returned a fatal result: '
REFUSED = 'admission webhook "create.enbr.fn.crossplane.io" denied the request: no'


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        (false("ExternalNamesProtected", "AdoptionPending"), "AdoptionPending"),
        (false("ExternalNamesProtected", "RestoreIncomplete"), "RestoreIncomplete"),
        (false("Synced", "ReconcileError", FATAL + "Restore-only is on, and"), "XRStopped"),
        (false("Synced", "ReconcileError", REFUSED), "XRStopped"),
        (false("ExternalNamesProtected", "NameOverridden"), "NameOverridden"),
        (false("Synced", "ReconcileError", FATAL + "no such key"), "XRStopped"),
    ],
)
def test_an_xr_that_is_stopped_or_waiting_is_not_safe(condition, reason):
    found = drilled(composite(resource(), conditions=[condition]), code=3)

    assert about_xr(found) == ("unknown", reason)


def test_an_xr_with_no_resources_is_safe_only_if_it_is_ready_and_not_alone():
    assert about_xr(drilled(composite(conditions=[]), code=3)) == ("unknown", "NothingComposed")
    assert about_xr(drilled(composite(conditions=[READY]), code=3)) == (
        "unknown",
        "NothingComposed",
    )
    other = resource(key="", name="alone", external="alone")
    assert about_xr(drilled([*composite(conditions=[READY]), other], code=0)) == ("created",)


@pytest.mark.parametrize(
    ("policy", "name", "code"),
    [
        ("Manual", "app-2", 0),
        ("Manual", "app-1", 3),
        ("Manual", "gone", 3),
        ("Automatic", "app-1", 0),
    ],
)
def test_only_the_latest_revision_comes_back(policy, name, code):
    items = composite(
        resource(), compositionUpdatePolicy=policy, compositionRevisionRef={"name": name}
    )
    for number in (1, 2):
        kind = "apiextensions.crossplane.io/CompositionRevision"
        items.append(plain(kind, f"app-{number}", revision=number))
        items[-1]["metadata"]["labels"] = {"crossplane.io/composition-name": "app"}

    assert ("RevisionMissing" in all_reasons(drilled(items, code=code))) == bool(code)


def test_a_record_that_the_store_would_refuse_is_predicted():
    many = (resource(f"r{n}", external="x" * 4000 + str(n), name=f"r{n}") for n in range(110))

    assert "RecordTooLarge" in about_xr(drilled(composite(*many), code=3))


def test_a_resource_with_no_name_in_its_composition_is_shown_once_under_its_xr():
    found = drilled(composite(resource(key="")), code=3)

    assert verdicts(found) == {"XApp/": (TWICE, "UnnamedResource")}
    assert len(found["roots"]) == 1
