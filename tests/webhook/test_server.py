"""The server by itself: its flags, its certificates, and requests that are no review."""

import gzip
import json
import shutil
import ssl
from contextlib import closing
from http.client import HTTPSConnection

import pytest
import requests

from tests.records.support import enbr
from tests.support.certs import make_certs
from tests.support.processes import wait_until
from tests.webhook.deployment import run_webhook
from tests.webhook.support import vpc

REQUEST = {"uid": "1", "operation": "CREATE", "object": vpc("unheard-of")}
REVIEW = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": REQUEST}


def post(server, body, path="/create", **options):
    options.setdefault("verify", server.certs.server / "ca.crt")
    return requests.post(server.url + path, data=body, timeout=30, **options)


def review(**fields):
    return json.dumps(REVIEW | {"request": REQUEST | fields})


BAD = {
    "empty": ("", 400, "not valid JSON"),
    "no text": (b"\xff\xfe\xfd", 400, "not valid JSON"),
    "deep and unfinished": ("[" * 200_000, 400, "not valid JSON"),
    "a list": ("[]", 400, "not an AdmissionReview"),
    "no request": (json.dumps(REVIEW | {"request": 7}), 400, "request.uid"),
    "a deletion": (review(operation="DELETE"), 400, "CREATE or UPDATE"),
    "no object": (review(object="text"), 400, "request.object"),
    "no old object": (review(operation="UPDATE"), 400, "request.oldObject"),
    "an update": (review(operation="UPDATE", oldObject=vpc()), 400, "does not review"),
    "countless fields": (review(object=[{}] * 1_000_000), 413, "too many fields"),
    "oversized": (b" " * (8 << 20), 413, "larger than 7 MiB"),
}


@pytest.mark.parametrize(("body", "status", "why"), BAD.values(), ids=BAD)
def test_what_is_no_review_is_refused_with_the_cause(webhook, body, status, why):
    reply = post(webhook, body)

    assert (reply.status_code, why in reply.text) == (status, True), reply.text


def test_a_body_of_unstated_or_hidden_size_is_refused_too(webhook):
    chunks = (b" " * (1 << 20) for _ in range(8))
    packed = gzip.compress(review().encode())

    assert post(webhook, chunks).status_code == 413
    assert post(webhook, packed, headers={"Content-Encoding": "gzip"}).status_code == 400


def test_large_reviews_at_once_are_turned_away_and_small_ones_are_not(webhook):
    large = b" " * (7 << 20)
    trust = ssl.create_default_context(cafile=webhook.certs.server / "ca.crt")
    with closing(HTTPSConnection("127.0.0.1", webhook.port, context=trust)) as slow:
        slow.request("POST", "/create", large[:100], {"Content-Length": str(len(large))})
        wait_until(lambda: post(webhook, large).status_code == 429, "a refusal", 5)

        assert post(webhook, large).headers["Retry-After"] == "1"
        assert post(webhook, review()).ok

    wait_until(lambda: post(webhook, large).status_code == 400, "room to read it", 20)


def test_certificates_are_reloaded_and_only_the_client_cas_callers_are_answered(webhook, tmp_path):
    first, second = make_certs(tmp_path / "first"), make_certs(tmp_path / "second")
    ca_file = shutil.copy(first.client / "ca.crt", tmp_path / "client-ca.crt")
    flags = ("--store=memory://", f"--client-ca-file={ca_file}")

    def pair(certs):
        return certs.client / "tls.crt", certs.client / "tls.key"

    with run_webhook(webhook.kube, tmp_path, *flags) as server:
        ca = server.certs.server / "ca.crt"
        for probe in ("healthz", "readyz"):
            assert requests.get(f"{server.url}/{probe}", verify=ca, timeout=30).ok
        assert post(server, review()).status_code == 401
        assert post(server, review(), cert=pair(first)).json()["response"]["uid"]
        with pytest.raises(requests.ConnectionError):
            post(server, review(), cert=pair(second))

        shutil.copy(second.server / "tls.crt", server.certs.server)
        assert post(server, review(), cert=pair(first)).ok, "Half of a new pair is not used."
        shutil.copy(second.server / "tls.key", server.certs.server)
        shutil.copy(second.client / "ca.crt", ca_file)
        trusting = {"verify": second.server / "ca.crt"}

        assert post(server, review(), cert=pair(second), **trusting).ok
        with pytest.raises(requests.ConnectionError):
            post(server, review(), cert=pair(first), **trusting)


@pytest.mark.parametrize(
    ("flag", "code", "why"),
    [
        ("--cluster-id= ", 2, "It is empty"),
        ("--address=nowhere", 2, "HOST:PORT"),
        ("--store=ftp://names", 1, "ftp"),
        ("--config-dir=/no/such/folder", 1, "config folder cannot be read"),
        ("--tls-certs-dir=/no/such/folder", 1, "tls.crt and tls.key"),
        ("--client-ca-file=/no/such/file", 1, "CA certificate"),
        ("--kubeconfig=/no/such/file", 1, "kubeconfig"),
    ],
)
def test_a_server_that_is_set_up_wrongly_does_not_start(tmp_path, monkeypatch, flag, code, why):
    monkeypatch.setattr("enbr_adapters.log.configure", lambda debug: None)
    certs = f"--tls-certs-dir={make_certs(tmp_path).server}"

    done = enbr("webhook", certs, "--store=memory://", "--metrics-address=off", flag)

    assert (done.exit_code, why in done.output) == (code, True), done.output
