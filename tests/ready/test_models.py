import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import cellstory as cs
from benchmarks import pretrained_accuracy as scores
from cellstory.cli import main
from cellstory.ready.models import path_of

TISSUES = {
    "blood": "NK cell",
    "brain": "oligodendrocyte",
    "lung": "alveolar type 2 cell",
    "gut": "enterocyte",
    "liver": "hepatocyte",
    "pancreas": "pancreatic beta cell",
    "kidney": "proximal tubule cell",
    "heart": "ventricular cardiomyocyte",
    "muscle": "skeletal muscle fiber",
    "skin": "keratinocyte",
    "stroma": "fibroblast",
}


@pytest.fixture
def queries(data, monkeypatch):
    monkeypatch.setattr(scores, "DATA", data)
    return {query["data"]: query for query in scores.listed()["queries"]}


@pytest.mark.parametrize(("species", "fewest"), [("human", 60), ("mouse", 40)])
def test_the_models_are_small_and_cover_the_tissues(species, fewest):
    model = cs.pretrained(species)
    assert path_of(species).stat().st_size < 5e6
    assert len(model.transcriptome) <= 5_000
    assert len(model.types) >= fewest
    assert set(model.types) <= set(model.hierarchy.terms)
    for tissue, typical in TISSUES.items():
        found = set(cs.pretrained(species, tissue).types) & set(TISSUES.values())
        assert found - {"NK cell", "fibroblast", "skeletal muscle fiber"} <= {typical} <= found


def test_tissues_are_joined_and_wrong_names_refused():
    assert {"hepatocyte", "astrocyte"} < set(cs.pretrained("Mouse", ["Liver", "brain"]).types)
    with pytest.raises(cs.InputError, match=r"blood, bone marrow.*liver"):
        cs.pretrained("human", tissue="leaf")
    with pytest.raises(cs.InputError, match="'human' or 'mouse'"):
        cs.pretrained("rat")


def test_the_species_is_recognised_from_the_genes(real):
    assert cs.pretrained(real("types/zilionis2019")).genes.species == "mouse"  # in upper case
    assert cs.pretrained(cs.datasets.pbmc()).genes.species == "human"
    with pytest.raises(cs.InputError, match="neither"):
        cs.pretrained(real("time/packer2019"))


@pytest.mark.parametrize("species", ["human", "mouse"])
def test_a_tissue_s_ambient_genes_mark_only_their_own_type(species):
    model = cs.pretrained(species)
    owners = {
        "ALB APOC3 APOA2": ["hepatocyte", "enterocyte", "cholangiocyte"],
        "SFTPC": ["alveolar type 2 cell"],
        "INS INS1 INS2": ["pancreatic beta cell"],
        "GCG": ["pancreatic alpha cell", "intestinal enteroendocrine cell"],
        "MIOX": ["proximal tubule cell"],
        "PRM1": ["male germ cell"],
        "KRT13": ["epithelial cell"],
    }
    marked = model.signatures(20).with_columns(pl.col("gene").str.to_uppercase())
    for genes, branches in owners.items():
        types = marked.filter(pl.col("gene").is_in(genes.split()))["type"].unique().to_list()
        assert set(types) == set(model.hierarchy.under(branches, types)), genes


def test_accuracy_on_every_query(queries):
    reached = {}
    for name, query in queries.items():
        cells = scores.read(name)
        terms = cs.pretrained(query["species"]).predict(cells).cells["ontology_id"]
        reached[name] = scores.accuracy(terms, scores.classes_of(query, cells))
    assert min(reached.values()) >= 0.75, reached
    assert np.mean(list(reached.values())) >= 0.9, reached


@pytest.mark.parametrize("name", scores.FINER)
def test_finer_labels_are_worth_having(queries, name):
    cells = scores.read(name)
    terms = cs.pretrained("human").predict(cells).cells["ontology_id"]
    assert np.mean(list(scores.finer_f1(name, terms, cells).values())) >= 0.8


