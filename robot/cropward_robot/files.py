"""Which files count as images, and writing a file so that a power cut cannot leave half of it."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path, PurePath

from cropward_robot.errors import CropwardError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic", ".heif")
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mjpg", ".mjpeg", ".h264"}
_LITTER = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"}


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or was left by an operating system."""
    return name.startswith(".") or name.lower() in _LITTER


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_video(name: str) -> bool:
    return PurePath(name).suffix.lower() in VIDEO_SUFFIXES


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file under `folder` but litter, in name order. Links are followed, but not round a loop."""
    real = folder.resolve()
    if real in above:
        return
    for path in sorted(folder.iterdir()):
        if is_litter(path.name):
            continue
        if path.is_dir():
            yield from walk(path, above | {real})
        else:
            yield path


def find_images(paths: list[Path], videos: bool = False) -> list[Path]:
    """The files named, and the images under the folders named."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            found += [file for file in walk(path) if is_image(file.name) or (videos and is_video(file.name))]
        else:
            found.append(path)
    if not found:
        raise CropwardError(f"No images in {', '.join(map(str, paths))}. Give JPEG, PNG, TIFF, WebP or BMP files.")
    return found


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path`, so that at every moment it holds either the old content or the new."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        move_durably(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def move_durably(draft: Path, path: Path) -> None:
    """Rename within one file system, with the content on disk before the name is."""
    _flush(draft)
    draft.replace(path)
    _flush(path.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
