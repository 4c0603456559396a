"""Naming cells: one pass finds each sample's landmarks, and another calls a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cellstory._utils.parallel import one_blas_thread
from cellstory._utils.progress import progress
from cellstory.classifier.counts import SIZE, Counts, GeneAligner, read_rows
from cellstory.classifier.parts import ModelParts
from cellstory.classifier.predicting import remarks
from cellstory.classifier.predicting.adaptation import Adaptation, adapted
from cellstory.classifier.predicting.ambient import (
    ambient_shares,
    maybe_empty,
    shallow,
    without_ambient,
)
from cellstory.classifier.predicting.branches import Branches
from cellstory.classifier.predicting.novelty import (
    NoveltyScorer,
    as_novelty,
    concede,
    novelty_scorer,
    tempered,
)
from cellstory.classifier.profiles import TypeProfiles
from cellstory.classifier.weights import Weights, softmax
from cellstory.data.columns import groups
from cellstory.data.droplets import empty_droplets
from cellstory.data.expression import Expression
from cellstory.data.matrix.sparse_columns import taken
from cellstory.data.palette import UNKNOWN

LANDMARKS = 3000  # cells of one sample that its adaptation is fitted to
_FEWEST_LANDMARKS = 5
_SURELY_SEEN = 20  # molecules of a gene that are expected in a sample of any of the types
_JOINED = 0.1  # the share of such genes that are zero, from which all zeros were not measured


@dataclass(frozen=True)
class Prediction:
    """A row per cell. `nearest` is never the type "unknown", and means nothing where `empty`."""

    probabilities: np.ndarray
    nearest: np.ndarray
    novelty: np.ndarray
    empty: np.ndarray
    genes_found: int
    notes: tuple[str, ...]
    remarks: tuple[str, ...]


class _Called(NamedTuple):
    probabilities: np.ndarray  # (cells, types)
    novelty: np.ndarray
    empty: np.ndarray


@dataclass(frozen=True)
class _Caller:
    """Calls the cells of one sample by their markers."""

    aligner: GeneAligner
    scorer: NoveltyScorer
    types: np.ndarray  # (profiles, types) ones and zeros
    branches: Branches | None
    adaptation: Adaptation | None = None
    ambient: np.ndarray | None = None  # (transcriptome,) shares of a cell's molecules

    def __call__(self, block: sparse.csr_array) -> _Called:
        scorer, markers = self.scorer, self.scorer.markers
        if self.adaptation is None:
            counts = self.aligner.counts(block, markers.genes)
            features = counts.features()
            probabilities = tempered(softmax(markers.logits(features)))
            own = scorer.fit(features, probabilities.argmax(axis=1), counts.depths)
            excess = own.excess_alone
        else:
            genes = self.adaptation.landmarks.genes
            counts = self.aligner.counts(block, genes)
            if self.ambient is not None:
                counts = without_ambient(counts, self.ambient[genes])
            wider = counts.features()
            features = taken(wider, np.arange(len(markers.genes)))
            probabilities, excess, own, around = self.adaptation.call(
                scorer, wider, features, counts.depths
            )
        rows = probabilities.argmax(axis=1)
        # Of two types in one droplet, either name is right half of the time at best.
        distance = self.adaptation.distance if self.adaptation else 0
        if self.ambient is not None:
            distance *= 2  # a pooled profile also lacks the tissue's ambient RNA
        second, chance = scorer.second_type(features, rows, own.size, distance)
        concede(probabilities, np.arange(len(rows)), rows, second, 0.49 * chance)
        pool = self.adaptation.pool if self.adaptation else None
        empty = maybe_empty(markers.profiles, counts, rows, self.aligner.coverage, pool)
        probabilities = probabilities @ self.types
        if self.branches and self.adaptation:
            apart = around @ self.adaptation.apart
            probabilities, excess = self.branches.widened(probabilities, excess, apart, rows)
        # The further a cell is beyond the border, the less its probabilities mean.
        foreign = np.clip(2 * (excess - 1), 0, 0.9).astype(np.float32)[:, None]
        probabilities = probabilities * (1 - foreign) + foreign / self.types.shape[1]
        return _Called(probabilities, as_novelty(excess), empty)


def predict(model: ModelParts, source: Expression, sample: str | None, adapt: bool) -> Prediction:
    """See `Model.predict`."""
    aligner, notes = model.aligner(source.genes)
    samples: np.ndarray = np.zeros(source.shape[0], np.int32)
    if sample is not None:
        samples = np.unique(groups(source.obs, sample).codes, return_inverse=True)[1] * adapt
    dropped, present = np.zeros(len(samples), bool), aligner.present
    said: tuple[str, ...] = ()
    if model.weights is not None:
        blocks = source.map(_by_network, aligner, model.weights, what="Predicting")
    else:
        with one_blas_thread():  # the products are small, and more threads only wait for each other
            if adapt:
                callers, dropped = _adapted_callers(model, source, aligner, samples)
            else:
                callers = [_caller(model, aligner)]
            blocks = source.map(_call, callers, what="Predicting", along=samples)
            notes = (*notes, *_gene_notes(model, aligner, callers))
        present = np.any([caller.aligner.present for caller in callers], axis=0)
        said = remarks.of_query(model, [each.adaptation for each in callers], np.bincount(samples))
    probabilities, novelty, empty = map(np.concatenate, zip(*blocks, strict=True))

    named = np.array([name != UNKNOWN for name in model.types])
    nearest = np.flatnonzero(named)[probabilities[:, named].argmax(axis=1)]
    # Above one half exactly where a learned "unknown" class beats every type.
    rejected = probabilities[:, ~named].sum(axis=1, dtype=float)
    rejected /= rejected + probabilities[np.arange(len(nearest)), nearest] + 1e-30
    novelty, empty = np.maximum(novelty, rejected), empty | dropped
    if count := int(dropped.sum()):
        notes = (*notes, f"Unknown as empty droplets: {count:,} barcodes.")
    if count := int((empty & ~dropped).sum()):
        notes = (*notes, f"Unknown for want of counts: {count:,} of {len(empty):,} cells.")
    found = int(present[model.inputs].sum())
    return Prediction(probabilities, nearest, novelty, empty, found, notes, said)


def _by_network(block: sparse.csr_array, aligner: GeneAligner, weights: Weights) -> _Called:
    """As SuperCT calls cells."""
    counts = aligner.counts(block, weights.inputs)
    probabilities = softmax(weights.logits(counts.features(binary=True)))
    return _Called(probabilities, np.zeros(block.shape[0]), counts.depths == 0)


def _call(block: sparse.csr_array, samples: np.ndarray, callers: list[_Caller]) -> _Called:
    if (samples == samples[0]).all():
        return callers[samples[0]](block)
    parts = [callers[code](block[samples == code]) for code in np.unique(samples)]
    back = np.argsort(np.argsort(samples, kind="stable"))
    return _Called(*(np.concatenate(arrays)[back] for arrays in zip(*parts, strict=True)))


def _caller(model: ModelParts, aligner: GeneAligner) -> _Caller:
    markers = model.markers_among(aligner.present)
    types = np.eye(len(model.types), dtype=np.float32)[model.profiles.types]
    return _Caller(aligner, novelty_scorer(markers), types, Branches.of(model))


def _adapted_callers(
    model: ModelParts, source: Expression, aligner: GeneAligner, samples: np.ndarray
) -> tuple[list[_Caller], np.ndarray]:
    """A caller for each sample, and a mask of the empty droplets."""
    parts = source.map(_measured, aligner, what="Sampling cells")
    keys, depths, totals = map(np.concatenate, zip(*parts, strict=True))
    dropped = empty_droplets(totals, source)
    usable = ~dropped & ~shallow(depths, aligner.coverage)
    order = np.lexsort((depths, keys, ~usable, samples))
    plain: dict[bytes, _Caller] = {}
    callers = []
    for rows in progress(np.split(order, np.bincount(samples).cumsum()[:-1]), what="Adapting"):
        drawn, own, counts = rows[usable[rows]][:LANDMARKS], aligner, None
        if len(drawn) >= _FEWEST_LANDMARKS:
            block = read_rows(source, drawn)
            counts = aligner.counts(block, np.arange(aligner.genes))
            if (absent := _unmeasured(model.profiles, counts, aligner.present)).any():
                own = model.covered(aligner.without(absent))
                counts = own.counts(block, np.arange(aligner.genes))
        if (key := np.packbits(own.present).tobytes()) not in plain:
            plain[key] = _caller(model, own)
        caller = plain[key]
        if counts is not None:
            if model.pooled.any():
                shares = ambient_shares(model.profiles, counts)
                caller, counts = replace(caller, ambient=shares), without_ambient(counts, shares)
            learned = adapted(model.profiles, caller.scorer, counts, aligner.foreign)
            scorer = caller.scorer.without_seconds(learned.barred.sum(axis=0) > 0)
            caller = replace(caller, scorer=scorer, adaptation=learned)
        callers.append(caller)
    return callers, dropped


def _measured(block: sparse.csr_array, aligner: GeneAligner) -> tuple[np.ndarray, ...]:
    """Each cell's fingerprint, molecules in the model's genes, and total."""
    keys, _, depths = aligner.measure(block)
    return keys, depths, block.sum(axis=1)


def _unmeasured(profiles: TypeProfiles, counts: Counts, present: np.ndarray) -> np.ndarray:
    """A mask of the genes that are listed but were not measured, as after an outer join.

    A gene that no cell has may be evidence: it is the marker of a type that the query lacks. Only
    a gene that every type expresses cannot be. If many of those are zero, no zero says anything.
    """
    silent = present & (np.bincount(counts.values.indices, minlength=len(present)) == 0)
    lowest = np.where(profiles.measured, profiles.level, np.inf).min(axis=0)
    sure = present & (lowest * counts.depths.sum() / SIZE >= _SURELY_SEEN) & np.isfinite(lowest)
    sure[sure] = lowest[sure] >= 0.2 * np.median(profiles.level[:, sure], axis=0)
    return silent & ((silent & sure).sum() > _JOINED * sure.sum() + 3)


def _gene_notes(model: ModelParts, listed: GeneAligner, callers: list[_Caller]) -> Iterator[str]:
    caller = min(callers, key=lambda each: each.aligner.present.sum())
    present = caller.aligner.present
    if count := int(listed.present.sum() - present.sum()):
        yield f"Taken as not measured, being zero in every cell of a sample: {count:,} genes."
    if present[model.inputs].mean() < 0.9:
        yield from remarks.of_genes(model, caller.scorer.markers)
