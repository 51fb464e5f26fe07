"""Jobs under faults, with real processes. What takes `service` runs on the embedded set-up and on servers."""

import os
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import httpx
import pytest

from cropward_robot.bundle import Bundle
from store import broker, searches
from store.database import Store, get
from store.tables import Checkpoint, Helper, Job, Part, Search, Trial, Worker
from tests.cluster import Cluster
from tests.support import TOKEN, Server, answers, assert_refused, is_gone, plants, run, until, zipped

LEASE = 4
CANDIDATES = [{"family": "conv", "side": 32, "width": 8, "depth": 0, "zoom": zoom} for zoom in (0.1, 0.25, 0.4)]
CANDIDATES += [{**each, "depth": 1} for each in CANDIDATES]

on_servers = pytest.mark.parametrize("service", ["scaled"], indirect=True)


@pytest.fixture(scope="module")
def started():
    """Each set-up is started once, in whatever order the tests come."""
    services = {}
    yield services
    for each in services.values():
        each.stop()


@pytest.fixture(params=["embedded", "scaled"])
def service(request, started, tmp_path_factory):
    if request.param not in started:
        folder, lease = tmp_path_factory.mktemp(request.param), {"CROPWARD_LEASE_SECONDS": str(LEASE)}
        scaled = request.param == "scaled"
        made = Cluster(folder, request.getfixturevalue("servers"), 2, **lease) if scaled else Server(folder, **lease)
        started[request.param], made.survived = made, None
        made.small = made.dataset(plants(20), "small")
    started[request.param].revive()
    return started[request.param]


def rows(service, table):
    with closing(Store(service.settings)) as store, store.reading() as db:
        return db.query(table).all()


def search(service, budget, **more):
    spec = {"datasets": [service.small], "budget_seconds": budget, "max_params": 40_000, "members": 1, **more}
    return SimpleNamespace(**service.post("/searches", **spec))


def upload(service, name):
    return service.send(zipped(plants(6)), name).raise_for_status().json()["job"]


def child_of(service, job, attempt=1):
    """The job's own process, and not a helper's, which has one more argument."""

    def own():
        found = service.processes("worker.child", job, str(attempt))
        return [each for each in found if each.cmdline()[-3] == job]

    return until(own)[0]


def frozen_upload(service, name):
    """A job that stays running, and its process."""
    job = upload(service, name)
    child = child_of(service, job)
    child.suspend()
    return job, child


def assert_made_once(service, job, name, attempts):
    ended = service.finished(job)
    assert (ended["state"], ended["attempt"]) == ("succeeded", attempts), ended
    assert [each["version"] for each in service.get("/datasets") if each["name"] == name] == [1]


def kill(*processes):
    for process in processes:
        process.kill()
    until(lambda: all(map(is_gone, processes)))


def test_cancelling_ends_every_child_and_an_upload_does_not_wait(service):
    running = search(service, 600, models={service.small: "cancelled"}).job
    child_of(service, running)
    job = until(lambda: (found := service.get(f"/jobs/{running}"))["progress"] > 0 and found)
    assert 0 < job["seconds_left"] < 600
    service.dataset(plants(6), "meanwhile")
    children = service.processes("worker.child", running)
    others = [each for each in service.family() if each not in children]
    assert not any("tensorflow" in each.path for process in others for each in process.memory_maps())

    if service.settings.scaled:  # The helper makes way, and then both workers are busy.
        until(lambda: rows(service, Helper))
        second = search(service, 600).job
        child_of(service, second)
    assert service.post(f"/jobs/{search(service, 600).job}/cancel")["state"] == "cancelled"
    assert service.command("cancel", running).returncode == 0
    if service.settings.scaled:
        service.post(f"/jobs/{second}/cancel")
    assert service.finished(running)["state"] == "cancelled"
    assert all(map(is_gone, children))
    assert "cancelled" not in [each["name"] for each in service.get("/models")]


def test_a_child_that_always_crashes_fails_that_job_alone(service):
    job = search(service, 600).job
    for attempt in (1, 2, 3):
        child_of(service, job, attempt).kill()
    assert "SIGKILL" in service.finished(job)["error"]
    assert_made_once(service, upload(service, "afterwards"), "afterwards", 1)


def test_a_killed_workers_job_is_done_once_though_the_api_is_killed_too(service):
    job, child = frozen_upload(service, "worker killed")
    kill(child.parent(), child, *service.processes("api"))
    service.revive()
    until(lambda: answers(f"{service.url}/healthz"))
    assert_made_once(service, job, "worker killed", 2)


