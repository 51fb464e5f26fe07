"""The files of an archive or a folder, read in place."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core import settings
from core.errors import TooLarge
from core.taxonomy import plain
from cropward_robot.errors import CropwardError, ImageError
from cropward_robot.files import is_image, is_litter, walk
from ingest.archives import Tar, open_zip, too_many_files

LABEL_SUFFIXES = {".csv", ".tsv", ".txt", ".names", ".yaml", ".yml", ".json", ".xml", ".xlsx", ".xls", ".ods"}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1
_MAX_NAME, _MAX_DEPTH = 1024, 32


@dataclass(frozen=True, slots=True, eq=False)
class SourceFile:
    parts: tuple[str, ...]
    size: int
    opener: Callable[[], bytes]

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def suffix(self) -> str:
        return "." + self.parts[-1].rpartition(".")[2].lower()

    @property
    def stem(self) -> str:
        return self.parts[-1].rpartition(".")[0]

    @property
    def is_image(self) -> bool:
        return is_image(self.parts[-1])

    def read(self) -> bytes:
        if self.size > settings.MAX_FILE_BYTES:
            raise ImageError(f"it is over the limit of {settings.MAX_FILE_BYTES:,} bytes for one file")
        try:
            return self.opener()
        except (*_DAMAGE, NotImplementedError) as error:
            raise ImageError(f"it cannot be read: {error}") from error


def require_archive(path: Path) -> None:
    if not (_is_tar(path) or zipfile.is_zipfile(path)):
        raise CropwardError(
            "The file is not a zip or tar archive, or was cut short. Pack the dataset's folder into one, and try again."
        )


def _is_tar(path: Path) -> bool:
    with suppress(*_DAMAGE, RecursionError), ExitStack() as stack:
        return bool(Tar(path, stack))
    return False


@contextmanager
def open_source(path: Path) -> Iterator[list[SourceFile]]:
    """The files at `path`, without litter, in the order that is quickest to read them in."""
    if path.is_dir():
        yield _checked(_folder_files(path))
        return
    require_archive(path)
    with ExitStack() as stack:
        try:
            # A tar that ends with a zip file looks like a zip too, so the tar test comes first.
            files = _checked(_tar_files(Tar(path, stack)) if _is_tar(path) else _zip_files(open_zip(path, stack)))
        except (*_DAMAGE, NotImplementedError, RecursionError) as error:
            raise CropwardError(f"The archive is damaged or was cut short ({error}). Pack it again.") from error
        yield files


def files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each with its name in the dataset. One split of a YOLO dataset brings the class names from above it."""
    yield from ((file.relative_to(folder).as_posix(), file) for file in walk(folder))
    names = folder.resolve().parent / "data.yaml"
    if (folder / "labels").is_dir() and names.is_file() and not any(map(_names_classes, folder.iterdir())):
        yield names.name, names


def _names_classes(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml", ".names") or file.name.lower() == "classes.txt"


def _folder_files(folder: Path) -> Iterator[SourceFile]:
    for name, file in files_in(folder):
        size, read = (file.stat().st_size, file.read_bytes) if file.is_file() else (0, _no_file)
        yield SourceFile(_parts(name), size, read)


def _no_file() -> bytes:
    raise ImageError("it is a link to nothing, or not a file")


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


def _tar_files(tar: Tar) -> Iterator[SourceFile]:
    def read(member: tarfile.TarInfo) -> bytes:
        try:
            file = tar.archive.extractfile(member)
        except (KeyError, RecursionError):
            file = None
        return file.read(member.size or settings.MAX_FILE_BYTES) if file else _no_file()

    for member in tar.members():
        parts = _parts(member.name)
        if member.issym() or member.islnk():
            try:
                tarfile.data_filter(member, "/archive")
            except tarfile.FilterError:
                raise _leaves(f"{member.name} -> {member.linkname}") from None
        yield SourceFile(() if member.isdir() else parts, member.size, partial(read, member))


def _parts(name: str) -> tuple[str, ...]:
    name = name.encode(errors="replace").decode()
    parts = re.split(r"[/\\]", name)
    if len(name) > _MAX_NAME or len(parts) > _MAX_DEPTH:
        raise TooLarge(f"The path {name[:80]!r}… is over the limit of {_MAX_NAME:,} letters or {_MAX_DEPTH} folders.")
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise _leaves(name)
    return tuple(plain(part) for part in parts if part.strip() not in ("", "."))


def _leaves(name: str) -> CropwardError:
    return CropwardError(f"The path {name!r} leaves the archive. Pack the dataset with relative paths.")


def _checked(files: Iterator[SourceFile]) -> list[SourceFile]:
    kept, total = [], 0
    for count, file in enumerate(files, 1):
        total += file.size
        if count > settings.MAX_FILES:
            raise too_many_files()
        if total > settings.MAX_UNPACKED_BYTES:
            raise TooLarge(f"It unpacks to over the limit of {settings.MAX_UNPACKED_BYTES:,} bytes. Send less.")
        if file.parts and not any(map(is_litter, file.parts)):
            kept.append(file)
    return kept
