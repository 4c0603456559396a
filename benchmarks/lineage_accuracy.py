"""How well lineages and edges are recovered, beside scanpy's Leiden and moscot.

    python -m benchmarks.lineage_accuracy [PART ...]

moscot runs in its own environment (CELLSTORY_MOSCOT; see install_peers.sh).
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import numpy as np
import polars as pl

import cellstory as cs
from benchmarks.lineage_courses import HELD_OUT, TUNING, continuum, course, dealt
from benchmarks.lineage_peers import NO_STATE, kmeans, leiden
from benchmarks.lineage_scores import ANCESTRY, ancestry_f1, best_f1, simulated_f1
from benchmarks.tables import print_as_markdown
from benchmarks.tasks import DATA, HERE, MOSCOT, ZEBRAFISH
from cellstory.lineage.common.clustering.separation import FEWEST_CELLS
from cellstory.lineage.common.naming import IGNORED_LABELS
from cellstory.lineage.common.result import agreement
from cellstory.lineage.trace.tree import Tree

NULL_SAMPLES = {"pbmc3k": "cell_type", "mca_lung": "cell_type_broad", "paul15": "cell_type"}
TREES = {
    "3 leaves": {"leaves": 3},
    "10 leaves": {"leaves": 10, "cells": 600},
    "30 leaves": {"leaves": 30, "times": 6, "cells": 1200},
    "a 2% lineage": {"leaves": 5, "cells": 500, "rare": 0.02},
    "lineages end and appear": {"leaves": 8, "roots": 2, "cells": 500, "ending": 3, "orphans": 2},
    "large shifts": {"leaves": 6, "shift": 0.6},
    "unequal time points": {"leaves": 6, "cells": [30, 2000, 100, 1500, 200]},
    "sample effects": {"leaves": 6, "sample_effect": 0.3},
    "fivefold RNA content": {"leaves": 4, "rna_content": 5, "depth_range": 10},
    "sisters half as different": {"leaves": 6, "cells": 500, "separation": 0.5},
    "zebrafish-shaped": {"leaves": 72, "times": 7, "cells": ZEBRAFISH, "genes": 2000, "roots": 4},
}
SEEDS = 3
NULL_RUNS = 50
Rows = Iterator[dict]


def read(name: str) -> anndata.AnnData:
    return anndata.read_h5ad(DATA / f"{name}.h5ad")


def real(name: str) -> anndata.AnnData:
    return course(name, read)


def pairs(tree: Tree) -> list[tuple[str, str]]:
    return tree.edges.select("parent", "child").rows()


def agreements() -> Rows:
    """Agreement with the authors' lineages (mean ARI), with no sample; ours over three seeds."""
    for name in (*TUNING, *HELD_OUT):
        cells = real(name)
        trees = [cs.trace(cells, "time", False, seed=seed) for seed in range(SEEDS)]
        labellings = {
            "trace": [tree.codes for tree in trees],
            "discover": [
                cs.discover(cells, "time", False, seed=seed).best.codes for seed in range(SEEDS)
            ],
            **{f"Leiden {r}": [leiden(cells, r)] for r in (0.3, 0.6, 1)},
            "k-means": [kmeans(cells)],
        }
        row = {}
        for method, runs in labellings.items():
            tables = [agreement(trees[0].course, own, "lineage", IGNORED_LABELS) for own in runs]
            row[method] = np.mean([table["ari"].mean() for table in tables])
        yield {"course": name, "held out": name in HELD_OUT, **row}


def blastocyst() -> Rows:
    """petropoulos2016 with its embryos: the F1 of the best state for each lineage of E7."""
    cells = real("petropoulos2016")
    last = (cells.obs["time"] == 7).to_numpy()
    for seed in range(5):
        tree = cs.trace(cells, "day", "embryo", seed=seed)
        scores = best_f1(tree.labels.filter(last), cells.obs["lineage"][last])
        yield {"seed": seed, "ari": tree.agreement("lineage")["ari"].mean(), **scores}


