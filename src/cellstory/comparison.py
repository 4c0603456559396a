"""How cells move between two or more labellings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, pairwise
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory._utils.text import listing
from cellstory.data import markers as marker_genes
from cellstory.data import palette
from cellstory.data.columns import codes_of
from cellstory.data.expression import Expression, expression
from cellstory.data.labelling import Labelling, labels_of
from cellstory.data.palette import NO_LABEL
from cellstory.data.results.base import Result
from cellstory.data.results.source import refuse_namesakes


@dataclass(frozen=True, eq=False, repr=False)
class Change(Result):
    """Labellings of the same cells, and the flows between them.

    Attributes
    ----------
    cells
        `cell`, and a column of labels for each stage.
    stages
        The names of the labellings.
    orders, new, colours
        For each stage: its labels in order, those that the stage before lacks, and their colours.
    matches
        `stage`, `label`, `shown`: groups without a name that appear under another letter or number,
        that of the group with the same cells in the stage before.
    source
        The cells' values, or None.

    Examples
    --------
    >>> import cellstory as cs
    >>> change = cs.compare(["T", "T", "B"], ["T", "NK", "B"])
    >>> change.flows.filter(after="NK").rows()
    [('T', 'NK', 1)]
    """

    cells: pl.DataFrame
    stages: tuple[str, ...]
    orders: tuple[tuple[str, ...], ...]
    new: tuple[tuple[str, ...], ...]
    colours: tuple[dict[str, str], ...]
    source: Expression | None
    matches: pl.DataFrame

    def __repr__(self) -> str:
        return f"Change({' -> '.join(self.stages)}): {self.narrative}"

    @property
    def flows(self) -> pl.DataFrame:
        """`before`, `after` and `cells`, largest first; `step` too with three or more stages."""
        return self.steps if len(self.stages) > 2 else self.steps.drop("step")

    @cached_property
    def steps(self) -> pl.DataFrame:
        """The flows, always with `step`."""
        return pl.concat(
            pl.DataFrame({"before": self.cells[before], "after": self.cells[after]})
            .group_by("before", "after")
            .agg(cells=pl.len().cast(pl.Int64))
            .sort("cells", "before", "after", descending=[True, False, False])
            .with_columns(step=pl.lit(step, dtype=pl.Int64))
            for step, (before, after) in enumerate(pairwise(self.stages))
        )

    @property
    def narrative(self) -> str:
        """What the last step changed, in plain sentences."""
        flows = self.steps.filter(step=len(self.stages) - 2).drop("step")
        moved = flows.filter(pl.col("before") != pl.col("after"))
        sentences = [f"{moved['cells'].sum():,} of {len(self.cells):,} cells change their label."]
        if len(matched := self.matches.filter(stage=self.stages[-1])):
            pairs = (f"{label} as {shown}" for _, label, shown in matched.iter_rows())
            sentences.append(
                f"Groups without names were matched by their cells, which shows {preview(pairs)}."
            )
        if self.new[-1]:
            sentences.append(f"New in {self.stages[-1]}: {preview(self.new[-1], 8)}.")
        if len(moved):
            largest = (f"{a} to {b} ({cells:,})" for a, b, cells in moved.head(3).iter_rows())
            sentences.append(f"The largest flows: {'; '.join(largest)}.")
        return " ".join(sentences)

    def markers(self, before: str, after: str, step: int = 0, n: int = 10) -> pl.DataFrame:
        """Genes that set a flow apart from the rest of `before`, or else from all other cells.

        Parameters
        ----------
        before, after
            The labels at the two ends of the flow.
        step
            With three or more stages, the place of the earlier one.
        n
            How many genes.

        Returns
        -------
        polars.DataFrame
            `gene`, `score`, `log_fold_change`, `share_in`, `share_out`; the best first.
        """
        if self.source is None:
            raise InputError("Markers need expression values. Give compare the cells as cells=.")
        start = (self.cells[self.stages[step]] == before).to_numpy()
        flow = start & (self.cells[self.stages[step + 1]] == after).to_numpy()
        if not flow.any():
            raise InputError(
                f"No cell goes from {before!r} to {after!r}. See .flows for those that do."
            )
        rest = start & ~flow if (start & ~flow).sum() >= 3 else ~flow
        return marker_genes.between(self.source, flow, rest, n)

    def _method(self) -> str:
        matched = " Unnamed groups were matched one to one by the cells that they share."
        return (
            f"The labels of {len(self.cells):,} cells were compared between "
            f"{listing(self.stages)}.{matched if len(self.matches) else ''}"
        )


def compare(*labellings: Any, names: Sequence[str] | None = None, cells: Any = None) -> Change:
    """The flows between two or more labellings of the same cells.

    Named groups are compared by name. The letters of a story or tree, and the numbers of
    clusters, mean nothing from one run to the next: such a group is shown under the label of the
    group that had the same cells in the stage before, so that only real changes count.

    Parameters
    ----------
    *labellings
        Each is a story, a tree, a model's calls, a sequence of labels or the name of an `obs`
        column. Cells without a label flow through "no label".
    names
        A name for each stage; by default "before" and "after", or numbers.
    cells
        An AnnData. It is needed only for columns and markers where no labelling is a result.

    Returns
    -------
    Change
        With `flows`, `narrative` and `markers`.

    Examples
    --------
    >>> import cellstory as cs
    >>> cs.compare(["T", "T", "B"], ["T", "NK", "B"]).narrative
    '1 of 3 cells change their label. New in after: NK. The largest flows: T to NK (1).'
    >>> cs.compare([0, 0, 1], [1, 1, 0]).flows.rows()
    [('0', '0', 2), ('1', '1', 1)]
    """
    if len(labellings) < 2:
        raise InputError(f"compare needs at least two labellings, and got {len(labellings)}.")
    usual = ["before", "after"] if len(labellings) == 2 else range(1, len(labellings) + 1)
    stages = tuple(str(name) for name in (usual if names is None else names))
    if len(set(stages) - {"cell"}) != len(labellings) or len(stages) != len(labellings):
        raise InputError(f"names needs {len(labellings)} different names, not {preview(stages)}.")

    sources = [one.source for one in labellings if isinstance(one, Labelling)]
    source = expression(cells) if cells is not None else next(iter(sources), None)
    for own in sources:
        refuse_namesakes(own, source or own)
    obs = _named_rows(labellings) if source is None else source.obs
    columns = [labels_of(one, obs).fill_null(NO_LABEL) for one in labellings]
    if len({len(labels) for labels in columns}) > 1:
        sizes = preview(f"{len(labels):,}" for labels in columns)
        raise InputError(f"The labellings must cover the same cells, but have {sizes} labels.")

    kinds = [_kind(one, labels) for one, labels in zip(labellings, columns, strict=True)]
    shown: list[dict[str, str]] = [{}]
    for at, ((earlier, _), (kind, unnamed)) in enumerate(pairwise(kinds), 1):
        shown.append(_matched(columns[at - 1], columns[at], unnamed) if kind == earlier else {})
        columns[at] = columns[at].replace(shown[at])
    held = [set(labels.unique()) for labels in columns]
    catalogues = [
        dict.fromkeys([*(own.get(n, n) for n in getattr(one, "label_order", ())), *sorted(used)])
        for one, own, used in zip(labellings, shown, held, strict=True)
    ]
    orders = tuple(
        tuple(name for name in catalogue if name in used)
        for catalogue, used in zip(catalogues, held, strict=True)
    )
    new = [
        tuple(name for name in order if name not in earlier and name != NO_LABEL)
        for earlier, order in zip(catalogues, orders[1:], strict=False)
    ]
    rows = range(len(columns[0])) if obs is None else obs.index
    cell = pl.Series([str(name) for name in rows], dtype=pl.String)
    table = pl.DataFrame({"cell": cell, **dict(zip(stages, columns, strict=True))})
    matches = pl.DataFrame(
        [(stage, *pair) for stage, own in zip(stages, shown, strict=True) for pair in own.items()],
        dict.fromkeys(("stage", "label", "shown"), pl.String),
        orient="row",
    )
    colours = _colours([one for one, own in zip(labellings, shown, strict=True) if not own], orders)
    return Change(table, stages, orders, ((), *new), colours, source, matches)


def _kind(labelling: Any, labels: pl.Series) -> tuple[str, frozenset[str]]:
    """What a labelling's groups are, and those of its labels that are no names."""
    if hasattr(labelling, "label_column") and hasattr(labelling, "unnamed"):
        return labelling.label_column, labelling.unnamed
    held = frozenset(labels.unique()) - {NO_LABEL}
    numbered = all(map(str.isdecimal, held)) and not hasattr(labelling, "types")
    return ("cluster", held) if numbered else ("name", frozenset())


