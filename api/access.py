"""Who is calling, and what they may do."""

import secrets
from typing import Annotated, Any, Literal, NamedTuple, get_args

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.problems import problem
from core import settings
from store import tokens
from store.database import Store

Role = Literal["robot", "viewer", "engineer", "admin"]
"""Each may do all that those before it may."""

_MAX_JSON_BYTES = 2**20


class Caller(NamedTuple):
    name: str
    role: str

    def may(self, role: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(role)


class FrontDoor:
    """Checks the token and the size of every `/v1` request before its body is read."""

    def __init__(self, app: ASGIApp, store: Store) -> None:
        self._app, self._store = app, store

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1"):
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        caller = await run_in_threadpool(self._identify, headers.get("Authorization", ""))
        if caller is None:
            detail = "The token is missing, wrong or revoked. Send 'Authorization: Bearer TOKEN'."
            return await problem(401, detail, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        scope.setdefault("state", {})["caller"] = caller
        uploading = scope["path"] in ("/v1/datasets", "/v1/frames", "/v1/maps") and caller.may("engineer")
        limit = settings.MAX_UPLOAD_BYTES if uploading else _MAX_JSON_BYTES
        received = 0

        async def limited() -> Message:
            nonlocal received
            if max(received, int(headers.get("Content-Length", 0))) > limit:
                raise HTTPException(413, f"This token may send at most {limit:,} bytes here.")
            message = await receive()
            received += len(message.get("body", b""))
            return message

        return await self._app(scope, limited, send)

    def _identify(self, authorization: str) -> Caller | None:
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            return None
        if secrets.compare_digest(secret.encode(), self._store.settings.admin_token.encode()):
            return Caller("admin", "admin")
        with self._store.reading() as db:
            token = tokens.find(db, secret)
        return Caller(token.name, token.role) if token else None


_documented = HTTPBearer(auto_error=False)


def needs(role: Role) -> Any:
    """A dependency that gives the caller, if the caller has at least `role`."""

    async def check(request: Request, _: Annotated[object, Depends(_documented)]) -> Caller:
        caller: Caller = request.state.caller
        if not caller.may(role):
            raise HTTPException(403, f"This needs the role {role}; the token has the role {caller.role}.")
        return caller

    return Depends(check)
