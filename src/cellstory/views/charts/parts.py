"""The pieces that several charts share."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
import polars.selectors as select

from cellstory._utils.text import counted
from cellstory.data.time import TimePoints
from cellstory.views.charts.figure import INK, PAPER, SHADES
from cellstory.views.layout import axis_titles
from cellstory.views.sampling import stratified_sample

POINTS = 12_000  # in one chart; more only hide each other


def records(table: pl.DataFrame) -> dict[str, Any]:
    """A table as inline data, to which Altair's limit of 5,000 rows does not apply.

    It is one JSON text, since Altair would copy, compare and validate a list row by row.
    """
    short = select.float().cast(pl.Float64).round_sig_figs(5).fill_nan(None)
    return {"values": table.with_columns(short).write_json(), "format": {"type": "json"}}


def base(table: pl.DataFrame) -> alt.Chart:
    """A chart of a table, as yet without marks."""
    return alt.Chart(records(table))


def phrases(time: TimePoints) -> list[str]:
    """The time points as a reader would name them, in order."""
    return [time.phrase(index) for index in range(len(time))]


def phrased(table: pl.DataFrame, time: TimePoints, column: str = "time") -> pl.DataFrame:
    """The table with phrases in place of the time values of a column."""
    named = pl.col(column).replace_strict(list(time.values), phrases(time), default=None)
    return table.with_columns(named)


def timeless(column: str) -> pl.Expr:
    """A state's name less the phrase in the column `time`, for where the chart says that anyway."""
    pieces = pl.col(column).str.split(pl.col("time") + " ")
    return pieces.list.join("")


def time_axis(time: TimePoints, step: float) -> alt.X:
    """Time points along the top, slanted where they would touch."""
    axis = alt.Axis(orient="top", labelAngle=-40 if _crowded(time, step) else 0, labelFontSize=12)
    return alt.X("time:N", scale=alt.Scale(domain=phrases(time)), title=None, axis=bare(axis))


def time_heads(time: TimePoints, step: float, first: float) -> alt.Chart:
    """Time points above columns that stand `step` pixels apart, from `first` on."""
    heads = pl.DataFrame({"text": phrases(time), "x": first + step * np.arange(len(time))})
    slant: dict[str, Any] = {"angle": 320, "align": "left"} if _crowded(time, step) else {}
    marks = base(heads).mark_text(y=-10, fontSize=12, fontWeight="bold", **slant)
    return marks.encode(at("x"), text="text:N")


def text_width(characters: int) -> int:
    """Room for a label, in pixels. None is cut short, or different ones could read alike."""
    return 7 * characters + 6


def _crowded(time: TimePoints, step: float) -> bool:
    return text_width(max(map(len, phrases(time)))) > step


def bare(axis: alt.Axis | None = None) -> alt.Axis:
    """An axis of labels alone."""
    return alt.Axis(**(axis.to_dict() if axis else {}), domain=False, ticks=False, labelPadding=6)


def coloured(field: str, colours: Mapping[str, str], title: str | None = None) -> alt.Color:
    """Colour by label. There is a legend if it has a title."""
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    legend = alt.Legend(title=title, columns=1 + len(colours) // 27, symbolSize=80)
    return alt.Color(f"{field}:N", scale=scale, legend=legend if title else None)


def thinned(cells: pl.DataFrame, by: Sequence[str], most: int = POINTS) -> tuple[pl.DataFrame, str]:
    """At most `most` rows, rare groups whole and last, and a sentence if any were left out."""
    strata = cells.select(pl.struct(by).rank("dense")).to_series().to_numpy().astype(np.int64)
    rows = stratified_sample(strata, most)
    note = f"{len(rows):,} of {len(cells):,} cells are drawn; rare groups are kept whole."
    kept = cells[rows[np.argsort(-np.bincount(strata)[strata[rows]], kind="stable")]]
    return kept, note if len(rows) < len(cells) else ""


def not_drawn(sizes: Sequence[int]) -> str:
    """A sentence on the groups, of these sizes, that a chart leaves out."""
    if not len(sizes):
        return ""
    return f"Not drawn: {counted(len(sizes), 'smaller group')}, with {counted(sum(sizes), 'cell')}."


def dot_style(points: float, side: float, opacity: float = 0.85) -> dict[str, Any]:
    """The settings of circles at which `points` of them leave a square panel readable."""
    area = float(np.clip(0.22 * side**2 / max(points, 1), 4, 30))
    # With `opacity` each dot is drawn on a layer of its own, and with `aria` it gets a sentence.
    return {"size": area, "fillOpacity": opacity, "opacity": 1, "aria": False}


def plane_axes(method: str) -> dict[str, Any]:
    """The two axes of an embedding, whose units mean nothing."""
    across, up = axis_titles(method)
    scale = alt.Scale(zero=False, nice=False, padding=8)
    axis = alt.Axis(labels=False, ticks=False, domain=False)
    return {
        "x": alt.X("x:Q", title=across, scale=scale, axis=axis),
        "y": alt.Y("y:Q", title=up, scale=scale, axis=axis),
    }


def shaded_table(
    table: pl.DataFrame, x: alt.X, y: alt.Y, title: str | list[str], top: float, font: int = 11
) -> alt.LayerChart | alt.FacetChart:
    """A grid with the column `text` written on shades of the column `value`, from 0 to `top`."""
    top = top if top > 0 else 1
    scale = alt.Scale(domain=[0, top], range=SHADES, clamp=True)
    ink = pl.when(pl.col("value") > 0.55 * top).then(pl.lit(PAPER)).otherwise(pl.lit(INK))
    grid = base(table.with_columns(ink=ink)).encode(x, y)
    return alt.layer(
        grid.mark_rect(stroke=PAPER, strokeWidth=1.5).encode(
            alt.Fill("value:Q", scale=scale, legend=alt.Legend(title=title, gradientLength=100))
        ),
        grid.mark_text(fontSize=font).encode(alt.Color("ink:N", scale=None), text="text:N"),
    )


def decimals(values: pl.Series, digits: int) -> pl.Series:
    """Numbers as text with a fixed number of decimals."""
    return pl.Series(["" if v is None else f"{v:z.{digits}f}" for v in values], dtype=pl.String)


def at(column: str, channel: Any = alt.X) -> Any:
    """A position given in pixels."""
    return channel(f"{column}:Q", scale=None, axis=None)
