"""From a frame to where to treat, with bundles from real searches."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from cli.generated import SPECIES, frame, seedling
from cropward_robot import Ensemble
from cropward_robot.images import decode
from cropward_robot.owl import GreenOnGreen
from tests.support import MASK_CLASSES, assert_refused, encoded, frames, run, written

WEED, CROP = 1, 2


@pytest.fixture(scope="module")
def new():
    rng = np.random.default_rng(7)
    return [frame(rng, plants=9) for _ in range(12)]


def lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_weeds_are_treated_and_crops_are_not_also_where_they_touch(rows, new):
    ensemble = Ensemble.load(rows)
    treated, truth, touching = [], [], []
    for rgb, mask in new:
        plants = ensemble.detect(rgb)
        for plant in plants:
            (x, y), (left, top, right, bottom) = plant.centre, plant.box
            assert (left <= x < right, top <= y < bottom) == (True, True)
            assert (plants.mask[y, x] == 255) == (plant.action == "remove") == (plant.group == "weed")
        blobs = cv2.connectedComponents(np.minimum(mask, 1))[1]
        touching.append(np.isin(blobs, blobs[mask == CROP]) & (mask == WEED))
        treated.append(plants.mask > 0)
        truth.append(mask)
    treated, truth, touching = map(np.array, (treated, truth, touching))
    assert treated[truth == CROP].mean() < 0.03
    assert treated[truth == WEED].mean() > 0.4
    assert touching.sum() > 2000
    assert treated[touching].mean() > 0.1


def test_a_wider_margin_keeps_treatment_further_from_crops(rows, new):
    ensemble = Ensemble.load(rows)

    def nearest(rgb, margin):
        plants = ensemble.detect(rgb, margin=margin)
        crops = np.isin(plants.instances, [n for n, plant in enumerate(plants, 1) if plant.group == "crop"])
        return cv2.distanceTransform((~crops).view(np.uint8), cv2.DIST_L2, 5)[plants.mask > 0].min(initial=999)

    usual, wide = (min(nearest(rgb, margin) for rgb, _ in new) for margin in (0, 24))
    assert 256 / 80 <= usual < 22 <= wide < 999


@pytest.mark.parametrize("trained_on", ["rows", "bundle_path"])
def test_bare_soil_has_no_plants_and_a_covered_lens_no_weeds(request, trained_on):
    ensemble, rng = Ensemble.load(request.getfixturevalue(trained_on)), np.random.default_rng(0)
    assert [ensemble.detect(frame(rng, plants=0)[0]) for _ in range(5)] == [[]] * 5
    for shape, level in (((192, 256, 3), 0), ((3, 900, 3), 255), ((1, 1, 3), 90)):
        mask = ensemble.detect(np.full(shape, level, np.uint8)).mask
        assert (mask.shape, mask.any()) == (shape[:2], False)


def test_a_bundle_of_single_plants_detects_blob_by_blob(bundle_path):
    ensemble, rng = Ensemble.load(bundle_path), np.random.default_rng(3)
    removed = {"broad-crop": 0, "rosette-weed": 0}
    for _ in range(15):
        row = np.hstack([np.pad(seedling(SPECIES[name], rng), ((8, 8), (8, 8), (0, 0)), "edge") for name in removed])
        mask = ensemble.detect(row).mask
        for name, half in zip(removed, np.hsplit(mask, 2), strict=True):
            removed[name] += half.any()
    assert (removed["broad-crop"], removed["rosette-weed"] >= 7) == (0, True)


def test_a_bundle_of_frames_classifies_a_cut_out(rows):
    ensemble, rng = Ensemble.load(rows), np.random.default_rng(3)
    crops, weeds = (
        [each.action for each in ensemble.classify(seedling(SPECIES[name], rng) for _ in range(20))].count("remove")
        for name in ("broad-crop", "rosette-weed")
    )
    assert (crops, weeds > 5) == (0, True)


def test_the_figures_are_those_of_the_masks_that_the_command_writes(server, rows, tmp_path):
    version, files = server.get("/models/rows/versions/1"), frames(30)
    test = [each["name"] for each in server.get(f"/datasets/{version['dataset']}/images") if each["split"] == "test"]
    masks = [name.replace("images", "masks") for name in test]
    source = written({name: files[name] for name in test + masks}, tmp_path / "test")
    found = lines(run("cropward-robot", "detect", rows, source / "images", "--mask-dir", tmp_path / "masks"))
    assert set(found[0]["plants"][0]) >= {"box", "centre", "label", "group", "action"}
    treated, truth = (np.array([Image.open(folder / name) for name in masks]) for folder in (tmp_path, source))
    scores = json.loads(run("cropward", "evaluate", rows, source, "--json").stdout)
    for figure, value in (("ckr", CROP), ("weed_removal", WEED)):
        assert version[figure] == scores[figure] == pytest.approx(treated[truth == value].mean() / 255)
    assert (version["unit"], version["held_out_crops"], max(version["member_params"]) <= 60_000) == ("frames", 4, True)
    assert server.get("/models/rows/versions/2")["ckr_upper_bound"] < version["ckr_upper_bound"]
    assert "in 4 test frames" in server.http.get("/models/rows/versions/1/report").text
    assert_refused(run("cropward", "evaluate", rows, source, "--mask-classes", "weed=1,maize=2"), "no class 'maize'")


def test_a_turned_photo_gets_its_mask_in_the_upright_frame(rows, new, tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    source = written({"a.png": encoded(new[0][0]), "b.png": encoded(np.rot90(new[0][0]), exif=exif)}, tmp_path / "in")
    lines(run("cropward-robot", "detect", rows, source, "--mask-dir", tmp_path, "--draw-dir", tmp_path))
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()
    assert decode(tmp_path / "b.jpg").shape == (192, 256, 3)


def test_outputs_replace_no_input_and_no_other_output(rows, new, tmp_path):
    source = written({"a/1.png": encoded(new[0][0]), "b/1.jpg": encoded(new[1][0], "JPEG")}, tmp_path / "in")
    detect = ["cropward-robot", "detect", rows]
    assert_refused(run(*detect, source, "--mask-dir", tmp_path / "out"), "name of another input")
    assert_refused(run(*detect, source / "a", "--mask-dir", source / "a"), "holds inputs")
    assert (source / "a/1.png").read_bytes() == encoded(new[0][0])
    assert not (tmp_path / "out").exists()


def test_a_video_and_a_camera_are_read_frame_by_frame(rows, new, tmp_path):
    (tmp_path / "in").mkdir()
    video = cv2.VideoWriter(str(tmp_path / "in/pass.mkv"), cv2.VideoWriter.fourcc(*"FFV1"), 10, (256, 192))
    for rgb, _ in new:
        video.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    video.release()
    out = ["--mask-dir", tmp_path / "out", "--draw-dir", tmp_path / "out"]
    found = lines(run("cropward-robot", "detect", rows, tmp_path / "in", *out))
    assert [line["frame"] for line in found] == list(range(12))
    assert (
        np.asarray(Image.open(tmp_path / "out/pass-000011.png")) == Ensemble.load(rows).detect(new[11][0]).mask
    ).all()
    assert cv2.VideoCapture(str(tmp_path / "out/pass.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 12

    live = run("cropward-robot", "detect", rows, "--camera", tmp_path / "in/pass.mkv")
    assert_refused(live, "stopped giving frames")
    assert json.loads(live.stdout.splitlines()[-1]) == {**found[-1], "path": "camera"}
    (tmp_path / "bad.mp4").write_text("no video")
    assert_refused(run("cropward-robot", "detect", rows, tmp_path / "bad.mp4"), "not a video")
    assert_refused(run("cropward-robot", "detect", rows, "--camera", tmp_path / "bad.mp4"), "cannot be opened")


def test_a_running_program_swaps_to_a_whole_model_only(server, rows, new, tmp_path):
    path = shutil.copy(rows, tmp_path / "current.bundle")
    ensemble = Ensemble.load(path)
    newer = server.http.get("/models/rows/versions/2/bundle").content
    assert not ensemble.refresh()
    for content, version in ((newer[:5000], 1), (None, 1), (newer, 2)):
        path.write_bytes(content) if content else path.unlink()
        assert (ensemble.refresh(), ensemble.bundle.about["version"]) == (version == 2, version)
        assert ensemble.detect(new[0][0])


def test_the_owl_adapter_takes_bgr_and_gives_only_weeds(rows, new):
    rgb = new[0][0]
    bgr, plants = rgb[..., ::-1].copy(), Ensemble.load(rows).detect(rgb)
    owl = GreenOnGreen(model_path=rows, confidence=0.5, detect_classes=None)
    contours, boxes, centres, picture = owl.inference(bgr, confidence=0.01, build_mask=True, label="WEED")
    weeds = [plant for plant in plants if plant.action == "remove"]
    assert centres == [list(weed.centre) for weed in weeds] != []
    assert [(x, y, x + w, y + h) for x, y, w, h in boxes] == [weed.box for weed in weeds]
    assert (len(contours) > 0, picture is bgr, (owl.detection_mask == plants.mask).all()) == (True, True, True)
    assert (owl.inference(bgr, 0.5, True)[3] != bgr).any()


def test_the_onnx_export_agrees_with_the_bundle(rows, bundle_path, new, unseen, tmp_path):
    def both(path):
        assert run("cropward", "onnx", path, "--out", tmp_path / path.stem).returncode == 0
        assert len(list((tmp_path / path.stem).glob("member-*.onnx"))) == 3
        return Ensemble.load(path), Ensemble.load(tmp_path / path.stem / "onnx.bundle")

    pictures = [decode(path) for path in unseen.glob("*/*")]
    lite, onnx = (ensemble.classify(pictures) for ensemble in both(bundle_path))
    assert np.mean([one[:3] == other[:3] for one, other in zip(lite, onnx, strict=True)]) > 0.97
    assert np.mean([abs(one.confidence - other.confidence) for one, other in zip(lite, onnx, strict=True)]) < 0.01
    lite, onnx = (np.array([ensemble.detect(rgb[:128]).mask for rgb, _ in new]) > 0 for ensemble in both(rows))
    assert (lite & onnx).sum() > 0.95 * (lite | onnx).sum()


def test_what_is_for_single_plants_is_refused_for_frames(server, rows):
    assert_refused(server.command("search", "rows", "--study", "--budget", "1h"), "for single plants")
    assert_refused(server.command("search", "rows", "--extraction", "ndvi"), "needs bands")
    server.dataset(frames(6, seed=3), "other crop", ["maize"], mask_classes=MASK_CLASSES.replace("beet", "maize"))
    assert_refused(server.command("recalibrate", "rows", 1, "other crop"), "beet, weed")
