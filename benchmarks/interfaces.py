"""Each feature through each interface, on a small input and on one ten times larger: python -m benchmarks.interfaces

The images are generated. Searches and maps take the budget that they are given, so they have benchmarks of their own.
"""

import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from benchmarks.common import keep
from benchmarks.ingest import write_archive
from cli.generated import CROPS
from cropward_robot import Ensemble
from cropward_robot.images import decode
from tests.browsing import chromium, drop, press, watched_page
from tests.generated_field import field, write_geotiff
from tests.support import TOKEN, Server, frames, run, written

PLANTS, FRAMES = 500, 10
TIMES: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.monotonic()
    yield
    TIMES[name].append(round(time.monotonic() - start, 2))


class Round:
    def __init__(self, server: Server, page: Page, folder: Path, times: int) -> None:
        self._server, self._page, self._folder, self._times, self._name = server, page, folder, times, f"x{times}"
        folder.mkdir()
        write_archive(folder / "plants.zip", PLANTS * times, 150, "jpeg")
        zipfile.ZipFile(folder / "plants.zip").extractall(folder / "plants")
        written(frames(FRAMES * times), folder)

    def command(self, name: str, *arguments: object, program: str = "cropward") -> None:
        with timed(f"{program} {name}"):
            place = {"CROPWARD_HOME": str(self._server.home), "CROPWARD_TOKEN": TOKEN}
            result = run(program, name, *arguments, cwd=self._folder, **place)
        assert result.returncode == 0, result.stderr

    def get(self, what: str, path: str) -> None:
        with timed(f"REST: {what}"):
            self._server.http.get(path).raise_for_status()

    def look(self, what: str, place: str) -> None:
        """Until the page and the pictures in view have loaded. That takes half a second of quiet to tell."""
        self._page.goto("about:blank")
        with timed(f"console: {what}"):
            self._page.goto(f"/#token={TOKEN}&to={place}", wait_until="networkidle")

    def datasets(self) -> None:
        server, name, page = self._server, self._name, self._page
        with timed("REST: upload"):
            server.finished(server.send((self._folder / "plants.zip").read_bytes(), f"{name} rest").json()["job"])
        self.command("upload", "plants", "--crops", ",".join(CROPS), "--name", name)
        path = f"/datasets/{server.get('/datasets')[0]['id']}"
        self.look("datasets", "/datasets")
        with timed("console: upload a folder"):
            drop(page, self._folder / "plants")
            press(page, "Upload")
            for crop in CROPS:
                page.get_by_label(crop).check()
            press(page, "Make the dataset")
            page.get_by_role("heading", name="Health").wait_for()
        self.get("health", f"{path}/health")
        self.get("images", f"{path}/images")
        self.get("export", f"{path}/export")
        self.command("health", name)
        self.command("export", name, "--format", "coco", "--out", "coco.zip")
        self.look("a dataset", path)
        self.command("correct", name, "--drop", server.get(f"{path}/images")[0]["digest"])

    def models(self) -> None:
        self.command("pull", self._server.url, "field", "--dir", ".", program="cropward-robot")
        self.command("classify", "current.bundle", "plants", program="cropward-robot")
        self.command("detect", "current.bundle", "images", program="cropward-robot")
        ensemble = Ensemble.load(self._folder / "current.bundle")
        pictures, scenes = (list(map(decode, self._folder.glob(each))) for each in ("plants/*/*", "images/*"))
        with timed("Python: classify"):
            ensemble.classify(pictures)
        with timed("Python: detect"):
            list(map(ensemble.detect, scenes))
        self.command("evaluate", "current.bundle", "plants")
        self.command("recalibrate", "field", 1, self._name)
        number = self._server.get("/models/field/versions")[-1]["version"]
        self.command("compare", "field", number)
        self.command("try-photo", "field", number, next(self._folder.glob("plants/*/*")))
        self.look("a version", f"/models/field/{number}")
        self.command("approve", "field", number, "--accept-ckr-bound", 1)
        self.command("rollback", "field")

    def labelling(self) -> None:
        name = self._name
        self.command("extract", "images", "--name", name)
        self.command("arrange", name, "--model", "field")
        self.command("plants", name)
        self.command("review", name, "--out", "review")
        self.look("a queue", f"/label/{name}")
        ids = [each["id"] for each in self._server.get(f"/queues/{name}?limit=1000")]
        self.command("label", name, *ids, "--as", "grass-weed")
        self.command("save-labels", name)

    def maps(self) -> None:
        picture = field()[0]
        wide = np.hstack([picture[:, :: (-1) ** number] for number in range(self._times)])
        self.command(
            "map", write_geotiff(self._folder / "field.tif", wide), "--out", "map", "--server", self._server.url
        )
        made = self._server.get("/maps")[0]["id"]
        self.command("prescribe", made, "--rate", 200, "--out", "map")
        self.get("a map's tile", f"/maps/{made}/fields/0/weeds/0/1/1")
        self.look("a flight", f"/flights/{made}")

    def operation(self) -> None:
        self.command("doctor")
        self.command("backup", "backup")
        self.command("restore", "backup", "--home", "restored")
        self.command("gc")


def main() -> None:
    for program in ("cropward", "cropward-robot"):
        with timed(f"{program} --help"):
            run(program, "--help")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        with timed("cropward serve, until the API answers"):
            server = Server(Path(folder, "home"))
        try:
            with timed("and then until MLflow does"):
                server.mlflow()
            write_archive(archive := Path(folder, "field.zip"), PLANTS + 1, 96, "jpeg")
            dataset = server.send(archive.read_bytes(), "field").json()
            server.finished(dataset["job"])
            search = server.post("/searches", datasets=[dataset["id"]], budget_seconds=30, min_weed_removal=0)
            server.finished(search["job"])
            server.post("/models/field/versions/1/approve", accept_ckr_bound=1)
            with watched_page(browser, server.url) as page:
                for times in (1, 10):
                    one = Round(server, page, Path(folder, str(times)), times)
                    for topic in (one.datasets, one.models, one.labelling, one.maps, one.operation):
                        topic()
        finally:
            server.stop()
            keep("interfaces", TIMES)
            for name, seconds in TIMES.items():
                print(f"{name:40}", *(f"{each:7.2f}" for each in seconds))


if __name__ == "__main__":
    main()
