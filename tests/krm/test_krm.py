"""`enbr krm`, in a pipe and under real kustomize."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from enbr_adapters.stores.sqlite import SqliteStore
from enbr_core.model.record import Entry, Record
from enbr_core.testing.simulator.cluster import Cluster
from enbr_core.testing.simulator.pipeline import Response
from tests.cluster.support import as_list, objects_of
from tests.records.support import enbr
from tests.support import kinds
from tests.support.install import tool
from tests.support.manifests import EXTERNAL_NAME, annotations_of, fixed, managed, xr
from tests.support.stores import ROOT

EXAMPLES = ROOT / "examples/krm"
INPUT = {"apiVersion": "externalname.fn.crossplane.io/v1beta1", "kind": "Input"}
ACCOUNT = "none/none/organizations.aws.upbound.io/v1beta1/Account/payments"
LIST = """\
apiVersion: config.kubernetes.io/v1
kind: ResourceList
items:
  # The account that pays.
  - kind: Account   # kind first, on purpose
    apiVersion: organizations.aws.upbound.io/v1beta1
    metadata:
      name: payments
      annotations:
        internal.config.kubernetes.io/index: '0'
    spec:
      forProvider: {name: payments, enabled: on, id: 0123}
functionConfig: %s
"""


@pytest.fixture
def back_up(table):
    """A function that runs `enbr backup` on a cluster with the example's account and claim."""

    def back_up(account_id, url=table.url):
        cluster = Cluster({"XDatabase": fixed(db=managed("VPC"))}, lambda _, d: Response(dict(d)))
        account, claim = yaml.safe_load_all((EXAMPLES / "kustomize/manifests.yaml").read_text())
        account["metadata"]["annotations"] = {EXTERNAL_NAME: account_id}
        cluster.cloud.create(account, account_id)
        cluster.apply(account, claim)
        cluster.settle()
        flags = ("--store", url, "--cluster-id", "prod", "--backup-scope", "all", "--yes")
        done = enbr("backup", "-", *flags, stdin=as_list(objects_of(cluster)))
        assert done.exit_code == 0, done.output
        return cluster.objects()["shop/orders"]["metadata"]["name"]

    return back_up


def resource_list(**config):
    return LIST % yaml.safe_dump(INPUT | config, default_flow_style=True, width=9999).strip()


def kustomize(folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [tool("kustomize"), "build", "--enable-alpha-plugins", "--enable-exec", folder]
    return subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)


@pytest.fixture
def overlay(tmp_path, table):
    folder = shutil.copytree(EXAMPLES / "kustomize", tmp_path / "overlay")
    config = folder / "enbr.yaml"
    config.write_text(config.read_text().replace("external-name-backup", table.name))
    return folder


@pytest.mark.parametrize("name", ["012345670123", "no", "1e3", "2030-01-01"])
def test_kustomize_gets_the_names_back_as_strings(back_up, overlay, name):
    xr_name = back_up(name)

    done = kustomize(overlay)

    assert done.returncode == 0, done.stderr
    found = {item["kind"]: item for item in yaml.safe_load_all(done.stdout)}
    assert annotations_of(found["Account"]) == {EXTERNAL_NAME: name}
    assert found["Database"]["spec"]["resourceRef"] == {
        "apiVersion": "example.org/v1",
        "kind": "XDatabase",
        "name": xr_name,
    }
    assert annotations_of(found["Database"]) == {"fn.crossplane.io/enable-external-store": "true"}


def test_kustomize_fails_and_says_why_if_a_name_is_missing(overlay):
    done = kustomize(overlay)

    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "restoreOnly is on" in done.stderr


def test_all_but_the_edit_stays_as_it_was_written(back_up, table):
    back_up("012345670123")
    before = resource_list(store=table.url, clusterId="prod")

    done = enbr("krm", stdin=before)

    added = '        crossplane.io/external-name: "012345670123"\n'
    assert added in done.stdout
    assert done.stdout.replace(added, "").startswith(before.partition("functionConfig")[0])
    assert [r["severity"] for r in yaml.safe_load(done.stdout)["results"]] == ["info"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"store": "dynamodb://missing-table"}, "does not exist"),
        ({"stores": "x"}, "no field 'stores'"),
        ({}, "nothing to do"),
    ],
)
def test_a_problem_goes_to_results_and_stderr_and_changes_nothing(table, config, words):
    before = resource_list(**config)

    done = enbr("krm", stdin=before)

    after = yaml.safe_load(done.stdout)
    assert (done.exit_code, after["items"]) == (1, yaml.safe_load(before)["items"])
    assert [(r["severity"], words in r["message"]) for r in after["results"]] == [("error", True)]
    assert words in done.stderr


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=12), st.booleans())
def test_any_name_survives_in_block_and_flow_style(tmp_path_factory, name, flow):
    path = tmp_path_factory.mktemp("store") / "enbr.db"
    record = Record(entries={"self": Entry(external_name=name, kind="Account")})
    asyncio.run(SqliteStore(str(path), create=True).put("prod", ACCOUNT, record, None))
    body = yaml.safe_load(resource_list(store=f"sqlite://{path}", clusterId="prod"))

    done = enbr("krm", stdin=yaml.safe_dump(body, default_flow_style=flow))

    annotations_of(body["items"][0])[EXTERNAL_NAME] = name
    assert yaml.safe_load(done.stdout)["items"] == body["items"]


