"""`enbr drill --format`, and the workflow for pull requests in docs/check.md."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.cluster.estate import KEY, composite, resource
from tests.cluster.support import as_list
from tests.cluster.test_runbooks import block
from tests.records.support import enbr
from tests.support.install import tool

ODD = "a`b``c <img src=x> [x](y) @all ]]> & \x1b[31m\n# é"
SHOWN = "a`b``c <img src=x> [x](y) @all ]]> & \\x1b[31m\\n# é"
WORKFLOW = block("check.md", "## Check pull requests", "yaml")


def drill(form, *, safe):
    unsafe = () if safe else [resource(ODD, external="", name="web-q4n7z-c3d6f")]
    done = enbr("drill", "-", "--format", form, stdin=as_list(composite(resource(), *unsafe)))
    assert done.exit_code == (0 if safe else 3), done.output
    return done.stdout


def test_markdown_keeps_a_name_on_one_line_and_inside_a_code_span():
    lines = drill("markdown", safe=False).splitlines()

    assert lines[2].startswith("**Not safe (NoExternalName): 1 adopted")
    [named] = (line for line in lines if line.startswith("- `"))
    assert named.startswith(f"- ``` {SHOWN} (VPC web-q4n7z-c3d6f) ```: **")
    assert [line[:4] for line in lines if line.startswith("#")] == ["## e", "### ", "### "]


@pytest.mark.parametrize("safe", [True, False])
def test_junit_fails_exactly_the_cases_that_are_not_safe(safe):
    suites = ElementTree.fromstring(drill("junit", safe=safe))

    failed = [case.get("name") for case in suites.iterfind(".//testcase[failure]")]
    assert failed == ([] if safe else [f"{SHOWN} (VPC web-q4n7z-c3d6f)"])
    assert (suites.get("tests"), suites.get("failures")) == (("3", "0") if safe else ("4", "1"))


def test_two_formats_at_once_are_refused():
    assert enbr("drill", "-", "--json", "--format=junit").exit_code == 2


def test_actionlint_accepts_the_workflow(tmp_path):
    (path := tmp_path / "workflow.yaml").write_text(WORKFLOW)

    assert subprocess.run([tool("actionlint"), path]).returncode == 0


@pytest.mark.parametrize(("key", "code"), [("main", 0), ("renamed", 3)])
def test_the_workflow_fails_a_change_that_would_duplicate_a_resource(tmp_path, key, code):
    xr, vpc = composite(resource())
    (tmp_path / "network").mkdir()
    (tmp_path / "network/dump.yaml").write_text(as_list([xr, vpc]))
    desired = {name: vpc[name] for name in ("apiVersion", "kind", "spec")}
    desired["metadata"] = {"annotations": {KEY: key}}
    rendered = xr | {"spec": {"claimRef": xr["spec"]["claimRef"]}}
    (tmp_path / "rendered.yaml").write_text(yaml.safe_dump_all([rendered, desired]))
    script = yaml.safe_load(WORKFLOW)["jobs"]["drill"]["steps"][-1]["run"]
    env = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"

    done = subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=env)

    assert done.returncode == code
    assert ("would be duplicated" in (tmp_path / "summary.md").read_text()) == bool(code)
