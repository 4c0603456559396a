"""The genes that a page holds: their true values, as sparse columns, and which of them fit."""

from typing import Any

import numpy as np
from scipy import sparse

from cellstory._utils import parallel
from cellstory.data.expression import Expression
from cellstory.data.genes.familiar import is_familiar
from cellstory.data.markers import thresholds
from cellstory.data.matrix.sparse_columns import selected
from cellstory.data.reduction.embedding import sample_rows
from cellstory.views.widgets.payload import byte_planes

_SURVEYED = 600  # cells, from which the size of each gene is estimated
_FLOAT_BITS = 27  # what deflate leaves of a float32
_LOG2_E = 1.44


def fitting(
    source: Expression, rows: np.ndarray, needed: np.ndarray, shown: np.ndarray, room: int
) -> np.ndarray:
    """The `needed` genes, and as many more as fit in about `room` bytes for these rows.

    Those that are `shown` by name and the familiar ones come first, in turns. The rest go by
    variance per byte, which favours the genes that mark a few cells.
    """
    now = source.current()
    block = now.read(rows[sample_rows(len(rows), _SURVEYED, 0)])
    cells, genes = block.shape
    logs = now.for_display(block)
    counts = _counts(now, block, np.arange(genes, dtype=np.int32), genes)

    def per_cell(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(block.indices, weights, genes) / cells

    # A gene that no surveyed cell has may still be in the others.
    share = np.maximum(per_cell(None), 0.2 * (1 / cells - 1 / len(rows)) + 1e-9)
    mean_count = 1 if counts is None else np.maximum(counts[0].mean(axis=0) / share, 1)
    # Gaps and counts are about geometric, whose entropy is log2(e * mean).
    value_bits = _FLOAT_BITS if counts is None else np.log2(mean_count) + _LOG2_E
    bits = _LOG2_E - np.log2(share) + value_bits
    size = len(rows) * share * bits / 8
    variance = per_cell(logs.data**2) - per_cell(logs.data) ** 2
    rest = np.argsort(-np.where(variance > 0, variance / size, np.inf), kind="stable")
    familiar = np.flatnonzero(is_familiar(now.genes.names))
    familiar = familiar[np.argsort(size[familiar], kind="stable")]
    turns = np.concatenate([np.cumsum(size[some]) for some in (shown, familiar)])
    first = np.concatenate([shown, familiar])[np.argsort(turns, kind="stable")]
    order = np.array(list(dict.fromkeys(np.concatenate([needed, first, rest]).tolist())), int)
    fit = np.searchsorted(np.cumsum(size[order]), room)
    chosen = order[: max(fit, len(set(needed)))]
    # Neighbours of like density share deflate's codes.
    return chosen[np.argsort(share[chosen], kind="stable")]


def sent(source: Expression, rows: np.ndarray, genes: np.ndarray) -> dict[str, Any]:
    """The values of these distinct genes in rising `rows`, for widgets/core/genes.ts.

    Where cells hold whole numbers of a unit, `numbers` are those, and a value is
    log(1 + number * the cell's factor). Otherwise they are the bits of float32 values.
    """
    now = source.current()
    places = np.full(now.shape[1], -1, np.int32)
    places[genes] = np.arange(len(genes))

    def read(piece: np.ndarray, whole: bool) -> tuple[sparse.csr_array, np.ndarray] | None:
        block = now.read(piece)
        if whole:
            return _counts(now, block, places, len(genes))
        ones = np.ones(len(piece), np.float32)
        return selected(now.for_display(block), places, len(genes), ones), ones

    for whole in (True, False):
        parts = parallel.on_threads(read, now.pieces(rows), shared=(whole,), what="Reading genes")
        if all(part is not None for part in parts):
            break
    blocks, factors = zip(*parts, strict=True)
    columns = sparse.vstack(blocks, format="csr").tocsc()
    lengths = np.diff(columns.indptr)
    gaps, starts = np.diff(columns.indices, prepend=0), columns.indptr[:-1][lengths > 0]
    gaps[starts] = columns.indices[starts]
    numbers = columns.data.astype(np.uint32) if whole else columns.data.view(np.uint32)
    return {
        "genes": byte_planes(genes),
        "lengths": byte_planes(lengths),
        "gaps": byte_planes(gaps),
        "numbers": byte_planes(numbers),
        "factors": np.concatenate(factors) if whole else None,
        "thresholds": thresholds(source)[genes],
    }


def _counts(
    now: Expression, block: sparse.csr_array, places: np.ndarray, width: int
) -> tuple[sparse.csr_array, np.ndarray] | None:
    """The genes that have `places`, in whole units of each cell, and a unit's counts per 10,000.

    Normalised counts are multiples of their cell's smallest value. Other values give None.
    """
    if now.state == "scaled":
        return None
    lengths, units = np.diff(block.indptr), np.ones(block.shape[0], np.float32)
    if now.state != "counts" and block.nnz:
        positive = np.where(block.data > 0, block.data, np.inf)
        units[lengths > 0] = np.minimum.reduceat(positive, block.indptr[:-1][lengths > 0])
        units[np.isinf(units)] = 1
    chosen = selected(block, places, width, 1 / units)
    counts = np.rint(chosen.data)
    if counts.max(initial=0) >= 2**24 or (np.abs(chosen.data - counts) > 1e-5 * counts).any():
        return None
    chosen.data, totals = counts, block.sum(axis=1)
    return chosen, (1e4 / np.where(totals > 0, totals, 1) * units).astype(np.float32)
