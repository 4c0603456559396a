"""What all explorers share: the colour, the selection, saving, and the still picture."""

import uuid
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import anywidget
import numpy as np
import polars as pl
import traitlets
from IPython.display import display

from cellstory._utils.errors import InputError, preview
from cellstory._utils.files import PathLike, csv_text, write_table
from cellstory.data.labelling import Labelling
from cellstory.data.markers import shares_title
from cellstory.data.reduction.embedding import embed
from cellstory.data.selection import positions
from cellstory.views import STATIC
from cellstory.views.widgets.comparisons import Comparisons, Ranked
from cellstory.views.widgets.payload import checksum, pack, rows_from_wire, rows_to_wire
from cellstory.views.widgets.scene import Scene

if TYPE_CHECKING:
    from cellstory.views.charts.figure import Figure

# JupyterLab saves no widget state by default, and then puts an error in the widget's place without
# trying the output's other forms. So the picture is an output of its own. It hides the one before
# it until the widget is drawn there, and itself from then on.
_STAND_IN = (
    "<style>body:has(.cellstory.KEY) img.KEY,.jp-OutputArea-child:has(+* img.KEY)"
    ":not(:has(.cellstory)),.jp-OutputArea-child:has(.cellstory.KEY)+:has(img.KEY){display:none}"
    '</style><img class="cs-picture KEY" alt="A picture of the explorer" src="{src}" '
    'width="{width}" style="max-width:100%">'
)


class View(NamedTuple):
    """How Python draws and tabulates one view, in the widget's present state."""

    figure: Callable[[], "Figure"]
    table: Callable[[], pl.DataFrame]


def embedding_view(
    result: Labelling, cells: Callable[[], pl.DataFrame], colouring: Callable[[], Any], method: str
) -> View:
    """The chart of a result's cells, and the table `cells` with their places."""
    from cellstory.views.charts.cells import embedding

    def placed() -> pl.DataFrame:
        x, y = embed(result.source, method).T
        return cells().with_columns(x=x, y=y)

    return View(lambda: embedding(result, colouring(), method), placed)


