"""Every command finds its store by a flag, the environment or the cluster's enbr, in that order."""

import json

import pytest

from tests.cluster.estate import READY, composite, resource
from tests.cluster.planes import CLAIM
from tests.cluster.support import as_list
from tests.records.support import KEY, enbr, past, record
from tests.support.manifests import managed, xr
from tests.support.processes import closed_endpoint

ADOPTIONS = """\
apiVersion: externalname.fn.crossplane.io/v1beta1
kind: Adoptions
target: {apiVersion: ec2.aws.upbound.io/v1beta1, kind: VPC, name: shared}
resources: {self: {externalName: vpc-0a1b2c}}
"""


@pytest.fixture(autouse=True)
def data_folder(tmp_path, use_env):
    """Where the default SQLite file would be."""
    use_env({"XDG_DATA_HOME": tmp_path / "data"})
    return tmp_path / "data"


@pytest.fixture
def blue(pair):
    pair.blue.deploy(control_plane_id="")
    return pair.blue


def test_backup_writes_to_the_store_of_the_function(blue, data_folder):
    blue.start(CLAIM, managed("VPC", name="alone"))

    assert blue.json("backup", "--yes")["store"] == blue.site.url

    assert "none/none/ec2.aws.upbound.io/v1beta1/VPC/alone" in blue.site.records()
    assert not data_folder.exists()


def test_every_command_asks_the_cluster_even_before_its_first_xr(blue, data_folder):
    blue.site.put({KEY: record([past("vpc-0")], vpc="vpc-1")})
    export = blue.enbr("export").stdout
    to = "--to=none/none/ec2.example.io/v1/VPC/shared"
    commands = [
        (["list"], None, 0),
        (["show", KEY], None, 0),
        (["init"], None, 0),
        (["import", "-", "--dry-run"], export, 0),
        (["adopt", "-", "--dry-run"], ADOPTIONS, 0),
        (["purge", KEY, "--dry-run"], None, 0),
        (["rollback", KEY, "--resource=vpc", "--dry-run"], None, 0),
        (["move", KEY, "--resource=vpc", to, "--dry-run"], None, 3),
        (["migrate", KEY, "--map-namespace=team=other", "--dry-run"], None, 0),
        # It refuses, since the cluster has no XR for the record.
        (["migrate", "--all", "--map-namespace=team=other", "--dry-run"], None, 1),
        (["activate", "--control-plane-id=blue", "--dry-run"], None, 0),
    ]

    for words, stdin, code in commands:
        said = blue.enbr(*words, stdin=stdin, code=code).stderr
        assert f"Store {blue.site.url}, cluster id 'prod' (the cluster's)." in said, words
    assert blue.json("clusters")["store"] == blue.site.url
    assert not data_folder.exists()


def test_a_step_that_names_the_store_is_found_before_its_first_xr(scene, publish):
    publish()

    assert f"Store {scene.store.url}, cluster id 'prod'" in enbr("list").stderr


def test_a_file_in_the_pod_of_the_function_is_not_made_on_this_machine(scene, publish, tmp_path):
    scene.given["store"] = f"sqlite://{tmp_path}/pod.db"
    publish()

    assert "out of reach" in enbr("init", "--yes").stderr
    assert not (tmp_path / "pod.db").exists()


def test_a_flag_or_a_variable_wins_over_the_cluster(blue, site, use_env):
    site.records()

    assert "cluster id 'prod'" in blue.enbr("list", "--store", blue.site.url).stderr
    assert "cluster id 'eu'." in blue.enbr("list", "--cluster-id=eu").stderr
    use_env({"ENBR_STORE": site.url})
    assert f"Store {site.url}, cluster id 'default'" in blue.enbr("list").stderr


def test_a_command_on_one_cluster_id_does_not_choose_among_several(blue):
    blue.start(CLAIM, xr("XSubnets", "other", cluster_id="eu"))

    assert "several cluster ids: eu, prod" in blue.enbr("list", code=1).stderr
    blue.enbr("init")


def test_sqlite_is_the_default_only_where_there_is_no_enbr(blue, data_folder):
    settings = "/apis/pkg.crossplane.io/v1beta1/deploymentruntimeconfigs"
    blue.kube.request("DELETE", settings)

    for words in (["backup", "--yes"], ["init", "--yes"], ["list"], ["status"]):
        assert "does not show its store" in blue.enbr(*words, code=1).stderr
    assert not data_folder.exists()

    blue.kube.request("DELETE", "/apis/pkg.crossplane.io/v1/functions")
    blue.kube.request("DELETE", "/apis/apiextensions.crossplane.io/v1/compositions")
    blue.enbr("init", "--yes")
    assert (data_folder / "enbr" / "enbr.db").exists()


@pytest.fixture
def _lost_cluster(tmp_path, use_env):
    with closed_endpoint() as url:
        config = {
            "current-context": "lost",
            "contexts": [{"name": "lost", "context": {"cluster": "lost"}}],
            "clusters": [{"name": "lost", "cluster": {"server": url}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        use_env({"KUBECONFIG": tmp_path / "kubeconfig"})
        yield


@pytest.mark.usefixtures("_lost_cluster")
def test_a_cluster_that_does_not_answer_is_an_error_that_names_the_way_out(site, data_folder):
    site.records()

    unnamed, half_named = enbr("init", "--yes"), enbr("list", "--store", site.url)

    assert (unnamed.exit_code, half_named.exit_code, data_folder.exists()) == (1, 1, False)
    assert "Name the store with --store" in unnamed.stderr
    assert "--no-cluster" in half_named.stderr
    assert enbr("list", "--store", site.url, "--no-cluster").exit_code == 0
    site.enbr("list")  # With both flags, there is nothing to ask.


@pytest.mark.usefixtures("_lost_cluster")
def test_a_cluster_that_does_not_answer_is_not_taken_for_a_person(site):
    site.put({KEY: record(vpc="vpc-1")})
    site.enbr("activate", "--control-plane-id=blue", "--yes")

    assert "--no-cluster" in site.enbr("purge", KEY, "--yes", code=1).stderr
    assert KEY in site.records()

    assert "No cluster is at hand" in site.enbr("purge", KEY, "--yes", "--no-cluster").stderr
    assert KEY not in site.records()


def test_a_dump_that_shows_enbr_but_not_its_store_is_not_backed_up_to_sqlite(data_folder):
    protected = {"type": "ExternalNamesProtected", "status": "True", "reason": "Protected"}
    dump = as_list(composite(resource(), conditions=(READY, protected)))

    done = enbr("backup", "-", "--yes", stdin=dump)

    assert (done.exit_code, "--store" in done.stderr, data_folder.exists()) == (1, True, False)
