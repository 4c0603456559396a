"""What the kernel of the browser benchmark draws."""

from typing import Any

import altair as alt
import anndata
import polars as pl

import cellstory as cs
from benchmarks.tasks import DATA

_PANEL = 120  # pixels, about those of the explorer's panels


def discovery(size: str) -> Any:
    """The human embryo, or a simulated course. Resamples would change nothing that is drawn."""
    if size == "paper":
        cells = anndata.read_h5ad(DATA / "time/petropoulos2016.h5ad")
        return cs.discover(cells, time="day", sample="embryo", recipe="paper")
    times, each = {"large": (5, 10_000), "huge": (12, 41_667)}[size]
    cells = cs.datasets.simulate(leaves=4, times=times, cells=each, genes=300, depth=500)
    return cs.discover(cells, time="time", sample="sample", resamples=0)


def matrix(found: Any, reference: Any, k: int) -> alt.FacetChart:
    """The story matrix as one would write it in Altair, with every point."""
    plane = found.embedding().select("time", pl.col("x", "y").cast(pl.Float64).round(2))
    points = pl.concat(
        plane.with_columns(reference=pl.lit(row), lineage=found.story(row, k).labels)
        for row in found.times
    )
    marked = alt.when(alt.datum.reference == reference).then(alt.value(0.9))
    place = {"axis": None, "scale": alt.Scale(zero=False)}
    return (
        alt.Chart({"values": points.to_dicts()})
        .mark_circle(size=12)
        .encode(
            alt.X("x:Q", **place),
            alt.Y("y:Q", **place),
            color="lineage:N",
            opacity=marked.otherwise(alt.value(0.5)),
        )
        .properties(width=_PANEL, height=_PANEL)
        .facet(row="reference:N", column="time:N")
    )


def jupyter_chart(found: Any) -> alt.JupyterChart:
    """On canvas, which is Vega's quicker renderer."""
    alt.JupyterChart.enable_offline()
    chart = matrix(found, found.times[0], 2)
    return alt.JupyterChart(chart, embed_options={"renderer": "canvas"})
