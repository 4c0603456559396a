"""The options that give lists of genes, columns and labels, in the command or in a file."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from cellstory._utils.errors import InputError
from cellstory.cli import options

AddGenes = Annotated[
    list[str] | None,
    typer.Option(
        metavar="G1,G2",
        help="Genes that the report must hold, or a file that lists them. It holds the markers and "
        "well-known genes anyway.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="C1,C2",
        help="More columns to colour the cells by. A report holds only these and those it used.",
    ),
]
Markers = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE",
        help="Genes by which to name lineages: rows of a name and its genes, or YAML. "
        "Also NAME=G1,G2, repeated.",
    ),
]
Mapping = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE",
        help="The model's types for the labels of --truth: rows of a label and its types, or YAML. "
        "Also LABEL=TYPE, repeated. A label with no type is left out.",
    ),
]

# How the columns of such tables are usually headed, Seurat's and scanpy's tables of markers too.
_NAMES = {"name", "lineage", "cluster", "group", "label", "truth", "from", "celltype", "type"}
_VALUES = {"gene", "genes", "marker", "markers", "names", "symbol", "type", "types", "to", "model"}


def files(*given: list[str] | None) -> list[Path]:
    """The files that these options name, which no output may replace."""
    return [path for values in given for value in values or () if (path := _file(value))]


def genes(given: list[str] | None) -> list[str]:
    """The genes of `AddGenes`."""
    found = []
    for item in options.items(given) or ():
        path = _file(item)
        found += _text(path).replace(",", " ").split() if path else [item]
    return found


def named(given: list[str] | None, option: str) -> dict[str, list[str]] | None:
    """The lists of `Markers` or `Mapping`, by name."""
    lists: dict[str, list[str]] = {}
    for item in given or ():
        if path := _file(item):
            rows = _written(path) if path.suffix in (".yaml", ".yml", ".json") else _table(path)
            if not any(any(row[1:]) for row in rows):
                raise InputError(f"{path} has no row with a name and, after a comma or tab, more.")
        elif "=" in item:
            name, _, text = item.partition("=")
            # A type may have a comma in its name, and a gene may not.
            rows = [[name, *(text.split(",") if option == "--markers" else [text])]]
        else:
            raise InputError(f"There is no file {item}. Give {option} a file, or NAME=VALUE.")
        for name, *values in rows:
            lists.setdefault(name.strip(), []).extend(filter(None, map(str.strip, values)))
    return lists or None


def _file(item: str) -> Path | None:
    try:
        path = Path(item).expanduser()
        return path if path.is_file() else None
    except (OSError, RuntimeError):  # text that is too long for a name, or no user's home
        return None


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from error


def _table(path: Path) -> list[list[str]]:
    lines = _text(path).strip().splitlines() or [""]
    delimiter = next((mark for mark in "\t,;" if mark in lines[0]), ",")
    rows = [row for row in csv.reader(lines, delimiter=delimiter) if any(row)]
    if path.suffix == ".gmt":  # whose second field is a description
        return [[row[0], *row[2:]] for row in rows]
    heads = ["".join(filter(str.isalpha, head.lower())) for head in rows[0]] if rows else []
    name = next((at for at, head in enumerate(heads) if head in _NAMES), None)
    value = next((at for at, head in enumerate(heads) if head in _VALUES and at != name), None)
    if name is None or value is None:
        return rows
    # A column of genes may list several in a field, as in "CD3D, CD3E".
    several = heads[value] in ("genes", "markers")
    return [
        [row[name], *(",".join(row[value:]).split(",") if several else row[value : value + 1])]
        for row in rows[1:]
        if len(row) > name
    ]


def _written(path: Path) -> list[list[str]]:
    from cellstory.report.yaml_files import mapping

    # All values stay text, so that the gene NO is not read as false.
    written = mapping(_text(path), path, "name: [first, second]", typed=False)
    return [
        [name, *(map(str, value) if isinstance(value, list) else [str(value) * (value != "null")])]
        for name, value in written.items()
    ]
