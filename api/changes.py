"""A route that changes something runs in one transaction, with its audit entry and its `Idempotency-Key`.

So whenever the API is killed, the work, the record of it and the answer for a repeat are all there, or none is.
"""

import hashlib
import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from pydantic_core import to_json
from starlette.datastructures import UploadFile

from api.access import Caller, bearer
from cropward_robot.errors import CropwardError
from store.database import Session, Store
from store.joined import joined
from store.receipts import Answer, Slot
from store.tables import AuditEntry

_LONGEST_KEY, _LONGEST_RECORDED = 255, 2000

KEY_PARAMETER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key and token gets the first answer, and makes nothing twice.",
    "schema": {"type": "string", "maxLength": _LONGEST_KEY},
}

current_request: ContextVar[Request] = ContextVar("current_request")


class _Repeated(Exception):
    def __init__(self, answer: Answer) -> None:
        self.answer = answer


def atomic(endpoint: Callable[..., Any], audited: bool) -> Callable[..., Any]:
    @wraps(endpoint)
    def run(**arguments: Any) -> Any:
        request = current_request.get()
        route, state = request.scope["route"], request.app.state
        fields = (*route.dependant.body_params, *route.dependant.query_params)
        given = {field.name: arguments[field.name] for field in fields}
        slot = _slot(request)
        asked = _fingerprint(request, given) if slot else ""
        recorded = _abridged(given) if audited else {}

        def refuse_repeat(db: Session) -> None:
            if slot and (answer := slot.find(db)):
                raise _Repeated(answer)

        try:
            with state.store.reading() as db:
                refuse_repeat(db)
            # A repeat that overtook that look waits for the lock, and finds the answer then.
            with joined(state.store, refuse_repeat, state.roster.forget if audited else lambda: None) as store:
                result = endpoint(**{key: store if isinstance(it, Store) else it for key, it in arguments.items()})
                if store.db is not None:
                    answer = _answer(asked, route, result)
                    if audited:
                        store.db.add(audit_entry(request, request.state.caller, route.name, recorded, _made(answer)))
                    if slot:
                        slot.keep(store.db, answer)
            return result
        except _Repeated as repeat:
            return _replayed(repeat.answer, asked)

    return run


def audit_entry(
    request: Request, caller: Caller, action: str, asked: dict[str, Any], made: dict[str, Any]
) -> AuditEntry:
    who = {"by": caller.name, "role": caller.role, "token_id": caller.id}
    where = {"address": request.client and request.client.host, "path": f"{request.method} {request.scope['path']}"}
    return AuditEntry(**who, **where, action=action, request=asked, result=made)


def _slot(request: Request) -> Slot | None:
    key = request.headers.get("Idempotency-Key")
    if key and len(key) > _LONGEST_KEY:
        raise CropwardError(f"An Idempotency-Key has at most {_LONGEST_KEY} characters. A UUID makes a good one.")
    return Slot(bearer(request.headers), key) if key else None


def _fingerprint(request: Request, given: dict[str, Any]) -> str:
    """Of the parsed values, since a client picks a new boundary each time that it sends a form."""

    def described(value: Any) -> Any:
        if not isinstance(value, UploadFile):
            return value.model_dump()
        checksum = hashlib.file_digest(value.file, "sha256")  # type: ignore[call-overload]
        value.file.seek(0)
        return checksum.hexdigest()

    asked = json.dumps([request.method, request.scope["path"], given], sort_keys=True, default=described)
    return hashlib.sha256(asked.encode()).hexdigest()


def _abridged(given: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, UploadFile):
            return {"name": (value.filename or "")[:200], "bytes": value.size}
        return value.model_dump(exclude_unset=True)

    def short(value: Any) -> Any:
        text = json.dumps(value)
        return value if len(text) <= _LONGEST_RECORDED else text[:_LONGEST_RECORDED] + "…"

    values = json.loads(json.dumps(given, default=plain), parse_constant=str)
    flat = next(iter(values.values())) if [type(each) for each in values.values()] == [dict] else values
    return {key: short(value) for key, value in flat.items() if value is not None}


def _answer(asked: str, route: APIRoute, result: Any) -> Answer:
    if isinstance(result, Response):
        return Answer(asked, result.status_code, bytes(result.body).decode())
    if route.response_model:
        result = _adapter(route.response_model).validate_python(result, from_attributes=True)
    status = route.status_code or 200
    return Answer(asked, status, "" if status == 204 else to_json(result, inf_nan_mode="null").decode())


@cache
def _adapter(model: Any) -> TypeAdapter[Any]:
    return TypeAdapter(model)


def _made(answer: Answer) -> dict[str, Any]:
    """What names the outcome. The rest of an answer may be secret."""
    body = json.loads(answer.body or "{}")
    return {key: body[key] for key in ("id", "job", "name", "version") if isinstance(body, dict) and key in body}


def _replayed(answer: Answer, asked: str) -> Response:
    if answer.request != asked:
        raise CropwardError("This Idempotency-Key was used for another request. Give each request its own.")
    return Response(answer.body, answer.status, {"Idempotent-Replayed": "true"}, "application/json")
