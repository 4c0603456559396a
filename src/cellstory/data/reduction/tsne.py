"""t-SNE (van der Maaten and Hinton 2008) of a few thousand points, with every pair's repulsion.

At that size the exact sum, vectorised, takes a fraction of the time of scikit-learn's tree.
"""

import numpy as np
from scipy import sparse

from cellstory._utils.compiled import compiled
from cellstory.data.reduction.graph import nearest

_PERPLEXITY = 15
_PHASES = ((60, 12.0, 0.5), (240, 1.0, 0.8))  # steps, exaggeration of the attraction, momentum


def tsne(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(points, 2) places of (points, features) values, from the places `start`."""
    links = affinities(values)
    places = np.array(1e-4 * start.T / (start[:, 0].std() or 1), np.float32, order="C")
    pull, push, step = np.zeros((3, *places.shape), np.float32)
    rate = len(values) / _PHASES[0][1]  # the largest at which the first phase does not oscillate
    for steps, exaggeration, momentum in _PHASES:
        gains = np.ones_like(places)
        for _ in range(steps):
            total = forces(*places, links.indptr, links.indices, links.data, *pull, *push)
            gradient = exaggeration * pull - push / total
            gains = np.where(gradient * step < 0, gains + 0.2, np.maximum(0.8 * gains, 0.01))
            step = momentum * step - np.clip(rate * gains * gradient, -5, 5)
            places += step
    return places.T.copy()


def affinities(values: np.ndarray) -> sparse.csr_array:
    """The symmetric probabilities of pairs of neighbours, which sum to 1."""
    perplexity = min(_PERPLEXITY, (len(values) - 1) / 3)
    found = nearest(values, values, int(3 * perplexity) + 1)
    others, distances = found[0][:, 1:], found[1][:, 1:] - found[1][:, 1:2]
    distances /= distances.mean(axis=1, keepdims=True) + np.float32(1e-30)
    # Bisection of each point's log precision, until its entropy is that of the perplexity.
    precision = np.zeros((len(values), 1), np.float32)
    for halving in range(16):
        scaled = np.exp(precision) * distances
        weights = np.exp(-scaled)
        totals = weights.sum(axis=1, keepdims=True)
        entropy = np.log(totals) + (weights * scaled).sum(axis=1, keepdims=True) / totals
        precision += np.sign(entropy - np.log(perplexity)) * 4 / 2**halving
    starts = np.arange(len(values) + 1, dtype=np.int32) * others.shape[1]
    parts = (weights / totals).ravel() / (2 * len(values)), others.ravel(), starts
    links = sparse.csr_array(parts, (len(values), len(values)))
    return links + links.T


@compiled(nogil=True, fastmath=True, error_model="numpy")
def forces(
    x: np.ndarray,
    y: np.ndarray,
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    pull_x: np.ndarray,
    pull_y: np.ndarray,
    push_x: np.ndarray,
    push_y: np.ndarray,
) -> float:
    """Fill in each point's attraction and repulsion. Gives the total that divides the latter."""
    total, one = 0.0, np.float32(1)
    for point in range(len(x)):
        own_x, own_y = x[point], y[point]
        sum_x = sum_y = np.float32(0)
        for at in range(np.uint64(starts[point]), np.uint64(starts[point + 1])):
            dx, dy = own_x - x[np.uint32(others[at])], own_y - y[np.uint32(others[at])]
            force = weights[at] / (one + dx * dx + dy * dy)
            sum_x, sum_y = sum_x + force * dx, sum_y + force * dy
        pull_x[point], pull_y[point] = sum_x, sum_y
        sum_x = sum_y = closeness = np.float32(0)
        for other in range(point):  # each pair once
            dx, dy = own_x - x[other], own_y - y[other]
            near = one / (one + dx * dx + dy * dy)
            dx, dy = dx * near * near, dy * near * near
            sum_x, sum_y, closeness = sum_x + dx, sum_y + dy, closeness + near
            push_x[other] -= dx
            push_y[other] -= dy
        push_x[point], push_y[point] = sum_x, sum_y
        total += 2 * float(closeness)
    return total
