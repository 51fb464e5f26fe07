"""Datasets, and plants that wait for a label."""

from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from store.tables.base import Table
from store.tables.work import Job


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


class Specimen(Table):
    """A plant in a review queue. Its picture is small, and goes with its row, so it is not a blob."""

    __tablename__ = "specimens"
    __table_args__ = (
        UniqueConstraint("queue", "digest"),
        Index(None, "queue", "created_at"),
        # Counting and paging a full queue then read no row, and so no picture.
        Index(None, "queue", "state", "place", "created_at", "id"),
        Index(None, "queue", "state", "label", "guess"),
    )

    queue: Mapped[str]
    digest: Mapped[str]
    source: Mapped[str]
    box: Mapped[list[Any] | None]
    guess: Mapped[str | None]
    confidence: Mapped[float | None]
    guessed_by: Mapped[str | None]
    place: Mapped[int | None]
    """In the order that puts similar plants together. None until its queue is arranged."""
    state: Mapped[str] = mapped_column(server_default="open")
    """`open`, `confirmed` or `discarded`."""
    label: Mapped[str | None]
    """Only ever a person's. A model's is `guess`."""
    decided_by: Mapped[str | None]
    jpeg: Mapped[bytes] = mapped_column(deferred=True)
