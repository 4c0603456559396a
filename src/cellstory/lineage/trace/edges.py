"""Links states through time, and finds the events that the data demand.

The null hypothesis is that nothing happens: a group continues as itself, and where a time point
lacks it, sampling missed it. A state gets another parent only if that one is clearly nearer, and a
lineage arises or ends only if its absence is beyond chance.
"""

from dataclasses import dataclass

import numpy as np

from cellstory.lineage.common.clustering.distances import nearest, squared_distances
from cellstory.lineage.common.clustering.partitions import group_means
from cellstory.lineage.common.clustering.separation import FEWEST_CELLS, Cells
from cellstory.lineage.trace.topology import Edge, Event, Topology

_FALSE_EVENTS = 0.01  # the chance of any, in a course where nothing happens
_STANDARD_ERRORS = 3
_TRUSTED_CELLS = 20  # a smaller state counts less towards the shift of its time point
_VOTING_CELLS = 3000
_FITTING_STEPS = 3
_USUAL_PERSISTENCE, _LEAST_PERSISTENCE = 0.6, 0.3
_CLEARLY = 1.5  # times as far
_UNLIKE = 0.35  # a cosine
_IN_CONTACT = 3  # groups of a smaller separation have cells between them
_SECOND_PARENT = 1 / 3  # of a child's cells


@dataclass(frozen=True)
class _States:
    """Each state's time point, group, cells, mean, and the squared error of that mean.

    `counts` is (time points, groups).
    """

    times: np.ndarray
    groups: np.ndarray
    sizes: np.ndarray
    means: np.ndarray
    errors: np.ndarray
    counts: np.ndarray

    def arises(self, *states: int) -> bool:
        """Whether chance cannot explain that earlier time points lack the groups of some states."""
        time, own = self.times[states[0]], self.counts[:, self.groups[list(states)]].sum(axis=1)
        return self._absent(own, slice(time, np.flatnonzero(own)[-1] + 1), slice(time))

    def vanishes(self, state: int, until: int) -> bool:
        """The same for the time points after it. A lineage that dwindles is soon missed."""
        time, own = self.times[state], self.counts[:, self.groups[state]]
        expected = own[time] / self.counts[time].sum() * self.counts[time + 1 : until].sum()
        seen = slice(np.flatnonzero(own)[0], time + 1)
        return expected >= 3 and self._absent(own, seen, slice(time + 1, until))

    def _absent(self, own: np.ndarray, seen: slice, missed: slice) -> bool:
        here, there = self.counts[seen].sum(), self.counts[missed].sum()
        # Fisher's exact test: all of the group's cells fall in the time points that show it.
        drawn = np.arange(min(own[seen].sum(), 10_000))
        chance = np.log((here - drawn) / (here + there - drawn)).sum()
        return bool(chance < np.log(_FALSE_EVENTS / self.counts.shape[1]))


