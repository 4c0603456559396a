"""Concord, reliability and the adjusted reliability score (ARS) of Shah et al. 2020."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cellstory.lineage.common.clustering.partitions import concords

# A candidate story: the index of its reference time point, and its number of clusters.
Candidate = tuple[int, int]


@dataclass(frozen=True)
class Score:
    """The self-consistency of one candidate. `concord` is NaN where a time point is not scored."""

    concord: np.ndarray
    reliability: float
    ars: float


def score(
    classes: Mapping[Candidate, Sequence[np.ndarray]],
    own: Sequence[int] | None,
    *,
    targets: Sequence[np.ndarray] | None = None,
    reach: np.ndarray | None = None,
) -> dict[Candidate, Score]:
    """Scores every candidate.

    ARS(r, k) is the sum over time points i of concord(i | r, k) times the reliability of i,
    and reliability is a candidate's mean concord.

    Parameters
    ----------
    classes
        Each candidate's labels at each time point: clusters at its reference, and predictions
        elsewhere. Every time point has a candidate with k = 1.
    own
        The number of clusters of each time point. With None, as in the paper's exhaustive search,
        a time point is clustered into as many classes as the candidate predicts there.
    targets
        The partition of each time point to compare with, in place of its clusters. The reference
        is then scored too, since its clusters need not be its target.
    reach : (references, time points)
        Multiplies the concords.
    """
    offered: dict[int, list[int]] = {}
    for time, k in sorted(classes):
        offered.setdefault(time, []).append(k)

    @cache
    def judge(time: int, wanted: int) -> Candidate:
        # A small time point, or a graph clustering, does not offer every k.
        return time, min((abs(k - wanted), k) for k in offered[time])[1]

    rows: dict[Candidate, np.ndarray] = {}
    judges: dict[Candidate, list[Candidate]] = {}
    for candidate, predicted in classes.items():
        counts = own or [int(np.count_nonzero(np.bincount(labels))) for labels in predicted]
        judges[candidate] = list(map(judge, range(len(predicted)), counts))
        row = concords(targets or [classes[at][at[0]] for at in judges[candidate]], predicted)
        if targets is None:
            row[candidate[0]] = np.nan
        rows[candidate] = row if reach is None else row * reach[candidate[0]]

    reliability = dict(zip(rows, np.nanmean(list(rows.values()), axis=1).tolist(), strict=True))
    return {
        candidate: Score(
            row,
            reliability[candidate],
            float(np.nansum(row * [reliability[each] for each in judges[candidate]])),
        )
        for candidate, row in rows.items()
    }
