"""An executed notebook as one HTML page that needs no kernel and no network."""

import base64
import copy
import gzip
import json
import platform
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from html import escape, unescape
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from nbconvert import HTMLExporter
from nbconvert.filters.widgetsdatatypefilter import WIDGET_STATE_MIMETYPE, WIDGET_VIEW_MIMETYPE
from nbformat import NotebookNode, v4

from cellstory.report import library
from cellstory.report.recognition import POLICY
from cellstory.views import STATIC
from cellstory.views.marks import CONCLUSION, DARK

_LIBRARIES = (
    *("cellstory", "anndata", "scanpy", "numpy", "scipy", "scikit-learn", "numba", "polars"),
    *("keras", "jax", "altair", "anywidget", "papermill"),
)
_NOTEBOOK_LINK = re.compile(r'<a href="([^":#]+)\.ipynb(#[^"]*)?"[^>]*>(.*?)</a>', re.DOTALL)


def to_html(notebook: NotebookNode, exists: Callable[[str], bool] = lambda page: False) -> str:
    """The report of an executed notebook.

    It opens with the title and the conclusion, leaves out the code, and ends with what the file
    holds, the parameters and the versions. anywidget views stay interactive on the data that they
    were sent. A link to a notebook leads to its page if that `exists`, and is otherwise plain text.
    """

    def relinked(link: re.Match[str]) -> str:
        name, place, text = link.groups("")
        found = exists(unquote(unescape(f"{name}.html")))
        return f'<a href="{name}.html{place}">{text}</a>' if found else text

    notebook = copy.deepcopy(notebook)
    shown = _place_widgets(notebook)
    held = [one["state"]["columns"] for one in shown.values() if "columns" in one["state"]]
    _lift_conclusions(notebook)
    given = notebook.metadata.get("papermill", {}).get("parameters", {})
    versions = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return _render(
        notebook,
        relink=lambda html: _NOTEBOOK_LINK.sub(relinked, html),
        widgets=_packed(shown),
        script=(STATIC / "report.js").read_text(encoding="utf-8"),
        columns=list(dict.fromkeys(name for names in held for name in names)) if held else None,
        parameters=library.defaults(notebook) | given,
        versions=versions | {"Python": platform.python_version()},
    )


def index_html(entries: Mapping[str, Mapping[str, str]]) -> str:
    """A page that lists reports by name. Each has a `title`, a `text`, and an `href` if it ran."""
    heading = v4.new_notebook(cells=[v4.new_markdown_cell("# Reports")])
    return _render(heading, relink=str, entries=entries)


def compile_template() -> None:
    """Do ahead what the first page would wait for."""
    index_html({})


@cache
def _exporter() -> HTMLExporter:
    return HTMLExporter(
        template_name="page",
        extra_template_basedirs=[str(Path(__file__).parent)],
        exclude_input=True,
        exclude_anchor_links=True,
    )


def _render(notebook: NotebookNode, **page: Any) -> str:
    page |= {"title": library.title(notebook), "policy": POLICY, "dark": DARK}
    return _exporter().from_notebook_node(notebook, {"page": page})[0]


def _lift_conclusions(notebook: NotebookNode) -> None:
    lifted = []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            lifted += [output for output in cell.outputs if CONCLUSION in output.get("data", ())]
            cell.outputs = [out for out in cell.outputs if CONCLUSION not in out.get("data", ())]
    opening = notebook.cells[0] if notebook.cells else None
    cells = [v4.new_code_cell(outputs=lifted)]
    if opening and opening.cell_type == "markdown" and opening.source.startswith("# "):
        heading, _, opening.source = opening.source.partition("\n")
        cells.insert(0, v4.new_markdown_cell(heading))
    notebook.cells[:0] = cells


def _place_widgets(notebook: NotebookNode) -> dict[str, Any]:
    """Turn widget outputs into places for the page's script to fill, and return their state."""
    models = notebook.metadata.pop("widgets", {}).get(WIDGET_STATE_MIMETYPE, {}).get("state", {})
    shown: dict[str, Any] = {}
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if view := output.get("data", {}).get(WIDGET_VIEW_MIMETYPE):
                keys = list(_anywidgets(view["model_id"], models))
                shown |= {key: models[key] for key in keys}
                # The picture stands in where scripts do not run, as in a mail preview.
                picture = output.data.get("image/png")
                still = f'<img alt="" src="data:image/png;base64,{picture}">' if picture else ""
                places = (f'<div data-widget="{escape(key)}">{still}</div>' for key in keys)
                output.data = NotebookNode({"text/html": "".join(places)})
    return shown


def _packed(shown: Mapping[str, Any]) -> str:
    """Gzipped JSON in base64, which is smaller and cannot end a script element."""
    packed = gzip.compress(json.dumps(shown).encode(), compresslevel=6, mtime=0)
    return base64.b64encode(packed).decode() if shown else ""


def _anywidgets(key: str, models: Mapping[str, Any]) -> Iterator[str]:
    """The anywidgets in a widget or box. Sliders and progress bars need a kernel."""
    state = models.get(key, {}).get("state", {})
    if "_esm" in state:
        yield key
    for child in state.get("children", ()):
        yield from _anywidgets(child.removeprefix("IPY_MODEL_"), models)
