"""The result of `trace`: states, and the edges between them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from cellstory import parallel
from cellstory.data import palette
from cellstory.data.expression import Expression
from cellstory.data.markers import moments, named
from cellstory.lineage import tree_narrative
from cellstory.lineage.audit import Audit, audit
from cellstory.lineage.course import Course
from cellstory.lineage.features import Profiles
from cellstory.lineage.findings import about_sizes
from cellstory.lineage.naming import Named
from cellstory.lineage.partitions import rename_like
from cellstory.lineage.planes import planes
from cellstory.lineage.resampling import draws
from cellstory.lineage.states import states_of
from cellstory.lineage.tables import named_codes
from cellstory.lineage.tree_shape import Shape, arrange
from cellstory.lineage.words import counted, letters

_RECURRENCE_RESAMPLES = 5  # each finds the states anew, and together they leave out every sample
_RECURRENCE_CELLS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Named):
    """The states of each time point, linked to those of the time point before.

    A state belongs to one time point. A lineage is a chain of states between two branchings, and
    has a letter: "day 5 B" is lineage B on day 5. `codes` has an index into `label_order` for each
    input row, or -1 for a cell that was left out.
    """

    label_column: ClassVar[str] = "state"

    _course: Course
    _shape: Shape
    _codes: np.ndarray
    _names: tuple[str, ...]
    parameters: dict[str, Any]

    def __repr__(self) -> str:
        states = counted(len(self._names), "state")
        return f"Tree of {states} at {len(self.times)} time points. {self.summary}"

    @property
    def course(self) -> Course:
        """The prepared cells."""
        return self._course

    @property
    def codes(self) -> np.ndarray:
        """Each input row's index into `label_order`, or -1."""
        return self._codes

    @property
    def label_order(self) -> tuple[str, ...]:
        """The states' names, by time, with sisters side by side."""
        return self._names

    @property
    def source(self) -> Expression:
        """The cells' values."""
        return self.course.source

    @property
    def times(self) -> tuple[Any, ...]:
        """The time points in order, as the data names them."""
        return self.course.time.values

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the data."""
        return self.course.notes

    @property
    def colours(self) -> dict[str, str]:
        """The colour of each state, which is that of its lineage."""
        return dict(zip(self._names, map(palette.colour, self._shape.lineages), strict=True))

    @property
    def cells(self) -> pl.DataFrame:
        """cell, time, state, in the input's order; null for a cell that was left out."""
        table = {"cell": self.source.cells, "time": self.course.time.series()}
        return pl.DataFrame({**table, "state": named_codes(self._names, self.codes)})

    @property
    def states(self) -> pl.DataFrame:
        """state, time, cells, lineage."""
        shape = self._shape
        table = {"state": self._names, "time": self.course.time.series(shape.times)}
        return pl.DataFrame({**table, "cells": shape.sizes, "lineage": _letters(shape)})

    @property
    def edges(self) -> pl.DataFrame:
        """parent, child, weight, support.

        `weight` is the share of the child's cells that resemble this parent most. A child has an
        edge from its main parent, one from any other that takes over a third, or none if no
        parent was sampled. `support` is the share of resamples that find the edge.
        """
        rows = [(self._names[e.parent], self._names[e.child], *e[2:]) for e in self._shape.edges]
        schema = {"parent": str, "child": str, "weight": float, "support": float}
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def summary(self) -> str:
        """What branches, appears and ends."""
        shape = self._shape
        lineages = _letters(shape)
        # A sentence gives the time, so "day 5 B" is B, and "TE (day 5 B)" is TE or TE B.
        bare = [
            self._given.get(own, letter) for own, letter in zip(self._plain, lineages, strict=True)
        ]
        uses = Counter(zip(shape.times, bare, strict=True))
        names = [
            name if uses[time, name] == 1 else f"{name} {letter}"
            for time, name, letter in zip(shape.times, bare, lineages, strict=True)
        ]
        return tree_narrative.summary(self._shape, names, self.course.time)

    @cached_property
    def narrative(self) -> str:
        """The summary, the edges that resamples doubt, and the findings of the audit."""
        if len(self._names) == len(self.times):
            sizes = [len(rows) for rows in self.course.rows]
            return " ".join([self.summary, *about_sizes(sizes, self.course.time)])
        support = tree_narrative.about_support(self._shape, self._names)
        return f"{self.summary} {support} {self.audit.narrative}"

    @cached_property
    def audit(self) -> Audit:
        """Whether depth, detection or sample explains a branching, and if small states hold."""
        shape = self._shape
        pairs = {
            (int(time), min(state, rival), max(state, rival))
            for state, time in enumerate(shape.times)
            for rival in shape.rivals(state)
        }
        return audit(self.course, self.codes, self._names, sorted(pairs), self._recurrence)

    def markers(self, n: int = 10) -> pl.DataFrame:
        """parent, state, gene, score, log_fold_change, share_in, share_out, for each branching.

        These are the `n` genes highest in each daughter against its sisters. A state with no
        parent is set against the rest of its time point.
        """
        shape = self._shape
        summed = moments(self.source, self.codes, len(self._names))
        parents = named_codes(self._names, shape.parents)
        tables = [
            summed.markers([state], shape.rivals(state), n).select(
                pl.lit(parents[state], pl.String).alias("parent"),
                pl.lit(name, pl.String).alias("state"),
                pl.all(),
            )
            for state, name in enumerate(self._names)
        ]
        return named(pl.concat(tables), self.source)

    def embedding(self, method: str = "pca") -> pl.DataFrame:
        """cell, time, x, y: each time point on its own plane, by "pca" or "tsne"."""
        return planes(self.course, method)

    def rename(self, names: Mapping[str, str]) -> "Tree":
        """A copy with these states renamed; a letter stands for every state of its lineage.

        Names stay distinct: `{"B": "TE"}` gives "TE (day 5 B)" and "TE (day 6 B)".
        """
        given, unknown = dict(self._given), dict(names)
        for keys in (_letters(self._shape), self._names):  # a state's own name has the last word
            for key, own in zip(keys, self._plain, strict=True):
                if key in names and (keys is self._names or key not in self._names):
                    given[own] = names[key]
                    unknown.pop(key, None)
        # From the first names, so that a second naming does not nest inside the first.
        return Named.rename(self._with_names(self._plain), given | unknown)

    @cached_property
    def _plain(self) -> tuple[str, ...]:
        return _plain_names(self._shape, self.course)

    @cached_property
    def _given(self) -> dict[str, str]:
        """What the user has called each renamed state, by its first name."""
        pairs = zip(self._plain, self._names, strict=True)
        return {own: name.removesuffix(f" ({own})") for own, name in pairs if name != own}

    def name(
        self,
        markers: Mapping[str, Iterable[str]] | None = None,
        *,
        column: str | None = None,
        calls: Any = None,
    ) -> "Tree":
        """A copy named from `markers`, a `column` of obs or a classifier's `calls`, as a story is.

        Markers tell lineages apart, so they leave the states before the first branching alone.
        """
        found = super().name(markers, column=column, calls=calls)
        trunk = 0 if markers is None else np.cumprod(np.bincount(self._shape.times) == 1).sum()
        kept = zip(found.label_order, self._plain[:trunk], strict=False)
        return found.rename({new: self._given.get(own, own) for new, own in kept})

    def _with_names(self, names: tuple[str, ...]) -> "Tree":
        return replace(self, _names=names)

    def _recurrence(self, rows: np.ndarray) -> np.ndarray:
        course, seed = self.course, self.parameters["seed"]
        tasks = [
            (time, draw[time])
            for draw in draws(course, _RECURRENCE_RESAMPLES, seed, _RECURRENCE_CELLS)
            for time in np.unique(course.time.codes[rows])
            if draw[time].size
        ]
        shared = (course.profiles, seed, self.parameters["resolution"])
        found = parallel.run(_states_again, tasks, shared=shared, what="Resampling")
        kept, seen = np.zeros((2, len(self.codes)))
        for (time, positions), labels in zip(tasks, found, strict=True):
            drawn = course.rows[time][positions]
            kept[drawn] += rename_like(labels, self.codes[drawn])[labels] == self.codes[drawn]
            seen[drawn] += 1
        return kept[rows] / np.where(seen[rows] > 0, seen[rows], np.nan)


def _states_again(
    task: tuple[int, np.ndarray], profiles: Sequence[Profiles], seed: int, resolution: float
) -> np.ndarray:
    time, positions = task
    return states_of(profiles[time].take(positions), seed, resolution)


def grow(
    course: Course,
    labels: Sequence[np.ndarray],
    links: Sequence[tuple[np.ndarray, np.ndarray]],
    parameters: dict[str, Any],
) -> Tree:
    """The tree of each time point's labels and the (weights, supports) between time points."""
    shape, states = arrange(labels, links)
    codes = np.full(course.source.shape[0], -1, np.int32)
    for rows, own, state in zip(course.rows, labels, states, strict=True):
        codes[rows] = state[own]
    return Tree(course, shape, codes, _plain_names(shape, course), parameters)


def _letters(shape: Shape) -> list[str]:
    alphabet = letters(shape.lineages.max() + 1)
    return [alphabet[lineage] for lineage in shape.lineages]


def _plain_names(shape: Shape, course: Course) -> tuple[str, ...]:
    pairs = zip(shape.times, _letters(shape), strict=True)
    return tuple(f"{course.time.phrase(time)} {letter}" for time, letter in pairs)
