"""The blobs of models in training, which let a search move between workers and outlive a crash."""

from collections.abc import Iterable

from sqlalchemy import delete, select, update

from store.database import Session, Store
from store.tables import Checkpoint, Job


def add(db: Session, job_id: str, digest: str) -> None:
    db.add(Checkpoint(job_id=job_id, digest=digest))


def drop(db: Session, digests: Iterable[str]) -> None:
    db.execute(update(Checkpoint).where(Checkpoint.digest.in_(list(digests))).values(dropped=True))


def needed(db: Session, job_id: str) -> set[str]:
    return set(db.scalars(select(Checkpoint.digest).where(Checkpoint.job_id == job_id, ~Checkpoint.dropped)))


def sweep(store: Store) -> None:
    """Delete those that are dropped, and those of jobs that have ended."""
    with store.reading() as db:
        query = select(Checkpoint.digest).join(Job).where(Checkpoint.dropped | Job.finished_at.is_not(None))
        digests = db.scalars(query.limit(100)).all()
    for digest in digests:
        store.blobs.delete(digest)
    if digests:
        with store.writing() as db:
            db.execute(delete(Checkpoint).where(Checkpoint.digest.in_(digests)))
