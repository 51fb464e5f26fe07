"""Jobs, and what they record as they run."""

import time
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from store.tables.base import Table


class Job(Table):
    __tablename__ = "jobs"

    kind: Mapped[str]
    request: Mapped[dict[str, Any]]
    state: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    message: Mapped[str] = mapped_column(default="Waiting for a worker")
    result: Mapped[dict[str, Any] | None]
    """Written in one transaction with all that the job made. A job that has it is never run again."""
    error: Mapped[str | None]
    attempt: Mapped[int] = mapped_column(default=0)
    setbacks: Mapped[int] = mapped_column(default=0, server_default="0")
    """Attempts that were cut short since it last got further."""
    cancelling: Mapped[bool] = mapped_column(default=False)
    published_at: Mapped[float] = mapped_column(default=time.time)
    lease_until: Mapped[float] = mapped_column(default=0.0)
    started_at: Mapped[float | None]
    expected_end: Mapped[float | None]
    finished_at: Mapped[float | None]

    @property
    def seconds_left(self) -> float | None:
        running = self.state == "running"
        return max(0.0, self.expected_end - time.time()) if running and self.expected_end else None


class Run(Table):
    """A run for MLflow. It waits here until the mirror has copied its latest revision."""

    __tablename__ = "runs"
    __table_args__ = (Index(None, "pending", "created_at"),)

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("runs.id"))
    name: Mapped[str]
    status: Mapped[str] = mapped_column(default="FINISHED")
    ended_at: Mapped[float | None]
    content: Mapped[dict[str, Any]]
    revision: Mapped[int] = mapped_column(default=0)
    pending: Mapped[bool] = mapped_column(default=True)
    mlflow_run_id: Mapped[str | None]


class Search(Table):
    """Its spec is its job's request."""

    __tablename__ = "searches"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    job: Mapped[Job] = relationship(lazy="joined")
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"))
    run: Mapped[Run] = relationship(lazy="joined")
    saved: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    """Until it ends: what another attempt would go on from."""
    curves: Mapped[list[Any] | None] = mapped_column(deferred=True)
    """Of the members, as they train."""


class Trial(Table):
    __tablename__ = "trials"

    search_id: Mapped[str] = mapped_column(ForeignKey("searches.id"), index=True)
    candidate: Mapped[dict[str, Any]]
    params: Mapped[int]
    """The most that it has on any of the search's datasets."""
    rung: Mapped[int]
    loss: Mapped[float]
    accuracy: Mapped[float]
    chosen: Mapped[bool]
    worker: Mapped[str | None]
    """The one that tried it first."""


class Worker(Table):
    """A Celery worker that is alive, by its name as `id`."""

    __tablename__ = "workers"

    queues: Mapped[list[Any]]
    busy: Mapped[bool]
    heard_at: Mapped[float]


class Helper(Table):
    """A worker that trains for another's search. The row goes when it stops, for whatever reason."""

    __tablename__ = "helpers"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    worker: Mapped[str]
    lanes: Mapped[int | None]
    """None while it loads TensorFlow and the datasets."""
    leaving: Mapped[bool] = mapped_column(default=False)


class Part(Table):
    """Training that a search has handed to a helper."""

    __tablename__ = "parts"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    helper_id: Mapped[str]
    request: Mapped[dict[str, Any]]
    progress: Mapped[dict[str, Any]] = mapped_column(default=dict)
    result: Mapped[dict[str, Any] | None]


class Checkpoint(Table):
    """A blob with a model in training, which no one needs once it is dropped or its job has ended."""

    __tablename__ = "checkpoints"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    digest: Mapped[str]
    dropped: Mapped[bool] = mapped_column(default=False)


class Secret(Table):
    """What the processes of a service on servers must share, by its name as `id`."""

    __tablename__ = "secrets"

    value: Mapped[str]
