"""Whether genes rise or fall along an order of cells that was found without them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

FEWEST_CELLS = 5  # a gene detected in fewer cannot be significant, and would only cost power


def contrast(pseudotime: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """(cells,): the rank of pseudotime, less what the (cells, measures) of depth explain of it.

    Ranks have no outliers, which keeps the far tail of the test honest for rarely detected genes.
    A cell whose pseudotime is NaN gets 0 and so counts for nothing.
    """
    ordered = np.isfinite(pseudotime)
    ranks = stats.rankdata(pseudotime[ordered]) / ordered.sum()
    measures = stats.rankdata(depth[ordered], axis=0) / ordered.sum()
    design = np.column_stack([np.ones(len(ranks)), measures, measures**2])
    residuals = np.zeros(len(pseudotime))
    residuals[ordered] = ranks - design @ np.linalg.lstsq(design, ranks)[0]
    return residuals


def sums(shares: sparse.csr_array, order: np.ndarray) -> np.ndarray:
    """(6, genes) sums over (cells, genes) values and their `contrast`. Those of blocks add up."""
    counted = (order != 0).astype(np.float64)
    shares = shares.astype(np.float64)
    plain = np.stack([counted, order, order**2]) @ shares
    squared = np.stack([counted, order**2]) @ shares.power(2)
    return np.vstack([plain, squared, counted @ (shares > 0)])


@dataclass(frozen=True)
class Trends:
    """The tested genes, as indices, with each one's correlation and standard normal score."""

    genes: np.ndarray
    correlation: np.ndarray
    score: np.ndarray


def trends(summed: np.ndarray, order: np.ndarray) -> Trends:
    """Test the slope of each gene, in units of its own mean, against that of the typical gene.

    Values stay on the linear scale, where a gene's expected share does not depend on depth. The
    standard error is the sandwich one, since shallow cells are noisier than deep ones.
    """
    genes = np.flatnonzero(summed[5] >= FEWEST_CELLS)
    total, along, weighted, squares, weighted_squares, _ = summed[:, genes]
    cells, spread = np.count_nonzero(order), order @ order
    mean = total / cells
    slope = along / mean / spread
    deviation = weighted_squares - 2 * mean * weighted + mean**2 * spread
    error = np.sqrt(np.maximum(deviation, 0)) / mean / spread + 1e-6
    drift, drift_error = _typical(slope, error)
    relative_variance = np.maximum(squares / mean**2 - cells, 1e-12)
    correlation = np.clip((slope - drift) * np.sqrt(spread / relative_variance), -1, 1)
    return Trends(genes, correlation, (slope - drift) / np.hypot(error, drift_error))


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
