"""MLflow's server, behind a guard.

MLflow checks `Host`, which stops DNS rebinding. But it lets a page on any port of localhost read and change
everything, and no option turns that off.
"""

import os
from collections.abc import Sequence

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from core.browsers import FOREIGN, is_foreign

_LOOPBACK = ("127.0.0.1", "localhost")
_PROXIED = "mlflow-artifacts:/"


def serve(backend_uri: str, artifacts: str, host: str, port: int, hosts: Sequence[str] = ()) -> None:
    """Serve in this process, which must not have loaded MLflow. `hosts` are its names besides loopback's."""
    names = [pattern for name in (*_LOOPBACK, *hosts) for pattern in (name, f"{name}:*")]
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_SERVER_ALLOWED_HOSTS=",".join(names),
        # As `mlflow server` hands its options to its workers.
        _MLFLOW_SERVER_FILE_STORE=backend_uri,
        _MLFLOW_SERVER_REGISTRY_STORE=backend_uri,
        _MLFLOW_SERVER_ARTIFACT_ROOT=_PROXIED,
        _MLFLOW_SERVER_ARTIFACT_DESTINATION=artifacts,
        _MLFLOW_SERVER_SERVE_ARTIFACTS="true",
    )
    from mlflow.server.fastapi_app import app
    from mlflow.server.handlers import initialize_backend_stores

    initialize_backend_stores(backend_uri, backend_uri, _PROXIED)
    uvicorn.run(_guarded(app), host=host, port=port, ws="none", log_config=None, access_log=False)


def _guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and is_foreign(
            Headers(scope=scope), (scope["method"], scope["path"]) == ("GET", "/")
        ):
            return await PlainTextResponse(FOREIGN, 403)(scope, receive, send)
        return await app(scope, receive, send)

    return guard
