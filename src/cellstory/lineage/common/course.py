"""A time course made ready for `discover` and `trace`: usable cells, chosen genes, features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cellstory._utils import parallel
from cellstory._utils.errors import InputError, preview
from cellstory._utils.text import counted
from cellstory.data.columns import Groups, groups, strings
from cellstory.data.expression import Expression, Values, expression
from cellstory.data.reduction import embedding
from cellstory.data.reduction.pca import principal_axes
from cellstory.data.results.fingerprint import fingerprint
from cellstory.data.time import TimePoints, time_points
from cellstory.lineage.common.clustering.separation import Cells
from cellstory.lineage.common.covariates import (
    LIBRARY,
    PASSED_OVER,
    TAKEN,
    are_populations,
    sample_column,
    set_aside,
)
from cellstory.lineage.common.features import CellBlock, corrected_pca, hvg_scores, top
from cellstory.lineage.common.qc import QCMetrics, qc_metrics

RECIPES = ("default", "paper")
_NARROW_PANEL = 1000  # genes; such a matrix was selected already, and is used whole
_PAPER_GENES = 500
_PAPER_TOTAL = 1e4
_DEFAULT_GENES = 2000  # kept for fates, the audit and `assign`; the axes use the best of them
_FEATURE_GENES = 500
_HELD_VALUES = 200_000_000  # 1.6 GB; a course with more keeps fewer genes, but those of the axes
_FEATURE_AXES = 50
_FEATURE_CELLS = 12_000
_JUDGED_CELLS = 500  # of each time point, to tell replicates from sorted populations


@dataclass(frozen=True, eq=False, repr=False)
class TimeCourse:
    """The cells of each time point, ready to cluster.

    `rows[t]` are the input rows of time point t, in a pseudo-random order that follows from the
    cells' values and the seed alone, and `profiles[t]` their log values in that order. `genes` has
    gene, variability and selected for every gene, and `technical` has depth, genes_detected and
    mitochondrial_share for every input row, null where the matrix cannot tell.
    """

    source: Expression
    time: TimePoints
    sample: str | None  # the column that gave `samples`
    samples: Groups | None
    recipe: str
    rows: tuple[np.ndarray, ...]
    profiles: tuple[CellBlock, ...]
    total: float | None  # to which each cell was scaled
    genes: pl.DataFrame
    technical: pl.DataFrame
    notes: tuple[str, ...]
    columns: np.ndarray  # the gene of `source` in each column of the profiles
    floor: np.ndarray | None = None  # taken from each column of scaled values
    sample_named: bool = True  # by the user, and not found among the columns
    # What a tree of this process was asked and found, where `discover` would find the same.
    reusable: dict[str, Any] = field(default_factory=dict, init=False)
    _embeddings: dict[str | int, pl.DataFrame] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        cells = sum(map(len, self.rows))
        return f"TimeCourse({cells:,} cells, {len(self.time)} time points, recipe={self.recipe!r})"

    @property
    def shown_samples(self) -> Groups | None:
        """The samples for a view. Views get sent on, so they number those of an unasked column."""
        if self.samples is None or self.sample_named:
            return self.samples
        numbers = range(1, len(self.samples.names) + 1)
        return Groups(tuple(f"sample {number}" for number in numbers), self.samples.codes)

    @property
    def about_sample(self) -> list[str]:
        """The note on a column of samples that the user did not name, which a narrative repeats."""
        return [note for note in self.notes if TAKEN in note or PASSED_OVER in note]

    @cached_property
    def features(self) -> np.ndarray:
        """(input rows, d) float32, one space for all time points; zeros for unusable cells."""
        paper = self.recipe == "paper"
        blocks = [part.values.toarray() if paper else part.points for part in self.profiles]
        features = np.zeros((self.source.shape[0], blocks[0].shape[1]), np.float32)
        for rows, block in zip(self.rows, blocks, strict=True):
            features[rows] = block
        return features

    @cached_property
    def stacked_rows(self) -> np.ndarray:
        """The usable rows, the time points taking turns, so that the first stand for the rest."""
        turns = np.concatenate([np.arange(len(rows)) for rows in self.rows])
        return np.concatenate(self.rows)[np.argsort(turns, kind="stable")]

    @cached_property
    def stacked(self) -> Cells:
        """The cells of `stacked_rows`."""
        rows = self.stacked_rows
        times = strata = self.time.codes[rows].astype(np.intp)
        if self.samples is not None:
            pairs = times * (len(self.samples.names) + 1) + self.samples.codes[rows] + 1
            _, strata, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
            # Cells that are alone in their samples count as one sample.
            strata = np.where(sizes[strata] > 1, len(self.time) + strata, times)
        return Cells(self.features[rows], times, strata)

    def stands_for(self, cells: Any, asked: dict[str, Any]) -> bool:
        """Whether it is `reusable` with these `settings`, and the cells have not changed since."""
        then = self.source
        if self.reusable.get("settings") != asked or then.owner is not cells:
            return False
        now = expression(cells, asked["layer"], asked["values"])
        time = time_points(now.obs, asked["time"], asked["order"])
        sample = sample_column(now.obs, asked["sample"], time, look=True)[0]
        if (sample, time.values, now.shape) != (self.sample, self.time.values, then.shape):
            return False
        pairs: list[tuple[Any, Any]] = [
            (now.cells, then.cells),
            (now.genes.names, then.genes.names),
            (time.codes, self.time.codes),
            (fingerprint(now).values, fingerprint(then).values),
        ]
        if sample is not None and self.samples is not None:
            pairs.append((groups(now.obs, sample).codes, self.samples.codes))
        return then.current() is then and all(np.array_equal(*pair) for pair in pairs)

    def embed_by_time(self, method: str | None) -> pl.DataFrame:
        """cell, time, x, y: a key of obsm, or each time point by itself by "pca" or "tsne"."""
        method = embedding.chosen(self.source, method, "pca")
        if method not in embedding.METHODS:
            own = embedding.embed(self.source, method)
            return self._table([own[rows] for rows in self.rows])
        if method not in self._embeddings:
            points = [self.features[rows] for rows in self.rows]
            places = parallel.run(embedding.embed_2d, points, shared=(method,), what="Embedding")
            self._embeddings[method] = self._table(places)
        return self._embeddings[method]

    def projection(self, reference: int) -> pl.DataFrame:
        """cell, time, x, y: every time point on the first two principal axes of one."""
        if reference not in self._embeddings:
            centre, axes = embedding.first_two_axes(self.features[self.rows[reference]])
            places = [(self.features[rows] - centre) @ axes for rows in self.rows]
            self._embeddings[reference] = self._table(places)
        return self._embeddings[reference]

    def _table(self, places: list[np.ndarray]) -> pl.DataFrame:
        """In the input's row order, with nulls for cells that were left out."""
        points = np.full((len(self.features), 2), np.nan, np.float32)
        points[np.concatenate(self.rows)] = np.concatenate(places)
        table = {"cell": self.source.cells, "time": self.time.series()}
        return pl.DataFrame({**table, "x": points[:, 0], "y": points[:, 1]}).fill_nan(None)


