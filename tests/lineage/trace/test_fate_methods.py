"""Fates, drivers, trends and clones as a tree gives them, and their charts."""

import anndata
import numpy as np
import polars as pl
import pytest
import vl_convert
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import cellstory as cs
from benchmarks.fate_accuracy import clonal_fates, lineages_of, probability, with_true_states
from benchmarks.fate_simulation import primed_course

FOUND = pl.col("q") <= 0.05


def traced(cells):
    return cs.trace(cells, "time", "sample", resamples=2)


@pytest.fixture(scope="module")
def cells():
    cells = primed_course(cells=300, genes=600, seed=30)
    cells.obs["time"] = cells.obs["time"].where(np.arange(cells.n_obs) != 7)
    return cells


@pytest.fixture(scope="module")
def tree(cells):
    return traced(cells)


@pytest.fixture(scope="module")
def fate(tree):
    return lineages_of(tree, "fate 0")[0]


def test_fates_are_probabilities_in_the_order_of_the_input(cells, tree, fate):
    assert tree.fates["cell"].to_list() == list(cells.obs_names)
    assert tree.fates.row(7)[1:] == (None, None)
    np.testing.assert_allclose(tree.fates.drop("cell").drop_nulls().sum_horizontal(), 1)
    assert set(
        tree.fates.filter(tree.labels == tree.states.filter(lineage=fate)["state"][-1])[fate]
    ) == {1}
    early = (cells.obs["time"] == 1).to_numpy()
    true = cells.obsm["bias"][early, 0] > 0.5
    assert roc_auc_score(true, probability(tree, "fate 0")[early]) > 0.9


def test_the_order_of_rows_and_genes_changes_nothing(cells, tree, fate):
    random = np.random.default_rng(0)
    other = traced(cells[random.permutation(cells.n_obs), random.permutation(cells.n_vars)])
    first, second = (own.fates.sort("cell").drop("cell") for own in (tree, other))
    np.testing.assert_allclose(first, second, atol=1e-3)
    first, second = (own.drivers(fate).sort("gene")["score"] for own in (tree, other))
    np.testing.assert_allclose(first, second, atol=1e-2)


def test_annotate_writes_fates_that_a_file_can_hold(cells, tree, fate, tmp_path):
    shuffled = cells[::-1].copy()
    tree.rename({fate: "T/NK"}).annotate(shuffled)
    shuffled.write_h5ad(tmp_path / "cells.h5ad")
    written = anndata.read_h5ad(tmp_path / "cells.h5ad").obsm["cellstory_fates"]
    column = tree.fates.columns.index(fate) - 1
    np.testing.assert_array_equal(written.iloc[::-1, column], tree.fates[fate])

    part = traced(cells[10:])
    part.annotate(whole := cells.copy(), "part")
    assert whole.obsm["part_fates"].isna().all(axis=1).tolist() == [True] * 10 + [False] * 890


def test_a_saved_tree_has_its_fates_without_the_cells(cells, tree, fate, tmp_path):
    tree.save(tmp_path / "tree.cellstory")
    assert cs.load(tmp_path / "tree.cellstory").fates.equals(tree.fates)
    turned = cs.load(tmp_path / "tree.cellstory", cells[:, ::-1].copy())
    np.testing.assert_allclose(
        turned.drivers(fate)["score"], tree.drivers(fate)["score"], atol=1e-4
    )


def test_drivers_are_the_early_genes_and_not_the_mature_markers(cells, tree, fate):
    table = tree.drivers(fate)
    assert set(table["time"]) == {1}
    found = table.filter(FOUND).to_pandas().join(cells.var, "gene")
    true = found[found["role"].str.contains("primed|early")]
    assert len(true) >= max(35, 0.9 * len(found))
    assert true["role"].str.startswith("early").sum() >= 10
    assert found["role"].str.startswith("late").sum() <= 2
    assert ((true["log2_ratio"] > 0) == true["role"].str.endswith("0")).all()
    assert set(tree.drivers(fate, time=0)["time"]) == {0}


