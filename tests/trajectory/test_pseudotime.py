import re

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, stats

import cellstory as cs
from cellstory.trajectory import pseudotime, trends


def simulated(seed, cells=150, genes=300, rising=0, log=False):
    """Overdispersed counts at a tenfold range of depths, of which the first genes rise."""
    random = np.random.default_rng(seed)
    progress = random.random(cells)
    slopes = np.r_[random.uniform(2, 4, rising), np.zeros(genes - rising)]
    means = np.outer(random.lognormal(0, 0.6, cells), random.lognormal(-0.5, 1.5, genes))
    counts = random.poisson(random.gamma(3, means * np.exp(np.outer(progress - 0.5, slopes)) / 3))
    values = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4) if log else counts
    obs = pd.DataFrame({"progress": progress}, index=[f"cell{at}" for at in range(cells)])
    var = pd.DataFrame(index=[f"gene{at}" for at in range(genes)])
    return AnnData(sparse.csr_matrix(values, dtype=np.float32), obs=obs, var=var)


def test_noise_yields_no_genes_although_the_order_came_from_the_same_cells():
    orders = [cs.pseudotime(simulated(seed, log=seed % 2), seed=seed) for seed in range(16)]
    # With no true gene, the false-discovery rate is the chance of any finding.
    assert sum(len(order.following) > 0 for order in orders) <= 2
    p_values = np.concatenate([order.genes["p_value"] for order in orders])
    assert 0.03 < np.mean(p_values < 0.05) < 0.06
    assert np.mean(p_values < 0.005) < 0.007

    # The paper's regression on the same cells does find genes in this noise.
    def naive(order):
        values = order.source.values(order.genes["gene"], order.rows)
        tests = stats.pearsonr(values, order.cells["pseudotime"].to_numpy()[:, None], axis=0)
        return (stats.false_discovery_control(tests.pvalue) < 0.05).any()

    assert sum(map(naive, orders)) > 8


@pytest.mark.parametrize("log", [False, True])
def test_rising_genes_do_not_make_the_others_seem_to_fall(log):
    cells = simulated(0, cells=600, rising=60, log=log)
    order = cs.pseudotime(cells, root=cells.obs["progress"].idxmin())
    assert stats.spearmanr(order.cells["pseudotime"], cells.obs["progress"])[0] > 0.9
    true = order.following["gene"].is_in(list(cells.var_names[:60]))
    assert true.sum() >= 54
    assert true.mean() >= 0.9
    assert (order.following.filter(true)["correlation"] > 0).all()


def test_scores_are_those_of_a_regression_with_sandwich_errors(monkeypatch):
    monkeypatch.setattr(trends, "_typical", lambda slope, error: (0, 0))
    random = np.random.default_rng(0)
    values = random.poisson(1, (80, 7)).astype(float)
    order = trends.contrast(random.random(80), random.random((80, 2)))
    summed = sum(trends.sums(sparse.csr_array(values[at::2]), order[at::2]) for at in (0, 1))
    correlation, score = trends._slopes(summed, order)
    for gene, column in enumerate(values.T):
        fit = stats.linregress(order, column)
        error = np.linalg.norm(order * (column - column.mean())) / (order @ order)
        assert correlation[gene] == pytest.approx(fit.rvalue)
        assert score[gene] == pytest.approx(fit.slope / error, rel=1e-4)


def test_the_pancreas_is_ordered_as_slingshot_orders_it(real, calling):
    cells, lineage = real("types/endocrinogenesis"), "slingshot_lineage2"
    calls = calling(cells, np.where(cells.obs[lineage].notna(), "branch", "other"))
    order = cs.pseudotime(calls, ["branch", "unknown"], root="Sox9")
    theirs = cells.obs.loc[order.cells["cell"].to_list(), lineage]
    assert len(theirs) == cells.obs[lineage].count()
    assert stats.spearmanr(order.cells["pseudotime"], theirs)[0] > 0.95
    scores = dict(order.following.select("gene", "score").rows())
    assert scores["Chga"] > 0 > scores["Spp1"]
    assert order.trends(n=2).shape == (2 * len(theirs), 4)


def test_a_long_clean_trajectory_is_ordered_through_landmarks(monkeypatch):
    monkeypatch.setattr(pseudotime, "_LANDMARKS", 1000)
    cells = simulated(1, cells=1500, genes=100)
    waves = np.exp(-((cells.obs[["progress"]].to_numpy() - np.linspace(0, 1, 100)) ** 2) / 0.1)
    cells.X = np.random.default_rng(0).poisson(3000 * waves).astype(np.float32)
    order = cs.pseudotime(cells, root="gene0")
    assert stats.spearmanr(order.cells["pseudotime"], cells.obs["progress"])[0] > 0.99


