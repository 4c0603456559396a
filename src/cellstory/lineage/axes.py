"""Principal axes of a dense block."""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

_SYEVR = {
    kind: ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 21)(
        get_cython_function_address("scipy.linalg.cython_lapack", name)
    )
    for kind, name in ((np.float32, "ssyevr"), (np.float64, "dsyevr"))
}


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest sums of squares (axes,) of `centred` (cells, columns), and their unit axes.

    The axes are (columns, axes), at most `count` of them, each signed so that its largest loading
    is positive.
    """
    wide = centred.shape[0] < centred.shape[1]
    gram = centred @ centred.T if wide else centred.T @ centred
    squares, vectors = _largest_eigenpairs(gram, min(count, len(gram)))
    squares, vectors = np.maximum(squares[::-1], 0), vectors[:, ::-1]
    if wide:
        # Axes beyond the rank are rounding noise, and would repeat the real ones if rescaled.
        real = squares > 1e-5 * squares[0]
        vectors = centred.T @ (vectors * real / np.sqrt(np.where(real, squares, 1)))
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(squares))])
    return squares, vectors * signs


def _largest_eigenpairs(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Values (count,) in rising order and vectors (size, count). `symmetric` is overwritten.

    This is the routine behind `scipy.linalg.eigh(subset_by_index=...)`, which holds the interpreter
    lock and so stops all other threads. numpy's `eigh` finds every pair, at four times the cost.
    """
    size, real = len(symmetric), symmetric.dtype.type
    values, vectors = np.zeros(size, real), np.zeros((count, size), real)
    order, zero, status = np.array(size, np.intc), np.zeros(1, real), np.zeros(1, np.intc)
    work, whole_work = np.empty(33 * size, real), np.empty(10 * size, np.intc)
    arguments = (  # in LAPACK's order, each by its address
        *(np.array(option) for option in (b"V", b"I", b"L")),  # vectors, by index, lower triangle
        *(order, symmetric, order),
        *(zero, zero, np.array(size - count + 1, np.intc), order, zero),  # range and tolerance
        *(np.zeros(1, np.intc), values, vectors, order, np.zeros(2 * size, np.intc)),
        *(work, np.array(len(work), np.intc), whole_work, np.array(len(whole_work), np.intc)),
        status,
    )
    _SYEVR[real](*(argument.ctypes.data for argument in arguments))
    if status[0]:
        raise np.linalg.LinAlgError(f"LAPACK found no principal axes (syevr gave {status[0]}).")
    return values[:count], vectors.T
