"""The resamples of a search: they rank its candidates, and say if a cell's lineage recurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cellstory._utils import parallel
from cellstory.data.columns import by_size
from cellstory.lineage.common.clustering.consensus import Consensus, groups_again, tasks
from cellstory.lineage.common.clustering.partitions import match_labels
from cellstory.lineage.common.clustering.separation import Cells
from cellstory.lineage.common.course import TimeCourse
from cellstory.lineage.common.resampling import POOL, draws, stacked_folds
from cellstory.lineage.discover.scores import Candidate
from cellstory.lineage.discover.search import Search, SearchParams, classify, search

_INTERVAL = (0.05, 0.95)
# A candidate is tied with the first unless it scores lower in this share of the resamples.
_CLEAR_LEAD = 0.9

_STORY_RESAMPLES = 10


@dataclass(frozen=True, eq=False)
class Resamples:
    """The resamples of a search. `found` has their states, where the search uses states."""

    course: TimeCourse
    method: SearchParams
    found: Consensus | None

    def whole(self) -> list[np.ndarray] | None:
        """The states of each time point."""
        if self.found is None:
            return None
        times = self.course.stacked.times
        return [
            _numbered(self.found.labels[times == time]) for time in range(len(self.course.rows))
        ]

    @property
    def pool(self) -> Cells | None:
        """The cells in which resamples find their states."""
        return None if self.found is None else self.course.stacked.take(self.found.pool)

    def each(self, count: int) -> list["_Resample"]:
        """The first `count` of them."""
        course, seed = self.course, self.method.seed
        drawn = (draws(course, time, count, seed) for time in range(len(course.rows)))
        groups: list[Any] = [None] * count
        if self.found is not None:
            groups = tasks(stacked_folds(course, count, seed), self.found.pool, seed)
            groups[: len(self.found.runs)] = self.found.runs[:count]
        methods = map(self.method.for_resample, range(count))
        return list(map(_Resample, methods, zip(*drawn, strict=True), groups))


@dataclass(frozen=True, eq=False)
class _Resample:
    """`draws` are its cells of each time point. `groups` are those of the pool, or their task."""

    method: SearchParams
    draws: Sequence[np.ndarray]
    groups: np.ndarray | tuple[np.ndarray, int] | None

    def states(self, pool: Cells | None) -> list[np.ndarray] | None:
        """The states of the drawn cells."""
        if pool is None or (groups := self.groups) is None:
            return None
        if isinstance(groups, tuple):
            groups = groups_again(groups, pool, 1.0)
        return [_numbered(groups[pool.times == time][own]) for time, own in enumerate(self.draws)]


def _numbered(labels: np.ndarray) -> np.ndarray:
    return by_size(np.unique(labels, return_inverse=True)[1])


def ranking(
    whole: Search, candidates: Sequence[Candidate], resamples: Resamples, count: int
) -> pl.DataFrame:
    """reference (an index), k, ars, support, low, high, tied; best first.

    `whole` is the search of all the cells, which each of `count` resamples runs again. One
    population, if it is the answer, is the first of the candidates.
    """
    scores = np.array([_ars(whole, candidates)])
    if not count:
        unknown = dict.fromkeys(("support", "low", "high"), pl.lit(None, pl.Float64))
        return _table(candidates, scores, scores[0]).with_columns(**unknown)

    course, items, pool = resamples.course, resamples.each(count), resamples.pool
    what = "Resampling stories"
    if candidates[0][1] == 1:
        # With no states to agree with, every score is 0: what can vary is whether there are any.
        states = parallel.run(_Resample.states, items, shared=(pool,), what=what, brief=True)
        alone = [not any(map(np.any, own or ())) for own in states]
        support = (pl.col("k") == 1) * float(np.mean(alone))
        return _table(candidates, scores, scores[0]).with_columns(support=support)
    shared = ([course.features[rows[:POOL]] for rows in course.rows], pool, candidates)
    resampled = parallel.run(_resampled_ars, items, shared=shared, what=what)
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
    resample: _Resample,
    points: Sequence[np.ndarray],
    pool: Cells | None,
    candidates: Sequence[Candidate],
) -> list[float]:
    drawn = [values[kept] for values, kept in zip(points, resample.draws, strict=True)]
    return _ars(search(drawn, resample.states(pool), resample.method), candidates)


def in_story(
    resamples: Resamples, reference: int, codes: np.ndarray, rows: np.ndarray, *, by_states: bool
) -> np.ndarray:
    """The share of resamples in which each of the input `rows` is given its lineage again.

    Each resample divides the reference anew, into states or into clusters, and trains a new
    classifier. `codes` is the lineage of every input row.
    """
    course, items = resamples.course, resamples.each(_STORY_RESAMPLES)
    own, pool = course.rows[reference][:POOL], resamples.pool if by_states else None
    shared = (reference, course.features[own], codes[own], course.features[rows], pool)
    labels = np.array(parallel.run(_relabel, items, shared=shared, what="Auditing"))
    return (labels == codes[rows]).mean(axis=0)


def _relabel(
    resample: _Resample,
    time: int,
    reference: np.ndarray,
    lineages: np.ndarray,
    cells: np.ndarray,
    pool: Cells | None,
) -> np.ndarray:
    method, kept, states = resample.method, resample.draws[time], resample.states(pool)
    values, k = reference[kept], int(lineages.max()) + 1
    found = method.cluster(values, [k]).get(k) if states is None else states[time]
    if found is None or not found.any():
        return np.full(len(cells), -1)
    return match_labels(found, lineages[kept])[classify(values, [found], cells, method)[0]]
