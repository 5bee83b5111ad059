"""`enbr adopt` with Terraform's state, which holds secrets."""

import gzip
import json
import shlex

import pytest
import yaml

from enbr_core.model.annotations import RESOURCE_KEY
from tests.records.support import enbr
from tests.records.terraform import SECRET, adoptions, as_shown, instance, resource, state
from tests.support.manifests import managed, xr

XR, KEY = xr("XNetwork", "main"), "none/none/example.org/v1/XNetwork/main"
ODD = 'it\'s "$(odd)" ${x}\n'
ODD_ADDRESS = 'aws_eip.ip["it\'s \\"$(odd)\\" $${x}\\n"]'
STATE = state(
    resource("aws_vpc", "main", instance("vpc-old", deposed="1a2b"), instance("vpc-1")),
    resource("aws_vpc", "main", instance("vpc-data"), mode="data"),
    resource(
        "aws_subnet",
        "this",
        instance("subnet-a", "a", cidr_block="10.0.1.0/24"),
        instance("subnet-b", "b", cidr_block="10.0.2.0/24"),
        module="module.net[0]",
    ),
    resource("aws_iam_policy", "app", instance("arn:p", name="app", keys=["k", SECRET], tags={})),
    resource("aws_eip", "ip", instance("eip-1", ODD, status="tainted"), instance("eip-2", "z")),
)
SUBNET = 'module.net[0].aws_subnet.this["{}"]'
both_forms = pytest.mark.parametrize("saved", [STATE, as_shown(STATE)], ids=["state", "show"])


@pytest.fixture
def adopt(site, tmp_path):
    def adopt(resources, saved=STATE, *flags, code=0):
        site.items()
        path = tmp_path / "state"
        path.write_bytes(saved if isinstance(saved, bytes) else json.dumps(saved).encode())
        words = ("adopt", "-", "--terraform-state", path, "--yes", *flags)
        result = site.enbr(*words, code=code, stdin=json.dumps(adoptions(XR, resources)))
        assert SECRET not in result.output + repr(site.records())
        return result

    return adopt


def stored(site):
    return {name: entry.external_name for name, entry in site.records()[KEY].entries.items()}


def removed(address):
    return f"removed {{\n  from = {address}\n  lifecycle {{\n    destroy = false\n  }}\n}}"


@both_forms
def test_the_chosen_attributes_are_stored_and_whole_resources_get_removed_blocks(
    site, adopt, saved
):
    wanted = {name: {"terraform": SUBNET.format(name)} for name in "ab"}
    wanted["vpc"] = {"terraform": "aws_vpc.main"}
    wanted["policy"] = {"terraform": "aws_iam_policy.app", "attribute": "name"}

    result = json.loads(adopt(wanted, saved, "--json").stdout)

    assert stored(site) == {"a": "subnet-a", "b": "subnet-b", "vpc": "vpc-1", "policy": "app"}
    blocks = map(removed, ("aws_iam_policy.app", "aws_vpc.main", "module.net.aws_subnet.this"))
    needs, _, hcl = result["removedBlocks"].partition("\nremoved")
    assert ("removed" + hcl, "OpenTofu 1.10" in needs) == ("\n".join(blocks), True)


@both_forms
def test_a_tainted_instance_is_flagged_and_one_of_several_gets_a_command(site, adopt, saved):
    result = adopt({"ip": {"terraform": ODD_ADDRESS}}, saved, code=3)

    assert stored(site) == {"ip": "eip-1"}
    assert "is tainted" in result.stderr
    assert "removed {" not in result.stdout
    [command] = (line for line in result.stdout.splitlines() if "state rm" in line)
    assert shlex.split(command[1:]) == ["terraform", "state", "rm", ODD_ADDRESS]


@pytest.mark.parametrize(
    "encode", [lambda t: t.encode("utf-16"), lambda t: gzip.compress(t.encode())]
)
def test_state_may_be_utf16_or_gzip(site, adopt, encode):
    adopt({"vpc": {"terraform": "aws_vpc.main"}}, encode(json.dumps(STATE, indent=2)))

    assert stored(site) == {"vpc": "vpc-1"}


