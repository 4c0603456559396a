"""The chart of cells along a pseudotime."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import altair as alt
import polars as pl

from cellstory.views.charts.figure import INK, RULE, Figure, figure
from cellstory.views.charts.parts import POINTS, base, dot_style, plane_axes, records, thinned

if TYPE_CHECKING:
    from cellstory.trajectory.pseudotime import Pseudotime


def pseudotime(order: "Pseudotime", genes: Sequence[str] | None = None) -> Figure:
    """The cells of one type along their pseudotime, and the genes that follow it.

    These are Figures 5D and 5E of SuperCT. Where the direction is a guess, the chart says so.

    Parameters
    ----------
    order
        A result of `cs.pseudotime`.
    genes
        The genes to draw; by default the six with the best evidence.

    Returns
    -------
    The diffusion map, beside a panel for each gene.

    Examples
    --------
    >>> import cellstory as cs
    >>> order = cs.pseudotime(cs.datasets.simulate(leaves=1, times=3, cells=40, genes=200))
    >>> cs.plot.pseudotime(order).description
    'Pseudotime of all types'
    """
    axis = "pseudotime" if order.directed else "order (direction unknown)"
    cells, note = thinned(
        order.cells.with_row_index("row").with_columns(all=0), ["all"], POINTS // 6
    )
    trends = order.trends(genes).filter(
        pl.int_range(pl.len()).over("gene").is_in(cells["row"].implode())
    )
    shade = alt.Color("pseudotime:Q", title=axis, scale=alt.Scale(scheme="viridis", domain=[0, 1]))
    path = (
        base(cells.select("x", "y", "pseudotime"))
        .mark_circle(**dot_style(len(cells), 280))
        .encode(shade, **plane_axes("diffusion"))
        .properties(width=280, height=280, view=alt.ViewBackground(stroke=RULE))
    )
    along = alt.Chart().encode(
        alt.X("pseudotime:Q", title=axis, axis=alt.Axis(tickCount=2)),
        alt.Y("value:Q", title=None, axis=alt.Axis(tickCount=3, labelFlush=True)),
    )
    panels = (
        alt.layer(
            along.mark_circle(**dot_style(len(cells), 120, 0.6)).encode(shade),
            along.transform_calculate(step="min(floor(datum.pseudotime * 10), 9)")
            .transform_aggregate(
                pseudotime="mean(pseudotime)", value="mean(value)", groupby=["step"]
            )
            .mark_line(color=INK, interpolate="monotone"),
        )
        .properties(width=150, height=112)
        .facet(
            alt.Facet(
                "gene:N", sort=trends["gene"].unique(maintain_order=True).to_list(), title=None
            ),
            data=records(trends.select("gene", "pseudotime", "value")),
            columns=3,
        )
        .resolve_scale(y="independent")
    )
    return figure(
        alt.hconcat(path, panels, spacing=30),
        f"Pseudotime of {order.label}",
        "" if order.directed else "The direction is a guess: the order may run backwards.",
        "Genes are log-normalised; the line joins the means of ten equal steps.",
        note,
    )
