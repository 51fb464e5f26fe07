"""A mask that people drew of a field, to score against."""

import numpy as np

from core.flight import CROP, SOIL, WEED
from core.mask_classes import MaskClasses
from cropward_robot.errors import ImageError
from uav.field import Tile
from uav.raster import Raster

_SAME_COLOUR = 100


class Truth:
    def __init__(self, mask: Raster, image: Raster, classes: MaskClasses) -> None:
        if (mask.width, mask.height) != (image.width, image.height):
            raise ImageError(
                f"its truth has {mask.width} by {mask.height} pixels, and it has {image.width} by {image.height}"
            )
        if classes.colours != (mask.count >= 3):
            raise ImageError(
                f"its truth is in {'numbers' if classes.colours else 'colours'}, but the mask classes are not"
            )
        self._mask, self._classes = mask, classes

    def of(self, tile: Tile) -> np.ndarray:
        """Its classes in a tile. A value that is not listed is soil."""
        step, colours = tile.field.step, self._classes.colours
        planes = self._mask.read(tile.box.scaled(step), [0, 1, 2] if colours else [0])[0]
        planes = planes[:, step // 2 :: step, step // 2 :: step].astype(np.int32)
        found = np.full(tile.valid.shape, SOIL, np.uint8)
        for value, name in self._classes.names.items():
            wanted = value >> np.array([16, 8, 0]) & 255 if colours else np.array([value])
            if name:
                near = np.abs(planes - wanted[:, None, None]).max(axis=0) <= _SAME_COLOUR * colours
                found[near & tile.valid] = CROP if name == "crop" else WEED
        return found
