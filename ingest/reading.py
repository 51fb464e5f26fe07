"""What every reader of a source does: decode on all cores, and list what it leaves out."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from cropward_robot.errors import CropwardError, ImageError
from ingest.sources import SourceFile


@dataclass(frozen=True)
class Picture:
    name: str
    label: str
    digest: str
    """SHA-256 of the file."""
    pixels: np.ndarray
    """Its working copy."""
    mask: np.ndarray | None = None
    """A frame's: 0 for soil, and otherwise the class's number plus one."""
    shrink: float = 1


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
