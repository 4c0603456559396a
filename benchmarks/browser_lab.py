"""A private JupyterLab on this machine, driven from Playwright. The widget tests use it too."""

import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from nbformat import v4
from playwright.sync_api import Page

PATIENCE = 300_000  # milliseconds

_NOTEBOOK = "window.jupyterapp?.shell.currentWidget"
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Cells outside the window would otherwise not be in the page.
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@contextmanager
def jupyterlab(folder: Path, cells: Sequence[str]) -> Iterator[str]:
    """Serve a notebook of these cells, with settings of its own, and yield its address."""
    notebook = v4.new_notebook(cells=[v4.new_code_cell(cell) for cell in cells])
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "widgets.ipynb")
    for name, values in _SETTINGS.items():
        path = folder / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = {
        f"JUPYTER_{name.upper()}_DIR": str(folder / name) for name in ("config", "data", "runtime")
    }
    token = secrets.token_hex()
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *("--port=0", f"--ServerApp.root_dir={folder}"),
        *("--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"),
        "--LanguageServerManager.autodetect=False",
    ]
    log = folder / "server.log"
    with log.open("w") as written:
        environment = os.environ | places | {"JUPYTER_TOKEN": token}
        server = subprocess.Popen(command, env=environment, stdout=written, stderr=written)
    try:
        # The server writes this page once it has written down its address.
        while not list(folder.glob("runtime/jpserver-*-open.html")):
            if server.poll() is not None:
                raise RuntimeError(f"JupyterLab ended with {server.returncode}:\n{log.read_text()}")
            time.sleep(0.1)
        address = json.loads(next(folder.glob("runtime/jpserver-*.json")).read_text())["url"]
        yield f"{address}lab/tree/widgets.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


def run_all(page: Page, address: str) -> None:
    """Open the notebook and run its cells."""
    page.goto(address, timeout=PATIENCE)
    idle = f"() => {_NOTEBOOK}?.sessionContext?.session?.kernel?.status === 'idle'"
    page.wait_for_function(idle, timeout=PATIENCE, polling=100)
    page.evaluate("() => window.jupyterapp.commands.execute('notebook:run-all-cells')")
    if failures := page.locator("[data-mime-type$=stderr]", has_text="Traceback").all_inner_texts():
        raise RuntimeError(failures[0])


def python(page: Page, expression: str = "None", after: str = "") -> Any:
    """The value of an expression in the notebook's kernel, after running some statements."""
    reply = page.evaluate(
        f"""async (request) => {{
            const {{ kernel }} = {_NOTEBOOK}.sessionContext.session;
            return (await kernel.requestExecute(request).done).content;
        }}""",
        {
            "code": after,
            "user_expressions": {"value": f"__import__('IPython').display.JSON([{expression}])"},
        },
    )
    answer = reply.get("user_expressions", {}).get("value", reply)
    if answer["status"] != "ok":
        raise RuntimeError(f"{answer['ename']}: {answer['evalue']}")
    return answer["data"]["application/json"][0]
