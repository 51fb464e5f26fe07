"""The pages for a map and for a comparison. Each needs nothing else, and runs no script."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np

from core.flight import CROP, NO_DATA, NO_GEOREFERENCE, UNCERTAIN, WEED
from ensemble.report import page
from uav.georeference import Georeference
from uav.layers import CLASSES, COLOURS, Layers, over
from uav.prescription import Prescription
from uav.raster import Box, Raster

_WHOLE, _CLOSE = 1400, 800
_PICTURED = 12
_SPRAY = (0, 110, 255, 120)


def map_report(
    name: str,
    flight: dict[str, Any],
    layers: Sequence[Layers],
    prescriptions: Sequence[Prescription | None] | None = None,
) -> bytes:
    """`flight` is a map's content. `prescriptions` has None for a field with no georeference."""
    fields = [
        {**field, "prescription": prescription, "pictures": _pictures(own, prescription) if number < _PICTURED else {}}
        for number, (field, own, prescription) in enumerate(
            zip(flight["fields"], layers, prescriptions or [None] * len(layers), strict=True)
        )
    ]
    legend = {"crop": CROP, "weed": WEED, "uncertain": UNCERTAIN, "unmapped": NO_DATA}
    colours = {label: COLOURS[value] for label, value in legend.items()}
    return page(
        "uav", "map.html", name=name, flight=flight, fields=fields, colours=colours, no_georeference=NO_GEOREFERENCE
    )


def comparison_report(result: dict[str, Any]) -> bytes:
    return page("uav", "comparison.html", **result)


def _pictures(layers: Layers, prescription: Prescription | None) -> dict[str, np.ndarray]:
    whole = layers.whole
    shrink = max(1, ceil(max(whole) / _WHOLE))
    photo, weeds = layers.photo(whole, shrink), layers.weeds(whole, shrink)
    pictures = {"The map over the photo": over(photo, weeds), "The rows": over(photo, layers.lines(whole, shrink))}
    if shrink > 1 and layers.rows.lines:
        longest = max(layers.rows.lines, key=lambda line: np.ptp(line, axis=0).max())
        left, top = ((longest[0] + longest[-1]) / 2 - _CLOSE / 2).astype(int).tolist()
        close = Box(max(left, 0), max(top, 0), _CLOSE, _CLOSE).within(whole.width, whole.height)
        pictures["A part from close"] = part = layers.photo(close, 1)
        pictures["Its map and its rows"] = over(over(part, layers.lines(close, 1)), layers.weeds(close, 1))
    if prescription and (where := Raster(layers.locate(CLASSES)).georeference):
        pictures["What is sprayed"] = over(photo, _sprayed(prescription, where, photo.shape[:2]))
    return pictures


def _sprayed(prescription: Prescription, where: Georeference, shape: tuple[int, ...]) -> np.ndarray:
    x = (np.arange(shape[1]) + 0.5) * where.width / shape[1]
    y = (np.arange(shape[0])[:, None] + 0.5) * where.height / shape[0]
    cells = prescription.grid.cells(prescription.grid.places(where, Box(0, 0, where.width, where.height)), x, y)
    return prescription.sprayed.ravel()[cells][..., None] * np.array(_SPRAY, np.uint8)
