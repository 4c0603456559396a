import gzip
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import cellstory as cs
from cellstory.datasets import atlases, droplets, embryos
from cellstory.datasets.vocabulary import broad_type
from tests.datasets import layouts

GENES = ["Actb", "Gapdh", "Cd3e", "Sox2"]


def counts(cells, genes=GENES):
    values = np.random.default_rng(len(cells[0])).poisson(3, (len(genes), len(cells)))
    return pd.DataFrame(values, index=genes, columns=cells)


def assert_holds(cells, expected):
    """`expected` is genes by cells."""
    found = cells.to_df().loc[expected.columns, expected.index]
    np.testing.assert_allclose(found.T, expected, rtol=1e-6)


def test_the_embedded_embryos_switch_trophectoderm_genes_on():
    cells = cs.datasets.mouse_embryo_qpcr()
    assert cells.shape == (428, 48)
    sizes = cells.obs.groupby(["stage", "embryo"], observed=True).size().reset_index(name="cells")
    assert (sizes["cells"] <= sizes["stage"]).all()
    by_stage = cells.to_df().groupby(cells.obs["stage"])["Krt8"].mean()
    assert by_stage[64] > by_stage[2] + 3


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_embedded_blood_cells_are_scanpys():
    import scanpy

    ours, theirs = cs.datasets.pbmc(), scanpy.datasets.pbmc68k_reduced()
    normalised = np.log1p(ours.X.toarray() / theirs.obs["n_counts"].to_numpy()[:, None] * 1e4)
    np.testing.assert_allclose(normalised, theirs.raw.X.toarray(), atol=1e-3)
    assert list(ours.obs["cell_type"]) == list(theirs.obs["bulk_labels"])


def test_human_embryo_from_the_published_files(data, real, cache):
    shutil.copytree(data / "downloads", cache, dirs_exist_ok=True, copy_function=shutil.copyfile)
    cells, expected = cs.datasets.human_embryo(), real("time/petropoulos2016")
    assert_holds(cells, expected.to_df().T)
    for column in ("day", "embryo", "lineage", "te_subpopulation"):
        assert list(cells.obs[column]) == list(expected.obs[column])


def test_mouse_embryo(cache):
    values = counts(["EB_2", "blastocyst_1", "EB_1"], [*GENES, "ERCC-00002"]) / 8
    values.to_csv(cache / embryos.MOUSE_VALUES.name, sep="\t", index_label="Gene")
    series = [
        ["!Series_title", '"Mouse embryos"'],
        ["!Sample_title", *(f'"Mouse embryo cell {n}"' for n in ("EB_1", "EB_2", "blastocyst_1"))],
        ["!Sample_characteristics_ch1", '"strain: B6"', '"age: embryonic day 6.5"', '"strain: B6"'],
        [
            "!Sample_characteristics_ch1",
            '"age: embryonic day 5.25"',
            '""',
            '"age: embryonic day 4"',
        ],
    ]
    text = "\n".join("\t".join(row) for row in series)
    (cache / embryos.MOUSE_SERIES.name).write_bytes(gzip.compress(text.encode()))
    cells = cs.datasets.mouse_embryo()
    assert cells.obs["day"].to_dict() == {"EB_2": "E6.5", "EB_1": "E5.25"}
    assert list(cells.var_names) == GENES
    assert_holds(cells, values.loc[GENES, ["EB_2", "EB_1"]])


