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

MANIFEST_FORMAT = 2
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
    """Copies of one image, and images of one `plant`, share a group. It lies in one split and counts as one plant."""
    split: str = ""
    light: float | None = None
    """A light sensor's value."""
    shrink: float = 1
    """Of a frame: its file's pixels to one of those stored."""
    copy: str = ""
    """Shared by the copies of one image. Where format 1 has none, `group` is that."""
    plant: str = ""
    """Which plant it shows, if its source says."""
    origin: str = ""
    """The frame, field, day or area that it is from, if its source says. Those of one origin lie in one split."""
    given: str = ""
    """The split that its source put it in."""
    size: str = ""
    """Of its file, or of its box, like `640x480`."""
    box: str = ""
    """Of a plant that was cut out: its left, top, right and bottom in the upright frame, with spaces between."""

    @property
    def source_size(self) -> tuple[int, int]:
        """Format 1 knows only the stored size."""
        width, _, height = self.size.partition("x")
        return (
            (int(width), int(height))
            if self.size
            else (round(self.width * self.shrink), round(self.height * self.shrink))
        )


@dataclass(frozen=True)
class Manifest:
    taxonomy: Taxonomy
    entries: tuple[Entry, ...]
    mask_classes: str = ""
    """As the user wrote them. A dataset of single plants has none."""
    auto_labelled: bool = False
    """Whether a program made some of its labels. Such a dataset certifies no CKR."""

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
                "auto_labelled": self.auto_labelled,
                "columns": Entry._fields,
                "entries": self.entries,
            }
        ).encode()

    @classmethod
    def parse(cls, content: bytes) -> "Manifest":
        stored = json.loads(content)
        entries = (Entry(**dict(zip(stored["columns"], row, strict=True))) for row in stored["entries"])
        taxonomy = Taxonomy(tuple(stored["classes"]), tuple(stored["crops"]))
        return cls(taxonomy, tuple(entries), stored["mask_classes"], stored.get("auto_labelled", False))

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
