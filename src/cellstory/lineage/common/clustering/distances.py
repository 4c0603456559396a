"""Distances between cells, and between whole time points."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cellstory._utils.compiled import vectorised

_NEIGHBOUR_CELLS = 500


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(len(first), len(second)) squared Euclidean distances, in the inputs' precision."""
    squares = _scaled_squares(first, second, 1.0)
    return np.maximum(squares, 0, out=squares)


def kernel(first: np.ndarray, second: np.ndarray, gamma: float) -> np.ndarray:
    """exp(-gamma * squared distance), (len(first), len(second)), in the inputs' precision."""
    exponents = _scaled_squares(first, second, -gamma)
    return np.exp(exponents, out=exponents)


def nearest(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each cell of `values` (cells, columns), the nearest of `centres` (k, columns)."""
    return assign(
        np.ascontiguousarray(values, np.float32), np.ascontiguousarray(centres, np.float32)
    )


@vectorised
def assign(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """`nearest` for compiled callers, whose arrays are contiguous and in single precision."""
    products = np.dot(centres, values.T)
    closest, chosen = np.empty(len(values), np.float32), np.empty(len(values), np.int32)
    for cell in range(len(values)):
        closest[cell], chosen[cell] = -np.inf, 0
    for centre in range(len(centres)):
        half = np.float32(0)
        for column in range(centres.shape[1]):
            half += centres[centre, column] * centres[centre, column] * np.float32(0.5)
        for cell in range(len(values)):
            closeness = products[centre, cell] - half
            nearer = closeness > closest[cell]
            closest[cell] = closeness if nearer else closest[cell]
            chosen[cell] = centre if nearer else chosen[cell]
    return chosen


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


def _scaled_squares(first: np.ndarray, second: np.ndarray, scale: float) -> np.ndarray:
    """Two more columns let one product do it all, and spare three passes over its result."""
    left = (-2 * first, np.vecdot(first, first), np.ones(len(first), first.dtype))
    right = (second, np.ones(len(second), second.dtype), np.vecdot(second, second))
    return (scale * np.column_stack(left)) @ np.column_stack(right).T


def _squared_radii(values: np.ndarray) -> np.ndarray:
    rank = min(max(len(values) // 20, 1), len(values) - 1)
    return np.partition(squared_distances(values, values), rank, axis=1)[:, rank]
