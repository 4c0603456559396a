"""The candidate stories that the explorer offers, prepared so that choosing one fits nothing."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cellstory._utils import parallel
from cellstory._utils.progress import progress
from cellstory.views.widgets.fields import CategoricalField

if TYPE_CHECKING:
    from cellstory.lineage.discover.story import Story

HEATMAP_GENES = 30

# What is worked out ahead for a page with no kernel, besides all that the opened story shows.
_BEST = 5  # candidates whose heatmaps and audits come first
_AUDITED_PAIRS = 200  # of lineages, at some milliseconds each
_AUDITED_CELLS = 10_000_000  # times lineages


def lineages(story: "Story") -> CategoricalField:
    """A story's lineages as groups."""
    key = f"lineage of {story.reference}, k = {story.k}"
    return CategoricalField("lineage", story.colours, story.codes, key)


class Candidates:
    """The ranked stories of a discovery, best first. `opened` keeps the names it was given.

    `places` maps (index of the reference, k) to the place in `stories`, and `references` lists
    those indices.
    """

    def __init__(self, opened: "Story") -> None:
        found = opened.discovery
        self.time = opened.course.time
        self._opened = opened
        self._ranks = {
            self._key(row["reference"], row["k"]): row for row in found.ranking.to_dicts()
        }
        stories = {key: found.story(row["reference"], row["k"]) for key, row in self._ranks.items()}
        stories[self._key(opened.reference, opened.k)] = opened
        self.stories = list(stories.values())
        self.places = {key: place for place, key in enumerate(stories)}
        self.references = sorted({index for index, _ in stories})
        self._contrasts: dict[tuple[int, int], dict[str, Any]] = {}

    def nearest(self, reference: int, k: int) -> int:
        """The place of the reference's story with the nearest k, the smaller of two."""
        ks = (own for index, own in self.places if index == reference)
        return self.places[reference, min(ks, key=lambda own: (abs(own - k), own))]

    def opening(self, place: int) -> int:
        """The time point at which a lineage is first a minority, or else the reference."""
        story = self.stories[place]
        return self.time.index(
            story.reference if story.outlier_time is None else story.outlier_time
        )

    def contrast(self, place: int, time: int) -> dict[str, Any]:
        """The genes of one heatmap, for the browser."""
        if (place, time) not in self._contrasts:
            story, genes = self.stories[place], []
            if story.source.has_matrix:
                genes = story.contrast(self.time.values[time], HEATMAP_GENES)["gene"].to_list()
            self._contrasts[place, time] = {"candidate": place, "time": time, "genes": genes}
        return self._contrasts[place, time]

    def first_contrasts(self) -> list[dict[str, Any]]:
        """The heatmaps likeliest to be seen, the opening one first. A page ranks others itself."""
        opened = self.stories.index(self._opened)
        likeliest = [
            (opened, self.opening(opened)),
            *((opened, time) for time in range(len(self.time))),
            *((place, self.opening(place)) for place in range(len(self.stories))[:_BEST]),
        ]
        return parallel.on_threads(
            lambda shown: self.contrast(*shown), dict.fromkeys(likeliest), shared=(), what="Genes"
        )

    def sent(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """Each story for the browser, with the lineages of these rows."""
        return [self._told(*item, rows) for item in self.places.items()]

    def audit(self, place: int) -> dict[str, Any]:
        """One story's audit, for the browser. Only that of the opened story resamples."""
        story = self.stories[place]
        text = story.audit.narrative if story is self._opened else story.quick_audit.summary
        return {"candidate": place, "text": text}

    def first_audits(self) -> list[dict[str, Any]]:
        """The audits of the opened story, of the best, and of those with the fewest lineages."""
        opened, ks = self.stories.index(self._opened), np.array([one.k for one in self.stories])
        order = np.array(
            list(dict.fromkeys([opened, *range(len(ks))[:_BEST], *ks.argsort(kind="stable")]))
        )
        pairs = np.cumsum(ks[order] * (ks[order] - 1) // 2) * len(self.time)
        cells = np.cumsum(ks[order]) * len(self._opened.codes)
        places = order[(pairs <= _AUDITED_PAIRS) & (cells <= _AUDITED_CELLS) | (order == opened)]
        return [self.audit(place) for place in progress(places.tolist(), what="Auditing")]

    def _told(self, key: tuple[int, int], place: int, rows: np.ndarray) -> dict[str, Any]:
        from cellstory.lineage.common.audit import minorities

        story, rank = self.stories[place], self._ranks.get(key, {})
        counts = story.counts["cells"].to_numpy().reshape(len(self.time), story.k)
        concords = {
            self.time.values.index(time): value for time, value in story.concordance.iter_rows()
        }
        return {
            "reference": key[0],
            "k": story.k,
            "ars": story.ars,
            "support": rank.get("support"),
            "tied": bool(rank.get("tied")),
            "lineages": lineages(story).sent(rows),
            "counts": counts.tolist(),
            "minorities": [(np.flatnonzero(minorities(row)) + 1).tolist() for row in counts],
            "concordance": [concords.get(time) for time in range(len(self.time))],
            "narrative": f"{story.summary} {story.caveats}".strip(),
            "opening": self.opening(place),
        }

    def _key(self, reference: Any, k: int) -> tuple[int, int]:
        return self.time.values.index(reference), k
