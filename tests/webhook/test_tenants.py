"""What a tenant writes on its own objects gets it nothing that is another's."""

import pytest

from enbr_core.model import annotations as ann
from enbr_core.model.manifest import CLAIM_NAME, CLAIM_NAMESPACE, COMPOSITE
from tests.support.kube import KubeError
from tests.support.manifests import xr
from tests.webhook.deployment import NAMESPACE
from tests.webhook.support import StoppedError, User, name_of, owned_by, reference, vpc

KEY = {ann.RESOURCE_KEY: "vpc"}


def test_forged_owners_labels_and_annotations_get_no_id(plane):
    theirs = plane.git.apply(xr("Net", "net", "team-a"))
    claimed = plane.crossplane.bind(plane.git.apply(xr("Network", "shop", "team-a")))
    for owner, item in ((theirs, vpc("", "team-a")), (claimed, vpc(""))):
        plane.provider.creates(plane.crossplane.compose(owner, vpc=item)["vpc"], "secret-id")
    for item in (vpc("main", "team-a"), vpc("main")):
        plane.provider.creates(plane.git.apply(item), "secret-id")
    before, tenant = plane.revisions(), plane.tenant
    labels = {CLAIM_NAME: "shop", CLAIM_NAMESPACE: "team-a", COMPOSITE: claimed["metadata"]["name"]}
    namesake = tenant.apply(xr("Net", "net", "team-b"))

    for owners in (owned_by(theirs), owned_by(claimed), owned_by(namesake), []):
        forged = vpc("x", "team-b", annotations=KEY, labels=labels, ownerReferences=owners)
        with pytest.raises(StoppedError, match="OwnerUnverified"):
            tenant.create(forged)
    for source in ("team-a/none/ec2.aws.m", "none/none/ec2.aws"):
        asked = {f"{ann.PREFIX}restore-from": f"{source}.upbound.io/v1beta1/VPC/main"}
        with pytest.raises(StoppedError, match="SourceOutOfReach"):
            tenant.create(vpc("main", "team-b", annotations=asked))
    tenant.patch(namesake, {"metadata": {"labels": labels}})
    composed = plane.crossplane.compose(namesake, vpc=vpc("", "team-b"))["vpc"]
    alone = tenant.create(vpc("main", "team-b", labels=labels))
    claim = tenant.apply(xr("Network", "shop", "team-b"))

    assert (name_of(composed), name_of(alone), claim["spec"].get("resourceRef")) == (None,) * 3

    posing = {
        "annotations": KEY | {ann.EXTERNAL_NAME: "mine"},
        "ownerReferences": owned_by(claimed),
    }
    tenant.patch(alone, {"metadata": posing})
    plane.sweep()

    assert {key: plane.revisions()[key] for key in before} == before


def test_an_xr_that_spans_namespaces_keeps_each_resource_to_its_own_key(plane):
    top = plane.git.apply(xr("XNetwork", "net"))
    desired = {"a": vpc("same", "team-a"), "b": vpc("same", "team-b")}
    made = plane.crossplane.compose(top, **desired)
    for key, item in made.items():
        plane.provider.creates(item, f"id-{key}")
    assert reference(made["b"]) in plane.git.get(top)["spec"]["resourceRefs"]

    plane.tenant.annotate(made["b"], {ann.RESOURCE_KEY: "a", ann.EXTERNAL_NAME: "mine"})
    plane.tenant.annotate(made["b"], {ann.EXTERNAL_NAME: None, ann.DISCARD_EXTERNAL_NAME: "mine"})
    plane.sweep()
    assert name_of(plane.tenant.get(made["b"])) is None

    plane.tenant.patch(made["b"], {"metadata": {"finalizers": None}})
    plane.tenant.delete(made["b"])
    for key, error in (("a", StoppedError), ("b", KubeError)):
        forged = vpc("same", "team-b", annotations={ann.RESOURCE_KEY: key})
        forged["metadata"]["ownerReferences"] = owned_by(top)
        with pytest.raises(error, match="OwnerUnverified"):
            plane.tenant.create(forged)
    assert plane.stored() == {"XNetwork/a": "id-a", "XNetwork/b": "id-b"}


def test_without_sealing_the_webhook_can_read_no_secret(plane):
    account = User(plane.kube, plane.kube.token_for(NAMESPACE, "enbr-webhook"))

    with pytest.raises(KubeError, match="forbidden"):
        account.send("GET", "/api/v1/secrets")
