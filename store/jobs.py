"""The life of a job. A worker holds it by a lease, and its attempt number guards every later write."""

import time
from typing import Any, NamedTuple

from sqlalchemy import select, update

from core.errors import Conflict
from store import crews, runs
from store.broker import LONG, QUICK, SEARCHES
from store.database import Session, get
from store.tables import Job, Search

MAX_ATTEMPTS = 3
"""In a row, with no work kept from any of them."""


class Claim(NamedTuple):
    job_id: str
    attempt: int


class Superseded(Exception):
    """The job has ended, or has gone to another worker."""


def create(db: Session, kind: str, request: dict[str, Any]) -> Job:
    job = Job(kind=kind, request=request)
    db.add(job)
    db.flush()
    return job


def claim(db: Session, job_id: str, lease: float) -> Claim | None:
    """Take a queued job. Of several workers that try, one gets it."""
    now = time.time()
    attempt = db.scalar(
        update(Job)
        .where(Job.id == job_id, Job.state == "queued")
        .values(state="running", attempt=Job.attempt + 1, lease_until=now + lease, started_at=now)
        .values(progress=0.0, message="Starting", expected_end=None)
        .returning(Job.attempt)
    )
    return Claim(job_id, attempt) if attempt else None


def held(db: Session, claim: Claim) -> Job:
    """The job, if this claim still holds it."""
    job = get(db, Job, claim.job_id)
    if (job.state, job.attempt) != ("running", claim.attempt):
        raise Superseded
    return job


def cancel(db: Session, job_id: str) -> Job:
    """End a queued job now, or ask a running one's worker to."""
    job = get(db, Job, job_id)
    if job.state == "failed" or job.result is not None:
        raise Conflict(f"The job has already {'failed' if job.state == 'failed' else 'done its work'}.")
    job.cancelling = True
    if job.state == "queued":
        settle(db, job, "")
    return job


def settle(db: Session, job: Job, interruption: str, blameless: bool = False) -> None:
    """Decide what becomes of a job that nothing is running. `interruption` says why, if it left no outcome."""
    crews.disband(db, job.id)
    if job.result is None and not (blameless or job.cancelling or job.error):
        job.setbacks += 1
    if job.result is not None:
        job.state, job.progress, job.message = "succeeded", 1.0, "Done"
    elif job.cancelling:
        job.state, job.message = "cancelled", "Cancelled"
    elif job.error or job.setbacks >= MAX_ATTEMPTS:
        job.state, job.message = "failed", "Failed"
        job.error = job.error or f"Gave up after {job.attempt} attempts: {interruption}."
    else:
        job.state, job.published_at, job.message = "queued", 0.0, f"Waiting to try again: {interruption}"
        return
    job.finished_at = time.time()
    db.execute(update(Search).where(Search.job_id == job.id).values(saved=None))
    runs.close(db, job)


def take_back(db: Session, now: float) -> None:
    """Those whose lease has run out by `now`."""
    for job in db.scalars(select(Job).where(Job.state == "running", Job.lease_until < now)).all():
        settle(db, job, "its worker stopped")


def to_announce(db: Session, lease: float) -> list[Job]:
    """The queued jobs that have no message, and those next in line whose message may be lost.

    Only those, so that messages do not pile up behind a long search.
    """
    now, queued = time.time(), select(Job).where(Job.state == "queued").order_by(Job.created_at)
    due = list(db.scalars(queued.where(Job.published_at == 0)))
    for queue, kinds in ((SEARCHES, Job.kind.in_(LONG)), (QUICK, Job.kind.not_in(LONG))):
        idle = crews.idle(db, queue)
        before = now - lease * (0.25 if idle else 1.5)
        due += [job for job in db.scalars(queued.where(kinds).limit(idle or 1)) if 0 < job.published_at < before]
    for job in due:
        job.published_at = now
    return due


def forget_messages(db: Session) -> None:
    db.execute(update(Job).where(Job.state == "queued").values(published_at=0))
