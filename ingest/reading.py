"""What every reader of a source does: decode on all cores, and list what it leaves out."""

import hashlib
import os
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from core.taxonomy import as_typed
from cropward_robot.errors import CropwardError, ImageError
from cropward_robot.images import require_rgb, working_copy
from ingest.dataset import Entry
from ingest.sources import SourceFile

_MAX_THREADS = 8
_BATCH_BYTES, _WAITING_BYTES = 2**20, 2**27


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
        return cls(name, label, digest, working_copy(rgb), origin=group, size=size_of(rgb))

    def entry(self, offset: int) -> Entry:
        shared: dict[str, Any] = dict(zip(self._fields, self, strict=True))
        height, width = shared.pop("pixels").shape[:2]
        del shared["mask"]
        return Entry(pack="", offset=offset, height=height, width=width, **shared)


def size_of(rgb: np.ndarray) -> str:
    return sys.intern(f"{rgb.shape[1]}x{rgb.shape[0]}")


Decode = Callable[..., Iterable[Picture]]
"""From the contents of some files to their pictures."""
_Task = tuple[SourceFile, Decode, list[bytes]]
_Failure = tuple[SourceFile, str]


class Reader:
    """Knows its classes from the names and label files alone, and decodes the images as it is iterated over."""

    format = ""
    rare_classes = False
    """Whether a class may have too few images to be tested, because its owner cannot simply leave it out."""

    def __init__(self) -> None:
        self.skipped: list[dict[str, str]] = []
        """The `file` and `reason` of everything left out. It grows as the images are read."""
        self.mask_classes = ""
        self._spellings: dict[str, Counter[str]] = defaultdict(Counter)

    def __len__(self) -> int:
        return sum(self.found.values())

    def __iter__(self) -> Iterator[Picture]:
        raise NotImplementedError

    @property
    def classes(self) -> list[str]:
        return sorted(self.found)

    @property
    def found(self) -> dict[str, int]:
        """How many labels each class has, under the commonest spelling of its name."""
        return {max(counts, key=counts.__getitem__): counts.total() for counts in self._spellings.values()}

    def count(self, label: str) -> None:
        """A crop's name that is typed another way must not become a class of weeds."""
        self._spellings[self.class_key(label)][label] += 1

    def class_key(self, label: str) -> str:
        return as_typed(label)

    def spellings(self) -> dict[str, str]:
        """The class of each label."""
        return {label: name for name in self.found for label in self._spellings[self.class_key(name)]}

    def regrouped(self, entries: list[Entry]) -> list[Entry]:
        """With what is known of their origins only once all are read."""
        return entries

    def nothing_readable(self) -> CropwardError:
        last = self.skipped[-1]
        return CropwardError(f"None of the images can be read. For one, {last['file']}: {last['reason']}.")

    def skip(self, file: SourceFile | str, reason: str) -> None:
        self.skipped.append({"file": file if isinstance(file, str) else file.name, "reason": reason})

    def decoded(self, work: Iterable[tuple[Decode, list[SourceFile]]], batch: int = 1) -> Iterator[Picture]:
        """Call each function with the contents of its files, with few files in memory at a time.

        A thread takes up to `batch` small files at once.
        """
        threads = min(os.cpu_count() or 1, _MAX_THREADS)
        pending: deque[tuple[int, Future[list[Picture | _Failure]]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for size, tasks in self._batches(work, batch):
                pending.append((size, pool.submit(_decode_all, tasks)))
                while len(pending) > threads + 1 or sum(size for size, _ in pending) > _WAITING_BYTES:
                    yield from self._finish(pending.popleft()[1])
            for _, future in pending:
                yield from self._finish(future)

    def _batches(self, work: Iterable[tuple[Decode, list[SourceFile]]], most: int) -> Iterator[tuple[int, list[_Task]]]:
        size, tasks = 0, []
        for decode, files in work:
            try:
                tasks.append((files[0], decode, [file.read() for file in files]))
            except ImageError as error:
                self.skip(files[0], str(error))
                continue
            size += sum(map(len, tasks[-1][2]))
            if len(tasks) >= most or size > _BATCH_BYTES:
                yield size, tasks
                size, tasks = 0, []
        yield size, tasks

    def _finish(self, future: Future[list[Picture | _Failure]]) -> Iterator[Picture]:
        for result in future.result():
            if isinstance(result, Picture):
                yield result
            else:
                self.skip(*result)


def _decode_all(tasks: list[_Task]) -> list[Picture | _Failure]:
    results: list[Picture | _Failure] = []
    for file, decode, contents in tasks:
        try:
            results += decode(*contents)
        except ImageError as error:
            results.append((file, str(error)))
    return results
