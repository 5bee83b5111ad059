"""`enbr init`, and the files in deploy/ that it prints."""

import json
import re
import uuid

import pytest
import yaml

from enbr_core.record_edits.stale_writes import TRIAL_CLUSTER_ID
from enbr_core.settings.store_url import parse_store_url
from tests.records.support import CLAIM, compositions, enbr
from tests.support.proxy import run_proxy
from tests.support.stores import ROOT

DEFAULT_TABLE = "dynamodb://external-name-backup"


def printed(url, what, *words):
    result = enbr("init", "--store", url, "--print", what, *words)
    assert result.exit_code == 0, result.output
    return result.stdout


def outcome(url, *words):
    result = json.loads(enbr("init", "--store", url, "--json", *words).stdout)
    return result["existed"], result["applied"]


@pytest.fixture(params=["sqlite", "dynamodb"])
def unmade(request, tmp_path, use_env):
    """The URL of a store that does not exist."""
    if request.param == "sqlite":
        return f"sqlite://{tmp_path}/enbr.db"
    use_env(request.getfixturevalue("dynalite").env)
    return f"dynamodb://enbr-{uuid.uuid4().hex}?region=us-west-2"


def test_a_store_is_created_once_and_only_on_a_yes(unmade):
    assert outcome(unmade, "--dry-run") == (False, False)
    assert "Pass --yes" in enbr("init", "--store", unmade).stderr
    assert enbr("list", "--store", unmade).exit_code == 1

    assert outcome(unmade, "--yes") == (False, True)
    assert outcome(unmade) == (True, False)
    assert enbr("list", "--store", unmade).exit_code == 0


def test_a_table_with_other_keys_is_refused(dynalite, use_env):
    use_env(dynalite.env)
    dynalite.client("dynamodb").create_table(
        TableName=(name := f"enbr-{uuid.uuid4().hex}"),
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "N"}],
        BillingMode="PAY_PER_REQUEST",
    )

    result = enbr("init", "--store", f"dynamodb://{name}", "--yes")

    assert result.exit_code == 1
    assert "has the keys id (HASH, N), and enbr needs cluster_id" in result.stderr


def test_a_table_that_may_not_be_described_is_not_taken_for_missing(table, proxy):
    proxy.deny("DescribeTable")

    result = enbr("init", "--store", table.url, "--yes")

    assert (result.exit_code, set(proxy.calls)) == (1, {"DescribeTable"})
    assert "Allow dynamodb:DescribeTable" in result.stderr


def test_another_programs_file_is_left_alone(tmp_path):
    (path := tmp_path / "notes.db").write_text("Some notes that are no database at all.")

    assert enbr("init", "--store", f"sqlite://{path}", "--yes").exit_code == 1
    assert path.read_text() == "Some notes that are no database at all."


def test_a_bucket_is_checked_and_never_created(open_site):
    site = open_site("s3")

    assert outcome(site.url) == (True, False)
    assert "does not exist" in enbr("init", "--store", "s3://never-made", "--yes").stderr


def test_the_shipped_files_are_what_init_prints():
    deploy = ROOT / "deploy"
    rbac = yaml.safe_load(printed("configmap://crossplane-system", "manifest"))

    assert printed(DEFAULT_TABLE, "manifest") == (deploy / "dynamodb-table.yaml").read_text()
    assert printed(DEFAULT_TABLE, "policy") == (deploy / "iam-policy.json").read_text()
    assert rbac["items"] == list(yaml.safe_load_all((deploy / "rbac-configmap.yaml").read_text()))


def test_the_template_deploys_to_a_table_that_init_accepts(moto, use_env):
    use_env(moto.env)
    url = f"dynamodb://enbr-{uuid.uuid4().hex}?region=us-west-2"

    moto.client("cloudformation").create_stack(
        StackName=f"enbr-{uuid.uuid4().hex}", TemplateBody=printed(url, "manifest")
    )

    assert outcome(url, "--yes")[0]
    assert recovery_of(moto, url) == "ENABLED"


@pytest.fixture
def aws(moto, use_env):
    """A fault proxy in front of moto, which has point-in-time recovery as dynalite has not."""
    with run_proxy(moto.endpoint) as proxy:
        use_env(moto.env | proxy.env)
        yield proxy


@pytest.fixture
def url():
    return f"dynamodb://enbr-{uuid.uuid4().hex}?region=us-west-2"


