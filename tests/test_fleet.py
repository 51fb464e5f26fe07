"""Robots and their feedback, on a real service."""

import json
import shutil
import subprocess
import time

import numpy as np
import pytest

from cli.generated import frame
from core.drift import Recent
from cropward_robot import Ensemble
from cropward_robot.bundle import Bundle
from cropward_robot.images import decode
from tests.support import BIN, assert_refused, encoded, environment, run, until, written


class Robot:
    def __init__(self, server, name, folder):
        self.name, self.bundle, self._server = name, folder / name / "current.bundle", server
        self.token = server.post("/tokens", name=name, role="robot")

    def pull(self, model="rows"):
        arguments = ["pull", self._server.url, model, "--dir", self.bundle.parent]
        return run("cropward-robot", *arguments, CROPWARD_TOKEN=self.token["token"])

    def pulled(self):
        result = self.pull()
        assert result.returncode == 0, result.stderr
        return Bundle.parse(self.bundle.read_bytes()).about["version"]

    def shown(self):
        return next((each for each in self._server.get("/robots") if each["name"] == self.name), None)


@pytest.fixture
def robot(server, rows, tmp_path):
    """Gives new robots, with version 1 of `rows` approved for all."""
    server.post("/models/rows/versions/1/approve", accept_ckr_bound=1)
    return lambda name: Robot(server, name, tmp_path)


def test_a_version_goes_to_some_robots_first(server, robot):
    first, other = robot("early é"), robot("late")
    assert (first.shown()["heard_at"], first.pulled(), other.pulled()) == (None, 1, 1)
    approve = ["approve", "rows", 2, "--accept-ckr-bound", 1]
    assert_refused(server.command(*approve, "--robot", "nobody"), "'nobody'", "late")
    assert server.command(*approve, "--robot", first.name).returncode == 0
    assert (first.shown()["version"], first.shown()["approved_version"]) == (1, 2)
    assert (first.pulled(), other.pulled()) == (2, 1)
    assert [each.shown()["version"] for each in (first, other)] == [2, 1]
    states = [(each["approved"], each["approved_for"]) for each in server.get("/models/rows/versions")]
    assert states == [(True, []), (False, [first.name])]
    until(lambda: server.mlflow().get_registered_model("rows").aliases.get("approved") == "1")

    server.post("/models/rows/rollback")
    assert first.pulled() == 1
    for more in (["--robot", first.name], []):
        assert server.command(*approve, *more).returncode == 0
    assert (first.pulled(), other.pulled()) == (2, 2)
    server.post("/models/rows/rollback")
    assert (first.pulled(), other.pulled()) == (1, 1)


def test_the_key_is_pinned_at_the_first_pull_and_a_revoked_robot_keeps_its_model(server, robot, rows):
    one = robot("pinning")
    one.bundle.parent.mkdir()
    shutil.copy(rows, one.bundle)
    assert one.pulled() == 1
    assert one.bundle.with_name("trusted.key").read_text().strip() == server.get("/info")["public_key"]
    assert (server.home / "signing-key").stat().st_mode & 0o077 == 0
    server.http.delete(f"/tokens/{one.token['id']}")
    assert_refused(one.pull(), "revoked")
    assert (one.shown(), one.bundle.read_bytes()) == (None, rows.read_bytes())


def test_a_pull_that_is_killed_at_any_moment_leaves_a_whole_model(server, robot):
    one = robot("power cut")
    one.pulled()
    whole = [server.http.get(f"/models/rows/versions/{number}/bundle").content for number in (1, 2)]
    command = [BIN / "cropward-robot", "pull", server.url, "rows", "--dir", one.bundle.parent]
    start = time.monotonic()
    one.pull()
    seconds = time.monotonic() - start
    for share in np.linspace(0.6, 1.8, 10):
        one.bundle.write_bytes(whole[1])
        with subprocess.Popen(command, env=environment(CROPWARD_TOKEN=one.token["token"])) as pulling:
            time.sleep(share * seconds)
            pulling.kill()
        assert one.bundle.read_bytes() in whole
    assert one.pulled() == 1


