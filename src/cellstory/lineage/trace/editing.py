"""Groups that the user gives, splits or merges, and what resamples make of them."""

from dataclasses import replace

import numpy as np

from cellstory.lineage.common.clustering.consensus import RARE_CELLS, Consensus, ranks_within
from cellstory.lineage.common.clustering.kmeans import kmeans
from cellstory.lineage.common.clustering.separation import Cells
from cellstory.lineage.common.clustering.states import classify, own_axes


def given(cells: Cells, labels: np.ndarray, folds: np.ndarray, pooled: int) -> Consensus:
    """The user's groups (-1 for none). A resample puts each cell in the nearest of them.

    So their support says whether the cells' values can tell them apart.
    """
    rare = ranks_within(cells.times * (labels.max() + 2) + labels + 1) < RARE_CELLS
    pool = np.flatnonzero((labels >= 0) & (rare | (np.arange(len(labels)) < pooled)))
    own = cells.take(pool)
    runs = [
        classify(own.take(kept), labels[pool][kept], own.points, own.times)
        for kept in (each if each.any() else ~each for each in folds[:, pool])
    ]
    return Consensus(labels, pool, np.array(runs, np.int32))


def merged(found: Consensus, members: np.ndarray) -> Consensus:
    """The cells that `members` marks as one group, in the resamples too: the user has said so."""
    labels, runs = found.labels.copy(), found.runs.copy()
    labels[members] = np.bincount(labels[members]).argmax()
    for run in runs:
        run[members[found.pool]] = np.bincount(run[members[found.pool]]).argmax()
    return replace(found, labels=labels, runs=runs)


def split(
    cells: Cells, found: Consensus, members: np.ndarray, parts: int, folds: np.ndarray, seed: int
) -> Consensus:
    """The cells that `members` marks divided by k-means on their own axes, anew in each resample.

    The largest part stays in the group.
    """

    def divide(chosen: Cells, kept: np.ndarray, seed: int) -> np.ndarray:
        drawn = chosen.take(kept if kept.sum() >= parts else slice(None))
        pieces = kmeans(own_axes(drawn).points, [parts], seed=seed)[parts].labels
        return pieces if kept.all() else classify(drawn, pieces, chosen.points, chosen.times)

    def edited(labels: np.ndarray, inside: np.ndarray, pieces: np.ndarray) -> np.ndarray:
        labels = labels.copy()
        stays = np.bincount(labels[inside]).argmax()
        labels[inside] = np.where(pieces > 0, labels.max() + pieces, stays)
        return labels

    pooled, chosen = members[found.pool], found.pool[members[found.pool]]
    whole = divide(cells.take(members), np.ones(members.sum(), bool), seed)
    runs = [
        edited(run, pooled, divide(cells.take(chosen), kept[chosen], seed + 1 + number))
        for number, (run, kept) in enumerate(zip(found.runs, folds, strict=True))
    ]
    return replace(found, labels=edited(found.labels, members, whole), runs=np.array(runs))
