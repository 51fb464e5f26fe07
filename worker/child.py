"""The process that does one job. It leaves a result or an error on the job; the supervisor does the rest."""

import importlib
import logging
import os
import sys
from contextlib import suppress

from core.settings import Settings
from cropward_robot.errors import CropwardError
from store import jobs
from store.database import Store
from worker.attempt import Attempt
from worker.lifeline import when_orphaned

log = logging.getLogger(__name__)


def run(attempt: Attempt) -> None:
    try:
        importlib.import_module(f"worker.{attempt.job.kind}_job").run(attempt)
    except jobs.Superseded:
        raise
    except Exception as error:
        reason = str(error)
        if not isinstance(error, CropwardError):
            log.exception("Job %s failed", attempt.job.id)
            reason = f"{type(error).__name__}: {reason[:500]} (the worker's log has more)"
        with attempt.writing() as (_, job):
            job.error = reason


if __name__ == "__main__":
    when_orphaned(lambda: os._exit(1))
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s %(message)s")
    with suppress(jobs.Superseded):
        run(Attempt(Store(Settings.from_environment()), jobs.Claim(sys.argv[1], int(sys.argv[2]))))
    os._exit(0)  # TensorFlow takes seconds to unload, and they would count against the budget.
