"""Backup, restore, doctor, deletion, collection and repeated requests, on both set-ups."""

import json
import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from api.app import create_app
from cli import operation
from core.settings import Settings
from cropward_robot.errors import CropwardError
from store import datasets, jobs, references, releases
from store.tables import Job
from tests.releases import serving, unpacked
from tests.support import TOKEN, assert_refused, plants, run, until, zipped
from tests.test_api import assert_problem
from tests.test_releases import assert_holds


def command(name, *arguments, **environment):
    """In this process, which saves the seconds that a start takes."""
    return CliRunner().invoke(
        getattr(operation, name), list(map(str, arguments)), env=environment, catch_exceptions=False
    )


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """An earlier release's home, with a backup that was made before any upgrade."""
    made = unpacked(tmp_path_factory.mktemp("old"))
    made.backup = made.folder / "backup"
    command("backup", made.backup, "--home", made.home)
    return made


@pytest.fixture(params=["embedded", "scaled"])
def restored(request, old, tmp_path, monkeypatch):
    """That backup on each set-up, with the API and no worker."""
    setup = request.getfixturevalue("servers").new_setup() if request.param == "scaled" else {}
    for name, value in {**setup, "CROPWARD_ADMIN_TOKEN": TOKEN, "CROPWARD_HOME": str(tmp_path / "home")}.items():
        monkeypatch.setenv(name, value)
    command("restore", old.backup)
    app = create_app(Settings.from_environment())
    with (
        closing(app.state.store),
        TestClient(app, "http://api/v1", headers={"Authorization": f"Bearer {TOKEN}"}) as http,
    ):
        ids = {(each["name"], each["version"]): each["id"] for each in http.get("/datasets").json()}
        yield SimpleNamespace(http=http, store=app.state.store, datasets=ids, setup=setup)


def collect(restored, **options):
    return restored.http.post("/blobs/collect", json={"grace_seconds": 0, **options}).json()


def findings():
    with suppress(CropwardError):
        command("doctor")
        return "whole"
    return "faulty"


def test_a_backup_goes_from_either_set_up_to_the_other_whole(old, restored, tmp_path):
    for path, answer in old.answers.items():
        if not (restored.setup and path.endswith(("/versions", "/searches"))):  # There, MLflow's ids are yet to come.
            assert_holds(restored.http.get(path).json(), answer, path)
    with pytest.raises(CropwardError, match="never replaces"):
        command("restore", old.backup)
    assert "of which 0 were" not in command("backup", tmp_path / "again").output
    assert "of which 0 were" in command("backup", tmp_path / "again").output
    embedded = dict.fromkeys(restored.setup)
    command("restore", tmp_path / "again", "--home", tmp_path / "back", **embedded)
    said = command("doctor", "--home", tmp_path / "back", **embedded).output
    assert (old.robot / "trusted.key").read_text().strip() in said
    assert "4 bundles carry this service's signature" in said
    with closing(sqlite3.connect(tmp_path / "back/cropward.db")) as db:
        assert db.execute("SELECT count(beneath_id), count(robots) FROM approvals").fetchone() == (1, 0)


def test_deleting_and_collecting_spare_all_that_an_approved_version_needs(restored):
    http = restored.http
    with restored.store.reading() as db:
        spare = releases.version(db, "field", 3).bundle
    for number in (1, 2):  # A rollback would return to 1.
        assert_problem(http.delete(f"/models/field/versions/{number}"), 409, "has been approved")
    assert_problem(http.delete(f"/datasets/{restored.datasets['field', 2]}"), 409, "'field' version 1")
    assert collect(restored)["blobs"] == 0
    for path in ("/models/field/versions/3", f"/datasets/{restored.datasets['field', 1]}"):
        assert [http.delete(path).status_code, http.get(path).status_code] == [204, 404]
    assert collect(restored, grace_seconds=3600)["blobs"] == 0
    planned = collect(restored, dry_run=True)
    assert restored.store.blobs.exists(spare)
    assert collect(restored) == planned
    assert planned["blobs"] >= 3
    assert not restored.store.blobs.exists(spare)
    # The second version of the dataset keeps its first images in the first version's pack.
    assert findings() == "whole"
    assert http.get("/models/field/versions/1/comparison").is_success
    with restored.store.reading() as db:
        assert releases.next_number(db, "field") == 4


