"""The mean of each gene in each state, and how well it is known."""

import numpy as np
from scipy import sparse, special

_LEVEL = 0.95


def bands(values: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each column of `values` (cells, genes), and half the width of its 95% interval.

    Cells of one sample are not independent. So where there are several `samples` (cells,), the
    interval is the wider of that over cells and the cluster-robust one. One cell gives NaN.
    """
    cells = len(values)
    mean = values.mean(axis=0, dtype=np.float64)
    width = np.full(len(mean), np.nan)
    for units in (np.arange(cells), np.unique(samples, return_inverse=True)[1]):
        count = units.max() + 1
        if count > 1:
            sums = sparse.csr_array((np.ones(cells), (units, np.arange(cells)))) @ (values - mean)
            error = np.sqrt(np.square(sums).sum(axis=0) * count / (count - 1)) / cells
            width = np.fmax(width, special.stdtrit(count - 1, (1 + _LEVEL) / 2) * error)
    return mean, width
