"""The results of `discover`: each candidate story, and their ranking."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory._utils.text import counted, letters
from cellstory.data import palette
from cellstory.data.columns import codes_of, named_codes
from cellstory.data.expression import Expression
from cellstory.data.labelling import labels_of
from cellstory.data.markers import markers, moments
from cellstory.data.results import methods
from cellstory.data.results.base import Result
from cellstory.lineage.common.audit import Audit, minorities
from cellstory.lineage.common.clustering.partitions import (
    concord,
    inertia,
    match_labels,
    silhouettes,
)
from cellstory.lineage.common.course import TimeCourse
from cellstory.lineage.common.findings import about_sizes
from cellstory.lineage.common.lettering import matched_names, shared_cells
from cellstory.lineage.common.result import LineageResult, dated, distinct
from cellstory.lineage.discover import narrative
from cellstory.lineage.discover.ranking import Resamples, in_story
from cellstory.lineage.discover.scores import Candidate
from cellstory.lineage.discover.search import MAX_K, Search, SearchParams

_ALIKE = 0.9  # the adjusted Rand index at which two candidates tell one story

_CONTRAST_CELLS = 1000  # of each set: enough to rank genes by a difference of means


@dataclass(frozen=True, eq=False, repr=False)
class Story(LineageResult):
    """The lineages that the `k` clusters of one reference time point give to all cells.

    Lineages are lettered by first appearance. `codes` has an index into `label_order` for each
    input row, or -1 for a cell that was left out. `ars` is the candidate's score in the ranking,
    and `reliability` its mean concord.

    Attributes
    ----------
    cells
        Each cell's time point and lineage.
    reference, k, ars, reliability
        The candidate and its scores.
    counts, concordance
        The cells of each lineage, and the agreement with each time point's own clusters.
    summary, caveats, narrative
        The story in sentences; `narrative` has both, and the findings of the audit.
    audit
        Whether depth, detection or sample explains a split, and whether outliers hold.
    edits
        The manual changes, in order.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
    >>> story = cs.discover(cells, time="time", k=[2], resamples=0).best
    >>> story.reference, story.label_order
    (1, ('A', 'B'))
    """

    label_column: ClassVar[str] = "lineage"

    discovery: "Discovery"
    _reference: int
    k: int
    ars: float
    codes: np.ndarray
    label_order: tuple[str, ...]
    _hues: tuple[int, ...]
    edits: tuple[str, ...] = ()

    def __repr__(self) -> str:
        lineages = counted(self.k, "lineage")
        reference = self.course.time.phrase(self._reference)
        return f"Story of {lineages} from {reference} (ARS {self.ars:.2f}). {self.summary}"

    @property
    def course(self) -> TimeCourse:
        """The prepared cells."""
        return self.discovery.course

    @property
    def reference(self) -> Any:
        """The reference time point, as the data names it."""
        return self.course.time.values[self._reference]

    @property
    def reliability(self) -> float:
        """The mean of `concordance`."""
        return self.discovery.search.scores[self._reference, self.k].reliability

    @property
    def colours(self) -> dict[str, str]:
        """The colour of each lineage, which it keeps as k changes."""
        return dict(zip(self.label_order, map(palette.colour, self._hues), strict=True))

    @property
    def unnamed(self) -> frozenset[str]:
        """The lineages that still have their automatic letters."""
        return frozenset(self.label_order) & frozenset(letters(max(self._hues) + 1 + MAX_K))

    @cached_property
    def counts(self) -> pl.DataFrame:
        """time, lineage, cells, zeros included (Table 2)."""
        rows = [
            (time, self.label_order[code], int(cells))
            for (time, code), cells in np.ndenumerate(self._counts)
        ]
        return dated(self.course.time, rows, {"lineage": str, "cells": int})

    @cached_property
    def concordance(self) -> pl.DataFrame:
        """time, concord: agreement with each time point's own clusters (Table 4)."""
        concords = self.discovery.search.scores[self._reference, self.k].concord
        rows = [(time, value) for time, value in enumerate(concords) if not np.isnan(value)]
        return dated(self.course.time, rows, {"concord": float})

    @cached_property
    def summary(self) -> str:
        """What appears, grows and vanishes, told from the counts (Table 3)."""
        return narrative.summary(self._counts, self.label_order, self.course.time)

    @cached_property
    def caveats(self) -> str:
        """Where the summary says more, or less, than the time points do by themselves."""
        found, time = self.discovery.search, self.course.time
        own = found.own if self.discovery.method.own == "states" else None
        if self.k == 1:
            return narrative.one_population(own, self.label_order[0], time)
        return " ".join(narrative.caveats(self._counts, found.reach[self._reference], own, time))

    @cached_property
    def narrative(self) -> str:
        """The summary, the caveats and the findings of the audit."""
        if self.k == 1:
            told = [self.caveats, *about_sizes(self._counts[:, 0].tolist(), self.course.time)]
        else:
            told = [self.summary, self.caveats, self.audit.narrative]
        return " ".join(filter(None, [*told, *self.course.about_sample]))

    @cached_property
    def audit(self) -> Audit:
        """Whether depth, detection or sample explains a split, and whether outliers hold."""
        return self.quick_audit.resampled(self._recurrence)

    @cached_property
    def quick_audit(self) -> Audit:
        """`audit` without how often outliers recur, which takes resampling."""
        pairs = [
            (time, *pair)
            for time, counts in enumerate(self._counts)
            for pair in combinations(np.flatnonzero(counts).tolist(), 2)
        ]
        return Audit(self.course, self.codes, self.label_order, pairs)

    @property
    def outlier_time(self) -> Any:
        """The first time point at which a lineage is a minority, or None."""
        for time, counts in enumerate(self._counts):
            if minorities(counts).any():
                return self.course.time.values[time]
        return None

    def rename(self, names: Mapping[str, str]) -> "Story":
        """Replace labels.

        Parameters
        ----------
        names
            The new name of each label to change, as in `{"B": "TE"}`. Labels stay distinct: two
            that are given one name become "TE (B)" and "TE (C)".

        Returns
        -------
        A copy with those names in every table, and the same colours.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> story = cs.discover(cells, time="time", k=[2], resamples=0).story(reference=1, k=2)
        >>> story.rename({"B": "TE"}).label_order
        ('A', 'TE')
        """
        order = self.label_order
        if absent := [str(old) for old in names if old not in order]:
            raise InputError(
                f"There is no {self.label_column} {preview(absent)}. They are {preview(order, 30)}."
            )
        wanted = distinct([str(names.get(old, old)) for old in order], order)
        told = [f"{old} was renamed {new}." for old, new in names.items()]
        return replace(self, label_order=wanted, edits=(*self.edits, *told))

    def outliers(self, time: Any) -> pl.DataFrame:
        """The cells of lineages with under a fifth of a time point, and under half of its largest.

        Parameters
        ----------
        time
            The time point.

        Returns
        -------
        cell, lineage, sample (if there is one), recurrence (the share of resamples in which the
        cell keeps its lineage) and the cell's technical measures.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(2, 2, 100, 300, separation=2, rare=0.1)
        >>> len(cs.discover(cells, time="time", k=[2], resamples=0).story(1).outliers(1))
        10
        """
        rows, minor = self._minority(time)
        rows, samples = np.sort(rows[minor]), self.course.samples
        table = {"cell": self.source.cells[rows], "lineage": self._names(self.codes[rows])}
        if samples is not None:
            table["sample"] = named_codes(samples.names, samples.codes[rows])
        table["recurrence"] = pl.Series(
            self._recurrence(rows) if len(rows) else [], dtype=pl.Float64
        )
        return pl.DataFrame(table).hstack(self.course.technical[rows])

    def contrast(self, time: Any, n: int = 40) -> pl.DataFrame:
        """The genes that best set a time point's outliers apart (Figure 5A).

        Parameters
        ----------
        time
            The time point. With no outliers, all cells outside its largest lineage stand in.
        n
            The number of genes.

        Returns
        -------
        gene and contrast, the difference of the mean log values, highest first.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> found = cs.discover(cells, time="time", k=[2], resamples=0)
        >>> found.best.contrast(1, n=5).shape
        (5, 2)
        """
        rows, minor = self._minority(time)
        if not minor.any():
            minor = self.codes[rows] != np.bincount(self.codes[rows], minlength=1).argmax()
        return contrast(self.source, rows[minor], rows[~minor], n)

    def markers(self, n: int = 10) -> pl.DataFrame:
        """Each lineage's genes, found in the reference, where time cannot pass for lineage.

        Parameters
        ----------
        n
            The most genes for a lineage.

        Returns
        -------
        lineage, gene, score, log_fold_change, share_in and share_out.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> found = cs.discover(cells, time="time", k=[2], resamples=0)
        >>> found.best.markers(1)["lineage"].to_list()
        ['A', 'B']
        """
        table = markers(self.source, self._defining, self.label_order, n=n)
        return table.rename({"group": "lineage"})

    @cached_property
    def parts(self) -> pl.Series:
        """Each reference cell's lineage in the story with k + 1; null for all other cells."""
        rows, k = self.course.rows[self._reference], self.k + 1
        parts = np.full(len(self.codes), -1)
        if (self._reference, k) in self.discovery.search.classes:
            parts[rows] = self.discovery.story(self.reference, k).codes[rows]
        elif found := self.discovery.method.cluster(self.course.features[rows], [k]):
            parts[rows] = found[k]
        else:
            reference = self.course.time.phrase(self._reference)
            raise InputError(f"The {len(rows):,} cells of {reference} do not divide into {k}.")
        return named_codes(letters(k), parts).alias("part")

    def split(self) -> pl.DataFrame:
        """How the reference's clusters divide at k + 1 (Figure 4).

        Returns
        -------
        lineage, part and cells. The lineage that loses most from its largest part comes first.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> found = cs.discover(cells, time="time", k=[2], resamples=0)
        >>> found.best.split()["part"].n_unique()
        3
        """
        pairs = pl.DataFrame({"lineage": self._names(self.codes), "part": self.parts}).drop_nulls()
        cells = pl.col("cells")
        lost = (cells.sum() - cells.max()).over("lineage")
        return (
            pairs.group_by("lineage", "part")
            .agg(cells=pl.len().cast(int))
            .sort(-lost, "lineage", -cells, "part")
        )

    def _account(self) -> str:
        reference = self.course.time.phrase(self._reference)
        chosen = f"The story shown has {counted(self.k, 'lineage')} from {reference}."
        found = self.discovery
        return methods.account(
            f"{found._method()} {chosen}", found.notes, found.parameters, self.edits
        )

    @property
    def _defining(self) -> np.ndarray:
        return np.where(self.course.time.codes == self._reference, self.codes, -1)

    @cached_property
    def _counts(self) -> np.ndarray:
        """(time points, lineages)"""
        return np.array([np.bincount(self.codes[r], minlength=self.k) for r in self.course.rows])

    def _names(self, codes: np.ndarray) -> pl.Series:
        return named_codes(self.label_order, codes)

    def _minority(self, time: Any) -> tuple[np.ndarray, np.ndarray]:
        index = self.course.time.index(time)
        rows = self.course.rows[index]
        return rows, minorities(self._counts[index])[self.codes[rows]]

    def _recurrence(self, rows: np.ndarray) -> np.ndarray:
        method, own = self.discovery.method, self.discovery.search.own
        by_states = method.takes_states and own is not None and own[self._reference] == self.k
        return in_story(
            self.discovery.resamples, self._reference, self.codes, rows, by_states=by_states
        )


