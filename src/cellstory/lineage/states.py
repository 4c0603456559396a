"""The states of one time point, their number chosen from the data.

k-means proposes groups, at the k with the best silhouette. Neighbouring groups are then joined
unless a gap parts them, so one population stays one. Each group that remains is examined again on
its own genes and axes, which finds rare states, and sisters among many others.
"""

import numpy as np
from scipy.spatial.distance import cdist

from cellstory.lineage.features import Profiles, coordinates
from cellstory.lineage.gaps import FEWEST_CELLS, LEAST_GAP, join
from cellstory.lineage.kmeans import by_size, kmeans
from cellstory.lineage.silhouettes import silhouettes

# A second look searches many more directions, and real types hold batches and cell-cycle phases.
# So it must find a clean gap: means 4.5 standard deviations apart.
_CLEAN_GAP = 2.25
_GENES = 500
_AXES = 30
_FITTED_CELLS = 2000
_SCORED_CELLS = 600
_KS = (2, 3, 4, 5, 6, 7, 8, 10, 13, 17, 22, 30)
_RESTARTS = 5
_SETTLING_STEPS = 3


def states_of(profiles: Profiles, seed: int = 0, resolution: float = 1.0) -> np.ndarray:
    """A state for each cell, numbered from the largest; all 0 if they are one population.

    The cells must come in a random order, as a course holds them: the first stand for the rest.
    `resolution` divides the gaps that are asked for.
    """
    least, clean = LEAST_GAP / resolution, _CLEAN_GAP / resolution
    points = _points(profiles)
    first = _divide(profiles, points, least, clean, seed)
    if len(first) == 1:
        return np.zeros(len(profiles), np.int32)
    waiting, states = list(first), []
    while waiting:
        cells = waiting.pop()
        own = profiles.take(cells)
        groups = _divide(own, _points(own), clean, clean, seed)
        if len(groups) == 1:
            states.append(cells)
        else:
            waiting += [cells[group] for group in groups]
    if len(states) > len(first):
        # An early cut may have gone through a state, whose pieces then turn up in two groups.
        states = join(profiles, points, states, least)
    labels = np.zeros(len(profiles), np.int32)
    for label, cells in enumerate(states):
        labels[cells] = label
    return by_size(labels)


def _points(profiles: Profiles) -> np.ndarray:
    return coordinates([profiles], genes=_GENES, axes=_AXES, cells=_FITTED_CELLS)[0]


def _divide(
    profiles: Profiles, points: np.ndarray, least: float, clean: float, seed: int
) -> list[np.ndarray]:
    """The groups that gaps of at least `least` part."""
    proposals = _proposals(points[:_FITTED_CELLS], seed)
    if not proposals:
        return [np.arange(len(points))]

    scored = points[:_SCORED_CELLS]
    scores = silhouettes(scored, [_nearest(scored, centres) for centres in proposals], seed)
    best = proposals[np.nan_to_num(scores, nan=-1).argmax()]
    groups = join(profiles, points, _groups(_nearest(points, best)), least)
    if len(groups) == 1 and best is not proposals[-1]:
        # A silhouette is a mean over cells, so it can overlook a rare state.
        groups = join(profiles, points, _groups(_nearest(points, proposals[-1])), clean)
    return _settle(points, groups) if len(groups) > 1 else groups


def _settle(points: np.ndarray, groups: list[np.ndarray]) -> list[np.ndarray]:
    """Move cells to the nearest group, discounting the directions in which groups are wide."""
    for _ in range(_SETTLING_STEPS):
        centres = np.array([points[cells].mean(axis=0) for cells in groups])
        within = np.concatenate([points[cells] - points[cells].mean(axis=0) for cells in groups])
        pulls = centres @ np.linalg.pinv(within.T @ within, 1e-6, hermitian=True)
        moved = _groups((points @ pulls.T - 0.5 * (pulls * centres).sum(axis=1)).argmax(axis=1))
        if len(moved) < len(groups) or min(map(len, moved)) < FEWEST_CELLS:
            break
        groups = moved
    return groups


def _groups(labels: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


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
