"""Files named by the SHA-256 of their content. A blob is whole or absent, and never changes."""

import hashlib
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from cropward_robot.files import move_durably


class Blobs:
    def __init__(self, root: Path, scratch: Path) -> None:
        self._root, self._scratch = root, scratch

    def path(self, digest: str) -> Path:
        return self._root.joinpath(digest[:2], digest)

    def read(self, digest: str) -> bytes:
        return self.path(digest).read_bytes()

    def put(self, content: bytes) -> str:
        return self.put_stream(io.BytesIO(content))

    def put_stream(self, stream: IO[bytes], check: Callable[[Path], None] = lambda draft: None) -> str:
        """Store what `stream` holds, unless `check` raises on it."""
        checksum = hashlib.sha256()
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            draft = Path(folder, "blob")
            with draft.open("wb") as file:
                while chunk := stream.read(2**20):
                    checksum.update(chunk)
                    file.write(chunk)
            check(draft)
            return self._keep(draft, checksum.hexdigest())

    def take(self, draft: Path) -> str:
        """Move in a file from under the scratch folder."""
        with draft.open("rb") as file:
            return self._keep(draft, hashlib.file_digest(file, "sha256").hexdigest())

    def delete(self, digest: str) -> None:
        self.path(digest).unlink(missing_ok=True)

    def _keep(self, draft: Path, digest: str) -> str:
        self.path(digest).parent.mkdir(parents=True, exist_ok=True)
        move_durably(draft, self.path(digest))
        return digest
