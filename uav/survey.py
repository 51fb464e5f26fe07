"""A first look at some windows of an image: the threshold of its plants and the spacing of its rows.

Whatever speaks against a map is an `ImageError` that says what.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
from scipy import fft, ndimage
from skimage.filters import threshold_otsu

from core.flight import FlightSpec
from cropward_robot.errors import ImageError
from uav.bands import Bands
from uav.field import TILE, Field, Levels, Tile
from uav.raster import Box, Raster, boxes

MIN_SPACING = 10
"""Pixels from row to row. With fewer, a plant between two rows cannot be told from them."""
MAX_PIXEL_METRES = 0.05
_MIN_SIDE = 64
_WINDOWS = 16
_LEAST_GAP = 0.05
"""Of the index, between plants and soil."""
_LEAFY = {"ExG": 0.2, "NDVI": 0.5}
"""An index that no soil has."""
_CLOSED_COVER = 0.85
_CLEAR_PEAK = 40
"""A peak's power over that of its frequency in other directions. Scattered plants reach about 20."""


def survey(name: str, raster: Raster, spec: FlightSpec) -> Field:
    bands, where = Bands.of(raster, spec.band_names), raster.georeference
    if min(raster.width, raster.height) < _MIN_SIDE:
        raise ImageError(f"it is too small to show rows, at {raster.width} by {raster.height} pixels")
    if where and where.pixel_metres > MAX_PIXEL_METRES:
        raise ImageError(
            f"its resolution is too coarse to show plants: {100 * where.pixel_metres:.1f} cm a pixel, where at most "
            f"{100 * MAX_PIXEL_METRES:.0f} will do. Fly lower, or export it at its full resolution"
        )
    if spec.row_spacing and not where:
        raise ImageError("it has no georeference, so a row spacing in metres says nothing about it. Leave that out")
    windows = _windows(raster, bands, 1)
    if not windows:
        raise ImageError("it has no data: all of it is empty or transparent")
    levels, closed = _levels(bands, windows, plain=spec.method == "paper")
    field = Field(name, raster, bands, levels, 1, 0, spec.method == "paper")
    if closed:
        raise ImageError("its canopy is closed: no soil shows between the rows. Fly earlier in the season")
    spacing = spec.row_spacing / where.pixel_metres if spec.row_spacing and where else _spacing(field, windows)
    if spacing is None:
        raise no_rows()
    if spacing < MIN_SPACING:
        raise ImageError(
            f"its resolution is too coarse: the rows are {spacing:.1f} pixels apart, and at least {MIN_SPACING} are "
            "needed. Fly lower, or export it at its full resolution"
        )
    return field.with_spacing(spacing)


def no_rows() -> ImageError:
    return ImageError(
        "no crop rows were found in it, and the labels come from the rows. It must show at least five rows from above, "
        "with soil between them"
    )


Windows = list[tuple[Box, np.ndarray, np.ndarray]]


