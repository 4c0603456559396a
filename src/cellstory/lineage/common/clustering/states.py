"""Groups of cells that run through a time course. A state is one group at one time point.

The time points are aligned and clustered together, on the axes that recur between them, and
clusters are joined unless they are apart. Each group is then searched on its own axes for cleanly
separate parts: rare lineages, and sisters of the last time point. At last each time point is asked
whether it contradicts a border that the others gave it.
"""

from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from cellstory.data.reduction.pca import principal_axes
from cellstory.lineage.common.clustering.alignment import recurring_axes, time_shifts
from cellstory.lineage.common.clustering.distances import nearest, squared_distances
from cellstory.lineage.common.clustering.kmeans import kmeans
from cellstory.lineage.common.clustering.partitions import centred, contingency, group_means
from cellstory.lineage.common.clustering.separation import (
    FEWEST_CELLS,
    Cells,
    Criterion,
    apart,
    join,
    line,
)

# Just beyond an even continuum. A further look searches many more directions, among them those of
# single embryos and batches, so it asks for nearly empty space between the parts.
_FIRST_LOOK = Criterion(z=2, separation=1.85, distance=0.5, clear=2.5)
_FURTHER_LOOK = Criterion(z=2.5, separation=2.5, distance=0.7, clear=2.5)
# Where samples are known those cannot mislead, so sisters may also just be parting at the end.
_LAST_LOOK = Criterion(z=0.5, separation=1.75, distance=0.7, clear=2.5)
_FEWEST_SAMPLES = 3

_FITTED_CELLS = 3000
_OUTLYING_CELLS = 100
_CELLS_A_CLUSTER = 15
_CLUSTERS = (6, 40)
_OWN_AXES = 8
_OWN_CLUSTERS = 5
_PRIOR_CELLS = 5  # by so many, a state's mean is drawn to that of its group over all time points
_RIDGE = 0.3
_NEARER = 0.6  # the halves of a bell curve lie 0.4 times as far apart as the least separate groups


def find_groups(cells: Cells, seed: int = 0, resolution: float = 1.0) -> np.ndarray:
    """A group for each cell, numbered from 0. `resolution` divides the evidence asked for."""
    if len(cells) < 2 * FEWEST_CELLS or not cells.points.any():
        return np.zeros(len(cells), np.intp)
    first = _FIRST_LOOK / resolution
    head = cells.take(slice(_FITTED_CELLS))
    weighted = replace(cells, points=cells.points @ recurring_axes(head.points, head.times))
    aligned = _aligned(weighted)
    labels = _first_look(aligned, first, seed, resolution)

    waiting = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    count = 0
    while waiting:
        members = waiting.pop()
        own = own_axes(cells.take(members))
        if (parts := clean_parts(own, seed, resolution)).any():
            waiting += [members[parts == part] for part in np.unique(parts)]
        else:
            halves = _parting(own, _LAST_LOOK / resolution, seed)
            labels[members], count = count + halves, count + 1 + halves.max()
    return _undivided(cells, labels, first)


