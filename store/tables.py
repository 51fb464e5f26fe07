"""The database. Times are seconds since the epoch; a change here needs a migration."""

import time
import uuid
from typing import Any

from sqlalchemy import JSON, Double, ForeignKey, Index, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


def new_id() -> str:
    return uuid.uuid4().hex


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {dict[str, Any]: JSON(none_as_null=True), list[Any]: JSON(none_as_null=True), float: Double}

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id, sort_order=-2)
    created_at: Mapped[float] = mapped_column(default=time.time, index=True, sort_order=-1)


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


class Dataset(Table):
    """One version of a dataset. It gets its number and manifest when its job ends, and never changes after."""

    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("name", "version"),)

    name: Mapped[str]
    version: Mapped[int | None]
    archive: Mapped[str]
    manifest: Mapped[str | None]
    summary: Mapped[dict[str, Any] | None]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    job: Mapped[Job] = relationship(lazy="joined")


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


class Version(Table):
    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("model", "number"),)

    model: Mapped[str]
    number: Mapped[int]
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"))
    manifest: Mapped[str]
    """Every image that it was trained, chosen, calibrated or tested on."""
    bundle: Mapped[str]
    report: Mapped[str]
    details: Mapped[dict[str, Any]]
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"), unique=True)
    run: Mapped[Run] = relationship(lazy="joined")
    mlflow_version: Mapped[str | None]


class Approval(Table):
    """Append-only. A model's row with the highest `sequence` says what robots get, if it is for them."""

    __tablename__ = "approvals"
    __table_args__ = (UniqueConstraint("model", "sequence"),)

    model: Mapped[str]
    sequence: Mapped[int]
    action: Mapped[str]
    version_id: Mapped[str] = mapped_column(ForeignKey("versions.id"))
    version: Mapped[Version] = relationship(lazy="joined")
    robots: Mapped[list[Any] | None]
    """Their names, if it is for some robots only."""
    beneath_id: Mapped[str | None] = mapped_column(ForeignKey("approvals.id"))
    """What stood before it: that holds for the other robots, and for all after a rollback."""
    by: Mapped[str]
    accept_ckr_bound: Mapped[float | None]
    pending: Mapped[bool] = mapped_column(default=True, index=True)
    """Not mirrored to MLflow's alias yet."""


class Robot(Table):
    """What was last heard from a robot about one model."""

    __tablename__ = "robots"
    __table_args__ = (UniqueConstraint("name", "model"),)

    name: Mapped[str]
    model: Mapped[str]
    bundle: Mapped[str]
    version: Mapped[int | None]
    heard_at: Mapped[float]
    tallies: Mapped[list[Any]] = mapped_column(deferred=True)


class Specimen(Table):
    """A plant in a review queue. Its picture is small, and goes with its row, so it is not a blob."""

    __tablename__ = "specimens"
    __table_args__ = (UniqueConstraint("queue", "digest"), Index(None, "queue", "created_at"))

    queue: Mapped[str]
    digest: Mapped[str]
    source: Mapped[str]
    box: Mapped[list[Any] | None]
    guess: Mapped[str | None]
    confidence: Mapped[float | None]
    jpeg: Mapped[bytes] = mapped_column(deferred=True)


class Token(Table):
    __tablename__ = "tokens"

    name: Mapped[str]
    role: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    revoked_at: Mapped[float | None]
