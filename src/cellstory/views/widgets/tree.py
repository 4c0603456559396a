"""The explorer of a lineage tree."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import traitlets

from cellstory._utils.errors import InputError, preview
from cellstory.views import STATIC
from cellstory.views.layout import tree_layout
from cellstory.views.widgets.comparisons import GENES, Comparisons, Group, Pool, groups_of
from cellstory.views.widgets.course import TIME, own_planes, time_field, with_columns_of
from cellstory.views.widgets.explorer import Explorer, View
from cellstory.views.widgets.fields import CategoricalField, Scale
from cellstory.views.widgets.scene import Options, Scene, crossed

if TYPE_CHECKING:
    from cellstory.lineage.trace.tree import Tree

# What is worked out ahead for a page with no kernel.
_DRIVEN = 12  # lineages, the earliest first
_BANDS = 150  # genes; a page draws the means of any other without a band


class TreeExplorer(Explorer):
    """The tree, a gene over time, the drivers of a lineage, and the cells of each time point.

    `lineage` chooses the drivers. The gene over time is `colour`, or else the first driver.
    """

    _esm = STATIC / "tree.js"

    lineage = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    def __init__(self, tree: "Tree", options: Options) -> None:
        from cellstory.lineage.trace.narrative import SUPPORTED

        self._tree, self._method = tree, options.method
        self._drivable = tree.drivable if tree.source.has_matrix else ()
        self._embedding = tree.embedding(options.method)
        state, time = CategoricalField("state", tree.colours, tree.codes), time_field(tree.course)
        lineage = _lineage_field(tree)
        fields = [lineage, state, time, *_fate_fields(tree, lineage)]
        options = with_columns_of(options, tree)
        scene = Scene(tree.source.cells, tree.source, fields, [crossed(state)], options)
        comparisons = Comparisons(scene, [TIME])
        groups = [*_states(tree, state), *groups_of(lineage), *groups_of(time)]
        comparisons.prepare([lineage, state, time], groups)

        drivers = [_drivers(tree, name) for name in self._drivable[:_DRIVEN]]
        driving = [*chain(*(one["genes"]["gene"] for one in drivers))]
        markers = comparisons.leading_genes()
        banded = [*dict.fromkeys([*scene.asked, *driving, *markers, *scene.catalogue[:1]])][:_BANDS]
        self._first = banded[:1]
        index = {name: at for at, name in enumerate(tree.label_order)}
        edges = tree.edges.with_columns(pl.col("parent", "child").replace_strict(index))
        states = (
            tree_layout(tree)
            .with_columns(tree.states["support"], lineage=tree.topology.lineages)
            .fill_nan(None)
        )
        audit = tree.audit.narrative
        data = {
            "states": states.select("cells", "y", "lineage", "support", time="column").to_dicts(),
            "edges": edges.fill_nan(None).to_dicts(),
            "plane": scene.show(own_planes(tree.course, self._embedding, options.method)),
            "narrative": tree.narrative.removesuffix(audit).strip(),
            "audit": audit,
            "supported": SUPPORTED,
            "drivable": self._drivable,
            "drivers": drivers,
            "first": self._first,
            "trends": _trends(tree, banded),
        }
        clearest = max(drivers, key=lambda one: one["genes"]["score"][:1], default={})
        opening = clearest.get("lineage")
        super().__init__(scene, data, driving, comparisons, self._first, lineage=opening)
        self.observe(self._send_supply, "lineage")

    @property
    def _drawn(self) -> list[str]:
        """The gene that is drawn over time, if any, as in widgets/views/trends.ts."""
        if self.colour not in (*self._scene.own, *self._scene.columns):
            return [self.colour]
        drivers = self.lineage and _drivers(self._tree, self.lineage)["genes"]["gene"]
        return (drivers or self._first)[:1]

    def _cells(self) -> pl.DataFrame:
        return self._tree.cells

    def _colouring(self) -> Any:
        own = self.colour in self._scene.own and self.colour not in ("state", "lineage")
        if own:
            return self._scene.values(self.colour).to_pandas().set_axis(self._tree.source.obs.index)
        return "state" if self.colour == "lineage" else super()._colouring()

    def _needs(self) -> tuple[list[str], dict[str, Any]]:
        drivers = [] if self.lineage is None else [_drivers(self._tree, self.lineage)]
        return [], {"drivers": drivers, "trends": _trends(self._tree, self._drawn)}

    def _views(self) -> dict[str, View]:
        from cellstory.views.charts import diagrams, fates
        from cellstory.views.charts.cells import embedding

        tree, lineage = self._tree, self.lineage
        labels = map(self._scene.values, ("lineage", "state"))
        cells = self._embedding.with_columns(labels)
        views = {
            "tree": View(lambda: diagrams.tree(tree), lambda: tree.edges),
            "embedding": View(
                lambda: embedding(tree, self._colouring(), self._method),
                lambda: self._with_colour(cells),
            ),
        }
        if genes := self._drawn:
            views["trends"] = View(lambda: fates.trends(tree, genes), lambda: tree.trends(genes))
        if lineage is not None:
            views["drivers"] = View(
                lambda: fates.drivers(tree, lineage), lambda: tree.drivers(lineage)
            )
        return views

    @traitlets.validate("lineage")
    def _valid_lineage(self, proposal: Any) -> str | None:
        if proposal.value not in (self._drivable or [None]):
            raise InputError(
                f"Lineage {proposal.value} has no drivers to show. "
                f"These have progenitors to compare: {preview(self._drivable, 30) or 'none'}."
            )
        return proposal.value


def _states(tree: "Tree", field: CategoricalField) -> Iterator[Group]:
    """Each state, to be compared with the states that `Tree.markers` compares it with."""
    states = groups_of(field)
    for index, state in enumerate(states):
        rivals = [states[other] for other in tree.topology.rivals(index)]
        wheres = tuple(one.where for one in (state, *rivals))
        pool = Pool(preview(one.title for one in rivals), wheres)
        yield state._replace(pool=pool) if rivals else state


def _lineage_field(tree: "Tree") -> CategoricalField:
    """The chains of states, whose colours the states share."""
    codes = np.append(tree.topology.lineages, -1)[tree.codes]
    return CategoricalField("lineage", tree.lineage_colours, codes)


def _fate_fields(tree: "Tree", lineage: CategoricalField) -> list[CategoricalField | Scale]:
    """The likeliest fate, and the probability of each. One fate alone says nothing."""
    fates = tree.fates.drop("cell")
    if fates.width < 2:
        return []
    values = fates.to_numpy()
    likeliest = np.where(tree.codes < 0, -1, np.nan_to_num(values).argmax(axis=1))
    return [
        CategoricalField(
            "likeliest fate", {n: lineage.colours[n] for n in fates.columns}, likeliest
        ),
        *(Scale(f"fate {name}", own) for name, own in zip(fates.columns, values.T, strict=True)),
    ]


def _drivers(tree: "Tree", lineage: str) -> dict[str, Any]:
    """The first genes that foretell a lineage, for the browser."""
    table = tree.drivers(lineage)
    first = table.filter(pl.col("score") > 0).head(GENES).drop("time").fill_nan(None)
    return {
        "lineage": lineage,
        "time": tree.course.time.index(table["time"][0]) if len(table) else None,
        "tested": len(table),
        "genes": first.to_dict(as_series=False),
    }


def _trends(tree: "Tree", genes: Sequence[str]) -> list[dict[str, Any]]:
    """Each gene's mean and band in every state, for the browser."""
    if not genes:
        return []
    table = tree.trends(genes)["mean", "low", "high"].to_numpy().astype(np.float32)
    return [
        {"gene": gene, "mean": own[:, 0], "low": own[:, 1], "high": own[:, 2]}
        for gene, own in zip(genes, np.split(table, len(genes)), strict=True)
    ]
