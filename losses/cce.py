"""Categorical cross-entropy: every mistake costs the same."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("cropward")
class CCE(keras.losses.Loss):
    def __init__(self, smoothing: float = 0.1, name: str = "cce", **options: Any) -> None:
        super().__init__(name=name, **options)
        self.smoothing = smoothing

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return -ops.sum(self._target(y_true) * ops.log_softmax(y_pred), axis=-1)

    def slope(self, y_true: Any, y_pred: Any) -> Any:
        """The gradient of each image's loss with respect to its logits."""
        return ops.softmax(y_pred) - self._target(y_true)

    def _target(self, y_true: Any) -> Any:
        return y_true * (1 - self.smoothing) + self.smoothing / y_true.shape[-1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "smoothing": self.smoothing}
