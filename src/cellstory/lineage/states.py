"""The states of one time point, their number chosen from the data.

k-means proposes groups, at the k with the best silhouette. Neighbouring groups are then joined
unless a gap parts them, so one population stays one. Each group that remains is examined again on
its own genes and axes, which finds rare states, and sisters among many others.
"""

import numpy as np
from scipy.spatial.distance import cdist

from cellstory.lineage.features import Profiles, coordinates
from cellstory.lineage.gaps import CONTINUUM, FEWEST_CELLS, join
from cellstory.lineage.kmeans import by_size, kmeans
from cellstory.lineage.silhouettes import silhouettes

# A second look searches many more directions, and real types hold batches and cell-cycle phases.
# So it must find a clean gap: means five standard deviations apart.
_CLEAN_GAP = 2.5
_GENES = 500
_AXES = 30
_FITTED_CELLS = 2000
_SCORED_CELLS = 600
_KS = (2, 3, 4, 5, 6, 7, 8, 10, 13, 17, 22, 30)
_RESTARTS = 4


def states_of(profiles: Profiles, seed: int = 0) -> np.ndarray:
    """A state for each cell, numbered from the largest; all 0 if they are one population.

    The cells must come in a random order, as a course holds them: the first stand for the rest.
    """
    points = _points(profiles)
    first = _divide(profiles, points, CONTINUUM, seed)
    if len(first) == 1:
        return np.zeros(len(profiles), np.int32)
    waiting, states = list(first), []
    while waiting:
        cells = waiting.pop()
        own = profiles.take(cells)
        groups = _divide(own, _points(own), _CLEAN_GAP, seed)
        if len(groups) == 1:
            states.append(cells)
        else:
            waiting += [cells[group] for group in groups]
    if len(states) > len(first):
        # An early cut may have gone through a state, whose pieces then turn up in two groups.
        states = join(profiles, points, states, CONTINUUM)
    labels = np.zeros(len(profiles), np.int32)
    for label, cells in enumerate(states):
        labels[cells] = label
    return by_size(labels)


def _points(profiles: Profiles) -> np.ndarray:
    return coordinates([profiles], genes=_GENES, axes=_AXES, cells=_FITTED_CELLS)[0]


def _divide(profiles: Profiles, points: np.ndarray, least: float, seed: int) -> list[np.ndarray]:
    """The groups that gaps of at least `least` part."""
    proposals = _proposals(points[:_FITTED_CELLS], seed)
    if not proposals:
        return [np.arange(len(points))]

    def joined(centres: np.ndarray, least: float) -> list[np.ndarray]:
        labels = _nearest(points, centres)
        groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        return join(profiles, points, groups, least)

    scored = points[:_SCORED_CELLS]
    scores = silhouettes(scored, [_nearest(scored, centres) for centres in proposals], seed)
    best = proposals[np.nan_to_num(scores, nan=-1).argmax()]
    groups = joined(best, least)
    if len(groups) == 1 and best is not proposals[-1]:
        # A silhouette is a mean over cells, so it can overlook a rare state.
        return joined(proposals[-1], _CLEAN_GAP)
    return groups


def _proposals(points: np.ndarray, seed: int) -> list[np.ndarray]:
    """The centres (k, axes) of clusterings from coarse to fine, without those of stray cells."""
    cells, axes = points.shape
    most = min(1.3 * axes + 2, cells / FEWEST_CELLS) if axes else 0
    proposals = []
    for found in kmeans(
        points, [k for k in _KS if k <= most], seed=seed, restarts=_RESTARTS
    ).values():
        large = np.flatnonzero(np.bincount(found.labels) >= FEWEST_CELLS)
        if len(large) > 1:
            proposals.append(np.array([points[found.labels == j].mean(axis=0) for j in large]))
    return proposals


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return cdist(points, centres, "sqeuclidean").argmin(axis=1)
