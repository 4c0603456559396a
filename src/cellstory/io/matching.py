"""Each cell's row in a table of metadata: by its name, by its run and name, or by its sample."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl

from cellstory.data.columns import codes_of, text_of

_BARCODE = r"^(.*?)([ACGT]{8,}(?:[-_+.][ACGT]{6,})*)(.*)$"
_NUMBER = r"^[\d.]*$"
MOST_RUNS = 1000
_ID = r"(?i).*(id|index|suffix|sample|library|run|batch|lane|gem.*)"


@dataclass(frozen=True)
class Runs:
    """Of joined files: each cell's file and its name there, and the words for each file."""

    codes: np.ndarray
    names: list[str]
    words: list[set[str]]


def texts(values: pd.Series | pd.Index | pl.Series | list[str]) -> pl.Series:
    """Values as the text that they are compared by."""
    return pl.Series([text_of(value) for value in values], dtype=pl.String)


def by_name(metadata: pd.DataFrame, cells: pl.Series) -> tuple[str, np.ndarray]:
    """The column that names most of these cells, and each cell's row in it or -1."""
    cells, columns = texts(cells), _naming_columns(metadata, len(cells))
    best: tuple[str, np.ndarray] = ("", np.full(len(cells), -1))
    for spelling in (lambda names: names, _as_r_writes):
        for name, keys in columns.items():
            ours, theirs = spelling(cells), spelling(keys)
            if ours.n_unique() < cells.n_unique() or theirs.n_unique() < keys.n_unique():
                continue
            rows = codes_of(ours, theirs)
            if (rows >= 0).sum() > (best[1] >= 0).sum():
                best = (name, np.arange(len(cells)) if ours.equals(theirs) else rows)
        if (best[1] >= 0).all():
            break
    return best


def by_run(metadata: pd.DataFrame, runs: Runs) -> tuple[str, np.ndarray]:
    """As `by_name`, where names recur between runs and either side marks the run in its own way.

    The table's rows are grouped by the marks in their names, and if need be by a column. A run
    belongs to the group that lists most of its barcodes, or else to the one named like it.
    """
    names = texts(runs.names)
    best: tuple[str, np.ndarray] = ("", np.full(len(names), -1))
    counts = ((own, own.value_counts().loc[lambda sizes: sizes > 0]) for _, own in metadata.items())
    described = [texts(own) for own, sizes in counts if len(sizes) > 1 and sizes.min() >= 3]
    for name, keys in _naming_columns(metadata, len(names)).items():
        for ours, theirs in _splits(names, keys):
            if 2 * ours["core"].is_in(theirs["core"].implode()).sum() < min(len(names), len(keys)):
                continue
            ours = ours.with_columns(file=runs.codes)
            for column in ("", *described):
                grouped = theirs.with_columns(mark=theirs["mark"] + " " + column)
                # A column that leaves names recurring within its groups does not name the runs.
                if (
                    len(column)
                    and grouped.is_duplicated().sum() > theirs.is_duplicated().sum() / 10
                ):
                    continue
                rows = _rows(ours, grouped, runs)
                if (rows >= 0).sum() >= min(len(names), len(keys)):
                    return name, rows
                if (rows >= 0).sum() > (best[1] >= 0).sum():
                    best = name, rows
            if ours["core"].equals(theirs["core"]) and theirs["mark"].n_unique() == 1:
                return name, np.arange(len(names))  # the runs' own tables, one below the other
    return best


def by_sample(metadata: pd.DataFrame, obs: pd.DataFrame, runs: Runs) -> tuple[str, np.ndarray]:
    """For a table with a row per sample: what names each cell's sample, and its row or -1."""
    options = _sample_options(metadata, obs, runs)
    return max(options, key=lambda one: (one[1] >= 0).sum(), default=("", np.full(len(obs), -1)))


def _sample_options(
    metadata: pd.DataFrame, obs: pd.DataFrame, runs: Runs
) -> Iterator[tuple[str, np.ndarray]]:
    """The ways to find the sample, the surest first."""
    columns = {str(name): texts(own) for name, own in metadata.items() if own.is_unique}
    for name in filter(obs.__contains__, columns):
        yield f"the column {name!r}", codes_of(texts(obs[name]), columns[name])
    names = texts(runs.names)
    suffixes = names.str.extract(r"[-_.](\d+)$")
    if suffixes.n_unique() == 1 < len(metadata):  # every run that is not aggregated ends in -1
        suffixes = suffixes.clear(len(suffixes))
    numbered = pl.int_range(1, len(metadata) + 1, eager=True).cast(pl.String)
    # Cell Ranger numbers the barcodes by the rows of the table that aggr was given.
    in_order = (
        "the order of its rows and the numbers that end the barcodes",
        codes_of(suffixes, numbered),
    )
    headings = {re.sub(r"\W", "_", str(name).lower()) for name in metadata}
    if {"molecule_h5", "sample_outs"} & headings:
        yield in_order
    for name, keys in columns.items():
        if keys.str.contains(_NUMBER).all():  # bare numbers are alike by chance
            if re.fullmatch(_ID, name):
                yield (
                    f"{name!r} and the numbers that end the cells' names",
                    codes_of(suffixes, keys),
                )
            continue
        for other, own in obs.items():
            if own.nunique() <= MOST_RUNS:
                yield f"{name!r} and the column {other!r}", codes_of(texts(own), keys)
        # Longer names first, so that d1_rep2 is not taken for d1.
        listed = "|".join(pl.escape_regex(key) for key in sorted(keys, key=len, reverse=True))
        marks = names.str.extract(rf"(?:^|[-_.:#])({listed})(?:[-_.:#]|$)")
        yield f"{name!r} and the cells' names", codes_of(marks, keys)
    if {"sample_id", "library_id"} & headings and set(suffixes) == set(numbered):
        yield in_order
    for name, keys in columns.items():
        if not keys.str.contains(_NUMBER).all():
            files = [_only([words_of(key) <= words for key in keys]) for words in runs.words]
            yield f"{name!r} and the files' names", np.array(files)[runs.codes]


