"""The adoption runbook under the chart, with real OpenTofu and its AWS provider against moto.

ENBR_TOFU_BIN names `tofu`, and ENBR_TOFU_PLUGINS a folder for `tofu init -plugin-dir` that has
registry.terraform.io/hashicorp/aws.
"""

import json
import os
import subprocess
import time

import pytest

from tests.crossplane.test_adopt import VPC, composition, definition, policies, run
from tests.crossplane.with_chart import ChartPlane
from tests.records.terraform import adoptions
from tests.support.kube import run_kube
from tests.support.manifests import xr

TOFU, PLUGINS = (os.environ.get(f"ENBR_TOFU_{name}", "") for name in ("BIN", "PLUGINS"))
pytestmark = pytest.mark.skipif(not (TOFU and PLUGINS), reason="Set ENBR_TOFU_BIN and _PLUGINS")

PROVIDER = """
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
provider "aws" {
  region                      = "us-west-2"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  endpoints { ec2 = "ENDPOINT" }
  default_tags { tags = { team = "net" } }
}
"""
RESOURCE = """
resource "aws_vpc" "main" {
  cidr_block = "10.1.0.0/16"
  tags       = { Name = "main" }
}
"""
TAGS = {"Name": "main", "team": "net"}


@pytest.fixture
def plane(aws, table, tmp_path):
    platform = [definition("XSite"), composition("XSite", vpc=VPC)]
    with run_kube() as kube:
        plane = ChartPlane(kube, tmp_path / "plane", aws, table.url, platform, None)
        try:
            plane.start()
            plane.activate()
            plane.install()
            plane.start_function()
            yield plane
        finally:
            plane.stop()


def test_a_vpc_keeps_its_tags_until_its_adoption_is_approved(plane, aws, tmp_path):
    def tofu(*words, code=0):
        done = subprocess.run([TOFU, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def tags():
        [vpc] = (v for v in aws.client("ec2").describe_vpcs()["Vpcs"] if not v["IsDefault"])
        return {t["Key"]: t["Value"] for t in vpc["Tags"] if not t["Key"].startswith("crossplane")}

    (tmp_path / "provider.tf").write_text(PROVIDER.replace("ENDPOINT", aws.moto.endpoint))
    (tmp_path / "main.tf").write_text(RESOURCE)
    tofu("init", f"-plugin-dir={PLUGINS}")
    tofu("apply", "-auto-approve")
    (tmp_path / "state").write_text(tofu("state", "pull"))
    document = adoptions(xr("XSite", "main"), {"vpc": {"terraform": "aws_vpc.main"}})
    (tmp_path / "adoptions").write_text(json.dumps(document))
    adopt = ("adopt", tmp_path / "adoptions", "--terraform-state", tmp_path / "state")
    before = aws.resources()

    removed = json.loads(plane.enbr(*map(str, adopt), "--yes", "--json").stdout)["removedBlocks"]
    plane.apply(xr("XSite", "main", restore_only="true"))
    assert "ApprovalPending" in run(plane, "audit", "--wait", "--timeout=180")
    time.sleep(25)  # The provider polls twice in this time.
    assert "ApprovalPending" in run(plane, "status", code=3)
    preview = run(plane, *adopt, "--approve", "--dry-run")
    assert "aws_vpc.main has tags that the spec lacks: 'Name', 'team'." in preview
    assert (tags(), policies(plane), plane.changes()) == (TAGS, [["Observe"]], {})
    tofu("plan", "-detailed-exitcode")

    # The Composition takes over one tag. The other is given up knowingly.
    wanted = VPC["spec"]["forProvider"] | {"tags": [{"key": "Name", "value": "main"}]}
    mended = composition("XSite", vpc=VPC | {"spec": {"forProvider": wanted}})
    plane.kube.apply(plane.path(mended), mended)
    plane.wait(lambda: "lacks: 'team'." in run(plane, *adopt, "--approve", "--dry-run"), "the tag")

    (tmp_path / "main.tf").write_text(removed)
    version = json.loads(tofu("version", "-json"))["terraform_version"]
    if tuple(map(int, version.split(".")[:2])) < (1, 10):  # As the blocks' comment says.
        tofu("validate", code=1)
        (tmp_path / "main.tf").unlink()
        tofu("state", "rm", "aws_vpc.main")
    tofu("apply", "-auto-approve")
    assert (tofu("state", "list"), tags()) == ("", TAGS)

    print(run(plane, "audit"), run(plane, *adopt, "--approve", "--yes"))
    plane.apply(xr("XSite", "main"))
    plane.wait(lambda: tags() == {"Name": "main"}, "the provider to take over", 90)
    plane.wait_safe()
    assert aws.resources() == plane.managed() == plane.stored() == before
