"""A matrix in a text file, read a few lines at a time so that it is never dense in memory."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from cellstory.data.columns import MISSING
from cellstory.data.formats.delimited import Line, Table, open_table, split
from cellstory.data.formats.numbers import read_numbers
from cellstory.errors import InputError, examples
from cellstory.progress import progress

_BATCH = 1 << 21  # characters parsed at once, which stay in the processor's cache
_NUMBER = re.compile(r"'?[-+\u2212]?[\d.,][\d.,\s'\u2019]*([eE][-+]?\d+)?|[-+]?[Ii]nf(inity)?")
_NOT_DETECTED = re.compile(r"(?i)[-\u2013]|n\.?d\.?|undetermined")
# Columns that may hold numbers and yet describe a row.
_DESCRIPTION = re.compile(
    r"(?i)([a-z]+[_ .])*((gene)?length|width|start|end|chr|chromosome|(pseudo)?time|day|hour"
    r"|[hd]p[fi]|strand|stage|age|batch|sample|embryo|donor|replicate|cluster|plate|well|lane|label)s?"
    r"([_ .]?(point|id|number|name))?"
    r"|entrez.*|gene[_ .]?id|n(count|feature)_.*|n_?(umi|gene|count|read)s?(_.*)?"
    r"|(total|pct|percent|log1p)[_ .][a-z].*"
)
_NAMES = re.compile(r"(?i).*(gene|symbol|cell|barcode|name|id)s?")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|average|mean|median):?")
_NEWLINE, _ZERO = ord("\n"), ord("0")


@dataclass(frozen=True)
class TextMatrix:
    """Values as the file lays them out. `rows` and `columns` have names and any descriptions."""

    values: sparse.csr_array
    rows: pd.DataFrame
    columns: pd.DataFrame
    corner: str


def read_text_matrix(path: Path) -> TextMatrix:
    """Read a table with names down its side and along its top."""
    table = open_table(path, lambda fields: _is_value(fields[-1]))
    header = table.header
    texts = _text_columns(table)
    names = [name for at, name in enumerate(header) if at not in texts]
    if len(names) < len(texts) - 5 or not names:
        raise InputError(f"it is no table of numbers: a row is {examples(table.first_rows[0])}")
    if all(map(_is_value, names)) and len(set(names)) < len(names):
        raise InputError("its first line holds values. Add a header that names the columns")

    if "" in names:
        raise InputError(f"column {header.index('', texts[0] == 0) + 1} has values but no name")

    columns = _describing_rows(table, texts)
    described: list[list[str]] = []
    parts = []
    with progress(what=f"Reading {path.name}") as bar:
        for batch in _batches(table.lines):
            cut = [_cut(line, table, texts) for line in batch]
            described += [fields for fields, _ in cut]
            parts.append(_parse([text for _, text in cut], batch, table.separator, names))
            bar.update(len(batch))
    values = sparse.vstack(parts, format="csr")
    del parts

    rows = _describe(described, [header[at] for at in texts])
    if len(names) == 1 and 2 * rows.index.nunique() <= len(rows):
        raise InputError("it lists a value per line. Spread it into a table of genes by cells")
    if (totals := rows.index.str.fullmatch(_TOTAL)).any():
        values, rows = values[~totals], rows[~totals]
    if (totals := columns.index.str.fullmatch(_TOTAL)).any():
        values, columns = values[:, ~totals], columns[~totals]
    return TextMatrix(values, rows, columns, " ".join(header[at] for at in texts))


def _is_value(field: str) -> bool:
    return field in MISSING or bool(_NUMBER.fullmatch(field) or _NOT_DETECTED.fullmatch(field))


def _text_columns(table: Table) -> list[int]:
    """The columns that name and describe the rows: runs of text at the table's two sides."""
    header = table.header
    rows = [row for row in table.first_rows if len(row) == len(header)]

    def is_text(at: int) -> bool:
        return 2 * sum(not _is_value(row[at]) for row in rows) > len(rows)

    def describes(at: int) -> bool:
        return is_text(at) or bool(_DESCRIPTION.fullmatch(header[at]))

    def run(places: range) -> list[int]:
        # Numbers that stand between the edge and a column of labels, such as a sorter's, describe.
        near = places[: min(len(header) // 10, 40)]
        labels = [n for n, at in enumerate(near) if is_text(at) and len({r[at] for r in rows}) > 1]
        sure = max(labels, default=0)
        return [*places[:sure], *takewhile(describes, places[sure:])]

    left = run(range(1, len(header)))
    right = run(range(len(header) - 1, len(left), -1))[::-1]
    # The first column names the rows, even by numbers, unless a later one clearly does.
    named_last = any(_NAMES.fullmatch(header[at]) for at in right)
    return right if named_last and header[0] and not (left or is_text(0)) else [0, *left, *right]


def _describing_rows(table: Table, texts: list[int]) -> pd.DataFrame:
    """Take the rows under the header that describe the columns, such as each cell's day."""
    places = [at for at in range(len(table.header)) if at not in texts]
    found: dict[str, list[str]] = {}
    for row in table.first_rows[:-1]:
        padded = row + [""] * (len(table.header) - len(row))
        name = next(filter(None, (padded[at] for at in texts)), f"row {len(found) + 1}")
        fields = [padded[at] for at in places]
        is_text = 2 * sum(map(_is_value, fields)) < len(fields)
        if len(padded) > len(table.header) or not (is_text or _DESCRIPTION.fullmatch(name)):
            break
        found[name] = fields
        next(table.lines)
    names = [table.header[at] for at in places]
    distinct = [name for name, fields in found.items() if len(set(fields)) == len(places)]
    if distinct and len(set(names)) < len(names):  # the header gives groups, and a row the names
        names, found[table.header[texts[0]] or "header"] = found.pop(distinct[0]), names
    return pd.DataFrame(found, index=pd.Index(names, dtype=object), dtype=object)


def _batches(lines: Iterator[Line]) -> Iterator[list[Line]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line[1])
        if size > _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _cut(line: Line, table: Table, texts: list[int]) -> tuple[list[str], bytes]:
    """A line's descriptions, and its values with one on each line."""
    number, text = line
    separator, skipped = table.separator, table.indent + len(texts)
    width = len(table.header) - len(texts)
    *fields, rest = text.split(separator, skipped)
    values = rest.rstrip(separator).encode().translate(bytes.maketrans(separator.encode(), b"\n"))
    # Most lines need no more than that; the others are split by the rules of CSV.
    whole = texts[-1] < len(texts) and all(
        re.fullmatch(r'\s*("[^"]*"|[^"]*)\s*', field) for field in fields
    )
    if whole and len(fields) == skipped and '"' not in rest and _count(values) == width - 1:
        return [field.strip().strip('"').strip() for field in fields[table.indent :]], values
    fields = split(text, separator)[table.indent :]
    if len(fields) != len(table.header):
        raise InputError(
            f"line {number:,} ({text[:30]!r}...) has {len(fields):,} fields where the header has "
            f"{len(table.header):,}. If it is the last line, the file may have been cut short"
        )
    return [fields.pop(at) for at in texts[::-1]][::-1], "\n".join(fields).encode()


def _count(values: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(values, np.uint8) == _NEWLINE))


def _parse(
    texts: list[bytes], lines: list[Line], separator: str, names: list[str]
) -> sparse.csr_array:
    """Parse with polars, after dropping the plain zeros that most of such a file consists of."""
    text = np.frombuffer(b"\n".join([b"", *texts, b""]), np.uint8)
    ends = text == _NEWLINE
    zeros = (text[1:-1] == _ZERO) & ends[:-2] & ends[2:]
    dropped = np.zeros(len(text), dtype=bool)
    dropped[1:-1] = zeros
    dropped[2:] |= zeros
    kept = np.flatnonzero(~dropped)
    rest = text[kept]
    # Each zero took two bytes with it, which tells how many came before a field.
    breaks = np.flatnonzero(rest == _NEWLINE)[1:]
    places = np.arange(len(breaks)) + (kept[breaks] - breaks) // 2

    fields = pl.read_csv(
        b"field" + rest.tobytes(), separator="\x1f", quote_char=None, infer_schema=False
    ).to_series()
    values = fields.cast(pl.Float32, strict=False).to_numpy()
    # Unread values, or a few fractions among counts, call for a look at the notation.
    if np.isnan(values).any() or 0 < 2 * np.count_nonzero(values != np.rint(values)) < len(values):
        values = read_numbers(fields).cast(pl.Float32).to_numpy()
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        row, column = divmod(int(places[bad[0]]), len(names))
        number, line = lines[row]
        name = next(filter(None, split(line, separator)))
        raise InputError(
            f"line {number:,} has {fields[int(bad[0])] or 'nothing'!r} for {name} in column "
            f"{names[column]}, where a number is needed. Write 0 where nothing was detected"
        )
    places, values = places[values != 0], values[values != 0]
    starts = np.searchsorted(places, np.arange(len(lines) + 1) * len(names)).astype(np.int32)
    indices = (places % len(names)).astype(np.int32)
    return sparse.csr_array((values, indices, starts), shape=(len(lines), len(names)))


def _describe(described: list[list[str]], header: list[str]) -> pd.DataFrame:
    """The rows' names as an index: the first column, unless it only numbers the rows."""
    frame = pd.DataFrame(described, dtype=object)
    at = int(
        len(header) > 1
        and frame[0].str.fullmatch(r"\d+").all()
        and frame[1].nunique() > len(frame) / 2
    )
    index = pd.Index(frame[at].tolist(), dtype=object)
    kept = index.has_duplicates and bool(_DESCRIPTION.fullmatch(header[at]))  # each cell's day
    if not kept and 2 * index.nunique() <= len(index) and all(map(_is_value, index)):
        raise InputError(f"its first column, {header[at]}, holds values. Add a column of names")
    return frame.set_axis(header, axis=1).iloc[:, at + (not kept) :].set_axis(index)
