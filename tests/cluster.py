"""The topology of docker-compose.yml as plain processes, which share no folder."""

import os
import signal
from contextlib import suppress

import psutil

from core.settings import Settings
from tests.servers import LOOPBACK, free_ports
from tests.support import BIN, TOKEN, Server, answers, environment, until


class Cluster(Server):
    def __init__(self, folder, servers, workers, mlflow=True, **variables):
        """Each of the `workers` for searches gets one core."""
        api_port, mlflow_port = free_ports(2)
        self.home, self.url = folder, f"http://{LOOPBACK}:{api_port}"
        self.variables = {"CROPWARD_ADMIN_TOKEN": TOKEN, **servers.new_setup(), **variables}
        self._parts = {"api": ["api", "--port", api_port], "keeper": ["keeper"], "quick": ["worker", "--queue=quick"]}
        if mlflow:
            self._parts["mlflow"] = ["mlflow", "--port", mlflow_port]
            self.variables["CROPWARD_MLFLOW_URL"] = f"http://{LOOPBACK}:{mlflow_port}"
        self._cores, self._running = {}, {}
        self.http = self.client(TOKEN)
        for _ in range(workers):
            self.add_worker()
        self.start()

    def add_worker(self):
        cores, name = sorted(os.sched_getaffinity(0)), f"worker-{len(self._cores)}"
        self._parts[name], self._cores[name] = ["worker"], cores[len(self._cores) % len(cores)]

    def start(self):
        """Each part that does not run, as Compose would."""
        for name, arguments in self._parts.items():
            if name not in self._running or self._running[name].poll() is not None:
                pinned = ["taskset", "--cpu-list", self._cores[name]] if name in self._cores else []
                command = [*pinned, BIN / "cropward", "run", *arguments, "--home", self.home / name]
                with (self.home / f"{name}.log").open("ab") as log:
                    options = {"env": environment(**self.variables), "stdout": log, "stderr": log}
                    self._running[name] = psutil.Popen(list(map(str, command)), start_new_session=True, **options)
        until(lambda: answers(f"{self.url}/healthz"))

    revive = start

    @property
    def settings(self):
        urls = {
            name: self.variables[f"CROPWARD_{name.upper()}"] for name in ("database_url", "redis_url", "bucket_url")
        }
        return Settings(self.home, **urls)

    def family(self):
        found = []
        for process in self._running.values():
            with suppress(psutil.NoSuchProcess):
                found += [process, *process.children(recursive=True)]
        return found

    def stop(self, how=signal.SIGTERM):
        family, running = self.family(), [each for each in self._running.values() if each.poll() is None]
        for process in running:
            process.send_signal(how)
        for process in running:
            process.wait(30)
        return family

    def mlflow_url(self):
        return self.variables["CROPWARD_MLFLOW_URL"]
