"""Take the manual's pictures of the console, on generated images: python -m tests.screenshots [FOLDER]

With a FOLDER, it also saves every page there, on a desktop and on a tablet, to look over.
"""

import sys
import tempfile
from pathlib import Path

from tests.browsing import chromium, watched_page
from tests.generated_field import write_field
from tests.support import ROOT, TOKEN, Server, frames, plants, run, written

MANUAL = {"models/field": "console-model.png", "label/field": "console-labelling.png"}
SCREENS = {"desktop": (1280, 800), "tablet": (768, 1024)}


def fill(server, folder):
    """Returns the console's pages."""
    dataset = server.dataset(plants(320), "field")
    spec = {"budget_seconds": 70, "max_ckr": 0.05, "objectives": ["cce", "nmw", "dm"], "members": 2}
    search = server.post("/searches", datasets=[dataset], **spec)
    server.finished(search["job"])
    server.post("/models/field/versions/3/approve", accept_ckr_bound=0.1)
    for name in ("robot 1", "robot 2"):
        token = server.post("/tokens", name=name, role="robot")["token"]
        run("cropward-robot", "pull", server.url, "field", "--dir", folder / name, CROPWARD_TOKEN=token)
    for command in (
        ("extract", written(frames(12), folder) / "images", "--name", "field"),
        ("arrange", "field", "--model", "field"),
        ("map", write_field(folder / "north field.tif"), "--out", folder / "map", "--rate", 200),
    ):
        server.command(*command).check_returncode()
    first = server.get("/queues/field")[:5]
    server.post("/queues/field/labels", labels={each["id"]: each["guess"] for each in first})
    flight = server.get("/maps")[0]["id"]
    lists = ["home", "datasets", "searches", "robots", "flights", "access"]
    return [*MANUAL, *lists, f"datasets/{dataset}", f"searches/{search['id']}", "models/field/2", f"flights/{flight}"]


def main(out):
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        server = Server(Path(folder))
        try:
            places = fill(server, Path(folder, "files"))
            for screen, (width, height) in SCREENS.items():
                with watched_page(browser, server.url, viewport={"width": width, "height": height}) as page:
                    for number, place in enumerate(places if out else MANUAL):
                        page.goto("about:blank")
                        page.goto(f"/#token={TOKEN}&to=/{place}", wait_until="networkidle")
                        if screen == "desktop" and place in MANUAL:
                            page.screenshot(path=ROOT / "docs" / MANUAL[place])
                        if out:
                            page.screenshot(path=out / f"{screen}-{number}.png", full_page=True)
        finally:
            server.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
