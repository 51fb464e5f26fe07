"""One part of a service on PostgreSQL, Redis and S3, in the foreground, for Compose or systemd to look after."""

import os
from collections.abc import Sequence
from pathlib import Path

from cli.parts import run_part
from cli.startup import listen, own_home, prepare_storage, shared_paths
from core.settings import SERVERS, Settings
from cropward_robot.errors import CropwardError
from store.outages import Patience, is_refusal, outage

_START_SECONDS = 60
_MIN_TOKEN_LENGTH = 16


def run_scaled(part: str, home: Path, host: str, port: int, queues: Sequence[str]) -> None:
    settings = Settings.from_environment(home)
    if part != "mlflow" and not settings.scaled:
        raise CropwardError(f"Set {', '.join(SERVERS)}. Without such servers, use `cropward serve`.")
    if part == "api" and len(settings.admin_token) < _MIN_TOKEN_LENGTH:
        raise CropwardError(f"Set CROPWARD_ADMIN_TOKEN to a secret of at least {_MIN_TOKEN_LENGTH} characters.")
    with own_home(home) as folder:
        os.environ.update(shared_paths(), CROPWARD_HOME=str(folder))
        if part == "mlflow":
            listen(host, port).close()
            return run_part(part, host, str(port))
        arguments = [str(listen(host, port).detach())] if part == "api" else queues if part == "worker" else []
        _await_storage(Settings.from_environment())
        return run_part(part, *arguments)


def _await_storage(settings: Settings) -> None:
    """Its servers may be starting too."""
    try:
        Patience(_START_SECONDS)(lambda: prepare_storage(settings))
    except Exception as error:
        if not (outage(error) or is_refusal(error)):
            raise
        detail = str(error).partition("\n")[0]
        names = "CROPWARD_DATABASE_URL, CROPWARD_BUCKET_URL and the AWS_ variables"
        raise CropwardError(f"Cannot use the database or the bucket: {detail}. Check {names}.") from error
