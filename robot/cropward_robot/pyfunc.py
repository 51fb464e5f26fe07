"""The loader through which MLflow opens a bundle as a pyfunc model."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from cropward_robot.bundle import Framing
from cropward_robot.ensemble import Ensemble
from cropward_robot.images import decode


class _Model:
    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[dict[str, Any]]:
        """One answer for each RGB array, path or file content, in a list, an array or a table's column.

        That is a decision, or from a bundle that was trained on frames, the frame's `plants`.
        """
        items = model_input.iloc[:, 0] if hasattr(model_input, "iloc") else model_input
        if isinstance(self._ensemble.bundle.sees, Framing):
            return [{"plants": [each._asdict() for each in self._ensemble.detect(_as_rgb(item))]} for item in items]
        return [decision._asdict() for decision in self._ensemble.classify(map(_as_rgb, items))]


def _as_rgb(item: Any) -> np.ndarray:
    if isinstance(item, bytes):
        return decode(io.BytesIO(item))
    return decode(Path(item)) if isinstance(item, str | Path) else item


def _load_pyfunc(path: str) -> _Model:
    return _Model(Ensemble.load(path))
