"""Principal axes: exact ones of a dense block, and quick ones of the most variable genes."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest sums of squares (axes,) of `centred` (cells, columns), and their unit axes.

    The axes are (columns, axes), at most `count` of them, each signed so that its largest loading
    is positive.
    """
    wide = centred.shape[0] < centred.shape[1]
    gram = centred @ centred.T if wide else centred.T @ centred
    largest = max(len(gram) - count, 0), len(gram) - 1
    squares, vectors = eigh(gram, subset_by_index=largest, check_finite=False)
    squares, vectors = np.maximum(squares[::-1], 0), vectors[:, ::-1]
    if wide:
        # Axes beyond the rank are rounding noise, and would repeat the real ones if rescaled.
        real = squares > 1e-5 * squares[0]
        vectors = centred.T @ (vectors * real / np.sqrt(np.where(real, squares, 1)))
    return squares, _signed(vectors)


def _signed(axes: np.ndarray) -> np.ndarray:
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])


def sketched_axes(
    values: np.ndarray, most: int, seed: int, rounds: int = 7
) -> tuple[np.ndarray, np.ndarray]:
    """The centre of (cells, features) values, and their (features, at most `most`) first axes.

    They lie within a random sketch, which each of the `rounds` brings nearer to them, and are quick
    however many features there are. scikit-learn takes longer to import than this to run.
    """
    centre, width = values.mean(axis=0), min(most + 10, *values.shape)
    basis = np.random.default_rng(seed).standard_normal((values.shape[1], width), np.float32)
    for _ in range(rounds):
        # The points are centred, so the values need not be, which spares a copy of them.
        basis = np.linalg.qr(values.T @ (values @ basis - centre @ basis))[0]
    axes = principal_axes(values @ basis - centre @ basis, min(most, width))[1]
    return centre, _signed(basis @ axes)


def variable_axes(
    values: sparse.csr_array, genes: int, most: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `genes` most variable columns of log values, and the `sketched_axes` of those."""
    columns = most_variable(values, genes)
    return columns, *sketched_axes(values[:, columns].toarray(), most, seed)


def most_variable(values: sparse.csr_array, most: int) -> np.ndarray:
    """The columns of highest variance, the highest first."""
    variance = values.power(2).mean(axis=0) - values.mean(axis=0) ** 2
    return np.argsort(-variance, kind="stable")[:most]
