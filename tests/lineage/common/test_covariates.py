import numpy as np
import pytest

import cellstory as cs
from cellstory.lineage.common.course import prepare

MITOSIS = """MKI67 TOP2A CDK1 CCNB1 CCNB2 CENPF UBE2C BIRC5 NUSAP1 TPX2 CDC20 PLK1 AURKA AURKB KIF11
CENPE ASPM PRC1 HMMR CKAP2""".split()  # noqa: SIM905
MITOCHONDRIAL = [f"MT-{name}" for name in ("CO1", "CO2", "CO3", "ND1", "ND2", "ND4", "ATP6", "CYB")]


def with_genes(cells, names, counts):
    values = cells.X.toarray()
    values[:, : len(names)] = np.random.default_rng(0).poisson(counts)
    cells.X, cells.var_names = values, [*names, *cells.var_names[len(names) :]]
    return cells


def in_condition(condition, spell):
    cells = cs.datasets.simulate(1, 2, 150, 400)
    some = (np.arange(300) % 10 < 3)[:, None]
    names, counts = {
        "mitosis": (MITOSIS, np.where(some, 15, 0.1).repeat(20, axis=1)),
        "sex": (["XIST", "DDX3Y", "KDM5D", "UTY"], 30 * (some == [True, False, False, False])),
        "mitochondria": (MITOCHONDRIAL, np.where(some, 300, 8).repeat(8, axis=1)),
    }[condition]
    return with_genes(cells, list(map(spell, names)), counts)


@pytest.mark.parametrize("spell", [str, lambda name: name.title().replace("Mt-", "mt-")])
@pytest.mark.parametrize("condition", ["mitosis", "sex", "mitochondria"])
def test_a_cell_s_condition_is_no_lineage(condition, spell):
    cells = in_condition(condition, spell)
    tree = cs.trace(cells, "time", resamples=1)
    assert tree.lineage_names == ("A",)
    assert any(note.startswith("Set aside") for note in tree.notes)
    assert cs.discover(cells, "time", k=[2], resamples=0).best.k == 1


def test_the_same_genes_make_a_lineage_under_other_names_unless_they_are_ignored():
    cells = in_condition("mitosis", lambda name: f"x{name}")
    assert len(cs.trace(cells, "time", resamples=1).lineage_names) == 2
    tree = cs.trace(cells, "time", ignore=[*cells.var_names[:20], "absent"], resamples=1)
    assert tree.lineage_names == ("A",)
    assert "Ignored as asked: 20 genes. The data has no gene absent" in " ".join(tree.notes)
    with pytest.raises(cs.InputError, match="None of the genes to ignore"):
        cs.trace(cells, "time", ignore="absent")


def test_a_lineage_that_divides_faster_is_kept_whole():
    cells = cs.datasets.simulate(2, 2, 150, 400, roots=2)
    dividing = np.arange(300) % 10 < np.where(cells.obs["lineage"] == "1", 8, 1)
    cells = with_genes(cells, MITOSIS, np.where(dividing[:, None], 15, 0.1).repeat(20, axis=1))
    assert cs.trace(cells, "time", resamples=1).agreement("lineage")["ari"].min() > 0.97


def test_the_paper_sets_nothing_aside_and_looks_for_no_sample():
    course = prepare(in_condition("mitosis", str), time="time", recipe="paper")
    assert course.genes["selected"].all()
    assert course.samples is None


def test_the_embryos_of_a_mouse_are_no_lineages(real):
    tree = cs.trace(real("time/goolam2016"), "time", resamples=1)
    assert tree.parameters["sample"] == "sample"
    assert tree.states.filter(tree.states["time"] < 16)["cells"].to_list() == [16, 64, 32]
    assert any("'sample' was taken as the sample" in note for note in tree.notes)


@pytest.mark.parametrize("course", ["throughout", "at the end"])
def test_samples_that_are_sorted_populations_stay_lineages(real, course):
    blood = real("types/pbmc_zheng_sorted")
    cells = blood[blood.obs["cell_type"].isin(["CD19+ B", "CD56+ NK", "CD34+"])][::3].copy()
    types = cells.obs["cell_type"].astype(str)
    time = np.arange(len(cells)) % 3 if course == "throughout" else (types != "CD34+").astype(int)
    cells.obs["time"] = time
    cells.obs["orig.ident"] = types + cells.obs["time"].astype(str)
    tree = cs.trace(cells, "time", resamples=1)
    assert tree.agreement("cell_type")["ari"][-1] > 0.8
    assert tree.parameters["sample"] is None
    for result in (tree, cs.discover(cells, "time", k=[2], resamples=0)):
        assert "'orig.ident' was not used as the sample" in result.narrative
    assert prepare(cells, time="time", sample="orig.ident").sample == "orig.ident"


def test_embryos_are_told_from_their_dissected_lineages(real):
    cells = real("time/petropoulos2016")
    obs = cells.obs
    for column, used in (("embryo", "sample"), ("lineage", None)):
        cells.obs = obs[["time"]].assign(sample=obs[column].astype(str) + obs["day"].astype(str))
        assert prepare(cells, time="time").sample == used


@pytest.mark.parametrize("effect", [0.1, 0.3, 0.6])
def test_replicates_are_used_however_much_they_differ(effect):
    for leaves in (1, 3):
        cells = cs.datasets.simulate(leaves, 3, 200, 300, sample_effect=effect)
        assert prepare(cells, time="time").sample == "sample"


def test_a_sample_column_is_used_only_if_it_is_the_one():
    cells = cs.datasets.simulate(1, 2, 40, 50)

    def used(sample=None, **columns):
        own = cells.copy()
        own.obs = own.obs[["time"]].assign(**columns)
        return prepare(own, time="time", sample=sample).sample

    samples = cells.obs["sample"]
    assert used(Embryo_ID=samples) == "Embryo_ID"
    assert used(embryo=samples, mouse=samples.cat.codes) == "embryo"
    assert used(False, embryo=samples) is used("none", embryo=samples) is None
    assert used(embryo=samples, donor=np.arange(80) % 3) is None
    assert used(mouse=cells.obs_names) is used(sample_id=cells.obs["time"]) is None


def test_empty_droplets_are_left_out_and_counted():
    cells = cs.datasets.simulate(1, 2, 400, 300)
    values, empty = cells.X.toarray(), np.arange(800) % 4 > 0
    values[empty] = np.random.default_rng(0).poisson(values.mean(axis=0) / 80, (600, 300))
    cells.X = values
    tree = cs.trace(cells, "time", resamples=1)
    assert np.array_equal(tree.codes < 0, empty)
    assert "Left out as empty droplets: 600 barcodes." in tree.notes
