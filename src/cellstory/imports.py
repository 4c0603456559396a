"""Keeping the garbage collector from searching the objects of large libraries."""

import atexit
import gc
from importlib import import_module
from types import ModuleType


def imported(name: str) -> ModuleType:
    """The module. Looking for garbage among its new objects would take a sixth of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(name)
    finally:
        if collecting:
            gc.enable()


def collect_seldom() -> None:
    """Saves a command a second, in its imports and at its exit.

    It is not for a notebook's kernel, where a user's loop may leave large matrices in cycles.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
