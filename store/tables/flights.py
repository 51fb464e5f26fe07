"""Drone flights."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from store.tables.base import Table
from store.tables.work import Job


class Map(Table):
    """Its settings are its job's request. Its blobs are named here alone, so that they go when it is deleted."""

    __tablename__ = "maps"

    name: Mapped[str]
    uploads: Mapped[dict[str, Any]]
    """Blobs by the form's field. The image is dropped once it is mapped."""
    content: Mapped[dict[str, Any] | None]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    job: Mapped[Job] = relationship(lazy="joined")


class Prescription(Table):
    __tablename__ = "prescriptions"

    map_id: Mapped[str] = mapped_column(ForeignKey("maps.id"), index=True)
    uploads: Mapped[dict[str, Any]]
    content: Mapped[dict[str, Any] | None]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    job: Mapped[Job] = relationship(lazy="joined")
