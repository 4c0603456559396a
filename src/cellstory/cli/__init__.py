"""The command line. Commands import what they need when they run, so that it starts at once."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from cellstory import __version__
from cellstory._utils.errors import InputError
from cellstory.cli import classifier, notebooks, reports

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    reports.demo,
    reports.report,
    classifier.train,
    classifier.predict,
    classifier.build,
    classifier.atlas,
    notebooks.notebooks,
    notebooks.run,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cellstory {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Name cells, follow lineages over time, and compare conditions."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Whatever stops it becomes one message and the exit status 1."""
    for stream in (sys.stdout, sys.stderr):
        # On Windows a pipe is cp1252, which has no place for the Greek letters of labels.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if arguments is None:  # the process is the command's own
        # Its libraries are a million objects and no garbage. Searching them takes a fifth of the
        # imports, and half a second at the exit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    # Leaving by an exception, as Ctrl-C does, removes unfinished files and stops the kernel.
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(arguments, prog_name="cellstory")
    except Exception as error:
        if os.environ.get("CELLSTORY_TRACEBACK"):
            raise
        typer.echo(f"Error: {_message(error)}", err=True)
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _message(error: Exception) -> str:
    match error:
        case InputError():
            return str(error)
        case OSError(errno=int(number), filename=name):
            return f"{os.strerror(number)}{f': {name}' if name else ''}."
        case MemoryError():
            return "There is not enough memory. An .h5ad or .zarr file needs least."
    # A RuntimeError, such as a notebook's, is a sentence; a KeyError says little without its name.
    kind = "" if isinstance(error, RuntimeError) else f"{type(error).__name__}: "
    return f"{kind}{error}\nSet CELLSTORY_TRACEBACK=1 to see where it arose."
