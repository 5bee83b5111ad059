"""The gate, the wait and the Events on a real API server, and a caller who is not that server."""

import base64
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import requests
from attrs import evolve

from enbr_core.admission.change import Change, conditional_patch
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Reason
from enbr_core.model.public import in_public
from tests.support.kube import KubeError
from tests.support.manifests import annotations_of, xr
from tests.support.processes import wait_until
from tests.webhook.bench import MAIN
from tests.webhook.deployment import put
from tests.webhook.support import READY, User, name_of, path_of, policies, vpc, waits_for

BEGAN, LATER = "2030-01-01T00:00:00Z", "2030-01-01T00:05:00Z"
PATHS = ("create", "guard", "references", "waiting", "ownership", "failure", "backup", "gate")


def note(plane):
    return plane.site.records()[MAIN].entries["self"].creation


def until_going_ahead(plane, item):
    wait_until(lambda: not waits_for(plane.git.get(item)), "the end of its wait", 40)
    return plane.git.get(item)


def test_a_refusal_names_the_resource_and_the_way_out_and_makes_one_event(plane):
    plane.provider.creates(plane.git.apply(vpc()), "vpc-secret")
    plane.rebuild()
    item = plane.git.apply(vpc())

    for stamp in (BEGAN, LATER):
        with pytest.raises(KubeError, match=r"VPC main: DeadId: .*enbr purge") as refused:
            plane.provider.begins(item, stamp)

    wait_until(lambda: len(plane.events(item)) > 1, "the Events", 20)
    events = plane.events(item)
    assert sorted((each["reason"], each["type"]) for each in events) == [
        ("DeadId", "Warning"),
        ("Restored", "Normal"),
    ]
    assert "vpc-secret" not in f"{refused.value} {events}"


def test_the_update_that_saves_an_id_never_meets_the_gate(plane, faults):
    item = plane.git.apply(vpc())
    faults.deny()

    saved = {ann.CREATE_PENDING: BEGAN, ann.CREATE_SUCCEEDED: BEGAN, ann.EXTERNAL_NAME: "vpc-1"}

    assert name_of(plane.provider.annotate(item, saved)) == "vpc-1"


