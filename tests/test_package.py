import subprocess
import sys

import pytest

import cellstory as cs


def test_importing_loads_nothing_heavy():
    probe = "import sys, cellstory; cellstory.read; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert "cellstory.data.reading" in loaded
    assert not {"keras", "jax", "scanpy", "sklearn", "altair"} & set(loaded)


@pytest.mark.parametrize("name", cs.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(cs, name).__doc__
