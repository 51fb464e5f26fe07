"""The service's upkeep: recover stalled jobs, clear failed uploads, and keep MLflow up to date."""

import logging
import threading
import time
from collections.abc import Callable

from core.settings import Settings
from store import broker, datasets, jobs
from store.database import Store

log = logging.getLogger(__name__)


def run_keeper(settings: Settings) -> None:
    store, app = Store(settings), broker.celery_app(settings)

    def reconcile() -> None:
        with store.writing() as db:
            due = jobs.reconcile(db)
            datasets.discard_failed(db, store.blobs)
        for job in due:
            broker.publish(app, job)

    threading.Thread(target=_mirror, args=[store], daemon=True).start()
    _repeat("Recovering jobs", reconcile, 1.0)


def _mirror(store: Store) -> None:
    if store.settings.mlflow_url:
        from store.mirror import Mirror  # MLflow takes seconds to load, which recovery need not wait for.

        _repeat("Copying to MLflow", Mirror(store, store.settings.mlflow_url).catch_up, 0.25)


def _repeat(what: str, step: Callable[[], None], seconds: float) -> None:
    failing = False
    while True:
        try:
            step()
            failing = False
        except Exception:
            if not failing:
                log.exception("%s failed, and will be tried again until it works", what)
            failing = True
        time.sleep(1.0 if failing else seconds)
