"""Dual metrics: CCE and NMW as two objectives, of which neither overrides the other.

The paper optimises them "separately" and gives no more. In this reconstruction each step follows the bisector
of their gradients at the logits, which lowers both there, whatever their scales. It takes one backward pass.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from losses.cce import CCE
from losses.nmw import NMW


@keras.saving.register_keras_serializable("cropward")
class DM(keras.losses.Loss):
    def __init__(self, is_crop: Sequence[bool], smoothing: float = 0.1, name: str = "dm", **options: Any) -> None:
        super().__init__(name=name, **options)
        self.cce, self.nmw = CCE(smoothing), NMW(is_crop)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        cce, nmw = (ops.norm(part.slope(y_true, y_pred)) for part in (self.cce, self.nmw))
        balance = ops.stop_gradient(cce / (nmw + 1e-6))
        return self.cce.call(y_true, y_pred) + balance * self.nmw.call(y_true, y_pred)

    def parts(self, y_true: Any, y_pred: Any) -> dict[str, Any]:
        return {"dm_cce": self.cce(y_true, y_pred), "dm_nmw": self.nmw(y_true, y_pred)}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "is_crop": self.nmw.is_crop, "smoothing": self.cce.smoothing}
