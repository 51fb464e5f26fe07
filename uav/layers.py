"""A finished map's files, and pictures of any part of it at any scale."""

from collections.abc import Callable
from functools import cached_property
from math import ceil
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.windows import Window

from core.flight import CROP, NO_DATA, SOIL, UNCERTAIN, WEED
from cropward_robot.images import as_jpeg
from uav.raster import Box
from uav.rows import Rows

CLASSES, PROBABILITY, ROWS = DELIVERED = ("classes.tif", "weed-probability.tif", "rows.geojson")
PHOTO, LINES = "photo.tif", "lines.json"
"""For showing the map. They are in the field's pixels, each of which is `step` of the image's."""

COLOURS = {
    SOIL: (222, 208, 186),
    CROP: (0, 200, 120),
    WEED: (240, 30, 90),
    UNCERTAIN: (255, 214, 0),
    NO_DATA: (120, 128, 140),
}
ROW_COLOUR, BLANK = (90, 225, 255), 235


class Layers:
    """A box is in the photo's pixels, and its picture is `shrink` times smaller."""

    def __init__(self, locate: Callable[[str], Path], step: int) -> None:
        self.locate, self.step = locate, step

    @classmethod
    def stored(cls, blob: Callable[[str], Path], digests: dict[str, str], step: int) -> "Layers":
        return cls(lambda name: blob(digests[name]), step)

    @cached_property
    def rows(self) -> Rows:
        return Rows.parse(self.locate(LINES).read_bytes())

    @cached_property
    def whole(self) -> Box:
        with rasterio.open(self.locate(PHOTO), driver="GTiff") as file:
            return Box(0, 0, file.width, file.height)

    def photo(self, box: Box, shrink: float) -> np.ndarray:
        return self._read(PHOTO, box, 1, shrink, Resampling.average)

    def classes(self, box: Box, shrink: float) -> np.ndarray:
        return self._read(CLASSES, box, self.step, shrink, Resampling.nearest)[..., 0]

    def weeds(self, box: Box, shrink: float) -> np.ndarray:
        """RGBA. Soil is clear, and unmapped ground is hatched."""
        palette = np.zeros((256, 4), np.uint8)
        for value, colour in COLOURS.items():
            palette[value] = (*colour, {SOIL: 0, NO_DATA: 60}.get(value, 220))
        classes = self.classes(box, shrink)
        picture = palette[classes]
        picture[(classes == NO_DATA) & (sum(np.indices(classes.shape, sparse=True)) % 16 < 2), 3] = 170
        return picture

    def lines(self, box: Box, shrink: float) -> np.ndarray:
        """RGBA."""
        drawn = cv2.resize(self.rows.drawn(box, 2 / shrink, 2), _size(box, shrink), interpolation=cv2.INTER_AREA)
        return np.dstack([np.full((*drawn.shape, 3), ROW_COLOUR, np.uint8), drawn])

    def encoded(self, layer: str, box: Box, shrink: float) -> tuple[bytes, str]:
        """`photo`, `weeds` or `rows` as a file, and its media type."""
        if layer == "photo":
            return as_jpeg(self.photo(box, shrink)), "image/jpeg"
        rgba = self.weeds(box, shrink) if layer == "weeds" else self.lines(box, shrink)
        return cv2.imencode(".png", cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA))[1].tobytes(), "image/png"

    def _read(self, name: str, box: Box, step: int, shrink: float, how: Resampling) -> np.ndarray:
        with rasterio.open(self.locate(name), driver="GTiff") as file:
            window = Window(*box.scaled(step).within(file.width, file.height))
            return np.ascontiguousarray(
                file.read(window=window, out_shape=_size(box, shrink)[::-1], resampling=how).transpose(1, 2, 0)
            )


def over(photo: np.ndarray, rgba: np.ndarray) -> np.ndarray:
    alpha = rgba[..., 3:] / np.float32(255)
    return (photo * (1 - alpha) + rgba[..., :3] * alpha).astype(np.uint8)


def _size(box: Box, shrink: float) -> tuple[int, int]:
    return ceil(box.width / shrink), ceil(box.height / shrink)
