"""Diffusion pseudotime (Haghverdi et al. 2016), by scanpy, from a chosen set of genes."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from scipy import sparse

from cellstory.data.expression import log_normalise
from cellstory.data.reduction.pca import variable_axes

_GENES = 1000
_COMPONENTS = 15
_NEIGHBOURS = 20
_DIFFUSION_COMPONENTS = 10


@dataclass(frozen=True)
class Space:
    """Principal components that depend on the values of the genes in `using` and of no other."""

    using: np.ndarray
    variable: np.ndarray
    total: float
    axes: np.ndarray

    @classmethod
    def fit(cls, block: sparse.csr_array, using: np.ndarray, seed: int) -> "Space":
        """Learn the space from (cells, genes) linear values."""
        own = block[:, using]
        # Near one unit a molecule, whatever the values were normalised to: a larger total would
        # make the logarithm mostly tell whether a gene was detected.
        total = 3 * max(float(np.median((own > 0).sum(axis=1))), 1)
        variable, _, axes = variable_axes(log_normalise(own, total), _GENES, _COMPONENTS, seed)
        return cls(using, variable, total, axes)

    def place(self, block: sparse.csr_array) -> np.ndarray:
        """The (cells, components) coordinates of (cells, genes) linear values."""
        return log_normalise(block[:, self.using], self.total)[:, self.variable] @ self.axes


class Diffusion:
    """A diffusion map of the landmark cells, to which every other cell is tied by its neighbours.

    No path leads from one island of the neighbour graph to another, so only the island of `anchor`
    is mapped, or else the largest. Cells elsewhere have NaN for coordinates and pseudotime.
    """

    def __init__(
        self, points: np.ndarray, landmarks: np.ndarray, anchor: int | None, seed: int
    ) -> None:
        import scanpy
        from scipy.sparse.csgraph import connected_components
        from sklearn.neighbors import NearestNeighbors

        graph = AnnData(points[landmarks].astype(np.float32))
        neighbours = min(_NEIGHBOURS, len(landmarks) // 2)
        scanpy.pp.neighbors(graph, neighbours, use_rep="X", method="gauss", transformer="sklearn")
        search = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(points[landmarks])
        near = search.kneighbors(points, return_distance=False)
        near[landmarks] = np.arange(len(landmarks))[:, None]

        islands = connected_components(graph.obsp["connectivities"] > 0)[1]
        chosen = np.bincount(islands).argmax() if anchor is None else islands[near[anchor, 0]]
        inside = islands == chosen
        self._graph = graph[inside].copy()
        self._near = np.where(inside, np.cumsum(inside) - 1, -1)[near]
        self._rows = landmarks[inside]
        with np.printoptions():  # scanpy changes numpy's precision for the whole process
            scanpy.tl.diffmap(self._graph, _DIFFUSION_COMPONENTS, random_state=seed)
        self._keep_slow_components()

    @property
    def ends(self) -> tuple[int, int]:
        """The two cells at the extremes of the first diffusion component."""
        return self.extremes(1)

    def extremes(self, component: int) -> tuple[int, int]:
        """The two cells at the extremes of a diffusion component."""
        values = self._component(component)
        return int(self._rows[values.argmin()]), int(self._rows[values.argmax()])

    @property
    def plane(self) -> np.ndarray:
        """(cells, 2): the first two diffusion components."""
        return np.column_stack([self._spread(self._component(index)) for index in (1, 2)])

    def pseudotime(self, root: int) -> np.ndarray:
        """(cells,): the diffusion distance from cell `root`, from 0 to 1."""
        import scanpy

        self._graph.uns["iroot"] = int(self._near[root, 0])
        scanpy.tl.dpt(self._graph, n_dcs=len(self._graph.uns["diffmap_evals"]))
        return self._spread(self._graph.obs["dpt_pseudotime"].to_numpy())

    def _component(self, index: int) -> np.ndarray:
        # scanpy's vectors are those of the symmetric matrix, and so carry each cell's density.
        vectors = self._graph.obsm["X_diffmap"]
        return vectors[:, index] / vectors[:, 0]

    def _keep_slow_components(self) -> None:
        """Rescale the components' weights, which changes pseudotime by a factor only.

        scanpy takes an eigenvalue above 0.9994 for the stationary state and all but drops it. On
        a long, clean trajectory that is the trajectory itself.
        """
        values = self._graph.uns["diffmap_evals"].astype(np.float64)
        weights = values[1:] / np.maximum(1 - values[1:], 1e-7)
        weights *= min(1, 1000 / weights.max())
        self._graph.uns["diffmap_evals"] = np.r_[values[0], weights / (1 + weights)]

    def _spread(self, values: np.ndarray) -> np.ndarray:
        mapped = self._near >= 0
        means = (values[self._near] * mapped).sum(axis=1) / np.maximum(mapped.sum(axis=1), 1)
        return np.where(mapped[:, 0], means, np.nan)
