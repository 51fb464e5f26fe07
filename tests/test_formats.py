"""Every format, as people save it, gives the dataset that its owner meant."""

import io
import json
import random
import re
import tarfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cli.generated import CROPS
from core.errors import TooLarge
from cropward_robot.errors import CropwardError
from ingest.build import build_dataset
from ingest.dataset import read_pixels
from ingest.formats import label_files
from ingest.formats.recognition import recognise
from ingest.sources import SourceFile
from tests.labelled import box_table, coco, marked, voc, yolo
from tests.support import encoded, plants, written, zipped

FRAMES, CLEAN = marked(), plants(12)
WRITERS = {
    "YOLO": yolo,
    "YOLO polygons": partial(yolo, polygons=True),
    "COCO": coco,
    "COCO polygons": partial(coco, shape="polygon"),
    "COCO runs": partial(coco, shape="runs"),
    "Pascal VOC": voc,
    "table": box_table,
}
FLAT = {f"photos/é {number:03}.png": item for number, item in enumerate(CLEAN.items())}


@pytest.fixture
def build(tmp_path):
    def build(files, crops=("beet",)):
        (tmp_path / "upload").write_bytes(files if isinstance(files, bytes) else zipped(files))
        return build_dataset(tmp_path / "upload", crops, tmp_path / "pack")

    return build


def cut_out(built, tmp_path):
    entries = built.manifest(str(tmp_path / "pack")).entries
    return sorted((entry.label, read_pixels(entry, Path).tobytes()) for entry in entries)


def planted(frames):
    return sorted(plant for frame in frames for plant in frame.plants)


def essence(built):
    return sorted((entry.label, entry.digest, entry.split) for entry in built.unstored.entries)


def splits_by(built, key):
    found = defaultdict(set)
    for entry in built.unstored.entries:
        found[key(entry)].add(entry.split)
    return found


