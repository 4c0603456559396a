"""Writing annotated cells as an .h5ad file."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py

from cellstory._utils.files import atomic


def write_annotated(cells: anndata.AnnData, out: Path, origin: Path | None) -> None:
    """Write the cells that were read from `origin`, with the columns that they have gained.

    A current .h5ad file is copied and only its tables are replaced, so no matrix is loaded.
    """
    cells.strings_to_categoricals()
    for table in (cells.obs, cells.var, *([] if cells.raw is None else [cells.raw.var])):
        _free_index(table)
    with atomic(out) as draft, anndata.settings.override(allow_write_nullable_strings=True):
        if origin is not None and _is_current_h5ad(origin):
            shutil.copyfile(origin, draft)
            with _hdf5(draft, "r+") as file:
                anndata.io.write_elem(file, "obs", cells.obs)
                anndata.io.write_elem(file, "obsm", dict(cells.obsm))
                anndata.io.write_elem(file, "uns", dict(cells.uns))
        else:
            with _hdf5(draft, "w") as file:
                anndata.io.write_elem(file, "/", cells.to_memory() if cells.isbacked else cells)


def _free_index(table: Any) -> None:
    """SeuratDisk's files have their names in a column `_index`, which anndata will not write."""
    if "_index" in table:
        names = table.pop("_index")
        if table.index.astype(str).str.isdigit().all():
            table.index = names.astype(str).to_numpy()
        else:
            table["original_index"] = names
    if table.index.name in table.columns:  # anndata refuses it where the two differ
        table.index.name = None


def _is_current_h5ad(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return file.attrs.get("encoding-type") == "anndata"


class _QuietFile(io.FileIO):
    """Keeps a failure to write for later: HDF5 crashes the process when it meets a full disk.

    It also crashes if it reads back what was never written, so those bytes stay in memory.
    """

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.failure: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> int:
        start, whole = self.tell(), memoryview(data).cast("B")
        rest = whole
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        if rest:
            self._unwritten.append((start, bytes(whole)))
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, wanted = self.tell(), memoryview(buffer).cast("B")
        filled = super().readinto(wanted) or 0
        wanted[filled:] = bytes(len(wanted) - filled)
        for at, held in self._unwritten:
            first, end = max(at, start), min(at + len(held), start + len(wanted))
            if first < end:
                wanted[first - start : end - start] = held[first - at : end - at]
        return len(wanted)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0


@contextmanager
def _hdf5(path: Path, mode: str) -> Iterator[h5py.File]:
    with _QuietFile(path, "w+" if mode == "w" else mode) as raw:
        try:
            with h5py.File(raw, mode) as file:
                yield file
        finally:
            if raw.failure:
                raise raw.failure
