"""The way to MLflow from the network: `/mlflow` for its clients, with a token, and a session for its UI.

Browsers send a cookie to every port of a host. So the session's is bound to a path that no other page knows, and the
path is of no use without the cookie.
"""

import base64
import hmac
import json
import re
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

import httpx
from cryptography.fernet import Fernet, InvalidToken
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from api.access import MAX_JSON_BYTES, Caller, Needs, Role, bearer, identify, limited, needs
from api.changes import audit_entry
from core import settings
from core.browsers import FOREIGN, is_foreign
from core.errors import NotFound

SESSION_SECONDS = 12 * 3600
_COOKIE = "cropward-mlflow"
_LOOPBACK = ("127.0.0.1", "::1")

# Tracking and the registry only. MLflow's assistant, gateway, jobs and webhooks run code or call other hosts.
_PAGES = re.compile(r"|static-files/.+")
_ARTIFACTS = re.compile(r"(ajax-)?api/2\.0/mlflow-artifacts/artifacts(/.*)?")
_TRACKING = re.compile(
    r"(ajax-)?api/2\.0/mlflow/(experiments|runs|metrics|registered-models|model-versions|logged-models)"
    r"(?!/create-promptlab)(/.+)?"
)
_READ_ONLY = re.compile(
    r"health|version|(model-versions/)?get-artifact|(ajax-)?api/(2\.0/mlflow/(artifacts/list|traces)"
    r"|3\.0/mlflow/(server-info|ui-telemetry))"
)
_QUERIES = re.compile(
    r"graphql|(ajax-)?api/(2\.0/mlflow/((experiments|runs|logged-models)/search|experiments/search-datasets"
    r"|registered-models/get-latest-versions)|3\.0/mlflow/(traces|datasets)/search)"
)
_SENT = ("accept", "content-type", "content-length", "range", "if-none-match", "if-modified-since")
_RETURNED = ("content-type", "content-length", "content-disposition", "content-range", "content-encoding", "etag")

router = APIRouter(prefix="/mlflow", tags=["mlflow"])
Viewer = Annotated[Caller, needs("viewer")]


class Opened(BaseModel):
    url: str = Field(description="The path of MLflow's UI in this browser. Add `#/runs/ID` for a run.")


@router.post("/session")
def open_mlflow_session(request: Request, response: Response, _: Viewer) -> Opened:
    """Let this browser use MLflow's UI with the caller's role, for 12 hours or until the token is revoked."""
    _upstream(request)
    secret = bearer(request.headers)
    place = _place(request, secret)
    secure = request.headers.get("Origin", request.url.scheme).startswith("https")
    sealed = _seal(request).encrypt(secret.encode()).decode()
    response.set_cookie(_COOKIE, sealed, SESSION_SECONDS, path=place, secure=secure, httponly=True, samesite="strict")
    return Opened(url=place)


@router.delete("/session", status_code=204)
def close_mlflow_session(request: Request, response: Response, _: Viewer) -> None:
    response.delete_cookie(_COOKIE, _place(request, bearer(request.headers)))


def address(request: Request) -> str | None:
    """Where this caller reaches MLflow: on the embedded service's own machine that is direct, with no token."""
    own = request.app.state.store.settings
    direct = not own.scaled and request.scope["client"][0] in (*_LOOPBACK, request.scope["server"][0])
    return own.mlflow_url and (own.mlflow_url if direct else f"{request.base_url}mlflow")


def install(app: FastAPI) -> None:
    app.state.mlflow = httpx.AsyncClient(trust_env=False, timeout=httpx.Timeout(120, connect=5))
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    for path, endpoint in (
        ("/ui/{place}/{path:path}", _from_browser),
        ("/{path:path}", _from_client),
        ("", _from_client),
    ):
        app.add_api_route(f"/mlflow{path}", endpoint, methods=methods, include_in_schema=False)


async def _from_client(request: Request) -> Response:
    return await _forward(request, await identify(request.app.state.roster, bearer(request.headers)))


