import io
import tarfile
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cli.generated import CROPS
from core import settings
from core.taxonomy import Taxonomy
from cropward_robot.errors import CropwardError
from ingest.build import build_dataset
from ingest.dataset import Entry, Manifest
from ingest.pictures import Images
from ingest.sampling import sample_weeds
from ingest.splits import assign_splits
from tests.support import encoded, plants, zipped

CLEAN = plants(12)


def tarred(files, mode="w", links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return buffer.getvalue()


def renamed(change):
    return {change(name): content for name, content in CLEAN.items()}


@pytest.fixture
def build(tmp_path):
    def build(content, crops=CROPS, pack="pack", **options):
        (tmp_path / "upload").write_bytes(content)
        return build_dataset(tmp_path / "upload", crops, tmp_path / pack, **options)

    return build


def essence(built):
    return sorted((entry.label, entry.digest, entry.split) for entry in built.unstored.entries)


LITTER = {"__MACOSX/set/broad-crop/._1.png": b"x", "set/.DS_Store": b"x", "set/grass-weed/Thumbs.db": b"x"}


@pytest.mark.parametrize(
    "content",
    [
        tarred(renamed("./{}".format)),
        tarred(CLEAN, "w:gz"),
        zipped({**renamed("set/{}".format), **LITTER}),
        zipped(
            {**renamed("a/b/{}".format), "a/README.txt": b"x", "a/b/preview.png": encoded(np.zeros((9, 9), np.uint8))}
        ),
        zipped(renamed(lambda name: name.replace("/", "\\").replace(".png", ".PNG"))),
        zipped(renamed(lambda name: name.replace("/", "/day 1/"))),
        zipped(dict(reversed(CLEAN.items()))),
    ],
    ids=["tar", "tar.gz", "macOS", "wrapped", "Windows", "subfolders", "reordered"],
)
def test_an_archive_as_people_pack_it_gives_the_clean_dataset(build, content):
    assert essence(build(content)) == essence(build(zipped(CLEAN)))


def test_a_crop_name_matches_whatever_its_case_and_accents(build):
    files = renamed(lambda name: name.replace("broad-crop", unicodedata.normalize("NFD", "Maïs")))
    assert build(zipped(files), ["maïs"]).unstored.taxonomy.crops == ("Maïs",)


@pytest.mark.parametrize(
    ("content", "crops", "cause"),
    [
        (b"a letter", CROPS, "not a zip or tar"),
        (zipped(CLEAN)[:-500], CROPS, "cut short"),
        (tarred(CLEAN, "w:gz")[:-5000], CROPS, "cut short"),
        (tarred(CLEAN).rstrip(b"\0"), CROPS, "cut short"),
        (zipped({**CLEAN, "../out.png": b"x"}), CROPS, "leaves the archive"),
        (tarred({**CLEAN, "/out.png": b"x"}), CROPS, "leaves the archive"),
        (tarred(CLEAN, links=[("grass-weed/x.png", "../../out.png")]), CROPS, "leaves the archive"),
        (zipped({"1.png": b"x"}), CROPS, "no images in class folders"),
        (zipped(CLEAN), [], "No crop class"),
        (zipped(CLEAN), ["broad-crop", "Maize"], "'Maize'.*blade-crop, broad-crop, grass-weed"),
        (zipped(plants(species=CROPS)), CROPS, "no weed class"),
        (zipped(plants(4)), CROPS, "Too few images"),
        (zipped(dict.fromkeys(CLEAN, b"x")), CROPS, "None of the images"),
        (zipped({**CLEAN, **{f"same/{n}.png": CLEAN["broad-crop/0-0.png"] for n in range(9)}}), CROPS, "same has 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(build, content, crops, cause):
    with pytest.raises(CropwardError, match=cause):
        build(content, crops)


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_UNPACKED_BYTES"])
def test_an_archive_past_a_limit_is_refused(build, monkeypatch, limit):
    monkeypatch.setattr(settings, limit, 20)
    with pytest.raises(CropwardError, match="limit of 20"):
        build(zipped(CLEAN))


def test_a_tar_header_that_unpacks_to_a_great_size_is_refused_unread(build):
    with pytest.raises(CropwardError, match="header is far too long"):
        build(tarred({**CLEAN, "a" * 2**21: b""}, "w:gz"))


def test_an_unreadable_image_is_listed_and_skipped(build):
    built = build(zipped({**CLEAN, "grass-weed/broken.jpg": b"\xff\xd8 nothing"}))
    assert [item["file"] for item in built.skipped] == ["grass-weed/broken.jpg"]
    assert len(built.unstored.entries) == len(CLEAN)


def test_copies_stay_in_one_split_and_other_images_stay_apart(build):
    files = dict(CLEAN)
    for name, content in CLEAN.items():
        image = Image.open(io.BytesIO(content))
        files[f"{name}.same.png"] = content
        files[f"{name}.again.jpg"] = encoded(image, "JPEG", quality=70)
        files[f"{name}.turned.png"] = encoded(image.transpose(Image.Transpose.ROTATE_90))
        files[f"{name}.larger.png"] = encoded(image.resize((200, 200)))
    entries = build(zipped(files)).unstored.entries
    assert len({(entry.name.partition(".")[0], entry.group, entry.split) for entry in entries}) == len(CLEAN)
    assert len({entry.group for entry in entries}) == len(CLEAN)


def test_splits_are_stratified_and_follow_the_seed(build):
    content = zipped(plants(50))
    counts = build(content).manifest("pack").counts()
    assert counts["broad-crop"] == {"train": 32, "validation": 4, "calibration": 8, "test": 6}
    assert counts["grass-weed"] == {"train": 40, "validation": 4, "calibration": 0, "test": 6}
    assert essence(build(content, seed=1)) == essence(build(content, seed=1)) != essence(build(content))


def test_a_reencoded_image_keeps_its_split_in_a_later_version(build, tmp_path):
    first = build(zipped(CLEAN), pack="first").manifest(str(tmp_path / "first")).entries
    again = {name: encoded(Image.open(io.BytesIO(content)), "JPEG", quality=90) for name, content in CLEAN.items()}
    second = build(zipped({**again, **plants(12, seed=5)}), earlier=first, seed=3).unstored.entries
    assert {(entry.name, entry.split) for entry in first} < {(entry.name, entry.split) for entry in second}


@given(st.lists(st.tuples(st.sets(st.integers(0, 59), min_size=40), st.integers(0, 9)), min_size=2, max_size=4))
def test_no_image_ever_moves_between_splits(versions):
    taxonomy, earlier, splits = Taxonomy(("a", "b"), ("a",)), [], {}
    for numbers, seed in versions:
        entries = [Entry(str(n), "ab"[n % 2], str(n), "", 0, 1, 1) for n in numbers]
        copies = np.array([int(entry.name) for entry in entries + earlier])
        try:
            assigned = assign_splits(Manifest(taxonomy, entries), earlier, copies, seed).entries
        except CropwardError:
            continue
        assert all(splits.setdefault(entry.name, entry.split) == entry.split for entry in assigned)
        earlier += assigned
    assert splits


def test_a_manifest_reads_back_with_its_pixels(build, tmp_path):
    manifest = build(zipped(CLEAN)).manifest(str(tmp_path / "pack"))
    images = Images.of(Manifest.parse(manifest.to_bytes()), Path)
    assert all(
        (np.asarray(Image.open(io.BytesIO(CLEAN[e.name]))) == pixels).all()
        for e, pixels in zip(images.entries, images, strict=True)
    )


def test_sampling_keeps_every_crop_and_about_as_many_weeds():
    sizes = {"crop": 100, "common": 900, "rare": 100}
    entries = [Entry(f"{label}{n}", label, "", "", 0, 1, 1) for label, size in sizes.items() for n in range(size)]
    sample = sample_weeds(Images(Taxonomy.of(sizes, ["crop"]), entries, Path), seed=0)
    assert Counter(entry.label for entry in sample.entries) == {"crop": 100, "common": 78, "rare": 22}
