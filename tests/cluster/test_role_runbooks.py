"""The runbooks for a recovery, a rehearsal and blue/green, with the commands on their pages."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from enbr_core.errors import ConflictError
from tests.cluster.planes import CLAIM
from tests.cluster.test_runbooks import block


@pytest.fixture
def follow(pair, tmp_path):
    """A function that runs a step in a terminal, where it answers yes to any question."""

    def follow(page, step, *, meanwhile=lambda: None, **contexts):
        config = json.loads(pair.kubeconfig.read_text()) | {"current-context": "green"}
        for name, cluster in contexts.items():
            context = {"cluster": cluster, "user": cluster}
            config["contexts"].append({"name": name, "context": context})
        (tmp_path / "contexts").write_text(json.dumps(config))
        env = os.environ | {"ENBR_STORE": pair.site.url, "CLUSTER_ID": "prod"}
        env["KUBECONFIG"] = str(tmp_path / "contexts")
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        keyboard, terminal = os.openpty()
        os.write(keyboard, b"y\n" * 2)
        command, log = ["bash", "-eo", "pipefail", "-c", block(page, step)], tmp_path / "output"
        with (
            log.open("w") as out,
            subprocess.Popen(
                command, cwd=tmp_path, env=env, stdin=terminal, stdout=out, stderr=out
            ) as shell,
        ):
            while shell.poll() is None:
                with suppress(ConflictError):  # With the command. A controller would try again.
                    meanwhile()
                time.sleep(0.5)
        os.close(keyboard)
        os.close(terminal)
        assert shell.returncode == 0, log.read_text()
        return log.read_text()

    pair.blue.enbr("activate", "--yes")
    pair.blue.start(CLAIM)
    return follow


def test_disaster_recovery(pair, follow):
    page, names, before = "recover.md", pair.blue.external_names(), pair.snapshot()
    pair.blue.lose()

    assert pair.blue.uid in follow(page, "1. **Check the cluster id")
    pair.green.start(CLAIM)
    assert "Clean: 2 adopted." in follow(page, "4. **Wait")
    assert pair.snapshot() == before
    follow(page, "5. **Take")
    pair.green.later()

    assert "Safe: 2 protected." in follow(page, "6. **Check")
    assert (pair.green.external_names(), pair.snapshot()[1:]) == (names, before[1:])
    assert "Nothing was changed." in follow(page, "For many")


def test_disaster_recovery_if_the_store_was_lost_too(pair, follow, tmp_path):
    site, names = pair.site, pair.blue.external_names()
    (tmp_path / "prod.jsonl").write_text(site.enbr("export").stdout)
    for key, item in site.items().items():
        site.runner.run(site.store.delete("prod", key, item.revision))

    follow("recover.md", "## If the store was lost")
    pair.green.start(CLAIM)

    assert (pair.green.external_names(), pair.green.held()) == (names, set(names))


def test_rehearsal(pair, follow):
    page, before = "recover.md", pair.snapshot()

    assert pair.blue.uid in follow(page, "1. **Check that")
    follow(page, "2. **Build", rehearsal="green")
    pair.green.start(CLAIM)
    assert "Clean: 2 adopted." in follow(page, "3. **Apply the", rehearsal="green")
    assert "Dry run" in follow(page, "4. **Look", rehearsal="green")
    pair.green.delete(CLAIM)

    assert pair.snapshot() == before


@pytest.mark.slow
def test_blue_green(pair, follow):
    page, blue, green, before = "move-and-adopt.md", pair.blue, pair.green, pair.snapshot()
    green.start(CLAIM)

    follow(page, "1. **Build")
    assert "Dry run" in follow(page, "2. **Stop")
    assert "no handover is unfinished" in follow(page, "If it is interrupted")
    follow(page, "3. **Hand", meanwhile=lambda: blue.held() or blue.later())
    green.later()
    assert "Safe: 2 protected." in follow(page, "4. **Check")
    blue.later()
    assert "Clean: 2 adopted." in blue.enbr("audit").stdout

    blue.enbr("handover", "--from=green", "--to=blue", "--dry-run")
    assert (pair.role.active, pair.snapshot()[1:]) == (green.uid, before[1:])
