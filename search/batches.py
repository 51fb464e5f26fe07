"""Training batches: read from disk, augmented, and normalised as a robot does it."""

from collections.abc import Iterator

import cv2
import numpy as np

from cropward_robot.images import normalise
from ingest.pictures import Images
from search.augmentation import spoilt, troubled


def batches(train: Images, side: int, zoom: float, size: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Endless inputs with one-hot labels. A few images in each batch are spoilt or no plant, and teach `unknown`.

    Each batch overwrites the one before.
    """
    rng = np.random.default_rng(seed)
    one_hot = np.eye(train.taxonomy.outputs, dtype=np.float32)
    order = _epochs(len(train), rng)
    inputs = np.empty((size, side, side, 3), np.float32)
    unknowns = max(1, size // 20)
    while True:
        picks = [next(order) for _ in range(size - unknowns)]
        turned = (
            _turned(train[index], side, move) for index, move in zip(picks, _moves(len(picks), zoom, rng), strict=True)
        )
        pictures = [troubled(picture, rng) for picture in turned]
        pictures += [spoilt(picture, rng) for picture in pictures[:unknowns]]
        for picture, place in zip(pictures, inputs, strict=True):
            normalise(picture, place)
        yield inputs, one_hot[[*train.labels[picks], *[-1] * unknowns]]


def _epochs(count: int, rng: np.random.Generator) -> Iterator[int]:
    while True:
        yield from rng.permutation(count).tolist()


def _moves(count: int, zoom: float, rng: np.random.Generator) -> list[list[float]]:
    """For each image a linear map and a shift, as a share of the side.

    Half are only mirrored and turned by quarters, and so look just as they will on the robot.
    """
    free = rng.random(count) < 0.5
    angle = np.pi / 2 * (rng.integers(4, size=count) + free * rng.random(count))
    scale = np.exp(free * rng.uniform(-0.4 * zoom, zoom, count))
    cos, sin, mirror = scale * np.cos(angle), scale * np.sin(angle), rng.choice((-1, 1), count)
    return np.stack([mirror * cos, -sin, mirror * sin, cos, *(free * rng.uniform(-0.06, 0.06, (2, count)))], 1).tolist()


def _turned(working: np.ndarray, side: int, move: list[float]) -> np.ndarray:
    height, width = working.shape[:2]
    a, b, c, d, right, down = (side * value for value in move)
    a, b, c, d = a / width, b / height, c / width, d / height
    x, y, centre = (width - 1) / 2, (height - 1) / 2, (side - 1) / 2
    matrix = np.array([[a, b, centre + right - a * x - b * y], [c, d, centre + down - c * x - d * y]])
    return cv2.warpAffine(working, matrix, (side, side), borderMode=cv2.BORDER_REFLECT_101)
