"""Whether the cells of an undivided state already differ in the genes of their future fates."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cellstory.data.reduction.pca import principal_axes
from cellstory.lineage.common.clustering.partitions import centred
from cellstory.lineage.common.features import (
    CellBlock,
    abundance_basis,
    gene_sums,
    noise_edge,
    sample_codes,
)

FEWEST_CELLS = 10

_FITTED_CELLS = 600
_PROGRAMMES = 10
_LEVEL = 0.01  # the chance that unrelated programmes are taken to be about fate
_SAME_AXIS = 0.5  # a cosine; on a small panel, even the fates' own axis can fail the test
_RELIABILITIES = np.linspace(0, 0.99, 100)


@dataclass(frozen=True)
class Priming:
    """`scores` (cells, directions) have mean 0 and variance 1, or are all 0.

    `reliability` (directions,) is the share of their variance that genes hold in common, which is
    0 if each gene varies by itself.
    """

    scores: np.ndarray
    reliability: np.ndarray


def priming(
    cells: CellBlock, directions: np.ndarray, held_out: np.ndarray | None = None
) -> Priming:
    """Place cells, given in random order, along `directions` (genes, directions).

    Depth, sample and unrelated programmes such as the cell cycle are regressed out. A programme is
    a principal axis above noise. `held_out`, shaped as `directions`, marks genes to skip.
    """
    fitted = cells.take(slice(_FITTED_CELLS))
    residuals, freedom = _adjusted(fitted.values.toarray(), fitted)
    squares, axes = principal_axes(residuals, _PROGRAMMES)
    axes = axes[:, squares > noise_edge(residuals, max(freedom, 1))]
    variances = np.einsum("ij,ij->j", residuals, residuals) / max(freedom, 1)

    smooth = abundance_basis(gene_sums(fitted.values), np.ones(len(variances)))
    # Depth moves genes by a smooth function of their abundance.
    directions = (directions - smooth @ (smooth.T @ directions)).astype(np.float32)
    unrelated = [_unrelated(axes, direction) for direction in directions.T]
    if held_out is not None:
        directions[held_out] = 0
    both, freedom = _adjusted(cells.values @ np.column_stack([directions, axes]), cells)
    scores, programmes = np.split(both, [directions.shape[1]], axis=1)
    slopes = np.column_stack(
        [
            basis @ np.linalg.lstsq(programmes @ basis, own)[0]
            for basis, own in zip(unrelated, scores.T, strict=True)
        ]
    )
    scores = scores - programmes @ slopes

    squares = np.square(scores).sum(axis=0)
    noise = variances @ np.square(directions - axes @ slopes)
    usable = (noise > 1e-9) & (squares > 1e-9) & (freedom > 0)
    scale = np.where(usable, np.sqrt(len(scores) / np.maximum(squares, 1e-9)), 0)
    ratios = np.where(usable, squares / np.maximum(noise, 1e-9), 1)
    return Priming(scores * scale, usable * _reliability(ratios, max(freedom, 1)))


def _adjusted(values: np.ndarray, cells: CellBlock) -> tuple[np.ndarray, int]:
    """`values` (cells, columns) less sample and depth, and the degrees of freedom that are left."""
    # Only the genes detected: further measures of depth would take the priming with them.
    both = np.column_stack([cells.depth[:, 0].astype(values.dtype), values])
    samples = sample_codes(cells.samples)
    both = centred(both, samples)
    depth, values = both[:, 0], both[:, 1:]
    slopes = depth @ values / (depth @ depth + 1e-6)
    return values - np.outer(depth, slopes), len(values) - samples.max() - 2


def _unrelated(axes: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """A basis (axes, programmes) of what `axes` (genes, axes) hold apart from the direction.

    That is all of them, unless their genes agree with it in sign more than they would by chance.
    Then the priming is one line among them, and seldom one axis: those of like strength mix.
    """
    products = direction @ axes
    chance = np.square(direction) @ np.square(axes) + 1e-30
    agree = special.chdtrc(len(products), (products**2 / chance).sum()) < _LEVEL
    if agree or (np.abs(products) > _SAME_AXIS * np.linalg.norm(direction)).any():
        return np.linalg.svd(products[None])[2][1:].T
    return np.eye(len(products))


def _reliability(ratios: np.ndarray, freedom: int) -> np.ndarray:
    """The posterior mean, from sums of squares over the variance that independent genes give.

    With reliability r, such a ratio times 1 - r is chi-squared. Half of the prior is on r = 0.
    """
    rest = 1 - _RELIABILITIES
    likelihood = 0.5 * (freedom * np.log(rest) - ratios[:, None] * rest)
    likelihood[:, 0] += np.log(len(rest) - 1)
    return special.softmax(likelihood, axis=1) @ _RELIABILITIES
