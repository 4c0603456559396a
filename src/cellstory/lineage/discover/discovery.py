"""Lineages from one reference time point (Shah et al. 2020)."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from cellstory._utils.errors import InputError, checked_seed, preview
from cellstory._utils.parallel import one_blas_thread
from cellstory.data.columns import one_or_many
from cellstory.data.expression import Values
from cellstory.data.time import TimePoints
from cellstory.lineage.common.clustering.consensus import VOTERS
from cellstory.lineage.common.clustering.distances import squared_distances
from cellstory.lineage.common.course import prepare, settings
from cellstory.lineage.common.resampling import checked_resamples, find_states
from cellstory.lineage.discover.learners import check_learners
from cellstory.lineage.discover.ranking import Resamples, ranking
from cellstory.lineage.discover.scores import Candidate
from cellstory.lineage.discover.search import MAX_K, Search, SearchParams, search
from cellstory.lineage.discover.story import Discovery
from cellstory.lineage.discover.transfer import SVMParams

_RESAMPLES = 20
_TRAINING_CELLS = 2000  # of a reference; more would cost much and move few labels
# With more, a cell goes to the nearest centre of k-means, which is all that the SVM then learns.
_MANY_CELLS = 5000

USUAL_KS = range(2, 11)

_PAPER_GAMMA = 1e-4
# The paper's gamma on its own data, in units of one over the median squared distance.
_PAPER_SCALE = 0.27
_BANDWIDTH_CELLS = 1000


@one_blas_thread()
def discover(
    cells: Any,
    time: str,
    sample: str | bool | None = None,
    *,
    k: int | Iterable[int] | Mapping[Any, int] | str = USUAL_KS,
    recipe: str = "default",
    layer: str | None = None,
    values: Values | None = None,
    order: Sequence[Any] | None = None,
    ignore: str | Iterable[str] | None = None,
    clusterer: Any = "kmeans",
    classifier: Any = None,
    gamma: float | str | None = None,
    resamples: int | None = None,
    seed: int = 0,
    tree: Any = None,
) -> Discovery:
    """Find the lineages of a time course, with no prior knowledge.

    Each time point in turn is the reference: its cells are clustered, and a classifier carries
    the clusters to all other time points. Each (reference, k) is a candidate story. Its adjusted
    reliability score (ARS) is high where what it predicts agrees with how the time points cluster
    by themselves.

    Parameters
    ----------
    cells
        An AnnData of counts, normalised, log or scaled values. It is not changed.
    time
        The column of `cells.obs` with each cell's time point.
    sample
        The column with its embryo or donor. A difference that exists only between samples then
        makes no lineage, and resamples leave out whole samples. The default recipe uses a column
        with a name such as "sample" or "embryo" if there is just one, unless its samples differ
        as sorted populations do; False turns that off.
    k
        The numbers of clusters to search, at most 30. Or one for each time point: a mapping of
        time to k, a single number, or "silhouette".
    recipe
        "default" removes sequencing depth, ranks over resamples and may find one population.
        "paper" is the published method.
    layer, order
        The matrix to use, and the time points from first to last where their names do not say.
    values
        What the matrix holds, where the guess in `notes` is wrong: "counts", "normalised", "log"
        (natural), "log2", "log10", "scaled" (used as it is) or "ct" (raw qPCR cycles).
    ignore
        Genes to leave out. The default recipe also sets aside those of the cell cycle, of sex and
        of the mitochondrial genome.
    clusterer
        "kmeans", "leiden" (its resolution is scanned for each k) or a scikit-learn clusterer.
    classifier
        A scikit-learn classifier, in place of the Gaussian-kernel SVM. Above 5,000 cells, the
        default recipe gives a cell to the nearest centre of k-means, unless there is a `gamma`.
    gamma
        The SVM's bandwidth: a number, or "median" to take it from the distances between cells.
        The default is "median", and 1e-4 in the paper's recipe.
    resamples
        The default is 20, and none in the paper's recipe.
    seed
        The same input and seed give the same result, in any order of rows and genes.
    tree
        The result of `trace` on these cells. The stories take its letters and colours, as by
        `lettered_like`. With the same settings and values, its work is not done again.

    Returns
    -------
    Discovery
        Every candidate story, ranked. `best` is the first.

    Examples
    --------
    >>> import cellstory as cs
    >>> found = cs.discover(cs.datasets.simulate(leaves=2, times=3, cells=100), time="time")
    >>> found.best.k
    2
    """
    paper = recipe == "paper"
    if resamples is None:
        resamples = 0 if paper else _RESAMPLES
    asked = checked_k(k)
    resamples, seed = checked_resamples(resamples, least=0), checked_seed(seed)
    ignore = tuple(map(str, one_or_many(ignore)))
    check_gamma(gamma)
    check_learners(clusterer, classifier)
    wanted = settings(time, sample, layer, values, order, ignore, seed)
    if not (tree is None or hasattr(tree, "topology")):
        raise InputError(f"tree must be the result of trace, not {type(tree).__name__}.")
    by_states = recipe == "default" and isinstance(asked, tuple)
    if by_states and tree is not None and tree.course.stands_for(cells, wanted):
        course, states = tree.course, tree.course.reusable["states"]
    else:
        course, states = prepare(cells, **wanted, recipe=recipe), None
    own = own_clusters(asked, course.time, paper)
    if own == "states" and states is None:
        course, states = find_states(course, VOTERS, seed)
    points = [course.features[rows] for rows in course.rows]
    ks = asked if isinstance(asked, tuple) else USUAL_KS
    usual = not paper and gamma is None and clusterer == "kmeans"
    if classifier is not None:
        carrier, described = classifier, str(classifier)
    elif usual and sum(map(len, points)) > _MANY_CELLS:
        carrier, described = None, "nearest centre"
    else:
        carrier, described = svm_params(points, gamma, paper), "SVM"
    method = SearchParams(
        largest_k=max(*ks, *(own if isinstance(own, tuple) else ks)),
        own=own,
        clusterer=clusterer,
        classifier=carrier,
        guarded=not paper,
        training_cells=None if paper else _TRAINING_CELLS,
        seed=seed,
    )
    again = Resamples(course, method, states)
    found = search(points, again.whole(), method)
    candidates = _candidates(found, asked, points)
    table = ranking(found, candidates, again, resamples)
    parameters = {
        "time": time,
        "sample": course.sample,
        "k": asked,
        "recipe": recipe,
        "layer": layer,
        "values": values,
        "order": None if order is None else course.time.values,
        "ignore": ignore or None,
        "clusterer": str(clusterer),
        "classifier": described,
        "gamma": carrier.gamma if isinstance(carrier, SVMParams) else None,
        "resamples": resamples,
        "seed": seed,
    }
    result = Discovery(course, method, found, again, table, parameters)
    return result if tree is None else result.lettered_like(tree)


def _candidates(found: Search, asked: Any, points: Sequence[np.ndarray]) -> list[Candidate]:
    """The candidates that are ranked, with one population among them if it is the answer."""
    if isinstance(asked, tuple):
        wanted = [(index, k) for index in range(len(points)) for k in asked]
    else:
        wanted = [(index, k) for index, k in enumerate(found.own or ()) if k > 1]
    candidates = [candidate for candidate in wanted if candidate in found.classes]
    if isinstance(asked, tuple) and found.own is not None and max(found.own) == 1:
        return [(int(np.argmax([len(values) for values in points])), 1), *candidates]
    if not candidates:
        raise InputError(
            f"No time point could be divided into k = {asked} clusters. The largest has "
            f"{max(map(len, points)):,} cells. Give another k, or another clusterer."
        )
    return candidates


def checked_k(k: Any) -> Any:
    """`k` as "silhouette", a number, a mapping of time to number, or a sorted tuple to search."""
    if isinstance(k, str) and k == "silhouette":
        return k
    if isinstance(k, Mapping):
        return {time: _count(count, 1) for time, count in k.items()}
    if isinstance(k, str) or not isinstance(k, Iterable):
        return _count(k, 2)
    if not (ks := {_count(count, 1) for count in k} - {1}):
        raise InputError(f"k is {k!r}, which holds no number from 2 to {MAX_K}.")
    return tuple(sorted(ks))


def check_gamma(gamma: Any) -> None:
    """Refuses a bandwidth that cannot be used."""
    named = gamma is None or (isinstance(gamma, str) and gamma == "median")
    if not (named or (isinstance(gamma, Real) and 0 < float(gamma) < np.inf)):
        raise InputError(f'gamma is {gamma!r}; give a positive number or "median".')


def own_clusters(k: Any, time: TimePoints, paper: bool) -> str | tuple[int, ...]:
    """`SearchParams.own` for a checked `k`."""
    if isinstance(k, tuple):
        return "predicted" if paper else "states"
    if isinstance(k, str):
        return k
    if isinstance(k, int):
        return (k,) * len(time)
    counts = {time.index(value): count for value, count in k.items()}
    if absent := [str(value) for index, value in enumerate(time.values) if index not in counts]:
        raise InputError(f"k has no number for {preview(absent)}. Give one for each time point.")
    return tuple(counts[index] for index in range(len(time)))


def svm_params(points: Sequence[np.ndarray], gamma: float | str | None, paper: bool) -> SVMParams:
    """The recipe's SVM, with the user's bandwidth if there is one."""
    if gamma is None:
        gamma = _PAPER_GAMMA if paper else "median"
    if gamma == "median":
        gamma = _PAPER_SCALE / _median_squared_distance(points)
    # With a kernel this wide, C = 1 would hand a small cluster's cells to its large neighbour.
    return SVMParams(float(gamma), 1.0) if paper else SVMParams(float(gamma), 10.0, balanced=True)


def _count(k: Any, least: int) -> int:
    if isinstance(k, bool) or not isinstance(k, Integral):
        raise InputError(
            f"k holds {k!r}. Give whole numbers to search, such as range(2, 11); one number; "
            'a mapping of time to number; or "silhouette".'
        )
    if not least <= int(k) <= MAX_K:
        raise InputError(
            f"k holds {k}, but it must lie between {least} and {MAX_K}. "
            "For more lineages than one reference can hold, use cellstory.trace."
        )
    return int(k)


def _median_squared_distance(points: Sequence[np.ndarray]) -> float:
    """Over the whole course, so that the kernel spans the shifts between time points."""
    step = -(-sum(map(len, points)) // _BANDWIDTH_CELLS)
    sample = np.concatenate([values[::step] for values in points]).astype(np.float64)
    distances = squared_distances(sample, sample)[np.triu_indices(len(sample), 1)]
    return float(np.median(distances)) or 1.0