@dataclass(frozen=True, eq=False, repr=False)
class Discovery(Result):
    """Every candidate story of a time course, ranked.

    Attributes
    ----------
    best
        The story at the top of the ranking; `story` gives any other.
    ranking
        Each candidate's score, with its support and interval over the resamples.
    verdict, narrative
        Which candidate leads; `narrative` adds what the best story says.
    counts, concordance, silhouettes
        The paper's tables, for every candidate.
    times, genes, notes, parameters
        The time points, the genes used, what was done to the data, and the settings.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
    >>> found = cs.discover(cells, time="time", k=[2, 3], resamples=0)
    >>> found.ranking["reference", "k"].row(0)
    (1, 2)
    """

    course: TimeCourse
    method: SearchParams
    search: Search
    resamples: Resamples
    _ranking: pl.DataFrame
    parameters: dict[str, Any]
    # The names and places in the palette that `lettered_like` gave each story.
    _lettering: dict[Candidate, dict[str, int]] = field(default_factory=dict)
    _stories: dict[Candidate, Story] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        cells = sum(map(len, self.course.rows))
        return (
            f"Discovery of {len(self._ranking)} candidate stories in {cells:,} cells at "
            f"{len(self.times)} time points. {self.verdict} {self.best.summary}"
        )

    @property
    def source(self) -> Expression:
        """The cells' values."""
        return self.course.source

    @property
    def times(self) -> tuple[Any, ...]:
        """The time points in order, as the data names them."""
        return self.course.time.values

    @property
    def genes(self) -> pl.DataFrame:
        """gene, variability, selected: the genes that the search used."""
        return self.course.genes

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the data, and what limited the search."""
        notes = list(self.course.notes)
        small = [
            f"{self.course.time.phrase(index)} ({len(rows)})"
            for index, rows in enumerate(self.course.rows)
            if len(rows) <= self.method.largest_k
        ]
        if small:
            notes.append(f"k was kept below the number of cells at {preview(small, 10)}.")
        if self.best.k > 1 and self.best.ars == 0:
            notes.append(
                "No candidate agrees with any other time point, so the ranking says nothing. "
                "Try the default recipe, or another gamma."
            )
        return tuple(notes)

    @cached_property
    def ranking(self) -> pl.DataFrame:
        """reference, k, ars, support, low, high, tied; best first (Table 5).

        With resamples, `ars` is their mean, 90% of them lie between `low` and `high`, and
        `support` is the share in which the candidate comes first; without, these three are null.
        `tied` marks the best and every candidate that it does not beat in 90% of the resamples,
        if there is one.
        """
        references = self.course.time.series(self._ranking["reference"], "reference")
        return self._ranking.with_columns(references)

    @property
    def best(self) -> Story:
        """The story at the top of the ranking."""
        return self._story(self._ranking.row(0)[:2])

    @property
    def verdict(self) -> str:
        """Which candidate leads, and whether it is tied, in plain sentences."""
        if self.best.k == 1:
            return "No candidate story does better than one population."
        tied = [row[:2] for row in self._ranking.filter("tied").iter_rows()]
        labels = (np.concatenate(self.search.classes[candidate]) for candidate in tied)
        best = next(labels, np.empty(0))
        alike = all(k == self.best.k for _, k in tied) and all(
            concord(best, rival) >= _ALIKE for rival in labels
        )
        resamples = self.parameters["resamples"]
        return narrative.verdict(self._ranking, self.course.time, resamples, alike=alike)

    @property
    def narrative(self) -> str:
        """The verdict, and the narrative of the best story."""
        return f"{self.verdict} {self.best.narrative}"

    @cached_property
    def silhouettes(self) -> pl.DataFrame:
        """time, k, silhouette, inertia (Table 1 and Figure 2). One cluster has no silhouette."""
        table = []
        for index, rows in enumerate(self.course.rows):
            values = self.course.features[rows]
            found = {k: self.search.classes[index, k][index] for k in self._ks(index)}
            scores = silhouettes(values, list(found.values()), self.method.seed)
            for (k, labels), score in zip(found.items(), scores, strict=True):
                table.append((index, k, score, inertia(values, labels)))
        schema = {"k": int, "silhouette": float, "inertia": float}
        return dated(self.course.time, table, schema).fill_nan(None)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """reference, k, time, lineage, cells, for every ranked candidate (Table 2)."""
        return pl.concat(self._marked(story, story.counts) for story in self._ranked())

    @cached_property
    def concordance(self) -> pl.DataFrame:
        """reference, k, time, concord, reliability, ars, for every ranked candidate (Table 4)."""
        return pl.concat(
            self._marked(story, story.concordance).with_columns(
                reliability=story.reliability, ars=story.ars
            )
            for story in self._ranked()
        )

    def story(self, reference: Any, k: int | None = None) -> Story:
        """The story of any candidate.

        Parameters
        ----------
        reference
            Its reference time point.
        k
            Its number of lineages; by default the best of that reference.

        Returns
        -------
        The story, whatever its rank.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> found = cs.discover(cells, time="time", k=[2], resamples=0)
        >>> found.story(1, k=2).label_order
        ('A', 'B')
        """
        index = self.course.time.index(reference)
        if k is None:
            k = next((k for at, k, *_ in self._ranking.iter_rows() if at == index), 1)
        if k not in self._ks(index):
            raise InputError(
                f"There is no story with k = {k!r} from {self.course.time.phrase(index)}. "
                f"It has k = {preview(map(str, self._ks(index)), MAX_K)}."
            )
        return self._story((index, int(k)))

    def lettered_like(self, tree: Any) -> "Discovery":
        """Give every story the letters, names and colours of a tree, where the cells are the same.

        Parameters
        ----------
        tree
            The result of `trace` on the same cells. A story's lineage is one of its lineages if,
            at the reference, they share over two thirds of the cells of each.

        Returns
        -------
        Discovery
            The same candidates. Their other lineages have letters that the tree does not use.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=100, separation=2)
        >>> tree = cs.trace(cells, time="time")
        >>> story = cs.discover(cells, time="time", k=[2], resamples=0).lettered_like(tree).story(2)
        >>> set(story.label_order) == set(tree.cells.filter(time=2)["lineage"])
        True
        """
        lineage, colours = dict(tree.states["state", "lineage"].iter_rows()), tree.colours
        known = {name: colours[state] for state, name in lineage.items()}
        lineages = labels_of(tree, self.source.obs).replace(lineage)
        theirs = codes_of(lineages, known)
        hues = {palette.colour(index): index for index in range(palette.SIZE)}
        lettering = {}
        for index, k in self.search.classes:
            story, rows = self._story((index, k)), self.course.rows[index]
            shared = shared_cells(story.codes[rows], theirs[rows], (k, len(known)))
            names = matched_names(shared, known)
            lettering[index, k] = {name: hues[colour] for name, colour in names.items()}
        return replace(self, _lettering=lettering)

    def embedding(self, method: str | None = None) -> pl.DataFrame:
        """Two coordinates for each cell, for drawing (Figure 3).

        Parameters
        ----------
        method
            A key of `obsm`, or "pca" or "tsne" for each time point by itself. The default is the
            cells' own embedding if they have one, and else "pca".

        Returns
        -------
        cell, time, x and y, in the input's order.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> found = cs.discover(cells, time="time", k=[2], resamples=0)
        >>> found.embedding().shape
        (200, 4)
        """
        return self.course.embed_by_time(method)

    def projection(self, reference: Any) -> pl.DataFrame:
        """All cells on the principal plane of one time point (Figure 5B).

        Parameters
        ----------
        reference
            That time point.

        Returns
        -------
        cell, time, x and y, in the input's order.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> found = cs.discover(cells, time="time", k=[2], resamples=0)
        >>> found.projection(1).shape
        (200, 4)
        """
        return self.course.projection(self.course.time.index(reference))

    def _method(self) -> str:
        text = (
            "Each time point in turn was clustered, a classifier carried its clusters to the other "
            "time points, and these candidates were ranked by their adjusted reliability score "
            "(Shah et al. 2020)."
        )
        if count := self.parameters["resamples"]:
            text += f" Scores are means over {count} resamples, each without a fifth of the data."
        return text

    def _ks(self, index: int) -> list[int]:
        return sorted(k for reference, k in self.search.classes if reference == index)

    def _ranked(self) -> list[Story]:
        return [self._story(row[:2]) for row in sorted(self._ranking.iter_rows())]

    def _marked(self, story: Story, table: pl.DataFrame) -> pl.DataFrame:
        reference = self.course.time.series([story._reference], "reference")
        return pl.DataFrame({"reference": reference, "k": [story.k]}).join(table, how="cross")

    def _story(self, candidate: Any) -> Story:
        if candidate in self._stories:
            return self._stories[candidate]
        index, k = candidate
        classes = self.search.classes[candidate]
        counts = np.array([np.bincount(labels, minlength=k) for labels in classes])
        # By first appearance, and the larger first where two appear together.
        letter = np.argsort(np.lexsort(-counts[::-1])).astype(np.int8)
        codes = np.full(len(self.course.features), -1, np.int8)
        codes[np.concatenate(self.course.rows)] = letter[np.concatenate(classes)]
        codes.flags.writeable = False
        ranked = self._ranking.filter(reference=index, k=k)["ars"]
        ars = ranked[0] if len(ranked) else self.search.scores[candidate].ars
        hues = self._lettering.get((index, k))
        hues = hues or dict(zip(letters(k), self._hues(index, k, codes), strict=True))
        story = Story(self, index, k, ars, codes, tuple(hues), tuple(hues.values()))
        self._stories[candidate] = story
        return self._stories[candidate]

    def _hues(self, index: int, k: int, codes: np.ndarray) -> tuple[int, ...]:
        """Places in the palette: those of the matching lineages at the k below, then new ones."""
        below = [other for other in self._ks(index) if 1 < other < k]
        if not below:
            return tuple(range(k))
        coarser, rows = self._story((index, below[-1])), self.course.rows[index]
        fresh = iter(range(coarser.k, k))
        matches = match_labels(codes[rows], coarser.codes[rows])
        return tuple(coarser._hues[match] if match >= 0 else next(fresh) for match in matches)


def contrast(source: Expression, inside: np.ndarray, outside: np.ndarray, n: int) -> pl.DataFrame:
    """gene, contrast: the `n` largest differences of mean log value, in either direction.

    The rows come in a random order, so that the first can stand for the rest.
    """
    if not (len(inside) and len(outside)):
        return pl.DataFrame(schema={"gene": str, "contrast": float})
    codes = np.full(source.shape[0], -1)
    for code, rows in enumerate((inside, outside)):
        codes[rows[:_CONTRAST_CELLS]] = code
    summed = moments(source, codes, 2)
    first, second = summed.sums[:, 0] / summed.sizes[:, None]
    table = pl.DataFrame({"gene": source.genes.names.tolist(), "contrast": first - second})
    largest = table.sort(-pl.col("contrast").abs(), "gene").head(n)
    return largest.sort("contrast", descending=True, maintain_order=True)
