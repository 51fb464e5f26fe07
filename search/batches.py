"""Training batches: read from disk, augmented, and normalised as a robot does it."""

from collections.abc import Iterator

import cv2
import numpy as np

from cropward_robot.images import normalise, resize
from ingest import conditions
from ingest.dataset import Images

_TROUBLED_SHARE = 0.25
_LEAST_COLOUR = 0.05
"""A picture with less is as good as grey already, as all are from a monochrome camera."""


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
        pictures = [_troubled(picture, rng) for picture in turned]
        pictures += [_unknown(picture, rng) for picture in pictures[:unknowns]]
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


def _unknown(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A picture too spoilt to judge a plant by, or one of no plant."""
    match rng.integers(9):
        case 0:
            return conditions.cover(picture, min(1.0, rng.uniform(0.6, 1.2)), rng)
        case 1:
            return conditions.blur(picture, rng.uniform(0.06, 0.12))
        case 2:
            cells = int(2 ** rng.uniform(0, 6))
            return resize(rng.integers(0, 256, (cells, cells, 3), np.uint8), len(picture))
        case 3:
            return 255 - picture
        case 4:
            return conditions.light(picture, rng.uniform(300, 450) / max(picture.mean(), 1))
        case 5:
            return conditions.dirt(picture, rng)
        case 6 if np.abs(normalise(grey := conditions.colourless(picture)) - normalise(picture)).mean() > _LEAST_COLOUR:
            return grey
        case _:
            return _things(len(picture), rng)


def _things(side: int, rng: np.random.Generator) -> np.ndarray:
    """A few rough objects of any colour, on a plain ground."""
    scene = np.full((side, side, 3), rng.uniform(40, 220) + rng.normal(0, 20, 3), np.float32)
    for _ in range(rng.integers(1, 4)):
        shape = (
            (side * rng.uniform(0.3, 0.7, 2)).tolist(),
            (side * rng.uniform(0.3, 0.9, 2)).tolist(),
            rng.uniform(0, 180),
        )
        cv2.ellipse(scene, shape, (rng.uniform(30, 200) + rng.normal(0, 35, 3)).tolist(), -1)
    cells = int(rng.integers(6, 40))
    texture = resize(rng.normal(1, rng.uniform(0, 0.2), (cells, cells)).astype(np.float32), side)
    return cv2.convertScaleAbs(scene * texture[..., None])
