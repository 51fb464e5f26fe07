"""Make a release's fixture: a small home, a bundle, and what that release answered about them.

At each release, run `python -m tests.releases.make tests/releases/VERSION` and commit the folder. Never change it
afterwards. The images are generated, and the home's signing key and tokens guard nothing else.
"""

import io
import json
import sys
import tarfile
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

from tests.support import MASK_CLASSES, Server, encoded, frames, plants, run, until, written, zipped

LISTS = ["/datasets", "/searches", "/jobs", "/models", "/robots", "/queues", "/tokens"]
TINY = {"max_params": 12_000, "members": 2, "min_weed_removal": 0, "max_ckr": 0.2, "families": ["conv"]}


def small(files, side):
    """With few pixels and few colours, so that they pack well."""

    def shrunk(name, content):
        image = Image.open(io.BytesIO(content))
        image.thumbnail((side, side), Image.Resampling.NEAREST if name.startswith("masks/") else Image.Resampling.BOX)
        return encoded(image if name.startswith("masks/") else ImageOps.posterize(image, 3))

    return {name: shrunk(name, content) for name, content in files.items()}


def succeeded(server, accepted):
    job = server.finished(accepted["job"])
    assert job["state"] == "succeeded", job["error"]


def fill(server, robot):
    """Returns the robot's token."""
    first = small(plants(20, seed=1), 32)
    server.dataset(first, "field")
    field = server.dataset({**first, **small(plants(4, seed=2), 32)}, "field")
    rows = server.dataset(small(frames(12), 128), "rows", ["beet"], mask_classes=MASK_CLASSES)
    server.finished(server.send(zipped(first), "mistake", ["Maize"]).json()["job"])
    raw = zipped({name: content for name, content in small(frames(1, seed=3), 256).items() if "images/" in name})
    succeeded(server, server.http.post("/frames", files={"file": ("a.zip", raw)}, data={"name": "raw"}).json())
    server.mlflow()
    objectives = ["cce", "nmw", "dm"]
    succeeded(server, server.post("/searches", datasets=[field], budget_seconds=60, objectives=objectives, **TINY))
    succeeded(server, server.post("/searches", datasets=[rows], budget_seconds=40, **TINY | {"max_params": 20_000}))
    token = server.post("/tokens", name="robot 1", role="robot")["token"]
    server.http.delete(f"/tokens/{server.post('/tokens', name='leaver', role='viewer')['id']}").raise_for_status()
    for model, number in (("field", 1), ("field", 2), ("rows", 1)):
        server.post(f"/models/{model}/versions/{number}/approve", accept_ckr_bound=1)
    pulled = run("cropward-robot", "pull", server.url, "field", "--dir", robot, CROPWARD_TOKEN=token)
    assert pulled.returncode == 0, pulled.stderr
    (robot / "rows.bundle").write_bytes(server.http.get("/models/rows/approved").content)
    until(lambda: server.get("/models/rows/versions/1")["mlflow_version"])
    return token


def answers(server):
    paths = [*LISTS, "/queues/raw"]
    paths += [f"/datasets/{each['id']}/images?limit=5" for each in server.get("/datasets")]
    paths += [f"/searches/{each['id']}/trials" for each in server.get("/searches")]
    paths += [f"/models/{name}/{part}" for name in ("field", "rows") for part in ("versions", "approvals")]
    return {path: server.get(path) for path in paths}


def main(out):
    out.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        home, robot = Path(folder, "home"), Path(folder, "robot")
        home.mkdir()
        server = Server(home)
        try:
            known = {"robot_token": fill(server, robot), "answers": answers(server)}
        finally:
            server.stop()
        images = written(small(plants(2, seed=5), 32), home.with_name("images"))
        lines = run("cropward-robot", "classify", robot / "current.bundle", "images", cwd=folder).stdout.splitlines()
        known["decisions"] = [json.loads(line) for line in lines]
        scenes = written(small(frames(1, seed=6), 128), home.with_name("frames"))
        lines = run("cropward-robot", "detect", robot / "rows.bundle", "frames/images", cwd=folder).stdout.splitlines()
        known["detections"] = [json.loads(line) for line in lines]
        home.with_name("known.json").write_text(json.dumps(known))
        (out / "field.bundle").write_bytes((robot / "current.bundle").read_bytes())

        def anonymous(member):
            passing = member.name in ("home/logs", "home/scratch", "home/lock") or member.name.endswith("-shm")
            member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
            return None if passing else member

        with tarfile.open(out / "home.tar.xz", "w:xz", preset=9) as archive:
            for path in (home, robot, images, scenes, home.with_name("known.json")):
                archive.add(path, path.name, filter=anonymous)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
