"""The default recipe, its options, and awkward input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

import cellstory as cs
from cellstory.lineage.common.resampling import draws
from cellstory.lineage.discover.search import bridge_time_points

QUICK = {"time": "time", "k": range(2, 5), "resamples": 0}


def simulate(**settings):
    return cs.datasets.simulate(**{"times": 3, "cells": 150, "genes": 400, **settings})


def agreement(story):
    return story.agreement("lineage")["ari"].mean()


@pytest.fixture(scope="module")
def cells():
    return simulate(leaves=3)


@pytest.fixture(scope="module")
def found(cells):
    return cs.discover(cells, time="time", sample="sample", k=range(2, 5), resamples=5)


def test_the_default_tells_the_true_story(found, cells):
    story = found.best
    lineages = story.counts.filter(pl.col("cells") > 0).group_by("time").len().sort("time")
    assert lineages["len"].to_list() == cells.obs.groupby("time")["lineage"].nunique().tolist()
    assert agreement(story) > 0.95
    assert story.summary.startswith("One lineage at time 0: A.")


def test_the_ranking_reports_support_and_an_interval(found):
    ranking = found.ranking
    assert ranking.columns == ["reference", "k", "ars", "support", "low", "high", "tied"]
    assert len(ranking) == 9
    assert ranking["ars"].is_sorted(descending=True)
    assert ranking["support"].sum() == pytest.approx(1)
    assert ranking["low"][0] < ranking["ars"][0] < ranking["high"][0]
    for reference, k, ars, *_ in ranking.iter_rows():
        story = found.story(reference, k)
        assert (story.ars, len(set(story.labels))) == (ars, k)


@pytest.mark.parametrize(
    ("traced", "asked"),
    [
        ({}, {}),
        ({"resamples": 2}, {"resamples": 12}),
        ({"resolution": 0.3}, {}),
        ({"states": "sample"}, {}),
        ({"seed": 1}, {}),
        ({"sample": False}, {}),
        ({}, {"recipe": "paper"}),
        ({}, {"k": 2}),
    ],
)
def test_a_tree_lends_its_letters_and_changes_nothing_else(cells, traced, asked):
    tree = cs.trace(cells, "time", **traced)
    tree = tree.split(tree.label_order[0])
    asked = {"k": [2, 3], "resamples": 3} | asked
    lent = cs.discover(cells, "time", tree=tree, **asked)
    alone = cs.discover(cells, "time", **asked).lettered_like(tree)
    assert_frame_equal(lent.ranking, alone.ranking)
    assert lent.narrative == alone.narrative
    assert lent.best.labels.equals(alone.best.labels)
    same_work = traced.keys() <= {"resamples"} and asked["k"] != 2 and "recipe" not in asked
    assert (lent.course is tree.course) == same_work


@pytest.mark.parametrize("change", ["time", "sample", "rows", "values", "values in place"])
def test_a_tree_of_cells_that_have_changed_lends_no_work(cells, change):
    cells = cells.copy()
    tree = cs.trace(cells, "time", resamples=1)
    if change in ("time", "sample"):
        cells.obs[change] = cells.obs[change].to_numpy()[::-1]
    elif change == "rows":
        cells._inplace_subset_obs(np.arange(len(cells)) % 3 > 0)
    elif change == "values":
        cells.X = cells.X[::-1]
    else:
        cells.X.data[:] = np.sqrt(cells.X.data).round()
    lent, alone = (cs.discover(cells, tree=own, **QUICK) for own in (tree, None))
    assert lent.course is not tree.course
    assert_frame_equal(lent.ranking, alone.ranking)


def test_equally_good_references_are_called_tied():
    found = cs.discover(simulate(leaves=2, roots=2), time="time", k=[2, 3], resamples=5)
    assert set(found.ranking.filter("tied")["k"]) == {2}
    assert "It is tied with" in found.narrative


def test_the_human_embryo_s_usual_winner_follows_the_known_lineages(real):
    embryo = real("time/petropoulos2016")
    stories = [cs.discover(embryo, "day", False, k=[2, 3], seed=seed).best for seed in range(5)]
    usual = [story for story in stories if (story.reference, story.k) == ("E6", 2)]
    assert len(usual) >= 4  # it wins for about nine seeds in ten
    assert min(map(agreement, usual)) >= 0.7


def test_the_nearest_centre_gives_a_large_course_the_stories_of_the_svm():
    cells = simulate(leaves=5, cells=1800, separation=0.6, shift=0.5)
    quick, svm = (
        cs.discover(cells, "time", k=range(2, 7), resamples=5, gamma=gamma)
        for gamma in (None, "median")
    )
    assert [found.parameters["classifier"] for found in (quick, svm)] == ["nearest centre", "SVM"]
    assert (quick.best.reference, quick.best.k) == (svm.best.reference, svm.best.k)
    assert agreement(quick.best) > agreement(svm.best) - 0.01
    both = quick.ranking.join(svm.ranking, ["reference", "k"])
    assert both["ars"].to_list() == pytest.approx(both["ars_right"].to_list(), abs=0.05)


@pytest.mark.parametrize("modes", [1, 2])
def test_depth_is_not_taken_for_a_lineage(modes):
    runs = [
        cs.discover(simulate(leaves=1, depth_range=10, depth_modes=modes, seed=seed), **QUICK)
        for seed in range(5)
    ]
    assert [found.best.k for found in runs] == [1] * 5


def test_one_population_is_an_answer():
    cells = simulate(leaves=1, depth_range=10, depth_modes=2)
    found = cs.discover(cells, time="time", sample="sample", k=range(2, 4))
    story = found.best
    assert set(story.cells["lineage"]) == {"A"}
    assert "one population" in story.narrative
    assert found.ranking["support"][0] >= 0.8
    assert story.outliers(0).is_empty()
    assert story.markers().is_empty()
    assert story.audit.narrative == "There is no split to audit."
    assert found.story(1, 3).k == 3
    # The published method does tell a story here, and the audit says what it is made of.
    published = cs.discover(cells, recipe="paper", **QUICK).best
    assert published.audit.splits.filter(variable="depth")["auroc"].max() > 0.95
    assert set(published.audit.splits.filter(variable="depth")["verdict"]) == {"confounded"}
    assert "Sequencing depth alone separates" in published.narrative


@pytest.mark.parametrize(
    "settings",
    [
        {"leaves": 2, "rna_content": 4},
        {"leaves": 2, "roots": 2, "depth_range": 10, "depth_modes": 2},
        {"leaves": 2, "rare": 0.02, "cells": 500},
        {"leaves": 3, "roots": 3, "shift": 0.5},
        {"leaves": 2, "times": 2},
        {"leaves": 2, "times": 2, "cells": [100, 2500]},
    ],
    ids=str,
)
def test_real_lineages_are_kept(settings):
    story = cs.discover(simulate(**settings), **QUICK).best
    assert story.k == settings["leaves"]
    assert agreement(story) > 0.9


def test_no_lineage_skips_a_time_point():
    points = [np.zeros((10, 1)), np.zeros((10, 1)), np.repeat([[-1.0], [1.0]], 5, axis=0)]
    classes = [np.ones(10, np.int8), np.zeros(10, np.int8), np.repeat(np.int8([0, 1]), 5)]
    closed = bridge_time_points(points, classes, reference=2)
    assert [labels.tolist() for labels in closed] == [[0] * 10, [0] * 10, classes[2].tolist()]


def test_the_order_of_rows_and_genes_changes_nothing(found, cells):
    generator = np.random.default_rng(0)
    shuffled = cells[generator.permutation(cells.n_obs)][:, generator.permutation(cells.n_vars)]
    again = cs.discover(shuffled, time="time", sample="sample", k=range(2, 5), resamples=5)
    assert_frame_equal(again.ranking, found.ranking)
    assert again.best.cells["cell"].to_list() == shuffled.obs_names.tolist()
    assert_frame_equal(again.best.cells, found.best.cells, check_row_order=False)


def test_resamples_leave_out_whole_samples_equally_often():
    course = cs.discover(simulate(samples=10), sample="sample", **QUICK).course
    samples = course.samples.codes[course.rows[0]]
    kept = np.array([np.isin(np.arange(150), draw) for draw in draws(course, 0, 10, seed=0)])
    assert (kept.sum(axis=0) == 8).all()
    for resample in kept:
        assert not set(samples[resample]) & set(samples[~resample])


def test_audits_reuse_the_states_of_the_ranking_and_do_not_depend_on_them(monkeypatch):
    cells = simulate(leaves=3, rare=0.06)
    fresh = cs.discover(cells, **QUICK)
    story = cs.discover(cells, **{**QUICK, "resamples": 10}).story(2, 3)
    expected = fresh.story(2, 3).outliers(2)
    assert len(expected)
    monkeypatch.delattr("cellstory.lineage.common.clustering.consensus.find_groups")
    assert_frame_equal(story.outliers(2), expected)


# The least agreement with the authors, by the default and by the paper's recipe.
LEAST_AGREEMENT = {"petropoulos2016": (0.7, 0.05), "guo2010": (0.8, 0.7), "packer2019": (0.4, 0.2)}


@pytest.mark.parametrize("name", [*LEAST_AGREEMENT, "yan2013", "deng2014", "chu2016"])
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_every_real_course_gets_a_story(real, name, recipe):
    cells = real(f"time/{name}")
    gamma = None if recipe == "default" else "median"
    found = cs.discover(cells, "time", k=range(2, 4), recipe=recipe, gamma=gamma, resamples=1)
    assert found.times == tuple(sorted(set(cells.obs["time"])))
    assert found.best.counts["cells"].sum() == cells.n_obs
    assert "lineage" in found.best.summary
    if name in LEAST_AGREEMENT:
        assert agreement(found.best) > LEAST_AGREEMENT[name][recipe == "paper"]
    elif recipe == "default" and name != "deng2014":  # whose first time point is no embryo
        assert (found.best.counts.filter(time=found.times[0])["cells"] > 0).sum() == 1


@pytest.mark.parametrize(
    "learners",
    [
        {"clusterer": "leiden"},
        {"clusterer": AgglomerativeClustering()},
        {"clusterer": make_pipeline(PCA(3), GaussianMixture())},
        {"clusterer": HDBSCAN(min_cluster_size=15, copy=True)},
        {"classifier": LogisticRegression()},
        {"classifier": RandomForestClassifier(10)},
    ],
    ids=lambda learners: str(*learners.values())[:20],
)
def test_other_learners_find_the_same_lineages(learners):
    cells = simulate(leaves=3, roots=3)
    first, second = (cs.discover(cells, **QUICK, **learners) for _ in range(2))
    assert first.best.k == 3
    assert agreement(first.best) > 0.9
    assert_frame_equal(first.ranking, second.ranking)


def test_the_given_classifier_is_the_one_used(cells):
    found = cs.discover(cells, recipe="paper", classifier=DummyClassifier(), **QUICK)
    assert set(found.ranking["ars"]) == {0}
    assert "the ranking says nothing" in found.notes[-1]


def test_leiden_reaches_each_k_on_the_human_embryo(real):
    embryo = real("time/petropoulos2016")
    found = cs.discover(embryo, "day", k=range(2, 6), recipe="paper", clusterer="leiden")
    assert set(found.ranking.filter(reference="E5")["k"]) >= {3, 4, 5}


@pytest.mark.parametrize(
    ("k", "ranked"),
    [
        (3, [(0, 3), (1, 3), (2, 3)]),
        ([3], [(0, 3), (1, 3), (2, 3)]),
        ({"0": 1, "1": 2, "2": 3}, [(1, 2), (2, 3)]),
    ],
)
def test_forms_of_k(cells, k, ranked):
    found = cs.discover(cells, time="time", k=k, resamples=0)
    assert sorted(found.ranking["reference", "k"].rows()) == ranked
    assert found.story(0, 2).k == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": range(2, 10**12)}, "between 1 and 30"),
        ({"k": 1}, "between 2 and 30"),
        ({"k": []}, "no number"),
        ({"k": "elbow"}, "silhouette"),
        ({"k": [2.5]}, "whole numbers"),
        ({"k": {0: 2, 1: 2}}, "no number for 2"),
        ({"k": {0: 2, 1: 2, 9: 2}}, "no time point 9"),
        ({"k": {0: 1, 1: 1, 2: 1}}, "No time point could be divided"),
        ({"gamma": -1}, "positive"),
        ({"gamma": np.ones(2)}, "positive"),
        ({"resamples": -1}, "from 0 to 1,000"),
        ({"seed": -1}, "seed is -1"),
        ({"clusterer": "louvain"}, "leiden"),
        ({"clusterer": AgglomerativeClustering}, "scikit-learn clusterer"),
        ({"classifier": "forest"}, "scikit-learn classifier"),
        ({"recipe": "best"}, "default, paper"),
        ({"time": "tmie"}, "Did you mean 'time'"),
    ],
    ids=str,
)
def test_bad_arguments_are_refused(cells, arguments, message):
    with pytest.raises(cs.InputError, match=message):
        cs.discover(cells, **{"time": "time", **arguments})


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_tiny_time_points_empty_cells_and_missing_times(recipe):
    cells = simulate(leaves=2, times=4, cells=[1, 3, 100, 100])
    cells.X = cells.X.toarray()
    late = np.flatnonzero(cells.obs["time"] == 3)
    cells.X[late[0]] = 0
    cells.obs["time"] = pd.array(cells.obs["time"], dtype="Int64")
    cells.obs.loc[cells.obs_names[late[1:3]], "time"] = pd.NA
    before = cells.copy()

    found = cs.discover(cells, "time", "sample", k=range(2, 5), recipe=recipe, resamples=5)
    assert found.ranking.filter(pl.col("reference") < 2)["reference", "k"].rows() == [(1, 2)]
    assert np.flatnonzero(found.best.labels.is_null()).tolist() == late[:3].tolist()
    assert found.embedding()["x"].null_count() == 3
    notes = " ".join(found.notes)
    assert all(part in notes for part in ("2 cells have no value", "no counts", "time 1 (3)"))
    assert "lineage" in found.story(1, 2).narrative
    assert found.silhouettes.filter(time=1)["k"].to_list() == [1, 2]
    with pytest.raises(cs.InputError, match="It has k = 1, 2"):
        found.story(1, 3)
    np.testing.assert_array_equal(cells.X, before.X)
    pd.testing.assert_frame_equal(cells.obs, before.obs)
