"""Learning from labelled cells: a first model, or the next version of one."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from cellstory._utils.errors import InputError, checked_seed, preview
from cellstory._utils.progress import progress
from cellstory.classifier.counts import GeneAligner, read_rows
from cellstory.classifier.hierarchy import Hierarchy
from cellstory.classifier.markers import markers_among
from cellstory.classifier.parts import ModelParts
from cellstory.classifier.profiles import (
    FEWEST,
    FEWEST_SHARING,
    TypeProfiles,
    add_cells,
    coarsened,
    from_sums,
)
from cellstory.classifier.recipes import MOST_TYPES, PAPER, Step
from cellstory.classifier.training.held_out import HeldOut, to_hold_out
from cellstory.classifier.training.populations import Population, populations
from cellstory.classifier.training.training_set import gather
from cellstory.classifier.weights import Weights
from cellstory.data.columns import Groups, is_placeholder, one_or_many, text_of
from cellstory.data.droplets import empty_droplets
from cellstory.data.expression import Expression
from cellstory.data.genes.identity import Genes
from cellstory.data.palette import UNKNOWN

Action = Literal["train", "refine", "expand"]


@dataclass(frozen=True)
class Labels:
    """The groups of cells to learn a profile from, and the type that each stands for."""

    label: str  # what the user gave, for the history
    groups: Groups
    types: tuple[str, ...]
    placeholders: tuple[str, ...]


def to_learn(found: Groups, label: str, unknown: Iterable[str]) -> Labels:
    """Placeholders mean no label. Each name in `unknown` is learned, as a kind of "unknown"."""
    given = {text_of(name) for name in one_or_many(unknown)}
    if absent := sorted(given - set(found.names)):
        raise InputError(
            f"unknown= names {preview(absent)}, but {label!r} holds {preview(found.names, 40)}."
        )
    kept = sorted(name for name in found.names if name in given or not is_placeholder(name))
    place = {name: code for code, name in enumerate(kept)}
    lookup = np.array([*(place.get(name, -1) for name in found.names), -1], np.int32)
    types = tuple(UNKNOWN if name in given else name for name in kept)
    ignored = tuple(name for name in found.names if name not in place)
    return Labels(label, Groups(tuple(kept), lookup[found.codes]), types, ignored)


def learn(
    action: Action,
    start: ModelParts | str,
    source: Expression,
    labels: Labels,
    hierarchy: Any,
    seed: int,
) -> ModelParts:
    """Add the profiles of these cells to a model, or to none if `start` names a recipe."""
    earlier, recipe = (None, start) if isinstance(start, str) else (start, start.recipe)
    random = np.random.default_rng(seed := checked_seed(seed))
    known, steps = (earlier.types, earlier.steps) if earlier else ((), ())
    _catalogue(action, known, labels.types, labels.label)  # refuses before the matrix is read
    genes, aligner, notes = _genes(source, earlier)
    sums, depths, totals, members = _summarise(source, aligner, labels.groups)
    if (droplets := empty_droplets(totals, source) & (labels.groups.codes >= 0)).any():
        notes = (*notes, f"Left out as empty droplets: {droplets.sum():,} barcodes.")
        kept = Groups(labels.groups.names, np.where(droplets, -1, labels.groups.codes))
        sums, _, _, members = _summarise(source, aligner, kept)
    sizes = np.array([len(rows) for rows in members])
    notes = (*source.notes, *notes, *_left_out(labels, depths), *_few(labels.groups.names, sizes))

    held = np.flatnonzero(sizes >= FEWEST_SHARING)
    names, members = [labels.types[code] for code in held], [members[code] for code in held]
    if not earlier and sizes.any() and sizes[held].sum() < FEWEST:
        raise InputError(
            f"Training needs {FEWEST} labelled cells, and {FEWEST_SHARING} of a type, but there "
            f"are {sizes[held].sum()}."
        )
    among = ""
    if len(held) < len(sizes):
        sums, among = sums[held], f" among the types of {FEWEST_SHARING} or more cells"
    types = _catalogue(action, known, names, labels.label, among)
    if recipe == "paper" and UNKNOWN not in types:
        types = (*types, UNKNOWN)
    codes = np.array([types.index(name) for name in names])
    cells = _Cells(source, aligner, depths, codes, sums, members)

    added = tuple(name for name in types if name not in known)
    step = Step(action, labels.label, int(sizes[held].sum()), len(types), added, seed)
    tree = (earlier.hierarchy if earlier else Hierarchy()).extended(
        hierarchy, [*types, *labels.types]
    )
    weights = earlier.weights if earlier else None
    profiles = _joined(earlier, cells)
    model = ModelParts(types, genes, profiles, weights, (*steps, step), (), tree.restricted(types))
    if recipe == "default":
        _require_genes(model, model.inputs)
        if found := list(populations(model, source, aligner, members)):
            notes, cells = (*notes, _apart(found, names, genes)), cells.with_own_groups(found)
            model = replace(model, profiles=_joined(earlier, cells))
    cells = replace(cells, members=[random.permutation(rows) for rows in cells.members])
    if recipe == "paper":
        weights, scored = _fit_network(model, cells, random)
        model = replace(model, weights=weights)
    else:
        scored = _score_profiles(model, cells)
    if scored.alarm:
        warnings.warn(scored.alarm, stacklevel=4 if earlier else 3)
    return replace(model, notes=(*notes, *scored.notes()))


@dataclass(frozen=True)
class _Cells:
    """The cells of each new profile, in an order that is not that of the rows."""

    source: Expression
    aligner: GeneAligner
    depths: np.ndarray  # of all rows
    types: np.ndarray
    sums: np.ndarray  # (profiles, genes, 4)
    members: list[np.ndarray]

    def profiles(self, step: int) -> TypeProfiles:
        sizes = np.array([len(rows) for rows in self.members])
        typical = np.array([np.median(self.depths[rows]) for rows in self.members])
        return from_sums(self.sums, self.types, sizes, typical, self.aligner, step)

    def with_own_groups(self, found: list[Population]) -> "_Cells":
        """With each population taken out of its group, as a further one of the same type."""
        groups, parts = [each.group for each in found], [each.rows for each in found]
        rows, own = np.concatenate(parts), np.zeros((len(found), *self.sums.shape[1:]))
        counts = self.aligner.counts(read_rows(self.source, rows), np.arange(self.aligner.genes))
        add_cells(own, counts, np.repeat(np.arange(len(parts)), [len(each) for each in parts]))
        sums = np.concatenate([self.sums, own])
        for group, part in zip(groups, own, strict=True):
            sums[group] = np.maximum(sums[group] - part, 0)
        members = [each[~np.isin(each, rows)] for each in self.members]
        types = np.append(self.types, self.types[groups])
        return replace(self, types=types, sums=sums, members=members + parts)


def _joined(earlier: ModelParts | None, cells: _Cells) -> TypeProfiles:
    """The earlier profiles, then those of these cells as they are stored."""
    if earlier is None:
        return coarsened(cells.profiles(0), None)
    before = earlier.profiles
    profiles = before.joined(coarsened(cells.profiles(before.steps.max() + 1), before))
    return _without_named(profiles, earlier.types)


def _summarise(
    source: Expression, aligner: GeneAligner, groups: Groups
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
    """(groups, genes, 4) sums, every cell's depth and total, and each group's cells with counts."""
    codes = groups.codes
    sums = np.zeros((len(groups.names), aligner.genes, 4))
    (depths, totals), keys = np.zeros((2, len(codes)), np.float32), np.zeros(len(codes), np.uint64)
    for span in progress(source.spans(), what="Summarising types"):
        block = source.read(span)
        measures = aligner.measure(block)
        depths[span], keys[span] = measures.depths, measures.fingerprints
        totals[span] = block.sum(axis=1)
        add_cells(sums, aligner.counts(block, np.arange(aligner.genes), measures), codes[span])
    rows = np.flatnonzero((codes >= 0) & (depths > 0))
    rows = rows[np.lexsort((depths[rows], keys[rows], codes[rows]))]
    parts = np.split(rows, np.bincount(codes[rows], minlength=len(sums)).cumsum()[:-1])
    return sums, depths, totals, parts


def _without_named(profiles: TypeProfiles, known: tuple[str, ...]) -> TypeProfiles:
    """Without each earlier profile that is nearest to a new type, and it to that.

    Only "unknown" profiles go, and the lesser populations of a broad label: those now have a name.
    """
    unknown = np.isin(profiles.types, [at for at, name in enumerate(known) if name == UNKNOWN])
    named = (unknown | ~profiles.major) & (profiles.steps != profiles.steps[-1])
    if not named.any():
        return profiles
    mean = markers_among(profiles, profiles.measured[-1]).profiles.mean
    gram = mean @ mean.T
    distances = np.diag(gram) - 2 * gram + np.diag(np.full(len(gram), np.inf))
    nearest = distances.argmin(axis=1)
    named &= (profiles.types[nearest] >= len(known)) & (nearest[nearest] == np.arange(len(gram)))
    return profiles.take(np.flatnonzero(~named))


def _score_profiles(model: ModelParts, cells: _Cells) -> HeldOut:
    """Call some cells of each new profile by profiles that lack them. This spends their sums."""
    held = [to_hold_out(rows) for rows in cells.members]
    sizes = np.array([len(rows) for rows in held])
    owners, aligner = np.repeat(np.arange(len(held)), sizes), cells.aligner
    if not len(owners):
        return HeldOut(model.types, owners, owners)
    block = read_rows(cells.source, np.concatenate(held))
    sums = np.negative(cells.sums, out=cells.sums)
    add_cells(sums, aligner.counts(block, np.arange(aligner.genes)), owners)
    older = len(model.profiles) - len(held)
    whole, depths = model.profiles.cells[older:], model.profiles.depths[older:]
    rest = from_sums(sums, cells.types, sizes - whole, depths, aligner, 0)
    rest = replace(rest, cells=-rest.cells, mean=np.maximum(rest.mean, 0))
    profiles = model.profiles.take(np.arange(older)).joined(rest)
    markers = markers_among(profiles, aligner.present)
    rows = markers.logits(aligner.counts(block, markers.genes).features()).argmax(axis=1)
    return HeldOut(model.types, cells.types[owners], profiles.types[rows])


def _fit_network(
    model: ModelParts, cells: _Cells, random: np.random.Generator
) -> tuple[Weights, HeldOut]:
    """SuperCT's network, from the model's earlier one if it has one."""
    from cellstory.classifier.training import fit_paper  # only this imports Keras

    genes, profiles = model.transcriptome, model.profiles
    usable = profiles.detected.any(axis=0) & (genes.homologous if genes.species else True)
    inputs = model.weights.inputs if model.weights else np.flatnonzero(usable).astype(np.int32)
    _require_genes(model, inputs)
    rows_of = dict(enumerate(cells.members, len(profiles) - len(cells.members)))
    shown = gather(cells.source, cells.aligner, rows_of, profiles, inputs, random)
    types, unknown = len(model.types), model.types.index(UNKNOWN)
    weights = fit_paper.fit(shown, inputs, model.weights, types, unknown, PAPER, random)
    rows = np.flatnonzero(shown.held_out)
    called = weights.logits(shown.values[rows].astype(np.float32)).argmax(axis=1)
    return weights, HeldOut(model.types, shown.types[rows], called)


def _require_genes(model: ModelParts, inputs: np.ndarray) -> None:
    if not len(inputs):
        raise InputError(
            f"No gene tells the types apart ({preview(model.types)}) among "
            f"{preview(model.transcriptome.names)}. Check the labels, and give the full matrix."
        )


def _catalogue(
    action: Action, known: tuple[str, ...], names: Iterable[str], label: str, among: str = ""
) -> tuple[str, ...]:
    """The types after this step, or a refusal."""
    given = list(names)
    new = sorted(set(given) - set(known), key=lambda name: (name == UNKNOWN, name))
    if not given:
        raise InputError(f"No cell{among} has both counts and a type in the column {label!r}.")
    if len(known) + len(new) > MOST_TYPES:
        raise InputError(
            f"A model holds at most {MOST_TYPES} types, but the column {label!r} would make "
            f"{len(known) + len(new):,} ({preview(new)}). Give the column of cell types."
        )
    if action == "train" and len(new) < 2:
        raise InputError(
            f"Training needs two types, but {label!r} holds only {preview(new)}{among}."
        )
    if action == "refine" and set(new) - {UNKNOWN}:
        raise InputError(
            f"refine keeps the model's types, which lack {preview(new)}. Use expand to add "
            f"them, or rename them to the model's: {preview(known, 40)}."
        )
    if action == "expand" and not new:
        raise InputError(
            f"The model already has every type of {label!r} ({preview(given)}){among}. "
            "Use refine to learn from more cells of the same types."
        )
    return (*known, *new)


def _genes(
    source: Expression, earlier: ModelParts | None
) -> tuple[Genes, GeneAligner, tuple[str, ...]]:
    """The genes of the next model, and how to read the source as those."""
    if earlier is None:
        order = np.argsort(source.genes.names, kind="stable")  # any order gives the same model
        return (
            source.genes.take(order),
            GeneAligner(order.argsort().astype(np.int32), len(order)),
            (),
        )
    aligner, notes = earlier.aligner(source.genes)
    # A gene that the earlier data lacks may have been filtered out of it, as mitochondrial genes
    # often are. Taken for silent in the old types, it would pass for a marker of the new ones.
    return earlier.transcriptome, aligner, notes


def _left_out(labels: Labels, depths: np.ndarray) -> Iterator[str]:
    codes = labels.groups.codes
    unlabelled = f" (or {preview(labels.placeholders)})" if labels.placeholders else ""
    reasons = {f"no label{unlabelled}": codes < 0, "no counts": (codes >= 0) & (depths == 0)}
    for reason, mask in reasons.items():
        if count := int(mask.sum()):
            yield f"Left out of training, with {reason}: {count:,} of {len(mask):,} cells."


def _apart(found: list[Population], names: Sequence[str], genes: Genes) -> str:
    listed = [
        f"{names[group]} ({len(rows):,} cells with {', '.join(genes.names[own])})"
        for group, rows, own in found
    ]
    return f"Populations with genes of their own were learned apart, under: {preview(listed, 20)}."


def _few(names: Sequence[str], sizes: np.ndarray) -> Iterator[str]:
    pairs = list(zip(names, sizes, strict=True))
    if lone := [name for name, size in pairs if 0 < size < FEWEST_SHARING]:
        yield f"Left out, since a type of one cell would store that cell: {preview(lone, 20)}."
    if few := [f"{name} ({size})" for name, size in pairs if FEWEST_SHARING <= size < FEWEST]:
        yield (
            f"Types of fewer than {FEWEST} cells were learned from their strongest genes alone, "
            f"and their calls are less sure: {preview(few, 20)}."
        )
