"""The runbooks of docs/move-and-adopt.md, with the commands that the page prints."""

import json

import pytest
import yaml

from enbr_core.model.annotations import RESOURCE_KEY
from enbr_core.model.ref import Ref
from tests.cluster.test_runbooks import Operator, block
from tests.records.terraform import instance, resource, state
from tests.scenarios.scene import leaf, nested, reasons
from tests.support.manifests import ORPHAN, fixed, managed, xr

ADOPT = MIGRATE = "move-and-adopt.md"


@pytest.fixture
def operator(scene, control_plane, tmp_path):
    scene.given["backupScope"] = "all"
    for namespace in ("prod", "test"):
        control_plane.create_namespace(namespace)
    return Operator(scene, control_plane, tmp_path)


def test_adopt_from_terraform(operator):
    scene, folder = operator.scene, operator.folder
    scene.compose(nested)
    existing = [("VPC", "vpc-0a1b2c"), ("Subnet", "subnet-0a"), ("Subnet", "subnet-0b1c2d")]
    for kind, name in existing:
        scene.cluster.cloud.create({"kind": kind}, name)
    subnets = resource("aws_subnet", "this", instance("subnet-0a", "a"), module="module.net")
    saved = state(resource("aws_vpc", "main", instance("vpc-0a1b2c")), subnets)
    (folder / "state.json").write_text(json.dumps(saved))
    rendered = [xr("XNetwork", "main"), managed("VPC", annotations={RESOURCE_KEY: "vpc"})]
    (folder / "rendered.yaml").write_text(yaml.safe_dump_all(rendered))

    operator.run(block(ADOPT, "1. **Draft"))
    draft = yaml.safe_load((folder / "adoptions.yaml").read_text())
    assert draft["resources"]["vpc"]["terraform"] == "aws_vpc.main"
    (folder / "adoptions.yaml").write_text(block(ADOPT, "2. **Correct", "yaml"))
    assert block(ADOPT, "6. **Let", "hcl") in operator.run(block(ADOPT, "3. **Store"))
    claim = xr("Network") | yaml.safe_load(block(ADOPT, "4. **Apply the", "yaml"))
    assert reasons(scene.apply(claim)) <= {"AdoptionPending"}
    operator.run(block(ADOPT, "5. **See what"))
    assert "ApprovalPending" in operator.run("! enbr status")
    operator.run(block(ADOPT, "7. **Approve"))
    scene.annotate(claim)

    assert "Safe: 3 protected." in operator.run("enbr status")
    assert scene.created == existing
    assert set(scene.cluster.external_names().values()) == {name for _, name in existing}
    scene.recover()


def test_move_a_resource(operator):
    scene, vpc, own = operator.scene, managed("VPC"), managed("Subnet")
    compositions = scene.cluster.compositions
    compositions.update(XNetwork=fixed(vpc=vpc, subnet=managed("Subnet")), XSubnets=fixed(a=own))
    scene.apply(xr("XNetwork", "main"), xr("XSubnets", "data"))
    name, command = scene.cluster.external_names()["main/subnet"], block(ADOPT, "2. **Move")
    assert f"would delete {name}" in operator.run(f"! {command.strip()} 2>&1")

    compositions["XNetwork"] = fixed(vpc=vpc, subnet=managed("Subnet", ORPHAN))
    scene.apply()
    operator.run(command)
    compositions["XNetwork"] = fixed(vpc=vpc)
    scene.apply()
    compositions["XSubnets"] = fixed(**{"a": own, "db-subnet": managed("Subnet")})
    assert reasons(scene.apply()) == set()

    assert "Safe: 3 protected." in operator.run(block(ADOPT, "4. **Add"))
    assert scene.cluster.external_names()["data/db-subnet"] == name
    assert sorted(scene.cluster.cloud.tags) == sorted(scene.created)
    scene.recover()


def test_migrate_a_fleet(operator):
    """The resources of v1 delete, so only the hold keeps them."""
    scene, cluster = operator.scene, operator.scene.cluster
    cluster.compositions.update(
        XNetwork=fixed(vpc=managed("VPC"), subnets=xr("XSubnets")),
        XSubnets=fixed(a=managed("Subnet")),
        Net=nested,
        Subnets=lambda request: {"a": leaf(request, "Subnet")},
    )
    claims = [xr("Network", "db", namespace) for namespace in ("prod", "test")]
    scene.apply(*claims)
    names, created = cluster.external_names(), list(scene.created)
    bound = [scene.ref(f"{namespace}/db") for namespace in ("prod", "test")]
    status = block(MIGRATE, "5. **Check").splitlines()[1]

    (operator.folder / "migration.yaml").write_text(block(MIGRATE, "1. **Write", "yaml"))
    operator.run(block(MIGRATE, "2. **Copy"))
    operator.run(block(MIGRATE, "3. **Hold"))
    cluster.settle()
    assert "2 v1 held" in operator.run(f"! {status}")
    v2 = xr("Net") | yaml.safe_load(block(MIGRATE, "4. **Apply v2", "yaml"))
    successors = [v2, v2 | {"metadata": v2["metadata"] | {"namespace": "test"}}]
    assert reasons(scene.apply(*successors)) == set()
    assert "Safe to delete v1: 2 v2 adopted." in operator.run(block(MIGRATE, "5. **Check"))
    operator.run(block(MIGRATE, "6. **Delete"))
    for claim, ref in zip(claims, bound, strict=True):  # As Crossplane does when a claim goes.
        cluster.git.pop(Ref.of(claim))
        cluster.crossplane.delete(ref)
    for successor in successors:
        scene.annotate(successor)

    assert "Safe: 4 protected." in operator.run(block(MIGRATE, "7. **Remove"))
    assert (cluster.external_names(), sorted(cluster.cloud.tags)) == (names, sorted(created))
    assert not any("XNetwork" in key or "XSubnets" in key for key in scene.store.records())
    scene.recover()
