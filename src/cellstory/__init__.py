"""Lineages and cell types from single-cell RNA-seq.

Public names load on first use, so that importing the package costs nothing.
"""

from typing import TYPE_CHECKING, Any

from cellstory.imports import imported

if TYPE_CHECKING:
    from cellstory import datasets as datasets
    from cellstory import plot as plot
    from cellstory import show as show
    from cellstory.change import compare as compare
    from cellstory.classifier.pseudotime import pseudotime as pseudotime
    from cellstory.classifier.storage import load as load
    from cellstory.classifier.training import train as train
    from cellstory.classifier.validation import cross_validate as cross_validate
    from cellstory.data.reading import read as read
    from cellstory.errors import InputError as InputError
    from cellstory.lineage.discovery import discover as discover
    from cellstory.lineage.tracing import trace as trace
    from cellstory.views.explore import explore as explore

__version__ = "0.1.0"

_MODULES = ("datasets", "plot", "show")
_HOMES = {
    "InputError": "errors",
    "compare": "change",
    "cross_validate": "classifier.validation",
    "discover": "lineage.discovery",
    "explore": "views.explore",
    "load": "classifier.storage",
    "pseudotime": "classifier.pseudotime",
    "read": "data.reading",
    "trace": "lineage.tracing",
    "train": "classifier.training",
}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return imported(f"cellstory.{name}")
    if name in _HOMES:
        return getattr(imported(f"cellstory.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'cellstory' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
