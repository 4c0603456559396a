"""A trained network as plain arrays, which predict without Keras."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cellstory.classifier import kernels

Layer = tuple[np.ndarray, np.ndarray]  # kernel and bias


@dataclass(frozen=True)
class Weights:
    """Dense layers with ReLU between them, on the centred features of the genes `inputs`.

    A gene that a query lacks is taken to be at its centre. Logits are divided by `temperature`.
    """

    inputs: np.ndarray
    centre: np.ndarray
    layers: tuple[Layer, ...]
    temperature: float = 1.0

    def logits(self, features: sparse.csr_array, present: np.ndarray) -> np.ndarray:
        """(cells, types) logits of (cells, inputs) features, of which `present` were measured."""
        kernel, bias = self.layers[0]
        values = kernels.product(features.indptr, features.indices, features.data, kernel)
        values += bias - (self.centre * present) @ kernel
        for kernel, bias in self.layers[1:]:
            values = np.maximum(values, 0) @ kernel + bias
        return values


def softmax(logits: np.ndarray) -> np.ndarray:
    """Rows of probabilities."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def temperature(logits: np.ndarray, types: np.ndarray) -> float:
    """The temperature under which these held-out cells are most likely."""
    if len(types) < 20:
        return 1.0
    # Platt's smoothing: cells that are all called right must not drive the temperature to zero.
    doubt = 1 / (len(types) + 2)
    options = np.geomspace(0.25, 4, 41)
    right = [softmax(logits.astype(float) / t)[np.arange(len(types)), types] for t in options]
    chances = np.clip(right, 1e-9, 1 - 1e-9)
    likelihood = ((1 - doubt) * np.log(chances) + doubt * np.log1p(-chances)).sum(axis=1)
    return float(options[likelihood.argmax()])
