"""The process that does one job, or helps with a search: `python -m worker.child JOB ATTEMPT WORKER [HELPER]`.

It leaves a result or an error on the job; the supervisor does the rest.
"""

import importlib
import logging
import os
import sys
from pathlib import Path

from core import logs
from core.settings import Settings
from cropward_robot.errors import CropwardError
from store import jobs
from store.database import Store
from store.outages import disk_is_full, outage
from worker.attempt import Attempt
from worker.lifeline import when_orphaned

DISK_FULL, OUTAGE = os.EX_CANTCREAT, os.EX_TEMPFAIL
"""Exit statuses, for what it may be unable to write down."""

log = logging.getLogger(__name__)


def run(attempt: Attempt) -> None:
    try:
        importlib.import_module(f"worker.{attempt.job.kind}_job").run(attempt)
    except Exception as error:
        if isinstance(error, jobs.Superseded) or outage(error):
            raise
        reason = str(error)
        if not isinstance(error, CropwardError):
            log.exception("Job %s failed", attempt.job.id)
            reason = f"{type(error).__name__}: {reason[:500]} (the worker's log has more)"
        attempt.write(lambda _, job: setattr(job, "error", reason.replace("\0", "")))


def main(job_id: str, number: str, worker: str, helper_id: str | None = None) -> int:
    try:
        attempt = Attempt(Store(Settings.from_environment(), Path.cwd()), jobs.Claim(job_id, int(number)), worker)
        if helper_id:
            importlib.import_module("worker.search_job").assist(attempt, helper_id)
        else:
            run(attempt)
    except jobs.Superseded:
        pass
    except Exception as error:
        log.exception("Work on job %s stopped", job_id)
        return DISK_FULL if disk_is_full(error) else OUTAGE if outage(error) else 1
    return 0


if __name__ == "__main__":
    os.nice(5)  # Robots' polls come first. Threads inherit it, so it precedes them all.
    when_orphaned(lambda: os._exit(1))
    logs.configure("job", job=sys.argv[1])
    os._exit(main(*sys.argv[1:]))  # TensorFlow takes seconds to unload, and they would count against the budget.
