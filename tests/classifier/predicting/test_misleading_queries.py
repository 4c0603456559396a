"""Real queries on which adapting, or a fixed border, could give a wrong name."""

import anndata
import numpy as np
import pytest
from scipy import sparse

import cellstory as cs
from benchmarks import tasks
from tests.classifier.cells import agreement

pytestmark = pytest.mark.usefixtures("data")

CD14, CD16 = "CD14+ Mono", "FCGR3A+ Mono"


@pytest.fixture(scope="module")
def pbmc():
    return tasks.cells("pbmc3k")


@pytest.fixture(scope="module")
def blood(pbmc):
    return cs.train(pbmc, label="label")


@pytest.fixture(scope="module")
def halves(pbmc):
    """A model of one half of pbmc3k, and the other half."""
    return cs.train(pbmc[::2], label="label"), pbmc[1::2].copy()


@pytest.fixture(scope="module")
def kang():
    return next(task.query for task in tasks.tasks() if task.name == "pbmc3k_to_kang")


def accuracy(model, cells, **options):
    return agreement(model.predict(cells, **options), cells, "label", truth="label")


def unknown(calls, rows=slice(None)):
    return (calls.labels.to_numpy()[rows] == "unknown").mean()


def like(cells, values):
    return anndata.AnnData(sparse.csr_matrix(values, dtype=np.float32), var=cells.var)


@pytest.mark.parametrize("sample", [None, "batch"])
def test_interferon_does_not_turn_one_monocyte_into_the_other(blood, kang, sample):
    calls = blood.predict(kang, sample=sample)
    for batch in ("CTRL", "STIM"):
        for kind in (CD14, CD16):
            rows = ((kang.obs["batch"] == batch) & (kang.obs["label"] == kind)).to_numpy()
            assert (calls.labels.to_numpy()[rows] == kind).mean() >= 0.85
    assert "shifted from the reference" in calls.narrative


def test_each_sample_is_called_as_if_it_came_alone(blood, kang):
    cells = kang[::4]
    treated = (cells.obs["batch"] == "STIM").to_numpy()
    together, alone = blood.predict(cells, sample="batch"), blood.predict(cells[treated])
    assert together.labels.filter(treated).equals(alone.labels)


def test_the_order_of_rows_does_not_choose_the_landmarks(blood, kang, monkeypatch):
    monkeypatch.setattr("cellstory.classifier.predicting.prediction.LANDMARKS", 700)
    order = np.random.default_rng(0).permutation(kang.n_obs)
    first, second = blood.predict(kang).cells[order], blood.predict(kang[order]).cells
    assert first["label"].equals(second["label"])
    np.testing.assert_allclose(first["confidence"], second["confidence"], atol=1e-4)
    assert (first["label"].to_numpy() == kang.obs["label"].to_numpy(str)[order]).mean() > 0.8


@pytest.mark.parametrize("name", ["zeisel2018_brain", "darmanis2015_brain", "baron_human"])
def test_every_type_of_another_tissue_is_unknown(blood, name):
    cells = tasks.cells(name)
    calls, sizes = blood.predict(cells), cells.obs["label"].value_counts()
    for kind in sizes.index[sizes >= 20]:
        assert unknown(calls, (cells.obs["label"] == kind).to_numpy()) >= 0.9
    assert unknown(blood.predict(cells[cells.obs["label"] == sizes.index[0]][:20])) >= 0.9
    assert calls.cells["confidence"].mean() < 0.3
    assert "unlike the reference" in calls.narrative


def test_the_narrative_gives_the_genes_of_a_new_type(pbmc, halves):
    model = cs.train(pbmc[::2][pbmc.obs["label"][::2] != "B"], label="label")
    said = model.predict(halves[1]).narrative
    assert all(words in said for words in ("close to the reference", "form a group", "CD79A"))


@pytest.mark.parametrize("kind", [CD16, "NK", "Naive CD4 T"])
def test_a_query_of_one_shifted_type_keeps_its_name(blood, kang, kind):
    assert accuracy(blood, kang[kang.obs["label"] == kind]) >= 0.9


def test_few_cells_and_odd_proportions_do_as_well_as_cells_alone(blood, kang):
    random, labels = np.random.default_rng(0), kang.obs["label"]
    few = [kang[random.choice(kang.n_obs, 20, replace=False)] for _ in range(10)]
    rare = labels.groupby(labels, observed=True).cumcount() < 8
    skewed = [kang[rare | (labels == kind)] for kind in (CD16, "NK", "Naive CD4 T")]
    for queries in (few, skewed):
        gains = [accuracy(blood, each) - accuracy(blood, each, adapt=False) for each in queries]
        assert np.mean(gains) >= -0.02
    # Half of these B cells are activated, and few other cells show the interferon's part in that.
    mostly_b = kang[rare | (labels == "B")]
    calls, is_b = blood.predict(mostly_b), (mostly_b.obs["label"] == "B").to_numpy()
    assert calls.labels.filter(is_b).is_in(["B", "unknown"]).mean() >= 0.97
    assert (calls.labels.filter(is_b) == "B").mean() >= 0.7
    assert unknown(calls, is_b & (mostly_b.obs["batch"] == "CTRL").to_numpy()) <= 0.2


def test_one_population_that_a_shift_puts_on_a_boundary_is_unsure(blood, kang):
    treated = kang[kang.obs["batch"] == "STIM"]
    astride, clear = (blood.predict(treated[treated.obs["label"] == kind]) for kind in (CD14, CD16))
    wrong = astride.cells.filter(astride.labels != CD14)["confidence"].to_numpy()
    assert (wrong > 0.7).sum() <= 0.05 * len(astride.cells)
    assert astride.cells["confidence"].mean() <= 0.6
    assert clear.cells["confidence"].mean() >= 0.95


