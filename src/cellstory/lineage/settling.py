"""Stops a classifier from dividing one population among lineages that have yet to arise."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from cellstory.lineage.scores import contingency, squared_distances

_TOO_MANY_TO_MISS = 3  # expected cells: sampling draws none of them one time in twenty


def group_means(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, features) means of `values` (cells, features); zeros for an empty group."""
    cells = len(groups)
    members = sparse.csc_array(
        (np.ones(cells, values.dtype), groups, np.arange(cells + 1)), shape=(count, cells)
    )
    return (members @ values) / np.maximum(np.bincount(groups, minlength=count), 1)[:, None]


def settle(
    values: np.ndarray, states: np.ndarray, labels: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """`labels`, with each state given to its main lineage except where it really holds another.

    A classifier must put every cell somewhere, so it cuts a progenitor state in two along the
    line between its daughters. A part of a state keeps its own lineage only if it lies at least
    half as far from the main part, along that line, as the two lineages do in the reference.
    A shift of the whole time point does not change this.

    Parameters
    ----------
    values : (cells, features), of one time point
    states, labels : (cells,)
    centres : (lineages, features), the means of the reference's clusters
    """
    counts = contingency(states, labels)
    if np.count_nonzero(counts, axis=1).max() < 2:
        return labels
    parts = states.astype(np.intp) * counts.shape[1] + labels
    means = group_means(values, parts, counts.size).reshape(*counts.shape, -1)
    main = counts.argmax(axis=1)
    lines = centres[: counts.shape[1]] - centres[main, None]
    offsets = means - means[np.arange(len(main)), main, None]
    apart = 2 * (offsets * lines).sum(axis=2) >= np.square(lines).sum(axis=2)
    return np.where(apart[states, labels], labels, main[states]).astype(labels.dtype)


def close_gaps(
    points: Sequence[np.ndarray], classes: Sequence[np.ndarray], reference: int
) -> list[np.ndarray]:
    """`classes` (labels of each time point), renamed so that no lineage skips a time point.

    A progenitor is about as near to one daughter as to the other, and may take their labels in
    turns. Going outwards from the reference, a group whose label the time point just passed lacks
    takes the nearest label that is there and would otherwise end. No cell changes its group.
    """
    classes, count = list(classes), int(classes[reference].max()) + 1
    for time in (*range(reference - 1, -1, -1), *range(reference + 1, len(classes))):
        inner = time + 1 if time < reference else time - 1
        here, there = (np.bincount(classes[each], minlength=count) for each in (time, inner))
        expected = here / here.sum() * there.sum()
        skipping = np.flatnonzero((there == 0) & (expected >= _TOO_MANY_TO_MISS))
        ending = np.flatnonzero((here == 0) & (there > 0))
        if skipping.size and ending.size:
            means, others = (group_means(points[t], classes[t], count) for t in (time, inner))
            old, new = linear_sum_assignment(squared_distances(means[skipping], others[ending]))
            names = np.arange(count, dtype=np.int8)
            names[skipping[old]] = ending[new]
            classes[time] = names[classes[time]]
    return classes
