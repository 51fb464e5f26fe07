"""Flights through a real service, by the commands and by REST."""

import io
import json

import numpy as np
import pytest
import rasterio
from PIL import Image
from sklearn.metrics import roc_auc_score

from core.flight import CROP, MODEL_FILE, NO_DATA, SOIL, WEED
from tests.generated_field import field, write_geotiff
from tests.support import assert_refused, until

PICTURE, TRUTH = field(weeds=700)
NAME = "<b>north & 'south'"


def read(path):
    with rasterio.open(path) as file:
        return file.read(1)


def assert_good(folder, truth, auc=0.94, killed=0.03):
    classes, probability = read(folder / "classes.tif"), read(folder / "weed-probability.tif")
    plants = (truth != SOIL) & (classes != NO_DATA)
    assert roc_auc_score(truth[plants] == WEED, probability[plants]) > auc
    assert np.mean(classes[plants & (truth == CROP)] == WEED) < killed
    assert np.mean(classes[plants & (truth == WEED)] == WEED) > 0.5


@pytest.fixture(scope="module")
def mapped(server, tmp_path_factory):
    folder, holed = tmp_path_factory.mktemp("flight"), PICTURE.copy()
    holed[400:440, 200:260] = holed[:, :30] = 0
    image = write_geotiff(folder / "mosaic.tif", holed, nodata=0)
    result = server.command("map", image, "--out", folder, "--rate", 200, "--name", NAME, "--budget", "30s")
    assert result.returncode == 0, result.stderr
    return folder, next(each for each in server.get("/maps") if each["name"] == NAME)


def test_a_mosaic_gives_a_map_on_its_grid_and_a_prescription(mapped):
    folder, made = mapped
    assert_good(folder, TRUTH)
    with rasterio.open(folder / "mosaic.tif") as image:
        for name in ("classes.tif", "weed-probability.tif"):
            with rasterio.open(folder / name) as file:
                assert (file.shape, file.crs, file.transform) == (image.shape, image.crs, image.transform)
                assert not file.read_masks(1)[image.dataset_mask() == 0].any()
    assert (read(folder / "classes.tif")[400:440, 200:260] == NO_DATA).all()
    assert made["fields"][0]["row_spacing_metres"] == pytest.approx(0.5, rel=0.06)
    rows = json.loads((folder / "rows.geojson").read_text())["features"]
    assert rows[0]["geometry"]["coordinates"][0] == pytest.approx([9, 50.552], abs=0.001)
    assert {"zones.geojson", "zones.shp", "TASKDATA"} < {each.name for each in (folder / "prescription").iterdir()}
    report = (folder / "report.html").read_text()
    assert "<b>selective</b>" in report and "litres" in report and "Holes in the image" in report
    assert NAME not in report and "&lt;b&gt;north" in report


