"""What each release stored, for every later one to open. `make.py` makes the next."""

import json
import tarfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support import Server

FOLDER = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in FOLDER.glob("*/home.tar.xz"))


def unpacked(folder, release="0.1.0"):
    """The model `field` has versions 1 to 3, of which 1 and then 2 were approved. `rows`, of frames, has one."""
    with tarfile.open(FOLDER / release / "home.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    known = json.loads((folder / "known.json").read_text())
    return SimpleNamespace(folder=folder, home=folder / "home", robot=folder / "robot", **known)


@contextmanager
def serving(home):
    server = Server(home)
    try:
        yield server
    finally:
        server.stop()
