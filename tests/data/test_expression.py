import tracemalloc

import anndata
import dask.array
import h5py
import numpy as np
import pytest
import scanpy
from scipy import sparse

import cellstory as cs
from cellstory.data.expression import expression, log_normalise
from cellstory.data.matrix import stores


@pytest.fixture(scope="module")
def counts(real):
    cells = real("types/pbmc_kang")[::14, ::4].copy()
    cells.X = cells.X.astype(np.float32)
    return cells


def like(cells, values, **parts):
    return anndata.AnnData(values, obs=cells.obs.copy(), var=cells.var.copy(), **parts)


def shown(cells, **options):
    source = expression(cells, **options)
    blocks = source.map(lambda block: log_normalise(block).toarray(), what="Reading")
    return np.concatenate(blocks)


def per(values, total):
    return values / values.sum(axis=1, keepdims=True) * total


def with_zeros(values):
    matrix = sparse.csr_matrix(values + 1)
    matrix.data -= 1
    return matrix


FORMS = {
    "integers": ("counts", lambda x: x.astype(np.uint16)),
    "csc": ("counts", sparse.csc_matrix),
    "explicit zeros": ("counts", with_zeros),
    "dask": ("counts", lambda x: dask.array.from_array(x, (70, 1000))),
    "sparse dask": ("counts", lambda x: dask.array.from_array(x, 90).map_blocks(sparse.csr_matrix)),
    "cpm": ("normalised", lambda x: per(x, 1e6)),
    "fractions": ("normalised", lambda x: per(x, 1)),
    "log counts": ("log", np.log1p),
    "log cp10k": ("log", lambda x: np.log1p(per(x, 1e4))),
    "log2 cp10k": ("log", lambda x: np.log2(1 + per(x, 1e4))),
    "log2 cpm": ("log", lambda x: np.log2(1 + per(x, 1e6))),
    "log10 cpm": ("log", lambda x: np.log10(1 + per(x, 1e6))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_scanpys_log_values(counts, form, monkeypatch):
    monkeypatch.setattr(stores, "BLOCK_VALUES", 20_000)
    expected = counts.copy()
    scanpy.pp.normalize_total(expected, target_sum=1e4)
    scanpy.pp.log1p(expected)
    state, make = FORMS[form]
    cells = like(counts, make(counts.X.toarray()))
    assert expression(cells).state == state
    np.testing.assert_allclose(shown(cells), expected.X.toarray(), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("time/guo2010", "scaled"),
        ("time/yan2013", "normalised"),
        ("time/deng2014", "normalised"),
        ("time/chu2016", "log"),
        ("types/endocrinogenesis", "log"),
    ],
)
def test_published_matrices_are_recognised(real, name, state):
    assert expression(real(name)).state == state


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("place", ["raw", "layer"])
def test_the_unscaled_matrix_is_found_and_named(counts, place, centred):
    cells = like(counts, counts.X.toarray())
    if place == "layer":
        cells.layers["umi"] = cells.X.copy()
    scanpy.pp.log1p(cells)
    if place == "raw":
        cells.raw = cells.copy()
    scanpy.pp.scale(cells, zero_center=centred)
    np.testing.assert_allclose(shown(cells), shown(counts), atol=1e-4)
    assert "X is scaled, so" in expression(cells).notes[0]
    assert expression(cells, layer="X").state == "scaled"
    with pytest.raises(cs.InputError, match="Choose from X, "):
        expression(cells, layer="typo")


def test_counts_are_preferred_to_logs_that_were_corrected(counts):
    corrected = np.log1p(np.minimum(counts.X.toarray(), 3))
    cells = like(counts, corrected, layers={"unspliced": corrected > 0, "counts": counts.X})
    np.testing.assert_array_equal(shown(cells), shown(counts))
    assert "so layer 'counts' was used" in expression(cells).notes[0]
    assert expression(cells, layer="X").state == "log"


@pytest.mark.parametrize("base", [np.e, 2])
def test_logs_of_rpkm_are_undone_though_nothing_is_whole(real, base):
    cells = real("time/deng2014")
    rpkm = expression(cells).read().toarray().clip(max=20_000)
    logged = anndata.AnnData(np.log1p(rpkm) / np.log(base))
    np.testing.assert_allclose(expression(logged).read().toarray(), rpkm, rtol=1e-4)


def test_the_base_that_scanpy_recorded_is_used_and_a_guess_is_called_one(real):
    rpkm = expression(real("time/deng2014")).read().toarray()[:, ::12].clip(max=2_000) / 10
    cells = anndata.AnnData(rpkm.copy())
    scanpy.pp.log1p(cells, base=2)
    np.testing.assert_allclose(expression(cells).current().read().toarray(), rpkm, rtol=1e-4)
    assert "taken for natural logs" in expression(anndata.AnnData(cells.X)).notes[0]


def test_small_counts_less_simulated_ambient_rna_are_not_unlogged(counts):
    values = np.minimum(counts.X.toarray(), 24)
    values *= np.random.default_rng(0).uniform(0.9, 1, values.shape).astype(np.float32)
    np.testing.assert_array_equal(expression(like(counts, values)).read().toarray(), values)


def test_noisy_logs_of_cells_full_of_insulin_are_still_logs(real):
    logs = expression(real("types/baron_mouse")).read().copy()
    logs.data = np.log2(1 + logs.data) * np.random.default_rng(0).uniform(0.95, 1.05, logs.nnz)
    assert expression(anndata.AnnData(logs)).state == "log"


def test_logs_of_the_most_variable_genes_are_not_taken_for_scaled(real):
    logs = log_normalise(expression(real("types/zeisel2018_brain")[:400]).read()).toarray()
    assert expression(anndata.AnnData(logs[:, np.argsort(-logs.var(axis=0))[:500]])).state == "log"


@pytest.mark.parametrize("highest", [None, 10])
def test_uncentred_scaling_is_recognised_without_scanpys_columns(counts, highest):
    cells = like(counts, np.log1p(per(counts.X.toarray(), 1e4)))
    scanpy.pp.scale(cells, zero_center=False, max_value=highest)
    assert expression(like(counts, cells.X)).state == "scaled"


def test_chosen_rows_of_a_dask_matrix_are_its_blocks():
    values = np.arange(1, 121, dtype=np.float32).reshape(40, 3)
    rows = np.arange(35, 10, -2)
    source = expression(anndata.AnnData(dask.array.from_array(values, (10, 3))), rows=rows)
    blocks = source.map(lambda block: block.toarray(), what="Reading")
    assert all(len(block) for block in blocks)
    np.testing.assert_array_equal(np.vstack(blocks), values[rows])


def test_rows_of_a_file_with_wide_row_starts_are_read_without_a_copy_of_the_matrix():
    matrix = sparse.random(4000, 1000, 0.25, "csr", np.float32, rng=0)
    matrix.indptr = matrix.indptr.astype(np.int64)
    tracemalloc.start()
    rows = stores.Store(matrix).read(np.array([3, 3000]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.indices.nbytes / 10
    np.testing.assert_array_equal(rows.toarray(), matrix[[3, 3000]].toarray())


def test_a_lazily_read_file_reads_alike(counts, tmp_path):
    counts.write_h5ad(tmp_path / "cells.h5ad")
    lazy = anndata.experimental.read_lazy(tmp_path / "cells.h5ad")
    np.testing.assert_array_equal(shown(lazy), shown(counts))
    assert expression(lazy).obs["cell_type"].tolist() == counts.obs["cell_type"].tolist()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_is_refused_with_its_cell_and_gene(counts, value):
    cells = like(counts, counts.X.toarray())
    cells.X[17, 40] = value
    with pytest.raises(cs.InputError, match=f"{cells.obs_names[17]} .* {cells.var_names[40]}"):
        shown(cells)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize("block_values", [20_000, stores.BLOCK_VALUES])
@pytest.mark.parametrize("index", ["one too high", 20_000_000, -5])
def test_an_index_outside_the_matrix_is_refused(
    counts, layout, backed, block_values, index, tmp_path, monkeypatch
):
    monkeypatch.setattr(stores, "BLOCK_VALUES", block_values)
    like(counts, layout(counts.X)).write_h5ad(tmp_path / "cells.h5ad")
    size = counts.shape[layout is sparse.csr_matrix]
    with h5py.File(tmp_path / "cells.h5ad", "a") as file:
        file["X/indices"][-1] = size if index == "one too high" else index
    with pytest.raises(cs.InputError, match="damaged"):
        shown(cs.read(tmp_path / "cells.h5ad", backed=backed))


@pytest.mark.parametrize(("row", "start"), [(7, 2_000_000_000), (0, -2_000_000), (0, 5)])
def test_rows_that_start_in_the_wrong_place_are_refused(counts, row, start, tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "BLOCK_VALUES", 20_000)
    cells = like(counts, counts.X.copy())
    cells.X.indptr[row] = start
    cells.write_h5ad(tmp_path / "cells.h5ad")
    for opened in (cells, cs.read(tmp_path / "cells.h5ad", backed=True)):
        with pytest.raises(cs.InputError, match="damaged"):
            expression(opened)


def test_a_damaged_layer_is_refused_before_spike_ins_are_cut_from_it(counts, tmp_path):
    cells = like(counts, counts.X, layers={"counts": counts.X.copy()})
    cells.var_names = ["ERCC-00002", *counts.var_names[1:]]
    cells.layers["counts"].indices[-1] = 2_000_000_000
    cells.write_h5ad(tmp_path / "cells.h5ad")
    with pytest.raises(cs.InputError, match="damaged"):
        cs.read(tmp_path / "cells.h5ad")


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("kind", [">i4", ">i8", "i8", "u4", "u8"])
def test_indices_of_other_integer_types_read_alike(counts, layout, kind, tmp_path, monkeypatch):
    like(counts, layout(counts.X)).write_h5ad(tmp_path / "cells.h5ad")
    with h5py.File(tmp_path / "cells.h5ad", "a") as file:
        for name in ("X/indices", "X/indptr"):
            file[name] = file.pop(name)[:].astype(kind)
    for backed, block_values in [(False, 10**6), (True, 10**6), (True, 20_000)]:
        monkeypatch.setattr(stores, "BLOCK_VALUES", block_values)
        cells = cs.read(tmp_path / "cells.h5ad", backed=backed)
        np.testing.assert_array_equal(shown(cells), shown(counts))
        np.testing.assert_array_equal(shown(cells[::3]), shown(counts)[::3])


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_unsigned_indices_in_memory_read_alike(counts, layout):
    cells = like(counts, layout(counts.X.copy()))
    cells.X.indices, cells.X.indptr = cells.X.indices.astype("u8"), cells.X.indptr.astype("u8")
    np.testing.assert_array_equal(shown(cells), shown(counts))
    np.testing.assert_array_equal(shown(cells[::3]), shown(counts)[::3])


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("layer", ["X", "counts"])
def test_a_damaged_matrix_is_refused_through_a_view(counts, layout, part, layer):
    cells = like(counts, layout(counts.X.copy()), layers={"counts": layout(counts.X.copy())})
    getattr(cells.X if layer == "X" else cells.layers[layer], part)[5] = 2_000_000_000
    with pytest.raises(cs.InputError, match="damaged"):
        expression(cells[np.arange(100), np.arange(500)], layer)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_damaged_matrix_is_refused_before_dask_slices_it(counts, layout, tmp_path):
    like(counts, layout(counts.X)).write_h5ad(tmp_path / "cells.h5ad")
    with h5py.File(tmp_path / "cells.h5ad", "a") as file:
        file["X/indices"][5] = 2_000_000_000
    lazy = anndata.experimental.read_lazy(tmp_path / "cells.h5ad")
    for cells in (lazy, lazy[np.arange(100), np.arange(500)]):
        with pytest.raises(cs.InputError, match="damaged"):
            expression(cells)


def test_counts_joined_to_logs_are_refused(counts):
    values = counts.X.toarray()
    values[100:] = np.log1p(per(values[100:], 1e4))
    with pytest.raises(cs.InputError, match=r"Some cells hold counts .* and others log values"):
        expression(like(counts, values))


def test_repeated_genes_are_summed_and_the_input_is_unchanged(counts):
    halves = sparse.hstack([counts.X / 4, counts.X * 3 / 4], format="csr") * 4
    cells = anndata.AnnData(halves.copy())
    cells.var_names = [*counts.var_names] * 2
    np.testing.assert_allclose(shown(cells), shown(counts), atol=1e-5)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(cells.X, part), getattr(halves, part))


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.array])
def test_files_on_disk_and_their_views_read_alike(counts, layout, tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "BLOCK_VALUES", 20_000)
    cells = like(counts, layout(counts.X.toarray()))
    cells.write_h5ad(tmp_path / "cells.h5ad")
    cells.write_zarr(tmp_path / "cells.zarr")
    rows = np.array([150, 3, 77, 4])
    for opened in (
        cells,
        anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"),
        cs.read(tmp_path / "cells.h5ad", backed=True),
        cs.read(tmp_path / "cells.zarr", backed=True),
    ):
        np.testing.assert_allclose(shown(opened), shown(counts), atol=1e-6)
        np.testing.assert_array_equal(
            expression(opened[rows, 5:]).read().toarray(), counts.X[rows, 5:].toarray()
        )
        np.testing.assert_allclose(
            expression(opened).values(cells.var_names[:50], rows), shown(counts)[rows, :50]
        )


