"""Arithmetic and scores of partitions, each given as labels (cells,) numbered from 0."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from cellstory._utils.compiled import vectorised
from cellstory.lineage.common.clustering.distances import squared_distances

# Cells whose silhouette is taken, and against how many: both fix the mean to about 0.005.
_SILHOUETTE_CELLS = 2000


def contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Cells with each pair of labels."""
    rows, columns = int(first.max()) + 1, int(second.max()) + 1
    pairs = first.astype(np.intp) * columns + second
    return np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)


def match_labels(labels: np.ndarray, original: np.ndarray) -> np.ndarray:
    """For each cluster of `labels`, its one-to-one match in `original` (same cells), or -1."""
    overlap = contingency(labels, original)
    names = np.full(len(overlap), -1)
    own, theirs = linear_sum_assignment(overlap, maximize=True)
    names[own] = theirs
    return names


def group_means(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(count, features) float32 means of `values` (cells, features); zeros for an empty group."""
    means, sizes = np.zeros((count, values.shape[1])), np.zeros(count)
    _average(np.ascontiguousarray(values, np.float32), labels.astype(np.uint32), means, sizes)
    return means.astype(np.float32)


def centred(values: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """`values` (cells, features) less their mean, or that of each cell's group, as float32."""
    values = np.ascontiguousarray(values, np.float32)
    if labels is None:
        return values - group_means(values, np.zeros(len(values), np.uint32), 1)
    return values - group_means(values, labels, labels.max() + 1).take(labels, axis=0)


@vectorised
def _average(values: np.ndarray, labels: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> None:
    for cell, label in enumerate(labels):
        sizes[label] += 1
        for feature in range(values.shape[1]):
            means[label, feature] += values[cell, feature]
    for label, size in enumerate(sizes):
        for feature in range(values.shape[1] if size else 0):
            means[label, feature] /= size


def concord(first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index, but 0 where either side has one class: that is no agreement."""
    return float(concords([first], [second])[0])


def concords(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """The `concord` of each of the first partitions with the second at its place."""
    cells, labels = np.array([len(own) for own in first]), np.concatenate(first)
    classes = int(labels.max()) + 1
    rows = np.repeat(np.arange(len(cells)) * classes, cells) + labels
    counted = contingency(rows, np.concatenate(second))
    table = np.zeros((len(cells), classes, counted.shape[1]))
    table.flat[: counted.size] = counted.ravel()
    both, one, other = (
        np.vecdot(sizes, sizes) - cells
        for sizes in (table.reshape(len(cells), -1), table.sum(axis=2), table.sum(axis=1))
    )
    pairs = cells * (cells - 1.0)
    chance = one * other / np.maximum(pairs, 1)
    divided = (one < pairs) & (other < pairs) & (one + other > 0)
    return np.divide(both - chance, (one + other) / 2 - chance, np.zeros(len(cells)), where=divided)


def silhouettes(values: np.ndarray, clusterings: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """The mean silhouette of each clustering of `values` (cells, features); NaN for one cluster.

    One distance matrix serves them all. Above 2,000 cells, it is that of a random 2,000.
    """
    rows = np.sort(np.random.default_rng(seed).permutation(len(values))[:_SILHOUETTE_CELLS])
    sample = values[rows].astype(np.float64)
    distances = np.sqrt(squared_distances(sample, sample))
    np.fill_diagonal(distances, 0)
    # The clusters of all the clusterings are numbered through, so that one product sums them.
    labels, cells = np.array(clusterings)[:, rows], np.arange(len(rows))
    starts = np.append(0, (labels.max(axis=1).astype(int) + 1).cumsum())
    own = labels + starts[:-1, None]
    members = np.zeros((starts[-1], len(rows)))
    members[own, cells] = 1
    sums, sizes = members @ distances, members.sum(axis=1)
    fellows = sizes[own] - 1
    within = sums[own, cells] / np.maximum(fellows, 1)
    sums[own, cells] = sums[sizes == 0] = np.inf
    between = np.minimum.reduceat(sums / np.maximum(sizes, 1)[:, None], starts[:-1])
    between[np.isinf(between)] = np.nan
    widths = (between - within) / np.maximum(np.maximum(within, between), 1e-300)
    return np.mean(widths * (fellows > 0), axis=1)


def inertia(values: np.ndarray, labels: np.ndarray) -> float:
    """The sum of squared distances from the cells to the means of their clusters."""
    groups = (values[labels == label] for label in np.unique(labels))
    return float(sum(len(group) * group.var(axis=0, dtype=np.float64).sum() for group in groups))
