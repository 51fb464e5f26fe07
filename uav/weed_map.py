"""Judge a whole field tile by tile, and write its map."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rasterio.enums import Resampling
from rasterio.windows import Window

from core.flight import CROP, NO_DATA, SOIL, UNCERTAIN, WEED
from uav import layers
from uav.field import TILE
from uav.labels import Labels, Planting
from uav.raster import Box, create, in_turn
from uav.rows import as_geojson

Judge = Callable[[Labels], tuple[np.ndarray, np.ndarray]]
"""From a tile with its margin to its classes and its probabilities of a weed."""

_CLASSES = {"soil": SOIL, "crop": CROP, "weed": WEED, "uncertain": UNCERTAIN}
_SHOWN_SOIL = 85


def write_map(planting: Planting, judge: Judge, folder: Path, progress: Callable[[float], None]) -> dict[str, Any]:
    """Returns what the map shows, in figures."""
    field, raster = planting.field, planting.field.raster
    where, counts = raster.georeference, np.zeros(256, int)
    brighter = max(1.0, _SHOWN_SOIL / max(float(field.levels.soil_bands[field.bands.shown].mean()), 1))

    def of_tile(box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        tile = field.tile(box.grown(field.margin))
        inner = box.inside(tile.box)
        if not (valid := tile.valid[inner]).any():
            return None
        classes, probability = (each[inner] for each in judge(Labels(planting, tile)))
        levels, photo = (
            cv2.convertScaleAbs(probability, alpha=255),
            cv2.convertScaleAbs(tile.picture[inner], alpha=brighter),
        )
        photo[~valid] = layers.BLANK
        if field.step > 1:
            own = box.scaled(field.step).within(raster.width, raster.height)
            classes, levels = (
                each.repeat(field.step, 0).repeat(field.step, 1)[: own.height, : own.width]
                for each in (classes, levels)
            )
            valid = np.ones(classes.shape, bool) if tile.valid.all() else raster.read(own, field.bands.places)[1]
        return np.where(valid, classes, np.uint8(NO_DATA)), levels, photo

    with (
        create(folder / layers.CLASSES, raster.width, raster.height, where, nodata=NO_DATA) as classes_file,
        create(folder / layers.PROBABILITY, raster.width, raster.height, where, predictor=2) as probability_file,
        create(
            folder / layers.PHOTO,
            field.width,
            field.height,
            None,
            count=3,
            compress="jpeg",
            photometric="ycbcr",
            jpeg_quality=88,
        ) as photo_file,
    ):
        classes_file.write_colormap(1, {value: (*colour, 255) for value, colour in layers.COLOURS.items()})
        places = field.boxes(TILE if field.step == 1 else TILE // 2)
        for done, (box, made) in enumerate(zip(places, in_turn(of_tile, places), strict=True), 1):
            window = Window(*box.scaled(field.step).within(raster.width, raster.height))
            if made:
                classes, levels, photo = made
                classes_file.write(classes, 1, window=window)
                probability_file.write(levels, 1, window=window)
                counts += cv2.calcHist([classes], [0], None, [256], [0, 256]).ravel().astype(int)
            else:
                classes = np.full((window.height, window.width), NO_DATA, np.uint8)
                photo = np.full((box.height, box.width, 3), layers.BLANK, np.uint8)
            probability_file.write_mask(classes != NO_DATA, window=window)
            photo_file.write(photo.transpose(2, 0, 1), window=Window(*box))
            progress(done / len(places))
        for file, how in ((classes_file, Resampling.nearest), (photo_file, Resampling.average)):
            file.build_overviews([4**n for n in range(1, 6) if max(file.shape) > 4**n * 256], how)
    (folder / layers.ROWS).write_text(json.dumps(as_geojson(planting.rows, field.step, where)))
    (folder / layers.LINES).write_bytes(planting.rows.to_bytes())
    flown, metres = int(counts[:NO_DATA].sum()), where.pixel_metres if where else None
    return {
        "name": field.name,
        "width": raster.width,
        "height": raster.height,
        "step": field.step,
        "bands": field.bands.in_file_order,
        "index": field.bands.index_name,
        "pixel_metres": metres,
        "flown_square_metres": metres and flown * metres**2,
        "row_spacing_pixels": field.spacing * field.step,
        "row_spacing_metres": metres and field.spacing * field.step * metres,
        "rows": len(planting.rows.lines),
        "cover": {name: int(counts[value]) / flown for name, value in _CLASSES.items()},
    }
