"""Values per cell in the form that the browser draws: small codes, and places on a plane."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from cellstory.data.columns import codes_of, grouped, measures, named_codes
from cellstory.data.palette import label_colours
from cellstory.views.layout import axis_titles

_EXTENT = 2**16 - 1


@dataclass(frozen=True)
class CategoricalField:
    """Cells in coloured groups. `codes` has an index into `colours` per cell, or -1 for none.

    `key` tells apart fields of one name. `original` is the heading and the value of each group
    that a table has in place of their names.
    """

    name: str
    colours: Mapping[str, str]
    codes: np.ndarray
    key: str | None = None
    original: tuple[str, Sequence[Any]] | None = None

    @property
    def values(self) -> pl.Series:
        """Each cell's group."""
        return named_codes(self.colours, self.codes)

    def sent(self, rows: np.ndarray) -> dict[str, Any]:
        """These rows for the browser, whose codes are one higher so that they have no sign."""
        codes = self.codes[rows].astype(np.int64) + 1
        return {
            "kind": "groups",
            "name": self.name,
            "key": self.key,
            "original": self.original,
            "names": list(self.colours),
            "colours": list(self.colours.values()),
            "codes": codes.astype(np.min_scalar_type(len(self.colours))),
        }


@dataclass(frozen=True)
class Scale:
    """A number per cell, NaN for none."""

    name: str
    values: np.ndarray

    def sent(self, rows: np.ndarray) -> dict[str, Any]:
        """These rows for the browser."""
        return {"kind": "scale", "name": self.name, "values": self.values[rows].astype(np.float32)}


@dataclass(frozen=True)
class Plane:
    """(2, cells) uint16 `places` that fill a square, for the cells that are `placed`.

    `ranges` has, for each panel, the true coordinates at the two ends of each axis.
    """

    name: str
    axes: tuple[str, str]
    places: np.ndarray
    placed: np.ndarray
    ranges: list[list[list[float]]]

    def sent(self, rows: np.ndarray) -> dict[str, Any]:
        """These rows for the browser."""
        x, y = self.places[:, rows]
        missing = np.flatnonzero(~self.placed[rows]).astype(np.uint32)
        places = {"x": x, "y": y, "missing": missing, "ranges": self.ranges}
        return {"name": self.name, "axes": self.axes, **places}

    def within(self, polygon: Sequence[Sequence[float]]) -> np.ndarray:
        """Which cells lie inside a closed path, by the even-odd rule."""
        corners = np.array(polygon)
        boxed = (corners.min(axis=0) <= self.places.T) & (corners.max(axis=0) >= self.places.T)
        near = np.flatnonzero(self.placed & boxed.all(axis=1))
        x, y = self.places[:, near]
        inside = np.zeros(len(self.placed), bool)
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            level = np.flatnonzero((y0 > y) != (y1 > y))
            inside[near[level]] ^= x[level] < x0 + (y[level] - y0) * (x1 - x0) / (y1 - y0)
        return inside


def plane(
    name: str, method: str, points: np.ndarray, panels: Sequence[np.ndarray] | None = None
) -> Plane:
    """(cells, 2) points, NaN for none, as a plane. Each of `panels`, given as rows, fills it."""
    placed = np.isfinite(points).all(axis=1)
    places = np.zeros((2, len(points)), np.uint16)
    ranges = []
    for panel in [np.arange(len(points))] if panels is None else panels:
        rows = panel[placed[panel]]
        own = points[rows].astype(float)
        low, high = (own.min(axis=0), own.max(axis=0)) if len(own) else np.zeros((2, 2))
        shares = np.divide(own - low, high - low, np.full_like(own, 0.5), where=high > low)
        places[:, rows] = np.rint(shares.T * _EXTENT)
        ranges.append(np.column_stack([low, high]).tolist())
    return Plane(name, axis_titles(method), places, placed, ranges)


def labelled(name: str, labels: pl.Series, colours: Mapping[str, str]) -> CategoricalField:
    """Text labels as groups, in the order of `colours`."""
    return CategoricalField(name, colours, codes_of(labels, colours))


def from_column(name: str, values: pd.Series, known: Mapping[str, str]) -> CategoricalField | Scale:
    """A column of `obs`. Its labels that are among `known` keep the colours they have there."""
    if (numbers := measures(values)) is not None:
        return Scale(name, numbers)
    found = grouped(values.astype(str) if values.dtype == object else values)
    colours = label_colours(found.names, known)
    places = {label: place for place, label in enumerate(colours)}
    lookup = np.array([*(places[label] for label in found.names), -1], np.int32)
    return CategoricalField(name, colours, lookup[found.codes])


def flows(first: CategoricalField, second: CategoricalField) -> list[list[int]]:
    """The browser's two codes and the number of cells, for each pair of groups that occurs."""
    width = len(second.colours)
    both = (first.codes >= 0) & (second.codes >= 0)
    cells = np.bincount(first.codes[both].astype(np.int64) * width + second.codes[both])
    pairs = np.flatnonzero(cells)
    return np.column_stack([pairs // width + 1, pairs % width + 1, cells[pairs]]).tolist()
