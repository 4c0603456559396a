"""Moving the boundaries between types to where a query has them.

A shift can carry a whole type across a boundary: interferon makes classical monocytes look half
non-classical. The types still lie apart in the query, and in the same order. So a mixture of
Gaussians is fitted to the logits, which hold only what tells the reference's types apart. Fitted to
the genes, it would find the query's batches instead.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from cellstory.classifier.markers import Markers
from cellstory.classifier.predicting.neighbours import averaging, settled
from cellstory.classifier.predicting.novelty import concede, tempered

_FEWEST = 25  # cells from which a type's place in the query is learned
_ROUNDS = 20
_SETTLED = 0.01  # no cell's probabilities change by more in the last round
_PRIOR_CELLS = 100  # what the covariance that the reference implies counts for
_RIDGE = 0.09  # of the mean variance, added in every direction: with less, a fit follows batches
_APART = 0.3  # of their distance in the reference: two types that end closer are one population
_DRIFT = 0.5  # of the way between two types, a shift's standard deviation per root of its misfit


@dataclass(frozen=True)
class Straddled:
    """The profiles `rows` that share a query's only population, with no other to place a boundary.

    A shift moves all its cells together, so their own evidence does not say on which side they
    began. Only a neighbourhood that is further from the boundary than a shift reaches is sure.
    """

    rows: np.ndarray
    logits: np.ndarray  # (landmarks, rows)
    spans: np.ndarray  # (rows, rows) the `_distances` of the profiles

    def doubted(
        self, probabilities: np.ndarray, around: sparse.csr_array, misfit: np.ndarray
    ) -> np.ndarray:
        """(cells, profiles) probabilities with the same best, given the landmarks' `misfit`."""
        best = probabilities.argmax(axis=1)
        cells = np.flatnonzero(np.isin(best, self.rows))
        best, around, at = best[cells], around[cells], np.arange(len(cells))
        own, logits = np.searchsorted(self.rows, best), around @ self.logits
        ahead = (logits[at, own, None] - logits) / (self.spans[own] + 1e-9)
        ahead[at, own] = np.inf
        rivals, drift = self.rows[ahead.argmin(axis=1)], np.sqrt(np.maximum(around @ misfit, 1e-9))
        crossed = np.minimum(ndtr(-ahead.min(axis=1) / (_DRIFT * drift)), 0.49)
        probabilities = probabilities.copy()
        concede(probabilities, cells, best, rivals, crossed)
        return probabilities


@dataclass(frozen=True)
class Boundaries:
    """A linear map of the logits of the profiles `rows`. It leaves their joint probability."""

    rows: np.ndarray
    kernel: np.ndarray
    bias: np.ndarray
    straddled: Straddled | None = None

    def moved(self, logits: np.ndarray) -> np.ndarray:
        """(cells, profiles) logits in the query's terms."""
        if not len(self.rows):
            return logits
        moved = logits.copy()
        moved[:, self.rows] = self.of_rows(logits[:, self.rows])
        return moved

    def of_rows(self, logits: np.ndarray) -> np.ndarray:
        """The same of (cells, rows) logits."""
        after = _centred(logits) @ self.kernel + self.bias
        return (after + _log_total(logits) - _log_total(after)).astype(np.float32)


