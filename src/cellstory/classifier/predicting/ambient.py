"""Ambient RNA: the barcodes that may hold nothing else, and its share of a query's cells.

The share is for a ready model, whose profiles were cleared of their own. In an islet every cell
holds some insulin. On a log scale that is half as much as a beta cell has.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cellstory.classifier.counts import SIZE, Counts
from cellstory.classifier.profiles import TypeProfiles
from cellstory.data.droplets import AMBIENT

_FEWEST_MOLECULES = 10  # so few are in doubt, however small a panel they are from
_ODDS = 1000  # of its type against ambient RNA, that a `shallow` cell must have to be named
_CELL = 350  # molecules up to which it must still have even odds
_GAP = 4  # times the depth of an empty droplet, that a sample's typical cell has
_SOURCE = 0.98  # the quantile of a gene's levels that stands for the cells which make it
_ABUNDANT = 50  # counts per 10,000 in those, from which it leaks measurably
_LEAK = 0.1  # of that level, up to which a cell may owe the gene to others
_FEWEST = 0.1  # the share of the cells that must be such
_SCATTER = 2.5  # times its mean that a cell's ambient level may reach


class Pool(NamedTuple):
    """What a sample's ambient RNA is drawn from."""

    molecules: np.ndarray  # (profiles,) in its cells of each
    depth: float  # of its typical cell


def shallow(depths: np.ndarray, coverage: float) -> np.ndarray:
    """A mask of the cells with as few molecules as an empty droplet."""
    return (depths < AMBIENT) | (depths * coverage < _FEWEST_MOLECULES)


def maybe_empty(
    profiles: TypeProfiles, counts: Counts, rows: np.ndarray, coverage: float, pool: Pool | None
) -> np.ndarray:
    """A mask of the shallow cells whose molecules may as well be drawn from all types.

    `profiles` are of the markers, which are the first columns of `counts`, and `rows` are the
    cells' own. All types are those of the reference, and also those of the sample's `pool` for a
    barcode far below its cells. In a sample of one type, that pool is the type itself.
    """
    empty = shallow(counts.depths, coverage)
    cells = np.flatnonzero(
        (counts.depths * coverage >= _FEWEST_MOLECULES) & (counts.depths < _CELL)
    )
    if not len(cells):
        return empty
    values, depths = counts.values[cells][:, : profiles.level.shape[1]], counts.depths[cells]
    used, rows = np.unique(rows[cells], return_inverse=True)

    def log_odds(molecules: np.ndarray) -> np.ndarray:
        pooled = molecules @ profiles.level / molecules.sum()
        own = 0.9 * profiles.level[used] + 0.1 * pooled  # any cell holds some ambient RNA
        odds = (values @ np.log((own + 0.01) / (pooled + 0.01)).T)[np.arange(len(rows)), rows]
        return odds - depths * (own - pooled).sum(axis=1)[rows] / SIZE

    empty[cells] = log_odds(profiles.cells * profiles.depths) < np.log(_ODDS) * empty[cells]
    if pool is not None:
        empty[cells] |= (_GAP * depths < pool.depth) & (log_odds(pool.molecules) < -1e-3)
    return empty


def ambient_shares(profiles: TypeProfiles, counts: Counts) -> np.ndarray:
    """For each gene, the share of a cell's molecules to put down to ambient RNA."""
    levels = counts.normalised()
    high = np.bincount(levels.indices[levels.data > _ABUNDANT], minlength=levels.shape[1])
    specific = np.median(profiles.level, axis=0) < 1
    genes = np.flatnonzero(specific & (high > (1 - _SOURCE) * levels.shape[0]))
    values = levels[:, genes].toarray()
    leaked = values < _LEAK * np.quantile(values, _SOURCE, axis=0)
    mean = (values * leaked).sum(axis=0) / np.maximum(leaked.sum(axis=0), 1)
    shares = np.zeros(levels.shape[1], np.float32)
    shares[genes] = _SCATTER * mean * (leaked.mean(axis=0) >= _FEWEST) / SIZE
    return shares


def without_ambient(counts: Counts, shares: np.ndarray) -> Counts:
    """The counts less these shares of each cell's depth, one for each of their columns."""
    values = counts.values.copy()
    values.data -= shares[values.indices] * np.repeat(counts.depths, np.diff(values.indptr))
    values.data.clip(0, out=values.data)
    values.eliminate_zeros()
    return replace(counts, values=values)
