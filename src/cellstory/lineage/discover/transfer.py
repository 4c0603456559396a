"""Carries the clusters of a reference to other cells with Gaussian-kernel SVMs.

scikit-learn's `SVC` fits them, but the kernel is computed once for every clustering of the
reference, and one matrix product scores every pair of classes of every SVM.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cellstory.lineage.common.clustering.distances import kernel

_BLOCK = 1024  # cells whose kernel is held at once
# A generous bound on the relative rounding error of a single-precision kernel entry.
_ROUNDING = 4e-6

_HELD = 2**27  # kernel entries, a gigabyte; for a larger reference, libsvm computes what it needs


@dataclass(frozen=True)
class SVMParams:
    """The settings of the SVM: scikit-learn's gamma, C and class_weight="balanced"."""

    gamma: float
    penalty: float
    balanced: bool = False


def transfer(
    reference: np.ndarray, clusterings: Sequence[np.ndarray], cells: np.ndarray, params: SVMParams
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
    weights, intercepts = fit(exact, clusterings, params)
    used = weights.any(axis=1)
    exact, weights = exact[used], weights[used]
    rough, rough_weights = exact.astype(np.float32), weights.astype(np.float32)
    rough_intercepts = intercepts.astype(np.float32)
    spread = 1 + params.gamma * np.vecdot(exact, exact).mean()
    doubt = (_ROUNDING * spread * np.linalg.norm(weights, axis=0)).astype(np.float32)

    classes = [np.unique(labels) for labels in clusterings]
    labels = np.empty((len(clusterings), len(cells)), np.int8)
    for start in range(0, len(cells), _BLOCK):
        block = cells[start : start + _BLOCK] - centre
        margins = kernel(block.astype(np.float32), rough, params.gamma) @ rough_weights
        margins += rough_intercepts
        # Single precision is twice as fast, and decides all but the cells on a boundary.
        close = (np.abs(margins) < doubt).any(axis=1)
        margins[close] = kernel(block[close], exact, params.gamma) @ weights + intercepts
        labels[:, start : start + _BLOCK] = _vote(margins > 0, classes)
    return labels


def _vote(wins: np.ndarray, classes: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each SVM, the class that wins most of its pairs; like libsvm, the first on a tie."""
    labels, start, won = [], 0, wins.astype(np.float32)
    for names in classes:
        ballots, unopposed = _ballots(len(names))
        votes = won[:, start : start + len(ballots)] @ ballots + unopposed
        labels.append(names[votes.argmax(axis=1)])
        start += len(ballots)
    return labels


@cache
def _ballots(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The votes (pairs, classes) that a win of each pair's first moves, and those with no wins."""
    first, second = np.eye(count, dtype=np.float32)[np.array(np.triu_indices(count, 1))]
    return first - second, second.sum(axis=0)


def fit(
    reference: np.ndarray, clusterings: Sequence[np.ndarray], params: SVMParams
) -> tuple[np.ndarray, np.ndarray]:
    """Weights (cells, pairs) and intercepts (pairs,); a positive margin votes for a pair's first.

    `reference` is (cells, features) in double precision. The pairs are those of each clustering's
    sorted labels, in the order of `itertools.combinations`.
    """
    from sklearn import config_context
    from sklearn.svm import SVC

    held = len(reference) ** 2 <= _HELD
    values = kernel(reference, reference, params.gamma) if held else reference
    if held:
        np.fill_diagonal(values, 1)  # exactly, as in libsvm, whose first steps are ties
    svm = SVC(
        C=params.penalty,
        random_state=0,  # or fitting would draw from the user's global generator
        kernel="precomputed" if held else "rbf",
        gamma=params.gamma,
        shrinking=False,
    )
    weights, intercepts = [], []
    for labels in clusterings:
        sizes = np.bincount(labels)
        count = int(np.count_nonzero(sizes))
        # The same as class_weight="balanced", whose checks take longer than a small fit.
        balance = len(labels) / (count * sizes[labels]) if params.balanced else None
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm.fit(values, labels, balance)
        sign = -1 if count == 2 else 1  # scikit-learn turns a lone pair round
        # A support vector has one coefficient against each other class, in their order.
        own, rank = np.repeat(np.arange(count), svm.n_support_), np.arange(count - 1)[:, None]
        pairs = np.zeros((count, count), int)
        pairs[np.triu_indices(count, 1)] = np.arange(len(svm.intercept_))
        table = np.zeros((len(reference), len(svm.intercept_)))
        table[svm.support_, (pairs + pairs.T)[own, rank + (rank >= own)]] = sign * svm.dual_coef_
        weights.append(table)
        intercepts.append(sign * svm.intercept_)
    return np.hstack(weights), np.concatenate(intercepts)
