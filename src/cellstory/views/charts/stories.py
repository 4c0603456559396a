"""Charts of one story: its counts, its next split, its projection and its audit."""

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from cellstory.data.palette import colour, colours
from cellstory.lineage.common.findings import SUSPECT_AUROC
from cellstory.views.charts.figure import FAINT, INK, RULE, Figure, figure
from cellstory.views.charts.parts import (
    POINTS,
    bare,
    base,
    coloured,
    dot_style,
    phrased,
    phrases,
    plane_axes,
    records,
    thinned,
    time_axis,
    timeless,
)

if TYPE_CHECKING:
    from cellstory.lineage.discover.story import Story
    from cellstory.lineage.trace.tree import Tree

_SPLITS = 30  # rows of the audit


def counts(story: "Story") -> Figure:
    """The cells of each lineage at each time point (a row of the paper's Table 2).

    Parameters
    ----------
    story
        A story, such as `found.best`.

    Returns
    -------
    Figure
        A circle for each count, whose area is the lineage's share of its time point.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=60, genes=100)
    >>> found = cs.discover(cells, time="time", k=[2, 3], resamples=0)
    >>> cs.plot.counts(found.best).save("counts.svg")
    """
    time = story.course.time
    table = (
        phrased(story.counts, time)
        .filter(pl.col("cells") > 0)
        .with_columns(share=pl.col("cells") / pl.col("cells").sum().over("time"))
    )
    step = 84 if len(time) <= 12 else 50
    lineages = alt.Scale(domain=list(story.label_order))
    cells = base(table).encode(
        time_axis(time, step), alt.Y("lineage:N", scale=lineages, title=None, axis=bare())
    )
    shade = coloured("lineage", story.colours)
    chart = alt.layer(
        cells.mark_line(strokeWidth=1.5, opacity=0.5).encode(shade),
        cells.mark_circle(opacity=1).encode(
            shade,
            alt.Size("share:Q", scale=alt.Scale(domain=[0, 1], range=[10, 1100]), legend=None),
        ),
        cells.mark_text(dy=25).encode(alt.Text("cells:Q", format=",d")),
    ).properties(width=step * len(time), height=58 * len(story.label_order))
    return figure(
        chart, "Cells of each lineage", "A circle's area is the lineage's share of its time point."
    )


