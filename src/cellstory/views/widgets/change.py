"""The explorer of how labels change."""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, ClassVar

import polars as pl
import traitlets

from cellstory.comparison import Change
from cellstory.data.expression import Expression
from cellstory.data.labelling import Labelling
from cellstory.data.reduction.embedding import embed
from cellstory.views import STATIC
from cellstory.views.widgets.comparisons import Comparisons
from cellstory.views.widgets.explorer import Explorer, View, embedding_view
from cellstory.views.widgets.fields import labelled, plane
from cellstory.views.widgets.scene import Options, Scene, crossed
from cellstory.views.widgets.stages import sankey_view, stages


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

    def __init__(self, change: Change, options: Options) -> None:
        method = options.method
        self._change, self._method = change, method
        fields = [
            labelled(stage, change.cells[stage], colours)
            for stage, colours in zip(change.stages, change.colours, strict=True)
        ]
        steps = list(pairwise(fields))
        strata = (crossed(*step) for step in steps[::-1])
        scene = Scene(change.cells["cell"], change.source, fields[::-1], strata, options)
        data: dict[str, Any] = {"stages": stages(change, fields), "plane": None}
        if change.source is not None:
            data["plane"] = scene.show(plane("all", method, embed(change.source, method)))
        comparisons = Comparisons(scene)
        for step in steps:
            comparisons.prepare_flows(*step)
        super().__init__(scene, data, comparisons=comparisons)

    def _cells(self) -> pl.DataFrame:
        return self._change.cells

    def _views(self) -> dict[str, View]:
        change, source = self._change, self._change.source
        views = {"sankey": sankey_view(lambda: change, self.hide_unchanged)}
        if source is not None:
            own = self.colour in change.stages
            stage = _Stage(change, source, self.colour if own else change.stages[-1])
            views["embedding"] = embedding_view(
                stage,
                lambda: self._with_colour(change.cells),
                lambda: "label" if own else self._colouring(),
                self._method,
            )
        return views
