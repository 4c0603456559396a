"""Lineages as a tree: groups of cells that run through time, and the events between them."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cellstory._utils.errors import InputError, checked_seed
from cellstory._utils.parallel import one_blas_thread
from cellstory.data.columns import Groups, grouped, groups, one_or_many
from cellstory.data.expression import Values
from cellstory.data.labelling import labels_of
from cellstory.data.palette import UNKNOWN
from cellstory.lineage.common.course import TimeCourse, prepare, settings
from cellstory.lineage.common.resampling import (
    checked_resamples,
    find_states,
    pooled,
    stacked_folds,
)
from cellstory.lineage.trace import editing
from cellstory.lineage.trace.tree import Tree, grow


@one_blas_thread()
def trace(
    cells: Any,
    time: str,
    sample: str | bool | None = None,
    *,
    states: Any = None,
    representation: Any = None,
    ignore: str | Iterable[str] | None = None,
    layer: str | None = None,
    values: Values | None = None,
    order: Sequence[Any] | None = None,
    resolution: float = 1.0,
    resamples: int = 10,
    seed: int = 0,
) -> Tree:
    """Follow lineages through a time course, and find where they branch, appear, join and end.

    All time points are searched together, so a lineage that one shows clearly is looked for in the
    others. The number of lineages comes from the data, and may be one. A change of all cells with
    time is no lineage, and an event is reported only if chance cannot explain it.

    Parameters
    ----------
    cells
        An AnnData of counts, normalised, log or scaled values. It is not changed.
    time
        The column of `cells.obs` with each cell's time point.
    sample
        The column with its embryo or donor. A difference that exists only between samples then
        makes no lineage, and resamples leave out whole samples. By default a column with a name
        such as "sample" or "embryo" is used if there is just one, unless its samples differ as
        sorted populations do; False turns that off.
    states
        Your own groups in place of those that `trace` would find: a column of `obs`, a label for
        each cell, or a result such as a model's calls. Cells with no label, or "unknown", are
        left out.
    representation
        Your own coordinates in place of the principal axes, such as a batch-corrected embedding:
        a key of `obsm`, or an array with a row for each cell.
    ignore
        Genes to leave out, beside those of the cell cycle, of sex and of the mitochondrial genome.
    layer
        The matrix to use: a layer, "raw" or "X".
    values
        What the matrix holds, where the guess in `notes` is wrong: "counts", "normalised", "log"
        (natural), "log2", "log10", "scaled" (used as it is) or "ct" (raw qPCR cycles).
    order
        The time points from first to last, where their names do not say.
    resolution
        Divides the evidence that two groups need to stay apart. Above 1 there are more states;
        from about 1.1 an even continuum is cut up.
    resamples
        How many resamples the support rests on. Each finds the states and edges anew.
    seed
        The same input and seed give the same tree, in any order of rows and genes.

    Returns
    -------
    Tree
        Each cell's state and lineage, the edges and the events, with their support.

    Examples
    --------
    >>> import cellstory as cs
    >>> tree = cs.trace(cs.datasets.simulate(leaves=3, times=3, cells=150), time="time")
    >>> tree.events["time", "kind", "lineage"].rows()
    [(1, 'branches', 'A'), (2, 'branches', 'C')]
    """
    if not (isinstance(resolution, Real) and 0 < float(resolution) < np.inf):
        raise InputError(f"resolution is {resolution!r}; give a number above 0, such as 1.1.")
    resamples, seed = checked_resamples(resamples, least=1), checked_seed(seed)
    ignored = tuple(map(str, one_or_many(ignore)))
    asked = settings(time, sample, layer, values, order, ignored, seed)
    course = prepare(cells, **asked, representation=representation)
    parameters = {
        "time": time,
        "sample": course.sample,
        "states": _recorded(states),
        "representation": _recorded(representation),
        "ignore": ignored or None,
        "layer": layer,
        "values": values,
        "order": None if order is None else course.time.values,
        "resolution": float(resolution),
        "resamples": resamples,
        "seed": seed,
    }
    if states is None:
        refine = representation is None
        course, found = find_states(course, resamples, seed, resolution, refine=refine)
        if refine and resolution == 1:
            course.reusable.update(settings=asked, states=found)
        return grow(course, found, parameters)
    own = _given(course, states)
    folds = stacked_folds(course, resamples, seed)
    found = editing.given(course.stacked, own.codes[course.stacked_rows], folds, pooled(course))
    return grow(course, found, parameters, own.names)


def _recorded(argument: Any) -> str | None:
    return argument if argument is None or isinstance(argument, str) else type(argument).__name__


def _given(course: TimeCourse, states: Any) -> Groups:
    obs = course.source.obs
    if isinstance(states, str):
        groups(obs, states)  # refuses measurements
    labels = pd.Series(labels_of(states, obs).to_list(), dtype=object)
    own = grouped(labels.mask(labels == UNKNOWN))
    for time, rows in enumerate(course.rows):
        if not (own.codes[rows] >= 0).any():
            raise InputError(
                f"No cell of {course.time.phrase(time)} has a label in states. Label them, or "
                "remove that time point."
            )
    if 2 * len(own.names) > max(len(labels), 200):
        raise InputError(
            f"states has {len(own.names):,} labels for {len(labels):,} cells; give groups."
        )
    return own
