"""The server's flags, TLS, health, metrics, logs and end."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import requests
from crossplane.function.proto.v1 import run_function_pb2_grpc as grpcv1
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.function.support import KEY, MOCK, fresh, restored, said, settled
from tests.support.certs import make_certs
from tests.support.function import COMMAND, run_function
from tests.support.processes import free_port, wait_until


def call_over_tls(port, trusted, identity):
    key, chain = (identity and (identity / name).read_bytes() for name in ("tls.key", "tls.crt"))
    credentials = grpc.ssl_channel_credentials((trusted / "ca.crt").read_bytes(), key, chain)
    with grpc.secure_channel(f"127.0.0.1:{port}", credentials) as channel:
        return grpcv1.FunctionRunnerServiceStub(channel).RunFunction(fresh(MOCK), timeout=20)


def test_only_a_client_with_the_right_certificate_is_served(tmp_path):
    ours, other = make_certs(tmp_path / "ours"), make_certs(tmp_path / "other")

    with run_function(f"--tls-certs-dir={ours.server}", "--network=tcp") as server:
        assert call_over_tls(server.port, ours.client, ours.client).meta.tag == "test"
        for identity in (None, other.client):
            with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
                call_over_tls(server.port, ours.client, identity)
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            server.call(fresh(MOCK))


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ([], 2, "--tls-certs-dir, or --insecure"),
        (["--insecure", "--address=9443"], 2, "HOST:PORT"),
        (["--insecure", "--network=unix"], 2, "tcp"),
        (["--insecure", "--address=127.0.0.1:{busy}"], 1, "is free"),
        (["--insecure", "--metrics-address=127.0.0.1:{busy}"], 1, "Cannot serve metrics"),
        (["--tls-certs-dir={empty}", "--metrics-address=off"], 1, "must hold tls.crt"),
        (["--insecure", "--config-dir={empty}/missing"], 1, "config folder"),
    ],
)
def test_a_failure_to_start_is_an_exit_code_and_a_sentence(plain, tmp_path, flags, code, words):
    flags = [flag.format(busy=plain.port, empty=tmp_path) for flag in flags]

    done = subprocess.run(
        [COMMAND, "--address=127.0.0.1:0", *flags], capture_output=True, text=True, timeout=60
    )

    assert (done.returncode, "Traceback" in done.stderr) == (code, False)
    assert words in done.stderr


def test_the_size_of_a_request_is_limited_by_a_flag(plain):
    request = fresh(MOCK)
    request.observed.composite.resource["padding"] = "x" * 5 * 2**20

    with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
        plain.call(request)
    with run_function("--max-recv-message-size=6") as server:
        assert server.call(request).meta.tag == "test"


def test_it_says_that_it_is_healthy(plain):
    reply = health_pb2_grpc.HealthStub(plain.channel).Check(health_pb2.HealthCheckRequest())

    assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_the_environment_sets_what_the_go_function_documents(table):
    env = {"CLUSTER_ID": "eu", "EXTERNAL_STORE_TYPE": "awsdynamodb", "BACKUP_SCOPE": "all"}
    env |= {"DYNAMODB_TABLE_NAME": table.name, "DYNAMODB_REGION": "us-west-2"}

    with run_function(env=env) as server:
        server.call(settled(None, enable_external_store="true"))

    assert {item["cluster_id"]["S"] for item in table.items()} == {"eu"}


def test_the_config_folder_turns_restore_only_on_without_a_restart(given, tmp_path):
    with run_function(f"--config-dir={tmp_path}") as server:
        assert said(server.call(fresh(given))) == []

        (tmp_path / "restore-only").write_text("true\n")

        found = wait_until(lambda: said(server.call(fresh(given))), "the folder to be read")
        assert found == [("fatal", "RestoreIncomplete")]


def test_each_change_is_one_line_of_json(server, given):
    server.call(settled(given, 'vpc-"1"\n{"level": "forged"}'))
    server.call(fresh(given))

    lines = [(line["level"], line["reason"], line["xr"]) for line in server.log()[1:]]

    assert lines == [("info", "BackedUp", KEY), ("info", "Restored", KEY)]
    assert len(server.log_file.read_text().splitlines()) == 3


def test_metrics_count_what_happened_under_fixed_labels(proxy, given):
    port = free_port()
    with run_function(f"--metrics-address=127.0.0.1:{port}") as server:
        for request in (settled(given), settled(given), fresh(given)):
            server.call(request)
        proxy.deny()
        server.call(settled(given, name="other"))
        server.call(fresh(given))
        text = requests.get(f"http://127.0.0.1:{port}/metrics", timeout=20).text

    families = text_string_to_metric_families(text)
    value = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    outcomes = ("unchanged", "changed", "warning", "fatal")
    assert [value["enbr_reconciles_total", outcome] for outcome in outcomes] == [1, 2, 1, 1]
    assert value["enbr_restores_total",] == 1
    assert value["enbr_store_errors_total", "denied", "dynamodb", "get"] == 2
    assert value["enbr_store_call_seconds_count", "dynamodb", "put"] == proxy.calls["PutItem"]
    assert value["enbr_unprotected_resources", "StoreUnavailable"] == 2
    assert "XNetwork" not in text


def test_sigterm_lets_a_write_in_flight_finish(server, proxy, given):
    proxy.pause("PutItem", times=1)
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(server.call, settled(given))
        wait_until(lambda: proxy.calls["PutItem"], "the first write")

        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(0.3)
        proxy.heal()

        assert said(pending.result()) == [("normal", "BackedUp")]
    assert server.process.wait(30) == 0
    assert server.log()[-1]["msg"] == "Stopped."
    assert "Unclosed" not in server.log_file.read_text()
    with run_function() as successor:
        assert restored(successor.call(fresh(given))) == "vpc-1"
