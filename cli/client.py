"""A client of the REST API."""

import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx

from cropward_robot.commands import say
from cropward_robot.errors import CropwardError
from cropward_robot.files import is_image, move_durably
from cropward_robot.rest import connect, problem, reaching

_SHOWN = 20


class Client:
    def __init__(self, url: str, token: str) -> None:
        self._url = url
        with reaching(url):
            self._http = connect(url, token, timeout=600)

    @staticmethod
    def path(*parts: object) -> str:
        return "".join(f"/{quote(str(part), safe='')}" for part in parts)

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        with reaching(self._url):
            response = self._http.request(method, path, **options)
        if not response.is_success:
            raise problem(response)
        return response

    def get(self, path: str) -> Any:
        return self.call("GET", path).json()

    def post(self, path: str, **body: Any) -> Any:
        """What is None is left to the service's default."""
        return self.call("POST", path, json={key: body[key] for key in body if body[key] is not None}).json()

    def every(self, path: str) -> Iterator[Any]:
        """The items of a list, page after page."""
        page = self.call("GET", path)
        yield from page.json()
        while "next" in page.links:
            page = self.call("GET", path, params=httpx.URL(page.links["next"]["url"]).params)
            yield from page.json()

    def dataset_id(self, name_or_id: str, state: str = "ready") -> str:
        """A name stands for that dataset's latest version, or its latest draft."""
        named = (each["id"] for each in self.every("/datasets") if (each["name"], each["state"]) == (name_or_id, state))
        return next(named, name_or_id)

    def send(self, path: str, source: Path, name: str, **form: str | None) -> dict[str, Any]:
        """Send a folder or an archive, and return the result of the job that reads it."""
        say(f"Uploading {source} as {name}.")
        with as_archive(source) as file:
            data = {"name": name, **{key: value for key, value in form.items() if value}}
            accepted = self.call("POST", path, data=data, files={"file": ("archive", file)}).json()
        return self.wait(accepted["job"])

    def upload(
        self, source: Path, name: str, crops: list[str], mask_classes: str = "", **form: str | None
    ) -> dict[str, Any]:
        return self.introduce(
            self.send("/datasets", source, name, crops=",".join(crops), mask_classes=mask_classes, **form)
        )

    def introduce(self, result: dict[str, Any]) -> dict[str, Any]:
        """Say what a dataset's job has made, and return the dataset."""
        dataset = self.get(path := f"/datasets/{result['dataset']}")
        if dataset["version"] is None:
            values = ",".join(f"CLASS={value}" for value in dataset.get("mask_values") or ())
            options = "--crops A,B" + f" --mask-classes '{values}'" * bool(values)
            say(f"It is read as {dataset['format']}. Next: cropward mark-crops {dataset['id']} {options}")
            return dataset
        counted = f"{dataset['images']} images, {len(dataset['classes'])} classes, read as {dataset['format']}"
        say(f"{dataset['name']} version {dataset['version']}: {counted}. Crops: {', '.join(dataset['crops'])}.")
        tell_skipped(dataset["skipped"])
        for finding in self.get(f"{path}/health")["findings"]:
            if finding["level"] != "note" and finding["kind"] != "skipped":
                say(finding["message"])
        return dataset

    def download(self, path: str, target: Path, **params: str) -> None:
        """Stream an answer to a file, which appears only once it is whole."""
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            with reaching(self._url), self._http.stream("GET", path, params=params) as response:
                if not response.is_success:
                    response.read()
                    raise problem(response)
                with Path(folder, "draft").open("wb") as file:
                    file.writelines(response.iter_bytes())
            move_durably(Path(folder, "draft"), target)

    def wait(self, job_id: str) -> dict[str, Any]:
        """Show a job's progress, and return its result. An interrupt cancels it."""
        told = ("", 0.0)
        try:
            while (job := self.get(f"/jobs/{job_id}"))["state"] in ("queued", "running"):
                if job["progress"] and (job["message"] != told[0] or time.monotonic() > told[1] + 20):
                    told = (job["message"], time.monotonic())
                    left = "" if job["seconds_left"] is None else f", about {job['seconds_left']:.0f} s left"
                    say(f"{job['progress']:4.0%} {job['message']}{left}")
                time.sleep(1.0 if (job["seconds_left"] or 0) > 10 else 0.2)
        except KeyboardInterrupt:
            with suppress(CropwardError):
                self.post(f"/jobs/{job_id}/cancel")
            raise
        if job["state"] != "succeeded":
            raise CropwardError(job["error"] or "The job was cancelled.")
        return job["result"]

    def versions_made(self, job_id: str) -> list[dict[str, Any]]:
        made = self.wait(job_id)["versions"]
        return [self.get(self.path("models", each["model"], "versions", each["version"])) for each in made]


def tell_skipped(skipped: list[dict[str, str]]) -> None:
    for item in skipped[:_SHOWN]:
        say(f"Skipped {item['file']}: {item['reason']}.")
    if len(skipped) > _SHOWN:
        say(f"Skipped {len(skipped) - _SHOWN} more files.")


@contextmanager
def as_archive(source: Path) -> Iterator[IO[bytes]]:
    from ingest.sources import LABEL_SUFFIXES, files_in  # It loads NumPy, which most commands do without.

    with tempfile.TemporaryFile() if source.is_dir() else source.open("rb") as file:
        if source.is_dir():
            with zipfile.ZipFile(file, "w") as archive:
                for name, path in files_in(source):
                    if is_image(path.name) or path.suffix.lower() in LABEL_SUFFIXES:
                        _pack(archive, name.encode(errors="replace").decode(), path)
            file.seek(0)
        yield file


def _pack(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    if not path.is_file():
        archive.writestr(name, b"")  # An empty member has the service list the file as unreadable.
        return
    with path.open("rb") as content, archive.open(name, "w", force_zip64=path.stat().st_size > 2**30) as member:
        shutil.copyfileobj(content, member)
