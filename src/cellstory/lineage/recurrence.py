"""Follows single cells of a story through resamples of its reference."""

import numpy as np

from cellstory import parallel
from cellstory.lineage.course import Course
from cellstory.lineage.features import Profiles
from cellstory.lineage.partitions import rename_like
from cellstory.lineage.resampling import POOL, draws
from cellstory.lineage.search import Method, classify
from cellstory.lineage.states import states_of

_RESAMPLES = 10


def recurrence(
    course: Course,
    method: Method,
    reference: int,
    codes: np.ndarray,
    rows: np.ndarray,
    *,
    by_states: bool,
) -> np.ndarray:
    """The share of resamples in which each of the input `rows` is given its lineage again.

    Each resample divides the reference anew, into states or into clusters, and trains a new
    classifier. `codes` is the lineage of every input row.
    """
    pool = course.rows[reference][:POOL]
    profiles = course.profiles[reference].take(slice(POOL)) if by_states else None
    resamples = draws(course, _RESAMPLES, method.seed, only=reference)
    items = [(kept, method.for_resample(number)) for number, (kept,) in enumerate(resamples)]
    shared = (course.features[pool], profiles, codes[pool], course.features[rows])
    labels = np.array(parallel.run(_relabel, items, shared=shared, what="Auditing"))
    return (labels == codes[rows]).mean(axis=0)


def _relabel(
    item: tuple[np.ndarray, Method],
    reference: np.ndarray,
    profiles: Profiles | None,
    lineages: np.ndarray,
    cells: np.ndarray,
) -> np.ndarray:
    kept, method = item
    values, k = reference[kept], int(lineages.max()) + 1
    if profiles is None:
        found = method.cluster(values, [k]).get(k)
    else:
        found = states_of(profiles.take(kept), method.seed)
    if found is None or not found.any():
        return np.full(len(cells), -1)
    return rename_like(found, lineages[kept])[classify(values, [found], cells, method)[0]]
