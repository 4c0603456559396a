"""Where an order of cells starts, which a diffusion map cannot tell."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from cellstory._utils.errors import InputError
from cellstory.data.columns import column
from cellstory.data.expression import Expression
from cellstory.data.genes.cycle import of_cell_cycle
from cellstory.data.time import time_points
from cellstory.trajectory.diffusion import Diffusion

_TIME_NAMES = re.compile(r"time([ _.]?points?)?|days?|hours?|hpf|dpf|stage", re.IGNORECASE)
_COMPONENTS = (1, 2, 3)  # their extremes are the tips of a trajectory with a few branches
_STANDARD_ERRORS = 3


class Start(NamedTuple):
    """A first cell, how well its order agrees with time, and whether that is beyond chance."""

    cell: int
    correlation: float
    clear: bool


def sampling_times(
    cells: Any, obs: pd.DataFrame, time: str | Literal[False] | None, order: Sequence[Any] | None
) -> tuple[str | None, np.ndarray]:
    """The column that says when each cell was sampled, and numbers in that order, NaN for none."""
    if time is not None and time is not False:
        return time, _numbers(obs, time, order)
    if time is None and hasattr(cells, "course"):
        points = cells.course.time
        return points.column, np.where(points.codes < 0, np.nan, points.codes)
    names = [name for name in obs.columns if _TIME_NAMES.fullmatch(str(name))]
    if time is None and len(names) == 1:
        with suppress(InputError):  # nobody said that this column is a time
            return names[0], _numbers(obs, names[0], order)
    return None, np.full(len(obs), np.nan)


def start_by_time(diffusion: Diffusion, ages: np.ndarray) -> Start | None:
    """The first cell whose order agrees best with the cells' `ages`; None if those are all one.

    It is an end of the map, unless the tip of a branch or the middle of the earliest cells does
    clearly better, as where a trajectory runs both ways from its start.
    """
    plane = diffusion.plane
    known = np.flatnonzero(np.isfinite(ages) & np.isfinite(plane[:, 0]))
    if len(np.unique(ages[known])) < 2:
        return None
    earliest = known[ages[known] <= np.quantile(ages[known], 0.05, method="lower")]
    offsets = (plane[earliest] - np.median(plane[earliest], axis=0)) / plane[known].std(axis=0)
    candidates = [cell for component in _COMPONENTS for cell in diffusion.extremes(component)]
    candidates.append(int(earliest[np.square(offsets).sum(axis=1).argmin()]))
    correlations = [
        stats.spearmanr(diffusion.pseudotime(cell)[known], ages[known])[0] for cell in candidates
    ]
    chance = _STANDARD_ERRORS / np.sqrt(len(known) - 1)
    # An order that is folded within one time point would agree with time as well as a true one.
    best = int(np.argmax(correlations - chance * (np.arange(len(candidates)) >= 2)))
    return Start(candidates[best], float(correlations[best]), bool(correlations[best] > chance))


def start_by_gene(diffusion: Diffusion, early: np.ndarray) -> int:
    """The end of the map at which the cells' values of `early` are higher."""
    position = diffusion.plane[:, 0]
    mapped = np.isfinite(position)
    return diffusion.ends[int(np.cov(stats.rankdata(position[mapped]), early[mapped])[0, 1] > 0)]


def immaturity(source: Expression, rows: np.ndarray) -> np.ndarray:
    """A guess at how early each cell is: progenitors divide more, and express more genes.

    Either sign fails in some tissue, so the ranks of both are added, and the clearer one decides.
    """
    cycle = of_cell_cycle(source.genes).astype(np.float32)
    signs = source.gather(
        lambda block: np.c_[block @ cycle / block.sum(axis=1), (block > 0).sum(axis=1)], rows
    )
    return stats.rankdata(signs, axis=0).sum(axis=1)


def _numbers(obs: pd.DataFrame, name: str, order: Sequence[Any] | None) -> np.ndarray:
    values = column(obs, name)
    if order is None and values.dtype.kind in "iuf":  # an estimated age may be continuous
        return values.to_numpy(float, na_value=np.nan)
    codes = time_points(obs, name, order).codes
    return np.where(codes < 0, np.nan, codes)
