"""Opening a saved model or result."""

from importlib import import_module
from typing import Any

from cellstory._utils import archive
from cellstory._utils.errors import InputError
from cellstory._utils.files import PathLike

# The module of each kind of result, which is imported only to open one.
_RESULTS = {
    "calls": "classifier.calls",
    "change": "comparison",
    "disagreements": "classifier.evaluation.disagreement",
    "discovery": "lineage.discover.story",
    "effect": "conditions.effect",
    "pseudotime": "trajectory.pseudotime",
    "story": "lineage.discover.story",
    "tree": "lineage.trace.tree",
    "validation": "classifier.validation",
}
_COMPARED = ("calls", "disagreements", "story", "tree")  # what an effect may hold


def load(path: PathLike, cells: Any = None) -> Any:
    """Open a model or result that `save` wrote. Nothing is fitted again.

    A file holds numbers and text, never code. One that is damaged, foreign or of a newer version
    is refused.

    Parameters
    ----------
    path
        The file.
    cells
        For a result, the AnnData that it was made from. The cells may since have been reordered,
        normalised or joined to others, and genes may have been filtered. Other cells are refused,
        also where their names are the same. Without it, the result's tables, text and charts work,
        and what needs the matrix or `obs` says so.

    Returns
    -------
    Model, Calls, Discovery, Story, Tree, Effect, Change or another result
        What was saved.

    Examples
    --------
    >>> import tempfile
    >>> import cellstory as cs
    >>> tree = cs.trace(cs.datasets.simulate(leaves=2, times=2, cells=60), time="time")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tree.save(f"{folder}/tree.cellstory")
    ...     cs.load(f"{folder}/tree.cellstory").narrative == tree.narrative
    True
    """
    if cells is not None and not hasattr(cells, "obs_names"):
        raise InputError(
            f"The cells must be an AnnData, not {type(cells).__name__}. "
            "cellstory.read makes one from a file."
        )
    with archive.opened(path) as file:
        if file.kind != "model":
            from cellstory.data.results.base import read

            for held in _COMPARED if file.kind == "effect" else ():
                _class_of(held)
            return read(file, _class_of(file.kind), cells)
    if cells is not None:
        raise InputError(f"{path} is a model, which has no cells. Load it, then call predict.")
    from cellstory.classifier import model

    return model.load(path)


def _class_of(kind: str) -> Any:
    return getattr(import_module(f"cellstory.{_RESULTS[kind]}"), kind.title())