def test_a_claim_with_its_reference_gets_its_old_xr_name(back_up, table, tmp_path):
    xr_name = back_up("1")
    config = tmp_path / "input.yaml"
    config.write_text(yaml.safe_dump(INPUT | {"store": table.url, "clusterId": "prod"}))
    claim = yaml.safe_dump(xr("Database", "orders", "shop"))
    cluster = Cluster({"XDatabase": fixed()}, lambda _, desired: Response({}))

    cluster.apply(yaml.safe_load(enbr("krm", "--config", config, stdin=claim).stdout))
    cluster.settle()

    assert cluster.objects()["shop/orders"]["metadata"]["name"] == xr_name


def test_the_cronjobs_steps_run_in_order_over_one_volume(back_up, tmp_path, kube, use_env):
    use_env({"KUBECONFIG": kube.kubeconfig})
    namespace = kube.create_namespace()
    back_up("012345670123", f"configmap://{namespace}")
    steps = shutil.copytree(EXAMPLES / "cronjob/steps", tmp_path / "steps")
    restore = steps / "restore.yaml"
    restore.write_text(restore.read_text().replace("crossplane-system", namespace))
    (tmp_path / "source").mkdir()
    (tmp_path / "data").mkdir()
    shutil.copy(EXAMPLES / "kustomize/manifests.yaml", tmp_path / "source")
    (tmp_path / "source/kustomization.yaml").write_text("resources: [manifests.yaml]")
    job = yaml.safe_load((EXAMPLES / "cronjob/cronjob.yaml").read_text())["spec"]["jobTemplate"]
    programs = {"kubectl": tool("kubectl"), "enbr": Path(sys.executable).with_name("enbr")}

    for container in job["spec"]["template"]["spec"]["initContainers"]:
        program, *words = container["command"]
        here = [w.replace("=/", "=./") if "=" in w else w.removeprefix("/") for w in words]
        subprocess.run([programs[program], *here], cwd=tmp_path, check=True)

    found = {i["kind"]: i for i in yaml.safe_load_all((tmp_path / "data/4.yaml").read_text())}
    assert annotations_of(found["Account"]) == {EXTERNAL_NAME: "012345670123"}
    assert found["Database"]["metadata"]["labels"] == {"app": "shop", "release": "stable"}
    assert "resourceRef" in found["Database"]["spec"]


def restore(tmp_path, manifest, records, **config):
    store = SqliteStore(str(tmp_path / "enbr.db"), create=True)
    for key, record in records.items():
        asyncio.run(store.put("prod", key, record, None))
    given = INPUT | {"store": f"sqlite://{tmp_path}/enbr.db", "clusterId": "prod"} | config
    (tmp_path / "input.yaml").write_text(yaml.safe_dump(given))
    return enbr("krm", "--config", tmp_path / "input.yaml", stdin=yaml.safe_dump(manifest))


VPC_KEY = "none/none/ec2.aws.upbound.io/v1beta1/VPC/main"
VPC_RECORD = Record(entries={"self": Entry(external_name="vpc-1", kind="VPC")})


@pytest.mark.parametrize("strict", [False, True])
def test_a_namespaced_twin_is_told_how_to_get_its_name(tmp_path, strict):
    twin = managed("VPC", group="ec2.aws.m.upbound.io", name="main", namespace="infra")

    done = restore(tmp_path, twin, {VPC_KEY: VPC_RECORD}, restoreOnly=strict)

    assert done.exit_code == int(strict)
    command = shlex.split(done.stderr.split("`")[1])
    assert enbr(*command[1:], "--yes").exit_code == 0
    again = restore(tmp_path, twin, {}, restoreOnly=strict)
    assert annotations_of(yaml.safe_load(again.stdout)) == {EXTERNAL_NAME: "vpc-1"}


@pytest.mark.parametrize(
    ("records", "annotations", "words"),
    [
        ({"alias:none/none/ec2.aws.upbound.io/VPC/main": Record(targets=(VPC_KEY,))}, {}, "alias"),
        ({f"{VPC_KEY}-2": VPC_RECORD}, {"fn.crossplane.io/restore-only": "ture"}, "'ture'"),
    ],
)
def test_a_resource_is_not_applied_as_new_while_that_is_in_doubt(
    tmp_path, records, annotations, words
):
    done = restore(tmp_path, managed("VPC", name="main", annotations=annotations), records)

    assert (done.exit_code, words in done.stderr) == (1, True)


@pytest.mark.parametrize(("stored_in", "code"), [("infra", 1), ("none", 1), ("other", 0)])
def test_a_lost_record_stops_a_kind_that_may_or_may_not_be_namespaced(tmp_path, stored_in, code):
    place = f"{stored_in}/none/ec2.aws.upbound.io"
    alias = {f"alias:{place}/VPC/main": Record(targets=(f"{place}/v1beta1/VPC/main",))}

    done = restore(tmp_path, managed("VPC", name="main", namespace="infra"), alias)

    assert (done.exit_code, "but not its record" in done.stderr) == (code, bool(code))


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_a_name_that_is_created_as_krm_says_survives_the_next_apply_of_git(tmp_path, kube, flags):
    kube.create_crd(*(kinds.managed_crd(kind) for kind in kinds.MANAGED if kind.kind == "VPC"))
    in_git = managed("VPC", name="main")
    done = restore(tmp_path, in_git, {VPC_KEY: VPC_RECORD})
    command = shlex.split(done.stderr.split("`")[1])

    kube.kubectl(*command[1:], stdin=done.stdout)
    try:
        for _ in range(2):
            applied = kube.kubectl("apply", *flags, "-o=yaml", "-f-", stdin=yaml.safe_dump(in_git))
    finally:
        kube.kubectl("delete", "-f-", stdin=done.stdout)

    assert annotations_of(yaml.safe_load(applied))[EXTERNAL_NAME] == "vpc-1"
