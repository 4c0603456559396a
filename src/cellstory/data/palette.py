"""The colours of labels, alike in charts, widgets and scanpy's plots."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import cycle
from typing import Any

UNKNOWN = "unknown"
NO_LABEL = "no label"
GREY = "#9a9a9a"

# Okabe and Ito's colours and then Paul Tol's, both made to stay apart under colour blindness.
_BASE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#ddcc77"),
    *("#882255", "#44aa99", "#6f5bd0", "#999933", "#ee8866", "#117733", "#aa4499"),
)
# Further labels repeat the hues at another lightness, which every kind of vision can tell.
_SHADES = ((0, 0.0), (255, 0.5), (0, 0.4), (255, 0.25))
SIZE = len(_BASE) * len(_SHADES)  # after which colours repeat


def colour(index: int) -> str:
    """The colour at this place of the palette, as #rrggbb."""
    turn, place = divmod(index, len(_BASE))
    towards, share = _SHADES[turn % len(_SHADES)]
    channels = bytes.fromhex(_BASE[place][1:])
    return "#" + bytes(round(value + (towards - value) * share) for value in channels).hex()


def colours(names: Iterable[str], known: Mapping[str, str] | None = None) -> dict[str, str]:
    """A colour per name: its `known` one, or else the next that is free. "unknown" is grey."""
    known = {UNKNOWN: GREY, **(known or {})}
    free = spare(known.values())
    return {name: known.get(name) or next(free) for name in dict.fromkeys(names)}


def spare(taken: Collection[str]) -> Iterator[str]:
    """The colours that are not taken, over and over; all of them if none is left."""
    every = [colour(index) for index in range(SIZE)]
    return cycle([colour for colour in every if colour not in taken] or every)


def label_colours(labels: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """A colour per label, in reading order. Those that a result has keep their `known` colours."""
    names = sorted(set(labels), key=_natural)
    return colours(names, known if known.keys() & names else None)


def _natural(label: str) -> tuple[list[Any], str]:
    """Puts "cluster 2" before "cluster 10"."""
    parts = re.split(r"(\d+)", label)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], label