def split(story: "Story", method: str = "pca") -> Figure:
    """Which of the reference's clusters divides next (the paper's Figure 4).

    Parameters
    ----------
    story
        A story, such as `found.best`.
    method
        "pca" or "tsne".

    Returns
    -------
    Figure
        The reference's cells at k and at k + 1, on the same plane.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=60, genes=100)
    >>> found = cs.discover(cells, time="time", k=[2, 3], resamples=0)
    >>> cs.plot.split(found.story(reference=2, k=2)).save("split.svg")
    """
    time = story.course.time
    names, palette = _parts(story)
    parts = story.parts.replace_strict(names, default=None)
    cells = story.discovery.embedding(method).with_columns(now=story.labels, next=parts)
    cells, note = thinned(cells.drop_nulls(), ["now", "next"], POINTS // 2)
    panels = [
        base(cells.select("x", "y", lineage=column))
        .mark_circle(**dot_style(len(cells), 260))
        .encode(coloured("lineage", shades, "cluster"), **plane_axes(method))
        .properties(
            width=260,
            height=260,
            view=alt.ViewBackground(stroke=RULE),
            title=alt.Title(f"k = {story.k + more}", fontSize=12, anchor="middle", offset=4),
        )
        for column, shades, more in (("now", story.colours, 0), ("next", palette, 1))
    ]
    return figure(
        alt.hconcat(*panels).resolve_scale(color="independent"),
        f"Which cluster of {time.phrase(time.index(story.reference))} splits next",
        note,
    )


def projection(story: "Story", times: Sequence[Any] | None = None) -> Figure:
    """Time points on the reference's principal plane (the paper's Figure 5B).

    Parameters
    ----------
    story
        A story, such as `found.best`.
    times
        The time points to draw. By default all.

    Returns
    -------
    Figure
        A panel per time point, coloured by lineage, over the reference's cells in grey.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=60, genes=100)
    >>> found = cs.discover(cells, time="time", k=[2, 3], resamples=0)
    >>> cs.plot.projection(found.best, times=[0, 2]).save("projection.svg")
    """
    time = story.course.time
    names = phrases(time)
    home = names[time.index(story.reference)]
    shown = names if times is None else [names[time.index(value)] for value in times]
    cells = phrased(story.discovery.projection(story.reference), time)
    cells = cells.select("time", "x", "y", lineage=story.labels).drop_nulls()
    front, note = thinned(
        cells.filter(pl.col("time").is_in(shown)), ["time", "lineage"], POINTS // 2
    )
    behind, _ = thinned(cells.filter(time=home), ["lineage"], POINTS // 2 // len(shown))
    copies = [behind.with_columns(time=pl.lit(name), behind=True) for name in shown if name != home]
    side = 180 if len(shown) > 3 else 260
    style = dot_style(len(front) / len(shown), side)
    points = alt.Chart().encode(**plane_axes("pca"))
    layers = alt.layer(
        points.transform_filter(alt.datum.behind).mark_circle(color=RULE, **style),
        points.transform_filter(~alt.datum.behind)
        .mark_circle(**style)
        .encode(coloured("lineage", story.colours, "lineage")),
    ).properties(width=side, height=side, view=alt.ViewBackground(stroke=RULE))
    data = records(pl.concat([*copies, front.with_columns(behind=False)]))
    return figure(
        layers.facet(alt.Facet("time:N", sort=shown, title=None), data=data, columns=5, spacing=8),
        f"Each time point on the plane of {home}",
        f"Grey: the cells of {home}.",
        note,
    )


def audit(result: "Story | Tree", including: Sequence[str] = ()) -> Figure:
    """How well each technical variable alone predicts each split.

    Parameters
    ----------
    result
        A story or a tree.
    including
        More columns of `obs` that might explain a split, such as a batch.

    Returns
    -------
    Figure
        The AUROC of each variable, for at most the 30 most suspect splits.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=60, genes=100)
    >>> tree = cs.trace(cells, time="time")
    >>> cs.plot.audit(tree).save("audit.svg")
    """
    course = result.course
    splits = phrased(result.audit.including(*including).splits, course.time).select(
        "auroc",
        doubted=pl.col("verdict").is_in(["disappears", "confounded"]),
        split=pl.format("{}: {} against {}", "time", timeless("first"), timeless("second")),
        variable=pl.col("variable").str.replace_all("_", " "),
    )
    worst = splits.group_by("split", maintain_order=True).agg(pl.col("auroc").max())
    shown = splits.filter(
        pl.col("split").is_in(worst.top_k(_SPLITS, by="auroc")["split"].implode())
    )
    variables = colours(shown["variable"])
    x = alt.X(
        "auroc:Q",
        title="how well it predicts the split (AUROC)",
        scale=alt.Scale(domain=[0.5, 1], clamp=True, padding=8, nice=False),
        axis=alt.Axis(tickCount=5),
    )
    rows = alt.Scale(domain=shown["split"].unique(maintain_order=True).to_list())
    y = alt.Y("split:N", scale=rows, title=None, axis=bare(alt.Axis(grid=True)))
    chart = alt.layer(
        base(pl.DataFrame({"auroc": [SUSPECT_AUROC]}))
        .mark_rule(color=FAINT, strokeDash=[4, 3])
        .encode(x),
        base(shown.filter("doubted")).mark_point(size=260, color=INK, strokeWidth=1.5).encode(x, y),
        base(shown)
        .mark_point(filled=True, size=70, opacity=0.9)
        .encode(
            x,
            y,
            coloured("variable", variables, "variable"),
            alt.Shape("variable:N", scale=alt.Scale(domain=list(variables))),
        ),
    ).properties(width=380, height=20 * max(min(len(worst), _SPLITS), 2))
    return figure(
        chart,
        "Could something technical explain a split?",
        "At 0.5 a variable says nothing about the split; at 1 it predicts it fully."
        if len(worst)
        else "There is no split to audit.",
        "Right of the dashed line, the split is sought again among cells matched for the variable."
        if (shown["auroc"] >= SUSPECT_AUROC).any()
        else "",
        "Ringed: it then disappears, or too few cells match to tell."
        if shown["doubted"].any()
        else "",
        f"The {_SPLITS} most suspect of {len(worst):,} splits." if len(worst) > _SPLITS else "",
    )


def _parts(story: "Story") -> tuple[dict[str, str], dict[str, str]]:
    """Names and colours of the clusters at k + 1, after the lineage that each mostly was."""
    origins = story.split().sort("cells", descending=True, maintain_order=True)
    origins = origins.unique("part", maintain_order=True)
    fresh = (colour(index) for index in count(story.k))
    names, palette = {}, {}
    for lineage, own in story.colours.items():
        parts = origins.filter(lineage=lineage)["part"]
        for number, part in enumerate(parts, 1):
            names[part] = f"{lineage}, part {number}" if len(parts) > 1 else lineage
            palette[names[part]] = own if number == 1 else next(fresh)
    return names, palette
