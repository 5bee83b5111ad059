"""`enbr drill` on dumps."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from enbr_core.settings.step_input import Input
from enbr_core.settings.validate import Scope
from enbr_core.testing.simulator.cluster import Cluster
from enbr_core.testing.simulator.function import Clock, Replica
from enbr_core.testing.simulator.store import SimStore
from tests.cluster.estate import function_alone
from tests.cluster.support import all_reasons, as_list, nodes, objects_of, report, verdicts
from tests.records.support import enbr
from tests.support.manifests import DELETE, EXTERNAL_NAME, ORPHAN, fixed, managed, ours, xr
from tests.support.stores import ROOT

EXAMPLE = ROOT / "examples/drill"
TEXT = (EXAMPLE / "cluster.yaml").read_text()
ITEMS = json.loads(json.dumps(yaml.safe_load(TEXT)["items"]))
CLAIM = xr("Network", "db", "prod")
VERDICTS = {
    "XSite/assets": ("adopted", "Restored"),
    "XSite/delegation": ("adopted", "Restored"),
    "XSite/network/subnet": ("adopted", "Restored"),
    "XSite/network/vpc": ("adopted", "Restored"),
    "XSite/zone": ("adopted", "Restored"),
}


def simulated(composition, top=CLAIM, *, scope=Scope.ORPHANED, child=None):
    cluster = Cluster({"XNetwork": composition, "XPart": child}, None)
    given = Input(enabled=True, cluster_id="prod", backup_scope=scope)
    cluster.step = Replica(SimStore(cluster.cloud), Clock(), given)
    cluster.apply(top)
    cluster.settle()
    return cluster


def drill(cluster, *flags, code):
    return report("drill", "-", *flags, code=code, stdin=as_list(objects_of(cluster)))


def test_a_cluster_with_no_enbr_is_judged_as_if_it_had_the_chart_and_the_verdict_says_so():
    found = report("drill", EXAMPLE, code=0)
    last_line = enbr("drill", EXAMPLE).stdout.splitlines()[-1]

    assert (verdicts(found), found["assumesChart"]) == (VERDICTS, True)
    assert (
        last_line == "Safe: 5 adopted. This assumes that you install the chart with a sealing key."
    )


def test_a_cluster_that_has_enbr_is_judged_by_its_own_settings():
    def dump(**given):
        compositions = [function_alone(**given), function_alone(**given)]
        for composition, name in zip(compositions, ("site", "network"), strict=True):
            composition["metadata"]["name"] = name
        return as_list([*ITEMS, *compositions])

    found = report("drill", "-", code=3, stdin=dump())

    assert verdicts(found) == VERDICTS | {"XSite/zone": ("would be duplicated", "OutOfScope")}
    assert not found["assumesChart"]
    report("drill", "-", code=0, stdin=dump(backupScope="all"))
    report("drill", "-", "--backup-scope", "all", code=0, stdin=dump())
    assert "NotEnabled" in all_reasons(report("drill", "-", code=3, stdin=dump(enabled=False)))


def without_uids(value):
    if isinstance(value, dict):
        return {name: without_uids(item) for name, item in value.items() if name != "uid"}
    return [without_uids(item) for item in value] if isinstance(value, list) else value


FORMS = {
    "json": as_list(ITEMS).encode(),
    "documents": yaml.safe_dump_all(reversed(ITEMS)).encode(),
    "bom and crlf": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "no uids": as_list(without_uids(ITEMS)).encode(),
    "twice": as_list(ITEMS + ITEMS).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_dump_gives_the_same_verdicts(form):
    assert verdicts(report("drill", "-", code=0, stdin=FORMS[form])) == VERDICTS


@pytest.mark.parametrize(
    ("words", "stdin", "code", "said"),
    [
        (["-"], as_list(ITEMS[1:4]), 1, "holds no XR"),
        (["-"], "", 1, "holds no XR"),
        (["-"], "a: [", 1, "line"),
        (["missing.yaml"], None, 1, "missing.yaml"),
        (["-", "--backup-scope", "most"], TEXT, 2, "orphaned"),
    ],
)
def test_what_cannot_be_drilled_is_never_called_safe(words, stdin, code, said):
    done = enbr("drill", *words, stdin=stdin)

    assert (done.exit_code, done.stdout) == (code, "")
    assert said in done.stderr


@pytest.mark.parametrize("kind", ["Zone", "XNetwork"])
def test_a_dump_with_a_gap_is_not_safe(kind):
    dump = as_list(item for item in ITEMS if item["kind"] != kind)

    found = report("drill", "-", "--backup-scope", "all", code=3, stdin=dump)

    assert "NotRead" in all_reasons(found)


def test_a_name_is_printed_whole_and_as_text():
    name = "[bold]\x1b[2J" + "x" * 300
    dump = as_list(ITEMS).replace("Z0412763QK5W2EXAMPLE", json.dumps(name)[1:-1])

    printed = enbr("drill", "-", stdin=dump).stdout

    assert "[bold]" in printed
    assert "x" * 300 in printed
    assert "\x1b" not in printed


RESOURCES = st.builds(
    managed,
    st.sampled_from(["VPC", "Bucket", "Queue"]),
    st.sampled_from([ORPHAN, DELETE, {}, {"managementPolicies": ["*"]}]),
)


@settings(max_examples=25)
@given(
    st.dictionaries(st.sampled_from("abc"), RESOURCES, min_size=1),
    RESOURCES,
    st.sampled_from([CLAIM, xr("XNetwork", "db")]),
    st.sampled_from(Scope),
)
def test_its_verdict_is_what_a_rebuild_then_does(resources, below, top, scope):
    cluster = simulated(
        fixed(**resources, part=xr("XPart")), top, scope=scope, child=fixed(z=below)
    )
    dump, before = as_list(objects_of(cluster)), cluster.external_names()
    said = json.loads(
        enbr("drill", "-", "--backup-scope", scope.value, "--json", stdin=dump).stdout
    )

    cluster.rebuild()
    cluster.settle()

    after = cluster.external_names()
    assert {path.split("/")[-1]: found[0] for path, found in verdicts(said).items()} == {
        path.split("/")[-1]: "adopted" if after[path] == name else "would be duplicated"
        for path, name in before.items()
    }


def test_what_is_made_from_the_xrs_uid_or_name_is_flagged():
    def composition(request):
        about = request.xr["metadata"]
        return {
            "field": managed("VPC", {"forProvider": {"identifier": about["uid"]}}),
            "tag": managed("VPC", {"forProvider": {"tags": {"xr": about["name"]}}}),
            "name": managed("Bucket", annotations={EXTERNAL_NAME: f"logs-{about['name']}"}),
        }

    found = drill(simulated(composition), code=3)

    assert {
        path: (*said, nodes(found)[path]["safe"]) for path, said in verdicts(found).items()
    } == {
        "XNetwork/field": ("adopted", "Restored", "VolatileField", False),
        "XNetwork/tag": ("adopted", "Restored", "VolatileField", True),
        "XNetwork/name": ("would be duplicated", "VolatileName", False),
    }


def rendered(top, **resources) -> str:
    """What `crossplane render` prints: no UIDs, no generated names, and no resourceRefs."""
    owner = {k: top[k] for k in ("apiVersion", "kind")} | {"name": top["metadata"]["name"]}
    for key, item in resources.items():
        metadata = item["metadata"]
        metadata["ownerReferences"] = [owner | {"uid": "", "controller": True}]
        metadata["generateName"] = owner["name"] + "-"
        metadata.setdefault("annotations", {})["crossplane.io/composition-resource-name"] = key
    return yaml.safe_dump_all([{k: v for k, v in top.items() if k != "spec"}, *resources.values()])


def test_a_rendering_alone_cannot_show_external_names():
    dump = rendered(xr("XNetwork", "db"), vpc=managed("VPC"))

    found = report("drill", "-", code=3, stdin=dump)

    assert verdicts(found) == {"XNetwork/vpc": ("unknown", "NoExternalName")}


MIGRATED = xr("Net", "db", "prod", restore_from="prod/db/example.org/v1/XNetwork/db-4a49a")
RENAMED = {"annotations": ours(previous_resource_name="vpc")}


@pytest.mark.parametrize(
    ("target", "code", "expected"),
    [
        (rendered(xr("XNetwork", "db"), vpc=managed("VPC")), 0, {"Restored"}),
        (rendered(xr("XNetwork", "db"), main=managed("VPC")), 3, {"UnusedEntry"}),
        (rendered(xr("XNetwork", "db"), main=managed("VPC", **RENAMED)), 0, {"Restored"}),
        (rendered(xr("XNetwork", "db"), vpc=managed("Subnet")), 3, {"KindMismatch"}),
        (rendered(xr("Net", "db", "prod"), vpc=managed("VPC")), 3, {"RecordNotFound"}),
        (rendered(MIGRATED, vpc=managed("VPC", namespace="prod")), 0, {"Restored"}),
    ],
    ids=["same", "renamed", "rename declared", "other kind", "v2 with no source", "v2"],
)
def test_a_target_shows_what_the_new_composition_would_lose(tmp_path, target, code, expected):
    (tmp_path / "new.yaml").write_text(target)

    found = drill(simulated(fixed(vpc=managed("VPC"))), "--target", tmp_path, code=code)

    assert all_reasons(found) - {"Limit"} == expected


def paths_in(value, here=()):
    yield here
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    for step, item in pairs:
        yield from (
            paths_in(item, (*here, step)) if isinstance(item, dict | list) else [(*here, step)]
        )


PATHS = [path for path in paths_in(ITEMS) if path]
JUNK = st.sampled_from([None, 0, True, "", "a/b c\n", [], {}, [None], {"a": []}, "XSite"])


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(PATHS), JUNK), min_size=1, max_size=3))
def test_no_damage_to_a_dump_ends_in_a_traceback(damage):
    items = json.loads(json.dumps(ITEMS))
    for path, junk in sorted(damage, key=lambda pair: -len(pair[0])):
        place = items
        for step in path[:-1]:
            place = place[step]
        place[path[-1]] = junk

    done = enbr("drill", "-", stdin=as_list(items))

    assert {0: "\nSafe: ", 1: "Error: ", 3: "\nNot safe"}[done.exit_code] in done.output
