import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cellstory.data.reduction.graph import nearest


@pytest.mark.parametrize(("among", "count"), [(1, 1), (5, 5), (128, 3), (129, 16), (4096, 46)])
def test_nearest_agrees_with_sorting_every_distance(among, count):
    random = np.random.default_rng(0)
    others = random.normal(size=(among, 7)).astype(np.float32)
    points = np.vstack([others[-1:], random.normal(size=(130, 7))])
    places, distances = nearest(points, others, count)
    true = cdist(points, others, "sqeuclidean")
    for found in (distances, np.take_along_axis(true, places, axis=1)):
        np.testing.assert_allclose(found, np.sort(true)[:, :count], rtol=1e-3, atol=1e-5)
    assert places[0, 0] == among - 1
    assert all(len(set(row)) == count for row in places)
