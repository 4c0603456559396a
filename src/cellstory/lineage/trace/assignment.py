"""Places cells on a tree that was fitted to others, and finds those that fit nowhere.

A new type differs from every state in genes that the tree's axes need not hold. So a cell's misfit
is measured in the genes: its difference from its state's mean, as far as its neighbours share that
difference. Sampling noise is not shared, so depth hardly matters.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cellstory._utils.errors import InputError, preview
from cellstory.data.expression import Expression
from cellstory.data.reduction.pca import principal_axes
from cellstory.lineage.common.clustering.consensus import ranks_within
from cellstory.lineage.common.clustering.distances import squared_distances
from cellstory.lineage.common.clustering.partitions import group_means
from cellstory.lineage.common.clustering.separation import Cells
from cellstory.lineage.common.clustering.states import classify
from cellstory.lineage.common.course import TimeCourse
from cellstory.lineage.common.covariates import set_aside
from cellstory.lineage.common.features import (
    abundance_basis,
    gene_scale,
    gene_sums,
    hvg_scores,
    top,
)

_GENES = 1000
_KNOWN_CELLS = 6000
_BLOCK_CELLS = 4000
_NEIGHBOURS = 10
_AXES = 15
_MARGIN = 2  # times the misfit of a state's own worst cells
_WORST = 0.97
_PRIOR_CELLS = 1 / (1 - _WORST)  # so many hold one of them


@dataclass(frozen=True)
class Placement:
    """Each cell's nearest state (-1 with no counts), and its misfit; above 1 it fits none."""

    states: np.ndarray
    misfit: np.ndarray


