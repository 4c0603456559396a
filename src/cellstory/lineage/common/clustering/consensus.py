"""The groups that resamples of a time course agree on, and what each resample found."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cellstory._utils import parallel
from cellstory.lineage.common.clustering.partitions import contingency
from cellstory.lineage.common.clustering.separation import FEWEST_CELLS, Cells
from cellstory.lineage.common.clustering.states import (
    classify,
    clean_border,
    find_groups,
)

VOTERS = 10  # resamples that choose the groups; together they leave out every sample twice
RARE_CELLS = 25  # a resample of a large course is given so many cells of each state


@dataclass(frozen=True, eq=False)
class Consensus:
    """`labels` (cells,) are the agreed groups.

    `pool` are the cells that resamples label, a bounded number. `runs` (resamples, pool) has the
    groups that each found anew; the cells that it left out are in the nearest of them.
    """

    labels: np.ndarray
    pool: np.ndarray
    runs: np.ndarray


def consensus(
    cells: Cells, whole: np.ndarray, folds: np.ndarray, pooled: int, seed: int, resolution: float
) -> Consensus:
    """Find groups in each resample, and keep the most typical of the outcomes.

    `whole` are the groups of the first cells, found without resampling.
    `folds` (resamples, cells) marks the cells that each may use. The first `pooled` cells are the
    pool. The outcome that agrees best with the others names the groups, and all vote on each cell.
    """
    head = cells.take(slice(len(whole)))
    ranks = ranks_within(head.times * (whole.max() + 1) + whole)
    pool = np.flatnonzero((ranks < RARE_CELLS) | (np.arange(len(head)) < pooled))
    own = cells.take(pool)
    items, what = tasks(folds, pool, seed), "Resampling states"
    runs = parallel.run(groups_again, items, shared=(own, resolution), what=what, brief=True)
    voted = _vote([whole[pool], *runs[:VOTERS]], own.times)
    labels = classify(own, voted, head.points, head.times)
    labels[pool] = voted
    agreed = np.unique(_restored(head, labels, whole, resolution)[pool], return_inverse=True)[1]
    labels = classify(own, agreed, cells.points, cells.times)
    labels[pool] = agreed
    return Consensus(labels, pool, np.array(runs, np.int32).reshape(len(runs), len(pool)))


def ranks_within(codes: np.ndarray) -> np.ndarray:
    """For each cell, how many cells with its code come before it."""
    order = np.argsort(codes, kind="stable")
    ranks = np.empty(len(codes), np.intp)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks


def tasks(folds: np.ndarray, pool: np.ndarray, seed: int) -> list[tuple[np.ndarray, int]]:
    """For each resample, the cells of the pool that it keeps, and its seed."""
    return [(kept[pool], seed + 1 + number) for number, kept in enumerate(folds)]


def groups_again(task: tuple[np.ndarray, int], cells: Cells, resolution: float) -> np.ndarray:
    """The groups that one of the `tasks` finds. Cells that it leaves out join the nearest."""
    kept, seed = task
    if not kept.any():
        return np.zeros(len(cells), np.intp)
    drawn = cells.take(kept)
    found = find_groups(drawn, seed, resolution)
    labels = classify(drawn, found, cells.points, cells.times)
    labels[kept] = found
    return labels


def _vote(outcomes: Sequence[np.ndarray], times: np.ndarray) -> np.ndarray:
    states = [np.unique(times * (own.max() + 1) + own, return_inverse=True)[1] for own in outcomes]
    misfit = np.zeros(len(states))
    for pair in combinations(range(len(states)), 2):
        misfit[list(pair)] += _variation(*(states[each] for each in pair))
    typical = outcomes[int(misfit.round(9).argmin())]
    votes = np.zeros((len(times), typical.max() + 1))
    for own in states:
        table = contingency(own, typical)
        votes += (table / table.sum(axis=1, keepdims=True))[own]
    voted = votes.round(9).argmax(axis=1)
    if (large := np.bincount(voted, minlength=votes.shape[1]) >= FEWEST_CELLS).any():
        voted = (votes * large).round(9).argmax(axis=1)
        voted = np.where(votes[np.arange(len(voted)), voted] * large[voted] > 0, voted, typical)
    return np.unique(voted, return_inverse=True)[1]


def _restored(cells: Cells, voted: np.ndarray, whole: np.ndarray, resolution: float) -> np.ndarray:
    """`voted`, with each state divided again where all cells gave it a clean border.

    Resamples have fewer cells, and among many lineages each overlooks some pair of sisters. That
    lowers the sisters' support, but is no evidence against empty space between them.
    """
    labels, states = voted.copy(), cells.times * (voted.max() + 1) + voted
    for state in np.unique(states):
        members = np.flatnonzero(states == state)
        parts, sizes = np.unique(whole[members], return_counts=True)
        largest = members[whole[members] == parts[sizes.argmax()]]
        for part in parts[(sizes >= RARE_CELLS) & (parts != parts[sizes.argmax()])]:
            own = members[whole[members] == part]
            if clean_border(cells, largest, own, resolution):
                labels[own] = voted.max() + 1 + part
    return labels


def _variation(first: np.ndarray, second: np.ndarray) -> float:
    """The variation of information: what each partition leaves unknown about the other."""
    table = contingency(first, second) / len(first)
    rows, columns = table.nonzero()
    joint = table[rows, columns]
    return float(joint @ np.log(table.sum(axis=1)[rows] * table.sum(axis=0)[columns] / joint**2))
