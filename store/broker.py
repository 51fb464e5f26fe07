"""The message queue. A message holds only a job's id, so a lost or doubled one does no harm."""

import logging
from functools import partial

from celery import Celery
from kombu.transport.sqlalchemy import Transport
from sqlalchemy.orm import object_session

from core.settings import Settings
from store.tables import Job

TASK, HELP = "cropward.run_job", "cropward.help_search"
# Each queue has its own workers, so an upload never waits behind a search.
SEARCHES, QUICK = "searches", "quick"
LONG = ("search", "map", "comparison")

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
        broker_channel_error_retry=True,
        worker_hijack_root_logger=False,
    )
    if settings.scaled:  # Else a Redis that has gone silent would hold up the request that publishes.
        app.conf.broker_transport_options = {"socket_connect_timeout": 2, "socket_timeout": 5, "max_retries": 0}
    return app


def create_queues(app: Celery) -> None:
    """Make the transport's tables once, before several processes race to."""
    with app.connection_for_write() as connection:
        for name in (SEARCHES, QUICK):
            connection.default_channel.queue_declare(name)


def publish(app: Celery, job: Job) -> None:
    """Announce a queued job. If that fails the job is still accepted, and the keeper announces it again."""
    send = partial(_send, app, TASK, job.id, SEARCHES if job.kind in LONG else QUICK)
    if (db := object_session(job)) and db.in_transaction():  # No worker could see the job yet.
        db.info.setdefault("after_commit", []).append(send)
    else:
        send()


def invite(app: Celery, job_id: str) -> None:
    """Ask an idle worker to train for a running search."""
    _send(app, HELP, job_id, SEARCHES)


def _send(app: Celery, task: str, job_id: str, queue: str) -> None:
    try:
        app.send_task(task, [job_id], queue=queue, retry=False)
    except Exception as error:
        log.warning("Could not publish job %s: %s", job_id, error)
