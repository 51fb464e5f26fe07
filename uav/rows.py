"""A field's crop rows as lines, however they were found."""

import json
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import shapely

from uav.georeference import Georeference
from uav.raster import Box

_SHIFT = 4


class Rows:
    """Each line is an array of x and y in the field's pixels, whose centres lie at halves."""

    def __init__(self, lines: Sequence[np.ndarray], faint: "Rows | None" = None) -> None:
        self.lines = list(lines)
        self.faint = faint
        """Where there may be a row too. It teaches nothing, and speaks against nothing that grows on it."""
        self._shapes = [shapely.linestrings(line) for line in self.lines]
        self._tree = shapely.STRtree(self._shapes)

    @property
    def length(self) -> float:
        return float(shapely.length(self._shapes).sum())

    def drawn(self, box: Box, scale: float = 1, thickness: int = 1) -> np.ndarray:
        """255 on the rows."""
        image = np.zeros((max(1, round(box.height * scale)), max(1, round(box.width * scale))), np.uint8)
        near = self._tree.query(shapely.box(box.left, box.top, box.left + box.width, box.top + box.height))
        lines = [(((self.lines[i] - box[:2]) * scale - 0.5) * 2**_SHIFT).round().astype(np.int32) for i in near]
        return cv2.polylines(image, lines, False, 255, thickness, shift=_SHIFT)

    def distance(self, box: Box) -> np.ndarray:
        """From each pixel to the nearest row inside `box`."""
        return cv2.distanceTransform(255 - self.drawn(box), cv2.DIST_L2, 3)

    def to_bytes(self) -> bytes:
        return json.dumps([line.round(1).tolist() for line in self.lines]).encode()

    @classmethod
    def parse(cls, content: bytes) -> "Rows":
        return cls([np.array(line) for line in json.loads(content)])


def as_geojson(rows: Rows, step: int, where: Georeference | None) -> dict[str, Any]:
    """In WGS84, or else in the image's pixels."""
    shapes = [shapely.linestrings(line * step) for line in rows.lines]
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