def test_a_file_on_disk_is_not_loaded_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "BLOCK_VALUES", 20_000)
    values = np.random.default_rng(0).poisson(1, (20_000, 500)).astype(np.float32)
    anndata.AnnData(values, layers={"copy": values}).write_h5ad(tmp_path / "large.h5ad")
    tracemalloc.start()
    view = cs.read(tmp_path / "large.h5ad", backed=True)[1:]
    total = sum(expression(view).map(lambda block: block.data.sum(dtype=float), what="Summing"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == values[1:].sum(dtype=float)
    assert peak < values.nbytes / 2


def test_normalising_in_place_afterwards_does_not_log_twice(counts):
    cells = like(counts, counts.X.toarray())
    source, names = expression(cells), cells.var_names[:200]
    before = source.values(names)
    scanpy.pp.log1p(cells)
    np.testing.assert_allclose(source.values(names), before, atol=1e-4)
    cells.X -= cells.X.mean(axis=0)
    with pytest.raises(cs.InputError, match="scaled in place"):
        source.values(names)


def test_the_whole_is_annotated_with_the_result_of_a_part(tmp_path):
    cells = cs.datasets.mouse_embryo_qpcr()
    late = (cells.obs["stage"].astype(int) >= 32).to_numpy()
    story = cs.discover(cells[late], time="stage", k=2, resamples=2).best
    story.annotate(cells)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    labels = anndata.read_h5ad(tmp_path / "cells.h5ad").obs["cellstory_lineage"]
    assert labels[late].tolist() == story.labels.to_list()
    assert labels[~late].isna().all()
    with pytest.raises(cs.InputError, match="not the same cells"):
        story.annotate(cells[~late].copy())
