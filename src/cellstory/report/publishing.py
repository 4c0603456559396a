"""A report on disk: the page, the executed notebook and the per-cell table, all new or all old."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat

from cellstory._utils.errors import InputError
from cellstory._utils.files import atomic, refuse_overwrite
from cellstory._utils.ownership import LEDGER
from cellstory.report import library, outputs
from cellstory.report.export import compile_template, to_html
from cellstory.report.kernel import Kernel
from cellstory.report.recognition import foreign, is_report
from cellstory.report.running import execute, restate
from cellstory.views.marks import DARK


@dataclass(frozen=True)
class Report:
    """A written report.

    Attributes
    ----------
    page, notebook
        The HTML file, and the executed notebook beside it.
    conclusion
        The text that the notebook showed with `cs.show.conclusion`.
    results
        What it kept with `cs.show.record`.
    """

    page: Path
    notebook: Path
    conclusion: str
    results: Mapping[str, Any]


def write(
    notebook: str | Path,
    out: str | Path,
    parameters: Mapping[str, Any] | None = None,
    *,
    table: Path | None = None,
    copies: Sequence[Path] = (),
    siblings: Iterable[Path] = (),
    unrecorded: Mapping[str, Any] | None = None,
    kernel: Kernel | None = None,
) -> Report:
    """Run a notebook and write its report, with the executed notebook beside it.

    A run that fails or is stopped leaves all earlier files of the same names as they were.

    Parameters
    ----------
    notebook
        A path, or the name of a shipped notebook such as "reports/time_course".
    out
        The page, ending in .html.
    parameters
        Values for the names in the notebook's cell tagged `parameters`.
    table, copies
        Where the file goes that the notebook saves at its parameter `table`, such as out_cells.csv,
        and more places for it. They, and whatever it saves beside that file, are replaced together
        with the page.
    siblings
        Pages yet to be written, to which links in the notebook may lead.
    unrecorded
        More parameters, such as temporary files, which the report gives as None.
    kernel
        One that has been started already.

    Returns
    -------
    Report
        The files, the conclusion and the key results.
    """
    source, *others = library.find(notebook).values()
    if others:
        raise InputError(f"{str(notebook)!r} stands for {len(others) + 1} notebooks; name one.")
    page = Path(out).expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML file, so its name must end in .html, not {page}.")
    beside, given = page.with_suffix(".ipynb"), dict(parameters or {})
    home, copies = table and table.expanduser(), [path.expanduser() for path in copies]
    inputs = [source, *_files_named(given.values())]
    refuse_overwrite([page, beside, home, *copies], inputs)
    earlier = _earlier_tables(page, beside, home)
    _refuse_foreign([home] if home else [], earlier)

    with TemporaryDirectory(prefix="cellstory-") as scratch:
        if home:
            given["table"] = Path(scratch) / home.name
        if kernel:  # while it starts
            compile_template()
        executed = execute(source, {**given, **(unrecorded or {})}, kernel)
        restate(executed, **dict.fromkeys(unrecorded or ()))
        # The notebook may have saved more tables beside that one.
        saved = [path for path in sorted(Path(scratch).iterdir()) if path.name != LEDGER]
        executed.metadata["cellstory"] = {"tables": [path.name for path in saved]}
        origins = {}
        if home:
            origins = {home.with_name(path.name): path for path in saved}
            _refuse_foreign(origins, earlier)
            refuse_overwrite(origins, inputs)
            restate(executed, table=str(table))
            origins |= dict.fromkeys(copies, given["table"])
        coming = {path.resolve() for path in siblings}
        html = to_html(
            executed, lambda link: (at := (page.parent / link).resolve()) in coming or is_report(at)
        )
        for cell in executed.cells:
            for output in cell.get("outputs", ()):
                output.get("data", {}).pop(DARK, None)
        with _together([page, beside, *origins]) as (new_page, new_notebook, *new_tables):
            put(new_page, html)
            put(new_notebook, nbformat.writes(executed))
            for origin, draft in zip(origins.values(), new_tables, strict=True):
                shutil.copyfile(origin, draft)
    kept = {path.resolve() for path in (*origins, *inputs)}
    for stale in earlier:
        if stale.resolve() not in kept:
            stale.unlink(missing_ok=True)
    return Report(page, beside, outputs.conclusion(executed), outputs.results(executed))


def put(path: Path, text: str) -> None:
    """Write text that may hold a file name which is not valid Unicode."""
    path.write_text(text, encoding="utf-8", errors="backslashreplace")


def _earlier_tables(page: Path, beside: Path, table: Path | None) -> list[Path]:
    """The tables of the report that is to be replaced. Refuses a notebook that is no report's."""
    if not beside.exists():
        return [table] if table and is_report(page) else []
    about = library.read(beside).metadata
    # papermill names the file that it writes, and writes none for a report.
    if about.get("papermill", {}).get("output_path", "") is not None:
        raise foreign("executed notebook", beside)
    names = [about.papermill.parameters.get("table"), *about.get("cellstory", {}).get("tables", ())]
    own = (Path(name).name for name in names if isinstance(name, str))
    # Only names after the page's own, whatever a notebook from elsewhere may list.
    own = (name for name in own if name.startswith(f"{page.stem}_"))
    return [table.with_name(name) for name in own] if table else []


def _refuse_foreign(tables: Iterable[Path], earlier: Sequence[Path]) -> None:
    for table in tables:
        if table.exists() and table not in earlier:
            raise foreign("table", table)


@contextmanager
def _together(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Drafts that replace these files. If one cannot, those already replaced are put back."""
    targets = [path.resolve() for path in paths]
    with ExitStack() as backups, ExitStack() as replacing:
        yield [replacing.enter_context(atomic(path)) for path in paths]
        earlier = {}
        for target in filter(Path.exists, targets):
            folder = TemporaryDirectory(prefix=".cellstory-", dir=target.parent)
            earlier[target] = Path(backups.enter_context(folder)) / target.name
            try:
                earlier[target].hardlink_to(target)
            except OSError:  # some file systems have no links
                shutil.copy2(target, earlier[target])
        try:
            replacing.close()
        except BaseException:
            for target in targets:
                if target in earlier:
                    earlier[target].replace(target)
                else:
                    target.unlink(missing_ok=True)
            raise


def _files_named(values: Iterable[Any]) -> list[Path]:
    named = []
    for value in values:
        if isinstance(value, Mapping | list):
            named += _files_named(
                [*value, *value.values()] if isinstance(value, Mapping) else value
            )
        elif isinstance(value, str | Path) and os.path.isfile(value):  # noqa: PTH113 (never raises)
            named.append(Path(value))
    return named
