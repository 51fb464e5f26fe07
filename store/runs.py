"""Runs that wait for MLflow. Jobs write them here, so that an MLflow outage stops nothing."""

import time
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import exists, select

from store.database import Session
from store.tables import Job, Run


@dataclass
class RunContent:
    tags: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    artifacts: dict[str, str] = field(default_factory=dict)
    """Blob digests by file name."""


def begin(db: Session, job: Job, name: str, content: RunContent) -> Run:
    """A parent run, which ends with its job."""
    return _add(db, Run(job_id=job.id, name=name, status="RUNNING", content=asdict(content)))


def record(db: Session, job: Job, parent_id: str | None, name: str, content: RunContent, seconds: float = 0) -> Run:
    """A run that took `seconds` and has just finished."""
    now = time.time()
    run = Run(job_id=job.id, parent_id=parent_id, name=name, created_at=now - seconds, ended_at=now)
    run.content = asdict(content)
    return _add(db, run)


def record_once(db: Session, parent: Run, key: str, name: str, content: RunContent, seconds: float) -> None:
    """Like `record`, unless an earlier attempt of the job recorded this `key`."""
    run_id, now = uuid.uuid5(uuid.UUID(parent.id), key).hex, time.time()
    if db.get(Run, run_id) is None:
        run = Run(id=run_id, job_id=parent.job_id, parent_id=parent.id, name=name, content=asdict(content))
        run.created_at, run.ended_at = now - seconds, now
        _add(db, run)


def attach(run: Run, artifacts: dict[str, str]) -> None:
    run.content = {**run.content, "artifacts": artifacts}
    _touch(run)


def close(db: Session, job: Job) -> None:
    for run in db.scalars(select(Run).where(Run.job_id == job.id, Run.status == "RUNNING")):
        run.status = {"succeeded": "FINISHED", "cancelled": "KILLED", "failed": "FAILED"}[job.state]
        run.ended_at = job.finished_at
        _touch(run)


def any_pending(db: Session, job_id: str) -> bool:
    return bool(db.scalar(select(exists().where(Run.job_id == job_id, Run.pending))))


def _add(db: Session, run: Run) -> Run:
    db.add(run)
    db.flush()
    return run


def _touch(run: Run) -> None:
    run.revision += 1
    run.pending = True
