"""Which pixels of a frame are plant: by fitted HSV ranges (Jiang et al., Equation 1), by ExG, or by NDVI."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

METHODS = ("hsv", "exg", "ndvi")
_DARK = 60
"""Added to an index's denominator, so that noise in a shadow does not look like a plant."""


class Colours(NamedTuple):
    """The HSV range of plants at one level of light, on OpenCV's scales."""

    brightness: float
    """The images' mean grey level."""
    sensor: float | None
    low: tuple[int, int, int]
    high: tuple[int, int, int]


@dataclass(frozen=True)
class Vegetation:
    method: str = "exg"
    colours: tuple[Colours, ...] = ()
    """For `hsv`."""
    bands: tuple[str, ...] = ()
    """For `ndvi`: what each of the three channels holds."""
    floor: float = 0.08
    """For `exg` and `ndvi`. Otsu's method splits any frame in two, but what lies under this is soil all the same."""
    room: float = 1.1
    """A cut-out's side over its plant's, as in the pictures that the members know."""

    def mask(self, rgb: np.ndarray, light: float | None = None) -> np.ndarray:
        """255 on plants. `light` is a sensor's value, and counts if the ranges were fitted with that sensor."""
        if self.method == "hsv":
            colours = self._colours_for(rgb, light)
            return cv2.inRange(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), colours.low, colours.high)
        levels = self.index(rgb)
        return cv2.compare(levels, max(otsu(levels), 255 * self.floor), cv2.CMP_GT)

    def index(self, rgb: np.ndarray) -> np.ndarray:
        """ExG or NDVI, from 0 to 255. Where a colour cast makes the soil's negative, it counts from the soil's."""
        index = self._ndvi(rgb) if self.method == "ndvi" else excess_green(rgb)
        soil = min(float(np.median(index[::8, ::8])), 0)
        return cv2.convertScaleAbs(np.maximum(index - soil, 0), alpha=255)

    def _colours_for(self, rgb: np.ndarray, light: float | None) -> Colours:
        if light is not None and all(each.sensor is not None for each in self.colours):
            return min(self.colours, key=lambda each: _ratio(each.sensor or 0, light))
        level = brightness(rgb)
        return min(self.colours, key=lambda each: _ratio(each.brightness, level))

    def _ndvi(self, rgb: np.ndarray) -> np.ndarray:
        infrared, red = (rgb[..., self.bands.index(band)].astype(np.float32) for band in ("nir", "red"))
        return (infrared - red) / (infrared + red + _DARK / 3)


def excess_green(rgb: np.ndarray) -> np.ndarray:
    """2g - r - b, on the channels' shares of their sum."""
    red, green, blue = (channel.astype(np.float32) for channel in cv2.split(rgb))
    return (2 * green - red - blue) / (red + green + blue + _DARK)


def otsu(levels: np.ndarray) -> float:
    return cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0]


def brightness(rgb: np.ndarray) -> float:
    return sum(cv2.mean(rgb)) / 3


def _ratio(one: float, other: float) -> float:
    return abs(math.log1p(max(one, 0)) - math.log1p(max(other, 0)))