@contextmanager
def rejecting_updates(plane):
    """Have the API server reject what the gate has allowed, as another webhook could."""
    hook = {"name": "no.example.org", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    hook["clientConfig"] = {"url": "https://127.0.0.1:1/"}
    rule = {"apiGroups": ["ec2.aws.upbound.io"], "apiVersions": ["*"], "resources": ["*"]}
    hook["rules"] = [rule | {"operations": ["CREATE", "UPDATE"]}]
    api = "admissionregistration.k8s.io/v1"
    config = {"apiVersion": api, "kind": "ValidatingWebhookConfiguration", "webhooks": [hook]}

    def is_rejected():
        with suppress(KubeError):
            return not plane.git.create(vpc("probe"), dryRun="All")
        return True

    put(plane.kube, config | {"metadata": {"name": "no"}})
    wait_until(is_rejected, "the other webhook")
    yield
    plane.kube.request("DELETE", f"/apis/{api}/validatingwebhookconfigurations/no")
    wait_until(lambda: not is_rejected(), "the other webhook to go")


def test_requests_that_the_api_server_rejects_leave_nothing_in_the_store(plane):
    item = plane.git.apply(vpc())
    with rejecting_updates(plane):
        with pytest.raises(KubeError, match="failed calling webhook"):
            plane.git.create(vpc("other", annotations={ann.EXTERNAL_NAME: "vpc-9"}))
        with pytest.raises(KubeError, match="failed calling webhook"):
            plane.provider.begins(item, BEGAN)
    plane.provider.patch(item, {"status": {"conditions": [{"type": "Synced"}]}}, "/status")

    plane.provider.begins(item, LATER)

    assert (note(plane).began, plane.stored()) == (LATER, {})


def test_a_generated_name_takes_no_id_of_its_prefix(plane):
    plane.provider.creates(plane.git.apply(vpc()), "vpc-1")
    plane.rebuild()

    assert name_of(plane.git.create(vpc("", generateName="main"))) is None


def test_made_up_reviews_neither_read_nor_change_an_id(plane):
    live = plane.provider.creates(plane.git.apply(vpc()), "vpc-secret")
    plane.provider.creates(plane.git.apply(vpc("gone")), "vpc-secret-too")
    plane.git.patch(vpc("gone"), {"metadata": {"finalizers": None}})
    plane.git.delete(vpc("gone"))
    plane.sweep()
    before, answers = plane.revisions(), []
    stamps = {ann.CREATE_PENDING: LATER, ann.CREATE_SUCCEEDED: LATER, ann.EXTERNAL_NAME: "forged"}
    forged = vpc(annotations=stamps, uid=live["metadata"]["uid"]) | {"status": live["status"]}
    old = forged | {"metadata": forged["metadata"] | {"annotations": {}}}
    let_go = old | {"metadata": old["metadata"] | {"deletionTimestamp": LATER}}
    provider = {"username": "system:serviceaccount:crossplane-system:provider"}

    for path in PATHS:
        for item, was in ((vpc("gone"), None), (vpc(), None), (forged, old), (let_go, old)):
            request = {"uid": "1", "object": item, "oldObject": was, "userInfo": provider}
            request["operation"] = "UPDATE" if was else "CREATE"
            body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
            reply = requests.post(
                f"{plane.webhook.url}/{path}",
                json=body | {"request": request},
                verify=plane.webhook.certs.server / "ca.crt",
                timeout=30,
            )
            answers += [reply.json()["response"]] if reply.ok else []
    plane.webhook.settle()

    patches = [base64.b64decode(each.get("patch", "")) for each in answers]
    assert len(answers) > len(PATHS)
    assert "vpc-secret" not in json.dumps(answers) + str(patches)
    assert plane.revisions() == before


def test_a_standby_admits_what_is_new_and_lets_it_do_nothing_until_it_is_active(plane):
    plane.activate("another")
    manifest = vpc(annotations={"note": "x"})
    item = plane.git.apply(manifest, wait=False)
    [event] = wait_until(lambda: plane.events(item), "the Event", 20)
    assert event["message"] == in_public(Reason.RESTORE_INCOMPLETE)

    plane.kube.kubectl("replace", "--validate=false", "-f", "-", stdin=json.dumps(vpc()))
    lifted = plane.git.annotate(item, {ann.WAITING: None, ann.PAUSED: "false"})
    assert (waits_for(lifted), annotations_of(lifted)[ann.PAUSED]) == ("RestoreIncomplete", "true")
    with pytest.raises(KubeError, match="Waiting"):
        plane.provider.begins(item)

    plane.activate()
    assert ann.PAUSED not in annotations_of(until_going_ahead(plane, item))
    plane.provider.begins(item)


def test_a_pause_that_git_asks_for_outlasts_the_wait(plane):
    paused = plane.git.apply(vpc(annotations={ann.PAUSED: "true"}))
    assert annotations_of(paused)[ann.PAUSED] == "true"

    assert ann.PAUSED not in annotations_of(plane.git.apply(vpc()))
    unpaused = plane.git.apply(vpc("other", annotations={ann.PAUSED: "false"}))
    assert ann.PAUSED not in annotations_of(unpaused)


def test_a_claim_that_reaches_a_standby_first_gets_its_xr_once_there_is_a_record(plane):
    claim = xr("Network", "shop", "team-a")
    top = plane.crossplane.bind(plane.git.apply(claim))
    plane.provider.creates(plane.crossplane.compose(top, vpc=vpc(""))["vpc"], "vpc-1")
    records = {key: item.record for key, item in plane.site.items().items() if "role" not in key}
    plane.site = evolve(plane.site, cluster_id=f"{plane.site.cluster_id}-pair")
    plane.activate("another")
    plane.rebuild(active=False)

    plane.git.apply(claim, wait=False)
    wait_until(lambda: waits_for(plane.git.get(claim)) == "RestoreIncomplete", "the stop", 20)
    plane.site.put(records)

    assert until_going_ahead(plane, claim)["spec"]["resourceRef"]["name"] == top["metadata"]["name"]


def test_a_hold_is_released_while_others_keep_changing_the_object(plane):
    item = plane.provider.creates(plane.git.apply(vpc()), "vpc-1")
    plane.activate("another")
    plane.until(item, ["Observe"])
    done, fighter = threading.Event(), User(plane.kube, plane.kube.token)

    def fight():
        for turn in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            status = {"atProvider": {"turn": turn}, "conditions": [READY]}
            fighter.patch(item, {"status": status}, "/status")
            done.wait(0.02)

    with ThreadPoolExecutor() as pool:
        fighting = pool.submit(fight)
        try:
            plane.activate()
            plane.until(item, ["*"])
        finally:
            done.set()
    fighting.result()
    wait_until(lambda: len(plane.events(item)) == 2, "the Events")
    assert {each["reason"] for each in plane.events(item)} == {"Held", "Released"}


def test_a_hold_that_cannot_be_released_is_counted(plane):
    item = plane.provider.creates(plane.git.apply(vpc()), "vpc-1")
    plane.activate("another")
    plane.until(item, ["Observe"])

    def outlived():
        return plane.webhook.metric("enbr_unprotected_resources", reason="HoldOutlived")

    with rejecting_updates(plane):
        plane.activate()
        wait_until(outlived, "the metric", 20)
    assert policies(plane.until(item, ["*"])) == ["*"]
    wait_until(lambda: plane.sweep() or not outlived(), "the metric to fall", 40)


def test_upjets_report_of_a_failure_lands_in_spite_of_a_conflict_and_allows_a_retry(plane):
    plane.provider.begins(item := plane.git.apply(vpc()), BEGAN)
    stale = plane.git.get(item)
    plane.provider.annotate(item, {ann.CREATE_SUCCEEDED: BEGAN})
    creating = {"type": "Ready", "status": "False", "reason": "Creating"}
    plane.provider.patch(item, {"status": {"conditions": [creating]}}, "/status")

    def report(at):
        failed = {"type": "LastAsyncOperation", "status": "False", "lastTransitionTime": at}
        body = stale | {"status": {"conditions": [failed]}}
        return failed, plane.provider.send("PUT", f"{path_of(item)}/status", body)

    with pytest.raises(KubeError, match="409"):
        report("2029-12-31T00:00:00Z")
    failed, saved = report(BEGAN)
    plane.provider.begins(item, LATER)

    assert saved["status"]["conditions"] == [creating, failed]
    assert annotations_of(saved)[ann.CREATE_SUCCEEDED] == BEGAN
    assert note(plane).began == LATER


@pytest.mark.parametrize("text", ["R&D <team>", "Zürich"])
def test_an_object_goes_ahead_whatever_its_annotations_say(plane, text):
    item = plane.git.apply(vpc(annotations={"description": text}), wait=False)

    wait_until(lambda: not waits_for(plane.git.get(item)), "the end of its wait", 10)

    assert annotations_of(plane.git.get(item))["description"] == text


def test_a_patch_does_not_lose_to_a_change_that_it_did_not_go_by(plane):
    read = plane.git.apply(vpc(annotations={"description": "R&D, Zürich", "old": "1"}))
    patch = conditional_patch(read, Change({"example.org/new": "ü", "old": None}))
    plane.git.annotate(read, {"description": "<other>"})

    def send():
        return plane.git.send("PATCH", path_of(read), patch, "application/json-patch+json")

    plane.git.annotate(read, {ann.ON_RECREATE: "adopt"})
    with pytest.raises(KubeError, match="422"):
        send()
    plane.git.annotate(read, {ann.ON_RECREATE: None})
    assert annotations_of(send()) == {"description": "<other>", "example.org/new": "ü"}
