"""The explorer of what differs between conditions."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import polars as pl
import traitlets

from cellstory._utils.errors import InputError
from cellstory.conditions.narrative import LEVEL
from cellstory.data import palette
from cellstory.data.columns import one_or_many
from cellstory.data.reduction.embedding import embed
from cellstory.views import STATIC
from cellstory.views.charts import conditions as charts
from cellstory.views.charts.parts import phrased, phrases
from cellstory.views.widgets.comparisons import Comparisons
from cellstory.views.widgets.explorer import Explorer, View, embedding_view
from cellstory.views.widgets.fields import labelled, plane
from cellstory.views.widgets.scene import Options, Scene, crossed

if TYPE_CHECKING:
    from cellstory.conditions.effect import Effect

_POINTS = 30_000  # in all volcanoes
_MOST_POINTS = 500  # in one
_NAMED = 10  # genes of each comparison whose values a page holds, if they fit


class EffectExplorer(Explorer):
    """The cells of each condition, each label's abundance, and the genes of the chosen one.

    `comparison` is the row of `effect.abundance` whose genes are shown.
    """

    _esm = STATIC / "conditions.js"
    _room = 2_000_000  # a report has it beside the explorer of the labels

    comparison = traitlets.Int().tag(sync=True)

    def __init__(self, effect: "Effect", options: Options) -> None:
        self._effect, self._method = effect, options.method
        cells, time = effect.cells, effect.time
        held = set(cells["label"].unique())
        colours = {
            "label": {name: colour for name, colour in effect.colours.items() if name in held},
            "condition": effect.condition_colours,
            "sample": palette.label_colours(effect.samples["sample"], {}),
        }
        if time is not None:
            cells, colours["time"] = phrased(cells, time), palette.colours(phrases(time))
        fields = {name: labelled(name, cells[name], own) for name, own in colours.items()}
        strata = [crossed(fields["label"], fields["condition"])]
        # Named also where a field has their values, since a report lists the columns that it holds.
        given = effect.parameters
        named = (given["condition"], given["sample"], time and time.column)
        used = options.using(*named, *one_or_many(given["batch"]))
        scene = Scene(cells["cell"], effect.source, list(fields.values()), strata, used)

        self._keys: list[str] = [name for name in ("label", "condition", "time") if name in fields]
        table, shares = (
            table if time is None else phrased(table, time)
            for table in (effect.abundance, effect.shares)
        )
        self._points = _points(effect, self._keys)
        points = self._points.partition_by(self._keys, as_dict=True)
        samples = shares.partition_by([k for k in self._keys if k != "condition"], as_dict=True)
        rows = []
        for row in table.iter_rows(named=True):
            own = samples[tuple(row[key] for key in self._keys if key != "condition")]
            own = own.filter(pl.col("condition").is_in([effect.control, row["condition"]]))
            genes = points.get(tuple(row[key] for key in self._keys))
            rows.append(
                {
                    **row,
                    "samples": own["sample", "condition", "cells", "share"].rows(),
                    "genes": [] if genes is None else _rounded(genes).rows(),
                }
            )
        data = {
            "plane": scene.show(plane("all", self._method, embed(effect.source, self._method))),
            "comparisons": rows,
            "level": LEVEL,
            "narrative": effect.narrative,
        }
        shown = self._points.filter(pl.col("rank") <= _NAMED).sort("change", descending=True)[
            "gene"
        ]
        shown = shown.filter(effect.source.genes.find(shown) >= 0)  # some may have been filtered
        # It opens on the comparison in which most genes change, or else the most cells.
        found = [sum((gene[3] or 1) < LEVEL for gene in row["genes"]) for row in rows]
        compared = [len(row["genes"]) > 0 for row in rows]
        first = np.lexsort(np.array([table["control_share"], compared, found]))
        super().__init__(
            scene, data, shown, Comparisons(scene, ["label"]), comparison=int(first[-1])
        )

    @traitlets.validate("comparison")
    def _valid_comparison(self, proposal: Any) -> int:
        if not 0 <= proposal.value < (rows := len(self._effect.abundance)):
            raise InputError(f"comparison is a row of abundance, from 0 to {rows - 1}.")
        return proposal.value

    def _cells(self) -> pl.DataFrame:
        return self._effect.cells

    def _views(self) -> dict[str, View]:
        effect = self._effect
        row = effect.abundance.row(self.comparison, named=True)
        chosen = {key: row[key] for key in self._keys}
        return {
            "abundance": View(lambda: charts.abundance(effect), lambda: effect.abundance),
            "shares": View(lambda: charts.shares(effect), lambda: effect.shares),
            "volcano": View(
                lambda: charts.volcano(effect, **chosen), lambda: effect.genes.filter(**chosen)
            ),
            "embedding": embedding_view(
                effect.result,
                lambda: self._with_colour(effect.cells),
                self._colouring,
                self._method,
            ),
        }

    def _colouring(self) -> Any:
        if self.colour in self._scene.own:
            return pd.Series(self._scene.values(self.colour).to_list(), dtype=object)
        return super()._colouring()


def _points(effect: "Effect", keys: list[str]) -> pl.DataFrame:
    """The genes to draw. There are none where the values cannot be compared."""
    genes = pl.DataFrame(
        schema=dict.fromkeys(("label", "condition", "time", "gene", "change"), str) | {"rank": int}
    )
    with suppress(InputError):
        tested = pl.col("p").is_not_null()
        any_tested = tested.any().over(keys)
        parts = [(effect.genes.filter(tested), True), (effect.genes.filter(~any_tested), False)]
        genes = pl.concat(charts.volcano_points(effect, *part) for part in parts)
        most = min(_POINTS // max(genes["panel"].n_unique(), 1), _MOST_POINTS)
        genes = charts.distinct_spots(genes, most)
    return genes


def _rounded(points: pl.DataFrame) -> pl.DataFrame:
    numbers = pl.col("log2_ratio", "height", "q").round_sig_figs(4)
    return points.drop_nulls(["log2_ratio", "height"]).select("gene", numbers)
