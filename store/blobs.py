"""Files named by the SHA-256 of their content. A blob is whole or absent, and never changes."""

import hashlib
import io
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from core.settings import Settings
from cropward_robot.files import move_durably
from store.outages import Patience

DIGEST = re.compile("[0-9a-f]{64}")


class Blob(NamedTuple):
    digest: str
    size: int
    stored_at: float
    """When it was last put. A blob that no row names yet may be about to get one."""


class Blobs:
    """In a folder. `store.bucket` has them in S3."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self._root, self._scratch = root, scratch

    def create(self) -> None:
        """Make the folder or the bucket, unless it is there."""
        self._root.mkdir(exist_ok=True)

    def path(self, digest: str) -> Path:
        """A local file to read, which does not exist if the blob does not."""
        return self._local(digest)

    def read(self, digest: str) -> bytes:
        return self.path(digest).read_bytes()

    def open(self, digest: str) -> IO[bytes]:
        """The stored bytes themselves, never a local copy. Raises `FileNotFoundError`."""
        return self._local(digest).open("rb")

    def stat(self, digest: str) -> Blob | None:
        try:
            found = self._local(digest).stat()
        except FileNotFoundError:
            return None
        return Blob(digest, found.st_size, found.st_mtime)

    def exists(self, digest: str) -> bool:
        return self.stat(digest) is not None

    def listing(self) -> Iterator[Blob]:
        names = (path.name for path in self._root.glob("??/*"))
        return filter(None, map(self.stat, filter(DIGEST.fullmatch, names)))

    def put(self, content: bytes) -> str:
        return self.put_stream(io.BytesIO(content))

    def put_stream(self, stream: IO[bytes], check: Callable[[Path], object] = lambda draft: None) -> str:
        """Store what `stream` holds, unless `check` raises on it."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            draft = Path(folder, "blob")
            digest = copy_and_hash(stream, draft)
            check(draft)
            self._keep(draft, digest)
        return digest

    def take(self, draft: Path) -> str:
        """Move in a file from under the scratch folder."""
        with draft.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._keep(draft, digest)
        return digest

    def delete(self, digest: str) -> None:
        self._local(digest).unlink(missing_ok=True)

    def _local(self, digest: str) -> Path:
        return self._root.joinpath(digest[:2], digest)

    def _keep(self, draft: Path, digest: str) -> None:
        self._local(digest).parent.mkdir(parents=True, exist_ok=True)
        os.utime(draft)
        move_durably(draft, self._local(digest))


def open_blobs(settings: Settings, job_folder: Path | None = None, patience: Patience | None = None) -> Blobs:
    if not settings.scaled:
        return Blobs(settings.blobs, settings.scratch)
    from store.bucket import Bucket

    return Bucket(settings, job_folder, patience or Patience(0))


def copy_and_hash(stream: IO[bytes], draft: Path) -> str:
    checksum = hashlib.sha256()
    with draft.open("wb") as file:
        while chunk := stream.read(2**20):
            checksum.update(chunk)
            file.write(chunk)
    return checksum.hexdigest()
