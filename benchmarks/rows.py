"""Rows and labels of one beet field, beside the same steps done plainly with scikit-image: python -m benchmarks.rows"""

import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from skimage import filters, measure, morphology, segmentation, transform

from benchmarks.common import keep
from benchmarks.maps import BANDS, fields
from core.flight import CROP, UNCERTAIN, WEED, FlightSpec
from uav.flight import planting_of
from uav.labels import Labels
from uav.raster import Box, in_turn


def ours(image: Path, method: str) -> np.ndarray:
    """From the file to a class for every pixel. Returns how many each has."""
    with tempfile.TemporaryDirectory() as folder:
        planting = planting_of(image, image.stem, FlightSpec(bands=BANDS, method=method), Path(folder, "upright"))
    field = planting.field

    def counts(box: Box) -> np.ndarray:
        tile = field.tile(box.grown(field.margin))
        classes = Labels(planting, tile).classes[box.inside(tile.box)] if tile.valid.any() else np.zeros(1, int)
        return np.bincount(classes.ravel(), minlength=4)

    return sum(in_turn(counts, field.boxes()))


def plain(image: Path) -> np.ndarray:
    """It takes the peaks in one pass and removes no votes, which only saves it time."""
    with rasterio.open(image) as file:
        picture, flown = file.read().transpose(1, 2, 0), file.dataset_mask() > 0
    infrared, red = picture[..., 0].astype(float), picture[..., 2].astype(float)
    index = (infrared - red) / (infrared + red + 1)
    plants = (index > filters.threshold_otsu(index[flown])) & flown
    angles = np.radians(np.arange(-90, 90, 0.1))
    votes, _, distances = transform.hough_line(morphology.skeletonize(plants), angles)
    white = transform.hough_line(np.ones_like(plants), angles)[0]
    normalised = votes / np.maximum(white, 1) * (white > 500)
    normalised[:, np.abs(angles - angles[votes.var(axis=0).argmax()]) > np.radians(20)] = 0
    _, normals, offsets = transform.hough_line_peaks(normalised, angles, distances, 25, 200, threshold=0.1)
    lines, x = np.zeros_like(plants), np.arange(plants.shape[1])
    for normal, offset in zip(normals, offsets, strict=True):
        y = ((offset - x * np.cos(normal)) / np.sin(normal)).round().astype(int)
        lines[y[(y >= 0) & (y < len(lines))], x[(y >= 0) & (y < len(lines))]] = True
    superpixels = segmentation.slic(picture, plants.size // 1000, 20)
    crop, blobs = np.isin(superpixels, superpixels[lines]) & plants, measure.label(plants)
    return np.bincount(np.select([~plants, crop, np.isin(blobs, blobs[crop])], [0, CROP, UNCERTAIN], WEED).ravel())


if __name__ == "__main__":
    image, row = fields()[-1], {}
    for name, steps in (
        ("default", lambda: ours(image, "default")),
        ("paper", lambda: ours(image, "paper")),
        ("scikit-image", lambda: plain(image)),
    ):
        start = time.monotonic()
        counts = steps()
        row[name] = time.monotonic() - start
        print(f"{name}: {row[name]:.1f} s; pixels of crop, weed and potential weed: {counts[1:]}", flush=True)
    keep("rows", row)
