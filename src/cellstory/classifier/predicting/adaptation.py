"""Learning from a query's landmarks how it differs from the reference, and which of them are new.

A shift (platform, depth, species, treatment) moves every type, and a new type is a group of cells
that is far even so. Each landmark is averaged with its neighbours, which leaves little noise. Its
profile is moved by what the *other* types have in common, so that no type excuses itself. The
misfit that is left counts from that of the query's best-fitting cells. That excuse has a limit, and
is only for cells that keep a lead, so a query with no known type cannot excuse itself either.

A treatment also switches a few genes on or off in one type alone, which no other type can show.
Those genes leave the range that the other data set has in any type, so the last word is with the
misfit inside both ranges. A new type still has known genes in a new combination.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cellstory.classifier import kernels
from cellstory.classifier.counts import Counts
from cellstory.classifier.predicting import branches
from cellstory.classifier.predicting.ambient import Pool
from cellstory.classifier.predicting.boundaries import Boundaries, boundaries_of
from cellstory.classifier.predicting.neighbours import (
    Landmarks,
    averaging,
    landmarks_of,
    settled,
    with_local_prior,
)
from cellstory.classifier.predicting.novelty import (
    FOREIGN,
    Fit,
    NoveltyScorer,
    tempered,
    within_border,
)
from cellstory.classifier.profiles import TypeProfiles
from cellstory.data.matrix.sparse_columns import taken

_MARGIN = 0.06  # of misfit beyond that of the query's best-fitting cells
_BEST = 0.1  # the share of the cells that those are
_LEAD = 0.22  # of its lead, what a neighbourhood may misfit besides
_SCATTER = 0.22  # what the margin must allow besides for the noise of one cell
_SHARED = 0.03  # and of the cells' noise, since they are neighbours for sharing some of it
_FARTHEST = 0.16  # the most of their misfit that is taken for the query's shift
_FARTHEST_ACROSS_SPECIES = 0.22
_OVERSHOOT = 1.0  # the log value by which a gene may exceed its highest profile and still count
_NEARLY_FOREIGN = 0.1  # of misfit below `FOREIGN`, within which the ranges cease to excuse
_LONE = 0.16  # of misfit beyond its neighbours', at which a cell with no lead is novel
_SAME_BATCH = 0.06  # the misfit within which cells are of a profile's own population
_UNSHIFTED = 0.045  # the misfit below which boundaries mostly stay where the reference has them
_BAR = 1000  # a logit that no profile can make up
_AROUND = 0.25  # the share of a cell's probabilities that are its neighbours' own
_FEWEST_IN_GROUP = 5
_REACH = 3.0  # times the squared distance of its second neighbour, where a cell's group ends


@dataclass(frozen=True)
class Group:
    """The largest group of unknown landmarks that are each other's neighbours."""

    share: float  # of the unknown landmarks
    genes: np.ndarray  # places in the transcriptome of those that set it apart, the best first


