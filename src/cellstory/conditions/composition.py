"""Tests of cell numbers: each label against the pooled labels that hold steady.

In sample s, a label has y cells and the reference r. The model is

    y ~ NegativeBinomial(mean = r exp(design @ beta), dispersion = 1 / r + phi)

With phi = 0 this is logistic regression of y among y + r; phi is the variance of the log ratio
between samples. A few samples say little about phi, so nothing rests on one estimate of it:
p-values and intervals are averaged over its posterior, under a prior that the labels share.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import gammaln, logsumexp, ndtr, softmax

_PHI = np.geomspace(2e-4, 20, 18)
_PRIOR_CELLS = 0.125  # as in edgeR: keeps the ratio of an absent label finite
_STEADY = 2.0  # standard errors within which a label agrees with the others
_UNREPLICATED = 0.25  # the widest spread assumed without replicates: twofold is then no agreement
# The prior of log phi is normal. Its slope on log size is 0 where all labels vary by one factor,
# and -1 under a Dirichlet; its deviation says how much the labels differ.
_SLOPES = (0.0, -0.5, -1.0)
_DEVIATIONS = (0.5, 1.0, 2.0)


@dataclass(frozen=True)
class Fits:
    """One coefficient of each label, fitted at each phi: all but `size` are (labels, phis).

    `wald` is its standard error, and `tested` the one that gives the likelihood-ratio test.
    """

    estimate: np.ndarray
    wald: np.ndarray
    tested: np.ndarray
    likelihood: np.ndarray
    size: np.ndarray


def steady(counts: np.ndarray, design: np.ndarray, column: int) -> np.ndarray:
    """A mask of the largest set of labels whose shares change by one common factor.

    `counts` is (labels, samples). When a label falls, the shares of all others rise alike, so
    these are the labels that did not change. Between equal sets, the least changed one wins.
    """
    if len(counts) < 2:
        return np.ones(len(counts), bool)
    totals = np.broadcast_to(counts.sum(axis=0), counts.shape)
    own, exposure = _padded(counts, totals)
    regress = _Regression(design)
    if len(design) > design.shape[1]:
        fits = fit(counts, totals - counts, design, column)
        weights = posterior([fits])
        errors = np.sqrt((weights * fits.tested**2).sum(axis=1))
        shape = np.exp(-weights @ np.log(_PHI))[:, None]
        changes = regress(own, exposure, shape)[0][:, column]
    else:  # without replicates, only the spread among the labels shows how much samples vary
        beta, _, weights = regress(own, exposure, exposure)
        changes = beta[:, column]
        spread = 1.4826 * np.median(np.abs(changes - np.median(changes))) * (len(counts) > 2)
        spread = min(spread, _UNREPLICATED)
        errors = np.sqrt(_variance(regress.information(weights), column) + spread**2)
    distances = np.abs(changes - changes[:, None]) / errors
    loss = np.minimum(distances, _STEADY) ** 2
    best = np.lexsort((np.abs(changes), loss.sum(axis=1).round(6)))[0]
    return distances[best] < _STEADY


def ratios(
    counts: np.ndarray, reference: np.ndarray, design: np.ndarray, column: int
) -> np.ndarray:
    """The log2 ratios alone, for samples too few to show their variation."""
    own, other = _padded(counts, reference)
    return _Regression(design)(own, other, other)[0][:, column] / np.log(2)


def fit(counts: np.ndarray, reference: np.ndarray, design: np.ndarray, column: int) -> Fits:
    """Fit (labels, samples) counts against those of each label's reference."""
    own, other = _padded(counts, reference)
    regress, without = _Regression(design), _Regression(np.delete(design, column, axis=1))
    full = null = None
    found = []
    for phi in _PHI:
        shape = 1 / (phi + 1 / other)
        full, likelihood, weights = regress(own, other, shape, full)
        null, reduced, _ = without(own, other, shape, null)
        information = regress.information(weights)
        wald = np.sqrt(_variance(information, column))
        root = np.sqrt(2 * np.maximum(likelihood - reduced, 0))
        tested = np.where(root > 0.1, np.abs(full[:, column]) / np.maximum(root, 0.1), wald)
        constant = (gammaln(own + shape) - gammaln(shape)).sum(axis=1)
        # Cox and Reid's adjustment, without which each fitted coefficient would shrink phi.
        adjusted = likelihood + constant - np.linalg.slogdet(information)[1] / 2
        found.append((full[:, column], wald, tested, adjusted))
    size = 1 / (1 / own.mean(axis=1) + 1 / other.mean(axis=1))
    estimate, wald, tested, adjusted = np.transpose(found, (1, 2, 0))
    return Fits(estimate, wald, tested, adjusted, size)


