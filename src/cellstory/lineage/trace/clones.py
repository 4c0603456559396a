"""Checks the edges of a tree against clonal barcodes.

The unit is the clone, since its cells are not independent. A clone that is seen in a child state
and at the time point before links the child to the states in which it was seen then.
"""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse, special

from cellstory.lineage.trace.fates import Descent

_LEVEL = 0.05
_SCHEMA = {
    "parent": int,
    "child": int,
    "edge": bool,
    "clones": int,
    "shared": int,
    "expected": float,
    "p": float,
    "doubt": float,
}


def checked(descent: Descent, states: np.ndarray, clones: np.ndarray) -> pl.DataFrame:
    """parent, child, edge, clones, shared, expected, p, q and verdict, with states as numbers.

    `states` and `clones` are (cells,) codes, or -1. There is a row for each edge, and for each
    other pair of states at consecutive time points that shares a clone.
    """
    known = (states >= 0) & (clones >= 0)
    counts = sparse.csr_array(
        (np.ones(known.sum()), (states[known], clones[known])),
        (len(descent.times), max(clones.max() + 1, 1)),
    )
    rows = []
    for child in np.flatnonzero(descent.times > 0).tolist():
        parents = descent.weights[:, child] > 0
        for time in np.union1d(descent.times[parents], descent.times[child] - 1):
            earlier = np.flatnonzero(descent.times == time)
            rows += _against(counts[earlier], counts[[child]].indices, earlier, child, parents)
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    from scipy.stats import false_discovery_control  # slow to import

    p, doubt = (false_discovery_control(table[name]) for name in ("p", "doubt"))
    edge, found = pl.col("edge"), pl.col("q") <= _LEVEL
    verdict = (
        pl.when(edge & found)
        .then(pl.lit("supported"))
        .when(found)
        .then(pl.lit("missing"))
        .when(edge & (pl.col("doubt") <= _LEVEL))
        .then(pl.lit("contradicted"))
        .otherwise(pl.lit("open"))
    )
    table = table.with_columns(q=p, doubt=doubt).with_columns(verdict=verdict).drop("doubt")
    return table.filter(edge | (pl.col("shared") > 0))


def _against(
    counts: sparse.csr_array,
    clones: np.ndarray,
    earlier: np.ndarray,
    child: int,
    parents: np.ndarray,
) -> list[tuple[Any, ...]]:
    """A row for each `earlier` state, from their cells in each clone and the child's `clones`."""
    sizes = counts.sum(axis=1)
    own = counts[:, clones].toarray()
    own = own[:, own.any(axis=0)]
    seen, tried = own > 0, own.shape[1]
    # The chance that a clone of this many cells, drawn at random, has one in the state.
    chance = 1 - (1 - sizes[:, None] / max(sizes.sum(), 1)) ** own.sum(axis=0)
    shared, expected = seen.sum(axis=1), chance.sum(axis=1)
    # A binomial of the mean chance has wider tails than the exact sum (Hoeffding 1956).
    p = special.bdtrc(shared - 1, tried, expected / max(tried, 1))
    # A sign test: does one other state hold more of the clones than all claimed parents do?
    claimed = seen[parents[earlier]].any(axis=0)
    rivals, ours = (seen & ~claimed).sum(axis=1), (claimed & ~seen).sum(axis=1)
    doubt = min(special.bdtrc(rivals - 1, rivals + ours, 0.5).min() * max(len(earlier) - 1, 1), 1)
    return [
        (state, child, bool(parents[state]), tried, *found, doubt if parents[state] else 1.0)
        for state, *found in zip(earlier, shared, expected, p, strict=True)
    ]
