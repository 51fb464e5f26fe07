"""Open a zip or a tar so that listing it takes bounded memory, and reading it in any order takes linear time."""

import bz2
import gzip
import io
import lzma
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from core import settings
from core.errors import TooLarge

_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_HEADER_BYTES = 2**20
_INDEX_BYTES = 2**28
_REWINDS = 3


def too_many_files() -> TooLarge:
    return TooLarge(f"There are more than the limit of {settings.MAX_FILES:,} files. Send fewer.")


class _ZipIndex(io.BufferedReader):
    """`ZipFile` reads its whole index at once, and then makes an object of each entry. This counts them first."""

    listing = True

    def read(self, size: int | None = -1) -> bytes:
        if self.listing and (size or 0) > _INDEX_BYTES:
            raise too_many_files()
        content = super().read(size)
        if self.listing and size not in (None, -1) and content.count(b"PK\x01\x02") > settings.MAX_FILES:
            raise too_many_files()
        return content


def open_zip(path: Path, stack: ExitStack) -> zipfile.ZipFile:
    file = stack.enter_context(_ZipIndex(io.FileIO(path)))
    archive = stack.enter_context(zipfile.ZipFile(file))
    file.listing = False
    return archive


class Tar:
    """To go back in a compressed stream is to unpack it from its start. After a few times, it is unpacked to disk."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        file = stack.enter_context(path.open("rb"))
        opener = next((opener for magic, opener in _OPENERS.items() if file.peek(8).startswith(magic)), None)
        self._stream: IO[bytes] = stack.enter_context(opener(file)) if opener else file
        self._stack, self._rewinds = stack, _REWINDS if opener else None
        self._allowance: int | None = _HEADER_BYTES
        self._end = 0
        self.archive = tarfile.TarFile(fileobj=self)  # type: ignore[arg-type]

    def members(self) -> Iterator[tarfile.TarInfo]:
        for member in self.archive:
            yield member
            self._allowance = _HEADER_BYTES
        # The reader takes a cut between two members for the end. A whole tar ends with a block of zeros.
        self._allowance, self._end = None, self.archive.offset
        if self._last != bytes(tarfile.BLOCKSIZE):
            raise EOFError("its end is missing")

    def read(self, size: int) -> bytes:
        if self._allowance is None:
            return self._stream.read(size)
        self._allowance -= size
        if size < 0 or self._allowance < 0:
            raise tarfile.ReadError("a file's header is far too long")
        self._last = self._stream.read(size)
        return self._last

    def seek(self, position: int) -> int:
        if self._rewinds is not None and self._end and position < self.tell():
            self._rewinds -= 1
            if self._rewinds < 0:
                self._unpack()
        return self._stream.seek(position)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True

    def _unpack(self) -> None:
        plain = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._stream.seek(0)
        while plain.tell() < self._end and (chunk := self._stream.read(2**20)):
            plain.write(chunk)
        self._stream, self._rewinds = plain, None
