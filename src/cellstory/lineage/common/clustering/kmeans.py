"""k-means for many values of k on one set of cells.

The restarts run on the leading principal axes of a sample of the cells, and only the best are
finished on every cell and every column.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cellstory._utils.compiled import vectorised
from cellstory.data.columns import by_size
from cellstory.data.reduction.pca import principal_axes
from cellstory.lineage.common.clustering.distances import assign
from cellstory.lineage.common.clustering.partitions import centred, group_means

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
    values = centred(values)
    total = float(np.vecdot(values, values).sum(dtype=np.float64))
    sample, most = values, max(_SEARCH_CELLS, *ks)
    if len(values) > most:
        sample = values[generator.permutation(len(values))[:most]]
    reduced = sample
    if sample.shape[1] > 3 * _SEARCH_AXES:
        reduced = sample @ principal_axes(sample, _SEARCH_AXES)[1]
    chosen = np.zeros((restarts, max(ks)), np.intp)
    chosen[:, 0] = generator.integers(len(reduced), size=restarts)
    draws = generator.random((max(ks) - 1, restarts, _SEED_TRIALS))
    _seed(np.ascontiguousarray(reduced.T), draws, chosen)

    clusterings = {}
    for k in ks:
        starts = reduced[chosen[:, :k]]
        if reduced.shape != values.shape:
            labels, explained = _lloyd(reduced, starts)
            finalists = labels[np.argsort(-explained, kind="stable")[:_FINALISTS]]
            starts = np.array([group_means(sample, each, k) for each in finalists])
        labels, explained = _lloyd(values, starts)
        best = explained.argmax()
        clusterings[k] = Clustering(by_size(labels[best]), max(total - float(explained[best]), 0.0))
    return clusterings


def _lloyd(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the centres (runs, k, columns): labels (runs, cells), and the squares they explain."""
    labels, explained = np.full((len(starts), len(values)), -1, np.int32), np.zeros(len(starts))
    tolerance = _TOLERANCE * float(np.vdot(values, values)) / values.size
    _converge(values, np.ascontiguousarray(starts), tolerance, labels, explained)
    return labels, explained


@vectorised
def _seed(columns: np.ndarray, draws: np.ndarray, chosen: np.ndarray) -> None:
    """Greedy k-means++: completes `chosen` (restarts, k) from its first column.

    The first j cells are a seeding for j clusters. `columns` is (columns, cells), and `draws`
    (k - 1, restarts, trials) lie between 0 and 1.
    """
    cells = columns.shape[1]
    distances = np.empty((3, cells), np.float32)
    closest, outcome, best = distances[0], distances[1], distances[2]
    for run in range(len(chosen)):
        for cell in range(cells):
            closest[cell] = np.inf
        mass = 0.0
        for step in range(chosen.shape[1]):
            least = np.inf
            for trial in range(draws.shape[2] if step else 1):
                seed = chosen[run, 0]
                if step:
                    seed, left = 0, draws[step - 1, run, trial] * mass
                    while left > closest[seed] and seed < cells - 1:
                        left -= closest[seed]
                        seed += 1
                for cell in range(cells):
                    outcome[cell] = 0
                for column in range(len(columns)):
                    place = columns[column, seed]
                    for cell in range(cells):
                        offset = columns[column, cell] - place
                        outcome[cell] += offset * offset
                total = 0.0
                for cell in range(cells):
                    outcome[cell] = min(outcome[cell], closest[cell])
                    total += outcome[cell]
                if total < least:
                    least, chosen[run, step], best, outcome = total, seed, outcome, best
            mass, closest, best = least, best, closest


@vectorised
def _converge(
    values: np.ndarray,
    starts: np.ndarray,
    tolerance: float,
    labels: np.ndarray,
    explained: np.ndarray,
) -> None:
    """Lloyd's steps. A cluster's sum is changed only by the cells that enter or leave it."""
    (cells, columns), k = values.shape, starts.shape[1]
    for run in range(len(starts)):
        # The last row takes the cells that have no label yet, and the last column counts.
        centres, sums, moved = starts[run], np.zeros((k + 1, columns + 1)), np.inf
        for _ in range(_MAX_STEPS):
            chosen, changed = assign(values, centres), False
            for cell in range(cells):
                old, new = labels[run, cell], chosen[cell]
                if old != new:
                    labels[run, cell], changed = new, True
                    sums[old, columns] -= 1
                    sums[new, columns] += 1
                    for column in range(columns):
                        sums[old, column] -= values[cell, column]
                        sums[new, column] += values[cell, column]
            if not changed or moved <= tolerance:
                break
            moved = explained[run] = 0.0
            for centre in range(k):
                for column in range(columns if sums[centre, columns] else 0):
                    mean = sums[centre, column] / sums[centre, columns]
                    step = mean - centres[centre, column]
                    moved += step * step
                    explained[run] += mean * sums[centre, column]
                    centres[centre, column] = mean


def hartigan(gram: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Moves single cells for as long as that lowers the sum of squares.

    Lloyd's algorithm stops where each cell is nearest its own centre, but in a small cluster a
    cell pulls that centre towards itself. Counting this frees the partition from most of the
    near-equal optima among which the seed would choose. `gram` is the cells' inner products.
    """
    labels, cells, norms = labels.copy(), np.arange(len(labels)), np.diag(gram)
    members = np.eye(labels.max() + 1)[labels]
    sizes, products = members.sum(axis=0), gram @ members
    squares = (members * products).sum(axis=0)
    while True:
        distances = norms[:, None] - products * (2 / sizes) + squares / sizes**2
        leaving = np.where(sizes > 1, sizes / np.maximum(sizes - 1, 1), 0)[labels]
        gains = (leaving * distances[cells, labels])[:, None] - distances * (sizes / (sizes + 1))
        gains[cells, labels] = 0
        cell, new = np.unravel_index(gains.argmax(), gains.shape)
        if gains[cell, new] <= 1e-9 * norms.max():
            return labels
        for cluster, sign in ((labels[cell], -1), (new, 1)):
            squares[cluster] += norms[cell] + 2 * sign * products[cell, cluster]
            products[:, cluster] += sign * gram[cell]
            sizes[cluster] += sign
        labels[cell] = new
