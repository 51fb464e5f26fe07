"""Put the API together."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from api import console, datasets, jobs, maps, models, problems, review, robots, searches, tokens
from api.access import FrontDoor, needs
from core.settings import Settings
from cropward_robot.signing import public_key
from store.broker import celery_app
from store.database import Store
from store.keys import signing_key


def create_app(settings: Settings) -> FastAPI:
    # The stock documentation pages load their scripts from the internet.
    app = FastAPI(title="Cropward", version=version("cropward"), docs_url=None, redoc_url=None)
    app.state.store, app.state.broker = Store(settings), celery_app(settings)
    app.add_middleware(FrontDoor, store=app.state.store)
    problems.install(app)

    content = {problems.MEDIA_TYPE: {"schema": problems.Problem.model_json_schema()}}
    refusals: dict[int | str, dict[str, Any]] = {"4XX": {"description": "A refusal", "content": content}}
    for router in (
        datasets.router,
        searches.router,
        jobs.router,
        models.router,
        robots.router,
        review.router,
        maps.router,
        tokens.router,
    ):
        app.include_router(router, prefix="/v1", responses=refusals)

    @app.get("/v1/info", tags=["service"], dependencies=[needs("viewer")], responses=refusals)
    def read_info() -> dict[str, str | None]:
        key = public_key(signing_key(settings))
        return {"version": app.version, "mlflow_url": settings.mlflow_url, "public_key": key}

    @app.get("/healthz", tags=["service"])
    async def check_health() -> dict[str, str]:
        return {"status": "ok"}

    console.install(app)
    return app
