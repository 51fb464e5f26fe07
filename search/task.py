"""All that a search may see of a dataset, and what differs between learning plants and learning frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from core.spec import Configuration
from cropward_robot.images import STRIDE
from ingest.pictures import Frames, Images
from ingest.sampling import sample_weeds
from search.batches import batches
from search.patches import patches

Batches = Iterator[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Task:
    name: str
    train: Images | Frames
    validation: Images | Frames

    @property
    def frames(self) -> bool:
        return isinstance(self.train, Frames)

    @property
    def is_crop(self) -> list[bool]:
        """For each output but `unknown`. In frames, soil follows the classes."""
        return self.train.taxonomy.is_crop.tolist() + [False] * self.frames

    @property
    def outputs(self) -> int:
        return len(self.is_crop) + 1

    @property
    def smoothing(self) -> float:
        """A frame's threshold is for a small chance of a crop, which much label smoothing would drown."""
        return 0.01 if self.frames else 0.1

    def feed(self, side: int, zoom: float, batch: int, configuration: Configuration, seed: int) -> tuple[Batches, int]:
        """Endless batches, and how many of their images make an epoch."""
        sampled = configuration.data_usage == "sampled"
        if isinstance(self.train, Frames):
            # A patch must hold a whole plant and its neighbours.
            side = min(2 * side, STRIDE * ceil(self.train.side / 2 / STRIDE))
            area = sum(entry.height * entry.width for entry in self.train.entries)
            return patches(self.train, side, zoom, batch // 8, sampled, seed), ceil(area / side**2)
        train = sample_weeds(self.train, seed) if sampled else self.train
        return batches(train, side, zoom, min(batch, max(16, len(train) // 4)), seed), len(train)
