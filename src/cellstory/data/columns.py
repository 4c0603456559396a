"""Columns of the per-cell table: finding one, and reading it as text or as groups."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl

from cellstory._utils.errors import InputError, preview

# How R, pandas and spreadsheets spell a missing value once it has become text.
MISSING: tuple[str, ...] = (
    *("", "NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NaT", "None", "null", "NULL", "inf", "-inf"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
PLACEHOLDERS = frozenset(
    {
        *("", "?", "na", "nan", "none", "null", "missing", "nolabel", "unknown", "unassigned"),
        *("unlabelled", "unlabeled", "unannotated", "unclassified", "undetermined", "undefined"),
        *("unidentified", "notapplicable", "notavailable", "notassigned"),
    }
)
# East Asian keyboards type the signs of a number twice as wide.
FULL_WIDTH = {chr(ord(sign) + 0xFEE0): sign for sign in "+-.0123456789"}
_LEVELS = 20  # whole numbers with no more values than this are names, such as clusters


@dataclass(frozen=True)
class Groups:
    """Cells in named groups. `codes` has an index into `names` per cell, or -1 for none."""

    names: tuple[str, ...]
    codes: np.ndarray


def column(obs: pd.DataFrame, name: str) -> pd.Series:
    """The column of that name, or a refusal that lists the columns."""
    if not isinstance(name, Hashable):
        raise InputError(
            f"Give the name of a column, not a {type(name).__name__}. Put the values in obs first."
        )
    if name in obs.columns:
        return obs[name]
    if refusal := obs.attrs.get("refusal"):  # of a result that was loaded without its cells
        raise InputError(refusal)
    names = [str(present) for present in obs.columns]
    if not names:
        raise InputError(
            f"There is no column {name!r}: the cells have no columns at all. "
            "Give a table with a row per cell as metadata= (--metadata)."
        )
    folded = {present.lower(): present for present in names}
    close = get_close_matches(str(name).lower(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    raise InputError(f"There is no column {name!r}.{hint} The columns are {preview(names, 40)}.")


def groups(obs: pd.DataFrame, name: str) -> Groups:
    """The groups that a column makes."""
    values = column(obs, name)
    found = grouped(values)
    if values.dtype.kind == "f" and len(found.names) > values.count() / 2 and (values % 1).any():
        raise InputError(
            f"Column {name!r} holds measurements ({preview(found.names, 3)}), not names of groups."
        )
    return found


def grouped(values: pd.Series) -> Groups:
    """Values as groups with sorted names, whatever the order of the rows or unused categories."""
    codes, distinct = pd.factorize(values)
    texts = [text_of(value) for value in distinct]
    names = sorted(set(texts) - set(MISSING))
    place = {name: index for index, name in enumerate(names)}
    lookup = np.array([*(place.get(text, -1) for text in texts), -1], dtype=np.int32)
    return Groups(tuple(names), lookup[codes])


def measures(column: pd.Series) -> np.ndarray | None:
    """The column's numbers, NaN for none, or None if it holds names."""
    if column.dtype.kind not in "iuf":
        return None
    numbers = column.to_numpy(float, na_value=np.nan)
    fractions = (numbers[np.isfinite(numbers)] % 1).any()
    return numbers if fractions or column.nunique() > _LEVELS else None


def text_of(value: object) -> str:
    """A value as a label: no stray spaces, and 3 for the 3.0 that a gap in a column makes of it."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return str(value).removesuffix(" 00:00:00")
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip()
    if text.isascii():
        return text
    # Labels that look the same are the same, however a number, an accent or a space was typed.
    if (narrow := "".join(FULL_WIDTH.get(sign, sign) for sign in text)).isascii():
        return narrow
    return normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def is_placeholder(name: str) -> bool:
    """Whether a label, such as "Unknown", "N/A" or "not applicable", says that there is none."""
    return re.sub(r"[\s_./<>-]", "", name).lower() in PLACEHOLDERS


def strings(names: pd.Index | np.ndarray) -> pl.Series:
    """The names of an index or an array, as they are, in a polars series of text."""
    return pl.Series(list(map(str, names.tolist())), dtype=pl.String)


def named_codes(names: Iterable[str], codes: np.ndarray) -> pl.Series:
    """The name of each code, and null for -1."""
    texts = pl.Series([*names, None], dtype=pl.String)
    return texts.gather(codes.astype(int) % len(texts))


def codes_of(labels: pl.Series, names: Iterable[str]) -> np.ndarray:
    """The inverse of `named_codes`: each label's place among the names, or -1."""
    among = names if isinstance(names, pl.Series) else pl.Series(list(names), dtype=pl.String)
    return locate(labels.cast(pl.String), among).fill_null(-1).to_numpy()


def locate(wanted: pl.Series, among: pl.Series) -> pl.Series:
    """The first place of each wanted value, or null. Empty text is never found."""
    key, places = pl.col("key"), among.alias("key").to_frame().with_row_index("place")
    places = places.filter(key.is_in(wanted.implode()), key != "").filter(key.is_first_distinct())
    found = wanted.alias("key").to_frame().join(places, "key", how="left", maintain_order="left")
    return found["place"].cast(pl.Int32)


def one_or_many(given: Any) -> list[Any]:
    """An argument that may be one name, several or None, as a list."""
    if given is None:
        return []
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def by_size(labels: np.ndarray) -> np.ndarray:
    """Renumber `labels` from 0, largest group first; equal groups go by their first cell."""
    sizes = np.bincount(labels)
    first = (labels == np.arange(len(sizes))[:, None]).argmax(axis=1)
    return np.lexsort((first, -sizes)).argsort().astype(np.int32)[labels]