def _windows(raster: Raster, bands: Bands, step: int) -> Windows:
    """Some that are spread over the flown area."""
    places = boxes(raster.width // step, raster.height // step, TILE)
    read = (
        (places[i], *raster.read(places[i], bands.places, step))
        for i in np.random.default_rng(0).permutation(len(places))
    )
    return list(islice((each for each in read if each[2].sum() >= _MIN_SIDE**2), _WINDOWS // step))


def _levels(bands: Bands, windows: Windows, plain: bool) -> tuple[Levels, bool]:
    """Also returns whether the canopy is closed."""
    every = max(1, sum(int(valid.sum()) for _, _, valid in windows) // 1_000_000)
    raw = np.concatenate([pixels[:, valid][:, ::every] for _, pixels, valid in windows], axis=1)
    gain = 1.0 if raw.dtype == np.uint8 else 230 / max(float(np.percentile(np.abs(raw), 99.9)), 1e-9)
    planes = np.multiply(raw, gain, dtype=np.float32)
    typical = float(np.median(np.abs(planes)))
    index, leafy = bands.index(planes, typical), _LEAFY.get(bands.index_name, np.inf)
    is_plant = _split(index, 0 if bands.index_name == "index" else _LEAST_GAP)
    if is_plant is None:
        if bands.index(planes.mean(axis=1)) > leafy:
            return Levels(gain, 0, planes.mean(axis=1), 0, 1), True
        raise bands.misfit("it shows no plants")
    soil, plants = planes[:, ~is_plant].mean(axis=1), planes[:, is_plant].mean(axis=1)
    if bands.index(soil) > leafy:
        return Levels(gain, 0, soil, 0, 1), True
    bands.require_fitting(soil, plants, float(is_plant.mean()))
    dark = 0.02 * typical if plain else typical
    index = bands.index(planes, dark)
    threshold = float(np.quantile(index, 1 - is_plant.mean()))
    return Levels(gain, dark, soil, float(np.median(index[~is_plant])), threshold), is_plant.mean() > _CLOSED_COVER


def _split(index: np.ndarray, least_gap: float) -> np.ndarray | None:
    """Otsu's split. Where plants are few it cuts through the soil, and is repeated on the upper part."""
    part = np.clip(index, *np.percentile(index, [0.1, 99.99]))
    for _ in range(4):
        if part.size < 100 or part.min() == part.max():
            break
        threshold = threshold_otsu(part)
        if part[part > threshold].mean() - part[part <= threshold].mean() > least_gap:
            return index > threshold
        part = part[part > threshold]
    return None


def _spacing(field: Field, windows: Windows) -> float | None:
    """In the file's pixels. Rows that are far apart show only in larger windows."""
    near = _commonest(_period(Tile(field, *window)) for window in windows)
    if min(field.raster.width, field.raster.height) < 1.5 * TILE or (near and near < 100 and field.raster.georeference):
        return near
    coarse = replace(field, step=4)
    far = _commonest(_period(Tile(coarse, *window)) for window in _windows(field.raster, field.bands, 4))
    return 4 * far if far and (near is None or 4 * far > 150) else near


def _commonest(periods: Iterable[tuple[float, float] | None]) -> float | None:
    found = np.array([each for each in periods if each])
    if not len(found):
        return None
    alike = np.abs(np.log(found[:, :1] / found[:, 0])) < 0.15
    return float(np.median(found[alike[np.argmax(alike @ np.log(found[:, 1]))], 0]))


def _period(tile: Tile) -> tuple[float, float] | None:
    """The spacing of the clearest stripes of plants in a window, and how clear they are."""
    if min(tile.valid.shape) < _MIN_SIDE:
        return None
    cover = np.clip(tile.level - 0.5, 0, 1)
    taper = cv2.createHanningWindow(cover.shape[::-1], cv2.CV_32F) * tile.valid
    power = np.abs(fft.rfft2((cover - (cover * taper).sum() / max(taper.sum(), 1)) * taper, (TILE, TILE))) ** 2
    down, across = fft.fftfreq(TILE, 1 / TILE)[:, None], np.arange(TILE // 2 + 1)
    radius = np.hypot(down, across)
    ring = np.minimum(radius.round().astype(int), TILE // 3)
    typical = np.exp(ndimage.mean(np.log(power + 1e-9), ring, np.arange(TILE // 3 + 1)) + np.euler_gamma)
    clearness = power / ndimage.uniform_filter1d(typical, 3)[ring]
    clearness[(radius < 3.5 * TILE / max(cover.shape)) | (ring == TILE // 3)] = 0
    if clearness.max() < _CLEAR_PEAK:
        return None
    # Narrow rows have harmonics that are clearer than they are, and tramlines have peaks that are weaker.
    y, x = np.unravel_index(clearness.argmax(), power.shape)
    for harmonic in range(8, 1, -1):
        near = (np.hypot(down - down[y, 0] / harmonic, across - x / harmonic) < 1.2) & (clearness > _CLEAR_PEAK / 4)
        if near.any() and power[near].max() > 0.7 * power[y, x]:
            return TILE * harmonic / radius[y, x], clearness[y, x]
    return TILE / radius[y, x], clearness[y, x]