def ancestries() -> Rows:
    """Edge F1 against known ancestry, on trace's states and on the authors' labels as states."""
    for name, ancestry in ANCESTRY.items():
        cells = real(name)
        tree = cs.trace(cells, "time")
        obs = cells.obs
        obs["found"] = tree.labels.to_list()
        obs["labelled"] = obs["time"].astype(str) + " " + obs["lineage"].astype(str)
        rare = obs.groupby("labelled")["time"].transform("size") < FEWEST_CELLS
        obs["labelled"] = obs["labelled"].mask(rare, NO_STATE)
        edges = {
            "trace": {
                "found": pairs(tree),
                "labelled": pairs(cs.trace(cells, "time", states=obs["labelled"].mask(rare))),
            },
            **_moscot(cells, ["found", "labelled"]),
        }
        for column, states in (("found", "trace's"), ("labelled", "the authors'")):
            table = obs.assign(state=obs[column])[obs[column] != NO_STATE]
            row = {
                way: ancestry_f1(map(tuple, edges[way][column]), table, ancestry) for way in edges
            }
            yield {"data": name, "states": states, **row}


def _moscot(cells: anndata.AnnData, columns: list[str]) -> dict:
    with TemporaryDirectory() as folder:
        source, target = Path(folder) / "cells.h5ad", Path(folder) / "edges.json"
        obs = cells.obs[["time", *columns]].astype(dict.fromkeys(columns, "category"))
        anndata.AnnData(cells.X, obs=obs).write_h5ad(source)
        command = [MOSCOT, "-m", "benchmarks.lineage_peers", source, target, *columns]
        subprocess.run(command, check=True, cwd=HERE.parent, stdout=subprocess.DEVNULL)
        return json.loads(target.read_text())


def trees() -> Rows:
    """Edge F1 on simulated trees, over three seeds."""
    for name, settings in TREES.items():
        scores = []
        for seed in range(SEEDS):
            cells = cs.datasets.simulate(**settings, seed=seed)
            tree = cs.trace(cells, "time", "sample", resamples=1)
            true = cells.uns["edges"].itertuples(index=False, name=None)
            scores.append(simulated_f1(pairs(tree), tree.labels, cells.obs["state"], true))
        yield {"simulated": name, "mean": np.mean(scores), "worst": min(scores)}


def false_lineages() -> Rows:
    """Runs that find a lineage in a simulated single population whose depth varies tenfold."""
    for modes, name in ((1, "evenly"), (2, "in two modes")):
        false = Counter()
        for seed in range(NULL_RUNS):
            size, depth = (40, 100, 300)[seed % 3], (600, 2000, 10_000, 50_000)[seed % 4]
            cells = cs.datasets.simulate(
                1, 4, size, depth=depth, depth_range=10, depth_modes=modes, seed=seed
            )
            false["trace"] += len(cs.trace(cells, "time", resamples=1).states) > 4
            false["discover"] += cs.discover(cells, "time", k=[2], resamples=0).best.k > 1
        yield {"depth varies": name, "runs": NULL_RUNS, **false}


def false_events() -> Rows:
    """Runs with an event, in one sample dealt 4 x 450 and in a simulated continuum."""
    for name, column in NULL_SAMPLES.items():
        cells = read(f"types/{name}")
        trees = (cs.trace(dealt(cells, column, 4, 450, seed), "time") for seed in range(12))
        yield {"course": name, "runs": 12, "with an event": sum(len(t.events) > 0 for t in trees)}
    for name, curved in (("straight continuum", False), ("curved continuum", True)):
        trees = (cs.trace(continuum(seed, curved=curved), "time") for seed in range(20))
        yield {"course": name, "runs": 20, "with an event": sum(len(t.events) > 0 for t in trees)}


def stability() -> Rows:
    """The winner of discover on petropoulos2016, by seed."""
    cells = real("petropoulos2016")
    for sample, seed in product((False, "embryo"), range(10)):
        story = cs.discover(cells, "day", sample, seed=seed).best
        ari = story.agreement("lineage")["ari"].mean()
        yield {
            "sample": str(sample),
            "seed": seed,
            "winner": f"{story.reference}, {story.k}",
            "ari": ari,
        }


PARTS = {
    "agreement": agreements,
    "blastocyst": blastocyst,
    "ancestry": ancestries,
    "trees": trees,
    "false": false_lineages,
    "events": false_events,
    "stability": stability,
}


def main(parts: list[str]) -> None:
    print_as_markdown()
    for part in parts:
        print(f"\n{PARTS[part].__doc__}\n", pl.DataFrame(PARTS[part]()), sep="\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
