"""The two streamed passes over a time course: one to measure it, one to keep the chosen genes."""

from dataclasses import dataclass
from functools import reduce
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from cellstory._utils import parallel
from cellstory._utils.compiled import vectorised
from cellstory.data.droplets import empty_droplets
from cellstory.data.expression import Expression
from cellstory.data.gene_sums import add_gene_sums
from cellstory.data.matrix.sparse_columns import taken
from cellstory.data.matrix.stores import around
from cellstory.lineage.common.features import CellBlock, as_gene_sums

_DEEPEST = 1e5  # beyond this total, the logs of read counts would mostly show amplification noise
_SUMS_BYTES = 2**28  # of all the sums over genes and time points that are filled at once


class Measures(NamedTuple):
    """Of each cell. The last four leave out the genes that are set aside."""

    depth: np.ndarray
    genes_detected: np.ndarray
    mitochondrial: np.ndarray
    total: np.ndarray
    detected: np.ndarray
    mean_log: np.ndarray
    smallest: np.ndarray


@dataclass(frozen=True, eq=False)
class QCMetrics:
    """What the first pass found.

    `codes` is each cell's time point, or -1 if it has none, has no counts or is one of the empty
    `droplets`. `sums` is `gene_sums` of each time point. `floor` is each gene's lowest value where
    the values are scaled.
    """

    source: Expression
    codes: np.ndarray
    sums: np.ndarray
    measures: Measures
    floor: np.ndarray | None
    droplets: int

    @property
    def typical_depth(self) -> float:
        """The median cell's counts. Its smallest value is one count, whatever the units are now."""
        used = self.codes >= 0
        counts = self.measures.total[used] / self.measures.smallest[used]
        return min(float(f"{np.median(counts):.2g}"), _DEEPEST)

    def technical(self) -> pl.DataFrame:
        """depth, genes_detected and mitochondrial_share of each cell."""
        total, detected, mitochondrial = self.measures[:3]
        unknown = np.full(len(total), np.nan)
        linear = self.floor is None
        share = mitochondrial / np.where(total > 0, total, np.nan)
        table = {
            "depth": total if self.source.state == "counts" else unknown,
            "genes_detected": detected if linear else unknown,
            "mitochondrial_share": share
            if linear and self.source.genes.mitochondrial.any()
            else unknown,
        }
        return pl.DataFrame(table).fill_nan(None)

    def profiles(
        self, genes: np.ndarray, total: float | None, samples: np.ndarray, seed: int
    ) -> tuple[tuple[np.ndarray, ...], tuple[CellBlock, ...]]:
        """The rows and profiles of each time point, with cells scaled to `total` if it is given."""
        weights = np.random.default_rng(seed).integers(2**63, size=len(genes), dtype=np.uint64)
        measures, hashes = self.measures, np.zeros(len(self.codes), np.uint64)
        spreads = np.zeros(len(self.codes), np.float32)
        stacks = {time: _Stack() for time in range(len(self.sums))}

        def select(rows: np.ndarray) -> None:
            factors = None if total is None else total / measures.total[rows]
            block = taken(_read(self.source, rows, self.floor), genes, factors)
            if self.floor is None:
                np.log1p(block.data, out=block.data)
            _keys(block.indptr, block.indices, block.data, weights, rows, hashes, spreads)
            times = self.codes[rows]
            for time in np.flatnonzero(np.bincount(times)).tolist():
                own = times == time
                stacks[time].add(rows[own], block if own.all() else block[own])

        pieces = self.source.pieces(np.flatnonzero(self.codes >= 0))
        parallel.on_threads(select, pieces, shared=(), what="Selecting genes")
        every_rows, every_profiles = [], []
        for time in range(len(self.sums)):
            # Each stack is let go at once, so that only one time point is ever held twice.
            rows, values = stacks.pop(time).whole(len(genes))
            # Cells that detect the same genes are told apart by their values, then shuffled.
            order = np.lexsort((rows, spreads[rows], hashes[rows]))
            order = order[np.random.default_rng([seed, time]).permutation(len(order))]
            rows, values = rows[order], values[order]
            detected = np.log(np.maximum(measures.detected[rows], 1))
            detected -= detected.mean()
            depth = np.column_stack([detected, detected**2, measures.mean_log[rows]])
            every_rows.append(rows)
            no_axes = np.zeros((len(rows), 0), np.float32)
            every_profiles.append(CellBlock(values, depth, samples[rows], no_axes))
        return tuple(every_rows), tuple(every_profiles)


