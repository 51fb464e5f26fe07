"""Rows as Bah et al. find them: the normalised Hough transform of the plants' skeleton, tile by tile."""

from collections.abc import Callable
from itertools import pairwise
from math import ceil

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d
from skimage.morphology import skeletonize

from uav.field import Field
from uav.raster import Box, in_turn
from uav.rows import Rows

RESOLUTION, WITHIN, THRESHOLD = np.radians(0.1), np.radians(20), 0.1
_SPACING = 16
"""Pixels from row to row in the skeleton."""
_TILE, _SHORTEST = 20, 3
"""In row spacings. A row is taken to be straight inside a tile."""


def find_rows(field: Field, progress: Callable[[float], None] = lambda share: None) -> Rows:
    scale = min(1.0, _SPACING / field.spacing)

    def of_tile(box: Box) -> list[np.ndarray]:
        tile = field.tile(box)
        if not tile.valid.any():
            return []
        spacing = scale * field.spacing
        return [(line + 0.5) / scale + box[:2] for line in lines_in(_skeleton(tile.plants, scale, spacing), spacing)]

    # All tiles have about one size, since a sliver would be too short for a row.
    columns, rows = (
        np.linspace(0, side, ceil(side / _TILE / field.spacing) + 1).astype(int).tolist()
        for side in (field.width, field.height)
    )
    places = [
        Box(left, top, right - left, bottom - top)
        for top, bottom in pairwise(rows)
        for left, right in pairwise(columns)
    ]
    lines = []
    for done, found in enumerate(in_turn(of_tile, places), 1):
        lines += found
        progress(done / len(places))
    return Rows(lines)


def _skeleton(plants: np.ndarray, scale: float, spacing: float) -> np.ndarray:
    """Seedlings that do not touch yet are joined first, so that it is a row's skeleton and not a plant's."""
    small = cv2.resize(plants.view(np.uint8) * 255, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    near, around = (cv2.GaussianBlur(small, (0, 0), spacing * each) for each in (0.12, 0.5))
    return skeletonize((near > around) & (near > 12))


def lines_in(skeleton: np.ndarray, spacing: float) -> list[np.ndarray]:
    """Algorithm 1: take the highest peak, remove the votes of its row's skeleton, and go on down to the threshold."""
    points = np.argwhere(skeleton)[:, ::-1].astype(np.float32)
    if len(points) < 2 * spacing:
        return []
    angles = _main_normal(points, spacing) + np.arange(-WITHIN, WITHIN, RESOLUTION)
    normals = np.array([np.cos(angles), np.sin(angles)], np.float32)
    reach = int(np.hypot(*skeleton.shape)) + 1
    distances = np.arange(-reach, reach + 1)
    # Each point's cell at each angle, in the flattened accumulator.
    cells = (points @ normals + (reach + 0.5)).astype(np.int32) + np.arange(len(angles), dtype=np.int32) * len(
        distances
    )
    white = white_votes(skeleton.shape, angles[:, None], distances).ravel()
    weights = np.where(white > _SHORTEST * spacing, 1 / np.maximum(white, 1), 0).astype(np.float32)
    votes = np.bincount(cells.ravel(), minlength=white.size).astype(np.float32)
    lines, left = [], np.ones(len(points), bool)
    while (normalised := votes * weights)[peak := normalised.argmax()] > THRESHOLD:
        normal, distance = normals[:, peak // len(distances)], distances[peak % len(distances)]
        aside, ahead = np.abs(points @ normal - distance), normal[::-1] * (1, -1)
        along = points[left & (aside < 0.15 * spacing + 0.5)] @ ahead
        lines.append(distance * normal + np.outer([along.min(), along.max()], ahead))
        own = left & (aside < 0.6 * spacing)
        np.subtract.at(votes, cells[own].ravel(), np.float32(1))
        left &= ~own
    return [line for line in lines if np.ptp(line, axis=0).max() > spacing]


def white_votes(shape: tuple[int, ...], angles: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The accumulator of an all-white image, in closed form: the length of each line inside the image."""
    height, width = shape
    cos, sin = np.cos(angles), np.sin(angles)
    spans = np.sort([np.abs(width * cos), np.abs(height * sin)], axis=0) + 1e-9
    off_centre = np.abs(distances - (width - 1) / 2 * cos - (height - 1) / 2 * sin)
    return width * height / spans[1] * np.clip((spans.sum(axis=0) / 2 - off_centre) / spans[0], 0, 1)


def _main_normal(points: np.ndarray, spacing: float) -> float:
    """From the histogram of the skeleton's directions: for each degree, how many more pairs of its points lie on one
    line than their density explains."""
    dither = np.arange(len(points)) * 0.618 % 1  # Else the pixel grid itself has lines at 45 degrees.

    def pairs(angle: float) -> float:
        distances = points @ (np.cos(angle), np.sin(angle))
        counts = np.bincount((distances - distances.min() + dither).astype(int)).astype(float)
        return float(np.sum((counts - uniform_filter1d(counts, round(spacing))) ** 2))

    return max(np.radians(np.arange(180)), key=pairs)
