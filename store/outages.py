"""Failures that are no fault of the request: a server is away, or a disk is full."""

import errno
import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from botocore import exceptions as s3
from sqlalchemy import exc as sql

Result = TypeVar("Result")

UNSTORABLE = sql.DataError
"""A value that PostgreSQL cannot hold or compare, like text with a NUL or a number past 32 bits."""

log = logging.getLogger(__name__)


def disk_is_full(error: BaseException) -> bool:
    if isinstance(error, sql.DBAPIError):
        code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)
        return code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "53100")
    if isinstance(error, s3.ClientError):
        return status_of(error) == 507
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def outage(error: BaseException) -> str | None:
    """What is wrong, in words that hold no address or secret, if trying again later may work."""
    if disk_is_full(error):
        return "a disk is full"
    if isinstance(error, sql.DBAPIError):
        if name := getattr(error.orig, "sqlite_errorname", None):  # SQLite calls a wrong query operational too.
            return "the database is busy" if name.startswith(("SQLITE_BUSY", "SQLITE_IOERR")) else None
        away = isinstance(error, sql.OperationalError) or error.connection_invalidated
        return "the database cannot be reached" if away else None
    if isinstance(error, sql.TimeoutError):
        return "the database is busy"
    lost = isinstance(error, s3.ConnectionError | s3.HTTPClientError | s3.IncompleteReadError)
    if lost or (isinstance(error, s3.ClientError) and status_of(error) >= 500):
        return "the bucket cannot be reached"
    return None


def is_refusal(error: BaseException) -> bool:
    """Whether the bucket's address, name or keys are wrong."""
    return isinstance(error, s3.ClientError | s3.BotoCoreError)


def status_of(error: s3.ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


class Patience:
    """Repeats a step while an outage lasts, for up to `seconds`. The step must be safe to repeat."""

    def __init__(self, seconds: float, full_disks: bool = False) -> None:
        """With `full_disks` it also waits for someone to make room."""
        self.waited = 0.0
        """Seconds in all, however many threads waited in them."""
        self._seconds, self._full_disks = seconds, full_disks
        self._counted, self._lock = 0.0, threading.Lock()

    def __call__(self, step: Callable[[], Result]) -> Result:
        first = tried = time.monotonic()
        while True:
            try:
                return step()
            except Exception as error:
                hopeless = outage(error) is None or (disk_is_full(error) and not self._full_disks)
                if hopeless or time.monotonic() >= first + self._seconds:
                    raise
                if tried == first:
                    log.warning("Waiting, as %s: %s", outage(error), str(error).partition("\n")[0])
            time.sleep(0.5)
            with self._lock:
                now = time.monotonic()
                self.waited += now - max(tried, self._counted)
                tried = self._counted = now
