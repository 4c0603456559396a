from dataclasses import dataclass

import polars as pl
import pytest

from cellstory.data.expression import Expression, expression
from cellstory.data.labelling import Labelling


@dataclass(frozen=True)
class ChosenCalls(Labelling):
    label_column = "label"
    cells: pl.DataFrame
    source: Expression
    types: tuple[str, ...]

    @property
    def label_order(self):
        return (*self.types, "unknown")


@pytest.fixture(scope="session")
def calling():
    """Makes calls with labels of the test's choosing, so that the right answer is known."""

    def make(cells, labels, nearest=None):
        source = expression(cells)
        nearest = list(labels if nearest is None else nearest)
        table = pl.DataFrame({"cell": source.cells, "label": list(labels), "nearest": nearest})
        return ChosenCalls(table, source, tuple(sorted({*labels, *nearest} - {"unknown"})))

    return make
