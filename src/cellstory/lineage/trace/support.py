"""How often resamples, which find the states anew, give a tree's states, edges and events again."""

from dataclasses import replace

import numpy as np

from cellstory._utils import parallel
from cellstory.lineage.common.clustering.consensus import Consensus
from cellstory.lineage.common.clustering.partitions import contingency
from cellstory.lineage.common.clustering.separation import Cells
from cellstory.lineage.trace.edges import link
from cellstory.lineage.trace.topology import Event, Topology

# Shared cells over all cells of two states. At a half, one of two equal states would still count
# as found in a resample that joins them.
_SAME_STATE = 0.6


def supported(
    cells: Cells, found: Consensus, seed: int, *, given: bool = False
) -> tuple[Topology, np.ndarray, np.ndarray]:
    """The tree of some groups, and each cell's state and recurrence.

    Cells whose label is -1 keep it. A cell's recurrence is the share of resamples that put it in
    its state again, and is NaN outside their pool.
    """
    used = found.labels >= 0
    topology, states = link(cells.take(used), found.labels[used], given=given)
    codes = np.full(len(cells), -1, np.int32)
    codes[used] = states
    pool = found.pool[used[found.pool]]
    outcomes = parallel.run(
        _found_again,
        enumerate(found.runs[:, used[found.pool]]),
        shared=(cells.take(pool), codes[pool], topology, seed),
        what="Resampling edges",
        brief=True,
    )
    support, edges, events, kept = (np.mean(each, axis=0) for each in zip(*outcomes, strict=True))
    recurrence = np.full(len(cells), np.nan, np.float32)
    recurrence[pool] = kept
    topology = replace(
        topology,
        support=support,
        edges=tuple(
            e._replace(support=float(s)) for e, s in zip(topology.edges, edges, strict=True)
        ),
        events=tuple(
            e._replace(support=float(s)) for e, s in zip(topology.events, events, strict=True)
        ),
    )
    return topology, codes, recurrence


def _found_again(
    item: tuple[int, np.ndarray], cells: Cells, codes: np.ndarray, tree: Topology, seed: int
) -> tuple[np.ndarray, list[bool], list[bool], np.ndarray]:
    number, labels = item
    weights = np.random.default_rng([seed, number]).exponential(size=len(cells)).astype(np.float32)
    other, theirs = link(cells, labels.astype(np.intp), weights=weights)
    shared = np.zeros((len(tree.times), len(other.times)))
    shared[: codes.max() + 1] = contingency(codes, theirs)
    overlap = shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared)
    matches = np.where(overlap.max(axis=1) > _SAME_STATE, overlap.argmax(axis=1), -1)
    # A parent that the resample divides further is still that parent.
    wholes = np.where(shared.max(axis=0) > _SAME_STATE * other.sizes, shared.argmax(axis=0), -1)
    links = {(wholes[edge.parent], edge.child) for edge in other.edges}
    return (
        matches >= 0,
        [(edge.parent, matches[edge.child]) in links for edge in tree.edges],
        [
            any(_same(event, own, tree, other, matches) for own in other.events)
            for event in tree.events
        ],
        matches[codes] == theirs,
    )


def _same(
    event: Event, theirs: Event, tree: Topology, other: Topology, matches: np.ndarray
) -> bool:
    """Whether a resample's event is this one: of the same lineages, within one time point.

    Of a branching, it must part two of the daughters, and give every daughter that it finds.
    """

    def counterparts(state: int) -> np.ndarray:
        own = (tree.lineages == tree.lineages[state]) & (matches >= 0)
        return matches[own & ((tree.times >= event.time) | (event.kind != "branches"))]

    if theirs.kind != event.kind or abs(theirs.time - event.time) > 1:
        return False
    if event.kind != "branches":
        pairs = zip((event.state, *event.into), (theirs.state, *theirs.into), strict=False)
        return all(
            other.lineages[their] in other.lineages[counterparts(own)] for own, their in pairs
        )
    # The daughter of their event from which each of their states descends.
    branch = np.full(len(other.times) + 1, -1)
    for state, parent in enumerate(other.parents):
        branch[state] = state if state in theirs.into else branch[parent]
    found = {branch[own[-1]] for own in map(counterparts, event.into) if own.size}
    return len(found) > 1 and -1 not in found