def test_zebrafish_embryo(cache):
    names, samples = [], {}
    for hour, address in embryos.ZEBRAFISH_SAMPLES.items():
        stem = address.rpartition("/")[2]
        samples[hour] = counts([f"h{hour}_{letter}" for letter in "abc"], ["sox2", "ta", "myl1"])
        samples[hour].to_csv(cache / f"{stem}.csv.gz", index_label="Row")
        (cache / f"{stem}_clustID.txt.gz").write_bytes(gzip.compress(b"2\nNaN\n1\n"))
        names += [(hour, 1, f"{hour:02}hpf-epiblast"), (hour, 2, f"{hour:02}hpf-EVL")]
    table = pd.DataFrame(names, columns=["TimePoint(hpf)", "ClusterID", "ClusterName"])
    table.to_csv(cache / embryos.ZEBRAFISH_NAMES.name, index=False)
    cells = cs.datasets.zebrafish_embryo()
    assert_holds(cells, pd.concat(samples.values(), axis=1))
    assert list(cells.obs.loc["h6_a"]) == ["6hpf", "06hpf-EVL"]
    assert list(cells.obs.loc["h24_c"]) == ["24hpf", "24hpf-epiblast"]
    assert cells.obs["cluster"].isna().sum() == 7
    assert (cache / "GSM3067195_24hpf.csv.gz").exists()

    (cache / "GSM3067189_04hpf_clustID.txt.gz").write_bytes(gzip.compress(b"1\n"))
    with pytest.raises(cs.InputError, match="1 clusters for 3 cells"):
        cs.datasets.zebrafish_embryo()


@pytest.fixture
def small_atlas(cache):
    batches = {
        "Lung1": counts(["Lung_1.AA", "Lung_1.AC", "Lung_1.AG", "Lung_1.AT"]),
        "NeontalBrain1": counts(["NeontalBrain_1.AA"], ["Sox2", "Fabp7", "Actb"]),
        "FetalFemaleGonad": counts(["Female(fetal)Gonad_1.CC"]),
    }
    annotations = {
        "Lung_1.AT": "T Cell_Cd8b1 high(Lung)",
        "Lung_1.AA": "Dividing T cells(Lung)",
        "Lung_1.AC": "Dividing cells(Lung)",
        "NeonatalBrain_1.AA": "Radial glia_Fabp7 high(Neonatal-Brain)",
        "FetalFemaleGonad_1.CC": "Sertoli cell_Amh high(Female-Gonad)",
    }
    layouts.write_mouse_cell_atlas(cache, batches, annotations)
    return batches


def test_mouse_cell_atlas_joins_batches_whatever_their_genes_and_spelling(small_atlas):
    cells = cs.datasets.mouse_cell_atlas()
    assert cells.obs["broad_type"].astype(object).fillna("").to_dict() == {
        "FetalFemaleGonad_1.CC": "Sertoli cell",
        "Lung_1.AA": "T cell",
        "Lung_1.AC": "",
        "Lung_1.AT": "T cell",
        "NeonatalBrain_1.AA": "Radial glia",
    }
    assert_holds(cells, small_atlas["Lung1"].drop(columns="Lung_1.AG"))
    brain = cells.to_df().loc["NeonatalBrain_1.AA"]
    assert brain["Fabp7"] == small_atlas["NeontalBrain1"].loc["Fabp7"].item()
    assert brain["Cd3e"] == 0


def test_part_of_an_atlas(small_atlas):
    cells = cs.datasets.mouse_cell_atlas(["Lung"], cells_per_type=1)
    assert list(cells.obs["tissue"].unique()) == ["Lung"]
    assert (cells.obs["broad_type"] == "T cell").sum() == 1
    with pytest.raises(cs.InputError, match=r"no tissue lung.*Lung"):
        cs.datasets.mouse_cell_atlas("lung")


def test_a_page_saved_in_place_of_an_archive_is_refused(small_atlas, cache):
    (cache / atlases.MCA_COUNTS.name).write_text("<html>Are you a robot?</html>")
    with pytest.raises(cs.InputError, match=r"dge.zip does not have.*Delete the file"):
        cs.datasets.mouse_cell_atlas()


