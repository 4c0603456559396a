"""Fitting the default: a correction to the earlier model, if any, learned on degraded cells."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from cellstory.classifier.counts import Counts
from cellstory.classifier.examples import Examples
from cellstory.classifier.network import Network
from cellstory.classifier.profiles import Profiles
from cellstory.classifier.recipes import Recipe
from cellstory.classifier.weights import Weights, softmax, temperature
from cellstory.progress import progress

_THINNEST = 0.15  # share of its molecules that a cell may be left with
_MOST_LOST = 0.7  # share of its genes that it may lose besides
_ROUGHEST = 0.4  # how far a review cell may be moved towards a new one
_BALANCE = 0.6  # 0 draws types by their size, 1 equally


def fit(
    examples: Examples,
    profiles: Profiles,
    inputs: np.ndarray,
    scale: np.ndarray,
    earlier: Weights | None,
    free: np.ndarray,
    recipe: Recipe,
    random: np.random.Generator,
) -> Weights:
    """Weights on `inputs`, which start with the earlier model's. Only `free` types change."""
    shares = profiles.cells ** (1 - _BALANCE)
    measured = profiles.measured[:, inputs]
    centre = (shares @ profiles.mean[:, inputs] / (shares @ measured + 1e-9)).astype(np.float32)
    kernel, bias = np.zeros((len(inputs), len(free)), np.float32), np.zeros(len(free), np.float32)
    known = 0
    if earlier is not None:
        genes, known = earlier.layers[0][0].shape
        centre[:genes] = earlier.centre
        kernel[:genes, :known], bias[:known] = earlier.layers[0]

    steps = max(120, 10 * int(free.sum()))
    # Each type has a smaller part in the loss as types multiply, and so must the decay.
    recipe = replace(recipe, decay=recipe.decay / len(free))
    network = Network([(0 * kernel, 0 * bias)], recipe, 0, steps=steps)
    fitted = np.flatnonzero(~examples.held_out)
    owners = examples.profiles[fitted]
    chances = (shares / np.maximum(np.bincount(owners), 1))[owners]
    batches = random.choice(fitted, (steps, recipe.batch), p=chances / chances.sum())
    targets = np.eye(len(free), dtype=np.float32)
    for rows in progress(batches, what="Training"):
        features = degraded(examples.counts(rows), random).features(binary=False).toarray()
        features -= centre
        if not measured.all():
            features *= measured[examples.profiles[rows]]
        review = examples.review[rows]
        _roughen(features, review, random)
        offset = features @ kernel + bias
        wanted = targets[examples.types[rows]]
        if review.any():  # the earlier model knows the borders between its types better
            wanted[review, :known] = softmax(offset[review, :known])
        features *= scale
        network.step(features, wanted, offset, free.astype(np.float32))

    ((learned, shift),) = network.layers
    layers = ((kernel + learned * scale[:, None] * free, bias + shift * free),)
    if earlier is not None:
        return Weights(inputs, centre, layers, earlier.temperature)
    rows = np.flatnonzero(examples.held_out)
    features = examples.counts(rows).features(binary=False)
    logits = Weights(inputs, centre, layers).logits(features, measured[0])
    return Weights(inputs, centre, layers, temperature(logits, examples.types[rows]))


def _roughen(features: np.ndarray, review: np.ndarray, random: np.random.Generator) -> None:
    """Move review cells part of the way to new ones: real cells stray more than simulated ones."""
    if review.any() and not review.all():
        towards = random.choice(np.flatnonzero(~review), review.sum())
        way = np.float32(_ROUGHEST) * random.random((len(towards), 1), np.float32) ** 2
        features[review] += way * (features[towards] - features[review])


def degraded(counts: Counts, random: np.random.Generator) -> Counts:
    """The cells as a poorer experiment would see them: fewer molecules, and some genes lost."""
    values, lengths = counts.values, np.diff(counts.values.indptr)
    kept = np.float32(_THINNEST) ** random.random(len(lengths), np.float32)
    lost = np.float32(_MOST_LOST) * random.random(len(lengths), np.float32)
    rounding, luck = random.random((2, values.nnz), np.float32)
    data = np.floor(values.data * np.repeat(kept, lengths) + rounding)
    data *= luck >= np.repeat(lost, lengths)
    thinned = sparse.csr_array((data, values.indices, values.indptr), values.shape)
    return Counts(thinned, counts.depths * kept, counts.units)
