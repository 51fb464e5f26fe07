"""Finding plants by their colour."""

import numpy as np
import pytest

from cli.generated import frame
from cropward_robot.extraction import extract
from cropward_robot.vegetation import Vegetation
from ingest.colours import Sample, fit_vegetation
from ingest.conditions import light

BANDS = ["red", "nir", "blue"]


def made(count, seed, plants=6):
    rng = np.random.default_rng(seed)
    return [frame(rng, plants) for _ in range(count)]


def f1(found, mask):
    return 2 * ((found > 0) & (mask > 0)).sum() / ((found > 0).sum() + (mask > 0).sum())


@pytest.mark.parametrize("method", ["hsv", "exg", "ndvi"])
def test_plants_are_found_and_bare_soil_has_none(method):
    vegetation = fit_vegetation(method, BANDS, [Sample(rgb) for rgb, _ in made(8, 0)])
    for rgb, mask in made(5, 1):
        assert f1(vegetation.mask(rgb), mask) > 0.85
        boxed = np.zeros(mask.shape, bool)
        for left, top, right, bottom in (each.box for each in extract(rgb, vegetation)):
            boxed[top:bottom, left:right] = True
        assert boxed[mask > 0].mean() > 0.95
    bare = [rgb for rgb, _ in made(10, 2, plants=0)] + [np.zeros((1, 700, 3), np.uint8)]
    assert [extract(rgb, vegetation) for rgb in bare] == [[]] * 11


def test_specks_and_bands_are_no_plants():
    rgb = made(1, 0, plants=0)[0][0]
    rgb[20:24, 20:24] = rgb[60:66, 20:220] = rgb[120:150, 100:140] = (70, 150, 70)
    ((box, pixels),) = extract(rgb, Vegetation("exg"))
    assert (box, pixels.shape) == ((100, 120, 140, 150), (44, 44, 3))


@pytest.mark.parametrize("told_by", ["image", "sensor"])
def test_each_level_of_light_gets_its_own_range(told_by):
    # Under the lamps soil is as green as plants are by day. With auto-exposure only a sensor tells them apart.
    lamps = np.array([0.62, 1.15, 1.3]) * (0.3 if told_by == "image" else 1)

    def lit(seed):
        for rgb, mask in made(6, seed):
            yield Sample(rgb, mask, 40_000 if told_by == "sensor" else None)
            yield Sample(light(rgb, lamps * (1, 1, 0.6)), mask, 300 if told_by == "sensor" else None)

    fitted = fit_vegetation("hsv", [], lit(0))
    for_day = fit_vegetation("hsv", [], list(lit(0))[::2])
    scores = [np.mean([f1(each.mask(s.rgb, s.sensor), s.plant) for s in lit(1)]) for each in (fitted, for_day)]
    assert scores[0] > 0.85 > scores[1] + 0.1
