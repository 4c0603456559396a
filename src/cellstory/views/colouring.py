"""How a column of `obs` colours cells, alike in charts and widgets."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cellstory.change import colours_beside

_LEVELS = 20  # whole numbers with no more values than this are names, such as clusters


def measures(column: pd.Series) -> np.ndarray | None:
    """The column's numbers, NaN for none, or None if it holds names."""
    if column.dtype.kind not in "iuf":
        return None
    numbers = column.to_numpy(float, na_value=np.nan)
    fractions = (numbers[np.isfinite(numbers)] % 1).any()
    return numbers if fractions or column.nunique() > _LEVELS else None


def label_colours(labels: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """A colour per label, in reading order. Those that a result has keep their `known` colours."""
    names = sorted(set(labels), key=_natural)
    return colours_beside(known if known.keys() & names else {}, names)


def _natural(label: str) -> tuple[list[Any], str]:
    """Puts "cluster 2" before "cluster 10"."""
    parts = re.split(r"(\d+)", label)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], label
