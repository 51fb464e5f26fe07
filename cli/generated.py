"""Generated pictures of seedlings on soil, for the demo and the tests. They show no real species."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image


class Species(NamedTuple):
    leaves: tuple[int, int]
    length: float
    breadth: float
    colour: tuple[int, int, int]


SPECIES = {
    "broad-crop": Species((2, 3), 0.21, 0.13, (70, 150, 70)),
    "blade-crop": Species((2, 4), 0.24, 0.055, (55, 140, 100)),
    "grass-weed": Species((3, 6), 0.23, 0.018, (110, 160, 60)),
    "rosette-weed": Species((6, 9), 0.14, 0.05, (85, 145, 50)),
    "round-weed": Species((3, 4), 0.10, 0.085, (105, 165, 75)),
}
CROPS = ["blade-crop", "broad-crop"]


def seedling(species: Species, rng: np.random.Generator, side: int = 64) -> np.ndarray:
    size = 2 * side
    picture = soil(size, size, size, rng)
    grow(picture, species, size * rng.uniform(0.44, 0.56, 2), size, rng)
    return photographed(picture, rng)


def frame(
    rng: np.random.Generator, plants: int = 6, width: int = 256, height: int = 192
) -> tuple[np.ndarray, np.ndarray]:
    """Crops and weeds that may touch, and their mask: 1 on weeds and 2 on crops."""
    picture, mask = soil(2 * width, 2 * height, 128, rng), np.zeros((2 * height, 2 * width), np.uint8)
    for number in range(plants):
        species = SPECIES[("broad-crop", "rosette-weed", "round-weed")[number % 3]]
        for leaf in grow(picture, species, rng.uniform(0.12, 0.88, 2) * (2 * width, 2 * height), 128, rng):
            cv2.ellipse(mask, leaf, 1 if number % 3 else 2, -1)
    return photographed(picture, rng), mask[::2, ::2]


def soil(width: int, height: int, plant_size: int, rng: np.random.Generator) -> np.ndarray:
    clods = rng.normal(1, 0.18, (14 * height // plant_size, 14 * width // plant_size))
    relief = cv2.resize(clods, (width, height), interpolation=cv2.INTER_CUBIC)
    return relief[..., None] * (np.array([120, 92, 66]) + rng.normal(0, 6, 3))


def grow(picture: np.ndarray, species: Species, centre: np.ndarray, size: int, rng: np.random.Generator) -> list[Any]:
    """Returns its leaves, as ellipses."""
    scale, leaves = size * rng.uniform(0.75, 1.1), []
    count, turn = rng.integers(species.leaves[0], species.leaves[1] + 1), rng.uniform(0, 2 * np.pi)
    for leaf in range(count):
        angle = turn + 2 * np.pi * leaf / count + rng.normal(0, 0.2)
        axes = scale * np.array([species.length, species.breadth]) * rng.uniform(0.8, 1.2, 2)
        middle = centre + 1.05 * axes[0] * np.array([np.cos(angle), np.sin(angle)])
        colour = np.array(species.colour) * rng.uniform(0.85, 1.15) + rng.normal(0, 6, 3)
        leaves.append((middle.tolist(), (2 * axes).tolist(), np.degrees(angle)))
        cv2.ellipse(picture, leaves[-1], colour.tolist(), -1)
    return leaves


def photographed(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) * rng.uniform(0.8, 1.2)
    return np.clip(picture + rng.normal(0, 3, picture.shape), 0, 255).astype(np.uint8)


def write_class_folders(folder: Path, each: int, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    for name, species in SPECIES.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(each):
            Image.fromarray(seedling(species, rng)).save(folder / name / f"{seed}-{number:04}.jpg", quality=92)
    return folder
