"""Mount routes, so that each checks the role before it reads a body, limits that body, and changes atomically."""

import inspect
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response, params
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute, iter_route_contexts

from api import problems
from api.access import MAX_JSON_BYTES, Needs, limited
from api.changes import KEY_PARAMETER, atomic, current_request
from core import settings

_KEPT = ("name", "methods", "dependencies", "response_model", "response_class", "status_code", "tags", "description")
_REFUSALS: dict[int | str, dict[str, Any]] = {
    kind: {"description": text, "content": {problems.MEDIA_TYPE: {"schema": problems.Problem.model_json_schema()}}}
    for kind, text in (("4XX", "A refusal"), ("503", "A server is away"), ("507", "A disk is full"))
}


class _Guarded(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, needed = super().get_route_handler(), list(_needs(self.dependant))
        if not needed:
            raise TypeError(f"{self.path} needs no role. Give it one.")
        takes_file = any(isinstance(each.field_info, params.File) for each in self.dependant.body_params)
        usual = settings.MAX_UPLOAD_BYTES if takes_file else MAX_JSON_BYTES
        limit = (self.openapi_extra or {}).get("x-max-bytes", usual)

        async def guarded(request: Request) -> Response:
            for need in needed:
                need.check(request.state.caller)
            request = limited(request, limit)
            current_request.set(request)
            return await handle(request)

        return guarded


def mount(app: FastAPI, router: APIRouter, prefix: str = "") -> None:
    """A route's `openapi_extra` may set its limit as `x-max-bytes`, and `x-audited` to false."""
    for route in iter_route_contexts(router.routes):
        endpoint, extra = route.endpoint, dict(route.openapi_extra or {})
        assert endpoint and route.methods
        if route.methods - {"GET", "HEAD"} and not inspect.iscoroutinefunction(endpoint):
            endpoint = atomic(endpoint, extra.get("x-audited", True))
            extra["parameters"] = [KEY_PARAMETER]
        app.router.add_api_route(
            f"{prefix}{route.path}",
            endpoint,
            responses={**_REFUSALS, **route.responses},
            openapi_extra=extra,
            route_class_override=_Guarded,
            **{name: getattr(route, name) for name in _KEPT},
        )


def _needs(dependant: Dependant) -> Iterator[Needs]:
    for each in dependant.dependencies:
        yield from [each.call] if isinstance(each.call, Needs) else _needs(each)
