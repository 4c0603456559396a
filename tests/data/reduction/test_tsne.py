import numpy as np
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE, trustworthiness

import cellstory as cs
from cellstory.data.expression import expression
from cellstory.data.reduction import embedding, tsne


def test_forces_are_those_of_the_dense_gradient():
    random = np.random.default_rng(0)
    links = tsne.affinities(random.normal(size=(70, 5)))
    places = random.normal(size=(2, 70)).astype(np.float32)
    pull, push = np.ones((2, 2, 70), np.float32)
    total = tsne.forces(*places, links.indptr, links.indices, links.data, *pull, *push)
    apart = places[:, :, None] - places[:, None]
    near = 1 / (1 + (apart**2).sum(axis=0)) - np.eye(70)
    gradient = ((links.toarray() - near / near.sum()) * near * apart).sum(axis=2)
    np.testing.assert_allclose(pull - push / total, gradient, atol=1e-6)


def test_affinities_have_the_perplexity_at_any_scale():
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)  # on a ring, pairs are symmetric
    for radius in (1e-3, 1e3):
        links = tsne.affinities(radius * np.column_stack([np.cos(angles), np.sin(angles)]))
        shares = 100 * links[[0]].data
        np.testing.assert_allclose(np.exp(-shares @ np.log(shares + 1e-30)), 15, rtol=0.01)


def test_blood_cells_keep_their_neighbours_as_well_as_in_scikit_learn(monkeypatch):
    values = embedding.components(expression(cs.datasets.pbmc()))
    theirs = TSNE(perplexity=15, max_iter=350, random_state=0).fit_transform(values)
    least = trustworthiness(values, theirs)
    assert trustworthiness(values, embedding.embed_2d(values, "tsne")) > least - 0.005
    monkeypatch.setattr(embedding, "_LANDMARKS", 350)
    assert trustworthiness(values, embedding.embed_2d(values, "tsne")) > least - 0.04


def test_identical_cells_get_finite_places_together():
    values = np.repeat(np.eye(3, dtype=np.float32), 60, axis=0)
    places = embedding.embed_2d(values, "tsne")
    distances = cdist(places, places) + np.diag(np.full(180, np.inf))
    assert np.mean(distances.argmin(axis=1) // 60 == np.arange(180) // 60) == 1
    assert np.isfinite(embedding.embed_2d(0 * values, "tsne")).all()