def test_a_treated_reference_names_resting_cells(pbmc, kang):
    treated = kang[kang.obs["batch"] == "STIM"]
    calls = cs.train(treated, label="label").predict(pbmc)
    assert unknown(calls) <= 0.09
    assert unknown(calls, (pbmc.obs["label"] == CD14).to_numpy()) <= 0.5


@pytest.mark.parametrize("molecules", [1, 10, 50])
def test_empty_droplets_are_unknown(halves, molecules):
    model, cells = halves
    pool = np.asarray(cells.X.sum(axis=0), float).ravel()
    empty = like(cells, np.random.default_rng(0).multinomial(molecules, pool / pool.sum(), 100))
    assert unknown(model.predict(empty)) >= 0.98
    assert unknown(model.predict(empty, adapt=False)) >= 0.98


@pytest.mark.parametrize("molecules", [120, 200, 300])
@pytest.mark.parametrize(("ready", "adapt"), [(False, True), (False, False), (True, True)])
def test_deeper_droplets_are_unknown_and_cells_as_shallow_are_named(
    halves, molecules, ready, adapt
):
    model, cells = cs.pretrained("human") if ready else halves[0], halves[1]
    random, counts = np.random.default_rng(0), cells.X.toarray().astype(int)
    empty = random.multinomial(molecules, counts.sum(axis=0) / counts.sum(), 100)
    thinned = [random.multivariate_hypergeometric(row, molecules) for row in counts[:100]]
    calls = model.predict(like(cells, np.vstack([empty, thinned, counts[100:700]])), adapt=adapt)
    assert unknown(calls, slice(100)) >= 0.85
    assert unknown(calls, slice(100, 200)) <= (0.3 if molecules == 120 else 0.15)
    right = calls.cells["nearest"][100:200].to_numpy() == cells.obs["label"][:100].to_numpy(str)
    assert ready or right.mean() >= 0.65  # a ready model has other names
    assert unknown(calls, slice(200, None)) <= 0.02


@pytest.mark.parametrize("singlets", [0, 600])
def test_sums_of_a_b_and_a_t_cell_are_unsure(halves, singlets):
    model, cells = halves
    b, t = (cells[cells.obs["label"].str.contains(kind)].X[:100] for kind in ("^B", "CD4"))
    calls = model.predict(like(cells, sparse.vstack([b + t, cells.X[:singlets]])))
    sure = ((calls.labels != "unknown") & (calls.cells["confidence"] > 0.8)).to_numpy()
    assert sure[:100].mean() <= 0.1
    assert sure[100:].sum() >= 0.7 * singlets


def test_genes_that_an_outer_join_left_zero_are_absent(halves):
    model, cells = halves
    kept = np.random.default_rng(0).random(cells.n_vars) < 0.5
    joined = anndata.AnnData(sparse.csr_matrix(cells.X.multiply(kept)), cells.obs, cells.var)
    assert accuracy(model, joined) >= accuracy(model, cells[:, kept]) - 0.01
    assert unknown(calls := model.predict(joined)) <= 0.02
    assert any("not measured" in note for note in calls.notes)


def test_a_panel_is_judged_by_the_evidence_that_it_leaves(halves):
    model, cells = halves
    logs = cells.X.multiply(1e4 / cells.X.sum(axis=1)).tocsr().log1p()
    mean, square = (np.asarray(values.mean(axis=0)).ravel() for values in (logs, logs.power(2)))
    varied = np.argsort(mean**2 - square)
    dispersed = np.argsort(-(square - mean**2) / (mean + 1e-9) * (mean > 0.0125))
    assert accuracy(model, cells[:, varied[:300]]) >= accuracy(model, cells) - 0.02
    assert accuracy(model, cells[:, dispersed[:2000]]) >= 0.8
    genes = [
        "CD3D",
        "CD3E",
        "IL7R",
        "CD79A",
        "MS4A1",
        "LYZ",
        "CST3",
        "S100A8",
        "FCGR3A",
        "NKG7",
        "GNLY",
        "PPBP",
        "ACTB",
        "B2M",
    ]
    said = next(note for note in model.predict(cells[:, genes]).notes if "tell apart" in note)
    assert "Memory CD4 T from Naive CD4 T" in said
    assert "B from" not in said
    with pytest.raises(cs.InputError, match="Only 9 of"):
        model.predict(cells[:, genes[:9]])


@pytest.mark.parametrize("half", [0, 1])
def test_teaching_one_type_does_not_teach_its_batch(pbmc, blood, kang, half):
    taught, query = kang[half::2], kang[1 - half :: 2]
    truth = query.obs["label"].to_numpy(str)
    refined = blood.refine(taught[taught.obs["label"] == CD16], label="label")
    before, after = (each.predict(query).labels.to_numpy() == truth for each in (blood, refined))
    assert after[truth != CD16].mean() >= before[truth != CD16].mean() - 0.01
    assert after[truth == CD16].mean() >= 0.95

    without = cs.train(pbmc[pbmc.obs["label"] != "DC"], label="label")
    wider = without.expand(taught[taught.obs["label"] == "DC"], label="label")
    called = wider.predict(query).labels.to_numpy() == "DC"
    assert 0.5 <= called.sum() / (truth == "DC").sum() <= 1.5
    assert (wider.predict(query[truth != "DC"]).labels == "DC").mean() <= 0.02