class _Stack:
    """Blocks in the order in which threads add them. A list of them would hold its memory twice."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._rows: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []
        self._data, self._indices = bytearray(), bytearray()

    def add(self, rows: np.ndarray, block: sparse.csr_array) -> None:
        with self._lock:
            self._rows.append(rows)
            self._lengths.append(np.diff(block.indptr))
            self._data += block.data.data
            self._indices += block.indices.astype(np.int32, copy=False).data

    def whole(self, columns: int) -> tuple[np.ndarray, sparse.csr_array]:
        data, indices = (
            np.frombuffer(self._data, np.float32),
            np.frombuffer(self._indices, np.int32),
        )
        starts = np.append(0, np.concatenate(self._lengths).cumsum())
        return np.concatenate(self._rows), around(data, indices, starts, columns)


def qc_metrics(source: Expression, codes: np.ndarray, times: int, aside: np.ndarray) -> QCMetrics:
    """Measure every cell, and every gene in each time point.

    `codes` has each cell's time point. The genes that `aside` marks count as absent, but for the
    technical measures.
    """
    floor = None
    if source.state == "scaled":
        # Measured from its lowest value, a scaled gene again shows where it was not detected.
        lowest = parallel.on_threads(
            lambda rows: source.read(rows).toarray().min(axis=0),
            source.pieces(np.flatnonzero(codes >= 0)),
            shared=(),
            what="Reading",
        )
        floor = np.min(lowest, axis=0)
    sums, measures = _measured(source, codes, times, aside, floor)
    droplets = empty_droplets(measures.depth, source)
    if droplets.any():
        codes = np.where(droplets, -1, codes)
        sums, measures = _measured(source, codes, times, aside, floor)
    usable = codes if floor is not None else np.where(measures.total > 0, codes, -1)
    sums = as_gene_sums(sums, np.bincount(usable[usable >= 0], minlength=times))
    return QCMetrics(source, usable, sums, measures, floor, int(droplets.sum()))


def _measured(
    source: Expression, codes: np.ndarray, times: int, aside: np.ndarray, floor: np.ndarray | None
) -> tuple[np.ndarray, Measures]:
    """`add_gene_sums` of each time point's log values, and the measures of its cells."""
    weights = np.column_stack([source.genes.mitochondrial, ~aside]).astype(np.float32)
    measures = np.full((len(Measures._fields), len(codes)), np.nan)

    def measure(pieces: list[np.ndarray]) -> np.ndarray:
        sums = np.zeros((times, source.shape[1], 4))
        for rows in pieces:
            block = _read(source, rows, floor)
            own, values = np.zeros((len(measures), len(rows))), np.empty_like(block.data)
            _measure(block.indptr, block.indices, block.data, weights, floor is None, own, values)
            if floor is None:
                np.log1p(values, out=values)
            logs = around(values, block.indices, block.indptr, block.shape[1])
            own[5] = logs.sum(axis=1) / block.shape[1]
            measures[:, rows] = own
            add_gene_sums(sums, logs, codes[rows])
        return sums

    pieces = source.pieces(np.flatnonzero(codes >= 0))
    # Their number does not depend on the machine, so neither does the order of adding.
    count = max(min(len(pieces), 32, _SUMS_BYTES // (32 * times * source.shape[1])), 1)
    batches = [pieces[start::count] for start in range(count)]
    parts = parallel.on_threads(measure, batches, shared=(), what="Measuring")
    return reduce(np.add, parts), Measures(*measures)


@vectorised
def _measure(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    normalise: bool,
    measures: np.ndarray,
    counted: np.ndarray,
) -> None:
    """Fills a block's `measures` but the mean log, and its values that are `counted`, per 10,000.

    `weights` (genes, 2) are 1 for a mitochondrial gene, and for one that is not set aside.
    """
    for cell in range(len(starts) - 1):
        own = range(np.uint64(starts[cell]), np.uint64(starts[cell + 1]))
        depth = mitochondrial = total = 0.0
        genes, detected, smallest = 0, 0, np.float32(np.inf)
        for at in own:
            gene, value = np.uint32(columns[at]), values[at]
            counted[at] = kept = value * weights[gene, 1]
            depth, genes = depth + value, genes + (value > 0)
            mitochondrial += value * weights[gene, 0]
            total, detected = total + kept, detected + (kept > 0)
            smallest = kept if 0 < kept < smallest else smallest
        factor = np.float32(1e4 / total if normalise and total else 1)
        for at in own:
            counted[at] *= factor
        measures[0, cell], measures[1, cell], measures[2, cell] = depth, genes, mitochondrial
        measures[3, cell], measures[4, cell], measures[6, cell] = total, detected, smallest


@vectorised
def _keys(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    hashes: np.ndarray,
    spreads: np.ndarray,
) -> None:
    """For a block's `rows`, sums of the genes' random `weights`: plain, and times the values."""
    for cell, row in enumerate(rows):
        plain, weighted = np.uint64(0), 0.0
        for at in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            weight = weights[np.uint32(columns[at])]
            plain, weighted = plain + weight, weighted + np.int64(weight) * np.float64(values[at])
        hashes[row], spreads[row] = plain, weighted


def _read(source: Expression, rows: np.ndarray, floor: np.ndarray | None) -> sparse.csr_array:
    block = source.read(rows)
    return block if floor is None else sparse.csr_array(block.toarray() - floor)
