"""From a review queue to a dataset version. What the browser adds is in test_console.py."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli.generated import SPECIES, frame, seedling
from core.errors import Conflict, NotFound
from cropward_robot import Ensemble
from cropward_robot.images import decode
from ensemble.likeness import look, similar_order
from store import review
from store.database import Page
from tests.support import assert_refused, encoded, plants, zipped

A_CROP_AND_A_WEED = ["broad-crop", "grass-weed"]


def queued(server, name, frames=12):
    """The plants of generated frames."""
    rng = np.random.default_rng(0)
    files = {f"{n}.png": encoded(frame(rng)[0]) for n in range(frames)}
    accepted = server.http.post("/frames", files={"file": zipped(files)}, data={"name": name}).json()
    assert server.finished(accepted["job"])["state"] == "succeeded"
    return server.get(f"/queues/{name}?limit=1000")


def test_similar_plants_come_together():
    rng = np.random.default_rng(0)
    names = rng.choice(list(SPECIES), 200)
    ordered = names[similar_order(np.array([look(seedling(SPECIES[name], rng)) for name in names]))]
    assert np.mean(ordered[1:] == ordered[:-1]) > 0.75 > 0.3 > np.mean(names[1:] == names[:-1])


@pytest.mark.parametrize("count", [1, 2, 3, 1001])
@pytest.mark.parametrize("spread", [0, 1])
def test_the_order_has_each_plant_once(count, spread):
    assert sorted(similar_order(np.random.default_rng(0).normal(0, spread, (count, 5)))) == list(range(count))


@given(st.integers(1, 80), st.integers(1, 80), st.integers(0, 255), st.integers(0, 80))
def test_any_picture_has_a_look(height, width, level, green_rows):
    pixels = np.full((height, width, 3), level, np.uint8)
    pixels[:green_rows] = (40, 200, 40)
    assert np.isfinite(look(pixels)).all()


def test_labels_that_change_during_a_save_keep_their_plants_in_the_queue(store):
    with store.writing() as db:
        review.add(db, "q", [review.Unlabelled(bytes([n]), "robot", guess="weed") for n in range(4)])
        one, two, junk, untouched = review.ids_in(db, "q")
        review.decide(db, "q", {one: "weed", two: "weed"}, [junk], "ann")
        saving = review.confirmed(db, "q")
    assert saving == {one: "weed", two: "weed"}
    with store.writing() as db:
        review.decide(db, "q", {two: "crop"}, [], "bob")
        review.amend(db, "q", [{"id": untouched, "place": 0}, {"id": "gone", "place": 1}])
    with pytest.raises(Conflict, match="changed"), store.writing() as db:
        review.take_saved(db, "q", saving)
    with pytest.raises(NotFound), store.writing() as db:
        review.decide(db, "another", {one: None}, [], "ann")
    with store.writing() as db:
        assert [plant.id for plant in review.waiting(db, "q", Page(0, 9))][:1] == [untouched]
        assert sum(count for *_, count in review.tally(db, "q")) == 4
        assert review.take_saved(db, "q", {one: "weed", two: "crop"}) == 1
        assert review.ids_in(db, "q") == [untouched]


def test_only_what_a_person_confirmed_is_saved(server, searched):
    first = server.dataset(plants(8, species=A_CROP_AND_A_WEED), "taught", ["broad-crop"])
    waiting = queued(server, "taught")
    assert {(each["guess"], each["state"]) for each in waiting} == {(None, "open")}
    assert server.command("arrange", "taught", "--model", "field", "--version", 2).returncode == 0
    waiting = json.loads(server.command("plants", "taught").stdout)
    guesses = [each["guess"] for each in waiting]
    assert guesses == sorted(guesses) and set(guesses) <= set(SPECIES)
    assert {(each["label"], each["guessed_by"]) for each in waiting} == {(None, "field version 2")}
    assert "never saved as a label" in server.http.post("/queues/taught/save").json()["detail"]

    crop, new, junk, undone, *rest = (each["id"] for each in waiting)
    server.post("/queues/taught/labels", labels={crop: "Broad-Crop", undone: "grass-weed"}, discard=[junk])
    server.post("/queues/taught/labels", labels={undone: None})
    assert server.command("label", "taught", new, "--as", "thistle").returncode == 0
    assert_refused(server.command("save-labels", "taught"), "crops or in weeds", "'thistle'")
    both = server.http.post("/queues/taught/save", json={"weeds": ["thistle", "broad-crop"]})
    assert "both a crop and a weed" in both.json()["detail"]

    made = json.loads(server.command("save-labels", "taught", "--crops", "thistle").stdout)
    assert (made["version"], made["saved"], made["discarded"]) == (2, 2, 1)
    assert server.get(f"/datasets/{made['dataset']}")["crops"] == ["broad-crop", "thistle"]
    before, after = (
        {each["name"]: each["label"] for each in server.get(f"/datasets/{dataset}/images")}
        for dataset in (first, made["dataset"])
    )
    added = {name[-36:-4]: label for name, label in after.items() - before.items()}
    assert (added, len(after)) == ({crop: "broad-crop", new: "thistle"}, len(before) + 2)
    assert [each["id"] for each in server.get("/queues/taught?limit=1000")] == [undone, *rest]


def test_a_save_that_fails_loses_no_plant_and_no_label(server):
    waiting = queued(server, "scant")
    labels = {each["id"]: A_CROP_AND_A_WEED[place % 2] for place, each in enumerate(waiting)}
    few = dict(list(labels.items())[:3])
    junk = list(labels)[-1]
    summary = server.post("/queues/scant/labels", labels=few, discard=[junk])
    roles = {"crops": ["broad-crop"], "weeds": ["grass-weed"]}
    assert "Too few images" in server.finished(server.post("/queues/scant/save", **roles)["job"])["error"]
    assert server.get("/queues/scant/summary") == summary
    assert (summary["open"], summary["confirmed"]) == (len(waiting) - 4, 3)

    server.post("/queues/scant/labels", labels=labels)
    made = server.finished(server.post("/queues/scant/save", **roles)["job"])["result"]
    images = server.get(f"/datasets/{made['dataset']}/images")
    frames_and_splits = {(each["name"].split("/")[0], each["split"]) for each in images}
    assert (len(images), len(frames_and_splits), server.get("/queues/scant")) == (len(waiting), 12, [])


def test_a_photo_gets_the_decision_that_a_robot_would_make(server, bundle_path, tmp_path):
    rng, ensemble = np.random.default_rng(5), Ensemble.load(bundle_path)
    plant, field = seedling(SPECIES["grass-weed"], rng), frame(rng)[0]
    path = "/models/field/versions/2/try"
    (found,) = server.http.post(path, files={"file": encoded(plant)}).json()["plants"]
    assert ensemble.classify([plant])[0]._asdict().items() <= found.items()
    (tmp_path / "frame.png").write_bytes(encoded(field))
    options = ["--shows", "frame", "--out", tmp_path / "drawn.jpg"]
    found = json.loads(server.command("try-photo", "field", 2, tmp_path / "frame.png", *options).stdout)
    expected = [(list(each.box), each.action) for each in ensemble.detect(field)]
    assert [(each["box"], each["action"]) for each in found] == expected != []
    assert decode(tmp_path / "drawn.jpg").shape == field.shape
    refused = server.http.post(path, files={"file": b"a letter"})
    assert (refused.status_code, refused.json()["detail"][:24]) == (422, "The photo cannot be used")


def test_retraining_repeats_the_last_search_on_that_dataset_alone(server, searched):
    started = server.post(f"/datasets/{searched.datasets[1]}/retrain")
    server.post(f"/jobs/{started['job']}/cancel")
    before, again = (server.get(f"/searches/{each}")["spec"] for each in (searched.id, started["id"]))
    assert again == {**before, "datasets": searched.datasets[1:], "models": {searched.datasets[1]: "plot é"}}
    assert server.finished(started["job"])["state"] == "cancelled"


def test_corrections_make_the_next_version_of_the_latest_alone(server):
    first = server.dataset(plants(8), "mended")
    before = {each["digest"]: each["label"] for each in server.get(f"/datasets/{first}/images")}
    wrong, useless = [digest for digest, label in before.items() if label == "grass-weed"][:2]
    path = f"/datasets/{first}/corrections"
    assert "The classes are" in server.http.post(path, json={"labels": {wrong: "maize"}}).json()["detail"]
    assert "no image" in server.http.post(path, json={"drop": ["0" * 64]}).json()["detail"]
    made = json.loads(server.command("correct", "mended", "--label", wrong, "broad-crop", "--drop", useless).stdout)
    del before[useless]
    after = {each["digest"]: each["label"] for each in server.get(f"/datasets/{made['dataset']}/images")}
    assert after == {**before, wrong: "broad-crop"}
    assert "a later version" in server.http.post(path, json={"drop": [wrong]}).json()["detail"]
