"""The chart of cells on a plane."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import polars as pl

from cellstory.data.columns import column, measures, strings
from cellstory.data.labelling import Labelling, labels_of, rows_of
from cellstory.data.markers import unit
from cellstory.data.palette import label_colours
from cellstory.data.reduction.embedding import chosen, embed
from cellstory.views.charts.figure import RULE, Figure, figure
from cellstory.views.charts.parts import (
    base,
    coloured,
    dot_style,
    plane_axes,
    thinned,
)

_SIDE = 420


def embedding(calls: Labelling, colour: Any = "label", method: str | None = None) -> Figure:
    """The cells on a plane.

    Parameters
    ----------
    calls
        A model's calls, or any other result with a label per cell.
    colour
        A column of the result ("label", "confidence", "novelty"), a column of `obs`, a gene,
        a pandas series, or another labelling of the same cells.
    method
        "pca", "tsne" or a key of `obsm`. By default your own embedding if there is one, or t-SNE.

    Returns
    -------
    Figure
        A point per cell, at most 12,000.

    Examples
    --------
    >>> import cellstory as cs
    >>> blood = cs.datasets.pbmc()
    >>> calls = cs.train(blood[::2], label="cell_type").predict(blood[1::2])
    >>> cs.plot.embedding(calls, "CD3D", method="pca").save("CD3D.png")
    """
    cells, note = thinned(calls.labels.alias("label").to_frame().with_row_index("row"), ["label"])
    rows = cells["row"].to_numpy()
    title, values, palette = _colouring(calls, colour, rows)
    method = chosen(calls.source, method)
    x, y = embed(calls.source, method)[rows].T
    points = pl.DataFrame({"x": x, "y": y, "value": values}).drop_nans(["x", "y"])
    if values.dtype.is_numeric():
        points = points.sort("value")
        is_gene = isinstance(colour, str) and title not in [
            *calls.cells.columns,
            *calls.source.obs.columns,
        ]
        heading = [title, unit(calls.source)] if is_gene else title
        scale = alt.Scale(scheme="viridis")
        shade = alt.Color(
            "value:Q", scale=scale, legend=alt.Legend(title=heading, gradientLength=140)
        )
    else:
        held = set(values.drop_nulls())
        shade = coloured("value", {name: palette[name] for name in palette if name in held}, title)
    chart = (
        base(points.drop_nulls())
        .mark_circle(**dot_style(len(points), _SIDE))
        .encode(shade, **plane_axes(method))
        .properties(width=_SIDE, height=_SIDE, view=alt.ViewBackground(stroke=RULE))
    )
    return figure(chart, f"Cells by {title}", note)


def _colouring(
    calls: Labelling, colour: Any, rows: np.ndarray
) -> tuple[str, pl.Series, dict[str, str]]:
    """A name for the colouring, its value in each of these rows, and the colours of its labels."""
    source = calls.source
    if isinstance(colour, Labelling):
        return colour.label_column, labels_of(colour, source.obs)[rows], colour.colours
    if isinstance(colour, pd.Series) and (numbers := measures(colour)) is not None:
        named = colour.index.dtype.kind == "O"
        places = rows_of(source.cells, strings(colour.index))[rows] if named else rows
        return str(colour.name or "value"), pl.Series(numbers[places]), {}
    if not isinstance(colour, str):
        title, values = "label", labels_of(colour, source.obs)[rows]
    elif colour == "label" or colour in calls.cells.columns:
        title = calls.label_column if colour == "label" else colour
        values = calls.cells[title][rows]
    elif colour not in source.obs.columns and source.genes.find([colour])[0] >= 0:
        title, values = colour, pl.Series(source.values([colour], rows)[:, 0])
    else:
        given = column(source.obs, colour)
        numbers = measures(given)
        title, values = colour, (labels_of(given) if numbers is None else pl.Series(numbers))[rows]
    if values.dtype.is_numeric():
        return title, values, {}
    values = values.cast(pl.String)
    colours = label_colours(values.drop_nulls().unique(), calls.colours)
    # The result's own labels come first, in its order.
    return (
        title,
        values,
        {name: colours[name] for name in [*calls.label_order, *colours] if name in colours},
    )