def test_cells_that_no_path_reaches_are_left_out_and_counted():
    cells = simulated(2, cells=200, rising=60)
    values = cells.X.toarray()
    values[:40], values[40] = values[:40, ::-1], 0
    cells.X = values
    order = cs.pseudotime(cells)
    assert order.cells["cell"].to_list() == list(cells.obs_names[41:])
    assert "40 cells were left out" in order.notes[1]


def test_the_order_of_the_genes_does_not_matter():
    cells = simulated(3, rising=60)
    first, second = cs.pseudotime(cells), cs.pseudotime(cells[:, ::-1])
    np.testing.assert_allclose(first.genes["score"], second.genes["score"], atol=1e-3)


def test_a_saved_order_keeps_its_direction_and_settings(tmp_path):
    order = cs.pseudotime(simulated(3, rising=60), time="progress")
    order.save(tmp_path / "order.cellstory")
    loaded = cs.load(tmp_path / "order.cellstory")
    assert (loaded.directed, loaded.narrative) == (True, order.narrative)
    assert "time='progress'" in loaded.methods


def test_refusals(calling):
    cells = simulated(0)
    calls = calling(cells, ["few"] * 5 + ["many"] * 145)
    for arguments, options, message in [
        ((calls, "Many"), {}, "No cell is Many. The cells are many, few"),
        ((calls, ["many", "Few"]), {}, "No cell is Few"),
        ((calls, "few"), {}, "needs 20 cells, and got 5"),
        ((calls, "many"), {"root": "cell0"}, "neither a gene nor one of the cells"),
        ((calls, "many"), {"layer": "counts"}, "cannot apply"),
        ((calls, "many"), {"values": "log"}, "values=.log. cannot apply"),
        ((cells,), {"values": "scaled"}, "the matrix is scaled"),
        ((calls, 3), {}, "No cell is 3"),
        ((cells,), {"seed": -1}, "seed is -1"),
        ((cells, "many"), {}, "slice the cells"),
        ((cells,), {"time": "day"}, "no column .day."),
        ((cs.datasets.mouse_embryo_qpcr(),), {}, "scaled"),
    ]:
        with pytest.raises(cs.InputError, match=message):
            cs.pseudotime(*arguments, **options)


@pytest.fixture(scope="module")
def endocrine(real):
    """The pancreas without its ductal cells, in which mature cells show the most genes."""
    cells = real("types/endocrinogenesis")
    kept = (cells.obs["cell_type"] != "Ductal") & cells.obs["slingshot_lineage1"].notna()
    return cells[kept].copy()


def test_a_guessed_direction_says_so_and_no_gene_rises_or_falls(endocrine):
    order = cs.pseudotime(endocrine)
    assert not order.directed
    # The number of genes detected alone would turn it round.
    truth = endocrine.obs.loc[order.cells["cell"].to_list(), "slingshot_lineage1"]
    assert stats.spearmanr(order.cells["pseudotime"], truth)[0] > 0.9
    assert len(order.following) > 100
    assert "direction is a guess" in order.narrative
    assert not re.search("ris|fall", order.narrative, re.IGNORECASE)
    assert "direction is a guess" in " ".join(cs.plot.pseudotime(order).title.subtitle)


def test_time_gives_the_direction(endocrine):
    cells, truth = endocrine.copy(), endocrine.obs["slingshot_lineage1"]
    late = truth + np.random.default_rng(0).normal(0, 8, len(truth)) > truth.median()
    cells.obs["Stage"] = np.where(late, "E15.5", "E9.5")
    order = cs.pseudotime(cells)
    assert order.directed
    assert "'Stage'" in order.notes[0]
    assert stats.spearmanr(order.cells["pseudotime"], truth[order.cells["cell"].to_list()])[0] > 0.9
    scores = dict(order.following.select("gene", "score").rows())
    assert scores["Chga"] > 0 > scores["Neurog3"]
    assert "Rising" in order.narrative


def test_a_trajectory_that_runs_both_ways_starts_in_its_middle():
    cells = simulated(4, cells=400, rising=100)
    cells.obs["age"] = (cells.obs["progress"] - 0.5).abs()
    order = cs.pseudotime(cells, time="age")
    assert stats.spearmanr(order.cells["pseudotime"], cells.obs["age"])[0] > 0.8


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_tree_brings_its_own_time(order):
    cells = simulated(5, cells=300, rising=60)
    cells.obs["when"] = (2 * cells.obs["progress"]).astype(int)
    found = cs.pseudotime(cs.trace(cells, "when", order=order, resamples=1))
    correlation = stats.spearmanr(found.cells["pseudotime"], cells.obs["progress"])[0]
    assert correlation * (order[1] - order[0]) > 0.9


def test_a_time_that_says_nothing_or_is_unclear_leaves_a_guess():
    cells = simulated(3, rising=60)
    cells.obs["day"] = np.arange(cells.n_obs) % 3
    order = cs.pseudotime(cells)
    assert not order.directed
    assert "does not follow 'day'" in order.notes[0]
    cells.obs["time"] = cells.obs["progress"]
    assert not cs.pseudotime(cells).directed
