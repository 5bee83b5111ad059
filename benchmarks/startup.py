"""How long the two commands take to start: python -m benchmarks.startup"""

import subprocess
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import ENBR, run_server
from tests.support.environment import safe_environment
from tests.support.function import COMMAND


def serve() -> float:
    started = time.perf_counter()
    with run_server(ENBR):
        return time.perf_counter() - started


def show_help() -> float:
    started = time.perf_counter()
    subprocess.run([Path(COMMAND).with_name("enbr"), "--help"], capture_output=True, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    with safe_environment():
        for name, measure in (("enbr-function listens", serve), ("enbr --help", show_help)):
            print(f"{name}: {median(measure() for _ in range(9)):.2f} s")
