"""What reading did to the cells. The notes stay with them, and reach every result."""

from collections.abc import Iterable
from typing import Any

KEY = "cellstory_notes"  # in uns


def add_notes(cells: Any, notes: Iterable[str]) -> None:
    """Append to an AnnData's notes. They travel with a shared model, so name no cell or file."""
    if added := list(notes):
        cells.uns[KEY] = [*cells.uns.get(KEY, ()), *added]
