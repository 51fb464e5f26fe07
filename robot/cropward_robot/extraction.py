"""Cut the plants out of a frame (our reading of Jiang et al., Algorithm 1)."""

from typing import NamedTuple

import cv2
import numpy as np

from cropward_robot.images import FRAME_SIDE, WORKING_SIDE, working_frame
from cropward_robot.plants import Box
from cropward_robot.regions import Region, disc, regions
from cropward_robot.vegetation import Vegetation

# In pixels of the frame at `FRAME_SIDE`: the paper's T_size, and the gap that a thin stem leaves between leaves.
_LEAST_AREA, _GAP = 40, 5
_LEAST_RATIO = 0.125
"""The paper's T_ratio: a box that is narrower is a band, such as a hose or a cut leaf."""


class CutOut(NamedTuple):
    box: Box
    pixels: np.ndarray


def find_blobs(frame: np.ndarray, vegetation: Vegetation, light: float | None) -> list[Region]:
    mask = vegetation.mask(working_frame(frame, min(FRAME_SIDE, max(frame.shape))), light)
    opened = cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(1))
    return regions(cv2.morphologyEx(opened, cv2.MORPH_CLOSE, disc(_GAP)), _LEAST_AREA)


def is_band(blob: Region) -> bool:
    return min(blob.inside.shape) < _LEAST_RATIO * max(blob.inside.shape)


def extract(frame: np.ndarray, vegetation: Vegetation, light: float | None = None) -> list[CutOut]:
    boxes = [blob.box(frame) for blob in find_blobs(frame, vegetation, light) if not is_band(blob)]
    return [CutOut(box, cut_out(frame, box, vegetation.room)) for box in boxes]


def cut_out(frame: np.ndarray, box: Box, room: float) -> np.ndarray:
    """A square around the box, kept within the frame, as a working copy with its outlines sharpened."""
    left, top, right, bottom = box
    side = max(2, round(max(right - left, bottom - top) * room))
    y, x = (
        max(0, min((start + end - side) // 2, size - side))
        for start, end, size in ((top, bottom, frame.shape[0]), (left, right, frame.shape[1]))
    )
    square = frame[y : y + side, x : x + side]
    if side > WORKING_SIDE:
        square = working_frame(square, WORKING_SIDE)
    return cv2.addWeighted(square, 1.3, cv2.GaussianBlur(square, (3, 3), 0), -0.3, 0)
