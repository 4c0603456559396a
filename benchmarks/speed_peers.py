"""The peers' side of each job, as in `speed_ours`. It runs in environments without cellstory."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import anndata
import numpy as np
from scipy import sparse

from benchmarks import tasks
from benchmarks.measure import without_compiled_code

Work = Callable[[], object]


def compile_all(path: str) -> Work:
    """Fills the cache of scanpy's compiled code, as `speed_ours` does for cellstory."""
    return paga(path)


def plain_loop(path: str, every: str = "1") -> Work:
    """k-means, then an SVM for all other cells, for each time point and k; or every nth of them."""
    cells = anndata.read_h5ad(path)
    times = cells.obs["time"].to_numpy()
    candidates = [(time, k) for time in np.unique(times) for k in range(2, 11)]

    def work() -> None:
        from sklearn.cluster import KMeans
        from sklearn.svm import SVC

        values = np.log1p(cells.X.toarray() if sparse.issparse(cells.X) else cells.X, dtype=float)
        for time, k in candidates[int(every) // 2 :: int(every)]:
            own = values[times == time]
            labels = KMeans(k, n_init=10, random_state=0).fit_predict(own)
            # The paper's 1e-4 is 0.27 over the median squared distance of its own data.
            distance = np.median(np.square(values[::97, None] - values[::101]).sum(axis=2))
            SVC(gamma=0.27 / distance).fit(own, labels).predict(values[times != time])

    return work


def _scanpy(counts: anndata.AnnData, *, clusters: bool, layout: bool) -> None:
    import scanpy

    from benchmarks.lineage_peers import principal_components

    cells = principal_components(counts)
    scanpy.pp.neighbors(cells)
    if clusters:
        scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2)
        scanpy.tl.paga(cells, "leiden")
    if layout:
        scanpy.tl.umap(cells)


def paga(path: str) -> Work:
    counts = anndata.read_h5ad(path)
    return lambda: _scanpy(counts, clusters=True, layout=False)


def umap(path: str) -> Work:
    counts = anndata.read_h5ad(path)
    return lambda: _scanpy(counts, clusters=False, layout=True)


def whole_process(path: str) -> Work:
    """From starting Python and reading to Leiden, PAGA and UMAP."""
    return lambda: subprocess.run([sys.executable, "-m", __name__, path], check=True)


def uncompiled(path: str) -> Work:
    return without_compiled_code(whole_process(path))


def moscot(path: str) -> Work:
    """Couples neighbouring time points and sums the couplings over the true states."""
    counts = anndata.read_h5ad(path)

    def work() -> None:
        from benchmarks.lineage_peers import MOSCOT_SETTINGS, coupled, principal_components

        problem = coupled(principal_components(counts), MOSCOT_SETTINGS["moscot, unbalanced"])
        for early, late in problem.problems:
            problem.cell_transition(early, late, "lineage", "lineage", key_added=None)

    return work


def _method(name: str) -> Callable:
    from benchmarks.classifier_peers import METHODS

    return _celltypist_voting if name == "celltypist, voting" else METHODS[name]


def _celltypist_voting(reference: anndata.AnnData) -> Callable:
    import celltypist

    from benchmarks.classifier_peers import logged

    model = celltypist.train(logged(reference), "label", n_jobs=-1)
    return lambda query: celltypist.annotate(logged(query), model=model, majority_voting=True)


def predict(path: str, name: str) -> Work:
    model, cells = _method(name)(tasks.cells("pbmc3k")), anndata.read_h5ad(path)
    return lambda: model(cells)


def save_model(name: str) -> Work:
    import cloudpickle

    model = _method(name)(tasks.cells("pbmc3k"))
    return lambda: (tasks.WORK / f"{name}.model").write_bytes(cloudpickle.dumps(model))


def load_and_predict(path: str, name: str) -> Work:
    """The peers keep their models as pickles. This one is what `save_model` has just written."""
    cells = anndata.read_h5ad(path)
    return lambda: pickle.loads((tasks.WORK / f"{name}.model").read_bytes())(cells)


def train_tasks(name: str) -> Work:
    references = [task.reference for task in tasks.tasks() if not task.withheld]
    return lambda: [_method(name)(reference) for reference in references]


def train(path: str, name: str) -> Work:
    cells = anndata.read_h5ad(path)
    return lambda: _method(name)(cells)


def train_in_batches(path: str) -> Work:
    """CellTypist's own advice for large references: mini-batch gradient descent."""
    cells = anndata.read_h5ad(path)
    return lambda: _method("celltypist")(cells, use_SGD=True, mini_batch=True)


def save_celltypist(path: str) -> Work:
    """A model, and the query as the log values that CellTypist's command needs of an .h5ad."""
    import celltypist

    from benchmarks.classifier_peers import logged

    logged(anndata.read_h5ad(path)).write_h5ad(tasks.WORK / "logged.h5ad")
    reference = logged(tasks.cells("pbmc3k"))
    return lambda: celltypist.train(reference, "label").write(tasks.WORK / "celltypist.pkl")


def celltypist_command() -> Work:
    options = ["--indata", "logged.h5ad", "--model", "./celltypist.pkl", "--outdir", "."]
    line = [Path(sys.executable).with_name("celltypist"), *options]
    return lambda: subprocess.run(line, check=True, cwd=tasks.WORK)


def read(path: str) -> Work:
    def work() -> object:
        import scanpy

        return scanpy.read_text(path, "\t").T

    return work


if __name__ == "__main__":
    _scanpy(anndata.read_h5ad(sys.argv[1]), clusters=True, layout=True)
