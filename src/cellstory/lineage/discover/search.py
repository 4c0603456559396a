"""Builds and scores every candidate story of a time course, on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from cellstory._utils import parallel
from cellstory.lineage.common.clustering.distances import nearest, reach, squared_distances
from cellstory.lineage.common.clustering.partitions import contingency, group_means, silhouettes
from cellstory.lineage.discover.learners import cluster, seeded
from cellstory.lineage.discover.scores import Candidate, Score, score
from cellstory.lineage.discover.transfer import SVMParams, transfer

MAX_K = 30

_RESAMPLE_TRAINING_CELLS = 500
_FEWEST_TRAINING_CELLS = 20  # of each cluster, where it has so many

_TOO_MANY_TO_MISS = 3  # expected cells: sampling draws none of them one time in twenty


@dataclass(frozen=True)
class SearchParams:
    """The settings in which recipes differ.

    `own` says how many clusters a time point has by itself, to be compared with what a
    candidate predicts there: "predicted" (as many as are predicted), "states" (chosen from the
    data), "silhouette", or a number for each time point. `guarded` discounts extrapolation.
    """

    largest_k: int
    own: str | tuple[int, ...]
    clusterer: Any
    classifier: SVMParams | Any  # or a scikit-learn classifier, or None for the nearest centre
    guarded: bool
    training_cells: int | None
    seed: int
    thorough: bool = True

    @property
    def takes_states(self) -> bool:
        """Whether a time point's states stand in for its clusters, at the k of their number.

        k-means would rather halve a large state than set a rare one apart.
        """
        return self.own == "states" and self.clusterer == "kmeans"

    def for_resample(self, number: int) -> "SearchParams":
        """With another seed, and quick: averaging over resamples removes the luck of the seed."""
        seed = int(np.random.default_rng([self.seed, number]).integers(2**31))
        cells = self.training_cells and _RESAMPLE_TRAINING_CELLS
        return replace(self, seed=seed, thorough=False, training_cells=cells)

    def cluster(self, values: np.ndarray, ks: Sequence[int]) -> dict[int, np.ndarray]:
        """The clusters of `values` (cells, features), for each k that can be had."""
        return cluster(values, ks, self.clusterer, self.seed, thorough=self.thorough)


@dataclass(frozen=True)
class Search:
    """Each candidate's labels at each time point, and its score."""

    classes: dict[Candidate, list[np.ndarray]]
    scores: dict[Candidate, Score]
    own: tuple[int, ...] | None
    reach: np.ndarray


def search(
    points: Sequence[np.ndarray], states: Sequence[np.ndarray] | None, method: SearchParams
) -> Search:
    """Tries every time point as the reference, with every k.

    `points` holds each time point's (cells, features), and `states` the same cells' states if
    `method.own` is "states".
    """
    references = parallel.run(
        _from_reference,
        range(len(points)),
        shared=(points, states, method),
        what="Trying references",
    )
    classes = {
        (index, k): labels
        for index, (_, by_k) in enumerate(references)
        for k, labels in by_k.items()
    }
    nearness = reach(points)
    weights = nearness if method.guarded else None
    if method.own == "predicted":
        return Search(classes, score(classes, None, reach=weights), None, nearness)
    targets = [target for target, _ in references]
    own = tuple(int(target.max()) + 1 for target in targets)
    scores = score(classes, own, targets=targets if method.guarded else None, reach=weights)
    return Search(classes, scores, own, nearness)


def classify(
    reference: np.ndarray,
    clusterings: Sequence[np.ndarray],
    cells: np.ndarray,
    method: SearchParams,
) -> np.ndarray:
    """(clusterings, cells) labels from a classifier trained on each clustering of the reference."""
    if not clusterings:
        return np.empty((0, len(cells)), np.int8)
    if method.classifier is None:
        centres = (group_means(reference, labels, labels.max() + 1) for labels in clusterings)
        return np.array([nearest(cells, own) for own in centres], np.int8)
    if method.training_cells is not None and len(reference) > method.training_cells:
        taught = _training_rows(clusterings, method.training_cells, method.seed)
        reference, clusterings = reference[taught], [labels[taught] for labels in clusterings]
    if isinstance(method.classifier, SVMParams):
        return transfer(reference, clusterings, cells, method.classifier)
    fitted = (seeded(method.classifier, method.seed).fit(reference, y) for y in clusterings)
    return np.array([classifier.predict(cells) for classifier in fitted], np.int8)


