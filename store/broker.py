"""The message queue. A message holds only a job's id, so a lost or doubled one does no harm."""

import logging

from celery import Celery
from kombu.transport.sqlalchemy import Transport
from sqlalchemy.orm import object_session

from core.settings import Settings
from store.tables import Job

TASK = "cropward.run_job"
# Each queue has its own workers, so an upload never waits behind a search.
SEARCHES, QUICK = "searches", "quick"
_LONG = ("search", "map", "comparison")

log = logging.getLogger(__name__)


def celery_app(settings: Settings) -> Celery:
    Transport.polling_interval = 0.25  # As a transport option, kombu would pass it on to SQLAlchemy.
    app = Celery("cropward", broker=settings.broker_url, set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    return app


def create_queues(app: Celery) -> None:
    """Make the transport's tables once, before several processes race to."""
    with app.connection_for_write() as connection:
        for name in (SEARCHES, QUICK):
            connection.default_channel.queue_declare(name)


def publish(app: Celery, job: Job) -> None:
    """Announce a queued job. If that fails the job is still accepted, and the keeper announces it again."""
    if (db := object_session(job)) and db.in_transaction():  # No worker could see the job yet.
        db.info.setdefault("after_commit", []).append(lambda: _send(app, job))
    else:
        _send(app, job)


def _send(app: Celery, job: Job) -> None:
    try:
        app.send_task(TASK, [job.id], queue=SEARCHES if job.kind in _LONG else QUICK, retry=False)
    except Exception:
        log.exception("Could not publish job %s", job.id)
