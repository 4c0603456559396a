"""Lineages from one reference time point (Shah et al. 2020), and the result of the search."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cellstory.data.expression import Expression
from cellstory.errors import InputError, examples
from cellstory.lineage import narrative, planes, settings
from cellstory.lineage.course import Course, prepare
from cellstory.lineage.learners import check_learners
from cellstory.lineage.partitions import rename_like
from cellstory.lineage.ranking import ranking
from cellstory.lineage.scores import Candidate, concord
from cellstory.lineage.search import Method, Search, search
from cellstory.lineage.silhouettes import inertia, silhouettes
from cellstory.lineage.story import Story
from cellstory.lineage.svm import Machine
from cellstory.lineage.tables import dated
from cellstory.lineage.words import letters

_ALIKE = 0.9  # the adjusted Rand index at which two candidates tell one story
_RESAMPLES = 20
_ONE_POPULATION_RESAMPLES = 5
_TRAINING_CELLS = 2000  # of a reference; more would cost much and move few labels


def discover(
    cells: Any,
    time: str,
    sample: str | None = None,
    *,
    k: int | Iterable[int] | Mapping[Any, int] | str = settings.USUAL_KS,
    recipe: str = "default",
    layer: str | None = None,
    order: Sequence[Any] | None = None,
    clusterer: Any = "kmeans",
    classifier: Any = None,
    gamma: float | str | None = None,
    resamples: int | None = None,
    seed: int = 0,
) -> "Discovery":
    """Find the lineages of a time course, with no prior knowledge.

    Each time point in turn is the reference: its cells are clustered, and a classifier carries
    the clusters to all other time points. Each (reference, k) is a candidate story. Its adjusted
    reliability score (ARS) is high where what it predicts agrees with how the time points cluster
    by themselves.

    Parameters
    ----------
    cells
        An AnnData of counts, normalised, log or scaled values. It is not changed.
    time, sample
        Columns of `cells.obs`. Resamples leave out whole samples (embryos, donors) if given.
    k
        The numbers of clusters to search, at most 30. Or one for each time point: a mapping of
        time to k, a single number, or "silhouette".
    recipe
        "default" removes sequencing depth, ranks over resamples and may find one population.
        "paper" is the published method.
    layer, order
        The matrix to use, and the time points from first to last where their names do not say.
    clusterer
        "kmeans", "leiden" (its resolution is scanned for each k) or a scikit-learn clusterer.
    classifier
        A scikit-learn classifier, in place of the Gaussian-kernel SVM.
    gamma
        The SVM's bandwidth: a number, or "median" to take it from the distances between cells.
        The default is "median", and 1e-4 in the paper's recipe.
    resamples
        The default is 20, and none in the paper's recipe.

    Examples
    --------
    >>> import cellstory as cs
    >>> found = cs.discover(cs.datasets.simulate(leaves=2, times=3, cells=100), time="time")
    >>> found.best.k
    2
    """
    paper = recipe == "paper"
    if resamples is None:
        resamples = 0 if paper else _RESAMPLES
    asked = settings.checked_k(k)
    settings.check_numbers(gamma, resamples, seed)
    check_learners(clusterer, classifier)
    course = prepare(
        cells, time=time, sample=sample, layer=layer, order=order, recipe=recipe, seed=seed
    )

    points = [course.features[rows] for rows in course.rows]
    own = settings.own_clusters(asked, course.time, paper)
    ks = asked if isinstance(asked, tuple) else settings.USUAL_KS
    method = Method(
        largest_k=max(*ks, *(own if isinstance(own, tuple) else ks)),
        own=own,
        clusterer=clusterer,
        classifier=settings.machine(points, gamma, paper) if classifier is None else classifier,
        guarded=not paper,
        training_cells=None if paper else _TRAINING_CELLS,
        seed=seed,
    )
    found = search(points, course.profiles, method)
    candidates = _candidates(found, asked, points)
    if candidates[0][1] == 1:
        resamples = min(resamples, _ONE_POPULATION_RESAMPLES)
    table = ranking(course, method, found, candidates, resamples)
    parameters = {
        "time": time,
        "sample": sample,
        "k": asked,
        "recipe": recipe,
        "layer": layer,
        "clusterer": str(clusterer),
        "classifier": "SVM" if classifier is None else str(classifier),
        "gamma": method.classifier.gamma if isinstance(method.classifier, Machine) else None,
        "resamples": resamples,
        "seed": seed,
    }
    return Discovery(course, method, found, table, parameters)


def _candidates(found: Search, asked: Any, points: Sequence[np.ndarray]) -> list[Candidate]:
    """The candidates that are ranked, with one population among them if it is the answer."""
    if isinstance(asked, tuple):
        wanted = [(index, k) for index in range(len(points)) for k in asked]
    else:
        wanted = [(index, k) for index, k in enumerate(found.own or ()) if k > 1]
    candidates = [candidate for candidate in wanted if candidate in found.classes]
    if isinstance(asked, tuple) and found.own is not None and max(found.own) == 1:
        return [(int(np.argmax([len(values) for values in points])), 1), *candidates]
    if not candidates:
        raise InputError(
            f"No time point could be divided into k = {asked} clusters. The largest has "
            f"{max(map(len, points)):,} cells. Give another k, or another clusterer."
        )
    return candidates


@dataclass(frozen=True, eq=False, repr=False)
class Discovery:
    """Every candidate story of a time course, ranked. `parameters` records the settings."""

    course: Course
    method: Method
    search: Search
    _ranking: pl.DataFrame
    parameters: dict[str, Any]
    _stories: dict[Candidate, Story] = field(default_factory=dict)
    _planes: dict[str | int, pl.DataFrame] = field(default_factory=dict)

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
            notes.append(f"k was kept below the number of cells at {examples(small, 10)}.")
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
        """The story of any candidate; without `k`, the best one of that reference."""
        index = self.course.time.index(reference)
        if k is None:
            k = next((k for at, k, *_ in self._ranking.iter_rows() if at == index), 1)
        if k not in self._ks(index):
            raise InputError(
                f"There is no story with k = {k!r} from {self.course.time.phrase(index)}. "
                f"It has k = {examples(map(str, self._ks(index)), settings.MAX_K)}."
            )
        return self._story((index, int(k)))

    def embedding(self, method: str = "pca") -> pl.DataFrame:
        """cell, time, x, y: each time point on its own plane, by "pca" or "tsne" (Figure 3)."""
        if method not in self._planes:
            self._planes[method] = planes.planes(self.course, method)
        return self._planes[method]

    def projection(self, reference: Any) -> pl.DataFrame:
        """cell, time, x, y: all cells on the principal plane of one time point (Figure 5B)."""
        index = self.course.time.index(reference)
        if index not in self._planes:
            self._planes[index] = planes.projection(self.course, index)
        return self._planes[index]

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
        hues = self._hues(index, k, codes)
        self._stories[candidate] = Story(self, index, k, ars, codes, letters(k), hues)
        return self._stories[candidate]

    def _hues(self, index: int, k: int, codes: np.ndarray) -> tuple[int, ...]:
        """Places in the palette: those of the matching lineages at the k below, then new ones."""
        below = [other for other in self._ks(index) if 1 < other < k]
        if not below:
            return tuple(range(k))
        coarser, rows = self._story((index, below[-1])), self.course.rows[index]
        fresh = iter(range(coarser.k, k))
        matches = rename_like(codes[rows], coarser.codes[rows])
        return tuple(coarser._hues[match] if match >= 0 else next(fresh) for match in matches)
