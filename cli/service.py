"""The embedded service: API, workers, keeper and MLflow as processes over one home folder."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from math import inf
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from cli.homes import admin_token, announce
from cli.parts import LOOPBACK
from cli.startup import listen, own_home, prepare_storage, shared_paths
from core.settings import SERVERS, Settings
from cropward_robot.commands import say
from cropward_robot.errors import CropwardError
from store import broker, crews, jobs
from store.database import Store
from worker.lifeline import spawn

_START_SECONDS = 180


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
            **({"mlflow": ("mlflow", LOOPBACK, urlsplit(settings.mlflow_url).port)} if settings.mlflow_url else {}),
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
            **dict.fromkeys(SERVERS, ""),
            **shared_paths(),
            "CROPWARD_HOME": str(self.settings.home),
            "CROPWARD_ADMIN_TOKEN": self.settings.admin_token,
            "CROPWARD_MLFLOW_URL": self.settings.mlflow_url or "",
            "TMPDIR": str(self.settings.scratch),
            "no_proxy": f"{LOOPBACK},{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}",
        }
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
    with ExitStack() as stack:
        home = stack.enter_context(own_home(home))
        listener = stack.enter_context(listen(host, port))
        mlflow_url = f"http://{LOOPBACK}:{free_port(port + 1 if port else 0)}" if mlflow else None
        settings = Settings(home, admin_token(home), mlflow_url)
        _prepare(settings)
        service = Service(settings, listener)
        stack.callback(service.stop)
        service.start()
        stack.enter_context(announce(home, service.url))
        yield service


def _prepare(settings: Settings) -> None:
    (settings.home / "logs").mkdir(exist_ok=True)
    prepare_storage(settings)
    app = broker.celery_app(settings)
    broker.create_queues(app)
    with closing(Store(settings)) as store, store.writing() as db:
        # No worker, lease or message outlives the service, so none is waited for.
        jobs.take_back(db, inf)
        crews.forget_silent(db, inf)
        jobs.forget_messages(db)
        interrupted = jobs.to_announce(db, settings.lease_seconds)
    for job in interrupted:
        broker.publish(app, job)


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
