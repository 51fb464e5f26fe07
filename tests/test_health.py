"""A dataset's health report and exports, and the calls and commands that give them."""

import io
import json
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from cli.generated import CROPS
from core.bounds import upper_bound
from ingest.build import build_dataset
from ingest.dataset import Manifest, read_mask, read_pixels
from ingest.export import export
from ingest.findings import report
from tests.labelled import coco, marked, yolo
from tests.support import MASK_CLASSES, assert_refused, encoded, frames, plants, written, zipped

CLEAN = plants(12)


@pytest.fixture
def build(tmp_path):
    def build(content, crops, name="first", **options):
        (tmp_path / name).write_bytes(content)
        built = build_dataset(tmp_path / name, crops, tmp_path / f"{name}.pack", **options)
        return built.manifest(str(tmp_path / f"{name}.pack")), built.skipped

    return build


def test_the_report_finds_what_was_planted(build):
    turned = Image.open(io.BytesIO(CLEAN["broad-crop/0-1.png"])).transpose(Image.Transpose.ROTATE_90)
    files = {f"{'test' if name.endswith('0.png') else 'train'}/{name}": content for name, content in CLEAN.items()} | {
        "train/broad-crop/same.png": CLEAN["broad-crop/0-2.png"],
        "test/broad-crop/turned.jpg": encoded(turned.resize((200, 200)), "JPEG"),
        "train/grass-weed/a crop.png": CLEAN["blade-crop/0-3.png"],
        "train/grass-weed/broken.jpg": b"\xff\xd8",
        "train/grass-weed/tiny.png": encoded(Image.new("RGB", (9, 12))),
    }
    manifest, skipped = build(zipped(files), CROPS)
    health = report(manifest, skipped, None, 0.01)
    assert (health.duplicates.exact, health.duplicates.near, health.duplicates.count) == (2, 1, 3)
    assert [[image.label for image in each] for each in health.conflicts.sets] == [["blade-crop", "grass-weed"]]
    assert [image.name for image in health.moved.images] == ["test/broad-crop/turned.jpg"]
    assert (health.sizes.smallest, health.sizes.largest, health.sizes.tiny) == ((9, 12), (200, 200), 1)
    assert [item["file"] for item in health.skipped.files] == ["train/grass-weed/broken.jpg"]
    assert (health.certifiable.held_out_crops, health.certifiable.ckr) == (8, upper_bound(0, 8))
    assert health.certifiable.more_crops_needed == 299 - 8
    assert (health.findings[0].kind, health.findings[0].level) == ("conflicts", "problem")
    assert {"skipped", "duplicates", "moved", "sizes", "certifiable"} < {each.kind for each in health.findings}


def test_a_weed_with_nearly_a_crops_name_is_a_problem(build):
    manifest, _ = build(
        zipped({name.replace("blade-crop", "broad-crops"): CLEAN[name] for name in CLEAN}), ["broad-crop"]
    )
    assert [each.kind for each in report(manifest, [], None, 0.01).findings if each.level == "problem"] == ["misspelt"]


def test_a_manifest_of_format_1_has_a_report_and_exports(build):
    manifest, _ = build(zipped(CLEAN | {"broad-crop/same.png": CLEAN["broad-crop/0-2.png"]}), CROPS)
    stored = json.loads(manifest.to_bytes())
    stored |= {"format": 1, "columns": stored["columns"][:11], "entries": [row[:11] for row in stored["entries"]]}
    del stored["auto_labelled"]
    old = Manifest.parse(json.dumps(stored).encode())
    assert report(old, [], None, 0.01) == report(manifest, [], None, 0.01)
    assert whole(build(b"".join(export(old, [], Path, "coco")), [], "again")[0]) == whole(manifest)


def whole(manifest):
    def stored(entry):
        return read_pixels(entry, Path).tobytes(), manifest.frames and read_mask(entry, Path).tobytes()

    images = sorted((entry.label, entry.split, entry.origin, stored(entry)) for entry in manifest.entries)
    return manifest.taxonomy, manifest.auto_labelled, len({entry.group for entry in manifest.entries}), images


