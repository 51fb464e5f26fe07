"""Fit plant extraction to images: for HSV, a range for each cluster of light (after Jiang et al., Equation 1)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from cropward_robot.vegetation import Colours, Vegetation, brightness, otsu

_CLUSTERS = 4
_LIGHT_RATIO = 1.4
"""Clusters that differ by less are one."""
_BINS, _STEPS = (36, 32, 16), (5, 8, 16)
_LEAST_PLANT = 0.002
_OF_POOLED = 0.8
"""An index's floor, as a share of Otsu's threshold over all the samples together."""
_DIMMER = 0.004
"""The F1 that it is worth to reach a bin further into shade, where a crop would else be half found."""
_GREY_BINS, _DARK_BINS = 5, 2
"""Under these a pixel's hue is mostly noise, and a range that took it in would find plants in another field's soil."""
_ANY_GREEN = Colours(128, None, (35, 60, 30), (90, 255, 255))


class Sample(NamedTuple):
    rgb: np.ndarray
    plant: np.ndarray | None = None
    """Nonzero on plants. Without it, ExG says where they are."""
    sensor: float | None = None


def fit_vegetation(method: str, bands: Sequence[str], samples: Iterable[Sample]) -> Vegetation:
    samples, by_index = list(samples), Vegetation("exg" if method == "hsv" else method, bands=tuple(bands))
    if not samples:
        return by_index
    pooled = otsu(np.concatenate([by_index.index(each.rgb)[::2, ::2].ravel() for each in samples])[None]) / 255
    by_index = replace(by_index, floor=max(by_index.floor, _OF_POOLED * pooled))
    if method != "hsv":
        return by_index
    histograms = [
        _histogram(each.rgb, by_index.mask(each.rgb) if each.plant is None else each.plant) for each in samples
    ]
    levels, sensors = [brightness(each.rgb) for each in samples], [each.sensor for each in samples]
    measured = None not in sensors
    light = np.log1p(np.array(sensors if measured else levels))
    clusters = _clusters(light)
    ranges = []
    for chosen in (np.flatnonzero(clusters == number) for number in np.unique(clusters)):
        soil, plant = sum((histograms[index] for index in chosen), np.zeros((2, *_BINS)))
        if plant.sum() > _LEAST_PLANT * soil.sum():
            sensor = float(np.expm1(light[chosen].mean())) if measured else None
            ranges.append(Colours(float(np.mean(np.array(levels)[chosen])), sensor, *_best_range(soil, plant)))
    return Vegetation(method, tuple(ranges) or (_ANY_GREEN,))


def _clusters(light: np.ndarray) -> np.ndarray:
    if len(light) < 2:
        return np.ones(1)
    tree = linkage(light[:, None], "average")
    apart = fcluster(tree, np.log(_LIGHT_RATIO), "distance")
    return apart if apart.max() <= _CLUSTERS else fcluster(tree, _CLUSTERS, "maxclust")


def _histogram(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Of the soil's pixels and of the plants'."""
    hsv, plant = [cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)], mask > 0
    parts = (part.view(np.uint8) for part in (~plant, plant))
    return np.array([cv2.calcHist(hsv, [0, 1, 2], part, _BINS, [0, 180, 0, 256, 0, 256]) for part in parts])


def _best_range(soil: np.ndarray, plant: np.ndarray) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    """The span of hue, and the least saturation and value, with the best F1."""

    def within(counts: np.ndarray) -> np.ndarray:
        """By the hue's first bin, its bin after the last, and the least bins of the other two."""
        from_least = counts[:, ::-1, ::-1].cumsum(axis=1).cumsum(axis=2)[:, ::-1, ::-1]
        below = np.pad(from_least.cumsum(axis=0), ((1, 0), (0, 0), (0, 0)))
        return np.maximum(below[None] - below[:, None], 0)

    found = within(plant)
    f1 = 2 * found / (found + within(soil) + plant.sum())
    f1 -= _DIMMER * np.arange(_BINS[2])
    f1[:, :, :_GREY_BINS] = f1[..., :_DARK_BINS] = -1
    first, after, saturation, value = map(int, np.unravel_index(f1.argmax(), f1.shape))
    # Hues that no pixel has tie. The range takes them up to a bin past the plants', and not all the way to red.
    hues = np.flatnonzero(plant.sum(axis=(1, 2)))
    first, after = max(first, int(hues[0]) - 1), min(max(after, first + 1), int(hues[-1]) + 2)
    return (first * _STEPS[0], saturation * _STEPS[1], value * _STEPS[2]), (after * _STEPS[0] - 1, 255, 255)