def _matched(before: pl.Series, after: pl.Series, unnamed: frozenset[str]) -> dict[str, str]:
    """Other labels for unnamed groups: those of the earlier groups that had most of their cells."""
    from scipy.optimize import linear_sum_assignment

    old, new = (sorted(labels.unique()) for labels in (before, after))
    shared = np.zeros((len(old), len(new)))
    np.add.at(shared, (codes_of(before, old), codes_of(after, new)), 1)
    smaller = np.minimum(shared.sum(axis=1, keepdims=True), shared.sum(axis=0))
    named = set(new) - unnamed | {NO_LABEL}
    free = np.outer([name not in named for name in old], [name not in named for name in new])
    gain = np.where(free & (2 * shared >= smaller), shared + np.equal.outer(old, new) / 2, 0)
    pairs = zip(*linear_sum_assignment(gain, maximize=True), strict=True)
    shown = {new[column]: old[row] for row, column in pairs if gain[row, column]}
    taken = {*old, *new}
    for name in sorted(set(new) & set(old) - named - set(shown)):  # new cells under an old letter
        shown[name] = next(n for n in (name + "'" * k for k in count(1)) if n not in taken)
        taken.add(shown[name])
    return {name: shown[name] for name in sorted(shown) if shown[name] != name}


def _named_rows(labellings: Sequence[Any]) -> pd.DataFrame | None:
    """The cells of the first pandas column that names them, so that others are matched by name."""
    if any(isinstance(one, str) for one in labellings):
        return None
    columns = (pd.Series(one) for one in labellings if isinstance(one, pd.Series | Mapping))
    return next((pd.DataFrame(index=c.index) for c in columns if c.index.dtype.kind == "O"), None)


def _colours(
    labellings: Sequence[Any], orders: Sequence[Sequence[str]]
) -> tuple[dict[str, str], ...]:
    """A label has one colour in every stage: that of the first result that holds it."""
    chosen = {NO_LABEL: palette.GREY, palette.UNKNOWN: palette.GREY}
    for one in labellings:
        chosen = (one.colours if isinstance(one, Labelling) else {}) | chosen
    chosen = palette.colours(chain(*orders), chosen)
    return tuple({name: chosen[name] for name in order} for order in orders)
