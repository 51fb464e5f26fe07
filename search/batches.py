"""Training batches: read from disk, augmented, and normalised as a robot does it."""

from collections.abc import Iterator

import cv2
import numpy as np

from cropward_robot.images import normalise, resize
from ingest import conditions
from ingest.dataset import Images

_TROUBLED_SHARE = 0.25


def batches(train: Images, side: int, zoom: float, size: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Endless inputs with one-hot labels. One image in each batch is no plant, and teaches `unknown`."""
    rng = np.random.default_rng(seed)
    one_hot = np.eye(train.taxonomy.outputs, dtype=np.float32)
    order = _epochs(len(train), rng)
    while True:
        picks = [next(order) for _ in range(size - 1)]
        pictures = [_troubled(_turned(train[index], side, zoom, rng), rng) for index in picks]
        pictures.append(_no_plant(pictures[0], rng))
        yield np.stack([normalise(picture) for picture in pictures]), one_hot[[*train.labels[picks], -1]]


def _epochs(count: int, rng: np.random.Generator) -> Iterator[int]:
    while True:
        yield from rng.permutation(count).tolist()


def _turned(working: np.ndarray, side: int, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """Half are only mirrored and turned by quarters, and so look just as they will on the robot."""
    if rng.random() < 0.5:
        angle, scale, shift = rng.integers(4) * np.pi / 2, 1.0, np.zeros(2)
    else:
        angle, scale = rng.uniform(0, 2 * np.pi), np.exp(rng.uniform(-0.4 * zoom, zoom))
        shift = rng.uniform(-0.06, 0.06, 2) * side
    if working.shape[0] != working.shape[1]:
        working = resize(working, side)
    cos, sin = np.cos(angle), np.sin(angle)
    mirror = 1 if rng.random() < 0.5 else -1
    linear = np.array([[mirror * cos, -sin], [mirror * sin, cos]]) * (scale * side / len(working))
    offset = (side - 1) / 2 + shift - linear.sum(axis=1) * (len(working) - 1) / 2
    return cv2.warpAffine(working, np.column_stack([linear, offset]), (side, side), borderMode=cv2.BORDER_REFLECT_101)


def _troubled(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() > _TROUBLED_SHARE:
        return picture
    strength = rng.random()
    match rng.integers(6):
        case 0:
            return conditions.light(picture, 1 + strength)
        case 1:
            return conditions.blur(picture, 0.004 + 0.026 * strength)
        case 2:
            return conditions.smear(picture, 0.12 * strength)
        case 3:
            return conditions.noise(picture, 35 * strength, rng)
        case 4:
            return conditions.haze(picture, 0.6 * strength, rng.uniform(150, 255))
        case _:
            return conditions.shadow(picture, 0.7 * strength, rng)


def _no_plant(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    match rng.integers(4):
        case 0:
            return conditions.cover(picture, min(1.0, rng.uniform(0.6, 1.2)), rng)
        case 1:
            return conditions.blur(picture, rng.uniform(0.06, 0.12))
        case 2:
            cells = int(2 ** rng.uniform(0, 6))
            return resize(rng.integers(0, 256, (cells, cells, 3), np.uint8), len(picture))
        case _:
            return 255 - picture