def boundaries_of(
    markers: Markers,
    size: np.float32,
    logits: np.ndarray,
    neighbours: np.ndarray,
    known: np.ndarray,
    freedom: np.ndarray,
    aside: np.ndarray,
) -> Boundaries:
    """Fit to the landmarks that are `known` (a mask) to be of some type of the model.

    `freedom` says for each profile, from 0 to 1, how far it may leave its place in the reference.
    The profiles `aside` (a mask) take no part, since they differ from the others by their batch.
    """
    types = markers.profiles.types
    # The cells of such a profile still show where the older profile of their type lies.
    logits = np.where(aside & np.isin(types, types[~aside]), np.float32(-1e4), logits)
    shares = settled(logits, neighbours)
    sizes = known @ tempered(shares)
    rows = common = np.flatnonzero((sizes >= _FEWEST) & ~aside)
    shares = shares[:, rows]
    while len(rows) > 1:
        fitted, shares, apart = _mixture(
            markers, size, logits, neighbours, known, freedom, rows, shares
        )
        # A mixture also cuts one population in two, if a type that the query lacks lies beside it.
        # The type that had fewer cells before the fit gives way: during it, a rare type's component
        # can drift onto one batch of a common type, and so end as the larger.
        halves = ((apart < _APART) & (sizes[rows, None] < sizes[rows])).any(axis=1)
        if not halves.any():
            return fitted
        # The next fit starts with its cells in the component that they ended nearest to.
        heirs = np.eye((~halves).sum(), dtype=np.float32)[apart[:, ~halves].argmin(axis=1)]
        heirs[~halves] = np.eye(heirs.shape[1])
        rows, shares = rows[~halves], shares @ heirs
    straddled = None
    if len(common) > 1:
        spans = _distances(size * markers.profiles.mean[common] @ markers.kernel[:, common])
        straddled = Straddled(common, logits[:, common], spans)
    return Boundaries(rows[:0], np.zeros((0, 0)), np.zeros(0), straddled)


def _mixture(
    markers: Markers,
    size: np.float32,
    logits: np.ndarray,
    neighbours: np.ndarray,
    known: np.ndarray,
    freedom: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray,
) -> tuple[Boundaries, np.ndarray, np.ndarray]:
    """From first (landmarks, rows) shares: boundaries, last shares, and the components' distances
    over the reference's.
    """
    kernel, points = _centred(markers.kernel[:, rows]), _centred(logits[:, rows].astype(float))
    places = markers.profiles.mean[rows] @ kernel + _centred(markers.bias[rows])
    places, freedom = size * places, freedom[rows]
    variance, identity = markers.profiles.variance[rows], np.eye(len(rows))
    # Only these profiles change, so the others are held as one.
    own, around = logits[:, rows], averaging(neighbours, len(logits))
    rest = np.delete(logits, rows, axis=1)
    rest = _log_total(rest) if rest.size else rest
    for _ in range(_ROUNDS):
        # The neighbours' noise is not a cell's own, so they cannot confirm a cut through noise.
        weights = (shares + around @ shares) / 2 * known[:, None]
        sizes, sums = weights.sum(axis=0) + 1, weights.T @ points + places
        means = sums / sizes[:, None]
        scatter = (points.T * weights.sum(axis=1)) @ points + places.T @ places - means.T @ sums
        implied = (kernel.T * (sizes @ variance / sizes.sum())) @ kernel
        covariance = (scatter + _PRIOR_CELLS * implied) / (sizes.sum() + _PRIOR_CELLS)
        covariance += identity * (_RIDGE * covariance.diagonal().mean() + 1e-9)
        means = places + freedom[:, None] * (means - places)
        discriminants = np.linalg.solve(covariance, means.T)
        bias, trust = -(means.T * discriminants).sum(axis=0) / 2, freedom.max()
        fitted = Boundaries(rows, trust * discriminants + (1 - trust) * identity, trust * bias)
        before = shares
        shares = settled(np.hstack([fitted.of_rows(own), rest]), neighbours)[:, : len(rows)]
        if np.abs(shares - before)[known].max() < _SETTLED:
            break
    apart = (_distances(means) + identity) / (_distances(places) + identity + 1e-9)
    return fitted, shares, apart


def _distances(means: np.ndarray) -> np.ndarray:
    """Between each two components, along the difference of their own logits."""
    ahead = np.diag(means)[:, None] - means
    return ahead + ahead.T


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=-1, keepdims=True)


def _log_total(logits: np.ndarray) -> np.ndarray:
    top = logits.max(axis=1, keepdims=True)
    return top + np.log(np.exp(logits - top).sum(axis=1, keepdims=True))
