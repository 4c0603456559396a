"""The expression of a time point's cells, outliers first."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from cellstory.data.palette import colour
from cellstory.views.charts.figure import INK, TINT, Figure, figure
from cellstory.views.charts.parts import at, base, coloured, thinned

if TYPE_CHECKING:
    from cellstory.lineage.discover.story import Story

_WIDTH = 720
_ROW = 12
_CELLS = 240  # so that each stays three pixels wide
_DIVERGING = ["#2166ac", "#92c5de", TINT, "#f4a582", "#b2182b"]


def outlier_heatmap(story: "Story", time: Any = None, n: int = 40) -> Figure:
    """The genes that set a time point's minority apart, in its cells (the paper's Figure 5A).

    Parameters
    ----------
    story
        A story, such as `found.best`.
    time
        The time point. By default the first at which a lineage is a minority, or else the
        reference.
    n
        The number of genes.

    Returns
    -------
    Figure
        A column per cell, at most 240, with the smallest lineage at the left.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=60, genes=100)
    >>> found = cs.discover(cells, time="time", k=[2, 3], resamples=0)
    >>> cs.plot.outlier_heatmap(found.best, n=10).save("outliers.png")
    """
    course = story.course
    if time is None:
        time = story.reference if story.outlier_time is None else story.outlier_time
    index = course.time.index(time)
    rows = course.rows[index]
    samples = [""] if course.shown_samples is None else [*course.shown_samples.names, "none"]
    codes = np.zeros(len(rows), int) if course.samples is None else course.samples.codes[rows]
    cells = pl.DataFrame(
        {"row": rows, "lineage": story.labels[rows], "sample": np.array(samples)[codes]}
    ).with_columns(size=pl.len().over("lineage"))
    cells, note = thinned(cells, ["lineage"], _CELLS)
    step = _WIDTH / len(cells)
    cells = cells.sort("size", "lineage", "sample", "row").with_columns(
        x=pl.int_range(pl.len()) * step, x2=(pl.int_range(pl.len()) + 1) * step + 0.4
    )

    genes = story.contrast(time, n=n)["gene"].to_list()
    values = story.source.values(genes, cells["row"].to_numpy())
    spread = values.std(axis=0)
    scores = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
    names = pl.DataFrame(
        {"gene": genes, "y": np.arange(len(genes)) * _ROW}, {"gene": str, "y": int}
    )
    tiles = (
        cells.select("x", "x2")
        .join(names.select("y", y2=pl.col("y") + _ROW), how="cross", maintain_order="left_right")
        .with_columns(score=scores.ravel().round(2))
    )

    across = at("x"), alt.X2("x2:Q")
    bars = {"lineage": {name: story.colours[name] for name in sorted(set(cells["lineage"]))}}
    if course.samples is not None:
        bars["sample"] = {
            name: colour(story.k + at) for at, name in enumerate(sorted(set(cells["sample"])))
        }
    tops = {name: -(len(bars) - place) * (_ROW + 2) - 2 for place, name in enumerate(bars)}
    heads = pl.DataFrame({"text": list(tops), "y": list(tops.values())})
    borders = cells.filter(pl.col("lineage") != pl.col("lineage").shift()).select("x")
    label: dict[str, Any] = {"align": "right", "x": -5, "dy": _ROW / 2, "fontSize": 10}
    chart = alt.layer(
        base(tiles)
        .mark_rect()
        .encode(
            *across,
            at("y", alt.Y),
            alt.Y2("y2:Q"),
            alt.Color(
                "score:Q",
                scale=alt.Scale(
                    domain=[-2.5, 2.5], range=_DIVERGING, clamp=True, interpolate="lab"
                ),
                legend=alt.Legend(title=["expression", "(z-score)"], gradientLength=110),
            ),
        ),
        *(
            base(cells.select("x", "x2", name))
            .mark_rect(y=tops[name], y2=tops[name] + _ROW)
            .encode(*across, coloured(name, palette, name if len(palette) <= 20 else None))
            for name, palette in bars.items()
        ),
        base(borders).mark_rule(color=INK, y=0, y2=len(genes) * _ROW).encode(at("x")),
        base(names).mark_text(fontStyle="italic", **label).encode(at("y", alt.Y), text="gene:N"),
        base(heads).mark_text(fontWeight="bold", **label).encode(at("y", alt.Y), text="text:N"),
    )
    sizes = cells.unique("lineage", maintain_order=True)["lineage", "size"].iter_rows()
    return figure(
        chart.resolve_scale(color="independent").properties(width=_WIDTH, height=len(genes) * _ROW),
        f"The cells of {course.time.phrase(index)}, gene by gene",
        "A column per cell. From the left: "
        + ", ".join(f"{size:,} of {lineage}" for lineage, size in sizes)
        + ".",
        note if genes else "With one lineage there, no gene sets any cells apart.",
    )
