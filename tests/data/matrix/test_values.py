"""What a matrix holds, guessed or stated, and which of several matrices is used."""

import anndata
import dask.array
import numpy as np
import pytest
from scipy import sparse

import cellstory as cs
from cellstory.data.expression import expression


@pytest.fixture(scope="module")
def counts(real):
    return real("types/pbmc_kang")[::7, ::6].X.toarray().astype(np.float32)


@pytest.fixture(scope="module")
def qpcr(real):
    cells = real("time/bargaje2017")
    cells.X, cells.layers["expression"] = (
        sparse.csr_array(matrix).toarray() for matrix in (cells.X, cells.layers["expression"])
    )
    return cells


def read(matrix, **options):
    cells = matrix if isinstance(matrix, anndata.AnnData) else anndata.AnnData(matrix)
    return expression(cells, **options).current().read().toarray()


def logs(counts):
    return np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(3, None, 4)])
def test_raw_cycles_are_inverted_and_said_so(qpcr, rows):
    source = expression(qpcr[rows])
    np.testing.assert_allclose(source.read().toarray(), qpcr[rows].layers["expression"], atol=1e-5)
    assert source.state == "scaled"
    assert "inverted as 25 - Ct" in source.notes[0]


@pytest.mark.parametrize("never", [40, 999])
def test_cycles_are_inverted_whatever_marks_a_gene_that_is_off(qpcr, never):
    off = qpcr.X == 25
    values = read(np.where(off, never, qpcr.X))
    assert not values[off].any()
    assert np.corrcoef(values[~off], qpcr.X[~off])[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize("never", [0, np.nan])
def test_cycles_that_may_run_either_way_are_refused_until_stated(qpcr, never):
    cycles = np.where(qpcr.X == 25, never, qpcr.X)
    with pytest.raises(cs.InputError, match='values="ct"'):
        read(cycles)
    np.testing.assert_allclose(read(cycles, values="ct"), qpcr.layers["expression"], atol=0.02)


@pytest.mark.parametrize("base", [np.e, 2, 10])
def test_the_base_of_logged_tpm_is_found_after_genes_were_filtered(real, base):
    stored = sparse.csr_array(real("types/puram2017_tumour_stroma").X).toarray()  # log2
    values = read(stored / np.float32(np.log2(base)))
    np.testing.assert_allclose(values, np.exp2(stored) - 1, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["time/yan2013", "time/deng2014"])
@pytest.mark.parametrize("step", [2, 10])
def test_natural_logs_of_unequal_totals_are_given_no_other_base(real, name, step):
    rpkm = sparse.csr_array(real(name).X)[:, ::step].toarray()
    assert expression(anndata.AnnData(np.log1p(rpkm))).scale.base == np.e


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 3)])
def test_inverted_cycles_are_taken_for_logs_to_base_2(qpcr, rows):
    layer = qpcr.layers["expression"][rows]
    np.testing.assert_allclose(read(layer), 2**layer - 1, rtol=1e-4, atol=1e-6)


def test_stated_values_overrule_the_guess(qpcr):
    layer = qpcr.layers["expression"]
    for name, expected in [("log2", 2**layer - 1), ("log", np.expm1(layer)), ("scaled", layer)]:
        found = read(qpcr, layer="expression", values=name)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(read(qpcr, values="log2"), 2**layer - 1, rtol=1e-4, atol=1e-6)
    assert "as values= says" in expression(qpcr, values="log2").notes[0]


@pytest.mark.parametrize("values", ["log2", "ct", None])
def test_joined_files_still_hold_what_they_are_said_to(qpcr, tmp_path, values):
    cycles = np.where(qpcr.X == 25, 0 if values else 25, qpcr.X)
    matrix = qpcr.layers["expression"] if values == "log2" else cycles
    for name, rows in (("a", slice(900)), ("b", slice(900, None))):
        anndata.AnnData(matrix, var=qpcr.var)[rows].copy().write_h5ad(tmp_path / f"{name}.h5ad")
    cells = cs.read({tmp_path / "a.h5ad": 1, tmp_path / "b.h5ad": 2})
    np.testing.assert_allclose(read(cells, values=values), read(matrix, values=values), rtol=1e-4)


def test_stated_values_are_never_applied_to_a_matrix_of_another_kind(counts):
    cells = anndata.AnnData(np.log2(1 + counts), layers={"counts": counts})
    for name in ("log2", "counts"):
        np.testing.assert_allclose(read(cells, values=name), counts, rtol=1e-4)
    cells = anndata.AnnData(counts - counts.mean(axis=0), layers={"data": np.log2(1 + counts)})
    np.testing.assert_allclose(read(cells, values="log2"), counts, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "message"), [("tpm", "Choose from 'counts'"), ("log", "values="), ("ct", "no qPCR")]
)
def test_values_that_cannot_be_true_are_refused(counts, name, message):
    with pytest.raises(cs.InputError, match=message):
        read(counts * 3, values=name)


@pytest.mark.parametrize(
    ("log", "added", "name"),
    [(np.log2, 2, "log2"), (np.log, 0.1, "log"), (np.log10, 10, "log10"), (np.abs, 1, "counts")],
)
def test_a_pseudocount_is_removed(counts, log, added, name):
    for values in (None, name):
        np.testing.assert_allclose(read(log(counts + added), values=values), counts, rtol=1e-4)
    assert f"pseudocount of {added}" in expression(anndata.AnnData(log(counts + added))).notes[0]


def joined(counts, main, layout, first):
    parts = [anndata.AnnData(layout(part)) for part in (main[:first], main[first:])]
    parts[0].layers["counts"] = layout(counts[:first])
    return anndata.concat(parts, join="outer", index_unique="-")


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.array])
@pytest.mark.parametrize("first", [200, 399])
def test_a_layer_that_lacks_cells_is_not_preferred(counts, layout, first):
    cells = joined(counts, logs(counts), layout, first)
    np.testing.assert_array_equal(read(cells), read(logs(counts)))
    assert expression(cells[::-2, 5:]).layer == "X"
    assert expression(cells[:150, 5:]).layer == "counts"


def test_nor_is_it_on_disk_or_in_dask(counts, tmp_path):
    cells = joined(counts, logs(counts), np.array, 300)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    cells.layers["counts"] = dask.array.from_array(cells.layers["counts"], 20)
    for opened in (cells, cs.read(tmp_path / "cells.h5ad", backed=True)):
        assert expression(opened).notes[0].startswith("X holds log")


@pytest.mark.parametrize("layout", [sparse.csr_matrix, np.array])
def test_a_layer_that_lacks_cells_is_not_used_alone(counts, layout):
    cells = joined(counts, logs(counts) - logs(counts).mean(axis=0), layout, 200)
    assert expression(cells).state == "scaled"
    with pytest.raises(cs.InputError, match="no values for about 200 of 400 cells"):
        expression(cells, "counts")


def test_a_whole_layer_replaces_an_x_that_lacks_cells(counts):
    half = counts * (np.arange(len(counts)) < 200)[:, None]
    np.testing.assert_array_equal(read(anndata.AnnData(half, layers={"all": counts})), counts)
    with pytest.raises(cs.InputError, match="no values for about"):
        read(anndata.AnnData(half, layers={"rest": counts - half}))


def test_cells_that_truly_have_no_counts_do_not_disqualify_a_layer(counts):
    some = counts * (np.arange(len(counts)) >= 20)[:, None]
    cells = anndata.AnnData(some - some.mean(axis=0), layers={"counts": some})
    np.testing.assert_array_equal(read(cells), some)
