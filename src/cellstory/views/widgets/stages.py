"""The stages of a change as a Sankey diagram takes them, alone or after a story's lineages."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

from cellstory._utils.errors import InputError
from cellstory.comparison import Change
from cellstory.data import palette
from cellstory.data.labelling import Labelling
from cellstory.views.layout import sankey_layout
from cellstory.views.widgets.course import TIME
from cellstory.views.widgets.explorer import View
from cellstory.views.widgets.fields import CategoricalField, flows, labelled

if TYPE_CHECKING:
    from cellstory.lineage.discover.story import Story


def called(models: Any, story: "Story") -> dict[str, Labelling]:
    """Each version's calls on the story's cells, by the version's name."""
    if not isinstance(models, Mapping):
        listed = list(models) if isinstance(models, list | tuple) else [models]
        usual = {1: ["model"], 2: ["old model", "new model"]}
        names = usual.get(len(listed), [f"version {at + 1}" for at in range(len(listed))])
        models = dict(zip(names, listed, strict=True))
    calls = {}
    for name, model in models.items():
        if str(name) in ("cell", "time", TIME, "lineage"):
            raise InputError(f"{name!r} names a column of the story. Give that model another name.")
        if not (isinstance(model, Labelling) or hasattr(model, "predict")):
            raise InputError(f"models= takes models or their calls, not {type(model).__name__}.")
        calls[str(name)] = model if isinstance(model, Labelling) else model.predict(story.source)
    return calls


def type_fields(change: Change, taken: int) -> list[CategoricalField]:
    """The stages after the lineages as groups. A label has one colour in all of them.

    The first `taken` colours of the palette are left to the lineages.
    """
    orders = change.orders[1:]
    grey = dict.fromkeys((palette.NO_LABEL, palette.UNKNOWN), palette.GREY)
    names = dict.fromkeys(name for name in chain(*orders) if name not in grey)
    colours = grey | {name: palette.colour(at) for at, name in enumerate(names, taken)}
    return [
        labelled(stage, change.cells[stage], {name: colours[name] for name in order})
        for stage, order in zip(change.stages[1:], orders, strict=True)
    ]


def stages(change: Change, fields: Sequence[CategoricalField]) -> dict[str, Any]:
    """The names, new labels and flows of the last stages of a change, for the browser."""
    new = sankey_layout(change)[0].filter("new")
    numbers = range(len(change.stages) - len(fields), len(change.stages))
    return {
        "names": [field.name for field in fields],
        "new": [new.filter(stage=stage)["label"].to_list() for stage in numbers],
        "flows": [flows(*step) for step in pairwise(fields)],
    }


def sankey_view(change: Callable[[], Change], hide_unchanged: bool) -> View:
    """The Sankey diagram and its flows."""
    from cellstory.views.charts.diagrams import sankey

    return View(lambda: sankey(change(), unchanged=not hide_unchanged), lambda: change().flows)