def test_its_patches_are_an_auto_labelled_dataset_split_by_area(server, mapped):
    dataset = server.get(f"/datasets/{mapped[1]['dataset']}")
    assert (dataset["auto_labelled"], dataset["classes"], dataset["crops"]) == (True, ["crop", "weed"], ["crop"])
    splits = {}
    for image in server.get(f"/datasets/{dataset['id']}/images?limit=1000"):
        x, y = image["name"].removesuffix(".png").removeprefix(f"{image['label']}/{NAME} ").split()[:2]
        splits.setdefault((int(x) // 128, int(y) // 128), set()).add(image["split"])
    assert {len(each) for each in splits.values()} == {1}
    assert len(set.union(*splits.values())) == 4


def test_tiles_show_the_map(server, mapped):
    path = f"/maps/{mapped[1]['id']}/fields/0"
    weeds = np.asarray(Image.open(io.BytesIO(server.http.get(f"{path}/weeds/0/2/0").content)))
    assert ((weeds[..., 3] > 0) == (read(mapped[0] / "classes.tif")[:256, 512:768] != SOIL)).all()
    for layer in ("photo", "weeds", "rows"):
        assert Image.open(io.BytesIO(server.http.get(f"{path}/{layer}/1/1/1").content)).size == (194, 94)
    assert server.http.get(f"{path}/photo/1/2/0").status_code == 404


def test_another_prescription_needs_no_new_map(server, mapped, tmp_path):
    result = server.command("prescribe", mapped[1]["id"], "--out", tmp_path, "--rate", 90, "--non-selective")
    assert result.returncode == 0, result.stderr
    assert "<b>non-selective</b>" in (tmp_path / "report.html").read_text()
    later, first = (each["fields"][0] for each in server.get(f"/maps/{mapped[1]['id']}/prescriptions"))
    assert later["treated_square_metres"] < 0.5 * first["treated_square_metres"]


def test_one_flights_model_maps_a_folder_of_photos_at_another_height(server, mapped, tmp_path):
    photos, (picture, truth) = tmp_path / "photos", field(5, 1400, 1100, spacing=100, weeds=250)
    photos.mkdir()
    Image.fromarray(picture).save(photos / "DJI 1.JPG", quality=95)
    Image.new("RGB", (300, 300), (120, 92, 66)).save(photos / "yard.png")
    stale = tmp_path / "DJI 1/prescription/zones.shp"
    stale.parent.mkdir(parents=True)
    stale.touch()
    result = server.command("map", photos, "--out", tmp_path, "--model", mapped[0] / MODEL_FILE, "--rate", 200)
    assert result.returncode == 0, result.stderr
    assert_good(tmp_path / "DJI 1", truth, 0.93, 0.06)
    assert "Skipped yard: it shows no plants" in result.stderr and "no georeference" in result.stderr
    assert not stale.exists()
    made = server.get("/maps")[0]
    assert server.http.post(f"/maps/{made['id']}/prescriptions", json={"rate": 1}).status_code == 409
    assert server.http.delete(f"/maps/{made['id']}").status_code == 204
    assert server.http.get(f"/maps/{made['id']}").status_code == 404


def test_the_papers_method_maps_too(server, tmp_path):
    image = write_geotiff(tmp_path / "paper.tif", PICTURE)
    result = server.command("map", image, "--out", tmp_path, "--method", "paper", "--budget", "20s")
    assert result.returncode == 0, result.stderr
    classes = read(tmp_path / "classes.tif")
    assert NO_DATA not in classes
    assert np.mean(classes[TRUTH == WEED] == WEED) > np.mean(classes[TRUTH == CROP] == WEED) + 0.15


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--bands", "nir,green,red"], "--bands"),
        (["--bands", "nir,purple,red"], "--bands: give each"),
        (["--rate", "-1"], "--rate"),
        (["--cell", "1"], "needs --rate"),
        (["--model", __file__], "not a weed-model"),
        (["--boundary", __file__], "not GeoJSON"),
    ],
)
def test_a_slip_is_named_and_leaves_nothing(server, mapped, tmp_path, options, words):
    assert_refused(server.command("map", mapped[0] / "mosaic.tif", "--out", tmp_path / "out", *options), words)
    assert not (tmp_path / "out").exists()


def test_a_comparison_scores_every_model_on_both_labels_and_swapped_weeds(server, tmp_path):
    options = []
    for seed, name in enumerate(("east", "west")):
        picture, truth = field(seed, weeds=900)
        Image.fromarray(np.uint8([(0, 0, 0), (0, 255, 0), (255, 0, 0)])[truth]).save(tmp_path / f"{name}.png")
        options += [write_geotiff(tmp_path / f"{name}.tif", picture), "--truth", tmp_path / f"{name}.png"]
    result = server.command("compare-labels", *options, "--out", tmp_path, "--budget", "20s")
    assert result.returncode == 0, result.stderr
    scores = {
        (s["field"], s["weeds_from"], s["model"], s["labels"]): s
        for s in json.loads((tmp_path / "scores.json").read_text())
    }
    for labels in ("automatic", "true"):
        assert scores["east", "east", "map model, on pixels", labels]["auc"] > 0.9
        for donor in ("east", "west"):
            assert scores["east", donor, "random forest, selected", labels]["auc"] > 0.75
            assert {
                ("west", donor, model, labels) for model in ("SVM, selected", "ResNet18", "small conv")
            } < scores.keys()
    assert "With the weeds of west" in (tmp_path / "report.html").read_text()
    mlflow, query = server.mlflow(), "tags.kind = 'labels' and tags.field = 'east'"
    experiment = until(lambda: mlflow.get_experiment_by_name("cropward")).experiment_id
    run = until(lambda: mlflow.search_runs([experiment], query + " and metrics.auc > 0"))[0]
    tags = run.data.tags
    assert run.data.metrics["auc"] == scores["east", tags["weeds_from"], tags["model"], tags["labels"]]["auc"]
