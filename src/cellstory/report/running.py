"""Running a notebook through papermill, in the interpreter that called."""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.translators import translate_parameters

from cellstory._utils.errors import InputError
from cellstory.report import library
from cellstory.report.drawing import Painter, draw, warm_up
from cellstory.report.kernel import Kernel, started

# What tqdm writes: a line that it goes back over, and the moves to and from a second bar.
_BAR = re.compile(r"(\r[^\r\n]*+|\n|\x1b\[A)++")


class NotebookError(RuntimeError):
    """A notebook stopped for a reason other than a refusal of its input."""


def execute(
    path: Path, parameters: Mapping[str, Any] | None = None, kernel: Kernel | None = None
) -> NotebookNode:
    """Run a notebook in the current folder and return it with its outputs. Writes no file.

    A refusal inside the notebook is raised here as the same `InputError`.
    """
    notebook = library.read(path)
    # papermill would turn a tuple or a numpy number into text, and cannot store a Path.
    values = json.loads(json.dumps(dict(parameters or {}), default=str))
    library.require_parameters(path.stem, values, library.defaults(notebook))
    if kernel is None:
        with started() as own:
            return execute(path, parameters, own)
    if any("import cellstory" in cell.source for cell in notebook.cells):
        warm_up()  # while the kernel starts
    painter = Painter()
    try:
        # papermill expands {braces} in paths and fetches those that look like addresses,
        # so it is given the notebook itself and no path.
        executed = papermill.execute_notebook(
            notebook,
            None,
            values,
            kernel_name=NATIVE_KERNEL_NAME,
            language="python",
            km=kernel,
            start_timeout=600,  # it may still be importing
            # A terminal also gets the progress bars of the work inside a cell.
            stderr_file=sys.stderr if sys.stderr.isatty() else None,
            progress_bar={"desc": path.stem, "delay": 2, "leave": False, "disable": None},
            on_cell_complete=painter.cell_sent,
            on_cell_executed=painter.cell_finished,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        raise NotebookError(
            f"The notebook {path.stem} stopped with {error.ename}: {error.evalue}"
        ) from error
    except DeadKernelError as error:
        raise NotebookError(
            f"The process that ran the notebook {path.stem} died, most likely for lack of memory."
        ) from error
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_bar(output)]
            for output in cell.outputs:
                draw(output)
    return executed


def restate(executed: NotebookNode, **values: Any) -> None:
    """Change the parameters that an executed notebook says it was given."""
    given = executed.metadata.papermill.parameters
    given.update(values)
    for cell in executed.cells:
        if "injected-parameters" in cell.metadata.get("tags", ()):
            cell.source = translate_parameters(NATIVE_KERNEL_NAME, "python", given)


def _is_bar(output: NotebookNode) -> bool:
    return output.get("name") == "stderr" and bool(_BAR.fullmatch(output.text))
