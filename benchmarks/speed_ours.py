"""cellstory's side of each job. A function sets up, untimed, and returns the work to time."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import anndata
import numpy as np

import cellstory as cs
from benchmarks import tasks
from benchmarks.measure import without_compiled_code

Work = Callable[[], object]

MODEL = tasks.WORK / "blood.cellstory"


def compile_all() -> Work:
    """Fills the cache of compiled code on other data, as a user's first runs do."""

    def work() -> None:
        course, blood = cs.datasets.simulate(), cs.datasets.pbmc()
        cs.explore(cs.trace(course, time="time"))
        rare = blood.obs["cell_type"] == "CD19+ B"
        for recipe in ("default", "paper"):
            cs.discover(course, time="time", recipe=recipe)
            model = cs.train(blood[~rare], "cell_type", recipe=recipe)
            model.expand(blood[rare], "cell_type").predict(blood)

    return work


def discover_paper(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    return lambda: cs.discover(cells, time="time", recipe="paper").best.cells


def discover(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    return lambda: cs.discover(cells, time="time", sample=_sample(cells)).best.cells


def trace(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    return lambda: cs.trace(cells, time="time", sample=_sample(cells)).edges


def fates(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    return lambda: cs.trace(cells, time="time", sample=_sample(cells)).fates


def trace_from_disk(path: str) -> Work:
    return lambda: cs.trace(cs.read(path, backed=True), time="time", sample="sample").edges


def explore_calls(path: str) -> Work:
    """Each call gets calls of its own, since an embedding is kept with its result."""
    cells, model = anndata.read_h5ad(path), cs.load(MODEL)
    calls = [model.predict(cells) for _ in range(4)]
    return lambda: cs.explore(calls.pop())


def differential(path: str) -> Work:
    """The cells are dealt into three samples of each of two conditions."""
    cells = cs.read(path, backed=True)
    samples = np.arange(cells.n_obs) % 6
    cells.obs["sample"], cells.obs["treated"] = samples, samples < 3
    calls = cs.load(MODEL).predict(cells, adapt=False)

    def work() -> object:
        effect = cs.differential(calls, "treated", "sample", False)
        return effect.abundance, effect.pseudobulk

    return work


def read_through(path: str) -> Work:
    cells = anndata.read_h5ad(path, backed="r")
    return lambda: [cells.X[at : at + 5000].nnz for at in range(0, cells.n_obs, 5000)]


def explore(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    found = cs.discover(cells, time="time", sample=_sample(cells))
    return lambda: cs.explore(found)


def save_model() -> Work:
    return lambda: cs.train(tasks.cells("pbmc3k"), label="label").save(MODEL)


def predict(path: str) -> Work:
    cells, model = anndata.read_h5ad(path), cs.load(MODEL)
    return lambda: model.predict(cells).cells


def predict_alone(path: str) -> Work:
    cells, model = anndata.read_h5ad(path), cs.load(MODEL)
    return lambda: model.predict(cells, adapt=False).cells


def load_and_predict(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    return lambda: cs.load(MODEL).predict(cells, adapt=False).cells


def predict_from_disk(path: str) -> Work:
    return lambda: cs.load(MODEL).predict(cs.read(path, backed=True)).cells


def train_tasks() -> Work:
    references = [task.reference for task in tasks.tasks() if not task.withheld]
    return lambda: [cs.train(reference, label="label") for reference in references]


def train(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    return lambda: cs.train(cells, label="label")


def train_and_predict(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    return lambda: cs.train(cells, label="lineage").predict(cells).cells


def train_from_disk(path: str) -> Work:
    return lambda: cs.train(cs.read(path, backed=True), label="label")


def expand(path: str) -> Work:
    """Adds the 7 rarest of 37 types to a model that another process trained."""
    cells = anndata.read_h5ad(path)
    new = cells[_rarest(cells)].copy()
    model = cs.load(tasks.WORK / "thirty.cellstory")
    return lambda: model.expand(new, label="label")


def save_thirty(path: str) -> Work:
    cells = anndata.read_h5ad(path)
    old = cells[~_rarest(cells)].copy()
    return lambda: cs.train(old, label="label").save(tasks.WORK / "thirty.cellstory")


def epoch(path: str, network: str) -> Work:
    from benchmarks import classifier_epoch

    return getattr(classifier_epoch, network)(anndata.read_h5ad(path))


def read(path: str) -> Work:
    return lambda: cs.read(path)


def command(*arguments: str) -> Work:
    line = [Path(sys.executable).with_name("cellstory"), *arguments]
    return lambda: subprocess.run(line, check=True, cwd=tasks.WORK)


def uncompiled(*arguments: str) -> Work:
    return without_compiled_code(command(*arguments))


def _sample(cells: anndata.AnnData) -> str:
    return "sample" if "sample" in cells.obs else "embryo"


def _rarest(cells: anndata.AnnData) -> object:
    return cells.obs["label"].isin(cells.obs["label"].value_counts().index[30:])
