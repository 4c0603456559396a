"""The two reports that the commands write, as their readers get them."""

import base64
import gzip
import io
import json
import shutil
import zlib

import nbformat
import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from playwright.sync_api import sync_playwright

import cellstory as cs
from cellstory import report
from cellstory.cli import main
from cellstory.report.outputs import conclusion
from tests.conftest import _missing
from tests.report import firefox

DEMOS = (("demo_lineages.html", 2), ("demo_cell_types.html", 1))
TYPE_A_GENE = """
    const until = async (done) => {
        for (let n = 0; n < 600 && !done(); n++) await new Promise((go) => setTimeout(go, 100));
        return done();
    };
    await until(() => !document.querySelector("[data-widget]:not([data-ready])"));
    const first = document.querySelector("[data-widget]");
    first.scrollIntoView();
    const drawn = () => [...first.querySelectorAll("canvas")].map((one) => one.toDataURL()).join();
    const [box, before] = [first.querySelector("input[list]"), drawn()];
    box.value = GENE;
    box.dispatchEvent(new Event("change", { bubbles: true }));
    const changed = await until(() => drawn() !== before);
    return [document.querySelectorAll("[data-ready]").length, first.model.get("colour"), changed];
"""


def command(*words):
    with pytest.raises(SystemExit) as end:
        main([str(word) for word in words])
    assert end.value.code == 0


def executed(page):
    return nbformat.read(page.with_suffix(".ipynb"), as_version=4)


def everything(page):
    """All that a page and its notebook hold, with whatever is compressed unpacked."""
    packed = BeautifulSoup(page.read_bytes(), "html.parser").select_one("#widget-state").text
    saved = executed(page).metadata.widgets["application/vnd.jupyter.widget-state+json"]["state"]
    parts = [page.read_bytes(), page.with_suffix(".ipynb").read_bytes()]
    parts.append(gzip.decompress(base64.b64decode(packed)))
    for model in [*json.loads(parts[-1]).values(), *saved.values()]:
        for buffer in model.get("buffers", ()):
            if buffer["path"][0] != "selection":
                parts.append(zlib.decompress(base64.b64decode(buffer["data"])))
    return b"".join(parts)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    command("demo", "--out", folder)
    return folder


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_the_demo_gives_one_short_answer_with_genes(demo):
    assert {path.name for path in demo.iterdir()} == {
        f"demo_{name}{ending}"
        for name in ("lineages", "cell_types")
        for ending in (".html", ".ipynb", "_cells.csv")
    }
    assert report.results(executed(demo / "demo_cell_types.html"))["concordance"] > 0.6
    cells = cs.datasets.mouse_embryo_qpcr()
    told = conclusion(executed(demo / "demo_lineages.html"))
    assert len(told.split()) <= 120
    assert all(words in told for words in ("epiblast (", "primitive endoderm (", "resamples"))
    assert sum(gene in told for gene in cells.var_names) >= 6

    table = pl.read_csv(demo / "demo_lineages_cells.csv")
    assert table.columns == ["cell", "time", "lineage", "state", "story"]
    assert table["cell"].to_list() == cells.obs_names.tolist()
    last = table.filter(time=64)
    assert (last["lineage"] == last["story"]).mean() > 0.9


@pytest.mark.parametrize(("name", "widgets"), DEMOS)
def test_a_page_fits_a_phone_and_is_dark_on_a_dark_screen_but_not_in_print(
    demo, browser, name, widgets
):
    page = browser.new_page(
        offline=True, color_scheme="dark", viewport={"width": 390, "height": 800}
    )
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.goto((demo / name).as_uri())
    page.locator("[data-ready]").nth(widgets - 1).wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    opening = page.locator("main :is(.conclusion, figure, h2, [data-widget])")
    kinds = opening.evaluate_all("all => all.map((one) => one.className || one.tagName)")
    assert list(dict.fromkeys(kinds))[:3] == ["conclusion", "FIGURE", "H2"]

    def brightness():
        shown = page.locator("figure img:visible")
        sources = shown.evaluate_all("all => all.map((one) => one.src.split(',')[1])")
        assert len(sources) == page.locator("figure").count()
        pictures = (Image.open(io.BytesIO(base64.b64decode(source))) for source in sources)
        return [np.median(picture.convert("L")) for picture in pictures]

    assert max(brightness()) < 60
    page.emulate_media(media="print")
    assert min(brightness()) > 200
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(28, 33, 39)"
    assert not errors


