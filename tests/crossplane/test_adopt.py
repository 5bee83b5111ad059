"""Adopting, moving and migrating, with real Crossplane and a real provider."""

import json

from tests.crossplane.estate import PLATFORM
from tests.records.terraform import adoptions, instance, resource, state
from tests.support.manifests import ORPHAN, annotations_of, managed, xr
from tests.support.objects import RESOURCE_KEY, dig

GROUP = "ec2.aws.crossplane.io"
REGION = {"region": "us-west-2"}
VPC = managed("VPC", {"forProvider": REGION | {"cidrBlock": "10.1.0.0/16"}}, group=GROUP)
SITE_KEY = "none/none/example.org/v1/X{}/main"


def subnet(number, **spec):
    wanted = {"cidrBlock": f"10.1.{number}.0/24", "vpcIdSelector": {"matchLabels": {"vpc": "main"}}}
    return managed("Subnet", {"forProvider": REGION | wanted} | spec, group=GROUP)


def definition(kind, api="v1", **spec):
    schema = {"type": "object", "properties": {"size": {"type": "string"}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": schema}}}
    version = {"name": "v1", "served": True, "referenceable": True, "schema": schema}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": f"apiextensions.crossplane.io/{api}",
        "kind": "CompositeResourceDefinition",
        "metadata": {"name": f"{names['plural']}.example.org"},
        "spec": {"group": "example.org", "names": names, "versions": [version]} | spec,
    }


def composition(kind, **resources):
    given = {"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources"}
    given["resources"] = [{"name": name, "base": base} for name, base in resources.items()]
    step = {"step": "compose", "functionRef": {"name": "function-patch-and-transform"}}
    return {
        "apiVersion": "apiextensions.crossplane.io/v1",
        "kind": "Composition",
        "metadata": {"name": kind.lower()},
        "spec": {
            "compositeTypeRef": {"apiVersion": "example.org/v1", "kind": kind},
            "mode": "Pipeline",
            "pipeline": [step | {"input": given}],
        },
    }


def site(**subnets):
    return composition("XSite", vpc=VPC | {"metadata": {"labels": {"vpc": "main"}}}, **subnets)


def run(plane, *words, code=0):
    done = plane.enbr(*map(str, words))
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def policies(plane):
    return [dig(item, "spec", "managementPolicies") for item in plane.objects("managed")]


def made_or_deleted(plane):
    """The provider also tags what it adopts, once that is no longer held."""
    return {call: count for call, count in plane.changes().items() if "Tags" not in call}


def test_a_vpc_and_its_subnets_are_adopted_from_state_and_nothing_is_created(
    control_plane, aws, tmp_path
):
    ec2 = aws.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.1.0.0/16")["Vpc"]["VpcId"]
    subnets = [
        instance(ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.1.{n}.0/24")["Subnet"]["SubnetId"], n)
        for n in (0, 1)
    ]
    saved = state(resource("aws_vpc", "main", instance(vpc)), resource("aws_subnet", "a", *subnets))
    wanted = {f"subnet-{n}": {"terraform": f"aws_subnet.a[{n}]"} for n in (0, 1)}
    wanted["vpc"] = {"terraform": "aws_vpc.main"}
    claim = xr("Site", "main", "team-a")
    xrd = definition("XSite", claimNames={"kind": "Site", "plural": "sites"})
    files = {"state": saved, "adoptions": adoptions(claim, wanted), "xrd": xrd}
    for name, body in files.items():
        (tmp_path / name).write_text(json.dumps(body))
    before = aws.resources()
    plane = control_plane([xrd, site(**{f"subnet-{n}": subnet(n) for n in (0, 1)})])

    paths = (tmp_path / "adoptions", tmp_path / "xrd", "--terraform-state", tmp_path / "state")
    run(plane, "adopt", *paths, "--yes")
    plane.apply(claim)
    run(plane, "audit", "--wait", "--timeout=120")
    assert (policies(plane), plane.changes()) == ([["Observe"]] * 3, {})
    run(plane, "adopt", *paths, "--approve", "--yes")
    plane.wait(lambda: policies(plane) == [["*"]] * 3, "the holds to end")
    plane.wait_ready()

    assert len(before) == 3
    assert aws.resources() == plane.managed() == plane.stored() == before
    assert made_or_deleted(plane) == {}
    run(plane, "status")


def test_a_subnet_moves_between_two_xrs(control_plane, aws):
    first, second = site(a=subnet(1)), composition("XAnnex", own=subnet(2))
    plane = control_plane([definition("XSite"), definition("XAnnex"), first, second])
    plane.apply(xr("XSite", "main"), xr("XAnnex", "main"))
    plane.wait(lambda: len(plane.stored()) == 3, "three stored names")
    plane.wait_ready()
    before, calls = aws.resources(), made_or_deleted(plane)
    words = ("move", SITE_KEY.format("Site"), "--resource=a", "--to", SITE_KEY.format("Annex"))
    words += ("--as=moved", "--yes")

    def publish(body):
        plane.kube.apply(plane.path(body), plane._with_step(body))

    def key_of(name):
        return [i for i in plane.objects("managed") if annotations_of(i)[RESOURCE_KEY] == name]

    assert "would delete subnet-" in run(plane, *words, code=1)
    publish(site(a=subnet(1, **ORPHAN)))
    plane.wait(lambda: key_of("a")[0]["spec"]["deletionPolicy"] == "Orphan", "the orphan policy")
    run(plane, *words)
    publish(site())
    publish(composition("XAnnex", own=subnet(2), moved=subnet(1)))
    plane.wait(lambda: key_of("moved") and not key_of("a"), "the objects to change places")
    plane.wait_ready()

    assert aws.resources() == plane.managed() == plane.stored() == before
    assert made_or_deleted(plane) == calls == {"CreateVpc": 1, "CreateSubnet": 2}
    run(plane, "status")


def test_twenty_claims_become_v2_xrs_with_the_cloud_unchanged_throughout(control_plane, aws):
    v2 = [definition("Net", "v2", scope="Cluster"), composition("Net", vpc=VPC)]
    plane = control_plane([*PLATFORM, *v2])
    names = [f"net-{number:02}" for number in range(20)]
    plane.apply(*(claims := [xr("Network", name, "team-a") for name in names]))
    plane.wait(lambda: len(plane.stored()) == 20, "twenty stored names")
    plane.wait_ready()
    before = aws.resources()
    words = (
        "migrate",
        "--all",
        "--claim=none",
        "--map-namespace=*=none",
        "--map-kind=XNetwork=Net",
    )

    def reach(stage):
        def counted():
            assert aws.resources() == before
            return json.loads(plane.enbr(*words, "--status", "--json").stdout)["counts"][stage]

        plane.wait(lambda: counted() == 20, stage)

    run(plane, *words, "--yes")
    reach("copied")
    plane.apply(*(xr("Network", name, "team-a", observe_only="true") for name in names))
    reach("v1 held")
    plane.apply(*(xr("Net", name, restore_only="true") for name in names))
    reach("v2 adopted")
    plane.wait_ready()
    run(plane, "audit")
    plane.delete(*claims)
    reach("v1 deleted")
    plane.apply(*(xr("Net", name) for name in names))
    plane.wait(lambda: plane.enbr("prune", "--yes").returncode == 0, "prune to go ahead")

    assert aws.resources() == plane.managed() == plane.stored() == before
    assert made_or_deleted(plane) == {"CreateVpc": 20}
    assert "XNetwork" not in run(plane, "list")
    run(plane, "status")
