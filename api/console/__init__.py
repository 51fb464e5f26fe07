"""The console: static pages that call the REST API as any client does."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    # The browser asks each time whether a file changed, so an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def install(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # A system's own table may say otherwise, and modules need this.
    files = _Files(directory=Path(__file__).with_name("static"))
    app.mount("/console", files)

    @app.get("/", include_in_schema=False)
    async def open_console(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)