def test_each_sister_gets_the_drivers_of_its_own_fates(tree):
    assert len(tree.drivable) > 1
    for name in tree.drivable:
        chosen, able = tree._progenitors(name)
        direct = tree._driving(chosen, able & (tree.topology.times == 1), 1).sort("gene")
        shared = tree.drivers(name, time=1).drop("time").sort("gene")
        assert_frame_equal(shared, direct, abs_tol=1e-2)


def test_q_values_hold_although_the_fates_came_from_the_same_cells():
    tables = []
    for seed in range(8):
        settings = {"programme": 0.1 * (seed % 4), "sample_effect": 0.1 * (seed % 3), "seed": seed}
        tree = with_true_states(primed_course(priming=0, cells=250, genes=300, **settings))
        tables.append(tree.drivers(lineages_of(tree, "fate 0")[0]))
    assert sum(table.filter(FOUND).height > 0 for table in tables) <= 1
    assert 0.02 < (pl.concat(tables)["p"] < 0.05).mean() < 0.06


def test_fgf4_and_its_receptor_foretell_the_fates_of_the_inner_cell_mass():
    tree = cs.trace(cs.datasets.mouse_embryo_qpcr(), "stage", resamples=2)
    epiblast = tree.trends("Nanog").filter(time=64).sort("mean")["lineage"][-1]
    found = tree.drivers(epiblast).filter(FOUND)
    assert found.select("gene", "time").row(0) == ("Fgf4", 32)
    assert "Fgfr2" in found.filter(pl.col("log2_ratio") < 0)["gene"]


def test_trends_are_the_means_of_the_states(cells, tree):
    counts = cells.to_df()
    values = np.log1p(1e4 * counts["gene3"] / counts.sum(axis=1)).to_numpy()
    means = tree.cells.with_columns(value=values).group_by("state").agg(pl.mean("value"))
    means = means.join(tree.states, "state")
    table = tree.trends(["gene5", "gene3"]).filter(gene="gene3").join(means, ["lineage", "time"])
    assert len(table) == len(tree.states)
    np.testing.assert_allclose(table["mean"], table["value"], rtol=1e-5)
    assert ((table["low"] < table["mean"]) & (table["mean"] < table["high"])).all()


def test_real_clones_follow_the_fates_and_support_edges(real):
    cells = real("time/weinreb2020_small")
    tree, truth = cs.trace(cells, "time", states="lineage", resamples=1), clonal_fates(cells.obs)
    rows = cells.obs_names.get_indexer(truth.index)
    monocyte, neutrophil = (probability(tree, name)[rows] for name in ("Monocyte", "Neutrophil"))
    assert roc_auc_score(truth, monocyte / (monocyte + neutrophil)) > 0.7
    assert (monocyte + neutrophil).mean() > 0.2
    edges = tree.clones("clone").filter("edge")
    assert sorted(edges.select("parent", "child").rows()) == sorted(
        tree.edges.select("parent", "child").rows()
    )
    assert edges.filter(verdict="supported").height >= 2


def test_refusals(tree, fate):
    for call, message in [
        (lambda: tree.drivers("Z"), "no lineage Z"),
        (lambda: tree.drivers(fate, time=2), "no progenitors to compare at time 2"),
        (lambda: traced(cs.datasets.simulate(1, 2, 50, 200)).drivers("A"), "Use markers"),
        (lambda: tree.trends("absent"), "no gene absent"),
        (lambda: tree.trends([]), "at least one gene"),
        (lambda: tree.clones("sample"), "No clone in 'sample' is seen at two"),
        (lambda: cs.plot.drivers(tree, fate, n=0), "n is 0"),
    ]:
        with pytest.raises(cs.InputError, match=message):
            call()


def test_the_charts_draw_what_the_tables_hold(tree, fate):
    best, worst = tree.drivers(fate)["gene"].gather([0, -1])
    for chart, words in [
        (cs.plot.fates(tree), ["time 2", fate]),
        (cs.plot.drivers(tree, fate), [best, worst]),
        (cs.plot.trends(tree, [best, worst]), [best, worst, fate]),
    ]:
        svg = vl_convert.vegalite_to_svg(chart.to_dict(), allowed_base_urls=[])
        assert all(f">{word}<" in svg for word in words)
        assert tree.colours[tree.states.filter(lineage=fate)["state"][-1]] in svg
