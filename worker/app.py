"""The Celery worker. Each of its tasks supervises a child process; it loads nothing heavy itself."""

import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

from celery import signals

from core.settings import Settings
from store import broker, crews
from store.database import Store
from worker.supervisor import Supervisor
from worker.upkeep import in_background, repeat

_OPTIONS = ["--pool=solo", "--loglevel=WARNING", "--without-mingle", "--without-gossip", "--without-heartbeat"]


class Presence:
    """Tells the keeper that this worker is alive, and whether it could help a search."""

    def __init__(self, store: Store, name: str, queues: Sequence[str]) -> None:
        self._store, self._name, self._queues = store, name, queues
        self._busy = self._gone = False

    def check_in(self) -> None:
        with self._store.writing() as db:
            if self._gone:
                crews.check_out(db, self._name)
            else:
                crews.check_in(db, self._name, self._queues, self._busy)
        self._store.settings.sign_of_life.touch()

    def busy_with(self, work: Callable[[str], None], job_id: str) -> None:
        try:
            self._change(busy=True)
            work(job_id)
        finally:
            self._change()

    def leave(self) -> None:
        self._change(gone=True)

    def _change(self, busy: bool = False, gone: bool = False) -> None:
        self._busy, self._gone = busy, gone
        with suppress(Exception):  # The next regular check-in makes up for it, and logs what is wrong.
            self.check_in()


def run_worker(settings: Settings, queues: Sequence[str]) -> None:
    name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
    app, store = broker.celery_app(settings), Store(settings)
    supervisor, presence = Supervisor(store, name), Presence(store, name, queues)

    @app.task(name=broker.TASK)
    def run_job(job_id: str) -> None:
        presence.busy_with(supervisor.run_job, job_id)

    @app.task(name=broker.HELP)
    def help_search(job_id: str) -> None:
        presence.busy_with(supervisor.help_search, job_id)

    signals.worker_shutting_down.connect(lambda **_: supervisor.stopping.set(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # This keeps Celery from setting up its own.
    in_background(repeat, "Checking in", presence.check_in, settings.lease_seconds / 4)
    try:
        app.worker_main(["--quiet", "worker", f"--queues={','.join(queues)}", f"--hostname={name}", *_OPTIONS])
    finally:
        presence.leave()
