"""Which store and cluster id a command uses."""

import pytest

from enbr_adapters.cli.choosing import from_flags
from tests.records.support import KEY, enbr, record

DEFAULT = "sqlite:///data/enbr/enbr.db"


@pytest.mark.parametrize(
    ("flags", "environment", "expected"),
    [
        ((None, None), {}, (DEFAULT, "default")),
        ((None, None), {"ENBR_STORE": " ", "CLUSTER_ID": ""}, (DEFAULT, "default")),
        ((None, None), {"ENBR_STORE": "s3://abc/x", "CLUSTER_ID": "eu"}, ("s3://abc/x", "eu")),
        (("gs://abc", " us "), {"ENBR_STORE": "nonsense", "CLUSTER_ID": "eu"}, ("gs://abc", "us")),
        (
            (None, None),
            {"EXTERNAL_STORE_TYPE": "k8sconfigmap"},
            ("configmap://crossplane-system", "default"),
        ),
        (
            (None, None),
            {"DYNAMODB_TABLE_NAME": "names", "DYNAMODB_REGION": "eu-west-1"},
            ("dynamodb://names?region=eu-west-1", "default"),
        ),
        (
            ("dynamodb://names", None),
            {"AWS_DEFAULT_REGION": "eu-west-1"},
            ("dynamodb://names?region=us-west-2", "default"),
        ),
    ],
)
def test_flags_beat_the_functions_environment_which_beats_the_default(
    use_env, flags, environment, expected
):
    use_env(environment | {"XDG_DATA_HOME": "/data"})

    choice = from_flags(*flags, None)

    assert (str(choice.store), *choice.cluster_ids) == expected


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--store", ""], "not given as a store URL"),
        (["--store", "none"], "holds no records"),
        (["--store", "memory://", "--cluster-id", ""], "--cluster-id '' is not a line of text"),
    ],
)
def test_an_empty_flag_is_not_taken_for_the_default(words, cause):
    result = enbr("list", *words)

    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["list"],
        ["show", KEY],
        ["export"],
        ["purge", KEY, "--yes"],
        ["rollback", KEY, "--resource", "vpc", "--yes"],
        ["migrate", KEY, "--claim", "none", "--yes"],
    ],
)
def test_a_missing_file_is_an_error_and_stays_missing(site, tmp_path, words):
    result = site.enbr(*words, code=1)

    assert result.stderr.startswith(f"Store {site.url}, cluster id 'prod'.\n")
    assert "there is no such file" in result.stderr
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_the_default_store_is_named_as_such_and_made_by_init(use_env, tmp_path):
    use_env({"XDG_DATA_HOME": tmp_path})

    before, made, after = enbr("list"), enbr("init", "--yes"), enbr("list")

    assert [each.exit_code for each in (before, made, after)] == [1, 0, 0]
    assert "--store or ENBR_STORE" in before.stderr
    assert after.stderr.splitlines()[0] == (
        f"Store sqlite://{tmp_path}/enbr/enbr.db (the default), cluster id 'default' (the default)."
    )


def test_a_hung_store_ends_in_an_error(table, proxy, monkeypatch):
    monkeypatch.setattr("enbr_adapters.cli.open_store.CALL_SECONDS", 0.3)
    proxy.hang()

    result = enbr("list", "--store", table.url)

    assert (result.exit_code, result.stdout) == (1, "")
    assert "did not answer in 0.3 s" in result.stderr


def test_a_listing_is_paged_to_its_end(site):
    keys = [f"team/none/example.org/v1/Db/db-{number:03}" for number in range(205)]
    site.put({key: record(identity="", vpc="vpc-1") for key in keys})

    result = site.enbr("list")

    assert [line.split()[0] for line in result.stdout.splitlines()[1:]] == keys