@dataclass(frozen=True)
class Adaptation:
    """What was learned of one sample. The arrays have a row per landmark."""

    landmarks: Landmarks
    size: np.float32  # of its cells' log values, beside the reference's
    barred: np.ndarray  # (landmarks, profiles) a mask of the profiles that one may not take
    boundaries: Boundaries
    probabilities: np.ndarray
    misfit: np.ndarray  # of the neighbourhood to its profile as the reference has it
    own_misfit: np.ndarray  # the same of the landmark alone
    excess: np.ndarray  # above 1 where the neighbourhood is novel
    apart: np.ndarray  # (landmarks, profiles) the neighbourhood's `branches.distances`
    group: Group | None
    pool: Pool

    @cached_property
    def distance(self) -> float:
        """The typical misfit of the known cells, or of all where few are known."""
        known = self.excess <= 1
        return max(float(np.median(self.misfit[known] if known.mean() > 0.2 else self.misfit)), 0.0)

    def call(
        self,
        scorer: NoveltyScorer,
        wider: sparse.csr_array,
        features: sparse.csr_array,
        depths: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, Fit, sparse.csr_array]:
        """(cells, profiles) probabilities; a cell's excess, its fit, and its landmarks' weights.

        `wider` are the log values of the landmarks' genes, and `features` of the markers.
        """
        neighbours, distances = self.landmarks.neighbours(self.landmarks.projected(wider))
        logits = scorer.markers.logits(features, self.size)
        if self.barred.any():
            logits[self.barred[neighbours[:, :3]].mean(axis=1) > 0.5] -= _BAR
        logits = self.boundaries.moved(logits)
        probabilities = tempered(with_local_prior(logits, neighbours, self.probabilities))
        around = averaging(neighbours, len(self.excess))
        share = _AROUND * min(len(self.excess) / 100, 1)  # few landmarks are of mixed types
        probabilities += share * (around @ self.probabilities - probabilities)
        if self.boundaries.straddled:
            probabilities = self.boundaries.straddled.doubted(probabilities, around, self.misfit)
        rows = probabilities.argmax(axis=1)
        own = scorer.fit(features, rows, depths)
        alike = _alike(rows, self.probabilities.argmax(axis=1), neighbours, distances)
        mean = averaging(neighbours, len(self.excess), alike)
        apart = (own.misfit - mean @ self.own_misfit) / (_LONE * (1 + own.credit))
        # A cell of a type that no landmark near it has is judged alone.
        excess = np.where(
            alike.any(axis=1), np.maximum(mean @ self.excess, apart), own.excess_alone
        )
        return probabilities, excess, own, mean


def adapted(
    profiles: TypeProfiles, scorer: NoveltyScorer, counts: Counts, foreign: bool
) -> Adaptation:
    """Learn from the (landmarks, transcriptome) counts of one sample, `foreign` if by species."""
    markers, everything = scorer.markers, counts.features()
    landmarks = landmarks_of(everything, markers)
    features = taken(everything, markers.genes)
    neighbours, distances = landmarks.neighbours(landmarks.points)
    size = markers.size(features)
    logits = markers.logits(features, size)

    def around(logits: np.ndarray) -> _Neighbourhoods:
        probabilities = settled(logits, neighbours)
        rows = probabilities.argmax(axis=1)
        alike = _alike(rows, rows, neighbours, distances)
        mean, cells = averaging(neighbours, len(rows), alike), np.maximum(alike.sum(axis=1), 1)
        noise = scorer.noise_at(rows, mean @ counts.depths)
        means = kernels.product(mean.indptr, mean.indices, mean.data, dense)
        return _Neighbourhoods(scorer, probabilities, rows, means, cells, noise)

    dense = features.toarray()
    first = around(logits)
    if (barred := first.barred(logits)).any():
        logits[barred] -= _BAR
        first = around(logits)
    farthest = np.where(profiles.foreign == foreign, _FARTHEST, _FARTHEST_ACROSS_SPECIES)
    shift = np.maximum(first.best(first.fit.misfit, 0.5), 0)
    freedom = shift**4 / (shift**4 + _UNSHIFTED**4)
    known = first.excess(farthest) <= 1
    boundaries = boundaries_of(markers, size, logits, neighbours, known, freedom, barred.sum(0) > 0)
    last = around(boundaries.moved(logits)) if len(boundaries.rows) else first
    excess, own = last.excess_in_range(farthest), scorer.fit(features, last.rows, counts.depths)
    group = _group(everything, profiles.mean, last.rows, neighbours, excess > 1)
    per_landmark = last.probabilities, last.fit.misfit, own.misfit, excess
    apart = branches.distances(last.values, markers)
    pool = Pool(counts.depths @ last.probabilities, float(np.median(counts.depths)))
    return Adaptation(landmarks, size, barred, boundaries, *per_landmark, apart, group, pool)


