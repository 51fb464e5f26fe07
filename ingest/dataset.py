"""A dataset version: a manifest, and packs that hold its images' working copies as raw RGB, end to end.

Images are read from disk as they are needed, so a dataset need not fit in memory.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from core.taxonomy import Taxonomy

MANIFEST_FORMAT = 1
TRAIN, VALIDATION, CALIBRATION, TEST = SPLITS = ("train", "validation", "calibration", "test")

Locate = Callable[[str], Path]
"""From a pack's digest to its file."""


class Entry(NamedTuple):
    name: str
    label: str
    digest: str
    pack: str
    offset: int
    height: int
    width: int
    group: str = ""
    """Copies of one image share a group. A group lies in one split and counts as one plant."""
    split: str = ""


@dataclass(frozen=True)
class Manifest:
    taxonomy: Taxonomy
    entries: tuple[Entry, ...]

    def to_bytes(self) -> bytes:
        return json.dumps(
            {
                "format": MANIFEST_FORMAT,
                "classes": self.taxonomy.classes,
                "crops": self.taxonomy.crops,
                "columns": Entry._fields,
                "entries": self.entries,
            }
        ).encode()

    @classmethod
    def parse(cls, content: bytes) -> "Manifest":
        stored = json.loads(content)
        entries = (Entry(**dict(zip(stored["columns"], row, strict=True))) for row in stored["entries"])
        return cls(Taxonomy(tuple(stored["classes"]), tuple(stored["crops"])), tuple(entries))

    def counts(self) -> dict[str, dict[str, int]]:
        """Images of each class in each split."""
        counted = Counter((entry.label, entry.split) for entry in self.entries)
        return {name: {split: counted[name, split] for split in SPLITS} for name in self.taxonomy.classes}

    def images(self, locate: Locate, split: str | None = None) -> "Images":
        return Images(self.taxonomy, [e for e in self.entries if split in (None, e.split)], locate)


def read_pixels(entry: Entry, locate: Locate) -> np.ndarray:
    descriptor = os.open(locate(entry.pack), os.O_RDONLY)
    try:
        content = os.pread(descriptor, entry.height * entry.width * 3, entry.offset)
    finally:
        os.close(descriptor)
    return np.frombuffer(content, np.uint8).reshape(entry.height, entry.width, 3)


@dataclass(frozen=True)
class Images:
    """Some of a dataset's images."""

    taxonomy: Taxonomy
    entries: Sequence[Entry]
    locate: Locate

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> np.ndarray:
        return read_pixels(self.entries[index], self._packs)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (read_pixels(entry, self._packs) for entry in self.entries)

    @cached_property
    def _packs(self) -> Locate:
        return cache(self.locate)

    @cached_property
    def labels(self) -> np.ndarray:
        index = {name: number for number, name in enumerate(self.taxonomy.classes)}
        return np.array([index[entry.label] for entry in self.entries], dtype=int)

    @cached_property
    def is_crop(self) -> np.ndarray:
        return self.taxonomy.is_crop[self.labels]

    @property
    def groups(self) -> np.ndarray:
        return np.array([entry.group for entry in self.entries])

    def where(self, chosen: np.ndarray) -> "Images":
        """Those that a mask or an array of indices picks."""
        return Images(self.taxonomy, [self.entries[i] for i in np.arange(len(self))[chosen]], self.locate)

    def at_most(self, count: int) -> "Images":
        """A fixed sample, in the classes' proportions."""
        if len(self) <= count:
            return self
        by_class = np.lexsort((np.array([entry.digest for entry in self.entries]), self.labels))
        return self.where(by_class[np.linspace(0, len(self) - 1, count).astype(int)])
