"""scanpy's Leiden and moscot. moscot's own interpreter runs this file, so it omits cellstory."""

import json
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import scanpy

NO_STATE = "none"
# The default, and a smoother coupling that lets lineages grow, shrink and end.
MOSCOT_SETTINGS = {
    "moscot, balanced": {},
    "moscot, unbalanced": {"epsilon": 1e-2, "tau_a": 0.9, "tau_b": 0.999},
}


def principal_components(cells: anndata.AnnData) -> anndata.AnnData:
    """scanpy's usual preparation, on a copy. Centred values go straight to the PCA."""
    cells = cells.copy()
    cells.X = cells.X.astype(np.float32)
    if cells.X.min() >= 0:
        scanpy.pp.normalize_total(cells, target_sum=1e4)
        scanpy.pp.log1p(cells)
    if cells.n_vars > 2000:
        scanpy.pp.highly_variable_genes(cells, n_top_genes=2000, subset=True)
    scanpy.pp.pca(cells, 30)
    return cells


def leiden(cells: anndata.AnnData, resolution: float) -> np.ndarray:
    """A cluster for each cell, from one graph of the whole course."""
    cells = principal_components(cells)
    scanpy.pp.neighbors(cells)
    scanpy.tl.leiden(cells, resolution, flavor="igraph", n_iterations=2)
    return cells.obs["leiden"].cat.codes.to_numpy()


def coupled(cells: anndata.AnnData, setting: dict[str, float]) -> Any:
    """moscot's solved problem for cells with `principal_components`. It couples time points."""
    from moscot.problems.time import TemporalProblem

    cells.obs["time"] = cells.obs["time"].astype(float).astype("category")
    return TemporalProblem(cells).prepare("time", joint_attr="X_pca").solve(**setting)


def moscot_edges(cells: anndata.AnnData, columns: list[str]) -> dict[str, dict[str, list]]:
    """For each setting and each column of states, the edges that `trace`'s own rule would keep."""
    cells = principal_components(cells)
    times = sorted(map(float, cells.obs["time"].unique()))
    found = {}
    for name, setting in MOSCOT_SETTINGS.items():
        problem = coupled(cells, setting)
        found[name] = {column: [] for column in columns}
        for column in columns:
            for early, late in pairwise(times):
                table = problem.cell_transition(early, late, column, column, key_added=None)
                ancestors = table.drop(index=NO_STATE, columns=NO_STATE, errors="ignore")
                for child, shares in ancestors.items():
                    kept = shares.index[(shares == shares.max()) | (shares > shares.sum() / 3)]
                    found[name][column] += [(parent, child) for parent in kept]
    return found


if __name__ == "__main__":
    source, target, *names = sys.argv[1:]
    Path(target).write_text(json.dumps(moscot_edges(anndata.read_h5ad(source), names)))
