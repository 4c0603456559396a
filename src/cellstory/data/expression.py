"""The one door to an AnnData's values: genes only, on a linear scale, in sparse blocks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from cellstory._utils import parallel
from cellstory._utils.errors import InputError, preview
from cellstory.data.annotations import Annotations
from cellstory.data.columns import strings
from cellstory.data.genes.identity import Genes
from cellstory.data.genes.names import identify
from cellstory.data.matrix import sources
from cellstory.data.matrix.sources import KEY as NOTES
from cellstory.data.matrix.state import Scale, State, Values
from cellstory.data.matrix.stores import Rows, Store, around, as_block

Result = TypeVar("Result")

_NO_CELLS = (
    "This needs the cells, and the result was loaded without them. "
    "Load it with cellstory.load(path, cells)."
)


@dataclass(frozen=True)
class _Cleaner:
    """Turns stored rows into linear values of distinct genes. Small enough to send to a worker."""

    scale: Scale
    columns: np.ndarray | None  # None where every feature is a gene of its own
    genes: np.ndarray

    def __call__(self, block: sparse.csr_array, cells: pl.Series) -> sparse.csr_array:
        if self.columns is not None:
            from cellstory.data.matrix.sparse_columns import selected

            unchanged = np.ones(block.shape[0], np.float32)
            block = selected(block, self.columns, len(self.genes), unchanged)
        data, indices, starts = block.data, block.indices, block.indptr
        scale = self.scale
        if scale.cycles:  # where an empty field is a gene that never came up
            data = np.nan_to_num(data)
        lowest = -np.finfo(np.float32).max if scale.state == "scaled" else np.float32(scale.zero)
        highest = 80 / np.log(scale.base) if scale.state == "log" else np.inf
        if data.size and not (data.min() >= lowest and data.max() < highest):
            bad = np.flatnonzero(~((data >= lowest) & (data < highest)))[0]
            cell = cells[int(np.searchsorted(starts, bad, side="right")) - 1]
            raise InputError(
                f"Cell {cell} has the value {data[bad]:g} for gene {self.genes[indices[bad]]}, "
                f"among {scale.describe()}. Correct it, remove that cell or gene, or say what the "
                "matrix holds with values= (--values)."
            )
        block = around(scale.undo(data), indices, starts, len(self.genes))
        if scale.zero:
            block = as_block(block)
        if self.columns is not None:
            block.sum_duplicates()
        return block


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """Cells by genes. It refers to the caller's AnnData, and never copies or changes it.

    `stated` is what the caller said that the matrix holds. That of a result which was loaded
    without its cells has no matrix, and says so when it is read.
    """

    cells: pl.Series
    genes: Genes
    notes: tuple[str, ...]
    stated: Values | None
    _annotations: Annotations | None
    _matrix: sources.Source | None
    _clean: _Cleaner

    @classmethod
    def without_matrix(
        cls, cells: pl.Series, genes: Genes, notes: tuple[str, ...], state: State
    ) -> "Expression":
        """The names alone."""
        return cls(cells, genes, notes, None, None, None, _Cleaner(Scale(state), None, genes.names))

    def __repr__(self) -> str:
        return f"Expression({self.shape[0]:,} cells x {self.shape[1]:,} genes, {self.state})"

    @property
    def shape(self) -> tuple[int, int]:
        """Cells and genes."""
        return len(self.cells), len(self.genes)

    @property
    def state(self) -> State:
        """What the stored matrix holds."""
        return self._clean.scale.state

    @property
    def scale(self) -> Scale:
        """The state in full, which `read` undoes."""
        return self._clean.scale

    @property
    def has_matrix(self) -> bool:
        """Whether values can be read."""
        return self._matrix is not None

    @property
    def layer(self) -> str:
        """The argument that chooses the same matrix again."""
        return self._source.key

    @property
    def owner(self) -> Any:
        """The caller's AnnData, or None."""
        return self._annotations and self._annotations.owner

    def rows_in(self, cells: Any) -> np.ndarray | None:
        """Each cell's present row, or -1, if these are the caller's AnnData or its parent."""
        return None if self._annotations is None else self._annotations.rows_in(cells)

    @property
    def obs(self) -> pd.DataFrame:
        """The caller's present `obs`, a row for each of `cells`. It must not be changed."""
        if self._annotations is None:
            table = pd.DataFrame(index=pd.Index(self.cells.to_list(), dtype=object))
            table.attrs["refusal"] = _NO_CELLS  # for whoever asks it for a column
            return table
        return self._annotations.obs

    @property
    def obsm_keys(self) -> tuple[str, ...]:
        """The names in the caller's present `obsm`."""
        return () if self._annotations is None else self._annotations.obsm_keys

    def obsm(self, key: str, columns: int | None = None) -> np.ndarray:
        """(cells, columns) float32 from the caller's present `obsm`; NaN for a removed cell."""
        if self._annotations is None:
            raise InputError(_NO_CELLS)
        if key not in self.obsm_keys:
            held = preview(self.obsm_keys, 20) or "nothing"
            raise InputError(f"There is no obsm[{key!r}]. It holds {held}.")
        return self._annotations.obsm(key, columns)

    def spans(self) -> list[slice]:
        """Consecutive row slices of bounded size."""
        return self._store.spans()

    def pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        """Rising rows, cut where spans end. No piece is empty."""
        pieces = np.split(rows, np.searchsorted(rows, [span.stop for span in self.spans()]))
        return [piece for piece in pieces if piece.size]

    def read(self, rows: Rows = slice(None)) -> sparse.csr_array:
        """(rows, genes) float32 values with logs undone. It may share the caller's memory."""
        return self._clean(self._store.read(rows), self.cells[rows])

    def map(
        self,
        function: Callable[..., Result],
        *shared: Any,
        what: str,
        along: np.ndarray | None = None,
    ) -> list[Result]:
        """`function(block, *shared)` per span; a Dask matrix's blocks stay on the cluster.

        With `along`, which has an entry per cell, it is `function(block, along[span], *shared)`.
        """
        spans = self._store.spans(fine=True)

        def own(span: slice) -> tuple[np.ndarray, ...]:
            return () if along is None else (along[span],)

        if not (self._store.is_dask and parallel.active_client()):
            return parallel.on_threads(
                lambda span: function(self.read(span), *own(span), *shared),
                spans,
                shared=(),
                what=what,
            )
        heights = tuple(span.stop - span.start for span in spans)
        chunks = self._store.matrix.rechunk((heights, -1)).to_delayed()[:, 0]
        nodes = [(chunk, self.cells[s], *own(s)) for chunk, s in zip(chunks, spans, strict=True)]
        return parallel.on_cluster(
            _on_chunk, nodes, shared=(self._clean, function, *shared), what=what
        )

    def current(self) -> "Expression":
        """This expression for later use: the caller may have normalised the matrix in place."""
        then = self._source
        now = sources.examine(then.key, then.store, then.var, then.log_base)
        if np.array_equal(now.totals, then.totals):
            return self
        now = sources.settled(now)
        if now.scale.state == "scaled" and self.state != "scaled":
            raise InputError(
                "The matrix was scaled in place after this result was made, so its genes can no "
                "longer be read. Run the analysis again, or scale a copy of the cells."
            )
        return replace(self, _clean=replace(self._clean, scale=now.scale))

    def for_display(self, block: sparse.csr_array) -> sparse.csr_array:
        """A block as log(1 + counts per 10,000), or as it is where the values are scaled."""
        return block if self.state == "scaled" else log_normalise(block)

    def values(self, names: Iterable[str], rows: np.ndarray | None = None) -> np.ndarray:
        """Dense (rows, names) values for display, of all cells unless rows are given."""
        listed = list(names)
        columns = self.genes.find(listed)
        if absent := [name for name, at in zip(listed, columns, strict=True) if at < 0]:
            raise InputError(
                f"There is no gene {preview(absent)}. The data has {preview(self.genes.names)}."
            )
        now = self.current()
        return now.gather(lambda block: now.for_display(block)[:, columns].toarray(), rows)

    def gather(
        self, function: Callable[[sparse.csr_array], np.ndarray], rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The stacked `function(block)` of these rows, in their order, read a span at a time."""
        if rows is None:
            rows = np.arange(len(self.cells))
        order = np.argsort(rows, kind="stable")
        pieces = self.pieces(np.asarray(rows)[order]) or [order]  # no rows give an empty result
        parts = parallel.on_threads(
            lambda piece: function(self.read(piece)), pieces, shared=(), what="Reading genes"
        )
        return np.concatenate(parts)[np.argsort(order)]

    @property
    def _source(self) -> sources.Source:
        if self._matrix is None:
            raise InputError(_NO_CELLS)
        return self._matrix

    @property
    def _store(self) -> Store:
        return self._source.store


def expression(
    cells: Any,
    layer: str | None = None,
    values: Values | None = None,
    *,
    rows: np.ndarray | None = None,
) -> Expression:
    """Open an AnnData.

    `layer` names a layer, "raw" or "X"; by default, an unscaled one that holds all cells. `values`
    says what it holds; by default, that is told from a sample. `rows` picks and orders the cells.
    """
    if isinstance(cells, Expression):  # a result's source
        return cells.current()
    if not hasattr(cells, "obs_names"):
        raise InputError(
            f"The cells must be an AnnData, not {type(cells).__name__}. "
            "cellstory.read makes one from a file."
        )
    if 0 in cells.shape:
        raise InputError(f"The data has {cells.n_obs:,} cells and {cells.n_vars:,} genes.")
    source, note = sources.choose(cells, layer, values)
    found = identify(source.var, source.totals)
    plain = len(found.genes) == len(found.columns)
    clean = _Cleaner(source.scale, None if plain else found.columns, found.genes.names)
    names = strings(cells.obs_names).alias("cell")
    notes = (*map(str, cells.uns.get(NOTES, ())), note, *found.notes)
    if rows is not None:
        names, source = names[rows], sources.of_rows(source, rows)
    return Expression(names, found.genes, notes, values, Annotations.of(cells, rows), source, clean)


def log_normalise(block: sparse.csr_array, total: float = 1e4) -> sparse.csr_array:
    """log(1 + values scaled to this total per cell), as a new block."""
    sums = block.sum(axis=1, dtype=np.float64)
    factors = (total / np.where(sums > 0, sums, 1)).astype(np.float32)
    data = np.repeat(factors, np.diff(block.indptr))
    data *= block.data
    return around(np.log1p(data, out=data), block.indices, block.indptr, block.shape[1])


def _on_chunk(
    item: tuple[Any, ...], clean: _Cleaner, function: Callable[..., Result], *shared: Any
) -> Result:
    chunk, cells, *own = item
    return function(clean(as_block(chunk), cells), *own, *shared)
