"""What did the treatment change?"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from cellstory._utils.errors import InputError, preview
from cellstory.conditions.abundance import abundance
from cellstory.conditions.design import design
from cellstory.conditions.effect import Effect, ancestors
from cellstory.data.columns import Groups, codes_of, one_or_many
from cellstory.data.labelling import Labelling
from cellstory.data.palette import UNKNOWN


def differential(
    result: Any,
    condition: str,
    sample: str | None = None,
    control: Any = None,
    *,
    paired: str | bool | None = None,
    batch: str | Sequence[str] | None = None,
    reference: str | Sequence[str] | None = None,
    by_time: bool = True,
) -> Effect:
    """Compare the abundance and the genes of each cell type or lineage between conditions.

    The sample is the unit, never the cell. Shares add up to one, so each label is measured against
    those that hold steady: when one type falls, the others are not said to rise. Without
    replicates there are effects and no p-values.

    Parameters
    ----------
    result
        A model's calls, a story or a tree. Of a discovery, the best story is taken.
    condition
        The column of `obs` that says what was done, with two or more values.
    sample
        The column of independent replicates: animals, donors, embryos or cultures. By default the
        one that the result was made with. Without any, each condition is one sample.
    control
        The condition that each other one is compared with. It may be left out where just one has
        a name such as "control", "WT" or "untreated".
    paired
        The column of donors that gave a sample to several conditions. By default, samples are
        paired if the same names occur in several conditions. False says that those are different
        animals, as with "rep1" in each group.
    batch
        One or more columns to allow for, such as run, sex or age. A condition that is confounded
        with them is refused.
    reference
        Labels that are known not to change, to measure abundance against. By default, the largest
        set whose shares change by a common factor.
    by_time
        Whether a story or tree is compared at each time point. If not, all time points are
        compared at once, with time as a batch.

    Returns
    -------
    Effect
        `abundance` has label, condition, log2_ratio, low, high, p and q. `genes` has label,
        condition, gene, log2_ratio, p and q, and is computed on first use.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.pbmc()
    >>> calls = cs.train(cells, label="cell_type").predict(cells)
    >>> cells.obs["donor"] = [f"donor {row % 6}" for row in range(cells.n_obs)]
    >>> cells.obs["group"] = [("control", "treated")[row % 2] for row in range(cells.n_obs)]
    >>> effect = cs.differential(calls, condition="group", sample="donor")
    >>> effect.abundance["q"].min() < 0.05  # the groups were dealt blindly
    False
    """
    result = getattr(result, "best", result)
    if not isinstance(result, Labelling):
        raise InputError(
            "differential takes a model's calls, a story or a tree, not "
            f"{type(result).__name__}. Name the cells first, with predict, discover or trace."
        )
    obs, time = result.source.obs, getattr(getattr(result, "course", None), "time", None)
    if sample is None:
        sample = getattr(getattr(result, "discovery", result), "parameters", {}).get("sample")
    if time is not None and condition == time.column and by_time:
        raise InputError(f"{condition!r} is the time of this course. Name a column of treatments.")
    labels, colours = _labels(result)
    found = design(
        obs,
        labels >= 0,
        None if time is None else Groups(tuple(map(time.phrase, range(len(time)))), time.codes),
        condition=condition,
        sample=sample,
        control=control,
        paired=paired,
        batches=one_or_many(batch),
        by_time=by_time,
    )
    labels = np.where(found.codes >= 0, labels, -1)
    counts = np.zeros((len(colours), len(found.names)), np.int64)
    np.add.at(counts, (labels[labels >= 0], found.codes[labels >= 0]), 1)

    names, steady = list(colours), [str(name) for name in one_or_many(reference)]
    held = [name for name, cells in zip(names, counts.sum(axis=1), strict=True) if cells]
    if absent := [name for name in steady if name not in held]:
        raise InputError(f"No cell is {preview(absent)}. The labels are {preview(held, 30)}.")
    if held == [UNKNOWN]:
        raise InputError("Every cell is unknown, so there are no types to compare.")
    # A treatment that unsettles the classifier moves cells to these, so they are no reference.
    candidates = ~np.isin(names, [UNKNOWN, *chain(*ancestors(result, held).values())])
    table = abundance(counts, found, candidates, [names.index(name) for name in steady])
    if table.is_empty():
        raise InputError(
            f"{condition!r} is confounded with time: no time point has {found.conditions[0]} and "
            "another condition in one batch, so there is nothing to compare."
        )
    parameters = {
        **{"condition": condition, "sample": sample, "control": found.conditions[0]},
        **{"paired": paired, "batch": one_or_many(batch) or None, "reference": steady or None},
        "by_time": None if time is None else bool(by_time),
    }
    return Effect(
        result, colours, time if by_time else None, parameters, labels, found, counts, table
    )


def _labels(result: Any) -> tuple[np.ndarray, dict[str, str]]:
    """Each cell's code or -1, and the labels with their colours. A tree's are its lineages."""
    labels, colours = result.labels, result.colours
    if result.label_column == "state":
        labels, colours = result.cells["lineage"], result.lineage_colours
    return codes_of(labels, colours), colours
