"""What a job's code has of the service: its request, the store, and guarded writes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from store import jobs
from store.database import Session, Store
from store.tables import Job

Result = TypeVar("Result")


class Attempt:
    def __init__(self, store: Store, claim: jobs.Claim, worker: str = "") -> None:
        self.store, self._claim, self.worker = store, claim, worker
        with store.reading() as db:
            self.job = jobs.held(db, claim)
        self.started_at = self.job.started_at or time.time()
        self._reported = (0.0, "")

    @contextmanager
    def writing(self) -> Iterator[tuple[Session, Job]]:
        """A transaction that happens only while this attempt holds the job and nobody has cancelled it."""
        with self.store.writing() as db:
            job = jobs.held(db, self._claim)
            if job.cancelling:
                raise jobs.Superseded
            yield db, job

    def read(self, query: Callable[[Session], Result]) -> Result:
        """Unlike a `with` block, it can be tried again if the database goes away in the middle."""

        def step() -> Result:
            with self.store.reading() as db:
                return query(db)

        return self.store.patience(step)

    def write(self, change: Callable[[Session, Job], object]) -> None:
        """Like `read`, for a change that does no harm if it is made twice."""

        def step() -> None:
            with self.writing() as (db, job):
                change(db, job)

        self.store.patience(step)

    def report(self, progress: float, message: str, expected_end: float | None = None) -> None:
        """Show progress; cheap to call often. Without `expected_end`, it follows from the pace so far."""
        now = time.time()
        if message == self._reported[1] and now - self._reported[0] < 0.5:
            return
        self._reported = (now, message)
        if expected_end is None and progress > 0.05:
            expected_end = self.started_at + (now - self.started_at) / progress

        def show(db: Session, job: Job) -> None:
            job.progress, job.message, job.expected_end = min(progress, 0.99), message, expected_end

        self.write(show)