def test_a_message_that_comes_twice_runs_its_job_once(service):
    job, child = frozen_upload(service, "twice")
    with broker.celery_app(service.settings) as app:
        for queue in (broker.QUICK, broker.SEARCHES):  # One waits for the job's end, and one finds an idle worker.
            app.send_task(broker.TASK, [job], queue=queue)
    time.sleep(1)
    child.resume()
    assert_made_once(service, upload(service, "after twice"), "after twice", 1)
    assert_made_once(service, job, "twice", 1)


def test_an_upload_that_is_cut_leaves_nothing(service):
    before, url = service.get("/jobs"), httpx.URL(service.url)
    request = service.http.build_request("POST", "/datasets", files={"file": os.urandom(2**23)}, data={"name": "cut"})
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    (api,) = service.processes("api")

    def spooling():
        return [link for link in os.scandir(f"/proc/{api.pid}/fd") if "(deleted)" in os.path.realpath(link)]

    with socket.create_connection((url.host, url.port)) as connection:
        connection.sendall(f"POST /v1/datasets HTTP/1.1\r\n{head}\r\n".encode() + request.read()[: 2**22])
        until(spooling)
    until(lambda: not spooling())
    assert [each["id"] for each in service.get("/jobs")] == [each["id"] for each in before]
    assert_made_once(service, upload(service, "cut"), "cut", 1)


@on_servers
def test_a_worker_that_is_told_to_stop_hands_its_job_back(service):
    job, child = frozen_upload(service, "handed back")
    worker = child.parent()
    worker.terminate()
    until(lambda: is_gone(worker) and is_gone(child))
    assert [(each.state, each.setbacks) for each in rows(service, Job) if each.id == job] == [("queued", 0)]
    service.revive()
    assert_made_once(service, job, "handed back", 2)


@on_servers
def test_redis_may_be_away_and_come_back_empty(service, servers):
    running, child = frozen_upload(service, "before redis")
    queued = upload(service, "lost message")
    servers.redis.stop()
    try:
        unannounced = upload(service, "no redis")
    finally:
        servers.redis.start()
    child.resume()
    for job, name in ((running, "before redis"), (queued, "lost message"), (unannounced, "no redis")):
        assert_made_once(service, job, name, 1)


@on_servers
def test_a_job_outwaits_postgresql(service, servers):
    job, child = frozen_upload(service, "no postgresql")
    servers.postgres.stop()
    try:
        child.resume()
        assert service.http.get("/jobs").status_code == 503
        assert answers(f"{service.url}/healthz")
        time.sleep(LEASE + 1)
    finally:
        servers.postgres.start()
    assert_made_once(service, job, "no postgresql", 1)


@on_servers
def test_a_job_outwaits_the_bucket(service, servers):
    job, child = frozen_upload(service, "no bucket")
    servers.s3.stop()
    try:
        child.resume()
        assert service.send(zipped(plants(6)), "refused").status_code == 503
        until(lambda: "the bucket cannot be reached" in (service.home / "quick.log").read_text())
    finally:
        servers.s3.start()
    assert_made_once(service, job, "no bucket", 1)


def test_a_full_disk_fails_a_job_with_the_reason_and_harms_nothing(tmp_path):
    mount = f'mount -t tmpfs -o size=64m disk {tmp_path} && exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*launcher, "true"]).returncode:
        pytest.skip("a small disk cannot be mounted here")
    server = Server(tmp_path, launcher, CROPWARD_LEASE_SECONDS=str(LEASE))
    try:
        job, child = frozen_upload(server, "no room")
        ballast = server.files / "ballast"
        with suppress(OSError):
            ballast.write_bytes(bytes(2**26))
        assert shutil.disk_usage(server.files).free == 0
        for content in (zipped(plants(6, seed=1)), os.urandom(2**22)):
            assert server.send(content, "refused").status_code == 507
        child.resume()
        until(lambda: is_gone(child))
        ballast.unlink()
        assert "disk is full" in server.finished(job)["error"]
        assert_made_once(server, upload(server, "no room"), "no room", 1)
        assert len(server.get("/jobs")) == 2
    finally:
        server.stop()


@pytest.fixture
def survived(service):
    """A search whose whole service was killed after some trials, and which ended with MLflow frozen.

    On servers, its helper was then killed too, in the middle of a member.
    """
    if service.survived:
        return service.survived
    spec = {"candidates": CANDIDATES, "trial_epochs": 4, "objectives": ["cce", "dm"], "min_weed_removal": 0}
    made = search(service, 36, **spec)
    trials = f"/searches/{made.id}/trials"
    until(lambda: len(service.get(trials)) >= 2)
    child_of(service, made.job).suspend()
    made.before = service.get(trials)
    family = [child_of(service, made.job), *service.stop(signal.SIGKILL)]
    family[0].kill()
    until(lambda: all(map(is_gone, family)))

    service.start()
    (mlflow,) = service.processes("mlflow")
    mlflow.suspend()
    if service.settings.scaled:
        until(lambda: any(part.progress for part in rows(service, Part)))
        (helper,) = set(service.processes("worker.child", made.job)) - {child_of(service, made.job, 2)}
        made.curves = next(part.progress["0"]["curves"] for part in rows(service, Part))
        kill(helper.parent(), helper)
    made.ended, made.after = service.finished(made.job), service.get(trials)
    made.unmirrored = service.get("/models/small/versions")
    kill(mlflow)
    service.revive()
    service.survived = made
    return made


