"""The optimiser: Muon for convolution kernels, and Adam for the rest.

Muon (Jordan et al., 2024) orthogonalises a kernel's momentum, so that every direction learns at one pace. Keras's
own sizes a step by the kernel's shape; this one sizes it by the kernel's first values, because the layers of a
pretrained trunk differ in scale by orders of magnitude.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

_MOMENTUM = 0.9
_KERNEL_RATE = 7.0
"""A kernel's step, relative to its own size, for each unit of learning rate."""


class Muon(keras.optimizers.AdamW):
    def __init__(self) -> None:
        super().__init__(beta_2=0.99, weight_decay=0.05)
        self.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])

    def build(self, var_list: list[Any]) -> None:
        super().build(var_list)
        self._scales = [float(np.sqrt(np.mean(np.square(variable.numpy())))) for variable in var_list]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) < 4 or variable.shape[2] <= 3:
            super().update_step(gradient, variable, learning_rate)
            return
        index = self._get_variable_index(variable)
        momentum = _MOMENTUM * self._momentums[index] + gradient
        self.assign(self._momentums[index], momentum)
        matrix = ops.reshape(gradient + _MOMENTUM * momentum, (-1, variable.shape[-1]))
        step = learning_rate * (_KERNEL_RATE * self._scales[index] * max(matrix.shape) ** 0.5)
        self.assign_sub(variable, step * ops.reshape(_orthogonalised(matrix), variable.shape))


def _orthogonalised(matrix: Any) -> Any:
    """Newton-Schulz iterations, on the shorter side."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = ops.transpose(matrix) if tall else matrix
    x = x / (ops.sqrt(ops.sum(x * x)) + 1e-7)
    for _ in range(4):
        gram = x @ ops.transpose(x)
        x = 3.4445 * x + (2.0315 * (gram @ gram) - 4.775 * gram) @ x
    return ops.transpose(x) if tall else x
