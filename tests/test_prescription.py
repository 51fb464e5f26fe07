"""From a map that the test draws to the files that a sprayer loads."""

import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import shapefile
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import warp

from core.flight import CROP, NO_DATA, UNCERTAIN, WEED, SpraySpec
from cropward_robot.errors import CropwardError
from tests.generated_field import CORNER, write_geotiff
from uav.layers import CLASSES, LINES, Layers
from uav.prescription import prescribe
from uav.rows import Rows
from uav.sprayer_files import files_of

PIXEL = 0.02


def drawn():
    """20 by 12 m. Every place in these tests is in metres east and south of its top left corner."""
    classes = np.zeros((600, 1000), np.uint8)
    classes[50:100, 100:300] = WEED
    classes[300:305, 500:505], classes[300:305, 505:510] = WEED, CROP
    classes[450:460, 100:110] = UNCERTAIN
    classes[400:450, 700:750] = NO_DATA
    classes[:100, 900:], classes[100:110, 900:] = NO_DATA, WEED
    classes[550:555, 300:305] = WEED
    return classes


def degrees(east, south):
    return [each[0] for each in warp.transform("EPSG:32632", "EPSG:4326", [CORNER[0] + east], [CORNER[1] - south])]


def square(west, north, east, south):
    ring = [degrees(*corner) for corner in ((west, north), (west, south), (east, south), (east, north), (west, north))]
    return {"type": "Polygon", "coordinates": [ring]}


class Sprayer:
    """Reads the three formats as a terminal would, and holds that they agree."""

    def __init__(self, folder, classes=None, boundary=None, no_spray=None, place=None, name="field", **spec):
        classes = drawn() if classes is None else classes
        write_geotiff(folder / CLASSES, classes[..., None], PIXEL, nodata=NO_DATA, **(place or {}))
        (folder / LINES).write_bytes(Rows([np.array([[200, 552], [400, 552]])]).to_bytes())
        zones = ([each] if each else [] for each in (boundary, no_spray))
        self.made = prescribe(Layers(folder.joinpath, 1), SpraySpec(rate=200, **spec), *zones)
        self.files = files_of(self.made, name)
        self.task = ElementTree.fromstring(self.files["TASKDATA/TASKDATA.XML"])
        self.zones = [
            shapely.geometry.shape(each["geometry"]) for each in json.loads(self.files["zones.geojson"])["features"]
        ]
        self.shapes = shapefile.Reader(
            **{part: io.BytesIO(self.files[f"zones.{part}"]) for part in ("shp", "shx", "dbf")}
        )

    def sprays(self, east, south):
        return self.sprays_at(*degrees(east, south))

    def sprays_at(self, longitude, latitude):
        grid, point = self.task.find("TSK/GRD").attrib, shapely.Point(longitude, latitude)
        values = np.frombuffer(self.files[f"TASKDATA/{grid['G']}.BIN"], "<i4").reshape(int(grid["F"]), int(grid["E"]))
        line, column = (
            int((at - float(grid[low])) / float(grid[size]))
            for at, low, size in ((latitude, "A", "C"), (longitude, "B", "D"))
        )
        assert values[line, column] in (0, 2_000_000)
        rates = [each.record.RATE for each in self.shapes if shapely.geometry.shape(each.shape).contains(point)]
        assert rates == ([200] if values[line, column] else [])
        assert shapely.contains(self.zones, point).any() == bool(rates)
        return bool(rates)


def test_a_patch_lands_where_it_is_in_every_format(tmp_path):
    sprayer = Sprayer(tmp_path)
    assert all(sprayer.sprays(*place) for place in ((2.01, 1.01), (5.99, 1.99), (4, 0.92)))
    assert not any(sprayer.sprays(*place) for place in ((4, 10.5), (16, 1.5), (1.5, 4), (6.4, 1.5), (4, 2.4)))
    assert sprayer.task.find("TSK/TZN/PDV").get("A") == "0001"
    assert all(shapely.is_valid(sprayer.zones))
    assert b"WGS_1984" in sprayer.files["zones.prj"]
    area = shapely.area(
        shapely.transform(sprayer.zones, lambda xy: np.column_stack(warp.transform("EPSG:4326", "EPSG:32632", *xy.T)))
    ).sum()
    assert sprayer.made.figures["treated_square_metres"] == pytest.approx(area, rel=0.01)
    assert sprayer.made.figures["litres"] == pytest.approx(area * 200 / 10_000, rel=0.01)


