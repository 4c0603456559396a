"""Where clusters and a classifier disagree, which is where new findings start (Xie et al. 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl
from scipy import sparse

from cellstory._utils.errors import InputError, checked_seed, preview
from cellstory.classifier.evaluation.findings import findings
from cellstory.classifier.evaluation.metrics import Classification
from cellstory.data.columns import by_size, one_or_many, text_of
from cellstory.data.expression import Expression
from cellstory.data.labelling import Labelling, labels_of
from cellstory.data.reduction.embedding import components
from cellstory.data.reduction.graph import leiden, neighbour_graph


@dataclass(frozen=True, eq=False, repr=False)
class Disagreements(Labelling):
    """Clusters beside a model's calls. As a labelling, it gives each cell its cluster.

    Attributes
    ----------
    cells
        `cell` and `cluster`, in the input's order.
    clusters
        `cluster`, `cells`, its commonest `label` and that label's `share`; the largest first.
    findings
        `kind` ("split type", "unknown cluster" or "unexpected type"), `label`, `clusters`, `cells`,
        the `genes` that mark those cells, and a `sentence`.
    narrative
        Every finding, in plain sentences.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.pbmc()
    >>> model = cs.train(cells[cells.obs["cell_type"] != "CD19+ B"], label="cell_type")
    >>> found = model.predict(cells).disagreements("cell_type").findings
    >>> found.filter(kind="unknown cluster")["clusters"].to_list()
    ['CD19+ B']
    """

    label_column: ClassVar[str] = "cluster"

    cells: pl.DataFrame
    clusters: pl.DataFrame
    findings: pl.DataFrame
    source: Expression

    def __repr__(self) -> str:
        return f"Disagreements: {self.narrative}"

    @property
    def label_order(self) -> tuple[str, ...]:
        """The clusters, largest first."""
        return tuple(self.clusters["cluster"])

    @property
    def narrative(self) -> str:
        """Every finding, in plain sentences."""
        agreed = f"The calls and the clusters ({len(self.clusters)}) tell the same story."
        return " ".join(self.findings["sentence"]) or agreed

    def _method(self) -> str:
        return (
            "The calls were compared with clusters of the same cells, to find types that span "
            "separate clusters, clusters called unknown, and types out of place (Xie et al. 2019)."
        )


def disagreements(
    calls: Classification,
    clusters: Any = None,
    *,
    expected: Sequence[str] | None = None,
    resolution: float = 1.0,
    seed: int = 0,
) -> Disagreements:
    """Find one type in several clusters, clusters called unknown, and types that make no sense.

    `clusters` is an obs column, another result or a label per cell; by default Leiden's, at
    `resolution`. Leiden cuts even a uniform population into pieces, so its clusters of one type
    count as one where they run into each other. Clusters that are given are taken at their word.

    `expected` lists the types that belong in the tissue; any other is reported. Without it, a type
    is reported when most cells that resemble it were rejected, or its cells lie scattered among
    other types.
    """
    seed = checked_seed(seed)
    if expected is not None:
        expected, tree = list(map(text_of, one_or_many(expected))), calls.hierarchy
        above = [name for kind in expected for name in tree.path(kind)[:-1]]
        expected = list(dict.fromkeys([*expected, *tree.under(expected, calls._catalogue), *above]))
    # A tissue may well hold some types that the model lacks.
    if expected and set(expected).isdisjoint(calls.types):
        raise InputError(
            f"The model has no type {preview(expected)}. It has {preview(calls.types, 40)}."
        )
    if not resolution > 0:
        raise InputError(f"resolution must be above 0, not {resolution!r}.")
    source = calls.source
    given = None if clusters is None else labels_of(clusters, source.obs)
    graph = neighbour_graph(components(source, seed=seed))
    if (membership := given) is None:
        membership = pl.Series(by_size(leiden(graph, resolution, seed)) + 1).cast(pl.String)
    cells = calls.cells.select(
        "cell", pl.col("label", "nearest").cast(pl.String), cluster=membership
    )
    table = _summary(cells)
    links = sparse.csr_array(graph.get_adjacency_sparse("weight"))

    found = findings(source, cells, table, links, expected, join_touching=given is None)
    return Disagreements(cells.select("cell", "cluster"), table, found, source)


def _summary(cells: pl.DataFrame) -> pl.DataFrame:
    return (
        cells.drop_nulls("cluster")
        .group_by("cluster", "label")
        .len()
        .sort("len", "label", descending=[True, False])
        .group_by("cluster")
        .agg(
            cells=pl.col("len").sum().cast(pl.Int64),
            label=pl.col("label").first(),
            share=pl.col("len").first() / pl.col("len").sum(),
        )
        .sort(-pl.col("cells"), pl.col("cluster").str.len_chars(), "cluster")
    )
