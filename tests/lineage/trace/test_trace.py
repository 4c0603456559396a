import re

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import cellstory as cs
from benchmarks.lineage_courses import DEALT, continuum, course, dealt
from benchmarks.lineage_scores import ANCESTRY, ancestry_f1, best_f1, simulated_f1
from cellstory.datasets.simulation import simulate

# The best of Leiden at three resolutions and k-means; see benchmarks/lineage_accuracy.py.
BEST_PEER = {
    "petropoulos2016": 0.48,
    "packer2019": 0.85,
    "su2017_fetal_liver": 0.56,
    "weinreb2020_small": 0.48,
    "pbmc3k": 0.72,
    "guo2010": 0.82,
    "treutlein2014_labelled": 0.64,
    "mca_lung": 0.83,
    "endocrinogenesis": 0.49,
}


def pairs(tree):
    return tree.edges.select("parent", "child").rows()


def f1(tree, cells):
    true = cells.uns["edges"].itertuples(index=False, name=None)
    return simulated_f1(pairs(tree), tree.labels, cells.obs["state"], true)


@pytest.fixture(scope="module")
def counts():
    return simulate(3, 4, 150, 600)


@pytest.fixture(scope="module")
def tree(counts):
    return cs.trace(counts, "time", "sample")


@pytest.fixture(scope="module")
def real_trees(real):
    return {name: cs.trace(course(name, real), "time", False, resamples=5) for name in BEST_PEER}


def test_agreement_with_the_authors(real_trees):
    scores = {name: tree.agreement("lineage")["ari"].mean() for name, tree in real_trees.items()}
    assert np.mean(list(scores.values())) >= 0.66
    behind = {name for name in scores if scores[name] < BEST_PEER[name] - 0.1}
    # Its alveolar types differ at one time point only, and too little to be told from embryos.
    assert behind <= {"treutlein2014_labelled"}


def test_nothing_happens_in_a_sample_that_is_dealt_into_time_points(real, real_trees):
    blood = real("types/pbmc_kang")
    trees = [cs.trace(dealt(blood, "cell_type", 4, 450, s), "time", resamples=1) for s in range(2)]
    for tree in (*trees, real_trees["su2017_fetal_liver"], *map(real_trees.get, DEALT)):
        assert len(tree.lineage_names) > 3
        assert tree.events.is_empty()
        assert "No lineage branches, appears, joins or ends" in tree.summary


@pytest.mark.parametrize("curved", [False, True])
def test_a_continuum_that_lengthens_does_not_fork(curved):
    for seed in range(3):
        assert cs.trace(continuum(seed, curved=curved), "time", resamples=1).lineage_names == ("A",)


def test_the_three_lineages_of_the_human_blastocyst_are_found(real):
    tree = cs.trace(real("time/petropoulos2016"), "day", "embryo")
    last = tree.source.obs.assign(state=tree.labels.to_list()).query("time == 7")
    assert min(best_f1(last["state"], last["lineage"]).values()) >= 0.7


def test_the_inner_cell_mass_is_found_in_half_of_the_embryos(real):
    cells = real("time/petropoulos2016")
    half = cells[cells.obs["embryo"].isin(cells.obs["embryo"].unique()[::2])]
    assert cs.trace(half, "time", "embryo", resamples=1).agreement("lineage")["ari"].min() > 0.6


def test_support_is_low_for_what_seeds_disagree_on(real):
    tree, other = (cs.trace(real("time/weinreb2020_small"), "time", seed=seed) for seed in (0, 1))
    again = best_f1(other.labels, tree.labels)
    sure = tree.states.filter(pl.col("support") == 1, pl.col("cells") >= 10)["state"]
    assert 0 < len(sure) < len(tree.states)
    assert min(again[state] for state in sure) > 0.75


def test_summaries_are_short_and_tell_only_supported_events(real_trees):
    for tree in real_trees.values():
        assert len(tree.summary.split()) <= 85
        assert (
            len(re.findall(r", in \d+% of", tree.summary)) <= (tree.events["support"] >= 0.8).sum()
        )


