"""Logs as JSON, one object a line, on standard error."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_CHATTY = ("alembic", "botocore", "celery", "httpcore", "httpx", "kombu", "mlflow", "urllib3", "uvicorn")
_SECRETS = (r"cw_[\w-]{43}", r"(?<=://)[^/@\s\"]*:[^/@\s\"]*(?=@)")
"""A token that the service made, and the user and password in an address."""


class _Lines(logging.Formatter):
    def __init__(self, fields: dict[str, object]) -> None:
        super().__init__()
        given = (os.environ.get(name, "").strip() for name in ("CROPWARD_ADMIN_TOKEN", "AWS_SECRET_ACCESS_KEY"))
        self._fields = fields
        self._secrets = re.compile("|".join((*_SECRETS, *(re.escape(each) for each in given if each))))

    def format(self, record: logging.LogRecord) -> str:
        said = {
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD},
            **({"exception": self.formatException(record.exc_info)} if record.exc_info else {}),
        }
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        own = {"time": when, "level": record.levelname.lower(), "logger": record.name, **self._fields}
        return json.dumps({**own, **{key: self._masked(value) for key, value in said.items()}})

    def _masked(self, value: object) -> object:
        return value if isinstance(value, int | float | None) else self._secrets.sub("[hidden]", str(value))


def configure(process: str, **fields: object) -> None:
    """Call it once in each process. `fields` go on every line, and so does the `extra` of a call to a logger."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines({"process": process, **fields}))
    level = logging.getLevelNamesMapping().get(os.environ.get("CROPWARD_LOG_LEVEL", "").upper(), logging.INFO)
    logging.basicConfig(level=level, handlers=[handler], force=True)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(max(level, logging.WARNING))
    os.environ["MLFLOW_CONFIGURE_LOGGING"] = "false"
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: logging.critical("The process failed: %s", error[1], exc_info=error)
