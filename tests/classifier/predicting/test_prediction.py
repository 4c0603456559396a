import subprocess
import sys

import anndata
import numpy as np
import pytest
from scipy import sparse

import cellstory as cs
from cellstory.classifier import kernels
from cellstory.classifier.counts import GeneAligner
from tests.classifier.cells import agreement, simulated


def assert_same(first, second):
    assert first.cells["label"].equals(second.cells["label"])
    for column in ("confidence", "novelty"):
        np.testing.assert_allclose(first.cells[column], second.cells[column], atol=1e-4)


def test_calls_are_right_and_their_tables_agree(model, query):
    calls = model.predict(query)
    assert calls.cells.columns == ["cell", "label", "nearest", "confidence", "novelty"]
    assert agreement(calls, query, "label") > 0.97
    chances = calls.probabilities.select(model.types).to_numpy()
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(chances.max(axis=1), calls.cells["confidence"])
    assert calls.fractions["cells"].sum() == 120
    assert calls.genes_found == calls.genes_total == len(model.genes)


def test_a_type_never_seen_is_unknown_unless_the_threshold_is_lifted(model):
    strangers = simulated({"D": 50})
    assert (model.predict(strangers).labels == "unknown").mean() > 0.9
    assert "unknown" not in model.predict(strangers, threshold=1).labels


def _per_million(cells):
    return sparse.csr_matrix(cells.X.multiply(1e6 / cells.X.sum(axis=1)))


@pytest.mark.parametrize(
    "form",
    [
        _per_million,
        lambda cells: (_per_million(cells) / 100).log1p(),
        lambda cells: cells.X.toarray().astype(np.int64),
        lambda cells: cells.X.tocsc(),
    ],
)
def test_the_form_of_the_values_does_not_matter(model, query, form):
    other = anndata.AnnData(form(query), query.obs, query.var)
    assert_same(model.predict(other), model.predict(query))


def test_the_order_of_genes_and_extra_genes_do_not_matter(model, query):
    extra = simulated({"D": 120})
    extra.var_names = "other" + extra.var_names
    wider = anndata.concat([extra, query[:, ::-1]], axis=1)
    assert_same(model.predict(wider), model.predict(query))


def test_without_adapting_a_call_does_not_depend_on_the_other_cells(model, query):
    alone, among = (
        model.predict(query[7:8], adapt=False).cells,
        model.predict(query, adapt=False).cells[7:8],
    )
    assert alone.row(0) == pytest.approx(among.row(0))


def test_missing_genes_are_counted_and_too_few_are_refused(model, query):
    calls = model.predict(query[:, ::2])
    assert 0.4 < calls.genes_found / calls.genes_total < 0.6
    assert agreement(calls, query, "label") > 0.9
    with pytest.raises(cs.InputError, match=r"Only \d of the model's .* Missing are gene"):
        model.predict(query[:, :9])


def test_empty_cells_and_repeated_names_keep_their_rows(model, query):
    values = query.X.toarray()
    values[3] = 0
    query.X, query.obs_names = values, ["same"] * 120
    calls = model.predict(query)
    assert calls.cells.row(3) == ("same", "unknown", "unknown", 0, 1)
    assert agreement(calls, query) == 119 / 120
    assert any("1 of 120" in note for note in calls.notes)


def test_scaled_values_are_refused(model, query):
    query.X = query.X.toarray() - 0.5
    for call in (model.predict, lambda cells: cs.train(cells, label="type")):
        with pytest.raises(cs.InputError, match="scaled"):
            call(query)


def test_a_file_is_streamed_in_blocks(model, query, tmp_path, monkeypatch):
    whole = model.predict(query)
    query.write_h5ad(tmp_path / "cells.h5ad")
    monkeypatch.setattr("cellstory.data.matrix.stores._MOST_ROWS", 16)
    calls = model.predict(cs.read(tmp_path / "cells.h5ad", backed=True))
    assert len(calls.source.spans()) > 5
    assert_same(calls, whole)


def test_loading_and_predicting_import_no_keras(model, query, tmp_path):
    model.save(tmp_path / "m.cellstory")
    query.write_h5ad(tmp_path / "cells.h5ad")
    code = (
        "import sys, cellstory as cs; cs.load('m.cellstory').predict(cs.read('cells.h5ad'));"
        "sys.exit(bool({'keras', 'jax', 'scanpy', 'sklearn'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_kernels_agree_with_dense_arithmetic():
    random = np.random.default_rng(0)
    dense = random.poisson(0.7, (30, 41)).astype(np.float32) ** 2
    block = sparse.csr_array(dense)
    stored, rows = (block.indptr, block.indices, block.data), np.arange(30, dtype=np.int32) % 3
    table = random.random((3, 41), np.float32)
    product = kernels.product(*stored, table.T.copy())
    np.testing.assert_allclose(product, dense @ table.T, rtol=1e-5)

    weights = random.random(41, np.float32)
    found = kernels.projections(
        *stored, np.stack([table, table**2, 0 * table + weights], axis=2), rows
    )
    along = [(dense * table[rows] ** power).sum(1) for power in (1, 2)]
    np.testing.assert_allclose(found, [*along, np.sqrt(dense**2 @ weights)], rtol=1e-4)

    masked = kernels.masked_product(*stored, table > 0.5, rows, table.T.copy())
    np.testing.assert_allclose(masked, dense * (table > 0.5)[rows] @ table.T, rtol=1e-5)
    found, held = (
        kernels.dense_projections(dense, 3 * table, table, table**2, rows),
        dense.clip(0, 3 * table[rows]),
    )
    expected = (held * table[rows]).sum(1), np.linalg.norm(held * table[rows], axis=1)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("whole", [True, False])
def test_one_molecule_is_the_lower_quartile_of_a_cell_in_the_genes_of_the_model(whole):
    random = np.random.default_rng(0)
    dense = random.poisson(1.5, (30, 41)) * (1 if whole else random.random((30, 41)) + 0.5)
    dense[3, :-5], dense[:, -5:] = 0, 0.01  # the model lacks the last five genes
    aligner = GeneAligner(np.append(np.arange(36), [-1] * 5).astype(np.int32), 36)
    found = aligner.measure(sparse.csr_array(dense, dtype=np.float32))
    held = [np.sort(row[row > 0]) for row in dense[:, :36]]
    units = [row[len(row) // 4] if len(row) else 1 for row in held]
    np.testing.assert_allclose(found.units, units, rtol=1e-6)
    np.testing.assert_allclose(found.depths, dense[:, :36].sum(axis=1) / units, rtol=1e-5)
    assert len(set(found.fingerprints)) == 30
