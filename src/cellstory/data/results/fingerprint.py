"""Finding a result's cells in an AnnData. Names alone cannot: every plate has an A1."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory.data.columns import codes_of
from cellstory.data.expression import Expression

_CELLS = 128
_RUNS = 8  # of neighbouring rows, which are quick to read from disk
_GENES = 96
_FEWEST_GENES = 8
SAME = 0.9  # the share of the cells that must be recognised


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """The (rows, genes) log values of a few cells in their most variable genes."""

    rows: np.ndarray
    genes: tuple[str, ...]
    values: np.ndarray

    def recognised(self, other: Expression, places: np.ndarray) -> float | None:
        """The share of these cells that are most like the cell of `other` at their own place.

        `places` has a row of `other`, or -1, for each cell of the result. Normalising, scaling or
        filtering genes leaves the share near 1. It is None if too little is shared to tell.
        """
        columns, rows = other.genes.find(self.genes), places[self.rows]
        if (columns >= 0).sum() < min(_FEWEST_GENES, len(columns)) or (rows < 0).all():
            return None
        then = self.values[rows >= 0][:, columns >= 0]
        now = other.values(other.genes.names[columns[columns >= 0]], rows[rows >= 0])
        likeness = _standard(then) @ _standard(now).T
        return float(np.mean(likeness.diagonal() >= likeness.max(axis=1) - 1e-4))


def fingerprint(source: Expression) -> Fingerprint:
    """Of cells from all parts of the matrix."""
    now, cells, run = source.current(), source.shape[0], _CELLS // _RUNS
    starts = np.linspace(0, max(cells - run, 0), _RUNS).astype(int)
    rows = np.unique(np.minimum(starts[:, None] + np.arange(run), cells - 1))
    values = now.for_display(now.read(rows)).toarray()
    genes = np.argsort(-values.var(axis=0), kind="stable")[:_GENES]
    return Fingerprint(rows, tuple(now.genes.names[genes]), values[:, genes])


def placings(own: pl.Series, names: pl.Series) -> list[np.ndarray]:
    """Each way in which a result's cells may lie among named rows: a row, or -1, for each cell.

    One list must hold the other. Where names repeat, only unbroken runs are candidates.
    """
    if own.equals(names):
        return [np.arange(len(own))]
    places = codes_of(own, names)
    if (places < 0).any() and len(strange := names.filter(~names.is_in(own.implode()))):
        raise unlabelled(strange, len(names), own)
    repeated = pl.concat(
        one.filter(one.is_duplicated() & one.is_in(other.implode())).alias("cell")
        for one, other in ((own, names), (names, own))
    )
    if repeated.is_empty():
        return [places]
    starts = [at for at in (names == own[0]).arg_true() if names[at : at + len(own)].equals(own)]
    if not starts:
        raise ambiguous(repeated)
    return [start + np.arange(len(own)) for start in starts]


def unlabelled(strange: pl.Series, total: int, known: pl.Series) -> InputError:
    """The refusal of cells that a labelling lacks."""
    return InputError(
        f"These are not the same cells: {len(strange):,} of {total:,} have no label "
        f"({preview(strange)}). The labelled ones are {preview(known)}."
    )


def ambiguous(repeated: pl.Series) -> InputError:
    """The refusal of names that stand for several cells."""
    return InputError(
        f"Cells cannot be matched by name, since names repeat ({preview(repeated.unique().sort())})"
        ". Keep the rows in their order, or call obs_names_make_unique first."
    )


def _standard(values: np.ndarray) -> np.ndarray:
    """Genes of unit variance, in cells of unit length."""
    centred = values - values.mean(axis=0, dtype=np.float64)
    centred /= np.maximum(centred.std(axis=0), 1e-3)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
