"""Simulated cell types for the classifier's tests."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

GENES = 600


def simulated(sizes, seed=0):
    """Counts of types named by `sizes`; a name decides its 25 marker genes."""
    base = np.random.default_rng(1).lognormal(0, 1, GENES)
    random, blocks = np.random.default_rng(seed), []
    for name, size in sizes.items():
        rates = base.copy()
        rates[np.random.default_rng(list(name.encode())).choice(GENES, 25, replace=False)] += 20
        depths = random.uniform(600, 1800, (size, 1))
        blocks.append(random.poisson(depths * rates / rates.sum()))
    labels = np.repeat(list(sizes), list(sizes.values()))
    obs = pd.DataFrame({"type": labels}, index=[f"cell{i}" for i in range(len(labels))])
    var = pd.DataFrame(index=[f"gene{i}" for i in range(GENES)])
    return anndata.AnnData(sparse.csr_matrix(np.vstack(blocks).astype(np.float32)), obs, var)


def agreement(calls, cells, column="nearest", truth="type"):
    return np.mean(calls.cells[column].to_numpy() == cells.obs[truth].to_numpy(str))