def link(
    cells: Cells, labels: np.ndarray, *, weights: np.ndarray | None = None, given: bool = False
) -> tuple[Topology, np.ndarray]:
    """The tree of some groups, without support, and each cell's state.

    `weights` perturb the states' means, as a bootstrap would. Groups that were `given` by the user
    are lineages of their own wherever they last for several time points.
    """
    count, span = labels.max() + 1, cells.times.max() + 1
    keys, codes, sizes = np.unique(cells.times * count + labels, False, True, True)
    means = group_means(cells.points, codes, len(keys))
    residuals = cells.points - means[codes]
    squares = np.bincount(codes, np.vecdot(residuals, residuals))
    typical = squares.sum() / max(len(codes) - len(keys), 1)
    errors = (squares + FEWEST_CELLS * typical) / (sizes - 1 + FEWEST_CELLS) / sizes
    if weights is not None:
        moved = group_means(residuals * weights[:, None], codes, len(keys))
        means += moved * (sizes / np.bincount(codes, weights))[:, None]
    counts = np.bincount(keys, sizes, span * count).reshape(span, count).astype(int)
    states = _States(keys // count, keys % count, sizes, means, errors, counts)

    edges: list[Edge] = []
    heirs: set[tuple[int, int]] = set()
    places, waiting = means.copy(), np.empty(0, int)
    for time in np.unique(states.times):
        children = np.flatnonzero(states.times == time)
        missed = [
            state
            for state in waiting
            if counts[time, states.groups[state]] or not states.vanishes(state, time)
        ]
        if missed:
            step = _Step(states, np.array(missed), children, places)
            own = cells.times == time
            found = step.edges(cells.points[own], codes[own])
            edges += found
            heirs |= step.heirs
            places[waiting] += step.shift
            waiting = np.setdiff1d(waiting, [edge.parent for edge in found])
        waiting = np.append(waiting, children)
    topology, order = _arranged(states, edges, heirs, given)
    return topology, order[codes]


class _Step:
    """The parents of one time point's states, among the states that have no child yet.

    A descendant keeps what set its parent apart from the other states, though often less strongly
    (its persistence), and all cells may shift together: child = shift + persistence * parent.
    """

    def __init__(
        self, states: _States, parents: np.ndarray, children: np.ndarray, places: np.ndarray
    ) -> None:
        self.states, self.parents, self.children = states, parents, children
        self.heirs: set[tuple[int, int]] = set()  # parents, and the child that each goes on as
        trust = np.minimum(states.sizes, _TRUSTED_CELLS) / _TRUSTED_CELLS
        self.origin = trust[parents] @ places[parents] / trust[parents].sum()
        self.old, new = places[parents] - self.origin, states.means[children] - self.origin
        self.shift, self.persistence = _change(self.old, new, trust[children])
        self.new = new - self.shift
        self.same = states.groups[children, None] == states.groups[parents]
        self.noise = states.errors[children, None] + states.errors[parents]
        self.fitted = squared_distances(self.new, self.persistence * self.old)
        self.shifted = squared_distances(self.new, self.old)
        self.plain = np.minimum(self.shifted, squared_distances(new, self.old))

    def edges(self, points: np.ndarray, codes: np.ndarray) -> list[Edge]:
        """The edges, given the time point's cells and their states."""
        main = self._main_parents()
        for parent in np.unique(main[main >= 0]):
            self._settle_family(main, parent)
        self._adopt(main, points, codes)
        votes = np.zeros(self.same.shape)
        voters = points[:_VOTING_CELLS] - self.origin - self.shift
        chosen = nearest(voters, self.persistence * self.old)
        np.add.at(votes, (np.searchsorted(self.children, codes[:_VOTING_CELLS]), chosen), 1)
        found, linked = [], np.flatnonzero(main >= 0).tolist()
        for child in linked:
            own, first = votes[child], main[child]
            own[first] = max(own[first], 1)
            shares = own / own.sum()
            least = shares - _STANDARD_ERRORS * np.sqrt(shares * (1 - shares) / own.sum())
            sizes = np.minimum(own, self.states.sizes[self.parents])
            others = np.flatnonzero((least > _SECOND_PARENT) & (sizes >= 2 * FEWEST_CELLS)).tolist()
            for parent, share in self._converging(main, child):
                shares[[first, parent]] = (shares[first] + shares[parent]) * np.array(
                    [1 - share, share]
                )
                others.append(parent)
            found += [
                Edge(int(self.parents[parent]), int(self.children[child]), float(shares[parent]))
                for parent in sorted(dict.fromkeys([first, *others]), key=lambda own: -shares[own])
            ]
        return found

    def _converging(self, main: np.ndarray, child: int) -> list[tuple[int, float]]:
        """The states that vanish as a child moves towards them, and how far, up to a half."""
        if not (childless := sorted(set(range(len(self.old))).difference(main.tolist()))):
            return []
        others = (main >= 0) & (np.arange(len(main)) != child)
        # The fitted shift takes up part of the child's own move, so only the others' counts.
        drift = (self.new - self.old[main])[others].mean(axis=0) if others.any() else -self.shift
        moved, found = self.new[child] - drift - self.old[main[child]], []
        for parent in childless:
            towards = self.old[parent] - self.old[main[child]]
            along = moved @ towards
            direct = along > 0.8 * np.linalg.norm(moved) * np.linalg.norm(towards)
            if direct and along > _SECOND_PARENT * (towards @ towards):
                until = self.states.times[self.children[child]] + 1
                if self.states.vanishes(self.parents[parent], until):
                    found.append((parent, min(along / (towards @ towards), 0.5)))
        return found

    def _beyond(self, distances: np.ndarray) -> np.ndarray:
        """Squared distances, less what sampling can add to them."""
        return distances - _STANDARD_ERRORS * self.noise

    def _main_parents(self) -> np.ndarray:
        """Each child's own group, or else the nearest state; -1 if it is unlike that one."""
        rows = np.arange(len(self.children))
        # The mean of a few cells may lie anywhere, so they found no large group.
        sizes = self.states.sizes[self.parents]
        few = sizes < np.minimum(2 * FEWEST_CELLS, self.states.sizes[self.children, None] / 3)
        few &= sizes < sizes.max() / 3
        best = np.where(few, np.inf, self.fitted).argmin(axis=1)
        own = self.same.argmax(axis=1)
        overruled = np.logical_and.reduce(
            [
                self._beyond(distances)[rows, own] > _CLEARLY**2 * distances[rows, best]
                for distances in (self.fitted, self.plain)
            ]
        )
        main = np.where(self.same.any(axis=1) & ~overruled, own, best)
        lengths = np.linalg.norm(self.old[main], axis=1) * np.linalg.norm(self.new, axis=1)
        unlike = np.vecdot(self.old[main], self.new) < _UNLIKE * lengths
        if len(self.parents) > 1 and not unlike.all():
            usual = np.median(self.fitted[rows, main][~unlike])
            far = self._beyond(np.minimum(self.fitted, self.plain))[rows, main] > 4 * usual
            main[unlike & far] = -1
        return main

    def _adopt(self, main: np.ndarray, points: np.ndarray, codes: np.ndarray) -> None:
        """A child with no parent gets that of the nearest state with which it is in contact."""
        distances = squared_distances(self.new, self.new)
        tried: set[tuple[int, int]] = set()
        while pairs := [
            (distances[child, other], child, other)
            for child in np.flatnonzero(main < 0).tolist()
            for other in np.argsort(distances[child], kind="stable")[1:4]
            if main[other] >= 0 and (child, other) not in tried
        ]:
            _, child, other = min(pairs)
            tried.add((child, other))
            if _in_contact(*(points[codes == self.children[own]] for own in (child, other))):
                main[child] = main[other]

    def _settle_family(self, main: np.ndarray, parent: int) -> None:
        """Keeps a second child only with evidence that it came from this parent.

        The evidence is a parent that lay between its daughters. If the parent goes on unchanged,
        the child must be new beyond chance, and resemble no other.
        """
        family = np.flatnonzero(main == parent)
        distances = self.plain[:, parent]
        heir = family[np.lexsort((distances[family], ~self.same[family, parent]))[0]]
        change = self._beyond(self.plain)[heir, parent]
        unchanged = bool(self.same[heir, parent]) or len(family) > 1
        for child in family[family != heir]:
            arises = self.states.arises(self.children[child])
            if distances[child] < (4 if arises else 2) ** 2 * change:
                unchanged = False
                continue
            rivals = np.delete(self.fitted[child], parent).min(initial=np.inf)
            alone = rivals > _CLEARLY**2 * self.fitted[child, parent]
            if not (arises and alone):
                main[child] = -1
        if unchanged:
            self.heirs.add((int(self.parents[parent]), int(self.children[heir])))


def _in_contact(first: np.ndarray, second: np.ndarray) -> bool:
    if min(len(first), len(second)) < FEWEST_CELLS:
        return False
    line = second.mean(axis=0) - first.mean(axis=0)
    return bool(line @ line < _IN_CONTACT * ((first @ line).std() + (second @ line).std()))


def _change(
    parents: np.ndarray, children: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, float]:
    """The shift and the persistence.

    The difference of the two time points' means is the shift only if every lineage goes on. So the
    two are fitted in turn with each child's parent, once from no shift and once from that one.
    """
    outcomes = []
    for shift in (np.zeros_like(children[0]), trust @ children / trust.sum()):
        persistence = _USUAL_PERSISTENCE
        for _ in range(_FITTING_STEPS):
            own = parents[nearest(children - shift, persistence * parents)]
            slope = trust @ np.vecdot(children - shift, own) / (trust @ np.vecdot(own, own) + 1e-12)
            persistence = float(np.clip(slope, _LEAST_PERSISTENCE, 1))
            # Counting one more child that did not move keeps an only child from fitting anywhere.
            shift = trust @ (children - persistence * own) / (trust.sum() + 1)
        misfit = children - _USUAL_PERSISTENCE * own
        misfit -= trust @ misfit / trust.sum()
        outcomes.append((trust @ np.vecdot(misfit, misfit), shift, persistence))
    return min(outcomes, key=lambda outcome: outcome[0])[1:]


def _arranged(
    states: _States, edges: list[Edge], heirs: set[tuple[int, int]], given: bool
) -> tuple[Topology, np.ndarray]:
    """The topology, with sisters side by side, and the new number of each state."""
    count = len(states.times)
    parents, number = np.full(count, -1), np.full(count + 1, count)
    for edge in reversed(edges):
        parents[edge.child] = edge.parent
    for time in np.unique(states.times):
        own = np.flatnonzero(states.times == time)
        number[own[np.lexsort((-states.sizes[own], number[parents[own]]))]] = own
    order = np.argsort(number[:-1])

    families = np.bincount(parents + 1, minlength=count + 1)[1:]
    lasting = given & (np.count_nonzero(states.counts, axis=0) > 1)[states.groups]
    lineages = np.full(count, -1)
    for state in order:
        parent = parents[state]
        continues = parent >= 0 and (families[parent] == 1 or (parent, state) in heirs)
        if parent >= 0 and (lasting[state] or lasting[parent]):
            continues = states.groups[state] == states.groups[parent]
        lineages[state] = lineages[parent] if continues else lineages.max() + 1

    events = [
        Event(int(time), kind, int(number[state]), tuple(sorted(number[into].tolist())))
        for time, kind, state, into in _events(states, edges, parents)
    ]
    renumbered = (Edge(int(number[e.parent]), int(number[e.child]), e.weight) for e in edges)
    topology = Topology(
        times=states.times[order],
        sizes=states.sizes[order],
        groups=states.groups[order],
        lineages=lineages[order],
        support=np.full(count, np.nan),
        edges=tuple(sorted(renumbered, key=lambda edge: edge.child)),
        events=tuple(sorted(events)),
    )
    return topology, number[:-1]


def _events(
    states: _States, edges: list[Edge], parents: np.ndarray
) -> list[tuple[int, str, int, list[int]]]:
    events: list[tuple[int, str, int, list[int]]] = []
    span = len(states.counts)
    for state, time in enumerate(states.times):
        if parents[state] < 0 and states.arises(state):
            events.append((time, "appears", state, []))
        daughters = np.flatnonzero(parents == state).tolist()
        if len(daughters) > 1:
            new = [each for each in daughters if states.groups[each] != states.groups[state]]
            if new and (states.arises(*new) or any(map(states.arises, new))):
                events.append((states.times[daughters[0]], "branches", state, daughters))
        elif not daughters and states.vanishes(state, span):
            into = [edge.child for edge in edges if edge.parent == state]
            events.append(
                (
                    states.times[into[0]] if into else time + 1,
                    "joins" if into else "ends",
                    state,
                    into,
                )
            )
    return events
