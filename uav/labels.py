"""What the rows say of each plant, with nobody's help."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import cv2
import numpy as np
from skimage.segmentation import slic

from core.flight import CROP, SOIL, UNCERTAIN, WEED
from uav import hough_rows, spectral_rows
from uav.field import Field, Tile
from uav.rows import Rows
from uav.survey import no_rows

WINDOW = 0.6
"""The side of a patch on the ground, in row spacings."""
_COMPACTNESS = 20
_STRAY = 0.02
"""How likely a crop plant is away from every row that was found, against a weed there."""
_NARROW, _WIDE = 0.11, 0.16
"""Of a crop's spread about its row. The leaves of a wide crop reach the middle between two rows."""
_THICKET = 0.85
_LEAST_ROWS = 20
"""Their length, in row spacings."""


@dataclass(frozen=True)
class Planting:
    field: Field
    rows: Rows
    spread: float
    """The standard deviation of the crop's leaves about their row, in row spacings."""

    @classmethod
    def of(cls, field: Field, progress: Callable[[float], None] = lambda share: None) -> "Planting":
        rows = (hough_rows if field.plain else spectral_rows).find_rows(field, progress)
        if rows.length < _LEAST_ROWS * field.spacing:
            raise no_rows()
        return cls(field, rows, _spread(field, rows))


def _spread(field: Field, rows: Rows) -> float:
    """From the plant cover at each distance from a row, less the weeds' cover midway."""
    plants, pixels = np.zeros(11), np.full(11, 1e-9)
    for tile in islice((each for each in field.sample(512, 0) if rows.drawn(each.box).any()), 12):
        steps = np.minimum(rows.distance(tile.box) * (20 / field.spacing), 10).astype(np.uint8)
        plants += np.bincount(steps[tile.plants], minlength=11)
        pixels += np.bincount(steps[tile.valid], minlength=11)
    cover = (plants / pixels)[:10]
    excess = cover - cover.min() + 1e-9
    return max(float(np.sqrt(np.average((np.arange(0.5, 10) / 20) ** 2, weights=excess))), 0.07)


@dataclass(frozen=True)
class Labels:
    planting: Planting
    tile: Tile

    @cached_property
    def distance(self) -> np.ndarray:
        """To the nearest row, in row spacings."""
        return self._distance(self.planting.rows)

    @cached_property
    def superpixels(self) -> np.ndarray:
        """Half a patch wide, as in the paper. They are found at the scale at which that is six pixels."""
        picture = self.tile.picture
        scale = min(1.0, 6 / (WINDOW / 2 * self.planting.field.spacing))
        small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        count = max(1, round(picture[..., 0].size / (WINDOW / 2 * self.planting.field.spacing) ** 2))
        found = slic(small.astype(np.float32) / 255, count, _COMPACTNESS, max_num_iter=4).astype(np.int32)
        return cv2.resize(found, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST)

    @cached_property
    def on_rows(self) -> np.ndarray:
        """The crop mask."""
        if self.planting.field.plain:
            return _meeting(self.superpixels, self.planting.rows.drawn(self.tile.box) > 0)
        return (self.distance < 2 * self.planting.spread) & self._in_a_row

    @cached_property
    def classes(self) -> np.ndarray:
        """Crop, weeds between the rows, and potential weeds (`UNCERTAIN`): the rest of what touches the crop mask."""
        plants = self.tile.plants
        doubtful = _meeting(self._blobs, self.on_rows & plants)
        if not self.planting.field.plain:
            doubtful |= self.evidence < 1
        return np.select([~plants, self.on_rows, doubtful], np.array([SOIL, CROP, UNCERTAIN], np.uint8), WEED)

    @cached_property
    def evidence(self) -> np.ndarray:
        """The log of how much likelier a weed is at each pixel than a crop, by its place alone."""
        evidence = self._by_distance(self.distance)
        if self.planting.rows.faint:
            np.minimum(evidence, np.maximum(self._by_distance(self._distance(self.planting.rows.faint)), 0), evidence)
        reach = np.clip((_WIDE - self.planting.spread) / (_WIDE - _NARROW), 0, 1)
        if reach < 1:
            evidence[self._in_a_row & (evidence > 0)] *= reach
        evidence[self.thicket] = 0
        if not self.tile.valid.all():  # At the edge of the image, a plant's row may be cut too short to be found.
            edge = cv2.erode(self.tile.valid.view(np.uint8), np.ones((self.planting.field.margin,) * 2, np.uint8)) == 0
            evidence[edge & (self.distance > 0.6)] = 0
        return evidence

    @cached_property
    def thicket(self) -> np.ndarray:
        """Closed canopy with no row in it: a verge or a tree, but just as well a part of the crop."""
        size = (round(2 * self.planting.field.spacing),) * 2
        closed = cv2.blur(self.tile.plants.view(np.uint8) * 255, size) > 255 * _THICKET
        if not closed.any():
            return closed
        return cv2.dilate(closed.view(np.uint8), np.ones(size, np.uint8)).view(bool) & (self.distance > 0.5)

    @cached_property
    def _blobs(self) -> np.ndarray:
        return cv2.connectedComponents(self.tile.plants.view(np.uint8))[1]

    @cached_property
    def _in_a_row(self) -> np.ndarray:
        return _meeting(self._blobs, self.tile.plants & (self.distance < self.planting.spread))

    def _distance(self, rows: Rows) -> np.ndarray:
        return np.minimum(rows.distance(self.tile.box) / np.float32(self.planting.field.spacing), 2)

    def _by_distance(self, distance: np.ndarray) -> np.ndarray:
        """A weed may be anywhere between two rows, and a crop's leaves lie about its row as a normal distribution."""
        spread = self.planting.spread
        crop = np.exp(np.maximum(distance**2 * (-0.5 / spread**2), -30)) / (spread * (2 * np.pi) ** 0.5)
        return -np.log(crop + _STRAY)


def _meeting(regions: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The pixels of every numbered region that has one in `mask`."""
    met = np.zeros(regions.max() + 1, bool)
    met[regions[mask]] = True
    return met[regions]
