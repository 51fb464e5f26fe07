"""Access, refusals and lists, on a real service."""

import hashlib
import re

import httpx
import psutil
import pytest

from tests.support import assert_refused, plants, run, until, zipped

ROLES = ["robot", "viewer", "engineer", "admin"]


def assert_problem(response, status, *words):
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    for word in words:
        assert word in response.json()["detail"]


@pytest.fixture(scope="module")
def small(server):
    return server.dataset(plants(8), "small")


def allowed(method, path):
    """The roles that may make a call, by the rules that the docs give."""
    if path.startswith(("/v1/tokens", "/v1/audit", "/v1/blobs")):
        return ROLES[3:]
    if path.endswith("/approved"):
        return ROLES
    if path == "/v1/feedback":
        return ["robot", "engineer", "admin"]
    return ROLES[1:] if method == "get" or path == "/v1/mlflow/session" else ROLES[2:]


def test_every_route_needs_a_token_of_the_right_role(server):
    spec = httpx.get(f"{server.url}/openapi.json", trust_env=False).json()
    routes = [(method, path) for path in spec["paths"] for method in spec["paths"][path] if path != "/healthz"]
    clients = {role: server.client(server.post("/tokens", name=role, role=role)["token"]) for role in ROLES}
    strangers = [server.client(token) for token in (None, "wrong")]
    assert len(routes) > 30
    for method, path in routes:
        url = server.url + re.sub(r"\{\w+\}", "1", path)
        for client in strangers:
            assert_problem(client.request(method, url), 401)
        statuses = {role: client.request(method, url, json=[]).status_code for role, client in clients.items()}
        assert [role for role in ROLES if statuses[role] != 403] == allowed(method, path), (method, path)
        assert max(statuses.values()) < 500, (method, path)


def test_a_revoked_token_stops_working_and_no_token_is_stored(server):
    made = server.post("/tokens", name="leaver", role="viewer")
    assert server.client(made["token"]).get("/info").is_success
    assert server.command("revoke", made["id"]).returncode == 0
    assert_problem(server.client(made["token"]).get("/info"), 401)
    assert not any(made["token"].encode() in path.read_bytes() for path in server.home.glob("cropward.db*"))


def test_everything_listens_on_loopback_only(server):
    server.mlflow()
    sockets = [each for process in server.processes() for each in process.net_connections()]
    listening = {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
    assert [address.ip for address in listening] == ["127.0.0.1"] * 2


def test_a_file_that_is_no_archive_is_refused_at_once(server):
    assert_problem(server.send(b"a letter", "letter"), 422, "not a zip or tar")


@pytest.mark.parametrize("name", [" ", "../x", "a\nb", "x" * 101])
def test_an_unusable_name_is_refused(server, name):
    assert_problem(server.send(zipped(plants(5)), name), 422, "name")


def test_a_failed_upload_names_its_cause_and_leaves_nothing(server):
    content = zipped(plants(5, seed=77))
    accepted = server.send(content, "mistake", ["Maize"]).json()
    job = server.finished(accepted["job"])
    assert job["state"] == "failed"
    assert "'Maize'" in job["error"]
    assert "blade-crop, broad-crop" in job["error"]
    until(lambda: server.http.get(f"/datasets/{accepted['id']}").status_code == 404)
    assert not list(server.home.rglob(hashlib.sha256(content).hexdigest()))
    assert "mistake" not in [each["name"] for each in server.get("/datasets")]


def test_a_second_upload_is_a_new_version_that_keeps_the_splits(server):
    first = server.dataset(plants(8), "growing")
    second = server.dataset({**plants(8), **plants(8, seed=4), "grass-weed/bad.png": b"x"}, "growing")
    shown = server.get(f"/datasets/{second}")
    assert (shown["version"], shown["images"], shown["skipped"][0]["file"]) == (2, 80, "grass-weed/bad.png")
    before, after = (
        {(e["name"], e["split"]) for e in server.get(f"/datasets/{each}/images")} for each in (first, second)
    )
    assert before < after


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"max_params": 100}, 422, "Raise the cap"),
        ({"budget_seconds": 2}, 422, "Raise the budget"),
        ({"budget_seconds": -1}, 422, "budget_seconds"),
        ({"objectives": ["mse"]}, 422, "'cce', 'nmw' or 'dm'"),
        ({"max_parms": 5}, 422, "max_parms"),
        ({"study": True, "objectives": ["cce"]}, 422, "the study sets objectives"),
        ({"architectures": [{"family": "conv", "side": 33, "width": 8, "depth": 0}]}, 422, "side"),
        ({"architectures": [{"family": "conv", "side": 32, "width": 48, "depth": 4}]}, 422, "max_params"),
        ({"datasets": ["nothing"]}, 404, "no dataset"),
    ],
)
def test_an_impossible_search_is_refused_at_submission(server, small, change, status, cause):
    before = server.get("/searches")
    assert_problem(
        server.http.post("/searches", json={"datasets": [small], "budget_seconds": 600, **change}), status, cause
    )
    assert server.get("/searches") == before


def test_a_body_past_the_limit_is_refused(server):
    assert_problem(server.http.post("/searches", json={"datasets": ["x" * 2**20]}), 413)


def test_lists_are_paged_by_the_link_header(server, small):
    page, names = server.http.get(f"/datasets/{small}/images", params={"limit": 15}), []
    while "next" in page.links:
        names += [each["name"] for each in page.json()]
        page = server.http.get(page.links["next"]["url"])
    assert (len(set(names)), len(page.json())) == (30, 10)


def test_a_home_or_a_port_in_use_is_refused(server, tmp_path):
    assert_refused(run("cropward", "serve", "--home", server.home, "--port", 0), "already runs")
    assert_refused(run("cropward", "serve", "--home", tmp_path, "--port", httpx.URL(server.url).port), "--port")
