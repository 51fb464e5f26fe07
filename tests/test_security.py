"""MLflow behind the front door, other web pages in a real browser, and logs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.browsing import chromium
from tests.support import TOKEN, until
from tests.test_api import ROLES, assert_problem

REST = "api/2.0/mlflow"
REBOUND = "rebound.test"
"""The browser is told that this name is loopback, as a rebinding attack would tell it."""


@pytest.fixture(scope="module")
def tracked(server):
    """A run in an experiment of its own."""
    client = server.mlflow()
    return client.create_run(client.create_experiment("guarded"), run_name="a guarded run").info


@pytest.fixture
def browser():
    with chromium(REBOUND) as launched:
        yield launched.new_context()


@pytest.fixture
def other_site():
    """A page on another port of this machine. It notes the cookies that it is sent."""

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            site.cookies += self.headers.get_all("Cookie", [])
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as site:
        site.cookies = []
        threading.Thread(target=site.serve_forever).start()
        yield site
        site.shutdown()


def signed_in(browser, server, token=TOKEN):
    """The console's tab, and the address of MLflow's UI."""
    console = browser.new_page()
    console.goto(server.url)
    opening = """async token => {
        sessionStorage.secret = token
        const answer = await fetch('/v1/mlflow/session', {method: 'POST', headers: {Authorization: `Bearer ${token}`}})
        return (await answer.json()).url
    }"""
    return console, server.url + console.evaluate(opening, token)


def test_mlflow_is_reached_through_the_front_door_by_role(server, tracked):
    door, tag = f"{server.url}/mlflow", {"run_id": tracked.run_id, "key": "note", "value": "x"}
    clients = [server.client(None), *(server.client(server.post("/tokens", name=r, role=r)["token"]) for r in ROLES)]
    reading, writing = [401, 403, 200, 200, 200], [401, 403, 403, 200, 200]
    for method, path, body, statuses in (
        ("GET", "", None, reading),
        ("GET", f"{REST}/runs/get?run_id={tracked.run_id}", None, reading),
        ("POST", f"{REST}/runs/search", {"experiment_ids": [tracked.experiment_id]}, reading),
        ("POST", f"{REST}/runs/set-tag", tag, writing),
        ("PUT", f"{REST}-artifacts/artifacts/notes.json", {}, writing),
        ("GET", f"{REST}/webhooks", None, [401, 404, 404, 404, 404]),
        ("GET", f"{REST}/runs/%2e%2e/webhooks", None, [401, 404, 404, 404, 404]),
    ):
        assert [each.request(method, f"{door}/{path}", json=body).status_code for each in clients] == statuses, path
    assert server.get("/audit?action=change_mlflow&by=engineer")[-1]["path"] == f"POST /mlflow/{REST}/runs/set-tag"
    remote = server.http.get("/info", headers={"X-Forwarded-For": "192.0.2.1"})
    assert remote.json()["mlflow_url"] == door


def test_no_token_makes_mlflow_serve_the_home_folder(server, tracked):
    for path, field in (
        ("experiments", "artifact_location"),
        ("experiments", "artifactLocation"),
        ("model-versions", "source"),
    ):
        body = {"name": "leak", field: server.home.as_uri()}
        for sent in (body, json.dumps(body)):
            assert_problem(server.http.post(f"{server.url}/mlflow/{REST}/{path}/create", json=sent), 403, "own store")


def test_an_ordinary_client_works_through_the_front_door(server, tracked, tmp_path, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", TOKEN)
    client = mlflow.MlflowClient(f"{server.url}/mlflow")
    made = client.create_run(client.create_experiment("from afar")).info.run_id
    client.log_text(made, "é", "a folder/é.txt")
    client.download_artifacts(made, "a folder", tmp_path)
    assert (tmp_path / "a folder/é.txt").read_text() == "é"


def test_a_session_opens_the_ui_until_its_token_is_revoked_and_artifacts_stay_inert(server, tracked, browser):
    script = "<script>try { document.title = localStorage.length } catch { document.title = 'caged' }</script>"
    server.mlflow().log_text(tracked.run_id, f"<p>an artifact</p>{script}", "page.html")
    made = server.post("/tokens", name="visitor", role="viewer")
    console, ui = signed_in(browser, server, made["token"])
    with browser.expect_page() as opened:
        console.evaluate("url => open(url, '_blank', 'noopener')", f"{ui}#/runs/{tracked.run_id}")
    page = opened.value
    expect(page.get_by_text("a guarded run").first).to_be_visible(timeout=60_000)
    assert page.evaluate("[sessionStorage.secret, opener, document.cookie]") == [None, None, ""]

    page.goto(f"{ui}#/experiments/{tracked.experiment_id}/runs/{tracked.run_id}/artifacts/page.html")
    expect(page.frame_locator("iframe").get_by_text("an artifact")).to_be_visible(timeout=60_000)
    assert page.frames[-1].title() == "caged"
    direct = browser.request.get(f"{ui}get-artifact?run_id={tracked.run_id}&path=page.html")
    assert (direct.status, "sandbox" in direct.headers["content-security-policy"]) == (200, True)

    assert_problem(httpx.get(ui, trust_env=False), 401, "console")  # The address alone opens nothing.
    server.http.delete(f"/tokens/{made['id']}")
    assert browser.request.get(ui).status == 401


def test_another_page_can_neither_read_nor_change_anything(server, tracked, browser, other_site):
    own, (_, ui) = f"{server.get('/info')['mlflow_url']}/", signed_in(browser, server)
    attack = """async ([base, run]) => {
        const body = JSON.stringify({run_id: run, key: 'from ' + location.port, value: base})
        const post = {method: 'POST', body, credentials: 'include'}
        const tries = [
            fetch(`${base}api/2.0/mlflow/runs/get?run_id=${run}`, {credentials: 'include'}),
            fetch(`${base}api/2.0/mlflow/runs/set-tag`, {...post, headers: {'Content-Type': 'application/json'}}),
            fetch(`${base}api/2.0/mlflow/runs/set-tag`, {...post, mode: 'no-cors'}),
        ]
        return (await Promise.allSettled(tries)).some(each => each.value?.ok)
    }"""
    page = browser.new_page()
    for path in ("/", "/mlflow/", "/mlflow/ui/x/"):
        page.goto(f"http://127.0.0.1:{other_site.server_port}{path}")
    assert other_site.cookies == []
    assert not any(page.evaluate(attack, [base, tracked.run_id]) for base in (own, ui))
    for base in (own, ui):
        rebound = base.replace("127.0.0.1", REBOUND)
        assert page.goto(rebound).status in (401, 403)
        assert browser.pages[-1].goto(f"{rebound}{REST}/runs/get?run_id={tracked.run_id}").status in (401, 403)
    assert not [key for key in server.mlflow().get_run(tracked.run_id).data.tags if key.startswith("from ")]
    page.goto(own)
    assert page.evaluate(attack, [own, tracked.run_id])  # The same calls work from MLflow's own page.


def test_logs_are_json_and_hold_no_token(server):
    token = server.post("/tokens", name="careless", role="engineer")["token"]
    answer = server.client(token).post(f"/jobs/{token}-{TOKEN}/cancel")
    log = server.home / "logs/api.log"
    until(lambda: answer.headers["X-Request-ID"] in log.read_text())
    lines = [json.loads(line) for line in log.read_text().splitlines() if "XNNPACK" not in line]
    (line,) = [each for each in lines if each.get("request_id") == answer.headers["X-Request-ID"]]
    assert (line["message"], line["by"], line["status"]) == ("POST /v1/jobs/[hidden]-[hidden]/cancel", "careless", 404)
    assert not [path for path in log.parent.iterdir() if token in path.read_text() or TOKEN in path.read_text()]