@both_forms
@pytest.mark.parametrize(
    ("address", "attribute", "cause"),
    [
        ("aws_iam_policy.app", "password", "marked as sensitive"),
        ("aws_iam_policy.app", "keys[1]", "marked as sensitive"),
        ("aws_iam_policy.app", "keys.01", "marked as sensitive"),
        ("aws_iam_policy.app", "keys", "not one line of text"),
        ("aws_iam_policy.app", "nmae", "Its attributes are: id, keys, name"),
        ("data.aws_vpc.main", "id", "skips data sources"),
        ("aws_vpc.mian", "id", "Did you mean aws_vpc.main?"),
        ("aws_eip.ip", "id", "Name one of its instances"),
    ],
)
def test_a_bad_choice_names_its_cause_and_no_value(site, adopt, saved, address, attribute, cause):
    result = adopt({"x": {"terraform": address, "attribute": attribute}}, saved, code=1)

    assert (cause in result.stderr, site.records()) == (True, {})


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"encrypted_data": SECRET}, "is encrypted. Run `tofu show -json`"),
        ({"format_version": "1.2", "planned_values": {}}, "is a plan"),
        ({"version": 3, "backend": {"config": {"key": SECRET}}}, "which backend"),
        ({"version": 3, "modules": []}, "not Terraform state of version 4"),
        ({"format_version": "1.0"}, "no managed resource"),
        (state(resource("a", 'b\n}\nresource "x', instance("i"))), "address that is not valid"),
        (
            state(resource("a", "b", instance("i") | {"sensitive_attributes": SECRET})),
            "resources.0.instances.0.sensitive_attributes must be a list",
        ),
        (b"", "is empty"),
        (b"{} {}", "exactly one state"),
        (json.dumps(STATE).encode()[:90], "not valid JSON"),
        (f'password = "{SECRET}"'.encode(), "not valid JSON"),
        (f'{{"{SECRET}": 1, "{SECRET}": 2}}'.encode(), "A key appears twice"),
    ],
)
def test_a_file_that_is_not_usable_state_is_explained_and_not_quoted(adopt, saved, cause):
    assert cause in adopt({"vpc": {"terraform": "aws_vpc.main"}}, saved, code=1).stderr


def rendered(key, kind, group="ec2.aws.upbound.io", **fields):
    return managed(kind, {"forProvider": fields}, group=group, annotations={RESOURCE_KEY: key})


@both_forms
def test_a_draft_marks_each_guess_leaves_ties_open_and_can_be_adopted(site, tmp_path, saved):
    odd = "first: [q]\n# \U0001f600"
    nested = xr("XPart") | {"metadata": {"annotations": {RESOURCE_KEY: "part"}}}
    documents = [
        XR,
        rendered("no", "VPC"),
        rendered("one", "Subnet", cidrBlock="10.0.2.0/24"),
        rendered("two", "Subnet", cidrBlock="10.0.1.0/24"),
        rendered("policy", "Policy", "iam.aws.upbound.io", password=SECRET),
        rendered(odd, "EIP"),
        nested,
    ]
    (tmp_path / "state").write_text(json.dumps(saved))
    from_state = ("--terraform-state", tmp_path / "state")

    done = enbr("adopt", "--suggest", "-", *from_state, stdin=yaml.safe_dump_all(documents))

    assert (done.exit_code, SECRET in done.output, "password" in done.output) == (0, False, False)
    assert (done.stdout.count("# GUESS"), done.stdout.count("# NO GUESS")) == (4, 1)
    assert "These agree: cidrBlock." in done.stdout
    assert "may be one of: aws_eip.ip" in done.stdout
    site.items()
    site.enbr("adopt", "-", *from_state, "--yes", stdin=done.stdout)
    assert stored(site) == {"no": "vpc-1", "one": "subnet-b", "two": "subnet-a", "policy": "app"}


def test_a_draft_names_the_claim_of_a_rendered_xr(tmp_path):
    claimed = xr("XNetwork", "main-x7k2p", spec={"claimRef": xr("Network") | {"metadata": {}}})
    claimed["spec"]["claimRef"] |= {"name": "main", "namespace": "012"}
    (tmp_path / "state").write_text(json.dumps(STATE))
    text = yaml.safe_dump_all([claimed, rendered("vpc", "VPC")])

    done = enbr(
        "adopt", "--suggest", "-", f"--terraform-state={tmp_path}/state", "--json", stdin=text
    )

    assert yaml.safe_load(json.loads(done.stdout)["draft"])["target"] == {
        "apiVersion": "example.org/v1",
        "kind": "Network",
        "name": "main",
        "namespace": "012",
        "compositeKind": "XNetwork",
    }
