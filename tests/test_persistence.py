import json
import subprocess
import sys
import zipfile

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import cellstory as cs
from cellstory.data.expression import log_normalise
from cellstory.data.results import source
from tests.saved import examples

KINDS = [
    "tree",
    "discovery",
    "story",
    "calls",
    "effect",
    "change",
    "pseudotime",
    "disagreements",
    "validation",
]


@pytest.fixture(scope="module")
def cells():
    return examples.course()


@pytest.fixture(scope="module")
def results(cells):
    return examples.results(cells)


@pytest.fixture(scope="module")
def files(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for kind, result in results.items():
        result.save(folder / kind)
    return folder


def contents(result):
    """Every public table and text."""
    names = [name for name in dir(result) if not name.startswith("_") and name != "pseudobulk"]
    plain = (name for name in names if not callable(getattr(type(result), name, None)))
    values = {name: getattr(result, name) for name in plain}
    return {name: one for name, one in values.items() if isinstance(one, pl.DataFrame | str)}


@pytest.mark.parametrize("kind", KINDS)
def test_all_tables_and_text_are_the_same_without_the_cells(results, files, kind):
    loaded, wanted = cs.load(files / kind), contents(results[kind])
    assert type(loaded) is type(results[kind])
    assert "methods" in wanted
    for name, value in contents(loaded).items():
        if isinstance(value, str):
            assert value == wanted[name]
        else:
            assert_frame_equal(value, wanted[name])
            assert value.to_pandas().shape == value.shape
    loaded.save(files / "again")
    assert cs.load(files / "again").methods == wanted["methods"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_file_of_each_kind_opens(kind):
    cells = anndata.read_h5ad(examples.FOLDER / "cells.h5ad")
    paths = sorted(examples.FOLDER.glob(f"{kind}*.cellstory"))
    assert paths
    for path in paths:
        loaded = cs.load(path, cells)
        assert type(loaded).__name__.lower() == kind
        assert "cellstory 0." in contents(loaded)["methods"]


def test_charts_work_without_the_cells_and_genes_ask_for_them(files):
    tree, calls, effect = (cs.load(files / kind) for kind in ("tree", "calls", "effect"))
    for chart in (cs.plot.tree(tree), cs.plot.embedding(calls), cs.plot.shares(effect)):
        assert chart.to_dict()
    for result in (tree, calls, effect):
        assert cs.explore(result).views
    for needs_cells in (tree.markers, lambda: calls.concordance("state")):
        with pytest.raises(cs.InputError, match=r"cellstory.load\(path, cells\)"):
            needs_cells()


def test_the_cells_may_have_been_worked_on_since(cells, results, files):
    others = cs.datasets.simulate(leaves=2, times=2, cells=20, genes=60, seed=5)
    others.obs_names = [f"other {name}" for name in others.obs_names]
    later = anndata.concat([others, cells])
    later = later[np.random.default_rng(0).permutation(later.n_obs)][
        :, later.var_names[::-1]
    ].copy()
    later.X = log_normalise(later.X)
    tree = cs.load(files / "tree", later)
    assert tree.markers(3)["gene"].equals(results["tree"].markers(3)["gene"])
    later.obs["added"] = later.obs["lineage"]
    assert tree.agreement("added").equals(results["tree"].agreement("lineage"))


def test_the_wrong_cells_are_refused(cells, files):
    namesakes = cs.datasets.simulate(leaves=2, times=2, cells=72, genes=60, seed=5)
    assert namesakes.obs_names.equals(cells.obs_names)
    shuffled = cells.copy()
    shuffled.X = cells.X[np.argsort(cells.obs["state"].to_numpy(str), kind="stable")[::-1]]
    for wrong in (namesakes, shuffled, cells[1:], cs.datasets.pbmc()):
        with pytest.raises(cs.InputError, match="not the same cells"):
            cs.load(files / "calls", wrong)


def test_a_file_holds_no_obs(cells, tmp_path):
    cells = cells.copy()
    cells.obs["patient"] = "Jane Roe"
    cs.trace(cells, time="time").save(tmp_path / "tree")
    with zipfile.ZipFile(tmp_path / "tree") as file:
        assert not any(b"Jane Roe" in file.read(name) for name in file.namelist())


def test_a_file_cannot_ask_for_another_class(files, tmp_path):
    with zipfile.ZipFile(files / "calls") as old, zipfile.ZipFile(tmp_path / "new", "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        manifest["result"]["record"][0] = "Archive"
        new.writestr("manifest.json", json.dumps(manifest))
    with pytest.raises(cs.InputError, match=r"damaged \('Archive'"):
        cs.load(tmp_path / "new")


def test_dates_and_a_users_own_classifier_are_no_obstacle(cells, tmp_path):
    cells = cells.copy()
    cells.obs["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(cells.obs["time"], "D")
    story = cs.discover(cells, "date", k=[2], classifier=LogisticRegression(), resamples=2).best
    story.save(tmp_path / "story")
    loaded = cs.load(tmp_path / "story")
    assert loaded.narrative == story.narrative
    assert loaded.counts.equals(story.counts)


def test_methods_give_settings_edits_citations_and_the_versions_of_the_time(
    results, files, monkeypatch
):
    text = results["effect"].methods
    assert all(
        part in text for part in ("seed=3", "control='control'", "PyDESeq2 0.", "Genome Biol")
    )
    assert "gut" in results["tree"].methods
    assert "doublet" in results["calls"].methods
    monkeypatch.setattr(source, "installed", lambda: {"cellstory": "9", "Python": "4"})
    assert "cellstory 9" in results["tree"].methods
    assert f"cellstory {cs.__version__}" in cs.load(files / "tree").rename({"A": "root"}).methods


def test_annotate_writes_lineages_and_probabilities_that_a_file_can_hold(cells, results, tmp_path):
    cells = cells[::-1].copy()
    tree, calls = results["tree"].rename({"C": "T/NK"}), results["calls"]
    tree.annotate(cells)
    calls.annotate(cells)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    cells = anndata.read_h5ad(tmp_path / "cells.h5ad")[::-1]
    assert cells.obs["cellstory_lineage"].tolist() == tree.cells["lineage"].to_list()
    for key, table in (("fates", tree.fates), ("probabilities", calls.probabilities)):
        np.testing.assert_array_equal(cells.obsm[f"cellstory_{key}"], table.drop("cell"))


def test_a_new_process_imports_only_what_the_file_needs(files):
    probe = f"""
import sys, cellstory as cs
cs.load({str(files / "calls")!r})
assert "cellstory.lineage" not in sys.modules
cs.load({str(files / "effect")!r}).result.narrative
"""
    subprocess.run([sys.executable, "-c", probe], check=True)
