"""Loops that numba compiles."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit` with these options. The code is kept on disk if any folder can be written."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only installation and home, as in a cluster's container
            return njit(**options)(function)

    return decorate


# For arithmetic on cells: sums may be reordered, which lets the processor take many at once.
vectorised = compiled(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
