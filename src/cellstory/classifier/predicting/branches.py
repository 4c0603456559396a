"""The branch of a hierarchy that a cell fits, where it fits no one type well.

A known type in a new state is still much nearer to its own kind than to any other. A type that the
model lacks lies about as far from several, and the smallest branch that holds them all is what can
be said of it. It is unknown only if they share none, or if it is far from all.
"""

from dataclasses import dataclass

import numpy as np

from cellstory.classifier.markers import Markers, weight_of
from cellstory.classifier.parts import ModelParts
from cellstory.classifier.predicting.novelty import within_border

_TIED = 1.24  # times its best distance, up to which another type is as likely
_NEAR = 0.38  # the distance up to which a ready model's profile fits
_FARTHEST = 0.68  # the distance at which no branch fits
_FOREIGN = 2.5  # the excess at which no branch fits
_KEPT = 0.2  # the share of a cell's own probabilities, which still choose its nearest type


def distances(values: np.ndarray, markers: Markers) -> np.ndarray:
    """(rows, profiles) cosine distances of log values, without what all profiles have in common."""
    root = np.sqrt(weight_of(markers.ranks))
    common = markers.profiles.mean.mean(axis=0) * root
    common /= np.linalg.norm(common)
    profiles = markers.profiles.mean * root
    profiles -= np.outer(profiles @ common, common)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + np.float32(1e-9)
    # Those are at right angles to the common part, so only the values' lengths need it taken out.
    squares = np.einsum("ij,ij,j->i", values, values, root**2) - (values @ (common * root)) ** 2
    lengths = np.sqrt(np.maximum(squares, 1e-6))[:, None]
    return 1 - values @ (profiles * root).T / lengths


@dataclass(frozen=True)
class Branches:
    """A hierarchy as matrices of ones and zeros, over its names and the model's types."""

    types: np.ndarray  # (profiles, types)
    members: np.ndarray  # (types, names): the type is that name, or lies under it
    choices: np.ndarray  # (names + types, names): a child of that name, or the name as a type
    tops: np.ndarray  # (names,) a mask of those without a parent
    pooled: np.ndarray  # (profiles,) a mask of a ready model's own

    @classmethod
    def of(cls, model: ModelParts) -> "Branches | None":
        """Those of a model, or None if it has no hierarchy."""
        tree, types, profiles = model.hierarchy, model.types, model.profiles
        if not tree.parents:
            return None
        names = tree.names(types)
        parents = [tree.parents.get(name) for name in names]
        choices = [[above == name for name in names] for above in (*parents, *types)]
        return cls(
            np.eye(len(types), dtype=np.float32)[profiles.types],
            tree.membership(types, names),
            np.array(choices, np.float32),
            np.array([parent is None for parent in parents]),
            model.pooled,
        )

    def widened(
        self, probabilities: np.ndarray, excess: np.ndarray, apart: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(cells, types) probabilities that support no more than a cell's branch, and its excess.

        `apart` has the `distances` of each cell's neighbourhood, or zeros for a cell without one,
        and `rows` its profile. The excess is above 1 where no branch fits.
        """
        best, pooled = apart[np.arange(len(rows)), rows], self.pooled[rows]
        # No real cell fits a profile pooled from means closely, so its distance judges instead.
        doubted = np.where(pooled, best > _NEAR, excess > 1) & (best > 0)
        cells = np.flatnonzero(doubted)
        tied = (apart[cells] <= _TIED * best[cells, None]) @ self.types > 0
        held = tied @ self.members > 0
        # Each branch shares its probability evenly among its children that hold a tied type.
        options = np.maximum(np.hstack([held, tied]) @ self.choices, 1)
        even = tied * np.exp(-np.log(options) @ self.members.T)
        fits = (held[:, self.tops].sum(axis=1) == 1) & (pooled[cells] | (tied.sum(axis=1) > 1))
        fits &= np.isclose(even.sum(axis=1), 1, atol=1e-3)  # a learned "unknown" is in no branch
        probabilities = probabilities.copy()
        placed = _KEPT * probabilities[cells[fits]] + (1 - _KEPT) * even[fits]
        doubt = np.interp(best[cells[fits], None], (_NEAR, _FARTHEST), (0.1, 0.5))
        probabilities[cells[fits]] = placed * (1 - doubt) + doubt / placed.shape[1]

        named = pooled & (best > 0) | doubted
        named[cells] = fits
        named &= (best < _FARTHEST) & (excess < _FOREIGN)
        # Both keep the order of the cells, on their own side of the border.
        beyond = np.where(doubted & pooled, np.maximum(excess, 0) + 1.01, excess)
        return probabilities, np.where(named, within_border(excess, 0.5), beyond)
