"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from core.errors import Conflict, NotFound, TooLarge
from cropward_robot.errors import CropwardError
from store.outages import UNSTORABLE, disk_is_full, outage

MEDIA_TYPE = "application/problem+json"
_STATUS: dict[type, int] = {NotFound: 404, Conflict: 409, TooLarge: 413}

log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def explain(error: Exception, request_id: str) -> JSONResponse:
    if disk_is_full(error) or (error.__cause__ and disk_is_full(error.__cause__)):
        return problem(507, "The service's disk is full. Free some space and try again.")
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, CropwardError):
        return problem(_STATUS.get(type(error), 422), str(error))
    if isinstance(error, RequestValidationError):
        causes = [
            f"{'.'.join(map(str, cause['loc'][1:])) or 'body'}: {cause['msg'].removeprefix('Value error, ')}"
            for cause in error.errors()
        ]
        return problem(422, "; ".join(causes) + ".")
    if isinstance(error, ClientDisconnect):
        return problem(400, "The request was cut off.")
    if isinstance(error, UNSTORABLE | UnicodeEncodeError):
        return problem(422, "A value cannot be stored: a number is too large, or text has a NUL or half a character.")
    if reason := outage(error):
        return problem(503, f"Try again shortly: {reason}.", {"Retry-After": "5"})
    log.error("A request failed", exc_info=error, extra={"request_id": request_id})
    return problem(500, f"The service failed. Its log has the cause, under the request id {request_id}.")


def install(app: FastAPI) -> None:
    """For the errors that FastAPI would answer itself. `api.observation` catches the others."""

    async def refuse(request: Request, error: Exception) -> JSONResponse:
        return explain(error, request.state.id)

    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, refuse)
