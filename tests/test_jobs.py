"""Jobs under cancellation, crashes and restarts, with real processes."""

import signal

import pytest

from tests.support import Server, is_gone, plants, until


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("jobs"))
    server.small = server.dataset(plants(12), "small")
    yield server
    if server.process.poll() is None:
        server.stop()


def start(server, budget, **more):
    return server.post("/searches", datasets=[server.small], budget_seconds=budget, max_params=9000, members=1, **more)[
        "job"
    ]


def child_of(server, job, attempt=1):
    return until(lambda: server.processes("worker.child", job, str(attempt)))[0]


def test_cancelling_ends_the_child_and_an_upload_does_not_wait(own):
    running, queued = start(own, 600), start(own, 600)
    child = child_of(own, running)
    job = until(lambda: (found := own.get(f"/jobs/{running}"))["progress"] > 0.011 and found)
    assert 0 < job["seconds_left"] < 600
    own.dataset(plants(6), "meanwhile")
    assert not any("tensorflow" in each.path for p in own.processes("cli.parts") for each in p.memory_maps())

    assert own.post(f"/jobs/{queued}/cancel")["state"] == "cancelled"
    assert own.command("cancel", running).returncode == 0
    assert own.finished(running)["state"] == "cancelled"
    assert is_gone(child)
    assert own.get("/models") == []


def test_a_child_that_always_crashes_fails_that_job_alone(own):
    job = start(own, 600)
    for attempt in (1, 2, 3):
        child_of(own, job, attempt).kill()
    assert "SIGKILL" in own.finished(job)["error"]
    own.dataset(plants(6), "afterwards")


def test_after_a_kill_of_everything_the_job_ends_once_and_mlflow_catches_up(own):
    job = start(own, 20, max_latency_ms=5)
    child_of(own, job)
    family = own.stop(signal.SIGKILL)
    until(lambda: all(map(is_gone, family)))

    own.start()
    (mlflow,) = own.processes("cli.parts", "mlflow")
    for each in until(lambda: mlflow.children(recursive=True)):
        each.suspend()
    ended = own.finished(job)
    assert (ended["state"], ended["attempt"]) == ("succeeded", 2)
    (version,) = own.get("/models/small/versions")
    assert (version["mlflow_run_id"], len(version["members"])) == (None, 1)

    mlflow.kill()
    until(lambda: own.get("/models/small/versions/1")["mlflow_run_id"])
    assert len(own.mlflow().search_model_versions("name = 'small'")) == 1


def test_ctrl_c_leaves_no_process(own):
    child_of(own, start(own, 600))
    family = own.stop()
    assert len(family) >= 6
    assert own.process.returncode == 0
    until(lambda: all(map(is_gone, family)), seconds=10)
