"""The result of `differential`."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError
from cellstory._utils.text import listing
from cellstory.conditions import narrative
from cellstory.conditions.design import Design
from cellstory.conditions.genes import FEWEST_CELLS, FEWEST_COUNTS, Task, genes, tasks
from cellstory.conditions.pseudobulk import Sums, sums
from cellstory.data import palette
from cellstory.data.columns import Groups, named_codes
from cellstory.data.expression import Expression
from cellstory.data.labelling import Labelling
from cellstory.data.results.base import Result
from cellstory.data.time import TimePoints

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Result):
    """How the conditions of an experiment differ from its control, as `differential` gives it.

    For a story or tree that is compared at each time point, every table has a column `time` too.

    Attributes
    ----------
    abundance
        Which labels gain or lose cells.
    genes
        Which genes change within each label. It is computed on first use.
    pseudobulk
        The sums that `genes` tests, as an AnnData.
    samples, shares, cells
        The design, each label's share of each sample, and each cell's label and sample.
    narrative, caveats, methods
        The findings on abundance, what limits them, and how they were reached.
    result
        The calls, story or tree whose labels were compared.
    colours
        The colour of each label.
    time
        The time points that were compared one by one, or None.
    parameters
        The arguments of `differential`.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=2, cells=120, genes=100)
    >>> cells.obs["group"] = ["control", "treated"] * 120
    >>> effect = cs.differential(cs.trace(cells, time="time"), "group")
    >>> effect.abundance.columns[:4]
    ['label', 'condition', 'time', 'log2_ratio']
    """

    result: Labelling
    colours: dict[str, str]
    time: TimePoints | None
    parameters: dict[str, Any]
    _labels: np.ndarray
    _design: Design
    _counts: np.ndarray
    _abundance: pl.DataFrame

    def __repr__(self) -> str:
        return f"Effect of {self.parameters['condition']!r}. {self.narrative}"

    @property
    def source(self) -> Expression:
        """The cells' values."""
        return self.result.source

    @property
    def conditions(self) -> tuple[str, ...]:
        """The control, then the other conditions."""
        return self._design.conditions

    @property
    def control(self) -> str:
        """The condition that the others are compared with."""
        return self.conditions[0]

    @property
    def condition_colours(self) -> dict[str, str]:
        """Grey for the control, and a colour for each other condition."""
        warm = dict(zip(self.conditions[1:], map(palette.colour, (5, 0)), strict=False))
        return palette.colours(self.conditions, {self.control: palette.GREY, **warm})

    @property
    def replicated(self) -> bool:
        """Whether any comparison has the samples for a test."""
        return self._abundance["p"].is_not_null().any()

    @property
    def notes(self) -> tuple[str, ...]:
        """What was made of the design."""
        return self._design.notes

    @cached_property
    def abundance(self) -> pl.DataFrame:
        """label, condition, log2_ratio, low, high, p, q, share, control_share, reference.

        `log2_ratio` is the change from the control in a label's cells per cell of the reference:
        the pooled other labels that `reference` marks. 95% intervals run from `low` to `high`,
        and `q` allows for all rows. These and `p` are null without replicates. `share` and
        `control_share` are the label's mean share of a sample.
        """
        return self._named(self._abundance)

    @cached_property
    def genes(self) -> pl.DataFrame:
        """label, condition, gene, log2_ratio, p, q, mean, padj; a label's clearest first.

        For counts, `log2_ratio`, `p`, `mean` and `padj` are PyDESeq2's, of a label's rows of
        `pseudobulk` with 10 cells or more, and their genes with 10 counts or more. `q` is stricter
        than `padj`: it allows for all rows of this table, and a moderated t-test must agree.
        Other values get that test alone. `p` and `q` are null without replicates, and for a gene
        in which PyDESeq2 finds an outlier. Unknown cells are no type, and are left out.
        """
        table = genes(self._sums, self._tasks)
        keys = ["time", "label", "condition", "p", -pl.col("log2_ratio").abs(), "gene"]
        return self._named(table.sort(keys, nulls_last=True))

    @property
    def pseudobulk(self) -> "AnnData":
        """The sums of all genes, with a row for each label in each sample that has it.

        `obs` has `label`, `cells` and the design's columns of `samples`. Values that are not
        counts are summed after each cell is scaled to 10,000.
        """
        import anndata
        import pandas as pd

        summed = self._sums
        design = self._design_table[summed.samples]
        obs = design.with_columns(cells=summed.cells).insert_column(0, self._label(summed.labels))
        table = obs.to_pandas().set_axis([str(row) for row in range(len(obs))])
        return anndata.AnnData(summed.values.copy(), table, pd.DataFrame(index=summed.genes))

    @cached_property
    def samples(self) -> pl.DataFrame:
        """sample, condition, donor and batch columns where given, and cells.

        For calls also `unknown`, the share of such cells, and the mean `confidence` of the others.
        """
        cells = self._counts.sum(axis=0)
        table = self._design_table.with_columns(cells=cells)
        if "confidence" in self.result.cells.columns:
            named = (self._labels >= 0) & (self._labels != self._unknown)
            codes = self._design.codes[named]
            known = np.bincount(codes, minlength=len(cells))
            total = np.bincount(codes, self.result.cells["confidence"].filter(named), len(cells))
            means = pl.Series(total / np.where(known > 0, known, np.nan)).fill_nan(None)
            table = table.with_columns(unknown=1 - known / cells, confidence=means)
        return table

    @cached_property
    def shares(self) -> pl.DataFrame:
        """label, sample, condition, cells, share; with zeros for a label that others have."""
        design, counts = self._design, self._counts
        same_time = design.time[:, None] == np.arange(design.time.max() + 1)
        labels, samples = np.nonzero((counts @ same_time)[:, design.time])
        cells = counts[labels, samples]
        table = self._design_table.select("sample", "condition", pl.col("^time$"))[samples]
        table = table.with_columns(cells=cells, share=cells / counts.sum(axis=0)[samples])
        return table.insert_column(0, self._label(labels))

    @property
    def cells(self) -> pl.DataFrame:
        """cell, label, sample, condition, in the input's order; null for a cell left out."""
        rows = pl.Series(self._design.codes).replace(-1, None)
        design = self._design_table.select(pl.col("^(sample|condition|time)$").gather(rows))
        return pl.DataFrame([self.source.cells, self._label(self._labels), *design])

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        """What limits the findings: too few samples, or labels that may make the effect."""
        unsure = [*self._broad, palette.UNKNOWN]
        known = self._abundance.filter(~self.abundance["label"].is_in(unsure))
        limits = narrative.limits(known, self._design, self.time, self.parameters["sample"])
        return (*self._about_labels, *limits)

    @cached_property
    def narrative(self) -> str:
        """The design, the changes of abundance and the caveats, in plain sentences."""
        table = self._abundance.with_columns(
            renamed=narrative.renamed(self.abundance, self._ancestors)
        )
        found = narrative.findings(table, self._design, tuple(self.colours), self.time)
        first = len(self._about_labels)  # doubts of the labels come before what rests on them
        told = [*self.notes, *self.caveats[:first], *found, *self.caveats[first:]]
        return " ".join([narrative.layout(self._design), *told])

    @property
    def gene_narrative(self) -> str:
        """The changes of genes in plain sentences, or why there are none. It computes `genes`."""
        try:
            table = self.genes
        except InputError as refusal:
            return str(refusal)
        counts = self._sums.detections is None
        return narrative.about_genes(table, self.shares, self.time, counts=counts)

    @cached_property
    def _sums(self) -> Sums:
        return sums(self.source, self._labels, self._design.codes)

    @cached_property
    def _ancestors(self) -> dict[str, list[str]]:
        return ancestors(self.result, self.abundance["label"].unique().to_list())

    @property
    def _broad(self) -> list[str]:
        return [name for above in self._ancestors.values() for name in above]

    @cached_property
    def _about_labels(self) -> list[str]:
        return narrative.about_labels(self.samples, self.abundance, self.conditions, self._broad)

    @property
    def _tasks(self) -> list[Task]:
        return tasks(self._sums, self._design, self._unknown)

    @property
    def _unknown(self) -> int | None:
        return (
            list(self.colours).index(palette.UNKNOWN) if palette.UNKNOWN in self.colours else None
        )

    @cached_property
    def _design_table(self) -> pl.DataFrame:
        design = self._design
        table = {
            "sample": design.names,
            "condition": named_codes(self.conditions, design.condition),
        }
        if self.time is not None:
            table["time"] = self.time.series(design.time)
        given = {"donor": design.donors} if design.donors else {}
        reserved = {*table, *given, "time", "label", "cells", "unknown", "confidence"}
        covariates = {
            f"{n} (batch)" if n in reserved else n: v for n, v in design.covariates.items()
        }
        return pl.DataFrame(table).with_columns(
            pl.Series(name, named_codes(v.names, v.codes) if isinstance(v, Groups) else v)
            for name, v in (given | covariates).items()
        )

    def _label(self, codes: np.ndarray) -> pl.Series:
        return named_codes(self.colours, codes).alias("label")

    def _named(self, table: pl.DataFrame) -> pl.DataFrame:
        label, condition, time = (table[name].to_numpy() for name in ("label", "condition", "time"))
        table = table.with_columns(
            self._label(label), condition=named_codes(self.conditions, condition)
        )
        return (
            table.drop("time") if self.time is None else table.with_columns(self.time.series(time))
        )

    def _before_saving(self) -> None:
        super()._before_saving()
        self.result._before_saving()
        with suppress(InputError):  # with the sums, genes can be tested without the cells
            _ = self._sums

    def _account(self) -> str:
        return f"{self.result._account()} {super()._account()}"

    def _method(self) -> str:
        design = self._design
        terms = ["condition", *(["donor"] if design.donors else []), *map(str, design.covariates)]
        reference = "the labels given as reference"
        if not self.parameters["reference"]:
            reference = "the largest set of other labels whose shares changed by a common factor"
        said = (
            f"Samples of {listing(self.conditions[1:])} were compared with those of "
            f"{self.control}{'' if self.time is None else ' at each time point'}, "
            f"with the sample as the unit and a model of {listing(terms)}. The cells of each label "
            f"were set against the pooled cells of {reference}, by negative binomial regression."
        )
        if not self.replicated:
            return f"{said} There were no replicates, so effects are reported without tests."
        said += (
            " Likelihood-ratio p-values were averaged over the posterior of each dispersion, and "
            "adjusted for the false discovery rate (Benjamini and Yekutieli 2001)."
        )
        if self.source.state == "scaled":
            return said
        test = "a moderated t-test of their logs (Smyth 2004)"
        summed = vars(self).get("_sums")  # the matrix may have been normalised in place since
        if self.source.state == "counts" and (summed is None or summed.detections is None):
            test = (
                f"PyDESeq2 (Love et al. 2014; Muzellec et al. 2023) and by {test}. The larger "
                "p-value was kept"
            )
        return (
            f"{said} Genes were summed over each label's cells in each sample that had at least "
            f"{FEWEST_CELLS}. Sums with at least {FEWEST_COUNTS} counts or detections were tested "
            f"by {test}, and adjusted over all labels together (Benjamini and Hochberg 1995)."
        )


def ancestors(result: Labelling, held: list[str]) -> dict[str, list[str]]:
    """For each of these labels, those of them that stand above it in the hierarchy of calls."""
    if (hierarchy := getattr(result, "hierarchy", None)) is None:
        return {}
    return {label: [name for name in hierarchy.path(label)[:-1] if name in held] for label in held}
