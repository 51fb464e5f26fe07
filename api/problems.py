"""Every error as an RFC 9457 problem document."""

import errno
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from core.errors import Conflict, NotFound, TooLarge
from cropward_robot.errors import CropwardError

MEDIA_TYPE = "application/problem+json"
_STATUS: dict[type, int] = {NotFound: 404, Conflict: 409, TooLarge: 413}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(CropwardError)
    def refused(request: Request, error: CropwardError) -> JSONResponse:
        return problem(_STATUS.get(type(error), 422), str(error))

    @app.exception_handler(HTTPException)
    def unrouted(request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        causes = [
            f"{'.'.join(map(str, cause['loc'][1:])) or 'body'}: {cause['msg'].removeprefix('Value error, ')}"
            for cause in error.errors()
        ]
        return problem(422, "; ".join(causes) + ".")

    @app.exception_handler(Exception)
    def broken(request: Request, error: Exception) -> JSONResponse:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            return problem(507, "The service's disk is full. Free some space and try again.")
        return problem(500, "The service failed. Its log has the cause.")
