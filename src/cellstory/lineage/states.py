"""The states of one time point, their number chosen from the data.

The cells are cut into many small pieces, and neighbouring pieces are joined unless there is a gap
between them. Each group that results is then examined in the same way on its own genes and axes.
"""

from typing import TYPE_CHECKING

import numpy as np

from cellstory.lineage.features import Profiles, coordinates
from cellstory.lineage.kmeans import by_size, kmeans

if TYPE_CHECKING:
    from cellstory.lineage.course import Course

# The separation of the two parts of an even continuum, wherever it is cut. A bell curve has less.
CONTINUUM = np.sqrt(3)
FEWEST_CELLS = 5
P = dict(
    G=1000,
    M=30,
    N=2000,
    per=20,
    K=40,
    G2=500,
    M2=8,
    N2=200,
    nn=3,
    pre=CONTINUUM,
    J=CONTINUUM,
    z=1,
    rec=1,
    rows=0,
    lda=0,
    agree=0.5,
    it=3,
)


def find_states(
    course: "Course", index: int, *, among: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """A state for each cell of `course.rows[index]`, or for those at the positions `among`."""
    profiles = course.profiles[index]
    return states_of(profiles if among is None else profiles.take(among), seed)


def states_of(profiles: Profiles, seed: int = 0) -> np.ndarray:
    """A state for each cell, numbered from the largest; all 0 if they are one population."""
    labels = np.zeros(len(profiles), np.int32)
    waiting = [np.arange(len(profiles))]
    while waiting:
        cells = waiting.pop()
        groups = _divide(profiles.take(cells), seed)
        if len(groups) > 1:
            for group in groups:
                labels[cells[group]] = labels.max() + 1
                if P["rec"]:
                    waiting.append(cells[group])
    return by_size(labels)


def separation(points: np.ndarray, second: np.ndarray) -> float:
    """How far apart two groups of `points` (cells, axes) lie; `second` marks one of them."""
    axes, strengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    axes = axes[:, strengths > 1e-5 * strengths.max(initial=0)]
    line = axes @ (second @ axes)
    side = second
    for _ in range(P["it"]):
        side = line > (line[side].mean() + line[~side].mean()) / 2
        if min(side.sum(), (~side).sum()) < 2:
            return 0.0
    for own, given in ((side, second), (~side, ~second)):
        if (own & given).sum() <= P["agree"] * max(own.sum(), given.sum()):
            return 0.0
    high, low = line[side], line[~side]
    m = axes.shape[1]
    return float((high.mean() - low.mean()) / (high.std() + low.std() + 1e-12)) - P["z"] * np.sqrt(
        1 / len(high) + 1 / len(low)
    )


def _divide(profiles: Profiles, seed: int) -> list[np.ndarray]:
    everyone = np.arange(len(profiles))
    if len(profiles) < 2 * FEWEST_CELLS:
        return [everyone]
    (points,) = coordinates([profiles], genes=P["G"], axes=P["M"], cells=P["N"])
    if not points.shape[1]:
        return [everyone]
    k = int(np.clip(len(points) // P["per"], 3, P["K"]))
    pieces = kmeans(points, [k], seed=seed, restarts=3)[k].labels
    groups = {piece: np.flatnonzero(pieces == piece) for piece in range(pieces.max() + 1)}
    centres = {piece: points[cells].mean(axis=0) for piece, cells in groups.items()}
    tested = set()

    def distinct(first: np.ndarray, second: np.ndarray) -> bool:
        if min(len(first), len(second)) < FEWEST_CELLS:
            return False
        cells = np.concatenate([first[: P["N2"]], second[: P["N2"]]])
        side = np.arange(len(cells)) >= min(len(first), P["N2"])
        if P["pre"] and separation(points[cells], side) < P["pre"]:
            return False
        (own,) = coordinates([profiles.take(cells)], genes=P["G2"], axes=P["M2"], cells=len(cells))
        return separation(own, side) > P["J"]

    while len(groups) > 1:
        names = list(groups)
        places = np.array([centres[name] for name in names])
        distances = np.square(places[:, None] - places).sum(axis=2)
        near = np.argsort(distances, axis=1)[:, 1 : P["nn"] + 1]
        pairs = sorted(
            {
                (distances[i, j], *sorted((names[i], names[j])))
                for i in range(len(names))
                for j in near[i]
                if i != j
            }
        )
        for _, first, second in pairs:
            if (first, second) not in tested and not distinct(groups[first], groups[second]):
                name = max(names) + 1
                groups[name] = np.union1d(groups.pop(first), groups.pop(second))
                centres[name] = points[groups[name]].mean(axis=0)
                break
            tested.add((first, second))
        else:
            break
    return list(groups.values())
