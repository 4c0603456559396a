"""The axes along which a set of cells differs, apart from sequencing depth and sample.

Depth moves each gene by an amount that depends on the gene's abundance alone, whereas a lineage
moves particular genes. So only the part of a cell's profile that both follows its depth and is a
smooth function of abundance is removed. Regressing depth out of each gene would also remove a
lineage that holds more RNA than its sister.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter1d

from cellstory._utils import parallel
from cellstory.data.gene_sums import add_gene_sums
from cellstory.data.matrix.sparse_columns import taken
from cellstory.data.matrix.stores import shared_rows
from cellstory.data.reduction.pca import principal_axes
from cellstory.lineage.common.clustering.partitions import centred

_FEWEST_DETECTIONS = 3
_TREND_GENES = 25
_BLOCK_CELLS = 1024  # that are dense at once


@dataclass(frozen=True)
class CellBlock:
    """Some cells of one time point.

    `values` (cells, genes) are logs, `depth` (cells, 3) says how deeply each was sequenced, and
    `samples` (cells,) are codes. `points` (cells, axes) lie on the axes of the whole course.
    """

    values: sparse.csr_array
    depth: np.ndarray
    samples: np.ndarray
    points: np.ndarray

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, cells: np.ndarray | slice) -> "CellBlock":
        """These cells, in this order."""
        values = shared_rows(self.values, cells)
        return CellBlock(values, self.depth[cells], self.samples[cells], self.points[cells])


def gene_sums(values: sparse.csr_array) -> np.ndarray:
    """(4, genes): the number of cells, of detections, and the sums of values and of squares."""
    sums = np.zeros((1, values.shape[1], 4))
    add_gene_sums(sums, values, np.zeros(values.shape[0], int))
    return as_gene_sums(sums, np.array([values.shape[0]]))[0]


def as_gene_sums(added: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The `gene_sums` of groups of so many `cells`, from what `add_gene_sums` has `added`."""
    detections, _, logs, squares = np.moveaxis(added, 2, 0)
    return np.stack(np.broadcast_arrays(cells[:, None], detections, logs, squares), axis=1)