def test_the_pages_work_in_firefox(demo, tmp_path):
    program = (
        shutil.which("firefox-esr") or shutil.which("firefox") or _missing("no firefox on PATH")
    )
    with firefox.tab(program, tmp_path) as tab:
        for (name, widgets), gene in zip(DEMOS, ("Gata4", "CD3D"), strict=True):
            tab.open(demo / name)
            assert tab.evaluate(TYPE_A_GENE.replace("GENE", repr(gene))) == [widgets, gene, True]
        assert not tab.errors


def test_a_report_holds_only_columns_that_were_used_or_named_and_says_which(tmp_path):
    cells = cs.datasets.mouse_embryo_qpcr()
    cells.obs["patient_id"] = [f"SECRET-{n % 7}" for n in range(cells.n_obs)]
    cells.obs["plate"] = [f"PLATE-{n % 3}" for n in range(cells.n_obs)]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    (tmp_path / "markers.csv").write_text(
        "TE,Cdx2,Krt8,Absent\nEPI,Nanog,Fgf4\nPE,Gata4,Pdgfra\nT cell,Cd3e\n"
    )
    page = tmp_path / "r.html"
    command(
        *("report", tmp_path / "cells.h5ad", "--time", "stage", "--sample", "embryo"),
        *("--columns", "plate", "--markers", tmp_path / "markers.csv", "--add-genes", "Actb"),
        *("--recipe", "paper", "--gamma", "median", "--out", page),
        *("--k", "2=1,4=1,8=1,16=1,32=1,64=3"),
    )
    held = everything(page) + (tmp_path / "r_cells.csv").read_bytes()
    assert b"PLATE-2" in held
    assert b"The data has no marker of T cell." in held
    assert b"SECRET" not in held
    assert b"patient_id" not in held
    listed = BeautifulSoup(page.read_bytes(), "html.parser").select("#contents code")
    assert {name.text for name in listed} == {"stage", "embryo", "plate"}

    # With the paper's recipe the story leads.
    told = conclusion(executed(page))
    assert told.startswith("The clusters of stage")
    assert all(f"{name} (" in told for name in ("TE", "EPI", "PE"))
    table = pl.read_csv(tmp_path / "r_cells.csv")
    assert table["lineage"].equals(table["story"])


def test_a_condition_is_compared_in_the_lineage_report(tmp_path):
    cells = cs.datasets.simulate(leaves=2, times=2, cells=400, genes=100, samples=6, separation=2)
    cells.obs["group"] = np.where(cells.obs["sample"].str[-1].astype(int) > 3, "mutant", "wild")
    cells.obs["sample"] = "SECRET-" + cells.obs["sample"].astype(str)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    page = tmp_path / "r.html"
    command(
        *("report", tmp_path / "cells.h5ad", "--k", 2, "--out", page),
        *("--condition", "group", "--control", "wild"),
    )
    effect = cs.differential(cs.trace(cells, time="time"), "group", "sample", "wild")
    written = pl.read_csv(tmp_path / "r_abundance.csv")
    assert written["p"].to_list() == pytest.approx(effect.abundance["p"].to_list())
    text = BeautifulSoup(page.read_bytes(), "html.parser").main.text
    assert effect.narrative.replace("'sample'", "'sample number'") in text
    # The column of samples was found, not named.
    assert b"SECRET" not in everything(page) + (tmp_path / "r_abundance.csv").read_bytes()
    assert "PyDESeq2" in text.partition("Methods")[2]
