"""Axes for sisters that the axes of the whole course cannot tell apart.

Among many lineages, the genes that part two small ones are lost in the noise of the rest. So each
group is examined on its own genes. Where it falls into parts, the lines between them become new
axes, on which all other cells lie at 0.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cellstory._utils import parallel
from cellstory.data.reduction.pca import principal_axes
from cellstory.lineage.common.clustering.consensus import ranks_within
from cellstory.lineage.common.clustering.distances import nearest
from cellstory.lineage.common.clustering.partitions import centred, group_means
from cellstory.lineage.common.clustering.separation import FEWEST_CELLS, Cells
from cellstory.lineage.common.clustering.states import classify, clean_parts, own_axes
from cellstory.lineage.common.course import TimeCourse
from cellstory.lineage.common.features import CellBlock, corrected_pca

_GENES = 300
_AXES = 15
_FITTED_CELLS = 3000


def refined(
    course: TimeCourse, labels: np.ndarray, seed: int, resolution: float
) -> tuple[TimeCourse, np.ndarray]:
    """The course with further axes, and the finer `labels` of the first cells of its stack."""
    cells, count = course.stacked, len(labels)
    rest = cells.take(slice(count, None))
    labels = np.append(labels, classify(cells.take(slice(count)), labels, rest.points, rest.times))
    positions, columns, families = ranks_within(cells.times), [], labels.copy()
    shared = (course.profiles, seed, resolution)
    # One group has been examined on its own genes already.
    waiting = [np.flatnonzero(labels == own) for own in np.unique(labels)] if labels.any() else []
    while waiting := [members for members in waiting if len(members) >= 3 * FEWEST_CELLS]:
        tasks = [(cells.take(members), positions[members]) for members in waiting]
        what, brief = "Finding sisters", len(cells) <= _FITTED_CELLS
        found = parallel.on_threads(_examined, tasks, shared=shared, what=what, brief=brief)
        groups, waiting = waiting, []
        for members, (parts, places) in zip(groups, found, strict=True):
            if parts.any():
                labels[members] = np.where(parts > 0, labels.max() + parts, labels[members])
                waiting += [members[parts == part] for part in np.unique(parts)]
                columns.append(np.zeros((len(cells), places.shape[1]), np.float32))
                columns[-1][members] = places
    if columns:
        further = np.hstack(columns)
        for part, home in _neighbours(cells, labels, families):
            both = np.sort(np.append(part, home))
            parts = _examined((cells.take(both), positions[both]), *shared)[0]
            mine, theirs = (np.bincount(parts[both.searchsorted(own)]) for own in (part, home))
            if mine.argmax() == theirs.argmax():
                labels[part], families[part] = labels[home[0]], families[home[0]]
                further[part] = further[home].mean(axis=0)
        points = np.hstack([cells.points, further])
        profiles = (
            replace(p, points=points[cells.times == t]) for t, p in enumerate(course.profiles)
        )
        course = replace(course, profiles=tuple(profiles))
    return course, labels[:count]


def _neighbours(
    cells: Cells, labels: np.ndarray, families: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each lesser part of a group, with the nearest larger group of another family at its times.

    The part may be cells of that neighbour, which the first axes put on the wrong side.
    """
    for family in np.unique(families):
        parts, counts = np.unique(labels[families == family], return_counts=True)
        for label in np.delete(parts, counts.argmax()):
            part = np.flatnonzero(labels == label)
            beside = np.flatnonzero(np.isin(cells.times, cells.times[part]) & (families != family))
            sizes = np.bincount(labels[beside], minlength=1)
            if (larger := np.flatnonzero(sizes > len(part))).size:
                centres = group_means(cells.points[beside], labels[beside], len(sizes))[larger]
                near = larger[nearest(cells.points[part].mean(axis=0, keepdims=True), centres)[0]]
                yield part, beside[labels[beside] == near]


def _examined(
    task: tuple[Cells, np.ndarray], profiles: tuple[CellBlock, ...], seed: int, resolution: float
) -> tuple[np.ndarray, np.ndarray]:
    """The parts of a group, and its cells' places on the axes between them."""
    cells, positions = task
    times = np.unique(cells.times)
    blocks = [profiles[time].take(positions[cells.times == time]) for time in times]
    own = corrected_pca(blocks, genes=_GENES, axes=_AXES, cells=_FITTED_CELLS // len(times))
    points = np.concatenate(own)[np.argsort(np.argsort(cells.times, kind="stable"))]
    if not points.size:
        return np.zeros(len(cells), np.intp), points
    parts = clean_parts(own_axes(replace(cells, points=points)), seed, resolution)
    if not parts.any():
        return parts, points
    means = group_means(points, parts, parts.max() + 1)
    # About the group's mean, or the axis would also set the group apart from all other cells.
    return parts, centred(points) @ principal_axes(centred(means), parts.max())[1]
