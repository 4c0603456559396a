"""`cellstory.read`: from a file to an AnnData."""

import os
import shutil
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

import anndata
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from cellstory._utils.errors import InputError
from cellstory._utils.files import PathLike
from cellstory.data.columns import text_of
from cellstory.data.genes.names import bare_names, genes_only
from cellstory.data.matrix.sources import add_notes
from cellstory.data.matrix.stores import intact, signed
from cellstory.io import containers, tenx
from cellstory.io import metadata as tables
from cellstory.io.containers import Backed
from cellstory.io.descriptions import separate
from cellstory.io.folders import find_matrix
from cellstory.io.joining import join_files
from cellstory.io.matching import Runs, words_of
from cellstory.io.matrix_market import read_matrix_market
from cellstory.io.orientation import genes_in_rows
from cellstory.io.text_matrix import TextMatrix, read_text_matrix

Metadata: TypeAlias = PathLike | pd.DataFrame | pl.DataFrame

_FROM_R = (
    "it is an R object, which only R can open. In R, export from Seurat with "
    "DropletUtils::write10xCounts('cells', GetAssayData(object, layer = 'counts')) and "
    "write.csv(object[[]], 'cells.csv'); then read the folder 'cells' with metadata 'cells.csv'"
)
_ARCHIVE = "it is an archive. Unpack it first"
_REFUSED = {
    **dict.fromkeys((".rds", ".rda", ".rdata", ".robj", ".qs", ".h5seurat"), _FROM_R),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "it is a workbook. Save the sheet as CSV"),
    ".h5mu": "it holds several modalities. Give mudata.read_h5mu(path)['rna'] as the cells",
    **dict.fromkeys((".tar", ".tgz"), _ARCHIVE),
}


def read(
    path: PathLike | Mapping[Any, Any],
    metadata: Metadata | None = None,
    *,
    genes: Literal["rows", "columns"] | None = None,
    backed: Backed = False,
) -> anndata.AnnData:
    """Read cells from .h5ad, .zarr, .loom, a counting pipeline's output, or a table of text.

    Parameters
    ----------
    path
        A file, or the output folder of Cell Ranger, STARsolo, kallisto, alevin-fry, Parse, BD
        Rhapsody or CellBender. Or a mapping of such paths to times: their cells are joined, and
        get the columns `time` and `file`.
    metadata
        A table, or its file, that is joined into `obs`. It has a row per cell, found by name and,
        where names recur, by run; or a row per sample, as Cell Ranger's `aggregation.csv`.
    genes
        Where the matrix has its genes, "rows" or "columns", if neither the names nor the metadata
        say.
    backed
        Leave the matrices of an .h5ad or .zarr on disk, to be read in blocks. With "auto", only
        if they would take over 1 GB of memory.

    Returns
    -------
    anndata.AnnData
        Cells by genes, with the values as stored. Antibodies, spike-ins and the lesser species of
        a mixed sample are left out, and `uns["cellstory_notes"]` says so.

    Raises
    ------
    InputError
        If a file is missing, damaged or ambiguous, or the metadata describes other cells.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> import cellstory as cs
    >>> days = pd.DataFrame({"day": ["E4", "E3"]}, index=["b", "a"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "counts.csv")
    ...     _ = path.write_text("gene,a,b\\nACTB,12,7\\nGATA3,1,0\\nNANOG,0,4\\n")
    ...     cells = cs.read(path, metadata=days)
    >>> cells.shape, list(cells.obs["day"])
    ((2, 3), ['E3', 'E4'])
    """
    if genes not in (None, "rows", "columns"):
        raise InputError(f'genes must be "rows" or "columns", not {genes!r}.')
    if not isinstance(path, str | os.PathLike | Mapping):
        raise InputError(
            f"read takes a path, not {type(path).__name__}. "
            'Give several files with their times, as in {"day3.csv": 3, "day5.csv": 5}.'
        )
    if not isinstance(metadata, str | os.PathLike | pd.DataFrame | pl.DataFrame | None):
        raise InputError(f"metadata is a file or a data frame, not {type(metadata).__name__}.")
    with warnings.catch_warnings():
        # Repeated names and old layouts are handled here, so anndata's advice does not apply.
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        warnings.filterwarnings("ignore", category=anndata.OldFormatWarning)
        warnings.filterwarnings("ignore", "Moving element from", FutureWarning)
        if isinstance(path, Mapping):
            if not path or not all(isinstance(file, str | os.PathLike) for file in path):
                raise InputError('A mapping leads from file to time, as in {"day3.csv": 3}.')
            times = {Path(file).expanduser(): time for file, time in path.items()}
            parts = {file: _read_one(file, metadata, genes, backed=False)[0] for file in times}
            cells, table = join_files(parts), None
            origins = pd.DataFrame({"time": list(times.values()), "file": list(map(str, times))})
            sizes = [part.n_obs for part in parts.values()]
            tables.add_columns(cells, origins.loc[origins.index.repeat(sizes)])
            words = [words_of(f"{file} {text_of(time)}") for file, time in times.items()]
            # A word that all paths have tells no file from another.
            words = [own - set.intersection(*words) or own for own in words]
        else:
            cells, table = _read_one(Path(path).expanduser(), metadata, genes, backed)
            parts, sizes, words = {Path(path): cells}, [cells.n_obs], [words_of(Path(path).name)]
        if metadata is not None:
            table = _table(metadata, set(cells.obs_names)) if table is None else table
            names = [name for part in parts.values() for name in part.obs_names]
            tables.join(cells, table, Runs(np.arange(len(sizes)).repeat(sizes), names, words))
    return cells


