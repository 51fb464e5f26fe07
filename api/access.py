"""Who is calling, and what they may do."""

import secrets
from typing import Annotated, Any, Literal, NamedTuple, get_args

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.roster import Roster

Role = Literal["robot", "viewer", "engineer", "admin"]
"""Each may do all that those before it may."""

MAX_JSON_BYTES = 2**20
_RANKS = {role: rank for rank, role in enumerate(get_args(Role))}


class Caller(NamedTuple):
    name: str
    role: str
    id: str | None = None
    """Of its token. The service's own admin token has none."""

    def may(self, role: Role) -> bool:
        return _RANKS[self.role] >= _RANKS[role]


class FrontDoor:
    """Checks the token of a request before it is routed."""

    def __init__(self, app: ASGIApp, roster: Roster) -> None:
        self._app, self._roster = app, roster

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith(("/v1", "/metrics")):
            scope.setdefault("state", {})["caller"] = await identify(self._roster, bearer(Headers(scope=scope)))
        await self._app(scope, receive, send)


def bearer(headers: Headers) -> str:
    scheme, _, secret = headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


async def identify(roster: Roster, secret: str) -> Caller:
    if secret and secrets.compare_digest(secret.encode(), roster.store.settings.admin_token.encode()):
        return Caller("admin", "admin")
    if secret and (holder := await roster.holder(secret)):
        return Caller(*holder)
    detail = "The token is missing, wrong or revoked. Send 'Authorization: Bearer TOKEN'."
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


_documented = HTTPBearer(auto_error=False)


class Needs:
    def __init__(self, role: Role) -> None:
        self._role = role

    def check(self, caller: Caller) -> None:
        if not caller.may(self._role):
            raise HTTPException(403, f"This needs the role {self._role}; the token has the role {caller.role}.")

    async def __call__(self, request: Request, _: Annotated[object, Depends(_documented)]) -> Caller:
        self.check(request.state.caller)
        return request.state.caller


def needs(role: Role) -> Any:
    """A dependency that gives the caller, if the caller has at least `role`."""
    return Depends(Needs(role))


def limited(request: Request, limit: int) -> Request:
    """The request, whose body is refused as soon as it is known to be over `limit` bytes."""
    received, too_large = 0, f"A request here may have at most {limit:,} bytes."

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, too_large)
        return message

    if int(request.headers.get("Content-Length", 0)) > limit:
        raise HTTPException(413, too_large)
    return Request(request.scope, receive)