@dataclass(frozen=True)
class _Neighbourhoods:
    """The mean of each landmark and those of its neighbours that have its profile, `rows`."""

    scorer: NoveltyScorer
    probabilities: np.ndarray
    rows: np.ndarray
    values: np.ndarray  # (landmarks, markers)
    cells: np.ndarray
    noise: np.ndarray  # of one of its cells

    @property
    def allowance(self) -> np.ndarray:
        """The inverse of the cosine that a mean of so many of the profile's own cells reaches."""
        return np.sqrt(1 + self.noise / self.cells)

    @cached_property
    def fit(self) -> Fit:
        """To the profiles as the reference has them."""
        own, others = (self._projected(self.scorer.directions[..., at]) for at in (0, 1))
        return self.scorer.judged(np.vstack([own[0], others]), self.rows, self.allowance)

    def best(self, misfit: np.ndarray, share: float = _BEST) -> np.ndarray:
        """Per profile, the misfit of the best cells of its data set: each has its own shift."""
        steps = self.scorer.markers.profiles.steps
        best = np.zeros(len(steps))
        for step in np.unique(steps[self.rows]):
            own = misfit[steps[self.rows] == step]
            # The best of few cells are the lucky ones, so at least eight count, or half.
            best[steps == step] = np.quantile(own, np.clip(8 / len(own), share, 0.5))
        return best

    def excess(self, farthest: np.ndarray) -> np.ndarray:
        """The misfit over the most that is allowed, for profiles of such a `farthest` shift."""
        # Only part of a shift is common to all types, so the misfit is taken with and without it.
        left = (self.fit.misfit + self._misfit(self._shifted)) / 2
        return self._over_margin(left, farthest)

    def excess_in_range(self, farthest: np.ndarray) -> np.ndarray:
        """The same, with each gene of either data set held to the highest that the other has."""
        profiles, misfit = self.scorer.markers.profiles, self.fit.misfit
        means = profiles.mean
        ceilings = np.maximum(means, means[profiles.major].max(axis=0)) + _OVERSHOOT
        # The very highest neighbourhoods may be single stray cells.
        parts = np.array_split(self.values, min(len(self.values), 100))
        highest = np.sort([part.max(axis=0) for part in parts], axis=0)[-3]
        plain, shifted = (
            self._misfit(np.minimum(each, highest), ceilings) for each in (means, self._shifted)
        )
        # Another tissue lacks most of a profile's genes, and must not be excused for that.
        near = np.clip((FOREIGN - misfit) / _NEARLY_FOREIGN, 0, 1)
        excess = self._over_margin(misfit + near * ((plain + shifted) / 2 - misfit), farthest)
        # A query's range says nothing of a shift unless it has known cells of other types.
        whole, types = self.excess(farthest), self.scorer.markers.profiles.types[self.rows]
        known = np.bincount(types, whole <= 1)
        shown = known / (known + 10)
        excess = whole + np.minimum(shown.sum() - shown, 1)[types] * (excess - whole)
        # The larger of the two orders the cells on each side, so the excused rank as doubtful.
        larger = np.maximum(excess, whole)
        return np.where(excess > 1, larger, within_border(larger, 0.3))

    def barred(self, logits: np.ndarray) -> np.ndarray:
        """(landmarks, profiles) a mask of those that a profile would take for their batch alone.

        A profile that was taught without some older type is nearer than that type to every cell of
        its own batch. It may keep those that are of its very population, and, if its type is
        new, those that the older types explain worse than they do the rest of the query.
        """
        profiles, rows = self.scorer.markers.profiles, self.rows
        barred = np.zeros(logits.shape, bool)
        for step in np.unique(profiles.steps[rows]):
            if not len(older := np.flatnonzero(profiles.steps < step)):
                continue
            first = older[logits[:, older].argmax(axis=1)]
            other = profiles.types[older] != profiles.types[rows, None]
            rivals = older[np.where(other, logits[:, older], -np.inf).argmax(axis=1)]
            least, theirs = (replace(self, rows=each).fit.misfit for each in (first, rivals))
            usual = np.median(least[least < FOREIGN]) if least.min() < FOREIGN else 0
            untaught = ~np.isin(profiles.types[rivals], profiles.types[profiles.steps == step])
            lured = untaught & (theirs < least + _MARGIN)
            lured &= (self.fit.misfit > _SAME_BATCH) & (usual > _UNSHIFTED)
            is_new = ~np.isin(profiles.types[rows], profiles.types[older])
            lured &= ~is_new | (theirs - usual < np.minimum(self.fit.misfit, 2 * _MARGIN))
            for row in np.unique(rows[lured & (profiles.steps[rows] == step)]):
                if lured[rows == row].mean() > _BEST:
                    barred[:, row] = lured | (rows != row)
        return barred

    def _over_margin(self, misfit: np.ndarray, farthest: np.ndarray) -> np.ndarray:
        fit, best = self.fit, np.clip(self.best(misfit), 0, farthest)[self.rows]
        # Types differ in how far a shift moves them, so a query without one needs less room.
        margin = _MARGIN + _LEAD * np.maximum(fit.lead, 0) * np.minimum(0.4 + best / 0.1, 1)
        allowed = np.sqrt(margin**2 + _SCATTER**2 / self.cells + (_SHARED * self.noise) ** 2)
        return (misfit - best * fit.credit) / allowed

    def _misfit(self, means: np.ndarray, ceilings: ArrayLike = np.inf) -> np.ndarray:
        along, lengths = self._projected(_unit(means, self.scorer.weights), ceilings)
        return 1 - along / lengths * self.allowance

    def _projected(self, directions: np.ndarray, ceilings: ArrayLike = np.inf) -> np.ndarray:
        tables = np.broadcast_to(ceilings, directions.shape), directions, self.scorer.weights
        plain = (np.array(table, np.float32, order="C") for table in tables)
        return kernels.dense_projections(self.values, *plain, self.rows)

    @cached_property
    def _shifted(self) -> np.ndarray:
        """Each profile plus the mean residual of the other types of its data set."""
        profiles, rows, misfit = self.scorer.markers.profiles, self.rows, self.fit.misfit
        # Cells that fit far worse than the best are likely new, and say nothing of the shift.
        beyond = np.maximum(misfit - self.best(misfit)[rows], 0)
        trust = np.exp(-((beyond / (2 * _MARGIN)) ** 2) / 2) * (misfit < FOREIGN)
        places = rows, np.arange(len(rows))
        members = sparse.csr_array((trust, places), (len(profiles), len(rows)), np.float32)
        sizes = members.sum(axis=1)
        residuals = members @ self.values - sizes[:, None] * profiles.mean
        steps, types = profiles.steps, profiles.types
        # A type counts about once, however many cells it has.
        weights = ((steps[:, None] == steps) & (types[:, None] != types)) / (sizes + 10)
        shift = weights @ residuals / (weights @ sizes + 0.5)[:, None]
        return np.maximum(profiles.mean + shift, 0)


