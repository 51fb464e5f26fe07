"""A field's crop rows as lines, however they were found."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import shapely

from uav.field import Field
from uav.raster import Box

_SHIFT = 4


class Rows:
    """Each line is an array of x and y in the field's pixels, whose centres lie at halves."""

    def __init__(self, lines: Sequence[np.ndarray]) -> None:
        self.lines = list(lines)
        self._shapes = [shapely.linestrings(line) for line in self.lines]
        self._tree = shapely.STRtree(self._shapes)

    @property
    def length(self) -> float:
        return float(shapely.length(self._shapes).sum())

    def drawn(self, box: Box, scale: float = 1, thickness: int = 1) -> np.ndarray:
        """255 on the rows."""
        image = np.zeros((round(box.height * scale), round(box.width * scale)), np.uint8)
        near = self._tree.query(shapely.box(box.left, box.top, box.left + box.width, box.top + box.height))
        lines = [(((self.lines[i] - box[:2]) * scale - 0.5) * 2**_SHIFT).round().astype(np.int32) for i in near]
        return cv2.polylines(image, lines, False, 255, thickness, shift=_SHIFT)

    def distance(self, box: Box) -> np.ndarray:
        """From each pixel to the nearest row inside `box`."""
        return cv2.distanceTransform(255 - self.drawn(box), cv2.DIST_L2, 3)


def as_geojson(rows: Rows, field: Field) -> dict[str, Any]:
    """In WGS84, or else in the image's pixels."""
    where, shapes = field.raster.georeference, [shapely.linestrings(line * field.step) for line in rows.lines]
    placed = shapely.transform(shapes, lambda xy: where.degrees(xy).round(9) if where else xy.round(1))
    features = [
        {
            "type": "Feature",
            "properties": {"length": round(shape.length * (where.pixel_metres if where else 1), 2)},
            "geometry": line.__geo_interface__,
        }
        for shape, line in zip(shapes, placed, strict=True)
    ]
    return {"type": "FeatureCollection", "length_unit": "metre" if where else "pixel", "features": features}
