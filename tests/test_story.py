"""From a finished search to a robot, on a real service."""

import json
import subprocess

import mlflow
import numpy as np
import pytest
from playwright.sync_api import expect

from core.bounds import upper_bound
from cropward_robot import Ensemble
from cropward_robot.images import decode
from tests.browsing import chromium
from tests.conftest import CAP, ODD_WEED
from tests.support import BIN, assert_refused, environment, plants, run, until


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        yield browser.new_page()


def test_each_dataset_gets_a_version_for_each_objective_with_the_same_architectures(server, searched):
    other = server.get("/models/plot é/versions")
    assert [(each["version"], each["objective"]) for each in other] == [(1, "cce"), (2, "dm")]
    teams = {tuple(member["name"] for member in each["members"]) for each in searched.versions[:2] + other}
    assert [sorted(name.split()[0] for name in team) for team in teams] == [["conv", "dilated", "vanilla"]]
    assert max(params for each in searched.versions + other for params in each["member_params"]) <= CAP
    assert len(server.get(f"/searches/{searched.id}/trials")) >= 3


def test_the_figures_are_those_of_the_exported_bundle_on_the_test_split(server, searched, bundle_path, tmp_path):
    files, version = plants(100, seed=1), searched.versions[1]
    entries = server.get(f"/datasets/{searched.datasets[0]}/images?limit=1000")
    for entry in entries:
        path = tmp_path / entry["split"] / entry["name"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(files[entry["name"]])
    test, calibration = (
        json.loads(run("cropward", "evaluate", bundle_path, tmp_path / split, "--json").stdout)
        for split in ("test", "calibration")
    )
    for figure in ("images", "accuracy", "ckr", "weed_removal", "unknown_rate"):
        assert test[figure] == version[figure]
    assert calibration["ckr"] == 0
    assert version["ckr_upper_bound"] == upper_bound(
        round(test["ckr"] * test["crops"]), test["crops"] + calibration["crops"]
    )


def test_it_has_learned_and_keeps_crops_in_every_condition(searched, bundle_path, unseen):
    scores = json.loads(run("cropward", "evaluate", bundle_path, unseen, "--json").stdout)
    assert scores["accuracy"] > 0.8
    assert scores["weed_removal"] > 0.6
    assert scores["ckr"] < 0.06
    stress = searched.versions[1]["stress"]
    assert max(each["ckr"] for each in stress.values()) < 0.15
    assert (stress["covered lens"]["weed_removal"], stress["half the light"]["weed_removal"] > 0.5) == (0, True)


def test_mlflow_has_the_search_with_its_children(server, searched):
    client = server.mlflow()
    parent = until(lambda: server.get(f"/searches/{searched.id}")["mlflow_run_id"])
    until(lambda: client.get_run(parent).info.status == "FINISHED")
    experiment = client.get_run(parent).info.experiment_id
    children = client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{parent}'")
    kinds = [each.data.tags["kind"] for each in children]
    assert (kinds.count("ensemble"), kinds.count("member"), kinds.count("trial") >= 3) == (4, 12, True)
    version = server.get("/models/field/versions/2")
    data = client.get_run(version["mlflow_run_id"]).data
    assert (data.tags["objective"], data.tags["data_usage"]) == ("dm", "complete")
    for figure in ("accuracy", "ckr", "crop_recall", "weed_removal", "unknown_rate", "error_dangerous"):
        assert data.metrics[figure] == version[figure]
    assert len(client.get_metric_history(version["mlflow_run_id"], "dm_nmw")) > 1
    assert {each.path for each in client.list_artifacts(version["mlflow_run_id"])} == {
        "confusion_matrix.json",
        "model",
        "report.html",
    }


def test_a_registry_version_loads_as_a_pyfunc(server, searched, bundle_path, unseen):
    server.mlflow()
    until(lambda: server.get("/models/field/versions/2")["mlflow_version"])
    paths = sorted(unseen.glob("*/*0.jpg"))
    pictures = np.stack([decode(path) for path in paths])
    model = mlflow.pyfunc.load_model("models:/field/2")
    expected = [decision._asdict() for decision in Ensemble.load(bundle_path).classify(pictures)]
    assert model.predict(pictures) == model.predict([str(path) for path in paths]) == expected


def test_the_mlflow_ui_shows_the_ensembles(server, searched, page):
    version = until(lambda: (found := server.get("/models/field/versions/2"))["mlflow_run_id"] and found)
    experiment = server.mlflow().get_run(version["mlflow_run_id"]).info.experiment_id
    page.goto(f"{server.get('/info')['mlflow_url']}/#/experiments/{experiment}/runs/{version['mlflow_run_id']}")
    for text in ("field v2: DM, complete", "weed_removal"):
        expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)


