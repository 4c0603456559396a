"""Rows of a matrix as sparse blocks, wherever and however the matrix is stored."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from cellstory._utils.errors import InputError

Rows = slice | np.ndarray

BLOCK_VALUES = 4_000_000  # stored values in one block, about 32 MB once sparse
_MOST_ROWS = 8192


@dataclass(frozen=True)
class Store:
    """A dense, sparse, on-disk or Dask matrix, of which a view may show some rows and columns."""

    matrix: Any
    rows: np.ndarray | None = None
    columns: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Cells and features."""
        cells, features = self.matrix.shape
        return (
            int(cells) if self.rows is None else len(self.rows),
            int(features) if self.columns is None else len(self.columns),
        )

    @property
    def is_dask(self) -> bool:
        """Whether the matrix is a Dask array."""
        return hasattr(self.matrix, "dask")

    def spans(self, *, fine: bool = False) -> list[slice]:
        """Consecutive row slices of bounded size.

        Those of a sparse matrix in memory cost nothing to read, so `fine` ones fit a core's cache.
        """
        cells = self.shape[0]
        values = BLOCK_VALUES // (4 if fine and sparse.issparse(self.matrix) else 1)
        step = int(np.clip(values // max(self._values_per_row(), 1), 1, _MOST_ROWS))
        edges = np.cumsum([0, *self.matrix.chunks[0]]) if self.is_dask else [0, cells]
        # A Dask chunk is computed whole, so it is cut only where it is far too large.
        step = 4 * _MOST_ROWS if self.is_dask else step
        return [
            slice(start, min(start + step, int(stop)))
            for first, stop in pairwise(edges)
            for start in range(int(first), int(stop), step)
        ]

    def sample(self, size: int) -> np.ndarray:
        """About `size` rows from all over the matrix, or from a few of its Dask chunks."""
        cells = self.shape[0]
        rows = np.arange(cells)
        if self.is_dask:
            spans = self.spans()
            rows = np.concatenate([rows[span] for span in spans[:: -(-len(spans) // 3)]])
        return rows[:: -(-len(rows) // size)]

    def read(self, rows: Rows) -> sparse.csr_array:
        """These rows, in the order given."""
        if self.rows is not None:
            rows = self.rows[rows]
        if isinstance(rows, np.ndarray) and len(rows) > 1 and (np.diff(rows) == 1).all():
            rows = slice(int(rows[0]), int(rows[-1]) + 1)  # which needs no copy
        if isinstance(rows, slice) or sparse.issparse(self.matrix):
            block = self._read(rows)
        else:  # files are read in increasing order
            distinct, places = np.unique(rows, return_inverse=True)
            block = self._read(distinct)[places]
        return block if self.columns is None else block[:, self.columns]

    def empty_rows(self, likely: int) -> np.ndarray:
        """The rows with nothing but zeros and NaN. Most rows have a value in the column `likely`.

        Where that would take a pass over a file, they are estimated from a sample.
        """
        matrix = self.matrix
        if getattr(matrix, "format", None) == "csr":
            starts = matrix.group["indptr"][:] if hasattr(matrix, "group") else matrix.indptr
            stored = np.diff(starts)
            suspects = np.flatnonzero((stored if self.rows is None else stored[self.rows]) == 0)
            if suspects.size:
                return suspects
        if isinstance(matrix, np.ndarray):
            shown = slice(None) if self.rows is None else self.rows
            column = matrix[shown, likely if self.columns is None else self.columns[likely]]
            suspects = np.flatnonzero(np.nan_to_num(column) == 0)
            pieces = np.split(suspects, np.searchsorted(suspects, [s.stop for s in self.spans()]))
            return np.concatenate([piece[self._blank(piece)] for piece in pieces])
        sampled = self.sample(400)
        nearest = np.searchsorted(sampled, np.arange(self.shape[0]), side="right") - 1
        return np.flatnonzero(self._blank(sampled)[nearest])

    def _blank(self, rows: np.ndarray) -> np.ndarray:
        block = self.read(rows)
        return np.diff(np.append(0, np.cumsum(~np.isnan(block.data)))[block.indptr]) == 0

    def _read(self, rows: Rows) -> sparse.csr_array:
        matrix = self.matrix
        if isinstance(rows, np.ndarray) and not rows.size:
            return sparse.csr_array((0, matrix.shape[1]), dtype=np.float32)
        if self.is_dask:
            return as_block(matrix[rows].compute())
        if sparse.issparse(matrix):
            return as_block(shared_rows(matrix, rows))
        if not isinstance(matrix, np.ndarray):  # on disk
            if self._stored() <= BLOCK_VALUES:
                return shared_rows(self._whole, rows)
            # One run of a file is read far faster than most of its rows one by one.
            if isinstance(rows, np.ndarray) and rows[-1] - rows[0] < 4 * len(rows):
                return self._read(slice(rows[0], rows[-1] + 1))[rows - rows[0]]
        if getattr(matrix, "format", None) == "csc":  # on disk, where a row is spread over the file
            step = max(1, int(BLOCK_VALUES * matrix.shape[1] / max(self._stored(), 1)))
            starts = range(0, matrix.shape[1], step)
            parts = [_columns(matrix, at, at + step)[rows] for at in starts]
            return as_block(sparse.hstack(parts))
        return as_block(matrix[rows])

    @cached_property
    def _whole(self) -> sparse.csr_array:
        """A matrix on disk that is no larger than a block, read once."""
        if getattr(self.matrix, "format", None) == "csc":
            return as_block(_columns(self.matrix, 0, self.matrix.shape[1]))
        return as_block(self.matrix[:])

    def _stored(self) -> int:
        if sparse.issparse(self.matrix):
            return int(self.matrix.nnz)
        if hasattr(self.matrix, "group"):
            return int(self.matrix.group["data"].shape[0])
        return int(self.matrix.shape[0]) * int(self.matrix.shape[1])

    def _values_per_row(self) -> int:
        return self._stored() // max(int(self.matrix.shape[0]), 1)


def as_block(values: Any) -> sparse.csr_array:
    """Dense or sparse values as float32 CSR with no explicit zeros. The input is never changed."""
    if not sparse.issparse(values):
        dense = np.asarray(values, dtype=np.float32)
        present = np.flatnonzero(dense != 0)
        kind = sparse.get_index_dtype(maxval=max(len(present), dense.shape[1]))
        starts = present.searchsorted(np.arange(len(dense) + 1) * dense.shape[1])
        indices = np.tile(np.arange(dense.shape[1], dtype=kind), len(dense)).take(present)
        return around(dense.take(present), indices, starts, dense.shape[1])
    rows = signed(intact(values)).tocsr()
    data = rows.data[: rows.nnz].astype(np.float32, copy=False)
    block = around(data, rows.indices[: rows.nnz], rows.indptr, rows.shape[1])
    if not (block.has_canonical_format and (block.data != 0).all()):
        block = block.copy()
        block.sum_duplicates()
        block.eliminate_zeros()
    return block


def intact(matrix: Any, *, indices: bool = True) -> Any:
    """The matrix, or a refusal: compiled loops, scipy's too, would write outside it.

    `indices=False`, or a matrix on disk, leaves the indices to be checked as rows are read.
    """
    if getattr(matrix, "format", None) not in ("csr", "csc"):
        return matrix
    on_disk = hasattr(matrix, "group")
    starts = matrix.group["indptr"][:] if on_disk else matrix.indptr
    stored = matrix.group["indices"] if on_disk else matrix.indices
    places = stored[: starts[-1] if indices and not on_disk else 0]
    size = matrix.shape[matrix.format == "csr"]
    # Unsigned, a negative index is a very large one.
    outside = places.size and places.view(places.dtype.str.replace("i", "u")).max() >= size
    if outside or starts[0] or starts[-1] > stored.shape[0] or (starts[1:] < starts[:-1]).any():
        raise InputError(
            "The sparse matrix is damaged: its indices point outside its cells and genes. "
            "Copy the file again, or export it again from the program that made it."
        )
    return matrix


def signed(matrix: Any) -> Any:
    """A sparse matrix with indices that scipy's loops take. Julia and Rust write unsigned ones."""
    if (
        matrix.format in ("csr", "csc")
        and "u" in matrix.indices.dtype.kind + matrix.indptr.dtype.kind
    ):
        parts = matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
        return type(matrix)(parts, shape=matrix.shape)
    return matrix


def _columns(matrix: Any, start: int, stop: int) -> sparse.csc_array:
    """Columns of a CSC matrix on disk. anndata's own slicing fails on unsigned indices."""
    starts = matrix.group["indptr"][start : stop + 1].astype(np.int64)
    data, indices = (
        matrix.group[part][int(starts[0]) : int(starts[-1])] for part in ("data", "indices")
    )
    parts = data.astype(np.float32), indices.astype(np.int64), starts - starts[0]
    return intact(sparse.csc_array(parts, shape=(matrix.shape[0], len(starts) - 1)))


def around(
    data: np.ndarray, indices: np.ndarray, starts: np.ndarray, columns: int
) -> sparse.csr_array:
    """A CSR array of these very arrays. scipy's constructor copies a part of a larger one."""
    block = sparse.csr_array((len(starts) - 1, columns))
    # A file may hold wide starts beside narrow indices, which scipy would widen at every step.
    kind = sparse.get_index_dtype(indices, maxval=len(indices))
    block.data, block.indices = data, indices.astype(kind, copy=False)
    block.indptr = starts.astype(kind, copy=False)
    return block


def shared_rows(matrix: Any, rows: Rows) -> sparse.csr_array:
    """CSR rows; a slice of them without the scan and the copy that scipy's indexing makes."""
    if not isinstance(rows, slice):
        return around(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])[rows]
    start, stop, _ = rows.indices(matrix.shape[0])
    starts = matrix.indptr[start : max(start, stop) + 1]
    values = slice(starts[0], starts[-1])
    return around(matrix.data[values], matrix.indices[values], starts - starts[0], matrix.shape[1])
