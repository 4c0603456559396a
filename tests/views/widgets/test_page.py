"""The widgets in an exported report: from file://, with no kernel."""

import csv
import io
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import numpy as np
import polars as pl
import pytest
from nbformat import v4
from PIL import Image
from playwright.sync_api import expect

import cellstory as cs
from cellstory import report
from cellstory.lineage.common.lettering import matched_colours
from tests.views.widgets.driving import (
    choose,
    click_flow,
    gene_names,
    lasso,
    mark,
    panels,
    pixels,
    saved,
    selection,
    showing,
    view,
    vivid,
)
from tests.views.widgets.examples import FORMULA, MARKUP, NEW_TYPE

KINDS = ("story", "tree", "calls", "change")


@pytest.fixture(scope="module")
def opened(watched, model_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    cells = [
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[3])!r})\n"
        "import cellstory as cs; from tests.views.widgets import examples\n"
        "cells = examples.course()\n"
        f"calls = [cs.load(path).predict(cells) for path in {model_files}]",
        "cs.explore(examples.discovery(cells), models=calls)",
        "cs.explore(cs.trace(cells, time='time'))",
        "cs.explore(calls[0], truth='kind', method='pca', columns=['score', 'sample'])",
        "cs.explore(cs.compare(*calls), method='pca')",
    ]
    nbformat.write(v4.new_notebook(cells=list(map(v4.new_code_cell, cells))), folder / "w.ipynb")
    path = folder / "w.html"
    path.write_text(report.to_html(report.execute(folder / "w.ipynb")), encoding="utf-8")
    return *watched(), path.as_uri()


@pytest.fixture
def widgets(opened):
    page, problems, address = opened
    page.set_viewport_size({"width": 1400, "height": 1000})
    page.emulate_media(color_scheme="light")
    page.goto(address)
    expect(
        page.locator(".cellstory .cs-stage").filter(has=page.locator("canvas:visible"))
    ).to_have_count(6)
    yield dict(zip(KINDS, page.locator(".cellstory").all(), strict=True))
    assert problems == []


def rows_of(data):
    return list(csv.reader(io.StringIO(data.decode())))


def test_every_view_follows_the_candidate(widgets, found):
    widget, time = widgets["story"], found.course.time
    choose(widget, "k", 2)
    names = ("matrix", "ars", "counts", "heatmap", "projection", "sankey")
    before = {name: pixels(widget, name) for name in names}
    mark(widget, "ars", f"Reference {time.phrase(1)}, k = 4").click()
    story = found.story(found.times[1], 4)
    assert [name for name in names if np.array_equal(before[name], pixels(widget, name))] == []
    expect(view(widget, "narrative")).to_contain_text(story.summary)
    expect(view(widget, "audit")).to_contain_text(story.audit.summary[:60])
    counts = [int(row[2]) for row in rows_of(saved(widget, "counts", "CSV"))[1:]]
    assert counts == story.counts["cells"].to_list()
    for index in (3, 1):
        view(widget, "heatmap").get_by_label("Time point").select_option(index=index + 1)
        assert (
            gene_names(widget, "heatmap")
            == story.contrast(found.times[index], 30)["gene"].to_list()
        )


def test_each_panel_shows_its_own_lineages_where_they_lie(widgets, found):
    widget = widgets["story"]
    choose(widget, "k", 3)
    image, boxes = pixels(widget, "matrix"), panels(widget, "matrix")
    assert len(boxes) == 16
    for row, column in ((3, 3), (3, 0), (2, 3)):
        story = found.story(found.times[row], 3)
        x, y, width, height = map(int, boxes[4 * row + column])
        panel = image[y + 3 : y + height - 3, x + 3 : x + width - 3]
        cells = (
            found.embedding().with_columns(lineage=story.labels).filter(time=found.times[column])
        )
        unit = (pl.col("x", "y") - pl.col("x", "y").min()) / (
            pl.col("x", "y").max() - pl.col("x", "y").min()
        )
        marked = found.story(found.best.reference, 3)
        for lineage, colour in matched_colours(story, marked).items():
            own = cells.with_columns(unit).filter(lineage=lineage)
            down, across = np.nonzero(showing(panel, colour))
            if own.is_empty():
                assert not len(across)
            elif len(own) > 20:
                assert across.mean() / panel.shape[1] == pytest.approx(own["x"].mean(), abs=0.08)
                assert 1 - down.mean() / panel.shape[0] == pytest.approx(own["y"].mean(), abs=0.08)


def test_a_lasso_takes_the_cells_inside_and_marks_them_elsewhere(widgets, found):
    widget = widgets["story"]
    names = ("matrix", "counts", "projection", "sankey")
    before = {name: pixels(widget, name) for name in names}
    lasso(widget, "matrix", panel=7, share=0.5)
    x = found.embedding().with_row_index().filter(time=found.times[3])
    x = x.with_columns((pl.col("x") - pl.col("x").min()) / (pl.col("x").max() - pl.col("x").min()))
    surely, maybe = (set(x.filter(pl.col("x") < edge)["index"]) for edge in (0.48, 0.52))
    assert surely
    assert surely <= set(selection(widget)) <= maybe
    assert [name for name in names if np.array_equal(before[name], pixels(widget, name))] == []
    assert vivid(pixels(widget, "matrix")) < vivid(before["matrix"]) / 2
    expect(view(widget, "heatmap")).to_contain_text("selected")
    assert len(gene_names(widget, "genes")) == 10