def test_a_dataset_in_use_stays_and_its_number_is_never_given_again(restored):
    http, store = restored.http, restored.store

    def added():
        with store.writing() as db:
            made = datasets.add(db, "field", db.merge(Job(kind="dataset", request={}, state="succeeded")))
            earlier = datasets.manifests(db, "field")
            return datasets.complete(db, made.id, len(earlier), earlier[0], datasets.latest(db, "field").summary)

    third = added()
    job = http.post("/searches", json={"datasets": [third.id], "budget_seconds": 600}).json()["job"]
    assert_problem(http.delete(f"/datasets/{third.id}"), 409, job)
    http.post(f"/jobs/{job}/cancel")
    assert http.delete(f"/datasets/{third.id}").status_code == 204
    assert (third.version, added().version) == (3, 4)


def test_an_approved_bundle_outlives_its_upload_as_a_dataset(restored):
    bundle = restored.http.get("/models/field/approved").content
    accepted = restored.http.post("/datasets", files={"file": bundle}, data={"name": "oops"}).raise_for_status().json()
    restored.http.post(f"/jobs/{accepted['job']}/cancel")
    with restored.store.writing() as db:
        datasets.discard_failed(db, restored.store.blobs)
    assert restored.http.get(f"/datasets/{accepted['id']}").status_code == 404
    assert restored.http.get("/models/field/approved").content == bundle


def test_collection_follows_json_blobs_and_waits_for_running_jobs(store):
    time.sleep(0.01)
    inner, stray = store.blobs.put(b"a tile"), store.blobs.put(b"of a job under way")
    index = store.blobs.put(json.dumps({"tiles": [{"file": inner}]}).encode())
    with store.writing() as db:
        job = jobs.create(db, "map", {"anything": {"nested": [index]}})
        job.state, job.started_at = "running", time.time() - 60
    assert references.collect(store, grace=0) == (0, 0, 1)
    with store.writing() as db:
        db.get(Job, job.id).state = "succeeded"
    assert references.collect(store, grace=0).blobs == 1
    assert [store.blobs.exists(each) for each in (index, inner, stray)] == [True, True, False]


@pytest.mark.parametrize("harm", ["flipped pack", "lost bundle", "lost manifest", "another key", "torn database"])
def test_doctor_and_backup_name_the_damage(old, tmp_path, harm):
    home = shutil.copytree(old.backup, tmp_path / "home")
    with closing(sqlite3.connect(home / "cropward.db")) as db:
        bundle, manifest = db.execute("SELECT bundle, manifest FROM versions WHERE model = 'rows'").fetchone()
    (path,) = home.rglob(bundle if "bundle" in harm else manifest)
    if harm == "flipped pack":
        content = json.loads(path.read_text())
        (path,) = home.rglob(content["entries"][0][content["columns"].index("pack")])
        path.write_bytes(path.read_bytes()[::-1])
    elif harm == "another key":
        operation._migrate(Settings(home), "head")
        (home / "signing-key").write_text("ab" * 32)
    elif harm == "torn database":
        os.truncate(home / "cropward.db", 20_000)
    else:
        path.unlink()
    checked = run("cropward", "doctor", "--home", home)
    assert_refused(checked, {"another key": "versions", "torn database": "database"}.get(harm, "blobs"))
    if harm == "torn database":
        with pytest.raises(CropwardError, match="database is damaged"):
            command("restore", home, "--home", tmp_path / "new")
    elif harm != "another key":
        assert path.name in checked.stdout
        with pytest.raises(CropwardError, match=path.name):
            command("backup", tmp_path / "copy", "--home", home)


def test_nothing_is_collected_while_a_manifest_is_unreadable(restored):
    with restored.store.reading() as db:
        restored.store.blobs.delete(releases.version(db, "rows", 1).manifest)
    assert_problem(restored.http.post("/blobs/collect", json={"grace_seconds": 0}), 409, "doctor")


