"""Real services, commands and files for the tests."""

import io
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from cli.generated import CROPS, SPECIES, frame, seedling
from core.settings import Settings

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
TOKEN = "test-admin-token"
MASK_CLASSES = "weed=1,beet=2"


def environment(**more):
    """With no pretrained weights, as on a machine with no network."""
    clean = {key: value for key, value in os.environ.items() if not key.startswith("CROPWARD_")}
    return {**clean, "CROPWARD_WEIGHTS": str(ROOT / "tests"), **more}


def run(command, *arguments, cwd=None, **variables):
    return subprocess.run(
        [BIN / command, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env=environment(**variables)
    )


def assert_refused(result, *words):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    for word in words:
        assert word in result.stderr


def until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.2)
    return value


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.HTTPError:
        return False


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(buffer, kind, **options)
    return buffer.getvalue()


def plants(each=8, seed=0, species=tuple(SPECIES)):
    """Generated images by their path in an archive."""
    rng = np.random.default_rng(seed)
    return {f"{name}/{seed}-{n}.png": encoded(seedling(SPECIES[name], rng)) for name in species for n in range(each)}


def frames(count, seed=0):
    """Generated frames and their masks, by their path in an archive."""
    rng = np.random.default_rng(seed)
    made = (zip(("images", "masks"), frame(rng), strict=True) for _ in range(count))
    return {f"{folder}/{seed}-{n}.png": encoded(pixels) for n, pair in enumerate(made) for folder, pixels in pair}


def written(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Server:
    """`cropward serve`, as a user starts it."""

    def __init__(self, home, launcher=(), **variables):
        self.home, self.launcher, self.variables = home, launcher, {"CROPWARD_ADMIN_TOKEN": TOKEN, **variables}
        self.start()

    def start(self):
        (self.home / "address").unlink(missing_ok=True)
        command = [*self.launcher, BIN / "cropward", "serve", "--home", self.home, "--port", "0"]
        self.process = psutil.Popen(command, env=environment(**self.variables))
        self.url = until(lambda: (self.files / "address").exists() and (self.files / "address").read_text())
        self.http = self.client(TOKEN)

    @property
    def files(self):
        """The home as the service sees it, whatever the `launcher` has mounted there."""
        return Path(f"/proc/{self.process.pid}/root{self.home}") if self.launcher else self.home

    @property
    def settings(self):
        return Settings(self.files)

    def family(self):
        return self.process.children(recursive=True)

    def revive(self):
        """`serve` restarts by itself whatever stops."""

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=f"{self.url}/v1", headers=headers, timeout=60, trust_env=False)

    def stop(self, how=signal.SIGINT):
        """Returns the processes that it had."""
        family = self.family()
        self.process.send_signal(how)
        self.process.wait(30)
        return family

    def processes(self, *words):
        def matches(process):
            try:
                return set(words) <= set(process.cmdline())
            except psutil.Error:
                return False

        return list(filter(matches, self.family()))

    def command(self, *arguments):
        return run("cropward", *arguments, "--server", self.url, CROPWARD_TOKEN=TOKEN)

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def send(self, content, name, crops=CROPS, **form):
        return self.http.post(
            "/datasets", files={"file": ("a.zip", content)}, data={"name": name, "crops": ",".join(crops), **form}
        )

    def finished(self, job):
        until(lambda: self.get(f"/jobs/{job}")["finished_at"], 300)
        return self.get(f"/jobs/{job}")

    def dataset(self, files, name, crops=CROPS, **form):
        accepted = self.send(zipped(files), name, crops, **form).raise_for_status().json()
        job = self.finished(accepted["job"])
        assert job["state"] == "succeeded", job["error"]
        return accepted["id"]

    def mlflow_url(self):
        return self.get("/info")["mlflow_url"]

    def mlflow(self):
        import mlflow

        url = self.mlflow_url()
        until(lambda: answers(f"{url}/health"))
        mlflow.set_tracking_uri(url)
        mlflow.set_registry_uri(url)
        return mlflow.MlflowClient(url, url)
