"""Dot plots of genes in groups of cells, and in a selection."""

from collections.abc import Sequence
from dataclasses import replace

import altair as alt
import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory.data.columns import codes_of, one_or_many
from cellstory.data.expression import Expression
from cellstory.data.genes.familiar import is_familiar
from cellstory.data.labelling import Labelling
from cellstory.data.markers import FEWEST, Moments, moments, named, shares_title, unit
from cellstory.data.time import when
from cellstory.lineage.discover.story import Story
from cellstory.lineage.trace.tree import Tree
from cellstory.views.charts.figure import BLUE, FAINT, RULE, SHADES, SLATE, Figure, figure
from cellstory.views.charts.parts import bare, base, coloured, not_drawn

# Shared among the groups: the markers that are always shown, and those searched for familiar names.
_LEADING = 60
_SEARCHED = 200


def markers(
    result: Labelling,
    genes: Sequence[str] | None = None,
    *,
    by: str | None = None,
    largest: int | None = None,
) -> Figure:
    """A dot plot of genes in each group of cells.

    A story's markers are found and shown at its reference, where time cannot pass for lineage. A
    tree's are those of its branchings.

    Parameters
    ----------
    result
        A story, a tree or a model's calls.
    genes
        The genes to show. By default each group's markers.
    by
        For a tree, "lineage" gives a row for each lineage in place of each state.
    largest
        Draw only so many of the largest groups, and count the rest. By default all.

    Returns
    -------
    Figure
        A row per group, with its number of cells. A dot's area is the share of them that have the
        gene, and its shade their mean.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=60, genes=100)
    >>> tree = cs.trace(cells, time="time")
    >>> cs.plot.markers(tree).save("markers.svg")
    """
    labels, groups, where = _groups(result, by, own=genes is None)
    source = result.source
    summed = moments(source, codes_of(labels, groups), len(groups))
    ranked = np.argsort(-summed.sizes, kind="stable")
    shown = np.sort(ranked[: largest or None])
    if genes is None:
        genes = _chosen(result, summed, shown.tolist())
    rest = not_drawn(summed.sizes[ranked[len(shown) :]].tolist())
    summed = replace(summed, sizes=summed.sizes[shown], sums=summed.sums[shown])
    genes = one_or_many(genes)
    few = (summed.sizes < FEWEST).any()
    return figure(
        dot_plot(source, summed, [groups[at] for at in shown], genes),
        f"Genes of each {by or result.label_column.replace('label', 'type')}{where}",
        "In brackets, the number of cells." + f" Fewer than {FEWEST} have no markers." * bool(few)
        if genes
        else "No gene sets a group apart.",
        rest,
    )


def dot_plot(source: Expression, summed: Moments, groups: list[str], genes: list[str]) -> alt.Chart:
    """The dots of these genes in the groups that were summed."""
    genes = list(dict.fromkeys(genes))
    places = source.genes.find(genes)
    if (places < 0).any():
        raise InputError(f"The data has no gene {preview(np.array(genes)[places < 0])}.")
    means, _, shares = (summed.sums[:, :, places] / summed.sizes[:, None, None]).swapaxes(0, 1)
    rows = [f"{name} ({size:,})" for name, size in zip(groups, summed.sizes, strict=True)]
    table = pl.DataFrame(
        {
            "group": np.repeat(rows, len(genes)),
            "gene": pl.Series(genes * len(groups), dtype=pl.String),
            "mean": means.ravel(),
            "share": 100 * shares.ravel(),
        }
    )
    step = int(np.clip(900 // max(len(genes), 1), 13, 20))
    return (
        base(table)
        .mark_circle(opacity=1, stroke=SLATE, strokeWidth=0.5)
        .encode(
            alt.X("gene:N", sort=None, title=None, axis=bare(alt.Axis(labelFontStyle="italic"))),
            alt.Y("group:N", sort=None, title=None, axis=bare()),
            alt.Color(
                "mean:Q",
                scale=alt.Scale(range=SHADES),
                legend=alt.Legend(
                    title=f"mean {unit(source)}", orient="bottom", gradientLength=110
                ),
            ),
            alt.Size(
                "share:Q",
                scale=alt.Scale(domain=[0, 100], range=[0, (step - 1) ** 2]),
                legend=alt.Legend(
                    title=f"% of cells in which it is {shares_title(source)}",
                    orient="bottom",
                    values=[25, 50, 100],
                    symbolFillColor=RULE,
                ),
            ),
        )
        .properties(width=alt.Step(step), height=alt.Step(20))
    )


def selection_genes(markers: pl.DataFrame, against: str, shares: str) -> Figure:
    """For each marker, the share of the selected cells that have it, and of the others."""
    table = markers.select("gene", selected="share_in", others="share_out")
    gene = alt.Y("gene:N", sort=None, title=None, axis=bare(alt.Axis(labelFontStyle="italic")))
    share = alt.X(
        "value:Q",
        scale=alt.Scale(domain=[0, 1]),
        axis=alt.Axis(format="%", tickCount=2, title=f"cells in which it is {shares}"),
    )
    dots = base(table.unpivot(index="gene")).encode(share, gene)
    chart = alt.layer(
        dots.mark_line(color=RULE, strokeWidth=3).encode(detail="gene:N"),
        dots.mark_circle(size=80, opacity=1).encode(
            coloured("variable", {"selected": BLUE, "others": FAINT}, "cells")
        ),
    )
    return figure(chart.properties(width=260), "Genes of the selection", f"Against {against}.")


def _chosen(result: Labelling, summed: Moments, shown: list[int]) -> list[str]:
    """Each group's first markers, and those among its next that a biologist will look for."""
    groups = max(int((summed.sizes[shown] >= FEWEST).sum()), 1)
    leading, searched = np.clip([_LEADING // groups, _SEARCHED // groups], 2, [8, 10]).tolist()
    if isinstance(result, Tree):
        tops = result.markers(searched).partition_by("state")
    else:
        everyone = set(range(len(summed.sizes)))
        tops = [
            named(summed.markers([group], sorted(everyone - {group}), searched), result.source)
            for group in shown
        ]
    return [
        gene
        for top in tops
        for rank, (gene, known) in enumerate(
            zip(top["gene"], is_familiar(top["gene"]), strict=True)
        )
        if rank < leading or known
    ]


def _groups(result: Labelling, by: str | None, own: bool) -> tuple[pl.Series, list[str], str]:
    """Each cell's row or null, the rows that have cells, and words for which cells those are."""
    labels, order, where = result.labels, result.label_order, ""
    if by == "lineage" and isinstance(result, Tree):
        labels, order = (
            result.cells["lineage"],
            tuple(result.states["lineage"].unique(maintain_order=True)),
        )
    elif by not in (None, result.label_column):
        raise InputError(f'by is {by!r}. A tree takes "lineage" or "state", other results nothing.')
    if own and isinstance(result, Story):
        time = result.course.time
        index = time.index(result.reference)
        labels = labels.clone().scatter(np.flatnonzero(time.codes != index), None)
        where = f" {when(time, index)}"
    held = set(labels.unique())
    return labels, [name for name in order if name in held], where
