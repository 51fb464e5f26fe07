"""A bundle behind the call that OpenWeedLocator makes of its green-on-green detector."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cropward_robot.drawing import draw
from cropward_robot.ensemble import Ensemble
from cropward_robot.images import require_rgb
from cropward_robot.pull import CURRENT


class GreenOnGreen:
    """OWL's other settings are taken and ignored: `confidence` too, since the bundle's threshold is calibrated."""

    def __init__(self, model_path: str | Path = "models", *_: Any, feedback: bool = False, **__: Any) -> None:
        """`model_path` is a bundle, or the folder that `cropward-robot pull` keeps."""
        path = Path(model_path)
        self.ensemble = Ensemble.load(path / CURRENT if path.is_dir() else path, feedback=feedback)
        self.detection_mask: np.ndarray | None = None

    @property
    def class_names(self) -> dict[int, str]:
        return dict(enumerate(self.ensemble.bundle.classes))

    def inference(
        self, image: np.ndarray, confidence: float = 0.5, show_display: bool = False, *_: Any, **__: Any
    ) -> tuple[list[np.ndarray], list[list[int]], list[list[int]], np.ndarray]:
        """From a BGR frame to the weeds' contours, their boxes as x, y, width, height, their centres, and a picture."""
        self.ensemble.refresh()
        frame = cv2.cvtColor(require_rgb(image), cv2.COLOR_BGR2RGB)
        plants = self.ensemble.detect(frame)
        self.detection_mask = plants.mask
        weeds = [plant for plant in plants if plant.action == "remove"]
        return (
            list(cv2.findContours(plants.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]),
            [[left, top, right - left, bottom - top] for left, top, right, bottom in (weed.box for weed in weeds)],
            [list(weed.centre) for weed in weeds],
            cv2.cvtColor(draw(frame, plants), cv2.COLOR_RGB2BGR) if show_display else image,
        )
