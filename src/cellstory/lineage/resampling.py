"""Resamples of a time course, drawn by sample: the cells of one embryo are not independent."""

import numpy as np

from cellstory.lineage.course import Course

# A resample has so many cells of a time point, drawn from the first `POOL` of its shuffled rows,
# so that its cost does not grow with the data.
CELLS = 1000
POOL = 5000

_FOLDS = 5
# With fewer samples than this, leaving one out would leave too little of the time point.
_FEWEST_SAMPLES = 3


def draws(
    course: Course, count: int, seed: int, cap: int = CELLS, *, only: int | None = None
) -> list[list[np.ndarray]]:
    """For each resample and time point (or `only` that one), sorted positions in `course.rows[t]`.

    Each resample leaves out a fifth of a time point's samples, or of its cells where it has
    too few samples, and then keeps at most `cap` cells. As in cross-validation, every five
    resamples leave each sample out once, so that their mean depends little on the seed.
    """
    columns = []
    for index in range(len(course.rows)) if only is None else [only]:
        generator = np.random.default_rng([seed, index])
        units = _units(course, course.rows[index][:POOL])
        column = []
        for draw in range(count):
            if draw % _FOLDS == 0:
                folds = generator.permutation(max(units.max() + 1, _FOLDS)) % _FOLDS
            kept = np.flatnonzero((folds[units] != draw % _FOLDS) | (len(units) < _FOLDS))
            column.append(np.sort(generator.permutation(kept)[:cap]))
        columns.append(column)
    return [list(draw) for draw in zip(*columns, strict=True)]


def _units(course: Course, rows: np.ndarray) -> np.ndarray:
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