def posterior(fits: Sequence[Fits]) -> np.ndarray:
    """(labels of all fits, phis) probabilities, with the prior's parameters integrated out."""
    likelihood = np.concatenate([one.likelihood for one in fits])
    sizes = np.log(np.concatenate([one.size for one in fits]))
    logs = np.log(_PHI)
    centres, slopes, deviations = (
        axis.reshape(-1, 1, 1) for axis in np.meshgrid(logs[:-3], _SLOPES, _DEVIATIONS)
    )
    means = centres + slopes * (sizes - sizes.mean())[:, None]
    prior = -(((logs - means) / deviations) ** 2) / 2
    joint = prior - logsumexp(prior, axis=2, keepdims=True) + likelihood
    # Flat in the standard deviation, which errs towards more variation where the data are few.
    evidence = logsumexp(joint, axis=2).sum(axis=1) + centres.ravel() / 2
    return np.tensordot(softmax(evidence), softmax(joint, axis=2), 1)


def summarise(fits: Sequence[Fits]) -> np.ndarray:
    """(labels of all fits, 4): the log2 ratio, the ends of its 95% interval, and p."""
    weights = posterior(fits)
    estimate, wald, tested = (
        np.concatenate([getattr(one, name) for one in fits])
        for name in ("estimate", "wald", "tested")
    )
    centre = (weights * estimate).sum(axis=1)

    def below(value: np.ndarray) -> np.ndarray:
        # Towards zero the interval follows the test, so that it excludes zero just when p < 0.05.
        distance = value[:, None] - estimate
        return (weights * ndtr(distance / np.where(distance * estimate < 0, tested, wald))).sum(1)

    ends = []
    for level in (0.025, 0.975):
        low, high = centre - 50, centre + 50
        for _ in range(36):
            middle = (low + high) / 2
            under = below(middle) < level
            low, high = np.where(under, middle, low), np.where(under, high, middle)
        ends.append(low)
    tail = (weights * ndtr(-np.sign(centre)[:, None] * estimate / tested)).sum(axis=1)
    return np.column_stack([*np.array([centre, *ends]) / np.log(2), np.minimum(2 * tail, 1)])


def _padded(counts: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With prior cells in proportion to each sample's size, so that size alone makes no effect."""
    totals = counts + reference + 1e-3
    prior = _PRIOR_CELLS * totals / totals.mean(axis=1, keepdims=True)
    return counts + prior, reference + prior


class _Regression:
    """Negative binomial regression of each row of (labels, samples) counts on one design."""

    def __init__(self, design: np.ndarray) -> None:
        self._design, self._inverse = design, np.linalg.pinv(design)
        # The products of all pairs of columns. With a column for each donor, nearly all are zero.
        first, second = np.indices((design.shape[1],) * 2).reshape(2, -1)
        columns = sparse.csr_array(design.T)
        self._products = columns[first] * columns[second]

    def __call__(
        self,
        counts: np.ndarray,
        exposure: np.ndarray,
        shape: np.ndarray,
        start: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients, the log likelihood, and each sample's weight in the `information`."""
        design, offset = self._design, np.log(exposure / shape)

        def likelihood(beta: np.ndarray) -> np.ndarray:
            logit = beta @ design.T + offset
            return (counts * logit - (counts + shape) * np.logaddexp(0, logit)).sum(axis=1)

        beta = np.log(counts / exposure) @ self._inverse.T if start is None else start
        reached = likelihood(beta)
        for _ in range(100):
            share = 1 / (1 + np.exp(-(beta @ design.T + offset)))
            gradient = (counts - (counts + shape) * share) @ design
            curvature = self.information((counts + shape) * share * (1 - share))
            step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
            if (step * gradient).sum(axis=1).max(initial=0) < 1e-9:
                break
            step /= np.maximum(np.abs(step @ design.T).max(axis=1, keepdims=True) / 3, 1)
            for _ in range(20):  # the likelihood is concave, so a short enough step raises it
                if not (worse := (tried := likelihood(beta + step)) < reached - 1e-7).any():
                    break
                step[worse] /= 2
            beta, reached = beta + step, tried
        return beta, reached, shape * share

    def information(self, weights: np.ndarray) -> np.ndarray:
        """(labels, columns, columns): the design's cross products under each row of weights."""
        width = self._design.shape[1]
        crossed = (self._products @ weights.T).T.reshape(-1, width, width)
        crossed[:, range(width), range(width)] += 1e-10
        return crossed


def _variance(information: np.ndarray, column: int) -> np.ndarray:
    """That of one coefficient of each label."""
    return np.linalg.solve(information, np.eye(information.shape[1])[column])[:, column]
