"""Asks whether the splits of a story or tree could be technical, and whether its outliers hold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from cellstory.data.columns import column, grouped
from cellstory.lineage.course import Course
from cellstory.lineage.separation import categorical_auroc, numeric_auroc
from cellstory.lineage.tables import dated
from cellstory.lineage.words import counted, listing, percent, sentence, when

MINORITY_SHARE = 0.2
SUSPECT_AUROC = 0.8

_STANDARD_ERRORS = 3
_CELLS_COMPARED = 2000  # of a group; they fix an AUROC to about 0.01
_CELLS_FOLLOWED = 200  # of a minority, over the resamples
_FINDINGS_TOLD = 3
_SPOKEN = {
    "depth": "sequencing depth",
    "genes_detected": "the number of genes detected",
    "mitochondrial_share": "the mitochondrial share",
    "sample": "the sample",
}


def minorities(counts: np.ndarray) -> np.ndarray:
    """Which groups of a time point hold under a fifth of it, and under half of its largest."""
    return (counts > 0) & (counts < MINORITY_SHARE * counts.sum()) & (2 * counts < counts.max())


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What else could explain the splits, and how far the outliers can be trusted.

    Its tables are computed on first use.
    """

    _course: Course
    _codes: np.ndarray
    _names: tuple[str, ...]
    _pairs: tuple[tuple[int, int, int], ...]
    _recurrence: Callable[[np.ndarray], np.ndarray]
    _columns: dict[str, pd.Series] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.narrative

    def including(self, *columns: str) -> "Audit":
        """This audit with more columns of `obs` as suspects, such as a batch."""
        chosen = {name: column(self._course.source.obs, name) for name in columns}
        return replace(self, _columns=self._columns | chosen)

    @cached_property
    def splits(self) -> pl.DataFrame:
        """time, first, second, cells, variable, auroc: how well a variable tells two groups apart.

        `auroc` is 0.5 where the variable says nothing, and 1 where it alone makes the split.
        A variable that is the same in every cell is left out.
        """
        schema = {"first": str, "second": str, "cells": int, "variable": str, "auroc": float}
        return dated(self._course.time, [row[:-1] for row in self._comparisons], schema)

    @cached_property
    def outliers(self) -> pl.DataFrame:
        """time, label, cells, samples, largest_sample, recurrence: a row for each minority.

        `largest_sample` is how many of its cells come from one sample. `recurrence` is the share
        of resamples in which a cell of it keeps its label, on average.
        """
        counts = dict.fromkeys(("cells", "samples", "largest_sample"), int)
        return dated(
            self._course.time, self._minorities, {"label": str, **counts, "recurrence": float}
        )

    @cached_property
    def narrative(self) -> str:
        """The findings in plain sentences."""
        return " ".join([*self._told_splits(), *self._told_outliers()])

    @cached_property
    def _members(self) -> dict[tuple[int, int], np.ndarray]:
        """The input rows of each (time point, code)."""
        members = {}
        for time, rows in enumerate(self._course.rows):
            codes = self._codes[rows]
            for code in np.flatnonzero(np.bincount(codes[codes >= 0])):
                members[time, int(code)] = rows[codes == code]
        return members

    @cached_property
    def _comparisons(self) -> list[tuple[Any, ...]]:
        """The rows of `splits`, each followed by whether it is beyond chance."""
        rows = []
        chosen = {key: _spread(cells, _CELLS_COMPARED) for key, cells in self._members.items()}
        for variable, values, auroc in self._variables():
            known = {key: values[cells][~np.isnan(values[cells])] for key, cells in chosen.items()}
            for time, *codes in self._pairs:
                first, second = (known.get((time, code), np.empty(0)) for code in codes)
                if len(first) and len(second):
                    area = auroc(first, second)
                    error = np.sqrt(
                        (len(first) + len(second) + 1) / (12 * len(first) * len(second))
                    )
                    cells = sum(len(self._members[time, code]) for code in codes)
                    names = [self._names[code] for code in codes]
                    clear = area - 0.5 > _STANDARD_ERRORS * error
                    rows.append((time, *names, cells, variable, area, clear))
        return sorted(rows, key=lambda row: row[0])

    def _variables(self) -> Iterable[tuple[str, np.ndarray, Callable[..., float]]]:
        course = self._course
        numbers = {values.name: values.to_numpy() for values in course.technical}
        categories = {} if course.samples is None else {"sample": course.samples.codes}
        for name, values in self._columns.items():
            # Whole numbers with few values, such as batches, have no order worth the name.
            if values.dtype.kind == "f" or (values.dtype.kind in "iu" and values.nunique() > 20):
                numbers[name] = values.to_numpy(float, na_value=np.nan)
            else:
                categories[name] = grouped(values).codes
        coded = {name: np.where(codes < 0, np.nan, codes) for name, codes in categories.items()}
        for variables, auroc in ((numbers, numeric_auroc), (coded, categorical_auroc)):
            for name, values in variables.items():
                if np.fmin.reduce(values) < np.fmax.reduce(values):
                    yield name, values, auroc

    @cached_property
    def _minorities(self) -> list[tuple[Any, ...]]:
        groups = []
        for time, rows in enumerate(self._course.rows):
            codes = self._codes[rows]
            counts = np.bincount(codes[codes >= 0], minlength=1)
            groups += [(time, int(code)) for code in np.flatnonzero(minorities(counts))]
        if not groups:
            return []
        followed = [_spread(self._members[group], _CELLS_FOLLOWED) for group in groups]
        ends = np.cumsum([len(rows) for rows in followed])
        shares = np.split(self._recurrence(np.concatenate(followed)), ends[:-1])
        table = []
        for (time, code), share in zip(groups, shares, strict=True):
            rows = self._members[time, code]
            sizes = self._sample_sizes(rows)
            samples = (len(sizes), int(sizes.max())) if len(sizes) else (None, None)
            table.append((time, self._names[code], len(rows), *samples, float(np.nanmean(share))))
        return table

    def _sample_sizes(self, rows: np.ndarray) -> np.ndarray:
        if self._course.samples is None:
            return np.empty(0, int)
        codes = self._course.samples.codes[rows]
        return np.unique(codes[codes >= 0], return_counts=True)[1]

    def _told_splits(self) -> list[str]:
        if not self._comparisons:
            return [] if self._pairs else ["There is no split to audit."]
        suspect: dict[tuple[str, str], list[tuple[int, str, float]]] = {}
        for time, first, second, _, variable, area, clear in self._comparisons:
            if clear and area >= SUSPECT_AUROC:
                suspect.setdefault((first, second), []).append((time, variable, area))
        if not suspect:
            tried = dict.fromkeys(_spoken(row[4]) for row in self._comparisons)
            return [
                f"No split is clearly explained by {listing(tried, 'or')} "
                f"(none has an AUROC of {SUSPECT_AUROC} or more that is beyond chance)."
            ]

        # The split that is suspect at most time points comes first, with its best explanation.
        findings = []
        for pair, rows in suspect.items():
            variable = max(
                dict.fromkeys(row[1] for row in rows),
                key=lambda name: sum(row[2] for row in rows if row[1] == name),
            )
            findings.append((pair, variable, [row for row in rows if row[1] == variable]))
        findings.sort(key=lambda finding: -sum(row[2] for row in finding[2]))
        sentences = [
            sentence(
                f"{_spoken(variable)} alone separates {first} from {second} "
                + listing(
                    f"{when(self._course.time, time)} (AUROC {area:.2f})" for time, _, area in rows
                )
            )
            for (first, second), variable, rows in findings[:_FINDINGS_TOLD]
        ]
        if rest := findings[_FINDINGS_TOLD:]:
            sentences.append(f"The audit's table shows {counted(len(rest), 'more such pair')}.")
        sentences.append(
            "Such a split may be technical. Real lineages can differ in these ways too, so check "
            "its marker genes."
        )
        return sentences

    def _told_outliers(self) -> list[str]:
        sentences = []
        for time, label, cells, samples, largest, recurrence in self._minorities[:_FINDINGS_TOLD]:
            origin = ""
            if samples is not None:
                among = len(self._sample_sizes(self._course.rows[time]))
                origin = f" from {samples:,} of {counted(among, 'sample')}"
                if samples > 1 and 2 * largest > cells:
                    origin += f", {largest:,} of them from one"
            verdict = ", so it is not to be relied on" if recurrence < 0.5 else ""
            sentences.append(
                sentence(
                    f"{when(self._course.time, time)}, {label} is a minority of "
                    f"{counted(cells, 'cell')}{origin}; a cell of it keeps its label in "
                    f"{percent(recurrence)} of resamples{verdict}"
                )
            )
        if rest := self._minorities[_FINDINGS_TOLD:]:
            sentences.append(
                f"The table of outliers shows {counted(len(rest), 'more such group')}."
            )
        return sentences


def audit(
    course: Course,
    codes: np.ndarray,
    names: Sequence[str],
    pairs: Iterable[tuple[int, int, int]],
    recurrence: Callable[[np.ndarray], np.ndarray],
) -> Audit:
    """The audit of a labelling.

    Parameters
    ----------
    codes : (input rows,)
        Indices into `names`, or -1.
    pairs
        The splits to examine, as (time point, code, code).
    recurrence
        Gives, for some input rows, the share of resamples in which each keeps its label.
    """
    return Audit(course, codes, tuple(names), tuple(pairs), recurrence)


def _spoken(variable: str) -> str:
    return _SPOKEN.get(variable, f'the column "{variable}"')


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many rows, evenly spaced."""
    return rows[:: -(-len(rows) // most)]
