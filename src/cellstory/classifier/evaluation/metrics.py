"""How well a model's calls agree with what is known of the cells."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory._utils.text import counted, listing
from cellstory.classifier.hierarchy import Hierarchy
from cellstory.data.columns import named_codes, one_or_many, text_of
from cellstory.data.expression import Expression
from cellstory.data.labelling import Labelling, labels_of
from cellstory.data.palette import NO_LABEL, UNKNOWN

LabelMapping = Mapping[Any, str | Sequence[str] | None]


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """How far calls agree with known labels, and on how many cells that rests.

    Attributes
    ----------
    concordance
        The share of the compared cells that are called by their label, or None if there are none.
    compared
        How many cells have a label that is a type of the model.
    unmatched
        The cells of each label that is not, most first.
    confusion
        truth, label, cells: each given label against each call, and last "no label".
    narrative
        All this in plain sentences.

    Examples
    --------
    >>> import cellstory as cs
    >>> blood = cs.datasets.pbmc()
    >>> model = cs.train(blood[blood.obs["cell_type"] != "CD34+"], label="cell_type")
    >>> model.predict(blood).agreement("cell_type").unmatched
    {'CD34+': 13}
    """

    concordance: float | None
    compared: int
    unmatched: dict[str, int]
    confusion: pl.DataFrame
    narrative: str

    def __repr__(self) -> str:
        return f"Agreement: {self.narrative}"


class Classification(Labelling):
    """Labels drawn from `types`, or "unknown": all that is needed to judge a model's calls."""

    types: tuple[str, ...]
    hierarchy: Hierarchy

    @property
    def _catalogue(self) -> list[str]:
        """Every label that the model can give."""
        return [*self.hierarchy.names(self.types), UNKNOWN]

    def agreement(self, truth: Any, mapping: LabelMapping | None = None) -> Agreement:
        """Compare the calls with known labels, and account for every cell that is not compared.

        Parameters
        ----------
        truth
            A column of `obs`, another result, a label per cell, or marker genes by type.
        mapping
            The model's type, or a list of types, for each label in other words. None for a label
            leaves its cells out.

        Returns
        -------
        Agreement
            The concordance, its number of cells, and the labels that match no type.
        """
        return agreement(self, truth, mapping)


def confusion(
    calls: Classification, truth: Any, mapping: LabelMapping | None = None
) -> pl.DataFrame:
    """`truth`, `label` and `cells`, for every pair that occurs.

    `truth` is the name of an obs column, another result, a label per cell, or marker genes by type
    (see `gated`). `mapping` translates true labels into the model's types, as in
    {"CD4 T": "T cell", "Myeloid": ["Monocyte", "Dendritic cell"], "Doublet": None}: any type of a
    list is right, None leaves the cells out, and a label that it omits keeps its name.
    """
    return pairs_counted(_judged(calls, truth, mapping))


def concordance(calls: Classification, truth: Any, mapping: LabelMapping | None = None) -> float:
    """The share of cells whose label is their true one, as the SuperCT paper counts it.

    Only cells of a type that the model knows are counted, and "unknown" is wrong for them. To
    count a foreign type too, map it to "unknown". The arguments are those of `confusion`.
    """
    found = agreement(calls, truth, mapping)
    if found.concordance is None:
        raise InputError(
            f"None of the true labels ({preview(sorted(found.unmatched))}) is a type of the model "
            f"({preview(calls.types)}). Translate them with mapping=."
        )
    return found.concordance


def agreement(calls: Classification, truth: Any, mapping: LabelMapping | None = None) -> Agreement:
    """See `Classification.agreement`."""
    pairs = confusion(calls, truth, mapping)
    matched = pl.col("truth").is_in(calls._catalogue)
    compared = int(pairs.filter(matched)["cells"].sum())
    right = int(pairs.filter(matched, pl.col("truth") == pl.col("label"))["cells"].sum())
    others = pairs.filter(~matched).group_by("truth").agg(pl.col("cells").sum())
    unmatched = dict(others.sort(-pl.col("cells"), "truth").iter_rows())
    table = pairs_counted(
        given_labels(calls, truth, mapping).to_frame().with_columns(label=calls.labels).drop_nulls()
    ).sort(pl.col("truth") == NO_LABEL, maintain_order=True)
    blank = int(table["cells"].sum()) - int(pairs["cells"].sum())
    total = len(calls.labels)
    left_out = total - int(table["cells"].sum())

    given = f"given label ({truth})" if isinstance(truth, str) else "given label"
    if not compared:
        said = [f"No cell's {given} is a type of the model, so none can be compared."]
    elif compared == total:
        said = [f"Of all {total:,} cells, {right / total:.1%} are called as their {given} says."]
    else:
        said = [
            f"Of {total:,} cells, {compared:,} have a {given} that is a type of the model, and "
            f"{right / compared:.1%} of those are called that."
        ]
    skipped = {
        f"whose label matches no type ({preview(unmatched, 12)})": sum(unmatched.values()),
        "with no label": blank,
        "that the mapping leaves out": left_out,
    }
    if reasons := [f"{counted(cells, 'cell')} {why}" for why, cells in skipped.items() if cells]:
        said.append(f"Not compared: {listing(reasons)}.")
    if unmatched:
        said.append("A mapping can translate such labels into the model's types.")
    return Agreement(
        right / compared if compared else None, compared, unmatched, table, " ".join(said)
    )


