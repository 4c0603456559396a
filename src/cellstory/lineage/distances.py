"""Distances between cells, and between whole time points."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

_NEIGHBOUR_CELLS = 500


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(len(first), len(second)) squared Euclidean distances, in the inputs' precision."""
    squares = (-2 * first) @ second.T
    squares += np.vecdot(first, first)[:, None]
    squares += np.vecdot(second, second)
    return np.maximum(squares, 0, out=squares)


def nearest(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each cell of `values` (cells, columns), the nearest of `centres` (k, columns)."""
    return (values @ centres.T - 0.5 * np.vecdot(centres, centres)).argmax(axis=1)


def reach(points: Sequence[np.ndarray]) -> np.ndarray:
    """How much each time point (column) looks like each reference (row), from 0 to 1.

    For each cell, the radius that holds the nearest twentieth of its own time point, over
    the distance to the nearest cell of the reference, at most 1; then the mean. Near 0, a
    classifier trained on the reference is extrapolating. `points` holds (cells, features).
    """
    points = [
        values[:: -(-len(values) // _NEIGHBOUR_CELLS)].astype(np.float64) for values in points
    ]
    radii = list(map(_squared_radii, points))
    result = np.eye(len(points))
    for one, other in combinations(range(len(points)), 2):
        squares = squared_distances(points[one], points[other])
        for reference, time, axis in ((one, other, 0), (other, one, 1)):
            radius, apart = radii[time], squares.min(axis=axis)
            ratio = np.divide(radius, apart, out=np.ones(len(apart)), where=apart > radius)
            result[reference, time] = np.sqrt(ratio).mean() if len(apart) > 1 else 0
    return result


def _squared_radii(values: np.ndarray) -> np.ndarray:
    rank = min(max(len(values) // 20, 1), len(values) - 1)
    return np.partition(squared_distances(values, values), rank, axis=1)[:, rank]
