"""The explorer of how labels change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, ClassVar

import polars as pl
import traitlets

from cellstory.change import UNLABELLED, Change
from cellstory.data import palette
from cellstory.data.embedding import embed
from cellstory.data.expression import Expression
from cellstory.data.labelling import Labelling
from cellstory.views.layout import sankey_layout
from cellstory.views.widgets import comparisons
from cellstory.views.widgets.explorer import STATIC, Explorer, View
from cellstory.views.widgets.fields import Groups, flows, labelled, plane
from cellstory.views.widgets.scene import Scene, crossed


@dataclass(frozen=True)
class _Stage(Labelling):
    """One stage of a change, as the charts of labellings take it."""

    label_column: ClassVar[str] = "label"

    _change: Change
    _source: Expression
    _name: str

    @property
    def cells(self) -> pl.DataFrame:
        return self._change.cells.with_columns(label=pl.col(self._name))

    @property
    def source(self) -> Expression:
        return self._source

    @property
    def label_order(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(chain(*self._change.orders)))


class ChangeExplorer(Explorer):
    """A Sankey diagram beside the cells. `hide_unchanged` leaves out flows within a label."""

    _esm = STATIC / "change.js"

    hide_unchanged = traitlets.Bool().tag(sync=True)

    def __init__(self, change: Change, method: str, genes: Sequence[str], max_cells: int) -> None:
        self._change, self._method = change, method
        fields = stage_fields(change)
        steps = list(pairwise(fields))
        strata = (crossed(*step) for step in steps[::-1])
        scene = Scene(change.cells["cell"], change.source, fields[::-1], strata, max_cells, genes)
        data: dict[str, Any] = {"stages": stages(change, fields), "plane": None}
        if change.source is not None:
            data["plane"] = scene.show(plane("all", method, embed(change.source, method)))
        markers = chain(*(comparisons.of_pairs(scene, *step) for step in steps))
        super().__init__(scene, data, [], markers)

    def _cells(self) -> pl.DataFrame:
        return self._change.cells

    def _views(self) -> dict[str, View]:
        from cellstory.views.charts.cells import embedding

        change, source = self._change, self._change.source
        views = {"sankey": sankey_view(lambda: change, self.hide_unchanged)}
        if source is not None:
            own = self.colour in change.stages
            stage = _Stage(change, source, self.colour if own else change.stages[-1])
            views["embedding"] = View(
                lambda: embedding(stage, "label" if own else self._colouring(), self._method),
                lambda: placed(change.cells, source, self._method),
            )
        return views


def stage_fields(change: Change, first: int = 0, taken: int = 0) -> list[Groups]:
    """The stages from `first` on as groups. A label has one colour in all of them.

    The first `taken` colours of the palette are left to something else.
    """
    if not first:
        stages = zip(change.stages, change.colours, strict=True)
        return [labelled(stage, change.cells[stage], colours) for stage, colours in stages]
    orders = change.orders[first:]
    grey = dict.fromkeys((UNLABELLED, palette.UNKNOWN), palette.GREY)
    names = dict.fromkeys(name for name in chain(*orders) if name not in grey)
    colours = grey | {name: palette.colour(at) for at, name in enumerate(names, taken)}
    return [
        labelled(stage, change.cells[stage], {name: colours[name] for name in order})
        for stage, order in zip(change.stages[first:], orders, strict=True)
    ]


def stages(change: Change, fields: Sequence[Groups]) -> dict[str, Any]:
    """The names, new labels and flows of the last stages of a change, for the browser."""
    new = sankey_layout(change)[0].filter("new")
    numbers = range(len(change.stages) - len(fields), len(change.stages))
    return {
        "names": [field.name for field in fields],
        "new": [new.filter(stage=stage)["label"].to_list() for stage in numbers],
        "flows": [flows(*step) for step in pairwise(fields)],
    }


def sankey_view(change: Callable[[], Change], hide_unchanged: bool) -> View:
    """The Sankey diagram and its flows."""
    from cellstory.views.charts.diagrams import sankey

    return View(lambda: sankey(change(), unchanged=not hide_unchanged), lambda: change().flows)


def placed(cells: pl.DataFrame, source: Expression, method: str) -> pl.DataFrame:
    """A table of cells with their places in the embedding of all cells."""
    x, y = embed(source, method).T
    return cells.with_columns(x=x, y=y)
