"""AnnData's own files, and loom."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypeAlias

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from cellstory._utils.errors import InputError, preview
from cellstory.data.matrix.sources import add_notes
from cellstory.data.matrix.stores import BLOCK_VALUES, as_block

Backed: TypeAlias = bool | Literal["auto"]

_MOST_LOADED = 2**30  # bytes, with backed="auto"
_LOOM_CHUNK = 64  # cells
_LOOM_CELLS = ("cellid", "cell_id", "obs_names", "barcode", "cell", "cell_names")
_LOOM_GENES = ("gene", "var_names", "gene_name", "gene_names", "accession")


def read_h5ad(path: Path, backed: Backed) -> anndata.AnnData:
    """An .h5ad file of any age."""
    if backed:
        file = h5py.File(path)
        backed = _stays_on_disk(file, backed)
        if backed and file.attrs.get("encoding-type") == "anndata":
            return _leave_on_disk(file)
        file.close()
    return anndata.read_h5ad(path, backed="r" if backed else None)


def is_anndata(path: Path) -> bool:
    """Whether an HDF5 file is an .h5ad, whatever its name."""
    with h5py.File(path) as file:
        return {"obs", "var"} <= set(file)


def read_zarr(path: Path, backed: Backed) -> anndata.AnnData:
    """A .zarr folder."""
    import zarr

    group = zarr.open_group(path, mode="r")
    notes = list(_absent_chunks(group, path))
    cells = _leave_on_disk(group) if _stays_on_disk(group, backed) else anndata.read_zarr(path)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    add_notes(cells, notes)
    return cells


def _absent_chunks(group: Any, folder: Path) -> Iterator[str]:
    """Refuse a store that lost a file, and note where a loss cannot be told.

    zarr does not write a chunk of zeros, and so reads zeros for a chunk that is gone.
    """
    for name, array in group.members(max_depth=None):
        if not hasattr(array, "chunks") or not array.size or name.startswith("uns/"):
            continue
        steps = array.shards or array.chunks
        grid = [range(0, size, step) for size, step in zip(array.shape, steps, strict=True)]
        chunks = {
            f"{name}/{array.metadata.encode_chunk_key(at)}": tuple(
                slice(n * step, (n + 1) * step) for n, step in zip(at, steps, strict=True)
            )
            for at in np.ndindex(*map(len, grid))
        }
        if not (absent := [key for key in chunks if not (folder / key).exists()]):
            continue
        if array.ndim == 2 and re.fullmatch("X|raw/X|layers/.*", name):
            present = sorted(
                chunks.keys() - absent, key=lambda key: ((folder / key).stat().st_size, key)
            )
            # The chunk that packs best shows if the matrix has no zeros, or if zeros were written.
            zeros = array[chunks[present[0]]] == 0 if present else np.zeros(0, bool)
            lost = (zeros.size > 100 and zeros.all() == zeros.any()) or (
                name[-1] == "X" and not present
            )
            counted = f"{len(absent):,} of the {len(chunks):,} chunks of {name}"
            yield f"{counted} are absent, and were read as zeros."
        else:
            lost = _cannot_be_zeros(group, name, max(array[chunks[key]].size for key in absent))
        if lost:
            raise InputError(f"it has lost {preview(absent)}. Copy it again")


def _cannot_be_zeros(group: Any, name: str, length: int) -> bool:
    """Whether a part of a sparse matrix or a table makes no sense with so long a run of zeros."""
    parent, _, part = name.removesuffix("/values").rpartition("/")  # of a nullable column
    holder = group[parent] if parent else group
    kind = holder.attrs.get("encoding-type")
    if kind in ("csr_matrix", "csc_matrix"):
        width = holder.attrs["shape"][kind == "csr_matrix"]
        if part == "indptr":
            sizes = np.diff(holder["indptr"][:].astype(np.int64))
            return sizes.min() < 0 or sizes.max() > width or sizes.sum() != holder["data"].size
        return part == "data" or min(length, width) > 1
    if kind == "categorical" and part == "codes":  # anndata keeps only the categories in use
        return holder["codes"][:].max() + 1 < len(anndata.io.read_elem(holder["categories"]))
    return part == holder.attrs.get("_index") or (kind == "categorical" and length > 1)


def _stays_on_disk(group: Any, backed: Backed) -> bool:
    def size(element: Any) -> int:
        is_array = hasattr(element, "shape")
        return element.nbytes if is_array else sum(size(element[key]) for key in element)

    if backed != "auto":
        return bool(backed)
    return sum(size(group[key]) for key in ("X", "layers", "raw") if key in group) > _MOST_LOADED


def _leave_on_disk(group: Any) -> anndata.AnnData:
    """anndata's own backed mode knows no zarr, and loads every layer."""

    def load(element: Any, name: str = "") -> Any:
        kind = element.attrs.get("encoding-type")
        if name in ("", "layers", "raw") and kind in ("anndata", "dict", "raw"):
            inner = "X" if name == "layers" else None
            return {key: load(element[key], inner or key) for key in element}
        if name == "X" and kind in ("csr_matrix", "csc_matrix"):
            return anndata.io.sparse_dataset(element)
        return element if name == "X" and kind == "array" else anndata.io.read_elem(element)

    return anndata.AnnData(**load(group))


def read_loom(path: Path) -> anndata.AnnData:
    """A loom file: an HDF5 matrix of genes by cells, with a list per attribute of each."""
    with h5py.File(path) as file:
        layers = {name: one for name, one in file.get("layers", {}).items() if "scale" not in name}
        if not ({"row_attrs", "col_attrs"} <= set(file) and ("matrix" in file or layers)):
            raise InputError("it has no loom matrix")
        read = {name: _loom_matrix(one) for name, one in layers.items()}
        values, notes = _loom_matrix(file["matrix"]) if "matrix" in file else None, []
        if (values is None or not values.nnz) and read:  # as velocity's tools leave it
            name = next((name for name in ("counts", "spliced") if name in read), min(read))
            values, notes = read[name].copy(), [f"The main matrix is empty, so {name!r} was read."]
        assert values is not None
        obs = _attributes(file["col_attrs"], _LOOM_CELLS, values.shape[0])
        var = _attributes(file["row_attrs"], _LOOM_GENES, values.shape[1])
    cells = anndata.AnnData(values, obs, var, layers=read)
    add_notes(cells, notes)
    return cells


def _loom_matrix(matrix: h5py.Dataset) -> sparse.csr_matrix:
    chunks = BLOCK_VALUES // max(matrix.shape[0], 1) // _LOOM_CHUNK
    step = max(chunks, 1) * _LOOM_CHUNK
    blocks = [as_block(matrix[:, at : at + step].T) for at in range(0, matrix.shape[1], step)]
    return sparse.csr_matrix(sparse.vstack(blocks) if blocks else (0, 0))


def _attributes(group: h5py.Group, names: tuple[str, ...], length: int) -> pd.DataFrame:
    columns = {
        key: values.asstr("utf-8")[:] if h5py.check_string_dtype(values.dtype) else values[:]
        for key, values in group.items()
        if values.ndim == 1
    }
    folded = {key.lower(): key for key in columns}
    key = next((folded[name] for name in names if name in folded), None)
    index = np.arange(length) if key is None else columns.pop(key)
    return pd.DataFrame(columns, index=pd.Index(index.astype(str), dtype=object))
