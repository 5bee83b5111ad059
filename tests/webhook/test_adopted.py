"""The webhook finds what `enbr adopt`, `enbr move` and `enbr migrate` have stored."""

import json

import pytest

from enbr_core.model.annotations import HELD
from tests.records.terraform import adoptions
from tests.support.manifests import annotations_of, xr
from tests.webhook.support import StoppedError, name_of, policies, vpc

OBSERVE, ALL = ["Observe"], ["*"]
STANDALONE_KEY = "none/none/ec2.aws.upbound.io/v1beta1/VPC/main"


def adopt(plane, document, *flags):
    plane.site.enbr("adopt", "-", "--yes", *flags, stdin=json.dumps(document))


@pytest.mark.parametrize("namespace", ["", "team-a"])
def test_a_standalone_resource_is_held_until_it_is_found_and_approved(plane, namespace):
    adopt(plane, document := adoptions(vpc("main", namespace), {"self": {"externalName": "vpc-1"}}))

    item = plane.git.apply(vpc("main", namespace))

    assert (name_of(item), policies(item)) == ("vpc-1", OBSERVE)
    plane.provider.finds(item)
    item = plane.git.patch(item, {"spec": {"managementPolicies": ALL}})
    assert (annotations_of(item)[HELD], policies(item)) == ("unapproved", OBSERVE)
    adopt(
        plane,
        document,
        "--approve",
        f"--kubeconfig={plane.kube.kubeconfig}",
        f"--control-plane-id={plane.name}",
    )
    assert name_of(plane.until(item, ALL)) == "vpc-1"


def test_a_claims_nested_xr_finds_its_ids(plane):
    claim, below = xr("Network", "main", "team-a"), {"a": {"externalName": "subnet-1"}}
    nested = {"apiVersion": "example.org/v1", "kind": "XSubnets", "resources": below}
    wanted = {"vpc": {"externalName": "vpc-1"}, "subnets": nested}
    adopt(plane, adoptions(claim, wanted, compositeKind="XNetwork"))

    top = plane.crossplane.bind(plane.git.apply(claim))
    made = plane.crossplane.compose(top, vpc=vpc(""), subnets=xr("XSubnets"))
    made |= plane.crossplane.compose(made["subnets"], a=vpc("", kind="Subnet"))

    found = [(name_of(made[key]), policies(made[key])) for key in ("vpc", "a")]
    assert found == [("vpc-1", OBSERVE), ("subnet-1", OBSERVE)]


def test_a_moved_resource_goes_to_its_new_owner_and_is_not_created_again(plane):
    plane.provider.creates(plane.git.apply(vpc(spec={"deletionPolicy": "Orphan"})), "vpc-1")
    target = "--to=none/none/example.org/v1/XNetwork/net"

    plane.site.enbr("move", STANDALONE_KEY, "--resource=self", target, "--as=vpc", "--yes", code=3)
    plane.clear()

    made = plane.crossplane.compose(plane.git.apply(xr("XNetwork", "net")), vpc=vpc(""))
    assert (name_of(made["vpc"]), policies(made["vpc"])) == ("vpc-1", ALL)
    with pytest.raises(StoppedError, match="EntryMoved"):
        plane.git.create(vpc())


def test_a_migrated_resource_is_adopted_by_its_namespaced_twin(plane):
    plane.provider.creates(plane.git.apply(vpc()), "vpc-1")

    plane.site.enbr("migrate", "--all", "--map-namespace=none=team-a", "--yes")

    assert name_of(plane.git.apply(vpc("main", "team-a"))) == "vpc-1"
