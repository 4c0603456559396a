"""Silhouettes and sums of squares of many clusterings of one time point."""

from collections.abc import Sequence

import numpy as np

from cellstory.lineage.scores import squared_distances

# Cells whose silhouette is taken, and against how many: both fix the mean to about 0.005.
_CELLS = 2000


def silhouettes(values: np.ndarray, clusterings: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """The mean silhouette of each clustering of `values` (cells, features); NaN for one cluster.

    One distance matrix serves them all. Above 2,000 cells, it is that of a random 2,000.
    """
    rows = np.sort(np.random.default_rng(seed).permutation(len(values))[:_CELLS])
    sample = values[rows].astype(np.float64)
    distances = np.sqrt(squared_distances(sample, sample))
    np.fill_diagonal(distances, 0)
    return np.array([_silhouette(distances, labels[rows]) for labels in clusterings])


def inertia(values: np.ndarray, labels: np.ndarray) -> float:
    """The sum of squared distances from the cells to the means of their clusters."""
    groups = (values[labels == label] for label in np.unique(labels))
    return float(sum(len(group) * group.var(axis=0, dtype=np.float64).sum() for group in groups))


def _silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    members = labels[:, None] == np.unique(labels)
    if members.shape[1] < 2:
        return np.nan
    sums, sizes = distances @ members.astype(np.float64), members.sum(axis=0)
    fellows = (members * sizes).sum(axis=1) - 1
    within = sums[members] / np.maximum(fellows, 1)
    between = np.where(members, np.inf, sums / sizes).min(axis=1)
    widths = (between - within) / np.maximum(np.maximum(within, between), 1e-300)
    return float(np.mean(widths * (fellows > 0)))