class Explorer(anywidget.AnyWidget):
    """Linked views of a result, made by `cellstory.explore`.

    Its traits can be read, set, observed and linked.

    Attributes
    ----------
    selection : list of int
        The sorted rows of the selected cells in the input. It can be set to row numbers, cell
        names, a mask, a table with the column `cell`, or part of the AnnData.
    colour : str
        A column of the result or of `obs`, or a gene.
    columns : tuple of str
        The columns of `obs` that a saved notebook or a report of this explorer holds. Read-only.
    selected : polars.DataFrame
        The selected rows of the result's table of cells.
    views : tuple of str
        The names that `figure`, `table` and `save` take.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.pbmc()
    >>> change = cs.compare("cell_type", ["blood"] * 700, cells=cells)
    >>> explorer = cs.explore(change, method="pca")
    >>> explorer.selection = cells.obs["cell_type"] == "CD19+ B"
    >>> explorer.table("genes")["gene"][0]
    'CD79A'
    """

    _css = STATIC / "style.css"
    # Bytes, which base64 makes a third more in a page: a report of 10 MB has room for two.
    _room: ClassVar[int] = 2_800_000

    colour = traitlets.Unicode().tag(sync=True)
    columns = traitlets.Tuple(read_only=True).tag(sync=True)
    # Not Any, which would let None past the validator.
    selection: Any = traitlets.TraitType(()).tag(
        sync=True, to_json=rows_to_wire, from_json=rows_from_wire
    )

    _data = traitlets.Bytes().tag(sync=True)
    _genes = traitlets.Bytes().tag(sync=True)
    _supply = traitlets.Bytes(pack({})).tag(sync=True)  # what the present state needs beyond them
    _markers = traitlets.Dict().tag(sync=True)  # the genes of the selection
    # All that made the selection in a sample: of a busy kernel's updates only the last arrives.
    _gestures = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        scene: Scene,
        data: Mapping[str, Any],
        shown: Iterable[str] = (),
        comparisons: Comparisons | None = None,
        needed: Iterable[str] = (),
        **traits: Any,
    ) -> None:
        """The genes that are `needed` are always held, and those `shown` by name if they fit."""
        self._scene = scene
        self._comparisons = comparisons or Comparisons(scene)
        self._key = f"cs-{uuid.uuid4().hex}"
        self._given: list[int] = []  # the last selection from Python, to which gestures may add
        packed = pack({**scene.sent(), **self._comparisons.sent(), "key": self._key, **data})
        room = max(self._room - len(packed), self._room // 3)
        genes = scene.fitting(needed, [*shown, *self._comparisons.leading_genes()], room)
        self._held = {*scene.own, *scene.listed, *genes}
        # Searching such noisy bytes for repeats would take longer and save less.
        values = pack({"genes": scene.sent_genes(genes)}, zlib.Z_RLE)
        super().__init__(_data=packed, _genes=values, colour=scene.own[0], selection=[], **traits)
        self.set_trait("columns", scene.obs_names(scene.listed))
        self.observe(self._send_supply, "colour")
        self.observe(self._follow_selection, "selection")
        self.observe(self._follow_gestures, "_gestures")
        self.on_msg(self._answer)

    def __repr__(self) -> str:
        return f"{type(self).__name__} of {len(self._scene.names):,} cells"

    @property
    def views(self) -> tuple[str, ...]:
        """The names that `figure`, `table` and `save` take. The first is their default."""
        return tuple(self._all_views())

    @property
    def selected(self) -> pl.DataFrame:
        """The selected rows of the result's table of cells."""
        return self._cells()[np.array(self.selection, np.int64)]

    def figure(self, view: str | None = None) -> "Figure":
        """A view as an Altair chart, in the explorer's present state.

        Parameters
        ----------
        view
            One of `views`; by default the first.

        Returns
        -------
        Figure
            The chart of `cellstory.plot` that matches the view. It does not mark the selection.

        Examples
        --------
        >>> import cellstory as cs
        >>> chart = cs.explore(cs.compare(["T", "T", "B"], ["CD4", "CD8", "B"])).figure("sankey")
        """
        return self._view(view).figure()

    def table(self, view: str | None = None) -> pl.DataFrame:
        """The numbers behind a view, for all cells, drawn or not.

        Parameters
        ----------
        view
            One of `views`; by default the first.

        Returns
        -------
        polars.DataFrame
            The result's own table for that view. A view of cells has a row for each, with `x`,
            `y` and the present colour. "genes" has the ten markers of the selection that are on
            the screen: gene, score, log_fold_change, share_in, share_out.

        Examples
        --------
        >>> import cellstory as cs
        >>> cs.explore(cs.compare(["T", "T", "B"], ["CD4", "CD4", "B"])).table("sankey").rows()
        [('T', 'CD4', 2), ('B', 'B', 1)]
        """
        return self._view(view).table()

    def save(self, path: PathLike, view: str | None = None) -> None:
        """Write a view's chart or its table. It needs no browser.

        Parameters
        ----------
        path
            Ends in .svg, .png or .pdf for `figure(view)`, or in .csv for `table(view)`.
        view
            One of `views`; by default the first.

        Examples
        --------
        >>> import cellstory as cs, tempfile
        >>> explorer = cs.explore(cs.compare(["T", "T", "B"], ["CD4", "CD8", "B"]))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     explorer.save(f"{folder}/flows.csv", view="sankey")
        """
        if Path(path).suffix.lower() == ".csv":
            write_table(self.table(view), path)
        else:
            self.figure(view).save(path)

    def _cells(self) -> pl.DataFrame:
        raise NotImplementedError

    def _views(self) -> dict[str, View]:
        raise NotImplementedError

    def _needs(self) -> tuple[list[str], dict[str, Any]]:
        """The genes that the present state shows, and what else the browser needs for it."""
        return [], {}

    def _still(self) -> "Figure":
        return self.figure()

    def _colouring(self) -> Any:
        """The colour as the charts take it, to which a column's altered name means nothing."""
        column = self._scene.columns.get(self.colour)
        return self.colour if column is None or column.name == self.colour else column

    def _with_colour(self, cells: pl.DataFrame) -> pl.DataFrame:
        """A table of all cells, with the values that colour them."""
        known = self.colour in cells.columns
        return cells if known else cells.with_columns(self._scene.values(self.colour))

    def _all_views(self) -> dict[str, View]:
        if (source := self._scene.source) is None:
            return self._views()

        def chart() -> "Figure":
            from cellstory.views.charts.dots import selection_genes

            ranked = self._ranked()
            return selection_genes(ranked.markers, ranked.against, shares_title(source))

        return self._views() | {"genes": View(chart, lambda: self._ranked().markers)}

    def _view(self, name: str | None) -> View:
        views = self._all_views()
        if name is not None and name not in views:
            raise InputError(f"There is no view {name!r}. They are {preview(views, 9)}.")
        return views[name or next(iter(views))]

    def _ranked(self) -> Ranked:
        if not self.selection:
            raise InputError("No cell is selected. Select some in the widget, or set .selection.")
        return self._comparisons.of(self.selection)

    def _send_markers(self) -> None:
        if self.selection and self._scene.source is not None:
            fields = map(self._scene.groups, self._comparisons.contexts)
            about = [checksum(self.selection), *(field.key or field.name for field in fields)]
            self._markers = self._ranked().sent() | {"about": about}

    def _send_supply(self, _: Any = None) -> None:
        scene = self._scene
        genes, more = self._needs()
        lacking = [name for name in dict.fromkeys([self.colour, *genes]) if name not in self._held]
        columns = [name for name in lacking if name in scene.columns and name not in genes]
        fields = [scene.field(name).sent(scene.rows) for name in columns]
        values = scene.sent_genes([name for name in lacking if name not in columns])
        self.set_trait("columns", scene.obs_names([*scene.listed, *columns]))
        self._supply = pack({"fields": fields, "genes": values, **more})

    def _answer(self, _: Any, request: Mapping[str, Any], buffers: Any) -> None:
        """What only a live kernel tells. No notebook keeps these messages."""
        if request["ask"] == "columns":
            self.send({**request, "columns": list(self._scene.columns)})
        else:
            table = self.selected if request["view"] == "selection" else self.table(request["view"])
            self.send(request, [csv_text(table).encode()])

    @traitlets.validate("colour")
    def _valid_colour(self, proposal: Any) -> str:
        return self._scene.colour(proposal.value)

    @traitlets.validate("selection")
    def _valid_selection(self, proposal: Any) -> list[int]:
        if "_gestures" not in self._property_lock:
            return positions(proposal.value, self._cells())
        # The browser knows the drawn cells only.
        chosen = self._scene.picked({"rows": self._given if self._gestures["kept"] else []})
        for gesture in self._gestures["list"]:
            chosen |= self._scene.picked(gesture)
        return np.flatnonzero(chosen).tolist()

    def _follow_gestures(self, _: Any) -> None:
        if "_gestures" in self._property_lock:
            self.selection = []  # the validator replays them, also where the drawn cells stayed

    def _follow_selection(self, _: Any) -> None:
        if "_gestures" not in self._property_lock:
            self._given, self._gestures = self.selection, {}
        self._send_markers()

    def _ipython_display_(self) -> None:
        data, metadata = super()._repr_mimebundle_() or ({}, {})
        display(data, metadata=metadata, raw=True)
        # After the widget, which need not wait for the charts' libraries.
        from cellstory.views.charts.figure import picture_output

        data, metadata = picture_output(self._still(), html=_STAND_IN.replace("KEY", self._key))
        display(data, metadata=metadata, raw=True)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """The widget and a picture of it in one output, for programs other than IPython."""
        from cellstory.views.charts.figure import picture_output

        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        picture, size = picture_output(self._still())
        return data | picture, metadata | size
