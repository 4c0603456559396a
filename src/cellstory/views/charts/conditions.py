"""Charts of what differs between conditions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory.conditions.narrative import LEVEL, strength
from cellstory.data.columns import one_or_many
from cellstory.data.markers import moments
from cellstory.views.charts.dots import dot_plot
from cellstory.views.charts.figure import BLUE, INK, RULE, SLATE, Figure, figure
from cellstory.views.charts.parts import POINTS, bare, coloured, phrased, phrases, records

if TYPE_CHECKING:
    from cellstory.conditions.effect import Effect

_DIRECTIONS = {"rises": "#d55e00", "falls": BLUE, "": SLATE}
_KINDS = {True: "part of the reference", False: "not part of it"}
_PANELS = 12  # of a volcano
_NAMED = 6  # genes in a panel
_GENES = 30  # in a dot plot that chooses its own


def shares(effect: "Effect") -> Figure:
    """Each label's share of each sample, by condition; for a story or tree, over time.

    Parameters
    ----------
    effect
        The result of `differential`.

    Returns
    -------
    Figure
        A panel per label, a dot per sample, and the mean of each condition.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate_treatment(donors=2, cells=100)
    >>> calls = cs.train(cells, label="cell_type").predict(cells)
    >>> cs.plot.shares(cs.differential(calls, "group", "donor")).save("shares.svg")
    """
    table, conditions, time = effect.shares, list(effect.conditions), effect.time
    colour = coloured("condition", effect.condition_colours, effect.parameters["condition"])
    axis = alt.Axis(format="~%", tickCount=3, grid=True)
    y = alt.Y("share:Q", title=None, axis=axis)
    mean = alt.Y("mean(share):Q", title=None)
    # Samples lie side by side in the order of their names, so that equal shares hide none.
    rank = pl.col("sample").rank("dense").over("condition", *(["time"] if time else []))
    table = table.with_columns(aside=(rank - 0.5) / rank.max() - 0.5)
    if time is None:
        marks = alt.Chart().encode(
            alt.X("condition:N", scale=alt.Scale(domain=conditions), axis=None), color=colour
        )
        aside = alt.XOffset("aside:Q", scale=alt.Scale(domain=[-0.9, 0.9]))
        layers = [
            marks.mark_tick(size=26, thickness=2, opacity=1).encode(mean),
            marks.mark_circle(size=36, opacity=0.8).encode(y, aside),
        ]
        width = max(100, 36 * len(conditions))
    else:
        table = phrased(table, time)
        x = alt.X("time:N", scale=alt.Scale(domain=phrases(time)), title=None)
        marks = alt.Chart().encode(x, alt.XOffset("condition:N", sort=conditions), color=colour)
        layers = [marks.mark_line().encode(mean), marks.mark_circle(size=24).encode(y)]
        width = max(120, min(12 * len(conditions) * len(time), 700))
    held = set(table["label"])
    labels = [label for label in effect.colours if label in held]
    width = max(width, 7 * max(map(len, labels)) - 40)
    chart = (
        alt.layer(*layers, data=records(table))
        .properties(width=width, height=100)
        .facet(alt.Facet("label:N", sort=labels, title=None), columns=max(760 // (width + 55), 1))
        .resolve_scale(y="independent")
        .resolve_axis(x="independent")
    )
    return figure(
        chart,
        "Share of each sample's cells",
        "A dot is a sample, and a line the mean. When one label falls, the others' shares rise.",
    )


def abundance(effect: "Effect") -> Figure:
    """The change of each label's abundance, with its interval.

    Parameters
    ----------
    effect
        The result of `differential`.

    Returns
    -------
    Figure
        A row per label and time point, and a panel per condition. Findings are coloured.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate_treatment(donors=2, cells=100)
    >>> calls = cs.train(cells, label="cell_type").predict(cells)
    >>> cs.plot.abundance(cs.differential(calls, "group", "donor")).save("abundance.svg")
    """
    table = _panelled(effect, effect.abundance, "label").with_columns(
        change=_direction(), zero=0, kind=pl.col("reference").replace_strict(_KINDS)
    )
    rows = table.sort(pl.col("label").cast(pl.Enum(list(effect.colours))), maintain_order=True)
    y = alt.Y("panel:N", sort=rows["panel"].unique(maintain_order=True).to_list(), title=None)
    marks = alt.Chart().encode(y.axis(bare()), coloured("change", _DIRECTIONS))
    x = alt.X("log2_ratio:Q", title=f"log2 ratio to {effect.control}", axis=alt.Axis(tickCount=6))
    kinds = alt.Scale(domain=list(_KINDS.values()), range=["circle", "diamond"])
    legend = alt.Legend(title=None, orient="bottom", symbolFillColor=SLATE)
    chart = (
        alt.layer(
            alt.Chart().mark_rule(color=RULE).encode(x="zero:Q"),
            marks.mark_rule(strokeWidth=2).encode(alt.X("low:Q"), alt.X2("high:Q")),
            marks.mark_point(size=60, filled=True, opacity=1).encode(
                x, alt.Shape("kind:N", scale=kinds, legend=legend)
            ),
            data=records(table),
        )
        .properties(width=300 if len(effect.conditions) == 2 else 190, height=alt.Step(18))
        .facet(alt.Facet("condition:N", sort=list(effect.conditions), title=None), columns=3)
    )
    return figure(
        chart,
        "Change of abundance, against the labels that hold steady",
        f"Lines are 95% intervals. Coloured: q < {LEVEL}."
        if effect.replicated
        else "There are no replicates, so there are no intervals or tests.",
    )


def volcano(
    effect: "Effect",
    label: str | Sequence[str] | None = None,
    condition: str | None = None,
    time: Any = None,
) -> Figure:
    """Each gene's change against its p-value or, without replicates, against its level.

    Parameters
    ----------
    effect
        The result of `differential`.
    label, condition, time
        Which comparisons to draw. By default, the twelve in which most genes change.

    Returns
    -------
    Figure
        A panel per comparison. Findings are coloured, and the clearest are named.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate_treatment(donors=1, cells=200)
    >>> effect = cs.differential(cs.train(cells, label="cell_type").predict(cells), "group")
    >>> cs.plot.volcano(effect, "CD14+ Monocyte").save("volcano.svg")
    """
    table = _chosen(effect, label, condition, time)
    tested = table["p"].is_not_null().any()
    table = volcano_points(effect, table.filter(pl.col("p").is_not_null() | (not tested)), tested)
    sizes = table.group_by("panel", maintain_order=True).agg(
        found=(pl.col("change") != "").sum(), size=pl.len()
    )
    panels = sizes.sort("found", "size", descending=True, maintain_order=True)["panel"]
    shown = panels.head(_PANELS).to_list()
    table = distinct_spots(table.filter(pl.col("panel").is_in(shown)), POINTS // len(shown))
    notable = pl.when((pl.col("change") != "") | (not tested)).then(_names(table))
    table = table.with_columns(name=notable).reverse()

    marks = alt.Chart().encode(
        alt.X("log2_ratio:Q", title=f"log2 ratio to {effect.control}", axis=alt.Axis(tickCount=5)),
        alt.Y("height:Q", title="-log10 p" if tested else "log10 mean", axis=alt.Axis(tickCount=4)),
    )
    chart = (
        alt.layer(
            marks.mark_circle(size=12, opacity=0.8).encode(coloured("change", _DIRECTIONS)),
            marks.mark_text(dy=-7, fontSize=10, fontStyle="italic", color=INK)
            .encode(text="name:N")
            .transform_filter("datum.name != null"),
            data=records(table["panel", "log2_ratio", "height", "change", "name"]),
        )
        .properties(width=(210, 360)[len(shown) == 1], height=(160, 280)[len(shown) == 1])
        .facet(alt.Facet("panel:N", sort=shown, title=None), columns=3)
    )
    return figure(
        chart,
        "Change of each gene",
        f"Coloured: q < {LEVEL}." if tested else "There are no replicates, so nothing is tested.",
        f"These are {len(shown)} of {len(panels)} comparisons." * (len(panels) > len(shown)),
    )


def changed_genes(effect: "Effect", genes: str | Sequence[str] | None = None) -> Figure:
    """A dot plot of genes in each label, split by condition.

    Parameters
    ----------
    effect
        The result of `differential`.
    genes
        The genes to show. By default, those that change most clearly.

    Returns
    -------
    Figure
        A row per label and condition, with its number of cells. A dot's area is the share of them
        that have the gene, and its shade their mean.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate_treatment(donors=1, cells=200)
    >>> effect = cs.differential(cs.train(cells, label="cell_type").predict(cells), "group")
    >>> cs.plot.changed_genes(effect, ["LY6E", "CD79A"]).save("genes.svg")
    """
    cells = effect.cells.select(
        pl.col("label").cast(pl.Enum(list(effect.colours))),
        pl.col("condition").cast(pl.Enum(effect.conditions)),
    )
    cells = cells.with_columns(pl.all().to_physical().cast(int).name.suffix("_code"))
    pair = pl.col("label_code") * len(effect.conditions) + pl.col("condition_code")
    cells = cells.with_columns(code=(pair.rank("dense").cast(int) - 1).fill_null(-1))
    rows = cells.drop_nulls().unique("code").sort("code")
    names = [f"{label}, {condition}" for label, condition in rows["label", "condition"].iter_rows()]
    summed = moments(effect.source, cells["code"].to_numpy(), len(names))
    shown = leading_genes(effect, _GENES) if genes is None else one_or_many(genes)
    unsure = genes is None and not (effect.genes["q"] < LEVEL).any()
    return figure(
        dot_plot(effect.source, summed, names, shown),
        "Genes by label and condition",
        "In brackets, the number of cells, pooled over samples.",
        f"No gene has q < {LEVEL}; these differ most clearly." * unsure,
    )


def volcano_points(effect: "Effect", genes: pl.DataFrame, tested: bool) -> pl.DataFrame:
    """Rows of `effect.genes` with `panel`, `height`, `change` and `rank`, the clearest first."""
    height = -pl.col("p").clip(1e-300).log10() if tested else pl.col("mean").log10()
    rank = strength(tested).rank("ordinal", descending=True).over("panel")
    table = _panelled(effect, genes, *["label", "condition"][: len(effect.conditions) - 1])
    table = table.with_columns(height=height, change=_direction(), rank=rank)
    return table.sort("rank", maintain_order=True)


def distinct_spots(points: pl.DataFrame, most: int) -> pl.DataFrame:
    """Of genes that fall on one spot, the clearest: about `most` for each panel."""
    steps = 2 * np.sqrt(most)
    spots = [
        (pl.col(name) / pl.col(name).abs().max().over("panel") * steps).round()
        for name in ("log2_ratio", "height")
    ]
    first = pl.struct("panel", "change", *spots).is_first_distinct()
    return points.filter(first | (pl.col("rank") <= _GENES))


def leading_genes(effect: "Effect", count: int) -> list[str]:
    """The genes that change most clearly: findings first, and of each label in turn."""
    table = effect.genes
    table = table.with_columns(strength=strength(table["p"].is_not_null().any()))
    rank = pl.col("strength").rank("ordinal", descending=True).over("label", "condition")
    found = table.filter(pl.col("q") < LEVEL)
    order = (found if len(found) else table.drop_nulls("strength")).sort(rank, -pl.col("strength"))
    return order["gene"].unique(maintain_order=True).head(count).to_list()


def _direction() -> pl.Expr:
    word = pl.when(pl.col("log2_ratio") > 0).then(pl.lit("rises")).otherwise(pl.lit("falls"))
    return pl.when(pl.col("q") < LEVEL).then(word).otherwise(pl.lit(""))


def _panelled(effect: "Effect", table: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """With the column `panel`, which names these keys and the time point."""
    if effect.time is not None:
        table, keys = phrased(table, effect.time), (*keys, "time")
    return table.with_columns(panel=pl.concat_str(keys, separator=", "))


def _chosen(effect: "Effect", label: Any, condition: str | None, time: Any) -> pl.DataFrame:
    table = effect.genes
    if time is not None and effect.time is None:
        raise InputError("Time points were not compared one by one, so leave out time=.")
    if time is not None and effect.time is not None:
        time = [effect.time.values[effect.time.index(time)]]
    texts = [[str(name) for name in one_or_many(given)] for given in (label, condition)]
    for name, wanted in zip(("label", "condition", "time"), (*texts, time), strict=True):
        held = table[name].unique(maintain_order=True).to_list() if wanted else []
        if absent := [value for value in wanted or () if value not in held]:
            raise InputError(f"No genes of {preview(absent)} were compared: {preview(held, 30)}.")
        table = table.filter(pl.col(name).is_in(wanted)) if wanted else table
    if table.is_empty():
        raise InputError(effect.gene_narrative)
    return table


def _names(table: pl.DataFrame) -> pl.Series:
    """The names of each panel's clearest genes, less those that would be written over another."""
    across, up = (np.ptp(table[name].to_numpy()) or 1 for name in ("log2_ratio", "height"))
    placed: dict[str, list[tuple[float, float]]] = {}
    names: list[str | None] = []
    for panel, gene, x, y, rank in table["panel", "gene", "log2_ratio", "height", "rank"].rows():
        own = placed.setdefault(panel, [])
        free = rank <= 2 * _NAMED and len(own) < _NAMED
        free = free and all(abs(x - a) > across / 4 or abs(y - b) > up / 14 for a, b in own)
        own += [(x, y)] * free
        names.append(gene if free else None)
    return pl.Series(names, dtype=pl.String)
