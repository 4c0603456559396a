"""The explorer of a model's calls."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from cellstory.classifier.evaluation.metrics import given_labels
from cellstory.data import palette
from cellstory.data.reduction.embedding import embed
from cellstory.views import STATIC
from cellstory.views.widgets.comparisons import Comparisons, groups_of, pairs_of
from cellstory.views.widgets.explorer import Explorer, View, embedding_view
from cellstory.views.widgets.fields import CategoricalField, Scale, flows, labelled, plane
from cellstory.views.widgets.scene import Options, Scene, crossed

if TYPE_CHECKING:
    from cellstory.classifier.calls import Calls


class CallsExplorer(Explorer):
    """The cells by label, confidence or novelty, the fractions, and the confusion matrix."""

    _esm = STATIC / "calls.js"
    _room = 4_500_000  # a report of cell types has one explorer

    def __init__(
        self,
        calls: "Calls",
        truth: Any,
        mapping: Mapping[Any, Any] | None,
        options: Options,
    ) -> None:
        method, options = options.method, options.using(truth if isinstance(truth, str) else None)
        self._calls, self._truth, self._mapping, self._method = calls, truth, mapping, method
        cells = calls.cells
        label = labelled("label", calls.labels, _held(calls.colours, calls.labels))
        known = label if truth is None else _truth_field(calls, truth, mapping)
        fields: list[CategoricalField | Scale] = [
            label,
            *(Scale(name, cells[name].to_numpy()) for name in ("confidence", "novelty")),
            labelled("nearest", cells["nearest"], _held(calls.colours, cells["nearest"])),
            *([] if truth is None else [known]),
        ]
        strata = [crossed(label), crossed(known, label)]
        scene = Scene(cells["cell"], calls.source, fields, strata, options)
        data = {
            "plane": scene.show(plane("all", method, embed(calls.source, method))),
            "counts": np.bincount(label.codes).tolist(),
            "narrative": calls.narrative,
            "truth": None,
        }
        comparisons = Comparisons(scene)
        if truth is None:
            comparisons.prepare([label], groups_of(label))
        else:
            told = calls.agreement(truth, mapping).narrative
            data["truth"] = {"pairs": flows(known, label), "agreement": told}
            squares = pairs_of(known, label, "called")
            comparisons.prepare([known, label], [*squares, *groups_of(label), *groups_of(known)])
        super().__init__(scene, data, comparisons=comparisons)

    def _cells(self) -> pl.DataFrame:
        return self._calls.cells

    def _views(self) -> dict[str, View]:
        from cellstory.views.charts.types import confusion, fractions

        calls, truth, mapping = self._calls, self._truth, self._mapping
        views = {
            "embedding": embedding_view(
                calls, lambda: self._with_colour(calls.cells), self._colouring, self._method
            ),
            "fractions": View(lambda: fractions(calls), lambda: calls.fractions),
        }
        if truth is not None:
            views["confusion"] = View(
                lambda: confusion(calls, truth, mapping),
                lambda: calls.agreement(truth, mapping).confusion,
            )
        return views

    def _colouring(self) -> Any:
        if self.colour == "truth" and self._truth is not None:
            return given_labels(self._calls, self._truth, self._mapping)
        return super()._colouring()


def _truth_field(calls: "Calls", truth: Any, mapping: Mapping[Any, Any] | None) -> CategoricalField:
    """Cells with no label are a group; those that the mapping leaves out are in none."""
    labels = given_labels(calls, truth, mapping)
    names = [*calls.label_order, *labels.drop_nulls().unique().sort()]
    colours = palette.colours(names, calls.colours | {palette.NO_LABEL: palette.GREY})
    return labelled("truth", labels, _held(colours, labels))


def _held(colours: Mapping[str, str], labels: pl.Series) -> dict[str, str]:
    present = set(labels.unique())
    return {name: colour for name, colour in colours.items() if name in present}
