"""Numbers as spreadsheets write them: decimal commas, thousands marks and typographic signs."""

import polars as pl

from cellstory._utils.errors import InputError
from cellstory.data.columns import FULL_WIDTH

_OTHER = {",": ".", ".": ","}


def read_numbers(texts: pl.Series) -> pl.Series:
    """Texts that share one notation as Float64, with null for what is no number."""
    texts = texts.str.replace_many(FULL_WIDTH)
    texts = texts.str.replace_all(r"^[\s\"']+|[\s\"]+$", "").str.replace("\N{MINUS SIGN}", "-")
    texts = texts.str.replace_all(r"[\s'\u2019](\d{3})\b", "${1}")
    decimal = _decimal_mark(texts)
    thousands = _OTHER[decimal]
    grouped = texts.str.contains(rf"{_grouped(thousands)}([{decimal}]\d+)?$")
    plain = texts.str.replace_all(thousands, "", literal=True).zip_with(grouped, texts)
    foreign = plain.str.contains(thousands, literal=True)
    numbers = plain.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.set(foreign.fill_null(False), None)


def _grouped(mark: str) -> str:
    return rf"^-?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def _decimal_mark(texts: pl.Series) -> str:
    votes = dict.fromkeys(_OTHER, 0)
    doubtful = {}
    for mark, other in _OTHER.items():
        last = texts.filter(texts.str.contains(rf"^[-+]?[\d.,]*[{mark}]\d+([eE][-+]?\d+)?$"))
        grouped = last.str.contains(_grouped(mark) + "$")
        twice = grouped & (last.str.count_matches(mark, literal=True) > 1)
        votes[mark] += int((~grouped).sum())
        votes[other] += int(twice.sum())
        doubtful[mark] = last.filter(grouped)
    if any(votes.values()):
        return "," if votes[","] > votes["."] else "."
    # 1.234 is a decimal, unless it stands among whole numbers that all stay below a thousand.
    whole = texts.filter(texts.str.contains(r"^[1-9]\d*$")).str.len_chars()
    among_counts = len(whole) > len(doubtful["."]) and (whole < 4).all()
    if len(unsure := doubtful[","] if len(doubtful[","]) or not among_counts else doubtful["."]):
        raise InputError(
            f"{unsure[0]} may be a number above a thousand or one with three decimals. "
            "Save the table without thousands marks, and with a point for decimals"
        )
    return "."