def settings(
    time: str,
    sample: str | bool | None,
    layer: str | None,
    values: Values | None,
    order: Sequence[Any] | None,
    ignore: tuple[str, ...],
    seed: int,
) -> dict[str, Any]:
    """The arguments of `prepare` that `trace` and `discover` share, in a form that compares."""
    order = order if order is None or isinstance(order, str) else list(order)
    cells = {"time": time, "sample": sample, "order": order}
    return cells | {"layer": layer, "values": values, "ignore": ignore, "seed": seed}


def prepare(
    cells: Any,
    *,
    time: str,
    sample: str | bool | None = None,
    layer: str | None = None,
    values: Values | None = None,
    order: Sequence[Any] | None = None,
    ignore: str | Iterable[str] | None = None,
    representation: Any = None,
    recipe: str = "default",
    seed: int = 0,
) -> TimeCourse:
    """Normalise an AnnData and select its genes, in two passes over the matrix."""
    if recipe not in RECIPES:
        raise InputError(f"There is no recipe {recipe!r}. The recipes are {preview(RECIPES)}.")
    default = recipe == "default"
    source = expression(cells, layer, values)
    points = time_points(source.obs, time, order)
    named = isinstance(sample, str)
    sample, about_sample = sample_column(source.obs, sample, points, look=default)
    samples = None if sample is None else groups(source.obs, sample)
    aside, about_genes = set_aside(source.genes, ignore, conditions=default)
    found = qc_metrics(source, points.codes, len(points), aside)
    _refuse_empty(points, found)

    narrow = source.shape[1] <= _NARROW_PANEL
    scores, chosen = _choose_genes(found.sums, recipe, narrow, aside)
    if source.state == "scaled" or (not default and narrow):
        total = None
    else:
        total = found.typical_depth if default else _PAPER_TOTAL
    codes = np.zeros(source.shape[0], np.int32) if samples is None else samples.codes
    rows, profiles = found.profiles(chosen, total, codes, seed)
    if sample is not None and about_sample and LIBRARY.match(sample):  # found, and not named
        pooled = tuple(replace(part, samples=np.zeros_like(part.samples)) for part in profiles)
        first = _placed(tuple(part.take(slice(_JUDGED_CELLS)) for part in pooled))
        own = [part.samples[:_JUDGED_CELLS] for part in profiles]
        if are_populations([part.points for part in first], own):
            about_sample = [
                f"The column {sample!r} {PASSED_OVER}, since its samples differ as sorted or "
                f"dissected populations do. If they are replicates, give sample={sample!r}."
            ]
            sample, samples, profiles = None, None, pooled
    if representation is not None:
        own = _representation(source, representation, rows)
        profiles = tuple(replace(part, points=x) for part, x in zip(profiles, own, strict=True))
    elif default:
        profiles = _placed(profiles)

    genes = pl.DataFrame(
        {
            "gene": strings(source.genes.names),
            "variability": pl.Series(np.where(np.isfinite(scores), scores, np.nan)).fill_nan(None),
            "selected": np.isin(np.arange(len(scores)), chosen),
        }
    )
    notes = [*source.notes, *points.notes, *about_sample]
    if found.droplets:
        notes.append(f"Left out as empty droplets: {counted(found.droplets, 'barcode')}.")
    if empty := int((points.codes >= 0).sum()) - sum(map(len, rows)) - found.droplets:
        notes.append(f"Left out for having no counts: {counted(empty, 'cell')}.")
    notes += [*about_genes, *_steps(source, total, len(chosen))]
    if representation is not None:
        notes.append("Cells are compared in the representation that was given.")
    elif default:
        notes += _corrections(source, sample)
    return TimeCourse(
        source=source,
        time=points,
        sample=sample,
        samples=samples,
        recipe=recipe,
        rows=rows,
        profiles=profiles,
        columns=chosen,
        total=total,
        floor=None if found.floor is None else found.floor[chosen],
        genes=genes,
        technical=found.technical(),
        notes=tuple(notes),
        sample_named=named,
    )


