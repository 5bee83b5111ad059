"""An HTTP proxy that counts calls to AWS or Kubernetes and makes chosen ones fail."""

import http.client
import json
import ssl
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from attrs import define

_PORTAL = b"<html>Please log in.</html>"


@define
class _Fault:
    kind: str
    operations: tuple[str, ...]
    times: int | None


class FaultProxy(ThreadingHTTPServer):
    """Forwards to `upstream` until told otherwise.

    A fault applies to the named operations (such as "PutItem", or else the HTTP method), or
    to all if none is named; for the next `times` calls, or until `heal`.
    """

    request_queue_size = 256

    def __init__(self, upstream: str, *, atomic: bool = False, ca_file: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream).netloc
        self.tls = ca_file and ssl.create_default_context(cafile=ca_file)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        #: Add these to a subprocess's environment, after the emulator's.
        self.env = {"AWS_ENDPOINT_URL": self.endpoint}
        #: Calls received, by operation. `calls.clear()` starts again.
        self.calls: Counter[str] = Counter()
        #: The access key id of the latest call.
        self.access_key = ""
        #: The path and query of each call received.
        self.paths: list[str] = []
        #: The headers and body with which `impersonate` answers.
        self.page: tuple[list[tuple[str, str]], bytes] = ([], _PORTAL)
        #: Headers that are not forwarded, as if the server ignored them. In lower case.
        self.ignored: set[str] = set()
        self.turn = threading.Lock() if atomic else nullcontext()
        self.healed = threading.Event()
        self._faults: list[_Fault] = []
        self._lock = threading.Lock()

    def deny(self, *operations: str, times: int | None = None) -> None:
        """Answer as IAM does when a policy lacks the action."""
        self.fail("AccessDeniedException", *operations, times=times)

    def throttle(self, *operations: str, times: int | None = None) -> None:
        """Answer as a table over its capacity does."""
        self.fail("ProvisionedThroughputExceededException", *operations, times=times)

    def hang(self, *operations: str, times: int | None = None) -> None:
        """Neither forward nor answer. `heal` closes the waiting connections."""
        self.fail("hang", *operations, times=times)

    def pause(self, *operations: str, times: int | None = None) -> None:
        """Hold the call until `heal`, then forward it."""
        self.fail("pause", *operations, times=times)

    def drop_reply(self, *operations: str, times: int | None = None) -> None:
        """Forward the call, then close the connection without an answer."""
        self.fail("drop", *operations, times=times)

    def garble(self, *operations: str, times: int | None = None) -> None:
        """Forward the call, and answer with an empty object under the true reply's checksum."""
        self.fail("garble", *operations, times=times)

    def impersonate(self, body: bytes = _PORTAL, headers: dict[str, str] | None = None) -> None:
        """Answer every call with the status 200, as a captive portal does."""
        self.page = (list((headers or {}).items()), body)
        self.fail("page")

    def fail(self, code: str, *operations: str, times: int | None = None) -> None:
        """Answer with an AWS error code, such as ExpiredTokenException."""
        with self._lock:
            self._faults.append(_Fault(code, operations, times))

    def heal(self) -> None:
        """End every fault."""
        with self._lock:
            self._faults.clear()
            self.healed.set()
            self.healed = threading.Event()

    def admit(self, operation: str) -> tuple[str, threading.Event]:
        """Count a call, and return its fault (empty for none) and the event that ends it."""
        with self._lock:
            self.calls[operation] += 1
            for fault in self._faults:
                if fault.times != 0 and operation in (fault.operations or (operation,)):
                    fault.times = None if fault.times is None else fault.times - 1
                    return fault.kind, self.healed
            return "", self.healed


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultProxy

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        target = self.headers.get("X-Amz-Target", "")
        signer = self.headers.get("Authorization", "").partition("Credential=")[2]
        self.server.access_key = signer.partition("/")[0]
        self.server.paths.append(self.path)
        fault, healed = self.server.admit(target.rpartition(".")[2] or self.command)
        if fault == "hang":
            healed.wait()
            self.close_connection = True
        elif fault == "drop":
            self._forward(body)
            self.close_connection = True
        elif fault == "pause":
            healed.wait()
            self._reply(*self._forward(body))
        elif fault == "garble":
            self._reply(*self._forward(body)[:2], b"{}")
        elif fault == "page":
            self._reply(200, *self.server.page)
        elif fault == "Retry-After":  # The most that an API server asks for.
            self._reply(429, [(fault, "32")], b"{}")
        elif fault:
            error = json.dumps({"__type": fault, "message": "Injected by the test."})
            error = error if target else f"<Error><Code>{fault}</Code></Error>"
            status = 403 if "Denied" in fault else 503 if fault == "SlowDown" else 400
            self._reply(status, [], error.encode())
        else:
            self._reply(*self._forward(body))

    do_GET = do_PUT = do_POST = do_DELETE = _serve  # noqa: N815

    def _forward(self, body: bytes) -> tuple[int, list[tuple[str, str]], bytes]:
        host, tls = self.server.upstream, self.server.tls
        upstream = (
            http.client.HTTPSConnection(host, timeout=60, context=tls)
            if tls
            else http.client.HTTPConnection(host, timeout=60)
        )
        with self.server.turn, closing(upstream):
            headers = {
                k: v for k, v in self.headers.items() if k.lower() not in self.server.ignored
            }
            upstream.request(self.command, self.path, body, headers)
            response = upstream.getresponse()
            return response.status, response.getheaders(), response.read()

    def _reply(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("connection", "content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def run_proxy(
    upstream: str, *, atomic: bool = False, ca_file: Path | None = None
) -> Iterator[FaultProxy]:
    """Run a proxy in front of the loopback endpoint `upstream`.

    `atomic` forwards one call at a time, which moto needs for its conditions to hold in a race.
    `ca_file` is for an upstream with TLS. The proxy itself speaks plain HTTP.
    """
    with FaultProxy(upstream, atomic=atomic, ca_file=ca_file) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.heal()
            proxy.shutdown()
