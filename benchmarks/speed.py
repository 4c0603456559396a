"""Each feature beside its peer, in one run: `python -m benchmarks.speed [JOB ...]`."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from benchmarks import tasks
from benchmarks.measure import Measured, measure
from benchmarks.speed_inputs import path

# What was done, ours, and the peer's name and figures where there is one.
Row = tuple[str, Measured, str, Measured | None]

_CANDIDATES = 63  # of the plain loop on the large input
_EVERY = 22  # three of them: k = 4, 8 and 3 of three time points


@cache
def ours(function: str, *arguments: object) -> Measured:
    return measure(sys.executable, f"speed_ours.{function}", *arguments)


@cache
def peer(function: str, *arguments: object) -> Measured:
    python = tasks.MOSCOT if function == "moscot" else tasks.PEERS
    return measure(python, f"speed_peers.{function}", *arguments)


def discover() -> Iterator[Row]:
    small, panel = path("embryo.h5ad"), path("panel-36749.h5ad")
    loop = peer("plain_loop", small)
    yield "`discover`, paper, 1,529 x 490", ours("discover_paper", small), "plain loop", loop
    yield "`discover`, default, 1,529 x 490", ours("discover", small), "plain loop", loop
    part = peer("plain_loop", panel, _EVERY)
    timed = len(range(_EVERY // 2, _CANDIDATES, _EVERY))
    loop = replace(part, first=part.first * _CANDIDATES / timed, again=None)
    name = f"plain loop, {timed} of {_CANDIDATES}"
    yield "`discover`, paper, 36,749 x 500", ours("discover_paper", panel), name, loop
    yield "`discover`, default, 36,749 x 500", ours("discover", panel), name, loop
    course = path("course-36749.h5ad")
    yield (
        "`discover`, default, 36,749 x 4,000",
        ours("discover", course),
        "scanpy",
        peer("paga", course),
    )


def trace() -> Iterator[Row]:
    small, middle = path("embryo.h5ad"), path("course-36749.h5ad")
    yield "`trace`, 36,749 x 4,000", ours("trace", middle), "scanpy", peer("paga", middle)
    yield "`trace` and `fates`, the same", ours("fates", middle), "moscot", peer("moscot", middle)
    yield "`trace`, 1,529 x 490", ours("trace", small), "scanpy", peer("paga", small)


def large_trace() -> Iterator[Row]:
    large = path("course-370000.h5ad")
    yield "`trace`, 370,000 x 4,000", ours("trace", large), "scanpy", peer("paga", large)


def predict() -> Iterator[Row]:
    ours("save_model")
    small, large = path("blood-3000.h5ad"), path("blood-50000.h5ad")
    for name in ("linear", "celltypist"):
        own, theirs = ours("predict_alone", large), peer("predict", large, name)
        yield "`predict`, `adapt=False`, 50,000 cells", own, name, theirs
    for name in ("celltypist, voting", "singler"):
        yield "`predict`, 50,000 cells", ours("predict", large), name, peer("predict", large, name)
    peer("save_model", "linear")
    own, theirs = ours("load_and_predict", large), peer("load_and_predict", large, "linear")
    yield "`load` and `predict`, `adapt=False`", own, "linear", theirs
    peer("save_celltypist", small)
    own = ours("command", "predict", small, "--model", "blood.cellstory", "--out", "calls.csv")
    yield "`cellstory predict`, 3,000 cells", own, "celltypist", peer("celltypist_command")


def train() -> Iterator[Row]:
    name = "celltypist"
    yield "`train`, the six tasks", ours("train_tasks"), name, peer("train_tasks", name)


def large_train() -> Iterator[Row]:
    name, large = "celltypist", path("blood-100000.h5ad")
    yield "`train`, 100,000 cells", ours("train", large), name, peer("train", large, name)
    half = path("blood-50000.h5ad")  # at 100,000 cells, CellTypist fills 24 GB of memory
    in_batches = peer("train_in_batches", half)
    yield "`train`, 50,000 cells", ours("train", half), f"{name}, mini-batches", in_batches


def upgrade() -> Iterator[Row]:
    types, wide = path("types-37000.h5ad"), path("homologous-190000.h5ad")
    ours("save_thirty", types)
    yield "`expand`, 7 types to 30", ours("expand", types), "`train` of 37", ours("train", types)
    own, dense = ours("epoch", wide, "ours"), ours("epoch", wide, "dense")
    yield "one epoch, paper, 190,000 x 16,013", own, "dense Keras", dense


def read() -> Iterator[Row]:
    text = path("counts.tsv.gz")
    yield "`read`, 26,000 x 5,000, gzipped", ours("read", text), "scanpy", peer("read", text)


def scale() -> Iterator[Row]:
    ours("save_model")
    for name in ("blood-100000.h5ad", "blood-1000000.h5ad", "blood-1000000.zarr"):
        yield f"`predict` from {name}", ours("predict_from_disk", path(name)), "", None
    million = path("blood-1000000.h5ad")
    yield "`train` from blood-1000000.h5ad", ours("train_from_disk", million), "", None
    own, reading = ours("differential", million), ours("read_through", million)
    yield "`differential`, abundance and sums, a million cells", own, "reading them", reading
    own = ours("discover", path("course-370000.h5ad"))
    yield "`discover`, default, 370,000 x 4,000", own, "", None
    own = ours("trace_from_disk", path("course-1000000.h5ad"))
    yield "`trace` from course-1000000.h5ad", own, "", None


def growth() -> Iterator[Row]:
    """Beside a tenth of the time points, or of the types; the aim is 1 / 12."""
    long, short = path("times-50.h5ad"), path("times-5.h5ad")
    for job in ("trace", "discover"):
        yield f"`{job}`, 50 time points", ours(job, long), "5 of them", ours(job, short)
    many, few = path("types-100.h5ad"), path("types-10.h5ad")
    own, tenth = ours("train_and_predict", many), ours("train_and_predict", few)
    yield "`train` and `predict`, 100 types", own, "10 of them", tenth


def interfaces() -> Iterator[Row]:
    for size, name in (("1,529", "embryo.h5ad"), ("36,749", "course-36749.h5ad")):
        yield f"`explore`, {size} cells", ours("explore", path(name)), "", None
        own = ours("command", "report", path(name), "--time", "time", "--out", "report.html")
        yield f"`cellstory report`, {size} cells", own, "scanpy", peer("whole_process", path(name))
    small = path("embryo.h5ad")
    own = ours("uncompiled", "report", small, "--time", "time", "--out", "report.html")
    yield (
        "`cellstory report`, 1,529 cells, nothing compiled",
        own,
        "scanpy",
        peer("uncompiled", small),
    )
    ours("save_model")
    blood = path("blood-9000.h5ad")
    yield (
        "`explore(calls)`, 9,000 cells",
        ours("explore_calls", blood),
        "scanpy",
        peer("umap", blood),
    )
    small = path("blood-3000.h5ad")
    own = ours("command", "train", small, "--label", "label", "--out", "small.cellstory")
    yield "`cellstory train`, 3,000 cells", own, "", None
    own = ours("command", "predict", small, "--out", "calls.csv")
    yield "`cellstory predict`, ready model, 3,000 cells", own, "", None
    yield "`cellstory demo`", ours("command", "demo"), "", None


JOBS: dict[str, Callable[[], Iterator[Row]]] = {
    job.__name__: job
    for job in (
        *(discover, trace, predict, train, upgrade, read, interfaces),
        *(growth, scale, large_trace, large_train),
    )
}


def _cells(measured: Measured) -> str:
    bound = "" if measured.finished else "> "
    again = f" / {measured.again:.2f}" if measured.again else ""
    return f"{bound}{measured.first:.2f}{again} | {measured.memory:.2f}"


def _ratios(own: Measured, theirs: Measured) -> str:
    bound = "" if theirs.finished else "> "
    again = f" / {theirs.again / own.again:.1f}" if own.again and theirs.again else ""
    return f"{bound}{theirs.first / own.first:.1f}{again}"


def main(names: list[str]) -> None:
    ours("compile_all")
    peer("compile_all", path("blood-3000.h5ad"))
    print("| Job | s, first / again | GB | Peer | s, first / again | GB | Times faster |")
    print("|---|---|---|---|---|---|---|")
    for name in names or JOBS:
        for job, own, rival, theirs in JOBS[name]():
            beside = f"{_cells(theirs)} | {_ratios(own, theirs)}" if theirs else "| |"
            print(f"| {job} | {_cells(own)} | {rival} | {beside} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
