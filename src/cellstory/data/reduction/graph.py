"""Nearest neighbours, and Leiden clusters on a shared-neighbour graph, as Seurat builds it."""

import random
from threading import Lock
from typing import Any

import numpy as np

from cellstory._utils.compiled import compiled

_MOST = 4096  # points to search among: a place takes the last 12 bits of its distance
_ROWS = 64  # points whose distances to all others fit a core's cache
_LANES = 128
_FAR = np.iinfo(np.int32).max
_WEAKEST_LINK = 1 / 15  # Seurat's pruning
# igraph has one random number generator for the whole process.
_IGRAPH = Lock()


def nearest(points: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(points, count) places in `among` and squared distances, the nearest first.

    Distances that differ by less than one part in 2,000 may come in the order of their places.
    """
    if not count <= len(among) <= _MOST:
        raise ValueError(f"Cannot find {count} among {len(among)} points.")
    # One product of these gives |x|² - 2 x·y + |y|².
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points), np.float32)])
    right = np.vstack([-2 * among.T, np.ones(len(among), np.float32), (among**2).sum(axis=1)])
    left, right = left.astype(np.float32, copy=False), right.astype(np.float32, order="C")
    keys = np.empty((len(points), count), np.int32)
    lows = np.empty(_LANES, np.int32)
    for start in range(0, len(points), _ROWS):
        rows = slice(start, start + _ROWS)
        _smallest((left[rows] @ right).view(np.int32), lows, keys[rows])
    return keys & (_MOST - 1), np.maximum((keys & -_MOST).view(np.float32), 0)


@compiled(nogil=True)
def _smallest(table: np.ndarray, lows: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with each row's least keys: the bits of a distance, and its place in the last.

    A positive float's bits are in the order of its value, so every step is a minimum of whole
    numbers, with no branch to mispredict. The places are dealt into lanes, of which `lows` holds
    the least keys that are left, and only the lane that gave one is searched again.
    """
    for row in range(len(table)):
        own = table[row]
        for lane in range(_LANES):
            lows[lane] = _FAR
        for start in range(0, len(own), _LANES):
            part = own[start : start + _LANES]
            for lane in range(len(part)):
                lows[lane] = min(lows[lane], np.int32(part[lane] & -_MOST | start + lane))
        for rank in range(out.shape[1]):
            least = low = np.int32(_FAR)
            for lane in range(_LANES):
                least = min(least, lows[lane])
            for place in range(least & (_LANES - 1), len(own), _LANES):
                key = np.int32(own[np.uint32(place)] & -_MOST | place)
                low = min(low, key if key > least else np.int32(_FAR))
            out[row, rank], lows[least & (_LANES - 1)] = least, low


def neighbour_graph(features: np.ndarray, neighbours: int = 20) -> Any:
    """An igraph graph of (cells, features), weighted by the Jaccard index of neighbourhoods."""
    import igraph
    from sklearn.neighbors import kneighbors_graph

    neighbours = min(neighbours, (len(features) + 1) // 2)
    near = kneighbors_graph(features, neighbours, include_self=True)
    shared = (near @ near.T).tocoo()
    weights = shared.data / (2 * neighbours - shared.data)
    kept = (shared.row < shared.col) & (weights >= _WEAKEST_LINK)
    graph = igraph.Graph(len(features), np.column_stack([shared.row[kept], shared.col[kept]]))
    graph.es["weight"] = weights[kept].tolist()
    return graph


def leiden(graph: Any, resolution: float = 1.0, seed: int = 0) -> np.ndarray:
    """A cluster for each cell, numbered from 0. A higher resolution gives more clusters."""
    import igraph

    with _IGRAPH:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            found = graph.community_leiden("modularity", graph.es["weight"], resolution)
        finally:
            igraph.set_random_number_generator(random)
    return np.array(found.membership)
