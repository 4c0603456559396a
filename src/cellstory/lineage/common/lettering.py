"""The same colour and letter for the same cells, in different labellings of one time course."""

from collections.abc import Mapping

import numpy as np

from cellstory._utils.text import letters
from cellstory.data import palette
from cellstory.lineage.common.result import LineageResult

_SAME = 2 / 3  # of the cells of each of two groups, which they must share to be the same


def shared_cells(codes: np.ndarray, other: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The cells in each pair of groups of two labellings. Those with a code of -1 are left out."""
    both = (codes >= 0) & (other >= 0)
    pairs = np.ravel_multi_index((codes[both], other[both]), shape)
    return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def matched_colours(result: LineageResult, model: LineageResult) -> dict[str, str]:
    """Each label takes the colour of one of `model`: first the pair that shares most cells."""
    names, theirs = result.label_order, [model.colours[name] for name in model.label_order]
    shared = shared_cells(result.codes, model.codes, (len(names), len(theirs)))
    # Elsewhere a story's lineages are an extrapolation, so those cells only settle what is left.
    shared += len(result.codes) * shared_cells(result.codes, model._defining, shared.shape)
    matched = {}
    while shared.any():
        own, other = np.unravel_index(shared.argmax(), shared.shape)
        matched[names[own]] = theirs[other]
        shared[own], shared[:, other] = 0, 0
    spare = palette.spare(theirs)
    return {name: matched.get(name) or next(spare) for name in names}


def matched_names(shared: np.ndarray, known: Mapping[str, str]) -> dict[str, str]:
    """A name and a colour for each row of `shared_cells`, whose columns are the `known` groups.

    A row that is the same cells as a column takes its name and colour. The others take letters and
    colours that no known group has.
    """
    larger = np.maximum(shared.sum(axis=1, keepdims=True), shared.sum(axis=0))
    same = shared > _SAME * larger
    unused = letters(2 * len(known) + len(shared))[len(known) :]
    fresh = zip(
        (name for name in unused if name not in known), palette.spare(known.values()), strict=False
    )
    pairs = list(known.items())
    return dict(pairs[row.argmax()] if row.any() else next(fresh) for row in same)
