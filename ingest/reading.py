"""What every reader of a source does: decode on all cores, and list what it leaves out."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from cropward_robot.errors import CropwardError, ImageError
from cropward_robot.images import require_rgb, working_copy
from ingest.dataset import Entry
from ingest.sources import SourceFile


class Picture(NamedTuple):
    """A labelled image on its way into a dataset. `Entry` says what the fields that they share mean."""

    name: str
    label: str
    digest: str
    """SHA-256 of the file."""
    pixels: np.ndarray
    """Its working copy."""
    mask: np.ndarray | None = None
    """A frame's: 0 for soil, and otherwise the class's number plus one."""
    shrink: float = 1
    light: float | None = None
    plant: str = ""
    origin: str = ""
    given: str = ""
    size: str = ""
    box: str = ""

    @classmethod
    def of(cls, name: str, label: str, rgb: np.ndarray, group: str = "", digest: str = "") -> "Picture":
        """A single plant, of any size. Those of one `group` lie in one split. The digest is by default its pixels'."""
        rgb = require_rgb(rgb)
        digest = digest or hashlib.sha256(rgb.data).hexdigest()
        return cls(name, label, digest, working_copy(rgb), origin=group, size=f"{rgb.shape[1]}x{rgb.shape[0]}")

    def entry(self, offset: int) -> Entry:
        shared = {field: getattr(self, field) for field in self._fields if field not in ("pixels", "mask")}
        return Entry(pack="", offset=offset, height=self.pixels.shape[0], width=self.pixels.shape[1], **shared)


class Reader:
    def __init__(self) -> None:
        self.skipped: list[dict[str, str]] = []
        """The `file` and `reason` of everything left out. It grows as the images are read."""

    def nothing_readable(self) -> CropwardError:
        last = self.skipped[-1]
        return CropwardError(f"None of the images can be read. For one, {last['file']}: {last['reason']}.")

    def skip(self, file: SourceFile, reason: str) -> None:
        self.skipped.append({"file": file.name, "reason": reason})

    def decoded(self, work: Iterable[tuple[Callable[..., Picture], list[SourceFile]]]) -> Iterator[Picture]:
        """Call each function with the contents of its files, with few files in memory at a time."""
        threads = min(os.cpu_count() or 1, 8)
        pending: deque[tuple[SourceFile, Future[Picture]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for decode, files in work:
                try:
                    pending.append((files[0], pool.submit(decode, *(file.read() for file in files))))
                except ImageError as error:
                    self.skip(files[0], str(error))
                if len(pending) > 4 * threads:
                    yield from self._finish(*pending.popleft())
            for waiting in pending:
                yield from self._finish(*waiting)

    def _finish(self, file: SourceFile, future: Future[Picture]) -> Iterator[Picture]:
        try:
            yield future.result()
        except ImageError as error:
            self.skip(file, str(error))
