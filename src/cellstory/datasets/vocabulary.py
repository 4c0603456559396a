"""One vocabulary of broad cell types for the annotations of different atlases.

The rules in atlas_types.csv are model-labelled: a language model wrote them from the annotations'
names. No atlas author has checked them.
"""

import re
from functools import cache
from pathlib import Path

import pandas as pd
import polars as pl
from anndata import AnnData

from cellstory.data.columns import column


@cache
def _rules() -> tuple[tuple[str, str | None], ...]:
    return tuple(pl.read_csv(Path(__file__).with_name("atlas_types.csv")).rows())


def atlas_types() -> pl.DataFrame:
    """The model-labelled rules that give an annotation its broad type.

    An annotation first loses its tissue and its marker gene, so that "T cell_Cd8b1 high(Lung)" is
    "T cell". The first regular expression found in it, in any case, then gives the type. A rule
    without a type leaves the cell unlabelled. An annotation that no rule matches keeps its name.

    Returns
    -------
    polars.DataFrame
        `pattern` and `type`, in the order in which they are tried.

    Examples
    --------
    >>> import cellstory as cs
    >>> "B cell" in cs.datasets.atlas_types()["type"]
    True
    """
    return pl.DataFrame(_rules(), schema=["pattern", "type"], orient="row")


def broad_type(annotation: str) -> str | None:
    """The type that `atlas_types` gives to one annotation."""
    name = re.sub(r"\(.*|_(?!cell\b|stellate\b|other\b).*", "", annotation).strip()
    for pattern, broad in _rules():
        if re.search(pattern, name, re.IGNORECASE):
            return broad
    return name[:1].upper() + name[1:] or None


def broad_types(annotations: pd.Series) -> pd.Series:
    """`broad_type` of each cell's annotation."""
    names = {name: broad_type(str(name)) for name in annotations.dropna().unique()}
    return annotations.astype(object).map(names).astype("category")


def with_broad_types(cells: AnnData, label: str = "cell_type") -> AnnData:
    """Translate annotations by `atlas_types`, so that a model of one atlas fits another's names.

    Parameters
    ----------
    cells
        An AnnData. It is not changed.
    label
        The column of `obs` to translate.

    Returns
    -------
    AnnData
        A copy in memory, with the obs column `broad_type`.

    Examples
    --------
    >>> import cellstory as cs
    >>> blood = cs.datasets.with_broad_types(cs.datasets.pbmc(), "cell_type")
    >>> blood.obs.query("cell_type == 'CD19+ B'")["broad_type"].iloc[0]
    'B cell'
    """
    copy = cells.to_memory(copy=True)
    copy.obs["broad_type"] = broad_types(column(cells.obs, label))
    return copy
