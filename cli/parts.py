"""One process of the embedded service: `python -m cli.parts NAME [ARGUMENT]`."""

import logging
import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

from core.settings import Settings
from worker.lifeline import when_orphaned


def api(settings: Settings, descriptor: str) -> None:
    import uvicorn

    from api.app import create_app

    config = uvicorn.Config(create_app(settings), log_level="warning", timeout_keep_alive=75)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


def worker(settings: Settings, queue: str) -> None:
    from worker.app import run_worker

    run_worker(settings, queue)


def keeper(settings: Settings) -> None:
    from worker.keeper import run_keeper

    run_keeper(settings)


def mlflow(settings: Settings) -> None:
    folder = settings.home / "mlflow"
    folder.mkdir(exist_ok=True)
    options = {
        "backend-store-uri": f"sqlite:///{folder / 'mlflow.db'}",
        "artifacts-destination": folder / "artifacts",
        "host": "127.0.0.1",
        "port": urlsplit(settings.mlflow_url or "").port,
        "workers": 1,
        "uvicorn-opts": "--no-access-log",
    }
    arguments = [f"--{name}={value}" for name, value in options.items()]
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    subprocess.run([sys.executable, "-P", "-m", "mlflow", "server", *arguments], stdin=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    # Each part leads a process group, which holds whatever it has started.
    when_orphaned(lambda: os.killpg(0, signal.SIGKILL))
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s %(message)s")
    globals()[sys.argv[1]](Settings.from_environment(), *sys.argv[2:])