def test_tabula_muris_keeps_annotated_droplets(cache):
    spleen, lung = counts(["AAAC", "AAAG"]), counts(["AAAC", "CCCCC", "GGGG"])
    with zipfile.ZipFile(cache / atlases.TABULA_COUNTS.name, "w") as archive:
        for folder, values in {"Spleen-10X_P4_7": spleen, "Lung-10X_P8_12": lung}.items():
            for name, content in layouts.tenx_files(values).items():
                archive.writestr(f"droplet/{folder}/{name}", content)
    (cache / atlases.TABULA_CELLS.name).write_text(
        "cell,cell_ontology_class,channel,free_annotation,mouse.id,tissue\n"
        "10X_P4_7_AAAC,B cell,10X_P4_7,,3-M-8,Spleen\n"
        "10X_P4_7_AAAG,,10X_P4_7,,3-M-8,Spleen\n"
        '10X_P8_12_GGGG,"type II pneumocyte",10X_P8_12,,3-F-56,Lung\n'
    )
    cells = cs.datasets.tabula_muris()
    types = {"10X_P8_12_GGGG": "Alveolar cell", "10X_P4_7_AAAC": "B cell"}
    assert cells.obs["broad_type"].to_dict() == types
    assert_holds(cells, lung[["GGGG"]].add_prefix("10X_P8_12_"))


def test_sorted_blood_cells_are_sampled_and_named_by_their_file(cache):
    # Every real 10x reference repeats some symbols.
    values = counts(["AAAC", "AAAG", "AAAT"], ["ACTB", "CD3E", "RP11", "RP11"])
    for name in droplets.SORTED_TYPES:
        layouts.write_tenx(cache, name, values)
    np.testing.assert_array_equal(cs.datasets.tenx("cd34").X.toarray().T, values)
    cells = cs.datasets.sorted_pbmc(cells_per_type=2)
    assert cells.shape == (20, 3)
    assert cells.obs_names.is_unique
    assert set(cells.obs["cell_type"].value_counts()) == {2}
    assert cells.obs_names[cells.obs["cell_type"] == "CD56+ NK"].str.startswith("cd56_nk").all()


def test_cord_blood_leaves_out_the_mouse_cells(cache):
    table = pd.DataFrame(
        {"human": [50, 45, 1], "mouse": [1, 0, 90], "doublet": [30, 20, 50]},
        index=["HUMAN_ACTB", "HUMAN_CD3E", "MOUSE_Actb"],
    )
    table.to_csv(cache / droplets.CORD_BLOOD.name)
    assert cs.datasets.cord_blood().to_df().to_dict("index") == {"human": {"ACTB": 50, "CD3E": 45}}


def test_load_takes_a_name_or_a_path(tmp_path):
    cs.datasets.load("pbmc")[:5].write_h5ad(tmp_path / "mine.h5ad")
    assert cs.datasets.load(str(tmp_path / "mine.h5ad")).n_obs == 5
    for wrong in ("pbmcs", "", None):
        with pytest.raises(cs.InputError, match="The data sets are mouse_embryo_qpcr, pbmc"):
            cs.datasets.load(wrong)


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("Marginal zone B cell(Spleen)", "B cell"),
        ("type B pancreatic cell", "Endocrine cell"),
        ("club cell", "Epithelial cell"),
        ("Pit cell_Krt20 high", "Epithelial cell"),
        ("Mast cell_Mcpt8 high(Fetal-liver)", "Mast cell or basophil"),
        ("Tuft cell", "Epithelial cell"),
        ("abT cell(Thymus)", "T cell"),
        ("t_cell", "T cell"),
        ("natural killer cell", "NK cell"),
        ("Alveolar macrophage_Ear2 high(Lung)", "Monocyte or macrophage"),
        ("Stromal cell_Acta2 high(Lung)", "Stromal cell"),
        ("endothelial cell of hepatic sinusoid", "Endothelial cell"),
        ("unknown", None),
    ],
)
def test_broad_types(annotation, expected):
    assert broad_type(annotation) == expected


def test_translation_is_stable_and_leaves_its_input():
    for name in cs.datasets.atlas_types()["type"].drop_nulls():
        assert broad_type(name) == name
    cells = cs.datasets.pbmc()
    translated = cs.datasets.with_broad_types(cells)
    assert "broad_type" not in cells.obs
    assert translated.obs["broad_type"].value_counts()["T cell"] == 68 + 54 + 43 + 19 + 8


def test_an_annotation_that_is_only_a_tissue_has_no_broad_type():
    assert broad_type("(Lung)") is None
