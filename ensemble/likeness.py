"""Put plants in an order in which neighbours look alike, so that a person can label them in runs."""

import cv2
import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from cropward_robot.vegetation import Vegetation

_SIDE, _HARMONICS = 64, 8
_LINKED_AT_ONCE = 1000
"""Linking takes the square of the count in time and memory, so more plants are halved first."""


def look(rgb: np.ndarray) -> np.ndarray:
    """A plant's colour, texture and shape as a few numbers, which turning it leaves about the same."""
    small = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    mask = Vegetation("exg").mask(small)
    if cv2.countNonZero(mask) < 10:
        mask = np.full_like(mask, 255)
    plant, lab = mask > 0, cv2.cvtColor(small, cv2.COLOR_RGB2LAB).astype(np.float32)
    points, area = cv2.findNonZero(mask), plant.sum()
    centre, radius = points.reshape(-1, 2).mean(axis=0), cv2.minEnclosingCircle(points)[1]
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1][plant]
    polar = cv2.warpPolar(mask, (16, 32), centre.tolist(), radius, cv2.WARP_FILL_OUTLIERS) / 255
    leaves = np.abs(np.fft.rfft(polar.mean(axis=1)))
    texture = np.abs(cv2.Laplacian(lab[..., 0], cv2.CV_32F))[plant].mean()
    hull = cv2.contourArea(cv2.convexHull(points))
    sizes = [area, area / (hull + 1), depth.mean(), depth.max(), depth.mean() / radius, texture + 1]
    outline = leaves[1 : _HARMONICS + 1] / (leaves[0] + 1)
    return np.array([*np.log(sizes), *lab[plant].mean(axis=0), *lab[plant].std(axis=0), *outline], np.float32)


def similar_order(looks: np.ndarray) -> np.ndarray:
    """The rows' numbers, with similar rows beside each other."""
    return _ordered((looks - looks.mean(axis=0)) / (looks.std(axis=0) + 1e-6))


def _ordered(rows: np.ndarray) -> np.ndarray:
    if len(rows) < 3:
        return np.arange(len(rows))
    if len(rows) <= _LINKED_AT_ONCE:
        return leaves_list(linkage(rows, "ward", optimal_ordering=True))
    widest = np.linalg.eigh(np.cov(rows.T))[1][:, -1]
    return np.concatenate([half[_ordered(rows[half])] for half in np.array_split(np.argsort(rows @ widest), 2)])
