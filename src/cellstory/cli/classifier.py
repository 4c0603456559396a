"""`cellstory train`, `predict`, `build` and `atlas`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

import cellstory as cs
from cellstory._utils.errors import InputError, preview
from cellstory._utils.files import write_table
from cellstory.cli import conditions, lists, options
from cellstory.cli.reports import publish


def train(
    files: options.Files,
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column of cell types.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model.")] = Path("model.cellstory"),
    refine: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Improve this model on its own types.")
    ] = None,
    expand: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Add the file's new types to this model.")
    ] = None,
    unknown: Annotated[
        list[str] | None,
        typer.Option(metavar="TYPE", help="A type to be learned as unknown. May be repeated."),
    ] = None,
    metadata: options.Metadata = None,
    genes: options.Genes = None,
    layer: options.Layer = None,
    values: options.Values = None,
    recipe: options.Recipe = "default",
    seed: options.Seed = 0,
) -> None:
    """Train a classifier on labelled cells, or upgrade one."""
    if refine and expand:
        raise InputError("Give --refine or --expand, not both.")
    if (refine or expand) and recipe != "default":
        raise InputError("An upgrade keeps the recipe of its model. Leave out --recipe.")
    options.check_paths([*files, metadata, refine, expand], [out])
    cells = cs.read(options.source(files), metadata, genes=genes, backed=True)
    common: dict[str, Any] = {
        "label": label,
        "layer": layer,
        "values": values,
        "unknown": unknown or (),
        "seed": seed,
    }
    if refine:
        model = options.model(refine).refine(cells, **common)
    elif expand:
        model = options.model(expand).expand(cells, **common)
    else:
        model = cs.train(cells, recipe=recipe, **common)
    model.save(out)
    for note in model.notes:
        typer.echo(note)
    typer.echo(f"Wrote {out}, which knows {preview(model.types, 12)}.")


def predict(
    files: options.Files,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A model from cellstory train, or human or mouse for a ready one. By default, "
            "the ready model of the species that the genes are of.",
        ),
    ] = None,
    tissue: Annotated[
        list[str] | None,
        typer.Option(metavar="T1,T2", help="Narrow a ready model to these tissues' types."),
    ] = None,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="A .csv table, or an .h5ad copy of the cells with calls."
        ),
    ] = Path("calls.csv"),
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write this HTML report.")
    ] = None,
    sample: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Donors, animals or runs, each adapted to on its own."),
    ] = None,
    adapt: Annotated[
        bool, typer.Option(help="Learn from the cells how they differ from the model's reference.")
    ] = True,
    threshold: Annotated[
        float, typer.Option(metavar="X", help="The novelty above which a cell is called unknown.")
    ] = 0.5,
    truth: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Labels for the report to compare with.")
    ] = None,
    mapping: lists.Mapping = None,
    add_genes: lists.AddGenes = None,
    columns: lists.Columns = None,
    condition: conditions.Condition = None,
    control: conditions.Control = None,
    batch: conditions.Batch = None,
    metadata: options.Metadata = None,
    genes: options.Genes = None,
    layer: options.Layer = None,
    values: options.Values = None,
) -> None:
    """Name each cell, with a ready model for human or mouse or with your own.

    An .h5ad or .zarr file is read in blocks, so it may be larger than memory.
    """
    options.require_ending(out, "--out", ".csv", ".h5ad")
    if report:
        options.require_ending(report, "--report", ".html", ".htm")
    shown = {"--truth": truth, "--add-genes": add_genes, "--columns": columns}
    for option, given in (shown | {"--condition": condition}).items():
        if given and not report:
            raise InputError(f"{option} is for the report. Add --report report.html.")
    if mapping and not truth:
        raise InputError("--mapping translates the labels of --truth. Name their column.")
    species = model.lower() if model and model.lower() in ("human", "mouse") else None
    file = Path(model) if model and not species else None
    if file and tissue:
        raise InputError("--tissue narrows a ready model. Leave out --model, or --tissue.")
    pages = [report, *options.beside(report)] if report else []
    options.check_paths([*files, metadata, file, *lists.files(mapping, add_genes)], [out, *pages])
    tissues, kept = options.items(tissue), options.items(columns) or []
    compared = conditions.parameters(condition, control, batch)

    data, as_table = options.source(files), out.suffix.lower() == ".csv"
    calling: dict[str, Any] = {"sample": sample, "adapt": adapt, "threshold": threshold}
    calling |= {"layer": layer, "values": values}
    if report:
        parameters = calling | compared | {"data": data, "metadata": metadata, "genes": genes}
        parameters |= {"model": file or species, "tissue": tissues, "truth": truth, "columns": kept}
        parameters["mapping"] = lists.named(mapping, "--mapping")
        parameters["add_genes"] = lists.genes(add_genes)
        with TemporaryDirectory() as folder:
            saved = None if as_table else Path(folder, "calls.cellstory")
            also = [out] if as_table else []
            typer.echo(publish("reports/cell_types", report, parameters, also, result=saved))
            if saved:
                cells = cs.read(data, metadata, genes=genes, backed=True)
                _write(cs.load(saved), cells, files, out)
    else:
        own = file and options.model(file)  # a wrong file is refused before the cells are read
        cells = cs.read(data, metadata, genes=genes, backed=True)
        calls = (own or cs.pretrained(species or cells, tissues)).predict(cells, **calling)
        _write(calls, cells, files, out)
        typer.echo(calls.narrative)
    typer.echo(f"Wrote {out}.")


def _write(calls: Any, cells: Any, files: list[Path], out: Path) -> None:
    if out.suffix.lower() == ".csv":
        write_table(calls.cells, out)
    else:
        from cellstory.cli.annotated import write_annotated

        calls.annotate(cells)
        write_annotated(cells, out, files[0].expanduser() if len(files) == 1 else None)


def build(
    profiles: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A copy of the CellProfileLibrary.")
    ],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path(),
    add: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Labelled cells to pool as a study. May be repeated."),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Their column of cell types.")
    ] = None,
) -> None:
    """Build the ready models for human and mouse from published profiles."""
    from cellstory.ready import building

    paths = {species: out / f"{species}.cellstory" for species in ("human", "mouse")}
    options.check_paths(add or [], list(paths.values()))
    cells = [cs.read(path, backed=True) for path in add] if add else None
    for species, model in building.build(profiles, cells, label).items():
        model.save(paths[species])
        typer.echo(f"Wrote {paths[species]}, with {len(model.types)} types.")


def atlas(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path("atlas"),
    atlas: Annotated[
        str, typer.Option(metavar="DATA", help="The atlas: a data set's name, or a file.")
    ] = "mouse_cell_atlas",
    blood: Annotated[
        str, typer.Option(metavar="DATA", help="The human cells that refine v1m into v1h.")
    ] = "sorted_pbmc",
    label: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of annotations in both.")
    ] = "cell_type",
    first: Annotated[
        int, typer.Option(metavar="N", help="v1m learns the types with more cells than this.")
    ] = 1000,
    added: Annotated[
        int, typer.Option(metavar="N", help="v2m adds the types with more cells than this.")
    ] = 500,
    recipe: options.Recipe = "default",
    seed: options.Seed = 0,
) -> None:
    """Build SuperCT's broad models from public atlases.

    Downloads the Mouse Cell Atlas and human blood cells once, then trains v1m, v2m and v1h.
    """
    options.check_paths([], [out / "types.csv"])
    models = cs.datasets.atlas_models(
        out,
        atlas=atlas,
        blood=blood,
        label=label,
        first=first,
        added=added,
        recipe=recipe,
        seed=seed,
    )
    typer.echo(f"{models.narrative}\nWrote {preview(models.files)}.")
