"""The connected parts of a mask, and where they lie in a frame of another size."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from cropward_robot.plants import Box, Decision, Plant, Plants

MARGIN = 1 / 80
"""Nothing this near a crop or an unknown plant is treated. It is a share of the frame's longer side."""


class Region(NamedTuple):
    window: tuple[slice, slice]
    """Its rows and columns in the mask."""
    inside: np.ndarray
    """Which of the window's pixels are its own."""
    extent: tuple[int, ...]
    """The mask's shape."""

    def box(self, frame: np.ndarray) -> Box:
        (rows, columns), (down, across) = self.window, self._scales(frame)
        return int(columns.start * across), int(rows.start * down), int(columns.stop * across), int(rows.stop * down)

    def plant(self, frame: np.ndarray, decision: Decision) -> Plant:
        bordered = cv2.copyMakeBorder(self.inside.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
        x, y = cv2.minMaxLoc(cv2.distanceTransform(bordered, cv2.DIST_L2, 3))[3]
        (rows, columns), (down, across) = self.window, self._scales(frame)
        centre = int((columns.start + x - 0.5) * across), int((rows.start + y - 0.5) * down)
        return Plant(self.box(frame), centre, *decision)

    def paint(self, mask: np.ndarray, value: int = 1) -> None:
        mask[self.window][self.inside] = value

    def _scales(self, frame: np.ndarray) -> tuple[float, float]:
        return frame.shape[0] / self.extent[0], frame.shape[1] / self.extent[1]


def regions(mask: np.ndarray, least_area: float) -> list[Region]:
    _, numbers, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    found = []
    for number, (x, y, width, height, area) in enumerate(statistics.tolist()):
        if number and area >= least_area:
            window = slice(y, y + height), slice(x, x + width)
            found.append(Region(window, numbers[window] == number, mask.shape))
    return found


def as_plants(decided: Sequence[tuple[Region, Decision]], frame: np.ndarray) -> Plants:
    numbers = np.zeros(decided[0][0].extent if decided else (1, 1), np.int32)
    for number, (region, _) in enumerate(decided, 1):
        region.paint(numbers, number)
    return Plants((region.plant(frame, decision) for region, decision in decided), numbers, frame)


def disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def widened(values: np.ndarray, margin: float) -> np.ndarray:
    """Each value as the highest within `margin`, a share of the longer side that counts as at least `MARGIN`."""
    reach = max(values.shape) * min(max(margin, MARGIN), 1)
    steps = np.arange(-ceil(reach), ceil(reach) + 1)
    gaps = np.maximum(np.abs(steps) - 1, 0)  # From edge to edge.
    return cv2.dilate(values, (np.hypot(gaps[:, None], gaps) < reach).view(np.uint8))