BESIDE_A_CROP, IN_DOUBT, HOLE, IN_A_ROW = (10.05, 6.05), (2.1, 9.1), (14.5, 8.5), (6.05, 11.05)


@pytest.mark.parametrize("selective", [True, False])
def test_the_herbicide_decides_on_crops_doubt_and_holes(tmp_path, selective):
    sprayer = Sprayer(tmp_path, selective=selective)
    assert [sprayer.sprays(*place) for place in (BESIDE_A_CROP, IN_DOUBT, HOLE, IN_A_ROW)] == [selective] * 4
    assert sprayer.sprays(4, 1.5)
    assert not sprayer.sprays(19, 1.99) and not sprayer.sprays(20.01, 2.1)
    assert sprayer.task.find("TSK").get("B").startswith("Selective" if selective else "Non-selective")
    assert 1 <= sprayer.made.figures["unmapped_square_metres"] < 1.7


def test_boundary_no_spray_zone_and_smallest_patch(tmp_path):
    well = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": degrees(5, 1.5)}}
    pond = {"type": "Feature", "properties": {}, "geometry": square(3.5, 0, 4, 3)}
    no_spray = {"type": "FeatureCollection", "features": [well, pond]}
    sprayer = Sprayer(tmp_path, boundary=square(2.6, -5, 30, 30), no_spray=no_spray, smallest_patch=0.6)
    assert sprayer.sprays(3, 1.5) and sprayer.sprays(5.7, 1.5)
    assert not any(sprayer.sprays(*place) for place in ((2.59, 1.5), (3.51, 1.5), (3.99, 1.5), (5, 1.5), BESIDE_A_CROP))


def test_a_projected_boundary_that_names_its_system_is_the_same(tmp_path):
    boundary = square(2.6, -5, 30, 30)
    projected = warp.transform_geom("EPSG:4326", "EPSG:32632", boundary)
    named = {**projected, "crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}}
    assert Sprayer(tmp_path, boundary=named).zones == Sprayer(tmp_path, boundary=boundary).zones
    with pytest.raises(CropwardError, match="not in degrees"):
        Sprayer(tmp_path, boundary=projected)


@pytest.mark.parametrize("what", ["boundary", "no_spray"])
def test_swapped_axes_are_refused(tmp_path, what):
    swapped = {"type": "Polygon", "coordinates": [[each[::-1] for each in square(0, 0, 9, 9)["coordinates"][0]]]}
    with pytest.raises(CropwardError, match="longitude comes first"):
        Sprayer(tmp_path, **{what: swapped})


def test_a_clean_field_and_an_odd_name_give_files_that_load(tmp_path):
    sprayer = Sprayer(tmp_path, np.zeros((200, 200), np.uint8), name='<é & "x">\x07' * 9)
    assert (sprayer.zones, len(sprayer.shapes), sprayer.made.figures["saving"]) == ([], 0, 1)
    assert sprayer.task.find("PFD").get("C") == ('<é & "x">' * 9)[:32]


PLACES = [
    {
        "crs": "EPSG:32719",
        "transform": Affine.translation(300_000, 6_200_000) @ Affine.rotation(25) @ Affine.scale(PIXEL, -PIXEL),
    },
    {"crs": "EPSG:4326", "transform": Affine(2.7e-7, 0, -97.5, 0, -1.8e-7, 48.2)},
    {"crs": "EPSG:2263", "transform": Affine(0.066, 0, 1_000_000, 0, -0.066, 200_000)},
    {"crs": "EPSG:3857", "transform": Affine(0.04, 0, 1_100_000, 0, -0.04, 8_400_000)},
]


@settings(max_examples=12)
@given(st.sampled_from(PLACES), st.integers(0, 999), st.sampled_from([0.1, 0.25, 0.4]))
def test_in_any_projection_every_weed_is_sprayed_or_else_no_crop_is(tmp_path_factory, place, seed, cell):
    folder, rng = tmp_path_factory.mktemp("map"), np.random.default_rng(seed)
    classes, (y, x) = np.zeros((300, 300), np.uint8), rng.integers(40, 260, (2, 24))
    classes[y, x] = [WEED, CROP] * 12
    points = np.array(warp.transform(place["crs"], "EPSG:4326", *rasterio.transform.xy(place["transform"], y, x))).T
    for selective, kind in ((True, WEED), (False, CROP)):
        sprayer = Sprayer(folder, classes, place=place, cell=cell, buffer=0, selective=selective)
        assert {sprayer.sprays_at(*point) for point in points[classes[y, x] == kind]} == {selective}
        assert 25 < sprayer.made.figures["field_square_metres"] < 37
