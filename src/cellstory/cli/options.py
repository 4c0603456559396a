"""The options that several commands share, and the checks made before any work."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cellstory._utils.errors import InputError
from cellstory._utils.files import refuse_overwrite

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="The cells: .h5ad, .zarr, .loom, a 10x folder or .h5, or a text table. "
        "Several files are joined.",
    ),
]
Metadata = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table with a row per cell or per sample.")
]
Genes = Annotated[
    Literal["rows", "columns"] | None,
    typer.Option(help="Where a text table has its genes, if its names do not say."),
]
Layer = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A layer, raw or X. By default, one that is not scaled."),
]
Values = Annotated[
    Literal["counts", "normalised", "log", "log2", "log10", "scaled", "ct"] | None,
    typer.Option(
        help="What the matrix holds, where the guess is wrong: log is natural, scaled is used as "
        "it is, and ct is raw qPCR cycles."
    ),
]
Recipe = Annotated[
    Literal["default", "paper"], typer.Option(help="Our best method, or the published one.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="The random seed.")]


def items(given: list[str] | None) -> list[str] | None:
    """The values of a list option: given once with commas between, or repeated and kept whole."""
    if given and len(given) == 1:
        return [item.strip() for item in given[0].split(",")]
    return given or None


def source(files: list[Path], times: list[str] | None = None) -> Any:
    """What `cellstory.read` takes: one path, or each file with its time, by default its name."""
    if times is None and len(files) == 1:
        # A notebook would take a folder named pbmc3k for the data set of that name.
        return str(files[0] if files[0].suffix else files[0].expanduser().absolute())
    if times is None:
        times = [file.name.removesuffix(".gz").rsplit(".", 1)[0] for file in files]
    if len(times) != len(files):
        raise InputError(
            f"--at gives {len(times)} times for {len(files)} files. Give one for each."
        )
    return dict(zip(map(str, files), times, strict=True))


def model(path: Path) -> Any:
    """A model file. Not `cellstory.load`, which also opens results."""
    from cellstory.classifier.model import load

    return load(path)


def beside(page: Path) -> tuple[Path, Path]:
    """The executed notebook and the per-cell table of a report."""
    return page.parent / f"{page.stem}.ipynb", page.parent / f"{page.stem}_cells.csv"


def require_ending(path: Path, option: str, *endings: str) -> None:
    """Refuse an output whose name promises another kind of file."""
    if path.suffix.lower() not in endings:
        raise InputError(f"{option} must end in {' or '.join(endings)}, but is {path}.")


def check_paths(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    """Refuse a missing input, and an output that is an input or cannot be written."""
    present = [path for path in inputs if path is not None]
    for path in present:
        if not path.expanduser().exists():
            raise InputError(f"There is no file {path}.")
    for path in outputs:
        refuse_overwrite([path], present)
        target = path.expanduser().resolve()
        folder = next(parent for parent in target.parents if parent.exists())
        if target.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(
                f"Cannot write {path}: {folder} is not a folder that you may write in."
            )
