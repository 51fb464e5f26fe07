"""Labelled images from class folders."""

import hashlib
import io
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from cropward_robot.errors import CropwardError, ImageError
from cropward_robot.files import is_image
from cropward_robot.images import decode, working_copy
from ingest.sources import SourceFile


@dataclass(frozen=True)
class LabelledImage:
    name: str
    label: str
    digest: str
    """SHA-256 of the file."""
    pixels: np.ndarray
    """Its working copy."""


class ClassFolders:
    """Each folder is a class, and holds its images at any depth. Folders that wrap them all do not count."""

    def __init__(self, files: list[SourceFile]) -> None:
        images = [file for file in files if is_image(file.name)]
        depth = _class_depth([file.parts[:-1] for file in images])
        self.skipped: list[dict[str, str]] = []
        """The `file` and `reason` of everything left out. It grows as the images are read."""
        self._labelled: list[tuple[SourceFile, str]] = []
        spellings: dict[str, str] = {}
        for file in files:
            if not is_image(file.name):
                self._skip(file, "it is not an image file")
            elif len(file.parts) <= depth + 1:
                self._skip(file, "it is in no class folder")
            else:
                folder = file.parts[depth]
                self._labelled.append((file, spellings.setdefault(folder.casefold(), folder)))
        if not self._labelled:
            raise CropwardError(
                "There are no images in class folders. Put each class's images in a folder named after it."
            )
        self.classes = sorted(spellings.values())

    def __len__(self) -> int:
        return len(self._labelled)

    def __iter__(self) -> Iterator[LabelledImage]:
        """Read in the source's order and decode on every core, with few files in memory at a time."""
        threads = min(os.cpu_count() or 1, 8)
        pending: deque[tuple[SourceFile, Future[LabelledImage]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for file, label in self._labelled:
                try:
                    pending.append((file, pool.submit(_decoded, file.name, label, file.read())))
                except ImageError as error:
                    self._skip(file, str(error))
                if len(pending) > 4 * threads:
                    yield from self._finish(*pending.popleft())
            for waiting in pending:
                yield from self._finish(*waiting)

    def nothing_readable(self) -> CropwardError:
        last = self.skipped[-1]
        return CropwardError(f"None of the images can be read. For one, {last['file']}: {last['reason']}.")

    def _finish(self, file: SourceFile, future: Future[LabelledImage]) -> Iterator[LabelledImage]:
        try:
            yield future.result()
        except ImageError as error:
            self._skip(file, str(error))

    def _skip(self, file: SourceFile, reason: str) -> None:
        self.skipped.append({"file": file.name, "reason": reason})


def _decoded(name: str, label: str, content: bytes) -> LabelledImage:
    pixels = working_copy(decode(io.BytesIO(content)))
    return LabelledImage(name, label, hashlib.sha256(content).hexdigest(), pixels)


def _class_depth(folders: list[tuple[str, ...]]) -> int:
    """How many wrapping folders lie above the classes."""
    depth = 0
    while len({path[depth] for path in folders if len(path) > depth}) == 1:
        if not any(len(path) > depth + 1 for path in folders):
            break
        depth += 1
    return depth
