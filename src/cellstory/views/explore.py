"""The linked widget for any result."""

from collections.abc import Mapping, Sequence
from typing import Any

from cellstory._utils.errors import InputError
from cellstory.comparison import Change
from cellstory.data.columns import one_or_many
from cellstory.data.labelling import Labelling
from cellstory.data.reduction.embedding import chosen
from cellstory.views.widgets.calls import CallsExplorer
from cellstory.views.widgets.change import ChangeExplorer
from cellstory.views.widgets.explorer import Explorer
from cellstory.views.widgets.scene import Options
from cellstory.views.widgets.story import StoryExplorer
from cellstory.views.widgets.tree import TreeExplorer

_OPTIONS = {"models": "a discovery or story", "truth": "a model's calls", "mapping": "truth="}


def explore(
    result: Any,
    *,
    models: Any = None,
    truth: Any = None,
    mapping: Mapping[Any, Any] | None = None,
    method: str | None = None,
    genes: str | Sequence[str] = (),
    columns: str | Sequence[str] = (),
    max_cells: int = 60_000,
) -> Explorer:
    """Linked views of a discovery, story, tree, a model's calls, a change or an effect.

    The views also work in a report, with no kernel. They make no network request.

    Parameters
    ----------
    result
        What `discover`, `trace`, `predict`, `compare` or `differential` returned, or one story.
    models
        For a discovery or story: a model, a list of its versions, or a mapping of name to version.
        Their calls will do too. They add a Sankey diagram from lineages to each version's calls.
    truth, mapping
        For calls: the true labels, as `Calls.confusion` takes them. They add the confusion matrix.
    method
        "pca", "tsne" or a key of `obsm`. The default is your own UMAP if the cells have one, or
        else PCA for each time point of a course, and t-SNE for other results.
    genes
        Genes that a report must hold. Markers and well-known genes follow, then others as fit.
    columns
        Columns of `obs` to hold besides those that the analysis used. No others reach a saved
        notebook or a report.
    max_cells
        Of more cells a sample is drawn, with rare groups kept. Counts and selections cover all.

    Returns
    -------
    Explorer
        A widget. `selection` and `colour` can be read and set, as can a story's `reference`, `k`
        and `time`, and a tree's `lineage`. `figure`, `table` and `save` give each of its `views`.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.mouse_embryo_qpcr()
    >>> explorer = cs.explore(cs.discover(cells, time="stage", k=[2, 3], resamples=0))
    >>> explorer.reference, explorer.k = 64, 3
    >>> explorer.selection = explorer.story.cells.filter(time=64, lineage="C")
    >>> explorer.table("genes")["gene"][0]
    'Gata4'
    """
    # Results are told apart without their classes, which would load both halves of the package.
    result = getattr(result, "best", result)
    kind = result.label_column if isinstance(result, Labelling) else None
    compared = hasattr(type(result), "abundance")
    if kind not in ("lineage", "state", "label") and not (compared or isinstance(result, Change)):
        raise InputError(
            f"explore takes the result of discover, trace, predict, compare or differential, "
            f"not {type(result).__name__}."
        )
    for name, value, fits in (
        ("models", models, kind == "lineage"),
        ("truth", truth, kind == "label"),
        ("mapping", mapping, truth is not None),
    ):
        if value is not None and not fits:
            raise InputError(f"{name}= goes with {_OPTIONS[name]}. Leave it out here.")
    if not isinstance(max_cells, int) or max_cells < 1:
        raise InputError(f"max_cells must be a whole number above 0, not {max_cells!r}.")
    usual = "pca" if kind in ("lineage", "state") else "tsne"
    method = usual if result.source is None else chosen(result.source, method, usual)
    options = Options(method, one_or_many(genes), one_or_many(columns), max_cells)

    if compared:
        from cellstory.views.widgets.conditions import EffectExplorer

        return EffectExplorer(result, options)
    if kind == "lineage":
        return StoryExplorer(result, models, options)
    if kind == "state":
        return TreeExplorer(result, options)
    if kind == "label":
        return CallsExplorer(result, truth, mapping, options)
    return ChangeExplorer(result, options)
