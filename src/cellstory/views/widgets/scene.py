"""The cells behind a widget: which are drawn, what can colour them, and what a gesture picks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory.data import markers
from cellstory.data.columns import column
from cellstory.data.expression import Expression
from cellstory.views.sampling import stratified_sample
from cellstory.views.widgets import genes
from cellstory.views.widgets.fields import CategoricalField, Plane, Scale, from_column

Where = Sequence[Sequence[Any]]  # pairs of a field's key and the browser's code of a group

_RARE = 20  # cells of every group that are drawn whatever the sample


class Options(NamedTuple):
    """The arguments of `explore` that every kind of result takes."""

    method: str
    genes: list[str]
    columns: list[Any]
    max_cells: int
    used: tuple[Any, ...] = ()

    def using(self, *columns: Any) -> "Options":
        """These options with the columns of `obs` that an analysis used, as far as it has them."""
        return self._replace(used=columns)


class Scene:
    """`fields` are the result's own; the first colours the cells until the user chooses another.

    At most about `max_cells` are drawn, spread over the groups of the first of `strata`.
    The rare groups of the other strata are added to them. Of the `columns` of `obs`, only those
    that are `listed` are sent ahead.
    """

    def __init__(
        self,
        names: pl.Series,
        source: Expression | None,
        fields: Sequence[CategoricalField | Scale],
        strata: Iterable[np.ndarray],
        options: Options,
    ) -> None:
        self.names = names
        # A result that was loaded without its cells has labels and places, but no genes.
        self.source = source if source is not None and source.has_matrix else None
        self.own = [field.name for field in fields]
        self.fields = {field.name: field for field in fields}
        self.planes: dict[str, Plane] = {}
        self.rows = _drawn(strata, len(names), options.max_cells)
        obs = pd.DataFrame() if source is None else source.obs
        self.columns = {
            f"{name} (obs)" if name in self.own else str(name): values
            for name, values in obs.items()
        }
        asked = {column(obs, name).name for name in options.columns} | {*options.used}
        self.listed = [name for name, values in self.columns.items() if values.name in asked]
        self.catalogue: list[str] = [] if self.source is None else self.source.genes.names.tolist()
        self.asked = [self.catalogue[at] for at in self._find(options.genes)]

    def obs_names(self, names: Iterable[str]) -> tuple[str, ...]:
        """What `obs` calls these columns."""
        return tuple(dict.fromkeys(str(self.columns[name].name) for name in names))

    def colour(self, name: str) -> str:
        """The name of a field, column or gene as the browser knows it."""
        if name in self.own or name in self.columns:
            return name
        if self.source is not None and (found := self.source.genes.find([name])[0]) >= 0:
            return self.catalogue[found]
        raise InputError(
            f"Cannot colour by {name!r}. Give a gene, or one of "
            f"{preview([*self.own, *self.columns], 30)}."
        )

    def field(self, name: str) -> CategoricalField | Scale:
        """One of the result's own fields, or a column of `obs`."""
        if name not in self.fields:
            self.fields[name] = from_column(
                name, self.columns[name], self.groups(self.own[0]).colours
            )
        return self.fields[name]

    def groups(self, name: str) -> CategoricalField:
        """A field that is known to hold groups."""
        field = self.field(name)
        assert isinstance(field, CategoricalField)
        return field

    def values(self, name: str) -> pl.Series:
        """Every cell's value of a field, a column or a gene."""
        if name in self.own or name in self.columns or self.source is None:
            return pl.Series(name, self.field(name).values, nan_to_null=True)
        return pl.Series(name, self.source.values([name])[:, 0])

    def matching(self, groups: Iterable[Where], rows: np.ndarray | None = None) -> np.ndarray:
        """Which of these rows, by default of all, meet every condition of one of the `groups`."""
        among = slice(None) if rows is None else rows
        chosen = np.zeros(len(self.names if rows is None else rows), bool)
        for where in groups:
            met = [self.groups(key).codes[among] == code - 1 for key, code in where]
            chosen |= np.all(met, axis=0)
        return chosen

    def picked(self, gesture: Mapping[str, Any]) -> np.ndarray:
        """Which cells a click or a lasso would have taken were all of them drawn."""
        chosen = self.matching(gesture.get("groups", ()))
        if lasso := gesture.get("lasso"):
            chosen &= self.planes[lasso["plane"]].within(lasso["polygon"])
        chosen[gesture.get("rows", [])] = True
        return chosen

    def show(self, plane: Plane) -> dict[str, Any]:
        """A plane for the browser, remembered for its lassos."""
        self.planes[plane.name] = plane
        return plane.sent(self.rows)

    def fitting(self, needed: Iterable[str], shown: Iterable[str], room: int) -> list[str]:
        """The genes that were asked for or are `needed`, and others up to `room` bytes."""
        if self.source is None:
            return []
        wanted = self._find([*self.asked, *needed]), self._find(dict.fromkeys(shown))
        return [self.catalogue[at] for at in genes.fitting(self.source, self.rows, *wanted, room)]

    def sent_genes(self, names: Sequence[str]) -> dict[str, Any] | None:
        """The drawn cells' values of these genes, named as in `catalogue`."""
        if self.source is None or not names:
            return None
        places = {name: at for at, name in enumerate(self.catalogue)}
        return genes.sent(self.source, self.rows, np.array([places[name] for name in names]))

    def sent(self) -> dict[str, Any]:
        """What every view needs."""
        source = self.source
        return {
            "total": len(self.names),
            "rows": self.rows.astype(np.uint32),
            "names": self.names[self.rows].to_list(),
            "own": self.own,
            "columns": self.listed,
            "catalogue": self.catalogue,
            "fields": [self.field(name).sent(self.rows) for name in (*self.own, *self.listed)],
            "scaled": source is not None and source.state == "scaled",
            "unit": source and markers.unit(source),
            "shares": source and markers.shares_title(source),
        }

    def _find(self, wanted: Iterable[str]) -> np.ndarray:
        names = np.array(list(wanted), str)
        found = np.full(len(names), -1) if self.source is None else self.source.genes.find(names)
        if (found < 0).any():
            raise InputError(f"The data has no gene {preview(names[found < 0])}.")
        return found


def _drawn(strata: Iterable[np.ndarray], cells: int, limit: int) -> np.ndarray:
    if cells <= limit:
        return np.arange(cells)
    layers = iter(strata)
    drawn = np.zeros(cells, bool)
    drawn[stratified_sample(next(layers), limit)] = True
    for groups in layers:
        sizes = np.bincount(groups)
        short = np.bincount(groups[drawn], minlength=len(sizes)) < np.minimum(sizes, _RARE)
        lacking = np.flatnonzero(short[groups])
        drawn[lacking[stratified_sample(groups[lacking], _RARE * 2 * short.sum())]] = True
    return np.flatnonzero(drawn)


def crossed(*fields: CategoricalField) -> np.ndarray:
    """A number from 0 for each combination of groups, those of no group included."""
    sizes = [len(field.colours) + 1 for field in fields]
    return np.ravel_multi_index([field.codes.astype(np.int64) + 1 for field in fields], sizes)