def test_hover_names_the_cell_that_a_click_selects(widgets, course):
    widget = widgets["calls"]
    _, top, _, height = panels(widget, "embedding")[0]
    above_legend = pixels(widget, "embedding")[: int(top + height)]
    down, across = np.nonzero(showing(above_legend, "#0072b2"))
    stage, point = (
        view(widget, "embedding").locator(".cs-stage"),
        {"x": int(across[0]), "y": int(down[0])},
    )
    stage.hover(position=point)
    named = stage.get_by_role("tooltip").locator("div").first.inner_text()
    stage.click(position=point)
    assert course.obs_names[selection(widget)].tolist() == [named]


def test_a_flow_shows_the_markers_of_the_change(widgets, versions):
    widget, change = widgets["change"], cs.compare(*versions)
    before, after, cells = change.flows.filter(after=NEW_TYPE).row(0)
    click_flow(widget, f"{before} → {after}")
    flow = change.cells.with_row_index().filter(before=before, after=after)
    assert selection(widget) == flow["index"].to_list()
    assert gene_names(widget, "genes") == change.markers(before, after)["gene"].to_list()
    expect(widget).to_contain_text(f"{cells} cells selected")
    expect(view(widget, "sankey").get_by_text("new", exact=True)).to_have_count(1)

    expect(widget.locator(".cs-flow")).to_have_count(len(change.flows))
    widget.get_by_label("Hide unchanged").check()
    moved = change.flows.filter(pl.col("before") != pl.col("after"))
    expect(widget.locator(".cs-flow")).to_have_count(len(moved))


def test_a_state_shows_its_markers_and_cells(widgets, course):
    widget, tree = widgets["tree"], cs.trace(course, time="time")
    state = tree.markers()["state"][-1]
    mark(widget, "tree", state).click()
    rows = tree.cells.with_row_index().filter(state=state)
    assert selection(widget) == rows["index"].to_list()
    assert gene_names(widget, "genes") == tree.markers().filter(state=state)["gene"].to_list()
    expect(view(widget, "genes")).to_contain_text(rows["cell"][0])


def test_the_confusion_matrix_selects_and_shift_adds(widgets, course, versions):
    widget, calls = widgets["calls"], versions[0]
    truth, label, _ = calls.confusion("kind").filter(truth=NEW_TYPE).row(0)
    square = (course.obs["kind"] == truth).to_numpy() & (calls.labels == label).to_numpy()
    mark(widget, "confusion", f"{truth} called {label}").click()
    assert selection(widget) == np.flatnonzero(square).tolist()
    mark(widget, "fractions", MARKUP).click(modifiers=["Shift"])
    assert (
        selection(widget) == np.flatnonzero(square | (calls.labels == MARKUP).to_numpy()).tolist()
    )


def test_colouring_needs_no_kernel(widgets, course):
    widget, seen = widgets["calls"], set()
    for name in ("label", "confidence", "novelty", "score", "sample"):
        widget.get_by_label("Colour by", exact=True).select_option(name)
        seen.add(pixels(widget, "embedding")[:300].tobytes())
    search = widget.get_by_label("Colour by gene")
    for typed in (course.var_names[3], "nonsense"):
        search.fill(typed)
        search.press("Enter")
        seen.add(pixels(widget, "embedding")[:300].tobytes())
    assert len(seen) == 6
    expect(widget).to_contain_text("No gene nonsense")


@pytest.mark.parametrize("kind", KINDS)
def test_every_view_saves_what_it_shows(widgets, kind):
    widget = widgets[kind]
    widget.locator(".cs-figure rect[role=button]").last.dispatch_event("click")
    cards = widget.locator("section:has(.cs-figure)")
    for name in cards.evaluate_all("(all) => all.map((card) => card.dataset.view)"):
        drawing = ElementTree.fromstring(saved(widget, name, "SVG"))
        texts = [text.text for text in drawing.findall(".//{*}text")]
        assert texts == view(widget, name).locator("text").all_text_contents()
        assert len(rows_of(saved(widget, name, "CSV"))) > 1
        picture = Image.open(io.BytesIO(saved(widget, name, "PNG"))).convert("RGB")
        inner = np.asarray(picture.reduce(3))[10:-10, 10:-10]
        screen = pixels(widget, name)[:, : inner.shape[1]]
        # The screenshot of a view that starts between two pixels has one more row on top.
        shifted = (screen[top : top + len(inner) - 1] for top in (0, 1))
        assert min(np.abs(inner[:-1] - rows).mean() for rows in shifted) < 12


def test_labels_stay_text(widgets):
    widget = widgets["calls"]
    mark(widget, "fractions", MARKUP).hover()
    expect(view(widget, "fractions").get_by_role("tooltip")).to_contain_text(MARKUP)
    expect(widget.page.locator(".cellstory img")).to_have_count(0)
    labels = {row[0] for row in rows_of(saved(widget, "fractions", "CSV"))}
    assert {MARKUP, f"'{FORMULA}"} <= labels


def test_the_keyboard_reaches_the_marks(widgets, versions):
    widget = widgets["calls"]
    view(widget, "fractions").get_by_role("button", name="as CSV").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        widget.page.keyboard.press(key)
    assert len(selection(widget)) == versions[0].fractions["cells"][1]
    widget.page.keyboard.press("Escape")
    assert selection(widget) == []


def test_dark_and_narrow(widgets):
    page = widgets["story"].page
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 380")
    for kind, name in zip(KINDS, ("matrix", "tree", "embedding", "sankey"), strict=True):
        image = pixels(widgets[kind], name)
        assert 280 < image.shape[1] < 380
        assert np.median(image) < 60
        assert vivid(image) > 300
