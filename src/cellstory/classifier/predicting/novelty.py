"""What one cell's own genes say against its call: a poor fit, or a second type.

The *misfit* of log values to a profile is one minus their cosine over the marker genes, where the
cosine is divided by the one that the profile's own cells reach at that depth. It is about 0 for the
reference's cells, 0.05 to 0.25 for the same type in another study, and 0.5 in another tissue.

The *lead* is how much larger the misfit is to the less similar half of the profiles. A shift takes
up to half of the lead of a type's cells. A new type fits all about equally, and keeps little.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cellstory.classifier import kernels
from cellstory.classifier.counts import SIZE, logged
from cellstory.classifier.markers import LISTED, Markers, weight_of

FOREIGN = 0.42  # the misfit that no shift explains
_DEPTHS = np.geomspace(50, 51_200, 6).astype(np.float32)  # at which the noise is tabulated
_ABSENT = 0.2  # of a gene's highest mean, up to which a profile lacks it
_DISTINCT = 0.15  # of a second profile that must lie in genes which the first lacks
_TEMPERATURE = 2.5
_SECOND = 0.45  # the share of a second type's markers, beside the first's, that suggests a sum


class Fit(NamedTuple):
    """How cells, or means of cells, fit the profiles that they are given."""

    misfit: np.ndarray
    lead: np.ndarray
    credit: np.ndarray  # from 0 to 1 by the lead that is kept: how far a shift may excuse a misfit
    size: np.ndarray  # along the profile, where its own is 1

    @property
    def excess_alone(self) -> np.ndarray:
        """Above 1 for a novel cell, where nothing is known of its query."""
        return self.misfit / (FOREIGN * (0.5 + 0.7 * self.credit))


@dataclass(frozen=True)
class NoveltyScorer:
    """What the cells of each profile look like in the markers of one query."""

    markers: Markers
    lengths: np.ndarray  # (profiles,)
    directions: (
        np.ndarray
    )  # (profiles, markers, 3) its own, the dissimilar types' mean, and weights
    leads: np.ndarray  # (profiles,) of its mean
    noise: np.ndarray  # (profiles, depths) a cell's squared scatter over its squared mean
    lacking: np.ndarray  # (profiles, markers) a mask
    weighted: np.ndarray  # (markers, profiles) weighted means
    background: np.ndarray  # (profiles, profiles) a row's product with a column, in what it lacks
    per_second: np.ndarray  # (profiles, profiles) turns such a product into a share of the column

    @property
    def weights(self) -> np.ndarray:
        """(profiles, markers) of the cosine."""
        return self.directions[..., 2]

    def noise_at(self, rows: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """The noise of cells of these profiles and depths."""
        place = np.interp(np.log(np.maximum(depths, 1)), np.log(_DEPTHS), range(len(_DEPTHS)))
        low = np.minimum(place.astype(int), len(_DEPTHS) - 2)
        below, above = self.noise[rows, low], self.noise[rows, low + 1]
        return below * (above / below) ** (place - low)

    def fit(self, features: sparse.csr_array, rows: np.ndarray, depths: np.ndarray) -> Fit:
        """Of single cells to these profiles."""
        stored = features.indptr, features.indices, features.data
        found = kernels.projections(*stored, self.directions, rows)
        return self.judged(found, rows, np.sqrt(1 + self.noise_at(rows, depths)))

    def judged(self, projections: np.ndarray, rows: np.ndarray, allowance: np.ndarray) -> Fit:
        """The fit of what has these products with `directions` and these lengths."""
        own, others, lengths = projections
        lead = (own - others) / lengths * allowance
        # Where all types are alike there is no lead to lose.
        kept = (lead + 0.1) / (self.leads[rows] + 0.1)
        credit = np.clip((kept - 0.4) / 0.2, 0, 1)
        return Fit(1 - own / lengths * allowance, lead, credit, own / self.lengths[rows])

    def second_type(
        self, features: sparse.csr_array, rows: np.ndarray, size: np.ndarray, distance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The profile that best explains the genes which a cell's own lacks; the chance of a sum.

        At a `distance` from the reference, single cells have more of those genes too.
        """
        stored = features.indptr, features.indices, features.data
        shares = kernels.masked_product(*stored, self.lacking, rows, self.weighted)
        shares /= np.maximum(size, 0.5)[:, None]
        shares -= self.background[rows]
        shares *= self.per_second[rows]
        second = shares.argmax(axis=1)
        beyond = shares[np.arange(len(rows)), second] - _SECOND - distance
        return second, np.clip(0.5 + beyond / 0.3, 0, 1)

    def without_seconds(self, rows: np.ndarray) -> "NoveltyScorer":
        """The scorer in which these profiles (a mask) are never a cell's second type."""
        return replace(self, per_second=self.per_second * ~rows)


