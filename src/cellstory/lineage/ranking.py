"""Ranks candidate stories over resamples, and follows single cells through them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cellstory import parallel
from cellstory.lineage.course import Course
from cellstory.lineage.features import Profiles
from cellstory.lineage.resampling import draws, rename_like
from cellstory.lineage.scores import Candidate
from cellstory.lineage.search import Method, classify, search
from cellstory.lineage.states import states_of

_CELLS = 1000  # of each time point in a resample, so that its cost does not grow with the data
_FOLLOWING_RESAMPLES = 20
_INTERVAL = (0.05, 0.95)
# A candidate is tied with the first unless it scores lower in this share of the resamples.
_CLEAR_LEAD = 0.9


def resampled_scores(
    course: Course,
    states: Sequence[np.ndarray] | None,
    method: Method,
    candidates: Sequence[Candidate],
    count: int,
) -> np.ndarray:
    """(resamples, candidates) ARS: clusters, classifiers and scores are made anew each time."""
    items = []
    for number, draw in enumerate(draws(course, count, method.seed, _CELLS)):
        points = [course.features[rows[kept]] for rows, kept in zip(course.rows, draw, strict=True)]
        known = states and [each[kept] for each, kept in zip(states, draw, strict=True)]
        items.append((points, known, _for_resample(method, number)))
    return np.array(parallel.run(_scores, items, shared=(candidates,), what="Resampling"))


def ranking(candidates: Sequence[Candidate], scores: np.ndarray) -> pl.DataFrame:
    """reference (an index), k, ars, support, low, high, tied; best first.

    `scores` is (resamples, candidates). Equal scores go to the smaller k, and then to the earlier
    reference. A single row of scores gives no support and no interval.
    """
    table = pl.DataFrame(candidates, schema=["reference", "k"], orient="row")
    scores = np.round(scores, 12)
    mean = scores.mean(axis=0)
    order = np.lexsort((table["reference"], table["k"], -mean))
    tied = ((scores < scores[:, order[:1]]).mean(axis=0) < _CLEAR_LEAD) & scores.any()
    winners = scores == scores.max(axis=1, keepdims=True)
    support = (winners / winners.sum(axis=1, keepdims=True)).mean(axis=0)
    low, high = np.quantile(scores, _INTERVAL, axis=0)
    spread = {"support": support, "low": low, "high": high}
    if len(scores) == 1:
        spread = dict.fromkeys(spread, pl.lit(None, float))
    return table.with_columns(ars=mean, **spread, tied=tied & (tied.sum() > 1))[order]


def undivided_share(course: Course, count: int, seed: int) -> float:
    """The share of resamples in which every time point has a single state."""
    items = [
        [profiles.take(kept) for profiles, kept in zip(course.profiles, draw, strict=True)]
        for draw in draws(course, count, seed, _CELLS)
    ]
    return float(np.mean(parallel.run(_undivided, items, shared=(seed,), what="Resampling")))


def recurrence(
    course: Course,
    method: Method,
    reference: int,
    by_states: bool,
    codes: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """The share of resamples in which each of the input `rows` is given its lineage again.

    Each resample divides the reference anew, into states or into clusters, and trains a new
    classifier. `codes` is the lineage of every input row.
    """
    own, items = course.rows[reference], []
    resamples = draws(course, _FOLLOWING_RESAMPLES, method.seed, _CELLS, only=reference)
    for number, (kept,) in enumerate(resamples):
        profiles = course.profiles[reference].take(kept) if by_states else None
        values, original = course.features[own[kept]], codes[own[kept]]
        items.append((values, profiles, original, _for_resample(method, number)))
    shared = (course.features[rows], int(codes.max()) + 1)
    labels = np.array(parallel.run(_relabel, items, shared=shared, what="Auditing"))
    return (labels == codes[rows]).mean(axis=0)


def _for_resample(method: Method, number: int) -> Method:
    """Averaging over resamples removes the luck of the seed, so each can be quick."""
    seed = int(np.random.default_rng([method.seed, number]).integers(2**31))
    return replace(method, seed=seed, thorough=False)


def _scores(
    item: tuple[list[np.ndarray], list[np.ndarray] | None, Method], candidates: Sequence[Candidate]
) -> list[float]:
    scores = search(*item).scores
    return [scores[each].ars if each in scores else 0.0 for each in candidates]


def _undivided(parts: list[Profiles], seed: int) -> bool:
    return not any(states_of(profiles, seed).any() for profiles in parts)


def _relabel(
    item: tuple[np.ndarray, Profiles | None, np.ndarray, Method], cells: np.ndarray, k: int
) -> np.ndarray:
    values, profiles, original, method = item
    if profiles is None:
        found = method.cluster(values, [k]).get(k)
    else:
        found = states_of(profiles, method.seed)
    if found is None or not found.any():
        return np.full(len(cells), -1)
    return rename_like(found, original)[classify(values, [found], cells, method)[0]]
