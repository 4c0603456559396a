"""Ranks candidate stories over resamples."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cellstory import parallel
from cellstory.lineage.course import Course
from cellstory.lineage.features import Profiles
from cellstory.lineage.resampling import POOL, draws
from cellstory.lineage.scores import Candidate
from cellstory.lineage.search import Method, Search, search
from cellstory.lineage.states import states_of

_INTERVAL = (0.05, 0.95)
# A candidate is tied with the first unless it scores lower in this share of the resamples.
_CLEAR_LEAD = 0.9


def ranking(
    course: Course, method: Method, whole: Search, candidates: Sequence[Candidate], resamples: int
) -> pl.DataFrame:
    """reference (an index), k, ars, support, low, high, tied; best first.

    `whole` is the search of all the cells. Each resample runs the whole search again. One
    population, if it is the answer, is the first of the candidates.
    """
    scores = np.array([_ars(whole, candidates)])
    if not resamples:
        unknown = dict.fromkeys(("support", "low", "high"), pl.lit(None, pl.Float64))
        return _table(candidates, scores, scores[0]).with_columns(**unknown)

    items = list(enumerate(draws(course, resamples, method.seed)))
    profiles = [each.take(slice(POOL)) for each in course.profiles]
    if candidates[0][1] == 1:
        # With no states to agree with, every score is 0: what can vary is whether there are any.
        alone = parallel.run(_undivided, items, shared=(profiles, method), what="Resampling")
        support = (pl.col("k") == 1) * float(np.mean(alone))
        return _table(candidates, scores, scores[0]).with_columns(support=support)
    points = [course.features[rows[:POOL]] for rows in course.rows]
    shared = (points, profiles, method, candidates)
    resampled = parallel.run(_resampled_ars, items, shared=shared, what="Resampling")
    return _table(candidates, np.array(resampled), scores[0])


def _table(candidates: Sequence[Candidate], scores: np.ndarray, whole: np.ndarray) -> pl.DataFrame:
    """Summarises (resamples, candidates) scores.

    Equal means go to the higher score on the `whole` data, the smaller k and the earlier reference.
    """
    table = pl.DataFrame(candidates, schema=["reference", "k"], orient="row")
    mean = scores.mean(axis=0)
    order = np.lexsort((table["reference"], table["k"], -whole, -mean))
    tied = ((scores < scores[:, order[:1]]).mean(axis=0) < _CLEAR_LEAD) & scores.any()
    # A resample in which nothing scores supports no story.
    winners = (scores == scores.max(axis=1, keepdims=True)) & (scores > 0)
    support = (winners / np.maximum(winners.sum(axis=1, keepdims=True), 1)).mean(axis=0)
    low, high = np.quantile(scores, _INTERVAL, axis=0)
    columns = {"ars": mean, "support": support, "low": low, "high": high}
    return table.with_columns(**columns, tied=tied & (tied.sum() > 1))[order]


def _ars(found: Search, candidates: Sequence[Candidate]) -> list[float]:
    """Rounded, so that the order of a sum cannot break a tie."""
    scores = found.scores
    return [round(scores[each].ars, 12) if each in scores else 0.0 for each in candidates]


def _resampled_ars(
    item: tuple[int, list[np.ndarray]],
    points: Sequence[np.ndarray],
    profiles: Sequence[Profiles],
    method: Method,
    candidates: Sequence[Candidate],
) -> list[float]:
    number, draw = item
    found = search(
        [points[time][kept] for time, kept in enumerate(draw)],
        [profiles[time].take(kept) for time, kept in enumerate(draw)],
        method.for_resample(number),
    )
    return _ars(found, candidates)


def _undivided(
    item: tuple[int, list[np.ndarray]], profiles: Sequence[Profiles], method: Method
) -> bool:
    number, draw = item
    seed = method.for_resample(number).seed
    return not any(states_of(profiles[t].take(kept), seed).any() for t, kept in enumerate(draw))
