import json
import sys
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from cellstory import InputError, report
from cellstory.report.kernel import started
from cellstory.views.marks import CHART

AWKWARD = '</script><b id=bold>{name}</b> *a* $x$ "q" \\n é\n!ls %time'

COUNTER = """
import anywidget, ipywidgets, traitlets

class Counter(anywidget.AnyWidget):
    _esm = '''export default { render({ model, el }) {
        const button = el.appendChild(document.createElement("button"));
        const draw = () => { button.textContent =
            `${model.get("nested").parts[1].getUint8(model.get("at"))} ${model.get("name")}`; };
        button.onclick = () => { model.set("at", model.get("at") + 1); model.save_changes(); };
        model.on("change:at", draw);
        draw();
    } };'''
    _css = "button { color: rgb(1, 2, 3); }"
    nested = traitlets.Dict().tag(sync=True)
    at = traitlets.Int(0).tag(sync=True)
    name = traitlets.Unicode().tag(sync=True)

ipywidgets.VBox([ipywidgets.IntSlider(), Counter(nested={"parts": [0, bytes([7, 9])]}, name=name)])
"""
TEXT = """
import sys
import numpy as np
import polars as pl
import cellstory as cs

secret_code = 1
print(name)
print("a warning", file=sys.stderr, flush=True)
from cellstory._utils import progress
progress.PATIENCE = 0
for _ in progress.progress(range(2), what="Outer"):
    list(progress.progress(range(2), what="Inner"))
cs.show.say(name)
cs.show.notes([name], [name])
cs.show.table(pl.DataFrame({name: [name] * 3}), name, rows=2)
cs.show.record(name=name, sizes=np.array(sizes), python=sys.executable, gap=float("nan"))
cs.show.conclusion("So it is.", name)
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory, notebook):
    """A report under awkward names, by a user whose "python3" kernel is another program."""
    folder = tmp_path_factory.mktemp("report") / "{braces} and spaces"
    source = notebook(folder / "{a}.ipynb", "name = ''\nsizes = []\nkept = 0.25", COUNTER, TEXT)
    kernel = folder / "kernels" / "python3" / "kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text(json.dumps({"argv": ["false"], "display_name": "", "language": "python"}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(folder))
        return report.write(source, folder / "{b}.html", {"name": AWKWARD, "sizes": (1, 2)})


def test_parameters_arrive_unchanged_in_this_interpreter(written):
    assert written.results == {
        "name": AWKWARD,
        "sizes": [1, 2],
        "python": sys.executable,
        "gap": None,
    }
    assert written.conclusion == f"So it is.\n\n{AWKWARD}"


def test_the_executed_notebook_stands_beside_the_page(written):
    executed = nbformat.read(written.page.with_name("{b}.ipynb"), as_version=4)
    nbformat.validate(executed)
    assert report.results(executed) == written.results
    outputs = executed.cells[-1].outputs
    assert [one.text for one in outputs if one.get("name") == "stderr"] == ["a warning\n"]
    assert "Outer" not in str(outputs)


def test_the_page_works_from_disk_and_keeps_text_as_text(written, chromium):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(written.page.as_uri())

        button = page.locator("[data-ready] button")
        assert button.text_content() == f"7 {AWKWARD}"
        button.click()
        assert button.text_content() == f"9 {AWKWARD}"
        expect(button).to_have_css("color", "rgb(1, 2, 3)")

        assert page.locator("#bold, main em").count() == 0
        assert page.locator("li").all_text_contents() == [AWKWARD]
        assert page.locator("footer td").all_text_contents()[:3] == [AWKWARD, "[1, 2]", "0.25"]
        text = page.inner_text("main")

    order = ["A question", "So it is.", "Why we ask.", "first 2 of 3", "Parameters", "Versions"]
    assert sorted(order, key=text.index) == order
    assert "secret_code" not in written.page.read_text(encoding="utf-8")
    assert "a warning" not in text
    assert not errors
    assert {url.split(":")[0] for url in requests} <= {"file", "blob", "data"}


def test_a_refusal_in_the_notebook_comes_out_whole_and_spares_the_earlier_report(
    notebook, tmp_path
):
    code = "import cellstory\nraise cellstory.InputError('No such column.\\nTry another.')"
    source = notebook(tmp_path / "source.ipynb", "", code)
    (tmp_path / "out.html").write_text("earlier")
    with pytest.raises(InputError, match=r"^No such column\.\nTry another\.$"):
        report.write(source, tmp_path / "out.html")
    assert (tmp_path / "out.html").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"source.ipynb", "out.html"}


def test_a_chart_that_fails_while_the_next_cell_runs_is_refused(notebook, tmp_path):
    chart = "{'spec': '{\"mark\": \"cloud\"}', 'html': '', 'dark': {}}"
    code = f"display({{{CHART!r}: {chart}}}, raw=True)"
    source = notebook(tmp_path / "source.ipynb", "", code, "import time\ntime.sleep(0.3)")
    with pytest.raises(InputError, match="A chart cannot be drawn"):
        report.execute(source)


def test_other_users_cannot_listen_to_the_kernel():
    with started() as kernel:
        folder = Path(kernel.ip).parent
        assert (kernel.transport, folder.stat().st_mode & 0o077) == ("ipc", 0)
    assert not folder.exists()


def test_a_kernel_that_dies_is_reported(notebook, tmp_path):
    source = notebook(tmp_path / "source.ipynb", "", "import os\nos._exit(1)")
    with pytest.raises(report.NotebookError, match="died"):
        report.execute(source)


@pytest.mark.parametrize(
    ("out", "parameters", "message"),
    [
        ("source.html", {}, "would overwrite the input"),
        ("mine.html", {}, "mine.ipynb, which no report wrote"),
        ("table.html", {"data": ["table.html"]}, "would overwrite the input"),
        ("out.pdf", {}, "must end in .html"),
        ("out.html", {"dta": 1}, "no parameter 'dta'. It has: data"),
    ],
)
def test_refusals_come_before_a_kernel(notebook, tmp_path, monkeypatch, out, parameters, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("papermill.execute_notebook")
    notebook(tmp_path / "mine.ipynb", "")
    (tmp_path / "table.html").write_text("cells")
    with pytest.raises(InputError, match=message):
        report.write(notebook(tmp_path / "source.ipynb", "data = None"), out, parameters)
