"""A dense layer for sparse input on the CPU, where it needs a twentieth of the arithmetic."""

from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from scipy import sparse

from cellstory.classifier import kernels
from cellstory.classifier.backend import keras


class SparseDense(keras.layers.Dense):  # type: ignore[name-defined]
    """Reads a batch from `batch`; its Keras input only says how many rows that has.

    XLA's own sparse product copies a row of weights for every stored value.
    """

    def __init__(self, units: int, features: int, **options: Any) -> None:
        super().__init__(units, **options)
        self.features = features
        self.batch = sparse.csr_array((0, features), dtype=np.float32)

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build((None, self.features))
        self.input_spec = None

    def call(self, rows: Any, training: bool | None = None) -> Any:
        def multiply(dense: Any, transposed: bool) -> Any:
            def fill(_context: Any, out: Any, _rows: Any, right: Any) -> None:
                left = self.batch.T.tocsr() if transposed else self.batch
                stored = left.indptr, left.indices, left.data
                np.asarray(out)[:] = kernels.product(*stored, np.asarray(right))

            height = self.features if transposed else rows.shape[0]
            result = jax.ShapeDtypeStruct((height, self.units), np.float32)
            return buffer_callback(fill, result)(rows, dense)

        product = jax.custom_vjp(lambda kernel: multiply(kernel, False))
        product.defvjp(
            lambda kernel: (multiply(kernel, False), None),
            lambda _, slope: (multiply(slope, True),),
        )
        return self.activation(product(keras.ops.convert_to_tensor(self.kernel)) + self.bias)
