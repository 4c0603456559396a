"""k-means for many values of k on one set of cells.

All restarts advance together in one matrix product. They run on the leading principal axes of a
sample of the cells, and only the best are finished on every cell and every column.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cellstory.lineage.axes import principal_axes

_SEARCH_AXES = 24
_SEARCH_CELLS = 4000
_FINALISTS = 3
_SEED_TRIALS = 4
_MAX_STEPS = 300
_TOLERANCE = 1e-4  # scikit-learn's: centre movement, as a share of the mean column variance


@dataclass(frozen=True)
class Clustering:
    """A partition: `labels` (cells,), numbered from the largest cluster, and its sum of squares."""

    labels: np.ndarray
    inertia: float


def kmeans(
    values: np.ndarray, ks: Iterable[int], *, seed: int = 0, restarts: int = 10
) -> dict[int, Clustering]:
    """Cluster `values` (cells, columns) once for each k that does not exceed the number of cells.

    The result for one k does not depend on which others are asked for.
    """
    ks = [k for k in ks if k <= len(values)]
    if not ks:
        return {}
    generator = np.random.default_rng(seed)
    values = (values - values.mean(axis=0, dtype=np.float64)).astype(np.float32)
    total = float(np.square(values).sum(dtype=np.float64))
    sample = values[generator.permutation(len(values))[: max(_SEARCH_CELLS, *ks)]]
    reduced = sample
    if sample.shape[1] > _SEARCH_AXES:
        reduced = sample @ principal_axes(sample, _SEARCH_AXES)[1]
    seeds = _seeds(reduced, max(ks), restarts, generator)

    clusterings = {}
    for k in ks:
        centres, explained = _lloyd(reduced, seeds[:, :k])
        if reduced.shape != values.shape:
            finalists = centres[np.argsort(-explained, kind="stable")[:_FINALISTS]]
            centres, explained = _lloyd(values, _means(_members(reduced, finalists), sample)[0])
        best = explained.argmax()
        labels = nearest(values, centres[best])
        clusterings[k] = Clustering(by_size(labels), max(total - float(explained[best]), 0.0))
    return clusterings


def nearest(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each cell of `values` (cells, columns), the nearest of `centres` (k, columns)."""
    return _closeness(values, centres[None])[0].argmax(axis=0)


def by_size(labels: np.ndarray) -> np.ndarray:
    """Renumber `labels` from 0, largest group first; equal groups go by their first cell."""
    _, first, codes, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes))).astype(np.int32)[codes]


def _seeds(values: np.ndarray, k: int, restarts: int, generator: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ (restarts, k, columns). The first j seeds are a seeding for j clusters."""
    norms = np.square(values).sum(axis=1)
    runs = np.arange(restarts)

    def distances(cells: np.ndarray) -> np.ndarray:
        products = (values[cells.ravel()] @ values.T).reshape(*cells.shape, -1)
        return np.maximum(norms[cells][..., None] + norms - 2 * products, 0)

    chosen = [generator.integers(len(values), size=restarts)]
    closest = distances(chosen[0])
    for _ in range(k - 1):
        mass = closest.cumsum(axis=1, dtype=np.float64)
        draws = generator.random((restarts, _SEED_TRIALS)) * mass[:, -1:]
        trials = np.array([row.searchsorted(draw) for row, draw in zip(mass, draws, strict=True)])
        outcomes = np.minimum(distances(trials), closest[:, None])
        best = outcomes.sum(axis=2).argmin(axis=1)
        chosen.append(trials[runs, best])
        closest = outcomes[runs, best]
    return values[np.stack(chosen, axis=1)]


def _lloyd(values: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Converged centres (runs, k, columns) and the sum of squares that each run explains."""
    centres = centres.copy()
    explained = np.zeros(len(centres))
    tolerance = _TOLERANCE * np.vdot(values, values) / values.size
    running = np.arange(len(centres))
    for _ in range(_MAX_STEPS):
        before = centres[running]
        means, sizes = _means(_members(values, before), values)
        after = np.where(sizes[..., None] > 0, means, before)
        centres[running] = after
        explained[running] = (sizes * np.square(after, dtype=np.float64).sum(axis=2)).sum(axis=1)
        running = running[np.square(after - before).sum(axis=(1, 2)) > tolerance]
        if not running.size:
            break
    return centres, explained


def _closeness(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(runs, k, cells), largest at each cell's nearest centre."""
    flat = centres.reshape(-1, centres.shape[2])
    closeness = flat @ values.T
    closeness -= 0.5 * np.square(flat).sum(axis=1, keepdims=True)
    return closeness.reshape(*centres.shape[:2], -1)


def _members(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """One-hot membership (runs, k, cells); a comparison is many times faster than argmax here."""
    closeness = _closeness(values, centres)
    members = closeness == closeness.max(axis=1, keepdims=True)
    if np.count_nonzero(members) > len(centres) * len(values):
        members &= members.cumsum(axis=1, dtype=np.int16) == 1
    return members.astype(np.float32)


def _means(members: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = members.sum(axis=2)
    sums = (members.reshape(-1, len(values)) @ values).reshape(*sizes.shape, -1)
    return sums / np.maximum(sizes, 1)[..., None], sizes