def test_cells_that_the_first_axes_give_to_their_sister_found_no_lineage():
    sizes = [100, 100, 100, 200, 400, 1500, 3000]
    cells = cs.datasets.simulate(20, 7, sizes, 2000, roots=2, seed=4)
    assert len(cs.trace(cells, "time", resamples=1).states) == cells.obs["state"].nunique()


def test_a_rare_lineage_is_found_in_a_large_course():
    cells = simulate(2, 2, [500, 20_000], 500, rare=60 / 20_000)
    states = cs.trace(cells, "time", resamples=2).states
    assert states["cells", "support"].rows() == [(500, 1), (19_940, 1), (60, 1)]


@pytest.mark.parametrize("seed", range(3))
def test_small_time_points_have_states(seed):
    cells = simulate(leaves=3, roots=3, times=50, cells=10, shift=0, seed=seed)
    tree = cs.trace(cells, "time", resamples=1)
    assert len(tree.lineage_names) == 3
    assert tree.events.is_empty()


def test_a_lineage_that_a_time_point_misses_by_chance_goes_on():
    cells = simulate(2, 3, [200, 20, 200], roots=2)
    rare = (cells.obs["lineage"] == "2").to_numpy()
    tree = cs.trace(cells[~rare | (cells.obs["time"] != 1) & (np.arange(420) % 5 == 0)], "time")
    assert ("time 0 B", "time 2 B") in pairs(tree)
    assert tree.events.is_empty()


def test_lineages_that_converge_join():
    cells = simulate(3, 2, 450, roots=3, shift=0)
    values, state = cells.X.toarray(), cells.obs["state"]
    one, other = (np.flatnonzero(state == f"t1:{name}") for name in "12")
    mixed = np.random.default_rng(0).binomial((values[one] + values[other]).astype(int), 0.5)
    values[one] = mixed
    cells.X = values
    tree = cs.trace(cells[state != "t1:2"], "time")
    assert tree.events["kind"].to_list() == ["joins"]
    assert tree.edges["child"].value_counts()["count"].max() == 2


@pytest.mark.parametrize("name", ANCESTRY)
def test_known_ancestry_is_recovered(real_trees, name):
    tree = real_trees[name]
    cells = tree.source.obs.assign(state=tree.labels.to_list())
    # The worms have a state of mixed types, whose commonest one changes with time.
    least = 0.85 if name == "packer2019" else 1
    assert ancestry_f1(pairs(tree), cells, ANCESTRY[name]) >= least


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "name", ["yan2013", "deng2014", "chu2016", "goolam2016", "bargaje2017", "hayashi2018"]
)
def test_unlabelled_courses_give_every_cell_a_state_of_its_time(real, name, seed):
    tree = cs.trace(real(f"time/{name}"), "time", resamples=1, seed=seed)
    # In deng2014 a state continues one parent and has a heavier edge from another.
    assert not tree.states["time", "lineage"].is_duplicated().any()
    assert set(tree.edges["child"]) < set(tree.states["state"])
    assert tree.narrative.startswith(tree.summary)
    assert tree.cells.group_by("state", "time").len("cells").sort("state").rows() == (
        tree.states.drop("lineage", "support").sort("state").rows()
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"leaves": 30, "times": 4, "cells": [50, 150, 400, 1000]},
        {"leaves": 4, "times": 3, "cells": 500, "rare": 0.02},
        {"leaves": 5, "times": 4, "shift": 0.7, "roots": 3, "ending": 2},
        {"leaves": 4, "times": 4, "cells": [3, 900, 60, 300], "rna_content": 5},
    ],
    ids=["30 leaves", "a 2% lineage", "shifts and endings", "unequal numbers"],
)
def test_simulated_trees_are_recovered(settings):
    cells = simulate(**settings)
    assert f1(cs.trace(cells, "time", "sample", resamples=2), cells) >= 0.95


def test_the_score_punishes_wrong_edges_and_joined_states():
    true = [("a", "b"), ("a", "c")]
    assert simulated_f1([("x", "y"), ("x", "z")], "xxyyzz", "aabbcc", true) == 1
    assert simulated_f1([("x", "y"), ("y", "z")], "xxyyzz", "aabbcc", true) == 0.5
    assert simulated_f1([("x", "y")], "xxyyyy", "aabbcc", true) == 0


