"""What an executed notebook recorded."""

from typing import Any

from nbformat import NotebookNode

from cellstory.views.marks import CONCLUSION, RESULTS


def results(notebook: NotebookNode) -> dict[str, Any]:
    """The key results that the notebook kept with `cs.show.record`."""
    return {name: value for kept in _marked(notebook, RESULTS) for name, value in kept.items()}


def conclusion(notebook: NotebookNode) -> str:
    """The text that the notebook showed with `cs.show.conclusion`."""
    return "\n\n".join(kept["text"] for kept in _marked(notebook, CONCLUSION))


def _marked(notebook: NotebookNode, mark: str) -> list[dict[str, Any]]:
    return [
        output.data[mark]
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        if mark in output.get("data", ())
    ]
