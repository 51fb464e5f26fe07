"""Versions, their approvals, and the robots that run them."""

from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from store.tables.base import Table
from store.tables.work import Run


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


class Deletion(Table):
    """What is left of a deleted version of a model or a dataset, so that its number is never given again."""

    __tablename__ = "deletions"
    __table_args__ = (UniqueConstraint("kind", "name", "number"),)

    kind: Mapped[str]
    name: Mapped[str]
    number: Mapped[int]
    run: Mapped[str | None]
    """The id that its run had, until MLflow has dropped it too."""
