"""No miss weed: a mistake within a group, or `unknown`, is partly forgiven, and one on a crop weighs more.

The paper's NMW is a score of 0 or 1, which has no gradient. The loss here is a reconstruction:
-log(p(class) + GROUP_CREDIT p(rest of its group) + UNKNOWN_CREDIT p(unknown)). With full credit, as the
paper has it, a model learns to answer `unknown` always.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

GROUP_CREDIT, UNKNOWN_CREDIT, CROP_WEIGHT = 0.3, 0.1, 4.0


@keras.saving.register_keras_serializable("cropward")
class NMW(keras.losses.Loss):
    def __init__(self, is_crop: Sequence[bool], name: str = "nmw", **options: Any) -> None:
        super().__init__(name=name, **options)
        self.is_crop = list(is_crop)
        crop = np.array(self.is_crop)
        credit = np.zeros((len(crop) + 1,) * 2, np.float32)
        credit[:-1, :-1] = GROUP_CREDIT * (crop[:, None] == crop)
        credit[:-1, -1] = UNKNOWN_CREDIT
        np.fill_diagonal(credit, 1)
        self._forgiven = (credit > 0).astype(np.float32)
        self._log_credit = np.log(credit, out=np.full_like(credit, -1e4), where=credit > 0)
        self._weights = np.append(np.where(crop, CROP_WEIGHT, 1), 1).astype(np.float32)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        credited = ops.logsumexp(self._credited(y_true, y_pred), axis=-1)
        return self._weight(y_true) * (ops.logsumexp(y_pred, axis=-1) - credited)

    def slope(self, y_true: Any, y_pred: Any) -> Any:
        """The gradient of each image's loss with respect to its logits."""
        return self._weight(y_true)[:, None] * (ops.softmax(y_pred) - ops.softmax(self._credited(y_true, y_pred)))

    def score(self, y_true: Any, y_pred: Any) -> Any:
        """The paper's metric: the share of answers that are right, in the right group, or `unknown`."""
        answer = ops.one_hot(ops.argmax(y_pred, axis=-1), y_pred.shape[-1])
        return ops.mean(ops.sum(ops.matmul(y_true, self._forgiven) * answer, axis=-1))

    def _credited(self, y_true: Any, y_pred: Any) -> Any:
        return y_pred + ops.matmul(y_true, self._log_credit)

    def _weight(self, y_true: Any) -> Any:
        return ops.sum(y_true * self._weights, axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "is_crop": self.is_crop}
