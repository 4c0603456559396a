"""Whether a gap parts two groups of cells, and joining the groups that none parts."""

import numpy as np
from scipy.spatial.distance import cdist

from cellstory.lineage.features import Profiles, coordinates

FEWEST_CELLS = 5
# The halves of a bell curve have a gap of 1.32, and those of a flat continuum 1.73.
LEAST_GAP = 1.6

# Chance widens the gap to a small group. This keeps simulated single populations of 20 to 1,000
# cells whole.
_ALLOWANCE = 4.0
_CUT_STEPS = 3
_NEIGHBOURS = 2
_PAIR_CELLS = 150  # of each group
_PAIR_GENES = 500
_PAIR_AXES = 8


def gap(points: np.ndarray, second: np.ndarray) -> float:
    """The gap between two groups of `points` (cells, axes), of which `second` marks one.

    On the line that best tells them apart, it is the distance between their means over the sum of
    their standard deviations, less an allowance for small groups. Each cell is placed by a line
    fitted without it, and the cut is moved to the midpoint of the means; if that makes other
    groups than those given, the gap is 0.
    """
    axes, strengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    axes = axes[:, strengths > 1e-5 * strengths.max(initial=0)]
    wanted, leverage = second - second.mean(), np.square(axes).sum(axis=1)
    line = (axes @ (wanted @ axes) - leverage * wanted) / (1 - leverage)
    side = second
    for _ in range(_CUT_STEPS):
        side = line > (line[side].mean() + line[~side].mean()) / 2
        if min(side.sum(), (~side).sum()) < 2:
            return 0.0
    for found, given in ((side, second), (~side, ~second)):
        if 2 * (found & given).sum() <= max(found.sum(), given.sum()):
            return 0.0
    high, low = line[side], line[~side]
    width = (high.mean() - low.mean()) / (high.std() + low.std() + 1e-12)
    return float(width / (1 + _ALLOWANCE * (1 / len(high) + 1 / len(low))))


def join(
    profiles: Profiles, points: np.ndarray, groups: list[np.ndarray], least: float
) -> list[np.ndarray]:
    """Join `groups` of cells, nearest in `points` first, until neighbours have a gap of `least`."""
    held = dict(enumerate(groups))
    centres = {name: points[cells].mean(axis=0) for name, cells in held.items()}
    parted = set()
    while len(held) > 1:
        for pair in _neighbours(centres):
            if pair in parted or _parted(profiles, points, *map(held.__getitem__, pair), least):
                parted.add(pair)
                continue
            name = max(held) + 1
            held[name] = np.union1d(*map(held.pop, pair))
            centres = {other: centres[other] for other in centres if other not in pair}
            centres[name] = points[held[name]].mean(axis=0)
            break
        else:
            break
    return list(held.values())


def _neighbours(centres: dict[int, np.ndarray]) -> list[tuple[int, int]]:
    names, places = list(centres), np.array(list(centres.values()))
    distances = cdist(places, places)
    np.fill_diagonal(distances, -1)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, 1 : _NEIGHBOURS + 1]
    pairs = {(min(one, other), max(one, other)) for one, row in enumerate(nearest) for other in row}
    return [(names[i], names[j]) for i, j in sorted(pairs, key=lambda at: (distances[at], at))]


def _parted(
    profiles: Profiles, points: np.ndarray, first: np.ndarray, second: np.ndarray, least: float
) -> bool:
    if min(len(first), len(second)) < FEWEST_CELLS:
        return False
    first, second = first[:_PAIR_CELLS], second[:_PAIR_CELLS]
    cells = np.concatenate([first, second])
    side = np.arange(len(cells)) >= len(first)
    # Depth moves each lineage in a direction of its own, so only the pair's own axes are free of
    # it. They are costly, and not worth finding for groups that run together on the shared ones.
    if gap(points[cells], side) < min(least, LEAST_GAP):
        return False
    pair = profiles.take(cells)
    (own,) = coordinates([pair], genes=_PAIR_GENES, axes=_PAIR_AXES, cells=len(cells))
    return gap(own, side) > least
