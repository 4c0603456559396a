"""Charts of cell types: their fractions, their confusion and their genes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from cellstory.data.palette import NO_LABEL
from cellstory.views.charts.figure import Figure, figure
from cellstory.views.charts.parts import bare, base, coloured, not_drawn, shaded_table

if TYPE_CHECKING:
    from cellstory.classifier.calls import Calls
    from cellstory.classifier.model import Model


def fractions(calls: "Calls", largest: int | None = None) -> Figure:
    """The share of the cells that got each label (Figures 3D to 3F of SuperCT).

    Parameters
    ----------
    calls
        The result of `model.predict`.
    largest
        Draw only so many of the commonest labels, and count the rest. By default all.

    Returns
    -------
    Figure
        A bar per label, the commonest first.

    Examples
    --------
    >>> import cellstory as cs
    >>> blood = cs.datasets.pbmc()
    >>> calls = cs.train(blood[::2], label="cell_type").predict(blood[1::2])
    >>> cs.plot.fractions(calls).save("fractions.svg")
    """
    table = calls.fractions.filter(pl.col("cells") > 0).sort(
        "cells", descending=True, maintain_order=True
    )
    rest = table.slice(largest) if largest else table.clear()
    table = table.head(largest or len(table))
    texts = [
        f"{share:.1%} ({cells:,})" if share >= 0.001 else f"under 0.1% ({cells:,})"
        for cells, share in table["cells", "fraction"].iter_rows()
    ]
    bars = base(table.with_columns(text=pl.Series(texts))).encode(
        alt.X("fraction:Q", title="share of cells", axis=alt.Axis(format="%", tickCount=3)),
        alt.Y("label:N", sort=None, title=None, axis=bare()),
    )
    chart = alt.layer(
        bars.mark_bar(size=14).encode(coloured("label", calls.colours)),
        bars.mark_text(align="left", dx=5).encode(text="text:N"),
    ).properties(width=260, height=alt.Step(20))
    return figure(chart, "Cells of each type", not_drawn(rest["cells"].to_list()))


def confusion(calls: "Calls", truth: Any, mapping: Mapping[str, Any] | None = None) -> Figure:
    """Cells by their given label and by their call.

    Parameters
    ----------
    calls
        The result of `model.predict`.
    truth, mapping
        The given labels, and their translation into the model's types, as `Calls.confusion` takes
        them.

    Returns
    -------
    Figure
        A row per given label, and a last one for the cells that have none.

    Examples
    --------
    >>> import cellstory as cs
    >>> blood = cs.datasets.pbmc()
    >>> calls = cs.train(blood[::2], label="cell_type").predict(blood[1::2])
    >>> cs.plot.confusion(calls, "cell_type").save("confusion.svg")
    """
    table = calls.agreement(truth, mapping).confusion.filter(pl.col("cells") > 0)
    held = set(table["label"])
    called = [label for label in calls.label_order if label in held]
    # Rows follow their commonest call, which brings agreement onto the diagonal under any names.
    commonest = table.sort("cells", "label").group_by("truth").agg(pl.col("label").last())
    rows = sorted(
        commonest.iter_rows(), key=lambda row: (row[0] == NO_LABEL, called.index(row[1]), row[0])
    )
    table = table.with_columns(
        value=100 * pl.col("cells") / pl.col("cells").sum().over("truth"),
        text=pl.col("cells").cast(pl.String),
    )
    x = alt.X(
        "label:N",
        title="called",
        scale=alt.Scale(domain=called),
        axis=bare(alt.Axis(labelAngle=-45, grid=True, zindex=0)),
    )
    y = alt.Y(
        "truth:N",
        title=truth if isinstance(truth, str) else "given",
        scale=alt.Scale(domain=[name for name, _ in rows]),
        axis=bare(alt.Axis(grid=True, zindex=0)),
    )
    width = max(24, 6 + 6 * max(map(len, table["text"]), default=0))
    chart = shaded_table(table, x, y, ["% of the", "row's cells"], 100, font=10)
    return figure(chart.properties(width=alt.Step(width), height=alt.Step(22)), "Labels and calls")


def signatures(model: "Model", n: int = 10) -> Figure:
    """The genes whose presence says most about each type of a model.

    Parameters
    ----------
    model
        A trained model.
    n
        The genes of each type.

    Returns
    -------
    Figure
        A row of genes per type, shaded by the information that each gives.

    Examples
    --------
    >>> import cellstory as cs
    >>> model = cs.train(cs.datasets.pbmc(), label="cell_type")
    >>> cs.plot.signatures(model, n=5).save("signatures.svg")
    """
    table = model.signatures(n=n).select(
        "type", text="gene", value="gain", rank=pl.int_range(1, pl.len() + 1).over("type")
    )
    x = alt.X("rank:O", axis=bare(alt.Axis(orient="top", labelAngle=0)))
    y = alt.Y("type:N", sort=None, title=None, axis=bare())
    width = 10 + 7 * max(map(len, table["text"]), default=0)
    chart = shaded_table(
        table, x, y, ["information", "(bits)"], max(table["value"], default=0), font=10
    )
    return figure(
        chart.properties(width=alt.Step(width), height=alt.Step(22)),
        "Signature genes of each type",
        "Ranked by the information that a gene's presence gives about the type.",
    )
