"""Decisions drawn on their frame."""

import cv2
import numpy as np

from cropward_robot.plants import Plants

_COLOURS = {"crop": (40, 170, 255), "weed": (255, 40, 40), "unknown": (255, 210, 0)}


def draw(frame: np.ndarray, plants: Plants) -> np.ndarray:
    """A copy in RGB: what is treated in red with a dot on each weed, crops in blue, unknown plants in yellow."""
    tinted = cv2.transform(frame, np.column_stack([np.eye(3), _COLOURS["weed"]]) / 2)
    picture = cv2.copyTo(tinted, plants.mask, frame.copy())
    line = max(1, max(frame.shape) // 600)
    for plant in plants:
        cv2.rectangle(picture, plant.box[:2], plant.box[2:], _COLOURS[plant.group], line)
        if plant.action == "remove":
            cv2.circle(picture, plant.centre, 3 * line, (255, 255, 255), -1)
    return picture
