"""What a trained ensemble makes of datasets: the labels that it doubts, other formats, and automatic labels."""

from dataclasses import replace
from pathlib import Path

from PIL import Image

from core import gate
from cropward_robot import Ensemble
from cropward_robot.bundle import Bundle
from ensemble.assess import assess
from ensemble.assessment import Target
from ensemble.evaluation import evaluate
from ingest.build import build_dataset
from ingest.export import export
from store import datasets, jobs, runs
from store.tables import Version
from tests.labelled import Marked, box_table, voc, yolo
from tests.support import MASK_CLASSES, frames, written


def test_wrong_labels_are_doubted_and_a_crop_among_the_weeds_comes_first(bundle_path, manifest):
    wrong = {place: "grass-weed" for place, entry in enumerate(manifest.entries) if entry.label == "broad-crop"}
    wrong = dict(list(wrong.items())[:6])
    entries = tuple(entry._replace(label=wrong.get(place, entry.label)) for place, entry in enumerate(manifest.entries))
    bundle = Bundle.parse(bundle_path.read_bytes())
    doubts = assess(bundle, replace(manifest, entries=entries), Path, Target(0.01, 0.5)).doubts
    found = [image for image in doubts["images"] if image["index"] in wrong]
    assert len(found) >= 4 and all(image["dangerous"] and image["guess"] == "broad-crop" for image in found)
    assert doubts["images"][0]["dangerous"] and doubts["checked"] == len(entries) > 4 * doubts["count"]


def test_frames_whose_masks_have_crop_and_weed_swapped_are_doubted(rows, tmp_path):
    source, bundle, counts = written(frames(8, seed=7), tmp_path / "source"), Bundle.parse(rows.read_bytes()), []
    for mask_classes in (MASK_CLASSES, "beet=1,weed=2"):
        built = build_dataset(source, ["beet"], tmp_path / "pack", mask_classes=mask_classes)
        counts.append(assess(bundle, built.manifest(str(tmp_path / "pack")), Path, Target(0.01, 0.5)).doubts["count"])
    assert counts[0] <= 1 and counts[1] >= 4


def test_a_search_leaves_its_doubts_in_the_health_report(server, searched):
    path = f"/datasets/{searched.datasets[0]}"
    doubts = server.get(f"{path}/doubts")
    assert (doubts["model"], doubts["checked"]) == ("field", 500)
    assert server.get(f"{path}/health")["doubts"] == doubts


def test_the_doubts_are_those_of_the_best_version_and_not_the_newest(store):
    with store.writing() as db:
        job = jobs.create(db, "dataset", {})
        dataset = datasets.add(db, "field", job)
        for number, (loss, checked) in enumerate([(0.4, True), (0.2, True), (0.1, False), (0.9, True)], 1):
            details = {"validation_loss": loss, **({"doubts": "digest"} if checked else {})}
            run = runs.record(db, job, None, str(number), runs.RunContent({}, {}, {}))
            blobs = dict.fromkeys(("manifest", "bundle", "report"), "")
            db.add(Version(model="field", number=number, dataset_id=dataset.id, details=details, run=run, **blobs))
    with store.reading() as db:
        assert datasets.best_judge(db, dataset.id).number == 2


def test_automatic_labels_certify_nothing(bundle_path, manifest):
    bundle, target = Bundle.parse(bundle_path.read_bytes()), Target(0.5, 0)
    checked, automatic = (
        assess(bundle, replace(manifest, auto_labelled=auto), Path, target, doubts=False).figures
        for auto in (False, True)
    )
    assert (checked["certified"], gate.refusal(checked, None)) == (True, None)
    assert not automatic["certified"] and "a program made" in gate.refusal(automatic, None)


def test_every_format_of_the_same_plants_scores_the_same(bundle_path, manifest, unseen, tmp_path):
    ensemble, files = Ensemble.load(bundle_path), sorted(unseen.glob("*/*.jpg"))[::3]
    names = sorted({file.parent.name for file in files})
    size = Image.open(files[0]).size
    marked = [
        Marked(str(n), file.read_bytes(), size, [(names.index(file.parent.name), 0, 0, *size)], [])
        for n, file in enumerate(files)
    ]
    folders = written({f"{file.parent.name}/{file.name}": file.read_bytes() for file in files}, tmp_path / "folders")
    expected = evaluate(ensemble, folders)
    assert expected[0].images == 50
    for write in (yolo, voc, box_table):
        assert evaluate(ensemble, written(write(marked, names), tmp_path / write.__name__)) == expected
    built = build_dataset(folders, manifest.taxonomy.crops, tmp_path / "pack").manifest(str(tmp_path / "pack"))
    (tmp_path / "coco.zip").write_bytes(b"".join(export(built, [], Path, "coco")))
    assert evaluate(ensemble, tmp_path / "coco.zip") == expected
