"""Whether two groups of cells are two populations, and joining those that are one.

The null model is one population with a log-concave density. That covers a bell curve, a skewed
cloud and an even continuum, and it holds for every projection of them. Two groups are apart if,
on the line between them, fewer cells lie in the middle than such a density allows. Cells are
counted within each time point, and the counts are then added up. So small time points share their
evidence, and a difference between time points gives none. Nor does one between samples.
"""

from dataclasses import dataclass

import numpy as np

from cellstory._utils.compiled import vectorised
from cellstory.lineage.common.clustering.partitions import centred, group_means

FEWEST_CELLS = 4
_TESTED_CELLS = 400  # of the smaller group, so that a large course does not magnify a slight dip
_NEIGHBOURS = 2
_BALANCE = 0.7  # of the groups' usual balance in numbers, for a time point to count
# What one time point shows without samples may be an embryo, unless the groups are far apart.
_UNREPLICATED, _FAR = 1.3, 1.2
_LARGEST_EFFECT = 2.5  # more comes of samples that differ in their shares of two real lineages
_WITHIN_SAMPLES = 0.3  # of the variance along the line; with less, it is samples that differ
_CURVE = 0.55  # the share of the groups' radii that lies along their line
# The centre and half the width of each middle window, where the groups' means are 0 and 1.
_WINDOWS = (
    *((1 / 2, half) for half in (1 / 8, 1 / 4, 3 / 8)),
    *((centre, half) for centre in (3 / 8, 5 / 8) for half in (1 / 8, 3 / 16)),
)


@dataclass(frozen=True)
class Cells:
    """`points` (cells, axes) in a random order, with each cell's time point and stratum.

    A stratum is one sample of one time point. Both are numbered from 0.
    """

    points: np.ndarray
    times: np.ndarray
    strata: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def take(self, cells: np.ndarray | slice) -> "Cells":
        """These cells, in this order."""
        return Cells(self.points[cells], self.times[cells], self.strata[cells])


@dataclass(frozen=True)
class Criterion:
    """What two groups must show to stay apart.

    `z` is the shortage of cells between them, in standard errors. `separation` is the distance
    between their means over the sum of their standard deviations on the line between them: the
    halves of a bell curve have 1.32, and those of an even continuum 1.73. `distance` is the same
    over their radii in all directions, so that a slight difference in a wide cloud does not count.
    Where the groups spread mostly along that line they may be stretches of one curve, on which a
    bend or a change of pace also piles cells up. `clear` is the separation asked of those.
    """

    z: float
    separation: float
    distance: float
    clear: float

    @property
    def strict(self) -> bool:
        """Whether all groups must be clearly separate."""
        return self.separation >= self.clear

    def __truediv__(self, resolution: float) -> "Criterion":
        return Criterion(*(value / resolution for value in vars(self).values()))


