"""How badly a cell fits the type that it is nearest to.

Two signs give away a type that the model never saw. The cell falls short of the evidence that a
usual cell of its nearest type gives, and it expresses genes far above that type's level, markers
or not. Both are measured against the profiles, on the genes that the query has.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cellstory.classifier import kernels
from cellstory.classifier.counts import Counts, Reader
from cellstory.classifier.profiles import Profiles
from cellstory.classifier.weights import Weights

_CEILING = 3  # times a type's mean level that one of its cells may reach
_FLOOR = 1e-4  # share of a cell that any gene may have
_EXCESS = 1.5  # weight of the excess beside the shortfall
_BORDER = 0.6  # the misfit at which novelty is one half


@dataclass(frozen=True)
class Yardstick:
    """What the cells of each profile look like, given the genes of one query."""

    slots: np.ndarray  # (most profiles of one type, types): a profile, or -1
    bias: np.ndarray  # (types,) logits of a cell that expresses no input
    emphasis: np.ndarray  # (inputs,)
    usual: np.ndarray  # (profiles,) evidence for its type in a usual cell of the profile
    others: np.ndarray  # (profiles,) the same in a usual cell of the other types
    ceilings: np.ndarray  # (profiles, query genes)

    def misfit(
        self,
        block: sparse.csr_array,
        counts: Counts,
        features: sparse.csr_array,
        logits: np.ndarray,
        nearest: np.ndarray,
        coverage: float,
    ) -> np.ndarray:
        """Per cell: 0 for a usual cell of its nearest type, about 1 for one of another type."""
        evidence = _evidence(logits - self.bias, features @ self.emphasis)
        evidence = evidence[np.arange(len(nearest)), nearest]
        stored = block.indptr, block.indices, block.data
        depths = counts.depths * np.float32(coverage)
        least = np.full(len(nearest), np.inf, np.float32)
        for slot in self.slots:
            rows = slot[nearest]
            gap = np.maximum(self.usual - self.others, 1e-6)[rows]
            excess = kernels.excess(*stored, counts.units, depths, self.ceilings, rows)
            misfit = (self.usual[rows] - evidence) / gap + _EXCESS * excess
            np.minimum(least, misfit, out=least, where=rows >= 0)
        return least


def yardstick(profiles: Profiles, weights: Weights, reader: Reader) -> Yardstick:
    """The yardstick of a one-layer network for cells that this reader reads."""
    ((kernel, bias),) = weights.layers
    present = reader.present
    read = present[weights.inputs]
    emphasis = kernel.std(axis=1)
    measured = profiles.measured[:, weights.inputs]
    means = np.where(measured, profiles.mean[:, weights.inputs], weights.centre) * read
    evidence = _evidence(means @ kernel, means @ emphasis)[:, profiles.types]
    different = profiles.types[:, None] != profiles.types
    others = (evidence * different).sum(axis=0) / different.sum(axis=0)

    totals = np.maximum(profiles.level @ present, 1)[:, None]
    ceilings = np.where(profiles.measured, _CEILING * profiles.level / totals + _FLOOR, 1e9)
    ceilings = np.pad(ceilings, ((0, 0), (0, 1)), constant_values=1e9).astype(np.float32)

    places = np.tril(~different, -1).sum(axis=1)
    slots = np.full((places.max() + 1, len(bias)), -1, np.int32)
    slots[places, profiles.types] = np.arange(len(profiles))
    silent = bias - (weights.centre * read) @ kernel
    by_column = ceilings.take(reader.gene_of, axis=1)
    return Yardstick(slots, silent, emphasis, evidence.diagonal(), others, by_column)


def novelty(misfit: np.ndarray) -> np.ndarray:
    """Misfit on a scale from 0 to 1."""
    return 0.5 + 0.5 * np.tanh(2.5 * (misfit.astype(float) / _BORDER - 1))


def _evidence(scores: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Each type's score above the mean, tempered by the cell's size, which grows with depth."""
    return (scores - scores.mean(axis=1, keepdims=True)) / np.sqrt(size + 1e-6)[:, None]
