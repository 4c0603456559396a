"""The speed benchmark's inputs, built once. Large ones are resampled real cells, or simulated."""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import zarr
from scipy import sparse

import cellstory as cs
from benchmarks import tasks
from cellstory.data.genes import orthologs

FOLDER = tasks.WORK / "inputs"
COURSE = np.array(tasks.ZEBRAFISH)


def path(name: str) -> Path:
    """The input of that name, built if it is not there yet."""
    target = FOLDER / name
    if not target.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        draft = FOLDER / f"draft-{name}"
        BUILDERS[name](draft)
        draft.rename(target)
    return target


def _thinned(real: anndata.AnnData, rows: np.ndarray, seed: int) -> Iterator[sparse.csr_matrix]:
    """Blocks of these cells with four in five of their counts, so that no two are alike."""
    random = np.random.default_rng(seed)
    for start in range(0, len(rows), 20_000):
        block = real.X[rows[start : start + 20_000]]
        block.data = random.binomial(block.data, 0.8).astype(np.float32)
        block.eliminate_zeros()
        yield block


def _resampled(load: Callable[[], anndata.AnnData], size: int) -> Callable[[Path], None]:
    def build(target: Path) -> None:
        real = load()
        rows = np.random.default_rng(size).integers(real.n_obs, size=size)
        obs = pd.DataFrame({"label": pd.Categorical(real.obs["label"].to_numpy(str)[rows])})
        anndata.AnnData(obs=obs.rename("cell{}".format), var=real.var[[]]).write_h5ad(target)
        with h5py.File(target, "a") as file:
            _write_blocks(file, _thinned(real, rows, size))

    return build


def _write_blocks(group: h5py.File | zarr.Group, blocks: Iterator[sparse.csr_matrix]) -> None:
    options = {"chunks": (1 << 20,), "indptr_dtype": "int64"}
    anndata.io.write_elem(group, "X", next(blocks), dataset_kwargs=options)
    stored = anndata.io.sparse_dataset(group["X"], should_cache_indptr=False)
    for block in blocks:
        stored.append(block)


def _as_zarr(target: Path) -> None:
    cells = cs.read(path("blood-1000000.h5ad"), backed=True)
    anndata.AnnData(obs=cells.obs, var=cells.var).write_zarr(target)
    group = zarr.open_group(target, mode="a", use_consolidated=False)
    _write_blocks(group, (cells.X[at : at + 50_000] for at in range(0, cells.n_obs, 50_000)))
    zarr.consolidate_metadata(target)


def _blood() -> anndata.AnnData:
    return tasks.cells("pbmc_kang")


def _homologous() -> anndata.AnnData:
    cells = tasks.cells("pbmc3k")
    shared = cells[:, cells.var_names.isin(orthologs.table()["human_symbol"].to_list())]
    return shared[:, np.sort(np.argsort(-shared.X.getnnz(axis=0))[:16_013])].copy()


def _many_types() -> anndata.AnnData:
    """The 37 commonest types of the mouse lung and gut."""
    cells = anndata.concat([tasks.cells("mca_lung"), tasks.cells("mca_gut")], index_unique="-")
    return cells[cells.obs["label"].isin(cells.obs["label"].value_counts().index[:37])].copy()


def _course(scale: float, genes: int) -> Callable[[Path], None]:
    sizes = np.rint(COURSE * scale).astype(int).tolist()
    return _simulated(20, 7, sizes, genes, roots=2)


def _simulated(*settings: Any, **named: int) -> Callable[[Path], None]:
    return lambda target: cs.datasets.simulate(*settings, **named).write_h5ad(target)


def _text(target: Path) -> None:
    real = tasks.cells("pbmc3k")[:, :26_000].copy()
    rows = np.random.default_rng(0).integers(real.n_obs, size=5000)
    genes = next(_thinned(real, rows, 0)).T.tocsr().astype(np.int32)
    with gzip.open(target, "wt", compresslevel=6) as file:
        file.write("\t".join(["gene", *(f"cell{n}" for n in range(len(rows)))]) + "\n")
        for name, row in zip(real.var_names, genes, strict=True):
            fields = ["0"] * len(rows)
            for column, count in zip(row.indices.tolist(), row.data.tolist(), strict=True):
                fields[column] = str(count)
            file.write("\t".join([name, *fields]) + "\n")


def _embryo(target: Path) -> None:
    target.symlink_to(tasks.DATA / "time" / "petropoulos2016.h5ad")


BUILDERS: dict[str, Callable[[Path], None]] = {
    "embryo.h5ad": _embryo,
    "panel-36749.h5ad": _course(1, 500),
    "course-36749.h5ad": _course(1, 4000),
    "course-370000.h5ad": _course(370_000 / COURSE.sum(), 4000),
    "course-1000000.h5ad": _course(1_000_000 / COURSE.sum(), 4000),
    **{f"blood-{n}.h5ad": _resampled(_blood, n) for n in (3000, 9000, 50_000, 100_000, 1_000_000)},
    **{f"times-{n}.h5ad": _simulated(4, n, 200, 1500) for n in (5, 50)},
    **{f"types-{n}.h5ad": _simulated(n, 2, 5000, 4000, roots=n) for n in (10, 100)},
    "blood-1000000.zarr": _as_zarr,
    "homologous-190000.h5ad": _resampled(_homologous, 190_000),
    "types-37000.h5ad": _resampled(_many_types, 37_000),
    "counts.tsv.gz": _text,
}
