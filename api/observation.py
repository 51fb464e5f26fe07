"""What happens round every request: an id, safe headers, an answer whatever fails, a count and a log line."""

import logging
import secrets
import time

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.problems import explain

_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
_INERT = "default-src 'none'; frame-ancestors 'none'; sandbox"
"""For whatever brings no policy of its own: opened as a page, it runs nothing and has no origin."""
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")

log = logging.getLogger("api")


class Observed:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app, labels = app, ["method", "route"]
        self._count = Counter("cropward_requests", "Requests answered.", [*labels, "status"], registry=registry)
        self._seconds = Histogram("cropward_request_seconds", "Time to answer.", labels, registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 0
        request_id = scope.setdefault("state", {})["id"] = secrets.token_hex(8)

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                headers.update({**_HEADERS, "X-Request-ID": request_id})
                if status != 304:  # A browser would put it on the page that it has kept.
                    headers.setdefault("Content-Security-Policy", _INERT)
            await send(message)

        try:
            await self._app(scope, receive, stamped)
        except Exception as error:
            if status:
                raise
            await explain(error, request_id)(scope, receive, stamped)
        finally:
            self._note(scope, status, time.perf_counter() - start)

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        # Labels come from a fixed set, so that no caller can make the metrics grow.
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "none")
        self._count.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        routine = method in ("GET", "HEAD") and (status < 400 or status == 404)
        level = logging.DEBUG if routine else logging.INFO if status < 500 else logging.WARNING
        if log.isEnabledFor(level):
            state = scope["state"]
            who = {"by": state["caller"].name if "caller" in state else None, "address": (scope["client"] or [None])[0]}
            how = {"request_id": state["id"], "status": status, "ms": round(1000 * seconds, 1)}
            log.log(level, "%s %s", method, scope["path"][:500], extra={**who, **how})