def _from_reference(
    index: int,
    points: Sequence[np.ndarray],
    states: Sequence[np.ndarray] | None,
    method: SearchParams,
) -> tuple[np.ndarray, dict[int, list[np.ndarray]]]:
    """The time point's own partition, and by k the labels that it gives each time point."""
    values = points[index]
    found = method.cluster(values, range(2, method.largest_k + 1))
    own = np.zeros(len(values), np.int8)
    if states is not None:
        own = states[index]
        if method.takes_states and (k := int(own.max()) + 1) in found:
            found[k] = own.astype(np.int8)
    elif found and method.own == "silhouette":
        scores = silhouettes(values, list(found.values()), method.seed)
        own = list(found.values())[int(np.nanargmax(scores))]
    elif found and isinstance(method.own, tuple) and (wanted := method.own[index]) > 1:
        own = found[min(found, key=lambda k: abs(k - wanted))]

    others = [time for time in range(len(points)) if time != index]
    cells = np.concatenate([points[time] for time in others])
    ends = np.cumsum([len(points[time]) for time in others])[:-1]
    predicted = classify(values, list(found.values()), cells, method)
    if states is not None:
        firsts = np.cumsum([0, *(each.max() + 1 for each in states)])
        numbered = np.concatenate([firsts[time] + states[time] for time in others])
        for (k, clusters), labels in zip(found.items(), predicted, strict=True):
            labels[:] = settle(cells, numbered, labels, group_means(values, clusters, k))
    by_k = {1: [np.zeros(len(each), np.int8) for each in points]}
    for (k, clusters), labels in zip(found.items(), predicted, strict=True):
        classes = np.split(labels, ends)
        classes.insert(index, clusters)
        by_k[k] = classes if states is None else bridge_time_points(points, classes, index)
    return own, by_k


def _training_rows(clusterings: Sequence[np.ndarray], most: int, seed: int) -> np.ndarray:
    """About `most` random cells, and a few more of any cluster that these would miss."""
    order = np.random.default_rng(seed).permutation(len(clusterings[0]))
    chosen = [order[:most]]
    for labels in clusterings:
        shuffled = labels[order]
        chosen += [
            order[shuffled == label][:_FEWEST_TRAINING_CELLS]
            for label in range(int(labels.max()) + 1)
        ]
    return np.unique(np.concatenate(chosen))


def settle(
    values: np.ndarray, states: np.ndarray, labels: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """`labels`, with each state given to its main lineage except where it really holds another.

    A classifier must put every cell somewhere, so it cuts a progenitor state in two along the
    line between its daughters. A part of a state keeps its own lineage only if it lies at least
    half as far from the main part, along that line, as the two lineages do in the reference.
    A shift of the whole time point does not change this.

    Parameters
    ----------
    values : (cells, features)
    states, labels : (cells,); no state spans two time points
    centres : (lineages, features), the means of the reference's clusters
    """
    counts = contingency(states, labels)
    parts = states.astype(np.intp) * counts.shape[1] + labels
    means = group_means(values, parts, counts.size).reshape(*counts.shape, -1)
    main = counts.argmax(axis=1)
    lines = centres[: counts.shape[1]] - centres[main, None]
    offsets = means - means[np.arange(len(main)), main, None]
    apart = 2 * np.vecdot(offsets, lines) >= np.vecdot(lines, lines)
    return np.where(apart[states, labels], labels, main[states]).astype(labels.dtype)


def bridge_time_points(
    points: Sequence[np.ndarray], classes: Sequence[np.ndarray], reference: int
) -> list[np.ndarray]:
    """`classes` (labels of each time point), renamed so that no lineage skips a time point.

    A progenitor is about as near to one daughter as to the other, and may take their labels in
    turns. Going outwards from the reference, a group whose label the time point just passed lacks
    takes the nearest label that is there and would otherwise end. No cell changes its group.
    """
    classes, count = list(classes), int(classes[reference].max()) + 1
    present = np.array([np.bincount(labels, minlength=count) for labels in classes]) > 0
    changes = np.diff(present.astype(int), axis=0)
    if not (np.ptp(changes, axis=1) == 2).any():  # no label goes as another comes
        return classes
    for time in (*range(reference - 1, -1, -1), *range(reference + 1, len(classes))):
        inner = time + 1 if time < reference else time - 1
        here, there = (np.bincount(classes[each], minlength=count) for each in (time, inner))
        expected = here / len(classes[time]) * len(classes[inner])
        (skipping,) = ((there == 0) & (expected >= _TOO_MANY_TO_MISS)).nonzero()
        (ending,) = ((here == 0) & (there > 0)).nonzero()
        if skipping.size and ending.size:
            means, others = (group_means(points[t], classes[t], count) for t in (time, inner))
            old, new = linear_sum_assignment(squared_distances(means[skipping], others[ending]))
            names = np.arange(count, dtype=np.int8)
            names[skipping[old]] = ending[new]
            classes[time] = names[classes[time]]
    return classes
