"""Every reference's story on every time point's plane."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from cellstory.lineage.common.lettering import matched_colours
from cellstory.views.charts.figure import FAINT, INK, PAPER, RULE, TINT, Figure, figure
from cellstory.views.charts.parts import (
    at,
    base,
    dot_style,
    phrases,
    text_width,
    thinned,
    time_heads,
)
from cellstory.views.layout import axis_titles

if TYPE_CHECKING:
    from cellstory.lineage.discover.story import Discovery, Story

_GAP = 6
MATRIX_POINTS = 25_000


def story_matrix(
    found: "Discovery", k: int | None = None, method: str = "pca", reference: Any = None
) -> Figure:
    """The story that each reference tells at each time point (the paper's Figure 3).

    A lineage has the colour of the marked row's lineage with which it shares most cells, so stories
    that agree look alike.

    Parameters
    ----------
    found
        The result of `discover`.
    k
        Each row shows its reference's candidate nearest to this k. By default its best.
    method
        "pca" or "tsne".
    reference
        The row to mark. By default that of the best story.

    Returns
    -------
    Figure
        A row per reference and a column per time point, the diagonal shaded.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=60, genes=100)
    >>> found = cs.discover(cells, time="time", k=[2, 3], resamples=0)
    >>> cs.plot.story_matrix(found, k=2).save("matrix.png")
    """
    time = found.course.time
    stories = _stories(found, k)
    marked = time.index(found.best.reference if reference is None else reference)
    side = int(np.clip(900 // len(time), 48, 150))
    step = side + _GAP

    def within(axis: str) -> pl.Expr:
        low, high = pl.col(axis).min().over("column"), pl.col(axis).max().over("column")
        return (((pl.col(axis) - low) / (high - low)).fill_nan(0.5) * 0.9 + 0.05) * side

    # Positions are in pixels of one view, which draws many times faster than a facet of views.
    plane = found.embedding(method).with_columns(column=time.codes)
    plane = plane.select("column", x=pl.col("column") * step + within("x"), y=side - within("y"))
    dots, keys, panels, note = [], [], [], ""
    for row, (index, story) in enumerate(stories.items()):
        colours = matched_colours(story, stories.get(marked, found.best))
        cells = plane.with_columns(lineage=story.labels).drop_nulls()
        cells, note = thinned(cells, ["column", "lineage"], MATRIX_POINTS // len(stories))
        dots.append(
            cells.select(
                pl.col("x").round(1),
                (pl.col("y") + row * step).round(1),
                colour=pl.col("lineage").replace_strict(colours),
            )
        )
        keys += _key(colours, len(time) * step + 6, row * step, side)
        panels += [
            (column * step, row * step, TINT if column == index else PAPER, index == marked)
            for column in range(len(time))
        ]

    names = phrases(time)
    frames = pl.DataFrame(panels, schema=["x", "y", "colour", "marked"], orient="row")
    frames = frames.with_columns(x2=pl.col("x") + side, y2=pl.col("y") + side)
    sides = pl.DataFrame(
        {
            "text": [[names[i], f"k = {s.k}", f"ARS {s.ars:z.2f}"] for i, s in stories.items()],
            "x": -10,
            "y": np.arange(len(stories)) * step + side / 2 - 14,
            "marked": [index == marked for index in stories],
        }
    )
    place = at("x"), at("y", alt.Y)
    corner = alt.X2("x2:Q"), alt.Y2("y2:Q")
    colour = alt.Color("colour:N", scale=None)
    points = pl.concat(dots)
    key = base(pl.DataFrame(keys)).encode(*place)
    chart = alt.layer(
        base(frames).mark_rect(stroke=RULE).encode(*place, *corner, colour),
        base(frames.filter("marked"))
        .mark_rect(filled=False, stroke=INK, strokeWidth=1.5)
        .encode(*place, *corner),
        base(points)
        .mark_circle(**dot_style(len(points) / len(frames), side))
        .encode(*place, colour),
        time_heads(time, step, side / 2),
        *(
            base(sides.filter(marked=chosen))
            .mark_text(
                align="right",
                fontSize=12,
                lineHeight=15,
                color=INK if chosen else FAINT,
                fontWeight=700 if chosen else 400,
            )
            .encode(*place, text="text:N")
            for chosen in (True, False)
        ),
        key.mark_circle(size=60, opacity=1).encode(colour),
        key.mark_text(align="left", dx=8).encode(text="text:N"),
    ).properties(width=len(time) * step, height=len(stories) * step)
    return figure(
        chart,
        "The story that each reference tells",
        f"Each time point on its own {' and '.join(axis_titles(method))}. "
        "Shaded: the clusters of the reference, by which the rest of its row is classified.",
        "A colour follows the same cells from row to row; a letter belongs to its row.",
        note and f"In each row, {note}",
    )


def _stories(found: "Discovery", k: int | None) -> dict[int, "Story"]:
    ranking = found.ranking
    if k is not None:
        ranking = ranking.sort((pl.col("k").cast(pl.Int64) - k).abs(), maintain_order=True)
    chosen = ranking.unique("reference", keep="first", maintain_order=True)
    stories = {
        found.course.time.index(reference): found.story(reference, count)
        for reference, count in chosen["reference", "k"].iter_rows()
    }
    return dict(sorted(stories.items()))


def _key(colours: dict[str, str], left: float, top: float, side: int) -> list[dict[str, Any]]:
    """A row's own legend: the same letter is another lineage under another reference."""
    lines = side // 14
    width = 16 + text_width(max(map(len, colours)))
    return [
        {
            "text": name,
            "colour": colour,
            "x": left + place // lines * width,
            "y": top + 8 + place % lines * 14,
        }
        for place, (name, colour) in enumerate(colours.items())
    ]
