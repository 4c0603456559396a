"""A tree in plain sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cellstory._utils.text import counted, listing, number, percent, sentence
from cellstory.data.gene_sums import add_gene_sums
from cellstory.data.markers import Moments
from cellstory.data.time import when
from cellstory.lineage.common.course import TimeCourse
from cellstory.lineage.trace.topology import Event, Topology

SUPPORTED = 0.8
_SUMMARY_WORDS = 85
_NARRATIVE_WORDS = 250
_MOST_NAMED = 4  # of one kind; more are only counted
_GENES = 2


@dataclass(frozen=True)
class Narrator:
    """`codes` has each input row's state, and `names` what each state is called at its time."""

    course: TimeCourse
    topology: Topology
    codes: np.ndarray
    names: Sequence[str]

    def summary(self) -> str:
        """The supported events that concern most cells."""
        return self._told(_SUMMARY_WORDS)

    def narrative(self, states: Sequence[str]) -> str:
        """More of the supported events, and the `states` and edges that resamples doubt."""
        if self._single:
            return self.summary()
        topology = self.topology
        edges = {f"{states[e.parent]} to {states[e.child]}": e.support for e in topology.edges}
        doubts = _doubts(dict(zip(states, topology.support, strict=True)), "state")
        return " ".join([self._told(_NARRATIVE_WORDS), doubts, _doubts(edges, "edge")]).strip()

    @property
    def _single(self) -> bool:
        return not self.topology.lineages.any()

    def _told(self, words: int) -> str:
        if self._single:
            return (
                "Every time point is one population: nothing separates its cells. So there is one "
                f"lineage, {self.names[0]}, and no branching."
            )
        topology = self.topology
        sure = [event for event in topology.events if event.support >= SUPPORTED]
        # What arises says more than what ends, and many cells more than few.
        sure.sort(key=lambda e: (e.kind == "ends", -topology.sizes[[e.state, *e.into]].sum()))
        told = sure[: words // 8]
        while True:
            text = " ".join([*map(self._event, sorted(told)), self._outcome(told)])
            text += self._rest(len(sure) - len(told), len(topology.events) - len(sure))
            if len(text.split()) <= words or not told:
                return text
            told.pop()

    def _event(self, event: Event) -> str:
        start = f"{when(self.course.time, event.time)}, "
        own = self._described([event.state]) if event.kind == "appears" else self.names[event.state]
        into = [state for state in event.into if not self._continues(event.state, state)]
        verb = "branches into" if len(into) == len(event.into) else "continues and gives"
        what = {
            "branches": lambda: f"{verb} {self._described(into)}",
            "joins": lambda: f"joins {listing(self.names[state] for state in event.into)}",
            "appears": lambda: "appears with no sampled parent",
            "ends": lambda: "has ended",
        }[event.kind]()
        return sentence(f"{start}{own} {what}, in {percent(event.support)} of resamples")

    def _continues(self, parent: int, child: int) -> bool:
        return self.topology.lineages[parent] == self.topology.lineages[child]

    def _outcome(self, told: Sequence[Event]) -> str:
        """The last time point, and those of its lineages that no event has introduced."""
        topology = self.topology
        last = topology.times.max()
        states = topology.at(last)
        text = f"{when(self.course.time, last)} there {'is' if len(states) == 1 else 'are'} "
        text += counted(len(states), "lineage", spelled=True)
        known = {
            topology.lineages[state]
            for event in told
            for state in (event.into if event.kind != "appears" else [event.state])
            if not self._continues(event.state, state) or event.kind == "appears"
        }
        if rest := [state for state in states if topology.lineages[state] not in known]:
            text += ": " if len(rest) == len(states) else ", among them "
            text += self._described(rest, dated=True)
        if not told:
            sure = int((topology.support[states] >= SUPPORTED).sum())
            every = "all" if sure > 1 else "it"
            which = every if sure == len(states) else number(sure) if sure else "none"
            verb = "recurs" if sure < 2 else "recur"
            text += f"; {which} {verb} in at least {percent(SUPPORTED)} of resamples"
        return sentence(text)

    def _rest(self, untold: int, doubtful: int) -> str:
        if not self.topology.events:
            return " No lineage branches, appears, joins or ends beyond chance."
        kinds = {"supported": untold, "uncertain": doubtful}
        parts = [counted(n, f"{kind} event", spelled=True) for kind, n in kinds.items() if n]
        also = "also " if untold + doubtful < len(self.topology.events) else ""
        return f" The tree {also}has {listing(parts)}." if parts else ""

    def _described(self, states: Sequence[int], *, dated: bool = False) -> str:
        """The largest supported states with their genes, and a count of the rest."""
        topology = self.topology
        ranked = sorted(states, key=lambda s: (topology.support[s] < SUPPORTED, -topology.sizes[s]))
        parts = []
        for state in sorted(ranked[:_MOST_NAMED]):
            about = [", ".join(self._genes(state)) or counted(int(topology.sizes[state]), "cell")]
            first = topology.times[topology.lineages == topology.lineages[state]].min()
            about += [f"from {self.course.time.phrase(first)}"] if dated and first else []
            about += ["uncertain"] if topology.support[state] < SUPPORTED else []
            parts.append(f"{self.names[state]} ({'; '.join(about)})")
        if rest := len(ranked[_MOST_NAMED:]):
            parts.append(f"{number(rest)} more")
        return listing(parts)

    def _genes(self, state: int) -> list[str]:
        """Its best markers among the course's genes, against its sisters or its time point."""
        topology = self.topology
        others = [own for own in topology.at(topology.times[state]) if own != state]
        found = self._moments.markers([state], topology.rivals(state) or others, _GENES)
        return self.course.genes["gene"].gather(self.course.columns[found["gene"]]).to_list()

    @cached_property
    def _moments(self) -> Moments:
        course, count = self.course, len(self.topology.times)
        sums = np.zeros((count, len(course.columns), 4))
        for rows, part in zip(course.rows, course.profiles, strict=True):
            add_gene_sums(sums, part.values, self.codes[rows])
        return Moments(
            self.topology.sizes, sums.transpose(0, 2, 1)[:, [2, 3, 0]], course.total is None
        )


def _doubts(support: dict[str, float], noun: str) -> str:
    bar = f"{percent(SUPPORTED)} of resamples"
    weak = sorted((name for name in support if support[name] < SUPPORTED), key=support.__getitem__)
    if not weak:
        return f"Every {noun} recurs in at least {bar}." if support else ""
    named = [f"{name} ({percent(support[name])})" for name in weak[: _MOST_NAMED - 1]]
    verb = "recurs" if len(weak) == 1 else "recur"
    which = ", the weakest being" if len(weak) > len(named) else ":"
    count = f"{number(len(weak))} of the {counted(len(support), noun)}"
    return sentence(f"{count} {verb} in under {bar}{which} {listing(named)}")
