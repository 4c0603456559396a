"""The classifier's targets, on public data."""

import numpy as np
import polars as pl
import pytest

import cellstory as cs
from benchmarks import classifier_accuracy, classifier_upgrades, tasks
from tests.classifier.cells import agreement

pytestmark = pytest.mark.usefixtures("data")

# Measured by benchmarks/classifier_accuracy.py.
BEST_PEER = [0.846, 0.662, 0.761, 0.992, 0.937, 0.890]


def test_accuracy_novelty_and_calibration():
    table = pl.DataFrame([classifier_accuracy.ours(task) for task in tasks.tasks()])
    whole, withheld = table.drop_nulls("macro_f1"), table.drop_nulls("withheld")
    assert whole["macro_f1"].mean() >= 0.885
    assert (whole["macro_f1"].to_numpy() >= np.array(BEST_PEER) - 0.02).all()
    assert whole.filter(pl.col("task").str.contains("_new_"))["calibration_error"].max() <= 0.05
    assert withheld["auroc"].mean() >= 0.93
    assert withheld["novel_refused"].mean() >= 0.7
    assert withheld["known_refused"].mean() <= 0.05


def test_five_expansions_keep_the_first_types():
    gut = tasks.cells("mca_gut")
    steps = [["T cell"], ["Goblet cell"], ["Macrophage"], ["Tuft cell"], ["Fibroblast"]]
    row = classifier_upgrades.expansion(gut[::2], gut[1::2], steps, "default")
    assert row["after"] >= row["old types before"] - 0.02
    assert row["F1 of new types"] >= row["F1 from scratch"] - 0.03


def test_a_mouse_model_learns_human_blood_and_keeps_the_mouse():
    row = classifier_upgrades.refinement("default")
    assert row["human after"] > row["human before"] + 0.02
    assert row["mouse after"] >= row["mouse before"] - 0.01


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_challenges_b_and_c(recipe):
    """The same calls on 300 cells as among all, and T cells of every batch called alike."""
    broad = {"Naive CD4 T": "T", "Memory CD4 T": "T", "CD8 T": "T", "B": "B", "NK": "NK"}
    reference = tasks.cells("pbmc3k", labels=broad | {"CD14+ Mono": "Monocyte"})
    model = cs.train(reference, label="label", recipe=recipe)
    kang = tasks.cells("pbmc_kang", labels={"CD4 Naive T": "T", "CD4 Memory T": "T", "B": "B"})
    rows = np.random.default_rng(0).choice(kang.n_obs, 300, replace=False)
    assert model.predict(kang[rows]).labels.equals(model.predict(kang).labels[rows])
    for batch in ("CTRL", "STIM"):
        cells = kang[(kang.obs["batch"] == batch) & (kang.obs["label"] == "T")]
        assert agreement(model.predict(cells), cells, truth="label") > 0.95


@pytest.fixture(scope="module")
def blood():
    """Halves of pbmc3k, and which cells of the first are B cells."""
    cells = tasks.cells("pbmc3k")
    return cells[::2].copy(), cells[1::2].copy(), (cells.obs["label"] == "B").to_numpy()[::2]


def test_genes_filtered_from_the_reference_do_not_mark_a_new_type(blood):
    reference, query, is_b = blood
    kept = ~reference.var_names.str.match("MT-|RP[SL]|MALAT1")
    model = cs.train(reference[~is_b, kept], label="label")
    wider, old = model.expand(reference[is_b], label="label"), query[query.obs["label"] != "B"]
    before, after = (classifier_upgrades.accuracy(each, old) for each in (model, wider))
    assert after >= before - 0.01


def test_a_type_first_taught_as_unknown_can_be_added(blood):
    reference, query, is_b = blood
    model = cs.train(reference, label="label", unknown="B", seed=np.int64(1))
    calls = model.expand(reference[is_b], label="label").predict(query[query.obs["label"] == "B"])
    assert (calls.labels == "B").mean() > 0.95


def test_counts_corrected_for_ambient_rna_are_not_novel(blood):
    reference, query, _ = blood
    model, corrected = cs.train(reference, label="label"), query.copy()
    corrected.X = corrected.X.astype(np.float32)
    corrected.X.data[::100] *= 0.02
    plain, shrunk = ((model.predict(x).labels == "unknown").mean() for x in (query, corrected))
    assert shrunk <= plain + 0.005
