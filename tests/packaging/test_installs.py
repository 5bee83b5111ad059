"""enbr installed outside the checkout: as the Dockerfile does it, from a wheel, and from Git."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.function.support import fresh, restored, settled
from tests.support.function import run_function
from tests.support.stores import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet"]


def check_installation(folder: Path, tmp_path: Path) -> None:
    where = [folder / "bin/python", "-c", "import enbr_core; print(enbr_core.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(folder))
    given = {"enabled": True, "store": f"sqlite://{tmp_path}/enbr.db"}
    with run_function(command=str(folder / "bin/enbr-function")) as server:
        server.call(settled(given))
        assert restored(server.call(fresh(given))) == "vpc-1"
    drill = [folder / "bin/enbr", "drill", ROOT / "examples/drill", "--backup-scope=all"]
    assert "Safe: 5 adopted." in subprocess.check_output(drill, cwd=tmp_path, text=True)


def test_the_dockerfiles_steps_build_a_wheel_that_serves(tmp_path):
    """With only the hashed runtime dependencies, and with /opt moved into a folder."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "").replace("/opt/", f"{tmp_path}/")
    stage, work = text.split("\nFROM ")[1], tmp_path / "src"
    work.mkdir()
    tools = f'python() {{ "{sys.executable}" "$@"; }}; pip() {{ python -m pip --quiet "$@"; }}; '

    for verb, rest in re.findall(r"^(COPY|RUN) (.*)", stage, re.MULTILINE):
        if verb == "RUN":
            subprocess.run(["bash", "-ec", tools + rest], cwd=work, check=True)
            continue
        *sources, target = rest.split()
        for source in map(ROOT.joinpath, sources):
            (work / target).mkdir(exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, work / target, dirs_exist_ok=True)
            else:
                shutil.copy(source, work / target)

    assert 'ENTRYPOINT ["enbr-function"]' in text
    check_installation(tmp_path / "enbr", tmp_path)


@pytest.fixture
def repository(tmp_path):
    """The working tree as a Git repository of its own."""
    folder = tmp_path / "repository"
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test", "--no-gpg-sign"]):
        subprocess.run([*git, *words], check=True)
    return folder


def test_it_installs_from_a_git_url(repository, tmp_path):
    """The dependencies are borrowed from this environment, since the test above installs them."""
    folder = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = ["install", "--no-deps", "--ignore-installed", f"git+{repository.as_uri()}"]

    subprocess.run([*PIP, "--python", folder, *install], check=True)

    check_installation(folder, tmp_path)