async def _from_browser(request: Request, place: str, path: str) -> Response:
    if is_foreign(request.headers, start_page=(request.method, path) == ("GET", "")):
        raise HTTPException(403, FOREIGN)
    with suppress(InvalidToken):
        seal = await run_in_threadpool(_seal, request)
        secret = seal.decrypt(request.cookies.get(_COOKIE, "").encode(), SESSION_SECONDS).decode()
        if _place(request, secret) == f"/mlflow/ui/{place}/":
            return await _forward(request, await identify(request.app.state.roster, secret))
    raise HTTPException(401, "Open MLflow from the console, where you sign in.", {"WWW-Authenticate": "Bearer"})


async def _forward(request: Request, caller: Caller) -> Response:
    request.state.caller, path = caller, request.path_params.get("path", "")
    role = _role(request.method, path)
    Needs(role).check(caller)
    uploading = request.method == "PUT" and bool(_ARTIFACTS.fullmatch(path))
    request = limited(request, settings.MAX_UPLOAD_BYTES if uploading else 16 * MAX_JSON_BYTES)
    content = request.stream() if uploading else _checked(path, await request.body())
    url = httpx.URL(f"{_upstream(request)}/{quote(path)}", query=request.scope["query_string"] or None)
    headers = [(name, value) for name, value in request.headers.raw if name.decode() in _SENT]
    client: httpx.AsyncClient = request.app.state.mlflow
    try:
        answer = await client.send(httpx.Request(request.method, url, headers=headers, content=content), stream=True)
    except httpx.TransportError:
        raise HTTPException(503, "MLflow does not answer. Try again shortly.", {"Retry-After": "5"}) from None
    if role != "viewer" and answer.is_success:
        await run_in_threadpool(_audit, request, caller)
    passed = {name: answer.headers[name] for name in _RETURNED if name in answer.headers}
    if _PAGES.fullmatch(path):  # All else is sandboxed, so that an artifact never runs with the console's origin.
        passed["Content-Security-Policy"] = "frame-ancestors 'none'; object-src 'none'"
    passed["Cache-Control"] = "private, max-age=3600" if path.startswith("static-files/") else "no-store"
    return StreamingResponse(answer.aiter_raw(), answer.status_code, passed, background=BackgroundTask(answer.aclose))


def _role(method: str, path: str) -> Role:
    if not {".", ".."} & set(path.split("/")):
        changeable = _TRACKING.fullmatch(path) or _ARTIFACTS.fullmatch(path)
        readable = changeable or _PAGES.fullmatch(path) or _READ_ONLY.fullmatch(path)
        if (method == "GET" and readable) or (method in ("GET", "POST") and _QUERIES.fullmatch(path)):
            return "viewer"
        if changeable:
            return "engineer"
    raise NotFound("Only MLflow's tracking and model registry are served here.")


def _checked(path: str, body: bytes) -> bytes:
    """MLflow serves whatever folder an experiment or a model version names, even the one with the signing key."""
    if path.endswith(("experiments/create", "model-versions/create")):
        with suppress(ValueError, AttributeError, RecursionError):
            fields = json.loads(body.decode())
            places = filter(None, map(fields.get, ("artifact_location", "artifactLocation", "source")))
            if all(each.startswith(("mlflow-artifacts:/", "runs:/", "models:/")) for each in places):
                return body
        raise HTTPException(403, "Artifacts must lie in MLflow's own store: name no other location or source.")
    return body


def _audit(request: Request, caller: Caller) -> None:
    with request.app.state.store.writing() as db:
        db.add(audit_entry(request, caller, "change_mlflow", {}, {}))


def _upstream(request: Request) -> str:
    if not (url := request.app.state.store.settings.mlflow_url):
        raise NotFound("This service runs no MLflow.")
    return url


def _seal(request: Request) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(request.app.state.signing_key(), b"session", "sha256")))


def _place(request: Request, secret: str) -> str:
    place = hmac.digest(request.app.state.signing_key(), f"place {secret}".encode(), "sha256")
    return f"/mlflow/ui/{place[:16].hex()}/"
