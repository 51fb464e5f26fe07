"""A generated orthomosaic of a row crop with weeds. It shows no real field."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from affine import Affine

from cli.generated import SPECIES, grow, photographed, soil
from core.flight import CROP, WEED

CORNER = (500_000, 5_600_000)
"""Of the top left, in UTM zone 32N."""


def field(
    seed: int = 0,
    width: int = 900,
    height: int = 700,
    spacing: float = 40,
    across: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda x, y: 0.94 * x + 0.34 * y,
    weeds: int = 500,
) -> tuple[np.ndarray, np.ndarray]:
    """The picture and its true classes. Rows lie where `across` is a multiple of the spacing, and none where it is NaN.

    Most weeds grow in one patch, at the top right.
    """
    rng = np.random.default_rng(seed)
    picture, truth = soil(2 * width, 2 * height, round(8 * spacing), rng), np.zeros((2 * height, 2 * width), np.uint8)
    y, x = np.indices((height, width), float)
    free = np.abs((across(x, y) + spacing / 2) % spacing - spacing / 2) < 0.5
    crops, taken = [], np.zeros((height, width), np.uint8)
    for place in np.argwhere(free)[:, ::-1].tolist():
        if not taken[place[1], place[0]]:
            cv2.circle(taken, place, round(0.4 * spacing), 1, -1)
            crops += [place] * (rng.random() > 0.08)
    patch = rng.normal((0.75, 0.3), 0.13, (weeds - weeds // 8, 2))
    scattered = np.vstack([patch, rng.random((weeds // 8, 2))]) * (width, height)
    for kind, species, size, places in ((WEED, "rosette-weed", 1.0, scattered), (CROP, "blade-crop", 0.85, crops)):
        for place in places:
            for leaf in grow(picture, SPECIES[species], 2 * np.array(place), round(size * spacing), rng):
                cv2.ellipse(truth, leaf, kind, -1)
    return photographed(picture, rng), truth[::2, ::2]


def write_geotiff(path: Path, pixels: np.ndarray, metres: float = 0.0125, **more: Any) -> Path:
    height, width, count = pixels.shape
    place = {"crs": "EPSG:32632", "transform": Affine(metres, 0, CORNER[0], 0, -metres, CORNER[1])}
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=pixels.dtype, **(place | more)) as file:
        file.write(pixels.transpose(2, 0, 1))
    return path


def write_field(path: Path, seed: int = 0) -> Path:
    return write_geotiff(path, field(seed)[0])
