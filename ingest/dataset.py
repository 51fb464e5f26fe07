"""A dataset version: a manifest, and packs that hold its images' working copies as raw RGB, end to end.

A frame's mask follows its pixels. Images are read from disk as they are needed, so a dataset need not fit in memory.
"""

import json
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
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
    """A plant's class. A frame's is `crop`, `weed`, `crop and weed` or `soil`."""
    digest: str
    pack: str
    offset: int
    height: int
    width: int
    group: str = ""
    """Copies of one image share a group. A group lies in one split and counts as one plant."""
    split: str = ""
    light: float | None = None
    """A light sensor's value."""
    shrink: float = 1
    """Of a frame: its file's pixels to one of those stored."""


@dataclass(frozen=True)
class Manifest:
    taxonomy: Taxonomy
    entries: tuple[Entry, ...]
    mask_classes: str = ""
    """As the user wrote them. A dataset of single plants has none."""

    @property
    def frames(self) -> bool:
        return bool(self.mask_classes)

    @property
    def labels(self) -> list[str]:
        return sorted({entry.label for entry in self.entries} if self.frames else self.taxonomy.classes)

    def roles(self, label: str) -> list[str]:
        """Those that an image with this label shows."""
        return label.split(" and ") if self.frames else ["crop" if label in self.taxonomy.crops else "weed"]

    def to_bytes(self) -> bytes:
        return json.dumps(
            {
                "format": MANIFEST_FORMAT,
                "classes": self.taxonomy.classes,
                "crops": self.taxonomy.crops,
                "mask_classes": self.mask_classes,
                "columns": Entry._fields,
                "entries": self.entries,
            }
        ).encode()

    @classmethod
    def parse(cls, content: bytes) -> "Manifest":
        stored = json.loads(content)
        entries = (Entry(**dict(zip(stored["columns"], row, strict=True))) for row in stored["entries"])
        return cls(Taxonomy(tuple(stored["classes"]), tuple(stored["crops"])), tuple(entries), stored["mask_classes"])

    def counts(self) -> dict[str, dict[str, int]]:
        """Images with each label in each split."""
        counted = Counter((entry.label, entry.split) for entry in self.entries)
        return {label: {split: counted[label, split] for split in SPLITS} for label in self.labels}


def read_pixels(entry: Entry, locate: Locate) -> np.ndarray:
    return _read(locate(entry.pack), entry.offset, entry.height * entry.width * 3).reshape(entry.height, entry.width, 3)


def read_mask(entry: Entry, locate: Locate) -> np.ndarray:
    area = entry.height * entry.width
    return _read(locate(entry.pack), entry.offset + 3 * area, area).reshape(entry.height, entry.width)


def _read(pack: Path, offset: int, count: int) -> np.ndarray:
    descriptor = os.open(pack, os.O_RDONLY)
    try:
        return np.frombuffer(os.pread(descriptor, count, offset), np.uint8)
    finally:
        os.close(descriptor)