def _read_one(
    path: Path, metadata: Metadata | None, genes: str | None, backed: Backed
) -> tuple[anndata.AnnData, pd.DataFrame | None]:
    """The cells of one file, and the metadata if reading them took it."""
    found, table = read_file(path, backed, genes), None
    if isinstance(found, TextMatrix):
        if metadata is not None:
            table = _table(metadata, {*found.rows.index, *found.columns.index})
        with naming(path):
            found = _from_text(found, genes == "rows" if genes else genes_in_rows(found, table))
    in_memory = not found.isbacked and (sparse.issparse(found.X) or isinstance(found.X, np.ndarray))
    return _genes_only(found) if in_memory and found.n_vars else found, table


def _table(metadata: Metadata, names: set[str]) -> pd.DataFrame:
    if isinstance(metadata, pd.DataFrame | pl.DataFrame):
        return tables.as_frame(metadata)
    path = Path(metadata).expanduser()
    with naming(path):
        return tables.read_metadata(path, names)


def _from_text(matrix: TextMatrix, transposed: bool) -> anndata.AnnData:
    matrix = separate(matrix.transposed() if transposed else matrix)
    described = {name: tables.typed(values).values for name, values in matrix.rows.items()}
    obs = pd.DataFrame(described, index=matrix.rows.index)
    made = anndata.AnnData(sparse.csr_matrix(matrix.values), obs, matrix.columns)
    add_notes(made, matrix.notes)
    return made


def _genes_only(cells: anndata.AnnData) -> anndata.AnnData:
    if sparse.issparse(cells.X):
        cells.X = signed(intact(cells.X))
    totals = np.asarray(cells.X.sum(axis=0)).ravel()
    keep, notes = genes_only(cells.var, np.nan_to_num(totals))
    if not keep.all():
        for name, layer in cells.layers.items():
            if name and sparse.issparse(layer):
                cells.layers[name] = signed(intact(layer))
        cells = cells[:, keep].copy()
    names = bare_names(cells.var).to_numpy()
    if (changed := (names != cells.var_names.astype(str).str.strip()) & (names != "")).any():
        cells.var_names = np.where(changed, names, cells.var_names)
    add_notes(cells, notes)
    return cells


def read_file(path: Path, backed: Backed, genes: str | None = None) -> anndata.AnnData | TextMatrix:
    """What a file or folder holds. A table of text does not say which of its sides are genes."""
    with naming(path):
        return _read_kind(path, backed, genes)


def _read_kind(path: Path, backed: Backed, genes: str | None) -> anndata.AnnData | TextMatrix:
    ending = _ending(path)
    if ending == ".zarr" or (path / "zarr.json").exists() or (path / ".zgroup").exists():
        return containers.read_zarr(path, backed)
    if path.is_dir():
        matrix, notes = find_matrix(path)
        found = _read_kind(matrix, backed, genes)
        if isinstance(found, TextMatrix):
            found.notes.extend(notes)
        else:
            add_notes(found, notes)
        return found
    if ending == ".zip":
        return _read_zipped(path, genes)
    if ending == ".mtx":
        return read_matrix_market(path, genes)
    if ending == ".h5ad" or (ending in (".h5", ".hdf5") and containers.is_anndata(path)):
        return containers.read_h5ad(path, backed)
    if ending == ".loom":
        return containers.read_loom(path)
    if ending in (".h5", ".hdf5"):
        return tenx.read_h5(path)
    return read_text_matrix(path)


def _read_zipped(path: Path, genes: str | None) -> anndata.AnnData:
    """One matrix with its lists, as BD Rhapsody packs them."""
    with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
        members = {
            name: member
            for member in archive.infolist()
            if not (member.is_dir() or (name := Path(member.filename).name).startswith("."))
        }
        matrices = [
            one
            for one in archive.namelist()
            if _ending(Path(one)) == ".mtx" and Path(one).name in members
        ]
        if len(matrices) != 1 or len(members) > 5:
            raise InputError(_ARCHIVE)
        for name, member in members.items():
            with archive.open(member) as packed, Path(folder, name).open("wb") as file:
                shutil.copyfileobj(packed, file)
        return read_matrix_market(Path(folder, Path(matrices[0]).name), genes)


def _ending(path: Path) -> str:
    name = path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz") else path
    return name.suffix.lower()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises into one message that names the file."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    try:
        if reason := _REFUSED.get(_ending(path)):
            raise InputError(reason)
        if _ending(path) in (".h5ad", ".h5", ".loom") and _ending(path) != path.suffix.lower():
            raise InputError("it is compressed. Unpack it first")
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}.") from None
    except MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"Cannot read {path}: it is damaged, cut short or not what its name says "
            f"({type(error).__name__}: {str(error)[:200]})."
        ) from error
