"""The answer of a lineage analysis in a few sentences: what arises when, and how sure that is."""

import re
from collections.abc import Sequence

import polars as pl

from cellstory._utils.errors import InputError
from cellstory._utils.text import counted, listing, percent
from cellstory.data.time import when
from cellstory.lineage.common.findings import spoken
from cellstory.lineage.discover.story import Story
from cellstory.lineage.trace.tree import Tree
from cellstory.views.text import conclusion

_WORDS = 120
_GENES = 3
_MORE = "The figure shows the rest."


def finding(
    result: Story | Tree, including: Sequence[str] = (), names: pl.DataFrame | None = None
) -> None:
    """Show the conclusion of a tree or a story, in at most 120 words.

    It says what arises when, with its genes, how sure that is, and whether the audit doubts it.

    Parameters
    ----------
    result
        A tree or a story, named or not.
    including
        More columns of `obs` for the audit, such as a batch.
    names
        The table of `cs.suggest_names`. As many are told as there is room for.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.simulate(leaves=2, times=3, cells=100, separation=2)
    >>> cs.show.finding(cs.discover(cells, time="time", k=[2], resamples=0).story(2))
    The clusters of time 2 give two lineages. A (...
    """
    if isinstance(result, Story):
        told, sure = _arrivals(result), _rank(result)
    elif isinstance(result, Tree):
        told, sure = re.split(r"(?<=\.) (?=[A-Z])", result.summary), ""
    else:
        raise InputError(f"finding takes a tree or a story, not {type(result).__name__}.")
    sure = f"{sure} {_doubts(result.audit.including(*including).splits)}".strip()
    room = _WORDS - len(sure.split())
    if len(" ".join(told).split()) > room:
        while len(" ".join([*told, _MORE]).split()) > room:
            told.pop()
        told.append(_MORE)
    if names is not None:
        told.append(_suggested(names, room - len(" ".join(told).split())))
    conclusion(" ".join(told).strip(), sure)


def _suggested(names: pl.DataFrame, room: int) -> str:
    rows = names.sort("cells", descending=True, maintain_order=True)["lineage", "name"].rows()
    for count in range(len(rows), 0, -1):
        pairs = listing(f"{name} for {lineage}" for lineage, name in sorted(rows[:count]))
        if len((said := f"A ready model suggests {pairs}.").split()) <= room:
            return said
    return ""


def _arrivals(story: Story) -> list[str]:
    if story.k == 1:
        return [story.caveats]
    time, markers = story.course.time, story.markers(_GENES)
    lineages = counted(story.k, "lineage", spelled=True)
    told = [f"The clusters of {time.phrase(time.index(story.reference))} give {lineages}."]
    firsts = story.counts.filter(pl.col("cells") > 0).unique(
        "lineage", keep="first", maintain_order=True
    )
    for value, name, cells in firsts.iter_rows():
        genes = ", ".join(markers.filter(lineage=name)["gene"])
        who, index = f"{name} ({genes})" if genes else name, time.index(value)
        told.append(
            f"{who} appears {when(time, index)}, with {counted(cells, 'cell')}."
            if index
            else f"{who} is there from the start."
        )
    return told


def _rank(story: Story) -> str:
    ranking = story.discovery.ranking
    own = ranking.filter(reference=story.reference, k=story.k)
    if story.k == 1 or own.is_empty():
        return ""
    place = ranking.select("reference", "k").rows().index(own["reference", "k"].row(0)) + 1
    said = (
        f"Of {counted(len(ranking), 'candidate')} this story ranks "
        f"{'first' if place == 1 else f'number {place}'} (ARS {story.ars:.2f})"
    )
    if (support := own["support"][0]) is None:
        return f"{said}; it was not tested on resamples."
    tied = ", but others are tied with it" if own["tied"][0] else ""
    return f"{said}, and first in {percent(support)} of resamples{tied}."


def _doubts(splits: pl.DataFrame) -> str:
    if splits.is_empty():
        return ""
    for verdict, doubt in (("disappears", "may be due to"), ("confounded", "cannot be told from")):
        if len(doubted := splits.filter(verdict=verdict)):
            first, second, variable = doubted.sort("auroc")["first", "second", "variable"].row(-1)
            more = doubted["first", "second"].n_unique() - 1
            also = f", like {counted(more, 'other', spelled=True)}," if more else ""
            return f"The split of {first} from {second}{also} {doubt} {spoken(variable)}."
    tried = map(spoken, splits["variable"].unique(maintain_order=True))
    return f"No split is explained by {listing(tried, 'or')}."
