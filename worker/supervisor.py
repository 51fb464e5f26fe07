"""Run one job in a fresh process, keep its lease, and end it on a cancel. It outwaits any outage."""

import logging
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import TypeVar

from store import crews, jobs, runs
from store.database import Session, Store
from store.outages import Patience, disk_is_full, outage
from store.tables import Helper, Job
from worker.child import DISK_FULL, OUTAGE
from worker.lifeline import spawn

Result = TypeVar("Result")

_BEAT_SECONDS = 0.5
_MIRROR_SECONDS = 10
_MAX_FAILED_HELPS = 2

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, store: Store, worker: str) -> None:
        self._store, self._worker, self._lease = store, worker, store.settings.lease_seconds
        self._patience = Patience(inf, full_disks=True)
        self._failed_helps: Counter[str] = Counter()
        self.stopping = threading.Event()
        """Once it is set, the job is handed back."""

    def run_job(self, job_id: str) -> None:
        def take(db: Session) -> Job | None:
            claim = jobs.claim(db, job_id, self._lease)
            return jobs.held(db, claim) if claim else None

        if (job := self._write(take)) is None:
            return
        claim = jobs.Claim(job_id, job.attempt)
        log.info("Claimed a job", extra={"job": job_id, "kind": job.kind, "attempt": job.attempt})
        with suppress(jobs.Superseded):
            status = self._run_child(lambda: self._beat(claim), *claim, self._worker)
            self._await_mirror(claim)
            job = self._write(lambda db: self._settle(db, claim, status))
            log.info("Ended a job's attempt", extra={"job": job_id, "kind": job.kind, "state": job.state})

    def help_search(self, job_id: str) -> None:
        """Train for another worker's search, until it ends or a job waits."""

        def join(db: Session) -> tuple[str, int] | None:
            job = db.get(Job, job_id)
            helper = crews.join(db, job, self._worker) if job else None
            return (helper.id, job.attempt) if job and helper else None

        def is_dismissed() -> bool:
            with self._store.reading() as db:
                helper = db.get(Helper, helper_id)
                return helper is None or (helper.leaving and not crews.open_parts(db, helper_id))

        if self._failed_helps[job_id] >= _MAX_FAILED_HELPS or (joined := self._write(join)) is None:
            return
        helper_id, attempt = joined
        log.info("Helping a search", extra={"job": job_id})
        if status := self._run_child(is_dismissed, job_id, attempt, self._worker, helper_id):
            log.warning("Stopped helping a search: %s", _interruption(status), extra={"job": job_id})
            self._failed_helps[job_id] += 1
        self._write(lambda db: crews.leave(db, helper_id))

    def _run_child(self, is_over: Callable[[], bool], *arguments: object) -> int | None:
        """Returns its exit status, or None if it was ended from here."""
        try:
            with tempfile.TemporaryDirectory(dir=self._store.settings.scratch) as folder:
                environment = {**os.environ, "TMPDIR": folder}
                with spawn("worker.child", *arguments, cwd=folder, env=environment) as child:
                    try:
                        while _is_running(child) and not self.stopping.is_set() and not _unless_outage(is_over):
                            pass
                        return child.returncode
                    finally:
                        child.kill()
        except OSError as error:
            if disk_is_full(error):
                return DISK_FULL
            raise

    def _beat(self, claim: jobs.Claim) -> bool:
        """Renew the lease when a quarter of it is used. Returns whether the job is to be cancelled."""
        with self._store.reading() as db:
            job = jobs.held(db, claim)
        if job.lease_until - time.time() < 0.75 * self._lease:
            with self._store.writing() as db:
                jobs.held(db, claim).lease_until = time.time() + self._lease
        return job.cancelling

    def _await_mirror(self, claim: jobs.Claim) -> None:
        def extend(db: Session) -> Job:
            job = jobs.held(db, claim)
            job.lease_until = time.time() + self._lease + _MIRROR_SECONDS
            return job

        if (job := self._write(extend)).result is not None:
            # A search may end 10% over its budget, and no later.
            slack = 0.09 * job.request.get("budget_seconds", 100) + (job.expected_end or 0) - time.time()
            seconds = min(_MIRROR_SECONDS, slack)
            self._patience(lambda: self._store.await_mirror(lambda db: runs.any_pending(db, job.id), seconds))

    def _settle(self, db: Session, claim: jobs.Claim, status: int | None) -> Job:
        job = jobs.held(db, claim)
        if status == DISK_FULL and job.result is None:
            job.error = "A disk is full. Make room on the worker and where the service stores, and submit it again."
        jobs.settle(db, job, _interruption(status), blameless=self.stopping.is_set())
        return job

    def _write(self, change: Callable[[Session], Result]) -> Result:
        def step() -> Result:
            with self._store.writing() as db:
                return change(db)

        return self._patience(step)


def _interruption(status: int | None) -> str:
    """For the case that the child left no outcome."""
    if status is None:
        return "its worker was stopped"
    if status < 0:
        hint = ", as when memory runs out" if status == -signal.SIGKILL else ""
        return f"its process was ended by {signal.Signals(-status).name}{hint}"
    known = {OUTAGE: "the database or the bucket could not be reached", DISK_FULL: "a disk is full"}
    return known.get(status, f"its process exited with status {status}")


def _is_running(child: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(_BEAT_SECONDS)
    return child.returncode is None


def _unless_outage(is_over: Callable[[], bool]) -> bool:
    """The child goes on while the database is away."""
    try:
        return is_over()
    except Exception as error:
        if outage(error):
            return False
        raise
