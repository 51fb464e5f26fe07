"""Run one job in a fresh process, keep its lease, and end it on a cancel."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress

from store import jobs, runs
from store.database import Store
from worker.lifeline import spawn

_BEAT_SECONDS = 0.5
_MIRROR_SECONDS = 10


def supervise(store: Store, job_id: str) -> None:
    with store.writing() as db:
        claim = jobs.claim(db, job_id, store.settings.lease_seconds)
        if claim is None:
            return
        done = jobs.held(db, claim).result is not None
    with suppress(jobs.Superseded):
        interruption = "" if done else _run_child(store, claim)
        with store.writing() as db:
            job = jobs.held(db, claim)
            job.lease_until = time.time() + store.settings.lease_seconds + _MIRROR_SECONDS
        if job.result is not None:
            # A search may end 10% over its budget, and no later.
            slack = 0.09 * job.request.get("budget_seconds", 100) + (job.expected_end or 0) - time.time()
            store.await_mirror(lambda db: runs.any_pending(db, job_id), min(_MIRROR_SECONDS, slack))
        with store.writing() as db:
            jobs.settle(db, jobs.held(db, claim), interruption)


def _run_child(store: Store, claim: jobs.Claim) -> str:
    """Returns how the child ended, for the case that it left no outcome."""
    with tempfile.TemporaryDirectory(dir=store.settings.scratch) as folder:
        environment = {**os.environ, "TMPDIR": folder}
        with spawn("worker.child", *claim, cwd=folder, env=environment) as child:
            try:
                while _is_running(child) and not _beat(store, claim):
                    pass
            finally:
                child.kill()
    if child.returncode < 0:
        hint = ", as when memory runs out" if child.returncode == -signal.SIGKILL else ""
        return f"its process was ended by {signal.Signals(-child.returncode).name}{hint}"
    return f"its process exited with status {child.returncode}"


def _is_running(child: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(_BEAT_SECONDS)
    return child.returncode is None


def _beat(store: Store, claim: jobs.Claim) -> bool:
    """Renew the lease when a quarter of it is used. Returns whether the job is to be cancelled."""
    lease = store.settings.lease_seconds
    with store.reading() as db:
        job = jobs.held(db, claim)
    if job.lease_until - time.time() < 0.75 * lease:
        with store.writing() as db:
            jobs.held(db, claim).lease_until = time.time() + lease
    return job.cancelling
