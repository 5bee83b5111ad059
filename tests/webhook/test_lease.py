"""A cluster whose Lease is set back, as an etcd restore does, with the real webhook and RBAC."""

import pytest

from enbr_core.model.record import Entry, Record
from enbr_core.model.role import ROLE_KEY
from tests.records.support import KEY
from tests.support.kube import KubeError
from tests.support.processes import wait_until
from tests.webhook.deployment import NAMESPACE, put, rendered
from tests.webhook.support import name_of, policies, vpc

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/enbr-role"
READER = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/enbr-webhook-lease"
MERGE = "application/merge-patch+json"


@pytest.fixture(scope="module", autouse=True)
def counts_quickly(webhook):
    usual = webhook.flags
    for flags in ((*usual, "--lease-seconds=0.2"), usual):
        webhook.stop()
        webhook.flags = flags
        webhook.start()
        if flags != usual:
            yield


@pytest.fixture
def site(plane, use_env):
    """The store, for commands that take the control plane id from the cluster."""
    use_env({"KUBECONFIG": plane.kube.kubeconfig})
    plane.name = plane.kube.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    plane.activate()
    plane.webhook.configure(control_plane_id="auto")
    see_counts(plane)
    return plane.site


def see_counts(plane):
    def count():
        lease = plane.site.records()[ROLE_KEY].lease
        return lease.count if lease else 0

    first = wait_until(count, "the first count", 20)
    wait_until(lambda: count() > first + 1, "more counts", 20)


def rewind(plane):
    snapshot = {"annotations": plane.kube.get(LEASE)["metadata"]["annotations"]}
    see_counts(plane)
    plane.kube.request("PATCH", LEASE, {"metadata": snapshot}, content_type=MERGE)


def delete_lease(plane):
    plane.kube.request("DELETE", LEASE)


@pytest.mark.parametrize(
    ("harm", "why"), [(rewind, "restored from an etcd snapshot"), (delete_lease, "was deleted")]
)
def test_a_rewound_cluster_is_a_standby_until_it_takes_over(plane, site, harm, why):
    old = plane.provider.creates(plane.git.apply(vpc()), "vpc-1")
    new = plane.git.apply(vpc("new"))
    site.put({KEY: Record(entries={"db": Entry(external_name="db-1")})})

    harm(plane)

    with pytest.raises(KubeError, match="RestoreIncomplete"):
        plane.provider.begins(new)
    plane.until(old, ["Observe"])
    plane.git.delete(new)
    before = plane.revisions()
    assert why in site.enbr("status", code=3).stdout
    assert why in site.enbr("clusters").stderr
    assert why in site.enbr("activate", "--yes", code=1).stderr
    assert why in site.enbr("purge", KEY, "--yes", code=1).stderr
    audit = site.json("audit", code=3)
    assert audit["role"] == "standby"
    assert why in audit["rewound"]
    assert not site.json("activate", "--take-over", "--yes", code=3)["applied"]
    assert plane.revisions() == before

    assert site.json("activate", "--take-over", "--gone", KEY, "--yes")["applied"]

    plane.until(old, ["*"])
    see_counts(plane)
    plane.provider.begins(plane.git.apply(vpc("new")))
    assert [role["role"] for role in site.json("status", code=3)["roles"]] == ["active"]


def test_a_lease_that_cannot_be_read_stops_creations_and_holds_nothing(plane, site):
    old = plane.provider.creates(plane.git.apply(vpc()), "vpc-1")
    new, since = plane.git.apply(vpc("new")), plane.webhook.mark()

    plane.kube.request("DELETE", READER)
    try:
        wait_until(lambda: plane.webhook.metric("enbr_role", role="unknown"), "no role", 20)
        wait_until(lambda: plane.webhook.said("Could not advance the Lease.", since), "a warning")
        with pytest.raises(KubeError, match="StoreUnavailable"):
            plane.provider.begins(new)
        assert policies(plane.git.get(old)) == ["*"]
    finally:
        for item in rendered("lease-rbac.yaml"):
            put(plane.kube, item)

    see_counts(plane)
    plane.provider.begins(new)
    assert not plane.webhook.said("Read the role.", since, role="standby")


def test_an_xr_that_comes_after_a_forced_take_over_is_not_taken_for_a_deleted_one(plane, site):
    late = vpc(annotations={"fn.crossplane.io/on-recreate": "create"})
    plane.provider.creates(plane.git.apply(late), "vpc-1")
    rewind(plane)
    plane.clear()

    site.enbr("activate", "--take-over", "--force", "--yes")
    see_counts(plane)

    assert name_of(plane.git.apply(late)) == "vpc-1"
