"""What a file keeps of a result's cells, and the way back from that to an AnnData."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory.data.columns import strings
from cellstory.data.expression import Expression, expression
from cellstory.data.genes.identity import Genes
from cellstory.data.matrix.state import State
from cellstory.data.reduction import embedding
from cellstory.data.results.fingerprint import SAME, Fingerprint, ambiguous, fingerprint, placings
from cellstory.data.results.methods import installed

# Imputed or batch-corrected values blur a cell, yet it is recognised far more often than by chance.
_RELATED = 0.15


@dataclass(frozen=True, eq=False)
class SavedCells:
    """No matrix and no `obs`. `versions` are those of the packages that made the result."""

    cells: pl.Series
    genes: Genes
    notes: tuple[str, ...]
    state: State
    layer: str | None
    values: Any
    fingerprint: Fingerprint | None
    embeddings: dict[str, np.ndarray]
    versions: dict[str, str]


_origins: WeakKeyDictionary[Expression, SavedCells] = WeakKeyDictionary()


def versions(source: Expression | None) -> dict[str, str]:
    """The packages at the time when a result of these cells was made."""
    return _origins[source].versions if source is not None and source in _origins else installed()


def saved(source: Expression, *, laid_out: bool) -> SavedCells:
    """The record of a source. With `laid_out`, it holds an embedding even if one must be made."""
    if not source.has_matrix:
        return _origins[source]
    with suppress(InputError):  # a matrix that can no longer be read must not cost the result
        if laid_out or embedding.own(source):
            embedding.embed(source)
    described = source.cells, source.genes, source.notes, source.state, source.layer, source.stated
    return SavedCells(*described, _fingerprint(source), embedding.made(source), versions(source))


def restored(record: SavedCells, cells: Any) -> Expression:
    """The source of a loaded result: the same cells in an AnnData or, with None, their names."""
    if cells is None:
        source = Expression.without_matrix(record.cells, record.genes, record.notes, record.state)
    else:
        source = replace(_found(record, cells), notes=record.notes)
    embedding.remember(source, record.embeddings)
    _origins[source] = record
    return source


def places_in(cells: Any, source: Expression) -> np.ndarray:
    """For each cell of a result, its row in an AnnData that holds all or some of them, or -1."""
    if (places := source.rows_in(cells)) is not None:
        return places
    options = placings(source.cells, strings(cells.obs_names))
    shares: list[float | None] = [None] * len(options)
    with suppress(InputError):  # labels can be written where there is no matrix to compare
        if (known := _fingerprint(source)) is not None:
            other = expression(cells)
            shares = [known.recognised(other, places) for places in options]
    fitting = [at for at, share in enumerate(shares) if share is None or share >= _RELATED]
    if not fitting:
        raise _other_values()
    if len(fitting) > 1:
        raise ambiguous(source.cells)
    return options[fitting[0]]


def refuse_namesakes(source: Expression, other: Expression) -> None:
    """Refuse the cells of a result that have the names of other cells, but not their values."""
    if source is other or not other.has_matrix or other.owner is source.owner:
        return
    shares: list[float | None] = [None]
    with suppress(InputError):  # names that do not match are refused where they are matched
        if (known := _fingerprint(source)) is not None:
            shares = [known.recognised(other, at) for at in placings(source.cells, other.cells)]
    if all(share is not None and share < _RELATED for share in shares):
        raise _other_values()


def _fingerprint(source: Expression) -> Fingerprint | None:
    if source in _origins:
        return _origins[source].fingerprint
    with suppress(InputError):
        return fingerprint(source)
    return None


def _found(record: SavedCells, cells: Any) -> Expression:
    matrices = _matrices(record, cells)
    options = placings(record.cells, matrices[0].cells)
    if len(lacking := record.cells.filter(options[0] < 0)):
        raise InputError(
            f"These are not the same cells: {len(lacking):,} of the result's {len(record.cells):,} "
            f"are missing ({preview(lacking)}). Give all of them, or load it without cells."
        )
    known = record.fingerprint
    for matrix in matrices:
        fitting = [
            places
            for places in options
            if known is None or (known.recognised(matrix, places) or 0) >= SAME
        ]
        if len(fitting) > 1:
            raise ambiguous(record.cells)
        if fitting and np.array_equal(fitting[0], np.arange(matrix.shape[0])):
            return matrix
        if fitting:
            return expression(cells, matrix.layer, matrix.stated, rows=fitting[0])
    raise _other_values()


def _matrices(record: SavedCells, cells: Any) -> list[Expression]:
    """The matrix that was used, if it holds the same kind of values, and the usual choice."""
    found = []
    with suppress(InputError):
        found.append(expression(cells, record.layer, record.values))
    same = found and found[0].state == record.state and len(found[0].genes) >= len(record.genes)
    return found if same else [expression(cells), *found]


def _other_values() -> InputError:
    return InputError(
        "These are not the same cells: their names agree with the result's, but their genes or "
        "values do not. Give the AnnData that the result was made from."
    )
