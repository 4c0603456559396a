"""Data sets by name, for notebooks that take either a name or a path."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

from anndata import AnnData

from cellstory._utils.errors import InputError
from cellstory._utils.files import PathLike
from cellstory.datasets import atlases, droplets, embedded, embryos
from cellstory.datasets.simulation import simulate
from cellstory.io.containers import Backed
from cellstory.io.reading import read

_LOADERS: dict[str, Callable[[], AnnData]] = {
    "mouse_embryo_qpcr": embedded.mouse_embryo_qpcr,
    "pbmc": embedded.pbmc,
    "simulated": simulate,
    "human_embryo": embryos.human_embryo,
    "human_embryo_all_genes": partial(embryos.human_embryo, "all"),
    "mouse_embryo": embryos.mouse_embryo,
    "zebrafish_embryo": embryos.zebrafish_embryo,
    "mouse_cell_atlas": atlases.mouse_cell_atlas,
    "tabula_muris": atlases.tabula_muris,
    "sorted_pbmc": droplets.sorted_pbmc,
    "cord_blood": droplets.cord_blood,
    **{name: partial(droplets.tenx, name) for name in ("pbmc3k", "pbmc8k", "neuron_9k")},
}


def names() -> tuple[str, ...]:
    """The names that `load` knows.

    Returns
    -------
    tuple of str
        The first three need no download.

    Examples
    --------
    >>> import cellstory as cs
    >>> cs.datasets.names()[:3]
    ('mouse_embryo_qpcr', 'pbmc', 'simulated')
    """
    return tuple(_LOADERS)


def load(
    data: PathLike | Mapping[Any, Any],
    metadata: Any = None,
    *,
    genes: Literal["rows", "columns"] | None = None,
    backed: Backed = False,
) -> AnnData:
    """The data set of that name, or else what `cellstory.read` makes of the path.

    Parameters
    ----------
    data
        One of `names()`, or anything that `read` takes. To read a file that has a data set's name,
        write it as a path: "./pbmc".
    metadata, genes, backed
        As in `read`. They matter only for files.

    Returns
    -------
    AnnData
        A fresh copy.

    Examples
    --------
    >>> import cellstory as cs
    >>> cs.datasets.load("pbmc").shape
    (700, 765)
    """
    if isinstance(data, str) and data in _LOADERS:
        if metadata is not None:
            raise InputError(f"The data set {data!r} has its own metadata. Leave metadata out.")
        return _LOADERS[data]()
    if not isinstance(data, str | os.PathLike | Mapping) or data == "":
        problem = f"Give a data set's name or a path, not {data!r}."
    elif isinstance(data, str) and data.isidentifier() and not Path(data).exists():
        problem = f"There is no file or data set {data!r}."
    else:
        return read(data, metadata, genes=genes, backed=backed)
    raise InputError(f"{problem} The data sets are {', '.join(_LOADERS)}.")
