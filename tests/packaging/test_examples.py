"""The three examples for `crossplane render`, with a stand-in for function-patch-and-transform."""

import subprocess
import sys

import yaml

from enbr_core.model.annotations import RESOURCE_KEY
from tests.support.function import make_request, read_response, run_function
from tests.support.manifests import EXTERNAL_NAME, annotations_of
from tests.support.stores import ROOT


def load(example, name):
    return list(yaml.safe_load_all((ROOT / "examples" / example / f"{name}.yaml").read_text()))


def render(server, example, *, observed):
    compose, protect = load(example, "composition")[0]["spec"]["pipeline"]
    desired = {item["name"]: item["base"] for item in compose["input"]["resources"]}
    seen = {annotations_of(item)[RESOURCE_KEY]: item for item in load(example, "observed")}
    request = make_request(load(example, "xr")[0], desired, observed and seen, protect["input"])
    return read_response(server.call(request)), seen


def names(resources):
    return {
        key: (item["metadata"]["name"], annotations_of(item)[EXTERNAL_NAME])
        for key, item in resources.items()
    }


def test_what_backup_stores_recovery_and_migration_restore(tmp_path):
    with run_function(env={"ENBR_STORE": f"sqlite://{tmp_path}/enbr.db"}) as server:
        _, original = render(server, "backup", observed=True)

        for example in ("recovery", "migration"):
            response, later = render(server, example, observed=None)
            assert names(response.desired) == names(later) == names(original)
            assert not render(server, example, observed=True)[0].fatal


def test_the_demo_shows_duplicates_and_then_gets_the_ids_and_a_password_back():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/demo.py"], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    lost, duplicated, stored, restored = (s for s in done.stdout.splitlines() if "It manages" in s)
    assert (lost != duplicated, stored == restored) == (True, True)
    assert "The cloud has 6 resources." in done.stdout.partition("With enbr")[0]
