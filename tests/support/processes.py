"""Servers as child processes on free loopback ports."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def free_port() -> int:
    """Return a loopback port that nothing listens on.

    The connection leaves it in TIME_WAIT for a minute. The kernel then gives it to nobody who asks
    for any port, while a server that names it still gets it.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
        with socket.create_connection(address):
            probe.accept()[0].close()
        return address[1]


def listening(port: int) -> bool:
    """Say whether a loopback port accepts connections."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def closed_endpoint() -> Iterator[str]:
    """Yield a URL that refuses connections. The port is held, so no server can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def wait_until(check: Callable[[], T], what: str, timeout: float = 60) -> T:
    """Poll until `check` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}")
        time.sleep(0.05)
    return result


@contextmanager
def serving(
    command: Sequence[str | Path], ready: Callable[[], bool], env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen]:
    """Run a server from when it is ready until the block ends. A failed start shows its output."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            try:
                wait_until(lambda: process.poll() is not None or ready(), str(command[0]), 120)
                if process.poll() is not None:
                    raise ChildProcessError(f"{command[0]} exited with {process.returncode}")
            except OSError as error:
                log.seek(0)
                error.add_note(log.read()[-4000:].decode(errors="replace"))
                raise
            yield process
        finally:
            process.kill()
            process.wait()