def test_an_ending_and_an_orphan_are_told():
    cells = simulate(3, 2, 300, roots=3, ending=1, orphans=1)
    tree = cs.trace(cells, "time")
    assert f1(tree, cells) == 1
    assert "appears with no sampled parent, in 100% of resamples" in tree.summary
    (ended,) = set(tree.label_order[:3]) - set(tree.edges["parent"])
    assert tree.events.rows() == [(1, "appears", "D", [], 1), (1, "ends", ended[-1], [], 1)]
    assert f"{ended[-1]} has ended" in tree.summary
    assert tree.markers(1).filter(state="time 1 D")["parent"].to_list() == [None]


def test_a_shift_along_the_difference_between_two_lineages_does_not_cross_their_edges():
    cells = simulate(2, 2, 300, roots=2, shift=0)
    logs = np.log1p(cells.X.toarray())
    first, second = (logs[cells.obs["state"] == f"t0:{name}"].mean(axis=0) for name in "12")
    logs[cells.obs["time"] == 1] += 0.7 * (first - second)
    cells.X = logs - logs.mean(axis=0)
    assert f1(cs.trace(cells, "time"), cells) == 1


def test_support_falls_where_an_edge_rests_on_one_sample():
    cells = simulate(2, 3, 300, roots=2, samples=5)
    obs = cells.obs
    cells = cells[(obs["state"] != "t1:2") | (obs["sample"] == "t1-s1")]
    edges = cs.trace(cells, "time", "sample").edges
    assert sorted(edges["support"]) == [0.8, 0.8, 1, 1]


def test_tables(tree, counts):
    assert tree.cells["cell"].to_list() == list(counts.obs_names)
    assert tree.cells["time"].to_list() == counts.obs["time"].tolist()
    assert tree.states["lineage"].to_list()[:4] == ["A", "A", "B", "C"]
    assert (
        tree.cells.join(tree.states, on="state")
        .select((pl.col("lineage") == pl.col("lineage_right")).all())
        .item()
    )
    assert tree.events.columns == ["time", "kind", "lineage", "into", "support"]
    assert tree.events.row(0) == (2, "branches", "A", ["B", "C"], 1)
    assert tree.edges.columns == ["parent", "child", "weight", "support"]
    assert tree.edges["weight"].min() > 0.95
    assert tree.embedding().drop_nulls().height == counts.n_obs
    assert tree.colours["time 0 A"] == tree.colours["time 1 A"] != tree.colours["time 2 B"]


def test_the_narrative_follows_the_tables_and_names_genes(tree):
    told = re.match(r"At time 2, A branches into B \((\w+), \w+\) and C \(", tree.narrative)
    assert told[1] in tree.markers(10).filter(state="time 2 B")["gene"]
    assert "Every edge recurs" in tree.narrative
    assert tree.narrative.endswith(tree.audit.narrative)


def test_one_population_is_said_to_be_one():
    tree = cs.trace(simulate(1, 3, 100, 300, depth_range=10), "time")
    assert pairs(tree) == [("time 0 A", "time 1 A"), ("time 1 A", "time 2 A")]
    assert "one population" in tree.narrative
    assert tree.markers().is_empty()


def test_markers_set_each_daughter_against_its_sister(tree, counts):
    markers = tree.markers(3)
    assert markers["state"].n_unique() == 4
    gene = markers.filter(state="time 2 C")["gene"][0]
    own, sister = (counts[(tree.labels == f"time 2 {x}").to_numpy(), gene].X.mean() for x in "CB")
    assert own > 3 * sister


def test_the_audit_sees_rna_content_and_a_rare_state():
    audit = cs.trace(simulate(2, 2, 300, rna_content=5, rare=0.05), "time", "sample").audit
    assert audit.splits.filter(variable="depth")["auroc"].to_list() == [1]
    assert audit.outliers.select("cells", "recurrence").rows() == [(15, 1)]


