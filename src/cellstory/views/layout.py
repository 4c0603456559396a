"""What charts and widgets lay out alike. Heights run from 0 (top) to 1."""

from collections import defaultdict
from typing import TYPE_CHECKING

import polars as pl

from cellstory.comparison import Change
from cellstory.data.palette import NO_LABEL
from cellstory.data.reduction.embedding import title

if TYPE_CHECKING:
    from cellstory.lineage.trace.tree import Tree


def axis_titles(method: str) -> tuple[str, str]:
    """The names of an embedding's two axes."""
    name = title(method)
    return f"{name} 1", f"{name} 2"


def tree_layout(tree: "Tree") -> pl.DataFrame:
    """`state`, `time`, `cells`, `column` and `y`: a row per ending, parents centred on children.

    A state with several parents stands with its heaviest, so that those edges never cross.
    """
    heaviest = tree.edges.sort("weight", maintain_order=True)
    parent_of = dict(zip(heaviest["child"], heaviest["parent"], strict=True))
    children = defaultdict(list)
    for state in tree.states["state"]:
        children[parent_of.get(state)].append(state)

    places: dict[str, float] = {}
    endings: list[str] = []

    def place(state: str) -> float:
        below = [place(child) for child in children[state]]
        if not below:
            endings.append(state)
        places[state] = (below[0] + below[-1]) / 2 if below else len(endings) - 0.5
        return places[state]

    for root in children[None]:
        place(root)
    return tree.states.select("state", "time", "cells").with_columns(
        column=pl.Series([tree.times.index(time) for time in tree.states["time"]]),
        y=pl.Series([places[state] / len(endings) for state in tree.states["state"]]),
    )


def sankey_layout(
    change: Change, unchanged: bool = True, gap: float = 0.02
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Nodes (`stage`, `label`, `cells`, `new`, `top`, `bottom`) and links between them.

    A link (`step`, `before`, `after`, `cells`, `start`, `end`, `width`) leaves with its upper edge
    at `start` and arrives at `end`. Nodes stand `gap` apart, or as near that as leaves them room.
    """
    flows = change.steps
    if not unchanged:
        flows = flows.filter(pl.col("before") != pl.col("after"))
    nodes = _ordered_nodes(change, flows)

    columns = nodes.group_by("stage").agg(pl.col("cells").sum(), count=pl.len())
    sizes = list(zip(columns["cells"], columns["count"], strict=True))
    gap = min(gap, 0.7 / max((count for _, count in sizes), default=1))
    unit = min(((1 - gap * (count - 1)) / cells for cells, count in sizes), default=0.0)
    extent = pl.col("cells") * unit + gap
    bottom = extent.cum_sum() - gap + (1 + gap - extent.sum()) / 2
    nodes = nodes.with_columns(bottom=bottom.over("stage")).with_columns(
        top=pl.col("bottom") - pl.col("cells") * unit
    )

    above = pl.col("width").cum_sum() - pl.col("width")
    links = (
        flows.join(nodes.select(step="stage", before="label", start="top"), on=["step", "before"])
        .join(
            nodes.select(step=pl.col("stage") - 1, after="label", end="top"), on=["step", "after"]
        )
        .with_columns(width=pl.col("cells") * unit)
        .sort("step", "start", "end")
        .with_columns(
            start=pl.col("start") + above.over("step", "before"),
            end=pl.col("end") + above.over("step", "after"),
        )
    )
    return nodes, links


def _ordered_nodes(change: Change, flows: pl.DataFrame) -> pl.DataFrame:
    """Each stage's labels, ordered by where their cells come from, which spares most crossings."""
    rows = []
    ranks: dict[str, int] = {}
    for stage, order in enumerate(change.orders):
        arriving: dict[str, int] = defaultdict(int)
        leaving: dict[str, int] = defaultdict(int)
        origin: dict[str, float] = defaultdict(float)
        for step, before, after, cells in flows["step", "before", "after", "cells"].iter_rows():
            if step == stage:
                leaving[before] += cells
            elif step == stage - 1:
                arriving[after] += cells
                origin[after] += ranks[before] * cells
        labels = [label for label in order if arriving[label] or leaving[label]]
        labels.sort(
            key=lambda name: origin[name] / arriving[name] if arriving[name] else len(ranks)
        )
        ranks = {label: rank for rank, label in enumerate(labels)}
        # Between unrelated labellings, as of lineages and types, every label would be new.
        new = change.new[stage] if set(order) & set(change.orders[stage - 1]) - {NO_LABEL} else ()
        rows += [
            (stage, label, max(arriving[label], leaving[label]), label in new) for label in labels
        ]
    schema = {"stage": pl.Int64, "label": pl.String, "cells": pl.Int64, "new": pl.Boolean}
    return pl.DataFrame(rows, schema=schema, orient="row")
