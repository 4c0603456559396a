"""Populations under a broad label that its one profile would miss, as ciliated under "epithelial".

They are among the cells that fit their own type badly. Mislabelled cells, doublets and poor cells
are there too, but only a population has genes of its own, which no type has nearly as much of.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cellstory._utils.parallel import on_threads
from cellstory.classifier.counts import GeneAligner, read_rows
from cellstory.classifier.markers import markers_among
from cellstory.classifier.parts import ModelParts
from cellstory.classifier.predicting.novelty import novelty_scorer
from cellstory.data.expression import Expression

_FEWEST = 25  # cells of a population
_SEARCHED = 1500  # cells of one type
_STRAYS = 400  # of those that misfit, the most that are compared with each other
_MISFIT = 0.2
_OWN = 7  # the sum of the log values by which its own genes exceed twice those of any type
_TRIES = 6
_ROUNDS = 3


class Population(NamedTuple):
    """Some `rows` of the source, from the `group` of that place, and their strongest own genes."""

    group: int
    rows: np.ndarray
    genes: np.ndarray


def populations(
    model: ModelParts, source: Expression, aligner: GeneAligner, members: list[np.ndarray]
) -> list[Population]:
    """Those among the rows of each of the last profiles, which are in an order of their content."""
    searched = [rows[: _SEARCHED * (len(rows) >= 2 * _FEWEST)] for rows in members]
    rows = np.concatenate(searched)
    if not len(rows):
        return []
    profiles, present = model.profiles, aligner.present
    markers = model.markers if present.all() else markers_among(profiles, present)
    if not len(markers.genes):
        return []
    own = np.zeros(source.shape[0], np.intp)
    for profile, each in enumerate(searched, len(profiles) - len(members)):
        own[each] = profile
    scorer, misfit = novelty_scorer(markers), np.zeros(source.shape[0])

    def judge(piece: np.ndarray) -> None:
        counts = aligner.counts(source.read(piece), markers.genes)
        misfit[piece] = scorer.fit(counts.features(), own[piece], counts.depths).misfit

    def search(group: int) -> list[Population]:
        each = searched[group]
        strays = each[misfit[each] > _MISFIT][: max(len(each) - _FEWEST, 0)]
        if len(strays) < _FEWEST:
            return []
        share, strays, row = len(strays) / len(each), strays[:_STRAYS], own[each[0]]
        features = aligner.counts(read_rows(source, strays), np.arange(aligner.genes)).features()
        # The strays' own profile counts without them, or a large population would hide in it.
        rest = (profiles.mean[row] - share * features.mean(axis=0)) / (1 - share)
        usual = 2 * np.maximum(np.where(highest == row, second, first), rest)
        return [Population(group, strays[at], genes) for at, genes in _among(features, usual)]

    highest = profiles.mean.argmax(axis=0)
    second, first = np.partition(profiles.mean, -2, axis=0)[-2:]
    on_threads(judge, source.pieces(np.sort(rows)), shared=(), what="Checking types")
    found = on_threads(search, range(len(members)), shared=(), what="Finding populations")
    return list(chain.from_iterable(found))


def _among(
    features: sparse.csr_array, usual: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The cells and own genes of each population in (cells, genes) log values."""
    genes = np.flatnonzero(np.bincount(features.indices, minlength=len(usual)) >= _FEWEST // 5)
    values, usual, cells = features[:, genes].toarray(), usual[genes], np.arange(features.shape[0])
    directions = np.maximum(values - usual, 0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + np.float32(1e-9)
    alike = directions @ directions.T
    for _ in range(_TRIES):
        if len(cells) < _FEWEST:
            return
        table = alike[np.ix_(cells, cells)]
        seed = np.sort(table)[:, -_FEWEST:].sum(axis=1).argmax()
        inside = cells[np.argsort(-table[seed], kind="stable")[:_FEWEST]]
        for _ in range(_ROUNDS):  # the cells that have over half as much of those genes
            scores = values @ np.maximum(values[inside].mean(axis=0) - usual - 0.5, 0)
            inside = cells[scores[cells] >= scores[inside].mean() / 2]
        raised = values[inside].mean(axis=0) - usual
        if len(inside) >= _FEWEST and raised[raised > 1].sum() >= _OWN:
            yield inside, genes[np.argsort(-raised, kind="stable")[:3]]
        cells = np.setdiff1d(cells, inside)
