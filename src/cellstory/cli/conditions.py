"""The options by which both reports compare conditions."""

from typing import Annotated, Any

import typer

from cellstory._utils.errors import InputError
from cellstory.cli import options

Condition = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Treatments or genotypes to compare. --sample names the replicates."
    ),
]
Control = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The condition that the others are compared with."),
]
Batch = Annotated[
    list[str] | None,
    typer.Option(metavar="C1,C2", help="Columns to allow for when conditions are compared."),
]


def parameters(
    condition: str | None, control: str | None, batch: list[str] | None
) -> dict[str, Any]:
    """A report's parameters for these options."""
    if condition is None:
        if control is not None or batch:
            raise InputError("--control and --batch go with --condition, the column to compare.")
        return {}
    return {"condition": condition, "control": control, "batch": options.items(batch) or []}
