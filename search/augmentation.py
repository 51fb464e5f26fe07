"""Trouble that training images are put through."""

import cv2
import numpy as np

from cropward_robot.images import normalise, resize
from ingest import conditions

_TROUBLED_SHARE = 0.25
_LEAST_COLOUR = 0.05
"""A picture with less is as good as grey already, as all are from a monochrome camera."""


def troubled(picture: np.ndarray, rng: np.random.Generator, scale: float = 1, murk: float = 1) -> np.ndarray:
    """Some pictures in light or camera trouble that leaves their plants recognisable.

    `scale` is for blurs, and `murk` for noise and haze.
    """
    if rng.random() > _TROUBLED_SHARE:
        return picture
    strength = rng.random()
    match rng.integers(6):
        case 0:
            return conditions.light(picture, 1 + strength)
        case 1:
            return conditions.blur(picture, scale * (0.004 + 0.026 * strength))
        case 2:
            return conditions.smear(picture, scale * 0.12 * strength)
        case 3:
            return conditions.noise(picture, 35 * murk * strength, rng)
        case 4:
            return conditions.haze(picture, 0.6 * murk * strength, rng.uniform(150, 255))
        case _:
            return conditions.shadow(picture, 0.7 * strength, rng)


def murky(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In strong noise or thick haze."""
    if rng.random() < 0.5:
        return conditions.noise(picture, rng.uniform(18, 45), rng)
    return conditions.haze(picture, rng.uniform(0.35, 0.8), rng.uniform(150, 255))


def spoilt(picture: np.ndarray, rng: np.random.Generator, scale: float = 1) -> np.ndarray:
    """A picture too spoilt to judge a plant by, or one of no plant."""
    match rng.integers(9):
        case 0:
            return conditions.cover(picture, min(1.0, rng.uniform(0.6, 1.2)), rng)
        case 1:
            return conditions.blur(picture, rng.uniform(0.06 * scale, 0.12))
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
        case 7 if scale < 1:  # A moving camera smears a frame over more than a whole plant.
            return conditions.smear(picture, rng.uniform(0.2 * scale, 0.5))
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
