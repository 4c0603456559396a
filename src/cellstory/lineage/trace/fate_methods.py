"""The methods of a tree that look ahead: fates, drivers, trends and the check by clones."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from cellstory._utils import parallel
from cellstory._utils.errors import InputError, preview
from cellstory.data.columns import groups, named_codes, one_or_many, text_of
from cellstory.lineage.common.result import LineageResult
from cellstory.lineage.trace.clones import checked
from cellstory.lineage.trace.drivers import MOST_CELLS, drivers
from cellstory.lineage.trace.fates import Descent, Fates, direction, fates
from cellstory.lineage.trace.priming import FEWEST_CELLS
from cellstory.lineage.trace.topology import Topology
from cellstory.lineage.trace.trends import bands


class FateMethods(LineageResult):
    """The part of `Tree` that looks ahead. It needs only the states and their edges."""

    if TYPE_CHECKING:

        @property
        def topology(self) -> Topology: ...
        @property
        def lineage_names(self) -> tuple[str, ...]: ...

    @cached_property
    def fates(self) -> pl.DataFrame:
        """cell, and its probability of each final lineage, in the input's order.

        A final lineage is one that the last time point holds, or that ends before it. A row adds
        up to 1, or is null for a cell that was left out. The cells of a state that has not yet
        divided differ as far as they already show the genes of its daughters.
        """
        names = [self.lineage_names[lineage] for lineage in self._descent.finals]
        if "cell" in names:
            raise InputError('A lineage is named "cell", as the first column of fates. Rename it.')
        values = np.full((len(self.codes), len(names)), np.nan)
        for rows, own in zip(self.course.rows, self._fates.cells, strict=True):
            values[rows] = own / own.sum(axis=1, keepdims=True, dtype=np.float64)
        table = pl.DataFrame(values, names, orient="row").fill_nan(None)
        return table.insert_column(0, self.source.cells)

    @property
    def drivable(self) -> tuple[str, ...]:
        """The lineages that have enough undivided progenitors for `drivers`."""
        return tuple(name for name in self.lineage_names if self._progenitors(name)[1].any())

    def drivers(self, lineage: str, time: Any = None) -> pl.DataFrame:
        """The genes that foretell a fate among its progenitors, before they divide.

        Only progenitors of one time point are compared, so a marker of the mature type is no
        driver unless it already varies with the fate among them. Each gene is tested against the
        lean that other genes show, apart from depth, sample and unrelated programmes.

        Parameters
        ----------
        lineage
            A lineage, as `cells` names it. One that divides later stands for all its descendants.
        time
            The time point of the progenitors; by default the last before the lineage arises.

        Returns
        -------
        A row for each gene that five or more progenitors show, the highest score first.

        - `gene`, and `time`, that of the progenitors;
        - `log2_ratio`: the half of them that leans most to the fate, against the other half (for
          scaled values, the difference of the means);
        - `correlation` with the lean, and its standard normal `score`, negative for a gene that
          foretells the other fates;
        - `p`, two-sided, and `q`, by Benjamini and Hochberg.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> found = cs.trace(cells, time="time", resamples=2).drivers("B")
        >>> found.columns
        ['gene', 'time', 'log2_ratio', 'correlation', 'score', 'p', 'q']
        >>> found.filter(found["q"] < 0.05).height  # these simulated progenitors are all alike
        0
        """
        lineage, descent, points = text_of(lineage), self._descent, self.course.time
        chosen, able = self._progenitors(lineage)
        if not able.any():
            others = f" These have some: {preview(self.drivable, 30)}." if self.drivable else ""
            raise InputError(
                f"Lineage {lineage} has no progenitors to compare: no time point has "
                f"{FEWEST_CELLS} cells in states that give both it and another fate.{others} "
                "Use markers() for the genes that set it apart."
            )
        times = np.unique(descent.times[able])
        if time is None:
            arises = descent.times[descent.shares[:, ~chosen].sum(axis=1) == 0].min()
            index = int(times[times < arises].max(initial=times[0]))
        elif (index := points.index(time)) not in times:
            raise InputError(
                f"Lineage {lineage} has no progenitors to compare at {points.phrase(index)}. It "
                f"has them at {preview(map(points.phrase, times), 30)}."
            )
        able = able & (descent.times == index)
        # Two sisters have the same progenitors, and each the opposite of the other's drivers.
        reached = self._fates.shares[able].any(axis=0)
        first = chosen[reached.argmax()]
        side = reached & (chosen == first)
        if (key := (able.tobytes(), side.tobytes())) not in self._drivers:
            self._drivers[key] = self._driving(side, able, index)
        signed = pl.col("log2_ratio", "correlation", "score") * (1 if first else -1)
        found = self._drivers[key].with_columns(signed).sort(-pl.col("score"), "gene")
        return found.insert_column(1, points.series(np.full(len(found), index)))

    def trends(self, genes: str | Iterable[str]) -> pl.DataFrame:
        """The mean of some genes in each lineage and time point, with a 95% band.

        Parameters
        ----------
        genes
            One gene or several.

        Returns
        -------
        gene, lineage, time, mean, low, high and cells, for each gene and state. Values are
        log(1 + counts per 10,000), or as they are if scaled. The band allows for differences
        between samples, and is null for a state of one cell.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=100, genes=300, separation=2)
        >>> cs.trace(cells, time="time", resamples=2).trends(["gene0"]).columns
        ['gene', 'lineage', 'time', 'mean', 'low', 'high', 'cells']
        """
        names = list(dict.fromkeys(map(str, one_or_many(genes))))
        if not names:
            raise InputError('Give at least one gene, as in trends(["NANOG"]).')
        values, descent, course = self.source.values(names), self._descent, self.course
        samples = np.zeros(len(values), int) if course.samples is None else course.samples.codes
        members = (np.flatnonzero(self.codes == state) for state in range(len(descent.times)))
        found = [bands(values[rows], samples[rows]) for rows in members]
        means, widths = np.transpose(found, (1, 2, 0)).reshape(2, -1)
        states = np.tile(np.arange(len(found)), len(names))
        table = {
            "gene": np.repeat(names, len(found)),
            "lineage": named_codes(self.lineage_names, descent.lineages[states]),
            "time": course.time.series(descent.times[states]),
            "mean": means,
            "low": means - widths,
            "high": means + widths,
            "cells": descent.sizes[states],
        }
        return pl.DataFrame(table).fill_nan(None)

    def clones(self, column: str) -> pl.DataFrame:
        """Check the edges against clonal barcodes, which `trace` does not see.

        Parameters
        ----------
        column
            The column of `obs` with each cell's clone, and a missing value for none.

        Returns
        -------
        A row for each edge, and for each other pair of consecutive states that shares a clone.

        - `parent`, `child`, and whether the tree has that `edge`;
        - `clones`: those of the child that were also seen at the parent's time point;
        - `shared`: how many of them were seen in the parent, and `expected`, how many would be
          by chance; `p` and `q` test for more than that;
        - `verdict`: an edge is "supported" at q <= 0.05, or else "contradicted" if another state
          holds clearly more of the clones than the claimed parents. A pair with q <= 0.05 and no
          edge is "missing". The rest are "open".

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.simulate(leaves=2, roots=2, times=2, cells=100, genes=300)
        >>> cells.obs["clone"] = [f"{own} {at % 20}" for at, own in enumerate(cells.obs["lineage"])]
        >>> cs.trace(cells, time="time", resamples=2).clones("clone")["verdict"].to_list()
        ['supported', 'supported']
        """
        table = checked(self._descent, self.codes, groups(self.source.obs, column).codes)
        if not table["clones"].sum():
            raise InputError(
                f"No clone in {column!r} is seen at two consecutive time points, so no edge can be "
                "checked. Give the column of barcodes that cells inherit."
            )
        ends = ("parent", "child")
        return table.with_columns(
            named_codes(self.label_order, table[end].to_numpy()).alias(end) for end in ends
        )

    @cached_property
    def _descent(self) -> Descent:
        topology = self.topology
        weights = np.zeros((len(topology.times), len(topology.times)))
        for edge in topology.edges:
            weights[edge.parent, edge.child] = edge.weight
        return Descent(topology.times, topology.sizes, topology.lineages, weights)

    @cached_property
    def _fates(self) -> Fates:
        states = [self.codes[rows] for rows in self.course.rows]
        # The matrices are small, and BLAS's threads wait for each other if a core is in use.
        with parallel.one_blas_thread():
            return fates(self._descent, self.course.profiles, states)

    @cached_property
    def _drivers(self) -> dict[tuple[bytes, bytes], pl.DataFrame]:
        return {}

    def _progenitors(self, lineage: str) -> tuple[np.ndarray, np.ndarray]:
        """The fates that a lineage stands for, and which states give both those and others."""
        if lineage not in self.lineage_names:
            raise InputError(
                f"There is no lineage {lineage}. They are {preview(self.lineage_names, 30)}."
            )
        descent = self._descent
        own = np.flatnonzero(descent.lineages == self.lineage_names.index(lineage))
        chosen = descent.shares[own[descent.times[own].argmax()]] > 0
        shares = self._fates.shares
        able = shares[:, chosen].any(axis=1) & shares[:, ~chosen].any(axis=1)
        cells = np.bincount(descent.times, descent.sizes * able)
        return chosen, able & (cells[descent.times] >= FEWEST_CELLS)

    def _driving(self, chosen: np.ndarray, able: np.ndarray, time: int) -> pl.DataFrame:
        """The drivers of the `chosen` fates among the states that are `able` to give them."""
        course, descent, source = self.course, self._descent, self.source.current()
        states = self.codes[course.rows[time]]
        members = np.flatnonzero(able[states] & (states >= 0))[:MOST_CELLS]
        cells, rows = course.profiles[time].take(members), course.rows[time][members]
        # What sets two states apart is a marker, so it is taken out as a sample is.
        cells = replace(cells, samples=cells.samples.astype(int) * len(able) + states[members])
        shares = (descent.sizes * able) @ self._fates.shares
        towards = direction(self._fates.signatures[time], shares, chosen)
        block = source.read(np.sort(rows))[np.argsort(np.argsort(rows))]
        scaled = source.state == "scaled"
        # By name: a loaded tree may be joined to cells whose genes were filtered or reordered.
        columns = source.genes.find(course.genes["gene"].gather(course.columns))
        with parallel.one_blas_thread():
            return drivers(cells, towards, columns, block, source.genes.names, scaled=scaled)
