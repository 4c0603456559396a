"""Leiden clusters on a shared-neighbour graph, as Seurat builds it."""

import random
from threading import Lock
from typing import Any

import numpy as np

_WEAKEST_LINK = 1 / 15  # Seurat's pruning
# igraph has one random number generator for the whole process.
_IGRAPH = Lock()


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