def table(header="file,label", row="{path},{label}", above="", end="\n"):
    rows = [
        row.format(path=path, base=Path(path).name, label=name.split("/")[0], n=n, six=n % 6, pair=n // 2)
        for n, (path, (name, _)) in enumerate(FLAT.items())
    ]
    text = above + end.join([header, *rows, ""])
    return {"labels.csv": text.encode(), **{path: content for path, (_, content) in FLAT.items()}}


@pytest.mark.parametrize("as_stored", [False, True], ids=["labelled upright", "labelled as stored"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_format_cuts_out_the_right_plants_however_the_photo_is_turned(build, tmp_path, orientation, as_stored):
    frames = marked(5, orientation, as_stored)
    for name, write in WRITERS.items():
        built = build(write(frames))
        assert cut_out(built, tmp_path) == planted(frames), name
        assert name.startswith(built.format) and built.skipped == []
        assert all(len(splits) == 1 for splits in splits_by(built, lambda entry: entry.name).values())


@pytest.mark.parametrize("write", [yolo, coco, voc, box_table])
def test_an_archive_of_labels_may_be_wrapped_littered_shouted_and_compressed(build, write):
    clean = write(FRAMES)
    files = {"__MACOSX/My set/._data.yaml": b"\0", **{f"My set/{name.upper()}": clean[name] for name in sorted(clean)}}
    for name in [name for name in files if name.endswith((".TXT", ".YAML", ".JSON", ".XML", ".CSV"))]:
        files[name] = "\ufeff".encode() + files[name].replace(b"\n", b"\r\n")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in reversed(files.items()):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    assert essence(build(packed.getvalue())) == essence(build(clean))


@pytest.mark.parametrize("write", [yolo, coco, voc, box_table])
@pytest.mark.parametrize("names", [("007", "no"), ("NA", "1e3"), ("Maïs", "=1+1 <b> & co")])
def test_class_names_stay_text(build, write, names):
    assert build(write(FRAMES, names), names[:1]).unstored.taxonomy.classes == tuple(sorted(names))


def test_a_crop_that_is_typed_another_way_does_not_become_a_weed(build):
    files = voc(FRAMES, ("Sugar beet", "dock"))
    for number, typed in enumerate(("SUGAR_BEET", "sugar\xa0beet.", "Ｓugar-beet\u200b")):
        files[f"Annotations/f{number}.xml"] = files[f"Annotations/f{number}.xml"].replace(b"Sugar beet", typed.encode())
    assert Counter(entry.label for entry in build(files, ["sugar_beet"]).unstored.entries) == {
        "Sugar beet": 8,
        "dock": 16,
    }


@pytest.mark.parametrize("crops", [[], ["Beta vulgaris"], ["crop: beta vulgaris"]])
def test_weedcoco_gives_the_roles(build, crops):
    built = build(coco(FRAMES, ("crop: beta vulgaris", "weed: UNSPECIFIED")), crops)
    assert (built.format, built.unstored.taxonomy.crops) == ("WeedCOCO", ("crop: beta vulgaris",))


def test_a_compressed_coco_mask_gives_its_box(build):
    files = coco(FRAMES)
    document = json.loads(files["annotations/all.json"])
    # The runs 1610, 5, 155, 5, 155, 3: three columns from the eleventh, of rows 10 to 14.
    document["annotations"][0] |= {"bbox": [], "segmentation": {"size": [160, 240], "counts": "Zb15k400N"}}
    files["annotations/all.json"] = json.dumps(document).encode()
    assert build(files).unstored.entries[0].box == "10 10 13 15"


@pytest.mark.parametrize(
    "files",
    [
        table(),
        table("Label;Note;File name", "{label};a, b;{path}", above="\ufeffSurvey 2, north;;\n;;\n", end="\r\n;;\r\n"),
        table("image\tclass", "C:\\Users\\me\\Pictures\\{base}\t {label} "),
        table("file,label", '"./{path}","{label}"', above="sep=,\n", end="\r"),
        table("Filename,Label,Species", "{base},{six},{label}"),
        table("file,label,field", "{path},{label},north"),
    ],
    ids=["clean", "spreadsheet", "Windows paths", "quoted", "numbered", "one field"],
)
def test_a_table_gives_the_dataset_of_its_class_folders(build, files):
    built = build(files, CROPS)
    assert (built.format, built.skipped) == ("table", [])
    assert essence(built) == essence(build(CLEAN, CROPS))


@pytest.mark.parametrize(
    ("column", "value", "plants"), [("group", "six", 60), ("day", "six", 60), ("plant", "pair", 30)]
)
def test_splits_follow_a_tables_groups(build, column, value, plants):
    built = build(table(f"file,label,{column}", f"{{path}},{{label}},{{{value}}}"), CROPS)
    group = {path: n % 6 if value == "six" else n // 2 for n, path in enumerate(FLAT)}
    assert all(len(splits) == 1 for splits in splits_by(built, lambda entry: group[entry.name]).values())
    assert len({entry.group for entry in built.unstored.entries}) == plants


def given(name):
    return {"0": "test", "1": "test", "2": "val", "3": "val"}.get(name.split("-")[-1].removesuffix(".png"), "train")


def in_a_table():
    rows = [f"{name},{name.split('/')[0]},{given(name).upper()}" for name in CLEAN]
    return {**CLEAN, "all.csv": "\n".join(["file,label,split", *rows]).encode()}


@pytest.mark.parametrize(
    "files",
    [
        {f"test/{given(name)}/{name}": content for name, content in CLEAN.items()},
        {name.replace("/", f"/{given(name)}/"): content for name, content in CLEAN.items()},
        in_a_table(),
    ],
    ids=["split, then class", "class, then split", "column"],
)
def test_given_splits_are_honoured_and_calibration_comes_from_training(build, files):
    built = build(files, CROPS)
    assert len(built.unstored.taxonomy.classes) == 5
    expected = {"test": {"test"}, "val": {"validation"}, "train": {"train", "calibration"}}
    assert splits_by(built, lambda entry: given(entry.name)) == expected


def test_a_missing_test_split_comes_from_what_was_held_out(build):
    built = build({f"{given(name).replace('test', 'val')}/{name}": content for name, content in CLEAN.items()}, CROPS)
    assert splits_by(built, lambda entry: entry.name.split("/")[0])["val"] == {"validation", "test"}


def test_a_frames_copies_leave_the_test_split_and_their_plants_count_once(build):
    frames = [frame._replace(path=f"{'train' if n < 6 else 'test'}/{frame.path}") for n, frame in enumerate(FRAMES)]
    again = encoded(Image.open(io.BytesIO(frames[0].content)), "JPEG", quality=80)
    frames.append(frames[0]._replace(path="test/again", content=again))
    frames[1] = frames[1]._replace(path=f"train/a_jpg.rf.{'1' * 32}")
    frames[7] = frames[7]._replace(path=f"test/a-Copy-2-_jpg.rf.{'2' * 32}")
    built = build(yolo(frames))
    assert {entry.name for entry in built.unstored.entries if entry.split == "test"} == {"images/test/f6.png"}
    assert len({entry.group for entry in built.unstored.entries}) == 3 * 7


def test_one_split_of_a_yolo_folder_has_the_names_that_lie_above_it(tmp_path):
    written(
        {name if name == "data.yaml" else f"test/{name}": content for name, content in yolo(FRAMES).items()}, tmp_path
    )
    assert build_dataset(tmp_path / "test", ["beet"], tmp_path / "pack").unstored.taxonomy.classes == ("beet", "dock")


def test_voc_image_sets_give_the_splits(build):
    lists = {"trainval": "f0\nf1\nf2\nf3\nf4\nf5\n", "val": "f5\n", "test": "f6\nf7\n"}
    built = build({**voc(FRAMES), **{f"ImageSets/Main/{name}.txt": text.encode() for name, text in lists.items()}})
    splits = splits_by(built, lambda entry: Path(entry.name).stem)
    assert [splits[name] for name in ("f5", "f6", "f7")] == [{"validation"}, {"test"}, {"test"}]


def test_other_files_beside_class_folders_change_nothing(build):
    numbered = "file,label\n" + "".join(f"{name},{len(name) % 2}\n" for name in CLEAN)
    others = {"notes.csv": "é".encode("cp1252"), "ids.csv": numbered.encode(), "a.xml": b"<a", "b.json": b"{"}
    built = build({**CLEAN, **others, "broad-crop/0-0.txt": b"a caption"}, CROPS)
    assert len(built.skipped) == 5
    assert essence(built) == essence(build(CLEAN, CROPS))


def test_what_cannot_be_used_is_listed(build):
    files = yolo(FRAMES) | {"labels/f0.txt": b"0 120 80 40 40", "labels/gone.txt": b"", "images/new.png": b""}
    files["labels/f1.txt"] += b"1 0.5 0.5 0 0.1\n"
    reasons = {item["file"]: item["reason"] for item in build(files).skipped}
    assert reasons.keys() == {"images/f0.png", "images/f1.png", "labels/gone.txt", "images/new.png"}
    assert "Line 1 of labels/f0.txt" in reasons["images/f0.png"] and "1 of its 4 boxes" in reasons["images/f1.png"]


BOMB = b'<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><annotation>&b;</annotation>'


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (table("a,b"), "labels.csv needs a header with the columns file and label"),
        (table(row="x{base},{label}"), "No row of labels.csv names an image"),
        (table(row="{path},{label}, wild"), "Line 2 of labels.csv has more cells"),
        (table(row='{path},"{label}'), "Line 2 of labels.csv cannot be read"),
        (table("file,label,split", "{path},{label},exam"), "Line 2 of labels.csv has the split 'exam'"),
        (table() | {"labels.csv": "file,label\né,a".encode("cp1252")}, "not UTF-8"),
        (table(row="{base},{label}") | {"more/é 000.png": b""}, "could mean photos/é 000.png or more/é 000.png"),
        ({"a.png": b"", "labels.xlsx": b""}, "save it as 'CSV UTF-8'"),
        (yolo(FRAMES) | {"labels/f3.txt": b"2 .5 .5 .1 .1"}, "f3.txt has the class 2, which has no name"),
        (yolo(FRAMES) | {"classes.txt": b"dock\nbeet"}, "Keep one list of names"),
        (yolo(FRAMES) | {"data.yaml": b"names: [a"}, "not valid YAML"),
        (yolo(FRAMES[:3]), "At least 4 groups"),
        (coco(FRAMES) | {"val.json": coco(FRAMES)["annotations/all.json"][:-9]}, "val.json is not valid JSON"),
        (coco(FRAMES) | {"annotations/all.json": b""}, "all.json lists no images"),
        (coco(FRAMES) | {"annotations/all.json": b'{"images": [], "annotations": []}'}, "all.json lists no images"),
        (coco([frame._replace(size=(500, 90)) for frame in FRAMES]), "labels are for an image of 500×90"),
        ({"a.xml": BOMB, "a.png": b""}, "not plain, valid XML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_labels_that_are_broken_or_ambiguous_name_their_cause(build, files, cause):
    with pytest.raises(CropwardError, match=cause):
        build(files)


def in_memory(files):
    return [
        SourceFile(tuple(name.split("/")), len(content), partial(bytes, content)) for name, content in files.items()
    ]


@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.xml", "f0.txt", "data.yaml"])
def test_a_label_file_past_its_limit_is_not_even_read(name):
    huge = SourceFile((name,), 2**28, partial(pytest.fail, "it was read"))
    with pytest.raises(TooLarge, match="limit"):
        recognise([huge, *in_memory({"f0.png": b"", "f1.png": b"", "f1.txt": b""})])


def test_too_many_labels_are_refused(monkeypatch):
    with pytest.raises(TooLarge, match="5,000 labels"):
        recognise(in_memory(yolo(FRAMES) | {"labels/f0.txt": b"".join(b"0 .5 .5 .1 .%d1\n" % n for n in range(6000))}))
    with pytest.raises(TooLarge, match="lists and objects"):
        recognise(in_memory({"a.json": b'["file_name",' + b"[]," * 3_000_000 + b"0]"}))
    monkeypatch.setattr(label_files, "MAX_LABELS", 10)
    for write in WRITERS.values():
        with pytest.raises(TooLarge, match="10 labels"):
            recognise(in_memory(write(FRAMES)))


ODD = [*b'- -1 0 1e999 nan 99999999999999999999 null true [] {} [[]] "" " , ; : < & \\ .. \xff \0'.split(), b"\n", b""]


@pytest.mark.parametrize("name", WRITERS)
def test_mangled_labels_are_read_or_refused_and_never_crash(name):
    rng, outcomes = random.Random(name), Counter()
    blank = encoded(np.zeros((160, 240, 3), np.uint8), "BMP")
    clean = WRITERS[name]([frame._replace(content=blank) for frame in FRAMES[:2]])
    for _ in range(300):
        target = rng.choice([path for path in clean if not path.endswith(".png")])
        words = re.split(rb"([\w.]+)", clean[target])
        for place in rng.choices(range(len(words)), k=rng.randint(1, 2)):
            words[place | 1 if place | 1 < len(words) and rng.random() < 0.8 else place] = rng.choice(ODD)
        try:
            reader = recognise(in_memory(clean | {target: b"".join(words)})).reader
            outcomes[len(list(reader)) == 6] += 1
        except CropwardError:
            outcomes[False] += 1
    assert outcomes[True] and outcomes[False]
