"""Put the API together."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI

from api import (
    comparisons,
    console,
    corrections,
    datasets,
    jobs,
    labelling,
    maps,
    metrics,
    mlflow_gateway,
    models,
    operation,
    prescriptions,
    problems,
    review,
    robots,
    searches,
    tokens,
    trying,
)
from api.access import FrontDoor
from api.observation import Observed
from api.roster import Roster
from api.routing import mount
from core.settings import Settings
from store.broker import celery_app
from store.database import Store
from store.keys import signing_key

# Routes are tried in order, so the robots' polls come first.
_ROUTES = (
    robots,
    jobs,
    datasets,
    corrections,
    review,
    labelling,
    searches,
    models,
    trying,
    maps,
    prescriptions,
    comparisons,
    tokens,
    operation,
    mlflow_gateway,
)


def create_app(settings: Settings) -> FastAPI:
    # The stock documentation pages load their scripts from the internet.
    app = FastAPI(
        title="Cropward",
        version=version("cropward"),
        docs_url=None,
        redoc_url=None,
        lifespan=_lifespan,
        form_limits={"max_files": 16, "max_fields": 64},  # Each may hold a mebibyte of memory.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    store = app.state.store = Store(settings)
    app.state.broker, app.state.roster, app.state.metrics = celery_app(settings), Roster(store), metrics.registry(store)
    app.state.signing_key = cache(partial(signing_key, settings))
    app.add_middleware(FrontDoor, roster=app.state.roster)
    app.add_middleware(Observed, registry=app.state.metrics)
    problems.install(app)
    for module in _ROUTES:
        mount(app, module.router, "/v1")
    mount(app, metrics.unversioned)

    @app.get("/healthz", tags=["service"])
    async def check_health() -> dict[str, str]:
        return {"status": "ok"}

    mlflow_gateway.install(app)
    console.install(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    gc.freeze()  # A full collection would walk every library's objects, while all robots wait.
    notes = asyncio.create_task(app.state.roster.keep_writing_notes())
    yield
    notes.cancel()
    await app.state.mlflow.aclose()