def test_unsure_plants_reach_the_review_queue_and_a_rise_is_flagged(server, robot, tmp_path):
    one, rng = robot("reporting"), np.random.default_rng(0)
    one.pulled()
    usual = written({f"{n}.png": encoded(frame(rng)[0]) for n in range(20)}, tmp_path / "usual")
    found = run("cropward-robot", "detect", one.bundle, usual, "--feedback").stdout.splitlines()
    groups = [plant["group"] for line in found for plant in json.loads(line)["plants"]]
    one.pulled()
    assert (one.shown()["plants"], one.shown()["unknown_rate"]) == (len(groups), groups.count("unknown") / len(groups))
    assert not one.shown()["drift"]

    strange = {f"{n}.png": encoded(rng.integers(0, 256, (40, 40, 3), np.uint8)) for n in range(300)}
    before = len(server.get("/queues/rows?limit=1000"))
    assert run("cropward-robot", "classify", one.bundle, written(strange, tmp_path / "x"), "--feedback").returncode == 0
    spool = one.bundle.with_name("spool")
    (spool / "0-poison.json").write_text(
        '{"model": "rows", "version": 1, "guess": "", "confidence": 1, "jpeg": "eA=="}'
    )
    shutil.copytree(spool, tmp_path / "again")
    for _ in range(2):  # As when an answer is lost, and all is sent again.
        one.pulled()
        assert not list(spool.iterdir())
        assert (one.shown()["plants"], one.shown()["drift"]) == (300, True)
        assert len(server.get("/queues/rows?limit=1000")) == before + 300
        shutil.copytree(tmp_path / "again", spool, dirs_exist_ok=True)
    assert server.command("review", "rows", "--out", tmp_path / "review").returncode == 0
    assert all(path.name.startswith("model-guess-") for path in (tmp_path / "review").iterdir())


def test_the_spool_keeps_the_newest_within_its_limit_across_restarts(rows, tmp_path):
    path, rng = shutil.copy(rows, tmp_path), np.random.default_rng(0)
    kept = []
    for _ in range(2):
        ensemble = Ensemble.load(path, feedback=True, spool_mb=0.05)
        ensemble.classify(rng.integers(0, 256, (40, 40, 40, 3), np.uint8))
        kept.append(set((tmp_path / "spool").iterdir()))
        assert 20_000 < sum(file.stat().st_size for file in kept[-1]) <= 50_000
    assert not kept[0] & kept[1]
    shutil.rmtree(tmp_path / "spool")
    assert ensemble.classify([np.zeros((9, 9, 3), np.uint8)])[0].action == "keep"


@pytest.mark.parametrize(
    ("plants", "unknown", "drift"), [(2, 1, False), (300, 45, False), (300, 90, True), (10, 10, True)]
)
def test_drift_needs_a_clear_rise(plants, unknown, drift):
    tallies = [{"version": 1, "plants": 900, "unknown": 900}, {"version": 2, "plants": plants, "unknown": unknown}]
    assert Recent.of(tallies, 2).drifts_from(0.1) == drift


def test_raw_frames_become_plants_to_label(server, tmp_path):
    rng = np.random.default_rng(0)
    files = {f"day 1/{n}.jpg": encoded(frame(rng, plants=n and 1)[0], "JPEG") for n in range(6)}
    source = written({**files, "bad.jpg": b"x"}, tmp_path / "raw")
    result = json.loads(server.command("extract", source).stdout)
    assert (result["frames"], result["skipped"][0]["file"]) == (6, "bad.jpg")
    waiting = server.get("/queues/raw")
    assert {each["source"] for each in waiting} == set(files) - {"day 1/0.jpg"}
    assert {"name": "raw", "plants": result["plants"]} in server.get("/queues")
    assert server.command("review", "raw", "--out", tmp_path / "out", "--take").returncode == 0
    pictures = [decode(path) for path in (tmp_path / "out").iterdir()]
    assert len(pictures) == len(waiting)
    assert all((each[..., 1] > each[..., 0]).mean() > 0.1 for each in pictures)
    assert_refused(server.command("review", "raw", "--out", tmp_path / "out"), "No plants wait")