def hvg_scores(sums: np.ndarray) -> np.ndarray:
    """How much more each gene varies within parts than genes of like abundance do.

    `sums` is (parts, 4, genes). The score is a z-score of log(variance / mean) among the nearest
    twentieth of genes by mean, plus half the log of the number of detections, since a gene seen in
    few cells can say little. A gene that is nearly absent or constant scores minus infinity.
    """
    detections, mean, variance = _moments(sums)
    usable = np.flatnonzero((detections >= _FEWEST_DETECTIONS) & (variance > 1e-6 * mean**2))
    usable = usable[np.lexsort((variance[usable], mean[usable]))]
    window = max(len(usable) // 20, _TREND_GENES)
    excess = np.log(variance[usable] / mean[usable], dtype=np.float64)
    excess -= uniform_filter1d(excess, window)
    spread = np.sqrt(uniform_filter1d(excess**2, window) + 1e-9)
    scores = np.full(len(mean), -np.inf)
    scores[usable] = excess / spread + 0.5 * np.log(detections[usable])
    return scores


def top(scores: np.ndarray, count: int) -> np.ndarray:
    """Indices of the `count` highest finite scores, highest first."""
    best = np.argsort(-scores, kind="stable")[:count]
    return best[np.isfinite(scores[best])]


def abundance_basis(sums: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Orthonormal (genes, at most 5) smooth functions of abundance, for values divided by scale."""
    share, mean = sums[1] / sums[0], sums[2] / sums[0]
    curves = np.column_stack([np.vander(share, 4), mean]) / scale[:, None]
    # A very small panel cannot spare five of its dimensions.
    curves = curves[:, [3, 4, 2, 1, 0]][:, : len(scale) // 8]
    basis, strengths, _ = np.linalg.svd(curves, full_matrices=False)
    return basis[:, strengths > 1e-5 * strengths.max(initial=0)].astype(np.float32)


def gene_scale(sums: np.ndarray) -> np.ndarray:
    """Each gene's deviation within parts, with a floor so that rare counts are not magnified."""
    variance = _moments(sums)[2]
    varying = variance[variance > 0]
    return np.sqrt(variance + (np.median(varying) if varying.size else 1))


def corrected_pca(
    parts: Sequence[CellBlock], *, genes: int, axes: int, cells: int, fewest_axes: int = 0
) -> list[np.ndarray]:
    """(cells, axes) for each part, on the principal axes of the variation within samples.

    The axes are fitted to the first `cells` cells of each part and the most variable `genes`.
    Of at most `axes`, only those that stand above noise are kept, but at least `fewest_axes`.
    The differences between parts and between samples along these axes are kept.
    """
    fitted = [part if len(part) <= cells else part.take(slice(cells)) for part in parts]
    sums = np.stack([gene_sums(part.values) for part in fitted])
    chosen = top(hvg_scores(sums), genes)
    if not chosen.size:
        return [np.zeros((len(part), fewest_axes), np.float32) for part in parts]
    sums = sums[..., chosen]
    scale = gene_scale(sums)

    residuals, corrections, freedom = [], [], 0
    for part, own in zip(fitted, sums, strict=True):
        block = taken(part.values, chosen).toarray()
        block /= scale
        centre = part.depth.mean(axis=0)
        depth = (part.depth - centre).astype(np.float32)
        basis = abundance_basis(own, scale)
        smooth = block @ basis
        slopes = np.linalg.lstsq(depth, smooth - smooth.mean(axis=0), rcond=1e-4)[0] @ basis.T
        block -= depth @ slopes
        samples = sample_codes(part.samples)
        freedom += len(part) - samples.max() - 1
        residuals.append(centred(block, samples))
        corrections.append((centre, slopes))

    residual = np.concatenate(residuals)
    squares, directions = principal_axes(residual, axes)
    kept = max(np.count_nonzero(squares > noise_edge(residual, freedom)), fewest_axes)
    directions = directions[:, :kept]
    weights = (directions / scale[:, None]).astype(np.float32)
    origin = _moments(sums)[1] @ weights

    def placed(index: int) -> np.ndarray:
        part, (centre, slopes) = parts[index], corrections[index]
        points = (centre - part.depth).astype(np.float32) @ (slopes @ directions) - origin
        for start in range(0, len(part) if kept else 0, _BLOCK_CELLS):
            own = slice(start, start + _BLOCK_CELLS)
            points[own] += taken(shared_rows(part.values, own), chosen).toarray() @ weights
        return points.astype(np.float32, copy=False)

    brief, what = max(map(len, parts)) <= _BLOCK_CELLS, "Placing cells"
    return parallel.on_threads(placed, range(len(parts)), shared=(), what=what, brief=brief)


def sample_codes(samples: np.ndarray) -> np.ndarray:
    """Samples numbered from 0. Cells that are alone in theirs count as one sample."""
    _, codes, sizes = np.unique(samples, return_inverse=True, return_counts=True)
    return np.unique(np.where(sizes[codes] > 1, codes, -1), return_inverse=True)[1]


def _moments(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Detections, mean and variance within parts. Single precision hides the order of summing."""
    cells, detections, total, squares = sums.sum(axis=0)
    within = squares - (sums[:, 2] ** 2 / np.maximum(sums[:, 0], 1)).sum(axis=0)
    mean, variance = total / cells, np.maximum(within, 0) / cells
    return detections, mean.astype(np.float32), variance.astype(np.float32)


def noise_edge(residual: np.ndarray, freedom: int) -> float:
    """The largest sum of squares that independent genes would give an axis (Marchenko-Pastur).

    Cells and genes of unequal variance count as fewer, which widens the noise.
    """
    by_cell = np.einsum("ij,ij->i", residual, residual).astype(np.float64)
    by_gene = np.einsum("ij,ij->j", residual, residual).astype(np.float64)
    total = by_cell.sum()
    if total < 1e-6 * residual.size:
        return np.inf
    cells = total**2 / np.square(by_cell).sum() * freedom / len(residual)
    genes = total**2 / np.square(by_gene).sum()
    return float(total * (cells**-0.5 + genes**-0.5) ** 2)
