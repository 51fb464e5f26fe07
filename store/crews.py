"""The workers that are alive, and the parts of a search that idle ones take on as its helpers."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, func, select

from store.broker import LONG, SEARCHES
from store.database import Session
from store.tables import Helper, Job, Part, Worker

_WORTH_JOINING_SECONDS = 15
"""A search with less to go would end before a helper had loaded TensorFlow."""
_PICK_UP_SECONDS = 2
"""A job that is queued for longer has found no idle worker."""


def check_in(db: Session, name: str, queues: Sequence[str], busy: bool) -> None:
    db.merge(Worker(id=name, queues=list(queues), busy=busy, heard_at=time.time()))


def check_out(db: Session, name: str) -> None:
    db.execute(delete(Worker).where(Worker.id == name))


def forget_silent(db: Session, before: float) -> None:
    """Workers last heard `before` that time. The searches that they helped take their parts back."""
    db.execute(delete(Worker).where(Worker.heard_at < before))
    db.execute(delete(Helper).where(Helper.worker.not_in(select(Worker.id))))


def idle(db: Session, queue: str) -> int:
    return sum(queue in worker.queues for worker in db.scalars(select(Worker).where(~Worker.busy)))


def rebalance(db: Session) -> list[str]:
    """Have helpers make way for waiting jobs. If none waits, give the id of a search for each idle worker."""
    free = idle(db, SEARCHES)
    helpers = db.scalars(select(Helper).order_by(Helper.leaving.desc(), Helper.created_at.desc())).all()
    queued = select(func.count()).where(Job.state == "queued", Job.kind.in_(LONG))
    if db.scalar(queued):
        stuck = db.scalar(queued.where(Job.created_at < time.time() - _PICK_UP_SECONDS)) or 0
        working = set(db.scalars(select(Part.helper_id)))
        soonest = sorted(helpers, key=lambda helper: (not helper.leaving, helper.id in working))
        for helper in soonest[: max(stuck - free, 0)]:
            helper.leaving = True
        return []
    running = db.scalars(select(Job).where(Job.state == "running", Job.kind == "search").order_by(Job.started_at))
    wanting = [job.id for job in running if _wants_help(job)]
    helped, invited = Counter(helper.job_id for helper in helpers), []
    for _ in range(free if wanting else 0):
        invited.append(min(wanting, key=lambda job_id: helped[job_id]))
        helped[invited[-1]] += 1
    return invited


def join(db: Session, job: Job, worker: str) -> Helper | None:
    if not _wants_help(job):
        return None
    helper = Helper(job_id=job.id, worker=worker)
    db.add(helper)
    db.flush()
    return helper


def leave(db: Session, helper_id: str) -> None:
    db.execute(delete(Helper).where(Helper.id == helper_id))


def helpers_of(db: Session, job_id: str) -> list[Helper]:
    """Those that take new parts, now or once they have loaded."""
    return list(db.scalars(select(Helper).where(Helper.job_id == job_id, ~Helper.leaving).order_by(Helper.created_at)))


def hand_over(db: Session, part_id: str, job_id: str, worker: str, request: dict[str, Any]) -> None:
    """Does nothing if that worker no longer helps."""
    helper = next((each for each in helpers_of(db, job_id) if each.worker == worker), None)
    if helper and db.get(Part, part_id) is None:
        db.add(Part(id=part_id, job_id=job_id, helper_id=helper.id, request=request))


def open_parts(db: Session, helper_id: str) -> list[Part]:
    return list(db.scalars(select(Part).where(Part.helper_id == helper_id, Part.result.is_(None))))


def close_part(db: Session, part_id: str) -> None:
    db.execute(delete(Part).where(Part.id == part_id))


def disband(db: Session, job_id: str) -> None:
    for table in (Part, Helper):
        db.execute(delete(table).where(table.job_id == job_id))


def _wants_help(job: Job) -> bool:
    left = job.seconds_left
    going = job.state == "running" and job.result is None and not job.cancelling
    return going and (left is None or left > _WORTH_JOINING_SECONDS)
