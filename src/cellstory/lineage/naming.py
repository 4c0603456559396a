"""Names for lineages and states: given outright, or taken from markers, a column or calls."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import polars as pl

from cellstory.data.columns import grouped
from cellstory.data.expression import Expression
from cellstory.data.labelling import Labelling, labels_of
from cellstory.data.markers import moments
from cellstory.data.palette import UNKNOWN
from cellstory.errors import InputError, examples
from cellstory.lineage.agreement import UNLABELLED, agreement
from cellstory.lineage.course import Course

# A marker list names a group whose genes stand this many standard deviations above the other cells.
_WEAKEST_MARKERS = 0.25


class Named(Labelling, ABC):
    """A labelling whose labels can be replaced. `codes` indexes `label_order` for each cell."""

    if TYPE_CHECKING:

        @property
        def codes(self) -> np.ndarray: ...
        @property
        def course(self) -> Course: ...

    @abstractmethod
    def _with_names(self, names: tuple[str, ...]) -> Self: ...

    def agreement(self, column: str, ignore: Iterable[str] = UNLABELLED) -> pl.DataFrame:
        """time, cells, ari: the adjusted Rand index with known lineages in a column of `obs`.

        Cells whose label is missing or in `ignore` are left out. A time point has a row if 30 or
        more cells with two or more labels remain. The mean of `ari` is the overall agreement.
        """
        return agreement(self.course, self.codes, column, ignore)

    def rename(self, names: Mapping[str, str]) -> Self:
        """A copy with these labels replaced, as in `rename({"B": "TE"})`.

        Labels stay distinct: two that are given one name become "TE (B)" and "TE (C)".
        """
        order = self.label_order
        if absent := [str(old) for old in names if old not in order]:
            raise InputError(
                f"There is no {self.label_column} {examples(absent)}. "
                f"They are {examples(order, 30)}."
            )
        wanted = [str(names.get(old, old)) for old in order]
        while shared := {name for name, uses in Counter(wanted).items() if uses > 1}:
            wanted = [
                f"{new} ({old})" if new in shared and new != old else new
                for old, new in zip(order, wanted, strict=True)
            ]
        return self._with_names(tuple(wanted))

    def name(
        self,
        markers: Mapping[str, Iterable[str]] | None = None,
        *,
        column: str | None = None,
        calls: Any = None,
    ) -> Self:
        """A copy named from one source of knowledge. A label that fits no name stays as it is.

        Parameters
        ----------
        markers
            Genes for each name, as in `{"TE": ["GATA3", "GATA2"], "EPI": ["NANOG"]}`. A group takes
            the name whose genes stand highest in it against the other cells. Genes that the data
            lacks are skipped.
        column
            A column of `obs`. A group takes the value held by most of its cells that have one.
        calls
            A classifier's calls on the same cells, or any other labelling, used like `column`.
        """
        given = [source for source in (markers, column, calls) if source is not None]
        if len(given) != 1:
            raise InputError(f"Give one of markers=, column= and calls=; {len(given)} were given.")
        count = len(self.label_order)
        if markers is None:
            labels = labels_of(given[0], self.source.obs)
            found = _by_majority(labels.to_list(), self.codes, count)
        else:
            found = _by_markers(markers, self.source, self.codes, count)
        return self.rename({self.label_order[code]: name for code, name in found.items()})


def _by_majority(labels: list[str | None], codes: np.ndarray, count: int) -> dict[int, str]:
    known = grouped(pd.Series(labels, dtype=object))
    found = {}
    for code in range(count):
        votes = np.bincount(known.codes[(codes == code) & (known.codes >= 0)], minlength=1)
        if 2 * votes.max() > votes.sum() and (name := known.names[votes.argmax()]) != UNKNOWN:
            found[code] = name
    return found


def _by_markers(
    markers: Mapping[str, Iterable[str]], source: Expression, codes: np.ndarray, count: int
) -> dict[int, str]:
    if not isinstance(markers, Mapping) or not markers:
        raise InputError(
            f'markers is {markers!r}; give genes for each name, as in {{"TE": ["GATA3", "GATA2"]}}.'
        )
    columns = {}
    for name, genes in markers.items():
        listed = [genes] if isinstance(genes, str) else list(genes)
        places = source.genes.find(listed)
        if not (places >= 0).any():
            raise InputError(
                f"None of the markers of {name!r} ({examples(listed)}) is in the data, whose genes "
                f"are {examples(source.genes.names)}."
            )
        columns[name] = places[places >= 0]

    summed = moments(source, codes, count)
    sizes, sums = summed.sizes[:, None], summed.sums[:, 0]
    total = sizes.sum()
    mean, square = summed.sums[:, :2].sum(axis=0) / total
    spread = np.sqrt(np.maximum(square - mean**2, 1e-12))
    others = (sums.sum(axis=0) - sums) / np.maximum(total - sizes, 1)
    lead = np.where(sizes < total, sums / np.maximum(sizes, 1) - others, 0) / spread
    scores = np.column_stack([lead[:, places].mean(axis=1) for places in columns.values()])
    names = list(columns)
    return {
        code: names[row.argmax()] for code, row in enumerate(scores) if row.max() > _WEAKEST_MARKERS
    }
