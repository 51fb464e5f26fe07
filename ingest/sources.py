"""The files of an archive or a folder, read in place: nothing is unpacked to disk."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core import settings
from core.errors import TooLarge
from core.taxonomy import plain
from cropward_robot.errors import CropwardError, ImageError
from cropward_robot.files import is_litter, walk

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1


@dataclass(frozen=True)
class SourceFile:
    parts: tuple[str, ...]
    size: int
    opener: Callable[[], bytes]

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    def read(self) -> bytes:
        if self.size > settings.MAX_FILE_BYTES:
            raise ImageError(f"it is over the limit of {settings.MAX_FILE_BYTES:,} bytes for one file")
        try:
            return self.opener()
        except (*_DAMAGE, NotImplementedError) as error:
            raise ImageError(f"it cannot be read: {error}") from error


def require_archive(path: Path) -> None:
    with suppress(*_DAMAGE):
        if tarfile.is_tarfile(path) or zipfile.is_zipfile(path):
            return
    raise CropwardError(
        "The file is not a zip or tar archive, or was cut short. Pack the class folders into one, and try again."
    )


@contextmanager
def open_source(path: Path) -> Iterator[list[SourceFile]]:
    """The files at `path`, without litter, in the order that is quickest to read them in."""
    if path.is_dir():
        yield _checked(
            SourceFile(_parts(file.relative_to(path).as_posix()), file.lstat().st_size, file.read_bytes)
            for file in walk(path)
        )
        return
    require_archive(path)
    # A tar that ends with a zip file looks like a zip too, so the tar test comes first.
    with _refusing_damage():
        archive = tarfile.open(path) if tarfile.is_tarfile(path) else zipfile.ZipFile(path)  # noqa: SIM115
    with archive:
        with _refusing_damage():
            files = _checked(_zip_files(archive) if isinstance(archive, zipfile.ZipFile) else _tar_files(archive))
        yield files


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, UnicodeDecodeError, NotImplementedError) as error:
        raise CropwardError(f"The archive is damaged or was cut short ({error}). Pack it again.") from error


def _zip_files(archive: zipfile.ZipFile) -> Iterator[SourceFile]:
    def read(member: zipfile.ZipInfo) -> bytes:
        with archive.open(member) as file:
            return file.read(member.file_size)  # A size given keeps a lying header from inflating further.

    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & _UTF8_NAME:
            with suppress(UnicodeError):  # macOS writes UTF-8 names without saying so.
                name = name.encode("cp437").decode()
        if member.flag_bits & _ENCRYPTED:
            raise CropwardError("The archive has a password. Pack it again without one.")
        parts = _parts(name)
        if not name.endswith(("/", "\\")):
            yield SourceFile(parts, member.file_size, partial(read, member))


def _tar_files(archive: tarfile.TarFile) -> Iterator[SourceFile]:
    def read(member: tarfile.TarInfo) -> bytes:
        try:
            file = archive.extractfile(member)
        except (KeyError, RecursionError):
            file = None
        if file is None:
            raise ImageError("it is a link to nothing in the archive, or not a file")
        return file.read(settings.MAX_FILE_BYTES)

    for member in archive:
        parts = _parts(member.name)
        if member.issym() or member.islnk():
            try:
                tarfile.data_filter(member, "/archive")
            except tarfile.FilterError:
                raise _leaves(f"{member.name} -> {member.linkname}") from None
        if not member.isdir():
            yield SourceFile(parts, member.size, partial(read, member))
    # The reader takes a cut between two members for the end. A whole tar ends with a block of zeros.
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError("its end is missing")


def _parts(name: str) -> tuple[str, ...]:
    name = name.encode(errors="replace").decode()
    parts = re.split(r"[/\\]", name)
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise _leaves(name)
    return tuple(plain(part) for part in parts if part.strip() not in ("", "."))


def _leaves(name: str) -> CropwardError:
    return CropwardError(f"The path {name!r} leaves the archive. Pack the class folders with relative paths.")


def _checked(files: Iterator[SourceFile]) -> list[SourceFile]:
    kept, total = [], 0
    for count, file in enumerate(files, 1):
        total += file.size
        if count > settings.MAX_FILES:
            raise TooLarge(f"There are more than the limit of {settings.MAX_FILES:,} files. Send fewer.")
        if total > settings.MAX_UNPACKED_BYTES:
            raise TooLarge(f"It unpacks to over the limit of {settings.MAX_UNPACKED_BYTES:,} bytes. Send less.")
        if file.parts and not any(map(is_litter, file.parts)):
            kept.append(file)
    return kept
