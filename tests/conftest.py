import os
import shutil
from pathlib import Path

import anndata
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def _missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CELLSTORY_TEST_DATA", beside)).resolve()
    if not folder.is_dir():
        _missing(f"no real data at {folder}; set CELLSTORY_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def real(data):
    """Reads a fresh copy of a real data set, as in real("time/guo2010")."""
    return lambda name: anndata.read_h5ad(data / f"{name}.h5ad")


@pytest.fixture(scope="session")
def chromium():
    """The path of the browser."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        _missing("no chromium on PATH")
    return path
