"""The one error that bad input raises."""

from collections.abc import Iterable


class InputError(ValueError):
    """What arrived cannot be used. The message names the cause and says what to do."""


def examples(names: Iterable[object], most: int = 5) -> str:
    """The first few names, as in "a, b, c and 7 more"."""
    listed = list(names)
    shown = ", ".join(str(name)[:60] for name in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"