def place(
    course: TimeCourse,
    codes: np.ndarray,
    source: Expression,
    times: np.ndarray,
    ignored: tuple[str, ...] | None,
) -> Placement:
    """`codes` are the course's states. `times` are the new cells' time points, or -1."""
    known, states, own = _known(course, codes)
    columns, places = _shared_genes(course, known, source)
    sums = gene_sums(known[:, columns])[None]
    scale, count = gene_scale(sums), codes.max() + 1
    basis = abundance_basis(sums[0], scale)
    origin = sums[0, 2] / sums[0, 0]

    def standard(values: np.ndarray) -> np.ndarray:
        values = ((values - origin) / scale).astype(np.float32)
        return values - values @ basis @ basis.T

    values = standard(known[:, columns].toarray())
    gram = values.T @ values
    gram.flat[:: len(gram) + 1] += 0.01 * gram.trace() / len(gram) + 1e-6
    weights = np.linalg.solve(gram, values.T @ (own.points - own.points.mean(axis=0)))
    model = _Model(
        Cells(values @ weights, own.times, own.times),
        states,
        weights,
        group_means(values, states, count),
    )
    border = _borders(values, values - model.means[states], states, count)

    new, filled = _read(course, source, places, ignored)
    # In an order that follows from the values, so that the order of the rows does not matter.
    keys = new @ np.random.default_rng(0).random(new.shape[1])
    rows = np.flatnonzero(filled)[np.argsort(keys[filled], kind="stable")]
    found = Placement(np.full(len(filled), -1), np.full(len(filled), np.nan))
    blocks = -(-len(rows) // _BLOCK_CELLS)
    for block in (rows[start::blocks] for start in range(blocks)):
        dense = new[block].toarray()
        if course.floor is not None:
            dense -= course.floor[columns]
        found.states[block], found.misfit[block] = model.place(
            standard(dense), times[block], border
        )
    return found


@dataclass(frozen=True)
class _Model:
    """The tree's cells and their states; the map from genes to its axes; the states' mean genes."""

    cells: Cells
    states: np.ndarray
    weights: np.ndarray
    means: np.ndarray

    def place(
        self, values: np.ndarray, times: np.ndarray, border: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A cell that fits no state of its own time point, being ahead or behind, may take any."""
        anytime = np.full(len(times), self.cells.times.max() + 1)
        times = np.where(times < 0, anytime, times)
        for _ in range(2):
            values = values - self._batch(values, self._nearest(values, times))
        found = [self._nearest(values, each) for each in (times, anytime)]
        misfit = [_shared(values, values - self.means[own]) / border[own] for own in found]
        other = (misfit[0] > 1) & (misfit[1] <= 1)
        return np.where(other, found[1], found[0]), np.maximum(np.where(other, *misfit[::-1]), 0)

    def _nearest(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        return classify(self.cells, self.states, values @ self.weights, times)

    def _batch(self, values: np.ndarray, states: np.ndarray) -> np.ndarray:
        """What moves the cells of every state alike. One state cannot tell that from a new type."""
        held = np.flatnonzero(np.bincount(states) >= _NEIGHBOURS)
        if len(held) < 2:
            return np.zeros(values.shape[1], np.float32)
        offsets = (group_means(values, states, len(self.means)) - self.means)[held]
        # The parts of a new type that is divided among states do not differ as those states do.
        known = self.means[held] - self.means[held].mean(axis=0)
        if np.vdot(known + offsets, known) < np.vdot(known, known) / 2:
            return np.zeros(values.shape[1], np.float32)
        return np.median([*offsets, 0 * offsets[0]] if len(held) == 2 else offsets, axis=0)


def _borders(
    values: np.ndarray, residuals: np.ndarray, states: np.ndarray, count: int
) -> np.ndarray:
    """For each state, the misfit beyond which a cell is not one of its own.

    It follows that state's own worst cells, or a state that mixes two types would excuse every
    new one. A small state borrows from the rest, and has a less certain mean.
    """
    misfit, sizes = np.abs(_shared(values, residuals)), np.bincount(states, minlength=count)
    own = [np.quantile(misfit[states == at], _WORST) if sizes[at] else 0 for at in range(count)]
    worst = (sizes * own + _PRIOR_CELLS * np.quantile(misfit, _WORST)) / (sizes + _PRIOR_CELLS)
    errors = np.vdot(residuals, residuals) / len(values) / np.maximum(sizes, 1)
    return _MARGIN * worst + 2 * errors


def _known(course: TimeCourse, codes: np.ndarray) -> tuple[sparse.csr_array, np.ndarray, Cells]:
    """The values, states and points of the first cells of each state."""
    most = max(_KNOWN_CELLS // (codes.max() + 1), 2 * _NEIGHBOURS)
    chosen = [(codes[rows] >= 0) & (ranks_within(codes[rows]) < most) for rows in course.rows]
    rows = np.concatenate([own[kept] for own, kept in zip(course.rows, chosen, strict=True)])
    blocks = [part.values[kept] for part, kept in zip(course.profiles, chosen, strict=True)]
    times = course.time.codes[rows].astype(np.intp)
    return (
        sparse.vstack(blocks, format="csr"),
        codes[rows],
        Cells(course.features[rows], times, times),
    )


def _shared_genes(
    course: TimeCourse, known: sparse.csr_array, source: Expression
) -> tuple[np.ndarray, np.ndarray]:
    """The course's most variable columns that the new cells have, and where they have them."""
    if (source.state == "scaled") != (course.total is None):
        raise InputError(
            "One of the two matrices holds scaled values and the other does not, so they cannot be "
            "compared. Name a matrix of the same kind with layer= or values=."
        )
    names = course.genes["gene"].gather(course.columns).to_list()
    places = source.genes.find(names)
    if 2 * np.count_nonzero(places >= 0) < len(names):
        raise InputError(
            f"The cells have only {np.count_nonzero(places >= 0):,} of the tree's {len(names):,} "
            f"genes ({preview(names)}); half are needed. Theirs are {preview(source.genes.names)}."
        )
    scores = np.nan_to_num(hvg_scores(gene_sums(known)[None]), neginf=-1e9)
    columns = top(np.where(places >= 0, scores, -np.inf), _GENES)
    return columns, places[columns]


def _read(
    course: TimeCourse, source: Expression, places: np.ndarray, ignored: tuple[str, ...] | None
) -> tuple[sparse.csr_array, np.ndarray]:
    """The new cells' values as the course has its own, and which cells have any."""
    present = [name for name in ignored or () if source.genes.find([name])[0] >= 0]
    counted = ~set_aside(source.genes, present, conditions=True)[0]
    parts = source.map(_select, places, counted, course.total, what="Reading")
    return sparse.vstack([part for part, _ in parts], format="csr"), np.concatenate(
        [own for _, own in parts]
    )


def _select(
    block: sparse.csr_array, places: np.ndarray, counted: np.ndarray, total: float | None
) -> tuple[sparse.csr_array, np.ndarray]:
    values = block[:, places]
    if total is None:
        return values, np.ones(block.shape[0], bool)
    totals = block @ counted.astype(np.float64)
    factors = np.repeat(total / np.where(totals > 0, totals, 1), np.diff(values.indptr))
    values.data = np.log1p(values.data * factors, dtype=np.float32)
    return values, totals > 0


def _shared(values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The product of each cell's residual with the mean residual of its neighbours."""
    count = min(_NEIGHBOURS, len(values) - 1)
    if not count:
        return np.zeros(len(values))
    centred = values - values.mean(axis=0)
    points = centred @ principal_axes(centred, _AXES)[1]
    distances = squared_distances(points, points)
    np.fill_diagonal(distances, np.inf)
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.mean([np.vecdot(residuals, residuals[column]) for column in near.T], axis=0)
