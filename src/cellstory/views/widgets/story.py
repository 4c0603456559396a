"""The explorer of every candidate story of a discovery."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import traitlets

from cellstory._utils.errors import InputError, preview
from cellstory.comparison import Change, compare
from cellstory.data import palette
from cellstory.data.labelling import labels_of
from cellstory.views import STATIC
from cellstory.views.widgets.candidates import HEATMAP_GENES, Candidates, lineages
from cellstory.views.widgets.comparisons import Comparisons, Group, groups_of
from cellstory.views.widgets.course import (
    TIME,
    own_planes,
    time_field,
    time_values,
    with_columns_of,
)
from cellstory.views.widgets.explorer import Explorer, View
from cellstory.views.widgets.fields import CategoricalField, flows, plane
from cellstory.views.widgets.scene import Options, Scene, crossed
from cellstory.views.widgets.stages import called, sankey_view, stages, type_fields

if TYPE_CHECKING:
    from cellstory.lineage.discover.story import Story
    from cellstory.views.charts.figure import Figure


class StoryExplorer(Explorer):
    """The story matrix, scores, counts, outlier heatmap and projection of a chosen candidate.

    `reference` and `k` choose the candidate, and `story` is it. `time` is the time point of the
    heatmap and the projection; None follows the story.
    """

    _esm = STATIC / "story.js"

    reference: Any = traitlets.TraitType(None).tag(sync=True)
    k = traitlets.CInt().tag(sync=True)
    time = traitlets.Any().tag(sync=True)
    hide_unchanged = traitlets.Bool().tag(sync=True)

    def __init__(self, story: "Story", models: Any, options: Options) -> None:
        found, course, source = story.discovery, story.course, story.source
        self._method = method = options.method
        options = with_columns_of(options, found)
        self._times = time_values(course)
        self._candidates = candidates = Candidates(story)
        self._calls = {} if models is None else called(models, story)
        time = time_field(course)
        change = self._change(story) if self._calls else None
        most = max(one.k for one in candidates.stories)
        types = type_fields(change, taken=most) if change else []
        strata = chain(
            (crossed(time, lineages(one)) for one in [story, *candidates.stories]),
            map(crossed, types),
        )
        fields = [lineages(story), time, *types]
        scene = Scene(source.cells, source, fields, strata, options)

        def projection(index: int) -> dict[str, Any]:
            points = found.projection(found.times[index])["x", "y"].to_numpy()
            return scene.show(plane(f"projection {index}", "pca", points))

        data = {
            "times": self._times,
            "candidates": [
                told | {"flows": flows(lineages(one), types[0]) if types else []}
                for one, told in zip(candidates.stories, candidates.sent(scene.rows), strict=True)
            ],
            "palette": [palette.colour(index) for index in range(2 * most)],
            "plane": scene.show(own_planes(course, found.embedding(method), method)),
            "projections": [
                projection(index) if index in candidates.references else None
                for index in range(len(found.times))
            ],
            "audits": candidates.first_audits(),
            "sample": None,
            "stages": stages(change, types) if change else None,
        }
        if (samples := course.shown_samples) is not None:
            colours = palette.colours(samples.names)
            data["sample"] = CategoricalField("sample", colours, samples.codes).sent(scene.rows)
        scene.fields |= {str(field.key): field for field in map(lineages, candidates.stories)}
        comparisons = Comparisons(scene, [TIME, "lineage"] if types else [TIME])
        lineage = lineages(story)
        bars = [
            Group(f"{own.title} at {when.title}", (*when.where, *own.where))
            for when in groups_of(time)
            for own in groups_of(lineage)
        ]
        comparisons.prepare([time, lineage], [*bars, *groups_of(lineage), *groups_of(time)])
        for step in pairwise([lineage, *types]):
            comparisons.prepare_flows(*step)
        data["contrasts"] = contrasts = candidates.first_contrasts()
        opening, *others = (contrast["genes"] for contrast in contrasts)
        reference = self._times[course.time.index(story.reference)]
        super().__init__(
            scene, data, chain(*others), comparisons, opening, reference=reference, k=story.k
        )
        self.observe(self._follow, ["reference", "k", "time"])

    @property
    def story(self) -> "Story":
        """The chosen candidate."""
        return self._candidates.stories[self._place]

    @property
    def _place(self) -> int:
        return self._candidates.nearest(self._times.index(self.reference), self.k)

    @property
    def _shown_time(self) -> int:
        return (
            self._candidates.opening(self._place) if self.time is None else self._index(self.time)
        )

    def _change(self, story: "Story") -> Change:
        return compare(story, *self._calls.values(), names=["lineage", *self._calls])

    def _index(self, time: Any) -> int:
        return self._candidates.time.index(time)

    def _cells(self) -> pl.DataFrame:
        obs = self.story.source.obs
        types = (labels_of(calls, obs).alias(name) for name, calls in self._calls.items())
        return self.story.cells.with_columns(types)

    def _views(self) -> dict[str, View]:
        from cellstory.views.charts import heatmap, matrix, scores, stories

        story, found, method = self.story, self.story.discovery, self._method
        time = found.times[self._shown_time]
        views = {
            "matrix": View(
                lambda: matrix.story_matrix(found, story.k, method, story.reference),
                lambda: pl.concat(self._matrix_rows()),
            ),
            "ars": View(lambda: scores.ars_grid(found), lambda: found.ranking),
            "counts": View(
                lambda: stories.counts(story),
                lambda: story.counts.join(story.concordance, "time", "left", maintain_order="left"),
            ),
            "heatmap": View(
                lambda: heatmap.outlier_heatmap(story, time, HEATMAP_GENES), self._heatmap_table
            ),
            "projection": View(
                lambda: stories.projection(story, [time]),
                lambda: self._with_colour(
                    found.projection(story.reference).with_columns(lineage=story.labels)
                ),
            ),
        }
        if self._scene.source is None:
            del views["heatmap"]
        if self._calls:
            views["sankey"] = sankey_view(lambda: self._change(story), self.hide_unchanged)
        return views

    def _matrix_rows(self) -> Iterator[pl.DataFrame]:
        candidates = self._candidates
        cells = self._with_colour(self.story.discovery.embedding(self._method))
        for index in candidates.references:
            story = candidates.stories[candidates.nearest(index, self.k)]
            yield cells.with_columns(lineage=story.labels).select(
                pl.lit(story.reference).alias("reference"), pl.lit(story.k).alias("k"), pl.all()
            )

    def _heatmap_table(self) -> pl.DataFrame:
        story, time = self.story, self._shown_time
        rows = np.sort(story.course.rows[time])
        sizes = np.bincount(story.codes[rows], minlength=story.k)
        rows = rows[np.lexsort([story.codes[rows], sizes[story.codes[rows]]])]
        genes = self._candidates.contrast(self._place, time)["genes"]
        values = story.source.values(genes, rows).T
        columns = (pl.Series(gene, row) for gene, row in zip(genes, values, strict=True))
        return story.cells[rows].select("cell", "lineage", *columns)

    def _needs(self) -> tuple[list[str], dict[str, Any]]:
        contrast = self._candidates.contrast(self._place, self._shown_time)
        audit = self._candidates.audit(self._place)
        return contrast["genes"], {"contrasts": [contrast], "audits": [audit]}

    def _still(self) -> "Figure":
        from cellstory.views.charts.matrix import MATRIX_POINTS

        # The matrix of a large course would hold up the kernel, and show only a sample.
        points = len(self._scene.names) * len(self._candidates.references)
        return self.figure("counts" if points > MATRIX_POINTS else "matrix")

    def _follow(self, _: Any) -> None:
        self.k = self.story.k  # the new reference may lack the old k
        self._scene.fields["lineage"] = lineages(self.story)
        self._send_supply()
        if "lineage" in self._comparisons.contexts:
            self._send_markers()

    @traitlets.validate("reference")
    def _valid_reference(self, proposal: Any) -> Any:
        index, ranked = self._index(proposal.value), self._candidates.references
        if index not in ranked:
            raise InputError(
                f"No story has the reference {proposal.value!r}. "
                f"They are {preview([self._times[one] for one in ranked], 50)}."
            )
        return self._times[index]

    @traitlets.validate("k")
    def _valid_k(self, proposal: Any) -> int:
        ks = sorted({k for _, k in self._candidates.places})
        if proposal.value not in ks:
            raise InputError(f"No story has k = {proposal.value}. They have {preview(ks, 30)}.")
        return proposal.value

    @traitlets.validate("time")
    def _valid_time(self, proposal: Any) -> Any:
        return None if proposal.value is None else self._times[self._index(proposal.value)]
