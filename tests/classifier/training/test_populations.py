"""Populations under one label."""

import numpy as np
import pytest

import cellstory as cs
from benchmarks import tasks
from tests.classifier.cells import agreement, simulated


def broad(sizes, names, seed=0):
    cells = simulated(sizes, seed=seed)
    cells.obs["broad"] = cells.obs["type"].astype(str).replace(names)
    return cells


def test_a_rare_population_gets_a_profile_of_its_own_in_any_order():
    cells = broad({"A": 400, "B": 100, "C": 30}, {"C": "A"})
    model = cs.train(cells, label="broad")
    assert model.profiles.cells.tolist() == [400, 100, 30]
    assert any("A (30 cells with gene" in note for note in model.notes)
    calls = model.predict(query := broad({"A": 50, "B": 50, "C": 50}, {"C": "A"}, seed=1))
    assert agreement(calls, query, "label", truth="broad") >= 0.98

    # Its profile, and what is left of the label's, are those of training on the finer labels.
    finer = cs.train(cells, label="type").profiles
    other = cs.train(cells[::-1, ::-1], label="broad", seed=1).profiles
    for name in ("detected", "mean", "variance"):
        np.testing.assert_allclose(getattr(model.profiles, name), getattr(finer, name), atol=2e-3)
        np.testing.assert_allclose(getattr(model.profiles, name), getattr(other, name), atol=2e-3)


def test_mislabelled_cells_and_doublets_get_none():
    cells = broad({"A": 400, "B": 200, "C": 100}, {})
    values, kind = cells.X.toarray(), cells.obs["type"].to_numpy()
    a, b, c = (np.flatnonzero(kind == name) for name in "ABC")
    values[a[:40]] = values[b[:40]]
    values[a[40:80]] += values[c[:40]]
    cells.X = values
    assert len(cs.train(cells, label="broad").profiles) == 3


@pytest.mark.usefixtures("data")
def test_ciliated_club_and_type_1_cells_are_epithelial_in_a_new_batch():
    lung = next(task.reference for task in tasks.tasks() if task.name == "mca_to_tabula_muris")
    unseen = lung.obs["batch"] == "Lung_2"
    query = lung[unseen].copy()
    calls = cs.train(lung[~unseen], label="label").predict(query)
    rare = query.obs["cell_type"].str.match("Ciliated|Clara|AT1").to_numpy()
    assert (calls.labels.filter(rare) == "Epithelial").mean() >= 0.9
    assert agreement(calls, query, truth="label") >= 0.97


def test_expanding_with_a_population_of_a_broad_label_takes_it_out_of_that_label():
    sizes = {"A": 400, "B": 100, "C": 30}
    model, named = cs.train(broad(sizes, {"C": "A"}), label="broad"), broad(sizes, {})
    finer = model.expand(named[named.obs["type"] == "C"].copy(), label="broad")
    query = broad({"A": 100, "B": 100, "C": 100}, {}, seed=1)
    assert agreement(finer.predict(query), query, "label", truth="type") >= 0.98