def test_interferon_does_not_change_the_kind_of_a_monocyte(real):
    cells = real("types/pbmc_kang")
    labels = cs.pretrained("human").predict(cells).labels
    kinds = {"CD14 Mono": "classical monocyte", "CD16 Mono": "non-classical monocyte"}
    for batch in ("CTRL", "STIM"):
        for given, kind in kinds.items():
            rows = (cells.obs["batch"] == batch) & (cells.obs["cell_type"] == given)
            assert (labels.filter(rows.to_numpy()) == kind).mean() >= 0.88


def test_a_branch_that_is_taken_out_is_not_misnamed(queries):
    rows = [
        row
        for name in ("zanini2018_pbmc", "aizarani2019_liver", "darmanis2015_brain")
        for row in scores.withheld(queries[name], scores.read(name))
    ]
    assert np.mean([row["unknown"] + row["broader"] for row in rows]) >= 0.6


def test_a_correction_is_learned_and_recorded(real, tmp_path):
    cells, model = real("types/baron_human"), cs.pretrained("human", "pancreas")
    taught, rest = cells[::2], cells[1::2]
    corrected = model.predict(taught).correct(taught.obs["cell_type"] == "gamma", "PP cell")
    tree = {"PP cell": "pancreatic endocrine cell"}
    model.expand(taught, corrected, hierarchy=tree).save(tmp_path / "own.cellstory")
    own = cs.load(tmp_path / "own.cellstory")
    called, truth = own.predict(rest).labels.to_numpy(), rest.obs["cell_type"].to_numpy()
    assert (called[truth == "gamma"] == "PP cell").mean() > 0.8
    assert (called[truth != "gamma"] == "PP cell").mean() < 0.01
    assert (called[truth == "alpha"] == "pancreatic alpha cell").mean() > 0.95
    assert "relabelled PP cell" in own.history["label"][-1]


def test_lineages_of_adult_cells_get_names(real):
    cells = real("types/tm_droplet_immune")
    cells.obs["day"] = np.arange(cells.n_obs) % 3
    tree = cs.trace(cells, time="day", resamples=1)
    model = cs.pretrained("mouse")
    majors = {
        step for name in cs.suggest_names(tree)["name"] for step in model.hierarchy.path(name)
    }
    assert {"B cell", "T cell"} <= majors
    assert any("B cell" in name for name in tree.name(calls=model.predict(cells)).label_order)


@pytest.mark.parametrize("name", ["petropoulos2016", "goolam2016", "yan2013", "deng2014"])
def test_early_embryos_get_no_names(real, name):
    cells = real(f"time/{name}")
    cells = cells[cells.obs["time"] != 0].copy()  # Deng's time 0 is adult liver and fibroblasts
    assert cs.suggest_names(cs.trace(cells, time="time", resamples=1)).is_empty()


def test_the_command_needs_no_model_and_no_keras(data, tmp_path):
    code = (
        "import sys; from cellstory.cli import app; "
        "app(sys.argv[1:], standalone_mode=False); "
        "print(sorted({'keras', 'jax', 'scanpy', 'sklearn'} & set(sys.modules)))"
    )
    arguments = ["predict", data / "types/zeisel2018_brain.h5ad", "--tissue", "brain"]
    run = [sys.executable, "-c", code, *arguments]
    said = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert said.endswith("[]\n")
    labels = pl.read_csv(tmp_path / "calls.csv")["label"]
    assert labels.str.ends_with("neuron").sum() == pytest.approx(1_054, rel=0.02)


def test_the_command_refuses_a_result_given_as_a_model(data, tmp_path, capsys):
    cs.pretrained("human", "blood").predict(cs.datasets.pbmc()).save(tmp_path / "calls.cellstory")
    model = ["--model", str(tmp_path / "calls.cellstory"), "--out", str(tmp_path / "calls.csv")]
    with pytest.raises(SystemExit):
        main(["predict", str(data / "types/zanini2018_pbmc.h5ad"), *model])
    assert "not a model" in capsys.readouterr().err
