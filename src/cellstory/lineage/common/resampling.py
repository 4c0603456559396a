"""Resamples of a time course, drawn by sample: the cells of one embryo are not independent."""

from numbers import Integral

import numpy as np

from cellstory._utils.errors import InputError
from cellstory.lineage.common.clustering.consensus import VOTERS, Consensus, consensus
from cellstory.lineage.common.clustering.states import find_groups
from cellstory.lineage.common.course import TimeCourse
from cellstory.lineage.common.refinement import refined

# Resamples are drawn from the first `POOL` of a time point's shuffled rows, so that their cost does
# not grow with the data.
POOL = 2500
_DRAWN_CELLS = 1000
_WHOLE_CELLS = 200_000  # searched for rare lineages; the rest go to the nearest state

_MOST = 1000
_FOLDS = 5
# With fewer samples than this, leaving one out would leave too little of the time point.
_FEWEST_SAMPLES = 3


def checked_resamples(count: object, *, least: int) -> int:
    """The number of resamples that a user asked for, as a plain number."""
    if not (isinstance(count, Integral) and least <= int(count) <= _MOST):
        raise InputError(f"resamples is {count!r}; give a whole number from {least} to {_MOST:,}.")
    return int(count)


def folds(course: TimeCourse, time: int, count: int, seed: int) -> np.ndarray:
    """(resamples, cells of a time point): those that each resample may use.

    Each leaves out a fifth of the samples, or of the cells where there are too few samples. As in
    cross-validation, every five leave each sample out once, so the seed matters little.
    """
    generator = np.random.default_rng([seed, time])
    units = _units(course, course.rows[time])
    kept = np.ones((count, len(units)), bool)
    for number in range(count if len(units) >= _FOLDS else 0):
        if number % _FOLDS == 0:
            fold = (generator.permutation(max(units.max() + 1, _FOLDS)) % _FOLDS)[units]
        kept[number] = fold != number % _FOLDS
    return kept


def draws(course: TimeCourse, time: int, count: int, seed: int) -> list[np.ndarray]:
    """For each resample, sorted positions in `course.rows[time]`: at most 1,000 of its fold."""
    generator = np.random.default_rng([seed, time, 1])
    return [
        np.sort(generator.permutation(np.flatnonzero(kept[:POOL]))[:_DRAWN_CELLS])
        for kept in folds(course, time, count, seed)
    ]


def stacked_folds(course: TimeCourse, count: int, seed: int) -> np.ndarray:
    """`folds` of every time point, for the cells of `course.stacked`."""
    kept = np.zeros((count, course.source.shape[0]), bool)
    for time, rows in enumerate(course.rows):
        kept[:, rows] = folds(course, time, count, seed)
    return kept[:, course.stacked_rows]


def pooled(course: TimeCourse) -> int:
    """How many of the first cells of `course.stacked` resamples are drawn from."""
    return sum(min(len(rows), POOL) for rows in course.rows)


def find_states(
    course: TimeCourse, count: int, seed: int, resolution: float = 1.0, *, refine: bool = True
) -> tuple[TimeCourse, Consensus]:
    """The groups of `course.stacked`, and those of `count` resamples, or of the ten that vote.

    With `refine`, the course that comes back has the further axes that its groups need.
    """
    whole = find_groups(course.stacked.take(slice(_WHOLE_CELLS)), seed, resolution)
    if refine:
        course, whole = refined(course, whole, seed, resolution)
    kept = stacked_folds(course, max(count, VOTERS), seed)
    return course, consensus(course.stacked, whole, kept, pooled(course), seed, resolution)


def _units(course: TimeCourse, rows: np.ndarray) -> np.ndarray:
    """What is left out together, numbered by first cell so that sample names do not count."""
    cells = np.arange(len(rows))
    if course.samples is None:
        return cells
    codes = course.samples.codes[rows]
    if len(np.unique(codes[codes >= 0])) < _FEWEST_SAMPLES:
        return cells
    _, first, units = np.unique(
        np.where(codes >= 0, codes, -1 - cells), return_index=True, return_inverse=True
    )
    return np.argsort(np.argsort(first))[units]
