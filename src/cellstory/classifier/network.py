"""The Keras network. This is the only place where weights are fitted."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from cellstory.classifier.backend import ON_JAX_CPU, keras
from cellstory.classifier.recipes import Recipe
from cellstory.classifier.weights import Layer

Features: TypeAlias = np.ndarray | sparse.csr_array


class Network:
    """Dense layers that start at `layers`; their logits are `offset + free * output`.

    With an earlier model's logits as the offset, the network learns a correction to that model,
    weight decay pulls it towards that model, and a type that is not free keeps its weights.
    With `steps`, the learning rate falls to zero over that many batches.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        recipe: Recipe,
        seed: int,
        *,
        steps: int | None = None,
        freeze_first: bool = False,
    ) -> None:
        self._sparse = recipe.binary and ON_JAX_CPU
        features, types = layers[0][0].shape[0], len(layers[-1][1])
        inputs = [keras.Input((n,)) for n in (1 if self._sparse else features, types, types)]
        values, self._dense = inputs[0], []
        for depth, (_, bias) in enumerate(layers):
            hidden = depth < len(layers) - 1
            options = {
                "activation": "relu" if hidden else None,
                "kernel_initializer": "zeros",  # drawing numbers in JAX would compile for seconds
                "kernel_regularizer": keras.regularizers.L2(recipe.decay / 2)
                if recipe.decay
                else None,
                "trainable": depth > 0 or not freeze_first,
            }
            if depth == 0 and self._sparse:
                from cellstory.classifier.sparse_layer import SparseDense

                self._dense.append(SparseDense(len(bias), features, **options))
            else:
                self._dense.append(keras.layers.Dense(len(bias), **options))
            values = self._dense[-1](values)
            if hidden:
                values = keras.layers.Dropout(recipe.dropout, seed=(seed + depth) % 2**31)(values)
        self._model = keras.Model(inputs, inputs[1] + inputs[2] * values)
        for dense, layer in zip(self._dense, layers, strict=True):
            dense.set_weights(layer)
        rate = recipe.learning_rate
        schedule = keras.optimizers.schedules.CosineDecay(rate, steps) if steps else rate
        self._model.compile(
            keras.optimizers.Adam(schedule, beta_2=0.99),
            keras.losses.CategoricalCrossentropy(from_logits=True),
        )

    @property
    def layers(self) -> tuple[Layer, ...]:
        """A copy of the weights as they are now."""
        return tuple((np.array(dense.kernel), np.array(dense.bias)) for dense in self._dense)

    def step(
        self, features: Features, targets: np.ndarray, offset: np.ndarray, free: np.ndarray
    ) -> None:
        """Learn from one batch. A row of (cells, types) targets sums to that cell's weight."""
        inputs = [self._given(features), offset, np.broadcast_to(free, offset.shape)]
        self._model.train_on_batch(inputs, targets)

    def logits(self, features: Features) -> np.ndarray:
        """(cells, types) outputs, without dropout."""
        ones = np.ones((features.shape[0], self._dense[-1].units), np.float32)
        return self._model.predict_on_batch([self._given(features), 0 * ones, ones])

    def _given(self, features: Features) -> np.ndarray:
        if self._sparse:
            self._dense[0].batch = features
            return np.zeros((features.shape[0], 1), np.float32)
        return features if isinstance(features, np.ndarray) else features.toarray()


def fresh(inputs: int, outputs: int, random: np.random.Generator) -> Layer:
    """A layer with Glorot's uniform weights, as Keras would start it."""
    limit = np.float32(np.sqrt(6 / (inputs + outputs)))
    kernel = (2 * random.random((inputs, outputs), np.float32) - 1) * limit
    return kernel, np.zeros(outputs, np.float32)
