"""The user's `obs` and `obsm` as they are now, in the rows that a result was made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory.data.columns import locate, strings


@dataclass(frozen=True, eq=False)
class Annotations:
    """`rows` (all, if None) of an AnnData whose cells were named `index` at the time."""

    owner: Any
    index: pd.Index
    rows: np.ndarray | None
    parent: "Annotations | None"  # a view's own tables are a snapshot of its parent's

    @classmethod
    def of(cls, cells: Any, rows: np.ndarray | None = None) -> "Annotations":
        """Follow these rows of an AnnData."""
        parent = None
        if cells.is_view and isinstance(cells.obs, pd.DataFrame):
            shown = np.atleast_1d(np.arange(cells._adata_ref.n_obs)[cells._oidx])
            parent = cls.of(cells._adata_ref, shown if rows is None else shown[rows])
        return cls(cells, cells.obs_names, rows, parent)

    @property
    def obs(self) -> pd.DataFrame:
        """It may be the user's own table. A cell that was since removed has missing values."""
        if self.parent is not None and self.owner.is_view:
            return self.parent.obs
        table = self.owner.obs if isinstance(self.owner.obs, pd.DataFrame) else self._lazy_obs
        names = self.index if self.rows is None else self.index[self.rows]
        if (rows := self._places()) is not None:
            table = table.reset_index(drop=True).reindex(rows)
        return table if table.index is names else table.set_axis(names)

    @property
    def obsm_keys(self) -> tuple[str, ...]:
        """The names in `obsm`."""
        if self.parent is not None and self.owner.is_view:
            return self.parent.obsm_keys
        return tuple(self.owner.obsm)

    def obsm(self, key: str, columns: int | None = None) -> np.ndarray:
        """The first columns of an entry of `obsm`, with NaN for a cell that has been removed."""
        if self.parent is not None and self.owner.is_view:
            return self.parent.obsm(key, columns)
        held = self.owner.obsm[key]
        try:
            values = np.asarray(held.toarray() if hasattr(held, "toarray") else held, np.float32)
        except (TypeError, ValueError):
            raise InputError(f"obsm[{key!r}] does not hold numbers.") from None
        values = values.reshape(len(values), -1)[:, :columns]
        rows = self._places()
        return values.copy() if rows is None else np.where(rows[:, None] < 0, np.nan, values[rows])

    def rows_in(self, cells: Any) -> np.ndarray | None:
        """Each cell's present row, or -1, if `cells` is the AnnData or the one that it views."""
        if cells is not self.owner:
            return None if self.parent is None else self.parent.rows_in(cells)
        return np.arange(len(self.index)) if (rows := self._places()) is None else rows

    @cached_property
    def _lazy_obs(self) -> pd.DataFrame:
        return self.owner.obs.to_memory()

    def _places(self) -> np.ndarray | None:
        """Each cell's present row, or -1; None if those are all the rows in their order."""
        if self.owner.obs_names is self.index or self.owner.obs_names.equals(self.index):
            return self.rows
        then, now = strings(self.index), strings(self.owner.obs_names)
        if len(then) == len(now) and not now.filter(now != then).is_in(then.implode()).any():
            return self.rows  # renamed where they stand, as by obs_names_make_unique
        wanted = then if self.rows is None else then[self.rows]
        places = locate(wanted, now)
        repeated = pl.concat(names.filter(names.is_duplicated()) for names in (then, now))
        if places.is_null().all() or wanted.is_in(repeated.implode()).any():
            raise InputError(
                "The AnnData's cells were filtered or reordered after this result was made, and "
                f"cannot be found again by name ({preview(wanted, 3)}). Run the analysis again."
            )
        return places.fill_null(-1).to_numpy()
