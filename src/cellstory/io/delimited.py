"""Tables of text as people save them: their separator, their header and their lines."""

import bz2
import csv
import gzip
import lzma
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cellstory._utils.errors import InputError

Line = tuple[int, str]  # its number in the file, and its text

# By content, since browsers unpack a download and keep its name.
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}
_SEPARATORS = "\t;|, "
_NAMES = re.compile(r"(?i)(cell|barcode|gene|symbol)s?([_ .]?(id|name|symbol))?")
_HEAD_LINES = 40
_PIECE = 1 << 21  # of the file, read at once
_LONGEST_LINE = 1 << 28


@dataclass(frozen=True)
class Table:
    """A header with a name for every column, the first rows as fields, and all rows as lines."""

    separator: str
    header: list[str]
    first_rows: list[list[str]]
    lines: Iterator[Line]
    indent: int  # empty columns to the left of the table


def open_table(path: Path, is_row: Callable[[list[str]], bool], *, words: bool = False) -> Table:
    """Find the table in a file. `is_row` tells a row of data from a header, where it can.

    With `words`, any line may hold accents, so all of the file shows its encoding.
    """
    lines = lines_of(path, -1 if words else _PIECE)
    head = list(islice(lines, _HEAD_LINES))
    if len(head) < 2:
        raise InputError("it is empty" if not head else "it has a single line, and so no table")
    separator = max(_SEPARATORS, key=lambda option: _agreement(head, option))
    rows = [split(text, separator) for _, text in head]
    width = _usual_width(rows)
    if width < 2:
        raise InputError(f"it has no columns: the first line is {head[0][1][:60]!r}")

    # Titles and comments above the header are narrower than the table.
    wide = (at for at, row in enumerate(rows) if len(row) >= width and _filled(row, width))
    if (start := next(wide, None)) is None:
        raise InputError("it has comments but no table")
    header = rows[start]
    if start and len(rows[start - 1]) == width - 1 and is_row(header):
        start, header = start - 1, _completed(rows[start - 1], rows[start:])
    body = rows[start + 1 :]
    if not body:
        raise InputError("it has a header but no rows")
    indent = min(
        next(at for at, field in enumerate([*row, "."]) if field) for row in (header, *body)
    )
    rest = chain(head[start + 1 :], lines)
    return Table(separator, header[indent:], [row[indent:] for row in body], rest, indent)


def split(text: str, separator: str) -> list[str]:
    """A line's fields, without the empty ones that spreadsheets pad it with."""
    line = text.strip() if separator == " " else text
    fields = [
        f.strip() for f in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def lines_of(path: Path, sampled: int = -1) -> Iterator[Line]:
    """The lines that hold anything, in the encoding of all or the first `sampled` bytes."""
    from bs4 import UnicodeDammit  # here, since only text files need it

    with path.open("rb") as file:
        opener = _OPENERS.get(file.read(3), open)
    with opener(path, "rb") as file:
        start = UnicodeDammit(file.read(sampled) or b"\n", user_encodings=["utf-8", "windows-1252"])
    if "\0" in (start.unicode_markup or ""):
        raise InputError("it is not text, and its name does not say what kind of file it is")
    with opener(path, "rt", encoding=start.original_encoding) as file:
        number = 0
        while text := file.read(_PIECE) + file.readline(_LONGEST_LINE):
            if len(text) == _PIECE + _LONGEST_LINE:
                raise InputError(f"it has a line of more than {_LONGEST_LINE:,} characters")
            for line in text.removesuffix("\n").split("\n"):
                number += 1
                if line.strip(_SEPARATORS + '"\x1a'):
                    yield number, line.lstrip("\N{ZERO WIDTH NO-BREAK SPACE}")


def _agreement(head: Sequence[Line], separator: str) -> tuple[int, int]:
    """How many lines this separator cuts into the same number of fields."""
    if not any(separator in text for _, text in head):
        return 0, 0
    try:
        rows = [split(text, separator) for _, text in head]
    except csv.Error:  # a field too long to be one: the line was not cut
        return 0, 0
    width = _usual_width(rows)
    padded = [
        len(row) < width == text.count(separator) + 1
        for row, (_, text) in zip(rows, head, strict=True)
    ]
    agreeing = sum(len(row) == width for row in rows) + sum(padded)
    # Labels hold spaces and commas often enough that these must agree on more lines to win.
    return (width > 1) * agreeing, -_SEPARATORS.index(separator)


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of fields, with wide rows weighing more than titles."""
    counts = Counter(len(row) for row in rows)
    return max(counts, key=lambda width: (counts[width] * min(width - 0.9, 3), width))


def _completed(header: list[str], rows: list[list[str]]) -> list[str]:
    """A header that is one field short. R's write.table names no first column."""
    seconds = [row[1] for row in rows if len(row) > 1]
    no_names = len(set(seconds)) < len(seconds) or all(map(str.isdigit, seconds))
    # Under "cell" or "gene" stand names: if the second column has none, the last lacks a heading.
    return [*header, ""] if no_names and _NAMES.fullmatch(header[0]) else ["", *header]


def _filled(row: Sequence[str], width: int) -> bool:
    return 2 * sum(map(bool, row)) >= min(width, 4) - 1 and not row[0].startswith(("# ", "##"))
