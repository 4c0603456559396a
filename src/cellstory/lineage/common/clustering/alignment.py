"""Puts the time points of a course side by side, so that their cells can be clustered together."""

import numpy as np

from cellstory.lineage.common.clustering.distances import nearest
from cellstory.lineage.common.clustering.partitions import centred, group_means

_ANCHORS = 12  # clusters that the shifts are measured against
_CELLS_AN_ANCHOR = 40
_STEPS = 3  # of the clusters alone, and then as many with the shifts


def recurring_axes(points: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A matrix (axes, axes) that shrinks the directions which vary in one time point only.

    A lineage spreads the cells of several time points along one direction. An embryo or a batch
    spreads those of one. So the mean product of the covariances of two different time points holds
    the first and not the second. Each of its axes is scaled by the square of the share of its
    variance that recurs.
    """
    residuals = centred(points, times).astype(np.float64)
    sizes = np.bincount(times)
    scatters = np.array([(own := residuals[times == time]).T @ own for time in np.unique(times)])
    total, pairs = scatters.sum(axis=0), len(times) ** 2 - sizes @ sizes
    products = total @ total - (scatters @ scatters).sum(axis=0)
    # With nearly all cells in one time point, there is no other to compare it with.
    if len(times) - sizes.max() < 2 * points.shape[1] or not products.any():
        return np.eye(points.shape[1], dtype=np.float32)
    squares, axes = np.linalg.eigh(products / pairs)
    variance = (axes * (total @ axes)).sum(axis=0) / len(times)
    shares = np.minimum(np.sqrt(np.maximum(squares, 0)) / (variance + 1e-12), 1)
    return ((axes * shares**2) @ axes.T).astype(np.float32)


def time_shifts(points: np.ndarray, times: np.ndarray, count: int) -> np.ndarray:
    """What moves all cells of each of `count` time points, as (count, axes).

    A time point's mean also moves when its lineages change in size. So shifts and clusters are
    fitted in turn, once from no shifts and once from the means, and the closer fit is kept. The
    `points` come in a random order, and the clusters start at the first of them.
    """
    points, sizes = centred(points), np.bincount(times, minlength=count)
    means = _beyond_chance(points, times, sizes)
    if not means.any():
        return means
    k, fits = min(max(len(points) // _CELLS_AN_ANCHOR, 2), _ANCHORS), []
    for shifts in (np.zeros_like(means), means):
        aligned = points - shifts.take(times, axis=0)
        centres = aligned[:k]
        for step in range(2 * _STEPS):
            labels = nearest(aligned, centres)
            centres = group_means(aligned, labels, k)
            if step >= _STEPS:
                shifts = _beyond_chance(points - centres.take(labels, axis=0), times, sizes)
                aligned = points - shifts.take(times, axis=0)
        residuals = aligned - centres.take(labels, axis=0)
        fits.append((np.vdot(residuals, residuals), shifts))
    return min(fits, key=lambda fit: fit[0])[1]


def _beyond_chance(residuals: np.ndarray, times: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean of each time point, shrunk by its sampling error (James-Stein)."""
    means = group_means(residuals, times, len(sizes))
    between = sizes * np.vecdot(means, means)
    within = (np.vdot(residuals, residuals) - between.sum()) / len(residuals)
    return means * np.maximum(1 - within / (between + 1e-12), 0).astype(np.float32)[:, None]
