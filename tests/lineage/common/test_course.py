import anndata
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from cellstory import InputError
from cellstory.datasets.simulation import simulate
from cellstory.lineage.common.course import prepare


@pytest.fixture(scope="module")
def counts():
    return simulate(3, 3, 120, 1500)


def with_values(cells, values):
    return anndata.AnnData(values, obs=cells.obs, var=cells.var)


def test_the_paper_takes_a_narrow_panel_whole_and_only_logs_it(real):
    cells = real("time/petropoulos2016")
    course = prepare(cells, time="day", recipe="paper")
    logs = np.log1p(sparse.csr_array(cells.X).toarray())
    assert np.sort(course.features) == pytest.approx(np.sort(logs), abs=1e-5)
    assert "All 490 genes are used." in course.notes


def test_the_paper_normalises_a_full_matrix_and_selects_its_markers(counts):
    course = prepare(counts, time="time", recipe="paper")
    selected = course.genes["selected"].to_numpy()
    values = counts.X.toarray()
    logs = np.log1p(1e4 * values / values.sum(axis=1, keepdims=True))
    assert np.sort(course.features) == pytest.approx(np.sort(logs[:, selected]), abs=1e-4)
    means = [logs[counts.obs["state"] == state].mean(axis=0) for state in set(counts.obs["state"])]
    assert selected.sum() == 500
    assert selected[np.argsort(-np.ptp(means, axis=0))[:30]].all()


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_order_and_names_do_not_matter(counts, recipe):
    generator = np.random.default_rng(0)
    rows, genes = generator.permutation(counts.n_obs), generator.permutation(counts.n_vars)
    shuffled = counts[rows, genes].copy()
    shuffled.obs_names, shuffled.var_names = counts.obs_names, counts.var_names
    first, second = (prepare(c, time="time", recipe=recipe) for c in (counts, shuffled))
    assert np.array_equal(np.concatenate(first.rows), rows[np.concatenate(second.rows)])
    assert first.features[rows] == pytest.approx(second.features, abs=1e-3)


@pytest.mark.parametrize("form", ["cpm", "log", "log2 dense"])
def test_counts_cpm_and_logs_give_the_same_features(counts, form):
    values = counts.X.toarray()
    cpm = 1e6 * values / values.sum(axis=1, keepdims=True)
    forms = {
        "cpm": sparse.csr_array(cpm),
        "log": sparse.csc_array(np.log1p(cpm / 100)),
        "log2 dense": np.log2(1 + cpm),
    }
    found = prepare(with_values(counts, forms[form]), time="time")
    assert found.features == pytest.approx(prepare(counts, time="time").features, abs=1e-2)
    assert found.technical["depth"].is_null().all()


def test_cells_without_time_or_counts_change_nothing_and_are_counted(counts):
    extra = counts[:6].copy()
    extra.obs["time"] = [np.nan] * 4 + [1, 2]
    extra.X = sparse.csr_matrix(extra.X.multiply(np.array([1, 1, 1, 1, 0, 0])[:, None]))
    course = prepare(anndata.concat([counts, extra], index_unique="-"), time="time")
    assert course.features[:-6] == pytest.approx(prepare(counts, time="time").features, abs=1e-3)
    assert not course.features[-6:].any()
    assert "Left out for having no counts: 2 cells." in course.notes


def test_technical_measures_are_the_matrix_s_own(counts):
    cells = counts.copy()
    cells.var_names = ["MT-CO1", "MT-ND1", *cells.var_names[2:]]
    values, technical = cells.X.toarray(), prepare(cells, time="time").technical
    assert technical["depth"].to_list() == values.sum(axis=1).tolist()
    assert technical["genes_detected"].to_list() == (values > 0).sum(axis=1).tolist()
    share = values[:, :2].sum(axis=1) / values.sum(axis=1)
    assert technical["mitochondrial_share"].to_numpy() == pytest.approx(share)


def test_a_course_with_too_many_values_keeps_its_best_genes_and_the_same_axes(counts, monkeypatch):
    whole = prepare(counts, time="time")
    most = sum(part.values.nnz for part in whole.profiles) // 2
    monkeypatch.setattr("cellstory.lineage.common.course._HELD_VALUES", most)
    course = prepare(counts, time="time")
    assert 0.99 * most < sum(part.values.nnz for part in course.profiles) <= most
    by_variability = course.genes.drop_nulls().sort("variability", descending=True)
    assert by_variability["selected"].is_sorted(descending=True)
    first = np.corrcoef(course.features[:, 0], whole.features[:, 0])[0, 1]
    assert abs(first) > 0.99


def test_depth_leads_the_paper_s_features_and_not_the_default_s():
    cells = simulate(1, 2, 200, depth_range=10, depth_modes=2)
    deep = np.asarray(cells.X.sum(axis=1)).ravel() > 2000
    paper, default = (prepare(cells, time="time", recipe=r).features for r in ("paper", "default"))
    assert roc_auc_score(deep, paper.sum(axis=1)) == 1
    assert max(abs(roc_auc_score(deep, axis) - 0.5) for axis in default.T) < 0.1


def test_refusals_say_what_to_do(counts):
    with pytest.raises(InputError, match="no recipe 'best'"):
        prepare(counts, time="time", recipe="best")
    emptied = counts.X.toarray() * (counts.obs["time"] != 1).to_numpy()[:, None]
    with pytest.raises(InputError, match="No cell of time 1 has any counts"):
        prepare(with_values(counts, emptied), time="time")
    with pytest.raises(InputError, match="No gene varies"):
        prepare(with_values(counts, np.ones(counts.shape)), time="time")
