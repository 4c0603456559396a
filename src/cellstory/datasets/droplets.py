"""The blood and brain samples of the SuperCT paper (Xie et al. 2019)."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellstory._utils.errors import InputError
from cellstory._utils.progress import progress
from cellstory.data.reduction.embedding import sample_rows
from cellstory.datasets.assembly import check_sample, joined, opening, taken, unexpected, untarred
from cellstory.datasets.download import Remote, fetch
from cellstory.io.reading import read
from cellstory.io.text_matrix import read_text_matrix

SORTED_TYPES = {
    "b_cells": "CD19+ B",
    "cd14_monocytes": "CD14+ Monocyte",
    "cd34": "CD34+",
    "cd4_t_helper": "CD4+ T Helper2",
    "cd56_nk": "CD56+ NK",
    "cytotoxic_t": "CD8+ Cytotoxic T",
    "memory_t": "CD4+/CD45RO+ Memory",
    "naive_cytotoxic": "CD8+/CD45RA+ Naive Cytotoxic",
    "naive_t": "CD4+/CD45RA+/CD25- Naive T",
    "regulatory_t": "CD4+/CD25 T Reg",
}
_VERSIONS = {"pbmc3k": "1.1.0", "pbmc8k": "2.1.0", "neuron_9k": "1.3.0"}
TENX = {
    name: Remote.at(
        f"https://cf.10xgenomics.com/samples/cell-exp/{version}/{name}"
        f"/{name}_filtered_gene_bc_matrices.tar.gz"
    )
    for name, version in (_VERSIONS | dict.fromkeys(SORTED_TYPES, "1.1.0")).items()
}
CORD_BLOOD = Remote.at(
    "https://ftp.ncbi.nlm.nih.gov/geo/series/GSE100nnn/GSE100866/suppl"
    "/GSE100866_CBMC_8K_13AB_10X-RNA_umi.csv.gz"
)
_HUMAN_SHARE = 0.9


def tenx(name: str) -> AnnData:
    """A public sample of 10x Genomics. Downloaded once.

    Parameters
    ----------
    name
        "pbmc3k", "pbmc8k", "neuron_9k" (the brain of a mouse on embryonic day 18) or one of the
        sorted populations of `sorted_pbmc`, such as "cd14_monocytes".

    Returns
    -------
    AnnData
        UMI counts without labels.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.tenx("pbmc3k")  # doctest: +SKIP
    """
    if name not in TENX:
        raise InputError(f"There is no 10x sample {name!r}. Choose from: {', '.join(TENX)}.")
    (archive,) = fetch(TENX[name])
    with untarred(archive) as folder:
        return read(folder)


def sorted_pbmc(*, cells_per_type: int | None = 900, seed: int = 0) -> AnnData:
    """Ten populations of human blood cells, sorted by surface protein (Zheng et al. 2017).

    Parameters
    ----------
    cells_per_type, seed
        Keep a seeded sample of so many cells of each population, or all for None. The default
        gives 9,000 cells, as in the SuperCT paper.

    Returns
    -------
    AnnData
        UMI counts, downloaded once. obs: `cell_type`, the sorted population.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.sorted_pbmc(cells_per_type=200)  # doctest: +SKIP
    """
    check_sample(cells_per_type)
    # Fetched together, so that a failure lists every file that is still needed.
    fetch(*(TENX[name] for name in SORTED_TYPES))
    random = np.random.default_rng(seed)
    parts = []
    for name in progress(SORTED_TYPES, what="Reading sorted blood cells"):
        part = tenx(name)
        part = taken(part, sample_rows(part.n_obs, cells_per_type or part.n_obs, random))
        part.obs_names = f"{name}_" + part.obs_names
        part.obs["cell_type"] = SORTED_TYPES[name]
        parts.append(part)
    return joined(parts)


def cord_blood() -> AnnData:
    """The RNA of human cord blood cells, by CITE-seq (Stoeckius et al. 2017, GSE100866).

    Mouse cells were mixed in as a control: only cells with more than 90% human counts are kept,
    and only human genes.

    Returns
    -------
    AnnData
        UMI counts without labels, downloaded once.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.cord_blood()  # doctest: +SKIP
    """
    (path,) = fetch(CORD_BLOOD)
    # `read` would drop the mouse genes, and with them the means to tell the mouse cells.
    with opening(path):
        matrix = read_text_matrix(path)
    human = matrix.rows.index.str.startswith("HUMAN_")
    if not human.any():
        raise unexpected(path, "no gene's name starts with HUMAN_")
    counts = matrix.values[human].T
    kept = counts.sum(axis=1) > _HUMAN_SHARE * matrix.values.sum(axis=0)
    var = pd.DataFrame(index=matrix.rows.index[human].str.removeprefix("HUMAN_"))
    return AnnData(sparse.csr_matrix(counts)[kept], obs=matrix.columns[kept], var=var)
