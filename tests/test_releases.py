"""What an earlier release stored opens whole."""

import hashlib
import json

import pytest

from tests.releases import FOLDER, RELEASES, serving, unpacked
from tests.support import plants, run


def assert_holds(now, then, where):
    """All that was answered then is answered now. Fields may have been added, and advice reworded."""
    if isinstance(then, dict):
        for key in then.keys() - {"next_step"}:
            assert_holds(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for new, old in zip(now, then, strict=True):
            assert_holds(new, old, where)
    else:
        assert now == then, where


@pytest.mark.parametrize("release", RELEASES)
def test_a_bundle_decides_as_it_did(release, tmp_path):
    old = unpacked(tmp_path, release)
    for command, bundle, images, known in (
        ("classify", FOLDER / release / "field.bundle", "images", old.decisions),
        ("detect", old.robot / "rows.bundle", "frames/images", old.detections),
    ):
        lines = run("cropward-robot", command, bundle, images, cwd=tmp_path).stdout.splitlines()
        now, then = (
            [(each["label"], each["action"]) for line in found for each in line.get("plants", [line])]
            for found in (map(json.loads, lines), known)
        )
        assert now == then != []


@pytest.mark.parametrize("release", RELEASES)
def test_a_home_is_upgraded_and_served_whole(release, tmp_path):
    old = unpacked(tmp_path, release)
    with serving(old.home) as server:
        for path, answer in old.answers.items():
            assert_holds(server.get(path), answer, path)
        for each in server.get("/searches"):
            assert "<html" in server.http.get(f"/searches/{each['id']}/report").text
        plant = server.get("/queues/raw")[0]
        assert server.http.get(f"/plants/{plant['id']}/image").content.startswith(b"\xff\xd8")
        assert server.http.get("/models/field/versions/3/comparison").is_success

        server.post("/models/field/rollback")
        pulled = run("cropward-robot", "pull", server.url, "field", "--dir", old.robot, CROPWARD_TOKEN=old.robot_token)
        assert pulled.returncode == 0, pulled.stderr
        held = hashlib.sha256((old.robot / "current.bundle").read_bytes()).hexdigest()
        assert server.http.get("/models/field/versions/1/bundle").headers["ETag"] == f'"{held}"'

        more = server.dataset(plants(8, seed=7), "field")
        assert server.get(f"/datasets/{more}")["version"] == 3
        job = server.finished(server.post("/models/field/versions/2/recalibrate", dataset=more)["job"])
        assert job["result"]["versions"] == [{"model": "field", "version": 4}], job["error"]
        run_id = old.answers["/models/field/versions"][0]["mlflow_run_id"]
        assert server.mlflow().get_run(run_id).data.tags["objective"] == "cce"
        checked = run("cropward", "doctor", "--home", old.home)
        assert checked.returncode == 0, checked.stdout
