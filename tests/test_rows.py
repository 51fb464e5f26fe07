"""From a drone image to rows, labels and patches, on generated fields."""

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.enums import ColorInterp
from skimage.transform import hough_line

from core.flight import CROP, SOIL, UNCERTAIN, WEED, FlightSpec
from cropward_robot.errors import ImageError
from tests.generated_field import field, write_geotiff
from uav import features, patches
from uav.flight import planting_of
from uav.hough_rows import white_votes
from uav.labels import Labels
from uav.raster import Box

SPACING = 40
PICTURE, TRUTH = field()


@pytest.fixture
def plant(tmp_path):
    def planting(pixels, metres=0.0125, more=None, **spec):
        path = write_geotiff(tmp_path / "field.tif", pixels, metres, **(more or {}))
        return planting_of(path, "field", FlightSpec(**spec), tmp_path / "upright")

    return planting


def labels_of(planting, margin=0):
    return Labels(planting, planting.field.tile(Box(0, 0, planting.field.width, planting.field.height).grown(margin)))


def infrared(picture):
    """As nir, green and red."""
    green = picture[..., 1].astype(int)
    nir = np.clip(picture[..., 0] + 2.5 * np.maximum(green - picture[..., 0], 0), 0, 255)
    return np.dstack([nir, green, picture[..., 0]]).astype(np.uint8)


LAYOUTS = {
    "upright": lambda x, y: x + 7,
    "level": lambda x, y: y + 7,
    "bent": lambda x, y: np.hypot(x + 500, y + 300),
    "two directions": lambda x, y: np.where(x < 450, y + 7, x + 7),
}


@pytest.mark.parametrize(
    ("layout", "method"), [*((name, "default") for name in LAYOUTS), ("upright", "paper"), ("level", "paper")]
)
def test_rows_lie_on_the_crop(plant, layout, method):
    across = LAYOUTS[layout]
    picture, truth = field(1, across=across)
    planting = plant(picture, method=method)
    assert planting.field.spacing == pytest.approx(SPACING, rel=0.06)
    assert np.mean(labels_of(planting).distance[truth == CROP] < 0.3) > 0.9
    y, x = np.nonzero(planting.rows.drawn(Box(0, 0, 900, 700)))
    assert np.mean(np.abs((across(x, y) + SPACING / 2) % SPACING - SPACING / 2) < 0.15 * SPACING) > 0.9


def test_rows_stop_at_a_weedy_headland(plant):
    picture, _ = field(2, across=lambda x, y: np.where(x < 500, y + 7, np.nan), weeds=700)
    ends = [line[:, 0].max() for line in plant(picture).rows.lines]
    assert len(ends) >= 16
    assert np.median(ends) == pytest.approx(500, abs=SPACING)
    assert max(ends) < 500 + 5 * SPACING


@pytest.mark.parametrize("method", ["default", "paper"])
def test_labels_are_mostly_right(plant, method):
    picture, truth = field(weeds=160)
    classes = labels_of(plant(picture, method=method), 60).classes[60:-60, 60:-60]
    for kind in (CROP, WEED):
        found = truth[(classes == kind) & (truth != SOIL)]
        assert len(found) > 0.1 * np.sum(kind == truth)
        # Weeds grow in the rows too, but hardly any crop grows between them.
        assert np.mean(found == kind) > (0.9 if kind == WEED else np.mean(truth[truth != SOIL] == CROP) + 0.03)


def test_sizes_follow_the_resolution(plant):
    planting = plant(cv2.resize(PICTURE, None, fx=3, fy=3), 0.0125 / 3)
    assert planting.field.step == 2
    assert planting.field.step * planting.field.spacing == pytest.approx(3 * SPACING, rel=0.06)


