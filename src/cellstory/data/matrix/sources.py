"""Choosing among an AnnData's matrices (X, its layers and `.raw`), and its notes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cellstory._utils.errors import InputError, preview
from cellstory.data.matrix.state import LAST_CYCLE, Scale, Values, pseudocount, recognise, stated
from cellstory.data.matrix.stores import Store, intact, signed

_SAMPLE = 400  # cells that show what a matrix holds
_PARTIAL_LAYER = r"unspliced|nascent|ambiguous|velocity|^M[su]$"  # RNA velocity's
_COUNT_LAYER = r"(?i)^(raw|umis?|(raw|umi)?[_. ]?counts?([_. ]?(raw|rna))?)$"
_PREFERENCE = ("counts", "normalised", "log", "scaled")

KEY = "cellstory_notes"  # in uns


@dataclass(frozen=True)
class Source:
    """One matrix with its `var` table, what it holds, and a sample of its cells."""

    key: str  # "X", "raw" or a layer's name
    store: Store
    var: pd.DataFrame
    scale: Scale
    sample: sparse.csr_array
    log_base: float | None  # as scanpy recorded it

    @property
    def name(self) -> str:
        """As a message names it."""
        return {"X": "X", "raw": ".raw"}.get(self.key, f"layer {self.key!r}")

    @cached_property
    def totals(self) -> np.ndarray:
        """Each feature's sum over the sample."""
        return np.bincount(self.sample.indices, np.abs(self.sample.data), self.sample.shape[1])

    @cached_property
    def empty(self) -> np.ndarray:
        """The rows without values, as an outer join leaves those of a part that had no layer."""
        return self.store.empty_rows(likely=int(self.totals.argmax()))

    def lacks(self, other: "Source") -> int:
        """About how many cells have no values here, and ordinary ones in the other matrix."""
        if not self.empty.size:
            return 0
        block = _finite(other.store.read(self.empty[:: -(-self.empty.size // _SAMPLE)]))
        # Scaling gives values to cells that had no counts, and the same ones to all.
        if other.scale.state == "scaled" and np.ptp(block.toarray(), axis=0).max() < 1e-4:
            return 0
        usual = np.quantile(np.diff(other.sample.indptr), 0.75)
        return round(self.empty.size * np.mean(np.diff(block.indptr) > usual / 10))


def choose(cells: Any, layer: str | None, values: Values | None = None) -> tuple[Source, str]:
    """The matrix to use, and a sentence that says which and why."""
    said = None if values is None else stated(values)
    if layer is not None:
        names = ["X", *filter(None, cells.layers), *(["raw"] if cells.raw is not None else [])]
        if layer not in names:
            raise InputError(f"There is no layer {layer!r}. Choose from {preview(names, 20)}.")
    main = _inspect(cells, layer or "X")
    source, reason = (main, "") if layer is not None else _preferred(cells, main, said)
    if source is None:
        raise InputError("The AnnData holds no expression values: X is empty, and so are layers.")
    if whole := _more_complete(cells, source):
        raise InputError(
            f"{source.name} has no values for about {source.lacks(whole):,} of {cells.n_obs:,} "
            f"cells that {whole.name} has, as after joining data sets that did not all have it. "
            "Name a matrix that holds all cells with layer= (--layer), or join them again."
        )
    source = settled(source, said)
    held = source.scale.describe() + (", as values= says" if said else "")
    if reason:
        return source, f"X {reason}, so {source.name} was used: it holds {held}."
    return source, f"{source.name} holds {held}."


def examine(key: str, store: Store, var: pd.DataFrame, log_base: float | None) -> Source:
    """Look at a sample of the matrix."""
    sample = _finite(store.read(store.sample(_SAMPLE))).copy()  # the caller may change theirs
    return Source(key, store, var, recognise(sample, "std" in var, log_base), sample, log_base)


def of_rows(source: Source, rows: np.ndarray) -> Source:
    """These rows of the matrix, on the scale of the whole."""
    shown = source.store.rows
    store = replace(source.store, rows=rows if shown is None else shown[rows])
    if store.is_dask:  # its chunks are the spans, and go to a cluster as they are
        store = Store(store.matrix[rows])
    return replace(examine(source.key, store, source.var, source.log_base), scale=source.scale)


def settled(source: Source, said: Scale | None = None) -> Source:
    """The source with the scale to read it in: the one that was stated, or a sure enough guess."""
    scale = said or source.scale
    if scale.doubt:
        raise InputError(scale.doubt)
    if scale.cycles:
        stored = source.store.read(slice(None)).data  # a qPCR panel is small
        cycles = stored[stored <= LAST_CYCLE]
        if not cycles.size or ((stored > LAST_CYCLE) & (stored < 999)).any():
            raise InputError(f"{source.name} holds no qPCR cycles: those end at {LAST_CYCLE:g}.")
        # Genes that are off have the last cycle, or else a mark of their own such as 999.
        last = float(cycles.max())
        scale = replace(scale, zero=last if (cycles == last).mean() > 0.01 else last // 1 + 1)
    elif said and said.state != "scaled":
        zero = pseudocount(source.sample)
        scale = replace(said, zero=zero if said.state == "log" else max(zero, 0))
    return replace(source, scale=scale)


def in_memory(table: Any) -> pd.DataFrame:
    """A copy of `var`, which `anndata.experimental.read_lazy` leaves on disk."""
    return table.copy() if isinstance(table, pd.DataFrame) else table.to_memory()


def _finite(block: sparse.csr_array) -> sparse.csr_array:
    """Without NaN and infinity, which are refused, with names, when their cell is read."""
    if not np.isfinite(block.data).all():
        block = block.copy()
        block.data[~np.isfinite(block.data)] = 0
        block.eliminate_zeros()
    return block


def _preferred(cells: Any, main: Source | None, said: Scale | None) -> tuple[Source | None, str]:
    """The best matrix, and what is wrong with X if that is another."""

    def others(pattern: str = "") -> list[Source]:
        found = _alternatives(cells, pattern)
        usable = (one for one in found if one.scale.state != "scaled" and not one.scale.doubt)
        return sorted((one for one in usable if not (main and one.lacks(main))), key=_rank)

    if main is None or _more_complete(cells, main):
        return next(iter(others()), main), "lacks cells" if main and main.sample.nnz else "is empty"
    if said is not None:
        # The user speaks of X, unless another matrix is more like what they say.
        if said.kind == main.scale.kind or said.state == "scaled":
            return main, ""
        options = [one for one in others() if one.scale.kind == said.kind]
        options = options or (others() if main.sample.min() < 0 else [])
        reason = "is not what values= says"
    elif main.scale.cycles:
        options, reason = [], ""
    elif main.scale.state == "scaled" or main.scale.doubt:
        options = others()
        reason = "is scaled" if main.scale.state == "scaled" else "mixes counts and logs"
    else:
        options, reason = [], "holds only selected genes"
        if "highly_variable" in main.var and main.var["highly_variable"].eq(True).all():
            options = [one for one in others() if len(one.var) > len(main.var)]
        if not options and main.scale.state == "log":
            # Logs of corrected or smoothed values cannot be undone, and none tell a cell's depth.
            counts = (one for one in others(_COUNT_LAYER) if one.scale.state == "counts")
            options = [one for one in counts if one.var.index.equals(main.var.index)]
            reason = "holds log values"
    return (options[0], reason) if options else (main, "")


def _more_complete(cells: Any, source: Source) -> Source | None:
    """A matrix that has the cells which this one lacks, if those are more than a stray few."""
    few = max(2, cells.n_obs // 100)
    if not (any(cells.layers) or cells.raw is not None) or source.empty.size <= few:
        return None
    others = (_inspect(cells, "X"), *_alternatives(cells))
    return next((other for other in others if other and source.lacks(other) > few), None)


def _rank(source: Source) -> tuple[int, int, bool]:
    return -len(source.var), _PREFERENCE.index(source.scale.state), "count" not in source.name


def _alternatives(cells: Any, pattern: str = "") -> Iterator[Source]:
    names = [name for name in cells.layers if name and re.search(pattern, name)]
    names = [name for name in names if not re.search(_PARTIAL_LAYER, name)]
    for name in [*names, *(["raw"] if cells.raw is not None else [])]:
        if (source := _inspect(cells, name)) is not None:
            yield source


def _inspect(cells: Any, name: str) -> Source | None:
    whole = cells._adata_ref if cells.is_view else cells
    var, rows, columns = cells.var, None, None
    # A view's matrix is taken from its parent's. anndata would load all of one on disk, and slice
    # others before they are checked, which crashes on a damaged one.
    if is_raw := name == "raw" and name not in whole.layers:
        raw = (whole if _on_disk(whole) else cells).raw
        matrix, var = raw.X, raw.var
    else:
        matrix = whole.layers[name] if name != "X" else whole.X
    if matrix is None:
        return None
    if sparse.issparse(getattr(matrix, "_meta", None)):  # Dask
        matrix = matrix.map_blocks(intact, meta=matrix._meta)
    if cells.is_view and (_on_disk(whole) or not is_raw):
        rows = np.atleast_1d(np.arange(whole.n_obs)[cells._oidx])
        columns = np.atleast_1d(np.arange(whole.n_vars)[cells._vidx])
        columns = None if is_raw or np.array_equal(columns, np.arange(whole.n_vars)) else columns
        if hasattr(matrix, "dask"):  # its blocks go to a cluster as they are
            matrix = matrix[rows] if columns is None else matrix[rows][:, columns]
            rows = columns = None
    intact(matrix, indices=getattr(matrix, "format", None) == "csc")
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(signed(matrix))
    return examine(name, Store(matrix, rows, columns), in_memory(var), _log_base(cells.uns))


def _log_base(uns: Any) -> float | None:
    """The base that scanpy's log1p was given. A default call's record may be of another matrix."""
    record = uns.get("log1p")
    base = record.get("base") if isinstance(record, Mapping) else None
    return float(base) if isinstance(base, Real) and float(base) > 1 else None


def _on_disk(cells: Any) -> bool:
    if cells.isbacked:
        return True
    return type(cells.X).__module__.partition(".")[0] in ("anndata", "h5py", "zarr")


def add_notes(cells: Any, notes: Iterable[str]) -> None:
    """Append to an AnnData's notes. They travel with a shared model, so name no cell or file."""
    if added := list(notes):
        cells.uns[KEY] = [*cells.uns.get(KEY, ()), *added]
