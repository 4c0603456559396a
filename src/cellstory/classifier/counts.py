"""A user's cells as molecule counts of a model's genes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cellstory._utils.errors import InputError
from cellstory._utils.parallel import on_threads
from cellstory.classifier import kernels
from cellstory.data.expression import Expression, Values, expression
from cellstory.data.matrix.sparse_columns import selected

SIZE = 1e4  # values are logged as counts per this many
_DEEPEST = 50_000  # beyond this a low value of a cell is no longer one molecule


class CellMeasures(NamedTuple):
    """A number of each kind per cell, from its values in a model's genes.

    A fingerprint is as good as random, and depends only on the genes that a cell has. Cells that
    are drawn or ordered by it are the same in any order of rows and genes.
    """

    fingerprints: np.ndarray
    units: np.ndarray  # the value of one molecule
    depths: np.ndarray


@dataclass(frozen=True)
class Counts:
    """(cells, genes) molecules, with each cell's total."""

    values: sparse.csr_array
    depths: np.ndarray

    def normalised(self) -> sparse.csr_array:
        """Counts per `SIZE`."""
        factors = np.float32(SIZE) / np.maximum(self.depths, 1)
        data = np.repeat(factors, np.diff(self.values.indptr))
        data *= self.values.data
        return sparse.csr_array((data, self.values.indices, self.values.indptr), self.values.shape)

    def features(self, binary: bool = False) -> sparse.csr_array:
        """What a classifier reads: presence, or log(1 + counts per `SIZE`)."""
        features = self.normalised()
        features.data = np.sign(features.data) if binary else logged(features.data)
        return features


@dataclass(frozen=True)
class GeneAligner:
    """Reads blocks whose columns are the genes `gene_of` of a model (-1 for one that it lacks).

    `coverage` is the share of a typical cell's molecules that those genes hold: without it, every
    value of a matrix of selected genes would seem larger than it is.
    """

    gene_of: np.ndarray
    genes: int
    coverage: float = 1.0
    foreign: bool = False  # human cells for a mouse model, or the reverse

    @cached_property
    def present(self) -> np.ndarray:
        """A mask of the model's genes that the blocks have."""
        return np.isin(np.arange(self.genes), self.gene_of, kind="table")

    def counts(
        self, block: sparse.csr_array, genes: np.ndarray, measures: CellMeasures | None = None
    ) -> Counts:
        """The counts of these genes of the model. `measures` are the block's, if at hand."""
        places = np.full(self.genes + 1, -1, np.int32)
        places[genes] = np.arange(len(genes))
        _, units, depths = measures or self.measure(block)
        return Counts(selected(block, places[self.gene_of], len(genes), 1 / units), depths)

    def measure(self, block: sparse.csr_array) -> CellMeasures:
        """The lower quartile of a cell's values stands for one molecule.

        That gives counts back from CPM and log values, and ignores the few tiny values that a
        correction for ambient RNA leaves.
        """
        starts, columns, values = block.indptr, block.indices, block.data
        keys, (totals, units, tied) = kernels.measure(starts, columns, values, self._tokens)
        for cell in np.flatnonzero(tied <= 0.25):  # rare in UMI counts, which so need no sorting
            own = slice(starts[cell], starts[cell + 1])
            held = values[own][self.gene_of.take(columns[own]) >= 0]
            units[cell] = np.partition(held, len(held) // 4)[len(held) // 4]
        units = np.where(totals > 0, np.maximum(units, totals / _DEEPEST), 1)
        return CellMeasures(keys, units, totals / units / np.float32(self.coverage))

    @cached_property
    def _tokens(self) -> np.ndarray:
        tokens = np.random.default_rng(0).integers(2**64, size=self.genes + 1, dtype=np.uint64)
        tokens[-1] = 0
        return tokens[self.gene_of]

    def without(self, genes: np.ndarray) -> "GeneAligner":
        """An aligner that ignores these genes (a mask)."""
        return replace(self, gene_of=np.where(genes[self.gene_of], -1, self.gene_of))


def read_rows(
    source: Expression,
    rows: np.ndarray,
    reduce: Callable[[sparse.csr_array], sparse.csr_array] = lambda block: block,
) -> sparse.csr_array:
    """These distinct rows in their order, read and reduced a span at a time."""
    pieces = source.pieces(np.sort(rows))
    blocks = on_threads(lambda at: reduce(source.read(at)), pieces, shared=(), what="Reading cells")
    stacked = sparse.vstack(blocks, format="csr")
    blocks.clear()
    return stacked[np.argsort(np.argsort(rows))]


def logged(levels: np.ndarray) -> np.ndarray:
    """log(1 + levels), in a third of the time of numpy's log1p."""
    logs = levels + np.float32(1)
    return np.log(logs, out=logs)


def unscaled(cells: Any, layer: str | None, values: Values | None = None) -> Expression:
    """The expression of an AnnData, refused where zero no longer means "not detected"."""
    source = expression(cells, layer, values)
    if source.state == "scaled":
        raise InputError(
            "The classifier needs counts, CPM or log values, but the matrix holds scaled or "
            "centred values (as from scanpy.pp.scale, or qPCR). Give the unscaled values in X, "
            "in .raw or in a layer."
        )
    return source