def gated(source: Expression, markers: Mapping[str, str | Sequence[str]]) -> pl.Series:
    """Labels by marker genes alone, as a cytometer would gate cells.

    A cell has the type of which it shows at least half the markers, and no label where that is
    true of several types or of none. Markers that the data lacks are passed over.
    """
    shown = []
    for name, genes in markers.items():
        listed = np.array(one_or_many(genes))
        present = listed[source.genes.find(listed) >= 0]
        if not len(present):
            raise InputError(f"The data has no marker of {name}: {preview(listed)}.")
        shown.append((source.values(present) > 0).mean(axis=1) >= 0.5)
    alone = np.sum(shown, axis=0) == 1
    return named_codes(map(text_of, markers), np.where(alone, np.argmax(shown, axis=0), -1))


def _judged(calls: Classification, truth: Any, mapping: LabelMapping | None) -> pl.DataFrame:
    true = true_labels(calls, truth, mapping)
    return pl.DataFrame({"truth": true, "label": calls.labels}).drop_nulls()


def true_labels(
    calls: Classification, truth: Any, mapping: LabelMapping | None = None
) -> pl.Series:
    """Each cell's true label in the model's words, or null. Arguments as for `confusion`."""
    true, accepted = _accepted(calls, truth, mapping)
    # A type that the model lacks can never be right, so one that it has stands for the list.
    firsts = {
        name: min(types, key=lambda kind: kind not in calls._catalogue, default=None)
        for name, types in accepted.items()
    }
    # Any label under a branch is right for it.
    under = calls.hierarchy.under
    rights = {
        name: [*types, *under(types, calls._catalogue)] for name, types in accepted.items() if types
    }
    right = pl.col("truth").replace_strict(rights, default=None, return_dtype=pl.List(pl.String))
    translated = (
        pl.when(right.list.contains(pl.col("label")))
        .then("label")
        .otherwise(pl.col("truth").replace(firsts))
    )
    return pl.DataFrame({"truth": true, "label": calls.labels}).select(translated).to_series()


def given_labels(
    calls: Classification, truth: Any, mapping: LabelMapping | None = None
) -> pl.Series:
    """Each cell's row in a confusion matrix, or null if the mapping leaves it out.

    Unlike `true_labels`, it never depends on the call: a "T cell" that is called "CD4 T cell"
    stays in the row "T cell", and a label that stands for several types keeps its name.
    """
    true, accepted = _accepted(calls, truth, mapping)
    rows = {
        name: name if types[1:] else next(iter(types), None) for name, types in accepted.items()
    }
    return true.fill_null(NO_LABEL).replace(rows).alias("truth")


def _accepted(
    calls: Classification, truth: Any, mapping: LabelMapping | None
) -> tuple[pl.Series, dict[str, list[str]]]:
    """Each cell's label as given, and the types that are right for each label."""
    by_markers = isinstance(truth, Mapping) and truth
    true = gated(calls.source, truth) if by_markers else labels_of(truth, calls.source.obs)
    names = true.drop_nulls().unique().sort().to_list()
    as_label, as_type = _speller(names), _speller(calls._catalogue)
    given = {text_of(name): types for name, types in (mapping or {}).items()}
    given = {as_label(name): types for name, types in given.items()} | given
    if given and set(given).isdisjoint(names):
        raise InputError(
            f"The mapping translates {preview(given)}, but the true labels are "
            f"{preview(names)}. It leads from those to types."
        )
    accepted = {name: list(map(as_type, one_or_many(given.get(name, name)))) for name in names}
    return true, accepted


def _speller(known: Iterable[str]) -> Callable[[Any], str]:
    """Gives for a name the one known name that differs only in case, spacing or a plural.

    Where there is not exactly one, the name stays as it is.
    """

    def plain(text: str) -> str:
        return re.sub(r"[\s_]+|s$", "", text.casefold())

    spellings = defaultdict(list)
    for name in known:
        spellings[plain(name)].append(name)

    def spelled(name: Any) -> str:
        text = text_of(name)
        alike = spellings[plain(text)]
        return alike[0] if len(alike) == 1 and text != UNKNOWN else text

    return spelled


def pairs_counted(pairs: pl.DataFrame) -> pl.DataFrame:
    """The confusion table of a row per cell, with `truth` and `label`."""
    counts = pairs.group_by("truth", "label").agg(cells=pl.len().cast(pl.Int64))
    return counts.sort("truth", "cells", "label", descending=[False, True, False])