def words_of(text: str) -> set[str]:
    """The words and numbers of a name, such as d0 and rep1 of GSM1_d0_rep1."""
    return set(re.findall(r"(?:[^\W_]|(?<=\d)\.(?=\d))+", text.lower())) or {text}


def _naming_columns(metadata: pd.DataFrame, cells: int) -> dict[str, pl.Series]:
    few = min(cells, len(metadata)) / 20
    return {name: texts(own) for name, own in metadata.items() if own.nunique() > min(few, 95)}


def _splits(names: pl.Series, keys: pl.Series) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Both sides' names as the `core` that a run gave a cell, and the `mark` added to it."""

    def marked(whole: pl.Series, core: pl.Series) -> pl.DataFrame:
        both = pl.DataFrame({"whole": whole, "core": core.fill_null(whole)})
        mark = pl.col("whole").str.split(pl.col("core")).list.join(" ")
        return both.select("core", mark=mark)

    if names.str.contains(_BARCODE).all():
        yield (
            marked(names, names.str.extract(_BARCODE, 2)),
            marked(keys, keys.str.extract(_BARCODE, 2)),
        )
        return
    names, keys = _as_r_writes(names), _as_r_writes(keys)
    ours = pl.DataFrame({"core": names}).with_columns(mark=pl.lit(""))
    yield ours, pl.DataFrame({"core": keys}).with_columns(mark=pl.lit(""))
    for count in (1, 2, 3):
        head, tail = rf"(?:[^._]+[._]+){{{count}}}", rf"(?:[._]+[^._]+){{{count}}}"
        for mark, core in ((f"({tail})$", f"^(.+?){tail}$"), (f"^({head})", f"^{head}(.+)")):
            parts = {
                "core": keys.str.extract(core).fill_null(keys),
                "mark": keys.str.extract(mark).fill_null(""),
            }
            yield ours, pl.DataFrame(parts)


def _rows(ours: pl.DataFrame, theirs: pl.DataFrame, runs: Runs) -> np.ndarray:
    """Give each run its group, and each cell the row of its name there if no other claims it."""
    ours = ours.with_columns(run=pl.struct("file", "mark").rank("dense")).drop("mark")
    groups = theirs["mark"].value_counts(name="size").sort("mark")
    if max(len(groups), ours["run"].n_unique()) > MOST_RUNS:
        return np.full(len(ours), -1)
    words = {mark: words_of(mark) for mark in groups["mark"]}
    from_zero = any("0" in own for own in words.values())
    listed = theirs.unique().join(groups, "mark")
    chosen = {}
    for (run, file), cells in ours.group_by("run", "file"):
        shared = listed.join(cells, "core", how="semi").group_by("mark", "size").len()
        # Runs share a few barcodes by chance; plates and unfiltered runs share all.
        shared = shared.filter(2 * pl.col("len") >= pl.min_horizontal("size", len(cells)))
        marks = shared["mark"].to_list()
        if len(marks) > 1:
            common = set.intersection(*(words[mark] for mark in marks))
            number = {str(file + (not from_zero))} if len(runs.words) > 1 else set()
            for names in (runs.words[file], number):
                if named := [m for m in marks if (words[m] - common or common) <= names]:
                    marks = named
                    break
        if len(marks) == 1:
            chosen[run] = marks[0]
    key = pl.struct("mark", "core")
    ours = ours.with_columns(
        mark=pl.col("run").replace_strict(chosen, default=None, return_dtype=pl.String)
    )
    found = ours.with_columns(pl.when(key.is_unique()).then("mark")).join(
        theirs.with_row_index("row").filter(key.is_unique()),
        ["mark", "core"],
        "left",
        maintain_order="left",
    )
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy()


def _only(matches: list[bool]) -> int:
    return matches.index(True) if sum(matches) == 1 else -1


def _as_r_writes(names: pl.Series) -> pl.Series:
    """Names after R's make.names, and without Cell Ranger's -1."""
    plain = names.str.replace_all(r"[^\w]", ".").str.replace(r"^X(\d)", "${1}")
    return plain.str.replace(r"([ACGT]{8})\.1$", "${1}")
