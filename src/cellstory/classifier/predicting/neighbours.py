"""The landmarks of a query, a bounded sample of its cells, and any cell's nearest among them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cellstory.classifier import kernels
from cellstory.classifier.markers import Markers, weight_of
from cellstory.classifier.weights import softmax
from cellstory.data.matrix.sparse_columns import taken
from cellstory.data.reduction.graph import nearest
from cellstory.data.reduction.pca import sketched_axes

_VARIABLE = 500  # the query's own genes, beside the markers: a new type may have no other
_COMPONENTS = 30
_NEIGHBOURS = 16  # with the cell itself
_STRAY = 0.02  # the prior of a type that no neighbour has
_FEW = 20  # landmarks at which a cell's neighbours are as likely of another type as of its own


@dataclass(frozen=True)
class Landmarks:
    """Principal components of the markers and of the query's variable genes, in that order."""

    genes: np.ndarray  # places in the transcriptome
    scale: np.ndarray  # (genes,)
    axes: np.ndarray  # (genes, components), times the scale
    origin: np.ndarray  # (components,)
    points: np.ndarray  # (landmarks, components) of unit length

    def projected(self, features: sparse.csr_array) -> np.ndarray:
        """The points of (cells, genes) log values."""
        return _projected(features, self.scale, self.axes, self.origin)

    def neighbours(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(cells, neighbours) landmarks and squared distances. A landmark is its own nearest."""
        count = min(max(len(self.points) // 15, 4), _NEIGHBOURS, len(self.points))
        return nearest(points, self.points, count)


def landmarks_of(features: sparse.csr_array, markers: Markers) -> Landmarks:
    """The landmarks that are these (cells, transcriptome) log values."""
    share = np.full(features.shape[0], 1 / features.shape[0])
    mean, square = share @ features, share @ _squared(features)
    variance = np.maximum(square - mean**2, 0)
    variable = _variable(mean, variance)
    genes = np.concatenate([markers.genes, np.setdiff1d(variable, markers.genes)])
    ranks = np.full(len(mean), np.inf)
    ranks[variable] = np.arange(len(variable)) / 6  # one list, where the markers have several
    ranks[markers.genes] = np.minimum(ranks[markers.genes], markers.ranks)
    weights = weight_of(ranks[genes])
    scale = (weights**0.25 / (variance[genes] + 0.1) ** 0.4).astype(np.float32)

    chosen = taken(features, genes)
    values = chosen.toarray()
    values *= scale
    values /= _lengths(chosen, scale)
    centre, axes = sketched_axes(
        values, min(_COMPONENTS, max(len(values) // 4, 2)), seed=0, rounds=3
    )
    scaled, origin = np.ascontiguousarray(axes * scale[:, None], np.float32), centre @ axes
    points = _projected(chosen, scale, scaled, origin)
    return Landmarks(genes, scale, scaled, origin, points)


def averaging(
    neighbours: np.ndarray, landmarks: int, among: np.ndarray | None = None
) -> sparse.csr_array:
    """The (cells, landmarks) matrix of means over each cell's neighbours, or those `among`."""
    shares = np.ones(neighbours.shape, np.float32) if among is None else among.astype(np.float32)
    shares /= np.maximum(shares @ np.ones((shares.shape[1], 1), np.float32), 1)
    starts = np.arange(len(neighbours) + 1, dtype=np.int32) * neighbours.shape[1]
    return sparse.csr_array((shares.ravel(), neighbours.ravel(), starts), (len(shares), landmarks))


def with_local_prior(logits: np.ndarray, neighbours: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Probabilities under a prior of the types around each cell; `known` are the landmarks'."""
    others = neighbours[:, 1:]
    if not others.size:
        return softmax(logits)
    around = averaging(others, len(known)) @ known
    return softmax(logits + np.log(around + np.float32(max(_STRAY, _FEW / len(known)))))


def settled(logits: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The landmarks' own probabilities, each with its neighbours' as the prior."""
    once = with_local_prior(logits, neighbours, softmax(logits))
    return with_local_prior(logits, neighbours, once)


def _variable(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The genes that vary most beside others of their mean, the most variable first."""
    genes = np.flatnonzero(mean > 0.02)
    genes = genes[np.argsort(mean[genes], kind="stable")]
    dispersion = variance[genes] / mean[genes]
    for part in np.array_split(dispersion, min(len(genes) // 25 + 1, 40)):
        part -= np.median(part) if len(part) else 0
    return genes[np.argsort(-dispersion * np.sqrt(mean[genes]), kind="stable")[:_VARIABLE]]


def _squared(features: sparse.csr_array) -> sparse.csr_array:
    """scipy's `power` would sort the rows first."""
    return sparse.csr_array((features.data**2, features.indices, features.indptr), features.shape)


def _lengths(features: sparse.csr_array, scale: np.ndarray) -> np.ndarray:
    return np.sqrt(_squared(features) @ scale**2)[:, None] + np.float32(1e-9)


def _projected(
    features: sparse.csr_array, scale: np.ndarray, axes: np.ndarray, origin: np.ndarray
) -> np.ndarray:
    stored = features.indptr, features.indices
    points = kernels.product(*stored, features.data, axes) / _lengths(features, scale) - origin
    points /= np.linalg.norm(points, axis=1, keepdims=True) + np.float32(1e-9)
    return points.astype(np.float32, copy=False)
