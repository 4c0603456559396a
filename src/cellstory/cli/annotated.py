"""Writing annotated cells as an .h5ad file."""

import shutil
from pathlib import Path

import anndata
import h5py

from cellstory.files import atomic


def write_annotated(cells: anndata.AnnData, out: Path, origin: Path | None) -> None:
    """Write the cells that were read from `origin`, with the columns that they have gained.

    A current .h5ad file is copied and only its tables are replaced, so no matrix is loaded.
    """
    with atomic(out) as draft:
        if origin is None or not _is_current_h5ad(origin):
            cells.write_h5ad(draft)
            return
        shutil.copyfile(origin, draft)
        cells.strings_to_categoricals()
        with h5py.File(draft, "r+") as file:
            anndata.io.write_elem(file, "obs", cells.obs)
            anndata.io.write_elem(file, "uns", dict(cells.uns))


def _is_current_h5ad(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return file.attrs.get("encoding-type") == "anndata"
