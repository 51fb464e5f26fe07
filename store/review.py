"""The review queues: plants that wait for a person's label, cut from raw frames or sent by robots."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import func, select

from core.settings import MAX_QUEUE
from store.database import Page, Session
from store.tables import Specimen


class Unlabelled(NamedTuple):
    jpeg: bytes
    source: str
    """The frame's file, or the robot's name."""
    box: list[int] | None = None
    guess: str | None = None
    confidence: float | None = None


def add(db: Session, queue: str, plants: Iterable[Unlabelled]) -> int:
    """Returns how many it had no room for. A picture that the queue has already is not added again."""
    room = MAX_QUEUE - (db.scalar(select(func.count()).where(Specimen.queue == queue)) or 0)
    for plant in plants:
        digest = hashlib.sha256(plant.jpeg).hexdigest()
        if db.scalar(select(Specimen.id).where(Specimen.queue == queue, Specimen.digest == digest)) is None:
            room -= 1
            if room >= 0:
                db.add(Specimen(queue=queue, digest=digest, **plant._asdict()))
    return max(0, -room)


def queues(db: Session, page: Page) -> list[tuple[str, int]]:
    query = select(Specimen.queue, func.count()).group_by(Specimen.queue).order_by(Specimen.queue)
    return [(name, count) for name, count in db.execute(query.offset(page.offset).limit(page.limit))]


def waiting(db: Session, queue: str, page: Page) -> list[Specimen]:
    """Oldest first."""
    return page.of(db, select(Specimen).where(Specimen.queue == queue).order_by(Specimen.created_at, Specimen.id))
