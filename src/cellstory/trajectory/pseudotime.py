"""The pseudotime of one cell type, and the genes that follow it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, checked_seed, preview
from cellstory._utils.progress import progress
from cellstory.data.columns import one_or_many, text_of
from cellstory.data.expression import Expression, Values, expression
from cellstory.data.labelling import Labelling
from cellstory.data.reduction.embedding import sample_rows
from cellstory.data.results.base import Result
from cellstory.trajectory import trends
from cellstory.trajectory.diffusion import Diffusion, Space
from cellstory.trajectory.direction import immaturity, sampling_times, start_by_gene, start_by_time

FALSE_DISCOVERY_RATE = 0.05
GUESS = (
    "The direction is a guess, so the order may run backwards. Give time=, or root= a cell or a "
    "gene that is high at the start."
)

_FEWEST_CELLS = 20
_FEWEST_GENES = 20
_FOLDS = 5
_LANDMARKS = 3000


@dataclass(frozen=True, eq=False, repr=False)
class Pseudotime(Result):
    """Cells in order, and the genes that follow the order.

    Attributes
    ----------
    cells
        cell, pseudotime (0 to 1) and the diffusion map's x and y, in the input's order.
    genes
        gene, correlation, score, p_value and q_value, strongest first.
    directed
        Whether time or a root says which end comes first. If not, the order may run backwards,
        and the sign of a gene's score says only at which end it is higher.
    label, root
        What was ordered, and the name of the first cell.
    notes
        How the first cell was chosen, and which cells were left out.
    source, rows
        The input's values, and the row in it of each ordered cell.
    parameters
        The arguments of the call.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=1, times=3, cells=40, genes=200)
    >>> order = cs.pseudotime(cells, time=False)
    >>> order.cells.columns, order.directed
    (['cell', 'pseudotime', 'x', 'y'], False)
    """

    cells: pl.DataFrame
    genes: pl.DataFrame
    label: str
    root: str
    notes: tuple[str, ...]
    source: Expression
    rows: np.ndarray
    directed: bool
    parameters: dict[str, Any]

    def __repr__(self) -> str:
        return f"Pseudotime: {self.narrative}"

    @property
    def following(self) -> pl.DataFrame:
        """The rows of `genes` that pass a false-discovery rate of 5%."""
        return self.genes.filter(pl.col("q_value") <= FALSE_DISCOVERY_RATE)

    @property
    def narrative(self) -> str:
        """What was ordered and what follows the order, in plain sentences."""
        following = self.following
        sentences = [
            f"{len(self.cells):,} cells ({self.label}) were put in order.",
            f"{len(following):,} of {len(self.genes):,} genes follow the order, at a "
            f"false-discovery rate of {FALSE_DISCOVERY_RATE:.0%}.",
        ]
        heads = ("Rising", "Falling") if self.directed else ("High at one end", "High at the other")
        for head, sign in zip(heads, (1, -1), strict=True):
            if names := following.filter(sign * pl.col("score") > 0)["gene"].to_list():
                sentences.append(f"{head}: {preview(names)}.")
        if not self.directed:
            sentences.append(GUESS)
        if following.is_empty():
            sentences.append("Any cells can be ordered; nothing says that this order is real.")
        return " ".join(sentences)

    def trends(self, genes: Sequence[str] | None = None, n: int = 6) -> pl.DataFrame:
        """The values of some genes along the order.

        Parameters
        ----------
        genes, n
            The genes; by default the `n` with the best evidence.

        Returns
        -------
        cell, pseudotime, gene and the log-normalised value, for each cell and gene.
        """
        names = one_or_many(self.genes["gene"].head(n) if genes is None else genes)
        values = self.source.values(names, self.rows)
        cells = self.cells.select("cell", "pseudotime")
        return pl.concat(
            cells.with_columns(gene=pl.lit(name), value=column)
            for name, column in zip(names, values.T, strict=True)
        )

    def _method(self) -> str:
        return (
            "Cells were ordered by diffusion pseudotime (Haghverdi et al. 2016). Genes were dealt "
            f"into {_FOLDS} folds, and each fold was tested against an order made from the others, "
            "with sequencing depth held fixed and the false-discovery rate controlled (Benjamini "
            "and Hochberg 1995)."
        )


def pseudotime(
    cells: Any,
    label: str | Sequence[str] | None = None,
    *,
    root: str | None = None,
    time: str | Literal[False] | None = None,
    order: Sequence[Any] | None = None,
    layer: str | None = None,
    values: Values | None = None,
    seed: int = 0,
) -> Pseudotime:
    """Order cells by diffusion pseudotime, and find the genes that change along it.

    An order always follows the genes that made it, even in pure noise. So the genes are dealt into
    five folds, and each fold is tested against an order made afresh from the other four.

    Parameters
    ----------
    cells
        A model's calls, a story or a tree; or an AnnData, all of which is ordered.
    label
        The type, lineage or state to order, or several. By default all cells are.
    root
        The first cell, or a gene that is high at the start. It overrules time.
    time
        The column of `obs` with the sampling times, which say where the order starts. By default
        it is the time of a story or tree, or else the one column with a name such as "time",
        "day" or "stage". False uses none. With neither time nor root the direction is a guess,
        and the result says so.
    order
        The time points from first to last, where their names do not say.
    layer
        The matrix of an AnnData to use.
    values
        What that matrix holds, where the guess is wrong: "counts", "normalised", "log" (natural),
        "log2" or "log10".
    seed
        For the folds, and for the 3,000 cells that are mapped where there are more.

    Returns
    -------
    A `Pseudotime`, with the tables `cells` and `genes`.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=1, times=3, cells=40, genes=200)
    >>> cs.pseudotime(cells).notes[0]
    "The order starts where it agrees best with 'time' (Spearman correlation 0...)."
    """
    seed = checked_seed(seed)
    source, rows, name = _chosen(cells, label, layer, values)
    anchor = _root_cell(source, rows, root)
    column, ages = sampling_times(cells, source.obs, time, order)
    ages = ages[rows]
    random = np.random.default_rng(seed)
    by_name = source.cells[rows].arg_sort().to_numpy().astype(int)
    landmarks = np.sort(by_name[sample_rows(len(rows), _LANDMARKS, random)])
    block = source.read(rows[landmarks])
    # In the order of their names, so that the folds do not depend on the order of the columns.
    genes = np.argsort(source.genes.names, kind="stable")
    genes = genes[(block > 0).sum(axis=0)[genes] > 0]
    if len(genes) < _FEWEST_GENES:
        raise InputError(f"Pseudotime needs {_FEWEST_GENES} detected genes, and got {len(genes)}.")
    folds = np.array_split(random.permutation(genes), _FOLDS)

    def mapped(using: np.ndarray) -> tuple[Diffusion, np.ndarray]:
        space = Space.fit(block, using, seed)
        both = source.gather(
            lambda part: np.c_[trends.depth_of(part[:, using]), space.place(part)], rows
        )
        return Diffusion(both[:, 2:], landmarks, anchor, seed), both[:, :2]

    diffusion = mapped(genes)[0]
    timed = start_by_time(diffusion, ages) if root is None else None
    if anchor is not None:
        start, reason = anchor, f"The order starts at cell {root}."
    elif root is not None:
        start = start_by_gene(diffusion, source.values([root], rows)[:, 0])
        reason = f"The order starts at the end where {root} is higher."
    elif timed is not None and timed.clear:
        start = timed.cell
        reason = (
            f"The order starts where it agrees best with {column!r} (Spearman correlation "
            f"{timed.correlation:.2f})."
        )
    else:
        start = start_by_gene(diffusion, immaturity(source, rows))
        reason = f"The order does not follow {column!r}. " if timed else ""
        reason += f"The order starts where cells divide more or express more genes. {GUESS}"
        timed = None
    times = diffusion.pseudotime(start)
    tables = []
    for fold in progress(folds, what="Testing genes"):
        other, depth = mapped(genes[~np.isin(genes, fold)])
        # The held-out genes helped to choose `start`, so they may only choose between two ends.
        first = min(other.ends, key=lambda cell: np.nan_to_num(times[cell], nan=np.inf))
        if anchor is not None:
            first = anchor
        elif timed and (again := start_by_time(other, ages)):
            first = again.cell
        tables.append(trends.tested(source, rows, fold, other.pseudotime(first), depth))

    ordered = np.isfinite(times)
    x, y = diffusion.plane[ordered].T
    table = {"cell": source.cells[rows[ordered]], "pseudotime": times[ordered], "x": x, "y": y}
    notes = [reason]
    if not ordered.all():
        notes.append(f"{(~ordered).sum():,} cells were left out: no path joins them to the rest.")
    listed = order if order is None or isinstance(order, str) else list(map(text_of, order))
    parameters = {"label": name, "root": root, "time": time, "order": listed, "layer": layer}
    return Pseudotime(
        cells=pl.DataFrame(table),
        genes=trends.ranked(tables),
        label=name,
        root=source.cells[int(rows[start])],
        notes=tuple(notes),
        source=source,
        rows=rows[ordered],
        directed=root is not None or timed is not None,
        parameters=parameters | {"values": values, "seed": seed},
    )


def _chosen(
    cells: Any, label: str | Sequence[str] | None, layer: str | None, values: Values | None
) -> tuple[Expression, np.ndarray, str]:
    """The values, the rows of the cells to order, and what to call those cells."""
    labelled = isinstance(cells, Labelling)
    for name, given in (("layer", layer), ("values", values)):
        if labelled and given is not None:
            raise InputError(
                f"A result keeps the matrix that it was made from, so {name}={given!r} cannot "
                "apply. Give it to the call that made the result, or give an AnnData here."
            )
    source = expression(cells.source if labelled else cells, layer, values)
    if source.state == "scaled":
        raise InputError("Pseudotime needs counts or log values, but the matrix is scaled.")
    wanted = list(map(text_of, one_or_many(label)))
    rows = np.arange(source.shape[0])
    if wanted and not labelled:
        raise InputError(
            f"An AnnData has no label {preview(wanted)}. Give a model's calls, or slice the cells."
        )
    if wanted:
        held = cells.labels.drop_nulls().value_counts(sort=True)[:, 0].to_list()
        # One of several types may be empty here, so long as it is no slip of the pen.
        absent = [name for name in wanted if name not in held]
        if absent == wanted or not set(absent) <= set(cells.label_order):
            raise InputError(f"No cell is {preview(absent)}. The cells are {preview(held, 20)}.")
        rows = np.flatnonzero(cells.labels.is_in(wanted).fill_null(False).to_numpy())
    rows = rows[source.gather(lambda block: block.sum(axis=1), rows) > 0]
    name = ", ".join(wanted) or "all types"
    if len(rows) < _FEWEST_CELLS:
        raise InputError(f"Pseudotime needs {_FEWEST_CELLS} cells, and got {len(rows)} ({name}).")
    return source, rows, name


def _root_cell(source: Expression, rows: np.ndarray, root: str | None) -> int | None:
    """The place among `rows` of the cell that `root` names; None where it names a gene."""
    if root is None:
        return None
    place = source.cells[rows].index_of(str(root))
    if place is None and source.genes.find([root])[0] < 0:
        raise InputError(
            f"The root {root!r} is neither a gene nor one of the cells to order "
            f"({preview(source.cells[rows], 3)})."
        )
    return place
