"""Whether genes rise or fall along an order of cells that was found without them."""

import numpy as np
import polars as pl
from scipy import sparse

from cellstory.data.columns import strings
from cellstory.data.expression import Expression

_FEWEST_CELLS = 5  # a gene detected in fewer cannot be significant, and would only cost power
_BLOCK = 3000  # cells read at once


def depth_of(block: sparse.csr_array) -> np.ndarray:
    """(cells, 2): the total, and the number of genes detected."""
    return np.column_stack([block.sum(axis=1, dtype=np.float64), (block > 0).sum(axis=1)])


def tested(
    source: Expression,
    rows: np.ndarray,
    genes: np.ndarray,
    pseudotime: np.ndarray,
    depth: np.ndarray,
) -> pl.DataFrame:
    """`gene`, `correlation` and standard normal `score` of these genes in these rows.

    `pseudotime` and `depth` (see `depth_of`) have a row for each, and come from other genes.
    """
    order = contrast(pseudotime, depth)
    summed = np.zeros((6, len(genes)))
    for start in range(0, len(rows), _BLOCK):
        part = slice(start, start + _BLOCK)
        summed += sums(shares_of(source.read(rows[part])[:, genes], depth[part, 0]), order[part])
    return scored(source.genes.names[genes], summed, order)


def shares_of(block: sparse.csr_array, totals: np.ndarray) -> sparse.csr_array:
    """(cells, genes) linear values over each cell's total."""
    scale = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    return sparse.diags_array(scale) @ block


def scored(
    names: np.ndarray, summed: np.ndarray, order: np.ndarray, *, shares: bool = True
) -> pl.DataFrame:
    """`gene`, `correlation` and `score` from `sums`, which are of `shares` or of scaled values."""
    detected = summed[-1] >= _FEWEST_CELLS
    correlation, score = _slopes(summed[:, detected], order, shares=shares)
    genes = strings(names[detected])
    return pl.DataFrame({"gene": genes, "correlation": correlation, "score": score})


def ranked(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """The tables of `tested` as one, strongest first, with `p_value` and `q_value`."""
    from scipy import stats  # slow to import, and `trace` needs it only for drivers

    table = pl.concat(tables).sort(-pl.col("score").abs(), "gene")
    p_values = 2 * stats.norm.sf(table["score"].abs().to_numpy())
    return table.with_columns(p_value=p_values, q_value=stats.false_discovery_control(p_values))


def contrast(pseudotime: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """(cells,): the rank of pseudotime, less what the (cells, measures) of depth explain of it.

    Ranks have no outliers, which keeps the far tail of the test honest for rarely detected genes.
    A cell whose pseudotime is NaN gets 0 and so counts for nothing.
    """
    from scipy import stats

    ordered = np.isfinite(pseudotime)
    ranks = stats.rankdata(pseudotime[ordered]) / ordered.sum()
    measures = stats.rankdata(depth[ordered], axis=0) / ordered.sum()
    design = np.column_stack([np.ones(len(ranks)), measures, measures**2])
    residuals = np.zeros(len(pseudotime))
    residuals[ordered] = ranks - design @ np.linalg.lstsq(design, ranks)[0]
    return residuals


def sums(shares: sparse.csr_array, order: np.ndarray) -> np.ndarray:
    """(6, genes) sums over (cells, genes) values and their contrast. Those of blocks add up."""
    counted = (order != 0).astype(np.float64)
    shares = shares.astype(np.float64)
    plain = np.stack([counted, order, order**2]) @ shares
    squared = np.stack([counted, order**2]) @ shares.power(2)
    return np.vstack([plain, squared, counted @ (shares != 0)])


def _slopes(
    summed: np.ndarray, order: np.ndarray, *, shares: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Test the slope of each gene, in units of its own mean, against that of the typical gene.

    Values stay on the linear scale, where a gene's expected share does not depend on depth. The
    standard error is the sandwich one, since shallow cells are noisier than deep ones.
    """
    total, along, weighted, squares, weighted_squares, _ = summed
    cells, spread = np.count_nonzero(order), order @ order
    mean = total / cells
    slope = along / spread
    deviation = weighted_squares - 2 * mean * weighted + mean**2 * spread
    error = np.sqrt(np.maximum(deviation, 0)) / spread + 1e-6 * np.abs(mean)
    if shares:
        drift, drift_error = _typical(slope / mean, error / mean)
        slope, error = slope - drift * mean, np.hypot(error, drift_error * mean)
    variance = np.maximum(squares - cells * mean**2, 1e-12 * squares)
    return np.clip(slope * np.sqrt(spread / variance), -1, 1), slope / error


def _typical(slope: np.ndarray, error: np.ndarray) -> tuple[float, float]:
    """The slope of genes that do not change, and its standard error.

    It is not zero: when a few abundant genes rise, the share of every other gene falls.
    """
    if not len(slope):
        return 0.0, 0.0
    centre = np.quantile(slope, 0.5, method="nearest")
    for _ in range(10):
        # Tukey's biweight, so that genes which do change have no say.
        weights = np.maximum(1 - ((slope - centre) / (3 * error)) ** 2, 0) ** 2 / error**2
        centre = weights @ slope / weights.sum()
    return float(centre), float(np.sqrt(1 / weights.sum()))
