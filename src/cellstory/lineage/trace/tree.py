"""The result of `trace`: states, the lineages that run through them, and their events."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory._utils.text import counted, letters, listing, number
from cellstory.data import palette
from cellstory.data.columns import column, grouped, named_codes, one_or_many, text_of
from cellstory.data.expression import Values, expression
from cellstory.data.markers import moments, named
from cellstory.lineage.common.audit import Audit
from cellstory.lineage.common.clustering.consensus import Consensus
from cellstory.lineage.common.clustering.partitions import match_labels
from cellstory.lineage.common.course import TimeCourse
from cellstory.lineage.common.findings import about_sizes
from cellstory.lineage.common.resampling import stacked_folds
from cellstory.lineage.common.result import dated, distinct
from cellstory.lineage.trace import editing
from cellstory.lineage.trace.assignment import place
from cellstory.lineage.trace.fate_methods import FateMethods
from cellstory.lineage.trace.narrative import Narrator
from cellstory.lineage.trace.support import supported
from cellstory.lineage.trace.topology import Topology


@dataclass(frozen=True, eq=False, repr=False)
class Tree(FateMethods):
    """Lineages that run through a time course, and where they branch, appear, join and end.

    A state belongs to one time point. A lineage runs through several and has a letter: "day 5 B"
    is lineage B on day 5. `support` is the share of resamples, each of which finds the states anew,
    that give a state, edge or event again.

    Attributes
    ----------
    cells, states, edges, events
        The tables of the tree.
    fates
        Each cell's probability of each final lineage.
    summary, narrative
        The supported events in sentences; `narrative` adds what is doubtful, and the audit.
    audit
        Whether depth, detection or sample explains a branching.
    notes, parameters, edits
        What was done to the data, the settings, and the manual changes in order.
    codes
        An index into `label_order` for each input row, or -1 for a cell that was left out.

    Examples
    --------
    >>> import cellstory as cs
    >>> tree = cs.trace(cs.datasets.simulate(leaves=2, times=2, cells=100), time="time")
    >>> tree.events["kind", "lineage", "into"].rows()
    [('branches', 'A', ['B', 'C'])]
    """

    label_column: ClassVar[str] = "state"

    course: TimeCourse
    _topology: Topology
    codes: np.ndarray
    _recurrence: np.ndarray
    _found: Consensus
    _letters: tuple[int, ...]  # each lineage's place in the alphabet and in the palette
    _given: tuple[str | None, ...]  # what the user calls each state
    parameters: dict[str, Any]
    edits: tuple[str, ...] = ()

    def __repr__(self) -> str:
        states = counted(len(self.label_order), "state")
        return f"Tree of {states} at {len(self.times)} time points. {self.summary}"

    @property
    def times(self) -> tuple[Any, ...]:
        """The time points in order, as the data names them."""
        return self.course.time.values

    @property
    def topology(self) -> Topology:
        """The states, edges and events as arrays."""
        return self._topology

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the data."""
        return self.course.notes

    @cached_property
    def label_order(self) -> tuple[str, ...]:
        """The states by time, with sisters side by side."""
        wanted = [given or plain for given, plain in zip(self._given, self._plain, strict=True)]
        return distinct(wanted, self._plain)

    @cached_property
    def lineage_names(self) -> tuple[str, ...]:
        """Each lineage's letter, or the name of its states if they agree and hold most of it."""
        topology, wanted = self._topology, list(self._alphabet)
        for lineage in range(len(wanted)):
            states = np.flatnonzero(topology.lineages == lineage)
            known = [state for state in states if self._given[state]]
            most = 2 * topology.sizes[known].sum() >= topology.sizes[states].sum()
            if most and len({self._given[state] for state in known}) == 1:
                wanted[lineage] = self._given[known[0]] or ""
        return distinct(wanted, self._alphabet)

    @property
    def unnamed(self) -> frozenset[str]:
        """The states that still have their automatic names."""
        return frozenset(self.label_order) & frozenset(self._plain)

    @property
    def colours(self) -> dict[str, str]:
        """The colour of each state, which is that of its lineage."""
        colours = (palette.colour(self._letters[own]) for own in self._topology.lineages)
        return dict(zip(self.label_order, colours, strict=True))

    @property
    def lineage_colours(self) -> dict[str, str]:
        """The colour of each lineage."""
        return dict(zip(self.lineage_names, map(palette.colour, self._letters), strict=True))

    @property
    def cells(self) -> pl.DataFrame:
        """cell, time, state, lineage, in the input's order; null for a cell that was left out."""
        return super().cells.with_columns(lineage=self._lineages(self.codes))

    @property
    def states(self) -> pl.DataFrame:
        """state, time, cells, lineage, support.

        A resample finds a state if one of its own has over 60% of the cells of the two together.
        """
        topology = self._topology
        table = {
            "state": self.label_order,
            "time": self.course.time.series(topology.times),
            "cells": topology.sizes,
            "lineage": named_codes(self.lineage_names, topology.lineages),
            "support": topology.support,
        }
        return pl.DataFrame(table)

    @property
    def edges(self) -> pl.DataFrame:
        """parent, child, weight, support.

        `weight` is the share of the child's cells that resemble this parent most. A child's main
        parent comes first; it may have several, or none. An edge skips the time points that missed
        its lineage. A resample supports an edge if it finds the child, and gives it the parent
        or a part of the parent.
        """
        names = self.label_order
        rows = [(names[e.parent], names[e.child], *e[2:]) for e in self._topology.edges]
        schema = {"parent": str, "child": str, "weight": float, "support": float}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def events(self) -> pl.DataFrame:
        """time, kind, lineage, into, support: the events that chance cannot explain.

        `kind` is "branches", "appears", "joins" or "ends", and `time` the first time point that
        shows it. `into` lists the daughters, or the lineage that is joined. A parent that goes on
        unchanged is among its daughters.
        """
        names = [self.lineage_names[lineage] for lineage in self._topology.lineages]
        rows = [
            (e.time, e.kind, names[e.state], [names[state] for state in e.into], e.support)
            for e in self._topology.events
        ]
        schema: dict[str, Any] = {
            "kind": str,
            "lineage": str,
            "into": pl.List(str),
            "support": float,
        }
        return dated(self.course.time, rows, schema)

    @cached_property
    def summary(self) -> str:
        """The main supported events and their genes, in at most 85 words."""
        return self._narrator.summary()

    @cached_property
    def narrative(self) -> str:
        """The supported events, what resamples doubt, and the findings of the audit."""
        # A column taken or passed over unasked can hide or make lineages, so it is told.
        taken = self.course.about_sample
        told = " ".join([self._narrator.narrative(self.label_order), *taken])
        if len(self.label_order) == len(self.times):
            sizes = [len(rows) for rows in self.course.rows]
            return " ".join([told, *about_sizes(sizes, self.course.time)])
        return f"{told} {self.audit.narrative}"

    @cached_property
    def audit(self) -> Audit:
        """Whether depth, detection or sample explains a branching, and if small states hold."""
        topology = self._topology
        pairs = {
            (int(time), min(state, rival), max(state, rival))
            for state, time in enumerate(topology.times)
            for rival in topology.rivals(state)
        }
        return Audit(self.course, self.codes, self.label_order, sorted(pairs), self._recurrence)

    def markers(self, n: int = 10) -> pl.DataFrame:
        """The genes that are highest in each daughter of a branching, against its sisters.

        Parameters
        ----------
        n
            The most genes for a state. One with no parent is set against its whole time point.

        Returns
        -------
        parent, state, gene, score, log_fold_change, share_in and share_out.

        Examples
        --------
        >>> import cellstory as cs
        >>> tree = cs.trace(cs.datasets.simulate(leaves=2, times=2, cells=100), time="time")
        >>> tree.markers(1)["state"].to_list()
        ['time 1 B', 'time 1 C']
        """
        topology = self._topology
        summed = moments(self.source, self.codes, len(self.label_order))
        parents = named_codes(self.label_order, topology.parents)
        tables = [
            summed.markers([state], topology.rivals(state), n).select(
                pl.lit(parents[state], pl.String).alias("parent"),
                pl.lit(name, pl.String).alias("state"),
                pl.all(),
            )
            for state, name in enumerate(self.label_order)
        ]
        return named(pl.concat(tables), self.source)

    def embedding(self, method: str | None = None) -> pl.DataFrame:
        """Two coordinates for each cell, for drawing.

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
        >>> cs.trace(cs.datasets.simulate(2, 2, 50), time="time").embedding().shape
        (100, 4)
        """
        return self.course.embed_by_time(method)

    def rename(self, names: Mapping[str, str]) -> "Tree":
        """Name lineages or states.

        Parameters
        ----------
        names
            The new name of each. A lineage stands for all its states, which stay distinct:
            `{"B": "TE"}` gives "TE (day 5 B)" and "TE (day 6 B)".

        Returns
        -------
        A copy with those names in every table, and the same colours.

        Examples
        --------
        >>> import cellstory as cs
        >>> tree = cs.trace(cs.datasets.simulate(leaves=2, times=2, cells=100), time="time")
        >>> tree.rename({"A": "stem"}).events["lineage"].to_list()
        ['stem']
        """
        given = list(self._given)
        # A state's own name has the last word.
        for old in sorted(names, key=lambda name: name in self.label_order):
            for state in self._states(old):
                given[state] = str(names[old])
        told = [f"{old} was renamed {new}." for old, new in names.items()]
        return replace(self, _given=tuple(given), edits=(*self.edits, *told))

    def split(self, name: str, parts: int = 2) -> "Tree":
        """Divide a state or a lineage along the axes on which its own cells differ.

        Parameters
        ----------
        name
            A state, such as "E7 B", or a lineage, such as "B", to divide at all its time points.
        parts
            How many parts to make, by k-means.

        Returns
        -------
        A new tree with its edges and events found again. The support of the parts says how often
        resamples divide the cells in the same way. Other lineages keep their letters and names.

        Examples
        --------
        >>> import cellstory as cs
        >>> tree = cs.trace(cs.datasets.simulate(leaves=1, times=2, cells=100), time="time")
        >>> tree.split("time 1 A").edits
        ('time 1 A was split in two.',)
        """
        members = np.isin(self.codes[self.course.stacked_rows], self._states(name))
        most = int(members[self._found.pool].sum())
        if not (isinstance(parts, Integral) and 2 <= int(parts) <= min(most, 30)):
            raise InputError(
                f"parts is {parts!r}; give a whole number from 2 to 30, and no more than the "
                f"{counted(most, 'cell')} of {name}."
            )
        seed = self.parameters["seed"]
        folds = stacked_folds(self.course, len(self._found.runs), seed)
        found = editing.split(self.course.stacked, self._found, members, int(parts), folds, seed)
        return self._edited(found, f"{name} was split in {number(parts)}.", unname=members)

    def merge(self, *names: str) -> "Tree":
        """Make one of several lineages, or of several states of a time point.

        Parameters
        ----------
        *names
            Two or more lineages or states.

        Returns
        -------
        A new tree with its edges and events found again. The merged cells count as found in every
        resample. Other lineages keep their letters and names.

        Examples
        --------
        >>> import cellstory as cs
        >>> tree = cs.trace(cs.datasets.simulate(leaves=2, times=2, cells=100), time="time")
        >>> len(tree.merge("B", "C").events)
        0
        """
        asked = [text_of(each) for name in names for each in one_or_many(name)]
        states = [self._states(name) for name in asked]
        if len({tuple(own) for own in states}) < 2:
            raise InputError(
                f"Give two or more lineages or states to merge, not {preview(asked) or 'none'}."
            )
        chosen = np.unique(np.concatenate(states))
        if np.bincount(self._topology.times[chosen]).max() < 2:
            raise InputError(
                f"{listing(asked)} share no time point, so no cells would be merged. To call them "
                "one lineage, give them one name with rename."
            )
        members = np.isin(self.codes[self.course.stacked_rows], chosen)
        return self._edited(editing.merged(self._found, members), f"{listing(asked)} were merged.")

    def assign(
        self,
        cells: Any,
        time: str | None = None,
        *,
        layer: str | None = None,
        values: Values | None = None,
    ) -> pl.DataFrame:
        """Place cells that the tree was not fitted to, such as a mutant's or a new batch.

        A shift that the cells of all states share is taken for a batch effect, and removed.

        Parameters
        ----------
        cells
            An AnnData with at least half of the tree's genes.
        time
            Its column of time points; by default the one named as the tree's, if there is one. A
            cell is given a state of its own time point if it fits one, and else of any.
        layer, values
            The matrix to use and what it holds, as for `trace`.

        Returns
        -------
        A row for each cell, in order.

        - `cell`, and its `state` and `lineage`, which are null if it fits nowhere;
        - `fits`, and the `nearest` state whether or not it does;
        - `misfit`: how far it and its neighbours lie from that state. Above 1 it does not fit.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=200)
        >>> placed = cs.trace(cells[::2], time="time").assign(cells[1::2])
        >>> placed["fits"].mean(), placed["state"].n_unique()
        (1.0, 3)
        """
        source, points = expression(cells, layer, values), self.course.time
        times = np.full(source.shape[0], -1)
        if time is not None or points.column in source.obs:
            own = grouped(column(source.obs, time or points.column))
            for code, name in enumerate(own.names):
                with suppress(InputError):  # a time point that the tree lacks
                    times[own.codes == code] = points.index(name)
        found = place(self.course, self.codes, source, times, self.parameters["ignore"])
        fitting = np.where(found.misfit <= 1, found.states, -1)
        table = {
            "cell": source.cells,
            "state": named_codes(self.label_order, fitting),
            "lineage": self._lineages(fitting),
            "fits": fitting >= 0,
            "nearest": named_codes(self.label_order, found.states),
            "misfit": found.misfit,
        }
        return pl.DataFrame(table).fill_nan(None)

    def _method(self) -> str:
        states = (
            "States were the given groups of each time point."
            if self.parameters["states"]
            else "Time points were aligned and clustered together, and neighbouring clusters were "
            "joined unless fewer cells lay between them than one log-concave population allows."
        )
        return (
            f"{states} States were linked through time by their mean profiles, and a lineage was "
            "said to arise or end only if its absence was beyond chance (Fisher's exact test). "
            f"Support is the share of {len(self._found.runs)} resamples, each without a fifth of "
            "the samples or cells, that gave a state, edge or event again."
        )

    @cached_property
    def _alphabet(self) -> tuple[str, ...]:
        alphabet = letters(max(self._letters) + 1)
        return tuple(alphabet[letter] for letter in self._letters)

    @cached_property
    def _plain(self) -> tuple[str, ...]:
        pairs = zip(self._topology.times, self._topology.lineages, strict=True)
        return tuple(f"{self.course.time.phrase(t)} {self._alphabet[own]}" for t, own in pairs)

    @cached_property
    def _narrator(self) -> Narrator:
        topology = self._topology
        own = [self._alphabet[lineage] for lineage in topology.lineages]
        # A sentence gives the time, so "day 5 B" is B, and "TE (day 5 B)" is TE or TE B.
        bare = [
            given or self.lineage_names[lineage]
            for given, lineage in zip(self._given, topology.lineages, strict=True)
        ]
        uses = Counter(zip(topology.times, bare, strict=True))
        names = [
            name if uses[time, name] == 1 else f"{name} {letter}"
            for time, name, letter in zip(topology.times, bare, own, strict=True)
        ]
        return Narrator(self.course, topology, self.codes, names)

    def _lineages(self, states: np.ndarray) -> pl.Series:
        return named_codes(self.lineage_names, np.append(self._topology.lineages, -1)[states])

    def _states(self, name: str) -> list[int]:
        """The state of that name, or those of the lineage."""
        name = text_of(name)
        for names in (self.label_order, self._plain):
            if name in names and (names is self._plain or name not in self.lineage_names):
                return [names.index(name)]
        for names in (self.lineage_names, self._alphabet):
            if name in names:
                return np.flatnonzero(self._topology.lineages == names.index(name)).tolist()
        raise InputError(
            f"There is no state {name}, nor such a lineage. The lineages are "
            f"{preview(self.lineage_names, 30)}, and the states {preview(self.label_order, 30)}."
        )

    def _edited(self, found: Consensus, edit: str, unname: np.ndarray | None = None) -> "Tree":
        """The tree of other groups, with the letters and names of the cells that stay."""
        tree, rows = grow(self.course, found, self.parameters), self.course.stacked_rows
        used = found.labels >= 0
        new, old = tree.codes[rows[used]], self.codes[rows[used]]
        now, before = tree.topology.lineages[new], self._topology.lineages[old]
        fresh = iter(range(max(self._letters) + 1, max(self._letters) + 2 + now.max()))
        alphabet = [
            self._letters[match]
            if match >= 0 and (before[now == own] == match).any()
            else next(fresh)
            for own, match in enumerate(match_labels(now, before))
        ]
        given = []
        for state in range(len(tree.topology.times)):
            names = {self._given[own] for own in np.unique(old[new == state])}
            divided = unname is not None and unname[used][new == state].any()
            given.append(names.pop() if len(names) == 1 and not divided else None)
        return replace(
            tree, _letters=tuple(alphabet), _given=tuple(given), edits=(*self.edits, edit)
        )


def grow(
    course: TimeCourse, found: Consensus, parameters: dict[str, Any], names: Sequence[str] = ()
) -> Tree:
    """The tree of the groups of `course.stacked`. `names` are those of groups that were given."""
    found = replace(found, runs=found.runs[: parameters["resamples"]])
    topology, states, kept = supported(
        course.stacked, found, parameters["seed"], given=parameters["states"] is not None
    )
    codes = np.full(course.source.shape[0], -1, np.int32)
    recurrence = np.full(len(codes), np.nan, np.float32)
    codes[course.stacked_rows], recurrence[course.stacked_rows] = states, kept
    codes.flags.writeable = False
    alphabet = tuple(range(topology.lineages.max() + 1))
    given = tuple(names[group] if names else None for group in topology.groups)
    return Tree(course, topology, codes, recurrence, found, alphabet, given, parameters)
