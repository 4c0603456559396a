"""Accuracy, novelty and calibration on the label-transfer tasks, beside the peers.

    python -m benchmarks.classifier_accuracy [METHOD ...]

The peers run in their own environment (CELLSTORY_PEERS), once: delete their files in
benchmarks/.work to run them again.
"""

import json
import subprocess
import sys

import polars as pl

import cellstory as cs
from benchmarks.classifier_peers import METHODS, scores
from benchmarks.tables import print_as_markdown
from benchmarks.tasks import HERE, PEERS, WORK, Task, tasks

RECIPES = ("default", "paper")
MEASURES = ("accuracy", "macro_f1", "calibration_error", "known_refused", "auroc", "novel_refused")


def ours(task: Task, recipe: str = "default", seed: int = 0) -> dict:
    """The peers' scores, and the shares of known and of withheld cells called "unknown"."""
    calls = cs.train(task.reference, "label", recipe=recipe, seed=seed).predict(task.query).cells
    row = scores(task, *(calls[name].to_numpy() for name in ("nearest", "confidence", "novelty")))
    refused = (calls["label"] == "unknown").to_numpy()
    novel = (task.query.obs["label"] == task.withheld).to_numpy()
    row["known_refused"] = refused[~novel].mean()
    return row | {"novel_refused": refused[novel].mean() if task.withheld else None}


def results(method: str) -> list[dict]:
    if method in RECIPES:
        return [ours(task, method) for task in tasks()]
    WORK.mkdir(exist_ok=True)
    if not (file := WORK / f"accuracy_{method}.json").exists():
        command = [PEERS, "-m", "benchmarks.classifier_peers", method, file]
        subprocess.run(command, check=True, cwd=HERE.parent)
    return json.loads(file.read_text())


def main(methods: list[str]) -> None:
    table = pl.DataFrame(
        [row | {"method": method} for method in methods for row in results(method)],
        infer_schema_length=None,
    )
    print_as_markdown()
    for measure in (name for name in MEASURES if name in table.columns):
        for _, part in table.drop_nulls(measure).group_by(
            pl.col("withheld").is_null(), maintain_order=True
        ):
            wide = part.pivot("method", index=["task", "withheld"], values=measure)
            mean = wide.drop("task", "withheld").mean().with_columns(task=pl.lit("mean"))
            print(f"\n{measure}\n", pl.concat([wide, mean], how="diagonal"), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:] or [*RECIPES, *METHODS])
