"""One process of a service. The embedded service starts each as `python -m cli.parts NAME [ARGUMENT...]`."""

import os
import signal
import socket
import sys
from urllib.parse import urlsplit

from core import logs
from core.settings import Settings
from worker.lifeline import when_orphaned

LOOPBACK = "127.0.0.1"
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # The mirror does its own retrying.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def api(settings: Settings, descriptor: str) -> None:
    import uvicorn

    from api.app import create_app

    config = uvicorn.Config(
        create_app(settings),
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
        log_config=None,
        access_log=False,
        server_header=False,
    )
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


def worker(settings: Settings, *queues: str) -> None:
    from worker.app import run_worker

    run_worker(settings, queues)


def keeper(settings: Settings) -> None:
    from worker.keeper import run_keeper

    run_keeper(settings)


def mlflow(settings: Settings, host: str, port: str) -> None:
    from store.mlflow_server import serve

    folder = settings.home / "mlflow"
    folder.mkdir(exist_ok=True)
    names = [urlsplit(settings.mlflow_url or "").hostname or LOOPBACK]
    serve(f"sqlite:///{folder / 'mlflow.db'}", str(folder / "artifacts"), host, int(port), names)


def run_part(name: str, *arguments: str) -> None:
    """With the settings in the environment."""
    settings = Settings.from_environment()
    os.environ.update(_ENVIRONMENT, TMPDIR=str(settings.scratch))
    logs.configure(name)
    globals()[name](settings, *arguments)


if __name__ == "__main__":
    # Each part leads a process group, which holds whatever it has started.
    when_orphaned(lambda: os.killpg(0, signal.SIGKILL))
    run_part(*sys.argv[1:])