def test_a_letter_names_its_whole_lineage(tree):
    renamed = tree.rename({"A": "stem", "time 2 B": "skin"})
    assert renamed.label_order[:3] == ("stem (time 0 A)", "stem (time 1 A)", "skin")
    assert "stem branches into skin (" in renamed.summary
    assert renamed.edges["parent"][0] == "stem (time 0 A)"


def test_markers_name_the_mouse_lineages_and_not_the_early_embryo():
    markers = {"TE": ["Cdx2", "Krt8"], "EPI": ["Nanog", "Fgf4"], "PE": ["Gata4", "Pdgfra"]}
    named = cs.trace(cs.datasets.mouse_embryo_qpcr(), "stage").name(markers)
    named = named.rename({"stage 32 C": "ICM"})
    assert named.label_order[0] == "stage 2 A"
    assert named.label_order[-5:] == ("TE (stage 32 B)", "ICM", "TE (stage 64 B)", "PE", "EPI")
    with pytest.raises(cs.InputError, match="no state Z"):
        named.rename({"Z": "none"})


def test_shuffling_rows_and_genes_changes_nothing(real, real_trees):
    cells = real("time/packer2019")
    generator = np.random.default_rng(0)
    shuffled = cells[generator.permutation(cells.n_obs), generator.permutation(cells.n_vars)]
    first, second = real_trees["packer2019"], cs.trace(shuffled, "time", False, resamples=5)
    assert first.cells.sort("cell").equals(second.cells.sort("cell"))
    assert first.edges.equals(second.edges)


def test_scaled_values_give_the_tree_of_their_counts(counts):
    values = counts.X.toarray()
    logs = np.log1p(2000 * values / values.sum(axis=1, keepdims=True))
    scaled = counts.copy()
    scaled.X = (logs - logs.mean(axis=0)) / (logs.std(axis=0) + 1e-9)
    assert f1(cs.trace(scaled, "time"), counts) == 1


def test_left_out_cells_keep_their_rows_and_the_input_is_unchanged(counts):
    cells = counts.copy()
    cells.obs["time"] = cells.obs["time"].mask(np.arange(len(cells)) == 0)
    cells.X = sparse.csr_matrix(cells.X.multiply((np.arange(len(cells)) != 1)[:, None]))
    before = cells.X.copy()
    tree = cs.trace(cells, "time")
    assert tree.cells.filter(pl.col("state").is_null())["cell"].to_list() == ["cell0", "cell1"]
    assert np.array_equal(cells.X.data, before.data)
    assert np.array_equal(cells.X.indices, before.indices)


@pytest.mark.parametrize(("sizes", "genes"), [([1, 1], 50), ([2, 3, 40], 50), ([30, 30], 2)])
def test_tiny_courses_work(sizes, genes):
    tree = cs.trace(simulate(1, len(sizes), sizes, genes), "time", "sample")
    assert tree.states["cells"].to_list() == sizes
    assert tree.edges.height == len(sizes) - 1


@pytest.mark.parametrize(
    "setting", [{"cells": 1e3}, {"times": 2.5}, {"depth": 0}, {"shift": -1}, {"seed": -1}], ids=str
)
def test_a_simulation_names_a_setting_that_it_cannot_use(setting):
    ((name, value),) = setting.items()
    with pytest.raises(cs.InputError, match=f"{name} is {value}"):
        simulate(**setting)


def test_resolution_sets_how_many_states_there_are(tree, counts):
    coarse, fine = (cs.trace(counts, "time", resolution=r, resamples=1) for r in (0.05, 2))
    assert len(coarse.states) == 4 < len(tree.states) < len(fine.states)


@pytest.mark.parametrize(
    "setting",
    [{"resolution": 0}, {"resamples": 0}, {"resamples": 10**9}, {"seed": -1}, {"seed": None}],
    ids=str,
)
def test_bad_settings_are_refused(counts, setting):
    ((name, value),) = setting.items()
    with pytest.raises(cs.InputError, match=f"{name} is {value}"):
        cs.trace(counts, "time", **setting)
