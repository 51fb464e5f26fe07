"""One image as a field: its bands, what in it is plant, and the scale of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from uav.bands import Bands
from uav.raster import Box, Raster, boxes

TILE = 1024
_PLANT_LEVEL = 0.88
_FULL_LEVEL = 1.5


@dataclass(frozen=True)
class Levels:
    """What a survey found of the light and of the vegetation index."""

    gain: float
    """From the file's values to a range of about 0 to 255."""
    dark: float
    soil_bands: np.ndarray
    soil: float
    threshold: float


@dataclass(frozen=True)
class Field:
    """Its pixels are `step` of the file's, and all boxes and lengths are in them."""

    name: str
    raster: Raster
    bands: Bands
    levels: Levels
    step: int
    spacing: float
    plain: bool
    """Whether plants are what lies over Otsu's threshold and no more, as in the paper."""

    @property
    def width(self) -> int:
        return -(-self.raster.width // self.step)

    @property
    def height(self) -> int:
        return -(-self.raster.height // self.step)

    @property
    def margin(self) -> int:
        """Around a tile, so that what is found in it does not depend on where it ends."""
        return round(1.5 * self.spacing)

    def boxes(self, side: int = TILE) -> list[Box]:
        return boxes(self.width, self.height, side)

    def tile(self, box: Box) -> "Tile":
        return Tile(self, box, *self.raster.read(box, self.bands.places, self.step))

    def sample(self, side: int, seed: int) -> Iterator["Tile"]:
        """Its tiles that have plants, with a margin, in a random order."""
        places, margin = self.boxes(side), self.margin
        tiles = (self.tile(places[i].grown(margin)) for i in np.random.default_rng(seed).permutation(len(places)))
        return (tile for tile in tiles if tile.valid.any() and tile.plants[margin:-margin, margin:-margin].any())

    def with_spacing(self, spacing: float) -> "Field":
        """`spacing` is in the file's pixels. More than 96 to a row would add time and no detail that counts."""
        step = max(1, int(spacing / 48))
        return replace(self, step=step, spacing=spacing / step)


@dataclass(frozen=True)
class Tile:
    field: Field
    box: Box
    raw: np.ndarray
    valid: np.ndarray

    @cached_property
    def planes(self) -> np.ndarray:
        """The bands as floats, with plain soil where there is no data."""
        levels = self.field.levels
        planes = np.multiply(self.raw, levels.gain, dtype=np.float32)
        if not self.valid.all():
            np.copyto(planes, levels.soil_bands[:, None, None], where=~self.valid)
        return planes

    @cached_property
    def picture(self) -> np.ndarray:
        """To show, and to cut patches from."""
        return cv2.merge([np.clip(self.planes[each], 0, 255).astype(np.uint8) for each in self.field.bands.shown])

    @cached_property
    def level(self) -> np.ndarray:
        """The index, with the soil at 0 and Otsu's threshold at 1."""
        levels = self.field.levels
        return (self.field.bands.index(self.planes, levels.dark) - levels.soil) / (levels.threshold - levels.soil)

    @cached_property
    def plants(self) -> np.ndarray:
        if self.field.plain:
            return (self.level > 1) & self.valid
        # Moss, damp and the camera's own colour shift the soil's index from place to place.
        level = np.clip(self.level - self._local_soil(), 0, _FULL_LEVEL)
        # The blur joins a plant's leaves over their stalks.
        return (cv2.GaussianBlur(level, (0, 0), max(self.field.spacing / 40, 0.5)) > _PLANT_LEVEL) & self.valid

    def _local_soil(self) -> np.ndarray:
        every = max(1, int(self.field.spacing / 12))
        level = self.level[::every, ::every]
        is_soil = ((level < 0.7) & self.valid[::every, ::every]).astype(np.float32)
        size = (int(2 * self.field.spacing / every) | 1,) * 2
        soil = cv2.blur(level * is_soil, size) / (cv2.blur(is_soil, size) + 0.01)
        return cv2.resize(soil, self.level.shape[::-1], interpolation=cv2.INTER_LINEAR)
