"""Carries the clusters of a reference to other cells with Gaussian-kernel SVMs.

The labels are those of scikit-learn's `SVC`, but the kernel is computed once for every
clustering of the reference, and one matrix product scores every pair of classes of every SVM.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

# Kernel entries in one block: small enough to stay in the processor's cache between passes.
_BLOCK = 2**21
# Above this many reference cells their kernel would pass a gigabyte, so libsvm computes its own.
_LARGEST_KERNEL = 11_500
# A generous bound on the relative rounding error of a single-precision kernel entry.
_ROUNDING = 4e-6


@dataclass(frozen=True)
class Machine:
    """The settings of the SVM: scikit-learn's gamma, C and class_weight="balanced"."""

    gamma: float
    penalty: float
    balanced: bool = False


def kernel(first: np.ndarray, second: np.ndarray, gamma: float) -> np.ndarray:
    """exp(-gamma * squared distance), (len(first), len(second)), in the inputs' precision."""
    values = first @ second.T
    values *= 2 * gamma
    values -= gamma * np.einsum("ij,ij->i", first, first)[:, None]
    values -= gamma * np.einsum("ij,ij->i", second, second)
    return np.exp(values, out=values)


def transfer(
    reference: np.ndarray, clusterings: Sequence[np.ndarray], cells: np.ndarray, machine: Machine
) -> np.ndarray:
    """Classifies cells with a one-versus-one SVM for each clustering of the reference.

    Parameters
    ----------
    reference : (n, features)
    clusterings : arrays of shape (n,), each with two or more distinct labels
    cells : (m, features)

    Returns
    -------
    (len(clusterings), m) int8 labels.
    """
    # Distances are unchanged by centring, and their rounding error is much smaller.
    centre = reference.mean(axis=0, dtype=np.float64)
    exact = reference - centre
    weights, intercepts = _fit(exact, clusterings, machine)
    used = weights.any(axis=1)
    exact, weights = exact[used], weights[used]
    rough, rough_weights = exact.astype(np.float32), weights.astype(np.float32)
    spread = 1 + machine.gamma * np.einsum("ij,ij->i", exact, exact).mean()
    doubt = _ROUNDING * spread * np.linalg.norm(weights, axis=0)

    classes = [np.unique(labels) for labels in clusterings]
    labels = np.empty((len(clusterings), len(cells)), np.int8)
    step = max(256, _BLOCK // len(exact))
    for start in range(0, len(cells), step):
        block = cells[start : start + step] - centre
        margins = kernel(block.astype(np.float32), rough, machine.gamma) @ rough_weights
        margins = margins + intercepts
        # Single precision is twice as fast, and decides all but the cells on a boundary.
        close = (np.abs(margins) < doubt).any(axis=1)
        margins[close] = kernel(block[close], exact, machine.gamma) @ weights + intercepts
        labels[:, start : start + step] = _vote(margins > 0, classes)
    return labels


def _fit(
    reference: np.ndarray, clusterings: Sequence[np.ndarray], machine: Machine
) -> tuple[np.ndarray, np.ndarray]:
    """Weights (n, pairs) and intercepts (pairs,); a positive margin votes for a pair's first."""
    from sklearn import config_context
    from sklearn.svm import SVC

    shared = len(reference) <= _LARGEST_KERNEL
    values = reference
    if shared:
        values = kernel(reference, reference, machine.gamma)
        np.fill_diagonal(values, 1)  # exactly, as in libsvm, whose first steps are ties
    weights, intercepts = [], []
    for labels in clusterings:
        # The same as class_weight, whose checks take longer than the fit of a small reference.
        sizes = np.bincount(labels)
        weight = len(labels) / (np.count_nonzero(sizes) * sizes[labels])
        with config_context(assume_finite=True, skip_parameter_validation=True):
            fitted = SVC(
                kernel="precomputed" if shared else "rbf",
                gamma=machine.gamma,
                C=machine.penalty,
                random_state=0,
            ).fit(values, labels, weight if machine.balanced else None)
        count = len(fitted.classes_)
        # scikit-learn reverses libsvm's signs when there are two classes.
        sign = -1 if count == 2 else 1
        owner = np.repeat(np.arange(count), fitted.n_support_)
        for first, second in combinations(range(count), 2):
            column = np.zeros(len(reference))
            for own, row in ((owner == first, second - 1), (owner == second, first)):
                column[fitted.support_[own]] = sign * fitted.dual_coef_[row, own]
            weights.append(column)
        intercepts.append(sign * fitted.intercept_)
    return np.column_stack(weights), np.concatenate(intercepts)


def _vote(wins: np.ndarray, classes: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each SVM, the class that wins most of its pairs; like libsvm, the first on a tie."""
    labels, start = [], 0
    for names in classes:
        first, second = np.triu_indices(len(names), 1)
        ballot = np.eye(len(names), dtype=np.float32)
        won = wins[:, start : start + len(first)].astype(np.float32)
        votes = won @ (ballot[first] - ballot[second]) + ballot[second].sum(axis=0)
        labels.append(names[votes.argmax(axis=1)])
        start += len(first)
    return labels
