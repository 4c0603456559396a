"""The label-transfer tasks of types/tasks.json, as pairs of AnnData objects.

The peers' interpreter imports this file too, so it must not import cellstory.
"""

import json
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import anndata
import pandas as pd

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("CELLSTORY_TEST_DATA", HERE.parents[1] / "shared" / "data"))
WORK = HERE / ".work"
PEERS = Path(os.environ.get("CELLSTORY_PEERS", HERE / ".peers/classifiers")) / "bin/python"
MOSCOT = Path(os.environ.get("CELLSTORY_MOSCOT", HERE / ".peers/moscot")) / "bin/python"
ZEBRAFISH = [4277, 5692, 3568, 4280, 4001, 6962, 7969]  # 36,749 cells at seven time points


@dataclass(frozen=True)
class Task:
    """A reference and a query, both with their labels in obs["label"].

    The query holds only cells whose label the whole reference has. `withheld` names the type that
    was then dropped from the reference, if any.
    """

    name: str
    reference: anndata.AnnData
    query: anndata.AnnData
    withheld: str | None = None


def cells(data: str, column: str = "cell_type", **choice: dict | str) -> anndata.AnnData:
    """The labelled cells that one side of a task describes, with unique gene names."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # repeated symbols
        found = anndata.read_h5ad(DATA / "types" / f"{data}.h5ad")
    found.var_names_make_unique()
    labels = found.obs[column].astype(object)
    found.obs["label"] = labels.map(choice["labels"]) if "labels" in choice else labels
    keep = found.obs["label"].notna()
    for name, values in choice.get("where", {}).items():
        keep &= found.obs[name].isin(values)
    return found[keep].copy()


def as_human(mouse: anndata.AnnData) -> anndata.AnnData:
    """Mouse cells under the names of their human orthologs, for methods that cannot map them."""
    table = pd.read_csv(DATA / "orthologs" / "ensembl_one2one.csv").dropna()
    table = table.drop_duplicates("mouse_symbol").drop_duplicates("human_symbol")
    names = mouse.var_names.map(dict(zip(table.mouse_symbol, table.human_symbol, strict=True)))
    human = mouse[:, names.notna()].copy()
    human.var_names = names[names.notna()]
    return human


def tasks(*, rename: bool = False) -> Iterator[Task]:
    """Every task, each followed by its variants with a withheld type.

    `rename` gives a mouse query the gene names of its human reference.
    """
    listed = json.loads((DATA / "types" / "tasks.json").read_text())
    withheld = {entry["task"]: entry["withheld"] for entry in listed["novelty"]}
    for entry in listed["tasks"]:
        reference, query = cells(**entry["reference"]), cells(**entry["query"])
        if rename and entry["query"].get("species") == "mouse":
            query = as_human(query)
        query = query[query.obs["label"].isin(reference.obs["label"])].copy()
        task = Task(entry["name"], reference, query)
        yield task
        for name in withheld.get(task.name, []):
            rest = reference[reference.obs["label"] != name].copy()
            yield replace(task, reference=rest, withheld=name)
