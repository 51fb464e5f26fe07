"""The review queues: plants that wait for a person's label, cut from raw frames or sent by robots."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import undefer

from core.errors import Conflict, NotFound
from core.settings import MAX_QUEUE
from core.taxonomy import match_class
from cropward_robot.errors import CropwardError
from store import datasets
from store.database import Page, Session, Store
from store.tables import Dataset, Job, Specimen

OPEN, CONFIRMED, DISCARDED = "open", "confirmed", "discarded"
_AT_ONCE = 500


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


def waiting(db: Session, queue: str, page: Page, state: str | None = None) -> list[Specimen]:
    """Similar plants together, and then those that came since the queue was arranged, oldest first."""
    query = select(Specimen).where(Specimen.queue == queue, *([Specimen.state == state] if state else []))
    return page.of(db, query.order_by(Specimen.place.nulls_last(), Specimen.created_at, Specimen.id))


def tally(db: Session, queue: str) -> list[tuple[str, str | None, str | None, int]]:
    """How many plants there are of each state, label and guess."""
    kinds = (Specimen.state, Specimen.label, Specimen.guess)
    query = select(*kinds, func.count()).where(Specimen.queue == queue).group_by(*kinds)
    return [(state, label, guess, count) for state, label, guess, count in db.execute(query)]


def unarranged(db: Session, queue: str) -> int:
    return db.scalar(select(func.count()).where(Specimen.queue == queue, Specimen.place.is_(None))) or 0


def require_queue(db: Session, queue: str) -> None:
    if not waiting(db, queue, Page(0, 1)):
        raise NotFound(f"No plants wait in {queue!r}. Raw frames and robots' feedback fill a queue.")


def live_job(db: Session, queue: str) -> str | None:
    live = select(Job).where(Job.state.in_(["queued", "running"]), Job.kind.in_(["arranging", "labelling"]))
    return next((job.id for job in db.scalars(live) if job.request["queue"] == queue), None)


def ids_in(db: Session, queue: str) -> list[str]:
    return list(db.scalars(select(Specimen.id).where(Specimen.queue == queue).order_by(Specimen.id)))


def confirmed(db: Session, queue: str) -> dict[str, str]:
    """People's labels, by their plants' ids."""
    query = select(Specimen.id, Specimen.label).where(Specimen.queue == queue, Specimen.state == CONFIRMED)
    return {plant: label for plant, label in db.execute(query.order_by(Specimen.id)) if label}


def with_pictures(store: Store, ids: list[str]) -> Iterator[Specimen]:
    """Those that are still there, a few at a time, each few in a short transaction."""
    for some in _in_batches(ids):
        query = select(Specimen).where(Specimen.id.in_(some)).options(undefer(Specimen.jpeg)).order_by(Specimen.id)
        with store.reading() as db:
            plants = list(db.scalars(query))
        yield from plants


def amend(db: Session, queue: str, changes: Sequence[dict[str, Any]]) -> None:
    """Each change has its plant's `id`. A plant that has left the queue meanwhile is passed over."""
    present = set(ids_in(db, queue))
    if kept := [change for change in changes if change["id"] in present]:
        db.execute(update(Specimen), kept)


def decide(db: Session, queue: str, labels: Mapping[str, str | None], discarded: Sequence[str], by: str) -> None:
    """Note a person's labels. None takes a decision back."""
    wanted = {*labels, *discarded}
    plants = db.scalars(select(Specimen).where(Specimen.queue == queue, Specimen.id.in_(wanted))).all()
    if stray := wanted - {plant.id for plant in plants}:
        raise NotFound(f"The plant {min(stray)!r} is not in {queue!r}: it may have been saved. Nothing was changed.")
    for plant in plants:
        plant.label = labels.get(plant.id)
        plant.state = DISCARDED if plant.id not in labels else CONFIRMED if plant.label else OPEN
        plant.decided_by = None if plant.state == OPEN else by


def destination(
    db: Session, name: str, labels: Iterable[str], crops: Sequence[str], weeds: Sequence[str]
) -> tuple[Dataset | None, list[str]]:
    """The version that plants with these labels would join, and which of the labels are crops.

    A label that is new to the dataset needs a stated role: a crop that became a weed by default would be removed.
    """
    latest = datasets.latest(db, name)
    known = (latest.summary if latest else None) or {"classes": [], "crops": [], "mask_classes": None}
    if known["mask_classes"]:
        raise Conflict(
            f"The dataset {name!r} is of frames with masks, and single plants cannot join it. Name another dataset "
            "for them. To improve a model of frames, upload it again with more masked frames."
        )
    crops = [*known["crops"], *crops]
    weeds = [*(each for each in known["classes"] if each not in known["crops"]), *weeds]
    if both := [each for each in crops if match_class(each, weeds)]:
        raise CropwardError(f"{both[0]!r} cannot be both a crop and a weed of {name!r}.")
    if unsaid := sorted(label for label in labels if not match_class(label, [*crops, *weeds])):
        raise CropwardError(f"Say in crops or in weeds what is new to {name!r}: {', '.join(map(repr, unsaid))}.")
    return latest, sorted(label for label in labels if match_class(label, crops))


def require_next(db: Session, made: Dataset, before: Dataset | None) -> None:
    """Refuse a version that would leave out the images of one that came after the version it was made from."""
    later = select(Dataset.id).where(Dataset.name == made.name, Dataset.version > (before.version if before else 0))
    if db.scalar(later.where(Dataset.id != made.id).limit(1)):
        raise Conflict(f"Another version of {made.name!r} was made meanwhile. Nothing was saved or lost: save again.")


def take_saved(db: Session, queue: str, saved: Mapping[str, str]) -> int:
    """Take out the plants that were saved with these labels, and the discarded ones. Returns how many of the latter."""
    if not saved.items() <= confirmed(db, queue).items():
        raise Conflict("Some labels changed while they were being saved. Nothing was saved or lost: save again.")
    for some in _in_batches(list(saved)):
        db.execute(delete(Specimen).where(Specimen.id.in_(some)))
    discarded = delete(Specimen).where(Specimen.queue == queue, Specimen.state == DISCARDED)
    return len(db.scalars(discarded.returning(Specimen.id)).all())


def _in_batches(ids: list[str]) -> Iterator[list[str]]:
    return (ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE))
