"""The service's upkeep: recover stalled jobs, share out idle workers, clear up, and keep MLflow up to date."""

import time

from core.settings import Settings
from store import broker, checkpoints, crews, datasets, jobs
from store.database import Store
from worker.upkeep import in_background, repeat

_PASS_SECONDS = 1
_GRACE_SECONDS = 5


class Keeper:
    def __init__(self, store: Store) -> None:
        self._store, self._app = store, broker.celery_app(store.settings)
        self._lease = store.settings.lease_seconds
        self._last_pass = self._watching_since = 0.0

    def reconcile(self) -> None:
        with self._store.writing() as db:
            now = time.time()
            if now - self._last_pass > self._lease / 4 + _PASS_SECONDS:
                self._watching_since = now
            # While the database was away no lease could be renewed, so workers get a moment to.
            if now - self._watching_since > min(self._lease, _GRACE_SECONDS):
                jobs.take_back(db, now)
                crews.forget_silent(db, now - self._lease)
            due = jobs.to_announce(db, self._lease)
            invitations = crews.rebalance(db)
        for job in due:
            broker.publish(self._app, job)
        for job_id in invitations:
            broker.invite(self._app, job_id)
        self._last_pass = time.time()
        self._store.settings.sign_of_life.touch()

    def clear_up(self) -> None:
        with self._store.writing() as db:
            datasets.discard_failed(db, self._store.blobs)
        checkpoints.sweep(self._store)


def run_keeper(settings: Settings) -> None:
    store = Store(settings)
    keeper = Keeper(store)
    in_background(_mirror, store)
    in_background(repeat, "Clearing up", keeper.clear_up, _PASS_SECONDS)
    repeat("Recovering jobs", keeper.reconcile, _PASS_SECONDS)


def _mirror(store: Store) -> None:
    if store.settings.mlflow_url:
        from store.mirror import Mirror  # MLflow takes seconds to load, which recovery need not wait for.

        repeat("Copying to MLflow", Mirror(store, store.settings.mlflow_url).catch_up, 0.25)
