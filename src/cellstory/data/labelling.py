"""What stories, trees and calls have in common: a label per cell."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
import polars as pl

from cellstory._utils.errors import InputError
from cellstory.data import palette
from cellstory.data.columns import column, grouped, locate, named_codes, strings
from cellstory.data.results.base import Result
from cellstory.data.results.fingerprint import ambiguous, unlabelled
from cellstory.data.results.source import places_in

if TYPE_CHECKING:
    from cellstory.data.expression import Expression

_PER_CELL = ("probabilities", "fates")  # tables of cell and numbers, which go to obsm


class Labelling(Result):
    """A result whose `cells` table has a row per input cell, and its label in `label_column`."""

    label_column: ClassVar[str]

    if TYPE_CHECKING:  # fields or properties of each subclass

        @property
        def cells(self) -> pl.DataFrame: ...
        @property
        def source(self) -> "Expression": ...
        @property
        def label_order(self) -> tuple[str, ...]: ...

    @property
    def labels(self) -> pl.Series:
        """Each cell's label as text, null where it has none."""
        return self.cells[self.label_column].cast(pl.String)

    @property
    def colours(self) -> dict[str, str]:
        """The colour of each label."""
        return palette.colours(self.label_order)

    def annotate(self, cells: Any, key_added: str | None = None) -> None:
        """Write the result into an AnnData, where scanpy and Seurat look for it.

        Each column of the result's `cells`, such as label, confidence, state or lineage, becomes
        `obs["cellstory_<column>"]`, with its colours in `uns`. The probabilities of calls go to
        `obsm["cellstory_probabilities"]` and the fates of a tree to `obsm["cellstory_fates"]`, as
        tables. This is the only call that changes its input.

        Parameters
        ----------
        cells
            The AnnData that the result was made from, a part of it or a whole that holds it. Cells
            are matched by name, and those that the result lacks get missing values. Other cells
            that merely have the same names are refused.
        key_added
            The name of the labels' column, and the prefix of the others in place of "cellstory".

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=60)
        >>> cs.trace(cells, time="time").annotate(cells)
        >>> "cellstory_state" in cells.obs
        True
        """
        key, prefix = key_added or f"cellstory_{self.label_column}", key_added or "cellstory"
        if "/" in key:
            raise InputError(f"An .h5ad file cannot hold a column named {key!r}. Leave out the /.")
        if not hasattr(cells, "obs_names"):
            raise InputError(f"annotate writes into an AnnData, not a {type(cells).__name__}.")
        if cells.is_view and cells.isbacked:
            raise InputError("Part of a file on disk cannot be annotated. Annotate all of it.")
        places = places_in(cells, self.source)
        rows = np.full(cells.n_obs, -1)
        rows[places[places >= 0]] = np.flatnonzero(places >= 0)
        picked = pl.all().gather(pl.Series(rows).replace(-1, None))

        obs, colours, added = cells.obs.copy(), self.colours, {}
        for values in self.cells.drop("cell", "time", strict=False).select(picked):
            name = key if values.name == self.label_column else f"{prefix}_{values.name}"
            if values.dtype.is_numeric() or values.dtype == pl.Boolean:
                numbers = values.cast(pl.Float64) if values.has_nulls() else values
                obs[name] = numbers.to_numpy(writable=True)
                continue
            texts = values.cast(pl.String)
            known = getattr(self, f"{values.name}_colours", colours)
            held = set(texts.drop_nulls().unique())
            order = [*(label for label in known if label in held), *sorted(held - set(known))]
            obs[name] = pd.Categorical(texts.to_list(), categories=order)
            added[f"{name}_colors"] = np.array([known.get(n, palette.GREY) for n in order], object)
        tables = {
            f"{prefix}_{name}": _for_obsm(table.drop("cell").select(picked), cells.obs_names)
            for name in _PER_CELL
            if (table := getattr(self, name, None)) is not None
        }
        cells.obs = obs
        cells.uns.update(added)
        cells.obsm.update(tables)


def _for_obsm(table: pl.DataFrame, names: pd.Index) -> pd.DataFrame:
    # A slash would part the column's name into groups of an .h5ad file; "_index" is reserved there.
    columns = [name.replace("/", "\N{DIVISION SLASH}") for name in table.columns]
    columns = [f"{name} " if name in ("_index", ".", names.name) else name for name in columns]
    return pd.DataFrame(table.to_numpy(writable=True), names, columns)


def rows_of(wanted: pl.Series, among: pl.Series) -> np.ndarray:
    """The row of each wanted cell among others: the same row if both lists agree, else by name."""
    if wanted.equals(among):
        return np.arange(len(among))
    rows = locate(wanted, among)
    if rows.null_count():
        raise unlabelled(wanted.filter(rows.is_null()), len(wanted), among)
    if (repeated := wanted.filter(among.is_duplicated().gather(rows))).len():
        raise ambiguous(repeated)
    return rows.to_numpy()


def labels_of(labels: Any, obs: pd.DataFrame | None = None) -> pl.Series:
    """A result, the name of a column of `obs`, or a sequence, as text per row of `obs`."""
    names = None if obs is None else strings(obs.index)
    if isinstance(labels, Labelling):
        rows = slice(None) if names is None else rows_of(names, labels.cells["cell"])
        return labels.labels[rows]
    if isinstance(labels, Mapping):
        labels = pd.Series(labels)
    if isinstance(labels, str):
        if obs is None:
            raise InputError(f"{labels!r} names a column, but no result says of which cells.")
        labels = column(obs, labels)
    elif isinstance(labels, pd.Series) and names is not None and labels.index.dtype.kind == "O":
        labels = labels.iloc[rows_of(names, strings(labels.index))]
    groups = grouped(labels if isinstance(labels, pd.Series) else pd.Series(list(labels)))
    if obs is not None and len(groups.codes) != len(obs):
        raise InputError(f"There are {len(groups.codes):,} labels for {len(obs):,} cells.")
    return named_codes(groups.names, groups.codes).alias("label")