def line(cells: Cells, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The places of `first` and then `second` on their discriminant, each fitted without itself."""
    points = centred(cells.points.take(np.concatenate([first, second]), axis=0)).astype(np.float64)
    wanted = (np.arange(len(points)) >= len(first)) - len(second) / len(points)
    scatter, direction = points.T @ points, wanted @ points
    within = scatter.trace() - direction @ direction / (wanted @ wanted)
    # Halfway to a sphere: a full discriminant would seek out the narrowest directions.
    scatter.flat[:: len(scatter) + 1] += max(within, 0) / len(scatter) + 1e-9
    pulls = points @ np.linalg.inv(scatter)
    leverage = np.vecdot(pulls, points)
    return (pulls @ direction - leverage * wanted) / np.maximum(1 - leverage, 1e-9)


def apart(cells: Cells, first: np.ndarray, second: np.ndarray, least: Criterion) -> bool:
    """Whether two groups, given as rising indices, meet the criterion where both are sampled.

    A time point that has only the edge of one group says nothing of their border. A common
    progenitor fills the space between its daughters, so a strict criterion is also tried on the
    time point in which they differ most.
    """
    whole = first, second
    first, second = _where_both(cells.times, first, second)
    if 0 < min(len(first), len(second)) < FEWEST_CELLS <= min(map(len, whole)):
        # Too few to count, so it is enough that they lie beyond the reach of both groups.
        between = _spread(cells.points, first)[0] - _spread(cells.points, second)[0]
        return _length(between) > _FAR * sum(_spread(cells.points, own)[1] for own in whole)
    found = _meets(cells, first, second, least)
    if found or not least.strict or min(len(first), len(second)) < FEWEST_CELLS:
        return found
    times = cells.times[first], cells.times[second]
    one, other = map(np.bincount, times)
    if np.count_nonzero(one) < 2:
        return False
    means = (
        group_means(cells.points.take(own, axis=0), when, len(one))
        for own, when in zip((first, second), times, strict=True)
    )
    offsets = np.subtract(*means)
    time = (np.vecdot(offsets, offsets) * one * other / (one + other + 1)).argmax()
    return _meets(cells, first[times[0] == time], second[times[1] == time], least)


def _where_both(times: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """The cells of two groups in the time points that have their usual balance in numbers."""
    span, when = times.max() + 1, (times[first], times[second])
    one, other = (np.bincount(own, minlength=span) for own in when)
    both, total = np.sqrt(one * other), one + other
    shared = both * (total @ (both > 0)) > _BALANCE * total * both.sum()
    return first[shared[when[0]]], second[shared[when[1]]]


def _meets(cells: Cells, first: np.ndarray, second: np.ndarray, least: Criterion) -> bool:
    if min(len(first), len(second)) < FEWEST_CELLS:
        return False
    if min(len(first), len(second)) > _TESTED_CELLS:
        # Both are thinned alike, or the step in density would pass for a border.
        last = max(first[_TESTED_CELLS], second[_TESTED_CELLS])
        first, second = first[first < last], second[second < last]
    (one, radius), (other, other_radius) = (_spread(cells.points, own) for own in (first, second))
    distance = _length(one - other) / (radius + other_radius + 1e-9)
    if distance <= least.distance:
        return False
    both, places = np.concatenate([first, second]), line(cells, first, second)
    times, strata = cells.times[both], cells.strata[both]
    z, separation = valley(places, len(first), times)
    if z <= least.z:
        return False
    # Chance widens a small group's gap.
    clear = least.clear * (1 + 1 / len(first) + 1 / len(second))
    samples = np.count_nonzero(np.bincount(strata))
    if least.strict and samples == 1 and distance < _FAR:
        clear *= _UNREPLICATED
    strict = least.strict or distance > _CURVE * separation
    if separation <= (clear if strict else least.separation):
        return False
    within = _variance_within(places, strata) / (_variance_within(places, times) + 1e-12)
    # The cells of one sample count as fewer, by Kish's design effect.
    effect = 1 + (len(both) / samples - 1) * max(1 - within, 0)
    return within >= _WITHIN_SAMPLES and z > least.z * min(effect, _LARGEST_EFFECT) ** 0.5


def _variance_within(places: np.ndarray, codes: np.ndarray) -> float:
    sizes = np.bincount(codes)
    between = np.square(np.bincount(codes, places)) @ (1 / np.maximum(sizes, 1))
    return float(places @ places - between) / max(len(places) - int(np.count_nonzero(sizes)), 1)


def _length(vector: np.ndarray) -> float:
    return float(vector @ vector) ** 0.5


@vectorised
def _spread(points: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean of some points, and their radius."""
    mean, squares = np.zeros(points.shape[1]), 0.0
    for cell in members:
        for axis in range(len(mean)):
            value = np.float64(points[np.uint64(cell), axis])
            mean[axis] += value
            squares += value * value
    for axis in range(len(mean)):
        mean[axis] /= len(members)
        squares -= len(members) * mean[axis] * mean[axis]
    return mean, (max(squares, 0.0) / (len(members) - 1)) ** 0.5


@vectorised
def valley(places: np.ndarray, first: int, times: np.ndarray) -> tuple[float, float]:
    """`z` and `separation` of a `Criterion`, for places on a line; the `first` are one group.

    The border is moved to midway between the means. If that makes other groups, both are 0.
    """
    low = high = 0.0
    for step in range(3):
        sums = np.zeros((2, 4))  # of each side: its cells, places, squares, and cells of the first
        for cell, place in enumerate(places):
            own = sums[int(place > (low + high) / 2 if step else cell >= first)]
            own[0], own[1], own[2] = own[0] + 1, own[1] + place, own[2] + place * place
            own[3] += cell < first
        low, high = sums[0, 1] / sums[0, 0], sums[1, 1] / sums[1, 0]
        if min(sums[0, 0], sums[1, 0]) < FEWEST_CELLS or high <= low:
            return 0.0, 0.0
    if 2 * sums[1, 3] > first or 2 * (sums[1, 0] - sums[1, 3]) < len(places) - first:
        return 0.0, 0.0
    deviations = 0.0
    for own in sums:
        deviations += max(own[2] / own[0] - (own[1] / own[0]) ** 2, 0.0) ** 0.5 / (high - low)
    return _shortage(places, low, high, times), 1 / (deviations + 1e-9)


@vectorised
def _shortage(places: np.ndarray, low: float, high: float, times: np.ndarray) -> float:
    """The largest z of any window. Its two neighbours reach to either side of the groups' means.

    A log-concave density is at least the weighted geometric mean of the densities on either side.
    """
    best, span = 0.0, 0
    for time in times:
        span = max(span, time + 1)
    for centre, half in _WINDOWS:
        left, right, counts = centre - half, 1 - centre - half, np.zeros((span, 3))
        for cell in range(len(places)):
            place = (places[cell] - low) / (high - low)
            if -left <= place <= 1 + right:
                counts[times[cell], int(place >= left) + int(place >= 1 - right)] += 1
        below = middle = above = expected = 0.0
        for own in counts:
            middle += own[1]
            if own[0] and own[2]:
                below, above = below + own[0], above + own[2]
                expected += half * (own[0] / left) ** (1 - centre) * (own[2] / right) ** centre
        if expected > middle:
            # Square roots give Poisson counts a variance of a quarter.
            excess = expected * ((1 - centre) ** 2 / below + centre**2 / above)
            best = max(best, 2 * (expected**0.5 - (middle + 0.25) ** 0.5) / (1 + excess) ** 0.5)
    return best


def join(cells: Cells, labels: np.ndarray, least: Criterion) -> np.ndarray:
    """`labels`, with neighbouring groups joined, nearest first, until all neighbours are apart.

    Two groups that mostly belong to different time points are joined only in those that they
    share. Whether one continues the other is for the edges to say.
    """
    members = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels))]
    count, span = len(members), cells.times.max() + 1
    centres, sizes = np.zeros((count, cells.points.shape[1])), np.zeros((count, span))
    parted, changed = np.zeros((count, count), bool), list(range(count))
    while changed:
        for group in changed:
            centres[group] = _spread(cells.points, members[group])[0]
            sizes[group] = np.bincount(cells.times[members[group]], minlength=span)
            parted[group] = parted[:, group] = False
        changed = []
        for slight, _, one, other in sorted(_neighbours(centres, sizes)):
            if parted[one, other] or apart(cells, members[one], members[other], least):
                parted[one, other] = True
                continue
            both = np.sort(np.concatenate([members[one], members[other]]))
            first = ((sizes[one] >= sizes[other]) | (not slight))[cells.times[both]]
            members[one], members[other], changed = both[first], both[~first], [one, other]
            break
    joined = np.zeros(len(cells), np.intp)
    for label, own in enumerate(filter(len, members)):
        joined[own] = label
    return joined


@vectorised
def _neighbours(centres: np.ndarray, sizes: np.ndarray) -> list[tuple[bool, float, int, int]]:
    """Near pairs that share a time point: whether they share few, their distance, and the two."""
    pairs, count = [], len(centres)
    for one in range(count):
        distances, overlaps = np.zeros(count), np.zeros(count)
        for other in range(count):
            mine = theirs = 1e-9
            for time in range(sizes.shape[1]):
                overlaps[other] += (sizes[one, time] * sizes[other, time]) ** 0.5
                mine, theirs = mine + sizes[one, time], theirs + sizes[other, time]
            overlaps[other] *= (other != one) / (mine * theirs) ** 0.5
            for axis in range(centres.shape[1] if overlaps[other] else 0):
                distances[other] += (centres[one, axis] - centres[other, axis]) ** 2
        for _ in range(_NEIGHBOURS):
            near = one
            for other in range(count):
                if overlaps[other] and (near == one or distances[other] < distances[near]):
                    near = other
            if near != one:
                pairs.append(
                    (overlaps[near] < 0.5, distances[near], min(one, near), max(one, near))
                )
            overlaps[near] = 0
    return pairs
