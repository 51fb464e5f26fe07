"""Where an image's pixels are on Earth."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio.crs import CRS

_EQUATOR, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014


@dataclass(frozen=True)
class Georeference:
    crs: CRS
    transform: Affine
    width: int
    height: int

    @classmethod
    def of(cls, crs: CRS | None, transform: Affine, width: int, height: int) -> "Georeference | None":
        """None unless it leads to longitudes and latitudes."""
        if not crs or transform.is_identity or transform.is_degenerate or not (crs.is_projected or crs.is_geographic):
            return None
        where = cls(crs, transform, width, height)
        try:
            on_earth = (np.abs(where.corners) <= (180, 90)).all()
        except Exception:  # PROJ's errors have no public class.
            return None
        return where if on_earth else None

    def degrees(self, xy: np.ndarray) -> np.ndarray:
        """Longitudes and latitudes in WGS84, of points in pixels from the top left corner."""
        t = self.transform
        x, y = np.asarray(xy, float).T
        return np.column_stack(warp.transform(self.crs, "EPSG:4326", t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f))

    def pixels(self, degrees: np.ndarray) -> np.ndarray:
        x, y = np.array(warp.transform("EPSG:4326", self.crs, *degrees.T))
        t = ~self.transform
        return np.column_stack([t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f])

    @cached_property
    def corners(self) -> np.ndarray:
        return self.degrees(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (self.width, self.height))

    @cached_property
    def metres_per_degree(self) -> np.ndarray:
        """East and north, at its centre."""
        latitude = math.radians(self.corners[:, 1].mean())
        bulge = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        radii = (math.cos(latitude) / bulge**0.5, (1 - _ECCENTRICITY_SQUARED) / bulge**1.5)
        return math.radians(_EQUATOR) * np.array(radii)

    @cached_property
    def pixel_sides(self) -> np.ndarray:
        """Its width and height in metres on the ground, whatever the unit and the scale of the projection."""
        origin, right, _, below = self.corners * self.metres_per_degree
        return np.linalg.norm([right - origin, below - origin], axis=1) / (self.width, self.height)

    @property
    def pixel_metres(self) -> float:
        return float(np.sqrt(self.pixel_sides.prod()))