def test_a_search_goes_on_from_its_finished_trials(service, survived):
    assert (survived.ended["state"], survived.ended["attempt"]) == ("succeeded", 2), survived.ended
    assert len(survived.after) == len(CANDIDATES)
    trials = [each for each in rows(service, Trial) if each.search_id == survived.id]
    earlier = [each["candidate"] for each in survived.before]
    # Workers get new names when they start, so none of these was tried again.
    assert not {each.worker for each in trials if each.candidate in earlier} & {w.id for w in rows(service, Worker)}
    assert all(each in survived.after for each in survived.before if _rung_of(survived.after, each) == 0)
    until(lambda: not rows(service, Checkpoint))


def _rung_of(trials, trial):
    return next(each["rung"] for each in trials if each["candidate"] == trial["candidate"])


def test_no_version_is_doubled_or_half_written_and_mlflow_catches_up(service, survived):
    assert [(each["version"], each["mlflow_run_id"]) for each in survived.unmirrored] == [(1, None), (2, None)]
    key = service.get("/info")["public_key"]
    for number in (1, 2):
        bundle = Bundle.parse(service.http.get(f"/models/small/versions/{number}/bundle").content)
        assert (bundle.about["version"], bundle.signer) == (number, key)
    until(lambda: all(each["mlflow_version"] for each in service.get("/models/small/versions")))
    client, parent = service.mlflow(), service.get(f"/searches/{survived.id}")["mlflow_run_id"]
    assert len(client.search_model_versions("name = 'small'")) == 2
    children = client.search_runs([client.get_run(parent).info.experiment_id], f"tags.`mlflow.parentRunId`='{parent}'")
    kinds = sorted(each.data.tags["kind"] for each in children)
    assert kinds == ["ensemble"] * 2 + ["member"] * 2 + ["trial"] * len(CANDIDATES)


@on_servers
def test_trials_and_members_are_spread_and_a_lost_member_goes_on_from_its_checkpoint(service, survived):
    assert len({each.worker for each in rows(service, Trial) if each.search_id == survived.id}) > 2
    with closing(Store(service.settings)) as store, store.reading() as db:
        members = searches.curves(db, get(db, Search, survived.id))
    assert [len(each["curves"]["val_loss"]) for each in members] == [8, 8]
    assert survived.curves["val_loss"][0] in [each["curves"]["val_loss"][0] for each in members]


def test_two_approvals_at_once_leave_one_winner(service, survived):
    def approve(number):
        return service.post(f"/models/small/versions/{number}/approve", accept_ckr_bound=1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(approve, (1, 2)))
    history = service.get("/models/small/approvals")
    assert sorted(each["version"] for each in history) == [1, 2]
    winner = history[0]["version"]
    assert service.http.get("/models/small/approved").headers["Cropward-Version"] == str(winner)
    mirrored = until(lambda: service.get(f"/models/small/versions/{winner}")["mlflow_version"])
    until(lambda: service.mlflow().get_registered_model("small").aliases.get("approved") == mirrored)


def test_stopping_leaves_no_process(service):
    job = search(service, 600).job
    child_of(service, job)
    family = service.stop()
    assert len(family) >= 6
    until(lambda: all(map(is_gone, family)), seconds=10)
    service.start()
    service.post(f"/jobs/{job}/cancel")
    assert service.finished(job)["state"] == "cancelled"


def test_a_part_that_cannot_work_says_why(servers, tmp_path):
    setup = servers.new_setup()
    assert_refused(run("cropward", "run", "worker", "--home", tmp_path), "CROPWARD_DATABASE_URL", "cropward serve")
    assert_refused(run("cropward", "serve", "--home", tmp_path, **setup), "cropward run")
    assert_refused(run("cropward", "run", "api", "--home", tmp_path, **setup), "CROPWARD_ADMIN_TOKEN")
    wrong = {**setup, "AWS_SECRET_ACCESS_KEY": TOKEN}
    assert_refused(run("cropward", "run", "keeper", "--home", tmp_path, **wrong), "AWS_", "403")
