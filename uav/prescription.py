"""Which cells to spray. The cells follow longitude and latitude, as a task file's must, in every format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from scipy import ndimage

from core.errors import TooLarge
from core.flight import CROP, NO_DATA, UNCERTAIN, WEED, SpraySpec
from cropward_robot.errors import CropwardError
from uav import zones
from uav.georeference import Georeference
from uav.layers import CLASSES, Layers
from uav.raster import Box, Raster, boxes, in_turn

MAX_CELLS = 100_000_000
_TILE = 2048


@dataclass(frozen=True)
class Grid:
    """Its first line is the southern one."""

    origin: np.ndarray
    size: np.ndarray
    """Of a cell, in degrees east and north."""
    shape: tuple[int, int]

    @classmethod
    def over(cls, where: Georeference, cell: float) -> "Grid":
        """With a frame of cells outside the image."""
        if cell < 2 * where.pixel_sides.max():
            raise CropwardError(
                f"A cell must be at least two pixels wide, which is {2 * where.pixel_sides.max():.2f} m."
            )
        size = (cell / where.metres_per_degree).round(14)
        origin = (where.corners.min(axis=0) - 2 * size).round(9)
        columns, lines = np.ceil((where.corners.max(axis=0) - origin) / size).astype(int).tolist()
        if lines * columns > MAX_CELLS:
            raise TooLarge(f"The prescription would have over the limit of {MAX_CELLS:,} cells. Choose larger ones.")
        return cls(origin, size, (lines + 2, columns + 2))

    @property
    def transform(self) -> Affine:
        return Affine(self.size[0], 0, self.origin[0], 0, self.size[1], self.origin[1])

    def places(self, where: Georeference, box: Box) -> np.ndarray:
        """The matrix that takes the pixels of a box, counted from its corner, to their cells' column and line."""
        corners = np.array([(0, 0), (box.width, 0), (0, box.height)])
        first, right, below = (where.degrees(corners + box[:2] + 0.5) - self.origin) / self.size
        return np.column_stack([(right - first) / box.width, (below - first) / box.height, first])

    def cells(self, places: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of each pixel, its cell's place in the flattened grid."""
        column, line = ((a * x + b * y + c).astype(np.int64) for a, b, c in places)
        return np.ravel_multi_index((line, column), self.shape, mode="clip")

    def touched_by(self, shapes: Sequence[shapely.Geometry]) -> np.ndarray:
        return (
            geometry_mask(shapes, self.shape, self.transform, all_touched=True, invert=True)
            if shapes
            else np.zeros(self.shape, bool)
        )


@dataclass(frozen=True)
class Prescription:
    spec: SpraySpec
    grid: Grid
    sprayed: np.ndarray
    outline: shapely.Geometry
    figures: dict[str, Any]

    @property
    def herbicide(self) -> str:
        return "selective" if self.spec.selective else "non-selective"


def prescribe(
    layers: Layers, spec: SpraySpec, boundaries: Sequence[Any], no_spray: Sequence[Any]
) -> Prescription | None:
    """None without a georeference. `boundaries` and `no_spray` are GeoJSON documents."""
    raster = Raster(layers.locate(CLASSES))
    if (where := raster.georeference) is None:
        return None
    grid = Grid.over(where, spec.cell)
    flown, empty, wanted, spared, weed_pixels = _touched(raster, layers, grid, spec)
    pieces = ndimage.label(empty | ~flown, np.ones((3, 3)))[0]
    outside = pieces == pieces[0, 0]
    holes = (empty | ~flown) & ~outside
    allowed, outline = ~outside, shapely.Polygon(where.corners)
    for document in boundaries:
        area = zones.boundary_on(document, where)
        allowed &= grid.touched_by([area]) & ~grid.touched_by([area.boundary])
        outline = outline.intersection(area)
    allowed &= ~grid.touched_by([zone for document in no_spray for zone in zones.no_spray_near(document, where)])
    sprayed = allowed & ((wanted | holes) if spec.selective else (wanted & ~spared & ~holes))
    patches = ndimage.label(sprayed, np.ones((3, 3)))[0]
    sprayed &= (np.bincount(patches.ravel()) * spec.cell**2 >= spec.smallest_patch)[patches]
    treated, field = (int(each.sum()) * spec.cell**2 for each in (sprayed, allowed))
    figures = {
        "field_square_metres": field,
        "treated_square_metres": treated,
        "unmapped_square_metres": int((holes & allowed).sum()) * spec.cell**2,
        "litres": treated * spec.rate / 10_000,
        "litres_for_everything": field * spec.rate / 10_000,
        "saving": 1 - treated / field if field else 0.0,
        "mapped_weeds_covered": float(weed_pixels[sprayed].sum() / weed_pixels.sum()) if weed_pixels.any() else None,
    }
    return Prescription(spec, grid, sprayed, outline, figures)


def _touched(raster: Raster, layers: Layers, grid: Grid, spec: SpraySpec) -> tuple[np.ndarray, ...]:
    """The cells that touch flown ground, no-data, what is to be sprayed and what is to be spared; and their weeds."""
    assert (where := raster.georeference)
    reach = spec.buffer / where.pixel_metres
    margin = layers.step * (int(reach / layers.step) + 2)
    # A cell that a region meets holds a pixel of its edge, or lies inside it and holds one of the lattice's.
    every = max(1, int(spec.cell / where.pixel_sides.max() / 2))

    def buffered(mask: np.ndarray) -> np.ndarray:
        return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5) <= reach if mask.any() else mask

    def of_tile(box: Box) -> list[np.ndarray]:
        outer = box.grown(margin)
        (classes,), valid = raster.read(outer, [0])
        classes[~valid] = NO_DATA
        weeds, doubt = classes == WEED, classes == UNCERTAIN
        spared = np.zeros_like(valid)
        if not spec.selective:  # A row also holds seedlings that are too small to see.
            rows = layers.rows.drawn(Box(*(each // layers.step for each in outer)).grown(1), layers.step) > 0
            spared = buffered(
                doubt | (classes == CROP) | rows[layers.step :, layers.step :][: outer.height, : outer.width]
            )
        masks = [valid, ~valid, buffered(weeds | doubt if spec.selective else weeds), spared]
        for number, mask in enumerate(masks):
            masks[number] = mask & ~cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
            masks[number][::every, ::every] = mask[::every, ::every]
        # A frame of one pixel lets the no-data beyond the image's edge count.
        near = box.grown(1)
        places = grid.places(where, near)
        weeds[:margin] = weeds[-margin:] = weeds[:, :margin] = weeds[:, -margin:] = False  # Each is counted once.
        pixels = (np.divmod(np.flatnonzero(mask[near.inside(outer)]), near.width) for mask in (*masks, weeds))
        return [grid.cells(places, x, y) for y, x in pixels]

    found = [*np.zeros((4, *grid.shape), bool), np.zeros(grid.shape, np.uint32)]
    side = _TILE // layers.step * layers.step
    for *touched, weeds in in_turn(of_tile, boxes(raster.width, raster.height, side)):
        for cells, flags in zip(touched, found, strict=False):
            flags.ravel()[cells] = True
        np.add.at(found[-1].ravel(), weeds, np.uint32(1))
    return tuple(found)
