"""Redrawing in JupyterLab, beside Altair's JupyterChart: `python -m benchmarks.browser [SIZE ...]`.

A time runs to the end of the first frame that shows the new reference or k. The explorer's starts
at the click, and covers all of its views. Altair's covers the matrix alone, and is given twice:
from the arrival of the new chart in the browser, and from the request to Python.
"""

import shutil
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.browser_lab import PATIENCE, jupyterlab, python, run_all

# Per size: its description, and how many of Altair's redraws are timed.
SIZES = {
    "paper": ("1,529 cells, 7,645 points", 8),
    "large": ("50,000 simulated cells, 250,000 points", 3),
    "huge": ("500,004 simulated cells, 12 time points, sampled", 0),
}
_CHANGES = 20

_PAINTED = """() => new Promise((done) => requestAnimationFrame(() => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => done(performance.now());
    port2.postMessage(0);
}))"""

_CLICK = f"""async (radio) => {{
    const figure = document.querySelector("[data-view=matrix] .cs-figure");
    const before = figure.innerHTML;
    const start = performance.now();
    radio.click();
    const end = await ({_PAINTED})();
    if (figure.innerHTML === before) throw new Error("the matrix was not redrawn");
    return end - start;
}}"""

_REPLACE = f"""async (code) => {{
    const {{ kernel }} = window.jupyterapp.shell.currentWidget.sessionContext.session;
    const canvas = () => document.querySelector(".vega-embed canvas");
    const before = canvas();
    const start = performance.now();
    let arrival;
    kernel.requestExecute({{ code }}).onIOPub = ({{ content }}) => {{
        if (content.data?.state?.spec) arrival = performance.now();
    }};
    while (!canvas() || canvas() === before || canvas().height < 300) {{
        await new Promise((resume) => setTimeout(resume, 2));
    }}
    const end = await ({_PAINTED})();
    return [end - arrival, end - start];
}}"""


def _ours(page: Page) -> float:
    page.locator("[data-view=matrix] canvas").wait_for(timeout=PATIENCE)
    page.locator(".cellstory").evaluate("(root) => root.scrollIntoView()")
    times = []
    for change in range(_CHANGES):
        control = page.get_by_role("radiogroup", name=("k", "Reference")[change % 2], exact=True)
        options = control.locator("input:enabled:not(:checked)")
        times.append(options.nth(change // 2 % options.count()).evaluate(_CLICK))
        python(page)
        page.wait_for_timeout(300)
    return median(times)


def _altair(page: Page, changes: int) -> tuple[float, float]:
    page.locator(".vega-embed canvas").wait_for(timeout=PATIENCE)
    page.locator(".vega-embed").evaluate("(root) => root.scrollIntoView()")
    times = []
    for change in range(changes):
        page.wait_for_timeout(1000)
        code = f"chart.chart = cases.matrix(found, found.times[{change % 5}], {3 + change % 4})"
        times.append(page.evaluate(_REPLACE, code))
    in_browser, in_all = zip(*times, strict=True)
    return median(in_browser), median(in_all)


def _row(browser: Browser, size: str) -> str:
    description, changes = SIZES[size]
    cells = [
        f"import sys, time; sys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
        "import cellstory as cs; from benchmarks import browser_cases as cases\n"
        f"found = cases.discovery({size!r})",
        "start = time.perf_counter(); display(cs.explore(found))\n"
        "opening = time.perf_counter() - start",
        *(["chart = cases.jupyter_chart(found); chart"] if changes else []),
    ]
    with TemporaryDirectory() as folder, jupyterlab(Path(folder), cells) as address:
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        run_all(page, address)
        ours = _ours(page)
        row = [description, f"{python(page, 'opening'):.1f} s", f"{ours:.0f} ms"]
        peer = _altair(page, changes) if changes else ()
        page.close()
    row += [f"{time:,.0f} ms ({time / ours:.0f}x)" for time in peer] or ["", ""]
    return f"| {' | '.join(row)} |"


def main(sizes: list[str]) -> None:
    print("| Size | Opening | Redraw | Altair, in the browser | Altair, with Python |")
    print("|---|---|---|---|---|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for size in sizes:
            print(_row(browser, size), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SIZES))
