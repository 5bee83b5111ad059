"""Check a composition of your own: pip install 'enbr[testing]' pytest, then run pytest."""

import pytest
from hypothesis import settings

from enbr_core.testing import RecoveryMachine, Request, Simulation

CLAIM = {
    "apiVersion": "example.org/v1",
    "kind": "Network",
    "metadata": {"name": "main", "namespace": "shop"},
}


def network(request: Request) -> dict:
    """The steps before enbr's: a VPC, and a subnet once the VPC has an ID."""
    desired = {"vpc": aws("VPC", cidrBlock="10.0.0.0/16")}
    if vpc := request.observed.get("vpc", {}).get("status", {}).get("atProvider"):
        desired["subnet"] = aws("Subnet", vpcId=vpc["id"])
    elif "subnet" in request.observed:
        desired["subnet"] = aws("Subnet")  # Leaving it out would delete it.
    return desired


def aws(kind: str, **fields: str) -> dict:
    spec = {"deletionPolicy": "Delete", "forProvider": {"region": "eu-west-1", **fields}}
    return {"apiVersion": "ec2.aws.upbound.io/v1beta1", "kind": kind, "spec": spec}


def test_a_rebuild_adopts_everything():
    simulation = Simulation({"XNetwork": network}, {"backupScope": "all"})
    simulation.apply(CLAIM)

    simulation.check_recovery()

    assert simulation.external_names().keys() == {"shop/main/vpc", "shop/main/subnet"}


def test_the_default_scope_would_not_be_enough():
    simulation = Simulation({"XNetwork": network})
    simulation.apply(CLAIM)

    with pytest.raises(AssertionError, match="duplicates shop/main/subnet, shop/main/vpc"):
        simulation.check_recovery()


class Disasters(RecoveryMachine):
    compositions = {"XNetwork": network}  # noqa: RUF012
    enbr_settings = {"backupScope": "all"}  # noqa: RUF012
    manifests = (CLAIM,)


TestDisasters = Disasters.TestCase
TestDisasters.settings = settings(max_examples=20, deadline=None, derandomize=True)
