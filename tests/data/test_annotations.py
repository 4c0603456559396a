import anndata
import numpy as np
import pandas as pd
import pytest

import cellstory as cs
from cellstory.data.expression import expression
from cellstory.data.reduction import embedding

pytestmark = pytest.mark.filterwarnings("ignore:Observation names are not unique")


def plate(seed=0, cells=40):
    counts = np.random.default_rng(seed).poisson(3, (cells, 30)).astype(np.float32)
    return anndata.AnnData(counts, pd.DataFrame(index=[f"A{n}" for n in range(cells)]))


def test_columns_added_or_changed_later_are_read():
    cells = plate()
    cells.obs["group"] = "a"
    whole, part = expression(cells), expression(cells[10:20])
    cells.obs = cells.obs.assign(group="b", number=range(40))
    assert set(whole.obs["group"]) == {"b"}
    assert part.obs["number"].tolist() == list(range(10, 20))


def test_cells_are_followed_when_filtered_reordered_or_renamed_in_place():
    cells = plate()
    cells.obs["number"], cells.obsm["X_umap"] = range(40), np.arange(80.0).reshape(40, 2)
    source = expression(cells, rows=np.array([5, 0, 39]))
    cells.obs_names = [f"plate_{name}" for name in cells.obs_names]
    assert source.obs["number"].to_dict() == {"A5": 5, "A0": 0, "A39": 39}
    cells.obs_names = [f"A{n}" for n in range(40)]
    cells._inplace_subset_obs(np.arange(39, 0, -1))
    np.testing.assert_array_equal(source.obs["number"], [5, np.nan, 39])
    np.testing.assert_array_equal(source.obsm("X_umap")[:, 0], [10, np.nan, 78])


def test_repeated_names_are_not_followed_through_a_filter():
    cells = anndata.concat([plate(0), plate(1)])
    source = expression(cells)
    cells._inplace_subset_obs(np.arange(30, 80))
    with pytest.raises(cs.InputError, match="cannot be found again"):
        _ = source.obs


def test_the_users_embedding_is_the_default_once_she_has_one():
    source = expression(cells := plate())
    assert embedding.chosen(source, None) == "tsne"
    for seed in (0, 1):
        cells.obsm["X_umap"] = np.random.default_rng(seed).normal(size=(40, 3))
        np.testing.assert_allclose(embedding.embed(source), cells.obsm["X_umap"][:, :2], 1e-6)
    assert embedding.title(embedding.chosen(source, "umap")) == "UMAP"
    with pytest.raises(cs.InputError, match="Choose from pca, tsne, X_umap"):
        embedding.embed(source, "phate")


def test_plates_with_the_same_names_get_their_own_labels(calling):
    both = anndata.concat([plate(0), plate(1)])
    labels = ["B"] * 20 + ["T"] * 20
    for second in (both[40:], both[40:].copy()):
        calling(second, labels).annotate(both)
        assert both.obs["cellstory_label"][:40].isna().all()
        assert both.obs["cellstory_label"][40:].tolist() == labels
    with pytest.raises(cs.InputError, match="names agree"):
        cs.compare(calling(plate(0), labels), calling(plate(1), labels))
    with pytest.raises(cs.InputError, match="names agree"):
        calling(plate(1), labels).annotate(plate(0))
    calling(both[40::2], labels[::2]).annotate(both)
    assert np.flatnonzero(both.obs["cellstory_label"].notna()).tolist() == list(range(40, 80, 2))
    with pytest.raises(cs.InputError, match="names repeat"):
        calling(both[40::2].copy(), labels[::2]).annotate(both)


def test_a_scaled_and_shuffled_copy_is_annotated(calling):
    cells, labels = plate(), np.array(["B", "T"] * 20)
    order = np.random.default_rng(0).permutation(40)[:30]
    copy = cells[order, :20].copy()
    copy.X = (copy.X - copy.X.mean(axis=0)) / copy.X.std(axis=0)
    calling(cells, labels.tolist()).annotate(copy)
    assert copy.obs["cellstory_label"].tolist() == labels[order].tolist()
