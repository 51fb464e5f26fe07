"""Put the API together."""

import asyncio
import gc
import importlib
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi.routing import iter_route_contexts

import api
from api import console, metrics, mlflow_gateway, problems, robots
from api.access import FrontDoor
from api.observation import Observed
from api.roster import Roster
from api.routing import mount
from core.settings import Settings
from store.broker import celery_app
from store.database import Store
from store.keys import signing_key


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
    for router in _routers():
        mount(app, router, "/v1")
    mount(app, metrics.unversioned)

    @app.get("/healthz", tags=["service"])
    async def check_health() -> dict[str, str]:
        return {"status": "ok"}

    mlflow_gateway.install(app)
    console.install(app)
    return app


def _routers() -> list[APIRouter]:
    """Each module's `router`, unless another includes it. Routes are tried in order, so the robots' come first."""
    modules = [importlib.import_module(f"api.{each.name}") for each in pkgutil.iter_modules(api.__path__)]
    found = [each.router for each in sorted(modules, key=lambda each: each is not robots) if hasattr(each, "router")]
    endpoints = [{route.endpoint for route in iter_route_contexts(router.routes)} for router in found]
    return [router for router, own in zip(found, endpoints, strict=True) if not any(own < other for other in endpoints)]


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    gc.freeze()  # A full collection would walk every library's objects, while all robots wait.
    notes = asyncio.create_task(app.state.roster.keep_writing_notes())
    yield
    notes.cancel()
    await app.state.mlflow.aclose()
