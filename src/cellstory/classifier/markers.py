"""The default classifier, which follows from the profiles alone: marker genes and a likelihood.

A cell's log value of a gene is read as a binomial share of the largest possible value, with its
profile's mean as the expectation. The log-likelihoods of the genes are added with weights that
fall with each gene's rank as a marker, since the strongest markers are those that survive a change
of platform or species. Nothing is fitted, so the markers can be chosen among any query's genes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from cellstory.classifier import kernels
from cellstory.classifier.profiles import TypeProfiles

LISTED = 80  # genes in each list of markers
RESOLVED = 1.0  # the margin of types that can be told apart; one cell in six lies beyond it
_RIVALS = 3  # nearest profiles that a profile has a list against
_SILENT = 0.02  # a mean log value that no marker is below in every type
_BACKGROUND = 0.05  # the mean log value that any gene may have in any type
_LARGEST = 10.0  # no log count per 10,000 reaches this
_KEPT = 0.7  # of the sum over its markers, what a type keeps in another study at the same depth
_SMALLER = 0.65  # of its sample's size, below which a cell has its own
_DISPERSION = 2.0  # genes are not independent, so their sum overstates the evidence


@dataclass(frozen=True)
class Markers:
    """The marker genes among a query's genes, and what each profile expects of them."""

    genes: np.ndarray  # (markers,) places in the transcriptome
    ranks: np.ndarray  # (markers,) the best place in any list, from 0
    ranks_then: np.ndarray  # (profiles, markers) the same, in the lists up to a profile's step
    profiles: TypeProfiles  # of the markers alone
    kernel: np.ndarray  # (markers, profiles)
    bias: np.ndarray  # (profiles,)

    def logits(self, features: sparse.csr_array, size: np.float32 | None = None) -> np.ndarray:
        """(cells, profiles) log-likelihoods of (cells, markers) log values.

        Shallow cells have smaller values throughout, and would all go to a type with few genes. So
        the profiles shrink by each cell's own size. That of its sample, `size`, has less noise, and
        stands in for it unless the cell is clearly smaller.
        """
        products, sizes = self._products(features)
        if size is not None:
            sizes = np.minimum(sizes / _SMALLER, size)
        products += sizes[:, None] * self.bias
        return products

    def size(self, features: sparse.csr_array) -> np.float32:
        """The typical size of these cells."""
        return np.median(self._products(features)[1])

    def _products(self, features: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """The logits without their bias, and each cell's sum over that of its likely profile."""
        stored, weights = (features.indptr, features.indices, features.data), weight_of(self.ranks)
        products, sums = kernels.product(*stored, self.kernel), features @ weights
        expected = (self.profiles.mean + _BACKGROUND) @ weights
        # Given a cell's sum, the likelihood is multinomial and needs no size.
        rows = (products - sums[:, None] * (np.log(expected) / _DISPERSION)).argmax(axis=1)
        return products, np.minimum(sums / (_KEPT * self.profiles.mean @ weights + 1e-6)[rows], 1)

    @cached_property
    def margins(self) -> np.ndarray:
        """(profiles, profiles) half the distance of two, in standard deviations of their cells."""
        kernel, logits = self.kernel, self.profiles.mean @ self.kernel
        ahead, own = np.diag(logits)[:, None] - logits, self.profiles.variance * kernel.T
        scatter = (own * kernel.T).sum(axis=1)[:, None] - 2 * own @ kernel
        deviation = np.sqrt(np.maximum(scatter + self.profiles.variance @ kernel**2, 1e-6))
        return (ahead + ahead.T) / (deviation + deviation.T)


def weight_of(ranks: np.ndarray) -> np.ndarray:
    """The weight of a gene at these ranks: 1 for the first, and half that for the sixth."""
    return (1 / (1 + ranks / 5)).astype(np.float32)


def markers_among(profiles: TypeProfiles, present: np.ndarray) -> Markers:
    """The classifier for cells in which these genes (a mask) were measured."""
    genes = np.flatnonzero(present & (profiles.mean.max(axis=0) > _SILENT))
    then = _ranked(profiles.expected(genes, present))
    ranks = then[-1]
    kept = np.flatnonzero(ranks < LISTED)
    profiles = profiles.expected(genes[kept], present)
    weights = weight_of(ranks[kept]) / np.float32(_DISPERSION)
    share = np.minimum((profiles.mean + _BACKGROUND) / _LARGEST, 0.95)
    kernel = np.ascontiguousarray((weights * np.log(share / (1 - share))).T)
    bias = _LARGEST * np.log1p(-share) @ weights
    # Only differences between profiles count, and single precision keeps more of small ones.
    kernel -= kernel.mean(axis=1, keepdims=True)
    return Markers(
        genes[kept], ranks[kept], then.take(kept, axis=1), profiles, kernel, bias - bias.mean()
    )


def _ranked(profiles: TypeProfiles) -> np.ndarray:
    """(profiles, genes) each gene's best rank in the lists of a profile's step and the earlier.

    A profile ranks genes against the average of the other types, and against each of its nearest.
    A further profile of a known type is ranked only against its own data set, or the genes of its
    batch would become markers. The lists of a step's minor profiles count as later than the rest.
    """
    mean, cells, steps = profiles.mean, profiles.cells.astype(np.float32), profiles.steps
    usual = np.minimum(cells, 50) @ profiles.variance / np.minimum(cells, 50).sum()
    doubt = profiles.variance / 2 + (0.1 * usual + 0.025)
    alike = profiles.types[:, None] == profiles.types
    further = (alike & (steps < steps[:, None])).any(axis=1)
    compared = ~alike & np.where(further[:, None], steps[:, None] == steps, ~further)
    shares = (compared & profiles.major).astype(np.float32)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    gram, averages = mean @ mean.T, (shares @ mean, shares @ doubt)
    distances = np.where(compared, np.diag(gram) - 2 * gram, np.inf)
    places = np.unique(2 * steps + ~profiles.major, return_inverse=True)[1]
    ranks = np.full((places.max() + 1, mean.shape[1]), LISTED, np.int8)
    for row in np.flatnonzero(compared.any(axis=1)):
        rivals = np.argsort(distances[row], kind="stable")[: min(_RIVALS, compared[row].sum())]
        theirs = np.vstack([averages[0][row], mean[rivals]])
        their_doubt = np.vstack([averages[1][row], doubt[rivals]])
        rarity = 1 / cells[row] + np.append(np.float32(0), 1 / cells[rivals])[:, None]
        # A gene that both types express differs as much between batches as between types.
        shared = 2 * np.minimum(mean[row], theirs) ** 2
        spread = doubt[row] + their_doubt + (mean[row] + theirs) * rarity + shared
        for score in (mean[row] - theirs) / np.sqrt(spread):
            top = _top(score)
            ranks[places[row], top] = np.minimum(ranks[places[row], top], np.arange(len(top)))
    return np.minimum.accumulate(ranks)[places]


def _top(score: np.ndarray) -> np.ndarray:
    """The highest positive scores, best first."""
    if len(score) <= LISTED:
        top = np.flatnonzero(score > 0)
    else:
        top = np.flatnonzero((score >= np.partition(score, -LISTED)[-LISTED]) & (score > 0))
    return top[np.argsort(-score[top], kind="stable")][:LISTED]
