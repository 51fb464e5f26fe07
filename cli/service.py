"""The embedded service: API, workers, keeper and MLflow as processes over one home folder."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from cli.homes import admin_token, announce
from core.settings import Settings
from cropward_robot.commands import say
from cropward_robot.errors import CropwardError
from migrations import upgrade
from store import broker, jobs
from store.database import Store
from store.keys import make_signing_key
from worker.lifeline import spawn

LOOPBACK = "127.0.0.1"
_START_SECONDS = 180
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # The mirror does its own retrying.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


class Service:
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        self.settings, self._listener = settings, listener
        host, port = listener.getsockname()[:2]
        host = LOOPBACK if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{host}:{port}"
        self._parts: dict[str, tuple[object, ...]] = {
            "api": ("api", listener.fileno()),
            "keeper": ("keeper",),
            **{f"worker-{queue}": ("worker", queue) for queue in (broker.QUICK, broker.SEARCHES)},
            **({"mlflow": ("mlflow",)} if settings.mlflow_url else {}),
        }
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self) -> None:
        for name in self._parts:
            self._start(name)
        self._await("api", f"{self.url}/healthz")

    def await_mlflow(self) -> None:
        self._await("mlflow", f"{self.settings.mlflow_url}/health")

    def keep_running(self) -> None:
        """Restart whatever stops, until interrupted."""
        while True:
            time.sleep(1)
            for name, process in list(self._running.items()):
                if process.poll() is not None:
                    say(f"The {name} process stopped, and is being restarted. See {self._log(name)}.")
                    _end(process)
                    self._start(name)

    def stop(self) -> None:
        # Every part may be ended at any moment: the databases and blobs are written in whole steps.
        for process in self._running.values():
            _end(process)

    def _start(self, name: str) -> None:
        environment = {
            **os.environ,
            **_ENVIRONMENT,
            "CROPWARD_HOME": str(self.settings.home),
            "CROPWARD_ADMIN_TOKEN": self.settings.admin_token,
            "CROPWARD_MLFLOW_URL": self.settings.mlflow_url or "",
            "TMPDIR": str(self.settings.scratch),
            "no_proxy": f"{LOOPBACK},{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}",
        }
        if weights := os.environ.get("CROPWARD_WEIGHTS"):
            environment["CROPWARD_WEIGHTS"] = str(Path(weights).resolve())
        with self._log(name).open("ab") as log:
            self._running[name] = spawn(
                "cli.parts",
                *self._parts[name],
                cwd=self.settings.scratch,
                env=environment,
                stdout=log,
                stderr=log,
                pass_fds=[self._listener.fileno()] if name == "api" else [],
                start_new_session=True,
            )

    def _await(self, name: str, url: str) -> None:
        end = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False, timeout=1) as client:
            while self._running[name].poll() is None and time.monotonic() < end:
                with suppress(httpx.HTTPError):
                    client.get(url).raise_for_status()
                    return
                time.sleep(0.1)
        last = self._log(name).read_text(errors="replace").strip().rpartition("\n")[2]
        raise CropwardError(f"The {name} process did not start: {last} (see {self._log(name)}).")

    def _log(self, name: str) -> Path:
        return self.settings.home / "logs" / f"{name}.log"


@contextmanager
def running(home: Path, host: str = LOOPBACK, port: int = 0, mlflow: bool = True) -> Iterator[Service]:
    """The service, from the moment that its API answers. Port 0 takes any free one."""
    home = home.expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home / "lock", timeout=0))
        except Timeout:
            raise CropwardError(f"A service already runs on {home}. Stop it, or give another --home.") from None
        listener = stack.enter_context(_listen(host, port))
        mlflow_url = f"http://{LOOPBACK}:{free_port(port + 1 if port else 0)}" if mlflow else None
        settings = Settings(home, admin_token(home), mlflow_url)
        _prepare(settings)
        service = Service(settings, listener)
        stack.callback(service.stop)
        service.start()
        stack.enter_context(announce(home, service.url))
        yield service


def _prepare(settings: Settings) -> None:
    if not settings.database_path.exists() and settings.scratch.exists() and any(settings.scratch.iterdir()):
        raise CropwardError(f"{settings.scratch} holds files that are not Cropward's. Give an empty --home.")
    shutil.rmtree(settings.scratch, ignore_errors=True)
    for folder in (settings.scratch, settings.blobs, settings.home / "logs"):
        folder.mkdir(exist_ok=True)
    upgrade(settings)
    make_signing_key(settings)
    app = broker.celery_app(settings)
    broker.create_queues(app)
    with Store(settings).writing() as db:
        interrupted = jobs.reconcile(db, restarted=True)
    for job in interrupted:
        broker.publish(app, job)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CropwardError(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def free_port(preferred: int) -> int:
    try:
        with socket.create_server((LOOPBACK, preferred)) as probe:
            return probe.getsockname()[1]
    except (OSError, OverflowError):
        return free_port(0)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
