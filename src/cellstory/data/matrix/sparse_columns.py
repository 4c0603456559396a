"""Choosing and renumbering the columns of a sparse block, in one pass."""

import numpy as np
from scipy import sparse

from cellstory._utils.compiled import compiled
from cellstory.data.matrix.stores import around


def selected(
    block: sparse.csr_array, place_of: np.ndarray, width: int, factors: np.ndarray
) -> sparse.csr_array:
    """A new block with each column at its place, or left out for -1, and rows times `factors`.

    Values keep their order within a row, and those that get the same place are not yet summed.
    """
    values, places, starts = _select(block.indptr, block.indices, block.data, place_of, factors)
    return around(values, places, starts, width)


def taken(
    block: sparse.csr_array, columns: np.ndarray, factors: np.ndarray | None = None
) -> sparse.csr_array:
    """`block[:, columns]` for distinct columns, in a third of scipy's time; rows times factors."""
    place_of = np.full(block.shape[1], -1, np.int32)
    place_of[columns] = np.arange(len(columns))
    factors = np.ones(block.shape[0]) if factors is None else factors
    return selected(block, place_of, len(columns), factors.astype(np.float32))


@compiled(nogil=True)
def _select(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    place_of: np.ndarray,
    factors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept = np.empty(len(values) + 1, np.float32)
    places = np.empty(len(values) + 1, np.int32)
    ends = np.zeros_like(starts)
    count = np.uint64(0)
    for cell in range(len(factors)):
        factor = factors[cell]
        for at in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            place, value = place_of[np.uint32(columns[at])], values[at]
            places[count], kept[count] = place, value * factor
            count += np.uint64((place >= 0) & (value != 0))  # no branch to mispredict
        ends[cell + 1] = count
    return kept[:count], places[:count], ends
