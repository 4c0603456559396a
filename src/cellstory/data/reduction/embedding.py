"""Principal components of cells, and two coordinates per cell for drawing."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from cellstory._utils.errors import InputError, preview
from cellstory.data.expression import Expression
from cellstory.data.reduction.graph import nearest
from cellstory.data.reduction.pca import sketched_axes, variable_axes
from cellstory.data.reduction.tsne import tsne

METHODS = ("pca", "tsne")

_OWN = ("X_umap", "X_UMAP", "umap", "UMAP", "X_tsne", "X_TSNE", "TSNE")  # scanpy's keys, and R's
_TITLES = {"pca": "PC", "tsne": "t-SNE", "umap": "UMAP", "diffusion": "diffusion component"}
_LANDMARKS = 4000  # cells that t-SNE lays out; the others are placed among their neighbours
_FITTED = 5000  # cells that the components are fitted on
_GENES = 1500
_COMPONENTS = 30

_embedded: WeakKeyDictionary[Expression, dict[tuple[str, int], np.ndarray]] = WeakKeyDictionary()


def components(source: Expression, rows: np.ndarray | None = None, seed: int = 0) -> np.ndarray:
    """(rows, at most 30) principal components of the variable genes, fitted on a sample."""
    now = source.current()
    pool = np.arange(now.shape[0]) if rows is None else np.asarray(rows)
    sample = now.for_display(now.read(np.sort(pool[sample_rows(len(pool), _FITTED, seed)])))
    genes, centre, axes = variable_axes(sample, _GENES, _COMPONENTS, seed)

    def project(block: sparse.csr_array) -> np.ndarray:
        return now.for_display(block)[:, genes] @ axes - centre @ axes

    return now.gather(project, pool).astype(np.float32)


def own(source: Expression) -> str | None:
    """The key of the user's own embedding, if she has one."""
    held = (*source.obsm_keys, *made(source))
    return next((key for key in _OWN if key in held), None)


def chosen(source: Expression, method: str | None, usual: str = "tsne") -> str:
    """`method` as one of `METHODS` or a key of `obsm`: by default the user's own, else `usual`."""
    if method is None:
        return own(source) or usual
    held = tuple(dict.fromkeys([*METHODS, *source.obsm_keys, *made(source)]))
    for key in (method, f"X_{method}"):
        if key in held:
            return key
    raise InputError(f"There is no embedding {method!r}. Choose from {preview(held, 20)}.")


def title(method: str) -> str:
    """What the axes of an embedding are called, less their number."""
    name = method.removeprefix("X_")
    return _TITLES.get(name, name)


def embed(source: Expression, method: str | None = None, seed: int = 0) -> np.ndarray:
    """(cells, 2) coordinates of all cells, NaN where the user's own embedding has none.

    Those that are computed are kept for as long as the source lives.
    """
    method, kept = chosen(source, method), _embedded.setdefault(source, {})
    if method not in METHODS and method in source.obsm_keys:
        if (places := source.obsm(method, 2)).shape[1] < 2:
            raise InputError(f"obsm[{method!r}] has one column, and an embedding needs two.")
        kept[method, seed] = places
    elif (method, seed) not in kept:
        kept[method, seed] = embed_2d(components(source, seed=seed), method, seed)
    return kept[method, seed]


def made(source: Expression) -> dict[str, np.ndarray]:
    """The embeddings that have been drawn, by method."""
    kept = _embedded.get(source, {})
    return {method: places for (method, seed), places in kept.items() if seed == 0}


def remember(source: Expression, embeddings: Mapping[str, np.ndarray]) -> None:
    """Take over what `made` gave for the same cells."""
    _embedded[source] = {(method, 0): places for method, places in embeddings.items()}


def embed_2d(values: np.ndarray, method: str = "pca", seed: int = 0) -> np.ndarray:
    """(cells, 2) float32 coordinates of (cells, features) values, by "pca" or "tsne"."""
    if method not in METHODS:
        raise InputError(f"There is no embedding {method!r}. Choose 'pca' or 'tsne'.")
    centre, axes = first_two_axes(values)
    plane = ((values - centre) @ axes).astype(np.float32)
    if method == "pca" or len(values) < 10 or values.shape[1] < 2:
        return plane
    values, landmarks = values - centre, sample_rows(len(values), _LANDMARKS, seed)
    placed = tsne(values[landmarks], plane[landmarks])
    if len(landmarks) == len(values):
        return placed
    around, distances = nearest(values, values[landmarks], 3)
    weights = 1 / (np.sqrt(distances) + np.float32(1e-9))
    plane = np.einsum("cn,cnd->cd", weights / weights.sum(axis=1, keepdims=True), placed[around])
    plane[landmarks] = placed
    return plane


def first_two_axes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the (features, 2) first principal axes; an axis that is lacking is zero."""
    axes = np.zeros((values.shape[1], 2), dtype=np.float32)
    if not len(values):
        return axes[:, 0], axes
    centre, found = sketched_axes(values, 2, seed=0)
    axes[:, : found.shape[1]] = found
    return centre, axes


def sample_rows(cells: int, most: int, seed: int | np.random.Generator) -> np.ndarray:
    """At most `most` of so many rows, drawn at random and then sorted."""
    return np.sort(np.random.default_rng(seed).permutation(cells)[:most])