def classify(known: Cells, labels: np.ndarray, points: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The nearest of the groups that `known` has at each cell's time point, or else of all.

    Distances discount the directions in which the states are wide.
    """
    count, span = labels.max() + 1, max(known.times.max(), times.max(initial=0)) + 1
    states = known.times * count + labels
    sizes = np.bincount(states, minlength=span * count).reshape(span, count, 1)
    means = group_means(known.points, states, span * count).reshape(span, count, -1)
    overall = group_means(known.points, labels, count)
    means += _PRIOR_CELLS / (sizes + _PRIOR_CELLS) * (overall - means)
    head = slice(10 * _FITTED_CELLS)
    residuals = known.points[head] - means.reshape(span * count, -1).take(states[head], axis=0)
    within = residuals.T @ residuals
    within.flat[:: len(within) + 1] += _RIDGE * within.trace() / len(within) + 1e-9
    pulls = means @ np.linalg.inv(within)
    present = np.where(sizes.any(axis=1, keepdims=True), sizes, sizes.sum(axis=0))[..., 0] > 0
    offsets = -0.5 * np.vecdot(pulls, means)
    found = np.zeros(len(times), np.intp)
    for time in np.flatnonzero(np.bincount(times)):
        own, held = np.flatnonzero(times == time), np.flatnonzero(present[time])
        scores = points.take(own, axis=0) @ pulls[time, held].T
        found[own] = held[(scores + offsets[time, held]).argmax(axis=1)]
    return found


def own_axes(cells: Cells) -> Cells:
    """The cells on the axes along which they differ within time points, with the shifts removed."""
    residuals = centred(cells.points, cells.times)
    axes = principal_axes(_with_outlying(residuals), _OWN_AXES)[1]
    return _aligned(replace(cells, points=cells.points @ axes))


def _aligned(cells: Cells) -> Cells:
    head = cells.take(slice(_FITTED_CELLS))
    shifts = time_shifts(head.points, head.times, cells.times.max() + 1)
    return replace(cells, points=centred(cells.points - shifts.take(cells.times, axis=0)))


def _first_look(cells: Cells, least: Criterion, seed: int, resolution: float) -> np.ndarray:
    head = cells.take(slice(5 * _FITTED_CELLS))
    points = head.points[:_FITTED_CELLS]
    spreads = np.sqrt(np.maximum(np.linalg.eigvalsh(points.T @ points), 1e-12))
    # As many clusters as the data have dimensions: n lineages span n - 1.
    wanted = resolution * np.clip(spreads.sum() ** 2 / (spreads @ spreads), *_CLUSTERS)
    k = int(np.clip(len(points) // _CELLS_A_CLUSTER, 2, max(wanted, 2)))
    # By direction, since a shallow or immature cell shows its lineage less strongly.
    units = head.points / (np.linalg.norm(head.points, axis=1, keepdims=True) + 1e-9)
    # Small clusters can be too weak to stay apart, one after the other, where two halves would.
    for count in (k, 2):
        found = kmeans(units[:_FITTED_CELLS], [count], seed=seed, restarts=2)[count].labels
        labels = join(head, nearest(units, group_means(units[: len(found)], found, count)), least)
        if labels.any():
            break
    else:
        return np.zeros(len(cells), np.intp)
    labels = classify(head, labels, head.points, head.times)
    labels = join(head, labels, least)
    rest = cells.take(slice(len(head), None))
    return np.append(labels, classify(head, labels, rest.points, rest.times))


def clean_border(cells: Cells, first: np.ndarray, second: np.ndarray, resolution: float) -> bool:
    """Whether nearly empty space lies between two groups, however wide they are in other ways."""
    return apart(cells, first, second, replace(_FURTHER_LOOK, distance=0) / resolution)


def clean_parts(cells: Cells, seed: int, resolution: float) -> np.ndarray:
    """The clean parts of one group on its `own_axes`; all 0 unless some time point holds two."""
    whole = np.zeros(len(cells), np.intp)
    if len(cells) < 3 * FEWEST_CELLS or not cells.points.any():
        return whole
    centres = _centres(_with_outlying(cells.points), seed)
    labels = join(cells, nearest(cells.points, centres), _FURTHER_LOOK / resolution)
    if np.count_nonzero(contingency(cells.times, labels), axis=1).max() < 2:
        return whole
    for _ in range(2):  # the clusters were round, and the parts need not be
        labels = classify(cells, labels, cells.points, cells.times)
    return np.unique(labels, return_inverse=True)[1]


def _parting(cells: Cells, least: Criterion, seed: int) -> np.ndarray:
    """Two halves of the last time point, if they are apart and the group widens that way."""
    whole, last = np.zeros(len(cells), np.intp), cells.times == cells.times.max()
    now, before = np.count_nonzero(last), np.count_nonzero(~last)
    samples = np.count_nonzero(np.bincount(cells.strata[last]))
    if now < 2 * _CELLS_A_CLUSTER or before < 2 or samples < _FEWEST_SAMPLES:
        return whole
    points = cells.points[:_FITTED_CELLS]
    centres = group_means(points, kmeans(points, [2], seed=seed, restarts=2)[2].labels, 2)
    upper = nearest(cells.points, centres) == 1
    places = centred(cells.points, cells.times) @ (centres[1] - centres[0])
    widening = fdtrc(now - 1, before - 1, places[last].var() / (places[~last].var() + 1e-30)) < 0.01
    halves = np.flatnonzero(last & ~upper), np.flatnonzero(last & upper)
    if not (widening and apart(cells, *halves, least)):
        return whole
    return (last & (upper != (upper.mean() > 0.5))).astype(np.intp)


def _centres(points: np.ndarray, seed: int) -> np.ndarray:
    """Those of k-means, and a few more at outlying cells: k-means passes over a rare lineage."""
    k = min(max(len(points) // _CELLS_A_CLUSTER, 2), _OWN_CLUSTERS)
    found = kmeans(points, [k], seed=seed, restarts=1)[k].labels
    centres = group_means(points, found, k)
    seeds = _farthest(centred(points, found), min(len(points) // (10 * _CELLS_A_CLUSTER), 3))
    # Short of it, since the cell is an extreme of its lineage too.
    centres = np.concatenate([centres, (2 * points[seeds] + centres[found[seeds]]) / 3])
    for _ in range(3 if seeds.size else 0):
        found = nearest(points, centres)
        centres = group_means(points, found, found.max() + 1)[np.bincount(found) > 0]
    return centres


def _with_outlying(points: np.ndarray) -> np.ndarray:
    """The first cells, and those of the rest that lie farthest out, as a rare lineage would."""
    if not len(rest := points[_FITTED_CELLS:]):
        return points
    return np.concatenate([points[:_FITTED_CELLS], rest[_farthest(rest, _OUTLYING_CELLS)]])


def _farthest(points: np.ndarray, count: int) -> np.ndarray:
    nearness = -np.vecdot(points, points)
    chosen = np.argpartition(nearness, min(count, len(points) - 1))[:count]
    return chosen[nearness[chosen].argsort()]


def _undivided(cells: Cells, labels: np.ndarray, least: Criterion) -> np.ndarray:
    """`labels`, with two groups joined in each time point that contradicts their border.

    A border that later time points drew also cuts through their common progenitor. There the two
    parts lie much closer together than the groups do elsewhere, and are not apart by themselves.
    """
    count, span = labels.max() + 1, cells.times.max() + 1
    labels = labels.copy()
    cleared: set[tuple[int, int]] = set()
    while count > 1:
        states = cells.times * count + labels
        sizes = np.bincount(states, minlength=span * count).reshape(span, count)
        means = group_means(cells.points, states, span * count).reshape(span, count, -1)
        pairs = set()
        for time, own in enumerate(sizes):
            if len(present := np.flatnonzero(own)) > 1:
                distances = squared_distances(means[time, present], means[time, present])
                np.fill_diagonal(distances, np.inf)
                near = np.sort([present, present[distances.argmin(axis=1)]], axis=0)
                pairs |= set(map(tuple, near.T.tolist()))
        before = labels.copy()
        for pair in sorted(pairs - cleared):
            cleared.add(pair)
            first, second = (np.flatnonzero(labels == label) for label in pair)
            for time in _contradicting(cells, first, second, least):
                one, other = (own[cells.times[own] == time] for own in (first, second))
                # Their descendants may differ in other genes than they do.
                if not apart(cells, one, other, replace(least, distance=0)):
                    labels[one] = labels[other] = pair[int(len(other) > len(one))]
        if np.array_equal(labels, before):
            break
    return np.unique(labels, return_inverse=True)[1]


def _contradicting(
    cells: Cells, first: np.ndarray, second: np.ndarray, least: Criterion
) -> np.ndarray:
    """The time points in which two groups are nearer than they are in the rest, beyond chance."""
    span = cells.times.max() + 1
    sizes = np.array([np.bincount(cells.times[own], minlength=span) for own in (first, second)])
    shared = np.flatnonzero(sizes.all(axis=0))
    if len(shared) < 2:
        return shared[:0]
    first, second = (own[sizes.min(axis=0)[cells.times[own]] > 0] for own in (first, second))
    places = line(cells, first, second)
    parts = np.append(cells.times[first], span + cells.times[second])
    means = np.bincount(parts, places, 2 * span) / np.maximum(sizes.ravel(), 1)
    squares = np.bincount(parts % span, np.square(places - means[parts]), span)[shared]
    freedom = sizes.sum(axis=0)[shared] - 2
    variance = squares.sum() / max(freedom.sum(), 1)
    spreads = np.sqrt((squares + _PRIOR_CELLS * variance) / (freedom + _PRIOR_CELLS))
    distances = (means[span:] - means[:span])[shared]
    weights = 1 / (1 / sizes[:, shared]).sum(axis=0)
    others = (weights @ distances - weights * distances) / (weights.sum() - weights)
    errors = np.sqrt(variance * (1 / weights + 1 / (weights.sum() - weights)))
    nearer = (distances < _NEARER * others) & (others - distances > 3 * errors)
    return shared[nearer & (distances < 2 * least.separation * spreads)]