BORDER = ((0, 0), (300, 0), (0, 0))
FORMS = {
    "16-bit": (lambda: PICTURE.astype(np.uint16) * 16, {}, ""),
    "reflectance": (lambda: PICTURE.astype(np.float32) / 900, {}, ""),
    "blue first": (lambda: PICTURE[..., ::-1], {}, "b,g,r"),
    "BigTIFF": (lambda: PICTURE, {"bigtiff": "yes", "tiled": True}, ""),
    "no-data": (lambda: np.pad(PICTURE, BORDER, constant_values=1), {"nodata": 1}, ""),
    "undeclared black": (lambda: np.pad(PICTURE, BORDER), {}, ""),
    "NaN": (lambda: np.pad(PICTURE.astype(np.float32), BORDER, constant_values=np.nan), {}, ""),
    "alpha": (
        lambda: np.dstack([np.pad(PICTURE, BORDER, "wrap"), np.pad(np.full((700, 900, 1), 255, np.uint8), BORDER)]),
        {},
        "",
    ),
    "colour-infrared": (lambda: infrared(PICTURE), {}, "nir,green,red"),
    "infrared marked as alpha": (lambda: np.dstack([PICTURE, infrared(PICTURE)[..., 0]]), {}, "red,green,blue,nir"),
    "five bands": (
        lambda: np.dstack([PICTURE[..., ::-1], PICTURE[..., 1], infrared(PICTURE)[..., 0]]).astype(np.uint16) * 200,
        {},
        "Blue, Green, Red, Red edge, NIR",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_mosaic_gives_the_same_plants(plant, form):
    pixels, more, bands = FORMS[form]
    tile = labels_of(plant(pixels(), more=more, bands=bands)).tile
    assert not tile.valid[:, :-900].any()
    assert tile.valid[:, -890:].all()
    found, true = tile.plants[:, -900:], TRUTH != SOIL
    assert 2 * np.sum(found & true) / (found.sum() + true.sum()) > 0.8
    assert tile.field.bands.index_name == ("NDVI" if "nir" in bands.lower() else "ExG")


def test_a_file_that_names_its_bands_needs_no_option(tmp_path):
    path = write_geotiff(tmp_path / "named.tif", infrared(PICTURE))
    with rasterio.open(path, "r+") as file:
        file.descriptions, file.colorinterp = ("NIR", "Green", "Red"), [ColorInterp.undefined] * 3
    assert planting_of(path, "named", FlightSpec(), tmp_path / "upright").field.bands.index_name == "NDVI"


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "photo.jpg", quality=95, exif=exif)
    planting = planting_of(tmp_path / "photo.jpg", "photo", FlightSpec(), tmp_path / "upright")
    assert planting.field.raster.georeference is None
    assert np.mean(labels_of(planting).distance[TRUTH == CROP] < 0.3) > 0.9


def nowhere(x, y):
    return np.full(x.shape, np.nan)


def canopy():
    shade = cv2.resize(np.random.default_rng(0).uniform(0.5, 1.3, (70, 90, 3)) ** 0.3, (900, 700))
    return (shade * (55, 140, 60)).astype(np.uint8)


REFUSALS = {
    "no rows": (lambda: field(3, across=nowhere, weeds=2000)[0], {}, "no crop rows"),
    "bare soil": (lambda: field(3, across=nowhere, weeds=0)[0], {}, "no plants"),
    "closed canopy": (canopy, {}, "canopy is closed"),
    "coarse pixels": (lambda: PICTURE, {"metres": 0.1}, "too coarse"),
    "rows too near": (
        lambda: cv2.resize(PICTURE, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA),
        {},
        "too coarse",
    ),
    "infrared as colour": (lambda: infrared(PICTURE), {}, "--bands"),
    "usual infrared as colour": (lambda: infrared(PICTURE)[..., [0, 2, 1]], {}, "--bands"),
    "colour as infrared": (lambda: PICTURE, {"bands": "nir,green,red"}, "--bands"),
    "infrared and red swapped": (lambda: infrared(PICTURE), {"bands": "red,green,nir"}, "--bands"),
    "too few names": (lambda: PICTURE, {"bands": "nir,red"}, "--bands names 2"),
    "unnamed bands": (lambda: np.dstack([PICTURE, PICTURE]), {}, "--bands"),
    "empty": (lambda: 0 * PICTURE, {}, "no data"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_what_cannot_be_mapped_says_why(plant, case):
    pixels, options, words = REFUSALS[case]
    with pytest.raises(ImageError, match=words):
        plant(pixels(), **options)


def test_a_file_that_is_cut_short_or_points_elsewhere_is_refused(tmp_path):
    whole = write_geotiff(tmp_path / "whole.tif", PICTURE)
    source = f"<SimpleSource><SourceFilename>{whole}</SourceFilename></SimpleSource>"
    virtual = f'<VRTDataset rasterXSize="900" rasterYSize="700"><VRTRasterBand>{source}</VRTRasterBand></VRTDataset>'
    for content, words in ((whole.read_bytes()[:500_000], "cut short"), (virtual.encode(), "not a JPEG")):
        (tmp_path / "bad.tif").write_bytes(content)
        with pytest.raises(ImageError, match=words):
            planting_of(tmp_path / "bad.tif", "bad", FlightSpec(), tmp_path / "upright")


@given(st.integers(40, 90), st.integers(40, 90), st.floats(-1.5, 1.5))
def test_the_closed_form_is_the_transform_of_a_white_image(height, width, angle):
    votes, angles, distances = hough_line(np.ones((height, width), bool), np.array([angle]))
    ours = white_votes((height, width), angles[:, None], distances)[0]
    # Counted votes alias with the pixel grid, so their running totals are compared.
    assert np.abs(ours.cumsum() - votes[:, 0].cumsum()).max() < 0.6 * max(height, width)


def test_patches_follow_the_papers_rules(plant):
    planting = plant(PICTURE)
    tile, margin = labels_of(planting, planting.field.margin).tile, planting.field.margin
    classes = np.zeros(tile.valid.shape, np.uint8)
    inner = classes[margin:, margin:]
    inner[60:70, 60:70] = CROP
    inner[60:70, 316:326], inner[64:67, 327:330] = CROP, WEED
    inner[316:326, 60:70] = UNCERTAIN
    inner[316:322, 316:322], inner[312:316, 312:326], inner[322:326, 312:326] = CROP, UNCERTAIN, UNCERTAIN
    found = patches.patches_of(tile, classes, np.random.default_rng(0))
    corners = {
        kind: [tuple(map(int, each.name.split()[1:])) for each in found if each.kind == kind] for kind in (1, 2, 3)
    }
    side = patches.window(planting.field)
    assert {each.picture.shape for each in found} == {(64, 64, 3)}
    assert corners[WEED] == [pytest.approx((327 + (3 - side) // 2, 64 + (3 - side) // 2), abs=side // 4)]
    assert any(max(corner) < 100 for corner in corners[CROP])
    assert all(y < 100 and x + side <= 327 for x, y in corners[CROP])
    assert corners[UNCERTAIN] and all(y > 250 for _, y in corners[UNCERTAIN])


def made_up(kind, count):
    picture, plants = np.uint8(np.indices((64, 64, 3))[1] * 3), np.pad(np.ones((32, 32), bool), 16)
    return [patches.Patch(f"{kind} {number}", "area", kind, picture, plants) for number in range(count)]


@pytest.mark.parametrize(("weeds", "kept"), [(2, 9), (8, 8)])
def test_potential_weeds_count_only_when_weeds_are_scarce(weeds, kept):
    found = made_up(CROP, 10) + made_up(WEED, weeds) + made_up(UNCERTAIN, 7)
    assert sum(each.label == "weed" for each in patches.chosen(found, 99, np.random.default_rng(0))) == kept


def test_the_scarce_class_is_augmented_and_all_lose_their_background():
    views = list(patches.augmented(made_up(CROP, 10) + made_up(WEED, 1)))
    assert [sum(each.label == label for each in views) for label in ("crop", "weed")] == [20, 14]
    assert sum(np.ptp(each.picture[~each.plants]) == 0 for each in views) == 17


def test_the_shape_features_of_a_square():
    assert features.shape(made_up(CROP, 1)[0]) == pytest.approx([4 * np.pi * 32**2 / 124**2, 1, 1])