def test_the_report_draws_its_charts_and_keeps_names_as_text(server, searched, page):
    page.set_content(server.http.get(f"/searches/{searched.id}/report").text)
    for text in (ODD_WEED, "Stress test", "The configurations side by side", "more labelled crops"):
        expect(page.get_by_text(text).first).to_be_visible()
    assert page.locator("td b").count() == 0
    assert page.evaluate("document.images.length > 10 && [...document.images].every(i => i.naturalWidth > 0)")


def test_approval_pull_and_rollback(server, searched, tmp_path):
    token = server.command("token", "robot 7").stdout.strip()
    robot, current = server.client(token), tmp_path / "robot/current.bundle"
    pull = ["pull", server.url, "field", "--dir", current.parent]

    def follows(number):
        wanted = server.http.get(f"/models/field/versions/{number}/bundle").content
        until(lambda: current.exists() and current.read_bytes() == wanted)
        until(lambda: server.mlflow().get_registered_model("field").aliases.get("approved") == str(number))

    assert robot.get("/models/field/approved").status_code == 404
    assert_refused(run("cropward-robot", *pull, CROPWARD_TOKEN=token), "is approved yet")
    assert_refused(server.command("approve", "field", 1), "accept_ckr_bound", "more labelled crops")
    assert server.http.post("/models/field/versions/1/approve", json={"accept_ckr_bound": 0.02}).status_code == 409
    assert not current.parent.exists()

    server.post("/models/field/versions/1/approve", accept_ckr_bound=0.5)
    assert run("cropward-robot", *pull, CROPWARD_TOKEN=token).returncode == 0
    follows(1)
    tag = robot.get("/models/field/approved").headers["ETag"]
    assert robot.get("/models/field/approved", headers={"If-None-Match": tag}).status_code == 304
    assert_refused(server.command("rollback", "field"), "before this one")

    beside = json.loads(server.command("compare", "field", 2).stdout)
    assert [beside[side]["weed_removal"] for side in ("approved", "candidate")] == [
        each["weed_removal"] for each in searched.versions[:2]
    ]

    with subprocess.Popen(
        [BIN / "cropward-robot", *pull, "--watch", "--interval", "0.2s"], env=environment(CROPWARD_TOKEN=token)
    ) as watcher:
        try:
            assert server.command("approve", "field", 2, "--accept-ckr-bound", 0.4).returncode == 0
            follows(2)
            assert server.command("rollback", "field").returncode == 0
            follows(1)
        finally:
            watcher.kill()
    record = [
        (each["action"], each["version"], each["accept_ckr_bound"]) for each in server.get("/models/field/approvals")
    ]
    assert record == [("rollback", 1, None), ("approve", 2, 0.4), ("approve", 1, 0.5)]


def test_more_crops_tighten_the_bound_with_no_retraining(server, searched):
    old = server.get("/models/plot é/versions/2")
    assert_refused(server.command("recalibrate", "plot é", 2, "plot é"), "already seen")
    assert_refused(server.command("recalibrate", "plot é", 2, "field"), "needs a new search")

    files = {**plants(300, seed=6, species=["broad-crop"]), **plants(40, seed=2, species=["broad-crop", "grass-weed"])}
    server.dataset({name.replace("grass-weed", ODD_WEED): each for name, each in files.items()}, "more", ["broad-crop"])
    server.post("/models/plot é/versions/2/approve", accept_ckr_bound=1)
    assert server.command("recalibrate", "plot é", 2, "more").returncode == 0
    new = server.get("/models/plot é/versions/3")
    assert (new["recalibrated_from"], new["members"], new["approved"]) == (2, old["members"], False)
    assert new["held_out_crops"] == old["held_out_crops"] + 300
    assert new["ckr_upper_bound"] < 0.04 < old["ckr_upper_bound"]
    assert "Beside the approved version" in server.http.get("/models/plot é/versions/3/report").text
