"""The Celery worker. Its one task supervises a job's child process; it loads nothing heavy itself."""

from core.settings import Settings
from store import broker
from store.database import Store
from worker.supervisor import supervise


def run_worker(settings: Settings, queue: str) -> None:
    app = broker.celery_app(settings)
    store = Store(settings)

    @app.task(name=broker.TASK)
    def run_job(job_id: str) -> None:
        supervise(store, job_id)

    options = [
        "--pool=solo",
        "--loglevel=INFO",
        "--without-mingle",
        "--without-gossip",
        "--without-heartbeat",
    ]
    app.worker_main(["--quiet", "worker", f"--queues={queue}", f"--hostname={queue}@%h", *options])
