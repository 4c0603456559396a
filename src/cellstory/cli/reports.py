"""`cellstory report` and `cellstory demo`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import cellstory as cs
from cellstory._utils.errors import InputError
from cellstory.cli import conditions, lists, options
from cellstory.report.recognition import refuse_foreign_page

# Run by the report's own kernel. Imports make no garbage, and looking for it is a fifth of them.
_IMPORTS = (
    "import gc; gc.disable(); import cellstory.datasets, cellstory.plot; gc.freeze(); gc.enable()"
)
_T_CELLS = (
    "CD4+/CD25 T Reg",
    "CD4+/CD45RA+/CD25- Naive T",
    "CD4+/CD45RO+ Memory",
    "CD8+ Cytotoxic T",
    "CD8+/CD45RA+ Naive Cytotoxic",
)
_DEMOS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    (
        "reports/time_course",
        "demo_lineages.html",
        {
            "about": "Mouse embryos, 48 genes by qPCR (Guo et al. 2010). Stage 32 is the 32-cell "
            "embryo. The lineages were found with no prior knowledge, then named by known markers.",
            "markers": {
                "trophectoderm": ["Cdx2", "Krt8", "Id2"],
                "epiblast": ["Nanog", "Sox2", "Fgf4"],
                "primitive endoderm": ["Gata4", "Pdgfra", "Sox17"],
            },
        },
    ),
    (
        "reports/cell_types",
        "demo_cell_types.html",
        {
            "about": "Human blood cells (Zheng et al. 2017), as scanpy ships them.",
            "tissue": ["blood"],
            "mapping": dict.fromkeys(_T_CELLS, "T cell")
            | {
                "CD14+ Monocyte": "monocyte",
                "Dendritic": "dendritic cell",
                "CD19+ B": "B lineage cell",
                "CD56+ NK": "NK cell",
                "CD34+": "hematopoietic precursor cell",
            },
        },
    ),
)


def report(
    files: options.Files,
    time: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of sampling times.")
    ] = "time",
    sample: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The column of embryos or donors. By default one so named; or none.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The report. By default, report.html.")
    ] = None,
    metadata: options.Metadata = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="T1,T2", help="The time of each file. By default, its name."),
    ] = None,
    order: Annotated[
        list[str] | None,
        typer.Option(metavar="T1,T2", help="Time points without numbers, from first to last."),
    ] = None,
    genes: options.Genes = None,
    layer: options.Layer = None,
    values: options.Values = None,
    condition: conditions.Condition = None,
    control: conditions.Control = None,
    batch: conditions.Batch = None,
    markers: lists.Markers = None,
    add_genes: lists.AddGenes = None,
    columns: lists.Columns = None,
    k: Annotated[
        str | None,
        typer.Option(
            "--k",
            metavar="K",
            help="Numbers of clusters to try: 2-10 (the default), 3, silhouette, or one for each "
            "time point, as in E3=2,E4=2,E5=3.",
        ),
    ] = None,
    audit: Annotated[
        list[str] | None,
        typer.Option(metavar="C1,C2", help="More columns that might explain a split, as a batch."),
    ] = None,
    clusterer: Annotated[
        Literal["kmeans", "leiden"], typer.Option(help="How the story's clusters are found.")
    ] = "kmeans",
    gamma: Annotated[
        str | None, typer.Option(metavar="X", help="The SVM's bandwidth: a number, or median.")
    ] = None,
    resolution: Annotated[
        float, typer.Option(metavar="X", help="Higher gives the tree more states.")
    ] = 1.0,
    recipe: options.Recipe = "default",
    seed: options.Seed = 0,
) -> None:
    """Report the lineages of a time course.

    Writes one HTML file, with the executed notebook and the per-cell table beside it.
    """
    if out is None:
        refuse_foreign_page(out := Path("report.html"))
    options.require_ending(out, "--out", ".html", ".htm")
    notebook, table = options.beside(out)
    options.check_paths(
        [*files, metadata, *lists.files(markers, add_genes)], [out, notebook, table]
    )
    parameters: dict[str, Any] = {
        "data": options.source(files, options.items(at)),
        "metadata": metadata,
        "genes": genes,
        "time": time,
        "order": options.items(order),
        "sample": sample,
        "layer": layer,
        "values": values,
        "markers": lists.named(markers, "--markers"),
        "add_genes": lists.genes(add_genes),
        "columns": options.items(columns) or [],
        "audit": options.items(audit) or [],
        "clusterer": clusterer,
        "gamma": _number(gamma),
        "resolution": resolution,
        "recipe": recipe,
        "seed": seed,
    }
    parameters |= conditions.parameters(condition, control, batch)
    if k is not None:
        parameters["k"] = _clusters(k)
    typer.echo(publish("reports/time_course", out, parameters))


def demo(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path(),
) -> None:
    """Write two reports on real data that the package holds.

    One follows lineages in mouse embryos, the other names blood cells. No network is needed.
    """
    from multiprocessing.pool import ThreadPool

    jobs = [(name, out / file, given) for name, file, given in _DEMOS]
    for _, page, _ in jobs:
        options.check_paths([], [page, *options.beside(page)])
        refuse_foreign_page(page.expanduser())
    # Each kernel spends much of its time on one core. Ctrl-C does not wait for this pool's threads.
    with ThreadPool(len(jobs)) as pool:
        for told in pool.imap(lambda job: publish(*job), jobs):
            typer.echo(told)


def publish(
    name: str,
    page: Path,
    parameters: dict[str, Any],
    also: Sequence[Path] = (),
    result: Path | None = None,
) -> str:
    """Write a shipped report. Returns its conclusion and its files, for the user to read.

    The per-cell table is written beside the page, and `also` to these files. The report of cell
    types saves its calls as `result`.
    """
    from cellstory.report.kernel import started

    table = options.beside(page)[1]
    # Both processes spend their first seconds on imports, which they can do side by side.
    with started(_IMPORTS) as kernel:
        from cellstory.report import write

        _check(parameters)
        written = write(
            name,
            page,
            parameters,
            table=table,
            copies=also,
            unrecorded={"result": result} if result else None,
            kernel=kernel,
        )
    return f"{written.conclusion}\n\nWrote {page}, with {written.notebook} and {table}.\n"


def _check(parameters: dict[str, Any]) -> None:
    """Refuse a model or columns that a report would miss only after its work."""
    if isinstance(model := parameters.get("model"), Path):
        options.model(model)
    names = [name for key in ("truth", "condition") if (name := parameters.get(key))]
    names += [name for key in ("batch", "audit", "columns") for name in parameters.get(key, ())]
    data = parameters.get("data")
    # The columns of other files cannot be read without their matrix.
    if names and isinstance(data, str) and data.endswith((".h5ad", ".zarr")):
        from cellstory.data.columns import column

        obs = cs.read(data, parameters["metadata"], backed=True).obs
        for name in names:
            column(obs, name)


def _number(text: str | None) -> float | str | None:
    try:
        return float(text or "")
    except ValueError:
        return text


def _clusters(text: str) -> Any:
    """The value of `k` that the option spells."""
    if text == "silhouette":
        return text
    if span := re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", text):
        return list(range(int(span[1]), int(span[2] or span[1]) + 1))
    pairs = [item.rpartition("=") for item in text.split(",")]
    if all(time and count.strip().isdecimal() for time, _, count in pairs):
        return {time.strip(): int(count) for time, _, count in pairs}
    raise InputError(f"--k takes 2-10, 3, silhouette or E3=2,E4=2,E5=3, but is {text!r}.")
