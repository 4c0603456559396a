import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from cellstory.data.columns import by_size
from cellstory.data.reduction.pca import principal_axes
from cellstory.lineage.common.clustering.kmeans import kmeans


def test_as_good_as_ten_restarts_of_scikit_learn(real):
    cells = real("time/petropoulos2016")
    values = np.log1p(sparse.csr_array(cells[cells.obs["time"] == 5].X).toarray(), dtype=float)
    for k, found in kmeans(values, range(2, 11)).items():
        assert found.inertia < 1.005 * KMeans(k, n_init=10, random_state=0).fit(values).inertia_


def test_cells_beyond_the_searched_sample_are_clustered_too():
    values, truth = make_blobs(6000, 40, centers=6, random_state=0)
    assert adjusted_rand_score(truth, kmeans(values, [6])[6].labels) == 1


def test_one_k_does_not_depend_on_the_others():
    values = np.random.default_rng(0).normal(size=(200, 30))
    assert np.array_equal(kmeans(values, [4])[4].labels, kmeans(values, range(2, 9))[4].labels)


@given(
    arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 30)), elements=st.integers(-3, 3)),
    st.integers(1, 6),
)
def test_inertia_is_that_of_the_labels_even_with_repeated_cells(values, k):
    found = kmeans(values, [k])
    assert (k in found) == (k <= len(values))
    for clustering in found.values():
        groups = [values[clustering.labels == j] for j in range(clustering.labels.max() + 1)]
        assert len(groups) <= k
        assert sorted(map(len, groups), reverse=True) == list(map(len, groups))
        inertia = sum(np.square(group - group.mean(axis=0)).sum() for group in groups)
        assert clustering.inertia == pytest.approx(inertia, abs=0.01)


def test_equal_groups_are_numbered_by_their_first_cell():
    assert by_size(np.array([7, 3, 5, 5, 5, 3, 7])).tolist() == [1, 2, 0, 0, 0, 2, 1]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(60, 20), (20, 60), (9, 3), (9, 1)])
def test_principal_axes_are_scikit_learns(shape, kind):
    values = np.random.default_rng(0).normal(size=shape)
    squares, axes = principal_axes(np.asfortranarray(values - values.mean(axis=0), kind), 5)
    expected, rounding = PCA(min(5, shape[1])).fit(values), 1000 * np.finfo(kind).eps
    np.testing.assert_allclose(squares, expected.singular_values_**2, rounding)
    np.testing.assert_allclose(axes.T, expected.components_, atol=rounding)
