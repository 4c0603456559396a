"""The genes that foretell a fate among progenitors.

A cell's fate is read from its genes, so each gene would follow it even in noise. Here the genes are
dealt into folds, and each fold is tested against the lean that the other folds show.
"""

import numpy as np
import polars as pl
from scipy import sparse

from cellstory.lineage.common.clustering.partitions import centred
from cellstory.lineage.common.features import CellBlock, sample_codes
from cellstory.lineage.trace.priming import priming
from cellstory.trajectory import trends

MOST_CELLS = 5000

_FOLDS = 5
_SCHEMA: dict[str, type[pl.DataType]] = {"gene": pl.String, "log2_ratio": pl.Float64}


def drivers(
    cells: CellBlock,
    direction: np.ndarray,
    columns: np.ndarray,
    block: sparse.csr_array,
    names: np.ndarray,
    *,
    scaled: bool = False,
) -> pl.DataFrame:
    """gene, log2_ratio, correlation, score, p and q of every gene, the strongest first.

    `direction` points to the fate in the genes of `cells`, and must come from other cells. `block`
    has the linear or `scaled` values of all genes, among which those genes are the `columns`.
    """
    folds = np.argsort(np.argsort(names, kind="stable")) % _FOLDS
    held_out = folds[columns, None] == np.arange(_FOLDS)
    leans = priming(cells, np.tile(direction[:, None], _FOLDS), held_out).scores
    depth = trends.depth_of(block)
    values = sparse.csc_array(block if scaled else trends.shares_of(block, depth[:, 0]))
    # A scaled panel has no depth: its total is a sum of the very genes that are tested.
    depth = depth[:, :0] if scaled else depth

    tables, samples = [], sample_codes(cells.samples)
    for fold, lean in enumerate(leans.T):
        genes = np.flatnonzero(folds == fold)
        if lean.any():
            # Ranking brings back a little of the samples' differences.
            order = centred(trends.contrast(lean, depth)[:, None], samples)[:, 0]
            own = values[:, genes]
            table = trends.scored(names[genes], trends.sums(own, order), order, shares=not scaled)
            ratios = {"gene": names[genes].tolist(), "log2_ratio": _ratios(own, order, scaled)}
            tables.append(pl.DataFrame(ratios, _SCHEMA).join(table, "gene"))
    empty = pl.DataFrame(schema=_SCHEMA | {"correlation": pl.Float64, "score": pl.Float64})
    return trends.ranked([empty, *tables]).rename({"p_value": "p", "q_value": "q"})


def _ratios(values: sparse.csc_array, order: np.ndarray, scaled: bool) -> np.ndarray:
    """Each gene in the half of the cells that leans most to the fate, against the other half."""
    halves = np.stack([order > np.median(order), order < np.median(order)])
    high, low = halves / np.maximum(halves.sum(axis=1, keepdims=True), 1) @ values
    if scaled:
        return high - low
    # One more average cell in each half keeps the ratio of a rare gene finite.
    prior = (high + low) / len(order) + 1e-30
    return np.log2((high + prior) / (low + prior))
