"""A count table and its metadata, as people and spreadsheets save them."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import cellstory as cs
from cellstory.io import delimited, text_values

GENES, CELLS = ["ACTB", "GATA3", "NANOG", "SOX2"], ["a-1", "b-1", "c-1"]
VALUES = np.array([[1200.5, 0, 3], [0, 0, 10.25], [7, 20, 0], [0, 1, 2]])
COUNTS = "gene,a-1,b-1,c-1\nACTB,1200.5,0,3\nGATA3,0,0,10.25\nNANOG,7,20,0\nSOX2,0,1,2\n"
METADATA = "cell,day,donor\na-1,5.25,Zoë\nb-1,10,José\nc-1,10,Zoë\n"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


quoted = each_line(lambda line: '"' + line.replace(",", '","') + '"')
SAVED = {
    "clean": str,
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "  "),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: quoted(text).replace(".", ","),
    "quotes": quoted,
    "space after commas": lambda text: text.replace(",", ", "),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.strip,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n"),
    "title rows": lambda text: "Table S1,,\nExported from the lab's sheet\n\n" + text,
    "comments": lambda text: "# made by a script, version 2, today, here\n" + text,
    "excel's hint": lambda text: "sep=,\n" + text,
    "padded": each_line(lambda line: f",{line},,"),
    "short header": lambda text: text.partition(",")[2],
    "write.table": lambda text: quoted(text).partition(",")[2].replace(",", " "),
    "empty corner": lambda text: "," + text.partition(",")[2],
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="counts.csv"):
        content = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
        return tmp_path / name

    return write


def assert_clean(cells):
    assert (cells.obs_names.tolist(), cells.var_names.tolist()) == (CELLS, GENES)
    np.testing.assert_array_equal(cells.X.toarray(), VALUES.T)


@pytest.mark.parametrize("ending", ["csv", "txt.gz"])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_as_the_clean_one(save, form, ending):
    counts, metadata = SAVED[form](COUNTS), SAVED[form](METADATA)
    cells = cs.read(save(counts, f"counts.{ending}"), save(metadata, f"cells.{ending}"))
    assert_clean(cells)
    assert cells.obs.to_dict("list") == {"day": [5.25, 10, 10], "donor": ["Zoë", "José", "Zoë"]}


TABLE = pd.DataFrame(VALUES, index=pd.Index(GENES, name="gene"), columns=CELLS)
LAID_OUT = {
    "genes in columns": TABLE.T.to_csv(),
    "row numbers": TABLE.reset_index().to_csv(),
    "names last": TABLE.assign(gene=GENES).to_csv(index=False),
    "notes column": TABLE.assign(notes="checked, twice").to_csv(),
    "featureCounts": TABLE.assign(Strand="+", Length=900)[["Strand", "Length", *CELLS]].to_csv(),
    "totals": COUNTS + "Total,1207.5,21,15.25\n",
    "totals first": COUNTS.replace("ACTB", "Sum,1207.5,21,15.25\nACTB"),
    "averages": TABLE.assign(Average=TABLE.mean(axis=1)).to_csv(),
    "groups above the names": "group,E3,E3,E4\n" + COUNTS,
    "spike-ins": COUNTS + "ERCC-00002,5,5,5\n",
    "thousands": COUNTS.replace("1200.5", '"1,200.5"'),
    "German thousands": SAVED["decimal commas"](COUNTS).replace("1200", "1.200"),
    "French thousands": SAVED["decimal commas"](COUNTS).replace("1200", "1\N{NO-BREAK SPACE}200"),
}


@pytest.mark.parametrize("form", LAID_OUT)
def test_layouts_read_as_the_clean_one(save, form):
    assert_clean(cs.read(save(LAID_OUT[form])))


@pytest.mark.parametrize("transposed", [False, True])
def test_descriptions_of_cells_are_no_genes(save, transposed):
    described = {"collection_day": [3, 3, 5], "plate": ["p1", "p2", "p1"], "nCount_RNA": [7, 8, 9]}
    table = pd.concat([pd.DataFrame(described, index=CELLS), TABLE.T], axis=1)
    cells = cs.read(save((table.T if transposed else table).to_csv()))
    assert_clean(cells)
    assert cells.obs.to_dict("list") == described


@pytest.mark.parametrize(
    "name", ["Time (h)", "days_post_infection", "leiden", "RNA_snn_res.0.5", "UMAP_1", "S.Score"]
)
def test_numbers_that_describe_cells_are_no_genes_and_are_noted(save, name):
    cells = cs.read(
        save(TABLE.T.assign(**{name: [3, 3, 5], "Total": 9})[[name, *GENES, "Total"]].to_csv())
    )
    assert_clean(cells)
    assert cells.obs.to_dict("list") == {name: [3, 3, 5]}
    described, totals = cells.uns["cellstory_notes"]
    assert name in described
    assert "left out: Total" in totals


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("names", [["total_a1", "total_a2", "c"], ["total_a", "pct_b", "Mean"]])
def test_cells_named_like_totals_are_dropped_only_if_they_are_the_sums(save, names, transposed):
    table = TABLE.set_axis(names, axis=1)
    summed = table.assign(total_rna=table.sum(axis=1)) if "c" in names else table
    for given_table in (table, summed.rename(columns={"total_rna": "Total"})):
        cells = cs.read(save((given_table.T if transposed else given_table).to_csv()))
        assert cells.obs_names.tolist() == names
        np.testing.assert_array_equal(cells.X.toarray(), VALUES.T)
    table = TABLE.assign(total_rna=TABLE.sum(axis=1), mean_rna=TABLE.mean(axis=1).round(1))
    assert_clean(cs.read(save((table.T if transposed else table).to_csv())))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", ["t", "E", "T", "dpc", "series", "total_signal"])
def test_a_column_of_times_is_no_gene_whatever_its_name(save, name, transposed):
    table = pd.DataFrame(np.random.default_rng(0).poisson(2, (12, 4)), columns=GENES)
    table.insert(0, name, np.repeat([0, 4.5, 6], 4))
    table = table.rename(index="cell{}".format)
    cells = cs.read(save((table.T if transposed else table).to_csv()))
    assert cells.var_names.tolist() == GENES
    assert cells.obs[name].tolist() == table[name].tolist()


def test_brachyury_at_the_edge_is_a_gene(save):
    assert cs.read(save(TABLE.T.assign(T=[5, 80, 0]).to_csv())).var_names[-1] == "T"


def test_numbers_before_a_column_of_labels_are_no_genes(save):
    table = pd.DataFrame(np.eye(3, 40), CELLS).add_prefix("gene")
    table.insert(0, "gate", ["high", "low", "low"])
    table.insert(0, "FSC-A", [2e5, 3e5, 1e5])
    cells = cs.read(save(table.to_csv()))
    assert (cells.n_vars, list(cells.obs)) == (40, ["FSC-A", "gate"])


def test_times_in_the_place_of_names_stay_a_column(save):
    cells = cs.read(save("day,ACTB,SOX2\n3,1,2\n3,0,4\n5,6,0\n"))
    assert (cells.obs["day"].tolist(), cells.n_vars) == ([3, 3, 5], 2)


@given(
    arrays(int, (7, 5), elements=st.sampled_from([0, 0, 0, 1, 10, 100, 205])), st.integers(1, 60)
)
def test_any_counts_come_back_in_batches_of_any_size(tmp_path_factory, values, batch):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    pd.DataFrame(values, [f"r{n}" for n in range(7)], list("vwxyz")).to_csv(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_values, "_BATCH", batch)
        np.testing.assert_array_equal(cs.read(path, genes="columns").X.toarray(), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COUNTS.replace(",20,", ",NA,"), "line 4 has 'NA' for NANOG in column b-1"),
        (COUNTS.replace(",20,", ",,"), "line 4 has 'nothing' for NANOG in column b-1"),
        (COUNTS.replace(",20,", ",inf,"), "line 4 has 'inf'"),
        (COUNTS.replace(",20,", ",20 reads,"), "line 4 has '20 reads'"),
        (COUNTS.replace(",20,", ","), "line 4 .* 3 fields where the header has 4"),
        ("gene;a;b\nACTB;1,200;3\nSOX2;0;5\n", "1,200 may be a number above a thousand"),
        ("gene;a;b\nACTB;1.200;3\nSOX2;0;5\n", "1.200 may be a number above a thousand"),
        ("ACTB,0,0,1\nSOX2,1,2,3\nNANOG,1,1,1\n", "Add a header"),
        ("ACTB,SOX2\n0,1\n0,2\n1,0\n0,5\n", "first column, ACTB, holds values"),
        ("ACTB,SOX2\n8.87,1\n7.1,2\n9.3,0\n", "first column, ACTB, holds values"),
        ("ACTB,SOX2\n88,1\n71,2\n88,0\n9,1\n", "first column, ACTB, holds values"),
        (COUNTS.replace(",20,", ",2 0,"), "line 4 has '2 0'"),
        ("gene,a,b\nACTB,1,2,3\nSOX2,0,0,4\n", "column 4 has values but no name"),
        ("gene,a,b\nACTB,ND,ND\nSOX2,-,4\nCD4,1,1\n", "line 2 has 'ND' for ACTB"),
        ("gene,cell,n\nACTB,a,1\nACTB,b,2\nSOX2,a,3\nSOX2,b,1\n", "a value per line"),
        ("gene,a,b\n", "single line"),
        ("<html>\n<p>Not found</p>\n</html>\n", "line 3 .*</html>"),
        (METADATA.replace("5.25", "E5").replace("10", "E6"), "no table of numbers"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(save, text, message):
    with pytest.raises(cs.InputError, match=rf"counts\.csv: .*({message})"):
        cs.read(save(text))


def test_orientation_comes_from_the_metadata_or_the_option(save):
    path = save(",a-1,b-1,c-1\nunc-1,1,2,3\nlin-4,4,5,6\n")
    with pytest.raises(cs.InputError, match='genes="rows" or genes="columns"'):
        cs.read(path)
    assert cs.read(path, genes="columns").shape == (2, 3)
    assert cs.read(path, save(METADATA, "cells.csv")).shape == (3, 2)


@pytest.mark.parametrize(
    "metadata",
    [
        "cell,day\nz-1,9\nc-1,3\na-1,1\nb-1,2\n",
        "day,cell\n1,a-1\n2,b-1\n3,c-1\n3,c-1\n",
        "day\na.1,1\nb.1,2\nc.1,3\n".replace("day", ",day"),
        pd.DataFrame({"day": [3, 2, 1]}, index=CELLS[::-1]),
        pd.DataFrame({"cell": CELLS, "day": [1, 2, 3]}, index=[4, 9, 2]),
        pd.DataFrame({"cell": CELLS, "day": [1, 2, 3]}).set_index("day"),
        pl.DataFrame({"cell": CELLS, "day": [1, 2, 3]}),
    ],
)
def test_metadata_is_joined_by_name(save, metadata):
    given_as = save(metadata, "cells.csv") if isinstance(metadata, str) else metadata
    assert cs.read(save(COUNTS), given_as).obs.to_dict("list") == {"day": [1, 2, 3]}


@pytest.mark.parametrize(
    "metadata",
    [
        "cell,day,\na-1,1,redo\nb-1,2,fine\nc-1,3,fine\n",
        "Plate 4,by me,today\ncell,day,x,y\na-1,1,0,0\nb-1,2,0,0\nc-1,3,0,0\n",
        "Sample,,Measured\ncell,day,x\na-1,1,0\nb-1,2,0\nc-1,3,0\n",
        "cell,day\na-1,a,1\nb-1,b,2\nc-1,c,3\n",
    ],
)
def test_a_short_first_line_shifts_no_column(save, metadata):
    assert cs.read(save(COUNTS), save(metadata, "cells.csv")).obs["day"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "cells",
    [
        ["HSC_1", "PC_1", "PC_2"],
        ["Week_A", "Leiden_1", "wild_type"],
        ["day_a", "day_b", "control_group"],
    ],
    ids=str,
)
def test_cells_named_almost_like_descriptions_are_cells(save, cells):
    read = cs.read(save(TABLE.set_axis(cells, axis=1).to_csv()), genes="rows")
    assert read.obs_names.tolist() == cells


def test_principal_components_are_no_genes(save):
    assert_clean(cs.read(save(TABLE.T.assign(PC_1=[0.5, -2.5, 2]).to_csv())))


@pytest.mark.parametrize(
    ("text", "genes", "shape"),
    [
        ("Feature,a,b\n60,1,2\n60,3,4\n2597,5,6\n6657,0,1\n", "rows", (2, 4)),
        ("X,ACTB,SOX2\n16.1,1,2\n16.2,3,4\n32.1,5,6\n", "columns", (3, 2)),
    ],
)
def test_numbers_under_a_heading_of_names_are_names(save, text, genes, shape):
    assert cs.read(save(text), genes=genes).shape == shape


@pytest.mark.parametrize("first", [0, 1])
def test_cells_and_rows_numbered_from_different_starts_are_refused(save, first):
    counts = save(f"gene,{first},{first + 1},{first + 2}\nActb,1,2,3\nGapdh,4,5,6\n")
    metadata = pd.DataFrame({"cell": np.arange(3) + 1 - first, "day": ["E3", "E4", "E5"]})
    with pytest.raises(cs.InputError, match="one is numbered from 0 and the other from 1"):
        cs.read(counts, metadata, genes="rows")


def test_cells_without_a_row_are_counted_and_stay(save):
    with pytest.warns(UserWarning, match="1 of 3 cells have no row in the metadata: b-1"):
        cells = cs.read(save(COUNTS), save("cell,day\na-1,E3\nc-1,E4\n", "cells.csv"))
    assert cells.obs["day"].isna().tolist() == [False, True, False]
    assert cells.uns["cellstory_notes"] == ["1 of 3 cells have no row in the metadata."]


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ("cell,day\nx,1\ny,2\n", "None of the 3 cells has a row"),
        ("cell,day\na-1,1\na-1,2\nb-1,1\nc-1,1\n", r"different rows for the same cell name \(a-1"),
        ("cell,day\na-1,1\nb-1,2,5\nc-1,1\n", "line 3 .* more fields"),
    ],
)
def test_unclear_metadata_is_refused(save, metadata, message):
    with pytest.raises(cs.InputError, match=message):
        cs.read(save(COUNTS), save(metadata, "cells.csv"))


@pytest.mark.parametrize("names", [["3.1", "3.10", "3.2"], ["1 2", "1 3", "2 1"]])
def test_names_that_look_like_numbers_stay_names(save, names):
    metadata = pd.DataFrame({"embryo": names}, CELLS).to_csv()
    assert cs.read(save(COUNTS), save(metadata, "cells.csv")).obs["embryo"].tolist() == names


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_is_read_wherever_it_stands_in_the_metadata(save, monkeypatch, encoding):
    counts, metadata = save(COUNTS), save(METADATA.encode(encoding), "cells.csv")
    for piece in (10, METADATA.index("ë") + 1):
        monkeypatch.setattr(delimited, "_PIECE", piece)
        assert cs.read(counts, metadata).obs["donor"].tolist() == ["Zoë", "José", "Zoë"]


def test_no_column_is_lost_to_another_of_its_name(save, tmp_path):
    cells = cs.read(save(COUNTS), save(METADATA, "cells.csv"))
    cells.write_h5ad(tmp_path / "cells.h5ad")
    given = pd.DataFrame({"day": [5.25, 10, 10], "donor": [*"xyz"], "time": [9, 9, 11]}, CELLS)
    joined = cs.read({tmp_path / "cells.h5ad": "E3"}, given)
    assert joined.obs.drop(columns="file").to_dict("list") == {
        "day": [5.25, 10, 10],
        "donor": ["x", "y", "z"],
        "donor_original": ["Zoë", "José", "Zoë"],
        "time": [9, 9, 11],
        "time_original": ["E3"] * 3,
    }
    assert "now 'time_original'" in joined.uns["cellstory_notes"][-1]


def test_a_file_per_time_point_is_joined(save, tmp_path):
    table = TABLE * 4
    early, late = save(table[:3].to_csv(), "early.csv"), save(table[:0:-1].to_csv(), "late.csv")
    cells = cs.read({early: "E3", late: "E10"})
    cs.read({early: 0, late: "2d"}).write_h5ad(tmp_path / "mixed.h5ad")
    assert cells.obs["time"].tolist() == ["E3"] * 3 + ["E10"] * 3
    assert cells.obs_names.is_unique
    assert "early" not in str(cells.uns)
    assert cells.var_names.tolist() == GENES
    expected = 4 * np.vstack([VALUES.T * [1, 1, 1, 0], VALUES.T * [0, 1, 1, 1]])
    np.testing.assert_array_equal(cells.X.toarray(), expected)
    cells.write_h5ad(tmp_path / "joined.h5ad")


def test_full_width_digits_are_numbers(tmp_path):
    three, ten = "\N{FULLWIDTH DIGIT THREE}", "\N{FULLWIDTH DIGIT ONE}0"
    counts, metadata = tmp_path / "counts.csv", tmp_path / "cells.csv"
    counts.write_text(COUNTS.replace(",3\n", f",{three}\n"), encoding="utf-8")
    metadata.write_text(METADATA.replace("b-1,10", f"b-1,{ten}"), encoding="utf-8")
    cells = cs.read(counts, metadata)
    np.testing.assert_array_equal(cells.X.toarray(), VALUES.T)
    assert cells.obs["day"].tolist() == [5.25, 10, 10]