def recovery_of(moto, url):
    reply = moto.client("dynamodb").describe_continuous_backups(TableName=parse_store_url(url).name)
    found = reply["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]
    return found["PointInTimeRecoveryStatus"]


def test_a_new_table_gets_point_in_time_recovery_with_the_documented_permissions(aws, moto, url):
    aws.fail("ContinuousBackupsUnavailableException", "UpdateContinuousBackups", times=1)

    assert outcome(url, "--yes") == (False, True)

    assert recovery_of(moto, url) == "ENABLED"
    page = (ROOT / "docs/stores.md").read_text()
    [needed] = (text for text in page.split("\n\n") if text.startswith("Whoever runs `enbr init`"))
    [statement] = json.loads(printed(url, "policy"))["Statement"]
    extra = {f"dynamodb:{call}" for call in aws.calls} - set(statement["Action"])
    assert extra == set(re.findall(r"dynamodb:\w+", needed))


def test_recovery_that_could_not_be_turned_on_is_a_warning_until_it_is(aws, moto, url):
    aws.deny("UpdateContinuousBackups")
    denied = enbr("init", "--store", url, "--yes")
    assert (denied.exit_code, "Created." in denied.stdout) == (3, True)
    assert "Allow dynamodb:UpdateContinuousBackups" in denied.stderr
    aws.heal()

    assert "Plan: turn on point-in-time" in enbr("init", "--store", url, "--dry-run").stdout
    assert "Pass --yes" in enbr("init", "--store", url).stderr
    assert recovery_of(moto, url) == "DISABLED"

    assert outcome(url, "--yes") == (True, True)
    assert (outcome(url), recovery_of(moto, url)) == ((True, False), "ENABLED")


@pytest.mark.parametrize("scheme", ["sqlite", "dynamodb", "configmap", "s3"])
def test_a_sound_store_refuses_a_stale_write_and_keeps_no_trial_record(open_site, scheme):
    site = open_site(scheme, TRIAL_CLUSTER_ID)

    done = enbr("init", "--store", site.url, "--control-plane-id=unregistered", "--yes")

    assert (done.exit_code, "refuses a stale write" in done.stdout) == (0, True), done.output
    assert site.items() == {}


@pytest.mark.parametrize("header", ["if-match", "if-none-match"])
def test_a_bucket_that_ignores_a_condition_is_not_safe(aws, moto, header):
    aws.ignored.add(header)

    done = enbr("init", "--store", f"s3://{moto.create_bucket()}/enbr")

    assert (done.exit_code, "accepted a stale write" in done.stderr) == (3, True), done.output


def test_a_check_that_cannot_write_is_not_passed_and_a_dry_run_does_not_try(aws, moto):
    bucket = f"s3://{moto.create_bucket()}/enbr"
    assert (enbr("init", "--store", bucket, "--dry-run").exit_code, aws.calls["PUT"]) == (0, 0)
    aws.fail("AccessDenied", "PUT")

    done = enbr("init", "--store", bucket)

    assert (done.exit_code, "could not check" in done.stderr) == (3, True)


def test_the_policy_allows_exactly_the_calls_that_are_made(proxy, open_site):
    site = open_site("dynamodb")
    site.cluster(compositions(), CLAIM)
    site.enbr("purge", site.key_of("XDb"), "--yes")

    [statement] = json.loads(printed(site.url, "policy"))["Statement"]

    assert set(statement["Action"]) == {f"dynamodb:{call}" for call in proxy.calls}


def test_a_policy_reaches_only_its_own_cluster_id_or_prefix():
    table = json.loads(printed("dynamodb://abc?region=cn-north-1", "policy", "--cluster-id=prod"))
    bucket = json.loads(printed("s3://abc/a*b", "policy"))

    [statement] = table["Statement"]
    assert statement["Resource"] == "arn:aws-cn:dynamodb:cn-north-1:*:table/abc"
    assert statement["Condition"] == {
        "ForAllValues:StringEquals": {"dynamodb:LeadingKeys": ["prod"]}
    }
    assert {each["Resource"]: each["Action"] for each in bucket["Statement"]} == {
        "arn:aws:s3:::abc/a${*}b/*": ["s3:GetObject", "s3:PutObject"],
        "arn:aws:s3:::abc": ["s3:ListBucket"],
    }


@pytest.mark.parametrize(
    ("url", "what", "instead"),
    [("gs://abc", "policy", "objectUser"), ("configmap://a", "policy", "--print manifest")],
)
def test_what_a_store_does_not_have_names_what_it_needs(url, what, instead):
    result = enbr("init", "--store", url, "--print", what)

    assert (result.exit_code, result.stdout) == (1, "")
    assert instead in result.stderr