def test_a_backup_never_writes_over_other_files(old, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(CropwardError, match="holds other files"):
        command("backup", tmp_path, "--home", old.home)
    with pytest.raises(CropwardError, match="not a finished backup"):
        command("restore", tmp_path, "--home", tmp_path / "new")
    other = shutil.copytree(old.backup, tmp_path / "other")
    (other / "signing-key").write_text("ab" * 32)
    with pytest.raises(CropwardError, match="another service"):
        command("backup", other, "--home", old.home)


def test_a_repeated_post_makes_nothing_twice_even_at_the_same_moment(restored):
    http, field = restored.http, restored.datasets["field", 2]
    upload = {"files": {"file": ("a.zip", zipped(plants(4)))}, "data": {"name": "new", "crops": "broad-crop"}}
    calls = {
        "/datasets": upload,
        "/searches": {"json": {"datasets": [field], "budget_seconds": 600}},
        "/models/field/rollback": {},
        "/tokens": {"json": {"name": "twin", "role": "robot"}},
    }
    before = len(http.get("/jobs").json())
    with ThreadPoolExecutor(6) as pool:
        for path, body in calls.items():
            sent = [pool.submit(http.post, path, headers={"Idempotency-Key": path}, **body) for _ in range(6)]
            answers = [each.result().raise_for_status() for each in sent]
            assert len({(each.status_code, each.text) for each in answers}) == 1
            assert sum("Idempotent-Replayed" in each.headers for each in answers) == 5
    assert len(http.get("/jobs").json()) == before + 2
    trail = http.get("/audit").json()
    assert [each["action"] for each in trail] == ["issue_token", "roll_back", "start_search", "upload_dataset"]
    assert (trail[0]["by"], trail[0]["request"]) == ("admin", calls["/tokens"]["json"])
    assert answers[0].json()["token"] not in json.dumps(trail)

    changed = {**upload, "files": {"file": ("a.zip", zipped(plants(5)))}}
    assert_problem(http.post("/datasets", headers={"Idempotency-Key": "/datasets"}, **changed), 422, "another request")
    # A refusal uses up no key, and another token's keys are its own.
    assert_problem(http.post("/models/field/rollback", headers={"Idempotency-Key": "k"}), 409)
    admin = http.post("/tokens", headers={"Idempotency-Key": "k"}, json={"name": "b", "role": "admin"}).json()["token"]
    headers = {"Idempotency-Key": "/tokens", "Authorization": f"Bearer {admin}"}
    assert http.post("/tokens", headers=headers, **calls["/tokens"]).json()["id"] != answers[0].json()["id"]


def test_metrics_tell_the_state_and_count_requests_by_route(old, restored):
    robot = {"Authorization": f"Bearer {old.robot_token}"}
    tag = restored.http.get("/models/rows/approved", headers=robot).headers["ETag"]
    assert restored.http.get("/models/rows/approved", headers={**robot, "If-None-Match": tag}).status_code == 304
    families = text_string_to_metric_families(restored.http.get("http://api/metrics").text)
    values = {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}
    assert values["cropward_approved_version", "field"] == 2
    assert values["cropward_jobs", "dataset", "failed"] == 1
    assert values["cropward_robots", "1", "rows"] == 1
    assert values["cropward_requests_total", "/v1/models/{name}/approved", "304", "GET"] == 1


def test_a_running_service_is_backed_up_killed_and_restored(tmp_path):
    old, keyed = unpacked(tmp_path), {"headers": {"Idempotency-Key": "once"}, "json": {"name": "n", "role": "robot"}}
    with serving(old.home) as server, ThreadPoolExecutor() as pool:

        def kill_api():
            (api,) = server.processes("cli.parts", "api")
            api.kill()

        def repeated():
            with suppress(httpx.TransportError):
                return server.http.post("/tokens", **keyed).raise_for_status().json()

        # The first try dies while it waits for the lock, and the second just after its commit.
        with closing(sqlite3.connect(old.home / "cropward.db", isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            first = pool.submit(repeated)
            time.sleep(0.5)
            kill_api()
            assert first.result() is None
        made = until(repeated)
        kill_api()
        assert until(repeated) == made
        assert [each["name"] for each in server.get("/tokens")].count("n") == 1
        assert not any(made["token"].encode() in path.read_bytes() for path in old.home.glob("cropward.db*"))

        client = server.mlflow()
        assert server.command("delete-version", "field", 3).returncode == 0
        until(lambda: len(client.search_model_versions("name = 'field'")) == 2)
        assert_refused(server.command("delete-dataset", "field"), "versions 1, 2")
        assert server.command("delete-dataset", "field", "--version", 1).returncode == 0
        assert json.loads(server.command("gc", "--grace", "0s").stdout)["blobs"] >= 3
        (entry,) = json.loads(server.command("audit", "--action", "delete_version").stdout)
        assert entry["path"] == "DELETE /v1/models/field/versions/3"
        server.post("/models/field/rollback")
        assert run("cropward", "backup", tmp_path / "backup", "--home", old.home).returncode == 0

    shutil.rmtree(old.home)
    shutil.rmtree(tmp_path / "backup/mlflow")  # As in a backup of servers: MLflow is then filled anew.
    assert run("cropward", "restore", tmp_path / "backup", "--home", tmp_path / "new").returncode == 0
    with serving(tmp_path / "new") as server:
        pulled = run("cropward-robot", "pull", server.url, "field", "--dir", old.robot, CROPWARD_TOKEN=old.robot_token)
        assert pulled.returncode == 0, pulled.stderr
        assert server.get("/robots")[-1]["version"] == 1
        client = server.mlflow()
        until(lambda: any(each.aliases for each in client.search_registered_models("name = 'field'")))
        approved = client.get_model_version_by_alias("field", "approved")
        assert approved.run_id == server.get("/models/field/versions/1")["mlflow_run_id"]
