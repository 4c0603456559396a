"""Indices of time points and labels, as the columns that a user reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from cellstory.data.time import TimePoints


def dated(
    time: TimePoints, rows: Sequence[tuple[Any, ...]], schema: dict[str, type]
) -> pl.DataFrame:
    """Rows that start with the index of a time point, as a table with the user's own values."""
    table = pl.DataFrame(rows, schema={"time": int, **schema}, orient="row")
    return table.with_columns(time.series(table["time"]))


def named_codes(names: Sequence[str], codes: np.ndarray) -> pl.Series:
    """The name of each code, and null for -1."""
    return pl.Series([*names, None], dtype=pl.String).gather(codes.astype(int) % (len(names) + 1))
