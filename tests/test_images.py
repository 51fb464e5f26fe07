import io

import cv2
import numpy as np
import pytest
from PIL import Image

from cli.generated import SPECIES, seedling
from cropward_robot import images
from cropward_robot.errors import ImageError
from cropward_robot.files import find_images
from ingest import conditions
from tests.labelled import STORED
from tests.support import ROOT, encoded

RGB = seedling(SPECIES["broad-crop"], np.random.default_rng(0))[:48]
GREY = np.asarray(Image.fromarray(RGB).convert("L"))


def decoded(content):
    return images.decode(io.BytesIO(content)).astype(int)


@pytest.mark.parametrize(
    ("content", "reference", "tolerance"),
    [
        (encoded(RGB, "BMP"), RGB, 0),
        (encoded(RGB, "TIFF"), RGB, 0),
        (encoded(RGB, "WEBP", lossless=True), RGB, 0),
        (encoded(Image.fromarray(RGB).convert("RGBA")), RGB, 0),
        (encoded(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=98), RGB, 2),
        (encoded(Image.fromarray(RGB).quantize()), RGB, 3),
        (encoded(GREY), GREY[..., None], 0),
        (encoded(GREY.astype(np.uint16) * 257), GREY[..., None], 0),
        (cv2.imencode(".png", RGB[..., ::-1].astype(np.uint16) * 257)[1].tobytes(), RGB, 0),
        (cv2.imencode(".tif", RGB[..., ::-1].astype(np.uint16) * 257)[1].tobytes(), RGB, 0),
        (encoded(Image.fromarray(RGB).convert("CMYK"), "TIFF"), RGB, 0),
        (encoded(Image.fromarray(GREY).convert("LA")), GREY[..., None], 0),
    ],
    ids=[
        "bmp",
        "tiff",
        "webp",
        "alpha",
        "cmyk",
        "palette",
        "grey",
        "16-bit",
        "48-bit",
        "48-bit tiff",
        "cmyk tiff",
        "grey alpha",
    ],
)
def test_every_form_matches_its_rgb_reference(content, reference, tolerance):
    assert decoded(content).shape == RGB.shape
    assert np.abs(decoded(content) - reference).mean() <= tolerance


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP", "JPEG"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_comes_out_upright(orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(np.ascontiguousarray(STORED[orientation](RGB)), kind, exif=exif, lossless=True, quality=98)
    upright, applied = images.decode_oriented(io.BytesIO(content))
    assert np.abs(upright.astype(int) - RGB).mean() <= 3 * (kind == "JPEG")
    assert applied == orientation


def test_a_turned_heic_comes_out_upright():
    y, x = np.mgrid[:64, :96]
    gradient = np.dstack([2 * x + 30, 3 * y + 20, np.full_like(x, 90)])
    upright, applied = images.decode_oriented(ROOT / "tests/files/gradient-turned.heic")
    assert np.abs(upright - gradient).mean() < 3
    assert applied == 6


@pytest.mark.parametrize("content", [b"", b"words", encoded(RGB, "JPEG")[:700]], ids=["empty", "text", "cut"])
def test_a_damaged_file_is_an_image_error(content):
    with pytest.raises(ImageError):
        decoded(content)


def test_too_many_pixels_are_refused():
    with pytest.raises(ImageError, match="limit"):
        decoded(encoded(Image.new("1", (12_000, 11_000))))


@pytest.mark.parametrize("gain", [0.5, (1.15, 1, 0.85), (0.85, 1, 1.15)])
def test_the_input_does_not_change_with_the_light(gain):
    assert np.abs(images.normalise(conditions.light(RGB, gain)) - images.normalise(RGB)).max() < 0.06


def test_a_model_sees_the_same_in_a_photo_and_in_its_stored_copy():
    stored = images.working_copy(images.resize(RGB, 700))
    assert stored.shape == (160, 160, 3)
    assert images.working_copy(stored) is stored


def test_walking_passes_litter_and_link_loops(tmp_path):
    for name in ("a/1.JPG", "a/b/2.png", "a/Thumbs.db", "a/._1.JPG", ".hidden/3.png", "a/notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/b/loop").symlink_to(tmp_path)
    assert find_images([tmp_path]) == [tmp_path / "a/1.JPG", tmp_path / "a/b/2.png"]
