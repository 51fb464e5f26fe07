"""What comes before any part of a service runs: its home, its storage and its port."""

import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from core.settings import Settings
from cropward_robot.errors import CropwardError
from migrations import upgrade
from store.database import Store
from store.keys import make_signing_key


@contextmanager
def own_home(home: Path) -> Iterator[Path]:
    """Lock it, and empty its scratch folder."""
    settings = Settings(home.expanduser().resolve())
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(settings.home / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise CropwardError(f"A service already runs on {settings.home}. Stop it, or give another --home.") from None
    try:
        ours = settings.database_path.exists() or settings.sign_of_life.exists()
        if not ours and settings.scratch.exists() and any(settings.scratch.iterdir()):
            raise CropwardError(f"{settings.scratch} holds files that are not Cropward's. Give an empty --home.")
        shutil.rmtree(settings.scratch, ignore_errors=True)
        settings.scratch.mkdir(exist_ok=True)
        settings.sign_of_life.touch()
        os.utime(settings.sign_of_life, (0, 0))
        yield settings.home
    finally:
        lock.release()


def prepare_storage(settings: Settings) -> None:
    """Make or migrate it. Any number of processes may do this at once."""
    upgrade(settings)
    make_signing_key(settings)
    with closing(Store(settings)) as store:
        store.blobs.create()


def shared_paths() -> dict[str, str]:
    """Variables that hold a path, for processes that run in another folder."""
    weights = os.environ.get("CROPWARD_WEIGHTS")
    return {"CROPWARD_WEIGHTS": str(Path(weights).resolve())} if weights else {}


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CropwardError(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
