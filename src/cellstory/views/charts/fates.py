"""Charts of a tree's fates, of the genes that foretell them, and of genes over time."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from cellstory._utils.errors import InputError
from cellstory._utils.text import counted
from cellstory.data.columns import text_of
from cellstory.data.markers import unit
from cellstory.views.charts.figure import FAINT, INK, SLATE, Figure, figure
from cellstory.views.charts.parts import at, bare, base, coloured, phrased, phrases, records

if TYPE_CHECKING:
    from cellstory.lineage.trace.tree import Tree

_WIDTH = 600
_COLUMNS = 200  # of a time point
_GAP = 4  # pixels between states
_LEVEL = 0.05


def fates(tree: "Tree") -> Figure:
    """Each cell's probability of each final lineage, in a row for each time point.

    Parameters
    ----------
    tree
        A result of `cs.trace`.

    Returns
    -------
    A block for each state, in which a cell is a column that is divided among its fates. Beyond
    200 cells a time point, a column is the mean of cells with like fates.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
    >>> cs.plot.fates(cs.trace(cells, time="time", resamples=2)).description
    'Where the cells are bound'
    """
    names, colours = tree.fates.columns[1:], tree.lineage_colours
    values, topology = tree.fates.drop("cell").to_numpy(), tree.topology
    times = phrases(tree.course.time)
    step = float(np.clip(480 / len(times), 30, 64))
    bars, heads = [], []
    for time in range(len(times)):
        states, left = np.flatnonzero(topology.times == time), 0.0
        shares = topology.sizes[states] / topology.sizes[states].sum()
        for state, share in zip(states, shares, strict=True):
            width = share * max(_WIDTH - _GAP * (len(states) - 1), _WIDTH / 2)
            own = _columns(values[tree.codes == state], max(round(share * _COLUMNS), 1))
            column, fate = np.nonzero(own > 0.002)
            tops = time * step + 14 + (step - 20) * own.cumsum(axis=1)[column, fate]
            bar = {
                "x": left + column * width / len(own),
                "x2": left + width,  # the next column covers the rest, which leaves no seams
                "y": tops - (step - 20) * own[column, fate],
                "y2": tops,
                "fate": np.array(names)[fate],
            }
            bars.append(pl.DataFrame(bar))
            name = tree.lineage_names[topology.lineages[state]]
            if 6.5 * len(name) <= width + _GAP:
                heads.append({"x": left, "y": time * step + 7, "text": name})
            left += width + _GAP
    rows = {"x": -10, "y": step * np.arange(len(times)) + step / 2 + 4, "text": times}
    x, y = at("x"), at("y", alt.Y)
    legend = coloured("fate", {name: colours[name] for name in names}, "final lineage")
    chart = alt.layer(
        base(pl.concat(bars)).mark_rect().encode(x, y, legend, x2="x2:Q", y2="y2:Q"),
        base(pl.DataFrame(heads)).mark_text(align="left", color=FAINT).encode(x, y, text="text:N"),
        base(pl.DataFrame(rows))
        .mark_text(align="right", fontSize=12, fontWeight="bold")
        .encode(x, y, text="text:N"),
    ).properties(width=_WIDTH, height=step * len(times))
    return figure(
        chart,
        "Where the cells are bound",
        "A block is a state. A column is a cell, or a few alike, divided among its fates.",
    )


def drivers(tree: "Tree", lineage: str, time: Any = None, n: int = 12) -> Figure:
    """The genes that foretell a fate among its progenitors, and those that foretell the others.

    Parameters
    ----------
    tree
        A result of `cs.trace`.
    lineage, time
        As for `tree.drivers`.
    n
        How many genes to draw in each direction.

    Returns
    -------
    A mark for each gene at its effect size, filled where q is at most 0.05.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
    >>> cs.plot.drivers(cs.trace(cells, time="time", resamples=2), "B").description
    'Genes that foretell B'
    """
    if not (isinstance(n, int | np.integer) and n > 0):
        raise InputError(f"n is {n!r}; give a whole number of genes, such as 12.")
    lineage, score = text_of(lineage), pl.col("score")
    table = phrased(tree.drivers(lineage, time), tree.course.time)
    passing = table.filter(pl.col("q") <= _LEVEL).height
    shown = pl.concat([table.filter(score > 0).head(n), table.filter(score < 0).tail(n)]).select(
        "gene",
        "log2_ratio",
        colour=pl.when(score > 0)
        .then(pl.lit(tree.lineage_colours[lineage]))
        .otherwise(pl.lit(SLATE)),
        filled=(pl.col("q") <= _LEVEL).cast(pl.Float64),
    )
    measure = "difference" if tree.source.state == "scaled" else "log2 ratio"
    genes = base(shown).encode(
        alt.X("log2_ratio:Q", title=f"{measure}: cells that lean to {lineage} against the rest"),
        alt.Y("gene:N", sort=None, title=None, axis=bare()),
        alt.Stroke("colour:N", scale=None),
    )
    chart = alt.layer(
        genes.mark_rule(opacity=0.5).encode(x2=alt.datum(0)),
        genes.mark_point(size=70, opacity=1).encode(
            alt.Fill("colour:N", scale=None), alt.FillOpacity("filled:Q", scale=None)
        ),
        base(pl.DataFrame({"x": [0]})).mark_rule(color=INK).encode(x="x:Q"),
    ).properties(width=360, height=16 * max(len(shown), 2))
    return figure(
        chart,
        f"Genes that foretell {lineage}",
        f"Among its progenitors at {table['time'][0]}, the strongest evidence at top and bottom."
        if len(table)
        else "No gene could be tested.",
        f"Filled: q is at most {_LEVEL}, as for {passing:,} of {counted(len(table), 'gene')}.",
    )


def trends(tree: "Tree", genes: str | Iterable[str]) -> Figure:
    """Genes over time in each lineage, with lines that follow the edges of the tree.

    Parameters
    ----------
    tree
        A result of `cs.trace`.
    genes
        One gene or several.

    Returns
    -------
    A panel for each gene, with the means and 95% bands of `tree.trends`.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
    >>> cs.plot.trends(cs.trace(cells, time="time", resamples=2), ["gene0"]).description
    'Genes along the lineages'
    """
    time, topology = tree.course.time, tree.topology
    count, scaled = len(topology.times), tree.source.state == "scaled"
    table = phrased(tree.trends(genes), time).with_columns(
        state=pl.int_range(pl.len()) % count,
        low=pl.col("low") if scaled else pl.col("low").clip(0),
    )
    # A line has the colour of its child. Each state is a line too, of one point.
    pairs = [(edge.parent, edge.child) for edge in topology.edges]
    pairs += [(state, state) for state in range(count)]
    ends = pl.DataFrame(
        [
            (line, state, tree.lineage_names[topology.lineages[child]], parent == child)
            for line, (parent, child) in enumerate(pairs)
            for state in dict.fromkeys((parent, child))
        ],
        ["line", "state", "lineage", "own"],
        orient="row",
    )
    data = table.drop("lineage", "cells").join(ends, "state", maintain_order="left")
    width = int(np.clip(36 * len(time), 180, 420))
    shown = phrases(time)[:: -(-len(time) * 14 // width)]
    axis = alt.Axis(labelAngle=-40, values=shown)
    along = alt.Chart().encode(
        alt.X("time:N", scale=alt.Scale(domain=phrases(time), padding=0.3), title=None, axis=axis),
        coloured("lineage", tree.lineage_colours, "lineage"),
        detail="line:N",
    )
    mean, low = (
        alt.Y(f"{name}:Q", title=None, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=4))
        for name in ("mean", "low")
    )
    own = along.transform_filter("datum.own")
    names = table["gene"].unique(maintain_order=True).to_list()
    panels = alt.layer(
        along.mark_area(opacity=0.15).encode(low, y2="high:Q"),
        along.mark_line(strokeWidth=1.8).encode(mean),
        own.mark_rule(opacity=0.5).encode(low, y2="high:Q"),
        own.mark_circle(size=30, opacity=1).encode(mean),
    ).properties(width=width, height=130)
    chart = panels.facet(
        alt.Facet("gene:N", sort=names, title=None), data=records(data), columns=720 // width
    ).resolve_scale(x="independent", y="independent")
    return figure(chart, "Genes along the lineages", f"Mean {unit(tree.source)}, with 95% bands.")


def _columns(values: np.ndarray, most: int) -> np.ndarray:
    """At most `most` means of `values` (cells, fates), by likeliest fate and then in a gradient."""
    likeliest = values.argmax(axis=1)
    order = np.lexsort((values @ np.arange(values.shape[1]), likeliest))
    parts = np.array_split(values[order], min(most, len(values)))
    return np.array([part.mean(axis=0) for part in parts])
