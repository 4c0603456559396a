"""Where clusters and a classifier disagree, which is where new findings start (Xie et al. 2019)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from scipy import sparse

from cellstory.data import markers
from cellstory.data.embedding import components
from cellstory.data.expression import Expression
from cellstory.data.graph import leiden, neighbour_graph
from cellstory.data.labelling import Labelling, labels_of
from cellstory.data.palette import UNKNOWN
from cellstory.errors import InputError, examples

SPLIT, FOREIGN, UNEXPECTED = "split type", "unknown cluster", "unexpected type"

_FEWEST_CELLS = 5  # the paper's figures leave out smaller types too
# Two clusters are one population where the smaller has this share of its links with the other.
_TOUCHING = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Disagreements(Labelling):
    """Clusters beside a model's calls. As a labelling, it gives each cell its cluster.

    `cells` has `cell` and `cluster`. `clusters` has `cluster`, `cells`, its commonest `label` and
    that label's `share`. `findings` has `kind` ("split type", "unknown cluster" or "unexpected
    type"), `label`, `clusters`, `cells`, the `genes` that mark those cells, and a `sentence`.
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


def disagreements(
    calls: Any,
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
    if isinstance(expected, str):
        expected = [expected]
    # A tissue may well hold some types that the model lacks.
    if expected and set(expected).isdisjoint(calls.types):
        raise InputError(
            f"The model has no type {examples(expected)}. It has {examples(calls.types, 40)}."
        )
    if not resolution > 0:
        raise InputError(f"resolution must be above 0, not {resolution!r}.")
    source = calls.source
    given = None if clusters is None else labels_of(clusters, source.obs)
    graph = neighbour_graph(components(source, seed=seed))
    membership = _numbered(leiden(graph, resolution, seed)) if given is None else given
    cells = calls.cells.select(
        "cell", pl.col("label", "nearest").cast(pl.String), cluster=membership
    )
    table = _summary(cells)
    links = sparse.csr_array(graph.get_adjacency_sparse("weight"))

    found = [
        *_split_types(cells, table, links if given is None else None),
        *_unknown_clusters(cells, table),
        *_unexpected_types(cells, links, expected),
    ]
    schema = dict.fromkeys(("kind", "label", "clusters"), pl.String)
    findings = pl.DataFrame(
        [finding.row(cells, source) for finding in found],
        schema=schema | {"cells": pl.Int64, "genes": pl.String, "sentence": pl.String},
        orient="row",
    )
    return Disagreements(cells.select("cell", "cluster"), table, findings, source)


@dataclass(frozen=True)
class _Finding:
    """The cells `inside` stand out from those `outside`; both are masks."""

    kind: str
    label: str
    inside: np.ndarray
    outside: np.ndarray
    sentence: str

    def row(self, cells: pl.DataFrame, source: Expression) -> tuple[Any, ...]:
        codes = np.select([self.inside, self.outside], [0, 1], -1)
        best = markers.named(markers.moments(source, codes, 2).markers([0], [1], 5), source)
        genes = ", ".join(best["gene"])
        sentence = f"{self.sentence} Marked by {genes}." if genes else self.sentence
        clusters = examples(_commonest(cells["cluster"].filter(self.inside)))
        return self.kind, self.label, clusters, int(self.inside.sum()), genes, sentence


def _numbered(codes: np.ndarray) -> pl.Series:
    """Clusters named from 1, largest first."""
    return pl.Series(np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes] + 1).cast(
        pl.String
    )


def _commonest(names: pl.Series) -> list[str]:
    counts = names.drop_nulls().alias("name").value_counts()
    return counts.sort("count", "name", descending=[True, False])["name"].to_list()


def _among(cells: pl.DataFrame, column: str, names: Sequence[str]) -> np.ndarray:
    return cells[column].is_in(list(names)).fill_null(False).to_numpy()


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


def _settled(table: pl.DataFrame) -> pl.DataFrame:
    """The clusters in which one label has a majority."""
    return table.filter(pl.col("share") > 0.5, pl.col("cells") >= _FEWEST_CELLS)


def _split_types(
    cells: pl.DataFrame, table: pl.DataFrame, links: sparse.csr_array | None
) -> Iterator[_Finding]:
    known = _settled(table).filter(pl.col("label") != UNKNOWN)
    for label, names in known.group_by("label", maintain_order=True).agg("cluster").iter_rows():
        parts = [_among(cells, "cluster", [name]) for name in names]
        parts = parts if links is None else _populations(parts, links)
        own = _among(cells, "label", [label])
        main, *others = sorted((part & own for part in parts), key=lambda part: -part.sum())
        for part in others:
            here, there = (_clusters(cells, mask) for mask in (part, main))
            sentence = f"{label} is split: {part.sum():,} cells in {here} stand apart from {there}."
            yield _Finding(SPLIT, label, part, main, sentence)


def _clusters(cells: pl.DataFrame, mask: np.ndarray) -> str:
    names = _commonest(cells["cluster"].filter(mask))
    return f"cluster{'s' * (len(names) > 1)} {examples(names)}"


def _populations(parts: list[np.ndarray], links: sparse.csr_array) -> list[np.ndarray]:
    """Masks of clusters, joined for as long as any two of them touch."""
    while len(parts) > 1:
        members = np.array(parts, dtype=np.float32)
        reach = members @ links
        shares = reach @ members.T / np.maximum(reach.sum(axis=1, keepdims=True), 1e-9)
        np.fill_diagonal(shares, 0)
        first, second = np.unravel_index(shares.argmax(), shares.shape)
        if shares[first, second] < _TOUCHING:
            break
        rest = [part for index, part in enumerate(parts) if index not in (first, second)]
        parts = [parts[first] | parts[second], *rest]
    return parts


def _unknown_clusters(cells: pl.DataFrame, table: pl.DataFrame) -> Iterator[_Finding]:
    for name, size, _, share in _settled(table).filter(pl.col("label") == UNKNOWN).iter_rows():
        inside = _among(cells, "cluster", [name])
        sentence = f"Cluster {name} ({size:,} cells) is {share:.0%} unknown"
        if nearest := _commonest(cells["nearest"].filter(inside)):
            sentence += f"; the nearest type is {nearest[0]}"
        yield _Finding(FOREIGN, UNKNOWN, inside, ~inside, f"{sentence}.")


def _unexpected_types(
    cells: pl.DataFrame, links: sparse.csr_array, expected: Sequence[str] | None
) -> Iterator[_Finding]:
    rejected = _among(cells, "label", [UNKNOWN])
    for label in _commonest(cells["label"].filter(~rejected)):
        inside = _among(cells, "label", [label])
        if inside.sum() < _FEWEST_CELLS or label in (expected or ()):
            continue
        alike = int((rejected & _among(cells, "nearest", [label])).sum())
        if expected is not None:
            reason = "which is not expected in this tissue"
        elif alike > inside.sum():
            reason = f"but {alike:,} more that resemble it were rejected: they may all be foreign"
        elif _scattered(inside, links):
            reason = "but they lie scattered among cells of other types"
        else:
            continue
        sentence = f"{inside.sum():,} cells are called {label}, {reason}."
        yield _Finding(UNEXPECTED, label, inside, ~inside, sentence)


def _scattered(inside: np.ndarray, links: sparse.csr_array) -> bool:
    """Whether the closest neighbour of three in four of these cells is of another type."""
    return bool(inside[links[inside].argmax(axis=1)].mean() < 0.25)