def _unit(means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows whose product with values is the weighted cosine times the values' length."""
    return means * weights / np.sqrt((means**2 * weights).sum(axis=1, keepdims=True) + 1e-9)


def _group(
    values: sparse.csr_array,
    expected: np.ndarray,
    rows: np.ndarray,
    neighbours: np.ndarray,
    novel: np.ndarray,
) -> Group | None:
    """The largest group among the novel landmarks, if they do not lie scattered."""
    inside = np.flatnonzero(novel & (novel[neighbours].mean(axis=1) > 0.5))
    if len(inside) < _FEWEST_IN_GROUP:
        return None
    links = averaging(neighbours, len(rows))
    parts = connected_components(links[inside][:, inside], directed=False)[1]
    members = inside[parts == np.bincount(parts).argmax()]
    if len(members) < _FEWEST_IN_GROUP:
        return None
    # Its genes must be high beside its nearest types, and beside the query's known cells.
    usual = np.bincount(rows[members], minlength=len(expected)) @ expected / len(members)
    usual = np.maximum(usual, ~novel @ values / max((~novel).sum(), 1))
    raised = (values[members].mean(axis=0) - usual) / np.sqrt(usual + 1)
    best = np.argsort(-raised, kind="stable")[:5]
    return Group(len(members) / novel.sum(), best[raised[best] > 0])


def _alike(
    rows: np.ndarray, theirs: np.ndarray, neighbours: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """A mask of the neighbours that have a cell's profile and are not beyond its own group."""
    reach = _REACH * distances[:, min(2, distances.shape[1] - 1)]
    return (theirs[neighbours] == rows[:, None]) & (distances <= reach[:, None] + 1e-5)
