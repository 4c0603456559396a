"""The progress bar of work that takes a while."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

PATIENCE = 2.0  # seconds before a bar appears


def progress(iterable: Iterable[Any] | None = None, *, total: int | None = None, what: str) -> tqdm:
    """A text bar, which works alike in a terminal and a notebook and leaves nothing behind."""
    return tqdm(iterable, total=total, desc=what, delay=PATIENCE, leave=False, mininterval=0.3)
