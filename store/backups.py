"""A backup is a folder laid out like a home, whichever set-up it is of, and it restores to either.

The database is one snapshot, and goes in last. So a backup or a restore that was cut off has changed nothing that
counts, and can be run again.
"""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from sqlalchemy import delete, update

from core.settings import Settings
from cropward_robot.errors import CropwardError
from cropward_robot.files import move_durably, write_whole
from store import references, snapshots
from store.blobs import Blobs, copy_and_hash
from store.bucket import Bucket
from store.database import Store
from store.keys import make_signing_key, signing_key
from store.tables import Approval, Run, Secret, Version

Migrate = Callable[[Settings, str], None]
"""Brings a database to a revision."""

FORMAT = 1
_MARK, _ADMIN_TOKEN, _MLFLOW_DATABASE = "backup.json", "admin-token", "mlflow/mlflow.db"


class Copied(NamedTuple):
    blobs: int
    new: int
    faults: list[str]
    """Blobs that are needed, but were missing or damaged at the source."""


def back_up(settings: Settings, folder: Path, migrate: Migrate) -> Copied:
    """The service may be running. Blobs that `folder` has from an earlier backup are not copied again."""
    key, target = signing_key(settings), Settings(folder)
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise CropwardError(f"{folder} holds other files. Give an empty folder, or an earlier backup.")
    if target.signing_key_path.exists() and signing_key(target) != key:
        raise CropwardError(f"{folder} is a backup of another service. Give an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    write_whole(folder / _MARK, json.dumps({"format": FORMAT}).encode())
    with _drafting(target) as draft, closing(Store(settings)) as source:
        make_signing_key(target, key)
        if settings.scaled:
            with source.reading() as db:
                migrate(draft, snapshots.revision(db) or "base")
                with closing(Store(draft)) as copy, copy.writing() as into:
                    snapshots.copy_rows(db, into)
        else:
            # MLflow's goes first: a restore gives it what it lacks, but could not take back what it has too much.
            _copy_embedded(settings.home, folder, draft.home)
            snapshots.copy_file(settings.database_path, draft.database_path)
        copied = _copy_blobs(draft, source.blobs, Blobs(target.blobs, target.scratch))
        _put_in_place(draft, target)
    return copied


def restore(folder: Path, settings: Settings, migrate: Migrate) -> Copied:
    """Into a set-up that holds nothing. The backup is only read."""
    source = Settings(folder)
    if not ((folder / _MARK).exists() and source.database_path.exists()):
        raise CropwardError(f"{folder} is not a finished backup. Give the folder that `cropward backup` wrote.")
    key = signing_key(source)
    if not settings.scaled and (
        settings.database_path.exists() or (settings.signing_key_path.exists() and signing_key(settings) != key)
    ):
        raise CropwardError(f"{settings.home} has a service's data, which a restore never replaces. Give a new --home.")
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _drafting(settings) as draft, closing(Store(settings)) as target:
        shutil.copyfile(source.database_path, draft.database_path)
        _require_sound(draft)
        migrate(draft, "head")
        if isinstance(target.blobs, Bucket):
            migrate(settings, "head")
            with target.reading() as db:
                if not snapshots.is_empty(db):
                    raise CropwardError("The database has data, which a restore never replaces. Give an empty one.")
            target.blobs.create()
        copied = _copy_blobs(draft, Blobs(source.blobs, source.scratch), target.blobs)
        _refill_mlflow(draft, empty=settings.scaled or not (folder / _MLFLOW_DATABASE).exists())
        if settings.scaled:
            with target.writing() as db:
                db.execute(delete(Secret))  # A first start has made a key, which has signed nothing.
            make_signing_key(settings, key)
            with closing(Store(draft)) as copy, copy.reading() as db, target.writing() as into:
                snapshots.copy_rows(db, into)
        else:
            make_signing_key(settings, key)
            _copy_embedded(folder, settings.home, draft.home)
            _put_in_place(draft, settings)
    return copied


@contextmanager
def _drafting(target: Settings) -> Iterator[Settings]:
    """A home for databases in the making, on the target's file system."""
    target.scratch.mkdir(exist_ok=True)
    try:
        with FileLock(target.home / "lock", timeout=0), tempfile.TemporaryDirectory(dir=target.scratch) as folder:
            yield Settings(Path(folder))
    except Timeout:
        raise CropwardError(f"A service, a backup or a restore is using {target.home}. Stop it, or wait.") from None


def _require_sound(draft: Settings) -> None:
    try:
        with closing(sqlite3.connect(draft.database_path)) as connection:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = error
    if verdict != "ok":
        raise CropwardError(f"The backup's database is damaged ({verdict}). Restore another backup.")


def _copy_blobs(draft: Settings, source: Blobs, target: Blobs) -> Copied:
    with closing(Store(draft)) as copy, copy.reading() as db:
        found = references.find(db, source, target)
    there, here = ({blob.digest: blob.size for blob in each.listing()} for each in (source, target))
    new = 0
    for digest in found.kept & there.keys():
        if here.get(digest) != there[digest] and _copy_blob(digest, source, target, draft.home / "blob"):
            here[digest], new = there[digest], new + 1
    faults = [f"{found.needed[digest]} ({digest})" for digest in sorted(found.needed.keys() - here.keys())]
    return Copied(len(found.kept & here.keys()), new, faults)


def _copy_blob(digest: str, source: Blobs, target: Blobs, draft: Path) -> bool:
    with suppress(FileNotFoundError), closing(source.open(digest)) as stream:
        return copy_and_hash(stream, draft) == digest and bool(target.take(draft))
    return False


def _copy_embedded(source: Path, target: Path, draft: Path) -> None:
    """What only the embedded service has: its admin token, and MLflow's files."""
    if (source / _ADMIN_TOKEN).exists():
        shutil.copy2(source / _ADMIN_TOKEN, target)
    if (source / _MLFLOW_DATABASE).exists():
        (draft / _MLFLOW_DATABASE).parent.mkdir()
        snapshots.copy_file(source / _MLFLOW_DATABASE, draft / _MLFLOW_DATABASE)
    for path in (source / "mlflow/artifacts").rglob("*"):
        copy = target / path.relative_to(source)
        with suppress(FileNotFoundError):  # Its version has just been deleted.
            if path.is_file() and not (copy.exists() and _stamp(copy) == _stamp(path)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy)


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


def _refill_mlflow(draft: Settings, empty: bool) -> None:
    """Have the keeper copy everything again. MLflow keeps what it has, and gets the rest."""
    with closing(Store(draft)) as store, store.writing() as db:
        db.execute(update(Run).values(pending=True))
        db.execute(update(Approval).values(pending=True))
        if empty:
            db.execute(update(Run).values(mlflow_run_id=None))
            db.execute(update(Version).values(mlflow_version=None))


def _put_in_place(draft: Settings, target: Settings) -> None:
    for name in (_MLFLOW_DATABASE, draft.database_path.name):
        if (draft.home / name).exists():
            (target.home / name).parent.mkdir(exist_ok=True)
            for suffix in ("-wal", "-shm"):  # Left beside the file before, they would be applied to this one.
                (target.home / f"{name}{suffix}").unlink(missing_ok=True)
            move_durably(draft.home / name, target.home / name)