def novelty_scorer(markers: Markers) -> NoveltyScorer:
    """The scorer for these markers."""
    profiles = markers.profiles
    mean, level = profiles.mean, profiles.level
    scale = 1 / (profiles.variance[profiles.major].mean(axis=0) + np.float32(0.3))
    # The markers of a later step may be those of its batch, so older profiles do without them.
    weights = weight_of(markers.ranks_then) * (markers.ranks_then < LISTED) * scale
    weighted = mean * weights
    squares = (mean * weighted).sum(axis=1) + 1e-9
    lengths, others = np.sqrt(squares), profiles.types[:, None] != profiles.types
    directions, norms = weighted / lengths[:, None], np.sqrt(weights @ (mean**2).T + 1e-9)
    rivals = others & profiles.major
    cosines = np.where(rivals, directions @ mean.T / norms, np.inf)
    middle = np.sort(cosines)[np.arange(len(mean)), np.maximum(rivals.sum(axis=1) - 1, 0) // 2]
    far = rivals & (cosines <= middle[:, None])
    shares = far / norms / np.maximum(far.sum(axis=1, keepdims=True), 1)
    rest_of = shares.astype(np.float32) @ mean * weights
    lacking = mean < _ABSENT * mean.max(axis=0)
    background = (mean * lacking) @ weighted.T
    whole = lacking.astype(np.float32) @ (mean * weighted).T - background
    sampling = np.stack([_sampling_noise(level, depth, weights) for depth in _DEPTHS], axis=1)
    # What sampling at the reference's depth does not explain of its scatter is there at any depth.
    rest = (profiles.variance * weights).sum(axis=1) / squares
    rest -= _sampling_noise(level, profiles.depths[:, None], weights)
    return NoveltyScorer(
        markers,
        lengths,
        np.stack([directions, rest_of, weights], axis=2),
        1 - (mean * rest_of).sum(axis=1) / lengths,
        sampling + np.maximum(rest, 1e-4)[:, None],
        lacking,
        np.ascontiguousarray(weighted.T),
        background,
        others * (whole > _DISTINCT * squares) / np.maximum(whole, 1e-9),
    )


def tempered(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities of a label being right. Two studies never draw a boundary in the same place."""
    powers = probabilities ** np.float32(1 / _TEMPERATURE)
    return powers / powers.sum(axis=1, keepdims=True)


def concede(
    probabilities: np.ndarray,
    cells: np.ndarray,
    best: np.ndarray,
    rivals: np.ndarray,
    share: np.ndarray,
) -> None:
    """Move this share of each cell's lead from its best to its rival. At one half they tie."""
    moved = share * (probabilities[cells, best] - probabilities[cells, rivals])
    probabilities[cells, best] -= moved
    probabilities[cells, rivals] += moved


def within_border(excess: np.ndarray, room: float) -> np.ndarray:
    """Below 1 in the same order, and unchanged up to `room` short of it."""
    return np.minimum(excess, 1 - room**2 / np.maximum(excess - 1 + 2 * room, room))


def as_novelty(excess: np.ndarray) -> np.ndarray:
    """From 0 to 1, and one half where a misfit is once the most that is allowed."""
    return 0.5 + 0.5 * (excess - 1) / np.sqrt(0.25 + (excess - 1) ** 2)


def _sampling_noise(level: np.ndarray, depth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Squared scatter over squared mean of log values, from genes that Poisson sampling misses."""
    detected = np.maximum(-np.expm1(-level * (depth / np.float32(SIZE))), np.float32(1e-6))
    squares = weights * detected * logged(level / detected) ** 2
    signal = (squares * detected).sum(axis=1)
    return (squares.sum(axis=1) - signal) / (signal + 1e-9)
