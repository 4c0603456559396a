"""Concord, reliability and the adjusted reliability score (ARS) of Shah et al. 2020."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

# A candidate story: the index of its reference time point, and its number of clusters.
Candidate = tuple[int, int]

_NEIGHBOUR_CELLS = 500


@dataclass(frozen=True)
class Score:
    """The self-consistency of one candidate. `concord` is NaN where a time point is not scored."""

    concord: np.ndarray
    reliability: float
    ars: float


def contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Cells with each pair of labels, which are numbered from 0."""
    rows, columns = int(first.max()) + 1, int(second.max()) + 1
    pairs = first.astype(np.intp) * columns + second
    return np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)


def concord(first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index, but 0 where either side has one class: that is no agreement."""
    table = contingency(first, second).astype(np.float64)
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    if min(np.count_nonzero(rows), np.count_nonzero(columns)) < 2:
        return 0.0
    both, one, other = (float((sizes * (sizes - 1)).sum()) for sizes in (table, rows, columns))
    chance = one * other / (len(first) * (len(first) - 1))
    return (both - chance) / ((one + other) / 2 - chance) if one + other else 0.0


def score(
    classes: Mapping[Candidate, Sequence[np.ndarray]],
    own: Sequence[int] | None,
    *,
    targets: Sequence[np.ndarray] | None = None,
    reach: np.ndarray | None = None,
) -> dict[Candidate, Score]:
    """Scores every candidate.

    ARS(r, k) is the sum over time points i of concord(i | r, k) times the reliability of i,
    and reliability is a candidate's mean concord.

    Parameters
    ----------
    classes
        Each candidate's labels at each time point: clusters at its reference, and predictions
        elsewhere. Every time point has a candidate with k = 1.
    own
        The number of clusters of each time point. With None, as in the paper's exhaustive search,
        a time point is clustered into as many classes as the candidate predicts there.
    targets
        The partition of each time point to compare with, in place of its clusters. The reference
        is then scored too, since its clusters need not be its target.
    reach : (references, time points)
        Multiplies the concords.
    """
    offered: dict[int, list[int]] = {}
    for time, k in sorted(classes):
        offered.setdefault(time, []).append(k)

    concords: dict[Candidate, np.ndarray] = {}
    judges: dict[Candidate, list[Candidate]] = {}
    for candidate, predicted in classes.items():
        row = np.full(len(predicted), np.nan)
        judges[candidate] = []
        for time, labels in enumerate(predicted):
            wanted = np.count_nonzero(np.bincount(labels)) if own is None else own[time]
            # A small time point, or a graph clustering, does not offer every k.
            judge = time, offered[time][np.abs(np.subtract(offered[time], wanted)).argmin()]
            judges[candidate].append(judge)
            if targets is not None:
                row[time] = concord(targets[time], labels)
            elif time != candidate[0]:
                row[time] = concord(classes[judge][time], labels)
        concords[candidate] = row if reach is None else row * reach[candidate[0]]

    reliability = {candidate: float(np.nanmean(row)) for candidate, row in concords.items()}
    return {
        candidate: Score(
            row,
            reliability[candidate],
            float(np.nansum(row * [reliability[judge] for judge in judges[candidate]])),
        )
        for candidate, row in concords.items()
    }


def reach(points: Sequence[np.ndarray]) -> np.ndarray:
    """How much each time point (column) looks like each reference (row), from 0 to 1.

    For each cell, the radius that holds the nearest twentieth of its own time point, over
    the distance to the nearest cell of the reference, at most 1; then the mean. Near 0, a
    classifier trained on the reference is extrapolating. `points` holds (cells, features).
    """
    points = [
        values[:: -(-len(values) // _NEIGHBOUR_CELLS)].astype(np.float64) for values in points
    ]
    result = np.eye(len(points))
    for time, values in enumerate(points):
        if len(values) < 2:
            continue
        rank = max(len(values) // 20, 1)
        radius = np.partition(squared_distances(values, values), rank, axis=1)[:, rank]
        for index, reference in enumerate(points):
            if index != time:
                apart = squared_distances(values, reference).min(axis=1)
                ratio = np.divide(radius, apart, out=np.ones(len(values)), where=apart > radius)
                result[index, time] = np.sqrt(ratio).mean()
    return result


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(len(first), len(second)) squared Euclidean distances."""
    squares = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.maximum(squares - 2 * first @ second.T, 0)
