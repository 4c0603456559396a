"""Clusters one time point with k-means, Leiden or any scikit-learn clusterer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cellstory._utils.errors import InputError
from cellstory.data.reduction.graph import leiden, neighbour_graph
from cellstory.data.reduction.pca import principal_axes
from cellstory.lineage.common.clustering.kmeans import hartigan, kmeans

_RESTARTS = 10
_QUICK_RESTARTS = 3
_MOST_RESTARTS = 200
_SMALL = 1000  # cells
_GRAPH_AXES = 10  # Seurat's default; more where more clusters are sought
_RESOLUTIONS = (1e-3, 30.0)
_BISECTIONS = 10


def check_learners(clusterer: Any, classifier: Any) -> None:
    """Refuses what is not a clusterer, or not a classifier, before any work is done."""
    if isinstance(clusterer, str):
        usable = clusterer in ("kmeans", "leiden")
    else:
        usable = _is_estimator(clusterer, "fit_predict")
    if not usable:
        raise InputError(
            f'clusterer is {clusterer!r}; give "kmeans", "leiden" or a scikit-learn clusterer '
            "such as AgglomerativeClustering()."
        )
    if classifier is not None and not _is_estimator(classifier, "predict"):
        raise InputError(
            f"classifier is {classifier!r}; leave it out for the SVM, or give a scikit-learn "
            "classifier such as LogisticRegression()."
        )


def cluster(
    values: np.ndarray, ks: Sequence[int], clusterer: Any, seed: int, *, thorough: bool
) -> dict[int, np.ndarray]:
    """Labels (cells,) of `values` (cells, features) by their number of clusters.

    A k is missing where the cells are too few or too alike, or the clusterer cannot give it.
    `thorough` spends more on k-means, so that its result depends less on the seed.
    """
    ks = [k for k in ks if 1 < k < len(values)]
    if not ks:
        return {}
    if clusterer == "kmeans":
        found = _kmeans(values, ks, seed, thorough)
    elif clusterer == "leiden":
        found = _leiden(values, ks, seed)
    else:
        found = _swapped(values, ks, clusterer, seed)
    # The clusterer's order is kept, since an SVM's tied votes go to the lower label.
    numbered = [np.unique(labels).searchsorted(labels) for labels in reversed(found)]
    by_count = {int(labels.max()) + 1: labels for labels in numbered}
    return {k: by_count[k].astype(np.int8) for k in ks if k in by_count}


def seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy of a scikit-learn estimator, seeded wherever the user has not seeded it."""
    from sklearn.base import clone

    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def _is_estimator(value: Any, method: str) -> bool:
    return not isinstance(value, type) and hasattr(value, method) and hasattr(value, "get_params")


def _kmeans(values: np.ndarray, ks: Sequence[int], seed: int, thorough: bool) -> list[np.ndarray]:
    # Few cells in many dimensions have the most local optima, and are the cheapest to search.
    small = thorough and len(values) < _SMALL
    restarts = (
        int(np.clip(_RESTARTS * _SMALL // len(values), _RESTARTS, _MOST_RESTARTS))
        if thorough
        else _QUICK_RESTARTS
    )
    found = [each.labels for each in kmeans(values, ks, seed=seed, restarts=restarts).values()]
    if not small:
        return found
    centred = values - values.mean(axis=0, dtype=np.float64)
    gram = centred @ centred.T
    return [hartigan(gram, labels) for labels in found]


def _swapped(values: np.ndarray, ks: Sequence[int], clusterer: Any, seed: int) -> list[np.ndarray]:
    """One fit for each k; a single fit for a clusterer that chooses its own number."""
    parameters = clusterer.get_params()
    # In a pipeline, only the last step's n_components counts clusters.
    prefix = f"{clusterer.steps[-1][0]}__" if hasattr(clusterer, "steps") else ""
    names = [prefix + name for name in ("n_clusters", "n_components")]
    names = [name for name in names if parameters.get(name) is not None]
    found = []
    for setting in [{names[0]: k} for k in ks] if names else [{}]:
        labels = np.array(seeded(clusterer, seed).set_params(**setting).fit_predict(values))
        noise = labels < 0
        if noise.any() and not noise.all():
            from sklearn.metrics import pairwise_distances_argmin

            labels[noise] = labels[~noise][pairwise_distances_argmin(values[noise], values[~noise])]
        found.append(labels)
    return found


def _leiden(values: np.ndarray, ks: Sequence[int], seed: int) -> list[np.ndarray]:
    """Leiden clusterings, the resolution bisected to reach each k."""
    centred = values - values.mean(axis=0)
    graph = neighbour_graph(centred @ principal_axes(centred, max(_GRAPH_AXES, *ks))[1])
    scanned: dict[float, np.ndarray] = {}
    for k in ks:
        low, high = _RESOLUTIONS
        for _ in range(_BISECTIONS):
            resolution = (low * high) ** 0.5
            if resolution not in scanned:
                scanned[resolution] = leiden(graph, resolution, seed)
            count = scanned[resolution].max() + 1
            if count == k:
                break
            low, high = (resolution, high) if count < k else (low, resolution)
    return [scanned[resolution] for resolution in sorted(scanned)]