ODD = {"broad-crop": "../a\\b", "blade-crop": "test", "grass-weed": ".hidden", "round-weed": "masks"}
ROWS = "".join(f"{name},{ODD.get(name.split('/')[0], 'é')},{n // 2}\n" for n, name in enumerate(CLEAN))


@pytest.mark.parametrize("form", ["folders", "coco"])
@pytest.mark.parametrize("originals", [True, False], ids=["originals", "working copies"])
@pytest.mark.parametrize(
    ("files", "crops"),
    [
        (CLEAN | {"labels.csv": f"file,label,plant\n{ROWS}".encode()}, ["../a\\b", "test"]),
        (yolo(marked(6, 6, as_stored=True)), ["beet"]),
        (frames(6), ["beet"]),
    ],
    ids=["table", "boxes", "masks"],
)
def test_an_export_reads_back_as_the_same_dataset(build, tmp_path, files, crops, originals, form):
    manifest, _ = build(zipped(files), crops, mask_classes=MASK_CLASSES, seed=3)
    manifest = Manifest(manifest.taxonomy, manifest.entries, manifest.mask_classes, auto_labelled=not originals)
    exported = b"".join(export(manifest, [tmp_path / "first"] * originals, Path, form))
    again, skipped = build(exported, [], "again")
    assert whole(again) == whole(manifest)
    assert [item["file"] for item in skipped] == ["annotations.json"] * (manifest.frames and form == "coco")
    if originals and (form == "coco" or not manifest.entries[0].box):
        assert {entry.digest for entry in again.entries} == {entry.digest for entry in manifest.entries}


def test_a_draft_gets_its_crops_with_no_second_upload(server):
    accepted = server.send(zipped(frames(6)), "drafted", [], draft="true").json()
    assert server.finished(accepted["job"])["state"] == "succeeded"
    path = f"/datasets/{accepted['id']}"
    assert server.get(path).items() >= {"state": "draft", "format": "masks", "mask_values": ["1", "2"]}.items()
    assert "Mark its crops" in server.http.get(f"{path}/health").json()["detail"]
    assert server.http.post(f"{path}/crops", json={"crops": ["rye"], "mask_classes": MASK_CLASSES}).status_code == 422
    wrong = server.post(f"{path}/crops", crops=["beet"], mask_classes="weed=1,beet=3")
    assert "has the value 2" in server.finished(wrong["job"])["error"]
    assert [each["state"] for each in server.get("/datasets?name=drafted")] == ["draft"]
    marked_crops = server.command("mark-crops", "drafted", "--crops", "beet", "--mask-classes", MASK_CLASSES)
    assert json.loads(marked_crops.stdout).items() >= {"id": accepted["id"], "version": 1, "images": 6}.items()
    assert server.http.post(f"{path}/crops", json={"crops": ["beet"]}).status_code == 409


def test_a_weedcoco_folder_uploads_reports_and_exports(server, tmp_path):
    source = written(coco(marked(), ("crop: beta vulgaris", "weed: rumex")), tmp_path / "wéed coco")
    dataset = json.loads(server.command("upload", source).stdout)
    assert (dataset["format"], dataset["crops"], dataset["images"]) == ("WeedCOCO", ["crop: beta vulgaris"], 24)
    health = json.loads(server.command("health", "wéed coco", "--max-ckr", 0.9).stdout)
    assert (health["groups"], health["doubts"], health["certifiable"]["more_crops_needed"]) == (8, None, 0)
    path = f"/datasets/{dataset['id']}"
    (image, _) = server.get(f"{path}/images?split=test&label=weed: rumex")
    left, top, right, bottom = image["box"]
    picture = server.http.get(f"{path}/images/{image['index']}/picture")
    assert Image.open(io.BytesIO(picture.content)).size == (right - left, bottom - top)
    assert [server.http.get(f"{path}/{end}").status_code for end in ("images/24/picture", "doubts")] == [404, 404]
    assert server.command("export", "wéed coco", "--format", "coco", "--out", tmp_path / "a.zip").returncode == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert len(json.loads(archive.read("annotations.json"))["annotations"]) == 24
        assert archive.read("images/f0.png") == (source / "images/f0.png").read_bytes()
    assert_refused(server.command("export", "no such", "--out", tmp_path / "b.zip"), "no dataset")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.zip", "wéed coco"]