def _representation(source: Expression, given: Any, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The user's coordinates of each time point's cells, centred and of a usual size."""
    if isinstance(given, str):
        points = source.obsm(given)
    else:
        try:
            points = np.asarray(given, np.float32)
        except (TypeError, ValueError):
            points = np.empty(0)
        if points.ndim != 2 or len(points) != source.shape[0] or not points.size:
            raise InputError(
                "representation must be a key of obsm, or numbers with a row for each of the "
                f"{source.shape[0]:,} cells."
            )
    used = points[np.concatenate(rows)]
    if bad := int((~np.isfinite(used).all(axis=1)).sum()):
        raise InputError(f"The representation lacks values for {counted(bad, 'cell')}.")
    centre = used.mean(axis=0, dtype=np.float64).astype(np.float32)
    fitted = used[:: -(-len(used) // _FEATURE_CELLS)] - centre
    axes = principal_axes(fitted, 2 * _FEATURE_AXES)[1] / (fitted.std() or 1)
    return [(points[own] - centre) @ axes for own in rows]


def _placed(profiles: tuple[CellBlock, ...]) -> tuple[CellBlock, ...]:
    """On shared axes: a lineage recurs over time and adds up in them, and one embryo does not."""
    cells = _FEATURE_CELLS // len(profiles)
    points = corrected_pca(
        profiles, genes=_FEATURE_GENES, axes=_FEATURE_AXES, cells=cells, fewest_axes=2
    )
    return tuple(replace(part, points=own) for part, own in zip(profiles, points, strict=True))


def _refuse_empty(points: TimePoints, found: QCMetrics) -> None:
    sizes = np.bincount(found.codes[found.codes >= 0], minlength=len(points))
    if empty := [points.phrase(int(index)) for index in np.flatnonzero(sizes == 0)]:
        raise InputError(
            f"No cell of {preview(empty)} has any counts. Remove that time point, or name the "
            "matrix that holds its counts with layer=."
        )


def _choose_genes(
    sums: np.ndarray, recipe: str, narrow: bool, aside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's variability, and the chosen genes in an order set by their own values."""
    pooled = sums.sum(axis=0)
    if recipe == "paper":
        scores = hvg_scores(pooled[None])
    else:
        # Each time point names its own genes, however few cells it has.
        each = np.array([hvg_scores(part[None]) for part in sums])
        typical = [
            np.median(row[np.isfinite(row)]) if np.isfinite(row).any() else 0 for row in each
        ]
        scores = (each - np.array(typical)[:, None]).max(axis=0)
    count = _PAPER_GENES if recipe == "paper" else _DEFAULT_GENES
    if narrow:
        chosen = np.flatnonzero(~aside)
    else:
        chosen = top(scores, count)
        fitting = np.count_nonzero(pooled[1, chosen].cumsum() <= _HELD_VALUES)
        chosen = chosen[: max(fitting, _FEATURE_GENES)]
    if not chosen.size:
        raise InputError(
            "No gene varies among three or more cells of a time point, so there is nothing to "
            "cluster. Check the matrix, and the column given as time."
        )
    # Whole numbers first: they are the same whether the values came as counts, CPM or logs.
    keys = (pooled[2].astype(np.float32), *sums[:, 1], pooled[1])
    return scores, chosen[np.lexsort([key[chosen] for key in keys])]


def _steps(source: Expression, total: float | None, genes: int) -> list[str]:
    if source.state == "scaled":
        values = "The values were neither normalised nor logged."
    elif total is None:
        values = "The values are used as log(1 + x), without normalising."
    else:
        values = f"Each cell was scaled to a total of {total:,.0f}, then logged as log(1 + x)."
    every = source.shape[1]
    return [
        values,
        f"All {every:,} genes are used."
        if genes == every
        else f"The {genes:,} most variable of {every:,} genes are used.",
    ]


def _corrections(source: Expression, sample: str | None) -> list[str]:
    depth = "a cell's overall signal" if source.state == "scaled" else "sequencing depth"
    steps = [f"The effect of {depth} on genes of each abundance was removed."]
    if sample is not None:
        steps.append(
            f"Cells are compared along the axes on which they differ within one {sample!r}, so "
            "a difference that exists only between samples makes no lineage."
        )
    return steps
