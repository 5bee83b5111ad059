import pytest

from tests.packaging.release import run_release
from tests.support.emulators import create_table


@pytest.fixture(scope="module")
def release(dynalite, tmp_path_factory):
    folder, store = tmp_path_factory.mktemp("release"), create_table(dynalite).url
    with run_release(folder, store, dynalite.env) as running:
        yield running
