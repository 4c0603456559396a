"""Telling the empty droplets of an unfiltered matrix from its cells."""

import numpy as np
from scipy import sparse

from cellstory.data.expression import Expression

AMBIENT = 100  # counts up to which EmptyDrops takes a barcode for empty (Lun et al. 2019)
_DEEPEST_AMBIENT = 1000
_FEWEST = 20  # barcodes that make a population
_SAMPLE = 2000
_GENES = 200


def empty_droplets(totals: np.ndarray | None, source: Expression) -> np.ndarray:
    """A mask of the rows that hold only ambient RNA; all False for a filtered matrix.

    `totals` are the rows' sums, if they are at hand. Rows whose total is 0 or NaN are ignored.

    Depths are cut at their valleys. A population far below the cells is ambient if it shows two of
    three signs: it has at most 100 counts; it outnumbers the cells twofold; its barcodes are alike,
    being draws from one pool. Shallow cells, such as neutrophils or a poor run, show one at most.
    """
    depths = _depths(totals, source)
    known = np.flatnonzero(depths > 0)
    known = known[np.argsort(depths[known], kind="stable")]
    empty = np.zeros(len(depths), dtype=bool)
    for start, cut, gap in _populations(depths[known]):
        low, high = known[start:cut], known[cut:]
        if min(len(low), len(high)) < _FEWEST:
            continue
        typical = np.median(depths[low])
        if typical > min(_DEEPEST_AMBIENT, np.median(depths[high]) / gap):
            continue
        signs = int(typical <= AMBIENT) + int(len(low) >= 2 * len(high))
        if signs == 2 or (signs and _spread(source, low) < _spread(source, high) / 3):
            empty[known[:cut]] = True
            break
    return empty


def _depths(totals: np.ndarray | None, source: Expression) -> np.ndarray:
    """Each row's counts, or zeros where the matrix cannot hold empty droplets."""
    rows = source.shape[0]
    if source.state == "counts":
        if totals is None:
            totals = np.concatenate(source.map(lambda block: block.sum(axis=1), what="Counting"))
        return np.nan_to_num(totals)
    if source.state != "scaled":
        # Depths of normalised values cost a pass, which a sample spares most matrices.
        sampled = _counts(source.read(np.arange(0, rows, -(-rows // 400)))).sum(axis=1)
        if sampled.any() and np.quantile(sampled[sampled > 0], 0.25) < _DEEPEST_AMBIENT:
            parts = source.map(lambda block: _counts(block).sum(axis=1), what="Counting")
            return np.concatenate(parts) * (True if totals is None else totals > 0)
    return np.zeros(rows)


def _counts(block: sparse.csr_array) -> sparse.csr_array:
    """Normalised values as counts again: a row's smallest value is one count."""
    sizes = np.diff(block.indptr)
    smallest = np.minimum.reduceat(block.data, block.indptr[:-1][sizes > 0])
    data = np.rint(block.data / np.repeat(smallest, sizes[sizes > 0]).astype(np.float64))
    return sparse.csr_array((data, block.indices, block.indptr), block.shape)


def _populations(depths: np.ndarray) -> list[tuple[int, int, float]]:
    """Runs of the rising depths that may be ambient, highest first, and how far cells must lie."""
    if len(depths) < 2 * _FEWEST:
        return []
    logs = np.log10(np.maximum(depths, 10))  # below ten, each whole number would be a peak
    heights, edges = np.histogram(logs, np.arange(0.5, logs[-1] + 0.6, 0.02))
    # A kernel with no end gives the gap between two populations one lowest point.
    density = np.exp(-0.5 * ((edges[:-1, None] - edges[:-1]) / 0.08) ** 2) @ heights
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    inner = density[1:-1]
    valleys = (inner < density[:-2]) & (inner <= density[2:]) & (inner < 0.7 * peaks[1:-1])
    cuts = np.searchsorted(logs, edges[1:-2][valleys] + 0.01).tolist()
    found = [(start, cut, 4.0) for start, cut in zip([0, *cuts], cuts, strict=False)]
    # Where cells fade into the ambient barcodes with no valley, only the surely empty ones go.
    return [*found[::-1], (0, int(np.searchsorted(depths, AMBIENT, side="right")), 10.0)]


def _spread(source: Expression, rows: np.ndarray) -> float:
    """The mean chi-squared distance of the rows' true proportions from their common ones.

    x (x - 1) / (n (n - 1)) is unbiased for a squared proportion, so draws from one pool give 0 and
    cells give the same figure at any depth.
    """
    block = source.read(np.sort(rows[:: -(-len(rows) // _SAMPLE)]))
    block = block.astype(np.float64) if source.state == "counts" else _counts(block)
    depths = block.sum(axis=1)
    block, depths = block[depths > 1], depths[depths > 1]
    if not depths.size:
        return 0.0
    shares = block.T @ (1 / depths)
    squares = (block * block - block).T @ (1 / (depths * (depths - 1)))
    top = shares >= np.sort(shares[shares > 0])[-_GENES:][0]
    return float((squares[top] / shares[top]).sum() * len(depths) / shares[top].sum() - 1)
