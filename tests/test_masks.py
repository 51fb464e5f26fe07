"""Frames with masks, and light tables, as people save them."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from cli.generated import frame
from cropward_robot.errors import CropwardError
from ingest.build import build_dataset
from ingest.pictures import Frames
from tests.support import MASK_CLASSES, encoded, frames, written, zipped

COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0]], np.uint8)
AS_COLOURS = "beet=#00FF00, weed=#ff0000"
PHOTO, MASK = frame(np.random.default_rng(5))


@pytest.fixture
def build(tmp_path):
    def built(files, mask_classes=MASK_CLASSES):
        (tmp_path / "upload").write_bytes(zipped(files))
        made = build_dataset(tmp_path / "upload", ["beet"], tmp_path / "pack", mask_classes=mask_classes)
        return Frames.of(made.manifest(str(tmp_path / "pack")), Path), made.skipped

    return built


def agreement(read, name):
    """With `MASK`, on its plants. The classes are numbered in the order of their names."""
    stored = read.mask([entry.name for entry in read.entries].index(name))
    return np.mean((stored == np.array([0, 2, 1])[MASK])[MASK > 0])


def in_colour(files):
    return {
        name: encoded(COLOURS[np.asarray(Image.open(io.BytesIO(content)))]) if "masks/" in name else content
        for name, content in files.items()
    }


def palette(mask):
    image = Image.fromarray(mask)
    image.putpalette(COLOURS.tobytes())
    return encoded(image)


@pytest.mark.parametrize(
    ("name", "content", "classes", "least"),
    [
        ("masks/x.png", encoded(MASK.astype(np.uint16)), MASK_CLASSES, 1),
        ("Masks/X_mask.PNG", palette(MASK), MASK_CLASSES, 1),
        ("masks/x.bmp", encoded(np.dstack([MASK] * 3), "BMP"), MASK_CLASSES, 1),
        ("masks/x.tif", encoded(MASK.repeat(2, 0).repeat(2, 1), "TIFF"), MASK_CLASSES, 1),
        ("masks/x.png", palette(MASK), AS_COLOURS, 1),
        ("masks/x.png", encoded(np.dstack([COLOURS[MASK], 255 * (MASK > 0).astype(np.uint8)])), AS_COLOURS, 1),
        ("masks/x.jpg", encoded(COLOURS[MASK], "JPEG", quality=85), AS_COLOURS, 0.93),
        ("masks/x.png", encoded(cv2.blur(COLOURS[MASK], (3, 3))), AS_COLOURS, 0.93),
    ],
    ids=["16-bit", "indices", "grey RGB", "larger", "palette", "transparent", "JPEG", "soft edges"],
)
def test_a_mask_reads_the_same_however_it_was_saved(build, name, content, classes, least):
    others = frames(5) if classes == MASK_CLASSES else in_colour(frames(5))
    files = {f"wrap/{key}": value for key, value in {**others, "images/x.png": encoded(PHOTO), name: content}.items()}
    read, skipped = build({**files, "__MACOSX/wrap/images/._x.png": b"x"}, classes)
    assert (len(read), skipped) == (6, [])
    assert agreement(read, "wrap/images/x.png") >= least


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
def test_a_mask_lies_on_its_plants_in_every_orientation(build, orientation, drawn_on):
    turn = Image.Transpose
    undo = [None, turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM]
    undo += [turn.TRANSPOSE, turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270]

    def stored(pixels):
        return Image.fromarray(pixels).transpose(undo[orientation - 1]) if orientation > 1 else pixels

    exif = Image.Exif()
    exif[0x112] = orientation
    photo = encoded(stored(PHOTO), "JPEG", exif=exif)
    mask = encoded(stored(MASK) if drawn_on == "stored" else MASK)
    assert agreement(build({**frames(5), "images/x.jpg": photo, "masks/x.png": mask})[0], "images/x.jpg") == 1


def test_a_frame_that_cannot_be_used_is_listed(build):
    odd = {f"images/{name}.png": encoded(PHOTO) for name in ("alone", "square", "broken")}
    odd |= {"masks/square.png": encoded(MASK[:, :192]), "masks/broken.png": b"x", "masks/spare.png": encoded(MASK)}
    read, skipped = build({**frames(5), **odd})
    reasons = {Path(each["file"]).stem: each["reason"] for each in skipped}
    assert len(read) == 5
    for name, cause in {"alone": "no mask", "square": "shape", "broken": "masks/broken", "spare": "no frame"}.items():
        assert cause in reasons[name]


@pytest.mark.parametrize(
    ("files", "classes", "cause"),
    [
        (frames(6), "", "--mask-classes"),
        (frames(6), "weed=1,beet=7", "the value 2"),
        (in_colour(frames(6)), MASK_CLASSES, "the value #"),
        (frames(6), "weed=1,beet=#00ff00", "all as numbers"),
        (frames(6), "weed=1,beet=1", "1 twice"),
        (frames(6), "weed=1,maize=2", "The classes are: maize, weed"),
        (frames(6), "weed=1,soil=2,beet=3", "0 show a crop"),
        ({name.replace("masks", "labels"): each for name, each in frames(6).items()}, MASK_CLASSES, "in masks/"),
        (frames(4), MASK_CLASSES, "Too few frames"),
        ({**frames(6), "images/0-0.jpg": encoded(PHOTO)}, MASK_CLASSES, "have one name"),
        ({**frames(6), "light.csv": b"file,light\n0-0.png,bright"}, MASK_CLASSES, "'bright'"),
        ({**frames(6), "light.csv": b'file,light\n0-0.png,"1,200"'}, MASK_CLASSES, "'1,200'"),
        ({**frames(6), "light.csv": b"name,lux\n0-0.png,1"}, MASK_CLASSES, "file and light"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_dataset_names_its_cause(build, files, classes, cause):
    with pytest.raises(CropwardError, match=cause):
        build(files, classes)


def test_frames_are_split_whole_and_copies_stay_together(build):
    files = frames(20)
    copies = {name.replace("/0-", "/copy-"): content for name, content in files.items()}
    splits = {entry.name: entry.split for entry in build({**files, **copies})[0].entries}
    assert set(splits.values()) == {"train", "validation", "calibration", "test"}
    assert all(split == splits[name.replace("copy-", "0-")] for name, split in splits.items())


@pytest.mark.parametrize(
    "table",
    [
        "file,light\n0-0.png,1200.5\n0-1.png,80\n",
        "\ufeffField 3;;\r\n\r\nLight;File;note\r\n1200,5;images\\0-0.PNG;é\r\n;;\r\n 80 ;./0-1.png\r\n",
    ],
)
def test_a_light_table_from_a_spreadsheet_reads_as_a_clean_one(tmp_path, table):
    source = written({**frames(5), "light.csv": table.encode()}, tmp_path / "source")
    made = build_dataset(source, ["beet"], tmp_path / "pack", mask_classes=MASK_CLASSES)
    assert ([entry.light for entry in made.unstored.entries], made.skipped) == ([1200.5, 80, None, None, None], [])
