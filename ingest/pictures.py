"""Some of a dataset's images, to train or measure on: single plants, or frames with their masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import cv2
import numpy as np

from core.taxonomy import Taxonomy
from cropward_robot.images import CELL, model_input, normalise
from ingest.dataset import Entry, Locate, Manifest, read_mask, read_pixels

_PLANT_SHARE = 0.2
"""A cell with this much plant in it is a plant's."""


@dataclass(frozen=True)
class Pictures:
    taxonomy: Taxonomy
    entries: Sequence[Entry]
    locate: Locate

    @classmethod
    def of(cls, manifest: Manifest, locate: Locate, split: str | None = None) -> Self:
        return cls(manifest.taxonomy, [entry for entry in manifest.entries if split in (None, entry.split)], locate)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> np.ndarray:
        return read_pixels(self.entries[index], self._packs)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (read_pixels(entry, self._packs) for entry in self.entries)

    @cached_property
    def _packs(self) -> Locate:
        return cache(self.locate)

    def only(self, entries: Sequence[Entry]) -> Self:
        return replace(self, entries=entries)

    @property
    def groups(self) -> np.ndarray:
        return np.array([entry.group for entry in self.entries])

    def where(self, chosen: np.ndarray) -> Self:
        """Those that a mask or an array of indices picks."""
        return self.only([self.entries[i] for i in np.arange(len(self))[chosen]])

    def at_most(self, count: int) -> Self:
        """A fixed sample, in the labels' proportions."""
        if len(self) <= count:
            return self
        by_label = sorted(self.entries, key=lambda entry: (entry.label, entry.digest))
        return self.only([by_label[i] for i in np.linspace(0, len(self) - 1, count).astype(int)])


class Images(Pictures):
    """Single plants."""

    @cached_property
    def labels(self) -> np.ndarray:
        index = {name: number for number, name in enumerate(self.taxonomy.classes)}
        return np.array([index[entry.label] for entry in self.entries], dtype=int)

    @cached_property
    def is_crop(self) -> np.ndarray:
        return self.taxonomy.is_crop[self.labels]

    @property
    def plant_labels(self) -> np.ndarray:
        return self.labels

    def inputs(self, side: int) -> Iterator[np.ndarray]:
        return (model_input(image, side) for image in self)


@dataclass(frozen=True)
class Frames(Pictures):
    mask_classes: str = ""

    @classmethod
    def of(cls, manifest: Manifest, locate: Locate, split: str | None = None) -> Self:
        return replace(super().of(manifest, locate, split), mask_classes=manifest.mask_classes)

    def mask(self, index: int) -> np.ndarray:
        """0 for soil, and otherwise the class's number plus one."""
        return read_mask(self.entries[index], self._packs)

    def masked(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((self[index], self.mask(index)) for index in range(len(self)))

    @cached_property
    def side(self) -> int:
        """The longer side of most of them."""
        return sorted(max(entry.height, entry.width) for entry in self.entries)[len(self) // 2]

    @cached_property
    def labels(self) -> np.ndarray:
        """Of every cell of `inputs`, with -1 for soil."""
        return np.concatenate([cells(self.mask(index)).ravel() for index in range(len(self))]).astype(int) - 1

    @property
    def plant_labels(self) -> np.ndarray:
        """Soil is not scored."""
        return self.labels[self.labels >= 0]

    def inputs(self, side: int) -> Iterator[np.ndarray]:
        """Whole, whatever `side` a member trains on."""
        return map(normalise, self)


def pictures_of(manifest: Manifest, locate: Locate, split: str | None = None) -> Images | Frames:
    return Frames.of(manifest, locate, split) if manifest.frames else Images.of(manifest, locate, split)


def cells(mask: np.ndarray) -> np.ndarray:
    """A mask with one value for each of a model's cells: its commonest plant, if it has enough plant."""
    size = (mask.shape[1] // CELL, mask.shape[0] // CELL)
    classes = range(1, int(mask.max()) + 1)
    shares = [cv2.resize((mask == n).view(np.uint8) * 255, size, interpolation=cv2.INTER_AREA) for n in classes]
    return np.argmax([np.full(size[::-1], 255 * _PLANT_SHARE, np.uint8), *shares], axis=0).astype(np.uint8)
